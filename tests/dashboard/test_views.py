import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from fewframes import load_scores
from fewframes.config.errors import InputError
from fewframes.config.games import ATARI_100K, REFERENCE_SCORES
from fewframes.dashboard.follow import open_watcher
from fewframes.runs.files import write_rows
from fewframes.runs.status import NodeStatus, Owner
from fewframes.runs.study_folder import Grid, RunKey, StudyFolder
from tests.study.support import evaluation_row, make_run

ELSEWHERE = Owner(host="another-host", pid=1, started_unix_seconds=0)


def finish(study, series, game, seed, normalized, **options):
    random, human = REFERENCE_SCORES[game]
    return make_run(study, series, game, seed, score=random + normalized * (human - random), **options)


def test_a_run_whose_process_died_is_not_running(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        started = psutil.Process(process.pid).create_time()
        owner = Owner.this_process().model_copy(update={"pid": process.pid, "started_unix_seconds": started})
        soon = time.time() + 3600  # So that only the process's end can be the cause.
        watcher = open_watcher(make_run(tmp_path, owner=owner, steps_per_second=9.0, updated_unix_seconds=soon).path)
        assert (watcher.look().state, watcher.look().steps_per_second) == ("running", 9.0)
        process.kill()
    assert (watcher.look().state, watcher.look().steps_per_second) == ("died", None)


@pytest.mark.parametrize(
    ("status", "silent_seconds", "state", "reason"),
    [
        ({"owner": ELSEWHERE}, 0, "running", None),
        ({"owner": ELSEWHERE}, 31, "stalled", "another-host has been silent"),
        ({"owner": ELSEWHERE}, 600, "died", "another-host has been silent"),
        ({}, 600, "stalled", "silent"),
        (
            {"seconds_without_progress": 70, "nodes": {"learner": NodeStatus(activity="waiting")}},
            0,
            "stalled",
            "waiting",
        ),
        ({"seconds_without_progress": 70, "phase": "starting"}, 0, "running", None),
        ({"state": "failed", "reason": "The loss is NaN."}, 600, "failed", "NaN"),
    ],
)
def test_a_runs_health(tmp_path, status, silent_seconds, state, reason):
    make_run(tmp_path, updated_unix_seconds=time.time() - silent_seconds, **status)
    (run,) = open_watcher(tmp_path).look().runs
    assert run.state == state
    assert reason in run.reason if reason else run.reason is None


def test_standings_average_seeds_first_over_the_games_that_all_have_finished(tmp_path):
    scores = {"pong": [0.1, 0.3, 0.8], "boxing": [0.2], "alien": [3.0], "hero": [100.0]}
    for game, seeds in scores.items():
        for seed, normalized in enumerate(seeds):
            finish(tmp_path, "dqn", game, seed, normalized)
    for game in ("pong", "boxing", "alien"):
        finish(tmp_path, "c51", game, 0, 0.5)
    write_rows(make_run(tmp_path, "c51", "hero").evaluation_path, [evaluation_row("hero", 10, 1e6)])
    for series in ("dqn", "c51"):
        make_run(tmp_path, series, "tetris", score=5.0)  # It has no human score.

    view = open_watcher(tmp_path).look()
    assert view.compared_games == ["alien", "boxing", "pong"]
    assert {row.series: (row.runs, row.median, row.mean) for row in view.series} == {
        "dqn": pytest.approx((5, 0.4, 1.2)),
        "c51": pytest.approx((3, 0.5, 0.5)),
    }


def test_a_series_that_has_not_started_leaves_nothing_to_compare(tmp_path):
    StudyFolder(tmp_path).create("one", Grid(steps_by_series={"dqn": 5}, games=["pong"], seeds=[0, 1, 2]))
    StudyFolder(tmp_path).create("two", Grid(steps_by_series={"iqn": 5}, games=["pong"], seeds=[0]))
    finish(tmp_path, "dqn", "pong", 0, 0.5)
    view = open_watcher(tmp_path).look()
    assert (view.counts["finished"], view.counts["waiting"], view.compared_games) == (1, 3, [])
    assert not view.is_finished


def test_no_score_is_taken_from_a_misplaced_or_incomplete_run(tmp_path):
    run = finish(tmp_path, "dqn", "pong", 0, 0.5)
    shutil.copytree(run.path, run.path.with_name("seed-1"))
    write_rows(finish(tmp_path, "dqn", "pong", 2, 0.9).evaluation_path, [evaluation_row("pong", 0, 20.0)])
    finish(tmp_path, "dqn", "pong", 3, 0.9).config_path.write_text("{")
    view = open_watcher(tmp_path).look()
    assert [run.state for run in view.runs] == ["finished", "damaged", "damaged", "damaged"]
    assert (view.series[0].runs, view.series[0].mean) == (1, pytest.approx(0.5))


def test_scores_that_are_not_like_for_like_are_flagged(tmp_path):
    finish(tmp_path, "dqn", "pong", 0, 0.5)
    finish(tmp_path, "c51", "pong", 0, 0.5, overrides={"sticky_actions": True})
    finish(tmp_path, "c51", "alien", 1, 0.5, overrides={"sticky_actions": True, "checkpoint_every_steps": 5})
    finish(tmp_path, "dqn", "pong", 1, 0.5, overrides={"n_step": 3})
    view = open_watcher(tmp_path).look()
    assert (view.differing_protocol, view.mixed_series) == (["sticky_actions"], ["dqn"])


def test_a_recorded_failure_gives_way_once_the_run_goes_on(tmp_path):
    folder, key = StudyFolder(tmp_path), RunKey("dqn", "pong", 0)
    folder.create("one", Grid(steps_by_series={"dqn": 5}, games=["pong"], seeds=[0]))
    folder.record_failure(key, "Out of memory.")
    watcher = open_watcher(tmp_path)
    assert [(run.state, run.reason) for run in watcher.look().runs] == [("failed", "Out of memory.")]
    make_run(tmp_path)
    assert [run.state for run in watcher.look().runs] == ["running"]


def test_time_left_follows_from_the_finished_runs(tmp_path):
    StudyFolder(tmp_path).create("one", Grid(steps_by_series={"dqn": 5}, games=["pong"], seeds=[0, 1, 2, 3]))
    make_run(tmp_path, score=0.0, elapsed_seconds=100)
    make_run(tmp_path, seed=1, elapsed_seconds=30)
    make_run(tmp_path, seed=2, elapsed_seconds=50)
    assert open_watcher(tmp_path).look().seconds_left == (70 + 50 + 100) / 2


@pytest.mark.slow
def test_a_second_look_at_a_thousand_runs_opens_only_what_changed(tmp_path, monkeypatch):
    for game in ATARI_100K[:25]:
        for seed in range(40):
            make_run(tmp_path, "dqn", game, seed, score=1.0)
    watcher = open_watcher(tmp_path)
    assert watcher.look().counts["finished"] == 1000
    changed = tmp_path / "dqn/pong/seed-3/evaluation.jsonl"
    write_rows(changed, [evaluation_row("pong", 100_000, 21.0, final=True)])

    opened, real_open = [], Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, *rest, **named: opened.append(path) or real_open(path, *rest, **named)
    )
    assert max(run.mean_return for run in watcher.look().runs) == 21.0
    assert opened == [changed]


def test_a_folder_of_studies_is_not_merged_into_one(tmp_path):
    make_run(tmp_path / "first", score=1.0)
    with pytest.raises(InputError, match=r"neither a run folder nor a study folder.*first"):
        open_watcher(tmp_path)


def test_without_a_human_the_standings_are_on_the_reports_scale(tmp_path):
    for series, score in (("dqn", 120.0), ("c51", 420.0)):
        run = make_run(tmp_path, series, "CartPole-v1", score=score)
        write_rows(run.evaluation_path, [evaluation_row("CartPole-v1", 100_000, score, True) | {"random_return": 20}])
    view = open_watcher(tmp_path).look()
    assert (view.scale, view.compared_games) == ("best-series-normalized", ["CartPole-v1"])
    assert {row.series: row.mean for row in view.series} == {"c51": 1, "dqn": 0.25}
    assert {name: matrix.item() for name, matrix in load_scores(tmp_path).normalized().items()} == {
        "c51": 1,
        "dqn": 0.25,
    }
    assert [run.human_normalized for run in view.runs] == [None, None]


def test_a_folder_of_seeds_is_shown_as_a_study_that_grows(tmp_path):
    seeds = make_run(tmp_path, score=1.0).path.parent
    make_run(tmp_path, seed=1)
    watcher = open_watcher(seeds)
    make_run(tmp_path, seed=10, score=3.0)
    view = watcher.look()
    assert [(run.seed, run.mean_return) for run in view.runs] == [(0, 1.0), (1, None), (10, 3.0)]
    assert ({run.series for run in view.runs}, view.games, view.is_finished) == ({"dqn"}, ["pong"], False)
