"""Scores as the text of a curves.csv."""

import csv
import io
import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fewframes.scores.curves_file.records import (
    COLUMNS,
    FORMAT,
    Point,
    RunFacts,
    SeriesFacts,
    checksums,
    from_hex,
    to_hex,
)
from fewframes.scores.importers.cells import guarded, read_name, read_seed
from fewframes.scores.private_paths import without_folders
from fewframes.scores.scales import BEST_SERIES, HUMAN_SCALE
from fewframes.scores.series import Scores


def curves_csv(scores: Scores) -> str:
    names = {name for series in scores.series for name in (series.label, series.algorithm)}
    points = list(_points(scores, names))
    for name, items in without_folders(_lists(scores), names).items():
        # A spreadsheet's cell holds 32,767 characters, so the lists are spread out.
        per_row = max(math.ceil(len(items) / len(points)), 10)
        for point, start in zip(points, range(0, len(items), per_row), strict=False):
            point.fewframes_record[name] = items[start : start + per_row]
    crc32_by_column = checksums(list(map(_as_read, points)))
    points[0].fewframes_record["file"] = {"format": FORMAT, "rows": len(points), "crc32": crc32_by_column}

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    for *keys, exact_score, record in points:
        cells = [guarded(key) if isinstance(key, str) else key for key in keys]
        as_json = json.dumps(record, separators=(",", ":")) if record else ""
        writer.writerow([*cells, repr(from_hex(exact_score)), exact_score, as_json])
    return text.getvalue()


def _as_read(point: Point) -> Point:
    """A cell loses its markup when it is read. The series' record has the names whole."""
    return point._replace(series=read_name(guarded(point.series)), algorithm=read_name(guarded(point.algorithm)))


def _points(scores: Scores, names: set[str]) -> Iterator[Point]:
    number = 0
    for series in scores.series:
        name = without_folders(series.name, names)
        record = {"series": without_folders({key: getattr(series, key) for key in SeriesFacts.model_fields}, names)}
        for run in series.all_runs():
            number += 1
            seed = read_seed(without_folders(run.seed))
            keys = (name, series.algorithm, series.regime, series.budget_steps, run.game, seed, number)
            record |= RunFacts.model_validate(run, from_attributes=True).model_dump(exclude_defaults=True)
            scored: list[tuple[int | None, float]] = [(step, run.curve[step]) for step in sorted(run.curve)]
            if not scored or scored[-1][1] != run.score:
                scored.append((None, run.score))
            for step, score in scored:
                yield Point(*keys, step, to_hex(score), record)
                record = {}


def _lists(scores: Scores) -> dict[str, list[Any]]:
    runs = [run for series in scores.series for run in series.all_runs()]
    games = {run.game for run in runs}
    stated = Counter(
        (game, score) for game, returns in scores.random_returns.items() if game in games for score in returns
    )
    stated -= Counter((run.game, run.random_return) for run in runs if run.random_return is not None)
    scales = [series.scale for series in scores.series if series.scale is not HUMAN_SCALE]
    anchors = scales[0].anchors if scales and scales[0].reference_name != BEST_SERIES else {}
    return {
        "left_out": [(entry.what, entry.why, entry.fate.value if entry.fate else None) for entry in scores.left_out],
        "divergences": [
            {key: value for key, value in vars(run).items() if key != "counted_as"} for run in scores.divergences
        ],
        "warnings": scores.warnings,
        "notes": scores.notes,
        "random_returns": list(stated.elements()),
        "references": [(game, *both) for game, both in anchors.items()],
        "environment_versions": [entry for entry in scores.environment_versions.items() if entry[0] in games],
    }
