"""A table's layout: its header, the columns that hold scores, and what each of those is a score of."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Any

from fewframes.config.errors import InputError
from fewframes.config.games import game_family
from fewframes.config.wording import listed
from fewframes.scores.importers.budgets import budgets_in_header, holds_budgets
from fewframes.scores.importers.cells import Cell, Row, clean_text, is_missing, is_number
from fewframes.scores.importers.columns import (
    BBF_SCORE,
    BUDGET_ROLES,
    DQN_ZOO_SCORE,
    SUMMARIES,
    bare,
    is_bound,
    is_likely_budget,
    name_and_seed,
    precedence,
    role_of,
)
from fewframes.scores.importers.game_names import GameNames, has_form_of_id, no_known_game
from fewframes.scores.importers.grids import Grid

_ROWS_TO_SEARCH = 200
_UNMISTAKABLE_SCORES = ("rawscore", "rawreturn", DQN_ZOO_SCORE, BBF_SCORE)

# For each column of scores, the fields of an Entry that its header gives. The others come from each row.
ScoreColumns = dict[int, dict[str, Any]]


class NoTableError(InputError):
    """The error for a grid in which nothing looks like scores, as is true of many sheets of a workbook."""


@dataclass
class Layout:
    header: list[str]
    body: list[Row]
    games: GameNames
    keys: dict[str, int] = field(default_factory=dict)
    settings: list[int] = field(default_factory=list)
    scores: ScoreColumns = field(default_factory=dict)
    # The bare name of the one score column of a long table.
    score_name: str = ""

    def cell(self, row: Row, role: str) -> Cell:
        return row.at(self.keys[role]) if role in self.keys else ""

    def game_of(self, row: Row) -> str | None:
        return self.games.find(row.at(self.keys["game"])) if "game" in self.keys else None

    def with_role(self, role: str) -> list[int]:
        return [index for index, name in enumerate(self.header) if role_of(name) == role]

    def is_across(self, role: str) -> bool:
        """Whether it is the header that names the game, or the algorithm."""
        return role in next(iter(self.scores.values()))

    @cached_property
    def unused(self) -> dict[int, str]:
        used = {*self.keys.values(), *self.settings, *self.scores, *self.with_role("reference")}
        return {index: name for index, name in enumerate(self.header) if name and index not in used}

    @cached_property
    def not_understood(self) -> dict[int, str]:
        return {index: name for index, name in self.unused.items() if not role_of(name) or is_likely_budget(name)}


def find_layout(grid: Grid, known: GameNames) -> Layout:
    layout = _find_header(grid.rows, known.including(_declared_games(grid.rows, known)))
    header = layout.header
    if not grid.separator:  # A sheet's rows end at their last filled cell.
        header += [""] * (max(len(row.cells) for row in grid.rows) - len(header))
    if not layout.body:
        raise NoTableError("It has a header but no scores.")
    for role in ("game", "algorithm", "seed", "steps", "frames", *BUDGET_ROLES):
        if columns := [index for index in layout.with_role(role) if _cells_match_header(layout, index)]:
            first, *others = sorted(columns, key=lambda index: precedence(header[index]))
            if any(bare(header[index]) == bare(header[first]) for index in others):
                raise InputError(f"It has two columns named {header[first]!r}. Keep one table to a sheet.")
            layout.keys.setdefault(role, first)
            if role == "algorithm" and bare(header[first]) != "series":
                layout.settings += sorted(others)
    layout.settings += layout.with_role("setting")
    if (clocks := layout.with_role("clock")) and not {"steps", "frames"} & set(layout.keys):
        raise InputError(
            f"The column {header[clocks[0]]!r} does not say how much data was used. "
            "Give a column `steps` or `frames`, or keep only each run's final score and delete this column."
        )
    if "game" not in layout.keys and any(map(layout.games.find, header)):
        layout.scores = _games_across(layout)
    else:
        layout.scores = _one_score(layout) or _runs_or_budgets_across(layout)
    return layout


def _cells_match_header(layout: Layout, index: int) -> bool:
    """Whether the cells of a column fit the role that its name suggests."""
    rows = (row for row in layout.body if row.has_number() and ("game" not in layout.keys or layout.game_of(row)))
    return not is_likely_budget(layout.header[index]) or holds_budgets(rows, index)


def _game_column(row: Row) -> int | None:
    return next((index for index, cell in enumerate(row.cells) if role_of(cell) == "game"), None)


def _declared_games(rows: list[Row], known: GameNames) -> list[Cell]:
    """The Gymnasium ids that stand where the header puts games: under `game`, or else beside `algorithm`."""
    top = rows[:_ROWS_TO_SEARCH]
    games = [len(set(map(known.find, row.cells)) - {None}) for row in top]
    headers = {n: column for n, row in enumerate(top) if (column := _game_column(row)) is not None and not games[n]}
    if not headers or max(games) > 1:
        for n, row in enumerate(top):
            if "algorithm" in map(role_of, row.cells) and not any(games[n + 1 :]):
                return list(filter(has_form_of_id, row.cells))
        return []
    declared: list[Cell] = []
    for n, column in headers.items():
        # A report's own export has this column, and a user's id may have any form.
        is_export = "randomreturn" in map(bare, top[n].cells)
        names = {row.at(column) for row in rows[n + 1 :] if row.has_number()}
        declared += (
            name for name in names if has_form_of_id(name) or (is_export and bare(name) not in ("", *SUMMARIES))
        )
    return declared


def _find_header(rows: list[Row], names: GameNames) -> Layout:
    top = rows[:_ROWS_TO_SEARCH]
    games = [[index for index, cell in enumerate(row.cells) if names.find(cell)] for row in top]
    # A line such as `Game: Pong` above the header names a game too, but has no score beside it.
    first_scores = next((n for n, row in enumerate(top) if games[n] and row.has_number()), len(top))
    for n in reversed(range(first_scores)):
        if not games[n] and (column := _game_column(top[n])) is not None:
            return _under_header(rows, n, column, names)
    for n, row in enumerate(top[:first_scores]):
        games_across = len(games[n]) > 1 or (games[n] and "algorithm" in map(role_of, row.cells))
        if games_across or DQN_ZOO_SCORE in map(bare, row.cells):
            return Layout(_names(row), rows[n + 1 :], names)
    if first_scores == len(top):
        raise NoTableError(_no_games(top))
    column = Counter(index for row in games for index in row).most_common(1)[0][0]
    for n in reversed(range(first_scores)):
        if any(index != column and cell != "" and not is_number(cell) for index, cell in enumerate(top[n].cells)):
            return _under_header(rows, n, column, names)
    raise InputError(f"There is no header above {top[first_scores].place}. Add a row that names the columns.")


def _no_games(rows: list[Row]) -> str:
    """The message for a table without games, with the names that stand where a wide table would have them."""
    message = "It has no column or row of Atari games or Gymnasium ids. docs/score-files.md shows the forms of table."
    scored = [row for row in rows if row.has_number()]
    header = next((row for row in rows if "algorithm" in map(role_of, row.cells)), None)
    cells = header.cells if header else [row.at(0) for row in scored]
    names = [clean_text(cell) for cell in cells if bare(cell) and not is_number(cell) and not role_of(cell)]
    return f"{message} {no_known_game(names)}" if scored and names else message


def _names(row: Row) -> list[str]:
    return [clean_text(cell) for cell in row.cells]


def _under_header(rows: list[Row], position: int, game_column: int, games: GameNames) -> Layout:
    """Joins a header of two rows, such as `DQN` above `mean` and `std`."""
    header, body = _names(rows[position]), rows[position + 1 :]
    upper, filled = _names(rows[position - 1]) if position else [], list(filter(None, header))
    if position and len(filled) == 1 and not rows[position - 1].at(game_column):
        # pandas puts the name of the games' column in a row of its own.
        return _under_header([*rows[:position], *body], position - 1, game_column, games)
    if body and not body[0].at(game_column) and _is_second_header(header, _names(body[0])):
        header, body = _joined(header, _names(body[0]), game_column), body[1:]
    elif len(set(filled)) < len(filled) and any(upper[game_column + 1 :]):
        header = _joined(upper, header, game_column)
    return Layout(header, body, games, keys={"game": game_column})


def _is_second_header(header: list[str], lower: list[str]) -> bool:
    """Whether the row names spreads or seeds, or the columns that one header spans. A row of units does not."""
    pairs = [(top, bottom) for top, bottom in zip_longest(header, lower, fillvalue="") if bottom]
    above, below = {top for top, _ in pairs}, {bottom for _, bottom in pairs}
    is_spanned = len(below) > 1 and any(above) and len(above - {""}) < len(pairs)
    has_parts = any(role_of(name) == "spread" or name_and_seed(name)[1] for name in lower)
    return (is_spanned or has_parts) and not any(map(is_number, lower))


def _joined(upper: list[str], lower: list[str], game_column: int) -> list[str]:
    header, spanning = [], ""
    for index, (top, bottom) in enumerate(zip_longest(upper, lower, fillvalue="")):
        spanning = "" if index == game_column else top or spanning  # A merged cell has its text in the first column.
        if index < game_column and bottom and not spanning and lower.count(bottom) > 1:
            raise InputError(f"It is not clear whose {bottom!r} column {index + 1} is. Name its algorithm above it.")
        header.append("game" if index == game_column else f"{spanning} {bottom}".strip() if bottom else top)
    return header


def _games_across(layout: Layout) -> ScoreColumns:
    games = {index: game for index, name in enumerate(layout.header) if (game := layout.games.find(name))}
    if repeated := [game for game, count in Counter(games.values()).items() if count > 1]:
        raise InputError(f"It has two columns for {repeated[0]}. Keep one, with a row for each run.")
    for index in range(min(games)):
        if index not in layout.keys.values() and not all(is_number(row.at(index)) for row in layout.body):
            layout.keys.setdefault("algorithm", index)
    return {index: {"game": game} for index, game in games.items()}


def _one_score(layout: Layout) -> ScoreColumns:
    """The score column of a long table. A wide table has none."""
    named = layout.with_role("score")
    chosen = [index for index in named if bare(layout.header[index]) in _UNMISTAKABLE_SCORES] or named
    if len(chosen) > 1:
        names = listed(repr(layout.header[index]) for index in chosen)
        raise InputError(f"{names} could each be the score. Rename the right one to `raw_score`.")
    layout.score_name = bare(layout.header[chosen[0]]) if chosen else ""
    return {index: {} for index in chosen}


def _runs_or_budgets_across(layout: Layout) -> ScoreColumns:
    """Columns such as `DQN`, `DQN seed 0` and `seed 0`. Where the rows name the algorithm, others are budgets."""
    columns = _columns_of_numbers(layout)
    per_run = {name for name, seed in map(name_and_seed, columns.values()) if seed}
    runs: ScoreColumns = {}
    for index, header in columns.items():
        name, seed = name_and_seed(header)
        if seed or name not in per_run:  # A mean beside its own seeds is not another run.
            runs[index] = {role: text for role, text in (("algorithm", name), ("seed", seed)) if text}
    if "algorithm" not in layout.keys or not any("algorithm" in run for run in runs.values()):
        return runs
    games = set(filter(None, map(layout.game_of, layout.body)))
    on_atari = not any(game_family(game).uses_gymnasium for game in games)
    return dict(zip(columns, budgets_in_header(list(columns.values()), on_atari), strict=True))


def _columns_of_numbers(layout: Layout) -> dict[int, str]:
    """A wide table's columns of scores with their names, or a failure that says why it has none."""
    header, taken = layout.header, {*layout.keys.values(), *layout.settings}
    plain_names = {name_and_seed(name)[0].casefold() for name in header}
    rows = list(filter(layout.game_of, layout.body))
    free = (i for i, name in enumerate(header) if not (i in taken or role_of(name) or is_bound(name, plain_names)))
    columns = {index: header[index] for index in free if any(_starts_with_number(row.at(index)) for row in rows)}
    if unnamed := [index for index, name in columns.items() if not name and index > layout.keys["game"]]:
        raise InputError(f"Column {unnamed[0] + 1} has numbers but no name. Name it after its algorithm, or delete it.")
    # `mean` beside algorithms sums them up. Alone, it is the score.
    means = {index: name for index, name in columns.items() if name and not name_and_seed(name)[0]}
    columns = {index: name for index, name in columns.items() if name and bare(name) not in SUMMARIES} or means
    if not columns and (normalized := layout.with_role("normalized")):
        raise InputError(f"{header[normalized[0]]!r} is normalized already. Give raw scores, in a column `score`.")
    if not columns:
        raise InputError(f"None of its columns ({listed(filter(None, header))}) holds scores. Name one `score`.")
    name, count = Counter(map(str.casefold, columns.values())).most_common(1)[0]
    if count > 1:
        raise InputError(f"It has two columns named {name!r}. Give each its own name, or add `seed 1`, `seed 2`.")
    return columns


def _starts_with_number(cell: Cell) -> bool:
    """Such a cell makes its column one of scores, so that a bad cell is refused and its column not skipped."""
    return not is_missing(cell) and (is_number(cell) or is_number(clean_text(cell).split(" ")[0].rstrip("%kKM")))
