"""The installer's wait for apt, and the SkyPilot task's commands, against stand-ins."""

import subprocess
import sys
import textwrap

import pytest

from tests.deploy.cloud import DEPLOY, Cloud

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the pretend VM is this machine")

RECORD = 'echo "$*" >>"$CLOUD/recorded"\n'


def bash(cloud, *arguments, **variables):
    """The exit status, and the calls of the stand-ins that record theirs."""
    (recorded := cloud.folder / "recorded").touch()
    done = subprocess.run([cloud.bin / "bash", *arguments], env=cloud.environment | variables, cwd=cloud.folder)
    return done.returncode, recorded.read_text().splitlines()


@pytest.mark.parametrize(("failures", "updates", "status"), [(2, 3, 0), (1000, 60, 1)])
def test_the_installer_waits_for_apts_lock_but_not_for_ever(tmp_path, failures, updates, status):
    cloud = Cloud(tmp_path / "cloud")
    (cloud.bin / "uv").rename(cloud.folder / "uv")
    cloud.script("sleep", "true")
    cloud.script("fewframes", "true")
    cloud.script("python3", '[[ $3 == install ]] && mkdir "$6/bin" && cp "$CLOUD/uv" "$6/bin"')
    cloud.script("sudo", f'{RECORD}mapfile calls <"$CLOUD/recorded"\n((${{#calls[@]}} > {failures})) || exit 100')
    code, calls = bash(cloud, DEPLOY / "install.sh", "cpu", tmp_path / "environment")
    assert (code, sum("update" in call for call in calls)) == (status, updates)
    assert ("python3-pip" in calls[-1]) == (status == 0)


@pytest.mark.parametrize(("variables", "cause"), [({"VIRTUAL_ENV": "/some/venv"}, "deactivate"), ({}, "no sudo")])
def test_the_installer_does_not_wait_for_an_apt_that_cannot_help(tmp_path, capfd, variables, cause):
    cloud = Cloud(tmp_path / "cloud")
    (cloud.bin / "uv").unlink()
    cloud.script("python3", "false")
    cloud.script("sleep", RECORD)
    if variables:
        cloud.script("sudo", RECORD)
    else:
        (cloud.bin / "sudo").unlink(missing_ok=True)
    assert bash(cloud, DEPLOY / "install.sh", "cpu", tmp_path / "environment", **variables) == (2, [])
    assert cause in capfd.readouterr().err


@pytest.mark.parametrize(
    ("doctor", "healthy", "status", "doctor_calls"),
    [("yes", True, 0, 1), ("yes", False, 1, 1), ("no", False, 0, 0), ("maybe", True, 2, 0)],
)
def test_the_skypilot_task_starts_its_study_only_after_the_doctor(tmp_path, doctor, healthy, status, doctor_calls):
    cloud = Cloud(tmp_path / "cloud")
    cloud.script("python", RECORD)
    (cloud.folder / "fewframes-environment").mkdir()
    (cloud.folder / "fewframes-environment/bin").symlink_to(cloud.bin)
    if not healthy:
        cloud.refuse("doctor")
    script = textwrap.dedent((DEPLOY / "skypilot.yaml").read_text().partition("\nrun: |\n")[2])
    code, calls = bash(
        cloud, "-c", script, STUDY="quick", SHARD="2/4", DEVICE="gpu", STACK="8", DOCTOR=doctor, MAX_HOURS="7"
    )
    assert (code, cloud.doctor_calls()) == (status, ["doctor --study quick --device gpu"] * doctor_calls)
    assert calls[0] == f"-m deploy.shard_runs quick 2/4 {cloud.folder}/shard-runs.txt"
    assert len(calls) == (2 if status == 0 else 1)
    if status == 0:
        assert f"--only {cloud.folder}/shard-runs.txt --max-hours 7 -- " in calls[1]
        assert calls[1].endswith("--device gpu --stack 8")
