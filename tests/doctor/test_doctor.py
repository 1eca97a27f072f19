"""Each check is made to fail. Where it can be, the fault is a real one, planted in the check's own processes."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fewframes.doctor.check_names import SKIPPABLE
from fewframes.doctor.command import conclusion, describe_check
from fewframes.doctor.examination import allowance, examine, not_needed_by
from fewframes.doctor.speed import Timings, find_limit
from fewframes.host.findings import Check, read_findings
from fewframes.study.file import load_study
from tests.study.support import write_study
from tests.support import ROOT, cli, cli_here

# The kernel's answer in a container.
REFUSED_NAMESPACE = """
import ctypes
ctypes.CDLL.unshare = lambda self, flags: (ctypes.set_errno(1), -1)[1]
"""


def examine_only(name):
    return examine("cpu", set(SKIPPABLE) - {name}, 3600, lambda findings: None, is_brief=True)


def failure_of(name):
    findings = examine_only(name)
    [failed] = [check for check in findings.checks if check.status == "failed"]
    assert (findings.ok, failed.name) == (False, name)
    assert "Remedy: " in describe_check(failed) and f"1 check failed: {name}" in conclusion(findings, None)
    return failed.detail


def broken_import(module):
    return f"import sys; sys.modules[{module!r}] = None"


@pytest.mark.slow
def test_a_missing_device_is_a_failed_check_and_bad_input_is_not():
    done = cli("doctor", "--device", "gpu", "--json", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    findings = json.loads(done.stdout)
    [check] = findings["checks"]
    assert (done.returncode, findings["ok"], check["name"], check["status"]) == (1, False, "device", "failed")
    assert check["remedy"]
    bad_flags = (["--device", "npu"], ["--skip", "speed"], ["--study", "tabel1"])
    assert [cli_here("doctor", *flags).returncode for flags in bad_flags] == [2, 2, 2]


@pytest.mark.slow
def test_updates_that_cannot_run_fail_with_their_error(plant):
    plant(broken_import("jaxlib"))
    assert "jaxlib" in failure_of("updates")


@pytest.mark.launchpad
def test_a_broken_launchpad_fails(plant):
    plant(broken_import("launchpad"))
    assert "launcher node failed" in failure_of("launchpad")


@pytest.mark.slow
@pytest.mark.launchpad
def test_a_refused_namespace_fails_only_a_study_that_names_launchpad(plant, tmp_path):
    plant(REFUSED_NAMESPACE)
    findings = examine_only("launchpad")
    [check] = [check for check in findings.checks if check.name == "launchpad"]
    assert (findings.ok, check.status) == (True, "skipped") and "namespace" in check.detail

    for rest, status in [("", 0), ("[set]\nactors = 2", 1)]:
        study = write_study(tmp_path, games=["catch"], rest=rest)
        done = cli("doctor", "--study", study, "--skip", "updates", "--json")
        failed = [check["name"] for check in json.loads(done.stdout)["checks"] if check["status"] == "failed"]
        assert (done.returncode, failed) == (status, ["launchpad"] * status)


@pytest.mark.parametrize(
    ("games", "settings", "needed"),
    [
        (["CartPole-v1"], "", {"updates"}),
        (["catch", "pong"], "", {"updates", "emulators"}),
        (["catch"], "deterministic = true", {"updates", "repeatability"}),
        (["catch"], 'runtime = "launchpad"', {"updates", "launchpad"}),
        (["catch"], 'runtime = "launchpad"\nisolate = "off"', {"updates"}),
    ],
)
def test_a_study_is_checked_for_only_what_it_needs(tmp_path, games, settings, needed):
    study = load_study(str(write_study(tmp_path, games=games, rest=f"[set]\n{settings}")))
    assert set(SKIPPABLE) - set(not_needed_by(study)) == needed


@pytest.mark.slow
def test_a_broken_emulator_fails(plant):
    plant(broken_import("ale_py._ale_py"))
    assert "ALE did not run" in failure_of("emulators")


@pytest.mark.slow
def test_a_stack_whose_learner_dies_fails_the_feeding(plant):
    plant(broken_import("fewframes.launch.stacked.learner"))
    assert "learner was killed or crashed" in failure_of("feeding")


@pytest.mark.slow
def test_runs_that_cannot_train_fail_the_stacks(plant):
    plant(broken_import("jaxlib"))
    assert "could not be measured" in failure_of("stacks")


def test_the_limit_is_the_bound_that_training_comes_near():
    limits = [find_limit(emulators=20_000, feeding=10_000, training=rate) for rate in (15_000, 9_000, 3_000)]
    assert limits == ["emulators", "feeding", "updates"]


def test_a_check_that_hangs_leaves_time_for_the_others_and_the_last_gets_all_that_is_left():
    seconds_left, to_do = 540, list(SKIPPABLE)
    while to_do:
        seconds = allowance(to_do[0], to_do, seconds_left)
        assert seconds > 0
        seconds_left, to_do = seconds_left - seconds, to_do[1:]
    assert seconds_left == pytest.approx(0)


@pytest.mark.slow
def test_a_hung_check_is_ended_with_its_tracebacks_and_the_next_goes_on(monkeypatch, tmp_path):
    out, children, seen_by_the_next = tmp_path / "new/doctor.json", [], []

    def hang(timings):
        program = "import time; print(flush=True); time.sleep(1000)"
        with (timings._visit.scratch / "child.log").open("wb") as log:
            arguments = [sys.executable, "-X", "faulthandler", "-c", program]
            children.append(subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=log))
        children[0].stdout.readline()
        signal.setitimer(signal.ITIMER_REAL, 0.01)  # Its time is up, however busy the machine is.
        children[0].communicate()

    def have_a_bug(timings):
        seen_by_the_next.append(read_findings(out))
        return 1 / 0

    monkeypatch.setattr(Timings, "check_emulators", hang)
    monkeypatch.setattr(Timings, "check_stacks", have_a_bug)
    monkeypatch.setattr(Timings, "check_feeding", lambda timings: "Fine.")
    skipped = set(SKIPPABLE) - {"emulators", "stacks", "feeding"}
    done = cli_here("doctor", "--device", "cpu", "--out", out, *(f"--skip={name}" for name in skipped))
    checks = {check.name: check for check in read_findings(out).checks if check.name not in skipped}
    assert [check.status for check in checks.values()] == ["passed", "unfinished", "failed", "passed"]
    assert (done.returncode, children[0].poll()) == (1, -signal.SIGABRT)
    assert 'File "<string>"' in checks["emulators"].log and "ZeroDivisionError" in checks["stacks"].log
    assert checks["emulators"] in seen_by_the_next[0].checks and not seen_by_the_next[0].ok


def test_out_replaces_no_file_but_the_doctors_own(tmp_path):
    (notes := tmp_path / "notes.json").write_text("{}")
    refused = [cli_here("doctor", "--out", out).returncode for out in (notes, tmp_path, notes / "below.json")]
    assert (refused, notes.read_text()) == ([2, 2, 2], "{}")


@pytest.mark.slow
def test_this_machine_passes_and_gets_its_limit_and_hours(tmp_path, unoptimized):
    # Optimized, its 33 uncached updates would take CI past its limit.
    done = cli("doctor", "--device", "cpu", "--json", "--brief", "--minutes", 60, cwd=tmp_path)
    findings = json.loads(done.stdout)
    assert (done.returncode, findings["ok"], findings["limit"]) == (0, True, "updates"), done.stderr
    may_be_skipped = "forms", "mixed-stack", "launchpad"  # The first two are for a device that stacks.
    assert {check["status"] for check in findings["checks"] if check["name"] not in may_be_skipped} == {"passed"}
    checked = {agent["name"] for agent in findings["agents"]}
    assert checked == {"dqn", "dueling", "c51", "qr-dqn", "iqn", "spr", "efficientzero", "simple", "carry"}
    assert [stack["size"] for stack in findings["stacks"]] == [1, 2, 4]
    # Four of Table 1's seven agents train at Dueling's pace, and IQN is slower still.
    at_duelings_pace = 910 * 98_400 / findings["stacks"][0]["steps_per_second"] / 3600
    assert at_duelings_pace * 4 / 7 < findings["table1_hours"]
    assert not list(tmp_path.iterdir())

    [file] = Path(os.environ["XDG_CACHE_HOME"]).glob("fewframes/*/doctor.json")
    assert json.loads(file.read_text()) == findings
    planned = re.search(r"about ([0-9,.]+) hours", cli_here("study", "table1", "--machine", file, cwd=tmp_path).stdout)
    assert float(planned[1].replace(",", "")) == pytest.approx(findings["table1_hours"], abs=0.6)


def test_the_conclusion_tells_a_fault_from_an_optional_timing():
    findings = read_findings(ROOT / "tests/fixtures/doctor/format-1.json")
    findings.table1_hours, findings.checks = 4089.3, [Check(name="more-stacks", status="unfinished", detail="")]
    said = conclusion(findings, None)
    assert said.startswith("No check failed.\nTime ran out for more-stacks.") and "about 4,100 hours" in said
    findings.checks.append(Check(name="updates", status="unfinished", detail=""))
    assert conclusion(findings, None).startswith(
        "1 check did not end in time, so this machine has not passed: updates."
    )


def test_a_cpu_skips_the_mixed_stack_because_it_does_not_stack():
    [check] = [check for check in examine_only("mixed-stack").checks if check.name == "mixed-stack"]
    assert check.status == "skipped" and "does not stack" in check.detail


def test_the_help_lists_the_checks_that_can_be_skipped():
    assert ",".join(SKIPPABLE) in "".join(cli_here("doctor", "--help").stdout.split())
