"""Real studies, of real processes on real games."""

import json
import os
import re
import signal

import psutil
import pytest

from fewframes.runs.folder import RunFolder
from tests.study.support import TINY, files_of, make_run, started, status_of, write_study
from tests.support import alive, cli, cli_here, wait_for

SHORT, LONGER = f"steps = 200\n{TINY}", f"steps = 600\n{TINY}"


def events(output, kind):
    return re.findall(rf"\] {kind} +([^\s:]+)", output)


def wait_for_checkpoint(run, study):
    wait_for(lambda: study.poll() is not None or any(run.glob("checkpoints/[0-9]*")), "a checkpoint")
    assert study.poll() is None, study.stdout.read()


@pytest.mark.slow
def test_a_study_killed_halfway_finishes_on_the_second_call(tmp_path):
    out = tmp_path / "out"
    file = write_study(tmp_path, games=["pong", "boxing"], rest=f"steps = 450\n{TINY}")
    first, second = out / "dqn/pong/seed-0", out / "dqn/boxing/seed-0"
    with started("study", file, "--out", out, "--jobs", 1) as study:
        wait_for_checkpoint(second, study)
        processes = psutil.Process(study.pid).children(recursive=True)
    wait_for(lambda: not any(map(alive, processes)), "the runs to die with the study")
    seen = json.loads(cli_here("tail", out, "--json").stdout)
    assert [run["state"] for run in seen["runs"]] == ["finished", "died"]
    finished_files, run_id = files_of(first), RunFolder(second).config()["run_id"]

    again = cli("study", file, "--out", out)
    assert again.returncode == 0, again.stdout + again.stderr
    assert (events(again.stdout, "started"), events(again.stdout, "resumed")) == ([], ["dqn/boxing/seed-0"])
    assert files_of(first) == finished_files
    assert (status_of(second).state, status_of(second).steps) == ("finished", 450)
    assert status_of(second).resumed_from_steps[0] >= 150
    assert RunFolder(second).config()["run_id"] == run_id

    everything = files_of(out)
    assert "2 finished, 0 to do" in cli_here("study", file, "--out", out).stdout
    assert files_of(out) == everything


@pytest.mark.slow
def test_two_shards_at_once_killed_halfway_finish_on_the_second_call(tmp_path):
    out = tmp_path / "out"
    file = write_study(tmp_path, ["dqn", "c51"], ["pong", "boxing"], rest=LONGER)
    one, two = (("study", file, "--out", out, "--jobs", 1, "--shard", shard) for shard in ("1/2", "2/2"))
    with started(*one) as first, started(*two) as second:
        wait_for_checkpoint(out / "c51/boxing/seed-0", first)
        first.kill(), second.kill()
        before = first.stdout.read() + second.stdout.read()
    runs = [out / name / game / "seed-0" for name in ("dqn", "c51") for game in ("pong", "boxing")]
    wait_for(lambda: not any(status_of(run).is_live() for run in runs), "the runs to die")
    finished = {run: files_of(run) for run in runs if status_of(run).state == "finished"}
    assert 1 <= len(finished) < 4

    with started(*one) as first, started(*two) as second:
        after = first.stdout.read() + second.stdout.read()
        assert (first.wait(), second.wait()) == (0, 0), after
    assert sorted(events(before + after, "finished")) == sorted(str(run.relative_to(out)) for run in runs)
    assert {run: files_of(run) for run in finished} == finished
    assert all(len(RunFolder(run).evaluation_rows()) == 1 for run in runs)
    assert any(status_of(run).resumed_from_steps for run in runs)


@pytest.mark.slow
def test_two_calls_for_the_same_runs_share_them(tmp_path):
    call = ("study", write_study(tmp_path, seeds=[0, 1, 2], rest=SHORT), "--out", tmp_path / "out", "--jobs", 1)
    with started(*call) as first, started(*call) as second:
        outputs = [first.stdout.read(), second.stdout.read()]
        assert (first.wait(), second.wait()) == (0, 0), outputs
    assert sorted(events("".join(outputs), "(?:started|resumed)")) == [f"dqn/pong/seed-{seed}" for seed in range(3)]
    assert all("3 of 3 runs finished" in output for output in outputs)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_runs_are_pinned_apart_and_ctrl_c_checkpoints_them_all(tmp_path):
    out = tmp_path / "out"
    endless = "steps = 1e6\n" + TINY.replace("checkpoint_every_steps = 150", "checkpoint_every_steps = 0")
    runs = [out / f"dqn/pong/seed-{seed}" for seed in range(3)]
    with started("study", write_study(tmp_path, seeds=range(3), rest=endless), "--out", out, "--jobs", 2) as study:
        wait_for(lambda: all(status_of(run).updates for run in runs[:2]) or study.poll() is not None, "training")
        cores = [os.sched_getaffinity(status_of(run).owner.pid) for run in runs[:2]]
        study.send_signal(signal.SIGINT)
        output = study.stdout.read()
        assert study.wait() == 130, output
    assert not cores[0] & cores[1] and cores[0] | cores[1] == os.sched_getaffinity(0)
    for status in map(status_of, runs[:2]):
        assert (status.state, status.checkpoint_step) == ("stopped", status.steps)
    assert not runs[2].exists()


@pytest.mark.slow
def test_a_study_gives_the_same_bits_as_train(tmp_path):
    variant = '[variants.three]\nalgorithm = "c51"\nregime = "100k-der"\nset = {n_step = 3, sticky_actions = true}'
    write_study(tmp_path, [], ["boxing"], [7], rest=f"{SHORT}\n{variant}")
    # What lies where the user works must not be what the runs import.
    (tmp_path / "jax.py").write_text("raise SystemExit(9)")
    assert cli("study", "study.toml", cwd=tmp_path).returncode == 0
    settings = [f"--set={line.replace(' ', '').replace(chr(34), '')}" for line in TINY.splitlines() if "=" in line]
    settings += ["--set=n_step=3", "--set=sticky_actions=true"]
    flags = ["--regime=100k-der", "--seed=7", "--steps=200", "--runtime=embedded"]
    assert cli("train", "c51", "boxing", *flags, *settings, "--out", tmp_path / "alone").returncode == 0
    in_study, alone = RunFolder(tmp_path / "runs/study/three/boxing/seed-7"), RunFolder(tmp_path / "alone")
    assert in_study.status().params_sha256 == alone.status().params_sha256
    assert in_study.evaluation_rows()[-1]["returns"] == alone.evaluation_rows()[-1]["returns"]
    assert in_study.config()["variant"] == "three"


# Ends every slot's process that loads it, as the system does when memory runs out.
DOOMED = """\
import os, sys
from fewframes import Algorithm
ALGORITHMS = [Algorithm("doomed", base="dqn")]
if "slot_process" in sys.argv[0]:
    os.kill(os.getpid(), 9)
"""


@pytest.mark.slow
def test_failed_runs_stop_no_other_and_are_listed_with_their_reasons(tmp_path):
    (tmp_path / "doomed.py").write_text(DOOMED)
    out, notes = tmp_path / "out", tmp_path / "out/c51/pong/seed-0/notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    file = write_study(tmp_path, ["doomed", "c51", "dqn"], rest=f'plugins = ["doomed.py"]\n{SHORT}')
    done = cli("study", file, "--out", out, "--jobs", 1, "--retries", 1)
    assert done.returncode == 1, done.stdout + done.stderr
    assert events(done.stdout, "started") == [f"{name}/pong/seed-0" for name in ("doomed", "doomed", "c51", "dqn")]
    listed = done.stdout.partition("1 of 3 runs finished. 2 failed:")[2]
    assert re.search(r"doomed/pong/seed-0\n +Killed by SIGKILL", listed)
    assert re.search(r"c51/pong/seed-0\n .*notes.txt", listed)
    assert list(notes.parent.iterdir()) == [notes]
    seen = json.loads(cli_here("tail", out, "--json").stdout)["runs"]
    assert [run["state"] for run in seen] == ["failed", "failed", "finished"]
    assert "SIGKILL" in seen[0]["reason"]


def test_a_plugin_that_is_edited_during_the_study_is_not_run(tmp_path):
    (tmp_path / "edited.py").write_text(
        DOOMED.replace('if "slot_process" in sys.argv[0]:', 'open(__file__, "a").write("#")\nif 0:')
    )
    done = cli("study", write_study(tmp_path, ["doomed"], rest='plugins = ["edited.py"]'), "--out", tmp_path / "out")
    assert done.returncode == 1
    assert "has changed since the study started" in done.stdout and not events(done.stdout, "started")


@pytest.mark.slow
@pytest.mark.launchpad
def test_a_study_can_use_launchpad(tmp_path):
    done = cli("study", write_study(tmp_path, rest=f"actors = 2\n{SHORT}"), "--out", tmp_path / "out")
    assert done.returncode == 0, done.stdout
    run = RunFolder(tmp_path / "out/dqn/pong/seed-0")
    assert (run.settings().runtime, run.settings().actors, run.status().updates) == ("launchpad", 2, 100)


@pytest.mark.slow
def test_measuring_gives_hours_and_leaves_nothing(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    file = write_study(tmp_path, rest=f"steps = 1e6\n{TINY}")
    done = cli("study", file, "--dry-run", "--measure", cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)})
    assert done.returncode == 0, done.stderr
    rate = float(re.search(r"\ndqn +([0-9,.]+) +[0-9,]+ ", done.stdout)[1].replace(",", ""))
    hours = float(re.search(r"about ([0-9,.]+) hours", done.stdout)[1].replace(",", ""))
    assert hours == pytest.approx(1e6 / rate / 3600, abs=0.1, rel=0.05)
    assert sorted(tmp_path.rglob("*")) == [scratch, file]


@pytest.mark.slow
def test_a_run_without_a_checkpoint_is_said_to_resume_from_step_0_and_a_warning_comes_once(tmp_path):
    make_run(tmp_path / "out", game="catch", state="stopped", steps=0)
    done = cli("study", write_study(tmp_path, games=["catch"], rest=SHORT), "--out", tmp_path / "out")
    assert "resumed  dqn/catch/seed-0: from step 0, since it had no checkpoint" in done.stdout, done.stdout
    assert (done.returncode, done.stdout.count("ends at epsilon")) == (0, 1)
