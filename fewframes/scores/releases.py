"""The releases of an environment, whose runs are neither pooled nor compared unless the user asks for that."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from fewframes.config.wording import listed
from fewframes.scores.collection import Scores
from fewframes.scores.grouping import grouped
from fewframes.scores.series import Run, Series

UNRECORDED = "release not recorded"


def may_be_one_release(release: str, other: str) -> bool:
    return release == other or not (release and other)


def split_by_release(series: Sequence[Series], suite_of: Callable[[str], object]) -> list[Series]:
    """The series, in parts such that all those with one `release` played one release of each game.

    Games that are never compared anyway have different values of `suite_of`, and do not affect each other.
    """
    runs = [run for member in series if not member.from_file for run in member.all_runs()]
    labels: dict[tuple[str, str], str] = {}
    main_labels = {}
    for of_suite in grouped(runs, lambda run: suite_of(run.game)):
        main_labels[suite_of(of_suite[0].game)], of_releases = _labels(of_suite)
        labels |= of_releases

    def label_of(run: Run, member: Series) -> str:
        main = main_labels.get(suite_of(run.game), "")
        return main if member.from_file else labels.get((run.game, run.release), main)

    parts: dict[tuple[Series, str], Series] = {}
    for member in series:
        for run in member.all_runs():
            if (key := (member, label_of(run, member))) not in parts:
                parts[key] = replace(member, runs={}, release=key[1])
            parts[key].add(run)
    return list(parts.values())


def _labels(runs: Sequence[Run]) -> tuple[str, dict[tuple[str, str], str]]:
    """The label of the main part, and the labels by game and release for the games that have several releases.

    The main part has each game's most used release, and so also every game that has only one.
    """
    uses = Counter(run.release for run in runs)
    parts: list[dict[str, str]] = []
    for game, releases in _releases_by_game(runs).items():
        if len(releases - {""}) > 1:
            for place, release in enumerate(sorted(releases, key=lambda name: (not name, -uses[name], name))):
                if place == len(parts):
                    parts.append({})
                parts[place][game] = release
    brief = _without_shared_packages({release for part in parts for release in part.values()})
    names = [", ".join(sorted({brief[release] for release in part.values()})) for part in parts]
    labels = {played: name for name, part in zip(names, parts, strict=True) for played in part.items()}
    return names[0] if names else "", labels


def _without_shared_packages(releases: set[str]) -> dict[str, str]:
    """Each release by what tells it from the others: `shop 1.0`, if all have `gymnasium 1.4.0` as well."""
    packages = {release: release.split(", ") for release in releases - {""}}
    brief = {"": UNRECORDED}
    for release, own in packages.items():
        telling = [package for package in own if any(package not in other for other in packages.values())]
        brief[release] = ", ".join(telling) or release
    return brief


def _releases_by_game(runs: Sequence[Run]) -> dict[str, set[str]]:
    return {same[0].game: {run.release for run in same} for same in grouped(runs, lambda run: run.game)}


def release_sentences(scores: Scores) -> Iterator[str]:
    """For each set of games that were played on several releases, what was done about it."""
    trained = [series for series in scores.series if not series.from_file]
    by_game = _releases_by_game([run for series in trained for run in series.all_runs()])
    mixed = sorted(game for game, releases in by_game.items() if len(releases) > 1)
    for games in grouped(mixed, lambda game: frozenset(by_game[game])):
        brief = _without_shared_packages(by_game[games[0]])
        known, where = sorted(brief[release] for release in by_game[games[0]] - {""}), listed(games, most=8)
        if len(known) == 1:
            yield f"Older runs on {where} did not record the environment's release. They count as runs on {known[0]}."
        elif len({series.release for series in trained if games[0] in series.runs}) == 1:
            yield f"As asked, the runs on {where} are pooled across {listed(known)}."
        else:
            yield (
                f"The runs on {where} were made with {listed(known)}, so each release has series of its own, which are "
                "not compared with the other's. If the releases play alike, give --pool-releases "
                "(`pool_releases=True` in Python)."
            )
