import gzip
import io
import json
import pickle

import numpy as np
import openpyxl
import pytest

from fewframes import InputError, load_scores
from fewframes.scores.importers import files
from tests.scores.support import read, read_text, returns_of, write_run

UNEQUAL = """algorithm,game,seed,score
A,pong,0,14.6
A,pong,1,-20.7
A,freeway,0,14.8
B,pong,0,14.6
B,freeway,0,0
B,boxing,0,1"""


def test_arrays_hold_the_common_games_in_rliables_shape(tmp_path):
    scores = read_text(tmp_path, UNEQUAL)
    assert scores.games == ["freeway", "pong"]
    np.testing.assert_allclose(scores.normalized()["A"], [[0.5, 1], [np.nan, 0]])
    with pytest.warns(UserWarning, match="dropped.*: A"):
        assert {name: matrix.tolist() for name, matrix in scores.to_rliable().items()} == {
            "A": [[0.5, 1]],
            "B": [[0, 1]],
        }
    assert scores.to_frame().groupby("series").size().to_dict() == {"A": 3, "B": 3}


def test_python_callers_are_warned_of_what_was_left_out(tmp_path):
    write_run(tmp_path / "a", "dqn", "pong", 0, [1, 2])
    write_run(tmp_path / "b", "dqn", "pong", 1, [1, 2], state="failed")
    with pytest.warns(UserWarning, match="Left out: b .failed"):
        load_scores(tmp_path.iterdir())


def test_games_can_be_chosen(tmp_path):
    scores = read_text(tmp_path, UNEQUAL, games="Boxing,hero")
    assert returns_of(scores) == {"B": {"boxing": [1]}}
    assert scores.left_out == [("scores.csv: A", "has none of the chosen games")]
    assert "hero" in scores.warnings[0]


def test_namesakes_in_two_files_stay_apart_unless_they_are_copies(tmp_path):
    for name, score in (("first.csv", 1), ("second.csv", 2), ("third.csv", 1)):
        (tmp_path / name).write_text(f"game,A\npong,{score}")
    scores = read(*sorted(tmp_path.iterdir()))
    assert returns_of(scores) == {"A (first.csv)": {"pong": [1]}, "A (second.csv)": {"pong": [2]}}
    assert scores.left_out == [("third.csv: A", "the same scores as in first.csv")]


def test_namesakes_get_just_what_tells_them_apart(tmp_path):
    (tmp_path / "a.csv").write_text("algo,game,budget_steps,lr,score\nA,pong,500,1,1\nA,pong,500,2,2\nA,pong,900,1,3")
    (tmp_path / "b.csv").write_text("game,A\npong,4")
    assert returns_of(read(tmp_path / "a.csv", tmp_path / "b.csv")) == {
        "A (b.csv)": {"pong": [4]},
        "A (500 steps, a.csv, lr=1)": {"pong": [1]},
        "A (500 steps, a.csv, lr=2)": {"pong": [2]},
        "A (900 steps, a.csv)": {"pong": [3]},
    }


@pytest.mark.parametrize(
    ("name", "steps"),
    [("a_100k.csv", 100_000), ("200M/a.csv", 50_000_000), ("100k_frames.csv", None), ("2100k.csv", None)],
)
def test_a_regime_in_the_name_gives_the_budget(tmp_path_factory, name, steps):
    assert read_text(tmp_path_factory.mktemp("plain"), "game,A\npong,1", name).series[0].budget_steps == steps


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("name", ["scores.pkl", "scores.npy", "scores.csv"])
def test_a_pickle_is_never_opened(tmp_path, name):
    with pytest.raises(InputError, match="pickle"):
        read_text(tmp_path, pickle.dumps(Touches(tmp_path / "ran")), name)
    assert not (tmp_path / "ran").exists()


def test_the_size_limit_is_on_the_unpacked_file(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="up to 64 MB"):
        read_text(tmp_path, gzip.compress(b"game,A\n" + b"pong,1\n" * 200), "big.csv.gz")


def sparse_workbook():
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.active.cell(2000, 1, "pong")
    book.save(data)
    return data.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        lambda: "game,A" + "," * 40 + "\npong,1" * 40,
        lambda: json.dumps([{f"key {n}": n} for n in range(40)]),
        sparse_workbook,
        lambda: "game,A\npong,1" + "\n" * 1000,
        lambda: json.dumps({"pong": [1] * 1002}),
    ],
    ids=["text", "records", "workbook", "empty lines", "lists"],
)
def test_the_limit_on_cells_counts_those_that_a_small_file_leaves_empty(tmp_path, monkeypatch, content):
    monkeypatch.setattr(files, "MAX_CELLS", 1000)
    with pytest.raises(InputError, match="up to 1,000 cells"):
        read_text(tmp_path, content())


def test_a_workbooks_unpacked_size_and_markdowns_length_are_limited(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Markdown is read up to 1,000,000 characters"):
        read_text(tmp_path, "|game|A|\n|-|-|\n" + "|pong|1|\n" * 120_000)
    data = sparse_workbook()
    monkeypatch.setattr(files, "MAX_BYTES", len(data))
    with pytest.raises(InputError, match="up to 64 MB"):
        read_text(tmp_path, data)


def test_paths_without_scores_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read(tmp_path / "absent")
    with pytest.raises(InputError, match="holds no run folder"):
        read(tmp_path)
    with pytest.raises(InputError, match="Give its folder"):
        read(write_run(tmp_path / "run", "dqn", "pong", 0, 1) / "evaluation.jsonl")
