"""Weights & Biases, with the real client, offline or against a server of the tests' own."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
from wandb.proto.wandb_internal_pb2 import Record
from wandb.sdk.internal.datastore import DataStore

import fewframes
from fewframes.launch.tracking import tracker
from fewframes.launch.tracking.history import extend_history
from fewframes.runs.files import write_json, write_rows
from fewframes.runs.folder import RunFolder
from fewframes.runs.record import read_run
from fewframes.study.file import load_study
from tests.launch.wandb_server import WandbServer
from tests.study.support import TINY as TINY_STUDY
from tests.study.support import evaluation_row, make_run, write_study
from tests.support import TINY, wait_for


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path_factory):
    """The client is offline until a test says otherwise, and can reach nothing but this."""
    home = str(tmp_path_factory.mktemp("wandb"))
    with WandbServer() as server:
        variables = {"MODE": "offline", "ERROR_REPORTING": "false", "BASE_URL": server.url, "API_KEY": "0" * 40}
        for name, value in (variables | dict.fromkeys(("CACHE_DIR", "CONFIG_DIR", "DATA_DIR"), home)).items():
            monkeypatch.setenv(f"WANDB_{name}", value)
        for name, value in {"http_proxy": server.url, "https_proxy": server.url, "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        yield server
        server.shutdown()
    assert server.strays == []


def logged(path):
    """What the client stored for a run: its openings, its rows and its summary."""
    openings, rows, summary = [], [], {}
    for file in sorted(path.glob("wandb/offline-run-*/*.wandb")):
        store = DataStore()
        store.open_for_scan(str(file))
        for record in map(Record.FromString, iter(store.scan_data, None)):
            if record.HasField("run"):
                openings.append(record.run)
            if record.HasField("history"):
                rows.append(values(record.history.item))
            summary |= values(record.summary.update)
    return openings, rows, summary


def values(items):
    return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}


def curve(rows, key):
    return [(row["step"], row[key]) for row in rows if key in row]


@pytest.mark.launchpad
@pytest.mark.slow
def test_a_resumed_run_in_a_private_network_continues_its_own_record(tmp_path):
    arguments = {"out": tmp_path, "wandb": "team/ideas", "runtime": "launchpad", "quiet": True, **TINY, "steps": 900}
    assert not fewframes.train("dqn", "catch", **arguments, on_evaluation=lambda row: row["step"] >= 100).finished
    assert "final_score" not in logged(tmp_path)[2]
    result, folder = fewframes.train("dqn", "catch", **arguments), RunFolder(tmp_path)
    openings, rows, summary = logged(tmp_path)
    [opening] = openings
    assert (opening.entity, opening.project, opening.run_id) == ("team", "ideas", folder.config()["run_id"])
    assert curve(rows, "evaluation/mean_return") == curve(folder.evaluation_rows(), "mean_return")
    assert curve(rows, "train/loss") == curve(folder.training_rows(), "loss")
    assert (summary["final_score"], summary["condition"]) == (result.mean_return, "finished")


@pytest.mark.slow
def test_a_study_from_python_is_grouped_by_series_and_sent_once(tmp_path, capsys):
    file = write_study(tmp_path, ["dqn"], ["catch"], [0, 1], f"steps = 200\n{TINY_STUDY}[sweep]\nn_step = [1, 2]")
    plan = load_study(str(file))
    for key in plan.grid.run_keys()[1:]:  # Finished earlier, without a tracker.
        series = plan.series[key.series]
        overrides = {name: value for name, value in series.overrides.items() if name != "runtime"}
        run = make_run(tmp_path / "out", *key, score=0.5, overrides=overrides, algorithm="dqn")
        run.config_path.write_text(json.dumps(run.config() | {"variant": series.variant}))
    result = fewframes.run_study(file, tmp_path / "out", wandb="ideas")
    output = capsys.readouterr().out
    assert "4 of 4 runs finished" in output and "Weights" not in output
    records = [logged(path) for path in result.runs]
    groups = [opening.run_group for [opening], _, _ in records]
    assert groups[:2] == groups[2:] and [group[:-7] for group in groups[:2]] == ["dqn+n_step=1", "dqn+n_step=2"]
    assert values(records[1][0][0].config.update)["n_step"] == 2
    finals = [RunFolder(path).evaluation_rows()[-1]["mean_return"] for path in result.runs]
    assert [summary["final_score"] for _, _, summary in records] == finals
    assert len(fewframes.load_scores(result).series) == 2

    fewframes.run_study(file, tmp_path / "out", wandb="ideas", quiet=True)
    assert [logged(path) for path in result.runs] == records
    with pytest.raises(fewframes.InputError, match=r"^Unknown device"):
        fewframes.run_study(file, tmp_path / "out", device="abacus")


# A run's rows at three moments. Its evaluations lag, and it loses step 40 when it resumes.
STAGES = [([10, 20, 30, 40], [0]), ([10, 20, 30, 45], [0, 20]), ([10, 20, 30, 45, 50], [0, 20, 50])]
ALL_ROWS = ([(step, step / 10) for step in (10, 20, 30, 40, 45, 50)], [(0, 0.0), (20, 20.0), (50, 50.0)])


def run_at_stage(study, stage, state="stopped"):
    is_final, (train_steps, evaluation_steps) = stage == len(STAGES) - 1, STAGES[stage]
    ending = {"score": 50.0} if is_final else {"state": state}
    run = make_run(study, overrides={"steps": 50, "warmup_steps": 45}, **ending)
    write_json(run.config_path, run.config() | {"run_id": "abc"})
    write_rows(run.train_path, [{"step": step, "loss": step / 10} for step in train_steps])
    write_rows(
        run.evaluation_path, [evaluation_row("pong", step, float(step), step == 50) for step in evaluation_steps]
    )
    return run


def track(run, project="ideas"):
    """Returns the warnings. A new offline record must be announced, and nothing else may be."""
    said, before = [], set(run.path.glob("wandb/offline-run-*"))
    with tracker.Tracker(project).following([run], said.append):
        pass
    if set(run.path.glob("wandb/offline-run-*")) - before:
        assert said.pop().endswith(f"wandb sync {run.path}/wandb/offline-run-*")
    return said


def sync(folders, cwd):
    if folders := sorted(folders):
        variables = os.environ | {"WANDB_MODE": "online"}
        subprocess.run([sys.executable, "-m", "wandb", "sync", *folders], cwd=cwd, env=variables, check=True)


def assert_has_every_row_once(server, project="ideas"):
    stored = server.runs[project, "abc"]
    assert tuple(sorted(curve(stored.rows, key)) for key in ("train/loss", "evaluation/mean_return")) == ALL_ROWS
    assert json.loads(stored.summary)["final_score"] == 50


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps",
    [
        "offline disabled online",
        "offline offline offline sync sync",
        "online offline online sync",
        "offline sync online offline sync online",
    ],
)
def test_every_row_arrives_once_in_any_order_of_modes(server, tmp_path, monkeypatch, steps):
    stage = 0
    for step in steps.split():
        if step == "sync":
            sync(tmp_path.glob("dqn/pong/seed-0/wandb/*run-*"), tmp_path)
        else:
            monkeypatch.setenv("WANDB_MODE", step)
            assert track(run_at_stage(tmp_path, stage)) == []
            stage = min(stage + 1, len(STAGES) - 1)
    assert_has_every_row_once(server)


@pytest.mark.slow
def test_each_project_gets_all_rows_and_keeps_its_offline_folder(server, tmp_path, monkeypatch):
    track(run_at_stage(tmp_path, 0))
    track(run := run_at_stage(tmp_path, 2), "other")
    monkeypatch.setenv("WANDB_MODE", "online")
    track(run)
    openings = server.openings
    assert (track(run), server.openings) == ([], openings)
    sync(run.path.glob("wandb/offline-run-*"), tmp_path)
    for project in ("ideas", "other"):
        assert_has_every_row_once(server, project)


@pytest.mark.slow
def test_a_choice_stored_by_the_wandb_command_holds(server, tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, "-m", "wandb", "disabled"], check=True)
    run = run_at_stage(tmp_path, 2)
    assert (track(run), server.runs, (run.path / "wandb").exists()) == ([], {}, False)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["offline", "online"])
def test_the_working_folder_is_neither_imported_from_nor_written_to(tmp_path, monkeypatch, mode):
    (work := tmp_path / "work").mkdir()
    (work / "logging.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(work)
    monkeypatch.setenv("WANDB_MODE", mode)
    assert (track(run_at_stage(tmp_path, 2)), list(work.iterdir())) == ([], [work / "logging.py"])


@pytest.mark.slow
@pytest.mark.parametrize(("request_kind", "times"), [("opening", 1), ("rows", 1), ("rows", 1000)])
def test_rows_that_the_server_refused_are_sent_again(server, tmp_path, monkeypatch, request_kind, times):
    monkeypatch.setenv("WANDB_MODE", "online")
    track(run_at_stage(tmp_path, 0))
    server.refusals[request_kind] = times
    warnings = track(run := run_at_stage(tmp_path, 2))
    assert len(warnings) == (times > 1) and server.refusals[request_kind] < times
    if warnings:
        server.refusals[request_kind] = 0
        assert track(run) == []
    assert_has_every_row_once(server)


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["tracker", "client's helper"])
def test_a_kill_in_the_middle_of_a_run_loses_and_repeats_nothing(server, tmp_path, monkeypatch, victim):
    monkeypatch.setenv("WANDB_MODE", "online")
    run, warnings, before = run_at_stage(tmp_path, 0, state="running"), [], set(psutil.Process().children())
    with tracker.Tracker("ideas").following([run], warnings.append):
        [process] = set(psutil.Process().children()) - before
        wait_for(lambda: any(stored.lines for stored in server.runs.values()), "the first rows")
        for doomed in [*process.children(), *([process] if victim == "tracker" else [])]:
            doomed.kill()
        run_at_stage(tmp_path, 2)
    assert len(warnings) == (victim == "tracker")
    if warnings:
        assert track(run) == []
    assert_has_every_row_once(server)


def test_rows_that_the_last_release_sent_keep_the_first_positions(tmp_path):
    run = run_at_stage(tmp_path, 2)
    write_json(tmp_path / "sent.json", {"ideas": {"train": 30, "evaluation": 0}})
    history = extend_history(tmp_path / "history.jsonl", read_run(run), "ideas")
    assert [row["step"] for row in history] == [0, 10, 20, 30, 20, 45, 50, 50]


def test_each_row_of_a_round_has_its_own_position(tmp_path):
    run = run_at_stage(tmp_path, 2)
    write_rows(run.train_path, [{"step": 9, "updates": n, "round_phase": "update", "loss": n} for n in (1, 2, 3)])
    history = extend_history(tmp_path / "history.jsonl", read_run(run), "ideas")
    assert [row["train/loss"] for row in history if row["step"] == 9] == [1, 2, 3]


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["hangs", "fails"])
def test_a_tracker_in_trouble_is_one_warning_and_leaves_no_process(tmp_path, monkeypatch, trouble):
    run, warnings, before = make_run(tmp_path, score=1.0), [], set(psutil.Process().children())
    if trouble == "hangs":
        monkeypatch.setattr(tracker, "LAST_UPLOAD_SECONDS", 0.2)
    else:
        (run.path / "wandb").write_text("A file in the way")
    with tracker.Tracker("ideas").following([run], warnings.append):
        [process] = set(psutil.Process().children()) - before
        if trouble == "hangs":
            os.kill(process.pid, signal.SIGSTOP)
    [warning] = warnings
    assert ("did not finish in time" if trouble == "hangs" else "FileExistsError") in warning
    assert not process.is_running()


def test_a_bad_project_or_a_missing_extra_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    with pytest.raises(fewframes.InputError, match="PROJECT or ENTITY/PROJECT"):
        fewframes.train("dqn", "catch", wandb="https://example/a", out=tmp_path / "run")
    monkeypatch.setattr(tracker, "find_spec", lambda name: None)
    with pytest.raises(fewframes.InputError, match="wandb extra"):
        fewframes.train("dqn", "catch", wandb="ideas", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
