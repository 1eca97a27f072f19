"""Runs and series, gathered from the single scores that a file lists."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from fewframes.config.env_kwargs import is_env_kwarg
from fewframes.config.errors import InputError
from fewframes.config.games import REFERENCE_SCORES, game_family
from fewframes.config.settings import PROTOCOL
from fewframes.config.wording import counted, listed
from fewframes.scores.budgets import BUDGET_TOLERANCE, regime_of
from fewframes.scores.collection import Scores
from fewframes.scores.grouping import grouped
from fewframes.scores.importers.columns import SUMMARIES, bare, reference_in
from fewframes.scores.importers.entries import Entry, Listing
from fewframes.scores.importers.files import named_in_errors
from fewframes.scores.importers.plausibility import refuse_if_normalized, warn_if_reference, warn_of_budgets_in_names
from fewframes.scores.left_out import Fate, LeftOut
from fewframes.scores.names import budget_suffixes
from fewframes.scores.series import Run, Series
from fewframes.scores.spellings import spelling_key


def gather(listings: list[Listing], scores: Scores) -> list[Series]:
    """The series of one source."""
    listing, found = listings[0], []
    entries = listing.merge([entry for part in listings for entry in part.entries])
    names = {entry.algorithm for entry in entries if not reference_in(entry.algorithm)}
    if totals := {name for name in names if bare(name) in SUMMARIES - {"best", "delta"} and len(names) > 1}:
        scores.warnings.append(f"{listing.source}: left out, as not algorithms: {listed(map(repr, sorted(totals)))}.")
    ranked = (entry for entry in entries if entry.algorithm in names and entry.algorithm not in totals)
    with named_in_errors(listing.source):
        _use_references(listing.source, [entry for entry in entries if entry.algorithm not in names], scores)
        for members in _by_series(listing.source, ranked, scores):
            series = _series(listing, members, scores)
            if not listing.surely_raw:
                refuse_if_normalized(series, scores)
            if series.runs:
                found.append(series)
                warn_if_reference(series, scores)
    warn_of_budgets_in_names(found, scores)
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


def _series(listing: Listing, entries: list[Entry], scores: Scores) -> Series:
    first, spellings = entries[0], Counter(entry.algorithm for entry in entries)
    name = spellings.most_common(1)[0][0]
    if len(spellings) > 1:
        scores.warnings.append(f"{listing.source}: {listed(map(repr, spellings))} were read as one algorithm.")
    last_steps = max((entry.steps or 0 for entry in entries), default=0)
    budget_steps, regime = first.budget_steps or last_steps or None, first.regime
    if not game_family(first.game).uses_gymnasium:  # The regimes that a file's name or a budget implies are Atari's.
        budget_steps = budget_steps or listing.budget_steps
        regime = regime or regime_of(budget_steps)
    settings = dict(first.settings)
    protocol = listing.protocol | {
        key: value for key, value in settings.items() if key in PROTOCOL or is_env_kwarg(key)
    }
    # An exported table has a study's names, such as `dqn@4000`.
    suffix = next(
        end for end in budget_suffixes(regime, budget_steps) if name.endswith(end) and (name != end or not end)
    )
    label = name.removesuffix(suffix)
    series = Series(
        label, label, listing.source, regime, budget_steps, protocol, settings, settings, budget_suffix=suffix
    )

    unfinished = replace(series, runs={})
    for points in grouped(entries, lambda entry: (entry.game, entry.seed)):
        game, seed = points[0].game, points[0].seed
        shown = f"{listing.source}: {name}, {game}{f', run {seed}' if seed else ''}"
        by_steps = _without_repeats(points, shown, scores)
        steps, last = max(by_steps.items())
        curve = {at: entry.score for at, entry in by_steps.items() if last_steps and not math.isnan(entry.score)}
        if math.isnan(last.score):
            scores.left_out.append(LeftOut(shown, f"has no score ({last.place})"))
        elif last_steps and budget_steps and steps < budget_steps * (1 - BUDGET_TOLERANCE):
            scores.left_out.append(LeftOut(shown, f"ends at {steps:,} of {budget_steps:,} steps", Fate.UNFINISHED))
        else:
            series.add(Run(game, seed, last.score, curve))
            continue
        if curve:
            unfinished.add(Run(game, seed, math.nan, curve, left_out_as=shown))
    scores.unfinished += [unfinished] if unfinished.runs else []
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
