"""Every odd environment gets its right score from every command, and each of its instances is closed."""

import csv
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

import fewframes
from fewframes.cli import play
from fewframes.config.catalog import Catalog
from fewframes.config.resolve import resolve
from fewframes.environments import make_environment
from fewframes.evaluation.episodes import EvaluationEpisode
from fewframes.runs.folder import RunFolder
from tests.environments.test_contract import ODD
from tests.support import cli

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("unoptimized")]

SEED, EVAL_STEPS = 3, 30
RETURNS = {
    "GlobalDraws": None,  # These two are taken from one instance, played alone.
    "DrawnWhenMade": None,
    "OneSimulator": [50],
    "OneAtATime": [10, 10, 10],
    "OneObject": [10, 10, 10],
    "EditsAction": [10, 10, 10],
    "ReadsFile": [7, 7, 7, 7, 7],
    "ChangesFolder": [30, 30, 30],
    "ArrayReward": [20, 20, 20],
    "Remembers": [10, 20, 30],
    "LongLimit": [10_050],
}
STUDY = f"""
algorithms = ["dqn"]
games = {[f"{name}-v0" for name in RETURNS]}
seeds = [{SEED}]
steps = 130
plugins = ["{ODD}"]
runtime = "RUNTIME"

[set]
warmup_steps = 80
hidden_units = 8
batch_size = 4
eval_steps = {EVAL_STEPS}
eval_every_steps = 70
"""


@pytest.fixture
def folder(tmp_path, ledger, monkeypatch):
    (tmp_path / "length.txt").write_text("7")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "reward.txt").write_text("3")
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    counts = Counter(ledger.read_text().splitlines())
    made = {line.split()[1]: count for line, count in counts.items() if line.startswith("made")}
    assert made and made == {line.split()[1]: count for line, count in counts.items() if line.startswith("closed")}


def right_returns(name, seed=SEED):
    if RETURNS[name]:
        return RETURNS[name]
    environment = make_environment(resolve("dqn", f"{name}-v0", catalog=Catalog([ODD]), seed=seed))
    returns = []
    for number in range(3):
        episode = EvaluationEpisode(environment, seed, number)
        while not episode.end:
            episode.step(0)
        returns.append(episode.score)
    environment.close()
    return returns


def trained(folder, runtime, *flags):
    (folder / "odd.toml").write_text(STUDY.replace("RUNTIME", runtime))
    done = cli("study", "odd.toml", "--out", "runs", *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    runs = {name: RunFolder(folder / f"runs/dqn/{name}-v0/seed-{SEED}") for name in RETURNS}
    for name, run in runs.items():
        right = right_returns(name)
        assert [row["returns"] for row in run.evaluation_rows()] == [right] * 3, name
        in_training = {episode["return"] for row in run.training_rows() for episode in row["games"]}
        if name not in ("GlobalDraws", "Remembers", "LongLimit"):
            assert in_training == set(right), name
    return runs


@pytest.mark.launchpad
def test_through_launchpad(folder):
    trained(folder, "launchpad", "--jobs", 2)


def test_in_a_stack(folder):
    trained(folder, "embedded", "--stack", len(RETURNS))


def test_embedded_and_then_scored_again_and_recorded(folder, capsys):
    runs = trained(folder, "embedded", "--jobs", 2)
    for name, run in runs.items():
        assert fewframes.evaluate(run.path, plugins=[ODD])["returns"] == right_returns(name), name
        play.command(run.path, Path(f"{name}.gif"), seconds=6, plugins=[ODD])
        score = 60 if name == "LongLimit" else right_returns(name)[0]
        assert f"Scored {score:,g} " in capsys.readouterr().out, name
        picture = Image.open(folder / f"{name}.gif").convert("RGB")
        assert (picture.size, picture.getpixel((0, 0))) == ((320, 160), (200, 200, 200)), name
    # Another seed picks other episodes, of the same environment.
    assert fewframes.evaluate(runs["GlobalDraws"].path, plugins=[ODD], seed=4)["returns"] == right_returns(
        "GlobalDraws", 4
    )
    assert right_returns("GlobalDraws", 4) != right_returns("GlobalDraws")
    assert fewframes.evaluate(runs["DrawnWhenMade"].path, plugins=[ODD], seed=4)["returns"] == right_returns(
        "DrawnWhenMade"
    )


def test_baselines(folder):
    done = cli("baselines", *(f"{name}-v0" for name in RETURNS), "--plugin", ODD, "--steps", EVAL_STEPS, "--seed", SEED)
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert len(rows) == len(RETURNS), done.stderr
    for name, row in zip(RETURNS, rows, strict=True):
        right = sum(right_returns(name)) / len(right_returns(name))
        assert [float(row["random"]), float(row["best_constant_action"])] == pytest.approx([right] * 2, abs=1e-3), name
