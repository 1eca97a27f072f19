"""`Scores.curves()`, and curves.csv as a score file."""

import csv
import io
import json
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fewframes import InputError
from fewframes.scores.curves_file import curves_csv
from fewframes.scores.discovery import REPORT_MANIFEST
from fewframes.scores.left_out import Fate, LeftOut
from tests.scores.support import BREAKOUT, FREEWAY, raw, read, read_text, returns_of, write_run

SWEPT = "dueling+learning_rate=0.001"
PLUGIN = {"plugins": [{"name": "mine.py", "sha256": "ab" * 32}], "algorithm": "mine"}


def everything(scores):
    """All that a report reads of some scores."""
    described = []
    for series in scores.series:
        scale = series.scale
        by_game = {game: repr((scale.anchors.get(game), scale.baselines.get(game))) for game in series.runs}
        described.append(
            vars(series) | {"scale": (scale.name, scale.left_out, by_game), "types": repr(series.settings)}
        )
    random_returns = {game: sorted(returns) for game, returns in scores.random_returns.items()}
    left_out = [(*entry, entry.fate) for entry in scores.left_out]
    return described, left_out, scores.warnings, scores.notes, random_returns


def reread(scores, folder, **options):
    return read_text(folder, curves_csv(scores), "curves.csv", **options)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    runs, random = root / "runs", np.random.default_rng(0)
    for seed in (0, 1):
        for name, algorithm, game, options in [
            ("short", "dqn", "pong", {}),
            ("long", "dqn", "pong", {"regime": "200m"}),
            ("changed", "dqn", "pong", {"n_step": 3}),
            ("swept", "dueling", BREAKOUT, {"learning_rate": 0.001, "extra": {"variant": SWEPT}}),
            ("plugin", "dqn", "CartPole-v1", {"regime": "control", "random": 20 + seed / 3, "extra": PLUGIN}),
        ]:
            returns = (random.normal(size=3) + (-9 if game == "pong" else 40)).tolist()
            write_run(runs / name / str(seed), algorithm, game, seed, returns, **options)
        write_run(runs / "again" / str(seed), "c51", "pong", 0, [1e-7, seed / 3], runtime="launchpad")
    write_run(runs / "failed", "dqn", "pong", 2, [1, 2], state="failed")
    table = f"algorithm,game,score,random\n=DrQ(ε),pong,-3.25,\nTheirs,{FREEWAY},7,0.3\nTheirs,Mean,7,\n"
    (root / "theirs.csv").write_text(table, encoding="utf-8")
    return runs, root / "theirs.csv"


@pytest.fixture(scope="module")
def scores(inputs):
    return read(*inputs)


@pytest.fixture(scope="module")
def text(scores):
    return curves_csv(scores)


def test_curves_are_tidy_and_typed(tmp_path):
    write_run(tmp_path / "a", "dqn", "pong", 3, [raw("pong", 0.25), raw("pong", 0.5)])
    write_run(tmp_path / "b", "dqn", "air_raid", 0, 1.0)
    frame = read(tmp_path).curves()
    assert frame[["series", "game", "seed", "run", "step"]].to_numpy().tolist() == [
        ["dqn", "air_raid", "0", 1, 100_000],
        ["dqn", "pong", "3", 2, 50_000],
        ["dqn", "pong", "3", 2, 100_000],
    ]
    np.testing.assert_allclose(frame["normalized"], [np.nan, 0.25, 0.5])
    assert frame["score"].tolist() == [1, raw("pong", 0.25), raw("pong", 0.5)]

    without = read_text(tmp_path / "table", "game,A\npong,1").curves()
    numbers = ["budget_steps", "run", "step", "score", "normalized"]
    assert without.empty and list(without.columns) == list(frame.columns)
    assert list(map(str, without.dtypes[numbers])) == ["Int64", "int64", "int64", "float64", "float64"]


def test_a_run_knows_its_folder(scores, inputs):
    assert (
        next(series for series in scores.series if series.label == SWEPT).runs[BREAKOUT][1].path
        == inputs[0] / "swept" / "1"
    )


def test_nothing_is_lost(scores, text, tmp_path):
    again = reread(scores, tmp_path)
    assert len(scores.series) == 8 and scores.left_out and scores.warnings
    assert everything(again) == everything(scores)
    pd.testing.assert_frame_equal(again.curves(), scores.curves(), check_exact=True)
    assert curves_csv(again) == text


def test_pandas_reads_the_same_curves(scores, text):
    frame = pd.read_csv(io.StringIO(text), float_precision="round_trip").dropna(subset="step")
    columns = ["series", "game", "run", "step", "score"]
    assert frame[columns].to_numpy().tolist() == scores.curves()[columns].to_numpy().tolist()
    assert "\n'=DrQ(ε)," in text


def test_references_travel_with_it_unless_others_are_given(inputs, tmp_path):
    for name, reference in (("series.csv", 50), ("other.csv", 80)):
        (tmp_path / name).write_text(f"game,random,reference\n{BREAKOUT},0.1,{reference}\npong,-20,20")
    scores = read(*inputs, references=tmp_path / "series.csv")
    assert everything(reread(scores, tmp_path / "a")) == everything(scores)
    other = reread(scores, tmp_path / "b", references=tmp_path / "other.csv")
    assert other.scale.anchors[BREAKOUT] == (0.1, 80)
    reread(other, tmp_path / "c")
    with pytest.raises(InputError, match="other references for MinAtar/Breakout-v0"):
        read(tmp_path / "a", tmp_path / "c")


def rewritten(text, change, **dialect):
    header, *rows = csv.reader(io.StringIO(text))
    out = io.StringIO()
    changed = change([dict(zip(header, row, strict=True)) for row in rows])
    writer = csv.DictWriter(out, list(changed[0]), **dialect)
    writer.writeheader()
    writer.writerows(changed)
    return out.getvalue()


def as_german_excel(text):
    def rounded(rows):
        return [row | {"score": f"{float(row['score']):.6G}".replace(".", ",")} for row in rows]

    return rewritten(text, rounded, delimiter=";").encode("utf-8-sig")


def as_workbook(text):
    workbook, data = openpyxl.Workbook(), io.BytesIO()
    frame = pd.read_csv(io.StringIO(text)).astype(object)
    for row in [list(frame.columns), *frame.where(frame.notna(), None).to_numpy().tolist()]:
        workbook.active.append(row)
    workbook.save(data)
    return data.getvalue()


@pytest.mark.parametrize(
    "saved",
    [
        as_german_excel,
        as_workbook,
        lambda text: rewritten(text, lambda rows: rows, delimiter="\t").encode("utf-16"),
        lambda text: pd.read_csv(io.StringIO(text)).sort_values("score").iloc[:, ::-1].to_csv(),
    ],
)
def test_it_reads_the_same_after_other_programs_saved_it(scores, text, saved, tmp_path):
    assert everything(read_text(tmp_path, saved(text))) == everything(scores)


def with_cell(column, value):
    return lambda rows: [*rows[:-1], rows[-1] | {column: value}]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[:-1], "has 35 rows of scores, but was written with 36"),
        (lambda rows: rows + rows[-1:], "has 37 rows"),
        (lambda rows: rows[1:], "lost its first row"),
        (with_cell("score", "7.5"), "score of line 37 was changed from 7.0 to '7.5'"),
        (with_cell("seed", "1-Jan"), "under `seed` was changed"),
        (with_cell("series", "Ours"), "under `series` was changed"),
        (with_cell("fewframes_record", '{"series":'), "line 37 was changed or cut short"),
        (with_cell("fewframes_record", "[]"), "under `fewframes_record` was changed"),
        (lambda rows: [{k: v for k, v in row.items() if k != "step"} for row in rows], "lost the column `step`"),
    ],
)
def test_a_changed_file_is_refused_with_the_cause(text, change, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path, rewritten(text, change))


def test_without_its_last_two_columns_it_is_a_plain_table(inputs, tmp_path):
    scores = read(inputs[0] / "short", inputs[0] / "swept")
    table = rewritten(curves_csv(scores), lambda rows: [dict(list(row.items())[:-2]) for row in rows])
    assert returns_of(read_text(tmp_path, table)) == returns_of(scores)


def test_runs_beside_their_curves_count_once(scores, inputs, tmp_path):
    reread(scores, tmp_path)
    shutil.copy(tmp_path / "curves.csv", tmp_path / "copy.csv")
    both = read(tmp_path / "curves.csv", *inputs, tmp_path / "copy.csv")
    assert everything(both)[0] == everything(scores)[0]
    assert sum(entry.fate is Fate.FAILED for entry in both.left_out) == 1


def test_new_seeds_join_the_published_series(tmp_path):
    for seed in range(3):
        write_run(tmp_path / str(seed), "dqn", "CartPole-v1", seed, 100 + seed, regime="control", random=seed**2)
    reread(read(tmp_path / "0", tmp_path / "1"), tmp_path / "old")
    joined = read(tmp_path / "old", tmp_path / "1", tmp_path / "2")
    assert returns_of(joined) == {"dqn": {"CartPole-v1": [100, 101, 102]}}
    assert joined.scale.anchors["CartPole-v1"] == (5 / 3, 101)

    write_run(tmp_path / "rerun", "dqn", "CartPole-v1", 0, 7, regime="control")
    rerun = read(tmp_path / "old", tmp_path / "rerun")
    assert returns_of(rerun) == {"dqn": {"CartPole-v1": [7, 101]}}
    assert "though it scored 100 and not 7" in rerun.left_out[0][1]


def test_two_definitions_of_a_game_are_never_pooled(tmp_path):
    for seed, sha256 in enumerate(("aa" * 32, "bb" * 32)):
        extra = {"environment_plugins": [{"name": "maze.py", "sha256": sha256}]}
        write_run(tmp_path / str(seed), "dqn", "CartPole-v1", seed, 9, regime="control", extra=extra)
    reread(read(tmp_path / "0"), tmp_path / "old")
    with pytest.raises(InputError, match="defined by other plugin files"):
        read(tmp_path / "old", tmp_path / "1")


def test_a_reports_own_curves_are_read_only_if_named(text, tmp_path):
    (tmp_path / "report").mkdir()
    (tmp_path / "report" / "curves.csv").write_text(text, encoding="utf-8")
    (tmp_path / "report" / REPORT_MANIFEST).write_text(json.dumps({"curves.csv": ["hash"]}))
    (tmp_path / "scores.csv").write_text("game,A\npong,1")
    assert list(returns_of(read(tmp_path))) == ["A"]
    with pytest.raises(InputError, match=r"holds a report. To read its scores, give .*curves.csv"):
        read(tmp_path / "report")

    # The first release wrote no such file, so there it is the user's.
    (tmp_path / "report" / REPORT_MANIFEST).write_text(json.dumps({"index.html": ["hash"]}))
    assert len(read(tmp_path / "report").series) == 8


def test_it_holds_no_path_of_the_machine(tmp_path):
    for number, folder in enumerate(("/home/jane doe/a", "C:\\Users\\jane\\b")):
        extra = PLUGIN | {"options": {"data": f"{folder}/demos.npy"}}
        write_run(tmp_path / "runs" / str(number), "dqn", BREAKOUT, 0, number, extra=extra)
    failed = write_run(tmp_path / "runs" / "failed", "dqn", "pong", 0, [1, 2], state="failed")
    reason = f"No space left on device: '{failed}/snapshots/1.npz' (in {BREAKOUT})"
    (failed / "status.json").write_text(json.dumps({"state": "failed", "steps": 5, "reason": reason}))
    again = reread(read(tmp_path / "runs"), tmp_path)
    written = (tmp_path / "curves.csv").read_text()
    assert "jane" not in written and tmp_path.name not in written
    assert again.left_out[0][1].endswith(f"/1.npz' (in {BREAKOUT})")
    assert len({series.settings["data"] for series in again.series}) == 2
    assert len(read(tmp_path / "runs", tmp_path / "curves.csv").series) == 2


def test_a_long_list_fits_a_spreadsheets_cells(inputs, tmp_path):
    scores = read(inputs[0])
    scores.left_out += [LeftOut(f"study/seed-{seed}", "stopped at 5,000 of 100,000 steps") for seed in range(3_000)]
    assert max(len(cell) for row in csv.reader(io.StringIO(curves_csv(scores))) for cell in row) < 32_767
    assert reread(scores, tmp_path).left_out == scores.left_out


def test_it_is_held_to_todays_presets_as_its_runs_are(tmp_path):
    write_run(tmp_path / "run", "c51", "MinAtar/Breakout-v0", 0, 5, regime="minatar-1m", v_max=100)
    scores = read(tmp_path / "run")
    departures, scores.series[0].changes = scores.series[0].changes, {}  # As when that support was the preset's.
    (series,) = read_text(tmp_path, curves_csv(scores), "curves.csv").series
    assert series.changes == departures == {"v_min": "symmetric", "v_max": 100}
