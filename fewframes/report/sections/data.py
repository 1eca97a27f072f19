"""The sections on the report's data and method, and the files that export its numbers."""

import json
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from fewframes.analysis import published
from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.aggregates import STATISTICS
from fewframes.analysis.statistics.bootstrap import RESAMPLES
from fewframes.config.applicability import environment_defaults
from fewframes.config.games import ATARI_57, ATARI_100K
from fewframes.config.regimes import REGIMES
from fewframes.config.wording import assignments, listed
from fewframes.analysis.comparisons import Comparison, Method
from fewframes.report.page import Page
from fewframes.analysis.pairing import changes_from_preset
from fewframes.report.sections.published import original_200m, zoo_finals
from fewframes.report.tables import Table, Value
from fewframes.scores.divergences import DIVERGENCE_RULE
from fewframes.scores.scales import HUMAN_SCALE, Scale
from fewframes.scores.series import SCORE_RULE, Scores, Series, as_text, without_padding

_PARTS = {"": "value", "_sem": "sem", "_low": "low", "_high": "high"}
_SUMMARY_HEADER = [
    "series", "algorithm", "regime", "games", "runs", *(name + suffix for name in STATISTICS for suffix in _PARTS),
    "budget_steps", "published", "source", "scale", "diverged_runs",
]  # fmt: skip


def write_summary(page: Page, comparisons: Sequence[Comparison], method: Method, with_published: bool) -> None:
    rows = []
    for comparison in comparisons:
        for one in comparison.series:
            counts = comparison.run_counts(one)
            estimates = {key: measured.estimate for key, measured in comparison.measured.get(one, {}).items()}
            rows.append(_summary_row(one, len(counts), sum(counts), estimates))
    if with_published:
        rows += _published_rows(method)
    page.write("summary.csv", Table(_SUMMARY_HEADER, rows).to_csv())


def _summary_row(series: Series, games: int, runs: int | None, estimates: Mapping[str, Estimate]) -> list[Value]:
    """A row of summary.csv. `runs` is None for a published figure, whose runs cannot be counted."""
    numbers = [getattr(estimates.get(key), part, None) for key in STATISTICS for part in _PARTS.values()]
    origin = [series.budget_steps, "true" if runs is None else "false", series.source, series.scale.name]
    diverged_runs = None if series.from_file else series.diverged_runs
    return [series.name, series.algorithm, series.regime, games, runs, *numbers, *origin, diverged_runs]


def _published_rows(method: Method) -> Iterator[list[Value]]:
    def named(name: str, source: str, regime: str, mark: str) -> Series:
        return Series(name, name, source, regime, REGIMES[regime]["steps"], name=f"{name} (published{mark})")

    for regime, number in published.PAPER_TABLE_OF_REGIME.items():
        for name, estimates in published.paper_aggregates(regime).items():
            series = named(name, f"The paper's Table {number}", regime, f", {regime}")
            yield _summary_row(series, len(ATARI_100K), None, estimates)
    for name, median in zoo_finals().items():
        yield _summary_row(named(name, published.DQN_ZOO, "200m", ", 200m"), len(ATARI_57), None, {"median": median})
    for one, measured in original_200m(method, ATARI_100K).items():
        estimates = {key: measured[key].estimate for key in published.PAPER_STATISTICS}
        yield _summary_row(named(one.name, one.source, "200m", ", 200m, 26 games"), len(ATARI_100K), None, estimates)
    for one in published.low_data_agents():
        measured = method.final(one, ATARI_100K)
        estimates = {key: measured[key].estimate for key in published.PAPER_STATISTICS}
        yield _summary_row(named(one.name, one.source, "100k", ""), len(ATARI_100K), None, estimates)


def add_data_section(page: Page, scores: Scores, comparisons: Sequence[Comparison]) -> None:
    page.section("data", "Data")
    page.table(
        "series",
        "The series",
        "Runs are pooled only if they agree in every setting that can change a score.",
        Table(
            ["Series", "Source", "Steps", "Games", "Runs", "Score", "Protocol", "Own settings"],
            [_described(one) for comparison in comparisons for one in comparison.series],
        ),
    )
    for comparison in comparisons:
        rows: list[list[Value]] = [
            [game, *(len(one.runs.get(game, ())) for one in comparison.series)] for game in comparison.all_games
        ]
        table = Table(["Game", *(one.name for one in comparison.series)], rows)
        title = f"Runs by game: {comparison.title}"
        page.table(f"runs-{comparison.slug}", title, "Finished and diverged runs.", table, folded=True)
    if scores.left_out:
        page.table(
            "left-out", "Left out", "None of these is in any number above.", Table(["What", "Why"], scores.left_out)
        )
    if scores.notes:
        page.bullets("How the files were read", list(map(as_text, scores.notes)))
    _export(page, scores, comparisons)


def _described(series: Series) -> list[Value]:
    # Outside Atari, ALE's settings have fixed values that mean nothing. Sticky actions are MinAtar's too.
    defaults = environment_defaults(next(iter(series.runs)))
    meaningless = defaults.keys() - {"sticky_actions"}
    protocol = {key: value for key, value in series.protocol.items() if key not in (SCORE_RULE, *meaningless)}
    runtime = (
        {}
        if series.from_file
        else {key: series.settings[key] for key in ("runtime", "actors", "plugins") if key in series.settings}
    )
    changes = changes_from_preset(series)
    if "plugins" in runtime:  # They are measured from the regime, which does not know what the game itself sets.
        changes = {key: value for key, value in changes.items() if (key, value) not in defaults.items()}
    return [
        series.name,
        series.source,
        series.budget_steps,
        len(series.runs),
        sum(map(len, series.runs.values())),
        series.protocol.get(SCORE_RULE, "not stated"),
        assignments(protocol) or "not stated",
        assignments(runtime | {key: value for key, value in changes.items() if key not in protocol}),
    ]


def _export(page: Page, scores: Scores, comparisons: Sequence[Comparison]) -> None:
    frame = scores.to_frame()
    cells = [[None if pd.isna(cell) else cell for cell in row] for row in frame.astype(object).to_numpy().tolist()]
    page.write("scores/runs.csv", Table(list(frame.columns), cells).to_csv())
    links, shortened = {"summary.csv": "summary.csv", "scores/runs.csv": "runs.csv"}, []
    for comparison in comparisons:
        if comparison.games:
            matrices = {one.name: without_padding(one.normalized(comparison.games)) for one in comparison.series}
            shortened += [one.name for one in comparison.series if len(set(comparison.run_counts(one))) > 1]
            content: dict[str, object] = {
                "games": comparison.games,
                "normalized_scores": {k: v.tolist() for k, v in matrices.items()},
            }
            if comparison.scale is not HUMAN_SCALE:
                content["scale"] = comparison.scale.name
            name = f"rliable-{comparison.slug}.json"
            page.write(f"scores/{name}", json.dumps(content) + "\n")
            links[f"scores/{name}"] = name
    text = "The aggregates, every run's score, and the normalized scores in rliable's shape."
    if shortened:
        text += f" That shape needs equal counts, so it keeps only each game's first runs of {listed(shortened)}."
    page.paragraph(text, links)


def _scale_in_words(scale: Scale) -> str:
    if scale is HUMAN_SCALE:
        return (
            "A human-normalized score is (score − random) / (human − random), with DQN Zoo's human and random scores."
        )
    return (
        f"A {scale.name} score is (score − random) / ({scale.reference_name} − random), on one scale for all budgets."
    )


def add_method_section(page: Page, method: Method, scales: Sequence[Scale]) -> None:
    page.section("method", "Method")
    page.bullets(
        "How the numbers are made",
        [
            f"The paper is “{published.PAPER}”.",
            *dict.fromkeys(map(_scale_in_words, scales)),
            DIVERGENCE_RULE,
            "The median, mean and 20th percentile are taken over games, after averaging each game's runs. The IQM, "
            "optimality gap, profiles and probability of improvement are those of Agarwal et al. (2021), over runs.",
            "The standard error of an IQM is that of the winsorized scores within each game. Those of the median and "
            f"the 20th percentile come from a bootstrap that redraws the runs within each game ({RESAMPLES:,} "
            f"resamples, from seed {method.seed}). They show the noise of seeds on these games, and say nothing of "
            "other games.",
            "Only the IQM has intervals and tests: those of the other statistics would be wrong too often. They are "
            "Welch's, made more cautious for skewed scores, few runs and few games. A 95% interval of a difference "
            "excludes 0 exactly when its test gives p < 0.05.",
            "A difference is supported if p < 0.05 after Holm's correction for all pairs at that budget. An interval "
            "of a rank or of Kendall's tau holds every order that such tests leave open.",
        ],
    )
