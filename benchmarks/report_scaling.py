"""Times `fewframes report` on made-up studies of growing size. The scores are random numbers, not results.

python benchmarks/report_scaling.py             # the usual size, then ten times the seeds, series and games
python benchmarks/report_scaling.py 7x26x6      # series x games x seeds
"""

import argparse
import json
import os
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from fewframes.config.games import ATARI_100K, REFERENCE_SCORES
from fewframes.config.resolve import resolve

ALGORITHMS = ("dqn", "double-q", "dueling", "prioritized", "c51", "qr-dqn", "iqn")
QUIET = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]


def write_study(root: Path, series: int, games: int, seeds: int, generator: np.random.Generator) -> None:
    names = ATARI_100K[:games] if games <= len(ATARI_100K) else [f"Task{number}-v0" for number in range(games)]
    for number, game in product(range(series), names):
        algorithm = ALGORITHMS[number % len(ALGORITHMS)]
        label = algorithm if series <= len(ALGORITHMS) else f"{algorithm}-{number}"
        random, human = REFERENCE_SCORES.get(game, (0, 100))
        settings = resolve(algorithm, game if game in ATARI_100K else "CartPole-v1", regime="100k", runtime="embedded")
        level = generator.lognormal(-2, 1)
        for seed in range(seeds):
            folder = root / label / game / f"seed-{seed}"
            folder.mkdir(parents=True)
            config = settings.model_dump() | {
                "game": game,
                "seed": seed,
                "variant": label,
                "plugins": [],
                "format_version": 1,
            }
            (folder / "config.json").write_text(json.dumps(config))
            (folder / "status.json").write_text(json.dumps({"state": "finished", "steps": settings.steps}))
            rows = []
            for step in range(settings.eval_every_steps, settings.steps + 1, settings.eval_every_steps):
                final = step == settings.steps
                normalized = level * step / settings.steps * generator.lognormal(0, 0.4)
                returns = (random + normalized * (human - random)) * generator.uniform(0.5, 1.5, 150 if final else 3)
                rows.append({"step": step, "final": final, "returns": returns.tolist(), "mean_return": returns.mean()})
            rows[-1]["random_return"] = random
            (folder / "evaluation.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = ["7x26x6", "7x26x60", "70x26x6", "7x250x6"]
    parser.add_argument("sizes", nargs="*", default=sizes, metavar="SERIESxGAMESxSEEDS")
    print("series  games  seeds  runs  cpu_seconds  peak_megabytes")
    for size in parser.parse_args().sizes:
        series, games, seeds = map(int, size.split("x"))
        with tempfile.TemporaryDirectory() as scratch:
            write_study(Path(scratch, "study"), series, games, seeds, np.random.default_rng(0))
            command = [sys.executable, "-m", "fewframes", "report", f"{scratch}/study", "--out", f"{scratch}/report"]
            _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ, file_actions=QUIET), 0)
        if status:
            sys.exit(f"The report of {size} failed.")
        cpu_seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024  # Linux counts in KiB.
        print(f"{series}  {games}  {seeds}  {series * games * seeds}  {cpu_seconds:.1f}  {megabytes:.0f}", flush=True)


if __name__ == "__main__":
    main()
