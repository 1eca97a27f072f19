import shlex

import pytest

from fewframes.config.errors import InputError
from fewframes.config.games import ATARI_57, ATARI_100K
from fewframes.config.limits import MAX_RUNS
from fewframes.study.copying import copy_study
from fewframes.study.file import load_study
from fewframes.study.source import shipped_studies
from tests.study.support import write_study

# Every key of format version 1. Later releases must read this text to these runs, so it is never edited.
VERSION_1 = """\
format_version = 1
algorithms = ["dueling", "mine"]
games = ["pong", "ms_pacman"]
seeds = [3, 1]
regime = "100k-der"
steps = 5_000
runtime = "embedded"
actors = 1
plugins = ["code/mine.py"]

[set]
n_step = 3
sticky_actions = true

[variants.der-wide]
algorithm = "der"
regime = "100k"
steps = 6e3
runtime = "launchpad"
actors = 3
set = { n_step = 5, learning_rate = 2.5e-5 }
"""
PLUGIN = 'from fewframes import Algorithm\nALGORITHMS = [Algorithm("mine", base="c51", settings={"double": True})]\n'
BASE = 'algorithms = ["dqn"]\ngames = ["pong"]\nseeds = [0]\n'


def load(folder, content):
    (folder / "code").mkdir(exist_ok=True)
    (folder / "code/mine.py").write_text(PLUGIN)
    (folder / "study.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_study(str(folder / "study.toml"))


def meaning(study):
    plugins = {
        name: [one.record() for one in series.by_game[study.grid.games[0]].code.plugins]
        for name, series in study.series.items()
    }
    return study.grid, {name: series.settings for name, series in study.series.items()}, plugins


def test_a_variant_may_take_a_built_in_algorithms_name_but_not_a_plugins(tmp_path):
    series = load(tmp_path, BASE + '[variants.c51]\nalgorithm = "dqn"').series["c51"]
    assert (series.variant, series.settings.algorithm) == ("c51", "dqn")
    with pytest.raises(InputError, match=r"variants\.mine: .*under the name of mine"):
        load(tmp_path, BASE + 'plugins = ["code/mine.py"]\n[variants.mine]\nalgorithm = "dqn"')


def test_version_1_is_read(tmp_path):
    study = load(tmp_path, VERSION_1)
    assert (study.grid.games, study.grid.seeds) == (["pong", "ms_pacman"], [3, 1])
    keys = ("algorithm", "regime", "steps", "runtime", "actors", "n_step", "sticky_actions", "learning_rate")
    assert {name: [getattr(one.settings, key) for key in keys] for name, one in study.series.items()} == {
        "dueling": ["dueling", "100k-der", 5000, "embedded", 1, 3, True, 1e-4],
        "mine": ["mine", "100k-der", 5000, "embedded", 1, 3, True, 1e-4],
        "der-wide": ["der", "100k", 6000, "launchpad", 3, 5, True, 2.5e-5],
    }
    assert [len(series.by_game["pong"].code.plugins) for series in study.series.values()] == [0, 1, 0]


@pytest.mark.parametrize(
    "saved",
    [
        VERSION_1.encode("utf-8-sig"),
        VERSION_1.encode("utf-16"),
        VERSION_1.replace("\n", "\r\n"),
        VERSION_1.replace(" ", "\N{NO-BREAK SPACE}"),
        VERSION_1.replace('"pong", "ms_pacman"', '"ALE/Pong-v5", "Ms. Pac-Man", "PongNoFrameskip-v4"'),
        VERSION_1.replace("dueling", "Dueling").replace("100k", "100K").replace("embedded", "Embedded"),
        VERSION_1.replace("games", "Games").replace("[set]", "[SET]").replace("n_step", "N-Step"),
    ],
    ids=["bom", "utf-16", "crlf", "pasted", "game-spellings", "values-case", "keys-case"],
)
def test_files_as_people_save_them_mean_the_same(tmp_path, saved):
    assert meaning(load(tmp_path, saved)) == meaning(load(tmp_path, VERSION_1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "games: Name at least one"),
        (BASE.replace("dqn", "dqnn"), "algorithms: Unknown algorithm 'dqnn'. Did you mean 'dqn'"),
        (BASE.replace('["dqn"]', "[]"), "algorithms: Name at least one"),
        (BASE.replace("pong", "pongg"), "games: Unknown game 'pongg'"),
        (BASE.replace('["pong"]', '"atari-26"'), "games: Unknown suite"),
        (BASE.replace('"pong"', "pong"), r"(?s)line 2.*games = \[pong\].*quotes"),
        (BASE.replace("[0]", "5"), r"seeds: It should be a list such as \[0, 1, 2\].* not 5"),
        (BASE.replace("seeds = [0]", ""), "seeds: List them"),
        (BASE.replace("[0]", "[0, 1, 1]"), "seeds: 1 is given twice"),
        (BASE.replace("[0]", "[true]"), "seeds: .* integers from 0 to .* not True"),
        (BASE.replace("[0]", "[-1]"), "seeds: .* integers from 0 to .* not -1"),
        (BASE.replace("seeds", "seed"), "Unknown key 'seed'. Did you mean 'seeds'"),
        (BASE + "Seeds = [1]", "seeds is given twice"),
        (BASE + "format_version = 2\nnew_key = 1", "format_version: .*upgrade"),
        (BASE + "n_step = 3", "n_step is a setting"),
        (BASE + "regime = 100", "regime: It should be one name"),
        (BASE + "steps = 10", "A budget of 10 steps"),
        (BASE + "steps = 5000\n[set]\nsteps = 6000", "steps is given twice"),
        (BASE + 'plugins = ["gone.py"]', "plugins: Cannot read"),
        (BASE + "[set]\nnstep = 3", "Unknown setting 'nstep'"),
        (BASE + "[set]\nn_step = [1, 3]", "set.n_step: .*variants"),
        (BASE + "[set]\nn_step = true", "n_step cannot be"),
        (BASE + "[set]\nseed = 3", "set.seed"),
        (BASE + '[set]\nregime = "200m"', "set: regime = '200m' belongs above"),
        (BASE.replace("dqn", "der") + 'regime = "200m"', "for der: .*no settings for the 200m"),
        (BASE + "[variants.x]\nsteps = 5000", "variants.x: algorithm is missing"),
        (BASE + '[variants.x]\nalgorithm = "dqn"\nseeds = [1]', "variants.x: seeds is a key of the whole study"),
        (BASE + '[variants.dqn]\nalgorithm = "dqn"', "variants.dqn: .*share a folder"),
        (BASE + '[variants."../x"]\nalgorithm = "dqn"', "A name is up to"),
        (BASE + '[[variants]]\nalgorithm = "dqn"', "variants: It should be a table"),
    ],
)
def test_a_mistake_is_reported_with_its_key(tmp_path, text, message):
    with pytest.raises(InputError, match=f"(?s)study.toml: .*{message.removeprefix('(?s)')}"):
        load(tmp_path, text)


def test_a_variant_keeps_a_name_that_an_algorithm_took_later(tmp_path):
    series = load(tmp_path, BASE + '[variants.spr]\nalgorithm = "der"').series["spr"]
    assert (series.variant, series.settings.algorithm, series.settings.spr_weight) == ("spr", "der", 0)


def test_the_runtime_does_not_depend_on_what_is_installed(tmp_path):
    assert load(tmp_path, BASE).series["dqn"].settings.runtime == "embedded"
    assert load(tmp_path, BASE + "actors = 2").series["dqn"].settings.runtime == "launchpad"


def test_the_limit_on_runs_is_exact(tmp_path):
    algorithms, games = ["dqn", "c51", "iqn", "der", "otr"], ATARI_100K[:20]
    assert len(load_study(str(write_study(tmp_path, algorithms, games, range(1000)))).grid.run_keys()) == MAX_RUNS
    with pytest.raises(InputError, match="100,100 runs"):
        load_study(str(write_study(tmp_path, algorithms, games, range(1001))))


def test_the_shipped_studies_are_the_papers():
    studies = {name: load_study(name) for name in shipped_studies()}
    rows = {
        name: [(one.settings.algorithm, one.settings.regime, one.settings.steps) for one in study.series.values()]
        for name, study in studies.items()
    }
    seven = ["dqn", "double-q", "dueling", "prioritized", "c51", "qr-dqn", "iqn"]
    assert set(rows) == {
        "table1",
        "table4",
        "200m",
        "low-data",
        "self-supervised",
        "model-based",
        "figure4",
        "quick",
        "minatar",
        "minatar-quick",
    }
    assert [name for name, _, _ in rows["self-supervised"]] == ["dueling", "curl", "spr", "sr-spr", "bbf"]
    assert [name for name, _, _ in rows["model-based"]] == ["muzero", "efficientzero", "simple", "der", "spr", "bbf"]
    assert rows["table1"] == [(name, "100k", 100_000) for name in seven]
    assert rows["table4"] == [(name, "100k-der", 100_000) for name in seven[4:]]
    assert rows["200m"] == [(name, "200m", 50_000_000) for name in ["dueling", *seven[4:]]]
    assert rows["low-data"] == [(name, "100k", 100_000) for name in ["dueling", "drq", "drq-eps", "der", "otr"]]
    assert rows["figure4"] == [("dueling", "100k", 100_000), ("c51", "100k", 10**6), ("iqn", "100k", 10**6)]
    assert rows["minatar"] == [(name, "minatar-20k", 20_000) for name in seven] + [
        (name, "minatar-1m", 10**6) for name in ["dueling", *seven[4:]]
    ]
    assert (studies["table1"].grid.games, studies["200m"].grid.games) == (list(ATARI_100K), list(ATARI_57))


def test_a_folder_named_like_a_shipped_study_does_not_hide_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quick").mkdir()
    assert load_study("quick").path == shipped_studies()["quick"]
    with pytest.raises(InputError, match="Did you mean 'table"):
        load_study("table-one")


def test_a_copy_means_the_same_without_the_original_and_overwrites_nothing(tmp_path):
    study = load(tmp_path, VERSION_1)
    copy = copy_study(study, tmp_path / "else where")
    with pytest.raises(InputError, match="exists already"):
        copy_study(study, tmp_path / "else where")
    (tmp_path / "code/mine.py").unlink()
    assert meaning(load_study(str(copy))) == meaning(study)


MINATAR_BASE = 'algorithms = ["dqn"]\ngames = ["MinAtar/Breakout-v0"]\nseeds = [0]\n'


def budgets(study):
    return {name: (one.variant, one.settings.regime, one.settings.steps) for name, one in study.series.items()}


def test_a_list_of_steps_gives_each_series_every_budget_unless_it_has_its_own(tmp_path):
    variants = '[variants.x]\nalgorithm = "c51"\n[variants.y]\nalgorithm = "c51"\nsteps = 9000'
    study = load(tmp_path, f"{MINATAR_BASE}steps = [5e3, 8_000]\n{variants}")
    assert study.grid.budgets_on_the_way == {"dqn@8000": [5000], "x@8000": [5000]}
    assert budgets(study) == {
        "dqn@8000": (None, "minatar-20k", 8000),
        "x@8000": ("x", "minatar-20k", 8000),
        "y": ("y", "minatar-20k", 9000),
    }


def test_a_list_of_regimes_gives_each_series_every_regime_unless_it_has_its_own(tmp_path):
    text = f'{BASE}regime = ["100k", "200M"]\n[variants.der]\nalgorithm = "der"\nregime = "100k"'
    assert budgets(load(tmp_path, text)) == {
        "dqn@100k": (None, "100k", 100_000),
        "der@100k": ("der", "100k", 100_000),
        "dqn@200m": (None, "200m", 50_000_000),
    }


def test_a_regimes_table_overrides_the_studys(tmp_path):
    tables = "[set]\nn_step = 2\nbatch_size = 4\n[regimes.control]\n[regimes.minatar-1m]\nseeds = [4, 5]\n"
    study = load(tmp_path, f'{MINATAR_BASE}{tables}algorithms = ["c51"]\nsteps = [7000]\nset = {{ n_step = 3 }}')
    assert list(map(str, study.grid.run_keys())) == [
        "dqn@control/MinAtar+Breakout-v0/seed-0",
        "c51@minatar-1m@7000/MinAtar+Breakout-v0/seed-4",
        "c51@minatar-1m@7000/MinAtar+Breakout-v0/seed-5",
    ]
    assert [(one.settings.n_step, one.settings.batch_size) for one in study.series.values()] == [(2, 4), (3, 4)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "steps = []", "steps: It should be a budget, or a list"),
        (BASE + "steps = [5000, 10]", "for dqn: A budget of 10 steps"),
        (BASE + "[set]\nsteps = [5000, 6000]", "set: steps = .* belongs above"),
        (BASE + 'regime = ["100k", "300m"]', "Unknown regime '300m'"),
        (BASE + 'regime = "100k"\n[regimes.200m]', "name the regimes already"),
        (BASE + 'regimes = ["100k"]', "regimes: It should be a table.*regimes.NAME"),
        (BASE + '[regimes.100k]\ngames = ["alien"]', "regimes.100k: games is a key of the whole study"),
        (BASE + '[regimes.100k]\n[variants.x]\nalgorithm = "dqn"\nregime = "200m"', "200m is not among this file's"),
        (BASE.replace('"pong"', '"pong", "CartPole-v1"'), "different defaults, 100k and control"),
        (BASE.replace("pong", "Pendulum-v1"), "games: .*continuous actions"),
        (MINATAR_BASE + "[set]\nale_mode = 2", "is for Atari"),
    ],
)
def test_a_mistake_with_budgets_or_environments_is_reported(tmp_path, text, message):
    with pytest.raises(InputError, match=f"study.toml: .*{message}"):
        load(tmp_path, text)


def test_the_minatar_study_does_its_small_budget_first_and_one_seed_at_a_time():
    keys = load_study("minatar").grid.run_keys()
    order = [(key.series.partition("@")[2], key.seed) for key in keys]
    assert order == [
        *(("minatar-20k", seed) for seed in range(5) for _ in range(7 * 5)),
        *(("minatar-1m", seed) for seed in range(3) for _ in range(4 * 5)),
    ]
    quick = load_study("minatar-quick")
    assert list(quick.series) == ["dueling", "c51"]  # Each is trained once, for both budgets.


def test_a_shipped_name_is_refused_beside_an_edited_copy_and_each_can_be_asked_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shipped, copy = shipped_studies()["quick"], copy_study(load_study("quick"), tmp_path)
    assert load_study("quick").path == shipped
    copy.write_text(copy.read_text().replace("seeds = [0, 1]", "seeds = [7]"))
    for name in ("quick", "Quick"):
        with pytest.raises(InputError, match="Say which") as refusal:
            load_study(name)
    ways_on = [shlex.split(line.partition("give:")[2])[0] for line in str(refusal.value).splitlines()[1:]]
    assert [load_study(way).grid.seeds for way in ways_on] == [[7], [0, 1]]


@pytest.mark.parametrize("name", ["table1", "200m", "minatar", "minatar-quick"])
def test_a_shipped_study_evaluates_the_agents_that_it_compares_with_one_epsilon(name):
    study = load_study(name)
    compared = {agent for pair in study.analysis.compare for agent in pair}
    settings = [series.settings for series in study.series.values() if series.settings.algorithm in compared]
    assert len({(each.regime, each.eval_epsilon) for each in settings}) == len({each.regime for each in settings}) > 0
