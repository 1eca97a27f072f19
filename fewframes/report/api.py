"""`write_report`: the report from Python. The command is a thin layer over the same code."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np

from fewframes.analysis.limits import check_paper_series
from fewframes.analysis.selection import read_seeds
from fewframes.analysis.whole import analyse
from fewframes.config.analysis_plan import AnalysisPlan, RankBy
from fewframes.config.catalog import expand_home
from fewframes.config.errors import InputError, unknown
from fewframes.config.garbage import rare_collections
from fewframes.report.build import render
from fewframes.report.output import PAGE, OutputFolder
from fewframes.scores.at_budgets import read_last_evaluations, read_steps
from fewframes.scores.collection import Scores
from fewframes.scores.discovery import ANSWER_FILE, CURVES_FILE
from fewframes.scores.importers.cells import DecimalMark
from fewframes.scores.loading import PathName, read_scores

Source = Scores | PathName | Iterable[PathName]


@dataclass(frozen=True)
class Report:
    """What a written report says.

    Attributes:
        path: Its page, `index.html`.
        answer: Its first screen, as lines of text.
        answer_json: The content of its `answer.json`.
        warnings: What could change a conclusion.
        chosen: With `select_seeds`, the names of the series that were chosen.
        findings: All findings, by heading.
        notes: The lesser limits of the report.
    """

    path: Path
    answer: list[str]
    warnings: list[str]
    chosen: list[str]
    answer_json: dict[str, Any] = field(repr=False)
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
    rank_by: RankBy | None = None,
    at_step: int | Iterable[int] | None = None,
    last_evaluations: int | None = None,
    margin: float | None = None,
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
        rank_by, at_step, last_evaluations, margin: None takes that of the study's `[analysis]`, or else the default.
            `at_step` is one budget or several.
        select_seeds: Choose each sweep's best setting on these seeds, such as `[0, 1]`, and report on the others.
        series: The series of the files for a paper, in order, each as `NAME` or `NAME=LABEL`.
    """
    report = make_report(
        paths_or_scores, out, published=published, games=games, reference=reference, references=references,
        rank_by=rank_by, at_step=at_step, last_evaluations=last_evaluations, margin=margin, select_seeds=select_seeds,
        series=series, decimal=decimal, pool_releases=pool_releases, seed=seed,
    )  # fmt: skip
    for message in report.warnings:
        warnings.warn(message, stacklevel=2)
    return report


@rare_collections()
def make_report(
    source: Source,
    out: PathName,
    *,
    published: bool,
    games: str | Iterable[str] | None,
    reference: str | None,
    references: PathName | None,
    rank_by: str | None,
    at_step: int | Iterable[int] | None,
    last_evaluations: int | None,
    margin: float | None,
    select_seeds: str | Iterable[int] | None,
    series: str | Iterable[str],
    decimal: DecimalMark | None,
    pool_releases: bool,
    seed: int,
) -> Report:
    """`write_report` for a caller that shows the warnings itself."""
    asked = _plan_options(rank_by, at_step, last_evaluations, margin)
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
        if games or reference or references or seeds or asked.keys() - {"rank_by"}:
            raise InputError(
                "--games, --reference, --references, --select-seeds, --at-step, --last-evaluations and --margin apply "
                "to your own scores, and no PATH was given."
            )

    folder, always_written = expand_home(out), [PAGE, ANSWER_FILE, "summary.csv", CURVES_FILE]
    OutputFolder.of_report(folder).check(always_written, inputs=[*paths, *_paths(references or [])])
    scores = source if isinstance(source, Scores) else Scores()
    if paths:
        scores = read_scores(paths, games, decimal, references, pool_releases, may_be_unfinished=True)
    analysis = analyse(
        scores, **asked, seed=int(seed), reference=reference, with_published=published, select_seeds=seeds,
        paper_series=paper_series,
    )  # fmt: skip
    page, screen, answer_json = render(analysis, folder)
    return Report(
        folder / PAGE,
        answer=screen.lines(),
        warnings=page.warnings,
        chosen=[tuning.best.series.name for tuning in analysis.selection.tunings] if analysis.selection else [],
        answer_json=answer_json,
        findings=page.findings,
        notes=page.notes,
    )


def _plan_options(rank_by: Any, at_step: Any, last_evaluations: Any, margin: Any) -> dict[str, Any]:
    """The options that were given, as the fields of an `[analysis]`. A bad one is refused before any run is read."""
    if rank_by not in (None, *get_args(RankBy)):
        raise unknown("statistic", rank_by, get_args(RankBy))
    options = {
        "rank_by": rank_by,
        "at_steps": read_steps(at_step) or None,
        "last_evaluations": None if last_evaluations is None else read_last_evaluations(last_evaluations),
        "margin": margin.item() if isinstance(margin, np.generic) else margin,
    }
    AnalysisPlan().with_options(**options)
    return {key: value for key, value in options.items() if value is not None}


def _paths(source: PathName | Iterable[PathName]) -> list[Path]:
    items = list(source) if isinstance(source, Iterable) and not isinstance(source, str) else [source]
    if wrong := [item for item in items if not isinstance(item, str | PathLike)]:
        raise InputError(f"Give paths, or the result of load_scores, and not a {type(wrong[0]).__name__}.")
    return [expand_home(item) for item in items]
