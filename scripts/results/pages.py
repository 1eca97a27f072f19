"""What goes between `<!-- results:NAME ARGUMENT... -->` and `<!-- end -->`, and the figures that those pages show."""

import re
import shutil
import textwrap
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import fewframes
from fewframes.evaluation.scores.divergences import divergence_sentences, named_divergences
from fewframes.evaluation.scores.series import Scores
from fewframes.report.comparisons import Comparison
from scripts.doc_tables import DOCS, with_current_tables
from scripts.results import atari, minatar
from scripts.results.minatar import FEW, MANY
from scripts.results.records import RESULTS, ROOT, minatar_halves

PAGES = [ROOT / "README.md", DOCS / "results.md"]
_CAPTION = "*The IQM over five MinAtar games, ± one standard error. 0 is random play, and 1 is each game's best agent.*"


def _complete_runs() -> list[Path]:
    """A half is analysed only when it is whole, so that nobody can stop at a pleasing answer."""
    return [run for half in minatar_halves().values() if half.is_complete for run in half.finished]


@cache
def _scores() -> Scores:
    runs = _complete_runs()
    return fewframes.load_scores(runs) if runs else Scores()


@cache
def _comparisons() -> dict[str, Comparison]:
    return minatar.by_regime(_scores().series)


def answer(images: str) -> str:
    """`images` is the path from the page to the figures."""
    comparisons = _comparisons()
    sentences = [minatar.budget_answer(comparison) for comparison in comparisons.values()]
    if comparisons.keys() == {FEW, MANY}:
        sentences.append(minatar.ranks_answer(list(comparisons.values())))
    sentences += divergence_sentences(named_divergences(_scores()))
    if unfinished := [
        f"`{regime}` ({len(half.finished)} of {half.planned} runs)"
        for regime, half in minatar_halves().items()
        if not half.is_complete
    ]:
        sentences.append(f"The `minatar` study has no answer yet for {' or '.join(unfinished)}.")
        if comparisons:
            sentences.append("Those runs will change the scale, and so may change this verdict.")
    figure = f"\n![Each agent's IQM on MinAtar]({images}/minatar-answer.png)\n\n{_CAPTION}\n" if comparisons else ""
    return f"{textwrap.fill(' '.join(sentences), 120, break_on_hyphens=False)}\n{figure}"


def _answer_on_own_scale() -> str:
    """The scale sets each game's weight, so readers should see how far the 20K verdict rests on it."""
    alone = minatar.by_regime(fewframes.load_scores(minatar_halves()[FEW].finished).series)[FEW]
    text = f"Scaling by the 20K runs alone weighs the games otherwise, and gives this: {minatar.budget_answer(alone)}"
    return f"{textwrap.fill(text, 120, break_on_hyphens=False)}\n"


def minatar_sections() -> str:
    sections = [minatar.budget_section(comparison) for comparison in _comparisons().values()]
    if MANY in _comparisons():
        sections.insert(1, _answer_on_own_scale())
        sections.append("![Rank against steps within the 1M runs](images/minatar-ranks.png)\n")
    return "\n".join(sections)


def with_current_results(page: str) -> str:
    blocks = {"answer": answer, "minatar": minatar_sections, "atari": atari.runs_table}
    return with_current_tables(page, blocks, marker="results")


def draw_figures() -> None:
    """Takes each figure that the pages show from a report on its runs."""
    shown = re.findall(r"images/([\w-]+)\.png", "".join(page.read_text(encoding="utf-8") for page in PAGES))
    reports = [
        ([RESULTS / "der", RESULTS / "launchpad"], {"learning-curves": "game-curves-100k"}),
        ([RESULTS / "der-settings"], {"learning-curves-der-settings": "game-curves-100k-der"}),
        (_complete_runs(), {"minatar-answer": "answer", "minatar-ranks": f"ranks-training-{MANY}"}),
    ]
    for runs, figures in reports:
        if wanted := figures.keys() & shown:
            with TemporaryDirectory() as folder:
                fewframes.write_report(runs, folder, rank_by="iqm")
                for name in wanted:
                    shutil.copy(Path(folder, "figures", f"{figures[name]}.png"), DOCS / "images" / f"{name}.png")
