"""What goes between `<!-- results:NAME ARGUMENT... -->` and `<!-- end -->`, and the figures that those pages show."""

import re
import shutil
import textwrap
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import fewframes
from fewframes.analysis.comparisons import Comparison
from fewframes.scores.divergences import divergence_sentences, named_divergences
from fewframes.scores.series import Scores
from scripts.doc_tables import DOCS, with_current_tables
from scripts.results import atari, minatar
from scripts.results.minatar import FEW, MANY
from scripts.results.records import RESULTS, ROOT

PAGES = [ROOT / "README.md", DOCS / "results.md"]
_MINATAR = RESULTS / "minatar"
_CAPTION = "*The IQM over five MinAtar games, with 95% intervals. 0 is random play, and 1 is each game's best agent.*"


@cache
def _scores() -> Scores:
    return fewframes.load_scores(_MINATAR)


@cache
def _comparisons() -> dict[str, Comparison]:
    return minatar.by_regime(_scores().series)


def _paragraph(text: str) -> str:
    return f"{textwrap.fill(text, 120, break_on_hyphens=False)}\n"


def answer(images: str) -> str:
    """`images` is the path from the page to the figures."""
    comparisons = [_comparisons()[FEW], _comparisons()[MANY]]
    sentences = [*minatar.answer_sentences(comparisons), *divergence_sentences(named_divergences(_scores()))]
    supports = [sentence for comparison in comparisons for sentence in minatar.outdated_supports(comparison)]
    text = "\n".join(_paragraph(" ".join(part)) for part in (sentences, supports) if part)
    figure = f"![Each agent's IQM on MinAtar]({images}/minatar-answer.png)"
    return f"{text}\n{figure}\n\n{_CAPTION}\n"


def _answer_on_own_scale() -> str:
    """The scale sets each game's weight, so readers should see how far the 20K verdict rests on it."""
    runs = sorted(_MINATAR.glob(f"*@{FEW}/*/seed-*"))
    verdict, _ = minatar.answer_sentences([minatar.by_regime(fewframes.load_scores(runs).series)[FEW]])
    return _paragraph(f"Scaling by the 20K runs alone weighs the games otherwise, and gives this: {verdict}")


def minatar_sections() -> str:
    return "\n".join(
        [
            minatar.budget_section(_comparisons()[FEW]),
            _answer_on_own_scale(),
            minatar.budget_section(_comparisons()[MANY]),
            "![Rank against steps within the 1M runs](images/minatar-ranks.png)\n",
        ]
    )


def with_current_results(page: str) -> str:
    blocks = {"answer": answer, "minatar": minatar_sections, "atari": atari.runs_table}
    return with_current_tables(page, blocks, marker="results")


def draw_figures() -> None:
    """Takes each figure that the pages show from a report on its runs."""
    shown = re.findall(r"images/([\w-]+)\.png", "".join(page.read_text(encoding="utf-8") for page in PAGES))
    reports = [
        ([RESULTS / "der", RESULTS / "launchpad"], {"learning-curves": "game-curves-100k"}),
        ([RESULTS / "der-settings"], {"learning-curves-der-settings": "game-curves-100k-der"}),
        ([_MINATAR], {"minatar-answer": "answer", "minatar-ranks": f"ranks-training-{MANY}"}),
    ]
    for runs, figures in reports:
        if wanted := figures.keys() & shown:
            with TemporaryDirectory() as folder:
                fewframes.write_report(runs, folder)
                for name in wanted:
                    shutil.copy(Path(folder, "figures", f"{figures[name]}.png"), DOCS / "images" / f"{name}.png")
