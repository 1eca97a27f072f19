"""`fewframes train`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from fewframes.cli import completion
from fewframes.cli.options import DEVICES, PluginOption, RegimeOption, SetOption, WandbOption
from fewframes.config.errors import InputError
from fewframes.config.limits import MAX_JOBS
from fewframes.config.runtimes import RUNTIME_TRAITS


def _one_of(choices: Iterable[str], help_text: str) -> Any:
    return typer.Option(metavar="|".join(choices), help=help_text, autocompletion=completion.among(choices))


def command(
    algorithm: Annotated[
        str | None,
        typer.Argument(metavar="ALGORITHM", help="See `fewframes list`.", autocompletion=completion.algorithms),
    ] = None,
    game: Annotated[
        str | None,
        typer.Argument(
            metavar="GAME",
            help="An ALE game in any usual spelling, a Gymnasium id, or catch.",
            autocompletion=completion.games,
        ),
    ] = None,
    regime: RegimeOption = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The random seed.  [default: 0]")] = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="LIST", help="Train one run for each seed, as in 0-4 or 0,3,7.")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MAX_JOBS,
            metavar="N",
            help="With --seeds: concurrent runs.  [default: what cores and memory allow]",
        ),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", help="The budget, in agent steps.  [default: the regime's]")
    ] = None,
    actors: Annotated[
        int | None, typer.Option(metavar="N", help="Actor processes under launchpad.  [default: 2]")
    ] = None,
    runtime: Annotated[
        str | None, _one_of(RUNTIME_TRAITS, "Several processes, or one.  [default: launchpad where available]")
    ] = None,
    device: Annotated[str | None, _one_of(DEVICES, "Where the learner runs.  [default: auto]")] = None,
    assignments: SetOption = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The run folder. With --seeds, each run goes in DIR/seed-N.  "
            "[default: runs/ALGORITHM-GAME-REGIME-seedN]",
        ),
    ] = None,
    isolate: Annotated[
        str | None,
        _one_of(
            ("auto", "on", "off"),
            "Launchpad's private network. `off` lets other local users reach the replay.  [default: auto]",
        ),
    ] = None,
    plugins: PluginOption = None,
    variant: Annotated[str | None, typer.Option(metavar="NAME", help="The run's name in reports.")] = None,
    init_from: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="Start from another run's parameters, with a new replay and optimizer."),
    ] = None,
    continue_from: Annotated[
        Path | None,
        typer.Option(
            metavar="RUN", help="Extend a run that had keep_checkpoint=true. Needs the total --steps and a new --out."
        ),
    ] = None,
    wandb: WandbOption = None,
) -> None:
    """Train one agent on one game. The same command again resumes the run."""
    from fewframes.config.resolve import merge_choices, parse_assignments
    from fewframes.launch.resolving import resolve_run
    from fewframes.launch.run_spec import RunSpec
    from fewframes.launch.supervision.stop import stop_on_signals
    from fewframes.launch.training import RunStoppedError, execute

    flags = {"seed": seed, "steps": steps, "actors": actors, "runtime": runtime, "device": device, "isolate": isolate}
    given = merge_choices(parse_assignments(assignments or ()), flags)
    spec = RunSpec(algorithm, game, regime, out, plugins or (), given, variant, continue_from, init_from)
    if seeds is not None:
        from fewframes.study.seeds import train_seeds

        raise typer.Exit(train_seeds(spec, seeds, jobs, wandb))
    if jobs is not None:
        raise InputError("--jobs is for the runs of --seeds. For more processes in one run, give --actors.")
    run = resolve_run(spec)
    try:
        execute(run, stop_on_signals(), wandb=wandb)
    except RunStoppedError as stopped:
        raise typer.Exit(128 + stopped.signal_number) from None
