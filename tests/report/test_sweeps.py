"""A sweep in the report: its plot, its table and its warnings."""

import itertools

import numpy as np
import pytest
from typer.testing import CliRunner

from fewframes import aggregate, cli
from fewframes.analysis.comparisons import Method, compare
from fewframes.analysis.statistics import Estimate
from fewframes.analysis.sweeps import BestOfMany, NeverFinished, UnequalTuning, never_finished, sweep_caveats
from fewframes.analysis.whole import analyse
from fewframes.report.first_screen import first_screen
from fewframes.report.page_style import plain
from fewframes.report.series_styles import SeriesStyles
from fewframes.report.sweep_plot import Axis, Trace, setting_plot
from tests.cli.test_report import rows
from tests.report.support import Written, scores_of
from tests.scores.support import raw, read, write_run

RATES, TORSOS = {"1e-05": 0.2, "0.001": 0.6, "0.1": 0.4}, {"nature": 0.1, "impala": 0}
NOISE = np.array([-0.01, 0.01, -0.02, 0.02])
BEST = "dqn+learning_rate=0.001+torso=nature"


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Its folder and its scores. Seeds 2 and 3 score 1 more than seeds 0 and 1."""
    levels = {f"dqn+learning_rate={r}+torso={t}": RATES[r] + TORSOS[t] for r, t in itertools.product(RATES, TORSOS)}
    returns = {label: {"pong": raw("pong", x + NOISE + [0, 0, 1, 1])} for label, x in (levels | {"c51": 0.1}).items()}
    folder = tmp_path_factory.mktemp("sweep")
    return folder, scores_of(folder, returns)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ("1e-05 0.0001 0.001", "log"),
        ("1 3 10 20", "log"),
        ("1 5 10 15 20", "linear"),
        ("-1 0 1", "linear"),
        ("0 0.001 0.1", "ordinal"),
        ("false true", "nominal"),
        ("2 10 default", "nominal"),
    ],
)
def test_the_axis_suits_the_values(values, kind):
    axis = Axis.of(values.split()[::-1])
    assert (axis.kind, list(axis.positions)) == (kind, values.split())


def test_the_score_is_plotted_against_each_setting_and_the_best_of_many_is_called_flattered(sweep):
    folder, scores = sweep
    written = Written(scores, folder / "all")
    rate, torso = written.figures["sweep-20000-steps"].axes
    assert (rate.get_xlabel(), torso.get_xlabel()) == ("learning_rate (log scale)", "torso")
    others, best, _ = rate.lines
    assert best.get_xydata() == pytest.approx(np.array([[-5, 0.795], [-3, 1.195], [-1, 0.995]]))
    assert sorted(others.get_ydata()) == pytest.approx([0.695, 0.895, 1.095])
    assert [label.get_text() for label in torso.get_xticklabels()] == ["impala", "nature"]
    assert torso.lines[1].get_ydata() == pytest.approx([1.095, 1.195])

    table = rows(written.out / "tables" / "sweep-20000-steps.csv")
    expected = aggregate(scores.normalized()[BEST], best_of=6)
    assert (len(table), [table[0][key] for key in ("Base", "learning_rate", "torso")]) == (
        6,
        ["dqn", "0.001", "nature"],
    )
    assert [float(table[0][f"Score{part}"]) for part in ("", "_low", "_high")] == pytest.approx(
        [expected.value, expected.low, expected.high]
    )
    assert rate.collections[0].get_segments()[1][:, 1] == pytest.approx([expected.low, expected.high])
    assert "scores too high" in written.unfolded


def test_a_selection_says_what_it_chose_and_reports_the_other_seeds_alone(sweep):
    folder, scores = sweep
    written = Written(scores, folder / "chosen", select_seeds=[0, 1], reference="c51")
    assert written.report.chosen == [BEST]
    summary = {row["series"]: (float(row["median"]), row["runs"]) for row in rows(written.out / "summary.csv")}
    assert summary == {BEST: (pytest.approx(1.7), "2"), "c51": (pytest.approx(1.1), "2")}
    assert {row["seed"] for row in rows(written.out / "scores" / "runs.csv")} == {"2", "3"}
    first, *rest = rows(written.out / "tables" / "sweep-20000-steps.csv")
    assert (first["Series"], float(first["Score"]), first["Outcome"]) == (BEST, pytest.approx(0.7), "chosen")
    assert [row["Outcome"] for row in rest] == [""] * 5
    assert "chosen on seeds 0 and 1, and every series is scored on seeds 2 and 3 alone" in written.unfolded
    assert "6 settings for dqn; 1 setting for c51" in written.unfolded
    assert "dqn was given learning_rate=0.001 and torso=nature, the best of 6 settings" in written.text
    assert "scores too high" not in written.text


def test_the_command_passes_the_seeds_on_and_writes_nothing_if_they_cannot_work(sweep, tmp_path):
    arguments = ["report", str(sweep[0] / "scores.csv"), "--select-seeds", "0,1,2,3", "--out", str(tmp_path / "out")]
    assert "No seed is left" in str(CliRunner().invoke(cli.app, arguments).exception)
    assert not list(tmp_path.iterdir())


def test_dozens_of_settings_crowd_no_rival_out_of_the_figures(tmp_path):
    returns = {f"{base}+n_step={n}": {"pong": [top - n / 9]} for base, top in (("a", 9), ("b", 0)) for n in range(30)}
    (comparison,) = compare(scores_of(tmp_path, returns | {"c": {"pong": [-20]}}).series, Method())
    assert [one.name for one in comparison.contenders] == ["a+n_step=0", "b+n_step=0", "c"]
    assert [one.name for one in comparison.drawn] == [*(f"a+n_step={n}" for n in range(7)), "b+n_step=0", "c"]
    assert list(sweep_caveats(comparison.series)) == [
        BestOfMany({"a": 30, "b": 30}),
        UnequalTuning({"a": 30, "b": 30, "c": 1}),
    ]


def test_each_budget_has_its_own_plot_even_of_raw_returns(tmp_path):
    returns = {(f"dqn+n_step={n}", steps): {"tetris": [n / steps]} for n in (1, 2) for steps in (4, 8)}
    written = Written(scores_of(tmp_path, returns), tmp_path / "out")
    plotted = [list(written.figures[f"sweep-{steps}-steps"].axes[0].lines[1].get_ydata()) for steps in (4, 8)]
    assert plotted == [[0.25, 0.5], [0.125, 0.25]]


def test_a_setting_with_no_finished_run_is_named(tmp_path):
    for n_step, seed, state in ((1, 0, "finished"), (1, 1, "failed"), (3, 0, "failed")):
        label = f"dqn+n_step={n_step}"
        folder = tmp_path / f"{label}@100k" / "pong" / f"seed-{seed}"
        write_run(folder, "dqn", "pong", seed, [0, 1], state=state, extra={"variant": label}, n_step=n_step)
    assert list(never_finished(read(tmp_path))) == [NeverFinished(["dqn+n_step=3"])]


def test_a_long_label_keeps_its_values():
    assert (
        plain("dueling+learning_rate=0.001+n_step=3+target_period_updates=200") == "dueling+lr=0.001+n_step=3+tpu=200"
    )


def test_a_bar_far_wider_than_the_scores_is_cut_at_an_arrowhead():
    scores = {"1": Estimate(0.5, low=-20, high=20), "2": Estimate(1, low=0.8, high=1.2)}
    trace = Trace("a", SeriesStyles([("a", "")]).of(("a", "")), scores)
    (axes,) = setting_plot({"n_step": (Axis.of(list(scores)), [trace])}, "Score").axes
    assert axes.get_ylim() == (-0.5, 2)
    assert [heads.get_offsets()[:, 1].tolist() for heads in axes.collections[1:]] == [[-0.5], [2]]


def test_the_terminal_gives_the_selection_its_own_line_and_ratios_the_names_of_the_verdicts(tmp_path):
    for (algorithm, level), n_step, seed in itertools.product({"dueling": 0.5, "c51": 0.8}.items(), (1, 3), range(4)):
        variant, curve = f"{algorithm}+n_step={n_step}", raw("pong", np.array([0.2, 1]) * level * n_step + NOISE[seed])
        folder = tmp_path / variant / str(seed)
        write_run(folder, algorithm, "pong", seed, curve.tolist(), extra={"variant": variant}, n_step=n_step)
    screen = first_screen(analyse(read(tmp_path), select_seeds=["0", "1"]))
    (ratio,) = screen.ratios
    assert "tuned dueling" in ratio and "tuned c51" in ratio and "n_step" not in ratio
    assert f"Selection: {screen.basis['Selection']}" in screen.lines()
