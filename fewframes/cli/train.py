"""`fewframes train`."""

from pathlib import Path
from typing import Annotated

import typer

from fewframes.cli.options import PluginOption, RegimeOption, SetOption, WandbOption


def command(
    algorithm: Annotated[str | None, typer.Argument(metavar="ALGORITHM", help="See `fewframes list`.")] = None,
    game: Annotated[
        str | None, typer.Argument(metavar="GAME", help="An ALE game in any usual spelling, a Gymnasium id, or catch.")
    ] = None,
    regime: RegimeOption = None,
    seed: Annotated[int | None, typer.Option(help="[default: 0]")] = None,
    steps: Annotated[int | None, typer.Option(help="Agent steps.  [default: the regime's]")] = None,
    actors: Annotated[int | None, typer.Option(help="Actor processes under launchpad.  [default: 2]")] = None,
    runtime: Annotated[
        str | None,
        typer.Option(metavar="launchpad|embedded", help="[default: launchpad where its port can be hidden]"),
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="auto|cpu|gpu|tpu", help="The learner's.  [default: auto]")
    ] = None,
    assignments: SetOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder.  [default: runs/ALGORITHM-GAME-REGIME-seedN]")
    ] = None,
    isolate: Annotated[
        str | None,
        typer.Option(
            metavar="auto|on|off",
            help="`off` opens Launchpad's port to this machine's users.",
        ),
    ] = None,
    plugins: PluginOption = None,
    variant: Annotated[str | None, typer.Option(metavar="NAME", help="A label for reports.")] = None,
    continue_from: Annotated[
        Path | None,
        typer.Option(
            metavar="RUN", help="Go on from a run that had keep_checkpoint=true, to --steps in all, in --out."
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
    run = resolve_run(RunSpec(algorithm, game, regime, out, plugins or (), given, variant, continue_from))
    try:
        execute(run, stop_on_signals(), wandb=wandb)
    except RunStoppedError as stopped:
        raise typer.Exit(128 + stopped.signal_number) from None
