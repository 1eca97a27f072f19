"""The tables of BBF and DQN Zoo, which leave facts such as the algorithm to their paths."""

import math
import re
from itertools import pairwise

from fewframes.config.errors import InputError
from fewframes.scores.budgets import read_budget_steps
from fewframes.scores.collection import Scores
from fewframes.scores.grouping import grouped
from fewframes.scores.importers.columns import BBF_SCORE, DQN_ZOO_SCORE
from fewframes.scores.importers.entries import Entry, Listing
from fewframes.scores.importers.files import ScoreFile
from fewframes.scores.importers.game_names import atari_game_in
from fewframes.scores.importers.layout import Layout
from fewframes.scores.series import FINAL_EVALUATION, SCORE_RULE

_PATH_PARTS_TO_SEARCH = 4


def start_table(file: ScoreFile, sheet: str, layout: Layout) -> tuple[Listing, Entry]:
    """A table's empty listing, and what its entries are where it does not say. The score column gives a tool away."""
    listing, default = Listing(file.shown, (file.path, sheet), []), Entry("", file.stem, "", "", math.nan)
    if layout.score_name == BBF_SCORE:  # As in RR2_BBF+sticky_200k.csv.
        budget, sticky = re.search(r"_(\d+[km])(?![a-z])", file.stem.lower()), "sticky" in file.stem.lower()
        listing.budget_steps = read_budget_steps(f"{budget[1]} steps" if budget else "100k")
        listing.protocol = {SCORE_RULE: FINAL_EVALUATION, "sticky_actions": sticky}
        file.note(
            f"BBF's format. Going by its name, the budget is {listing.budget_steps:,} steps and sticky actions "
            f"are {'on' if sticky else 'off'}."
        )
    elif layout.score_name == DQN_ZOO_SCORE:
        listing.protocol = {SCORE_RULE: FINAL_EVALUATION, "sticky_actions": False}
        if "game" not in layout.keys:
            default, listing.pool = _dqn_zoo_run(file)
            listing.source = default.algorithm
    listing.surely_raw = bool(listing.protocol) or layout.score_name.startswith("raw")
    return listing, default


def _dqn_zoo_run(file: ScoreFile) -> tuple[Entry, tuple[str, ...]]:
    """A run's algorithm, game and seed, and its pool. Paths that differ only in game and seed are one series."""
    parts = [*file.folder.parts, file.stem]
    games = {game for part in parts[-_PATH_PARTS_TO_SEARCH:] if (game := atari_game_in(part))}
    if len(games) != 1:
        raise InputError(
            "This DQN Zoo run does not name its game, and its path does not name exactly one. "
            "Put it at ALGORITHM/GAME/SEED/results.csv, or add a column `environment_name`."
        )
    seeds = [part for part in parts[-_PATH_PARTS_TO_SEARCH + 1 :] if re.fullmatch(r"(seed|run)?[-_=]?\d+", part)]
    rest = [part for part in parts if not atari_game_in(part) and part not in seeds]
    algorithm = next(part for part in reversed(rest) if part.lower() not in ("results", "result"))
    return Entry("", algorithm, games.pop(), "/".join(seeds), math.nan), ("DQN Zoo", *rest)


def check_restarts(listing: Listing, scores: Scores) -> None:
    """DQN Zoo appends to its file, so a restarted run's frames go back. Rows of two attempts are never one curve."""
    points = (entry for entry in listing.entries if entry.steps is not None)
    for run in grouped(points, lambda entry: (entry.algorithm, entry.game, entry.seed, entry.settings)):
        if back := [entry for before, entry in pairwise(run) if (entry.steps or 0) <= (before.steps or 0)]:
            problem = f"The frames go back at {back[0].place}, as when a restart appends its rows to an earlier run's"
            # Without the rows that only repeat an earlier one, a resumed run goes forward.
            steps = [at for at, _ in dict.fromkeys((entry.steps or 0, str(entry.score)) for entry in run)]
            if steps != sorted(set(steps)) and len(set(steps)) < len(run):
                raise InputError(f"{problem}. Keep the rows of one attempt, and delete those of the other restarts.")
            scores.warnings.append(
                f"{listing.source}: {problem}. No frame has two scores, so they were read as one run."
            )
