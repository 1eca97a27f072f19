"""Budgets and references, which change what a table means though every number is read right."""

import pytest

from fewframes import InputError
from fewframes.scores.importers.columns import reference_in
from tests.scores.support import read_text, returns_of


@pytest.mark.parametrize(
    "text",
    [
        "|algo|env_id|mean_reward|n_timesteps|\n|-|-|-|-|\n|A|Boxing-v4|1|5M|\n|B|Boxing-v4|2|100k|",
        'algo,game,score,Total env. steps\nA,boxing,1,"5,000,000"\nB,boxing,2,1e5',
        "algo,game,score,num_frames\nA,boxing,1,20M\nB,boxing,2,400000",
        "algo,game,score,Budget (frames)\nA,boxing,1,20M\nB,boxing,2,100k steps",
        "Method,total_timesteps,Boxing\nA,5M,1\nB,100k,2",
        "game,Human,A,B\nFrames,-,20M,400k\nboxing,12.1,1,2",
        "game,A,B\nboxing,1,2\nTraining steps,5000000,100000",
        "game,A,B\n,20M frames,100k steps\nboxing,1,2",
    ],
)
def test_a_budget_is_found_however_it_is_named(tmp_path, text):
    scores = read_text(tmp_path, text)
    assert returns_of(scores) == {"A": {"boxing": [1]}, "B": {"boxing": [2]}}
    assert [(series.regime, series.budget_steps) for series in scores.series] == [("", 5_000_000), ("100k", 100_000)]
    assert not scores.warnings


def test_one_algorithm_at_two_budgets_is_two_series(tmp_path):
    scores = read_text(tmp_path, "algo,game,score,n_timesteps\nA,pong,1,5M\nA,pong,2,100k")
    assert returns_of(scores) == {"A (100k)": {"pong": [2]}, "A (5M steps)": {"pong": [1]}}


@pytest.mark.parametrize(
    ("column", "first", "second"),
    [
        ("data", "5M", "100k"),
        ("starts", "no-op", "human"),
        ("n_steps", "128", "2048"),
        ("num_frames", "4", "1"),
        ("n_timesteps", "149997", "150181"),
    ],
)
def test_an_unused_column_that_differs_between_series_is_a_warning(tmp_path, column, first, second):
    table = f"algo,game,score,{column}\nA,pong,1,{first}\nA,boxing,2,{first}\nB,pong,3,{{0}}\nB,boxing,4,{{0}}"
    scores = read_text(tmp_path, table.format(second))
    assert [series.budget_steps for series in scores.series] == [None, None]
    (warning,) = scores.warnings
    assert f"{column!r} was not used, but differs between series" in warning
    assert not read_text(tmp_path, table.format(first)).warnings


def test_an_unused_row_of_counts_is_a_warning(tmp_path):
    (warning,) = read_text(tmp_path, "game,A,B\nData,200M,100k\npong,1,2").warnings
    assert "line 2 was not used, but differs between series" in warning


def test_measurements_and_remarks_are_no_such_warning(tmp_path):
    text = "algo,game,score,hours,note\nA,pong,1,2.5,rerun\nA,boxing,2,2.6,\nB,pong,3,2.7,\nB,boxing,4,2.8,"
    assert not read_text(tmp_path, text).warnings


@pytest.mark.parametrize(
    ("names", "warnings"), [("A (200M),B (100k)", 1), ("a_2e8,b_4e5", 1), ("A 200M,b_2e8", 0), ("C51,R2D2 lr=1e-4", 0)]
)
def test_different_budgets_in_names_are_a_warning(tmp_path, names, warnings):
    scores = read_text(tmp_path, f"game,{names}\npong,1,2")
    assert ["different budgets" in warning for warning in scores.warnings] == [True] * warnings


@pytest.mark.parametrize(
    ("which", "names"),
    [
        ("human", ["Human Ref", "Avg. Human", "human_gamer", "Human (Mnih et al., 2015)", "Human²", "World Record"]),
        ("random", ["_Random", "Random agent [3]", "Rand.", "Uniform random policy", "Random (Wang 2016)"]),
        (None, ["Random Ensemble Mixture", "Random Crop", "Random (0.1)", "DQN (human starts)", "R2D2 Ref"]),
    ],
)
def test_references_are_told_from_algorithms_by_their_words(which, names):
    assert {name: reference_in(name) for name in names} == dict.fromkeys(names, which)


@pytest.mark.parametrize(
    "text",
    [
        "Game,Human Ref,Random play,A\nBoxing,12.1,0.1,3",
        "Method,Boxing\nHuman expert,12.1\nA,3",
        "algo,game,score\nrandom_agent,boxing,0.1\nA,boxing,3",
        '{"Human baseline": {"Boxing": 12.1}, "A": {"Boxing": 3}}',
        "Game,A,A (% human)\nBoxing,3,24",
    ],
)
def test_a_reference_is_never_ranked(tmp_path, text):
    assert returns_of(read_text(tmp_path, text)) == {"A": {"boxing": [3]}}


@pytest.mark.parametrize("text", ["game,Human,A\npong,{},3", "Method,Pong\nHuman,{}\nA,3"])
def test_references_are_checked_alike_in_columns_and_in_rows(tmp_path, text):
    assert not read_text(tmp_path, text.format(14.6)).warnings
    (warning,) = read_text(tmp_path, text.format(9.3)).warnings
    assert "other human scores than DQN Zoo's on pong" in warning
    with pytest.raises(InputError, match="normalized already"):
        read_text(tmp_path, text.format(100))


def test_the_humans_scores_under_another_name_are_a_warning(tmp_path):
    scores = read_text(tmp_path, "game,Mensch,A\nboxing,12.1,3\npong,14.6,4\nfreeway,29.6,5")
    (warning,) = scores.warnings
    assert "Mensch has the human scores on 3 games" in warning
