"""`--select-seeds`: each base's best setting is chosen on some seeds, and reported on the others alone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

from fewframes.analysis.comparisons import Comparison, Method
from fewframes.analysis.protocols import ProtocolDifference, protocol_differences
from fewframes.analysis.records import Caveat, Finding
from fewframes.analysis.subsets import rescaled, seeds_in_order, with_seeds
from fewframes.analysis.sweeps import (
    GameAndSeed,
    Tuning,
    by_base,
    labels_in_paths,
    never_finished,
    point_of,
    run_keys,
    runs_in_words,
    unequal_tuning,
)
from fewframes.config.errors import InputError
from fewframes.config.seeds import parse_seeds
from fewframes.config.sweep_labels import SweepPoint
from fewframes.config.wording import listed
from fewframes.scores.budgets import nominal_budget
from fewframes.scores.collection import Scores
from fewframes.scores.grouping import grouped
from fewframes.scores.left_out import Fate
from fewframes.scores.scales import HUMAN_SCALE
from fewframes.scores.series import Series


def seeds_in_words(seeds: Sequence[str]) -> str:
    return f"{'seed' if len(seeds) == 1 else 'seeds'} {listed(seeds, most=10)}"


@dataclass(frozen=True)
class HeldOut(Finding):
    selecting: list[str]
    confirming: list[str]


@dataclass(frozen=True)
class RuledOut(Caveat):
    """By name, the selecting runs that each candidate lacks."""

    missing: dict[str, frozenset[GameAndSeed]]


@dataclass(frozen=True)
class ConfirmingRunsMissing(Caveat):
    name: str
    missing: frozenset[GameAndSeed]


@dataclass(frozen=True)
class CandidatesScoredDifferently(Caveat):
    base: str
    differences: list[ProtocolDifference]


@dataclass(frozen=True)
class Selection:
    """The choices, and what is left to report.

    Attributes:
        tunings: Each base's candidates at each budget, with their selecting runs alone.
        confirming: The chosen series and the unswept ones, with their other runs alone.
        unconfirmed: By a chosen series' name, the confirming runs that it should have and lacks.
        unfinished: By base, its settings of which no run has a score, as when all failed.
    """

    seeds: HeldOut
    tunings: list[Tuning]
    confirming: Scores
    unconfirmed: dict[str, frozenset[GameAndSeed]]
    unfinished: Counter[str]

    def settings_tried(self, tuning: Tuning) -> int:
        return len(tuning.candidates) + self.unfinished[tuning.base]

    def tunings_of(self, comparison: Comparison) -> list[Tuning]:
        by_name = {tuning.best.series.name: tuning for tuning in self.tunings}
        return [by_name[member.name] for member in comparison.series if member.name in by_name]

    def caveats(self, comparison: Comparison) -> Iterator[Caveat]:
        tunings = self.tunings_of(comparison)
        for tuning in tunings:
            if missing := self.unconfirmed[name := tuning.best.series.name]:
                yield ConfirmingRunsMissing(name, missing)
            if differences := protocol_differences([candidate.series for candidate in tuning.candidates]):
                yield CandidatesScoredDifferently(tuning.base, differences)
        candidates = (candidate for tuning in tunings for candidate in tuning.candidates)
        if incomplete := {
            candidate.series.short_name: candidate.missing for candidate in candidates if candidate.missing
        }:
            yield RuledOut(incomplete)
        yield from unequal_tuning(comparison.series, {tuning.base: self.settings_tried(tuning) for tuning in tunings})


def read_seeds(seeds: str | Iterable[int]) -> list[str]:
    """The seeds in order, as runs name them."""
    if not isinstance(seeds, str):
        items = list(seeds) if isinstance(seeds, Iterable) else []
        if not items or not all(isinstance(item, str | Integral) for item in items):
            raise InputError(f"--select-seeds cannot be {seeds!r}: it should list seeds, such as 0,1.")
        seeds = ",".join(map(str, items))
    return [str(seed) for seed in sorted(set(parse_seeds(seeds, "--select-seeds")))]


def select(scores: Scores, seeds: Sequence[str], method: Method) -> Selection:
    """Chooses on `seeds`. `scores` is left as it is."""
    budgets = grouped(
        scores.series, lambda member: (nominal_budget(member), member.scale is HUMAN_SCALE, member.release)
    )
    sweeps = [members for budget in budgets for members in by_base(budget)]
    _check_seeds(sweeps, seeds)

    on_seeds = [with_seeds(member, seeds, keep=True) for member in scores.series]
    selecting = {member.name: member for member in rescaled(scores, on_seeds).series}
    tunings, unconfirmed = [], {}
    for members in sweeps:
        _check_candidates_ran(members, selecting.keys(), seeds, scores)
        # One that failed on every selecting seed stays in the list, to be ruled out in the open.
        scale = next((selecting[member.name].scale for member in members if member.name in selecting), members[0].scale)
        candidates = [selecting.get(member.name) or replace(member, runs={}, scale=scale) for member in members]
        tunings.append(_tune(candidates, seeds, method))
        chosen = next(member for member in members if member.name == tunings[-1].best.series.name)
        others = {seed for _, seed in run_keys(*members)} - set(seeds)
        unconfirmed[chosen.name] = frozenset((game, s) for game in chosen.runs for s in others) - run_keys(chosen)

    reported = [member for member in scores.series if member.name in unconfirmed or not point_of(member).values]
    reported = [with_seeds(member, seeds, keep=False) for member in reported]
    if bare := [member.name for member in reported if not member.runs]:
        raise InputError(
            f"No seed is left to report {listed(bare, most=20)} on, after choosing on {seeds_in_words(seeds)}. "
            "Run those series on other seeds too, or select on fewer."
        )
    others = {seed for _, seed in run_keys(*reported) if seed}
    held_out = HeldOut(list(seeds), seeds_in_order(others))
    tried = replace(scores, left_out=[entry for entry in scores.left_out if entry.fate is not Fate.MISSING])
    unfinished = Counter(SweepPoint.parse(label).base for caveat in never_finished(tried) for label in caveat.labels)
    return Selection(held_out, tunings, rescaled(scores, reported), unconfirmed, unfinished)


def _check_seeds(sweeps: Sequence[Sequence[Series]], seeds: Sequence[str]) -> None:
    if not sweeps:
        raise InputError(
            "--select-seeds chooses among the settings of a sweep, and no series is part of one. "
            "Add a [sweep] table to the study file."
        )
    known = {seed for members in sweeps for _, seed in run_keys(*members) if seed}
    if absent := [seed for seed in seeds if seed not in known]:
        has = f"They have {seeds_in_words(seeds_in_order(known))}" if known else "Their scores name no seeds"
        raise InputError(f"--select-seeds: no swept series has a finished run with {seeds_in_words(absent)}. {has}.")


def _check_candidates_ran(members: Sequence[Series], ran: Iterable[str], seeds: Sequence[str], scores: Scores) -> None:
    """Refuses a candidate that was never tried on the selecting seeds. One that failed on them has had its chance."""
    failed = labels_in_paths(entry.what for entry in scores.left_out if entry.fate in (Fate.DIVERGED, Fate.FAILED))
    if untried := [member.name for member in members if member.name not in ran and member.label not in failed]:
        raise InputError(
            f"--select-seeds: there is no finished run of {listed(untried, most=4)} with {seeds_in_words(seeds)}. "
            "Run those seeds, select on others, or leave those folders out."
        )


def _tune(candidates: Sequence[Series], seeds: Sequence[str], method: Method) -> Tuning:
    games = sorted({game for member in candidates for game in member.runs})
    wanted = {(game, seed) for game in games for seed in seeds}
    nearest = min(candidates, key=lambda member: len(wanted - run_keys(member)))
    if (missing := wanted - run_keys(nearest)) or not games:
        raise InputError(
            f"--select-seeds: no setting of {point_of(nearest).base} has a finished run of every game with "
            f"{seeds_in_words(seeds)}. The nearest, {nearest.name}, lacks {runs_in_words(missing) or 'them all'}. "
            "Finish the runs, select on other seeds, or keep fewer games with --games."
        )
    on_scale = [game for game in games if game in nearest.scale or method.by_improvement]
    if not on_scale and len(games) > 1:
        raise InputError(
            f"--select-seeds: the settings of {point_of(nearest).base} cannot be ranked, since on those seeds none of "
            f"{listed(games, most=4)} can be normalized. Give --references, or keep one game with --games."
        )
    return Tuning.of(candidates, on_scale or games, wanted, method.rank_by, method.seed)


@dataclass(frozen=True)
class Sweep:
    """The swept bases of one comparison.

    Attributes:
        tunings: Empty if the settings cannot be ranked, as on several games that are on no scale.
        seeds: If settings were chosen, the seeds. Then the candidates' scores are on the selecting ones.
    """

    comparison: Comparison
    tunings: list[Tuning]
    seeds: HeldOut | None = None


def sweep_of(comparison: Comparison, selection: Selection | None) -> Sweep | None:
    if selection:
        return Sweep(comparison, tunings, selection.seeds) if (tunings := selection.tunings_of(comparison)) else None
    if not comparison.has_sweep:
        return None
    method = comparison.method
    if not (comparison.games or method.by_improvement) and len(comparison.common_games) > 1:
        return Sweep(comparison, [])
    games = comparison.games if comparison.games and not method.by_improvement else comparison.common_games
    tunings = [
        Tuning.of(members, games, {key for key in run_keys(*members) if key[0] in games}, method.rank_by, method.seed)
        for members in by_base(comparison.series)
    ]
    return Sweep(comparison, tunings)
