"""`fewframes baselines`."""

from typing import Annotated

import typer

from fewframes.cli.options import PluginOption, SetOption
from fewframes.config.limits import MAX_EVAL_STEPS


def command(
    games: Annotated[list[str], typer.Argument(metavar="GAME...", help="Games, or a set such as minatar.")],
    steps: Annotated[
        int, typer.Option(min=1, max=MAX_EVAL_STEPS, metavar="N", help="Steps for each policy.")
    ] = 100_000,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Picks the episodes.")] = 0,
    assignments: SetOption = None,
    plugins: PluginOption = None,
) -> None:
    """Print as CSV the scores of random play and of the best constant action."""
    from fewframes.config.catalog import Catalog
    from fewframes.config.games import SUITES
    from fewframes.config.regimes import default_regime
    from fewframes.config.resolve import parse_assignments, resolve
    from fewframes.environments import check_settings_fit, spec_before_settings
    from fewframes.evaluation.baselines import measure_baselines

    catalog, overrides, checked = Catalog(plugins or ()), parse_assignments(assignments or ()), []
    for game in [catalog.find_game(game) for name in games for game in SUITES.get(name.lower(), [name])]:
        spec = spec_before_settings(game)
        # The algorithm is of no account: only the protocol is used.
        checked.append(
            resolve("dqn", game, regime=default_regime(game, spec), overrides=overrides, catalog=catalog, seed=seed)
        )
        check_settings_fit(checked[-1], spec)
    print("game,random,best_constant_action")
    for settings in checked:
        print(settings.game, *(f"{score:.3f}" for score in measure_baselines(settings, steps)), sep=",", flush=True)
