"""Comparisons: which series are compared with which, on what games, and their statistics."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from fewframes.analysis.limits import check_comparisons
from fewframes.analysis.pairing import Identity, identify
from fewframes.analysis.records import Label, Scope, ScoreKind, is_preset_budget
from fewframes.analysis.statistics.aggregates import (
    STATISTICS,
    TESTED_STATISTIC,
    equals_mean,
    measure,
)
from fewframes.analysis.statistics.bootstrap import ScoreSample
from fewframes.analysis.statistics.differences import Significance, Verdict, holm, p_value
from fewframes.analysis.statistics.estimates import Measured
from fewframes.analysis.sweeps import by_base, point_of, sweep_sizes
from fewframes.scores.budgets import may_be_compared, nominal_budget
from fewframes.scores.grouping import grouped
from fewframes.scores.scales import HUMAN_SCALE, Scale
from fewframes.scores.series import Series, common_games

MOST_SERIES_IN_A_FIGURE = 16
_MOST_SERIES_OF_A_SWEEP = 9


@dataclass(frozen=True)
class Method:
    """The user's choices that the statistics depend on."""

    statistic: str = TESTED_STATISTIC
    seed: int = 0

    def final(self, series: Series, games: Sequence[str], best_of: int = 1) -> dict[str, Measured]:
        measured = measure(ScoreSample.of(series.normalized(games)), STATISTICS, seed=self.seed, best_of=best_of)
        return {name: budgets[0] for name, budgets in measured.items()}


@dataclass(frozen=True, eq=False)
class Comparison:
    """Series of one scale, regime and budget, on the games that they all have.

    Attributes:
        slug: What tells its files from those of the other comparisons.
        series: The highest score first.
        games: The common games that can be normalized. If there is none, `measured` and `tests` are empty.
        measured: Each series' final statistics, by name.
        tests: For each pair, the higher one first, corrected for the number of pairs.
        champions: `series`, less the settings of each sweep that are not its best.
        drawn: The series that figures show. The many settings of one sweep do not crowd out its rivals.
        settings_tried: For each series, the number of settings that its sweep has here. It is 1 without a sweep.
    """

    scope: Scope
    slug: str
    regime: str
    method: Method
    series: list[Series]
    games: list[str]
    measured: Mapping[Series, dict[str, Measured]]
    tests: Mapping[tuple[Series, Series], Significance]
    identities: Mapping[Series, Identity]
    champions: list[Series]
    drawn: list[Series]
    settings_tried: Mapping[Series, int]

    @classmethod
    def of(
        cls,
        series: list[Series],
        scope: Scope,
        slug: str,
        regime: str,
        method: Method,
        identities: Mapping[Series, Identity],
    ) -> "Comparison":
        games = [game for game in common_games(series) if game in series[0].scale]
        tried = sweep_sizes(series)
        measured = {member: method.final(member, games, tried[member]) for member in series if games}
        scores = {member: statistics[method.statistic] for member, statistics in measured.items()}
        by_score = sorted(series, key=lambda member: -scores[member].value) if games else _by_raw_rank(series)
        in_order = by_score if games else series
        pairs = list(combinations(in_order, 2)) if games else []
        tests = holm([p_value(scores[better], scores[worse]) for better, worse in pairs])
        beaten = {member for sweep in by_base(by_score) for member in sweep[1:]}
        champions = [member for member in in_order if member not in beaten]
        room = max(0, _MOST_SERIES_OF_A_SWEEP - len(champions))
        drawn = {*champions[:MOST_SERIES_IN_A_FIGURE], *[member for member in by_score if member in beaten][:room]}
        return cls(
            scope=scope,
            slug=slug,
            regime=regime,
            method=method,
            series=in_order,
            games=games,
            measured=measured,
            tests=dict(zip(pairs, tests, strict=True)),
            identities={member: identities[member] for member in series},
            champions=champions,
            drawn=[member for member in in_order if member in drawn],
            settings_tried=tried,
        )

    @property
    def scale(self) -> Scale:
        return self.series[0].scale

    @property
    def is_atari(self) -> bool:
        return self.series[0].is_atari

    @property
    def budget_steps(self) -> int | None:
        return self.scope.steps

    @property
    def score_kind(self) -> ScoreKind:
        return ScoreKind(self.scale.name, self.method.statistic)

    @cached_property
    def common_games(self) -> list[str]:
        return common_games(self.series)

    @cached_property
    def all_games(self) -> list[str]:
        return sorted({game for member in self.series for game in member.runs})

    def final(self, series: Series, games: Sequence[str]) -> dict[str, Measured]:
        """The best setting of a sweep is picked by its score, so the interval of each setting allows for them all."""
        if games == self.games:
            return self.measured[series]
        return self.method.final(series, games, self.settings_tried[series])

    def over_training(
        self, series: Series, steps: Sequence[int], statistics: Sequence[str]
    ) -> dict[str, list[Measured]]:
        sample = ScoreSample([series.scale.normalize(game, series.curves(game, steps)) for game in self.games])
        return measure(sample, statistics, seed=self.method.seed, best_of=self.settings_tried[series])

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

    def score(self, series: Series) -> Measured:
        """The statistic that ranks it."""
        return self.measured[series][self.method.statistic]

    def spoken_label(self, series: Series) -> Label:
        """Its name in the answer, where `tuned dueling` stands for the only setting of a base that is spoken of."""
        if [series] in by_base(self.contenders):
            return Label(f"tuned {point_of(series).base}", series.diverged_runs, is_tuned_base=True)
        return Label.of(series)

    def verdicts_among(self, series: Sequence[Series]) -> dict[tuple[Series, Series], Verdict]:
        """For each pair of some series, which are in the comparison's order."""
        return {pair: self.verdict(*pair) for pair in combinations(series, 2)}

    @property
    def leader(self) -> Series | None:
        """The series that passes the test against each of its rivals. Nothing else makes a leader."""
        first, *others = self.rivals
        leads = self.games and others and all(self.verdict(first, rival) is Verdict.SUPPORTED for rival in others)
        return first if leads else None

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

    def distinct_statistics(self, statistics: Sequence[str]) -> list[str]:
        """Those that do not merely repeat another, as a median does the mean when there are only one or two games."""
        games, chosen = len(self.games), self.method.statistic
        most_runs = max(sum(self.run_counts(member)) for member in self.series)
        alike = [key for key in statistics if equals_mean(key, games) or (key == "iqm" and most_runs < 4)]
        repeats = set(alike) - {chosen if chosen in alike else alike[0]}
        return [key for key in statistics if key not in repeats and (games > 1 or key != "optimality_gap")]

    def run_counts(self, series: Series) -> list[int]:
        return [len(series.runs[game]) for game in self.games or self.common_games]

    def run_range(self, series: Series) -> str:
        counts = self.run_counts(series)
        return str(min(counts)) if min(counts) == max(counts) else f"{min(counts)} to {max(counts)}"


def _by_raw_rank(series: list[Series]) -> list[Series]:
    """The series by their mean rank over the games, which is all that orders scores with no common scale."""
    games = common_games(series)
    means = np.array([[member.returns(game).mean() for game in games] for member in series])
    beaten_by = (means[None] > means[:, None]).sum(axis=(1, 2))
    return [series[position] for position in np.argsort(beaten_by, kind="stable")]


def _slug(regime: str, budget_steps: int | None) -> str:
    if is_preset_budget(regime, budget_steps):
        return regime
    steps = f"{budget_steps}-steps" if budget_steps else "scores"
    if not re.fullmatch(r"[\w.-]{0,40}", regime, re.ASCII):  # A stored regime can be any text, and this names files.
        regime = f"regime-{zlib.crc32(regime.encode()):08x}"
    return f"{regime}-{steps}" if regime else steps


@dataclass(frozen=True)
class ScaleGroup:
    """The comparisons of one scale. In a report with several, `suite` marks headings and `suffix` files."""

    comparisons: list[Comparison]
    suite: str = ""
    suffix: str = ""

    @property
    def series(self) -> list[Series]:
        return [member for comparison in self.comparisons for member in comparison.series]


def compare_by_scale(series: list[Series], method: Method) -> list[ScaleGroup]:
    """The comparisons of each scale and each release of an environment, the human scale first."""
    in_order = sorted(series, key=lambda member: (member.scale is not HUMAN_SCALE, member.release))
    has_both_scales = len({member.scale is HUMAN_SCALE for member in series}) > 1
    groups = []
    for number, members in enumerate(grouped(in_order, lambda member: (member.scale, member.release)), 1):
        first = members[0]
        suite = ", ".join(filter(None, [first.suite if has_both_scales else "", first.release]))
        suffix = "-own-scale" if has_both_scales and first.scale is not HUMAN_SCALE else ""
        suffix += f"-release{number}" if first.release else ""
        groups.append(ScaleGroup(compare(members, method, suite, suffix), suite, suffix))
    return groups


def compare(series: list[Series], method: Method, suite: str = "", suffix: str = "") -> list[Comparison]:
    """One comparison for each regime and budget of some series that share a scale, the smallest budget first."""
    assert len({member.scale for member in series}) == 1
    kinds = [same[0] for same in grouped(series, lambda member: (member.regime, member.budget_steps, member.from_file))]
    places = {member: _place(member, kinds) for member in series}
    budgets = [_with_games_in_common(same_budget) for same_budget in grouped(series, places.get)]
    check_comparisons(sum(map(len, budgets)))
    identities = identify([cluster for clusters in budgets for cluster in clusters])
    comparisons = []
    for clusters in budgets:
        for number, cluster in enumerate(clusters, 1):
            regime, steps = places[cluster[0]]
            stated = [member.budget_steps is not None for member in cluster]
            scope = replace(
                Scope.of(regime, steps if any(stated) else None, cluster[0].is_atari),
                is_partly_unstated=any(stated) and not all(stated),
                games=tuple(common_games(cluster)) if len(clusters) > 1 else (),
                suite=suite,
            )
            slug = _slug(regime, steps) + (f"-part{number}" if len(clusters) > 1 else "") + suffix
            comparisons.append(Comparison.of(cluster, scope, slug, regime, method, identities))
    uses = Counter(comparison.scope for comparison in comparisons)
    comparisons = [
        replace(comparison, scope=replace(comparison.scope, namesake_regime=comparison.regime))
        if uses[comparison.scope] > 1  # Two regimes may have the same budget.
        else comparison
        for comparison in comparisons
    ]
    return sorted(comparisons, key=lambda comparison: (comparison.budget_steps or math.inf, comparison.regime))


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
    for member in sorted(series, key=lambda member: -len(member.runs)):
        own = {game for game in member.runs if game in member.scale} or set(member.runs)
        for games, members in clusters:
            if games & own:
                games &= own
                members.append(member)
                break
        else:
            clusters.append((own, [member]))
    return [members for _, members in clusters]
