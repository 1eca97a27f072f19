"""Dopamine's baselines: a JSON file for each game, with no seeds."""

import math
import re
from collections import Counter
from itertools import accumulate, pairwise

from fewframes.config.errors import InputError
from fewframes.config.wording import counted
from fewframes.scores.grouping import grouped
from fewframes.scores.importers.content import Content
from fewframes.scores.importers.entries import Entry, Listing
from fewframes.scores.importers.files import ScoreFile
from fewframes.scores.importers.game_names import game_of_file_name
from fewframes.scores.left_out import LeftOut
from fewframes.scores.series import SCORE_RULE

_STEPS_PER_ITERATION = 250_000


def read_dopamine(file: ScoreFile, content: Content) -> Listing | None:
    if not (records := content.records_with("Iteration", "Value", "Agent")):
        return None
    name, *network = re.split(r"_(CNN|Impala)$", file.stem, flags=re.IGNORECASE)
    run = Entry("", "", game_of_file_name(name), "", math.nan, settings=(("network", network[0]),) if network else ())
    entries = []
    for own in grouped(records, lambda record: record.name("Agent")):
        run = run._replace(algorithm=own[0].name("Agent"))
        points = [record.point(file, run, "Value", "Iteration", _STEPS_PER_ITERATION) for record in own]
        entries += _with_seeds(file, points)
    protocol = {SCORE_RULE: "training returns in the last 1M frames", "sticky_actions": True}
    file.scores.warnings.append(
        "Dopamine's files were read as its baselines are made: training returns, with sticky actions and 1M frames an "
        "iteration. They are not comparable with evaluation scores."
    )
    return Listing("Dopamine", ("Dopamine", file.folder), entries, protocol, surely_raw=True)


def _with_seeds(file: ScoreFile, points: list[Entry]) -> list[Entry]:
    """The points with a seed each, which the file lacks. Runs follow one another, or alternate in each iteration."""
    steps = [point.steps or 0 for point in points]
    if steps != sorted(steps):
        seeds = list(accumulate((later <= earlier for earlier, later in pairwise(steps)), initial=1))
        if seeds[-1] > max(Counter(steps).values()):
            raise InputError(f"The rows of {points[0].algorithm} are out of order, so its runs cannot be told apart.")
        return [point._replace(seed=str(seed)) for point, seed in zip(points, seeds, strict=True)]
    iterations = grouped(points, lambda point: point.steps)
    finished, started = len(iterations[-1]), max(map(len, iterations))
    if finished < started:
        shown = f"{file.shown}: {points[0].algorithm}, {counted(started - finished, 'run')} of {started}"
        file.scores.left_out.append(LeftOut(shown, "missing from the last iteration"))
    # Where an iteration has another number of rows, there is no telling whose each is.
    complete = (rows for rows in iterations if len(rows) == finished)
    return [point._replace(seed=str(seed)) for rows in complete for seed, point in enumerate(rows, 1)]
