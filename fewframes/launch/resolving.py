"""From a RunSpec to a ResolvedRun: what was asked for, checked beside the folder's run before anything is written."""

from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fewframes.config.catalog import Catalog, expand_home, require_name
from fewframes.config.errors import InputError
from fewframes.config.games import folder_name
from fewframes.config.names import check_variant
from fewframes.config.resolve import merge_choices, resolve
from fewframes.config.settings import Settings
from fewframes.config.warnings import setting_warnings, warning_line
from fewframes.environments import check_settings_fit, implied_settings, usual_regime
from fewframes.launch.continuing import resolve_continuation
from fewframes.launch.initializing import folder_suffix, with_initial_policy
from fewframes.launch.run_spec import ResolvedRun, RunSpec
from fewframes.launch.runtime_choice import with_usable_runtime
from fewframes.runs.folder import RunFolder
from fewframes.runs.initial_policy import OF_THE_SOURCE
from fewframes.runs.kept_values import OF_ONE_START, former_defaults, former_preset, is_of_0_1, with_named_values
from fewframes.runs.opening import holds_run
from fewframes.runs.plugin_copies import describe_copies
from fewframes.runs.record import RunRecord, read_run

_LEFT_TO_THE_MACHINE = ("runtime", "actors")


def resolve_run(spec: RunSpec) -> ResolvedRun:
    if spec.variant is not None:
        require_name("variant", spec.variant, "longer-returns")
    check_variant(spec.variant)
    spec = replace(spec, settings=merge_choices(spec.settings, {}))
    if spec.continue_from is not None and spec.init_from is not None:
        raise InputError("Give either --continue-from, to make a run longer, or --init-from, to start a new one.")
    if spec.continue_from is not None:
        return resolve_continuation(spec, RunFolder(expand_home(spec.continue_from)))
    if spec.algorithm is None or spec.game is None:
        raise InputError("Name an algorithm and a game, as in `fewframes train dueling pong`.")
    return _new_or_resumed(spec, spec.algorithm, spec.game)


def _new_or_resumed(spec: RunSpec, algorithm: str, game: str) -> ResolvedRun:
    catalog, given, regime, out, variant = (
        Catalog(spec.plugins),
        dict(spec.settings),
        spec.regime,
        spec.out,
        spec.variant,
    )
    if str(given.get("actors", 1)) != "1":
        given.setdefault("runtime", "launchpad")
    folder = None if out is None else RunFolder(expand_home(out))
    algorithm = _known_name(algorithm, catalog, folder)  # Before the slower search for the game.
    typed_game, game = game, catalog.find_game(game)
    if regime is None:
        regime = (folder and _saved_regime(folder, algorithm, game)) or usual_regime(game, catalog, algorithm, given)
    require_name("regime", regime, "100k")
    names = {"algorithm": algorithm, "game": game, "regime": regime.strip().lower()}

    suffix = folder_suffix(spec.init_from)
    likely_folder = folder or _default_folder(names, given.get("seed", 0), suffix)  # A plugin may choose the seed.
    try:
        implied = implied_settings([typed_game], regime, given, catalog)
    except InputError:
        # Version 0.1 also took the ALE ids whose protocol we cannot give.
        if not ((stored := _saved_settings(likely_folder)) and is_of_0_1(stored)):
            raise
        implied = {}
    try:
        new = resolve(algorithm, game, regime=regime, overrides=given, catalog=catalog, implied=implied)
    except InputError:
        # What is named may make sense only beside the stored values, as a short budget does beside its warm-up.
        folder = likely_folder
        if not (stored := _saved_settings(folder)) or (out is None and read_run(folder).final):
            raise
        new = resolve(algorithm, game, regime=regime, catalog=catalog, implied=implied)
        if not (settings := _resumed(stored, names, _named(stored, new, given, implied))):
            raise
    else:
        folder, settings = folder or _default_folder(names, new.seed, suffix), new
        if holds_run(folder):
            named = _named(folder.settings(), new, given, implied)
            record = read_run(folder)
            # The source is compared later. A run that has only its copy of the parameters must not lose that.
            keeps_source = spec.init_from is not None or (out is not None and record.has_saved_nothing)
            ignored = OF_THE_SOURCE if keeps_source else ()
            settings = _in_used_folder(record, new, names, named, ignored, folder_is_named=out is not None)
    check_settings_fit(settings)

    notices: list[str] = []
    if _saved_settings(folder):
        variant = variant or folder.run_config().variant
    else:
        settings, why_embedded = with_usable_runtime(settings, given, catalog)
        notices += filter(None, [why_embedded])
    unnamed = settings.flat().keys() - {*given, *OF_ONE_START, *_LEFT_TO_THE_MACHINE}
    unnamed -= set(() if spec.init_from is None else OF_THE_SOURCE)
    kept = {key: values for key, values in settings.differences(new).items() if key in unnamed}
    warnings = [warning_line(warning) for warning in setting_warnings(settings, catalog)]
    run = ResolvedRun(settings, folder, catalog.code_for(algorithm, game), variant, notices, warnings, kept=kept)
    return with_initial_policy(run, spec.init_from, catalog)


def _known_name(algorithm: str, catalog: Catalog, folder: RunFolder | None) -> str:
    require_name("algorithm", algorithm, "dqn")
    try:
        return catalog.find(algorithm).name
    except InputError as error:
        copies = ""
        with suppress(InputError, OSError):  # A folder without a readable run has no copy to offer.
            if folder and (stored := folder.run_config()).settings.algorithm == algorithm:
                copies = describe_copies(folder, stored.plugins)
        raise InputError(f"{error} If a plugin defines it, give --plugin FILE.{copies}") from None


def _default_folder(names: Mapping[str, str], seed: object, suffix: str) -> RunFolder:
    name = f"{names['algorithm']}-{folder_name(names['game'])}-{names['regime']}-seed{seed}{suffix}"
    return RunFolder(Path("runs", name))


def _saved_settings(folder: RunFolder) -> Settings | None:
    """None if the folder has no run, or one that has saved nothing, whose place another may take."""
    return folder.settings() if holds_run(folder) and not read_run(folder).has_saved_nothing else None


def _saved_regime(folder: RunFolder, algorithm: str, game: str) -> str | None:
    stored = _saved_settings(folder)
    return stored.regime if stored and (stored.algorithm, stored.game) == (algorithm, game) else None


def _named(stored: Settings, new: Settings, given: Mapping[str, Any], implied: Container[str]) -> dict[str, Any]:
    """All that the command says of a stored run. An ALE id names its sticky actions, except to a run of 0.1."""
    keys = [*OF_ONE_START]
    if "sticky_actions" in implied and "sticky_actions" not in former_defaults(stored, stored.game):
        keys.append("sticky_actions")
    return {key: getattr(new, key) for key in keys} | dict(given)


def _resumed(stored: Settings, names: Mapping[str, str], given: Mapping[str, Any]) -> Settings | None:
    """The stored settings under the given ones. None if the command cannot mean that run."""
    if all(getattr(stored, key) == name for key, name in names.items()):
        with suppress(InputError):
            return with_named_values(stored, given)
    return None


def _in_used_folder(
    record: RunRecord,
    new: Settings,
    names: Mapping[str, str],
    given: Mapping[str, Any],
    ignored: Iterable[str],
    *,
    folder_is_named: bool,
) -> Settings:
    """The folder's own settings if the command means its run, and otherwise `new`, which replace it or are refused."""
    stored = record.folder.settings()
    if not given.keys() & _LEFT_TO_THE_MACHINE:
        new = new.model_copy(update={key: getattr(stored, key) for key in _LEFT_TO_THE_MACHINE})
    former = former_defaults(stored, stored.game) | former_preset(stored)
    never_chosen = (former.keys() - given.keys() - set(OF_THE_SOURCE)) | set(ignored)
    roles = [stored.role(key) for key in stored.differences(new) if key not in never_chosen]
    if record.has_saved_nothing and not all(role.may_change_on_resume for role in roles):
        return new
    # The command points at no folder, and nothing is left to resume: that score is no answer to it.
    if record.final and not folder_is_named and any(role.splits_series for role in roles):
        return new
    return _resumed(stored, names, given) or new
