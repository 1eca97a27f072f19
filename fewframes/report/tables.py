"""A table, written as CSV, Markdown and LaTeX. In each, a name from a user's file stays text."""

import csv
import io
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from fewframes.analysis.records import Label
from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.aggregates import STATISTIC_NAMES
from fewframes.config.wording import two_digits
from fewframes.report.markup import latex, markdown
from fewframes.scores.importers.cells import guarded
from fewframes.scores.series import as_text

_BLANK = "–"


@dataclass(frozen=True)
class Number:
    """A cell that is rounded for reading, and exact in the CSV."""

    estimate: Estimate
    decimals: int = 4
    spread: Literal["sem", "interval"] = "sem"
    best: bool = False

    def __str__(self) -> str:
        def text(value: float) -> str:
            return f"{round(value, self.decimals) + 0.0:,.{self.decimals}f}".replace("-", "−").replace("inf", "∞")

        estimate = self.estimate
        if math.isnan(estimate.value):
            return _BLANK
        if self.spread == "interval" and not math.isnan(estimate.low):
            return f"{text(estimate.value)} ({text(estimate.low)} to {text(estimate.high)})"
        if self.spread == "sem" and not math.isnan(estimate.sem):
            return f"{text(estimate.value)} ± {text(estimate.sem)}"
        return text(estimate.value)


Value = str | Label | int | float | Number | None


def capitalized(text: str) -> str:
    return text[0].upper() + text[1:]


def statistic_heading(statistic: str) -> str:
    return capitalized(STATISTIC_NAMES[statistic])


def rounded(*values: float) -> list[str]:
    """The values for a sentence: to two decimals, or as many more as it takes to tell them apart."""
    distinct = len({round(value, 12) for value in values})
    decimals = next((n for n in range(2, 6) if len({round(value, n) for value in values}) == distinct), 6)
    return [str(Number(Estimate(value), decimals)) for value in values]


def rounded_bound(bound: float, is_upper: bool, centre: float = 0.0) -> str:
    """Outwards, to two decimals or two digits. It gets more if it would seem to touch `centre`, or no difference."""
    if not math.isfinite(bound):
        return str(Number(Estimate(bound)))
    enough = (decimals for decimals in range(2, 7) if two_digits(bound, is_upper, decimals)[0] != centre)
    return _to_two_digits(bound, is_upper, fewest_decimals=next(enough, 2))


def rounded_anchors(random: float, reference: float) -> list[str]:
    """A game's two ends of a scale, both to two decimals, or more if their distance needs them for three digits."""
    decimals = max(2, 2 - math.floor(math.log10(abs(reference - random))))
    return [str(Number(Estimate(value), decimals)) for value in (random, reference)]


def rounded_ratio(ratio: float, is_upper: bool | None = None) -> str:
    """To two digits. `is_upper` is None unless it is a bound."""
    return _to_two_digits(ratio, is_upper, fewest_decimals=0)


def _to_two_digits(value: float, is_upper: bool | None, fewest_decimals: int) -> str:
    number, decimals = two_digits(value, is_upper, fewest_decimals)
    return str(Number(Estimate(number), decimals))


def with_best(
    estimates: Sequence[Estimate], decimals: int = 4, lowest: bool = False, ranked_by: Sequence[float] = ()
) -> list[Number]:
    """The estimates as cells, with the best and its ties marked if there is more than one value.

    Args:
        ranked_by: The values that decide which is best, if those are not the estimates' own.
    """
    merits = ranked_by or [estimate.value for estimate in estimates]
    known = [merit for merit in merits if not math.isnan(merit)]
    best = (min if lowest else max)(known) if len(known) > 1 else math.nan
    return [
        Number(cell, decimals, best=math.isclose(merit, best, abs_tol=1e-12))
        for cell, merit in zip(estimates, merits, strict=True)
    ]


@dataclass(frozen=True)
class Table:
    header: Sequence[str | Label]
    rows: Sequence[Sequence[Value]]

    def without(self, names: Collection[str]) -> "Table":
        kept = [index for index, name in enumerate(self.header) if name not in names]
        return Table([self.header[index] for index in kept], [[row[index] for index in kept] for row in self.rows])

    def has_spread(self) -> bool:
        """Whether any cell has a standard error."""
        return any(isinstance(cell, Number) and not math.isnan(cell.estimate.sem) for row in self.rows for cell in row)

    def has_intervals(self) -> bool:
        return any(isinstance(cell, Number) and not math.isnan(cell.estimate.low) for row in self.rows for cell in row)

    def text_columns(self) -> list[bool]:
        return [all(isinstance(row[index], str | Label) for row in self.rows) for index in range(len(self.header))]

    def shown(self) -> list[list[tuple[str, bool]]]:
        """Each cell's text, and whether it is bold."""
        return [[(_text(cell), isinstance(cell, Number) and cell.best) for cell in row] for row in self.rows]

    def to_csv(self) -> str:
        """The table as CSV. A column of estimates is followed by `_sem`, `_low` and `_high`, where any row has them."""
        columns: list[list[Value]] = []
        for index, heading in enumerate(self.header):
            name, cells = heading.name if isinstance(heading, Label) else heading, [row[index] for row in self.rows]
            columns.append([name, *(cell.estimate.value if isinstance(cell, Number) else cell for cell in cells)])
            for part in ("sem", "low", "high") if Number in map(type, cells) else ():
                values = [getattr(cell.estimate, part) if isinstance(cell, Number) else math.nan for cell in cells]
                if not all(map(math.isnan, values)):
                    columns.append([f"{name}_{part}", *values])
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_for_csv, row) for row in zip(*columns, strict=True))
        return text.getvalue()

    def to_markdown(self) -> str:
        lines = [
            [markdown(str(heading)) for heading in self.header],
            [":--" if is_text else "--:" for is_text in self.text_columns()],
            *([f"**{markdown(text)}**" if bold else markdown(text) for text, bold in row] for row in self.shown()),
        ]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def to_latex(self) -> str:
        def line(cells: Sequence[tuple[str, bool]]) -> str:
            texts = [(latex(text), bold) for text, bold in cells]
            return " & ".join(f"\\textbf{{{text}}}" if bold else text for text, bold in texts) + r" \\"

        alignment = "".join("l" if is_text else "r" for is_text in self.text_columns())
        lines = [
            r"% Needs \usepackage{booktabs}.",
            f"\\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            line([(str(heading), False) for heading in self.header]),
            r"\midrule",
            *map(line, self.shown()),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"


def _text(cell: Value) -> str:
    if cell is None:
        return _BLANK
    return f"{cell:,}" if isinstance(cell, int) else as_text(" ".join(str(cell).split()))


def _for_csv(cell: Value) -> str:
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:.12g}"
    if isinstance(cell, Label):  # Scripts look a series up by its name.
        return _for_csv(cell.name)
    if isinstance(cell, str):
        return guarded(as_text(cell))
    return "" if cell is None else str(cell)
