import pytest

import fewframes
from fewframes.launch.request import make_request
from fewframes.study.file import load_study
from fewframes.study.plan import Shard, make_plan
from fewframes.study.summary import headline


def request(game, folder, regime=None, **overrides):
    return make_request("dqn", game, regime, folder, (), overrides, {"runtime": "embedded"}, None)


@pytest.mark.parametrize(
    ("game", "sticky", "frame_skip"),
    [
        ("ALE/Pong-v5", True, False),
        ("ale_py:ALE/Pong-v5", True, False),
        ("ALE/Pong", True, False),
        ("PongNoFrameskip-v0", True, False),
        ("PongDeterministic-v0", True, False),
        ("Pong-v0", True, True),
        ("Pong-v4", False, True),
        ("PongNoFrameskip-v4", False, False),
        ("PongDeterministic-v4", False, False),
        ("Pong", False, False),
    ],
)
def test_an_id_names_only_the_game_and_one_line_says_what_else_it_means(game, sticky, frame_skip, tmp_path):
    asked = request(game, tmp_path)
    assert asked.settings == request("pong", tmp_path).settings
    assert len(asked.notices) == (sticky or frame_skip)
    line = "".join(asked.notices)
    assert ("sticky_actions=true" in line, "frame skip" in line) == (sticky, frame_skip)


@pytest.mark.parametrize("choice", ["true", "false"])
def test_nothing_is_said_of_a_setting_that_the_user_chose(choice, tmp_path):
    assert request("ALE/Pong-v5", tmp_path, **{"sticky-actions": choice}).notices == []


def test_the_line_follows_the_regimes_protocol(tmp_path):
    assert request("ALE/Pong-v5", tmp_path, "minatar-20k").notices == []
    assert "sticky_actions=false" in request("PongNoFrameskip-v4", tmp_path, "minatar-20k").notices[0]


def test_other_environments_versions_mean_no_such_thing(tmp_path):
    assert request("MountainCar-v0", tmp_path).notices == []


@pytest.mark.parametrize(("ending", "lines"), [("", 1), ("[set]\nsticky_actions = false", 0)])
def test_a_study_says_it_once(ending, lines, tmp_path):
    file = tmp_path / "s.toml"
    file.write_text(f'algorithms = ["dqn", "c51"]\ngames = ["ALE/Pong-v5", "ALE/Qbert-v5"]\nseeds = [0]\n{ending}')
    assert headline(make_plan(load_study(str(file)), tmp_path / "out", Shard())).count("sticky_actions=true") == lines


def test_make_environment_warns_too():
    with pytest.warns(UserWarning, match="ALE/Pong-v5 means sticky actions"):
        fewframes.make_environment("ALE/Pong-v5")
