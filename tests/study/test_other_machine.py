"""`study --machine`, and the doctor's file that it reads. The figures in the fixture are made up."""

import json
import shutil
from dataclasses import replace

import psutil
import pytest

from fewframes.config.errors import InputError
from fewframes.config.resolve import resolve
from fewframes.environments import exact_spec
from fewframes.host import devices, isolation
from fewframes.host.findings import MAX_FILE_BYTES, read_findings
from fewframes.host.machine import Machine
from fewframes.study import estimate
from fewframes.study.doctors_speeds import speed_of, was_timed
from fewframes.study.file import load_study
from fewframes.study.packing import Packing
from fewframes.study.planned_specs import ACTIONS, planned_spec
from tests.study.support import write_study
from tests.support import ROOT, cli_here

FILE = ROOT / "tests/fixtures/doctor/format-1.json"
STACK_OF_64 = Packing([None], 64, stacked=True)


def edited(tmp_path, hardware=None, **changes):
    content = json.loads(FILE.read_text()) | changes
    if hardware:
        content["hardware"] |= hardware
    (path := tmp_path / "doctor.json").write_text(json.dumps(content))
    return path


def series_of(tmp_path, algorithm, rest=""):
    return load_study(str(write_study(tmp_path, [algorithm], rest=rest))).series[algorithm]


def test_a_plan_for_another_machine_takes_nothing_from_this_one(tmp_path, monkeypatch):
    study = write_study(tmp_path, ["dueling"], seeds=range(128))
    first = cli_here("study", study, "--machine", FILE, cwd=tmp_path)
    # Two stacks in turn. A run has 98,400 training steps at 100 a second, and plays at 200, after 60 s.
    settings = resolve("dueling", "pong")
    played = settings.warmup_steps + settings.eval_steps
    played += (len(settings.evaluation_steps()) - 1) * settings.curve_eval_steps
    hours = 2 * (60 + 98_400 / 100 + played / 200) / 3600
    for figure in ("1 stack of 64", "16 cores and 1 GPU", "of 84.0 GB", "of 130.0 GB", "of 60.0 GB", "`patches`"):
        assert figure in first.stdout, first.stderr
    assert f"about {hours:.1f} hours" in first.stdout

    def refuse(*_, **__):
        raise AssertionError("This machine was asked.")

    for owner, name in [
        (Machine, "here"),
        (devices, "query_gpus"),
        (shutil, "disk_usage"),
        (psutil, "virtual_memory"),
        (estimate, "emulator_step_seconds"),
        (isolation, "python_module"),
    ]:
        monkeypatch.setattr(owner, name, refuse)
    monkeypatch.setenv("FEWFRAMES_FRAMES", "host")
    monkeypatch.setenv("FEWFRAMES_STACK_FORM", "in-turn")
    assert cli_here("study", study, "--machine", FILE, "--dry-run", cwd=tmp_path).stdout == first.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]


def test_the_other_machines_limits_are_those_that_count(tmp_path):
    def plan(file, *flags, rest=""):
        return cli_here("study", write_study(tmp_path, seeds=range(64), rest=rest), "--machine", file, *flags)

    assert "1 at a time" in plan(edited(tmp_path, {"runs_per_gpu": 1}), "--stack", 1).stdout
    assert "2.0 GB is free" in plan(edited(tmp_path, {"accelerator_bytes": 2e9}), "--stack", 64).stderr
    assert "Time: unknown" in plan(edited(tmp_path, stacks=[])).stdout
    refused = [plan(FILE, rest="[set]\nactors = 2"), plan(FILE, "--device", "cpu"), plan(FILE, "--measure")]
    assert [done.returncode for done in refused] == [2, 2, 2]


def test_an_agent_that_did_not_train_there_gets_the_extra_time_of_its_update(tmp_path):
    findings, iqn = read_findings(FILE), series_of(tmp_path, "iqn")
    # Dueling's step takes 10 ms in a stack of 64, and IQN's update takes 0.4 ms more for each run.
    assert 1 / speed_of(iqn, findings, STACK_OF_64).training_steps_per_second == pytest.approx(0.010 + 64 * 0.0004)
    assert not was_timed(findings, iqn.settings)
    findings.steps_per_second_by_head["implicit"] = 3_200.0
    assert speed_of(iqn, findings, STACK_OF_64).training_steps_per_second == pytest.approx(50)
    assert was_timed(findings, iqn.settings)


def test_a_series_whose_games_make_several_programs_goes_at_the_pace_of_the_mixed_stack(tmp_path):
    mixed = {"size": 64, "runs_at_a_time": 64, "steps_per_second": 3_200, "startup_seconds": 150}
    findings = read_findings(edited(tmp_path, mixed_stack=mixed))
    for games, expected in [(["pong", "qbert"], (60, 100)), (["pong", "alien"], (150, 50))]:
        series = load_study(str(write_study(tmp_path, ["dueling"], games))).series["dueling"]
        speed = speed_of(series, findings, STACK_OF_64)
        assert (speed.startup_seconds, speed.training_steps_per_second) == pytest.approx(expected)


def test_more_updates_and_other_sizes_of_stack_are_not_flattered(tmp_path):
    findings, dueling = read_findings(FILE), series_of(tmp_path, "dueling")
    rates = [speed_of(dueling, findings, replace(STACK_OF_64, stack_size=size)) for size in (8, 64, 128)]
    assert [speed.training_steps_per_second for speed in rates] == pytest.approx([100, 100, 50])
    assert speed_of(dueling, findings, Packing([None] * 4)).training_steps_per_second == pytest.approx(500 / 4)
    busy = series_of(tmp_path, "dueling", "[set]\nupdates_per_step = 8")
    assert 1 / speed_of(busy, findings, STACK_OF_64).training_steps_per_second == pytest.approx(8 * 64 * 0.0001)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"format_version": "1"}, "format_version '1'"),
        ({"cores": 10**9}, "cores cannot be 1000000000"),
        ({"cores": True}, "cores cannot be True"),
        ({"device": "cpu"}, "cannot go with 1 accelerators"),
        ({"playing_steps_per_second": 0}, "playing_steps_per_second cannot be 0"),
        ({"playing_steps_per_second": float("nan")}, "playing_steps_per_second cannot be nan"),
        ({"stacks": [{"size": 2}]}, "stacks.0.runs_at_a_time is missing"),
        ({"hardware": {"memory_bytes": "128 GB"}}, "hardware.memory_bytes cannot be '128 GB'"),
    ],
)
def test_a_bad_value_is_named(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        read_findings(edited(tmp_path, **changes))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (FILE.read_text()[:500], "only part of it"),
        ("[]", "not the doctor's file"),
        ("[" * 100_000, "nested too deeply"),
        (" " * MAX_FILE_BYTES + "{}", "too large"),
        ('{"cores": 8, ' + FILE.read_text()[1:], "'cores' twice"),
        (FILE.with_name("unversioned.json").read_text(), "earlier releases"),
        ('{"format_version": 1, "device": "gpu", "cores": 2, "checks": []}', "did not find the device"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, cause):
    (path := tmp_path / "doctor.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_findings(path)


def test_a_file_that_powershell_saved_opens_and_its_names_stay_text(tmp_path):
    path = edited(tmp_path, {"card": "H100\x1b[2J"})
    path.write_text(path.read_text(), encoding="utf-16")
    assert read_findings(path).hardware.card == "H100\\x1b[2J"


@pytest.mark.slow
def test_a_planned_spec_is_the_one_that_the_rom_gives():
    for settings in [*(resolve("dqn", game) for game in ACTIONS), resolve("dqn", "pong", full_action_space=True)]:
        assert planned_spec(settings) == exact_spec(settings)


def test_a_size_of_stack_that_was_not_timed_is_explained(tmp_path):
    done = cli_here("study", write_study(tmp_path, seeds=range(9)), "--machine", FILE, "--stack", 32, cwd=tmp_path)
    assert "This plan has stacks of 9 runs" in done.stdout and "with 9 runs at a time" in done.stdout
