"""Which sentences the methods paragraph has. Each sentence rests on the runs' records, or on the analysis."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from fewframes.analysis.lost_runs import count_fates
from fewframes.analysis.paper_series import PaperComparison, base_of
from fewframes.analysis.published.agents import built_in_agent
from fewframes.analysis.statistics.aggregates import QUANTILES, equals_mean
from fewframes.analysis.statistics.bootstrap import RESAMPLES
from fewframes.analysis.whole import Analysis
from fewframes.config.families.search import SEARCH
from fewframes.config.families.simple import SIMPLE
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
from fewframes.config.settings import Settings, family_in
from fewframes.config.sweep_labels import SweepPoint
from fewframes.config.wording import assignments, counted, listed
from fewframes.report.markup import can_be_set, latex_with_breaks, markdown
from fewframes.report.paper.citations import CITATION, works
from fewframes.report.paper.settings_table import setting_name, value_text
from fewframes.report.words import words
from fewframes.scores.collection import Scores
from fewframes.scores.divergences import divergence_sentences, named_divergences
from fewframes.scores.grouping import grouped
from fewframes.scores.left_out import Fate
from fewframes.scores.scales import BEST_SERIES
from fewframes.scores.series import SCORE_RULE, Series
from fewframes.scores.spellings import algorithm_key

_MOST_GAMES_BY_NAME = 10
_MOST_VALUES = 1_000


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
    """A paragraph for each comparison, and after several one on the statistics, to be rendered as LaTeX or Markdown."""

    paragraphs: Sequence[str]

    @property
    def cited_keys(self) -> set[str]:
        return {key for text in self.paragraphs for keys in CITATION.findall(text) for key in keys.split(",")}

    @property
    def can_be_set_by_pdflatex(self) -> bool:
        return all(can_be_set(CITATION.sub("", text)) for text in self.paragraphs)

    def to_latex(self) -> str:
        text = self._rendered(latex_with_breaks, lambda keys: f"~\\citep{{{keys}}}")
        return "% The keys are in references.bib.\n\\providecommand{\\citep}{\\cite}%\n" + text

    def to_markdown(self) -> str:
        def cited(keys: str) -> str:
            return f" ({'; '.join(works()[key].author_and_year for key in keys.split(','))})"

        references = sorted((f"- {markdown(works()[key].reference)}\n" for key in self.cited_keys), key=str.casefold)
        return "\n".join([self._rendered(markdown, cited), "".join(references)])

    def _rendered(self, escaped: Callable[[str], str], cited: Callable[[str], str]) -> str:
        pieces = map(CITATION.split, self.paragraphs)
        return (
            "\n\n".join("".join((cited if n % 2 else escaped)(x) for n, x in enumerate(parts)) for parts in pieces)
            + "\n"
        )


def write_methods(analysis: Analysis, selection: SeedSelection | None) -> Methods:
    everything = analysis.paper
    paragraphs = [
        [*_setup(shown), *_training(shown), *_files(shown), *_tuning(shown, selection), *_scale(shown, selection)]
        for shown in everything
    ]
    if len(everything) > 1:  # What follows holds for every budget.
        paragraphs.append([])
    paragraphs[-1] += [*_statistics(everything), *_tests(analysis), *_lost_runs(everything, analysis.all_scores)]
    return Methods([" ".join(sentences) for sentences in paragraphs if sentences])


def _by_series(shown: PaperComparison, series: Sequence[Series], text_of: Callable[[Series], str]) -> str:
    commonest_first = sorted(grouped(series, text_of), key=len, reverse=True)
    return words.with_exceptions(shown, [(text_of(same[0]), same) for same in commonest_first])


def _setup(shown: PaperComparison) -> Iterator[str]:
    yield words.methods_setup([_agent(series, label) for series, label in shown.labels.items()], _by_suite(shown.games))
    for same in grouped(shown.labels, lambda series: tuple(series.runs)):
        if missing := [game for game in shown.games if game not in same[0].runs]:
            yield words.methods_missing_games(shown, same, _named_or_counted(missing))


def _agent(series: Series, label: str) -> str:
    if (agent := built_in_agent(series)) is None:
        return label
    has_its_name = algorithm_key(label) == series.algorithm
    return words.methods_agent(label, agent, has_its_name, is_unchanged=series.label == series.algorithm)


def _named_or_counted(games: Sequence[str]) -> str:
    return listed(map(_game_name, games)) if len(games) <= _MOST_GAMES_BY_NAME else counted(len(games), "game")


def _game_name(game: str) -> str:
    return game.removeprefix("MinAtar/") if game_family(game).uses_gymnasium else game.replace("_", " ").title()


def _is_atari(game: str) -> bool:
    return game_family(game) is GameFamily.ATARI


def _by_suite(games: Sequence[str]) -> list[str]:
    atari, minatar = list(filter(_is_atari, games)), [game for game in games if game in MINATAR_IDS]
    others = [game for game in games if game not in (*atari, *minatar)]
    parts = []
    if atari:
        is_100k_benchmark, is_all = set(atari) == set(ATARI_100K), set(atari) == set(ATARI_57)
        parts.append(words.methods_atari_games(_named_or_counted(atari), is_100k_benchmark, is_all))
    if minatar:
        parts.append(words.methods_minatar_games(_named_or_counted(minatar)))
    if with_ids := [game for game in others if re.search(r"-v\d+", game)]:
        parts.append(words.methods_gymnasium_games(_named_or_counted(with_ids)))
    if rest := [game for game in others if game not in with_ids]:
        parts.append(_named_or_counted(rest))
    return parts


def _run_counts(series: Series) -> str:
    counts = sorted({len(runs) for runs in series.runs.values()})
    return str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"


def _is_single_run(series: Sequence[Series]) -> bool:
    return all(len(runs) == 1 for member in series for runs in member.runs.values())


def _sticky_actions(series: Series) -> str:
    chances = {MINATAR_STICKY_PROBABILITY for game in series.runs if game in MINATAR_IDS}
    chances |= {STICKY_PROBABILITY for game in series.runs if not game_family(game).uses_gymnasium}
    return words.sticky_actions_state(series.settings["sticky_actions"], sorted(chances))


def _steps_trained(series: Series) -> str:
    """Its budget, unless its scores were read off longer runs."""
    return " or ".join(
        value_text("steps", steps) for steps in series.longer_run_steps or [series.settings.get("steps")]
    )


def _evaluation_lengths(series: Series) -> str:
    """In steps, of the evaluations behind a score. Empty if an older curves.csv did not record one."""
    keys = ["eval_steps", "curve_eval_steps"] if series.last_evaluations > 1 else ["eval_steps"]
    lengths = {series.settings.get(key) or 0 for key in keys}
    return "" if 0 in lengths else " or ".join(value_text("eval_steps", steps) for steps in sorted(lengths))


def _world_models(shown: PaperComparison) -> Iterator[str]:
    def described(series: Series) -> tuple[int, float, bool]:
        settings = Settings.of_series(series.settings)
        return settings.model_rounds, settings.policy_temperature, settings.model_form == "small"

    for same in grouped((series for series in shown.trained if family_in(series.settings) is SIMPLE), described):
        yield words.methods_world_model(shown, same, *described(same[0]))


def _training(shown: PaperComparison) -> Iterator[str]:
    if not (trained := shown.trained):
        return

    def setting(key: str) -> str:
        return _by_series(shown, trained, lambda series: value_text(key, series.settings.get(key)))

    games = [game for series in trained for game in series.runs]
    frames_per_step = FRAMES_PER_STEP if all(map(_is_atari, games)) else None
    runs = _by_series(shown, trained, _run_counts)
    steps = _by_series(shown, trained, _steps_trained)
    yield words.methods_training(shown, steps, frames_per_step, runs, _is_single_run(trained))
    started = (series for series in trained if not series.is_from_scratch)
    for same in grouped(started, lambda series: series.settings["initialized_from"]):
        yield words.methods_initialized(shown, same)
    if read_early := [series for series in trained if series.longer_run_steps]:
        yield words.methods_read_early(shown, read_early)
    if any(_is_atari(game) or game in MINATAR_IDS for game in games):
        noop_frames = None
        if any(map(_is_atari, games)) and any(series.settings["noop_max_frames"] for series in trained):
            noop_frames = _by_series(shown, trained, lambda series: str(series.settings["noop_max_frames"]))
        yield words.methods_starts(_by_series(shown, trained, _sticky_actions), noop_frames)
    eval_steps = _by_series(shown, trained, _evaluation_lengths) if all(map(_evaluation_lengths, trained)) else None
    yield words.methods_evaluation(trained, eval_steps, setting("eval_epsilon"), setting("max_episode_frames"))
    yield from _searches(shown)
    yield from _world_models(shown)


def _searches(shown: PaperComparison) -> Iterator[str]:
    def search(series: Series) -> tuple[int, bool, bool]:
        settings = Settings.of_series(series.settings)
        return settings.num_simulations, settings.gumbel_search, settings.network_form == "small"

    for same in grouped((series for series in shown.trained if family_in(series.settings) is SEARCH), search):
        yield words.methods_search(shown, same, *search(same[0]))


def _files(shown: PaperComparison) -> Iterator[str]:
    from_files = (series for series in shown.labels if series.from_file)
    for same in grouped(from_files, lambda series: (series.source, series.budget_steps, str(series.protocol))):
        protocol = dict(same[0].protocol)
        known = list(filter(None, [str(protocol.pop(SCORE_RULE, "")), assignments(protocol)]))
        yield words.methods_score_file(shown, same, _by_series(shown, same, _run_counts), _is_single_run(same), known)
        if same[0].longer_run_steps:
            yield words.methods_read_early(shown, same)


def _tuning(shown: PaperComparison, selection: SeedSelection | None) -> Iterator[str]:
    if selection is None:
        for same in grouped((series for series in shown.labels if SweepPoint.parse(series.label).values), base_of):
            tried = sum(base_of(series) == base_of(same[0]) for series in shown.comparison.series)
            if tried > len(same):
                yield words.methods_best_of_many(shown, same, tried)
        return
    tried_by_series = {series: selection.settings_tried.get(series.name, 1) for series in shown.labels}
    if tuned := [series for series, count in tried_by_series.items() if count > 1]:
        seeds = selection.selected_on_seeds
        by_count = {tried_by_series[same[0]]: same for same in grouped(tuned, tried_by_series.get)}
        are_held_out = not any(run.seed in seeds for series in tuned for run in series.all_runs())
        yield words.methods_selection(shown, seeds, by_count, are_held_out)
        yield from _values_tried(shown, tuned, selection)
    # A sweep's only point may have been selected at another budget.
    unswept = [series for series in shown.trained if not SweepPoint.parse(series.label).values]
    if untuned := [series for series in unswept if series not in tuned]:
        yield words.methods_not_selected(shown, untuned)


def _values_tried(shown: PaperComparison, tuned: Sequence[Series], selection: SeedSelection) -> Iterator[str]:
    def grid(series: Series) -> str:
        values = selection.values_tried.get(series.name, {})
        return "; ".join(f"{setting_name(key)} {listed(tried, _MOST_VALUES)}" for key, tried in values.items())

    for same in grouped(filter(grid, tuned), grid):
        yield words.methods_values_tried(shown, same, len(same) == len(tuned), grid(same[0]))


def _scale(shown: PaperComparison, selection: SeedSelection | None) -> Iterator[str]:
    games, scale = shown.comparison.games, shown.comparison.scale
    if not games:
        return
    anchors = [(_game_name(game), *scale.anchors[game]) for game in games if len(games) <= _MOST_GAMES_BY_NAME]
    yield words.methods_scale(
        scale, scale.reference_name == BEST_SERIES, anchors, after_selection=selection is not None
    )
    if without := [game for game in shown.games if game not in games]:
        yield words.methods_games_left_out(shown.comparison, _named_or_counted(without))


def _statistics(everything: Sequence[PaperComparison]) -> Iterator[str]:
    if not (measured := [shown for shown in everything if shown.comparison.games]):
        return
    fewest_runs = [min(shown.comparison.run_counts(series)) for shown in measured for series in shown.labels]
    tabled = [(key, len(shown.comparison.games)) for shown in measured for key in shown.statistics(2)]
    has_quantile = any(key in QUANTILES and not equals_mean(key, games) for key, games in tabled)
    yield words.methods_statistics(
        measured[0].comparison.method.statistic,
        has_intervals=any(shown.has_intervals(4) for shown in measured),
        resamples=RESAMPLES if has_quantile and max(fewest_runs) > 1 else None,
        has_single_scores=min(fewest_runs) == 1,
    )


def _tests(analysis: Analysis) -> Iterator[str]:
    verdicts = analysis.verdicts
    if not any(pair.judgement.is_tested for pair in verdicts.pairs):
        return
    yield words.methods_test(verdicts)
    yield words.methods_verdicts(verdicts)
    if len(analysis.plan.looks) > 1:
        yield words.methods_looks(analysis.plan.looks, verdicts.looks)
    yield words.methods_plan(analysis)


def _lost_runs(everything: Sequence[PaperComparison], scores: Scores) -> Iterator[str]:
    # With several budgets, a label alone does not say which is meant.
    labels = {
        series: f"{label} ({words.title(shown.comparison.scope)})" if len(everything) > 1 else label
        for shown in everything
        for series, label in shown.labels.items()
    }
    yield from divergence_sentences(named_divergences(scores, labels))
    fates = count_fates(scores)
    if missing := fates.pop(Fate.MISSING, 0):
        yield words.methods_missing_runs(missing)
    if unfinished := fates.total():
        yield words.methods_unfinished_runs(unfinished)
