import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from fewframes.cli.options import DEVICES, WandbOption, parse_device
from fewframes.config.limits import MAX_JOBS, MAX_RETRIES
from fewframes.config.names import printable_lines

StudyArgument = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="A study file, or a shipped one: minatar-quick, minatar, quick, table1, table4, low-data, figure4, "
        "self-supervised, 200m.",
    ),
]
OutOption = Annotated[Path | None, typer.Option(metavar="DIR", help="The study's folder. [default: runs/NAME]")]
RetriesOption = Annotated[
    int, typer.Option(min=0, max=MAX_RETRIES, metavar="N", help="Further tries for a run that fails.")
]
StackOption = Annotated[
    str,
    typer.Option(metavar="auto|N", help="Runs that share one learner. `auto` stacks on a GPU or TPU; 1 never does."),
]


def command(
    context: typer.Context,
    file: StudyArgument,
    out: OutOption = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MAX_JOBS,
            metavar="N",
            help="Runs at a time; beside --stack N, stacks. [default: what cores and memory allow]",
        ),
    ] = None,
    stack: StackOption = "auto",
    shard: Annotated[str, typer.Option(metavar="I/N", help="Do only the I-th of N parts. I counts from 1.")] = "1/1",
    device: Annotated[str | None, typer.Option(metavar="|".join(DEVICES), help="[default: auto]")] = None,
    retries: RetriesOption = 2,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan and what it needs, and stop.")] = False,
    measure: Annotated[bool, typer.Option("--measure", help="A dry run that also measures the hours.")] = False,
    copy_to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Copy the study file and its plugins there, and stop.")
    ] = None,
    wandb: WandbOption = None,
) -> None:
    """Run algorithms x games x seeds. Run it again to resume."""
    from fewframes.config.catalog import expand_home
    from fewframes.host.machine import Machine
    from fewframes.launch.tracking.tracker import Tracker
    from fewframes.study import summary
    from fewframes.study.copying import copy_study
    from fewframes.study.estimate import estimate_speeds
    from fewframes.study.file import load_study
    from fewframes.study.packing import pack, parse_stack
    from fewframes.study.plan import Shard, make_plan
    from fewframes.study.reserving import reserved
    from fewframes.study.runner import Outcome, Runner
    from fewframes.study.timing import measure_speeds

    asked_device = None if device is None else parse_device(device)
    stack_size, study, tracker = parse_stack(stack), load_study(file, out), Tracker(wandb)
    if copy_to:
        print(copy_study(study, expand_home(copy_to)))
        return
    plan = make_plan(study, out, Shard.parse(shard))
    only_looking = dry_run or measure
    folders = [plan.folder.run(key) for key in plan.keys] if wandb and not only_looking else []
    if not plan.unfinished:
        with tracker.following(folders, _say):
            _say(f"{summary.headline(plan)}\n{summary.closing(plan, Outcome(finished=len(plan.keys)))}")
        return

    plan.check_runtimes()
    series = plan.unfinished_series()
    machine = Machine.here(asked_device or series[0].settings.device)
    plan.check_platform(machine.platform)
    packing = pack(machine, series, plan.unfinished, jobs, stack_size)
    if not dry_run:
        summary.check_room(plan, packing)
    notes = plan.check_environments()
    records = None if only_looking else context.with_resource(reserved(plan))
    _say(f"{summary.headline(plan)} {summary.describe_packing(machine, packing)}")
    if only_looking:
        _say(f"\n{summary.series_table(plan)}\n")
    for line in (*notes, *summary.need_lines(plan, machine, packing, only_shortages=not only_looking)):
        _say(line)
    if measure:
        _say("\nMeasuring each series, for about half a minute...")
        _say(summary.hours_table(plan, measure_speeds(plan, packing), packing))
    elif dry_run:
        _say(summary.estimate_lines(plan, machine, estimate_speeds(plan, machine, packing), packing))
    if records is None:
        return

    _say(f"Follow it with: fewframes tail {shlex.quote(str(plan.folder.path))}")
    with tracker.following(folders, _say):
        outcome = Runner(plan, records, packing, retries, _say, already_said=notes).run()
        _say(summary.closing(plan, outcome))
    raise typer.Exit(outcome.exit_status)


def _say(text: str) -> None:
    try:
        print(printable_lines(text), flush=True)
    except OSError:  # A closed pipe or terminal, or a full disk, is no reason to drop the runs.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
