"""What goes between `<!-- results:NAME ARGUMENT... -->` and `<!-- end -->`, and the figures that the page shows."""

import re
import shutil
import textwrap
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import fewframes
from fewframes.analysis.statistics.verdicts import Verdict
from fewframes.analysis.whole import Analysis, analyse
from fewframes.report.api import Source
from fewframes.report.first_screen import first_screen
from fewframes.report.style import plot_style, save_figure
from fewframes.report.words import say, words
from fewframes.scores.collection import Scores
from fewframes.scores.divergences import divergence_sentences, named_divergences
from scripts.doc_tables import DOCS, with_current_tables
from scripts.results import final_scores, minatar, paper_test
from scripts.results.minatar import MANY
from scripts.results.paper_test_plot import scores_plot
from scripts.results.records import RESULTS

PAGE = DOCS / "results.md"
_MINATAR = RESULTS / "minatar"
STEPS_WITHIN_LONG_RUNS = (250_000, 500_000, 1_000_000)


@cache
def _scores() -> Scores:
    return minatar.with_plan(fewframes.load_scores(_MINATAR))


@cache
def _analysis() -> Analysis:
    return analyse(_scores())


@cache
def _of_final_policies() -> Analysis:
    return analyse(_scores(), last_evaluations=1)


def _paragraph(text: str) -> str:
    return f"{textwrap.fill(text, 120, break_on_hyphens=False)}\n"


def answer() -> str:
    analysis = _analysis()
    screen = first_screen(analysis)
    decided = [change for change in analysis.changes if change.judgement.verdict is not Verdict.UNDECIDED]
    sentences = [*screen.headline, *map(say, decided)]
    if undecided := len(analysis.changes) - len(decided):
        sentences.append(words.undecided_changes(undecided, len(analysis.changes)))
    by_final_policies = [pair.verdict for pair in _of_final_policies().verdicts.pairs]
    cautions = [
        f"These verdicts score a run by the mean of its last {analysis.plan.last_evaluations} evaluations. We chose "
        "that after the runs. We had planned to score the final policies, and by those, "
        f"{by_final_policies.count(Verdict.UNDECIDED)} of the {len(by_final_policies)} pairs are undecided.",
        *divergence_sentences(named_divergences(_scores())),
    ]
    caption = (
        f"*Dueling's IQM over five MinAtar games minus each rival's. A score is {screen.basis['Score']} "
        f"{screen.basis['Scale']} The 95% bounds hold for all six at once. The green band is the margin of "
        f"{analysis.plan.margin:g}. A bar that lies wholly inside it is green: that difference does not matter.*"
    )
    return "\n".join(
        [
            _paragraph(" ".join(sentences)),
            _paragraph(" ".join(cautions)),
            minatar.verdicts_table(analysis.verdicts),
            "![Dueling's lead over each rival on MinAtar](images/minatar-answer.png)\n",
            _paragraph(caption),
        ]
    )


def across_budgets() -> str:
    return "\n".join([minatar.changes_table(_analysis()), minatar.ratios_table(_analysis())])


def long_runs() -> Scores:
    return minatar.with_plan(fewframes.load_scores(sorted(_MINATAR.glob(f"*@{MANY}"))))


def within_long_runs() -> str:
    analysis = analyse(long_runs(), at_steps=STEPS_WITHIN_LONG_RUNS)
    return "\n".join([minatar.verdicts_table(analysis.verdicts), minatar.changes_table(analysis)])


def final_policies() -> str:
    analysis = _of_final_policies()
    return "\n".join(minatar.budget_section(comparison, analysis.verdicts) for comparison in analysis.comparisons)


def with_current_results(page: str) -> str:
    blocks: dict[str, Callable[..., str]] = {
        "answer": answer,
        "across": across_budgets,
        "within": within_long_runs,
        "minatar": final_policies,
        "runs": final_scores.runs_table,
        "paper-test": paper_test.verdict_table,
    }
    return with_current_tables(page, blocks, marker="results")


def draw_figures() -> None:
    """Draws the test of the paper on Atari, and takes the page's other figures from reports on their runs."""
    with TemporaryDirectory() as folder, plot_style():
        saved = save_figure(scores_plot(), Path(folder), "atari-answer")
        shutil.copy(Path(folder, saved.png_path), DOCS / "images")
    shown = re.findall(r"images/([\w-]+)\.png", PAGE.read_text(encoding="utf-8"))
    reports: list[tuple[Source, dict[str, str]]] = [
        ([RESULTS / "der", RESULTS / "launchpad"], {"learning-curves": "game-curves-100k"}),
        ([RESULTS / "der-settings"], {"learning-curves-der-settings": "game-curves-100k-der"}),
        (_scores(), {"minatar-answer": "answer"}),
        ([_MINATAR], {"minatar-ranks": f"ranks-training-{MANY}"}),
    ]
    for runs, figures in reports:
        if wanted := figures.keys() & shown:
            with TemporaryDirectory() as folder:
                fewframes.write_report(runs, folder)
                for name in wanted:
                    shutil.copy(Path(folder, "figures", f"{figures[name]}.png"), DOCS / "images" / f"{name}.png")
