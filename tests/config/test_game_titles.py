import pytest

from fewframes.config.games import find_game
from fewframes.config.resolve import resolve


@pytest.mark.parametrize(
    ("title", "game"),
    [
        ("Up and Down", "up_n_down"),
        ("UpAndDown", "up_n_down"),
        ("Up & Down", "up_n_down"),
        ("Montezuma’s Revenge", "montezuma_revenge"),
        ("Robot Tank", "robotank"),
        ("Pitfall!", "pitfall"),
        ("Pitfall II: Lost Caverns", "pitfall2"),
        ("E.T. the Extra-Terrestrial", "et"),
        ("3-D Tic-Tac-Toe", "tic_tac_toe_3d"),
        ("Kool-Aid Man", "koolaid"),
        ("Pac-Man", "pacman"),
    ],
)
def test_a_title_names_its_game_in_files_and_in_training(title, game):
    assert find_game(title) == game
    assert resolve("dqn", title, runtime="embedded").game == game


@pytest.mark.parametrize("name", ["Breakout-v1", "SpaceInvaders-v2", "Blackjack-v0"])
def test_an_id_that_ale_never_had_is_no_atari_game(name):
    assert find_game(name) is None
