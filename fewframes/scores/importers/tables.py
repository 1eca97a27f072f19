"""The reader of long and wide tables: which rows hold scores, and the entries that they give."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from fewframes.config.errors import InputError
from fewframes.config.games import game_family
from fewframes.config.regimes import REGIMES
from fewframes.config.wording import listed
from fewframes.scores.grouping import grouped
from fewframes.scores.importers.budgets import count_in_name, read_budget, read_steps
from fewframes.scores.importers.cells import (
    Cell,
    DecimalMark,
    Row,
    as_cell,
    clean_text,
    could_group_thousands,
    find_decimal_mark,
    is_missing,
    is_number,
    read_name,
    read_number,
    read_seed,
)
from fewframes.scores.importers.columns import BUDGET_ROLES, DQN_ZOO_SCORE, NORMALIZED, bare, reference_in, role_of
from fewframes.scores.importers.content import Content
from fewframes.scores.importers.entries import Entry, Listing, report_unknown_games
from fewframes.scores.importers.files import ScoreFile, check_cells
from fewframes.scores.importers.grids import Grid
from fewframes.scores.importers.known_tables import check_restarts, start_table
from fewframes.scores.importers.layout import Layout, find_layout

_TOTAL = re.compile(r"(grand|sub)?(total|sum)|mean|median|average|iqm")


def read_table(file: ScoreFile, grid: Grid) -> Listing:
    layout = find_layout(grid, file.games)
    listing, default = start_table(file, grid.sheet, layout)
    if not listing.surely_raw and NORMALIZED.search(file.stem):
        raise InputError("Its name says that it is normalized already. Give raw game scores, or rename the file.")
    rows, budget_rows = _sort_rows(file, layout)
    grid.check_widths(layout.header, rows)
    if not rows:
        raise InputError("No row has both a game and a score.")

    cells = [(row.place, row.at(index)) for row in rows for index in layout.scores]
    if any("±" in str(cell) for _, cell in cells):
        file.note("what follows ± was not used, since an interval needs each run's score.")
    references = list(_reference_cells(layout, rows))
    cells += [(entry.place, cell) for entry, cell in references if game_family(entry.game).uses_gymnasium]
    others = [(entry.place, cell) for entry, cell in references]
    mark = file.decimal or find_decimal_mark(cells, comma_separated=grid.separator == ",", others=others)
    if not file.decimal and mark == "point" and (number := could_group_thousands(cells)):
        file.warn(f"the point in {number!r} was read as a decimal point. If it groups thousands, give --decimal comma.")
    listing.entries = [entry for row in rows for entry in _entries(layout, row, budget_rows, mark, default)]

    if layout.score_name == DQN_ZOO_SCORE:
        check_restarts(listing, file.scores)
    elif layout.score_name and not listing.protocol:
        _check_pooling(file, layout, rows, listing.entries)
    if "algorithm" in layout.keys:
        _warn_of_differences(file, layout, rows, listing.entries[:: len(layout.scores)])
    elif layout.not_understood and not (listing.protocol or layout.is_across("game")):
        # Where the columns are the algorithms, an unused one may be an algorithm that is missing from the report.
        file.warn(f"no scores were taken from {listed(map(repr, layout.not_understood.values()))}.")
    if curve := [repr(layout.header[index]) for index, fields in layout.scores.items() if "steps" in fields]:
        file.note(f"{listed(curve)} were read as one learning curve, whose last point is the score.")
    if layout.unused:
        file.note(f"columns not used: {listed(layout.unused.values(), most=30)}.")
    if grid.tables > 1:
        file.warn(f"its {grid.tables} tables were read as one, whatever their headings say.")
    listing.entries += (entry._replace(score=read_number(entry.place, cell, mark)) for entry, cell in references)
    return listing


def read_json_table(file: ScoreFile, content: Content) -> Listing | None:
    """A JSON list of records, whose keys are the header."""
    if not (records := content.records):
        return None
    header = list(dict.fromkeys(key for record in records for key in record.values))
    check_cells(len(header) * len(records))
    rows = [Row(place, [as_cell(values.get(key)) for key in header]) for place, values in records]
    return read_table(file, Grid([Row("the keys", list(header)), *rows]))


def _sort_rows(file: ScoreFile, layout: Layout) -> tuple[list[Row], dict[str, Row]]:
    """The rows of scores, and by role those of budgets. Headings, units, totals and footnotes are neither."""
    rows, budget_rows = [], dict[str, Row]()
    unknown = list(layout.not_understood.values()) if layout.is_across("game") else []
    for row in layout.body:
        if role := _budget_role(layout, row):
            if budget_rows.setdefault(role, row) is not row:
                raise InputError(f"It has a second row of budgets at {row.place}. Give a column `budget`.")
        elif (str(row.cells[0]).startswith("#") and not row.has_number()) or _repeats_header(layout, row):
            continue
        elif "game" not in layout.keys:
            # A footnote has its first cell alone, and a row of units has no number and no algorithm.
            if row.has_number() or (layout.cell(row, "algorithm") != "" and any(row.cells[1:])):
                rows.append(row)
        elif layout.game_of(row):
            rows.append(row)
        else:
            unknown.append(_unknown_game(layout, row))
            if _has_different_counts(layout, row):
                file.warn(f"{row.place} was not used, but differs between series. If it has budgets, name it `budget`.")
    report_unknown_games(file, filter(None, unknown), has_known_game=bool(rows) or layout.is_across("game"))
    return rows, budget_rows


def _budget_role(layout: Layout, row: Row) -> str | None:
    """The role of a row that gives each algorithm of a wide table its budget, as in `Frames,200M,400k`."""
    if not layout.is_across("algorithm"):
        return None
    if label := layout.cell(row, "game"):
        return role_of(label) if role_of(label) in ("steps", "frames", *BUDGET_ROLES) else None
    return "regime" if _has_different_counts(layout, row) else None


def _has_different_counts(layout: Layout, row: Row) -> bool:
    cells = map(row.at, layout.scores)
    counts = {not is_number(cell) and count_in_name(str(cell)) for cell in cells if not is_missing(cell)}
    return len(counts) > 1 and all(counts)


def _repeats_header(layout: Layout, row: Row) -> bool:
    if "game" in layout.keys:
        is_header = role_of(layout.cell(row, "game")) == "game"
    else:
        is_header = any(layout.games.find(row.at(index)) for index in layout.scores)
    if is_header and any(clean_text(row.at(index)) != name for index, name in enumerate(layout.header)):
        raise InputError(f"A second table starts at {row.place}. Keep one table to a file or sheet.")
    return is_header


def _unknown_game(layout: Layout, row: Row) -> str:
    """The name that stands in place of a game in a row with scores, if any."""
    if any(map(layout.games.find, row.cells)) and row.has_number():
        raise InputError(f"The cells of {row.place} are not under their headers. Look for a missing separator.")
    if not any(is_number(row.at(index)) for index in layout.scores):
        return ""
    totals = (clean_text(cell) for cell in row.cells if _TOTAL.match(bare(cell)))
    if not (name := clean_text(layout.cell(row, "game")) or next(totals, "")):
        raise InputError(f"{row.place.capitalize()} has a score but no game. Fill in the game, also in merged cells.")
    return name


def _entries(
    layout: Layout, row: Row, budget_rows: dict[str, Row], mark: DecimalMark, default: Entry
) -> Iterator[Entry]:
    keys = layout.keys
    # A long table may leave the seed blank for a mean, as this project's own export does.
    for role in ("algorithm",) if layout.score_name else ("algorithm", "seed"):
        if role in keys and not clean_text(layout.cell(row, role)):
            raise InputError(f"{row.place.capitalize()} has no {role}. Fill it in, also in merged cells.")
    regime = clean_text(layout.cell(row, "regime")).lower()
    from_row: dict[str, Any] = {
        "algorithm": read_name(layout.cell(row, "algorithm")) or default.algorithm,
        "game": layout.game_of(row) or default.game,
        "seed": read_seed(unicodedata.normalize("NFKC", clean_text(layout.cell(row, "seed")))) or default.seed,
        "regime": regime if regime in REGIMES else "",
        "settings": tuple(_setting(layout.header[index], row.at(index)) for index in layout.settings),
    }
    clock = next((role for role in ("steps", "frames") if role in keys), None)
    for index, from_header in layout.scores.items():
        game = from_header.get("game", from_row["game"])
        steps = read_steps(row, keys[clock], clock, game) if clock else None
        budgets = [read_budget(row, keys[role], role, game) for role in BUDGET_ROLES if role in keys]
        budgets += [read_budget(own, index, role, game) for role, own in budget_rows.items()]
        place = row.place if layout.score_name else f"{row.place}, column {layout.header[index]}"
        fields = {**from_row, "steps": steps, "budget_steps": next(filter(None, budgets), None), **from_header}
        yield Entry(place, score=read_number(place, row.at(index), mark), **fields)


def _setting(header: str, cell: Cell) -> tuple[str, Any]:
    name = "sticky_actions" if bare(header) == "sticky" else re.sub(r"\W+", "_", header.lower())
    text = clean_text(cell)
    if text.lower() in ("true", "false", "yes", "no"):
        return name, text.lower() in ("true", "yes")
    try:
        number = float(text)
    except ValueError:
        return name, text
    return name, int(number) if number.is_integer() else number if math.isfinite(number) else text


def _reference_cells(layout: Layout, rows: list[Row]) -> Iterator[tuple[Entry, Cell]]:
    """The cells of columns such as `Human`. Only those of random play outside Atari are used, and must be numbers."""
    for index in layout.with_role("reference"):
        for row in rows:
            name, game, cell = layout.header[index], layout.game_of(row), row.at(index)
            if game and (reference_in(name) == "random" if game_family(game).uses_gymnasium else is_number(cell)):
                yield Entry(row.place, name, game, "", math.nan), cell


def _warn_of_differences(file: ScoreFile, layout: Layout, rows: list[Row], entries: list[Entry]) -> None:
    """Warns of an unused column that differs between series, since it may be a budget or a protocol."""
    ranked = [(entry, row) for entry, row in zip(entries, rows, strict=True) if not reference_in(entry.algorithm)]
    series = grouped(ranked, lambda pair: pair[0].series)
    has_normalized = bool(layout.with_role("normalized"))
    for index, name in layout.not_understood.items():
        values = [frozenset(clean_text(row.at(index)) for _, row in own) for own in series]
        every = frozenset().union(*values)
        # A setting's values recur, and those of a measurement or a remark do not.
        is_setting = all(len(own) == 1 for own in values) or ("" not in every and 2 * len(every) <= len(ranked))
        if is_setting and len(set(values)) > 1 and not (name == "scale" and has_normalized):  # That is its scale.
            examples = listed(map(repr, sorted(every)), most=4)
            file.warn(
                f"the column {name!r} was not used, but differs between series ({examples}). "
                "If it is a budget or a setting, name it `budget` or `variant`."
            )


def _check_pooling(file: ScoreFile, layout: Layout, rows: list[Row], entries: list[Entry]) -> None:
    """Warns or raises if a column that is not understood may tell apart rows that would be pooled."""
    runs = [(entry.series, entry.game) for entry in entries]
    must_number = not {"seed", "steps", "frames"} & set(layout.keys) and len(set(runs)) < len(runs)
    for index, name in layout.not_understood.items():
        values = defaultdict(set)
        for run, row in zip(runs, rows, strict=True):
            values[run].add(row.at(index))
        # A setting takes the same few values on every game, and a note or a time does not.
        for own in grouped(values, lambda run: run[0]):
            if len(values[own[0]] - {""}) > 1 and all(values[run] == values[own[0]] for run in own):
                problem = f"The column {name!r} may tell algorithms, settings or runs apart"
                fix = "Name it `algorithm`, `variant`, `seed` or `steps`, or delete it."
                if must_number:
                    raise InputError(f"{problem}. {fix}")
                file.warn(f"{problem}, but its rows were pooled. {fix}")
    if must_number:
        file.warn("it has no column `seed`, so every row was taken to be a run of its own.")
        seen: Counter[Any] = Counter()
        for position, run in enumerate(runs):
            seen[run] += 1
            entries[position] = entries[position]._replace(seed=str(seen[run]))
