"""Installed fonts for the characters of names that the figures' own font lacks, such as Chinese ones."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from fewframes.analysis.records import Caveat

_OWN_FONT = Path(mpl.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")


@dataclass(frozen=True)
class MissingGlyphs(Caveat):
    names: list[str]


@dataclass(frozen=True)
class _Font:
    path: str
    characters: frozenset[str]
    is_truetype: bool
    is_regular: bool
    is_sans: bool


def fall_back_for(names: Collection[str]) -> list[MissingGlyphs]:
    """Adds installed fonts for the names to the plot style in force, and warns of the names that are left."""
    wanted = {character for name in names for character in name if unicodedata.category(character) != "Cf"}
    wanted -= _characters_of(FT2Font(str(_OWN_FONT)), wanted)
    fonts = list(_installed_fonts(wanted)) if wanted else []
    while fonts := [font for font in fonts if font.characters & wanted]:
        best = max(
            fonts, key=lambda font: (len(font.characters & wanted), font.is_regular, font.is_truetype, font.is_sans)
        )
        _use(best)
        wanted -= best.characters
    unwritten = sorted({name for name in names if not wanted.isdisjoint(name)})
    return [MissingGlyphs(unwritten)] if unwritten else []


def _characters_of(font: FT2Font, wanted: Iterable[str]) -> frozenset[str]:
    return frozenset(character for character in wanted if font.get_char_index(ord(character)))


def _installed_fonts(wanted: Collection[str]) -> Iterator[_Font]:
    # Matplotlib's own list is from its first use on the machine, and lacks a font that was installed since.
    for path in sorted(font_manager.findSystemFonts()):
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):
            continue
        # Matplotlib draws plain outlines only. A last-resort font has a box for every character.
        has_outlines = font.scalable and not font.num_fixed_sizes
        if has_outlines and "lastresort" not in font.family_name.replace(" ", "").lower():
            is_regular = font.style_name in ("Regular", "Book", "Normal")
            is_truetype = (profile := font.get_sfnt_table("maxp")) is not None and profile["version"] == (1, 0)
            yield _Font(path, _characters_of(font, wanted), is_truetype, is_regular, "Sans" in font.family_name)


def _use(font: _Font) -> None:
    font_manager.fontManager.addfont(font.path)
    mpl.rcParams["font.family"] = [*mpl.rcParams["font.family"], FT2Font(font.path).family_name]
    if not font.is_truetype:  # Matplotlib would embed it as if it were, which makes an invalid PDF.
        mpl.rcParams["pdf.fonttype"] = 3
