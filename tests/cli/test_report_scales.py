"""`fewframes report` on Gymnasium environments, alone and beside Atari."""

import json
import sys

import pytest
from matplotlib.text import Text
from typer.testing import CliRunner

from fewframes import cli
from fewframes.report import page
from fewframes.report.paper import section
from fewframes.report.style import SavedFigure
from tests.cli.test_report import Tags, rows
from tests.scores.support import BASELINES, BREAKOUT, FREEWAY, read, returns_of, round_baselines, write_run

# Each series' share of the way from random play to the best mean, which is c51's at 20,000 steps.
LEVELS = {
    ("dueling", 5_000): 0.4,
    ("c51", 5_000): 0.2,
    ("iqn", 5_000): 0.1,
    ("dueling", 20_000): 0.7,
    ("c51", 20_000): 1,
}
BEST = {BREAKOUT: 8, FREEWAY: 30}


def report(*arguments):
    """The command's result, and every text in its figures."""
    texts = []

    def read_texts(figure, *where):
        """Saving is most of a report's time, and test_report.py covers it."""
        texts.extend(text.get_text() for text in figure.findobj(Text))
        return SavedFigure("", "", "", 0)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "save_figure", read_texts)
        patch.setattr(section, "as_pdf", lambda figure: b"")
        result = CliRunner().invoke(cli.app, ["report", *map(str, arguments)], catch_exceptions=False)
    return result, " ".join(texts)


@pytest.fixture(scope="module")
def minatar(tmp_path_factory):
    root = tmp_path_factory.mktemp("minatar")
    for (algorithm, steps), level in LEVELS.items():
        for game, best in BEST.items():
            random = BASELINES[game].random
            for seed, noise in enumerate((-0.02, 0, 0.02)):
                score = random + (level + noise) * (best - random)
                folder = root / "runs" / f"{algorithm}@{steps}" / game / str(seed)
                write_run(folder, algorithm, game, seed, [0, score], regime="minatar-20k", steps=steps, batch_size=8)
    with round_baselines():
        yield root, *report(root / "runs", "--out", root / "report")


def test_each_budget_is_on_its_own_scale_with_intervals(minatar):
    summary = rows(minatar[0] / "report" / "summary.csv")
    medians = {(row["algorithm"], int(row["budget_steps"])): float(row["median"]) for row in summary}
    best = {5_000: LEVELS["dueling", 5_000], 20_000: 1}
    assert medians == pytest.approx({key: level / best[key[1]] for key, level in LEVELS.items()})
    assert all(float(row["iqm_low"]) < float(row["iqm"]) < float(row["iqm_high"]) for row in summary)
    assert {row["scale"] for row in summary} == {"best-series-normalized"}


def test_the_gap_changes_and_the_unpaired_series_is_named(minatar):
    root, result, _ = minatar
    (change,) = rows(root / "report" / "tables" / "changes.csv")
    assert [change[key] for key in ("A", "B", "Verdict")] == ["dueling", "c51", "worse"]
    assert float(change["Change"]) == pytest.approx(-0.3 - 0.5)
    for text in (result.stderr, Tags(root / "report").text):
        assert "Not ranked across budgets: iqn (5K steps" in text


def test_raw_scores_stand_beside_random_play_and_the_best_constant_action(minatar):
    root, result, figure_text = minatar
    _, freeway = rows(root / "report" / "tables" / "returns-minatar-20k.csv")
    assert (float(freeway["Random"]), float(freeway["Best constant action"])) == BASELINES[FREEWAY]
    assert "Best constant action" in figure_text
    assert f"On {FREEWAY}, dueling scores above random play, but no higher than repeating one action." in result.stderr


def test_nothing_speaks_of_atari_or_humans(minatar):
    root, result, figure_text = minatar
    text = " ".join([Tags(root / "report").text, result.output, figure_text]).lower()
    assert [word for word in ("atari", "human", " frames", "dqn zoo", "noop", "ale_") if word in text] == []
    assert "best-series-normalized score (0 = random play, 1 = best series)" in figure_text.lower()


def test_the_export_and_the_scale_read_back(minatar):
    root = minatar[0]
    original = read(root / "runs").normalized()
    again = read(root / "report" / "scores").normalized()
    assert again.keys() == original.keys()
    assert all(again[name] == pytest.approx(original[name]) for name in original)
    for table, level in (("scale", 0.4), ("scale-minatar-20k-5000-steps", 1)):
        scores = read(root / "report" / "scores", references=root / "report" / "tables" / f"{table}.csv")
        assert scores.normalized()["dueling (5K steps)"].mean() == pytest.approx(level)


def test_atari_and_other_games_are_kept_apart_and_odd_names_stay_text(tmp_path):
    odd = r"=<b>$\frac{$_&"
    (tmp_path / "s_100k.csv").write_text(f"game,dqn\npong,14.6\n{odd},3\nCartPole-v1,100")
    (tmp_path / "references.csv").write_text(f"game,random,reference\n{odd},1,9")
    out = tmp_path / "out"
    result, _ = report(tmp_path / "s_100k.csv", "--references", tmp_path / "references.csv", "--out", out)
    assert [(row["series"], row["scale"], row["games"], row["mean"]) for row in rows(out / "summary.csv")] == [
        ("dqn", "human-normalized", "1", "1"),
        ("dqn (Gymnasium)", "reference-normalized", "1", "0.25"),
    ]
    assert "On CartPole-v1, no reference score is given. So the scores there cannot be normalized" in result.stderr
    assert odd in Tags(out).text
    assert "b" not in Tags(out).names
    assert json.loads((out / "scores" / "rliable-scores-own-scale.json").read_text())["games"] == [odd]
    assert returns_of(read(out / "scores"))["dqn (Gymnasium)"] == {odd: [3], "CartPole-v1": [100]}


def test_a_missing_references_file_gives_one_message_and_writes_nothing(minatar, tmp_path, monkeypatch, capsys):
    options = ["--references", str(tmp_path / "absent.csv"), "--out", str(tmp_path / "out")]
    monkeypatch.setattr(sys, "argv", ["fewframes", "report", str(minatar[0] / "runs"), *options])
    with pytest.raises(SystemExit, match="2"):
        cli.main()
    (message,) = capsys.readouterr().err.splitlines()
    assert "absent.csv: It cannot be read" in message
    assert not list(tmp_path.iterdir())
