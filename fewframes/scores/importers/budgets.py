"""How much data a table's scores were trained on, as its cells and names state it."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from fewframes.config.errors import InputError
from fewframes.config.games import FRAMES_PER_STEP, game_family
from fewframes.config.regimes import REGIMES
from fewframes.config.wording import listed
from fewframes.scores.budgets import BUDGET_TOLERANCE, read_budget_steps, read_count, regime_of
from fewframes.scores.importers.cells import Row, clean_text, is_missing, is_number, read_number
from fewframes.scores.importers.entries import Listing
from fewframes.scores.importers.files import ScoreFile

_SMALLEST_BUDGET = 100
_COUNT_IN_NAME = re.compile(r"(?<![^\W_])(?<![.])(\d+(?:\.\d+)?)(?: ?([kmb])|e(\d))(?![^\W_])", re.IGNORECASE)


def read_whole_number(row: Row, column: int) -> int:
    """A number of steps or frames. It is an integer, so a mark before three digits can only group thousands."""
    text = clean_text(row.at(column))
    if text.isascii() and text.isdigit() and len(text) < 16:
        return int(text)
    if re.fullmatch(r"[1-9]\d{0,2}([., '’_]\d{3})+", text) and not isinstance(row.at(column), float):
        text = re.sub(r"\D", "", text)
    count = read_count(text)
    if count is None and is_number(text):
        count = read_number(row.place, text, "comma" if text.rfind(",") > text.rfind(".") else "point")
    if count is None or count < 0 or abs(count - round(count)) > 1e-6:
        raise InputError(f"{text!r} ({row.place}) is not a whole number of steps or frames.")
    return round(count)


def read_steps(row: Row, column: int, role: str, game: str) -> int:
    return read_whole_number(row, column) // (game_family(game).frames_per_step if "frames" in role else 1)


def read_budget(row: Row, column: int, role: str, game: str) -> int | None:
    """The steps in a cell. The role of its column or row gives the unit, unless the cell has its own."""
    if is_missing(row.at(column)):
        return None
    text = clean_text(row.at(column)).lower()
    if role != "regime" and not text.endswith(("steps", "frames")):
        return read_steps(row, column, role, game)
    if steps := read_budget_steps(text, game_family(game).frames_per_step):
        return steps
    raise InputError(
        f"The budget {text!r} ({row.place}) is none of {listed(REGIMES)}, and has no unit. "
        "Write it like `500k steps` or `10M frames`."
    )


def holds_budgets(rows: Iterable[Row], column: int) -> bool:
    """Whether a column such as `n_timesteps` or `num_frames` holds budgets, and not a tally or a frame stack."""
    try:
        counts = sorted({read_budget(row, column, "budget", game="") or 0 for row in rows} - {0})
    except InputError:
        return False
    are_apart = all(high > low * (1 + BUDGET_TOLERANCE) for low, high in pairwise(counts))
    return bool(counts) and counts[0] >= _SMALLEST_BUDGET and are_apart


def budgets_in_header(names: list[str], on_atari: bool) -> list[dict[str, Any]]:
    """For each column of a header such as `100k, 200m` or `1M ... 200M`, the fields that it gives its entries.

    A regime's column is a budget of its own. The others are the points of a curve, which ends at the largest.
    """
    steps = _steps_in_header(names, on_atari)
    regimes = [
        name.lower() if name.lower() in REGIMES else regime_of(count) if on_atari else ""
        for name, count in zip(names, steps, strict=True)
    ]
    last = steps.index(max(steps))
    # `50k steps, 100k steps, 150k steps` only passes through a regime's budget.
    is_one_curve = len(names) > 2 and sum(map(bool, regimes)) < 2
    budgets = [] if is_one_curve else [column for column, regime in enumerate(regimes) if regime and column != last]
    if len(budgets) == len(names) - 1 > 0:
        budgets.append(last)
    return [
        {"budget_steps": count, "regime": regimes[column]} if column in budgets else {"steps": count}
        for column, count in enumerate(steps)
    ]


def _steps_in_header(names: list[str], on_atari: bool) -> list[int]:
    # Outside Atari, `100k` and `200m` are bare counts, and a frame may be a step.
    is_clear = [on_atari or "step" in name.lower() or name.lower().startswith("minatar-") for name in names]
    steps = [read_budget_steps(name) if clear else None for name, clear in zip(names, is_clear, strict=True)]
    counts = [count for name in names if (count := read_count(name)) is not None]
    if len(counts) == len(names) and (last := steps[counts.index(max(counts))]):
        # The largest is a regime's name, which settles the unit of those that are not.
        units_per_step = 1 if last == max(counts) else FRAMES_PER_STEP
        return [known or round(count / units_per_step) for known, count in zip(steps, counts, strict=True)]
    if None in steps:
        unit = "a unit, as in `100k steps` or `10M frames`" if on_atari else "in steps, as in `20k steps`"
        raise InputError(
            f"It is not clear which of {listed(map(repr, names))} is the score. Name that column `score`; "
            f"or, if they are budgets, give each {unit}."
        )
    return [count or 0 for count in steps]


def count_in_name(name: str) -> float | None:
    """The count in a name such as `DQN (200M)` or `rainbow_4e5`. Its unit is not known."""
    if not (match := _COUNT_IN_NAME.search(name)):
        return None
    return read_count(match[1] + match[2]) if match[2] else float(match[0])


def with_budget_from_names(file: ScoreFile, listing: Listing, sheet: str = "") -> Listing:
    """The listing, with the budget in a name such as scores_100k.csv if it states none. Those regimes are Atari's."""
    is_stated = listing.budget_steps or any(entry.steps or entry.budget_steps for entry in listing.entries)
    on_atari = not all(game_family(entry.game).uses_gymnasium for entry in listing.entries)
    if is_stated or not (on_atari and listing.names_may_state_budget):
        return listing
    in_names = {name: _budget_in(name) for name in dict.fromkeys(entry.algorithm for entry in listing.entries)}
    # One such name alone may mean anything, such as the size of a replay.
    if len(set(in_names.values()) - {None}) > 1:
        listing.entries = [entry._replace(budget_steps=in_names[entry.algorithm]) for entry in listing.entries]
        names = listed((repr(name) for name, steps in in_names.items() if steps), most=4)
        file.warn(f"the names {names} were read as stating different budgets. If they do not, give a column `budget`.")
    for name in (sheet, file.stem, file.folder.name):
        if steps := _budget_in(name):
            listing.budget_steps = steps
            file.note(f"the budget of {steps:,} steps is from the name {name!r}.")
            break
    return listing


def _budget_in(name: str) -> int | None:
    regimes = set(re.findall(r"(?<!\d)(100k|200m)(?![a-z])(?![ _-]?frames)", name.lower()))
    return read_budget_steps(regimes.pop()) if len(regimes) == 1 else None
