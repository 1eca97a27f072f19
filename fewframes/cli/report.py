"""`fewframes report`"""

import os
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated, cast

import typer

from fewframes.config.garbage import rare_collections
from fewframes.config.names import printable_lines


class Statistic(str, Enum):
    median = "median"
    mean = "mean"
    p20 = "p20"
    iqm = "iqm"
    improvement = "improvement"


class Decimal(str, Enum):
    point = "point"
    comma = "comma"


@rare_collections()
def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The report's folder. An earlier report there is replaced.")],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="Run folders, studies, score files, or folders of score files."),
    ] = None,
    published: Annotated[
        bool, typer.Option("--published", help="Add published Atari results at 100K steps and 200M frames.")
    ] = False,
    games: Annotated[
        str | None,
        typer.Option(
            metavar="LIST", help="Use only these games, as in pong,CartPole-v1, or atari-100k, atari-57 or minatar."
        ),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="SERIES", help="The series whose score must be reached in sample ratios, or `human`."),
    ] = None,
    references: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A table with the columns game, random and reference, to normalize by. Without it, Gymnasium "
            "environments are normalized to the best series.",
        ),
    ] = None,
    rank_by: Annotated[
        Statistic | None,
        typer.Option(
            case_sensitive=False,
            help="The statistic to compare by. Only iqm and improvement, the probability that one run beats another, "
            "have verdicts.  [default: the study's, or iqm]",
        ),
    ] = None,
    at_step: Annotated[
        list[int] | None,
        typer.Option(
            metavar="N",
            help="Compare the runs at this step, by their evaluations there. Repeatable.  "
            "[default: the study's, or each run's end]",
        ),
    ] = None,
    last_evaluations: Annotated[
        int | None,
        typer.Option(
            metavar="K",
            help="Score each run by the mean of K evaluations, ending at the budget.  [default: the study's, or 1]",
        ),
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            help="The largest difference that does not matter: in normalized score, or for improvement as a distance "
            "from 0.5.  [default: the study's, or 0.1]",
        ),
    ] = None,
    select_seeds: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="Choose each sweep's best setting on these seeds, such as 0,1, and report on the other seeds alone.",
        ),
    ] = None,
    series: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=LABEL]", help="A series for the files in paper/, and its label there. Repeatable."),
    ] = None,
    decimal: Annotated[
        Decimal | None,
        typer.Option(case_sensitive=False, help="The decimal mark, for tables where 1,234 is ambiguous."),
    ] = None,
    pool_releases: Annotated[
        bool, typer.Option("--pool-releases", help="Pool and compare runs on different releases of an environment.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seed of the bootstrap.")] = 0,
) -> None:
    """Compare runs and score files: a verdict for each pair and budget, with every table and figure."""
    # The matrices are small, and on a busy machine BLAS's threads only wait for one another.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from fewframes.report.api import make_report
    from fewframes.scores.importers.cells import DecimalMark

    report = make_report(
        paths or [],
        out,
        published=published,
        games=games,
        reference=reference,
        references=references,
        rank_by=rank_by.value if rank_by else None,
        at_step=at_step or None,
        last_evaluations=last_evaluations,
        margin=margin,
        select_seeds=select_seeds,
        series=series or (),
        decimal=cast(DecimalMark | None, decimal and decimal.value),
        pool_releases=pool_releases,
        seed=seed,
    )
    _say("\n".join(report.answer))
    if not paths:  # The published figures are all that there is to say.
        for heading, findings in report.findings.items():
            _say("\n  ".join([heading, *findings]))
    for kind, messages in (("Note", report.notes), ("Warning", report.warnings)):
        for message in messages:
            _say(f"{kind}: {message}", to_stderr=True)
    _say(f"Wrote {report.path}")


def _say(text: str, to_stderr: bool = False) -> None:
    """Prints the text. The report is written by now, so a character that the terminal lacks must not be a failure."""
    stream = sys.stderr if to_stderr else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(printable_lines(text).replace("−", "-").encode(encoding, "replace").decode(encoding), file=stream, flush=True)
