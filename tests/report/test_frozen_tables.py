"""Every table of four reports, as version 0.2.0 wrote it. A change that moves a number must mean to.

After such a change, `FREEZE_TABLES=1 scripts/test tests/report/test_frozen_tables.py` stores the new tables.
"""

import os
import re
import shutil

import numpy as np
import pytest

from tests.report.support import Written, diverge
from tests.scores.support import write_run
from tests.support import ROOT

FROZEN, RESULTS = ROOT / "tests" / "fixtures" / "frozen-tables", ROOT / "results"
NUMBER = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")
COPIES_OF_THE_INPUT = ("curves.csv", "runs.csv")


def minatar(folder):
    series = [f"{name}@minatar-{budget}" for name in ("dueling", "qr-dqn", "iqn") for budget in ("20k", "1m")]
    return [RESULTS / "minatar" / name for name in series], {}


def atari(folder):
    return [RESULTS / "der-settings", RESULTS / "der"], {}


def sweep(folder):
    rng = np.random.default_rng(0)
    for algorithm, level in (("dqn", 900), ("c51", 600)):
        for rate, gain in ((0.0001, 1), (0.001, 1.6), (0.01, 0.5)):
            variant = f"{algorithm}+learning_rate={rate}"
            for game in ("alien", "qbert"):
                for seed in range(5):
                    curve = (level * gain * rng.gamma(20, 0.05, 2) * [0.5, 1]).round().tolist()
                    path = folder / variant / game / f"seed-{seed}"
                    write_run(path, algorithm, game, seed, curve, extra={"variant": variant}, learning_rate=rate)
    shutil.rmtree(path)
    diverge(write_run(path, algorithm, game, seed, [1], state="failed", extra={"variant": variant}, learning_rate=rate))
    return folder, {}


def sweep_with_selection(folder):
    return sweep(folder)[0], {"select_seeds": [0, 1]}


def tables(report):
    files = [*report.glob("*.csv"), *report.glob("tables/*.csv"), *report.glob("paper/*.md")]
    return {file.relative_to(report).as_posix(): file for file in files if file.name not in COPIES_OF_THE_INPUT}


@pytest.mark.parametrize("inputs", [minatar, atari, sweep, sweep_with_selection], ids=lambda inputs: inputs.__name__)
def test_every_table_is_as_it_was(inputs, tmp_path):
    source, options = inputs(tmp_path / "runs")
    written = tables(Written(source, tmp_path / "report", **options).out)
    frozen = FROZEN / inputs.__name__
    if os.environ.get("FREEZE_TABLES"):
        shutil.rmtree(frozen, ignore_errors=True)
        for name, file in written.items():
            (frozen / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, frozen / name)
        pytest.skip("The tables were stored, and not checked.")
    assert written.keys() == tables(frozen).keys() and "summary.csv" in written
    for name, file in written.items():
        found, expected = (path.read_text(encoding="utf-8") for path in (file, frozen / name))
        assert NUMBER.sub("#", found) == NUMBER.sub("#", expected), name
        # Versions of NumPy and SciPy differ in the last bits.
        numbers = [list(map(float, NUMBER.findall(text))) for text in (found, expected)]
        assert numbers[0] == pytest.approx(numbers[1], rel=1e-6, abs=1e-9), name
