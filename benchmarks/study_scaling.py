"""Times `study --dry-run` and `tail --once` at a usual size and at ten times it. The runs are made up, not trained.

python benchmarks/study_scaling.py [--scales 1 10] [CASE]...
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from fewframes.config.resolve import resolve
from fewframes.runs.folder import RunFolder
from fewframes.study.file import load_study
from fewframes.study.plan import Shard, make_plan

SEVEN = 'algorithms = ["dqn", "double-q", "dueling", "prioritized", "c51", "qr-dqn", "iqn"]\ngames = "atari-100k"\n'
STUDIES: dict[str, Callable[[int], str]] = {
    "seeds": lambda scale: f"{SEVEN}seeds = {list(range(5 * scale))}",
    "sweep": lambda scale: (
        f'algorithms = ["dqn"]\ngames = "atari-57"\nseeds = [0]\n[sweep]\nn_step = {list(range(1, 10 * scale + 1))}'
    ),
    "variants": lambda scale: (
        'games = ["pong"]\nseeds = [0]\n'
        + "".join(f'[variants.v{index}]\nalgorithm = "dqn"\n' for index in range(100 * scale))
    ),
}


def write_finished_run(run: RunFolder, config: dict, evaluations: int) -> None:
    steps = config["steps"]
    run.path.mkdir(parents=True)
    run.config_path.write_text(json.dumps(config | {"format_version": 1, "plugins": []}))
    run.status_path.write_text(json.dumps({"state": "finished", "steps": steps}))
    points = [steps * (index + 1) // evaluations for index in range(evaluations)]
    rows = [{"step": step, "returns": [step % 7] * 5, "mean_return": step % 7} for step in points]
    run.evaluation_path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    run.train_path.write_text("".join(f"{json.dumps({'step': step, 'loss': 1.0})}\n" for step in points))


def measure(what: str, size: int, *arguments: object) -> None:
    with subprocess.Popen(
        [sys.executable, "-m", "fewframes", *map(str, arguments)], stdout=subprocess.DEVNULL
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{what} failed.")
    print(f"| {what} | {size:,} | {usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss / 1e3:.0f} |", flush=True)


def measure_study(case: str, scale: int, scratch: Path, finish: bool) -> None:
    file, out = scratch / "study.toml", scratch / "out"
    file.write_text(STUDIES[case](scale))
    plan = make_plan(load_study(str(file)), out, Shard())
    plan.create_folder()
    # The last run is left, so that the dry run has something to estimate.
    for key in plan.keys[:-1] if finish else ():
        config = plan.study.series[key.series].config_for(key)
        write_finished_run(plan.folder.run(key), config.settings.model_dump() | {"variant": config.variant}, 10)
    measure(f"{case}: study --dry-run", len(plan.keys), "study", file, "--out", out, "--dry-run", "--device=cpu")
    measure(f"{case}: tail --once", len(plan.keys), "tail", out, "--once")


def measure_curve(scale: int, scratch: Path) -> None:
    config = resolve("dqn", "pong", regime="200m", runtime="embedded").model_dump()
    write_finished_run(RunFolder(scratch / "run"), config, 200 * scale)
    measure("curve: tail --once", 200 * scale, "tail", scratch / "run", "--once")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*STUDIES, "curve"], help=f"any of {', '.join(STUDIES)}, curve")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10], help="multiples of the usual size")
    parser.add_argument("--unstarted", action="store_true", help="leave the runs to do, and not finished")
    options = parser.parse_args()
    print("| case | runs or evaluations | CPU seconds | peak MB |")
    for case in options.cases:
        for scale in options.scales:
            with tempfile.TemporaryDirectory() as scratch:
                if case == "curve":
                    measure_curve(scale, Path(scratch))
                else:
                    measure_study(case, scale, Path(scratch), finish=not options.unstarted)


if __name__ == "__main__":
    main()
