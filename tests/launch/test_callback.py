import runpy

import optuna
import pytest

import fewframes
from fewframes.runs.folder import RunFolder
from tests.support import ROOT, TINY


class PrunesTheFirstTrial(optuna.pruners.BasePruner):
    def prune(self, study, trial):
        return trial.number == 0


@pytest.mark.slow
def test_the_optuna_example_prunes_a_trial_and_scores_the_other(tmp_path):
    tune = runpy.run_path(str(ROOT / "examples" / "tune_with_optuna.py"))["tune"]
    pruned, complete = tune("catch", tmp_path, 2, PrunesTheFirstTrial(), **TINY).trials
    assert (pruned.state.name, complete.state.name) == ("PRUNED", "COMPLETE")
    assert RunFolder(tmp_path / "trial-0").status().state == "stopped"
    rows = RunFolder(tmp_path / "trial-1").evaluation_rows()
    assert complete.intermediate_values == {row["step"]: row["mean_return"] for row in rows}
    scores = fewframes.load_scores(tmp_path)
    assert (scores.to_frame().score.tolist(), len(scores.left_out)) == ([complete.value], 1)


def test_a_plugins_option_named_like_an_argument_of_train_goes_in_set(tmp_path):
    plugin = tmp_path / "plugin.py"
    plugin.write_text('import fewframes\nALGORITHMS = [fewframes.Algorithm("mine", base="dqn", options={"wandb": 1})]')
    with pytest.raises(fewframes.InputError, match="wandb cannot be 'many'"):
        fewframes.train("mine", "catch", plugins=[plugin], set={"wandb": "many"}, out=tmp_path / "run")
