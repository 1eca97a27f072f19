"""What this machine cannot do is refused before anything is written, by `train` and by `study`."""

import errno
import fcntl
import os
import shlex

import pytest
from typer.testing import CliRunner

from fewframes.cli import app
from fewframes.config.errors import InputError
from tests.launch.supervision.test_supervisor import in_own_namespaces
from tests.study.support import write_study
from tests.support import command


@pytest.fixture(params=["train", "study"])
def arguments(request, tmp_path, monkeypatch):
    monkeypatch.setattr("fewframes.launch.supervision.stop.signals_to_handle", list)
    (tmp_path / "disk").mkdir()
    what = ["dqn", "pong", "--runtime=embedded"] if request.param == "train" else [write_study(tmp_path)]
    yield [request.param, *map(str, what), f"--out={tmp_path / 'disk' / 'new' / 'out'}"]
    assert list((tmp_path / "disk").iterdir()) == []


def refusal(arguments):
    error = CliRunner().invoke(app, arguments).exception
    assert isinstance(error, InputError), error
    return str(error)


def test_less_memory_than_a_run_needs(arguments, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1000")
    assert "this Slurm job has 1.0 GB" in refusal(arguments)


def test_more_runs_at_a_time_than_fit(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "2500")
    arguments = ["study", str(write_study(tmp_path, seeds=[0, 1])), f"--out={tmp_path / 'out'}", "--jobs=2"]
    assert "2 runs at a time" in refusal(arguments)
    assert CliRunner().invoke(app, [*arguments, "--dry-run"]).exit_code == 0
    assert not (tmp_path / "out").exists()


def test_a_disk_that_cannot_hold_the_checkpoints(arguments, tmp_path):
    disk = tmp_path / "disk"
    result = in_own_namespaces(
        f"mount -t tmpfs -o size=50m tmpfs {disk}; {shlex.join(command(*arguments))}; echo $?; ls -A {disk}"
    )
    assert (result.stdout, "room for 52 MB" in result.stderr) == ("2\n", True), result.stderr


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks(arguments, monkeypatch, code):
    def flock(descriptor, operation):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    assert f"without locks (flock: {os.strerror(code)})" in refusal(arguments)
