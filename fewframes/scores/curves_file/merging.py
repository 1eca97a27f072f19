"""The runs of a curves.csv, added to those that were read already."""

from collections import Counter
from dataclasses import replace

from fewframes.config.errors import InputError
from fewframes.config.runtimes import is_repeatable
from fewframes.config.wording import counted, listed
from fewframes.scores.collection import Scores
from fewframes.scores.curves_file.reading import CurvesFile
from fewframes.scores.grouping import grouped
from fewframes.scores.left_out import LeftOut
from fewframes.scores.private_paths import without_folders
from fewframes.scores.releases import may_be_one_release
from fewframes.scores.series import Divergence, Run, Series


def add_curves_file(file: CurvesFile, scores: Scores) -> None:
    """Adds its runs to the series that they belong to. A run that is there already counts once."""
    for game, version in file.scores.environment_versions.items():
        if scores.environment_versions.setdefault(game, version) != version:
            raise InputError(
                f"{file.shown}: its {game} was defined by other plugin files than that of the other runs, so their "
                "scores cannot be compared. Report on them apart."
            )
    added = 0
    homes = {definition_of(series): series for series in reversed(scores.series) if not series.from_file}
    for series in file.scores.series:
        # A table's series is never pooled with another. If it is a copy, the loader drops it.
        home = None if series.from_file else homes.get(definition_of(series))
        runs = list(series.all_runs())
        if home is None:
            scores.series.append(home := replace(series, runs={}))
            if not series.from_file:
                homes[definition_of(series)] = home
        else:
            runs = _new_runs(runs, home, file.shown, scores)
            home.is_planned |= series.is_planned
            if runs and home.source != series.source:
                home.source = listed([home.source, series.source])
        for run in runs:
            home.add(run)
        added += len(runs)
    scores.divergences += _new_divergences(file.scores.divergences, scores.divergences)
    scores.unfinished += file.scores.unfinished
    scores.plans += file.scores.plans
    if not added and (file.scores.series or not file.scores.unfinished):
        return
    for game, returns in file.scores.random_returns.items():
        known = scores.random_returns.setdefault(game, [])
        known += (Counter(returns) - Counter(known)).elements()
    listed_already = {tuple(without_folders(entry)) for entry in scores.left_out}
    scores.left_out += [entry for entry in file.scores.left_out if tuple(without_folders(entry)) not in listed_already]
    scores.warnings += file.scores.warnings
    scores.notes += file.scores.notes


def definition_of(series: Series) -> tuple[object, ...]:
    return without_folders(series.label), frozenset(without_folders(series.settings).items())


def _new_divergences(divergences: list[Divergence], known: list[Divergence]) -> list[Divergence]:
    def key(run: Divergence) -> tuple[object, ...]:
        return run.series_digest, run.game, run.seed, run.steps

    releases = {key(same[0]): [run.release for run in same] for same in grouped(known, key)}
    return [
        run
        for run in divergences
        if not any(may_be_one_release(run.release, old) for old in releases.get(key(run), ()))
    ]


def _new_runs(runs: list[Run], home: Series, shown: str, scores: Scores) -> list[Run]:
    """The runs that `home` lacks. On Launchpad a seed may recur, so only the same curve makes the same run there."""
    seeds_repeat = is_repeatable(home.settings.get("runtime"))
    known = grouped(home.all_runs(), lambda run: (run.game, run.seed))
    by_seed = {(own[0].game, own[0].seed): own for own in known}
    new, copies = [], 0
    for run in runs:
        same_seed = [
            old for old in by_seed.get((run.game, run.seed), []) if may_be_one_release(old.release, run.release)
        ]
        if any(start.has_diverged for start in (run, *same_seed)):
            if run.has_diverged and any(old.has_diverged for old in same_seed):
                copies += 1
            else:  # The start that diverged will count in the place of the others.
                new.append(run)
        elif run in same_seed or (seeds_repeat and same_seed and same_seed[0].score == run.score):
            copies += 1
        elif seeds_repeat and same_seed:
            why = f"the same run as in {home.source}, though it scored {run.score:g} and not {same_seed[0].score:g}"
            scores.left_out.append(LeftOut(f"{shown}: {home.label}, {run.game}, run {run.seed}", why))
        else:
            new.append(run)
            if same_seed:
                scores.warnings.append(
                    f"{shown} has a Launchpad run of {home.label} with the game and seed of another. Both count, but "
                    "they start from the same weights, so the intervals may be too narrow."
                )
    if copies:
        scores.notes.append(f"{shown} repeats {counted(copies, 'run')} of {home.label}. Each counts once.")
    return new
