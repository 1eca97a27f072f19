"""The loader: from paths to named series."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from typing import get_args

from fewframes.config.catalog import expand_home
from fewframes.config.errors import InputError, quoted, unknown
from fewframes.config.garbage import rare_collections
from fewframes.config.wording import counted, listed
from fewframes.scores.at_budgets import at_budgets, read_last_evaluations, read_steps
from fewframes.scores.changed_games import for_changed_games, plain_game
from fewframes.scores.chosen_games import keep_games, resolve_games
from fewframes.scores.collection import Scores
from fewframes.scores.curves_file.merging import add_curves_file
from fewframes.scores.curves_file.reading import CurvesFile, read_if_curves_file
from fewframes.scores.cut_series import table_key
from fewframes.scores.discovery import discover
from fewframes.scores.divergences import divergence_sentences, named_divergences
from fewframes.scores.grouping import grouped
from fewframes.scores.importers.cells import DecimalMark
from fewframes.scores.importers.entries import Listing
from fewframes.scores.importers.files import ScoreFile
from fewframes.scores.importers.formats import read_score_file
from fewframes.scores.importers.game_names import GameNames, atari_game_of_other_version
from fewframes.scores.importers.gathering import gather
from fewframes.scores.left_out import LeftOut
from fewframes.scores.plans import add_plans_of_runs, each_plan_once
from fewframes.scores.references import read_references
from fewframes.scores.releases import release_sentences
from fewframes.scores.run_folders import read_run_folders
from fewframes.scores.scales import Anchors, Scale, reference_scale
from fewframes.scores.series import Series, as_text
from fewframes.scores.settling import left_out_summary, require_scores, settle
from fewframes.scores.spellings import algorithm_key

PathName = str | PathLike[str]


def load_scores(
    *paths: PathName | Iterable[PathName],
    at_step: int | Iterable[int] | None = None,
    last_evaluations: int = 1,
    games: str | Iterable[str] | None = None,
    decimal: DecimalMark | None = None,
    references: PathName | None = None,
    pool_releases: bool = False,
) -> Scores:
    """Reads runs, studies and score files, as `fewframes report` does. Warns of anything that it left out.

    Args:
        at_step: Score every run at this step, or at each of these, and not at its end. A study's `[analysis]` is not
            applied here: it is the result's `plan`.
        last_evaluations: A score is the mean of so many evaluations, ending at the budget. Step 0 is never one of them.
        games: Keep only these: `"atari-100k"`, `"atari-57"`, `"minatar"` or a list of games.
        decimal: `"point"` or `"comma"`, for tables whose numbers could be read with either.
        references: A table with the columns game, random and reference, to normalize its games by. Without it,
            Gymnasium environments are normalized from random play to the best series at each budget.
        pool_releases: Pool and compare runs on different releases of an environment, which are otherwise kept apart.
    """
    flat = [
        path
        for given in paths
        for path in (given if isinstance(given, Iterable) and not isinstance(given, str) else [given])
    ]
    if wrong := [path for path in flat if not isinstance(path, str | PathLike)]:
        raise InputError(f"{quoted(wrong[0])} is not a path. Give options by name, as in at_step=50_000.")
    if not flat:
        raise InputError("Give at least one run folder, study folder or score file.")
    asked = read_steps(at_step), read_last_evaluations(last_evaluations)
    scores = at_budgets(_read_whole_runs(flat, games, decimal, references, pool_releases), *asked)
    for message in [*warnings_about_runs(scores), *scores.warnings, *left_out_summary(scores)]:
        warnings.warn(as_text(message), stacklevel=2)
    return scores


def read_scores(
    paths: Iterable[PathName],
    games: str | Iterable[str] | None,
    decimal: DecimalMark | None,
    references: PathName | None = None,
    pool_releases: bool = False,
    may_be_unfinished: bool = False,
) -> Scores:
    """Each series at its own budgets. With `may_be_unfinished`, it may have none until it is given to `at_budgets`."""
    whole = _read_whole_runs(paths, games, decimal, references, pool_releases)
    return whole if may_be_unfinished and not whole.series else at_budgets(whole)


@rare_collections()
def _read_whole_runs(
    paths: Iterable[PathName],
    games: str | Iterable[str] | None,
    decimal: DecimalMark | None,
    references: PathName | None,
    pool_releases: bool,
) -> Scores:
    if decimal not in (None, *get_args(DecimalMark)):
        raise unknown("decimal mark", decimal, get_args(DecimalMark))
    scores = Scores()
    folders, found = discover(paths, scores)
    read_run_folders(folders, scores)
    add_plans_of_runs([path for path, _ in folders], scores)
    path = None if references is None else expand_home(references)
    files = [ScoreFile(*file, GameNames(), decimal, scores) for file in found]
    files = [file for file in files if path is None or file.path.resolve() != path.resolve()]
    # These come before the tables, which may name their games.
    curves_files = {file.path: curves for file in files if (curves := read_if_curves_file(file))}
    for curves in curves_files.values():
        add_curves_file(curves, scores)
    known = GameNames(_names_of_games(scores))
    if path is None:
        scale = _stored_references(curves_files.values())
    else:
        scale = read_references(ScoreFile(path, path.name, known, decimal, scores))
    if scale is not None:
        known = known.including(scale.anchors)
    files = [replace(file, games=known) for file in files if file.path not in curves_files]
    listings = [listing for file in files for listing in _read_listings(file)]
    for source in grouped(listings, lambda listing: listing.pool):
        scores.series += gather(source, scores)
    _require_evaluations(scores)
    scores.plans = each_plan_once(scores.plans)
    _drop_copies(scores)
    if scale is not None and path is not None:
        scale = for_changed_games(scale, _games_of(scores))
        _check_references_apply(scale, scores)
    if games is not None:
        keep_games(scores, resolve_games(games, GameNames(known.others | _names_of_games(scores))))
    settle(scores, scale, pool_releases)
    _require_evaluations(scores)
    return scores


def _read_listings(file: ScoreFile) -> list[Listing]:
    """With a warning for each id that nothing else defines, and that a reader would take for an Atari game's."""
    listings = read_score_file(file)
    for name in dict.fromkeys(entry.game for listing in listings for entry in listing.entries):
        if not file.games.find(name) and (game := atari_game_of_other_version(name)):
            file.warn(
                f"Atari has no id {name}, so it is read as a Gymnasium environment, apart from the Atari games. If you "
                f"mean the Atari game, write {game}. If not, give its full id, or list it in a file for --references."
            )
    return listings


def _require_evaluations(scores: Scores) -> None:
    if not scores.unfinished:
        require_scores(scores)


def warnings_about_runs(scores: Scores) -> list[str]:
    """They are worded from the runs each time, and not stored in curves.csv, since the options change them."""
    return [
        *divergence_sentences(named_divergences(scores)),
        *cut_episode_sentences(scores),
        *release_sentences(scores),
        *changed_game_sentences(scores),
    ]


def changed_game_sentences(scores: Scores) -> Iterator[str]:
    for versions in grouped(sorted({game for series in scores.series for game in series.runs}), plain_game):
        if len(versions) > 1:
            yield f"`env_kwargs` or a wrapper make {listed(versions)} different games, whose scores are not compared."


def cut_episode_sentences(scores: Scores) -> Iterator[str]:
    clauses = []
    for series in scores.series:
        cut = {game: sum(run.episodes_cut_by_cap for run in runs) for game, runs in series.runs.items()}
        if counts := [f"{counted(episodes, 'episode')} on {game}" for game, episodes in cut.items() if episodes]:
            clauses.append(f"for {series.name}, {listed(counts, most=60)}")
    if clauses:
        yield (
            "`max_episode_frames` cut some episodes short, so their scores lack any later rewards: "
            f"{'; '.join(clauses)}."
        )


def _games_of(scores: Scores) -> list[str]:
    return sorted({game for series in (*scores.series, *scores.unfinished) for game in series.runs})


def _names_of_games(scores: Scores) -> frozenset[str]:
    return frozenset(name for game in _games_of(scores) for name in (game, plain_game(game)))


def _stored_references(files: Iterable[CurvesFile]) -> Scale | None:
    """The references that some curves.csv files were normalized by."""
    anchors: dict[str, Anchors] = {}
    for file in files:
        if clashes := [game for game, both in file.references.items() if anchors.setdefault(game, both) != both]:
            raise InputError(
                f"{file.shown} has other references for {listed(clashes, most=5)} than a file before it. "
                "Choose the scale with --references."
            )
    return reference_scale(anchors) if anchors else None


def _check_references_apply(scale: Scale, scores: Scores) -> None:
    games = dict.fromkeys(_games_of(scores))
    if not any(game in scale for game in games):
        raise InputError(
            f"The references are for {listed(scale.anchors, most=5)}, but the scores are on {listed(games, most=5)}. "
            "Name the games as the scores do."
        )
    if unused := [game for game in scale.anchors if game not in games]:
        scores.notes.append(f"References not used, since no series has the game: {listed(unused)}.")


def _drop_copies(scores: Scores) -> None:
    """Leaves out a series whose scores another file has too."""

    def content(series: Series) -> tuple[object, ...]:
        if not series.from_file:
            return (id(series),)
        returns = tuple((game, tuple(sorted(series.returns(game)))) for game in sorted(series.runs))
        return algorithm_key(series.label), str(series.settings), returns

    kept = []
    for copies in grouped(scores.series, content):
        first = max(copies, key=lambda series: series.budget_steps is not None)
        for series in copies:
            budget = series.budget_steps, series.regime
            if series is first or budget not in ((None, ""), (first.budget_steps, first.regime)):
                kept.append(series)
            else:
                why = f"the same scores as in {first.source}"
                scores.left_out.append(LeftOut(f"{series.source}: {series.label}", why))
    if scores.unfinished:
        gone = set(map(table_key, scores.series)) - set(map(table_key, kept))
        scores.unfinished = [series for series in scores.unfinished if table_key(series) not in gone]
    scores.series = kept
