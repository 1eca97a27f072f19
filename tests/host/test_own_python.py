"""Our processes work in the user's folder, import nothing from it by accident, and leave nothing in it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fewframes
from fewframes.host.own_python import python_module
from fewframes.runs.folder import RunFolder
from tests.support import ROOT, SLOW_LAUNCHPAD, TINY

# The last is installed nowhere, so that even the end of the import path would supply it.
TRAPS = ("logging.py", "random.py", "numpy.py", "typing.py", "fewframes/__init__.py", "jax_plugins/__init__.py")
READS_ITS_FOLDER = """
import os, sys, gymnasium
from pathlib import Path

def make():
    assert os.getcwd() not in map(os.path.abspath, sys.path)
    return gymnasium.make("CartPole-v1", max_episode_steps=int(Path("level.txt").read_text()))

Path("level.txt").read_text()
gymnasium.register("Level-v0", make)
"""
SMALL = {key: value for key, value in TINY.items() if key != "torso"} | {"steps": 100, "eval_every_steps": 0}


def set_traps(folder, names=TRAPS):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"import os; os.write(2, b'imported {name}'); os._exit(77)")


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    set_traps(folder)
    (folder / "level.txt").write_text("7")
    (folder / "level.py").write_text(READS_ITS_FOLDER)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PYTHONPATH", f"{os.pathsep}{os.environ['PYTHONPATH']}")
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    before = set(folder.rglob("*"))
    yield folder
    assert set(folder.rglob("*")) == before


def test_a_module_gets_its_arguments_the_working_folder_and_only_the_named_path(users_folder, tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "show.py").write_text(
        "import json, logging, os, sys, fewframes\n"
        "print(json.dumps([__name__, sys.argv[1:], os.getcwd(), fewframes.__file__, sys.path[0]]))"
    )
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(["", "../lib", ""]))
    command, variables = python_module("show", 3, Path("a b"))
    shown = json.loads(subprocess.check_output(command, env=variables))
    assert shown == ["__main__", ["3", "a b"], str(users_folder), fewframes.__file__, str(tmp_path / "lib")]


@pytest.mark.parametrize("start", [[sys.executable, "-m", "fewframes"], [Path(sys.executable).with_name("fewframes")]])
def test_the_command_itself_imports_nothing_from_the_working_folder(tmp_path, start):
    set_traps(tmp_path, ["logging.py", "random.py", "numpy.py", "typer.py"])
    variables = os.environ | {"PYTHONPATH": os.pathsep + os.environ["PYTHONPATH"]}
    result = subprocess.run([*start, "config", "dqn"], cwd=tmp_path, env=variables, capture_output=True, check=False)
    assert (result.returncode, json.loads(result.stdout)["algorithm"]) == (0, "dqn"), result.stderr


def test_a_copy_that_is_not_installed_starts_itself(tmp_path):
    shutil.copytree(ROOT / "fewframes", tmp_path / "fewframes", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "fewframes" / "where.py").write_text("print(__file__)")
    program = (
        "import subprocess; from fewframes.host.own_python import python_module\n"
        "command, variables = python_module('fewframes.where'); subprocess.run(command, env=variables, cwd='/')"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert Path(output.strip()) == tmp_path / "fewframes" / "where.py"


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["embedded", SLOW_LAUNCHPAD])
def test_an_environment_reads_the_users_folder_in_training(users_folder, tmp_path, runtime):
    result = fewframes.train("dqn", "Level-v0", plugins=["level.py"], runtime=runtime, out=tmp_path / "run", **SMALL)
    assert result.mean_return == 7


@pytest.mark.slow
@pytest.mark.parametrize("stack", [1, 2])
def test_an_environment_reads_the_users_folder_in_a_study(users_folder, tmp_path, stack):
    settings = "".join(f"{key} = {value}\n" for key, value in SMALL.items())
    (tmp_path / "s.toml").write_text(
        'algorithms = ["dqn"]\ngames = ["Level-v0"]\nplugins = ["project/level.py"]\n'
        f"seeds = {list(range(stack))}\n[set]\n{settings}"
    )
    result = fewframes.run_study(tmp_path / "s.toml", tmp_path / "study", stack=stack)
    assert [RunFolder(run).evaluation_rows()[-1]["mean_return"] for run in result.runs] == [7] * stack
