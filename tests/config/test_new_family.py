"""Adds a family of agents to a copy of the package, with just the edits that docs/architecture.md asks for."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fewframes.config.resolve import resolve
from fewframes.runs.folder import RunFolder
from fewframes.runs.run_config import RunConfig
from tests.support import ROOT, RUNTIMES, cli

SOURCES = Path(__file__).with_name("imitation")
NEW_FILES = {
    "family.py": "config/families/imitation.py",
    "agent.py": "agents/imitation.py",
    "cost.py": "agents/imitation_cost.py",
}
EDITS = [
    ("settings.py", "\nFAMILIES = ", "\nfrom fewframes.config.families.imitation import *\nFAMILIES = "),
    ("settings.py", "for family in (", "for family in (IMITATION, "),
    ("settings.py", "class Settings(", "class Settings(ImitationSettings, "),
    ("algorithms.py", "_ROWS = (", '_ROWS = (Algorithm("imitation", "Self-imitation", family="imitation"),'),
]
PLUGIN = """from fewframes import Algorithm
ALGORITHMS = [
    Algorithm("with-loss", base="imitation", loss=print),
    Algorithm("with-settings", base="imitation", settings={"averaged": True}),
]"""
STUDY = """algorithms = ["imitation", "dqn"]
games = ["CartPole-v1"]
seeds = [0]
steps = 200
set = { warmup_steps = 100, batch_size = 8, eval_steps = 50, eval_every_steps = 0 }"""


@pytest.fixture(scope="module")
def in_the_copy(tmp_path_factory):
    """The keywords that start a process which imports the copy."""
    folder = tmp_path_factory.mktemp("new-family")
    package = shutil.copytree(ROOT / "fewframes", folder / "source" / "fewframes")
    for source, place in NEW_FILES.items():
        shutil.copy(SOURCES / source, package / place)
    for name, old, new in EDITS:
        text = (path := package / "config" / name).read_text()
        assert text.count(old) == 1
        path.write_text(text.replace(old, new))
    return {"env": os.environ | {"PYTHONPATH": str(package.parent)}, "cwd": folder}


@pytest.fixture(scope="module")
def observed(in_the_copy):
    (plugin := in_the_copy["cwd"] / "mine.py").write_text(PLUGIN)
    return json.loads(subprocess.check_output([sys.executable, SOURCES / "observe.py", plugin], **in_the_copy))


def test_it_changes_no_record_or_series_of_another_family(observed):
    recorded = resolve("dqn", "catch").model_dump()
    assert list(observed["dqn"]["recorded"].items()) == list(recorded.items())
    assert observed["dqn"]["series_key"] == RunConfig.parse(recorded | {"plugins": []}).series_key


def test_its_runs_record_their_own_settings_flat_and_no_others(observed):
    own = {"agent_family": "imitation", "return_steps": 4, "averaged": False, "discount": 0.5, "batch_size": 32}
    for values in (observed["recorded"], observed["definition"]):
        assert values.items() >= own.items() and not values.keys() & {"head", "n_step", "spr_weight"}
    assert observed["reopens"] and observed["completed_definition"] == observed["definition"]


def test_it_tells_its_conditions_replay_and_cost_without_jax(observed):
    for unmet in observed["unmet_needs"]:
        assert unmet["average_rate"] == "averaged=true" and "num_atoms" not in unmet
    assert (observed["horizon_steps"], observed["weights"]) == (4, 4 * 52 * 52 * 3)
    assert observed["is_smaller"] and not observed["has_jax"]


def test_what_belongs_to_another_family_is_refused(observed):
    accepted = [case for case, is_refused in observed["refused"].items() if not is_refused]
    assert accepted == ["a plugin's row"]


@pytest.mark.slow
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_it_trains_and_its_policy_is_scored_again(in_the_copy, runtime, tmp_path):
    small = [f"--set={change}" for change in ("warmup_steps=100", "eval_steps=50", "averaged=true")]
    arguments = "train", "imitation", "catch", "--steps", 200, "--runtime", runtime, "--out", tmp_path / "run", *small
    for command in (arguments, ("evaluate", tmp_path / "run")):
        result = cli(*command, **in_the_copy)
        assert result.returncode == 0, result.stderr
    folder = RunFolder(tmp_path / "run")
    assert (folder.config()["averaged"], folder.training_rows()[-1]["updates"]) == (True, 100)


@pytest.mark.slow
def test_it_stands_beside_q_learning_in_a_study_and_its_report(in_the_copy, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    runs, report = tmp_path / "runs", tmp_path / "report"
    for command in (
        ("study", tmp_path / "study.toml", "--out", runs, "--dry-run"),
        ("study", tmp_path / "study.toml", "--out", runs),
        ("report", runs, "--out", report),
        ("report", runs, report / "curves.csv", "--out", tmp_path / "again"),
    ):
        result = cli(*command, **in_the_copy)
        assert result.returncode == 0, result.stderr
    curves = [(folder / "curves.csv").read_text().splitlines() for folder in (report, tmp_path / "again")]
    assert len(curves[0]) == len(curves[1])  # The file's series are recognised as those of the folders.
    assert sum(row.startswith("imitation,") for row in curves[0]) == 1
