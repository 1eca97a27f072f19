import json

import pytest

from fewframes.config.errors import InputError
from fewframes.runs.diagnostics import PLUGIN_COLUMNS
from fewframes.scores.at_budgets import at_budgets
from fewframes.scores.curves_file import curves_csv
from tests.scores.support import read, read_text, write_run


def logged(folder, algorithm, seed, **metrics):
    write_run(folder, algorithm, "pong", seed, [1, 2])
    rows = [{"step": step, "loss": step / 1e5, "importance_exponent": None} | metrics for step in (50_000, 100_000)]
    (folder / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_every_row_says_whose_it_is(tmp_path):
    logged(tmp_path / "a", "dqn", 3)
    logged(tmp_path / "b", "c51", 4, bonus=0.5, game=7.0, **{PLUGIN_COLUMNS: ["bonus"]})
    scores = read(tmp_path)
    frame = scores.training()
    whose = ["series", "algorithm", "regime", "budget_steps", "game", "seed", "run", "step"]
    assert frame[whose].equals(scores.curves()[whose].astype({"seed": "int64"}))
    assert frame[frame.seed == 3].series.tolist() == ["dqn", "dqn"]
    assert list(frame.columns) == [*whose, "loss", "importance_exponent", "bonus", "logged_game"]
    assert frame.loss.tolist() == [0.5, 1, 0.5, 1]
    assert frame.bonus.fillna(-1).tolist() == [0.5, 0.5, -1, -1]
    assert frame.importance_exponent.dtype == float
    assert at_budgets(scores, [50_000]).training().step.tolist() == [50_000, 50_000]


def test_scores_without_logs_say_so(tmp_path):
    logged(tmp_path / "runs" / "a", "dqn", 0)
    write_run(tmp_path / "runs" / "b", "c51", "pong", 0, 1)
    scores = read(tmp_path / "runs")
    with pytest.warns(UserWarning, match="1 run of c51"):
        assert set(scores.training().series) == {"dqn"}
    with pytest.raises(InputError, match="no training logs"):
        read_text(tmp_path, curves_csv(scores)).training()
    with pytest.raises(InputError, match="none of their run folders"):
        read(tmp_path / "runs" / "b").training()
