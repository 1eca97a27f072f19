"""`write_report`: the report from Python. The command is a thin layer over the same code."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

from fewframes.analysis.comparisons import Method
from fewframes.analysis.limits import check_paper_series
from fewframes.analysis.selection import read_seeds
from fewframes.analysis.whole import analyse
from fewframes.config.catalog import expand_home
from fewframes.config.errors import InputError, unknown
from fewframes.report.build import render
from fewframes.report.output import PAGE, OutputFolder
from fewframes.scores.discovery import CURVES_FILE
from fewframes.scores.importers.cells import DecimalMark
from fewframes.scores.loading import PathName, read_scores
from fewframes.scores.series import Scores

RankBy = Literal["median", "mean", "p20", "iqm"]
Source = Scores | PathName | Iterable[PathName]


@dataclass(frozen=True)
class Report:
    """What a written report says.

    Attributes:
        path: Its page, `index.html`.
        answer: The sentences that it leads with.
        warnings: What could change a conclusion.
        chosen: With `select_seeds`, the names of the series that were chosen.
        findings: All findings, by heading.
        notes: The lesser limits of the report.
    """

    path: Path
    answer: list[str]
    warnings: list[str]
    chosen: list[str]
    findings: dict[str, list[str]] = field(repr=False)
    notes: list[str] = field(repr=False)


def write_report(
    paths_or_scores: Source,
    out: PathName,
    *,
    published: bool = False,
    games: str | Iterable[str] | None = None,
    reference: str | None = None,
    references: PathName | None = None,
    rank_by: RankBy = "iqm",
    select_seeds: str | Iterable[int] | None = None,
    series: str | Iterable[str] = (),
    decimal: DecimalMark | None = None,
    pool_releases: bool = False,
    seed: int = 0,
) -> Report:
    """Writes the report of `fewframes report` into the folder `out`, and warns of what could change its conclusion.

    The keywords are the command's options. Bad input raises `InputError`, and then nothing is written.

    Args:
        paths_or_scores: A path or several, or what `load_scores` returned. It may be `[]` with `published`.
        select_seeds: Choose each sweep's best setting on these seeds, such as `[0, 1]`, and report on the others.
        series: The series of the files for a paper, in order, each as `NAME` or `NAME=LABEL`.
    """
    report = make_report(
        paths_or_scores, out, published=published, games=games, reference=reference, references=references,
        rank_by=rank_by, select_seeds=select_seeds, series=series, decimal=decimal, pool_releases=pool_releases,
        seed=seed,
    )  # fmt: skip
    for message in report.warnings:
        warnings.warn(message, stacklevel=2)
    return report


def make_report(
    source: Source,
    out: PathName,
    *,
    published: bool,
    games: str | Iterable[str] | None,
    reference: str | None,
    references: PathName | None,
    rank_by: str,
    select_seeds: str | Iterable[int] | None,
    series: str | Iterable[str],
    decimal: DecimalMark | None,
    pool_releases: bool,
    seed: int,
) -> Report:
    """`write_report` for a caller that shows the warnings itself."""
    if rank_by not in get_args(RankBy):
        raise unknown("statistic", rank_by, get_args(RankBy))
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed cannot be {seed!r}: it should be an integer, 0 or more.")
    seeds = None if select_seeds is None else read_seeds(select_seeds)
    paper_series = [series] if isinstance(series, str) else list(series)
    check_paper_series(paper_series)
    paths = [] if isinstance(source, Scores) else _paths(source)
    if isinstance(source, Scores) and (pool_releases or any(x is not None for x in (games, references, decimal))):
        raise InputError(
            "games, references, decimal and pool_releases say how files are read. Give them to load_scores."
        )
    if not (source.series if isinstance(source, Scores) else paths):
        if not published:
            raise InputError("Give runs or score files to report on, or --published for the published figures alone.")
        if games or reference or references or seeds:
            raise InputError(
                "--games, --reference, --references and --select-seeds apply to your own scores, and no PATH was given."
            )

    folder, method = expand_home(out), Method(rank_by, int(seed))
    OutputFolder.of_report(folder).check([PAGE, "summary.csv", CURVES_FILE], inputs=[*paths, *_paths(references or [])])
    scores = read_scores(paths, games, decimal, references, pool_releases) if paths else Scores()
    if isinstance(source, Scores):
        scores = source
    analysis = analyse(
        scores, method, reference=reference, with_published=published, select_seeds=seeds, paper_series=paper_series
    )
    page = render(analysis, folder)
    return Report(
        folder / PAGE,
        answer=[*page.answer, *page.basis],
        warnings=page.warnings,
        chosen=[tuning.best.series.name for tuning in analysis.selection.tunings] if analysis.selection else [],
        findings=page.findings,
        notes=page.notes,
    )


def _paths(source: PathName | Iterable[PathName]) -> list[Path]:
    items = list(source) if isinstance(source, Iterable) and not isinstance(source, str) else [source]
    if wrong := [item for item in items if not isinstance(item, str | PathLike)]:
        raise InputError(f"Give paths, or the result of load_scores, and not a {type(wrong[0]).__name__}.")
    return [expand_home(item) for item in items]
