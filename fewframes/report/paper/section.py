"""The report's section for a paper, and the files that it links to."""

from collections.abc import Sequence

from fewframes.config.wording import listed
from fewframes.analysis.comparisons import Comparison
from fewframes.report.page import Note, Page
from fewframes.analysis.paper_series import Shown, shown_of
from fewframes.report.paper.citations import bibliography
from fewframes.report.paper.example import example_article, figure_float, table_float
from fewframes.report.paper.figures import as_pdf, paper_style
from fewframes.report.paper.methods import SeedSelection, write_methods
from fewframes.report.paper.results import paper_figures, results_table
from fewframes.report.paper.settings_table import settings_table
from fewframes.analysis.selection import Selection
from fewframes.report.series_styles import SeriesStyles
from fewframes.scores.curves_file import curves_csv
from fewframes.scores.discovery import CURVES_FILE, PAPER_FOLDER
from fewframes.scores.importers.files import MAX_BYTES, MAX_MEGABYTES
from fewframes.scores.series import Scores


class NotInLatex(Note):
    def __str__(self) -> str:
        return (
            "Some names have characters that pdflatex cannot set, so the LaTeX files give their code points. "
            "`--series NAME=LABEL` gives a series another label in the files for a paper."
        )


def add_paper_section(
    page: Page,
    scores: Scores,
    comparisons: Sequence[Comparison],
    styles: SeriesStyles,
    wanted_series: Sequence[str] = (),
    selection: Selection | None = None,
) -> None:
    """Writes paper/ for the series of `comparisons`, and curves.csv for all of `scores`. Call it in `plot_style()`.

    Args:
        scores: As they were read, before any selection, so that curves.csv lets a reader repeat that too.
        wanted_series: The values of `--series`. Without any, each comparison's best series are shown.
    """
    everything = shown_of(comparisons, wanted_series)
    if not everything:
        return
    page.section("paper", "For a paper")
    (page.folder / PAPER_FOLDER).mkdir(exist_ok=True)
    floats = [text for shown in everything for text in _add_results(page, shown, styles, bool(wanted_series))]

    methods = write_methods(everything, scores, _described(selection) if selection else None)
    files = {
        "methods.tex": methods.to_latex(),
        "methods.md": methods.to_markdown(),
        "references.bib": bibliography(methods.cited_keys),
        "example.tex": example_article(floats),
    }
    for name, text in files.items():
        page.write(f"{PAPER_FOLDER}/{name}", text)
    if "(U+" in files["methods.tex"]:
        page.warnings.append(NotInLatex())
    page.paragraph(
        "A methods paragraph from the runs' own records, its references, and a two-column article with all of these.",
        {f"{PAPER_FOLDER}/{name}": name for name in files},
    )

    curves = curves_csv(scores)
    page.write(CURVES_FILE, curves)
    page.paragraph(
        "Every run's curve and settings, to publish. A report can be made from it.", {CURVES_FILE: CURVES_FILE}
    )
    if len(curves.encode(errors="replace")) > MAX_BYTES:
        page.warnings.append(
            f"{CURVES_FILE} is over the {MAX_MEGABYTES} MB that a report reads. To publish it, report on parts of the "
            "runs, and give all their files to read them back."
        )


def _described(selection: Selection) -> SeedSelection:
    tried = {tuning.best.series.name: selection.settings_tried(tuning) for tuning in selection.tunings}
    # A setting of which no run finished is no candidate, so its sweep's list would be short.
    values = {one.best.series.name: one.values_tried for one in selection.tunings if not selection.unfinished[one.base]}
    return SeedSelection(selection.seeds.selecting, tried, values)


def _add_results(page: Page, shown: Shown, styles: SeriesStyles, is_named: bool) -> list[str]:
    """Writes one comparison's figures and tables, and returns LaTeX's floats for them."""
    comparison, names, floats = shown.comparison, [], []
    with paper_style():
        for kind, width, caption, figure in paper_figures(shown, styles):
            names.append(name := f"{kind}-{comparison.slug}-{width}.pdf")
            (page.folder / PAPER_FOLDER / name).write_bytes(as_pdf(figure))
            floats.append(figure_float(name, width, f"{comparison.title}. {caption}"))
    tables = [results_table(shown)] if comparison.games else []
    if shown.trained:
        tables.append(settings_table(shown))
    for table in tables:
        stem = f"{table.kind}-{comparison.slug}"
        for name, text in ((f"{stem}.tex", table.latex), (f"{stem}.md", table.markdown)):
            names.append(name)
            page.write(f"{PAPER_FOLDER}/{name}", text)
        floats.append(table_float(stem, table.width, f"{comparison.title}. {table.caption}"))

    text = f"{comparison.title}: figures at column and page width, and tables, of {listed(shown.labels.values())}."
    if not is_named:
        text += " `--series NAME=LABEL` chooses the series, their order and their labels."
    if names:
        page.paragraph(text, {f"{PAPER_FOLDER}/{name}": name for name in names})
    # LaTeX can hold back only so many floats.
    return [*floats, "\\clearpage\n"]
