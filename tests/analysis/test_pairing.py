"""The comparison across budgets pairs series by what they are, and names those that it cannot pair."""

import numpy as np
import pytest
from scipy.stats import kendalltau

from fewframes.analysis import published
from fewframes.analysis.comparisons import Method, compare
from fewframes.analysis.published_figures import NotPublished, analyse_published, rankings_against_published
from fewframes.analysis.rankings import across_regimes
from fewframes.analysis.records import Label, Scope
from fewframes.analysis.statistics.ranks import kendall_tau
from fewframes.analysis.unpaired import (
    Confounded,
    TableOfOtherRegime,
    WhyUnpaired,
    confounded,
    differing_regimes,
    unpaired,
)
from fewframes.analysis.whole import analyse
from fewframes.config.games import ATARI_100K, REFERENCE_SCORES
from fewframes.report.series_styles import SeriesStyles
from fewframes.report.words import say
from fewframes.scores.spellings import algorithm_key
from tests.scores.support import read, read_text, write_run

SMALL, LARGE = 20_000, 40_000
PLUGIN = {"plugins": [{"name": "mine.py", "sha256": "ab" * 32}]}


class Study:
    """Runs that each score their own number, from 1 up, by which a test sees who was paired with whom."""

    def __init__(self, folder):
        self.folder, self.runs = folder, 0

    def add(self, algorithm, steps, variant=None, *, extra=None, game="pong", **settings):
        self.runs += 1
        extra = {"variant": variant} | (extra or {})
        write_run(self.folder / str(self.runs), algorithm, game, 0, self.runs, steps=steps, extra=extra, **settings)

    def report(self):
        self.comparisons = compare(read(self.folder).series, Method())
        self.rankings = list(across_regimes(self.comparisons))
        self.unpaired = list(unpaired(self.comparisons, self.rankings))
        return [
            sorted(tuple(next(iter(one.runs.values()))[0].score for one in row) for row in zip(*r.series, strict=True))
            for r in self.rankings
        ]

    def reasons(self):
        return [(sorted(one.names), one.reason) for one in self.unpaired]


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.mark.parametrize("names", [(None, None), ("dueling-40k", "c51-40k"), ("long-a", "long-b")])
@pytest.mark.parametrize("shared", [{}, {"hidden_units": 32, "eval_steps": 200}, {"extra": PLUGIN, "n_step": 3}])
def test_shared_settings_plugins_and_variant_names_do_not_break_the_pairing(study, names, shared):
    study.add("dueling", SMALL, **shared)
    study.add("c51", SMALL, **shared)
    study.add("dueling", LARGE, names[0], **shared)
    study.add("c51", LARGE, names[1], **shared)
    assert study.report() == [[(1, 3), (2, 4)]]
    assert study.unpaired == list(confounded(study.rankings)) == []
    identities = {one: identity for c in study.comparisons for one, identity in c.identities.items()}
    styles = SeriesStyles(identities.values())
    assert len({(one.algorithm, styles.of(identity)) for one, identity in identities.items()}) == 2


def test_a_plugins_algorithm_pairs_with_itself_and_not_with_its_variant(study):
    mine = PLUGIN | {"algorithm": "mine"}
    study.add("dqn", SMALL, extra=mine)
    study.add("c51", SMALL)
    study.add("dqn", LARGE, "one-step", extra=mine, n_step=1)
    study.add("dqn", LARGE, "longer", extra=mine)
    study.add("c51", LARGE)
    assert study.report() == [[(1, 4), (2, 5)]]
    assert study.reasons() == [(["one-step"], WhyUnpaired.NO_COUNTERPART)]


def test_a_variant_pairs_by_its_name_where_a_regime_makes_it_the_preset(study):
    for steps, regime in ((100_000, "100k"), (50_000_000, "200m")):
        study.add("c51", steps, regime=regime)
        study.add("c51", steps, "one-step", regime=regime, n_step=1)
    assert study.report() == [[(1, 3), (2, 4)]]
    assert list(confounded(study.rankings)) == []


@pytest.mark.parametrize("late_regime", ["100k", "100k-der"])
def test_the_settings_that_two_regimes_differ_in_are_named_once(study, late_regime):
    for algorithm in ("dqn", "c51"):
        study.add(algorithm, SMALL)
        study.add(algorithm, LARGE, regime=late_regime)
    study.report()
    found = [(caveat.regimes, set(caveat.settings)) for caveat in differing_regimes(study.rankings)]
    expected = [(("100k", "100k-der"), {"torso", "hidden_units", "n_step", "target_period_updates"})]
    assert found == (expected if late_regime != "100k" else [])


@pytest.mark.parametrize(
    ("row", "is_kept_apart"), [("pong,100k", True), ("pong,100k-der", False), ("boxing,100k", False)]
)
def test_a_table_that_only_its_regime_keeps_from_the_runs_is_warned_of(tmp_path, row, is_kept_apart):
    write_run(tmp_path / "run", "dqn", "pong", 0, 1, regime="100k-der")
    (tmp_path / "t.csv").write_text(f"algorithm,game,regime,budget_steps,score\nT,{row},100000,3")
    caveats = analyse(read(tmp_path / "run", tmp_path / "t.csv")).caveats
    assert (TableOfOtherRegime(["T"], 100_000, "100k", "100k-der") in caveats) == is_kept_apart


def test_settings_outrank_a_name(study):
    study.add("dqn", SMALL, n_step=3)
    study.add("c51", SMALL)
    study.add("dqn", LARGE)
    study.add("dqn", LARGE, "three-step", n_step=3)
    study.add("c51", LARGE)
    assert study.report() == [[(1, 4), (2, 5)]]


def test_a_change_that_a_budget_makes_for_all_is_paired_and_reported(study):
    study.add("dqn", SMALL)
    study.add("c51", SMALL)
    study.add("dqn", LARGE, "a", batch_size=8)
    study.add("c51", LARGE, "b", batch_size=8)
    assert study.report() == [[(1, 3), (2, 4)]]
    assert list(confounded(study.rankings)) == [
        Confounded(
            [Label("c51"), Label("dqn")],
            (Scope(SMALL, regime="100k"), Scope(LARGE, regime="100k")),
            {"batch_size": (32, 8)},
        )
    ]


def test_another_name_with_other_settings_is_not_paired_and_the_difference_is_named(study):
    study.add("dqn", SMALL)
    study.add("c51", SMALL)
    study.add("dqn", LARGE)
    study.add("c51", LARGE, "one-step", n_step=1)
    assert study.report() == []
    assert study.reasons() == [
        (["c51"], WhyUnpaired.OTHER_SETTINGS), (["dqn"], WhyUnpaired.NO_RIVAL),
        (["one-step"], WhyUnpaired.OTHER_SETTINGS), (["dqn"], WhyUnpaired.NO_RIVAL),
    ]  # fmt: skip
    assert study.unpaired[0].differences == {"n_step": (10, 1)}
    assert "Against one-step (40K steps, 100k settings): n_step (10 against 1)." in say(study.unpaired[0])


def test_one_name_for_two_algorithms_is_not_paired(study):
    for steps, algorithm in ((SMALL, "dqn"), (LARGE, "iqn")):
        study.add("c51", steps)
        study.add(algorithm, steps, "mine")
    assert study.report() == []


def test_namesakes_are_not_guessed_between(study):
    study.add("dqn", SMALL, n_step=3)
    study.add("dqn", SMALL, n_step=5)
    study.add("dqn", LARGE)
    assert study.report() == []
    assert {reason for _, reason in study.reasons()} == {WhyUnpaired.AMBIGUOUS}


@pytest.mark.parametrize(
    ("games", "reason"),
    [(("pong", "boxing"), WhyUnpaired.NO_COMMON_GAME), (("tetris", "tetris"), WhyUnpaired.NOT_NORMALIZED)],
)
def test_budgets_without_a_normalized_game_in_common_say_so(study, games, reason):
    for steps, game in zip((SMALL, LARGE), games, strict=True):
        study.add("dqn", steps, game=game)
        study.add("c51", steps, game=game)
    assert study.report() == []
    assert study.reasons() == [(["c51", "dqn"], reason)] * 2


def test_series_that_the_largest_budget_lacks_are_ranked_at_the_others_or_named(study):
    for algorithm, budgets in {"dqn": 3, "c51": 3, "iqn": 2, "dueling": 1}.items():
        for steps in (SMALL, LARGE, 2 * LARGE)[:budgets]:
            study.add(algorithm, steps)
    assert study.report() == [[(1, 2, 3), (4, 5, 6)], [(1, 2), (4, 5), (7, 8)]]
    assert study.reasons() == [(["dueling"], WhyUnpaired.NO_COUNTERPART)]


def test_a_reports_own_export_pairs_again(study, tmp_path_factory):
    for steps in (SMALL, LARGE):
        study.add("dqn", steps)
        study.add("c51", steps)
    export = tmp_path_factory.mktemp("export") / "runs.csv"
    read(study.folder).to_frame().to_csv(export, index=False)
    study.folder = export
    assert study.report() == [[(1, 3), (2, 4)]]


def test_a_variant_is_its_algorithm_if_it_changes_only_the_budget(study):
    study.add("c51", LARGE, "longer")
    study.add("dqn", LARGE, "one-step", n_step=1)
    study.report()
    assert set(study.comparisons[0].identities.values()) == {("c51", ""), ("one-step", "")}


def test_the_published_ranking_has_all_seven_agents_on_the_same_26_games():
    ranking = analyse_published(Method()).ranking
    names = list(map(str, ranking.labels))
    assert sorted(names) == ["C51", "DQN", "Double-Q", "Dueling", "IQN", "Prior", "QR-DQN"]
    random, human = np.array([REFERENCE_SCORES[game] for game in ATARI_100K]).T
    originals = {algorithm_key(one.name): one for one in published.original_200m_returns()}
    returns = {name: [originals[algorithm_key(name)].returns(game)[0] for game in ATARI_100K] for name in names}
    low, high = ([one.estimate.value for one in standing] for standing in ranking.standings)
    assert high == pytest.approx([np.median((returns[name] - random) / (human - random)) for name in names])
    assert names[np.argmax(low)] == "Dueling"
    assert kendall_tau(*ranking.standings).value == pytest.approx(kendalltau(low, high).statistic)


def test_a_users_series_meet_published_ones_on_the_users_games(tmp_path):
    scores = read_text(tmp_path, "game,Dueling,DQN,Rainbow,Mine\nalien,900,800,700,600", "a_100k.csv")
    original, zoo, rest = rankings_against_published(*compare(scores.series, Method()))
    assert list(map(str, original.labels)) == ["Dueling", "DQN"]
    assert original.standings[1][1].estimate.value == pytest.approx((1620 - 227.8) / (7127.7 - 227.8))
    assert list(map(str, zoo.labels)) == ["DQN", "Rainbow"]
    assert rest == NotPublished(Scope(100_000), [Label("Mine")])


def test_a_plugin_or_a_variant_that_takes_a_published_name_is_not_that_agent(study):
    study.add("dueling", 100_000)
    study.add("iqn", 100_000)
    study.add("dqn", 100_000, extra=PLUGIN)
    study.add("qr-dqn", 100_000, "c51", n_step=1)
    study.report()
    ranking, rest = rankings_against_published(*study.comparisons)
    assert (ranking.labels, rest.labels) == ([Label("iqn"), Label("dueling")], [Label("c51"), Label("dqn")])
