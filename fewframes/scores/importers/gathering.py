"""Runs and series, gathered from the single scores that a file lists. Those that cannot be right are refused."""

import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fewframes.config.errors import InputError
from fewframes.config.games import REFERENCE_SCORES, game_family
from fewframes.config.settings import PROTOCOL
from fewframes.config.wording import counted, listed
from fewframes.scores.budgets import BUDGET_TOLERANCE, regime_of
from fewframes.scores.grouping import grouped
from fewframes.scores.importers.budgets import count_in_name
from fewframes.scores.importers.columns import SUMMARIES, bare, reference_in
from fewframes.scores.importers.files import ScoreFile, named_in_errors
from fewframes.scores.importers.game_names import misspelt_atari_game, no_known_game, unknown_games_in_words
from fewframes.scores.left_out import Fate, LeftOut
from fewframes.scores.names import budget_suffixes
from fewframes.scores.series import Run, Scores, Series
from fewframes.scores.spellings import spelling_key

# No agent averages a fraction of a point where random play gets hundreds; a normalized score does.
_TELLING_RANDOM_SCORE = 100
_LARGEST_NORMALIZED_SCORE = 20
_TELLING_GAMES = 3


class Entry(NamedTuple):
    """One score. It is NaN if the file leaves it blank, and has `steps` if it is a point of a curve."""

    place: str
    algorithm: str
    game: str
    seed: str
    score: float
    steps: int | None = None
    budget_steps: int | None = None
    regime: str = ""
    settings: tuple[tuple[str, Any], ...] = ()
    # In a monitor file, the end times and returns that the score is yet to be made of.
    episodes: tuple[tuple[float, float], ...] = ()

    @property
    def series(self) -> tuple[Any, ...]:
        name = unicodedata.normalize("NFKC", self.algorithm).casefold().rstrip(".")
        return name, self.budget_steps, self.regime, self.settings


@dataclass
class Batch:
    """A file's entries, and what its format says of them all.

    Attributes:
        source: Batches with the same `pool` are one source, as when a format has a file for each game.
        surely_raw: The format rules out normalized scores.
        merge: Joins the entries of a pool, in a format that spreads one run over several files.
    """

    source: str
    pool: tuple[Any, ...]
    entries: list[Entry]
    protocol: dict[str, Any] = field(default_factory=dict)
    budget_steps: int | None = None
    surely_raw: bool = False
    merge: Callable[[list[Entry]], list[Entry]] = list


def report_unknown_games(file: ScoreFile, names: Iterable[str], has_known_game: bool = True) -> None:
    """Refuses a misspelt game, which would move every aggregate, and warns of other names, such as `Mean`."""
    unknown = list(dict.fromkeys(names))
    if misspelt := [f"{name!r} ({game}?)" for name in unknown if (game := misspelt_atari_game(name))]:
        raise InputError(f"No game is called {listed(misspelt, most=60)}. Correct the name, or delete its scores.")
    if unknown and not has_known_game:
        raise InputError(no_known_game(unknown))
    if unknown:
        file.warn(f"left out, as neither Atari games nor Gymnasium ids: {unknown_games_in_words(unknown)}.")


def gather(batches: list[Batch], scores: Scores) -> list[Series]:
    """The series of one source."""
    batch, found = batches[0], []
    entries = batch.merge([entry for part in batches for entry in part.entries])
    names = {entry.algorithm for entry in entries if not reference_in(entry.algorithm)}
    if totals := {name for name in names if bare(name) in SUMMARIES - {"best", "delta"} and len(names) > 1}:
        scores.warnings.append(f"{batch.source}: left out, as not algorithms: {listed(map(repr, sorted(totals)))}.")
    ranked = (entry for entry in entries if entry.algorithm in names and entry.algorithm not in totals)
    with named_in_errors(batch.source):
        _use_references(batch.source, [entry for entry in entries if entry.algorithm not in names], scores)
        for members in _by_series(batch.source, ranked, scores):
            series = _series(batch, members, scores)
            if not batch.surely_raw:
                _check_raw(series, scores)
            if series.runs:
                found.append(series)
                _warn_if_reference(series, scores)
    _warn_of_budgets_in_names(found, scores)
    return found


def _by_series(source: str, entries: Iterable[Entry], scores: Scores) -> Iterator[list[Entry]]:
    """The entries of each series. `QR-DQN` and `qr_dqn` are one algorithm, unless both have a score for one run."""
    as_spelt = grouped(entries, lambda entry: (entry.series, game_family(entry.game).uses_gymnasium))

    def whatever_the_spelling(entry: Entry) -> tuple[Any, ...]:
        return spelling_key(entry.series[0]), entry.series[1:], game_family(entry.game).uses_gymnasium

    for spellings in grouped(as_spelt, lambda own: whatever_the_spelling(own[0])):
        runs = [run for own in spellings for run in {(entry.game, entry.seed) for entry in own}]
        if len(runs) == len(set(runs)):
            yield [entry for own in spellings for entry in own]
            continue
        scores.warnings.append(
            f"{source}: {listed(repr(own[0].algorithm) for own in spellings)} were read as different algorithms, since "
            "they have scores for the same game and seed. If they are one, spell it one way and number its seeds."
        )
        yield from spellings


def _use_references(source: str, entries: list[Entry], scores: Scores) -> None:
    """Takes random play's returns outside Atari, and compares Atari's references with DQN Zoo's."""
    if entries:
        scores.notes.append(f"{source}: not ranked, as references: {listed(sorted({e.algorithm for e in entries}))}.")
    for own in grouped((entry for entry in entries if not math.isnan(entry.score)), lambda entry: entry.algorithm):
        which = str(reference_in(name := own[0].algorithm))
        for entry in own:
            if which == "random" and game_family(entry.game).uses_gymnasium:
                scores.random_returns.setdefault(entry.game, []).append(entry.score)
        theirs = {entry.game: entry.score for entry in own if entry.game in REFERENCE_SCORES}
        if which == "human" and set(theirs.values()) in ({1.0}, {100.0}):
            raise InputError("The human scores the same on every game, so it is normalized already. Give raw scores.")
        if differing := [g for g, score in theirs.items() if abs(score - getattr(REFERENCE_SCORES[g], which)) > 0.5]:
            scores.warnings.append(
                f"{source}: {name} has other {which} scores than DQN Zoo's on {listed(sorted(differing))}. "
                "DQN Zoo's were used."
            )


def _warn_if_reference(series: Series, scores: Scores) -> None:
    """Points out a series that has the human's or random play's scores under a name that does not say so."""
    games = [game for game, runs in series.runs.items() if game in REFERENCE_SCORES and len(runs) == 1]
    for which in ("human", "random"):
        references = {game: getattr(REFERENCE_SCORES[game], which) for game in games}
        same = [game for game in games if references[game] and abs(series.returns(game)[0] - references[game]) < 0.05]
        if len(same) >= max(_TELLING_GAMES, len(series.runs) / 2):
            scores.warnings.append(
                f"{series.source}: {series.label} has the {which} scores on {len(same)} games, but is ranked as an "
                f"agent. If it is the reference, name it `{which.capitalize()}`."
            )


def _warn_of_budgets_in_names(found: list[Series], scores: Scores) -> None:
    for compared in grouped(found, lambda series: series.budget_steps):
        named = {count: series.label for series in compared if (count := count_in_name(series.label))}
        if len(named) > 1:
            scores.warnings.append(
                f"{compared[0].source}: names such as {listed(map(repr, named.values()), most=4)} may state different "
                "budgets, but they are ranked together. If so, give a table with a column `budget`."
            )


def _series(batch: Batch, entries: list[Entry], scores: Scores) -> Series:
    first, spellings = entries[0], Counter(entry.algorithm for entry in entries)
    name = spellings.most_common(1)[0][0]
    if len(spellings) > 1:
        scores.warnings.append(f"{batch.source}: {listed(map(repr, spellings))} were read as one algorithm.")
    last_steps = max((entry.steps or 0 for entry in entries), default=0)
    budget_steps, regime = first.budget_steps or last_steps or None, first.regime
    if not game_family(first.game).uses_gymnasium:  # The regimes that a file's name or a budget implies are Atari's.
        budget_steps = budget_steps or batch.budget_steps
        regime = regime or regime_of(budget_steps)
    settings = dict(first.settings)
    protocol = batch.protocol | {key: value for key, value in settings.items() if key in PROTOCOL}
    # An exported table has a study's names, such as `dqn@4000`.
    suffix = next(
        end for end in budget_suffixes(regime, budget_steps) if name.endswith(end) and (name != end or not end)
    )
    label = name.removesuffix(suffix)
    series = Series(
        label, label, batch.source, regime, budget_steps, protocol, settings, settings, budget_suffix=suffix
    )

    for points in grouped(entries, lambda entry: (entry.game, entry.seed)):
        game, seed = points[0].game, points[0].seed
        shown = f"{batch.source}: {name}, {game}{f', run {seed}' if seed else ''}"
        by_steps = _without_repeats(points, shown, scores)
        steps, last = max(by_steps.items())
        if math.isnan(last.score):
            scores.left_out.append(LeftOut(shown, f"has no score ({last.place})"))
        elif last_steps and budget_steps and steps < budget_steps * (1 - BUDGET_TOLERANCE):
            scores.left_out.append(LeftOut(shown, f"ends at {steps:,} of {budget_steps:,} steps", Fate.UNFINISHED))
        else:
            curve = {at: entry.score for at, entry in by_steps.items() if last_steps and not math.isnan(entry.score)}
            series.add(Run(game, seed, last.score, curve))
    return series


def _without_repeats(points: list[Entry], shown: str, scores: Scores) -> dict[int, Entry]:
    by_steps: dict[int, Entry] = {}
    for entry in points:
        kept = by_steps.setdefault(entry.steps or 0, entry)
        if kept.score != entry.score and not (math.isnan(kept.score) and math.isnan(entry.score)):
            restart = "" if entry.steps is None else " A run that was restarted repeats its steps."
            raise InputError(
                f"{kept.place} and {entry.place} give {entry.algorithm} two scores on {entry.game}, {kept.score:g} and "
                f"{entry.score:g}. Tell them apart with a column `seed`, `steps` or `variant`, or delete one."
                f"{restart}"
            )
    if repeats := len(points) - len(by_steps):
        scores.left_out.append(LeftOut(shown, f"{counted(repeats, 'repeated row')}; the run counts once"))
    return by_steps


def _check_raw(series: Series, scores: Scores) -> None:
    """Refuses scores that look normalized already. Normalizing them again would give plausible nonsense."""
    telling = {
        game: (abs(series.returns(game)).max(), reference.random)
        for game in series.runs
        if (reference := REFERENCE_SCORES.get(game)) and reference.random > _TELLING_RANDOM_SCORE
    }
    tiny = [game for game, (best, _) in telling.items() if 0 < best < _LARGEST_NORMALIZED_SCORE]
    far_below = [game for game, (best, random) in telling.items() if 0 < best < random / 2]
    if len(tiny) >= max(_TELLING_GAMES, 0.8 * len(telling)):
        best, random = telling[tiny[0]]
        raise InputError(
            f"The scores of {series.label} look normalized already: {best:g} on {tiny[0]}, where random play gets "
            f"{random:g}. Give raw game scores. If they are raw, use a long table with a column `raw_score`."
        )
    if len(far_below) > len(telling) / 2:
        scores.warnings.append(
            f"{series.source}: {series.label} scores far below random play on {listed(sorted(far_below), most=4)}. "
            "The numbers were read as raw game scores; if they are normalized or clipped, its results are wrong."
        )
