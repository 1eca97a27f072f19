"""The series that a paper shows, in its order and under its labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from fewframes.config.errors import InputError
from fewframes.config.sweep_labels import SweepPoint
from fewframes.config.wording import listed
from fewframes.analysis.comparisons import Comparison
from fewframes.report.paper.citations import built_in_agent
from fewframes.scores.lookup import series_called
from fewframes.scores.names import algorithm_key, grouped, may_be_compared
from fewframes.scores.series import Series, as_text

MOST_SERIES_BY_DEFAULT = 8
_MOST_CHOICES = 40


@dataclass(frozen=True)
class Shown:
    """The part of one comparison that the paper shows. Its games and its scale stay those of the whole."""

    comparison: Comparison
    labels: Mapping[Series, str]

    @property
    def marked_labels(self) -> dict[Series, str]:
        """The labels for where scores are shown."""
        return {one: label + one.mark for one, label in self.labels.items()}

    @property
    def games(self) -> list[str]:
        """The games that any of its series has."""
        return sorted({game for one in self.labels for game in one.runs})

    @property
    def trained(self) -> list[Series]:
        """The series from fewframes's own runs, of which every setting is known."""
        return [one for one in self.labels if not one.from_file]

    def statistics(self, most: int) -> list[str]:
        """The statistic that ranks, and then the usual ones that do not repeat it."""
        usual = dict.fromkeys([self.comparison.method.statistic, "iqm", "median", "mean", "optimality_gap"])
        return self.comparison.distinct_statistics(list(usual))[:most]

    def has_intervals(self, most: int) -> bool:
        """Whether any series has an interval among that many of the statistics."""
        measured = self.comparison.measured
        return any(measured[series][key].can_be_tested for series in self.labels for key in self.statistics(most))


def base_of(series: Series) -> str:
    """The algorithm or variant that its sweep started from, or else its label."""
    return SweepPoint.parse(series.label).base


def choose_series(series: Sequence[Series], wanted: Sequence[str]) -> dict[Series, str]:
    """The series and labels that values of `--series NAME[=LABEL]` stand for. One may name a series at each budget."""
    labels: dict[Series, str] = {}
    for value in wanted:
        found, label = _split(series, value)
        if alike := [one for pair in combinations(found, 2) if _may_meet(*pair) for one in pair]:
            names = listed((repr(one.name) for one in dict.fromkeys(alike)), _MOST_CHOICES)
            raise InputError(f"--series {value!r} could be any of {names}. Give one of those names.")
        for one in found:
            if one in labels:
                raise InputError(f"--series names {one.name!r} twice.")
            labels[one] = label
    labels = {one: label or _default_label(one, labels) for one, label in labels.items()}
    for one, other in combinations(labels, 2):
        if labels[one] == labels[other] and _may_meet(one, other):
            raise InputError(f"--series gives both {one.name!r} and {other.name!r} the label {labels[one]!r}.")
    return labels


def _split(series: Sequence[Series], value: str) -> tuple[list[Series], str]:
    """The series of the longest name that the value starts with, and the label after it. Both may hold `=`."""
    for end in reversed(range(1, len(value) + 1)):
        if value[end : end + 1] in ("", "=") and (found := series_called(value[:end].strip(), series)):
            label = as_text(" ".join(value[end + 1 :].split()))
            if value[end:] and not label:
                raise InputError(f"--series {value!r} has no label after its `=`.")
            return found, label
    if not series:
        raise InputError("--series names some of your own scores, and no PATH was given.")
    choices = listed(map(repr, dict.fromkeys(member.name for member in series)), _MOST_CHOICES)
    raise InputError(f"--series {value!r} names no series. Give NAME or NAME=LABEL; the names are {choices}.")


def _may_meet(one: Series, other: Series) -> bool:
    return one.scale is other.scale and may_be_compared(one, other) and not one.runs.keys().isdisjoint(other.runs)


def _default_label(series: Series, shown: Iterable[Series]) -> str:
    """Its name in the report, with a built-in agent's spelt as in papers. A sweep's only point is named as its base."""
    name, base, agent = series.short_name, base_of(series), built_in_agent(series)
    namesakes = (one for one in shown if one is not series and algorithm_key(base_of(one)) == algorithm_key(base))
    if name == series.label and not any(_may_meet(series, one) for one in namesakes):
        name = base
    return agent.name + name.removeprefix(base) if agent and base == series.algorithm else name


def shown_of(comparisons: Sequence[Comparison], wanted: Sequence[str]) -> list[Shown]:
    """What the paper shows of each comparison. One that has none of the wanted series is left out."""
    if not wanted:
        best = {comparison: _best(comparison) for comparison in comparisons}
        return [Shown(key, {one: _default_label(one, series) for one in series}) for key, series in best.items()]
    labels = choose_series([series for one in comparisons for series in one.series], wanted)
    shown = (Shown(one, {key: label for key, label in labels.items() if key in one.series}) for one in comparisons)
    return [one for one in shown if one.labels]


def _best(comparison: Comparison) -> list[Series]:
    """Its best series. If there are too many, a sweep has only its best point, so that it crowds out no other agent."""
    series = comparison.series
    if len(series) > MOST_SERIES_BY_DEFAULT and len(sweeps := grouped(series, base_of)) > 1:
        series = [points[0] for points in sweeps]
    return series[:MOST_SERIES_BY_DEFAULT]
