"""A series has the name that its study gave it, and that name finds it."""

import csv
import io

import pytest

from fewframes.dashboard.follow import open_watcher
from fewframes.runs.study_folder import RunKey, StudyFolder
from fewframes.scores.curves_file import curves_csv
from fewframes.scores.lookup import series_called
from fewframes.scores.names import name_study_runs
from tests.scores.support import read, read_text, returns_of, write_run

SWEPT = "c51+learning_rate=0.001"
FOLDERS = {
    "dqn@4000": ("dqn", {"steps": 4_000}),
    "dqn@8000": ("dqn", {"steps": 8_000}),
    "iqn@100k-der": ("iqn", {"regime": "100k-der"}),
    f"{SWEPT}@100k@4000": ("c51", {"steps": 4_000, "learning_rate": 0.001, "extra": {"variant": SWEPT}}),
    "dueling": ("dueling", {}),
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    for score, (folder, (algorithm, options)) in enumerate(FOLDERS.items()):
        write_run(root / folder / "pong" / "seed-0", algorithm, "pong", 0, score, **options)
    write_run(root / "dueling" / "pong" / "seed-1", "dueling", "pong", 1, 9, n_step=3)
    return root


@pytest.fixture(scope="module")
def scores(study):
    return read(study)


def test_the_folder_the_dashboard_and_every_export_have_one_name(study, scores, tmp_path):
    names = {*FOLDERS, "dueling (n_step=10)", "dueling (n_step=3)"} - {"dueling"}
    assert set(scores.normalized()) == {row.series for row in open_watcher(study).look().series} == names
    assert returns_of(read_text(tmp_path, curves_csv(scores))) == returns_of(scores)
    exported = read_text(tmp_path, scores.to_frame().to_csv(index=False))
    assert returns_of(exported) == returns_of(scores)
    assert {"dqn", SWEPT} <= {series.label for series in exported.series}


def test_a_run_that_has_not_begun_goes_with_a_series_of_its_folder(study):
    begun = [RunKey("dueling", "pong", 1), RunKey("dueling", "pong", 0), RunKey("dqn@4000", "pong", 0)]
    waiting = [RunKey("dueling", "boxing", 0), RunKey("rainbow", "pong", 0)]
    configs = {key: StudyFolder(study).run(key).run_config() for key in begun} | dict.fromkeys(waiting)
    names = name_study_runs(configs, releases={begun[2]: "ale-py 1"})
    assert list(names.by_run.values()) == [
        "dueling (n_step=3)", "dueling (n_step=10)", "dqn@4000 (ale-py 1)", "dueling (n_step=3)", "rainbow",
    ]  # fmt: skip
    assert names.mixed_folders == ["dueling"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("dqn@4000", ["dqn@4000"]),
        ("DQN@4k", ["dqn@4000"]),
        ("dqn@100k@8000", ["dqn@8000"]),
        ("dqn (4K steps)", ["dqn@4000"]),
        ("dqn", ["dqn@4000", "dqn@8000"]),
        ("iqn", ["iqn@100k-der"]),
        ("iqn (100k-der)", ["iqn@100k-der"]),
        (SWEPT, [f"{SWEPT}@100k@4000"]),
        ("c51@4000", [f"{SWEPT}@100k@4000"]),
        ("dueling@100000 (n_step=3)", ["dueling (n_step=3)"]),
        ("dqn@5000", []),
        ("dueling (n_step=5)", []),
    ],
)
def test_a_name_finds_the_series_that_it_describes(scores, name, found):
    assert [series.name for series in series_called(name, scores.series)] == found


def test_arrays_are_found_under_any_name_that_fits_one_series(scores):
    for by_series in (scores.normalized(), scores.to_rliable()):
        assert by_series["iqn"] is by_series["iqn@100k-der"]
        with pytest.raises(KeyError, match="'dqn@4000', 'dqn@8000'"):
            by_series["dqn"]


@pytest.mark.parametrize(
    "name", ["a</b></i>", "</script><p>x</p>", "<b><i>x</i></b>", "/with/without", "ours / new / big"]
)
def test_a_name_survives_curves_csv(tmp_path, name):
    for seed, variant in enumerate((name, "x")):
        write_run(tmp_path / "runs" / str(seed), "dqn", "pong", 0, seed, extra={"variant": variant})
    scores = read(tmp_path / "runs")
    text = curves_csv(scores)
    assert {row["series"] for row in csv.DictReader(io.StringIO(text))} == {name, "x"}
    assert returns_of(read_text(tmp_path, text)) == returns_of(scores)
    assert returns_of(read(tmp_path / "scores.csv", tmp_path / "runs")) == returns_of(scores)
