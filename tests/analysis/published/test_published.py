import pytest

from fewframes import aggregate
from fewframes.analysis import published
from fewframes.analysis.published_figures import alike_in_replay_ratio
from fewframes.config.games import ATARI_57, ATARI_100K
from fewframes.scores.spellings import algorithm_key
from tests.scores.support import read, write_run


def statistics(series):
    return [aggregate(series.normalized(ATARI_100K), name).value for name in ("median", "mean", "p20")]


def test_table_2_gives_the_figures_that_the_docs_state():
    found = {series.name: statistics(series) for series in published.paper_returns()}
    assert found["Dueling"] == pytest.approx([0.2138, 0.2916, 0.0765], abs=5e-5)
    assert found["C51"] == pytest.approx([0.1103, 0.3771, 0.0274], abs=5e-5)
    for name, (_, _, p20) in found.items():
        assert p20 == pytest.approx(published.paper_aggregates("100k")[name]["p20"].value, abs=2e-4)


def test_low_data_agents_give_their_authors_medians():
    agents = {series.name: series for series in published.low_data_agents()}
    medians = {name: statistics(series)[0] for name, series in agents.items()}
    assert [medians[name] for name in ("DER", "DrQ", "SPR")] == pytest.approx([0.161, 0.268, 0.415], abs=5e-4)
    assert all("et al." in series.source or "Kielak" in series.source for series in agents.values())


def test_bbf_is_there_at_both_replay_ratios_and_only_the_like_is_set_beside_ours(tmp_path):
    agents = published.low_data_agents()
    bbf = {agent.settings["updates_per_step"]: agent for agent in agents if agent.algorithm == "BBF"}
    assert [bbf[ratio].returns("breakout")[0] for ratio in (2, 8)] == pytest.approx([331, 371], abs=1)

    def ratios_beside(folder, algorithm, **settings):
        ours = read(write_run(tmp_path / folder, algorithm, "pong", 0, 1, **settings)).series
        shown = alike_in_replay_ratio(agents, ours)
        assert len([agent for agent in shown if agent.algorithm != "BBF"]) == len(agents) - 2
        return [ratio for ratio, agent in bbf.items() if agent in shown]

    assert ratios_beside("preset", "bbf") == [2]
    assert ratios_beside("eight", "bbf", updates_per_step=8) == [8]
    assert ratios_beside("four", "bbf", updates_per_step=4) == []
    assert ratios_beside("other", "dqn") == [2, 8]


def test_the_original_200m_scores_give_the_medians_that_the_docs_state():
    medians = {
        one.name: aggregate(one.normalized(ATARI_57), "median").value for one in published.original_200m_returns()
    }
    assert set(map(algorithm_key, medians)) == set(map(algorithm_key, published.paper_aggregates("100k")))
    assert [medians["Dueling"], medians["IQN"]] == pytest.approx([1.43, 2.38], abs=5e-3)


def test_long_runs_are_in_agent_steps():
    assert {max(curve) for curve in published.dqn_zoo_medians().values()} == {50_000_000}
    for series in published.dopamine_returns():
        steps = series.curve_steps(series.runs)
        assert (steps[0], steps[-1], series.protocol["sticky_actions"]) == (250_000, 50_000_000, True)
