"""The formats of score files. A new one is a module beside this, and a line in `_FORMATS`.

A reader returns None unless the file is in its format. A file that no reader takes is a table, or a workbook of tables.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from fewframes.config.errors import InputError
from fewframes.scores.importers.budgets import with_budget_from_names
from fewframes.scores.importers.content import Content
from fewframes.scores.importers.dopamine import read_dopamine
from fewframes.scores.importers.dreamer import read_dreamer
from fewframes.scores.importers.entries import Listing
from fewframes.scores.importers.files import ScoreFile, named_in_errors
from fewframes.scores.importers.grids import Grid, read_grids
from fewframes.scores.importers.layout import NoTableError
from fewframes.scores.importers.monitor import read_monitor
from fewframes.scores.importers.rliable import read_rliable_curves, read_rliable_normalized, read_scores_by_game
from fewframes.scores.importers.tables import read_json_table, read_table


class _Format(NamedTuple):
    read: Callable[[ScoreFile, Content], Listing | None]
    suffix: str  # Of the files that are found in a folder. A file that the user names may have any.


# The first reader that takes a file has it, so the general forms of JSON come last.
_FORMATS = (
    _Format(read_monitor, ".csv"),
    _Format(read_dopamine, ".json"),
    _Format(read_dreamer, ".json"),
    _Format(read_rliable_curves, ".json"),
    _Format(read_rliable_normalized, ".json"),
    _Format(read_scores_by_game, ".json"),
    _Format(read_json_table, ".jsonl"),
)
SUFFIXES = tuple(dict.fromkeys([".csv", ".tsv", ".xlsx", *(known.suffix for known in _FORMATS)]))


def read_score_file(file: ScoreFile) -> list[Listing]:
    """The scores of a file, or of each of a workbook's sheets."""
    with named_in_errors(file.shown):
        content = Content(file)
        for known in _FORMATS:
            if listing := known.read(file, content):
                return [with_budget_from_names(file, listing)]
        grids = read_grids(content.data, file.games)
        if len(grids) == 1:
            return [with_budget_from_names(file, read_table(file, grids[0]), grids[0].sheet)]
    return _read_sheets(file, grids)


def _read_sheets(file: ScoreFile, grids: list[Grid]) -> list[Listing]:
    tables = {}
    for grid in grids:
        sheet = replace(file, shown=f"{file.shown}, sheet {grid.sheet}")
        with named_in_errors(sheet.shown):
            try:
                tables[grid.sheet] = with_budget_from_names(sheet, read_table(sheet, grid), grid.sheet)
            except NoTableError:
                file.scores.notes.append(f"{sheet.shown} was not used: it has no scores by game.")
    if not tables:
        raise InputError(f"{file.shown}: None of its visible sheets has scores by game.")
    if len(tables) > 1:  # Then a sheet that names no algorithm is one, rather than the file.
        for name, listing in tables.items():
            listing.entries = [
                entry._replace(algorithm=name) if entry.algorithm == file.stem else entry for entry in listing.entries
            ]
    return list(tables.values())
