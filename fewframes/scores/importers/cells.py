"""The text of a cell as a name or a number. A number that could be read in two ways is never guessed at."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from babel.numbers import parse_decimal

from fewframes.config.errors import InputError

# A float is a number that a workbook or JSON stored as one.
Cell = str | float
# Cells, each with its place for a message.
Placed = Sequence[tuple[str, Cell]]
DecimalMark = Literal["point", "comma"]

_EMPHASIS = re.compile(
    r"<(b|i|u|em|strong)>(?P<html>.*)</\1>|\*\*(?P<markdown>.+)\*\*"
    r"|\\(?:textbf|mathbf|textit|emph|underline|textsc|mathrm|text|bm)\{(?P<latex>[^{}]*)\}|\{\\bf (?P<old>[^{}]*)\}"
)
_MISSING = {"", "-", "--", "---", "?", "na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "<na>"}
_DASHES = str.maketrans(dict.fromkeys("−–—‐‑", "-"))
_SPREAD_OR_FOOTNOTE = re.compile(
    r"(?<=\d)\s*(?:(?:±|\+/-|\+-|\\pm)\s*[\d.,]+[\d.,\s']*|[(\[][-±\d.,;\s]+[)\]])?[*†‡^]*$"
)
_GROUPED_BY_SPACES = re.compile(r"[-+]?[1-9]\d{0,2}([ '’]\d{3})+([.,]\d+)?")
_NUMERAL = re.compile(r"[-+]?(?P<mantissa>[0-9.,]+)(e[-+]?[0-9]+)?")
_LOCALES: dict[DecimalMark, str] = {"point": "en_US", "comma": "de_DE"}
_AS_ONES = str.maketrans("0123456789", "1" * 10)
_LARGEST_NUMBER = 1e15


class Row(NamedTuple):
    place: str
    cells: list[Cell]

    def at(self, column: int) -> Cell:
        return self.cells[column] if column < len(self.cells) else ""

    def has_number(self) -> bool:
        return any(map(is_number, self.cells))


def as_cell(value: Any) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool) and not abs(value) > 1e300:
        return float(value)
    return "" if value is None else str(value).strip()


@lru_cache(maxsize=4096)
def clean_text(cell: Cell) -> str:
    """The cell's text without emphasis markup and invisible characters. Anything else in a name stays as it is."""
    if isinstance(cell, float):
        return f"{cell or 0:.15g}"
    text = " ".join(unicodedata.normalize("NFC", cell).split())
    if not text.isprintable():
        text = "".join(filter(str.isprintable, text)).strip()
    text = _EMPHASIS.sub(lambda match: match[str(match.lastgroup)], text)
    if match := re.fullmatch(r"\$([\w -]+)\$", text):
        return match[1]
    return text.replace(r"\_", "_")


def guarded(name: str) -> str:
    """The name after an apostrophe, if a spreadsheet would run it as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def read_name(cell: Cell) -> str:
    """The cell's text, without the apostrophe that `guarded` adds."""
    name = clean_text(cell)
    return name[1:] if name.startswith(("'=", "'+", "'-", "'@")) else name


def read_seed(cell: Cell) -> str:
    return re.sub(r"^(\d+)[.,]0+$", r"\1", read_name(cell))  # pandas writes 1.0 in a column with gaps.


@lru_cache(maxsize=4096)
def _digits(text: str) -> str:
    """The number alone, with the marks that could be decimal or thousands still in it."""
    if _NUMERAL.fullmatch(text):
        return text
    text = re.sub(r"[\u00b2\u00b3\u00b9\u2070-\u2079]+", "^", text)  # NFKC would make superscripts digits.
    text = unicodedata.normalize("NFKC", clean_text(text.replace("{,}", ","))).translate(_DASHES).lower()
    text = text.replace("$", "").replace(r"\,", " ").strip()
    text = _SPREAD_OR_FOOTNOTE.sub("", text)
    return re.sub(r"[ '’]", "", text) if _GROUPED_BY_SPACES.fullmatch(text) else text


def is_missing(cell: Cell) -> bool:
    return math.isnan(cell) if isinstance(cell, float) else _digits(cell) in _MISSING


@lru_cache(maxsize=4096)
def _marks(cell: Cell) -> tuple[DecimalMark, ...]:
    """The decimal marks with which the cell is a number."""
    if isinstance(cell, float):
        return tuple(_LOCALES)
    if not (numeral := _NUMERAL.fullmatch(_digits(cell))):
        return ()
    # Babel is slow, so it is asked once for each shape of number. The first digit stays, as `0,125` has no thousands.
    mantissa = numeral["mantissa"]
    return _marks_of_shape(mantissa[0] + mantissa[1:].translate(_AS_ONES))


@lru_cache(maxsize=4096)
def _marks_of_shape(shape: str) -> tuple[DecimalMark, ...]:
    marks = []
    for mark, locale in _LOCALES.items():
        with suppress(ValueError, ArithmeticError):  # The second is for more digits than a Decimal holds.
            parse_decimal(shape, locale, strict=True)
            marks.append(mark)
    return tuple(marks)


def is_number(cell: Cell) -> bool:
    return bool(_marks(cell))


def find_decimal_mark(cells: Placed, comma_separated: bool, others: Placed = ()) -> DecimalMark:
    """The one mark that fits all the cells. The `others` may settle it, but need not be settled themselves."""
    proof: dict[str, tuple[str, Cell]] = {}
    for place, cell in (*cells, *others):
        if len(marks := _marks(cell)) == 1:
            proof.setdefault(marks[0], (place, cell))
    if len(proof) > 1:
        (place, cell), (other_place, other) = proof["point"], proof["comma"]
        raise InputError(f"It mixes decimal points ({cell!r}, {place}) and commas ({other!r}, {other_place}). Use one.")
    if proof:
        return "comma" if "comma" in proof else "point"
    numbers = ((place, _digits(cell)) for place, cell in cells if isinstance(cell, str) and is_number(cell))
    open_cases = [(place, digits) for place, digits in numbers if "," in digits or "." in digits]
    if not open_cases or (comma_separated and any("." in digits for _, digits in open_cases)):
        return "point"
    place, digits = open_cases[0]
    raise InputError(
        f"{digits!r} ({place}) could be {digits.replace(',', '.')} or {re.sub('[.,]', '', digits)}, and no other "
        "number settles it. Say which mark starts the decimals, with --decimal point or --decimal comma."
    )


def could_group_thousands(cells: Placed) -> str | None:
    """A number such as `1.200`, if all others are like it or like `980`, which no program writes side by side."""
    numbers = [_digits(cell) for _, cell in cells if isinstance(cell, str) and not is_missing(cell)]
    are_alike = all(re.fullmatch(r"-?(\d{1,3}|[1-9]\d{0,2}\.\d{3})", digits) for digits in numbers)
    has_hundreds = are_alike and any(len(digits.lstrip("-")) == 3 for digits in numbers)
    return next((digits for digits in numbers if "." in digits), None) if has_hundreds else None


def read_number(place: str, cell: Cell, mark: DecimalMark = "point") -> float:
    """The cell's number, or NaN if it says that it has no value."""
    if isinstance(cell, float):
        number = cell
    elif (digits := _digits(cell)) in _MISSING:
        number = math.nan
    elif mark in _marks(cell):
        number = float(digits.replace(",", "") if mark == "point" else digits.replace(".", "").replace(",", "."))
    elif digits.endswith("%"):
        raise InputError(f"{cell!r} ({place}) is a percentage. Give raw game scores; they are normalized here.")
    else:
        with_mark = f" with a decimal {mark}" if is_number(cell) else ""
        raise InputError(f"{cell[:60]!r} ({place}) is not a number{with_mark}. Correct it, or leave the cell empty.")
    if abs(number) > _LARGEST_NUMBER:
        raise InputError(f"{cell!r} ({place}) is too large to be right. Correct it, or leave the cell empty.")
    return number
