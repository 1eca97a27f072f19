"""What `train` says of a score, of its progress, and of a command that it refuses."""

import io
import shutil

import pytest

from fewframes.agents.factory import make_agent
from fewframes.config.catalog import Catalog
from fewframes.config.errors import InputError
from fewframes.launch.display import Display, describe_score
from fewframes.launch.resolving import resolve_run
from fewframes.launch.run_spec import RunSpec
from fewframes.runs.files import write_json
from fewframes.runs.opening import describe_differences
from fewframes.runs.plugin_copies import keep_copies
from fewframes.runs.status import Status
from tests.study.support import make_run
from tests.support import CATCH_SPEC, tiny


def resolved(algorithm, game, out=None, plugins=()):
    return resolve_run(RunSpec(algorithm, game, None, out, plugins, {"runtime": "embedded"}))


def test_a_normalized_score_that_rounds_to_zero_has_no_sign():
    row = {"returns": [60], "mean_return": 60, "human_normalized": -0.0002, "capped_games": 0}
    assert describe_score(row).endswith("human-normalized 0.000")


def test_the_final_evaluation_says_what_it_counts():
    display = Display(tiny(eval_steps=200), file=(shown := io.StringIO()))
    display.show_score({"mean_return": 0.99}, announce=False)
    display.show_status(Status(state="running", phase="evaluating"))
    assert shown.getvalue() == "final evaluation  0/200 evaluation steps  score 0.99\n"


def test_an_argument_that_is_not_set_differs_from_one_that_is_none():
    assert describe_differences({"map": None}, {}, ["map"]) == ["  map: None there, not set now"]


def test_a_missing_package_may_be_in_the_working_folder():
    with pytest.raises(InputError, match=r"PYTHONPATH=\."):
        resolved("dqn", "no_such_package:World-v0")


def test_resuming_without_the_plugin_names_the_runs_copy(tmp_path):
    (plugin := tmp_path / "mine.py").write_text("from fewframes import Algorithm\nALGORITHMS = [Algorithm('mine')]")
    folder, plugins = make_run(tmp_path), resolved("mine", "catch", tmp_path / "new", [plugin]).code.plugins
    write_json(folder.config_path, folder.config() | {"algorithm": "mine", "plugins": [plugins[0].record()]})
    keep_copies(folder, plugins)
    with pytest.raises(InputError, match=r"give --plugin FILE\. The run keeps a copy.*mine\.py"):
        resolved("mine", "pong", folder.path)
    shutil.rmtree(folder.path)
    with pytest.raises(InputError, match=r"give --plugin FILE\.$"):
        resolved("mine", "pong", folder.path)


def test_a_phase_of_the_newest_steps_names_what_it_excludes(tmp_path):
    row = "Algorithm('mine', new_priority=lambda item, settings: 1.0)"
    (plugin := tmp_path / "mine.py").write_text(f"from fewframes import Algorithm\nALGORITHMS = [{row}]")
    catalog = Catalog([plugin])
    settings = tiny("mine", catalog=catalog, round_every_steps=50, round_phases="update:5:0:20")
    with pytest.raises(InputError, match="cannot have `new_priority`"):
        make_agent(settings, CATCH_SPEC, catalog)
