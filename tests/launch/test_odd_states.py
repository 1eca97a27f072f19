import pytest

from fewframes.runs.arrays import load_arrays
from fewframes.runs.folder import RunFolder
from tests.support import ROOT, SLOW_LAUNCHPAD, cli, train_arguments


@pytest.mark.parametrize("runtime", [pytest.param("embedded", marks=pytest.mark.slow), SLOW_LAUNCHPAD])
def test_an_odd_state_trains_with_an_accelerators_branches_and_is_scored_again(
    runtime, tmp_path, monkeypatch, unoptimized
):
    monkeypatch.setenv("FEWFRAMES_BRANCHES", "all")
    plugin = "--plugin", ROOT / "tests/launch/plugins/odd_states.py"
    done = cli(*train_arguments(tmp_path, "odd", "catch", runtime, *plugin, steps=150))
    assert done.returncode == 0, done.stdout + done.stderr
    policy = load_arrays(RunFolder(tmp_path).policy_path)
    assert (policy["count"], policy["total"], policy["weights"].tolist()) == (90, 22.5, [1, 46, 91])
    assert cli("evaluate", tmp_path, *plugin).returncode == 0
