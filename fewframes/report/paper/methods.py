"""The methods paragraph. Each sentence rests on the runs' records, or on what the report computed from them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from fewframes.analysis.lost_runs import count_fates
from fewframes.analysis.paper_series import PaperComparison, base_of
from fewframes.analysis.published.agents import built_in_agent
from fewframes.analysis.statistics.aggregates import QUANTILES, equals_mean
from fewframes.analysis.statistics.bootstrap import RESAMPLES
from fewframes.config.games import (
    ATARI_57,
    ATARI_100K,
    FRAMES_PER_STEP,
    MINATAR_IDS,
    MINATAR_STICKY_PROBABILITY,
    STICKY_PROBABILITY,
    GameFamily,
    game_family,
)
from fewframes.config.sweep_labels import SweepPoint
from fewframes.config.wording import assignments, counted, listed
from fewframes.report.markup import can_be_set, latex_with_breaks, markdown
from fewframes.report.paper.citations import works
from fewframes.report.paper.settings_table import setting_name, value_text
from fewframes.report.words import words
from fewframes.scores.divergences import divergence_sentences, named_divergences
from fewframes.scores.grouping import grouped
from fewframes.scores.left_out import Fate
from fewframes.scores.scales import BEST_SERIES, HUMAN_SCALE
from fewframes.scores.series import SCORE_RULE, Scores, Series
from fewframes.scores.spellings import algorithm_key

# In a sentence, keys between two null characters are a citation. No name can hold one.
_CITATION = re.compile(r" \0([a-z0-9,]+)\0")
_MOST_GAMES_BY_NAME = 10
_ALL = 1_000


@dataclass(frozen=True)
class SeedSelection:
    """How settings were chosen before the comparison.

    Attributes:
        selected_on_seeds: The seeds on which each sweep's best setting was picked.
        settings_tried: By a chosen series' name, the number of settings that it was chosen from.
        values_tried: By a chosen series' name, the values of each swept setting.
    """

    selected_on_seeds: Sequence[str]
    settings_tried: Mapping[str, int]
    values_tried: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Methods:
    """A paragraph for each comparison, to be rendered as LaTeX or Markdown."""

    paragraphs: Sequence[str]

    @property
    def cited_keys(self) -> set[str]:
        return {key for text in self.paragraphs for keys in _CITATION.findall(text) for key in keys.split(",")}

    @property
    def can_be_set_by_pdflatex(self) -> bool:
        return all(can_be_set(_CITATION.sub("", text)) for text in self.paragraphs)

    def to_latex(self) -> str:
        text = self._rendered(latex_with_breaks, lambda keys: f"~\\citep{{{keys}}}")
        return "% The keys are in references.bib.\n\\providecommand{\\citep}{\\cite}%\n" + text

    def to_markdown(self) -> str:
        def cited(keys: str) -> str:
            return f" ({'; '.join(works()[key].author_and_year for key in keys.split(','))})"

        references = sorted((f"- {markdown(works()[key].reference)}\n" for key in self.cited_keys), key=str.casefold)
        return "\n".join([self._rendered(markdown, cited), "".join(references)])

    def _rendered(self, escaped: Callable[[str], str], cited: Callable[[str], str]) -> str:
        pieces = map(_CITATION.split, self.paragraphs)
        return (
            "\n\n".join("".join((cited if n % 2 else escaped)(x) for n, x in enumerate(parts)) for parts in pieces)
            + "\n"
        )


def _cite(*keys: str) -> str:
    return f" \0{','.join(keys)}\0"


def write_methods(everything: Sequence[PaperComparison], scores: Scores, selection: SeedSelection | None) -> Methods:
    paragraphs = [
        [*_setup(shown), *_training(shown), *_files(shown), *_tuning(shown, selection), *_scale(shown, selection)]
        for shown in everything
    ]
    paragraphs[-1] += [*_statistics(everything), *_lost_runs(everything, scores)]
    return Methods([" ".join(sentences) for sentences in paragraphs])


def _by_series(shown: PaperComparison, series: Sequence[Series], text_of: Callable[[Series], str]) -> str:
    """The text that they all have; or the commonest, and in brackets the others with their series."""
    usual, *others = sorted(grouped(series, text_of), key=len, reverse=True)
    exceptions = [
        f"{text_of(same[0])} for {listed((shown.labels[member] for member in same), _ALL)}" for same in others
    ]
    return f"{text_of(usual[0])} ({'; '.join(exceptions)})" if others else text_of(usual[0])


def _setup(shown: PaperComparison) -> Iterator[str]:
    agents = listed((_agent(member, label) for member, label in shown.labels.items()), _ALL)
    yield f"We {'compare' if len(shown.labels) > 1 else 'evaluate'} {agents} on {_games(shown.games)}."
    for same in grouped(shown.labels, lambda member: tuple(member.runs)):
        if missing := [game for game in shown.games if game not in same[0].runs]:
            names = listed((shown.labels[member] for member in same), _ALL)
            yield f"{names} {'have' if len(same) > 1 else 'has'} no score on {_some(missing)}."


def _agent(series: Series, label: str) -> str:
    if (agent := built_in_agent(series)) is None:
        return label
    if algorithm_key(label) == series.algorithm:
        return label + _cite(*agent.keys)
    relation = "that is" if series.label == series.algorithm else "based on"
    return f"{label} ({relation} {agent.name}{_cite(*agent.keys)})"


def _some(games: Sequence[str]) -> str:
    return listed(map(_game_name, games)) if len(games) <= _MOST_GAMES_BY_NAME else counted(len(games), "game")


def _game_name(game: str) -> str:
    return game.removeprefix("MinAtar/") if game_family(game).uses_gymnasium else game.replace("_", " ").title()


def _is_atari(game: str) -> bool:
    return game_family(game) is GameFamily.ATARI


def _games(games: Sequence[str]) -> str:
    atari, minatar = list(filter(_is_atari, games)), [game for game in games if game in MINATAR_IDS]
    others = [game for game in games if game not in (*atari, *minatar)]
    parts = []
    if atari:
        suites = {ATARI_100K: "the 26 games of the Atari 100K benchmark", tuple(sorted(ATARI_57)): "the 57 Atari games"}
        names = suites.get(tuple(atari), _some(atari))
        parts.append(f"{names} in the Arcade Learning Environment{_cite('bellemare2013arcade')}")
    if minatar:
        parts.append(f"{_some(minatar)} from MinAtar{_cite('young2019minatar')}")
    if with_ids := [game for game in others if re.search(r"-v\d+", game)]:
        parts.append(f"{_some(with_ids)} in Gymnasium{_cite('towers2024gymnasium')}")
    if rest := [game for game in others if game not in with_ids]:
        parts.append(_some(rest))
    return ", and on ".join(parts)


def _run_counts(series: Series) -> str:
    counts = sorted({len(runs) for runs in series.runs.values()})
    return str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"


def _sticky_actions(series: Series) -> str:
    if not series.settings["sticky_actions"]:
        return "off"
    chances = {MINATAR_STICKY_PROBABILITY for game in series.runs if game in MINATAR_IDS}
    chances |= {STICKY_PROBABILITY for game in series.runs if not game_family(game).uses_gymnasium}
    return f"on with probability {listed(sorted(chances))}" if chances else "on"


def _training(shown: PaperComparison) -> Iterator[str]:
    if not (trained := shown.trained):
        return

    def setting(key: str) -> str:
        return _by_series(shown, trained, lambda member: value_text(key, member.settings.get(key)))

    subject = "Each agent was"
    if len(trained) < len(shown.labels) or len(trained) == 1:
        subject = (
            f"{listed((shown.labels[member] for member in trained), _ALL)} {'were' if len(trained) > 1 else 'was'}"
        )
    games = [game for member in trained for game in member.runs]
    frames = f" of {FRAMES_PER_STEP} frames" if all(map(_is_atari, games)) else ""
    runs = _by_series(shown, trained, _run_counts)
    runs = "once" if runs == "1" else f"in {runs} runs"
    yield f"{subject} trained with fewframes for {setting('steps')} agent steps{frames}, {runs} per game."

    if any(_is_atari(game) or game in MINATAR_IDS for game in games):
        sticky = _by_series(shown, trained, _sticky_actions)
        sentence = f"Sticky actions{_cite('machado2018revisiting')} were {sticky}"
        if any(map(_is_atari, games)) and any(member.settings["noop_max_frames"] for member in trained):
            noops = _by_series(shown, trained, lambda member: str(member.settings["noop_max_frames"]))
            sentence += f", and episodes began with up to {noops} no-op frames"
        yield f"{sentence}."
    yield (
        f"A run's score is its final policy's mean undiscounted, unclipped return over whole episodes that total at "
        f"least {setting('eval_steps')} steps, played with ε\xa0=\xa0{setting('eval_epsilon')} and cut at "
        f"{setting('max_episode_frames')} frames."
    )


def _files(shown: PaperComparison) -> Iterator[str]:
    def facts(member: Series) -> tuple[object, ...]:
        return member.source, member.budget_steps, str(member.protocol)

    for same in grouped((member for member in shown.labels if member.from_file), facts):
        first, names = same[0], listed((shown.labels[member] for member in same), _ALL)
        counts = _by_series(shown, same, _run_counts)
        counts += " score" if counts == "1" else " scores"
        budget = f"a budget of {first.budget_steps:,} agent steps" if first.budget_steps else "no stated budget"
        yield f"The scores of {names} are taken from {first.source}, with {counts} per game and {budget}."
        protocol = {key: value for key, value in first.protocol.items() if key != SCORE_RULE}
        known = [str(first.protocol.get(SCORE_RULE, "")), assignments(protocol)]
        if any(known):
            yield f"What is known of their protocol is: {'; '.join(filter(None, known))}."
        else:
            yield "That source does not state how they were measured."


def _tuning(shown: PaperComparison, selection: SeedSelection | None) -> Iterator[str]:
    if selection is None:
        for same in grouped((member for member in shown.labels if SweepPoint.parse(member.label).values), base_of):
            tried = sum(base_of(member) == base_of(same[0]) for member in shown.comparison.series)
            if tried > len(same):
                names = listed((shown.labels[member] for member in same), _ALL)
                verb = "are among" if len(same) > 1 else "is one of"
                yield f"{names} {verb} {tried} settings that were tried, with no seeds held out."
        return
    tried_by_series = {member: selection.settings_tried.get(member.name, 1) for member in shown.labels}
    tuned = [member for member, count in tried_by_series.items() if count > 1]
    seeds = [str(seed) for seed in selection.selected_on_seeds]
    on_seeds = f"seed{'s' if len(seeds) > 1 else ''} {listed(seeds, _ALL)}"
    if tuned:
        counts = [
            f"{tried_by_series[same[0]]} for {listed((shown.labels[member] for member in same), _ALL)}"
            for same in grouped(tuned, tried_by_series.get)
        ]
        sentence = f"Settings were selected on {on_seeds}, as the best of {', and of '.join(counts)}"
        if not any(run.seed in seeds for member in tuned for runs in member.runs.values() for run in runs):
            sentence += "; their results are from other seeds alone"
        yield f"{sentence}."
        yield from _values_tried(shown, tuned, selection)
    # A sweep's only point may have been selected at another budget.
    unswept = [member for member in shown.trained if not SweepPoint.parse(member.label).values]
    if untuned := [shown.labels[member] for member in unswept if member not in tuned]:
        yield f"No selection was made for {listed(untuned, _ALL)}."


def _values_tried(shown: PaperComparison, tuned: Sequence[Series], selection: SeedSelection) -> Iterator[str]:
    def grid(series: Series) -> str:
        values = selection.values_tried.get(series.name, {})
        return "; ".join(f"{setting_name(key)} {listed(tried, _ALL)}" for key, tried in values.items())

    for same in grouped(filter(grid, tuned), grid):
        whose = "" if len(same) == len(tuned) else f" for {listed((shown.labels[member] for member in same), _ALL)}"
        yield f"The values tried{whose} were: {grid(same[0])}."


def _scale(shown: PaperComparison, selection: SeedSelection | None) -> Iterator[str]:
    comparison, scale = shown.comparison, shown.comparison.scale
    if not comparison.games:
        return
    sentence = "Scores are normalized on each game so that random play is 0 and"
    if scale is HUMAN_SCALE:
        yield f"{sentence} a human is 1, with the figures of DQN Zoo{_cite('quan2020dqnzoo')}."
    elif scale.reference_name == BEST_SERIES:
        yield f"{sentence} the best mean final score is 1{_anchors(shown)}."
        yield f"That best is among all our agents, shown or not{', after selection' if selection else ''}."
    else:
        yield f"{sentence} a fixed reference is 1{_anchors(shown)}."
    if without := [game for game in shown.games if game not in comparison.games]:
        yield f"Aggregates are over {counted(len(comparison.games), 'game')}, and leave out {_some(without)}."


def _anchors(shown: PaperComparison) -> str:
    """The raw scores that 0 and 1 stand for, in brackets, unless the games are too many to list."""
    games, scale = shown.comparison.games, shown.comparison.scale
    if len(games) > _MOST_GAMES_BY_NAME:
        return ""
    anchors = [(_game_name(game), *scale.anchors[game]) for game in games]
    pairs = "; ".join(f"{game}: {low:g} and {high:g}" for game, low, high in anchors)
    return f" ({pairs})".replace(" -", " −")


def _statistics(everything: Sequence[PaperComparison]) -> Iterator[str]:
    if not (measured := [shown for shown in everything if shown.comparison.games]):
        return
    method = measured[0].comparison.method
    of_means = f"{'20th percentile, ' if method.statistic == 'p20' else ''}median and mean"
    of_runs = "interquartile mean (IQM)" if method.statistic == "p20" else "interquartile mean (IQM) and optimality gap"
    yield (
        f"The {of_means} are taken over the games' mean scores, and the {of_runs} over all "
        f"runs{_cite('agarwal2021deep')}."
    )
    fewest_runs = [min(shown.comparison.run_counts(member)) for shown in measured for member in shown.labels]
    if any(shown.has_intervals(4) for shown in measured):
        yield (
            "The IQM's 95% intervals are Student's, on the standard error of the winsorized scores within each game, "
            "and are widened for skewed scores, few runs and few games."
        )
    tabled = [(key, len(shown.comparison.games)) for shown in measured for key in shown.statistics(2)]
    if max(fewest_runs) > 1 and any(key in QUANTILES and not equals_mean(key, games) for key, games in tabled):
        yield f"A quantile's standard error is from a bootstrap of the runs within each game ({RESAMPLES:,} resamples)."
    if min(fewest_runs) == 1:
        yield "An agent with a single score on some game has no interval."
    if any(shown.tests_against_first for shown in measured):
        yield (
            f"Differences in the IQM are tested with Welch's test{_cite('welch1947generalization')}, with the same "
            f"allowances and with Holm's correction{_cite('holm1979simple')} for all pairs of agents that were run at "
            "a budget."
        )


def _lost_runs(everything: Sequence[PaperComparison], scores: Scores) -> Iterator[str]:
    # With several budgets, a label alone does not say which is meant.
    labels = {
        member: f"{label} ({words.title(shown.comparison.scope)})" if len(everything) > 1 else label
        for shown in everything
        for member, label in shown.labels.items()
    }
    yield from divergence_sentences(named_divergences(scores, labels))
    fates = count_fates(scores)
    if missing := fates.pop(Fate.MISSING, 0):
        yield f"Of the planned runs, {missing:,} {'was' if missing == 1 else 'were'} not run or not kept."
    if unfinished := fates.total():
        verb = "is" if unfinished == 1 else "are"
        yield f"In all, {counted(unfinished, 'run')} failed or did not finish, and {verb} left out."
