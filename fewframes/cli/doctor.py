"""`fewframes doctor`."""

import sys
from typing import Annotated

import typer

from fewframes.cli.options import DEVICES, parse_device
from fewframes.config.errors import unknown


def command(
    device: Annotated[str, typer.Option(metavar="|".join(DEVICES), help="The one to check.")] = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    skip: Annotated[list[str] | None, typer.Option(metavar="CHECK", help="Leave a check out. Repeatable.")] = None,
    study: Annotated[str | None, typer.Option(metavar="FILE", help="Check only what this study needs.")] = None,
) -> None:
    """Check in a few minutes that this machine is fit for a study, and time it."""
    from fewframes.doctor.examination import SKIPPABLE, conclusion, describe_check, examine, not_needed_by
    from fewframes.study.file import load_study

    for name in skip or ():
        if name not in SKIPPABLE:
            raise unknown("check", name, SKIPPABLE)
    asked_device, skipped = parse_device(device), {}
    if study is not None:
        loaded = load_study(study)
        skipped = not_needed_by(loaded)
        if asked_device == "auto":
            asked_device = next(iter(loaded.series.values())).settings.device
    skipped |= dict.fromkeys(skip or (), "As asked.")
    progress = sys.stderr if as_json else sys.stdout
    findings = examine(
        asked_device,
        skipped,
        lambda check: print(describe_check(check), file=progress, flush=True),
        needs_launchpad=study is not None,
    )
    print(findings.model_dump_json(indent=2) if as_json else f"\n{conclusion(findings)}")
    raise typer.Exit(0 if findings.ok else 1)
