"""curves.csv: a plain table of every learning curve, which also carries all else that a report is made from.

Spreadsheets round numbers, and turn some names into numbers or dates. So each score is repeated in hexadecimal, which
they leave alone, and each column has a checksum. The order of the rows and columns does not matter.
"""

import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import accumulate
from typing import Any, NamedTuple

from pydantic import BaseModel

from fewframes.config.errors import InputError
from fewframes.config.settings import OLDER_RUNS, ROLES
from fewframes.config.wording import counted, listed
from fewframes.scores.divergences import series_digest
from fewframes.scores.importers.budgets import read_whole_number
from fewframes.scores.importers.cells import Cell, Row, guarded, is_missing, read_name, read_number, read_seed
from fewframes.scores.importers.columns import bare
from fewframes.scores.importers.files import ScoreFile, named_in_errors
from fewframes.scores.importers.grids import read_grids
from fewframes.scores.names import grouped
from fewframes.scores.private_paths import crc32, without_folders
from fewframes.scores.releases import may_be_one_release
from fewframes.scores.run_folders import departures_from_preset, fate_of
from fewframes.scores.scales import BEST_SERIES, HUMAN_SCALE, Anchors
from fewframes.scores.series import Divergence, Run, Scores, Series

_FORMAT = 2  # In format 1, a run that diverged has no rows, or those of a later start.
_RECORD = "fewframes_record"
_REMEDY = "Use the file as the report wrote it, or delete `exact_score` and `fewframes_record` to get a plain table."


class _Point(NamedTuple):
    """A row. `run` numbers the file's runs, since seeds may recur. A row without `step` is a final score alone."""

    series: str
    algorithm: str
    regime: str
    budget_steps: int | None
    game: str
    seed: str
    run: int | None
    step: int | None
    exact_score: str
    fewframes_record: dict[str, Any]


_COLUMNS = (*_Point._fields[:-2], "score", *_Point._fields[-2:])


class _SeriesRecord(BaseModel):
    label: str
    algorithm: str
    source: str
    regime: str
    budget_steps: int | None
    protocol: dict[str, bool | int | float | str | None]
    settings: dict[str, bool | int | float | str | None]
    changes: dict[str, bool | int | float | str | None]
    from_file: bool
    budget_suffix: str = ""


class _RunRecord(BaseModel):
    random_return: float | None = None
    release: str = ""
    diverged_at_step: int | None = None
    episodes_cut_by_cap: int = 0


class _Record(_RunRecord):
    """A row's `fewframes_record`. A series' or a run's part is in its first row, and the lists run down the rows."""

    series: _SeriesRecord | None = None
    left_out: list[tuple[str, str]] = []
    divergences: list[Divergence] = []
    warnings: list[str] = []
    notes: list[str] = []
    random_returns: list[tuple[str, float]] = []
    references: list[tuple[str, float, float]] = []
    environment_versions: list[tuple[str, str]] = []


@dataclass(frozen=True)
class CurvesFile:
    """A curves.csv as read. The `random_returns` of its scores are only those that belong to no run."""

    shown: str
    scores: Scores
    references: dict[str, Anchors]


def curves_csv(scores: Scores) -> str:
    names = {name for series in scores.series for name in (series.label, series.algorithm)}
    points = list(_points(scores, names))
    for name, items in without_folders(_lists(scores), names).items():
        # A spreadsheet's cell holds 32,767 characters, so the lists are spread out.
        per_row = max(math.ceil(len(items) / len(points)), 10)
        for point, start in zip(points, range(0, len(items), per_row), strict=False):
            point.fewframes_record[name] = items[start : start + per_row]
    checksums = _checksums(list(map(_as_read, points)))
    points[0].fewframes_record["file"] = {"format": _FORMAT, "rows": len(points), "crc32": checksums}

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for *keys, exact_score, record in points:
        cells = [guarded(key) if isinstance(key, str) else key for key in keys]
        as_json = json.dumps(record, separators=(",", ":")) if record else ""
        writer.writerow([*cells, repr(_from_hex(exact_score)), exact_score, as_json])
    return text.getvalue()


def _as_read(point: _Point) -> _Point:
    """A cell loses its markup when it is read. The series' record has the names whole."""
    return point._replace(series=read_name(guarded(point.series)), algorithm=read_name(guarded(point.algorithm)))


def _points(scores: Scores, names: set[str]) -> Iterator[_Point]:
    number = 0
    for one in scores.series:
        name = without_folders(one.name, names)
        record = {"series": without_folders({key: getattr(one, key) for key in _SeriesRecord.model_fields}, names)}
        for run in one.all_runs():
            number += 1
            seed = read_seed(without_folders(run.seed))
            keys = (name, one.algorithm, one.regime, one.budget_steps, run.game, seed, number)
            record |= _RunRecord.model_validate(run, from_attributes=True).model_dump(exclude_defaults=True)
            scored: list[tuple[int | None, float]] = [(step, run.curve[step]) for step in sorted(run.curve)]
            if not scored or scored[-1][1] != run.score:
                scored.append((None, run.score))
            for step, score in scored:
                yield _Point(*keys, step, _to_hex(score), record)
                record = {}


def _lists(scores: Scores) -> dict[str, list[Any]]:
    runs = [run for series in scores.series for run in series.all_runs()]
    games = {run.game for run in runs}
    stated = Counter((game, x) for game, returns in scores.random_returns.items() if game in games for x in returns)
    stated -= Counter((run.game, run.random_return) for run in runs if run.random_return is not None)
    scales = [one.scale for one in scores.series if one.scale is not HUMAN_SCALE]
    anchors = scales[0].anchors if scales and scales[0].reference_name != BEST_SERIES else {}
    return {
        "left_out": scores.left_out,
        "divergences": [
            {key: value for key, value in vars(run).items() if key != "counted_as"} for run in scores.divergences
        ],
        "warnings": scores.warnings,
        "notes": scores.notes,
        "random_returns": list(stated.elements()),
        "references": [(game, *both) for game, both in anchors.items()],
        "environment_versions": [entry for entry in scores.environment_versions.items() if entry[0] in games],
    }


def _checksums(points: Sequence[_Point]) -> dict[str, str]:
    return {name: crc32(column) for name, column in zip(_Point._fields, zip(*points, strict=True), strict=True)}


def _to_hex(score: float) -> str:
    """`float.hex` without its trailing zeros. The sign follows `0x`, or a spreadsheet would see a formula."""
    return re.sub(r"\.?0*p", "p", float(score).hex()).replace("-0x", "0x-")


def _from_hex(text: str) -> float:
    return float.fromhex(text.replace("0x-", "-0x"))


def read_if_curves_file(file: ScoreFile) -> CurvesFile | None:
    with named_in_errors(file.shown):
        content = file.read()
        # A quick look at a text's start spares other files a second parsing.
        if isinstance(content, str) and not re.search("fewframes.?record", content[:10_000], re.IGNORECASE):
            return None
        for grid in (grids := read_grids(content, file.games)):
            if headers := [n for n, row in enumerate(grid.rows[:20]) if bare(_RECORD) in map(bare, row.cells)]:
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
        file = _rebuild(shown, points)
    except (ValueError, TypeError):
        raise InputError(f"Its column `{_RECORD}` is not as fewframes writes it. {_REMEDY}") from None
    if file_format == 1:
        _bring_in_diverged_runs(file.scores)
    return file


def _read_points(header: Row, rows: list[Row]) -> Iterator[_Point]:
    names = [bare(cell) for cell in header.cells]
    if missing := [f"`{name}`" for name in _COLUMNS if bare(name) not in names]:
        raise InputError(f"It has lost the column {listed(missing)}.")
    columns = {name: names.index(bare(name)) for name in _COLUMNS}

    def count(row: Row, name: str) -> int | None:
        return None if is_missing(row.at(columns[name])) else read_whole_number(row, columns[name])

    for row in rows:
        cells = {name: row.at(column) for name, column in columns.items()}
        if row.cells == header.cells or cells["run"] == cells["exact_score"] == "":  # Such as a footnote.
            continue
        try:
            exact_score, record = _from_hex(read_name(cells["exact_score"])), json.loads(str(cells[_RECORD] or "{}"))
        except (ValueError, OverflowError, RecursionError):
            raise InputError(f"The `exact_score` or `{_RECORD}` of {row.place} was changed or cut short.") from None
        if not _is_rounded(cells["score"], exact_score):
            shown = read_name(cells["score"])
            raise InputError(f"The score of {row.place} was changed from {exact_score!r} to {shown!r}.")
        series, algorithm, regime, game = (read_name(cells[name]) for name in ("series", "algorithm", "regime", "game"))
        yield _Point(
            series, algorithm, regime, count(row, "budget_steps"), game, read_seed(cells["seed"]), count(row, "run"),
            count(row, "step"), _to_hex(exact_score), record,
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


def _checked(unsorted: Iterator[_Point]) -> tuple[list[_Point], int]:
    """The points in the order of writing, if they are all there and unchanged, and the file's format."""
    points = sorted(unsorted, key=lambda point: (point.run or 0, math.inf if point.step is None else point.step))
    records = [point.fewframes_record for point in points]
    written = next((record.pop("file") for record in records if isinstance(record, dict) and "file" in record), None)
    if not (isinstance(written, dict) and isinstance(written.get("crc32"), dict)):
        raise InputError(f"It has lost its first row, or that row's `{_RECORD}`.")
    if written.get("format") not in range(1, _FORMAT + 1):
        raise InputError("It was written by a newer fewframes. Upgrade to read all of it.")
    if written.get("rows") != len(points):
        raise InputError(f"It has {counted(len(points), 'row')} of scores, but was written with {written.get('rows')}.")
    if changed := [f"`{name}`" for name, own in _checksums(points).items() if written["crc32"].get(name) != own]:
        raise InputError(
            f"Some cell under {listed(changed)} was changed: by hand, by a spreadsheet that took it for a number or a "
            "date, or by an encoding other than UTF-8."
        )
    return points, written["format"]


def _rebuild(shown: str, points: list[_Point]) -> CurvesFile:
    scores = Scores()
    references: dict[str, Anchors] = {}
    for record in (_Record.model_validate(point.fewframes_record) for point in points if point.fewframes_record):
        scores.left_out += record.left_out
        scores.divergences += record.divergences
        scores.warnings += record.warnings
        scores.notes += record.notes
        scores.environment_versions.update(record.environment_versions)
        for game, score in record.random_returns:
            scores.random_returns.setdefault(game, []).append(score)
        references |= {game: Anchors(*both) for game, *both in record.references}
    # Two names may read alike, so it is the record that starts a series.
    numbers = accumulate("series" in point.fewframes_record for point in points)
    for own in grouped(points, lambda _: next(numbers)):
        series = Series(**dict(_SeriesRecord.model_validate(own[0].fewframes_record.get("series"))))
        if not series.from_file:  # As in a run's folder, a setting that came later has the value of older runs.
            later = {key: value for key, value in OLDER_RUNS.items() if ROLES[key].splits_series}
            series.settings |= {key: value for key, value in later.items() if key not in series.settings}
            series.changes = departures_from_preset(series.settings, own[0].game)  # A preset may have changed since.
        for run in grouped(own, lambda point: point.run):
            curve = {point.step: _from_hex(point.exact_score) for point in run if point.step is not None}
            facts = _RunRecord.model_validate(run[0].fewframes_record)
            series.add(Run(run[0].game, run[0].seed, _from_hex(run[-1].exact_score), curve, **dict(facts)))
        scores.series.append(series)
    return CurvesFile(shown, scores, references)


def _bring_in_diverged_runs(scores: Scores) -> None:
    """Makes a run of each divergence that a file of format 1 lists, if the file has its series and its game."""
    games = {game for series in scores.series for game in series.runs}
    homes = grouped(scores.series, lambda series: series_digest(series.label, series.settings))
    by_digest = {series_digest(same[0].label, same[0].settings): same for same in homes}
    divergences = [run for run in scores.divergences if run.series_digest in by_digest and run.game in games]
    for divergence in divergences:
        candidates = by_digest[divergence.series_digest]
        series = next((series for series in candidates if divergence.game in series.runs), candidates[0])
        runs = series.runs.get(divergence.game, [])
        unscored = Run(divergence.game, divergence.seed, math.nan)
        later_start = next((run for run in runs if run.seed == divergence.seed), unscored)
        series.runs[divergence.game] = [run for run in runs if run.seed != divergence.seed]
        series.add(replace(later_start, score=math.nan, diverged_at_step=min(divergence.steps)))
    if divergences:  # Their folders are listed as left out, which no longer holds. The divergences stay listed.
        scores.left_out = [entry for entry in scores.left_out if fate_of(entry[1]) != "diverged"]


def add_curves_file(file: CurvesFile, scores: Scores) -> None:
    """Adds its runs to the series that they belong to. A run that is there already counts once."""
    for game, version in file.scores.environment_versions.items():
        if scores.environment_versions.setdefault(game, version) != version:
            raise InputError(
                f"{file.shown}: its {game} was defined by other plugin files than that of the other runs, so their "
                "scores cannot be compared. Report on them apart."
            )
    added = 0
    homes = {_definition(one): one for one in reversed(scores.series) if not one.from_file}
    for series in file.scores.series:
        # A table's series is never pooled with another. If it is a copy, the loader drops it.
        home = None if series.from_file else homes.get(_definition(series))
        runs = list(series.all_runs())
        if home is None:
            scores.series.append(home := replace(series, runs={}))
            if not series.from_file:
                homes[_definition(series)] = home
        else:
            runs = _new_runs(runs, home, file.shown, scores)
            if runs and home.source != series.source:
                home.source = listed([home.source, series.source])
        for run in runs:
            home.add(run)
        added += len(runs)
    scores.divergences += _new_divergences(file.scores.divergences, scores.divergences)
    if not added:
        return
    for game, returns in file.scores.random_returns.items():
        known = scores.random_returns.setdefault(game, [])
        known += (Counter(returns) - Counter(known)).elements()
    listed_already = {tuple(without_folders(entry)) for entry in scores.left_out}
    scores.left_out += [entry for entry in file.scores.left_out if tuple(without_folders(entry)) not in listed_already]
    scores.warnings += file.scores.warnings
    scores.notes += file.scores.notes


def _definition(one: Series) -> tuple[object, ...]:
    return without_folders(one.label), frozenset(without_folders(one.settings).items())


def _new_divergences(divergences: list[Divergence], known: list[Divergence]) -> list[Divergence]:
    def key(run: Divergence) -> tuple[object, ...]:
        return run.series_digest, run.game, run.seed, run.steps

    releases = {key(same[0]): [run.release for run in same] for same in grouped(known, key)}
    return [
        run
        for run in divergences
        if not any(may_be_one_release(run.release, old) for old in releases.get(key(run), ()))
    ]


def _new_runs(runs: list[Run], home: Series, shown: str, scores: Scores) -> list[Run]:
    """The runs that `home` lacks. On Launchpad a seed may recur, so only the same curve makes the same run there."""
    is_repeatable = home.settings.get("runtime") == "embedded"
    known = grouped(home.all_runs(), lambda run: (run.game, run.seed))
    by_seed = {(own[0].game, own[0].seed): own for own in known}
    new, copies = [], 0
    for run in runs:
        same_seed = [
            old for old in by_seed.get((run.game, run.seed), []) if may_be_one_release(old.release, run.release)
        ]
        if any(start.has_diverged for start in (run, *same_seed)):
            if run.has_diverged and any(old.has_diverged for old in same_seed):
                copies += 1
            else:  # The start that diverged will count in the place of the others.
                new.append(run)
        elif run in same_seed or (is_repeatable and same_seed and same_seed[0].score == run.score):
            copies += 1
        elif is_repeatable and same_seed:
            why = f"the same run as in {home.source}, though it scored {run.score:g} and not {same_seed[0].score:g}"
            scores.left_out.append((f"{shown}: {home.label}, {run.game}, run {run.seed}", why))
        else:
            new.append(run)
            if same_seed:
                scores.warnings.append(
                    f"{shown} has a Launchpad run of {home.label} with the game and seed of another. Both count, but "
                    "they start from the same weights, so the intervals may be too narrow."
                )
    if copies:
        scores.notes.append(f"{shown} repeats {counted(copies, 'run')} of {home.label}. Each counts once.")
    return new
