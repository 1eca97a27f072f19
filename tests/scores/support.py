"""Run folders and tables with known scores."""

import json
import uuid
from unittest import mock

from fewframes.config.games import MINATAR_BASELINES, REFERENCE_SCORES, Baselines
from fewframes.config.resolve import resolve
from fewframes.scores.loading import read_scores

BREAKOUT, FREEWAY = "MinAtar/Breakout-v0", "MinAtar/Freeway-v0"
BASELINES = {BREAKOUT: Baselines(0.5, 0.625), FREEWAY: Baselines(0.25, 24)}


def round_baselines():
    """A context in which MinAtar's shipped baselines are round numbers, for cases worked by hand."""
    return mock.patch.dict(MINATAR_BASELINES, BASELINES)


def raw(game, normalized):
    random, human = REFERENCE_SCORES.get(game, (0, 1))
    return random + normalized * (human - random)


def write_run(
    folder, algorithm, game, seed, returns, *, state="finished", extra=None, regime="100k", random=None, **overrides
):
    """`returns` is the final mean return, or a list of them at evenly spaced steps."""
    # Validated as embedded, so that Launchpad need not be installed.
    runtime = overrides.pop("runtime", "embedded")
    settings = resolve(algorithm, game, regime=regime, seed=seed, runtime="embedded", overrides=overrides)
    config = settings.model_dump() | {
        "format_version": 1,
        "plugins": [],
        "run_id": uuid.uuid4().hex,
        "runtime": runtime,
    }
    curve = returns if isinstance(returns, list) else [returns]
    rows = [
        {
            "step": settings.steps * point // len(curve),
            "final": point == len(curve),
            "returns": [mean - 1, mean + 1],
            "mean_return": mean,
        }
        for point, mean in enumerate(curve, 1)
    ]
    if random is not None:
        rows[-1]["random_return"] = random
    if state != "finished":
        rows.pop()
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config | (extra or {})))
    (folder / "status.json").write_text(json.dumps({"state": state, "steps": rows[-1]["step"] if rows else 0}))
    (folder / "evaluation.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def read(*paths, games=None, decimal=None, references=None):
    return read_scores(paths, games, decimal, references)


def read_text(folder, text, name="scores.csv", **options):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read(path, **options)


def returns_of(scores):
    return {series.name: {game: series.returns(game).tolist() for game in series.runs} for series in scores.series}
