"""The scores in a curves.csv, which is refused if anything in it was changed."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate

from fewframes.config.errors import InputError
from fewframes.config.settings import with_later_settings
from fewframes.config.wording import counted, listed
from fewframes.scores.changed_games import plain_game
from fewframes.scores.collection import Scores, StoredPlan
from fewframes.scores.curves_file.old_formats import add_fates, bring_in_diverged_runs
from fewframes.scores.curves_file.records import (
    COLUMNS,
    FORMAT,
    RECORD_COLUMN,
    Point,
    PointFacts,
    Record,
    RunFacts,
    SeriesFacts,
    checksums,
    from_hex,
    to_hex,
)
from fewframes.scores.grouping import grouped
from fewframes.scores.importers.budgets import read_whole_number
from fewframes.scores.importers.cells import Cell, Row, is_missing, read_name, read_number, read_seed
from fewframes.scores.importers.columns import bare
from fewframes.scores.importers.files import ScoreFile, named_in_errors
from fewframes.scores.importers.grids import read_grids
from fewframes.scores.left_out import LeftOut
from fewframes.scores.run_folders import departures_from_preset
from fewframes.scores.scales import Anchors
from fewframes.scores.series import Run, Series

_REMEDY = "Use the file as the report wrote it, or delete `exact_score` and `fewframes_record` to get a plain table."


@dataclass(frozen=True)
class CurvesFile:
    """A curves.csv as read. The `random_returns` of its scores are only those that belong to no run."""

    shown: str
    scores: Scores
    references: dict[str, Anchors]


def read_if_curves_file(file: ScoreFile) -> CurvesFile | None:
    with named_in_errors(file.shown):
        content = file.read()
        # A quick look at a text's start spares other files a second parsing.
        if isinstance(content, str) and not re.search("fewframes.?record", content[:10_000], re.IGNORECASE):
            return None
        for grid in (grids := read_grids(content, file.games)):
            if headers := [n for n, row in enumerate(grid.rows[:20]) if bare(RECORD_COLUMN) in map(bare, row.cells)]:
                if len(grids) > 1:
                    raise InputError(f"Its sheet {grid.sheet} is a report's curves.csv. Save it as a file of its own.")
                return _read_rows(file.shown, grid.rows[headers[0] :])
    return None


def _read_rows(shown: str, rows: list[Row]) -> CurvesFile:
    try:
        points, file_format = _checked(_read_points(rows[0], rows[1:]))
    except InputError as error:
        raise InputError(f"{error} {_REMEDY}") from None
    try:
        if file_format == 1:
            add_fates(points)
        file = _rebuild(shown, points)
    except (ValueError, TypeError):
        raise InputError(f"Its column `{RECORD_COLUMN}` is not as fewframes writes it. {_REMEDY}") from None
    if file_format == 1:
        bring_in_diverged_runs(file.scores)
    return file


def _read_points(header: Row, rows: list[Row]) -> Iterator[Point]:
    names = [bare(cell) for cell in header.cells]
    if missing := [f"`{name}`" for name in COLUMNS if bare(name) not in names]:
        raise InputError(f"It has lost the column {listed(missing)}.")
    columns = {name: names.index(bare(name)) for name in COLUMNS}

    def count(row: Row, name: str) -> int | None:
        return None if is_missing(row.at(columns[name])) else read_whole_number(row, columns[name])

    for row in rows:
        cells = {name: row.at(column) for name, column in columns.items()}
        if row.cells == header.cells or cells["run"] == cells["exact_score"] == "":  # Such as a footnote.
            continue
        try:
            exact_score, record = (
                from_hex(read_name(cells["exact_score"])),
                json.loads(str(cells[RECORD_COLUMN] or "{}")),
            )
        except (ValueError, OverflowError, RecursionError):
            raise InputError(
                f"The `exact_score` or `{RECORD_COLUMN}` of {row.place} was changed or cut short."
            ) from None
        if not _is_rounded(cells["score"], exact_score):
            shown = read_name(cells["score"])
            raise InputError(f"The score of {row.place} was changed from {exact_score!r} to {shown!r}.")
        series, algorithm, regime, game = (read_name(cells[name]) for name in ("series", "algorithm", "regime", "game"))
        yield Point(
            series, algorithm, regime, count(row, "budget_steps"), game, read_seed(cells["seed"]), count(row, "run"),
            count(row, "step"), to_hex(exact_score), record,
        )  # fmt: skip


def _is_rounded(cell: Cell, exact: float) -> bool:
    """Whether the cell shows the exact score, to however many decimals and with either decimal mark."""
    if cell == repr(exact):
        return True
    for mark in ("point", "comma"):
        with suppress(InputError):
            shown = read_number("", cell, mark)
            if math.isfinite(shown):
                decimals = max(0, -int(Decimal(repr(shown)).normalize().as_tuple().exponent))
                if math.isclose(shown, exact, rel_tol=1e-12, abs_tol=0.501 * 10.0**-decimals):
                    return True
    return False


def _checked(unsorted: Iterator[Point]) -> tuple[list[Point], int]:
    """The points in the order of writing, if they are all there and unchanged, and the file's format."""
    points = sorted(unsorted, key=lambda point: (point.run or 0, math.inf if point.step is None else point.step))
    records = [point.fewframes_record for point in points]
    written = next((record.pop("file") for record in records if isinstance(record, dict) and "file" in record), None)
    if not (isinstance(written, dict) and isinstance(written.get("crc32"), dict)):
        raise InputError(f"It has lost its first row, or that row's `{RECORD_COLUMN}`.")
    if written.get("format") not in range(1, FORMAT + 1):
        raise InputError("It was written by a newer fewframes. Upgrade to read all of it.")
    if written.get("rows") != len(points):
        raise InputError(f"It has {counted(len(points), 'row')} of scores, but was written with {written.get('rows')}.")
    if changed := [f"`{name}`" for name, own in checksums(points).items() if written["crc32"].get(name) != own]:
        raise InputError(
            f"Some cell under {listed(changed)} was changed: by hand, by a spreadsheet that took it for a number or a "
            "date, or by an encoding other than UTF-8."
        )
    return points, written["format"]


def _rebuild(shown: str, points: list[Point]) -> CurvesFile:
    scores = Scores()
    references: dict[str, Anchors] = {}
    for record in (Record.model_validate(point.fewframes_record) for point in points if point.fewframes_record):
        scores.left_out += [LeftOut(*entry) for entry in record.left_out]
        scores.divergences += record.divergences
        scores.warnings += record.warnings
        scores.notes += record.notes
        scores.plans += (StoredPlan(*fields, source=shown) for fields in record.plans)
        scores.environment_versions.update(record.environment_versions)
        for game, score in record.random_returns:
            scores.random_returns.setdefault(game, []).append(score)
        references |= {game: Anchors(*both) for game, *both in record.references}
    # Two names may read alike, so it is the record that starts a series.
    numbers = accumulate("series" in point.fewframes_record for point in points)
    for own in grouped(points, lambda _: next(numbers)):
        series = Series(**dict(SeriesFacts.model_validate(own[0].fewframes_record.get("series"))))
        if not series.from_file:  # As in a run's folder, a setting that came later has the value of older runs.
            series.settings = with_later_settings(series.settings)
            # A preset may have changed since.
            series.changes = departures_from_preset(series.settings, plain_game(own[0].game))
        for run in (runs := list(map(_run, grouped(own, lambda point: point.run)))):
            series.add(run)
        (scores.unfinished if runs[0].left_out_as else scores.series).append(series)
    return CurvesFile(shown, scores, references)


def _run(points: list[Point]) -> Run:
    facts = RunFacts.model_validate(points[0].fewframes_record)
    noted = {
        point.step: PointFacts.model_validate(point.fewframes_record)
        for point in points
        if point.fewframes_record and point.step is not None
    }
    return Run(
        points[0].game,
        points[0].seed,
        score=math.nan if facts.left_out_as else from_hex(points[-1].exact_score),
        curve={point.step: from_hex(point.exact_score) for point in points if point.step is not None},
        episodes_cut_on_the_way=tuple(
            (step, own.episodes_cut_on_the_way) for step, own in noted.items() if own.episodes_cut_on_the_way
        ),
        unevaluated_steps=tuple(step for step, own in noted.items() if own.is_unevaluated),
        **dict(facts),
    )
