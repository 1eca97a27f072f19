"""One colour for each algorithm, in every figure of a report."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from fewframes.analysis.pairing import Identity
from fewframes.report.style import MARKERS, PALETTE

# The paper's algorithms have the same colour in every report.
_USUAL = ("dueling", "c51", "qr-dqn", "iqn", "double-q", "prioritized", "dqn", "rainbow")
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2)))
_GREY = "#9aa5b1"


@dataclass(frozen=True)
class SeriesStyle:
    colour: str = _GREY
    marker: str = "o"
    dashes: Any = "-"


class SeriesStyles:
    """The style of each series. Those that share a colour, as namesakes do, differ in marker and dashes."""

    def __init__(self, identities: Iterable[Identity]) -> None:
        wanted = list(dict.fromkeys(identities))
        algorithms = list(dict.fromkeys(algorithm for algorithm, _ in wanted))
        places = {name: _USUAL.index(name) for name in algorithms if name in _USUAL}
        free = [place for place in range(len(PALETTE)) if place not in places.values()]
        others = [name for name in algorithms if name not in places]
        places |= dict(zip(others, cycle([*free, *sorted(places.values())]), strict=False))
        self._styles: dict[Identity, SeriesStyle] = {}
        uses = [0] * len(PALETTE)
        for identity in wanted:
            place = places[identity[0]]
            marker = MARKERS[(place + 5 * uses[place]) % len(MARKERS)]
            self._styles[identity] = SeriesStyle(PALETTE[place], marker, _DASHES[uses[place] % len(_DASHES)])
            self._styles.setdefault((identity[0], ""), self._styles[identity])
            uses[place] += 1

    def of(self, identity: Identity) -> SeriesStyle:
        """The series' style; grey for a published agent that the report has no other figure of."""
        return self._styles.get(identity, SeriesStyle())
