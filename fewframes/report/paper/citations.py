"""The works that a methods paragraph may cite. They are in references.bib, which has one field to a line."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

# In a sentence, keys between two null characters are a citation. No name can hold one.
CITATION = re.compile(r" \0([a-z0-9,]+)\0")


def cite(*keys: str) -> str:
    return f"\0{','.join(keys)}\0"


@dataclass(frozen=True)
class Work:
    """An entry of the file, and how Markdown cites and lists it."""

    bibtex: str
    author_and_year: str
    reference: str

    @classmethod
    def of(cls, bibtex: str) -> "Work":
        plain = re.sub(r"[{}\\]", "", bibtex).replace("`", "'")
        fields = dict(re.findall(r"^  (\w+) = (.*),$", plain, re.MULTILINE))
        first, *others = (author.partition(",")[0] for author in fields["author"].split(" and "))
        authors = f"{first} et al." if len(others) > 1 else " and ".join([first, *others])
        cited, title = f"{authors}, {fields['year']}", fields["title"]
        venue = fields.get("journal") or fields.get("booktitle") or fields["howpublished"]
        return cls(bibtex, cited, f"{cited}. {title}{'' if title.endswith('?') else '.'} {venue}.")


@cache
def works() -> dict[str, Work]:
    """By key."""
    text = Path(__file__).with_name("references.bib").read_text(encoding="ascii")
    entries = re.finditer(r"^@\w+\{(\w+),$.*?^\}\n", text, re.MULTILINE | re.DOTALL)
    return {entry[1]: Work.of(entry[0]) for entry in entries}


def bibliography(keys: Iterable[str]) -> str:
    return "\n".join(works()[key].bibtex for key in sorted(keys))
