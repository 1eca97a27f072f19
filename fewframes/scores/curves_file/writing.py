"""Scores as the text of a curves.csv."""

import csv
import io
import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from fewframes.scores.collection import Scores
from fewframes.scores.curves_file.records import (
    COLUMNS,
    FORMAT,
    Point,
    PointFacts,
    RunFacts,
    SeriesFacts,
    checksums,
    from_hex,
    to_hex,
)
from fewframes.scores.importers.cells import guarded, read_name, read_seed
from fewframes.scores.private_paths import without_folders
from fewframes.scores.scaling import references_of
from fewframes.scores.series import Series


def curves_csv(scores: Scores) -> str:
    """The whole runs, whatever budgets `scores` shows. An unfinished run has rows only if it counts at one of those."""
    whole = scores.whole()
    series = [*whole.series, *_unfinished_that_count(scores, whole)]
    names = {name for member in series for name in (member.label, member.algorithm)}
    points = list(_points(series, names))
    for name, items in without_folders(_lists(whole, series), names).items():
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


def _unfinished_that_count(scores: Scores, whole: Scores) -> Iterator[Series]:
    counted = {run.identity for series in scores.series for run in series.all_runs()}
    for series in whole.unfinished:
        part = replace(series, runs={}, name=f"{series.label}{series.budget_suffix} (unfinished)")
        for run in (run for run in series.all_runs() if run.identity in counted and run.curve):
            part.add(run)
        if part.runs:
            yield part


def _as_read(point: Point) -> Point:
    """A cell loses its markup when it is read. The series' record has the names whole."""
    return point._replace(series=read_name(guarded(point.series)), algorithm=read_name(guarded(point.algorithm)))


def _points(all_series: list[Series], names: set[str]) -> Iterator[Point]:
    number, public_seed = 0, cache(lambda seed: read_seed(without_folders(seed)))
    for series in all_series:
        name = without_folders(series.name, names)
        record = {"series": without_folders({key: getattr(series, key) for key in SeriesFacts.model_fields}, names)}
        for run in series.all_runs():
            number += 1
            keys = (name, series.algorithm, series.regime, series.budget_steps, run.game, public_seed(run.seed), number)
            record |= RunFacts.model_validate(run, from_attributes=True).model_dump(exclude_defaults=True)
            if run.left_out_as:
                record["left_out_as"] = without_folders(run.left_out_as, names)
            scored: list[tuple[int | None, float]] = [(step, run.curve[step]) for step in sorted(run.curve)]
            if not run.left_out_as and (not scored or scored[-1][1] != run.score):
                scored.append((None, run.score))
            episodes_cut: dict[int | None, int] = dict(run.episodes_cut_on_the_way)
            unevaluated = set(run.unevaluated_steps)
            for step, score in scored:
                if step in episodes_cut or step in unevaluated:
                    facts = PointFacts(
                        episodes_cut_on_the_way=episodes_cut.get(step, 0), is_unevaluated=step in unevaluated
                    )
                    record |= facts.model_dump(exclude_defaults=True)
                yield Point(*keys, step, to_hex(score), record)
                record = {}


def _lists(scores: Scores, written: list[Series]) -> dict[str, list[Any]]:
    runs = [run for series in scores.series for run in series.all_runs()]
    games = {game for series in written for game in series.runs}
    stated = Counter(
        (game, score) for game, returns in scores.random_returns.items() if game in games for score in returns
    )
    stated -= Counter((run.game, run.random_return) for run in runs if run.random_return is not None)
    anchors = references.anchors if (references := references_of(scores)) else {}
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
        "plans": [(own.plan.given(), own.is_fixed_beforehand, own.names_own_series) for own in scores.plans],
    }
