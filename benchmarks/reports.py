"""`fewframes report` from start to exit, and what else reads scores. The large table holds random numbers."""

import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

import fewframes
from benchmarks.gaps import record_gap
from benchmarks.processes import HERE, Cost, cost_of
from benchmarks.timing import alternate, row
from fewframes.config.games import ATARI_100K, REFERENCE_SCORES
from fewframes.scores.collection import Scores

MINATAR = HERE / "results" / "minatar"
# The runs of each game that nine published agents have. Their names bring the report's sections on published agents.
RUNS = {"BBF": 58, "BBF-RR2": 14, "SimPLe": 5} | dict.fromkeys(("CURL", "DER", "DrQ", "DrQ(eps)", "OTR", "SPR"), 100)
LOAD = "import fewframes, sys; fewframes.load_scores(sys.argv[1])"


def write_final_scores(path: Path) -> None:
    generator, lines = np.random.default_rng(0), ["algorithm,game,run,score"]
    ease = generator.lognormal(-1.3, 1, len(ATARI_100K))
    for algorithm, runs in RUNS.items():
        skill = generator.lognormal(0, 0.5)
        for game, level in zip(ATARI_100K, ease, strict=True):
            random, human = REFERENCE_SCORES[game]
            scores = random + (human - random) * skill * level * generator.lognormal(0, 0.5, runs)
            lines += [f"{algorithm},{game},{number},{score:.3f}" for number, score in enumerate(scores)]
    path.write_text("\n".join(lines) + "\n")


def run(options: Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_final_scores(table := Path(scratch, "scores_100k.csv"))
        large, report = f"{sum(RUNS.values()) * len(ATARI_100K):,} final scores", ("-m", "fewframes", "report")
        # Each with its arguments, and the speed that it should have over the other checkout's.
        cases = {
            "report on results/minatar": ((*report, MINATAR, "--out", Path(scratch, "small")), 3),
            f"report on {large}": ((*report, table, "--out", Path(scratch, "large")), 3),
            "load_scores of results/minatar": (("-c", LOAD, MINATAR), 1),
            f"load_scores of {large}": (("-c", LOAD, table), 1),
            "tail --once on results/minatar": (("-m", "fewframes", "tail", MINATAR, "--once"), 1),
        }
        cost_of("-c", "import fewframes.cli, fewframes.report.api")  # It writes the bytecode.
        there = ["Seconds there", "CPU seconds there"] if options.against else []
        row("From start to exit", "Seconds", "CPU seconds", *there)
        for what, (arguments, target_speed) in cases.items():
            # The other checkout's one turn lies between our two, which cancels a steady drift of the machine's speed.
            first = cost_of(*arguments)
            theirs = cost_of(*arguments, checkout=options.against) if options.against else None
            ours = Cost(*map(fmean, zip(first, cost_of(*arguments), strict=True)))
            row(what, ours.seconds, ours.cpu_seconds, *([theirs.seconds, theirs.cpu_seconds] if theirs else []))
            if theirs:
                record_gap(what, ours.seconds, options.against.name, theirs.seconds, target_speed)
        _time_calls(fewframes.load_scores(MINATAR), fewframes.load_scores(table))


def _time_calls(minatar: Scores, large: Scores) -> None:
    few, many, pair = minatar.normalized(), large.normalized(), ("c51@minatar-20k", "dueling@minatar-20k")
    calls = {"sample_ratio on results/minatar": partial(fewframes.sample_ratio, minatar, *pair)}
    for a, b in ((few[pair[0]], few[pair[1]]), (many["DER"], many["SPR"])):
        for statistic in ("iqm", "improvement", "median"):
            calls[f"compare by {statistic}, {a.size:,} runs a side"] = partial(fewframes.compare, a, b, statistic)
    row("A call", "Milliseconds")
    for what, seconds in alternate(calls, rounds=3).items():
        row(what, 1e3 * seconds)
