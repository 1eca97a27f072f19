"""The readers of Dopamine's, rliable's and DreamerV3's JSON files, and of lists of records, which are tables."""

import math
import re
from collections import Counter
from itertools import accumulate, pairwise
from statistics import fmean
from typing import Any, NamedTuple

from fewframes.config.errors import InputError
from fewframes.config.games import FRAMES_PER_STEP, REFERENCE_SCORES
from fewframes.config.wording import counted
from fewframes.scores.grouping import grouped
from fewframes.scores.importers.cells import Row, as_cell, clean_text, is_number, read_number
from fewframes.scores.importers.columns import SUMMARIES, bare, name_and_seed, role_of
from fewframes.scores.importers.files import ScoreFile, check_cells, parse_json
from fewframes.scores.importers.game_names import atari_game_in, has_form_of_id, no_known_game
from fewframes.scores.importers.gathering import Batch, Entry, report_unknown_games
from fewframes.scores.importers.grids import Grid
from fewframes.scores.importers.tables import read_table
from fewframes.scores.left_out import LeftOut
from fewframes.scores.series import FINAL_EVALUATION, SCORE_RULE

_DOPAMINE_STEPS_PER_ITERATION = 250_000
_RLIABLE_STEPS_PER_ITERATION = 10_000
_DREAMER_WINDOWS = 40  # At 400K frames the last is 390K to 400K, which its paper's figure averages.
_LONGEST_EPISODE_FRAMES = 108_000
_NO_SCORES = "It holds no raw scores by game. docs/score-files.md shows the forms of JSON that are read."


class _Record(NamedTuple):
    place: str
    values: dict[str, Any]

    def name(self, key: str) -> str:
        if not (name := clean_text(as_cell(self.values[key]))):
            raise InputError(f"{self.place.capitalize()} has no {key!r}.")
        return name

    def number(self, key: str) -> float:
        return read_number(self.place, as_cell(self.values[key]))

    def point(self, file: ScoreFile, run: Entry, score: str, iteration: str, steps_per_iteration: int) -> Entry:
        """The point of a run's curve, in a format that has a file for each game."""
        if not ((count := self.number(iteration)) >= 0 and count.is_integer()):
            raise InputError(f"The iteration of {self.place} is {self.values[iteration]!r}, not a count.")
        steps = (int(count) + 1) * steps_per_iteration
        return run._replace(place=f"{file.path.name}, {self.place}", score=self.number(score), steps=steps)


def read_json(file: ScoreFile, text: str) -> Batch:
    check_cells(max(text.count(","), text.count("\n")))  # Before parsing, which takes far more memory than the text.
    data = parse_json(text)
    if isinstance(data, dict):
        return _scores_by_game(file, data)
    if not (isinstance(data, list) and data and all(isinstance(record, dict) for record in data)):
        raise InputError("It holds no scores by game. docs/score-files.md shows the forms of JSON that are read.")
    records = [_Record(f"record {number}", values) for number, values in enumerate(data, 1)]
    readers = {
        ("Iteration", "Value", "Agent"): _dopamine,
        ("task", "method", "seed", "xs", "ys"): _dreamer,
        ("iteration", "run_number", "eval_average_return"): _rliable_curves,
        ("game", "seed", "HNS"): _rliable_normalized,
    }
    for keys, reader in readers.items():
        if any(set(keys) <= values.keys() for values in data):
            if gap := next(((place, key) for place, values in records for key in keys if key not in values), None):
                raise InputError(f"{gap[0].capitalize()} has no {gap[1]!r}.")
            return reader(file, records)
    header = list(dict.fromkeys(key for values in data for key in values))
    check_cells(len(header) * len(records))
    rows = [Row(place, [as_cell(values.get(key)) for key in header]) for place, values in records]
    return read_table(file, Grid([Row("the keys", header), *rows]))


def _game_from_name(name: str) -> str:
    if not (game := atari_game_in(name)):
        raise InputError(f"In this format the file's name is the game, and {name!r} is none. Name it like pong.json.")
    return game


def _scores_by_game(file: ScoreFile, data: dict[str, Any]) -> Batch:
    """rliable's {game: [scores]}, named after the file; {algorithm: {game: [scores]}}; or those two keys swapped."""
    if not all(isinstance(value, dict) for value in data.values()):
        data = {file.stem: data}
    elif any(map(file.games.find, data)) or (
        any(map(has_form_of_id, data))
        and not any(file.games.find(key) or has_form_of_id(key) for inner in data.values() for key in inner)
    ):
        data = _by_algorithm(data)
    find_game = file.games.including(name for games in data.values() for name in games if has_form_of_id(name)).find
    if not data or (unknown := next((games for games in data.values() if not any(map(find_game, games))), None)) == {}:
        raise InputError(_NO_SCORES)
    if unknown:
        raise InputError(f"{_NO_SCORES} {no_known_game(unknown)}")
    entries = []
    for algorithm, games in data.items():
        if not (algorithm := clean_text(algorithm)):
            raise InputError("It has scores with no algorithm.")
        report_unknown_games(file, (name for name in games if not find_game(name)))
        for name, runs in games.items():
            if game := find_game(name):
                for number, score in enumerate((runs or [None]) if isinstance(runs, list) else [runs], 1):
                    place = f"{name}, run {number}"
                    entries.append(Entry(place, algorithm, game, str(number), read_number(place, as_cell(score))))
    return Batch(file.shown, (file.path,), entries)


def _by_algorithm(by_game: dict[str, dict[str, Any]]) -> dict[str, Any]:
    swapped: dict[str, Any] = {}
    for game, algorithms in by_game.items():
        for name, runs in algorithms.items():
            is_seed = is_number(name) or name_and_seed(name)[1]
            if is_seed or role_of(name) not in (None, "reference") or bare(name) in SUMMARIES:
                raise InputError(f"{name!r} under {game!r} is no algorithm. Give each game a list of its runs' scores.")
            swapped.setdefault(name, {})[game] = runs
    return swapped


def _dopamine(file: ScoreFile, records: list[_Record]) -> Batch:
    name, *network = re.split(r"_(CNN|Impala)$", file.stem, flags=re.IGNORECASE)
    run = Entry("", "", _game_from_name(name), "", math.nan, settings=(("network", network[0]),) if network else ())
    entries = []
    for own in grouped(records, lambda record: record.name("Agent")):
        run = run._replace(algorithm=own[0].name("Agent"))
        points = [record.point(file, run, "Value", "Iteration", _DOPAMINE_STEPS_PER_ITERATION) for record in own]
        entries += _dopamine_runs(file, points)
    protocol = {SCORE_RULE: "training returns in the last 1M frames", "sticky_actions": True}
    file.scores.warnings.append(
        "Dopamine's files were read as its baselines are made: training returns, with sticky actions and 1M frames an "
        "iteration. They are not comparable with evaluation scores."
    )
    return Batch("Dopamine", ("Dopamine", file.folder), entries, protocol, surely_raw=True)


def _dopamine_runs(file: ScoreFile, points: list[Entry]) -> list[Entry]:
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


def _dreamer(file: ScoreFile, records: list[_Record]) -> Batch:
    """DreamerV3's runs. Each lists its training episodes: `xs` the frame at which one ended, and `ys` its return."""
    games = {(task := str(values["task"])): atari_game_in(task) for _, values in records}
    report_unknown_games(file, (task for task, game in games.items() if not game), any(games.values()))
    runs = [
        (Entry(record.place, record.name("method"), game, record.name("seed"), math.nan), _dreamer_episodes(record))
        for record in records
        if (game := games[str(record.values["task"])])
    ]
    entries, fallbacks = [], 0
    for own in grouped(runs, lambda run: run[0].algorithm):
        last_frame = max((episodes[-1][0] for _, episodes in own if episodes), default=0)
        budget_frames = max(float(f"{last_frame:.2g}"), _DREAMER_WINDOWS * FRAMES_PER_STEP)
        window_frames = budget_frames / _DREAMER_WINDOWS
        for entry, episodes in own:
            windows: dict[int, list[float]] = {}
            for x, y in episodes:
                windows.setdefault(max(1, math.ceil(x / window_frames)), []).append(y)
            # A run that is silent for longer than any episode lasts had stopped.
            finished = episodes and budget_frames - episodes[-1][0] <= window_frames + _LONGEST_EPISODE_FRAMES
            last = _DREAMER_WINDOWS if finished else max(windows, default=1)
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
    return Batch(file.shown, (file.path,), entries, protocol, surely_raw=True)


def _dreamer_episodes(record: _Record) -> list[tuple[float, float]]:
    place, xs, ys = record.place, record.values["xs"], record.values["ys"]
    if not (isinstance(xs, list) and isinstance(ys, list) and len(xs) == len(ys)):
        raise InputError(f"In {place}, xs and ys are not two lists of the same length.")
    pairs = ((read_number(place, as_cell(x)), read_number(place, as_cell(y))) for x, y in zip(xs, ys, strict=True))
    return sorted((x, y) for x, y in pairs if x >= 0 and not math.isnan(y))


def _rliable_curves(file: ScoreFile, records: list[_Record]) -> Batch:
    """rliable's curves, in ALGORITHM/GAME.json, with ten iterations for 100K steps."""
    algorithm, game, entries = file.folder.name, _game_from_name(file.stem), []
    for record in records:
        run = Entry("", algorithm, game, record.name("run_number"), math.nan)
        entries.append(record.point(file, run, "eval_average_return", "iteration", _RLIABLE_STEPS_PER_ITERATION))
    if max(entry.steps or 0 for entry in entries) != 10 * _RLIABLE_STEPS_PER_ITERATION:
        raise InputError(
            "Its last iteration is not 9, as in rliable's 100K files, so the length of an iteration is unknown. "
            "Save it as a table with a column `steps`."
        )
    file.scores.notes.append(f"{algorithm}: rliable's format, read as ten iterations of 10,000 steps.")
    return Batch(algorithm, ("rliable", file.folder), entries, {SCORE_RULE: FINAL_EVALUATION}, surely_raw=True)


def _rliable_normalized(file: ScoreFile, records: list[_Record]) -> Batch:
    """Raw scores recovered from rliable's CURL_10_evals.json, whose normalization is known."""
    entries = []
    for record in records:
        game = atari_game_in(name := record.name("game"))
        # Video Pinball's random score differs between the usual tables, so there the inverse is not known.
        if game not in REFERENCE_SCORES or game == "video_pinball":
            raise InputError(f"The raw score of {name!r} ({record.place}) cannot be recovered from its HNS.")
        random, human = REFERENCE_SCORES[game]
        score = random + record.number("HNS") * (human - random)
        entries.append(Entry(record.place, file.stem, game, record.name("seed"), score))
    file.warn("it has only normalized scores. Raw ones were recovered from `HNS` by Eq. 16.")
    return Batch(file.shown, (file.path,), entries, surely_raw=True)
