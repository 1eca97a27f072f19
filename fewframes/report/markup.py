"""Any text as LaTeX that pdflatex compiles with no package, or as Markdown. In both, a name stays text."""

import re
import unicodedata

from pylatexenc.latexencode import unicode_to_latex

# For many other characters, pylatexenc's commands need a package or another font encoding.
_WITHOUT_PACKAGES = '&%$#_{}\\~^<>"“”‘’–—…\xa0±−≤≥×→·²ßøØłŁæµαβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ'
_LATEX = {character: unicode_to_latex(character) for character in _WITHOUT_PACKAGES}
# pylatexenc passes these on. A bar would be set as a dash, and a row's `\\` would take a bracket or a star after it.
_LATEX |= {"|": r"{\textbar}", "`": r"{\textasciigrave}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX["†"] = r"$^\dagger$"  # It marks a name, as a footnote's sign does.
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=.\"rHvc", strict=True))


def latex(text: str) -> str:
    """A character that pdflatex would stop at is given by its code point."""
    # TeX would join two hyphens into a dash.
    return "{}".join(
        "".join(_command(character) or f"(U+{ord(character):04X})" for character in part)
        for part in re.split("(?<=-)(?=-)", _composed(text))
    )


def can_be_set(text: str) -> bool:
    return all(map(_command, _composed(text)))


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", re.sub(r"[\t\r\n]", " ", text))


def _command(character: str) -> str | None:
    if character in _LATEX or " " <= character <= "~":
        return _LATEX.get(character, character)
    # Any Latin letter takes these accents, also where pylatexenc does not list it, as in pinyin or Vietnamese.
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    return f"{{\\{_ACCENTS[accent]}{{{letter}}}}}" if letter.isascii() and accent in _ACCENTS else None


def latex_with_breaks(text: str) -> str:
    """LaTeX in which a line may end inside a long name, such as a sweep's."""
    return r"\allowbreak{}".join(map(latex, re.split(r"(?<=\w)(?=\+\w)|(?<=\w[_/=])(?=\w)", text)))


def markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|$~&@]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)
