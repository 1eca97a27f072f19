"""A study file beside the runs that its folder holds."""

import re

import pytest

import fewframes
from fewframes.config.errors import InputError
from fewframes.config.resolve import resolve
from fewframes.launch.display import Display
from fewframes.launch.resolving import resolve_run
from fewframes.launch.starting import is_finished, started_run
from fewframes.runs.files import write_json
from fewframes.runs.study_folder import RunKey
from fewframes.study.process import Assignment
from tests.study.support import make_run, write_study
from tests.study.test_plan import plan_of

PLUGIN = 'from fewframes import Algorithm\nALGORITHMS = [Algorithm("mine", base="dqn")]\n'


def request_of(plan, key):
    """What the run's own process will make of the study's arguments."""
    series, folder = plan.study.series[key.series], plan.folder
    return resolve_run(Assignment(series, key, folder.run(key), folder.log_path(key)).spec("cpu"))


def test_a_run_that_resumes_keeps_what_cannot_change_its_score_and_a_new_seed_follows_the_file(tmp_path):
    kept = {"keep_snapshots": True, "eval_every_steps": 500}
    make_run(tmp_path / "out", overrides=kept, state="stopped", checkpoint_step=10_000)
    plan = plan_of(tmp_path, seeds=[0, 1])
    resumed, new = (request_of(plan, key) for key in plan.unfinished)
    assert resumed.kept == {"keep_snapshots": (True, False), "eval_every_steps": (500, 10_000)}
    assert (is_finished(resumed), new.kept, len(plan.notices)) == (False, {}, 1)
    with pytest.raises(InputError, match="eval_every_steps: 500 there, 600 now"):
        plan_of(tmp_path, rest="[set]\neval_every_steps = 600")


@pytest.mark.parametrize("run", [{"score": 1.0}, {"state": "stopped", "checkpoint_step": 10_000}])
def test_a_value_that_was_taken_out_of_the_file_is_refused(tmp_path, run):
    make_run(tmp_path / "out", overrides={"n_step": 3}, **run)
    with pytest.raises(InputError, match="n_step: 3 there, 10 now"):
        plan_of(tmp_path)


GAME = "MinAtar/Breakout-v0"


def as_stored_by_0_1(run):
    newer = {"v_min", "scale_rewards", "observation_scale", "normalize_observations"}
    write_json(run.config_path, {key: value for key, value in run.config().items() if key not in newer})
    return run


def run_of_0_1(study, overrides, **options):
    """C51 in minatar-1m."""
    run = make_run(study, "c51", GAME, **options)
    settings = resolve("c51", GAME, regime="minatar-1m", overrides={"v_max": 100} | overrides, runtime="embedded")
    write_json(run.config_path, run.config() | settings.model_dump())
    return as_stored_by_0_1(run)


@pytest.mark.parametrize("games", [["ALE/Pong-v5"], ["Pong-v4"], ["ALE/Pong-v5", "boxing"]])
def test_a_study_that_began_before_ids_named_a_protocol_keeps_one_for_all_its_series(tmp_path, games):
    as_stored_by_0_1(make_run(tmp_path / "out", score=1.0))
    for _ in range(2):  # Before the added series has begun, and after.
        plan = plan_of(tmp_path, ["dqn", "c51"], games, [0, 1])
        assert {request_of(plan, key).settings.sticky_actions for key in plan.unfinished} == {False}
        assert len(plan.notices) == 1
        make_run(tmp_path / "out", "c51", score=1.0)


def test_a_series_that_began_under_other_defaults_keeps_them_for_every_seed_and_game(tmp_path):
    pytest.importorskip("minatar")
    begun = run_of_0_1(tmp_path / "out", {}, state="stopped", checkpoint_step=100_000)
    plan = plan_of(tmp_path, ["c51"], [GAME, "MinAtar/Asterix-v0"], [0, 1], 'regime = "minatar-1m"')
    configs = [request_of(plan, key).config for key in plan.unfinished if key.series == "c51"]
    assert [config.series_key for config in configs] == [begun.run_config().series_key] * 4
    assert not is_finished(request_of(plan, plan.unfinished[0]))
    [notice] = plan.notices
    assert "v_max=100.0" in notice


def test_an_algorithm_keeps_its_own_former_value_and_passes_it_to_no_other(tmp_path):
    run = make_run(tmp_path / "out", "dueling", state="stopped", checkpoint_step=500_000)
    settings = resolve("dueling", "pong", regime="200m", overrides={"eval_epsilon": 0.01}, runtime="embedded")
    write_json(run.config_path, run.config() | settings.model_dump())
    as_stored_by_0_1(run)
    plan = plan_of(tmp_path, ["dueling", "c51"], ["pong"], [0, 1], 'regime = "200m"')
    epsilons = [(key.series, request_of(plan, key).settings.eval_epsilon) for key in plan.unfinished]
    assert sorted(epsilons) == [("c51", 0.001)] * 2 + [("dueling", 0.01)] * 2
    with pytest.raises(InputError, match=r"eval_epsilon: 0\.01 there, 0\.001 now"):
        plan_of(tmp_path, ["dueling"], ["pong"], rest='regime = "200m"\n[set]\neval_epsilon = 0.001')


@pytest.mark.parametrize(("then", "now"), [({"v_max": 50}, ""), ({}, "v_max = 20"), ({}, "v_min = 0")])
def test_a_value_that_the_file_names_or_named_is_not_taken_for_a_former_default(tmp_path, then, now):
    pytest.importorskip("minatar")
    run_of_0_1(tmp_path / "out", then, state="stopped", checkpoint_step=100_000)
    with pytest.raises(InputError, match="other settings"):
        plan_of(tmp_path, ["c51"], [GAME], rest=f'regime = "minatar-1m"\n[set]\n{now}')


def test_new_seeds_do_not_join_a_series_on_another_release_of_the_game(tmp_path):
    run = make_run(tmp_path / "out", score=1.0)
    write_json(run.config_path, run.config() | {"environment_packages": {"ale-py": "0.1"}})
    assert len(plan_of(tmp_path, games=["pong", "boxing"]).unfinished) == 1
    with pytest.raises(InputError, match=r"Install ale-py 0\.1 again"):
        plan_of(tmp_path, seeds=[0, 1])


def test_an_ale_id_reaches_the_runs_own_process(tmp_path):
    plan = plan_of(tmp_path, games=["ALE/Pong-v5"])
    assert request_of(plan, plan.unfinished[0]).settings.sticky_actions


def test_each_remedy_for_an_edited_plugin_works(tmp_path):
    def plan(plugin="mine.py", algorithms=("mine",), rest=""):
        return plan_of(tmp_path, algorithms, ["catch"], rest=f"plugins = [{plugin!r}]\n{rest}")

    (tmp_path / "mine.py").write_text(PLUGIN)
    request = request_of(plan(), key := RunKey("mine", "catch", 0))
    with started_run(request, Display(request.settings, quiet=True)):
        (request.folder.checkpoints / "10000").mkdir(parents=True)
    (tmp_path / "mine.py").write_text(f"{PLUGIN}# A comment.\n")
    with pytest.raises(InputError) as refusal:
        plan()
    assert "--plugin" not in str(refusal.value)
    [copy] = re.findall(r"/\S+/mine\.py", str(refusal.value))
    assert plan(copy).unfinished == [key] and not is_finished(request_of(plan(copy), key))
    assert plan(algorithms=[], rest='[variants.newer]\nalgorithm = "mine"').unfinished == [key._replace(series="newer")]


@pytest.mark.parametrize(
    "wrong",
    [
        {"file": {"algorithms": ["dqn"]}},
        {"file": None},
        {"out": 3},
        {"shard": (1, 2)},
        {"wandb": True},
        {"jobs": [2]},
        {"jobs": 0},
        {"retries": -1},
    ],
)
def test_run_study_refuses_a_wrong_type(tmp_path, wrong):
    with pytest.raises(InputError):
        fewframes.run_study(**{"file": write_study(tmp_path), "out": tmp_path / "out", "quiet": True} | wrong)
    assert not (tmp_path / "out").exists()
