import json
import shutil
from itertools import product

import pytest

from fewframes import InputError
from fewframes.runs.study_folder import Grid, RunKey, StudyFolder
from fewframes.scores.series import CountedAs
from tests.report.support import diverge
from tests.scores.support import read, returns_of, write_run


def test_the_score_is_the_final_policys_and_not_the_best(tmp_path):
    write_run(tmp_path / "run", "dqn", "pong", 0, [5, 20, -3, 1])
    (series,) = read(tmp_path / "run").series
    assert (series.name, series.regime, series.returns("pong").tolist()) == ("dqn", "100k", [1])
    assert series.runs["pong"][0].curve == {25_000: 5, 50_000: 20, 75_000: -3, 100_000: 1}


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"n_step": 3}, "dqn (n_step=3)"),
        ({"sticky_actions": True}, "dqn (sticky_actions=true)"),
        ({"eval_steps": 500}, "dqn (eval_steps=500)"),
        ({"steps": 50_000}, "dqn (50K steps)"),
        ({"regime": "100k-der"}, "dqn (100k-der)"),
        ({"extra": {"variant": "mine"}}, "mine"),
        ({"extra": {"plugins": [{"name": "p.py", "sha256": "ab" * 32}]}}, "dqn (plugins=abababab)"),
    ],
)
def test_runs_with_different_settings_are_never_pooled(tmp_path, change, name):
    write_run(tmp_path / "a", "dqn", "pong", 0, 1)
    write_run(tmp_path / "b", "dqn", "pong", 1, 2, **change)
    found = returns_of(read(tmp_path))
    assert found.pop(name) == {"pong": [2]}
    assert list(found.values()) == [{"pong": [1]}]


def test_runtimes_are_not_pooled(tmp_path):
    write_run(tmp_path / "a", "dqn", "pong", 0, 1)
    write_run(tmp_path / "b", "dqn", "pong", 1, 2, runtime="launchpad")
    assert set(returns_of(read(tmp_path))) == {"dqn (runtime=embedded)", "dqn (runtime=launchpad)"}


def test_settings_that_cannot_change_a_score_do_not_split_a_series(tmp_path):
    write_run(tmp_path / "a", "dqn", "pong", 0, [0, 0, 0, 1])
    harmless = {"device": "cpu", "checkpoint_every_steps": 7, "log_every_steps": 9, "max_lead_updates": 3}
    write_run(tmp_path / "b", "dqn", "pong", 1, [0, 2], eval_every_steps=50_000, **harmless)
    scores = read(tmp_path)
    assert returns_of(scores) == {"dqn": {"pong": [1, 2]}}
    assert scores.series[0].curve_steps(["pong"]) == [50_000, 100_000]


@pytest.mark.parametrize("runtime", ["embedded", "launchpad"])
def test_a_run_given_twice_counts_once(tmp_path, runtime):
    run = write_run(tmp_path / "study" / "a", "dqn", "pong", 0, 1, runtime=runtime)
    shutil.copytree(run, tmp_path / "backup")
    (tmp_path / "study" / "loop").symlink_to(tmp_path / "study")
    scores = read(run, run, tmp_path / "study", tmp_path / "backup")
    assert returns_of(scores) == {"dqn": {"pong": [1]}}
    assert [why for _, why in scores.left_out] == ["the same run as a"]


@pytest.mark.parametrize(("runtime", "returns"), [("embedded", [1]), ("launchpad", [1, 2])])
def test_a_repeated_seed_is_another_run_only_on_launchpad(tmp_path, runtime, returns):
    write_run(tmp_path / "a", "dqn", "pong", 0, 1, runtime=runtime)
    write_run(tmp_path / "b", "dqn", "pong", 0, 2, runtime=runtime)
    scores = read(tmp_path)
    assert returns_of(scores) == {"dqn": {"pong": returns}}
    assert len(scores.left_out) + len(scores.warnings) == 1


def test_the_finished_copy_of_a_run_is_the_one_that_counts(tmp_path):
    write_run(tmp_path / "a", "dqn", "pong", 0, [1, 2], state="stopped")
    write_run(tmp_path / "b", "dqn", "pong", 0, [1, 2])
    assert returns_of(read(tmp_path)) == {"dqn": {"pong": [2]}}


@pytest.mark.parametrize(("state", "word"), [("stopped", "stopped"), ("failed", "failed"), ("running", "killed")])
def test_an_unfinished_run_is_listed_and_not_scored(tmp_path, state, word):
    write_run(tmp_path / "study" / "a", "dqn", "pong", 0, [9, 9], state=state)
    with pytest.raises(InputError, match=f"no finished run.*{word} at 50,000"):
        read(tmp_path / "study")
    write_run(tmp_path / "study" / "b", "dqn", "pong", 1, [0, 1])
    scores = read(tmp_path / "study")
    assert returns_of(scores) == {"dqn": {"pong": [1]}}
    assert scores.left_out == [("study/a", f"{word} at 50,000 of 100,000 steps")]


def last_row(**changes):
    return json.dumps({"step": 100_000, "final": True, "returns": [1], "mean_return": 1} | changes)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("evaluation.jsonl", last_row(step=50_000, final=False), "no final evaluation"),
        ("evaluation.jsonl", last_row()[:-9], "no final evaluation"),
        ("evaluation.jsonl", "junk\n" + last_row(), "Line 1"),
        ("evaluation.jsonl", last_row(returns=[]), "damaged"),
        ("evaluation.jsonl", last_row(mean_return=2), "damaged"),
        ("config.json", "{", "Cannot read"),
        ("config.json", '{"format_version": 99}', "Upgrade"),
    ],
)
def test_a_damaged_run_is_listed_and_not_scored(tmp_path, name, content, cause):
    write_run(tmp_path / "good", "dqn", "pong", 0, 5)
    (write_run(tmp_path / "bad", "dqn", "pong", 1, 1) / name).write_text(content)
    scores = read(tmp_path)
    assert returns_of(scores) == {"dqn": {"pong": [5]}}
    assert cause in scores.left_out[0][1]


def test_two_versions_of_a_plugins_environment_are_two_games(tmp_path):
    for seed, sha256 in enumerate(("ab" * 32, "cd" * 32)):
        plugins = {"environment_plugins": [{"name": "world.py", "sha256": sha256}]}
        write_run(tmp_path / str(seed), "dqn", "CartPole-v1", seed, 10 * seed, extra=plugins)
    scores = read(tmp_path)
    assert returns_of(scores) == {"dqn": {"CartPole-v1 (abababab)": [0], "CartPole-v1 (cdcdcdcd)": [10]}}
    assert "different plugin files" in scores.warnings[0]


def test_a_diverged_run_is_named_first_when_nothing_finished(tmp_path):
    for seed in range(6):
        folder = write_run(tmp_path / "runs" / str(seed), "dqn", "tetris", seed, [1, 2], state="stopped")
    diverge(folder)
    with pytest.raises(InputError, match=r"Left out: runs: dqn, tetris, run 5 \(diverged at 5,000 steps"):
        read(tmp_path / "runs")


@pytest.mark.parametrize("runtime", ["embedded", "launchpad"])
def test_a_seed_that_was_trained_again_in_another_folder_keeps_its_divergence(tmp_path, runtime):
    diverge(write_run(tmp_path / "first", "dqn", "pong", 0, 1, state="failed", runtime=runtime))
    shutil.copytree(tmp_path / "first", tmp_path / "backup")
    write_run(tmp_path / "second", "dqn", "pong", 0, 1, runtime=runtime)
    (run,) = read(tmp_path).divergences
    assert (run.series, run.game, run.seed, run.steps) == ("dqn", "pong", "0", (5_000,))


@pytest.mark.parametrize(
    ("name", "series", "counted_as"),
    [("config.json", "runs/bad", CountedAs.NOTHING), ("evaluation.jsonl", "dqn", CountedAs.RANDOM_PLAY)],
)
def test_damage_does_not_hide_a_divergence(tmp_path, name, series, counted_as):
    write_run(tmp_path / "runs" / "good", "dqn", "pong", 0, 1)
    diverge(bad := write_run(tmp_path / "runs" / "bad", "dqn", "pong", 1, 1, state="failed"))
    (bad / name).write_text("junk\njunk\n")
    (run,) = read(tmp_path / "runs").divergences
    assert (run.series, run.steps, run.counted_as) == (series, (5_000,), counted_as)


def write_study(path, *finished):
    study = StudyFolder(path)
    study.create("plan", Grid(steps_by_series={"dqn": 100_000, "c51": 100_000}, games=["pong", "boxing"], seeds=[0, 1]))
    for key in map(RunKey._make, finished):
        write_run(study.run(key).path, *key, 1)
    return study


def test_the_runs_that_a_study_plans_and_lacks_are_listed(tmp_path):
    study = write_study(tmp_path / "study", ("dqn", "pong", 0))
    study.record_failure(RunKey("c51", "pong", 0), "Out of\nmemory.")
    scores = read(study.path)
    assert scores.left_out[:2] == [
        ("study/c51/pong/seed-0", "failed before it had records, or they were deleted: Out of memory."),
        ("study/dqn/boxing/seed-0", "missing, though its study plans it"),
    ]
    assert len(scores.left_out) == 7
    assert scores.warnings == [f"No run folder has a finished run {where}." for where in ("of c51", "on boxing")]


@pytest.mark.parametrize(
    ("part", "missing"),
    [
        ("dqn", ["dqn/boxing/seed-0", "dqn/pong/seed-1", "dqn/boxing/seed-1"]),
        ("dqn/pong", ["pong/seed-1"]),
        ("dqn/pong/seed-0", []),
    ],
)
def test_only_the_given_part_of_a_study_can_lack_runs(tmp_path, part, missing):
    write_study(tmp_path, ("dqn", "pong", 0))
    assert [what for what, _ in read(tmp_path / part).left_out] == missing


def test_a_run_in_another_shards_folder_is_not_missing(tmp_path):
    keys = list(product(("dqn", "c51"), ("pong", "boxing"), (0, 1)))
    write_study(tmp_path / "all" / "a", *keys[:4])
    write_study(tmp_path / "all" / "b", *keys[4:7])
    assert [what for what, _ in read(tmp_path / "all").left_out] == ["all/a/c51/boxing/seed-1"]
