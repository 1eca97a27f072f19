"""summary.csv: every series' final statistics in one table, for scripts."""

from collections.abc import Iterator, Mapping

from fewframes.analysis import published
from fewframes.analysis.published_figures import PublishedFigures, Statistics
from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.aggregates import STATISTICS
from fewframes.analysis.whole import Analysis
from fewframes.config.games import ATARI_100K
from fewframes.config.regimes import REGIMES
from fewframes.report.tables import Table, Value
from fewframes.scores.series import Series

_PARTS = {"": "value", "_sem": "sem", "_low": "low", "_high": "high"}
_SUMMARY_HEADER = [
    "series", "algorithm", "regime", "games", "runs", *(name + suffix for name in STATISTICS for suffix in _PARTS),
    "budget_steps", "published", "source", "scale", "diverged_runs",
]  # fmt: skip


def summary_csv(analysis: Analysis) -> str:
    rows = []
    for comparison in analysis.comparisons:
        for series in comparison.series:
            counts = comparison.run_counts(series)
            estimates = {key: measured.estimate for key, measured in comparison.measured.get(series, {}).items()}
            rows.append(_summary_row(series, len(counts), sum(counts), estimates))
    if analysis.published:
        rows += _published_rows(analysis.published)
    return Table(_SUMMARY_HEADER, rows).to_csv()


def _summary_row(series: Series, games: int, runs: int | None, estimates: Mapping[str, Estimate]) -> list[Value]:
    """A row of summary.csv. `runs` is None for a published figure, whose runs cannot be counted."""
    numbers = [getattr(estimates.get(key), part, None) for key in STATISTICS for part in _PARTS.values()]
    origin = [series.budget_steps, "true" if runs is None else "false", series.source, series.scale.name]
    diverged_runs = None if series.from_file else series.diverged_runs
    return [series.name, series.algorithm, series.regime, games, runs, *numbers, *origin, diverged_runs]


def _published_rows(figures: PublishedFigures) -> Iterator[list[Value]]:
    def row(
        name: str, source: str, regime: str, mark: str, statistics: Statistics, games: int = len(ATARI_100K)
    ) -> list[Value]:
        series = Series(name, name, source, regime, REGIMES[regime]["steps"], name=f"{name} (published{mark})")
        # The others would be statistics of mean returns, where readers expect those of runs.
        of_means = {key: estimate for key, estimate in statistics.items() if key in published.PAPER_STATISTICS}
        return _summary_row(series, games, None, of_means)

    for regime, printed in figures.printed.items():
        source = f"The paper's Table {published.PAPER_TABLE_OF_REGIME[regime]}"
        yield from (row(name, source, regime, f", {regime}", statistics) for name, statistics in printed.items())
    for name in figures.zoo_curves:
        yield row(name, published.DQN_ZOO, "200m", ", 200m", {"median": figures.zoo.medians[name]}, figures.zoo.games)
    for agent, statistics in figures.originals.items():
        yield row(agent.name, agent.source, "200m", ", 200m, 26 games", statistics)
    for agent, statistics in figures.low_data_agents.items():
        yield row(agent.name, agent.source, "100k", "", statistics)
