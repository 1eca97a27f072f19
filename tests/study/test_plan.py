from collections import Counter
from pathlib import Path

import pytest

from fewframes.config.errors import InputError
from fewframes.study import summary
from fewframes.study.file import load_study
from fewframes.study.packing import Packing
from fewframes.study.plan import Shard, make_plan
from fewframes.study.timing import Speed, study_seconds
from tests.study.support import files_of, make_run, write_study
from tests.support import ROOT, cli_here


def plan_of(folder, *arguments, **options):
    return make_plan(
        load_study(str(write_study(folder, *arguments, **options)), folder / "out"), folder / "out", Shard()
    )


def test_any_prefix_of_the_order_compares_every_algorithm():
    keys = load_study("table1").grid.run_keys()
    for start in range(0, len(keys), 7):
        assert len({key.series for key in keys[start : start + 7]}) == 7
        assert len({(key.game, key.seed) for key in keys[start : start + 7]}) == 1
    assert {key.seed for key in keys[: 7 * 26]} == {0}


@pytest.mark.parametrize("total", [1, 2, 7, 8, 14, 35])
def test_shards_split_the_runs_evenly_and_each_gets_every_algorithm(total):
    grid = load_study("table1").grid
    shards = [Shard(number, total).run_keys(grid) for number in range(1, total + 1)]
    assert Counter(key for shard in shards for key in shard) == Counter(grid.run_keys())
    assert max(map(len, shards)) - min(map(len, shards)) <= 1
    assert all(len({key.series for key in shard}) == 7 for shard in shards)


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "1/0", "a/b", "-1/2"])
def test_an_impossible_shard_is_refused(text):
    with pytest.raises(InputError, match="--shard"):
        Shard.parse(text)


def test_more_seeds_and_games_add_only_those_runs(tmp_path):
    make_run(tmp_path / "out", score=1.0)
    assert plan_of(tmp_path).unfinished == []
    added = plan_of(tmp_path, games=["boxing", "pong"], seeds=[0, 1]).unfinished
    assert list(map(str, added)) == ["dqn/boxing/seed-0", "dqn/boxing/seed-1", "dqn/pong/seed-1"]


@pytest.mark.parametrize("seeds", [[0], [1]], ids=["the same run", "another seed of the series"])
def test_other_settings_than_the_folders_are_refused(tmp_path, seeds):
    make_run(tmp_path / "out", score=1.0)
    before = files_of(tmp_path / "out")
    done = cli_here("study", write_study(tmp_path, seeds=seeds, rest="[set]\nn_step = 3"), "--out", tmp_path / "out")
    assert (done.returncode, done.stdout) == (2, "")
    assert "n_step" in done.stderr and "Traceback" not in done.stderr
    assert files_of(tmp_path / "out") == before


def test_a_setting_that_cannot_change_the_result_may_differ(tmp_path):
    make_run(tmp_path / "out", score=1.0)
    assert plan_of(tmp_path, rest="[set]\ncheckpoint_every_steps = 7").unfinished == []


def test_a_damaged_run_does_not_count_as_finished_or_stop_the_plan(tmp_path):
    make_run(tmp_path / "out", score=1.0).config_path.write_text("{")
    make_run(tmp_path / "out", seed=1, score=1.0).evaluation_path.write_text("")
    make_run(tmp_path / "out", seed=2, score=0.0)
    assert [key.seed for key in plan_of(tmp_path, seeds=[0, 1, 2]).unfinished] == [0, 1]


def test_only_a_folder_can_hold_a_study(tmp_path):
    study, run = load_study("quick"), make_run(tmp_path, score=1.0)
    for out, message in [
        (run.path, "single run"),
        (run.config_path / "x", "not a folder"),
        (Path("s3://b/x"), "bucket"),
    ]:
        with pytest.raises(InputError, match=message):
            make_plan(study, out, Shard())


def test_a_dry_run_shows_the_plan_and_writes_nothing(tmp_path):
    done = cli_here("study", "table1", "--dry-run", "--jobs", 2, "--shard", "2/10", "--device", "cpu", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "7 algorithms x 26 games x 5 seeds = 910 runs" in done.stdout
    assert "has 91 runs: 0 finished, 91 to do" in done.stdout
    assert "memory" in done.stdout.lower() and "disk" in done.stdout.lower()
    assert list(tmp_path.iterdir()) == []


def test_the_hours_follow_from_the_speeds(tmp_path):
    make_run(tmp_path / "out", seed=1, state="stopped", checkpoint_step=51_600)
    plan = plan_of(tmp_path, seeds=[0, 1, 2])
    speeds = {"dqn": Speed(startup_seconds=5, training_steps_per_second=10, playing_steps_per_second=100)}
    one_run = 5 + 98_400 / 10 + (1_600 + 125_000 + 10 * 2_500) / 100
    assert study_seconds(plan, speeds, Packing([None] * 2)) == pytest.approx((3 * one_run - 50_000 / 10) / 2)
    assert study_seconds(plan, speeds, Packing([None] * 3)) == pytest.approx(one_run)
    assert study_seconds(plan, speeds, Packing([None], stack_size=3)) == pytest.approx(one_run)


def warnings_of(plan):
    return [line for line in plan.check_environments() if line.startswith("Warning")]


def test_a_warning_names_its_series_and_a_value_that_ends_it(tmp_path):
    rest = 'steps = 2500\n[variants.fits]\nalgorithm = "dqn"\nset = { epsilon_decay_steps = 900 }'
    [warning] = warnings_of(plan_of(tmp_path, ["dqn", "c51"], ["catch"], rest=rest))
    assert warning.startswith("Warning: for dqn and c51, the run ends at epsilon") and "to 900 or less" in warning


def test_quick_warns_about_its_settings_only_once_it_is_edited(tmp_path):
    quick = load_study("quick")
    assert warnings_of(make_plan(quick, tmp_path / "out", Shard())) == []
    (edited := tmp_path / "quick.toml").write_text(quick.text.replace("seeds = [0, 1]", "seeds = [0]"))
    assert len(warnings_of(make_plan(load_study(str(edited)), tmp_path / "out", Shard()))) == 2


def test_a_plan_counts_variants_and_budgets_as_series(tmp_path):
    with_variant = plan_of(tmp_path, rest='[variants.v]\nalgorithm = "dqn"')
    assert "2 series x 1 game x 1 seed = 2 runs" in summary.headline(with_variant)
    assert summary.budget_lines(plan_of(tmp_path, rest="steps = [5000, 9000]"))[-1].endswith("they will have 2.")


def test_the_memory_example_has_no_warning(tmp_path):
    assert warnings_of(make_plan(load_study(str(ROOT / "examples/memory-chain.toml")), tmp_path, Shard())) == []
