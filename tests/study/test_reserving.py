"""Two studies in one folder, and a study whose folder is taken from it."""

import os
import shutil
import signal
import subprocess

import psutil
import pytest

from fewframes.config.errors import InputError
from fewframes.host.machine import Machine
from fewframes.runs.folder import RunFolder
from fewframes.runs.record import read_run
from fewframes.study.file import load_study
from fewframes.study.packing import pack
from fewframes.study.plan import Shard, make_plan
from fewframes.study.reserving import reserved
from fewframes.study.runner import Runner
from tests.study.support import TINY, files_of, make_run, status_of, write_study
from tests.support import alive, command, wait_for


def plan_of(folder, name="study", **entries):
    return make_plan(load_study(str(write_study(folder, name=name, **entries))), folder / "out", Shard())


def test_a_live_study_keeps_out_other_settings_for_its_series_before_any_run_has_begun(tmp_path):
    first, other = plan_of(tmp_path), plan_of(tmp_path, "other", seeds=[1], rest="[set]\nn_step = 7")
    with reserved(first):
        with pytest.raises(InputError, match=r"Another study.* dqn(?s:.*)n_step: \d+ there, 7 now"), reserved(other):
            pass
        assert [path.stem for path in first.folder.grids.iterdir()] == ["study"]
        with reserved(plan_of(tmp_path, "more", algorithms=["dqn", "c51"], games=["boxing"], seeds=[5])):
            pass
    with reserved(other):
        make_run(tmp_path / "out", seed=1, score=1.0, overrides={"n_step": 7})
    with pytest.raises(InputError, match="n_step: 7 there"), reserved(first):  # It was planned before that run.
        pass


def test_a_run_that_has_saved_nothing_does_not_bind_its_series(tmp_path):
    make_run(tmp_path / "out", overrides={"n_step": 7}, state="failed")
    assert len(plan_of(tmp_path).unfinished) == 1
    make_run(tmp_path / "out", overrides={"n_step": 7}, state="failed", checkpoint_step=5000)
    with pytest.raises(InputError, match="n_step: 7 there"):
        plan_of(tmp_path)


def test_a_run_that_has_diverged_is_not_started_again(tmp_path):
    reason = "The embedded node failed. DivergedError: A priority is not finite at update 7."
    before = files_of(make_run(tmp_path / "out", state="failed", reason=reason).path)
    plan = plan_of(tmp_path)
    with reserved(plan) as records:
        packing = pack(Machine.here("cpu"), plan.unfinished_series(), plan.unfinished[:1], 1, 1)
        [failure] = Runner(plan, records, packing, 2, print).run().failures.values()
    assert "It diverged" in failure and "not tried again" in failure
    assert files_of(tmp_path / "out/dqn") == before


@pytest.mark.slow
def test_ctrl_z_pauses_a_stack_and_the_study_then_leaves_a_reused_path_alone(tmp_path):
    out, file = tmp_path / "out", write_study(tmp_path, games=["catch"], seeds=range(3), rest=f"steps = 1e6\n{TINY}")
    runs = [RunFolder(out / f"dqn/catch/seed-{seed}") for seed in range(2)]
    call = command("study", file, "--out", out, "--stack", 2, "--jobs", 1)

    def suspend():
        study.send_signal(signal.SIGTSTP)
        wait_for(lambda: psutil.Process(study.pid).status() == psutil.STATUS_STOPPED, "the study to stop")
        wait_for(lambda: all(read_run(run).verdict.condition == "paused" for run in runs), "the runs to pause")

    # With a process group of its own, as a shell's job has.
    with subprocess.Popen(call, stderr=subprocess.PIPE, text=True, preexec_fn=os.setpgrp) as study:
        try:
            wait_for(lambda: all(status_of(run.path).updates for run in runs), "training")
            suspend()
            steps = status_of(runs[0].path).steps
            study.send_signal(signal.SIGCONT)
            wait_for(lambda: status_of(runs[0].path).steps > steps + 500, "the runs to go on")
            suspend()
            processes = psutil.Process(study.pid).children(recursive=True)
            wait_for(lambda: shutil.rmtree(out, ignore_errors=True) or not out.exists(), "the folder to go")
            with reserved(plan_of(tmp_path, games=["catch"])):
                before = files_of(out)
                study.send_signal(signal.SIGCONT)
                assert "was deleted or replaced" in study.communicate()[1] and study.returncode == 1
                wait_for(lambda: not any(map(alive, processes)), "its processes to go")
                assert files_of(out) == before
        finally:
            study.kill()
