"""A study's `[analysis]`: what is refused, what is stored, and how its looks add seeds."""

import json
import re
import shlex

import psutil
import pytest

import fewframes
from fewframes.config.errors import InputError
from fewframes.dashboard.follow import open_watcher
from fewframes.dashboard.verdicts import verdict_rows
from fewframes.host.machine import Machine
from fewframes.runs.folder import RunFolder
from fewframes.runs.outcome import RunOutcome
from fewframes.runs.stored_analysis import stored_analyses
from fewframes.runs.study_folder import StudyFolder
from fewframes.scores.planned_runs import missing_runs
from fewframes.study import slurm, summary
from fewframes.study.file import load_study
from fewframes.study.looking import take_due_looks
from fewframes.study.packing import pack, with_steady_cores
from fewframes.study.plan import Shard, make_plan
from tests.study.support import files_of, make_run, started, write_staged_study
from tests.support import alive, cli_here, wait_for

STUDY = 'algorithms = ["dqn", "dueling", "c51"]\ngames = ["pong", "boxing"]\n'
LOOKS = 'compare = [["dueling", "dqn"], ["dueling", "c51"]]\nlooks = [3, 5, 8]\n'
# dqn is far behind. c51 is as good as dueling, and too noisy for a verdict.
MEANS, NOISE = {"dqn": -15, "dueling": 10, "c51": 10}, {"dqn": 0.1, "dueling": 0.1, "c51": 6}


def plan_of(tmp_path, analysis=LOOKS, top="", shard="1/1"):
    (file := tmp_path / "study.toml").write_text(STUDY + top + ("" if analysis is None else f"[analysis]\n{analysis}"))
    return make_plan(load_study(str(file), tmp_path / "out"), tmp_path / "out", Shard.parse(shard))


def finish(plan, keys=None):
    for series, game, seed in plan.unfinished if keys is None else keys:
        score = MEANS[series] + NOISE[series] * (-1) ** seed * (1 + seed / 10)
        make_run(plan.folder.path, series, game, seed, score=score)
    return take_due_looks(plan.again(), lambda line: None)


def begun(tmp_path, *arguments, **keywords):
    (plan := plan_of(tmp_path, *arguments, **keywords)).create_folder()
    return plan


@pytest.mark.parametrize(
    ("top", "analysis", "message"),
    [
        ("", 'compare = [["dueling", "c15"]]\nlooks = [2]', "compare: Unknown series 'c15'. Did you mean 'c51'"),
        ("steps = [9000]\n", 'compare = [["dqn@9000", "c51"]]\nlooks = [2]', "Write 'dqn' for"),
        ("[sweep]\nn_step = [1]\n", 'compare = [["dqn", "c51+n_step=1"]]\nlooks = [2]', r"mean 'dqn\+n_step=1'|Choose"),
        ('[variants.v]\nalgorithm = "dqn"\nsteps = 9000\n', 'compare = [["v", "dqn"]]\nlooks = [2]', "in common"),
        ("seeds = [0]\n", "at_steps = [12_345]", "step 12,345. The nearest evaluation is at 10,000"),
        ("seeds = [0]\n", "at_steps = [200_000]", "The longest has 100,000"),
        ("seeds = [0]\n", "at_steps = [20_000]\nlast_evaluations = 3", "dqn has 2 evaluations"),
        ("", "looks = [5, 3]", "more seeds than the one before"),
        ("seeds = [0, 1, 2]\n", "looks = [3, 5]", "has 5 seeds, but `seeds` lists 3"),
        ("[regimes.100k]\nseeds = [0, 1]\n", "looks = [2]", "every regime gets the same seeds"),
        ("", 'looks = [3]\nrank_by = "median"', "no look could decide"),
        ("", "seeds = [0]", "Move it above"),
        ("looks = [3]\n", "", r"belongs in the \[analysis\] table"),
    ],
)
def test_a_question_that_the_runs_cannot_answer_is_refused(tmp_path, top, analysis, message):
    with pytest.raises(InputError, match=message):
        plan_of(tmp_path, analysis, top)
    assert not (tmp_path / "out").exists()


def test_seeds_go_only_to_the_agents_of_open_pairs(tmp_path):
    plan = begun(tmp_path, top="seeds = [17, 16, 15, 14, 13, 12, 11, 10]\n")
    assert ({key.seed for key in plan.unfinished}, len(plan.at_most().unfinished)) == ({10, 11, 12}, 48)
    assert re.findall(r"([0-9]+) runs \(([0-9,]+)", " ".join(summary.stage_lines(plan))) == [
        ("18", "1,800,000"),
        ("48", "4,800,000"),
    ]
    assert finish(plan, plan.unfinished[1:]).stage == 1  # A look waits for every run.

    plan = finish(plan.again())
    assert {(key.series, key.seed) for key in plan.unfinished} == {(n, s) for n in ("dueling", "c51") for s in (13, 14)}
    view = open_watcher(plan.folder.path).look()
    assert (view.counts["finished"], view.counts["waiting"], view.analyses["study"].stage) == (18, 8, 2)
    screen = cli_here("tail", plan.folder.path, "--once").stdout
    assert "Stage 2 of 3" in screen and re.search(r"dueling vs c51 .* open", screen)

    plan = finish(finish(plan))
    verdicts = [(pair.b, pair.verdict, pair.seeds) for pair in plan.analysis.looks[-1].verdicts]
    assert verdicts == [("dqn", "better", 3), ("c51", "undecided", 8)]
    assert (len(plan.keys), plan.unfinished, plan.analysis.is_fixed_beforehand) == (38, [], True)
    assert open_watcher(plan.folder.path).look().is_finished
    assert not list(missing_runs([(plan.folder.run(key).path, f"out/{key}") for key in plan.keys]))

    before = files_of(plan.folder.path)
    assert "1 of 2 comparisons decided" in cli_here("study", plan.study.path, "--out", plan.folder.path).stdout
    assert files_of(plan.folder.path) == before


def test_a_series_in_no_pair_gets_only_the_first_stage(tmp_path):
    plan = begun(tmp_path, 'compare = [["dueling", "c51"]]\nlooks = [3, 5]')
    most = plan.at_most().unfinished
    assert most == plan.keys + finish(plan).unfinished and len(most) == 18 + 8


def test_a_diverged_run_is_a_result_and_a_failed_one_is_not(tmp_path):
    plan = begun(tmp_path)
    first, *others = plan.unfinished
    for kind, stage in (("failed", 1), ("diverged", 2)):
        make_run(plan.folder.path, *first, state="failed", outcome=RunOutcome(kind=kind).model_dump())
        assert finish(plan, others).stage == stage


def test_shards_share_each_stage_and_a_run_stays_in_its_shard(tmp_path):
    one, two = (begun(tmp_path, shard=shard) for shard in ("1/2", "2/2"))
    assert finish(one).stage == 1 and finish(two).stage == 2
    one.create_folder()  # A late shard does not put the first stage back.
    [grid] = one.folder.read_grids()
    assert sorted(one.again().keys + two.again().keys) == sorted(grid.run_keys()) and len(grid.run_keys()) == 26
    assert one.again().keys[:9] == one.keys


def test_submit_chains_an_array_for_each_stage_that_may_come(tmp_path):
    request = slurm.SlurmRequest(
        tasks=None, max_running=None, jobs=2, stack=None, gpus=0, retries=2, sbatch_arguments=[]
    )
    plan = begun(tmp_path)
    assert [len(array.task_ids) for array in slurm.prepare(plan, request).arrays] == [9, 6, 9]
    arrays = slurm.prepare(finish(plan), request).arrays
    assert [len(array.task_ids) for array in arrays] == [4, 6]
    assert "--dependency=afterany:7 " in shlex.join(arrays[1].command("7"))


@pytest.mark.parametrize(
    ("top", "analysis", "message"),
    [
        ("", LOOKS + "margin = 0.5", "margin: 0.1 then, 0.5 now"),
        ("", LOOKS.replace("8]", "8, 12]"), r"looks: \[3, 5, 8\] then"),
        ("seeds = [0]\n", None, "no longer has it"),
        ('[variants.v]\nalgorithm = "dqn"\n', LOOKS, "series: c51, dqn and dueling then"),
    ],
)
def test_an_edit_after_the_first_look_is_refused(tmp_path, top, analysis, message):
    finish(begun(tmp_path))
    before = files_of(tmp_path / "out")
    plan_of(tmp_path, LOOKS + 'margin = 0.1\nrank_by = "iqm"')  # The same plan, in other words.
    with pytest.raises(InputError, match=message):
        plan_of(tmp_path, analysis, top)
    assert files_of(tmp_path / "out") == before


def renamed(tmp_path, text):
    (file := tmp_path / "renamed.toml").write_text(text)
    return make_plan(load_study(str(file), tmp_path / "out"), tmp_path / "out", Shard.parse("1/1"))


def test_another_name_for_the_file_is_no_way_to_edit_its_analysis(tmp_path):
    plan = begun(tmp_path)
    for edited in (LOOKS + "margin = 0.5", 'compare = [["dqn", "c51"]]\nlooks = [3]'):
        with pytest.raises(InputError, match=r"(?s)'study' has fixed another.*study\.json"):
            renamed(tmp_path, f"{STUDY}[analysis]\n{edited}")
    looked = finish(plan).analysis
    assert renamed(tmp_path, f"{STUDY}[analysis]\n{LOOKS}").analysis == looked
    beside = renamed(tmp_path, STUDY.replace("c51", "iqn") + '[analysis]\ncompare = [["iqn", "dqn"]]\nlooks = [3]')
    assert not beside.analysis.is_fixed_beforehand


def test_a_look_says_why_it_has_no_bounds_and_rounds_those_that_it_has_outwards(tmp_path):
    plan = begun(tmp_path)
    for key in plan.unfinished:
        make_run(plan.folder.path, *key, score=0.1 if key.game == "boxing" else -20.7)
    said = []
    analysis = take_due_looks(plan.again(), said.append).analysis
    assert [pair.why_untested for pair in analysis.looks[0].verdicts] == ["no_spread"] * 2
    assert "2 comparisons cannot be tested" in said[0] and "--rank-by improvement" in said[0]
    analysis.looks[0].verdicts[0] = analysis.looks[0].verdicts[0].model_copy(update={"low": -0.111, "high": 0.471})
    assert verdict_rows(analysis)[1][-1] == "0.00 (-0.12 to 0.48)"


def test_an_analysis_is_fixed_beforehand_only_if_no_score_came_before_it(tmp_path):
    def is_fixed(analysis, top="seeds = [0, 1]\n"):
        return stored_analyses(begun(tmp_path, analysis, top).folder)["study"].is_fixed_beforehand

    assert is_fixed("margin = 0.2") and is_fixed("margin = 0.3")
    make_run(tmp_path / "out", score=1.0)
    assert is_fixed("margin = 0.3")
    assert not is_fixed("margin = 0.2") and not is_fixed("margin = 0.3")
    assert stored_analyses(begun(tmp_path, None, "seeds = [0]\n").folder) == {}
    assert not is_fixed("margin = 0.3")


def test_without_looks_more_seeds_are_taken_but_not_passed_off_as_planned(tmp_path):
    ended = finish(begun(tmp_path, "", "seeds = [0, 1]\n")).analysis
    assert ended.is_concluded and ended.is_fixed_beforehand and len(ended.looks[0].verdicts) == 3
    more = plan_of(tmp_path, "", "seeds = [0, 1, 2]\n")
    assert (len(more.unfinished), more.analysis.looks, more.analysis.is_fixed_beforehand) == (6, [], False)


def results(out):
    rows = {
        str(path.parent.relative_to(out)): RunFolder(path.parent).evaluation_rows()
        for path in out.glob("*/*/*/config.json")
    }
    return rows, stored_analyses(StudyFolder(out))["study"]


@pytest.mark.slow
def test_a_study_killed_within_and_between_stages_ends_as_an_undisturbed_one(tmp_path):
    file, calm, killed = write_staged_study(tmp_path), tmp_path / "calm", tmp_path / "killed"
    assert len(fewframes.run_study(file, calm, stack=6, quiet=True).runs) == 8

    def kill_when(has_happened):
        with started("study", file, "--out", killed, "--stack", 6) as study:
            wait_for(lambda: study.poll() is not None or has_happened(), "the moment to kill it")
            assert study.poll() is None, study.stdout.read()
            processes = psutil.Process(study.pid).children(recursive=True)
        wait_for(lambda: not any(map(alive, processes)), "the runs to die with the study")

    record = killed / ".study/analyses/study.json"
    kill_when(lambda: any(killed.glob("*/*/*/checkpoints/[0-9]*")))
    assert json.loads(record.read_text())["looks"] == []
    kill_when(lambda: json.loads(record.read_text())["looks"])
    assert len(json.loads(record.read_text())["looks"]) == 1
    with started("study", file, "--out", killed, "--stack", 6) as study:
        output = study.stdout.read()
        assert study.wait() == 0, output
    assert results(killed) == results(calm)
    assert re.search(r"dqn vs guesser .* better", output), output


def test_a_run_that_a_kill_left_over_gets_no_more_cores_than_the_others_had(tmp_path):
    plan, machine = plan_of(tmp_path), Machine(tuple(range(8)), 8, 10**12, "cpu", (), 0)
    series = plan.unfinished_series()
    for left, widths in ((plan.keys, [2, 2, 2]), (plan.keys[:1], [2])):
        packing = with_steady_cores(pack(machine, series, left, 3, None), machine, series, len(plan.keys), 3)
        assert [len(slot.core_ids) for slot in packing.slots] == widths


def test_a_look_that_later_runs_have_outdated_is_not_shown(tmp_path):
    plan = begun(tmp_path, 'compare = [["dueling", "c51"]]\nlooks = [3, 5]')
    finish(finish(plan))
    (plan.folder.analyses / "study.json").unlink()
    dry_run = cli_here("study", plan.study.path, "--out", plan.folder.path, "--dry-run").stdout
    assert "not a dry run" in dry_run and "same command" not in dry_run
    said = []
    assert take_due_looks(plan.again(), said.append).analysis.is_concluded and said == []


def test_the_headline_joins_the_stages_of_the_same_series(tmp_path):
    plan = finish(begun(tmp_path, 'compare = [["dueling", "c51"], ["dueling", "dqn"]]\nlooks = [3, 5, 8]'))
    joined = "3 algorithms x 2 games x 3 seeds + 2 algorithms x 2 games x 5 seeds = 38 runs"
    assert joined in summary.headline(finish(plan))


def test_a_second_study_is_not_told_to_put_anything_back(tmp_path):
    plan = begun(tmp_path)
    (second := tmp_path / "second.toml").write_text(plan.study.text + "margin = 0.5")
    with pytest.raises(InputError, match="Use that study's"):
        make_plan(load_study(str(second), plan.folder.path), plan.folder.path, Shard())
