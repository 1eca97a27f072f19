"""DreamerV3's scores: the training episodes of each run, in one JSON file."""

import math
from statistics import fmean

from fewframes.config.errors import InputError
from fewframes.config.games import FRAMES_PER_STEP
from fewframes.config.wording import counted
from fewframes.scores.grouping import grouped
from fewframes.scores.importers.cells import as_cell, read_number
from fewframes.scores.importers.content import Content, Record
from fewframes.scores.importers.entries import Entry, Listing, report_unknown_games
from fewframes.scores.importers.files import ScoreFile
from fewframes.scores.importers.game_names import atari_game_in
from fewframes.scores.series import SCORE_RULE

_WINDOWS = 40  # At 400K frames the last is 390K to 400K, which its paper's figure averages.
_LONGEST_EPISODE_FRAMES = 108_000


def read_dreamer(file: ScoreFile, content: Content) -> Listing | None:
    """Each record lists a run's training episodes: `xs` the frame at which one ended, and `ys` its return."""
    if not (records := content.records_with("task", "method", "seed", "xs", "ys")):
        return None
    games = {(task := str(values["task"])): atari_game_in(task) for _, values in records}
    report_unknown_games(file, (task for task, game in games.items() if not game), any(games.values()))
    runs = [
        (Entry(record.place, record.name("method"), game, record.name("seed"), math.nan), _episodes(record))
        for record in records
        if (game := games[str(record.values["task"])])
    ]
    entries, fallbacks = [], 0
    for own in grouped(runs, lambda run: run[0].algorithm):
        last_frame = max((episodes[-1][0] for _, episodes in own if episodes), default=0)
        budget_frames = max(float(f"{last_frame:.2g}"), _WINDOWS * FRAMES_PER_STEP)
        window_frames = budget_frames / _WINDOWS
        for entry, episodes in own:
            windows: dict[int, list[float]] = {}
            for x, y in episodes:
                windows.setdefault(max(1, math.ceil(x / window_frames)), []).append(y)
            # A run that is silent for longer than any episode lasts had stopped.
            finished = episodes and budget_frames - episodes[-1][0] <= window_frames + _LONGEST_EPISODE_FRAMES
            last = _WINDOWS if finished else max(windows, default=1)
            if finished and last not in windows:
                fallbacks += 1
            returns = [math.nan]
            for window in range(1, last + 1):
                returns = windows.get(window, returns[-1:])
                steps = round(window * window_frames / FRAMES_PER_STEP)
                entries.append(entry._replace(score=fmean(returns), steps=steps))
    fallback = f", or its last episode where none did ({counted(fallbacks, 'run')})" if fallbacks else ""
    file.scores.warnings.append(
        f"{file.shown} holds training returns, not evaluation scores. A run's score is the mean of the episodes that "
        f"ended in the last 2.5% of training{fallback}."
    )
    protocol = {SCORE_RULE: "training returns in the last 2.5% of training"}
    return Listing(file.shown, (file.path,), entries, protocol, surely_raw=True)


def _episodes(record: Record) -> list[tuple[float, float]]:
    place, xs, ys = record.place, record.values["xs"], record.values["ys"]
    if not (isinstance(xs, list) and isinstance(ys, list) and len(xs) == len(ys)):
        raise InputError(f"In {place}, xs and ys are not two lists of the same length.")
    pairs = ((read_number(place, as_cell(x)), read_number(place, as_cell(y))) for x, y in zip(xs, ys, strict=True))
    return sorted((x, y) for x, y in pairs if x >= 0 and not math.isnan(y))
