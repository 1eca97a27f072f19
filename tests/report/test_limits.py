import pytest

from fewframes import InputError, aggregate, write_report
from fewframes.scores.collection import Scores
from fewframes.scores.series import Run, Series


def test_too_many_resamples_are_refused():
    with pytest.raises(InputError, match="at most 1,000,000"):
        aggregate([[0.0], [1.0]], resamples=10**12)


def series(name, games=("pong",), budget_steps=1_000):
    runs = {game: [Run(game, "0", 1)] for game in games}
    return Series(name, name, "scores.csv", budget_steps=budget_steps, runs=runs, name=name, short_name=name)


@pytest.mark.parametrize(
    ("many", "options", "cause"),
    [
        ([series(f"a{n}") for n in range(2_001)], {}, "2,000 series, and this one would have 2,001"),
        ([series("a", [f"G{n}-v0" for n in range(251)])], {}, "250 games"),
        ([series(f"a{n}", budget_steps=n + 1) for n in range(51)], {}, "50 comparisons"),
        ([series(f"a{n}", [f"G{n}-v0"]) for n in range(51)], {}, "50 comparisons"),
        ([series("a" * 1_001)], {}, "1,000 characters in a name"),
        ([series("a")], {"series": ["a"] * 51}, "50 values of --series"),
        ([series("a")], {"series": "a=" + "b" * 999}, "1,000 characters in a value"),
    ],
)
def test_an_input_past_a_limit_is_refused_and_nothing_is_written(tmp_path, many, options, cause):
    with pytest.raises(InputError, match=f"A report takes up to {cause}"):
        write_report(Scores(many), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
