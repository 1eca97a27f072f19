import pytest

from fewframes import InputError
from fewframes.analysis.paper_series import choose_series
from tests.report.paper.support import show, write_series
from tests.scores.support import read

SLOW, FAST = "dueling+learning_rate=0.0001", "dueling+learning_rate=0.001"
ONE_RUN = {"games": ["pong"], "seeds": [0]}


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    write_series(root, "dueling", 0.2, variant=SLOW, **ONE_RUN)
    write_series(root, "dueling", 0.3, variant=FAST, learning_rate=0.001, **ONE_RUN)
    write_series(root, "c51", 0.4, variant="c51+n_step=3", n_step=3, **ONE_RUN)
    write_series(root, "qr-dqn", 0.1, **ONE_RUN)
    write_series(root, "qr-dqn", 0.9, regime="200m", **ONE_RUN)
    return read(root)


def labels(shown):
    return [[(series.name, label) for series, label in one.labels.items()] for one in shown]


def test_series_keep_the_users_order_and_labels_at_every_budget(scores):
    assert labels(show(scores, "QR_DQN", f"{FAST}=Ours (lr=1e-3)", "c51", SLOW)) == [
        [
            ("qr-dqn (100k)", "QR-DQN"),
            (FAST, "Ours (lr=1e-3)"),
            ("c51+n_step=3", "C51"),
            (SLOW, "Dueling+learning_rate=0.0001"),
        ],
        [("qr-dqn (200m)", "QR-DQN")],
    ]
    assert labels(show(scores, "qr-dqn (200m)=Long")) == [[("qr-dqn (200m)", "Long")]]


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        (["iqn=IQN"], "names no series.*'c51.n_step=3', .* and 'qr-dqn .200m.'"),
        (["dueling+learning_rate=0.01"], "names no series"),
        (["dueling"], "could be any of 'dueling.learning_rate=0.0001' and 'dueling.learning_rate=0.001'"),
        (["c51="], "no label"),
        (["c51", "c51+n_step=3=Again"], "twice"),
        (["c51=A", "qr-dqn=A"], "both .* the label 'A'"),
    ],
)
def test_a_bad_choice_is_refused(scores, wanted, cause):
    with pytest.raises(InputError, match=cause):
        choose_series(scores.series, wanted)


def test_by_default_a_large_sweep_does_not_crowd_out_the_baseline(tmp_path):
    for n in range(1, 10):
        write_series(tmp_path, "c51", n / 10, variant=f"c51+n_step={n}", n_step=n, **ONE_RUN)
    write_series(tmp_path, "dqn", 0.05, **ONE_RUN)
    assert labels(show(read(tmp_path))) == [[("c51+n_step=9", "C51"), ("dqn", "DQN")]]
