"""The section that defines a scale other than the human one. Its table is a valid references file."""

from fewframes.analysis.statistics import Estimate
from fewframes.analysis.whole import ScaleAnalysis
from fewframes.report.page import Page
from fewframes.report.tables import Number, Table, Value
from fewframes.report.words import words
from fewframes.scores.names import with_additions


def add_scale_section(page: Page, scale: ScaleAnalysis) -> None:
    if not (own := scale.own_scale):
        return
    rows: list[list[Value]] = []
    for game in own.games:
        best_series = [own.best_series[game].name] if own.best_series else []
        rows.append([game, *(Number(Estimate(score), 2) for score in own.scale.anchors[game]), *best_series])
    header = ["Game", "Random", "Reference", *(["Best series"] if own.best_series else [])]
    name = f"scale{scale.group.suffix}" if own.release else "scale"  # Only releases make several such scales.
    page.section(name, with_additions("Scale", own.release))
    page.table(name, f"The {own.scale.name} scale", words.own_scale_caption(own), Table(header, rows))
