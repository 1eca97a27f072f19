"""docs/paper.md names everything in the paper, and only commands and files that exist."""

import re
from itertools import product
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fewframes.cli import app
from fewframes.report import page
from fewframes.report.style import SavedFigure, save_figure
from fewframes.study.file import load_study
from fewframes.theory.page import FILES
from tests.scores.support import raw, write_run

MAP = (Path(__file__).parents[2] / "docs" / "paper.md").read_text(encoding="utf-8")
ATARI, _, THEORY = MAP.partition("\n## Theory\n")


def named_files(text):
    return set(re.findall(r"`((?:figures|tables)/[^`]+)`", text))


def commands(text, name):
    return [line.split()[1:] for line in text.splitlines() if line.startswith(f"fewframes {name} ")]


def test_every_numbered_item_of_the_paper_is_there():
    items = {"Theorem 3.1", *(f"Proposition {number}" for number in ("3.2", "4.1", "4.2", "5.1", "A.1"))}
    items |= {f"Table {number}" for number in range(1, 5)} | {f"Figure {number}" for number in range(1, 6)}
    assert set(re.findall(r"(?:Theorem|Proposition|Table|Figure) \w(?:\.\d)?", MAP)) == items


def test_the_theory_figures_are_those_that_the_command_writes():
    assert named_files(THEORY) == {name for name in FILES if name.endswith(".png")}


def invent_runs(study_name, out):
    """The study's series with made-up scores, on all of its games only where the paper's tables need them."""
    study = load_study(study_name)
    games = study.grid.games if study_name.startswith("table") else ("alien", "pong")
    for (rank, series), game in product(enumerate(study.series.values(), 1), games):
        settings = series.settings
        write_run(
            out / series.name / game, settings.algorithm, game, 0, [raw(game, rank / 20), raw(game, rank / 10)],
            regime=settings.regime, steps=settings.steps, extra={"variant": series.variant},
        )  # fmt: skip


@pytest.mark.slow
def test_each_report_writes_the_files_that_are_listed_under_it(tmp_path, monkeypatch):
    def save_if_listed(figure, folder, name):
        """Saving is most of a report's time, and other tests save every kind of figure."""
        if f"figures/{name}.png" in named_files(section):
            return save_figure(figure, folder, name)
        return SavedFigure("", "", "", 0)

    monkeypatch.setattr(page, "save_figure", save_if_listed)
    monkeypatch.chdir(tmp_path)
    for section in ATARI.split("```sh\n")[1:]:
        for _, name in commands(section, "study"):
            invent_runs(name, Path("runs", name))
        (report,) = commands(section, "report")
        assert CliRunner().invoke(app, report, catch_exceptions=False).exit_code == 0
        assert named_files(section)
        assert [name for name in named_files(section) if not Path(report[-1], name).is_file()] == []
