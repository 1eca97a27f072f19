"""`fewframes config`."""

import json
import sys
from typing import Annotated, Any

import typer

from fewframes.cli import completion
from fewframes.cli.options import AlgorithmArgument, PluginOption, SetOption, regime_option

# Some defaults follow the kind of game, so each regime is shown on a game of the kind that it is for.
_USUAL_GAMES = {"minatar-20k": "MinAtar/Breakout-v0", "minatar-1m": "MinAtar/Breakout-v0", "control": "CartPole-v1"}


def command(
    algorithm: AlgorithmArgument,
    regime: Annotated[str | None, regime_option("100k")] = None,
    assignments: SetOption = None,
    diff: Annotated[
        str | None,
        typer.Option(
            metavar="OTHER",
            help="Show only the settings that differ from this other algorithm's.",
            autocompletion=completion.algorithms,
        ),
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Print a table with each setting's meaning.")] = False,
    plugins: PluginOption = None,
) -> None:
    """Print the settings that an algorithm would train with, as JSON.

    A few settings depend on the game. They are shown for MinAtar/Breakout-v0 in the MinAtar regimes, for CartPole-v1
    in `control` or with env_kwargs, and otherwise for Pong.
    """
    from fewframes.config.catalog import Catalog
    from fewframes.config.env_kwargs import is_env_kwarg
    from fewframes.config.resolve import merge_choices, parse_assignments, resolve
    from fewframes.config.settings import Settings
    from fewframes.launch.runtime_choice import with_usable_runtime

    catalog = Catalog(plugins or ())
    regime = "100k" if regime is None else regime
    chosen = merge_choices(parse_assignments(assignments or ()), {})
    rows = [row for name in filter(None, [algorithm, diff]) for row in catalog.lineage(name)]
    of_rows = (changes for row in rows for changes in (row.settings, row.small_form, *row.by_regime.values()))
    named = [*chosen, *(key for changes in of_rows for key in changes)]
    # Only a Gymnasium environment takes arguments.
    game = _USUAL_GAMES.get(regime.strip().lower(), "CartPole-v1" if any(map(is_env_kwarg, named)) else "pong")

    def resolved(name: str, given: dict[str, Any]) -> tuple[Settings, str | None]:
        return with_usable_runtime(resolve(name, game, regime=regime, overrides=given, catalog=catalog), given, catalog)

    settings, why_embedded = resolved(algorithm, chosen)
    if why_embedded:
        print(why_embedded, file=sys.stderr)
    values = {
        key: value
        for key, value in (settings.model_dump() | settings.options).items()
        if key not in ("game", "options")
    }
    if diff:
        other, _ = resolved(diff, {})
        other_name = f"{other.algorithm} (unchanged)" if other.algorithm == settings.algorithm else other.algorithm
        names = settings.algorithm, other_name
        differences = settings.differences(other)
        values = {key: dict(zip(names, pair, strict=True)) for key, pair in differences.items() if key != "algorithm"}
    if not explain:
        print(json.dumps(values, indent=2))
        return
    for key, value in values.items():
        field = None if key in settings.options else Settings.model_fields.get(key)
        print(f"{key:26} {json.dumps(value):12} {(field.description if field else None) or ''}".rstrip())
