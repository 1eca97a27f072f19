import json
import os
import shutil
import subprocess

import av
import pytest
from PIL import Image

from fewframes.config.algorithms import ALGORITHMS
from fewframes.launch.display import describe_score
from fewframes.runs.folder import RunFolder
from tests.launch.test_refusals import assert_refused
from tests.launch.test_stored_runs import VERSION_1
from tests.support import cli, cli_here, command, train_arguments


@pytest.fixture
def finished(tmp_path):
    return RunFolder(shutil.copytree(VERSION_1 / "finished", tmp_path / "run"))


def test_list_names_algorithms_regimes_and_games():
    assert set(cli("list").stdout.split()) >= {*ALGORITHMS, "100k-der", "200m", "ms_pacman", "tetris", "catch"}


def test_config_prints_settings_and_differences():
    config = json.loads(cli("config", "c51", "--regime", "100k-der", "--set", "double=true").stdout)
    assert (config["n_step"], config["double"], config["head"]) == (20, True, "categorical")
    assert json.loads(cli("config", "drq", "--diff", "drq-eps").stdout) == {
        "epsilon_end": {"drq": 0.1, "drq-eps": 0.01},
        "eval_epsilon": {"drq": 0.05, "drq-eps": 0.001},
    }


@pytest.mark.slow
def test_evaluate_writes_a_file_of_its_own_with_its_protocol(finished):
    scores = finished.evaluation_path.read_bytes()
    assert cli("evaluate", finished.path, "--seed", 5, "--set", "sticky_actions=true").returncode == 0
    protocol = json.loads((finished.rescored / "1.json").read_text())["protocol"]
    assert (protocol["seed"], protocol["sticky_actions"], finished.evaluation_path.read_bytes()) == (5, True, scores)
    assert_refused(["evaluate", finished.path, "--set", "n_step=1"], finished.path, "Unknown evaluation setting")
    finished.policy_path.write_bytes(finished.policy_path.read_bytes()[:1000])
    assert_refused(["evaluate", finished.path], finished.path, "cannot be read")


@pytest.mark.slow
def test_a_score_says_how_many_of_its_episodes_were_cut(finished):
    row = {"returns": [-4, -21, -2], "mean_return": -9, "human_normalized": None}
    assert describe_score(row | {"capped_games": 0}).endswith("over 3 episodes")
    assert describe_score(row | {"capped_games": 2}).endswith("over 3 episodes (2 cut by the time limit)")
    assert "cut by the time limit" in cli("evaluate", finished.path, "--set", "max_episode_frames=40").stdout


def test_a_missing_policy_gets_the_remedy_that_fits(finished):
    finished.policy_path.unlink()
    assert_refused(["evaluate", finished.path], finished.path, "copy that file from where it trained")
    finished.status_path.write_text(json.dumps({"state": "stopped"}))
    assert_refused(["evaluate", finished.path], finished.path, "Finish the run first")


@pytest.mark.slow
def test_play_films_the_evaluations_first_game(finished, tmp_path):
    final = finished.evaluation_rows()[-1]
    assert f"Scored {final['returns'][0]:g} in" in cli("play", finished.path, "--video", tmp_path / "a.mp4").stdout
    with av.open(tmp_path / "a.mp4") as video:
        assert len(list(video.decode())) == final["lengths_steps"][0] + 1
    assert cli("play", finished.path, "--video", tmp_path / "a.gif", "--seconds", 2).returncode == 0
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.size, gif.n_frames > 10) == ((320, 420), True)
    assert_refused(["play", finished.path, "--video", tmp_path / "a.mp4"], tmp_path, "exists")
    assert_refused(["play", finished.path, "--video", tmp_path / "a.avi"], tmp_path, ".mp4 or .gif")


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = os.openpty()
    arguments = train_arguments(tmp_path, steps=8000, eval_every_steps=4000, checkpoint_every_steps=0)
    process = subprocess.Popen(command(*arguments), stdout=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "80"})
    os.close(theirs)
    shown = b""
    while b"Final score" not in shown:
        shown += os.read(ours, 4096)
    assert process.wait() == 0
    os.close(ours)
    assert all(part in shown.decode() for part in ("━", "steps/s", " left", "score ", "\x1b[2K"))


def test_the_summaries_of_the_list_are_in_one_column():
    rows = [line for line in cli_here("list").stdout.splitlines() if line.split()[:1] in (["dqn"], ["efficientzero"])]
    assert len(rows) == 2 and len({len(row) - len(row.split(maxsplit=1)[1]) for row in rows}) == 1
