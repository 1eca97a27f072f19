"""`fewframes doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from fewframes.cli import completion
from fewframes.cli.options import DEVICES
from fewframes.doctor.check_names import SKIPPABLE

_MOST_MINUTES = 1_440


def command(
    device: Annotated[
        str,
        typer.Option(metavar="|".join(DEVICES), help="The device to check.", autocompletion=completion.among(DEVICES)),
    ] = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="CHECK", help=f"Leave a check out: {', '.join(SKIPPABLE)}. Repeatable.")
    ] = None,
    study: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Check only what this study needs.", autocompletion=completion.studies),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where to write the findings, as JSON. [default: in ~/.cache/fewframes]"),
    ] = None,
    minutes: Annotated[
        float | None,
        typer.Option(min=0.1, max=_MOST_MINUTES, metavar="N", help="The time limit. [default: 9; 50 with --study]"),
    ] = None,
    brief: Annotated[
        bool,
        typer.Option("--brief", help="Time everything for only a moment, and check the large agents in small forms."),
    ] = False,
) -> None:
    """Check in under ten minutes that this machine is fit for a study, and time it."""
    from fewframes.doctor.command import call_doctor

    raise typer.Exit(call_doctor(device, skip or [], study, out, minutes, as_json=as_json, is_brief=brief))
