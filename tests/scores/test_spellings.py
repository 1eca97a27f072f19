"""Games, algorithms and budgets as tables spell them."""

import pytest

from fewframes import InputError
from fewframes.config.catalog import Catalog
from fewframes.config.games import all_games
from fewframes.scores.importers.game_names import GameNames
from tests.scores.support import read, read_text, returns_of, write_run


def budgets_of(scores, game="pong"):
    return {(series.regime, series.budget_steps): series.returns(game).tolist() for series in scores.series}


@pytest.mark.parametrize(
    "table",
    [
        "algorithm,game,100k,200m\nA,pong,-10,20",
        "algorithm,game,200M,100K\nA,pong,20,-10",
        "algorithm,game,100k steps,200M frames\nA,pong,-10,20",
        "algorithm,game,400k frames,50M steps\nA,pong,-10,20",
        "algorithm,game,100k,10M,200M\nA,pong,-10,5,20",
        "game,A (100k),A (200M)\npong,-10,20",
    ],
)
def test_a_column_for_each_regime_gives_two_budgets(tmp_path, table):
    scores = read_text(tmp_path, table)
    assert budgets_of(scores) == {("100k", 100_000): [-10], ("200m", 50_000_000): [20]}
    assert all(25_000 not in series.runs["pong"][0].curve for series in scores.series)


@pytest.mark.parametrize(
    ("header", "game", "budgets"),
    [
        ("100k,100k-der", "pong", [("100k", 100_000), ("100k-der", 100_000)]),
        ("100k steps,500k steps", "pong", [("100k", 100_000), ("", 500_000)]),
        ("minatar-20k,minatar-1m", "MinAtar/Breakout-v0", [("minatar-20k", 20_000), ("minatar-1m", 1_000_000)]),
    ],
)
def test_no_regimes_column_vanishes_into_a_curve(tmp_path, header, game, budgets):
    scores = read_text(tmp_path, f"algorithm,game,{header}\nA,{game},1,2")
    assert budgets_of(scores, game) == dict(zip(budgets, ([1], [2]), strict=True))


def test_a_curve_may_pass_through_a_regimes_budget(tmp_path):
    (series,) = read_text(tmp_path, "algorithm,game,50k steps,100k steps,150k steps\nA,pong,1,2,3").series
    assert series.runs["pong"][0].curve == {50_000: 1, 100_000: 2, 150_000: 3}


def test_a_name_means_the_game_that_train_would_play():
    catalog = Catalog()
    others = ["ALE/Blackjack-v5", "ale_py:ALE/Pong-v5", "PongNoFrameskip-v4", "Ms. Pac-Man", "cartpole-v1", "Blackjack"]
    names = [*all_games(), *catalog.gymnasium_ids(), *others]
    assert list(map(GameNames().find, names)) == list(map(catalog.find_game, names))


def test_gymnasiums_blackjack_stays_with_its_algorithms_other_games(tmp_path):
    scores = read_text(tmp_path, "algorithm,game,score,random\ndqn,Blackjack-v1,0,-0.5\ndqn,Taxi-v3,8,-770")
    assert returns_of(scores) == {"dqn": {"Blackjack-v1": [0], "Taxi-v3": [8]}}
    assert scores.games == ["Blackjack-v1", "Taxi-v3"]


@pytest.mark.parametrize(
    ("game", "spellings"),
    [
        ("CartPole-v1", ["CartPole_v1", "cartpole-v1", "CartPole v1", "gymnasium:CartPole-v1"]),
        ("MinAtar/Freeway-v0", ["MinAtar+Freeway-v0", "minatar_freeway_v0"]),
        ("Shop-v0", ["shop-v0", "shop:Shop-v0", "Shop_v0", "Shop-v0"]),
    ],
)
def test_the_spellings_of_an_id_are_one_game(tmp_path, game, spellings):
    rows = "".join(f"A,{name},{seed},{seed}\n" for seed, name in enumerate(spellings))
    scores = read_text(tmp_path, f"algorithm,game,seed,score\n{rows}")
    assert returns_of(scores) == {"A": {game: list(range(len(spellings)))}}


def test_an_id_of_ones_own_is_read_beside_a_known_one_that_its_row_repeats(tmp_path):
    scores = read_text(tmp_path, "env,env_id,score\nCartPole-v1,CartPole-v1,1\nShop-v0,Shop-v0,2")
    assert returns_of(scores) == {"scores": {"CartPole-v1": [1], "Shop-v0": [2]}}


@pytest.mark.parametrize(("game", "warnings"), [("Breakout-v1", 1), ("Shop-v1", 0), ("Blackjack-v0", 0)])
def test_an_id_that_only_looks_like_an_atari_games_is_warned_of(tmp_path, game, warnings):
    scores = read_text(tmp_path, f"algorithm,game,seed,score\nA,{game},0,31\nA,pong,0,12")
    assert [game in text and "write breakout" in text for text in scores.warnings] == [True] * warnings


def test_a_table_names_a_runs_own_environment_as_train_did(tmp_path):
    write_run(tmp_path / "run", "dqn", "CartPole-v1", 0, 1, regime="control", extra={"game": "Pong-v1"})
    (tmp_path / "theirs.csv").write_text("game,A\nmine:Pong-v1,2")
    assert returns_of(read(tmp_path / "run", tmp_path / "theirs.csv")) == {
        "A": {"Pong-v1": [2]},
        "dqn": {"Pong-v1": [1]},
    }


@pytest.mark.parametrize(
    "text",
    [
        "algorithm,game,seed,score\npqn,Asterix-MinAtar,0,30\npqn,my maze,0,40",
        "algorithm,Asterix-MinAtar,my maze\npqn,30,40",
        ",pqn\nAsterix-MinAtar,30\nmy maze,40",
        '{"Asterix-MinAtar": [30], "my maze": [40]}',
        '{"pqn": {"Asterix-MinAtar": [30], "my maze": [40]}}',
    ],
)
def test_unknown_games_are_named(tmp_path, text):
    with pytest.raises(InputError, match=r"'Asterix-MinAtar' \(MinAtar/Asterix-v1\?\) and 'my maze'"):
        read_text(tmp_path, text)


@pytest.mark.parametrize(
    ("first", "second", "series"),
    [
        ("QR-DQN", "qr_dqn", 1),
        ("My Agent", "my-agent", 1),
        ("Dreamer-v3", "DreamerV3", 1),
        ("Agent 57", "agent57", 1),
        ("lr 1e-4", "lr 1e4", 2),
        ("net-1-2", "net-12", 2),
        ("shift=-1", "shift=1", 2),
    ],
)
def test_the_spellings_of_an_algorithm_are_one_series(tmp_path, first, second, series):
    scores = read_text(tmp_path, f"algorithm,game,seed,score\n{first},pong,0,1\n{second},boxing,0,2")
    assert (len(scores.series), len(scores.warnings)) == (series, 2 - series)


def test_two_spellings_with_scores_for_one_run_stay_apart_with_a_warning(tmp_path):
    scores = read_text(tmp_path, "game,QR-DQN,qr_dqn\npong,1,2")
    assert (len(scores.series), len(scores.warnings)) == (2, 1)
