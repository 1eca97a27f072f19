"""Comparisons: which series are compared with which, on what games, and their statistics."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from fewframes.analysis.published import PAPER_STATISTICS
from fewframes.analysis.statistics.aggregates import (
    STATISTIC_NAMES,
    STATISTICS,
    TESTED_STATISTIC,
    equals_mean,
    measure,
)
from fewframes.analysis.statistics.bootstrap import Sample
from fewframes.analysis.statistics.differences import Verdict, holm, p_value
from fewframes.analysis.statistics.estimates import Estimate, Measured
from fewframes.analysis.statistics.power import Forecast, seeds_to_resolve
from fewframes.config.games import FRAMES_PER_STEP
from fewframes.config.regimes import REGIMES
from fewframes.config.wording import listed, short_number
from fewframes.analysis.limits import check_comparisons
from fewframes.analysis.pairing import Identity, identify
from fewframes.analysis.sweeps import by_base, point_of
from fewframes.scores.names import grouped, may_be_compared, nominal_budget
from fewframes.scores.scales import HUMAN_SCALE
from fewframes.scores.series import Series, common_games

MOST_SERIES_IN_A_FIGURE = 16
_MOST_SERIES_OF_A_SWEEP = 9
MOST_CURVE_POINTS = 41
_MOST_SEEDS_TO_STATE = 1_000


@dataclass(frozen=True)
class Method:
    """The user's choices that the statistics depend on."""

    statistic: str = TESTED_STATISTIC
    seed: int = 0

    @property
    def statistic_name(self) -> str:
        return STATISTIC_NAMES[self.statistic]

    @property
    def why_untested(self) -> str:
        """The reason why a difference has no test, as a clause."""
        if self.statistic == TESTED_STATISTIC:
            return "a test takes two or more runs of every game, with some spread among them"
        return f"a test of the {self.statistic_name} would pass by chance too often, so only the IQM has one"

    def final(self, series: Series, games: Sequence[str], best_of: int = 1) -> dict[str, Measured]:
        measured = measure(Sample.of(series.normalized(games)), STATISTICS, seed=self.seed, best_of=best_of)
        return {name: budgets[0] for name, budgets in measured.items()}


class Comparison:
    """Series of one scale, regime and budget, on the games that they all have.

    Attributes:
        series: The highest score first.
        games: The common games that can be normalized. If there is none, `measured` and `tests` are empty.
        tests: For each pair, the higher one first, corrected for the number of pairs.
        champions: `series`, less the settings of each sweep that are not its best.
    """

    def __init__(
        self,
        series: list[Series],
        regime: str,
        budget_steps: int | None,
        method: Method,
        identities: Mapping[Series, Identity],
    ) -> None:
        self.scale, self.is_atari = series[0].scale, any(one.is_atari for one in series)
        self.regime, self.budget_steps, self.method = regime, budget_steps, method
        self.title = budget_title(regime, budget_steps, self.is_atari)
        self.slug = _slug(regime, budget_steps)
        self.common_games = common_games(series)
        self.all_games = sorted({game for one in series for game in one.runs})
        self.games = [game for game in self.common_games if game in self.scale]
        self._sweep_sizes = {member: len(sweep) for sweep in by_base(series) for member in sweep}
        self.measured = {member: self.final(member, self.games) for member in series} if self.games else {}
        self.series = sorted(series, key=lambda one: -self.value(one)) if self.games else series
        pairs = list(combinations(self.series, 2)) if self.games else []
        raw = [p_value(*(self.measured[one][method.statistic] for one in pair)) for pair in pairs]
        self.tests = dict(zip(pairs, holm(raw), strict=True))
        self.identities = {one: identities[one] for one in series}
        by_score = self.series if self.games else _by_raw_rank(series, self.common_games)
        beaten = {one for members in by_base(by_score) for one in members[1:]}
        self.champions = [one for one in self.series if one not in beaten]
        room = max(0, _MOST_SERIES_OF_A_SWEEP - len(self.champions))
        self._drawn = {*self.champions[:MOST_SERIES_IN_A_FIGURE], *[one for one in by_score if one in beaten][:room]}
        self._curves: dict[Series, tuple[list[int], dict[str, list[Estimate]]]] = {}
        self._forecasts: dict[Series, Forecast] = {}

    def final(self, series: Series, games: Sequence[str]) -> dict[str, Measured]:
        """The best setting of a sweep is picked by its score, so the interval of each setting allows for them all."""
        return self.method.final(series, games, self._sweep_sizes.get(series, 1))

    def over_training(
        self, series: Series, steps: Sequence[int], statistics: Sequence[str]
    ) -> dict[str, list[Measured]]:
        sample = Sample([series.scale.normalize(game, series.curves(game, steps)) for game in self.games])
        return measure(sample, statistics, seed=self.method.seed, best_of=self._sweep_sizes.get(series, 1))

    def value(self, series: Series) -> float:
        return self.measured[series][self.method.statistic].value

    @property
    def score_name(self) -> str:
        return f"{self.scale.name} {self.method.statistic_name}"

    @property
    def drawn(self) -> list[Series]:
        """The series that figures show. The many settings of one sweep do not crowd out its rivals."""
        return [one for one in self.series if one in self._drawn]

    @property
    def has_sweep(self) -> bool:
        return len(self.champions) < len(self.series)

    @property
    def contenders(self) -> list[Series]:
        """The series that sentences speak of: each base at its best, or the best settings of the only base."""
        return self.champions if len(self.champions) > 1 else self.drawn

    @property
    def rivals(self) -> list[Series]:
        """The series that a leader is one of: each base at its best, or all settings of the only base."""
        return self.champions if len(self.champions) > 1 else self.series

    def spoken_name(self, series: Series) -> str:
        """Its name in the answer, where `tuned dueling` stands for the only setting of a base that is spoken of."""
        name = f"tuned {point_of(series).base}" if [series] in by_base(self.contenders) else series.short_name
        return name + series.mark

    def has_spread(self, series: Series) -> bool:
        return min(self.run_counts(series)) > 1

    def verdict(self, better: Series, worse: Series) -> Verdict:
        return self.tests[better, worse].verdict

    @cached_property
    def tested_pairs(self) -> int:
        return sum(test.verdict is not Verdict.UNTESTED for test in self.tests.values())

    @cached_property
    def unsettled_pairs(self) -> int:
        return sum(test.verdict.is_open for test in self.tests.values())

    def seeds_needed(self, better: Series, worse: Series) -> int | None:
        """For an unsettled pair. Holm's correction stops counting a pair once it is settled, and so does this."""
        for one in {better, worse} - self._forecasts.keys():
            sample = Sample.of(one.normalized(self.games))
            self._forecasts[one] = Forecast(sample, self.method.statistic, seed=self.method.seed)
        needed = seeds_to_resolve(self._forecasts[better], self._forecasts[worse], pairs=self.unsettled_pairs)
        return needed and max(needed, min(*self.run_counts(better), *self.run_counts(worse)) + 1)

    def curves(self, series: Series) -> tuple[list[int], dict[str, list[Estimate]]]:
        """The steps of its curve, and at those the paper's statistics and the chosen one. Empty without a curve."""
        if series not in self._curves:
            self._curves[series] = [], {}
            if len(steps := thinned(series.curve_steps(self.games), MOST_CURVE_POINTS)) > 1:
                keys = list(dict.fromkeys([*PAPER_STATISTICS, self.method.statistic]))
                measured = self.over_training(series, steps, keys)
                self._curves[series] = steps, {key: [one.estimate for one in measured[key]] for key in keys}
        return self._curves[series]

    def distinct_statistics(self, statistics: Sequence[str]) -> list[str]:
        """Those that do not merely repeat another, as a median does the mean when there are only one or two games."""
        games, chosen = len(self.games), self.method.statistic
        most_runs = max(sum(self.run_counts(one)) for one in self.series)
        alike = [key for key in statistics if equals_mean(key, games) or (key == "iqm" and most_runs < 4)]
        repeats = set(alike) - {chosen if chosen in alike else alike[0]}
        return [key for key in statistics if key not in repeats and (games > 1 or key != "optimality_gap")]

    def run_counts(self, series: Series) -> list[int]:
        return [len(series.runs[game]) for game in self.games or self.common_games]

    def run_range(self, series: Series) -> str:
        counts = self.run_counts(series)
        return str(min(counts)) if min(counts) == max(counts) else f"{min(counts)} to {max(counts)}"


def _by_raw_rank(series: list[Series], games: Sequence[str]) -> list[Series]:
    """The series by their mean rank over the games, which is all that orders scores with no common scale."""
    means = np.array([[one.returns(game).mean() for game in games] for one in series])
    beaten_by = (means[None] > means[:, None]).sum(axis=(1, 2))
    return [series[position] for position in np.argsort(beaten_by, kind="stable")]


def seeds_text(seeds: int | None) -> str:
    """A number of seeds needed, rounded up to no more digits than it deserves."""
    if seeds is None or seeds > _MOST_SEEDS_TO_STATE:
        return f"over {_MOST_SEEDS_TO_STATE:,}"
    unit = 1 if seeds <= 20 else 5 if seeds <= 100 else 50
    return f"about {math.ceil(seeds / unit) * unit:,}"


def _is_preset(regime: str, budget_steps: int | None) -> bool:
    return regime in REGIMES and REGIMES[regime]["steps"] == budget_steps


def _slug(regime: str, budget_steps: int | None) -> str:
    if _is_preset(regime, budget_steps):
        return regime
    steps = f"{budget_steps}-steps" if budget_steps else "scores"
    if not re.fullmatch(r"[\w.-]{0,40}", regime, re.ASCII):  # A stored regime can be any text, and this names files.
        regime = f"regime-{zlib.crc32(regime.encode()):08x}"
    return f"{regime}-{steps}" if regime else steps


def budget_title(regime: str, budget_steps: int | None, is_atari: bool = True) -> str:
    if budget_steps is None:
        return "Budget not stated"
    title = f"{short_number(budget_steps)} steps"
    if regime == "100k-der":
        return f"{title}, DER settings"
    if is_atari and regime == "200m" and _is_preset(regime, budget_steps):
        return f"{title} ({short_number(budget_steps * FRAMES_PER_STEP)} frames)"
    return title if not regime or _is_preset(regime, budget_steps) else f"{title}, {regime} settings"


def without_suite(title: str) -> str:
    """A comparison's title, less the prefix of its `ScaleGroup`."""
    return title.split(": ", 1)[-1]


@dataclass(frozen=True)
class ScaleGroup:
    """The comparisons of one scale. In a report with both scales, `prefix` marks headings and `suffix` files."""

    comparisons: list[Comparison]
    prefix: str = ""
    suffix: str = ""

    @property
    def series(self) -> list[Series]:
        return [one for comparison in self.comparisons for one in comparison.series]


def compare_by_scale(series: list[Series], method: Method) -> list[ScaleGroup]:
    """The comparisons of each scale and each release of an environment, the human scale first."""
    in_order = sorted(series, key=lambda member: (member.scale is not HUMAN_SCALE, member.release))
    has_both_scales = len({member.scale is HUMAN_SCALE for member in series}) > 1
    groups = []
    for number, members in enumerate(grouped(in_order, lambda member: (member.scale, member.release)), 1):
        first = members[0]
        heading = ", ".join(filter(None, [first.suite if has_both_scales else "", first.release]))
        suffix = "-own-scale" if has_both_scales and first.scale is not HUMAN_SCALE else ""
        suffix += f"-release{number}" if first.release else ""
        group = ScaleGroup(compare(members, method), f"{heading}: " if heading else "", suffix)
        for comparison in group.comparisons:
            comparison.title = group.prefix + comparison.title
            comparison.slug += group.suffix
        groups.append(group)
    return groups


def compare(series: list[Series], method: Method) -> list[Comparison]:
    """One comparison for each regime and budget of some series that share a scale, the smallest budget first."""
    assert len({one.scale for one in series}) == 1
    kinds = [same[0] for same in grouped(series, lambda one: (one.regime, one.budget_steps, one.from_file))]
    places = {one: _place(one, kinds) for one in series}
    budgets = [_with_games_in_common(same_budget) for same_budget in grouped(series, places.get)]
    check_comparisons(sum(map(len, budgets)))
    identities = identify([cluster for clusters in budgets for cluster in clusters])
    comparisons = []
    for clusters in budgets:
        for number, cluster in enumerate(clusters, 1):
            comparison = Comparison(cluster, *places[cluster[0]], method, identities)
            stated = [one.budget_steps is not None for one in cluster]
            if not any(stated):
                comparison.title, comparison.budget_steps = budget_title("", None), None
            elif not all(stated):
                comparison.title += " or not stated"
            if len(clusters) > 1:
                comparison.title += f", on {listed(comparison.common_games, most=2)}"
                comparison.slug += f"-part{number}"
            comparisons.append(comparison)
    titles = Counter(one.title for one in comparisons)
    for comparison in comparisons:
        if titles[comparison.title] > 1 and comparison.regime:  # Two regimes may have the same budget.
            comparison.title += f", {comparison.regime} settings"
    return sorted(comparisons, key=lambda one: (one.budget_steps or math.inf, one.regime))


def _place(series: Series, everyone: list[Series]) -> tuple[str, int | None]:
    """Its regime and budget. A table with no stated budget takes that of the other inputs, if they have only one."""
    if series.regime:
        return nominal_budget(series)
    places = {nominal_budget(other) for other in everyone if other.budget_steps and may_be_compared(series, other)}
    candidates = {(regime, steps) for regime, steps in places if regime} or places
    if len({steps for _, steps in places}) == 1 and len(candidates) == 1:
        return candidates.pop()
    return nominal_budget(series)


def _with_games_in_common(series: list[Series]) -> list[list[Series]]:
    """The series in as few clusters as leave each cluster a game to compare on."""
    clusters: list[tuple[set[str], list[Series]]] = []
    for one in sorted(series, key=lambda one: -len(one.runs)):
        own = {game for game in one.runs if game in one.scale} or set(one.runs)
        for games, members in clusters:
            if games & own:
                games &= own
                members.append(one)
                break
        else:
            clusters.append((own, [one]))
    return [members for _, members in clusters]


def mean_return(series: Series, game: str) -> Estimate:
    if game not in series.runs:
        return Estimate(math.nan)
    returns = series.returns(game)
    return Estimate(returns.mean(), float(standard_error(returns)))


def standard_error(returns: np.ndarray) -> np.ndarray:
    if len(returns) < 2:
        return np.full(returns.shape[1:], np.nan)
    return returns.std(axis=0, ddof=1) / math.sqrt(len(returns))


def thinned(steps: Sequence[int], most: int, geometric: bool = False) -> list[int]:
    """A selection of at most `most` steps, the first and the last among them."""
    if len(steps) <= most:
        return list(steps)
    spacing = np.geomspace if geometric else np.linspace
    return [steps[int(position) - 1] for position in np.unique(np.round(spacing(1, len(steps), most)))]
