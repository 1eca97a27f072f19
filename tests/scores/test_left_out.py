"""What became of each run that has no score: as read from folders, and from every format of curves.csv."""

import copy
import pickle

import pytest

from fewframes.runs.study_folder import Grid, RunKey, StudyFolder
from fewframes.scores.curves_file import curves_csv
from fewframes.scores.left_out import Fate, LeftOut
from tests.scores.support import read, read_text, write_run
from tests.support import ROOT

FATES = [
    ("study/dqn/pong/seed-1", Fate.FAILED),
    ("study/dqn/pong/seed-4", Fate.FAILED),
    ("study/dqn/pong/seed-3", Fate.DAMAGED),
    ("study/dqn/pong/seed-2", Fate.UNFINISHED),
    ("study/dqn/pong/seed-5", Fate.MISSING),
    ("table.csv: A, pong, run 1", Fate.UNFINISHED),
    ("table.csv: A, pong, run 2", None),
]


def fates(scores):
    return [(entry.what, entry.fate) for entry in scores.left_out]


def write_inputs(root):
    study = StudyFolder(root / "study")
    study.create("plan", Grid(steps_by_series={"dqn": 100_000}, games=["pong"], seeds=list(range(6))))
    for seed, state in enumerate(["finished", "failed", "stopped", "finished"]):
        folder = write_run(study.run(RunKey("dqn", "pong", seed)).path, "dqn", "pong", seed, [1, 2], state=state)
    (folder / "evaluation.jsonl").write_text("junk\n{}\n")
    study.record_failure(RunKey("dqn", "pong", 4), "Out of memory.")
    (root / "table.csv").write_text("algorithm,game,seed,steps,score\nA,pong,0,900,1\nA,pong,1,500,1\nA,pong,2,900,")
    return study.path, root / "table.csv"


@pytest.fixture
def scores(tmp_path):
    return read(*write_inputs(tmp_path))


def test_each_run_has_its_fate_and_the_gravest_folders_come_first(scores):
    assert fates(scores) == FATES


def test_curves_csv_keeps_a_fate_whatever_the_reason_says(scores, tmp_path):
    scores.left_out = [LeftOut(entry.what, "diverged at dawn", entry.fate) for entry in scores.left_out]
    assert fates(read_text(tmp_path, curves_csv(scores))) == FATES


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_file_gets_its_fates_when_it_is_opened(version):
    assert fates(read(ROOT / f"tests/fixtures/version-{version}/left-out.csv")) == FATES


def test_an_entry_is_a_pair_and_its_copies_keep_the_fate():
    entry = LeftOut("run", "killed", Fate.UNFINISHED)
    for same in (entry, copy.deepcopy(entry), pickle.loads(pickle.dumps(entry))):
        assert (same, same.fate) == (("run", "killed"), Fate.UNFINISHED)
