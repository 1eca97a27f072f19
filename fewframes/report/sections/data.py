"""The sections on the report's data and method, and the files that export its numbers."""

import json
from collections.abc import Sequence

from fewframes.analysis.comparisons import Comparison
from fewframes.analysis.pairing import changes_from_preset
from fewframes.analysis.statistics.bootstrap import RESAMPLES
from fewframes.analysis.whole import Analysis
from fewframes.config.applicability import environment_defaults
from fewframes.config.settings import OLDER_RUNS
from fewframes.config.wording import assignments
from fewframes.report.page import Page
from fewframes.report.tables import Table, Value
from fewframes.report.words import words
from fewframes.scores.collection import Scores, run_table
from fewframes.scores.divergences import DIVERGENCE_RULE
from fewframes.scores.scales import HUMAN_SCALE
from fewframes.scores.series import SCORE_RULE, Series, as_text, without_padding

_RARELY_USED = ("use_action_mask", "wrapper")  # They are listed only where they are on.


def add_data_section(page: Page, scores: Scores, comparisons: Sequence[Comparison]) -> None:
    page.section("data", "Data")
    page.table(
        "series",
        "The series",
        words.series_caption(),
        Table(
            ["Series", "Source", "Steps", "Games", "Runs", "Score", "Protocol", "Own settings"],
            [_described(member) for comparison in comparisons for member in comparison.series],
        ),
    )
    for comparison in comparisons:
        rows: list[list[Value]] = [
            [game, *(len(member.runs.get(game, ())) for member in comparison.series)] for game in comparison.all_games
        ]
        table = Table(["Game", *(member.name for member in comparison.series)], rows)
        title = f"Runs by game: {words.title(comparison.scope)}"
        page.table(f"runs-{comparison.slug}", title, words.runs_caption(), table, folded=True)
    if scores.left_out:
        page.table("left-out", "Left out", words.left_out_caption(), Table(["What", "Why"], scores.left_out))
    if scores.notes:
        page.bullets("How the files were read", list(map(as_text, scores.notes)))
    _export(page, scores, comparisons)


def _described(series: Series) -> list[Value]:
    # Outside Atari, ALE's settings have fixed values that mean nothing. Sticky actions are MinAtar's too.
    defaults = environment_defaults(next(iter(series.runs)))
    meaningless = defaults.keys() - {"sticky_actions"}
    meaningless |= {key for key in _RARELY_USED if series.protocol.get(key) == OLDER_RUNS[key]}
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
    page.write("scores/runs.csv", Table(*run_table(scores)).to_csv())
    links, shortened = {"summary.csv": "summary.csv", "scores/runs.csv": "runs.csv"}, []
    for comparison in comparisons:
        if comparison.games:
            matrices = {
                member.name: without_padding(member.normalized(comparison.games)) for member in comparison.series
            }
            shortened += [member.name for member in comparison.series if len(set(comparison.run_counts(member))) > 1]
            content: dict[str, object] = {
                "games": comparison.games,
                "normalized_scores": {k: v.tolist() for k, v in matrices.items()},
            }
            if comparison.scale is not HUMAN_SCALE:
                content["scale"] = comparison.scale.name
            name = f"rliable-{comparison.slug}.json"
            page.write(f"scores/{name}", json.dumps(content) + "\n")
            links[f"scores/{name}"] = name
    page.paragraph(words.exported_files(shortened), links)


def add_method_section(page: Page, analysis: Analysis) -> None:
    page.section("method", "Method")
    page.bullets(
        "How the numbers are made",
        [
            words.method_paper(),
            *dict.fromkeys(words.method_scale(comparison.scale) for comparison in analysis.comparisons),
            DIVERGENCE_RULE,
            words.method_statistics(),
            words.method_errors(RESAMPLES, analysis.method.seed),
            words.method_tests(),
            words.method_verdicts(analysis.verdicts),
        ],
    )
