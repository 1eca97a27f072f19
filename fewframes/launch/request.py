"""The request for one run: what the user typed, resolved and checked before anything is written."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from fewframes.config.catalog import Catalog, UserCode, expand_home, require_name
from fewframes.config.games import folder_name
from fewframes.config.regimes import default_regime
from fewframes.config.resolve import merge_choices, resolve
from fewframes.config.settings import Settings
from fewframes.config.warnings import game_id_warning, setting_warnings
from fewframes.environments import check_settings_fit, spec_before_settings
from fewframes.launch.runtime_choice import with_usable_runtime
from fewframes.runs.folder import RunFolder
from fewframes.runs.opening import holds_run
from fewframes.runs.record import read_run
from fewframes.runs.run_config import RunConfig


@dataclass(frozen=True)
class Request:
    settings: Settings
    folder: RunFolder
    code: UserCode
    notices: list[str]
    variant: str | None
    source: RunFolder | None = None  # The finished run that this one continues.

    @property
    def config(self) -> RunConfig:
        return RunConfig.requested(self.settings, self.code, self.variant)


def make_request(
    algorithm: str,
    game: str,
    regime: str | None,
    out: str | PathLike[str] | None,
    plugin_paths: Iterable[str | PathLike[str]],
    overrides: Mapping[str, Any],
    flags: Mapping[str, Any],
    variant: str | None,
) -> Request:
    catalog = Catalog(plugin_paths)
    given = merge_choices(overrides, flags)
    if str(given.get("actors", 1)) != "1":
        given.setdefault("runtime", "launchpad")
    catalog.find(algorithm)  # A misspelt algorithm is refused before the slower search for the game.
    typed_game, game = game, catalog.find_game(game)
    spec = spec_before_settings(game)
    regime = default_regime(game, spec) if regime is None else regime
    require_name("regime", regime, "100k")
    if variant is not None:
        require_name("variant", variant, "longer-returns")
    settings = resolve(algorithm, game, regime=regime, overrides=given, catalog=catalog)
    check_settings_fit(settings, spec)
    name = f"{settings.algorithm}-{folder_name(game)}-{settings.regime}-seed{settings.seed}"
    folder = RunFolder(Path("runs", name) if out is None else expand_home(out))
    notices: list[str] = []
    if holds_run(folder):
        # What the user left to the machine's default follows the run, which may have begun on another machine.
        stored = folder.run_config()
        if not given.keys() & {"runtime", "actors"}:
            runtime = {"runtime": stored.settings.runtime, "actors": stored.settings.actors}
            settings = settings.model_copy(update=runtime)
        if not read_run(folder).has_saved_nothing:  # Or this may be another run, which takes its place.
            variant = variant or stored.variant
    else:
        settings, why_embedded = with_usable_runtime(settings, given, catalog)
        notices += filter(None, [why_embedded])
    warnings = [game_id_warning(typed_game, settings, given), *setting_warnings(settings, catalog)]
    notices += [f"Warning: {warning}" for warning in warnings if warning]
    return Request(settings, folder, catalog.code_for(settings.algorithm, game), notices, variant)
