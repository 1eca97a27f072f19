"""An ALE id gets the protocol that it names, or is refused."""

import pytest

import fewframes
from fewframes.config.errors import InputError
from fewframes.launch.resolving import resolve_run
from fewframes.launch.run_spec import RunSpec
from fewframes.study.file import load_study


def sticky(game, folder, regime=None, **overrides):
    request = resolve_run(RunSpec("dqn", game, regime, folder, (), overrides | {"runtime": "embedded"}))
    assert (request.settings.game, request.notices, request.warnings) == ("pong", [], [])
    return request.settings.sticky_actions


def study(folder, games, ending=""):
    (folder / "s.toml").write_text(f'algorithms = ["dqn"]\ngames = {games}\nseeds = [0]\n{ending}')
    (series,) = load_study(str(folder / "s.toml")).series.values()
    return [on_game.settings.sticky_actions for on_game in series.by_game.values()]


@pytest.mark.parametrize(
    ("game", "expected"),
    [
        ("ALE/Pong-v5", True),
        ("ale_py:ALE/Pong-v5", True),
        ("ALE/Pong", True),
        ("PongNoFrameskip-v0", True),
        ("PongDeterministic-v0", True),
        ("PongNoFrameskip-v4", False),
        ("PongDeterministic-v4", False),
        ("Pong", False),
    ],
)
def test_an_id_says_whether_actions_are_sticky(game, expected, tmp_path):
    assert sticky(game, tmp_path) is expected


@pytest.mark.parametrize("game", ["Pong-v0", "Pong-v4", "SpaceInvadersDeterministic-v4"])
def test_another_frame_skip_is_refused(game, tmp_path):
    with pytest.raises(InputError, match="frame skip"):
        sticky(game, tmp_path, sticky_actions=True)


def test_a_setting_wins_over_the_id_and_the_id_over_the_regime(tmp_path):
    assert sticky("ALE/Pong-v5", tmp_path, **{"sticky-actions": "false"}) is False
    assert sticky("PongNoFrameskip-v4", tmp_path, "minatar-20k") is False
    assert sticky("pong", tmp_path, "minatar-20k") is True


def test_the_games_of_a_study_share_one_protocol(tmp_path):
    assert study(tmp_path, ["ALE/Pong-v5", "ALE/Qbert-v5"]) == [True, True]
    assert study(tmp_path, ["ALE/Pong-v5", "qbert"], "[set]\nsticky_actions = false") == [False, False]
    with pytest.raises(InputError, match="ALE/Pong-v5 has sticky actions and qbert has none"):
        study(tmp_path, ["ALE/Pong-v5", "qbert"])


def test_make_environment_follows_the_id_too():
    def frames(game, **settings):
        environment = fewframes.make_environment(game, **settings)
        environment.reset(seed=0)
        return [environment.step(2 + step % 2)[0].tobytes() for step in range(40)]

    assert frames("ALE/Pong-v5") == frames("pong", sticky_actions=True) != frames("pong")
