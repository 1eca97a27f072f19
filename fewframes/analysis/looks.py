"""A study's looks, replayed from its runs. `study` stops by this and `report` tells of it, so the two agree.

Look k has the `looks[k]` lowest seeds. Its scale is made from the runs that the study had by then, so nothing that
came later can change what it decided.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from fewframes.analysis.contests import Contest, find_contests, split_by_scale
from fewframes.analysis.lost_runs import outstanding_runs
from fewframes.analysis.questions import Decision, ask, decide
from fewframes.analysis.subsets import rescaled, seeds_in_order, with_seeds
from fewframes.config.analysis_plan import AnalysisPlan
from fewframes.scores.at_budgets import at_budgets
from fewframes.scores.collection import Scores
from fewframes.scores.series import Series


@dataclass(frozen=True)
class Looks:
    """How far a study's looks have come.

    Attributes:
        seeds: The number of seeds at each look, as planned. Empty if the study runs all its seeds at once.
        completed: The number of looks whose runs are all there.
        decisions: For each pair and budget. One that is decided keeps the bounds of the look that decided it.
        seeds_seen: The seeds of the completed looks.
        unused_runs: The finished runs with other seeds.
    """

    seeds: tuple[int, ...]
    completed: int
    decisions: list[Decision]
    seeds_seen: Sequence[str] = ()
    unused_runs: int = 0

    @property
    def open_pairs(self) -> list[Decision]:
        return [decision for decision in self.decisions if decision.is_open]

    @property
    def next_seeds(self) -> int | None:
        """The seeds a game that the next look needs. None if the study is over."""
        goes_on = self.completed < len(self.seeds) and (self.open_pairs or not self.completed)
        return self.seeds[self.completed] if goes_on else None

    @property
    def open_series(self) -> list[Series]:
        """The series that need those seeds, one for each budget at which an agent has an open pair."""
        return _series_of(self.open_pairs) if self.next_seeds else []


def follow_looks(scores: Scores, plan: AnalysisPlan, up_to: int | None = None) -> Looks:
    """The verdicts on a study's runs after at most `up_to` looks. Without looks they are those on all its runs."""
    scores = at_budgets(scores, plan.at_steps, plan.last_evaluations)
    contests = [contest for group in split_by_scale(scores.series) for contest in find_contests(*group)]
    if not plan.looks:
        return Looks((), 0, decide(ask(contests, plan, scores), plan))
    return replay_looks(scores, contests, plan, up_to)


def replay_looks(scores: Scores, contests: Sequence[Contest], plan: AnalysisPlan, up_to: int | None = None) -> Looks:
    """The same, for scores that are already at the plan's budgets. Series from outside the study take no part."""
    own = study_series(scores)
    contests = [replace(contest, series=[member for member in contest.series if member in own]) for contest in contests]
    questions = ask(contests, plan, scores)
    decisions = [Decision.awaited(question, plan) for question in questions]
    seeds = seeds_in_order({run.seed for member in own for run in member.all_runs()})
    seeds_of: dict[Series, Sequence[str]] = {}
    completed = 0
    for look, count in enumerate(plan.looks[:up_to], 1):
        open_places = [place for place, decision in enumerate(decisions) if decision.is_open]
        growing = _series_of(decisions[place] for place in open_places) if completed else own
        if not growing or len(seeds) < count or not all(_has_seeds(member, seeds[:count]) for member in growing):
            break
        if not completed and len(seeds) == count and _awaits_runs(scores, seeds):
            break
        seeds_of |= dict.fromkeys(growing, seeds[:count])
        earlier = [decision for decision in decisions if not decision.is_open]
        now = decide([questions[place] for place in open_places], plan, with_only(scores, seeds_of), look, earlier)
        for place, decision in zip(open_places, now, strict=True):
            decisions[place] = decision
        completed = look
    seen = seeds[: plan.looks[completed - 1]] if completed else []
    # A run that is read at several budgets counts once.
    unused = {(member.label, run.game, run.seed) for member in own for run in member.all_runs() if run.seed not in seen}
    return Looks(plan.looks, completed, decisions, seen, len(unused))


def study_series(scores: Scores) -> list[Series]:
    """Those of the study that stored the plan. If none did, the plan was given for them all."""
    return [member for member in scores.series if member.is_planned] or scores.series


def with_only(scores: Scores, seeds_of: Mapping[Series, Collection[str]]) -> dict[Series, Series]:
    """Each of those series as it would be, and on the scale that it would have, if only those seeds had been run."""
    part = rescaled(scores, [with_seeds(member, set(seeds)) for member, seeds in seeds_of.items()])
    by_name = {member.name: member for member in part.series}
    return {member: by_name[member.name] for member in seeds_of if member.name in by_name}


def _series_of(decisions: Iterable[Decision]) -> list[Series]:
    return list(dict.fromkeys(member for decision in decisions for member in (decision.first, decision.second)))


def _has_seeds(series: Series, seeds: Sequence[str]) -> bool:
    return all({run.seed for run in runs}.issuperset(seeds) for runs in series.runs.values())


def _awaits_runs(scores: Scores, seeds: Sequence[str]) -> bool:
    """In the first stage a whole game or series may have no score yet, so the scores alone cannot tell."""
    folders = {f"seed-{seed}" for seed in seeds}
    return any(path.rpartition("/")[2] in folders for path in outstanding_runs(scores))
