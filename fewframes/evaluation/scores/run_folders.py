"""Scores from fewframes's own run folders. Of each, only config.json, status.json and evaluation.jsonl are read."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fewframes.config.errors import InputError
from fewframes.config.resolve import preset_of
from fewframes.config.settings import PROTOCOL, Settings
from fewframes.config.sweep_labels import SweepPoint
from fewframes.config.wording import assignments, counted, listed
from fewframes.evaluation.scores.divergences import series_digest
from fewframes.evaluation.scores.names import grouped
from fewframes.evaluation.scores.planned_runs import MissingRun, missing_runs
from fewframes.evaluation.scores.series import FINAL_EVALUATION, SCORE_RULE, Divergence, Run, Scores, Series, as_text
from fewframes.runs.folder import RunFolder
from fewframes.runs.record import RunRecord, read_run
from fewframes.runs.run_config import RunConfig, with_known_modules
from fewframes.runs.verdict import Cause

_CURVE_SETTINGS = ("eval_every_steps", "curve_eval_steps")
_VERSIONS_THAT_MATTER = ("fewframes", "ale-py", "gymnasium", "minatar")
_MOST_SETTINGS_IN_A_NAME = 3

# What can have become of a run that has no score, the gravest first, each with the start of its reason.
_FATES = {
    "diverged": "diverged at ",
    "failed": "failed (at |before )",
    "damaged": "damaged: ",
    "unfinished": r"\w+ at [\d,]+ of [\d,]+ steps|has no final evaluation",
    "missing": "missing, ",
}


@dataclass(frozen=True)
class _Found:
    shown: str
    config: RunConfig
    record: RunRecord
    game: str

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def seed_key(self) -> tuple[str, str, int]:
        return self.config.series_key, self.game, self.settings.seed


def read_run_folders(folders: Iterable[tuple[Path, str]], scores: Scores) -> None:
    """Adds their series to `scores`. Each folder comes with the name to show for it."""
    folders, found = [(path, as_text(shown)) for path, shown in folders], []
    for path, shown in folders:
        record = read_run(RunFolder(path))
        if record.config:
            found.append(_Found(shown, record.config, record, as_text(record.config.settings.game)))
            continue
        scores.left_out.append((shown, _why_no_score(record, shown)))
        if record.status and (steps := record.status.diverged_at_steps):
            scores.divergences.append(Divergence(shown, series_digest(shown, {}), "", "", tuple(steps), False))
    found = _with_known_modules(found, scores)
    names = _series_names(found)
    copies_by_run = grouped(found, lambda one: one.config.run_key)
    counted_once = [one for copies in copies_by_run if (one := _choose(copies, scores))]
    scored = {one.seed_key for one in counted_once}
    scores.divergences += filter(None, (_divergence(copies, names, scored) for copies in copies_by_run))
    missing = list(missing_runs(folders))
    scores.left_out += [(as_text(one.shown), _why_missing(one)) for one in missing]
    gravity = {fate: place for place, fate in enumerate([*_FATES, None])}
    scores.left_out.sort(key=lambda entry: gravity[fate_of(entry[1])])  # A message has room for the first few.
    _warn_of_gaps(found, counted_once, missing, names, scores)
    counted_once = _tell_definitions_apart(counted_once, scores)
    versions = {one.game: one.config.environment_version for one in counted_once}
    scores.environment_versions |= {game: version for game, version in versions.items() if version}
    scores.series += [_series(members, scores) for members in grouped(counted_once, lambda one: one.config.series_key)]


def _with_known_modules(found: list[_Found], scores: Scores) -> list[_Found]:
    pairs = list(zip(found, with_known_modules([one.config for one in found]), strict=True))
    if labels := sorted({as_text(config.label) for one, config in pairs if config is not one.config}):
        scores.warnings.append(
            f"Older runs of {listed(labels)} did not record the modules that their plugin imports. They are pooled "
            "with the newer runs, which is right only if those modules have not changed."
        )
    return [replace(one, config=config) for one, config in pairs]


def fate_of(reason: str) -> str | None:
    """What became of a run that was left out for that reason. None for a copy of a run, or a part of a table."""
    return next((fate for fate, start in _FATES.items() if re.match(start, reason)), None)


def _series_names(found: Sequence[_Found]) -> dict[str, str]:
    """By series key, the label and what tells it from namesakes. The loader names only series with a finished run."""
    names = {}
    for namesakes in grouped({one.config.series_key: one.config for one in found}.values(), lambda one: one.label):
        first = namesakes[0].series_definition
        keys = {key: None for one in namesakes for key in one.series_definition}
        differing = [key for key in keys if any(one.series_definition.get(key) != first.get(key) for one in namesakes)]
        for one in namesakes:
            own = assignments({key: one.series_definition.get(key) for key in differing[:_MOST_SETTINGS_IN_A_NAME]})
            names[one.series_key] = as_text(f"{one.label} ({own})" if own else one.label)
    return names


def _divergence(
    copies: Sequence[_Found], names: dict[str, str], scored: set[tuple[str, str, int]]
) -> Divergence | None:
    """A run's divergences in all its copies. Training a seed again in another folder is a later start too."""
    steps: Counter[int] = Counter()
    for copy in copies:
        steps |= Counter(copy.record.status.diverged_at_steps if copy.record.status else ())
    if not steps:
        return None
    config, counts = copies[0].config, copies[0].seed_key in scored
    digest, seed = series_digest(config.label, config.series_definition), str(config.settings.seed)
    return Divergence(names[config.series_key], digest, copies[0].game, seed, tuple(sorted(steps.elements())), counts)


def _warn_of_gaps(
    found: Sequence[_Found],
    scored: Sequence[_Found],
    missing: Sequence[MissingRun],
    names: dict[str, str],
    scores: Scores,
) -> None:
    """Names the series and games with no finished run, which no table has a row for."""
    with_scores = {one.config.series_key for one in scored}
    series = {name for key, name in names.items() if key not in with_scores}
    started = {one.record.folder.path.absolute().parent.parent.name for one in found}
    series |= {as_text(one.key.series) for one in missing if one.key.series not in started}
    # A sweep's settings are named with its other caveats.
    swept = {point.base for one in scored if (point := SweepPoint.parse(one.config.label)).values}
    series = {name for name in series if not ((point := SweepPoint.parse(name)).values and point.base in swept)}
    games = {*(one.game for one in found), *(as_text(one.key.game) for one in missing)} - {one.game for one in scored}
    for where, absent in (("of", series), ("on", games)):
        if absent:
            scores.warnings.append(f"No run folder has a finished run {where} {listed(sorted(absent), most=60)}.")


def _tell_definitions_apart(found: list[_Found], scores: Scores) -> list[_Found]:
    """Two versions of a plugin's environment are two games, whose scores must not be averaged or compared."""
    renamed = []
    for runs in grouped(found, lambda one: one.game):
        if len({one.config.environment_version for one in runs}) == 1:
            renamed += runs
            continue
        scores.warnings.append(f"{runs[0].game} is defined by different plugin files, so each is a game of its own.")
        renamed += [replace(one, game=f"{one.game} ({one.config.environment_version or 'no plugin'})") for one in runs]
    return renamed


def _why_no_score(record: RunRecord, shown: str) -> str:
    condition, status = record.verdict.condition, record.status
    if condition == "damaged":
        return _with_cause("damaged", str(record.verdict.reason).replace(str(record.folder.path), shown))
    if not (status and record.config):
        return "has no final evaluation"
    progress = f"at {status.steps:,} of {record.config.settings.steps:,} steps"
    if record.verdict.cause is Cause.DIVERGED:
        return _with_cause(f"diverged {progress}", record.verdict.detail)
    state = "killed" if condition == "died" else condition
    return _with_cause(f"{state} {progress}", status.reason or "")


def _why_missing(run: MissingRun) -> str:
    if run.failure:
        return _with_cause("failed before it had records, or they were deleted", run.failure)
    return "missing, though its study plans it"


def _with_cause(what: str, cause: str) -> str:
    return f"{what}: {as_text(' '.join(cause.split()))}" if cause.strip() else what


def _choose(copies: list[_Found], scores: Scores) -> _Found | None:
    """The copy of a run that counts. The choice does not depend on the order of the paths, or on the scores."""
    kept, *others = sorted(copies, key=lambda one: (one.record.final is None, one.shown))
    score = kept.record.final
    for other in others:
        reason, other_score = f"the same run as {kept.shown}", other.record.final
        if score and other_score and score.mean_return != other_score.mean_return:
            reason += f", though it scored {other_score.mean_return:g} and not {score.mean_return:g}"
        elif other_score is None:
            reason += f", and has no score ({_why_no_score(other.record, other.shown)})"
        scores.left_out.append((other.shown, reason))
    if score is None:
        scores.left_out.append((kept.shown, _why_no_score(kept.record, kept.shown)))
        return None
    return kept


def _series(members: list[_Found], scores: Scores) -> Series:
    config = members[0].config
    settings = config.settings
    series = Series(
        label=config.label,
        algorithm=settings.algorithm,
        source=listed(sorted({Path(member.shown).parts[0] for member in members}), most=3),
        regime=settings.regime,
        budget_steps=settings.steps,
        protocol={SCORE_RULE: FINAL_EVALUATION} | {key: getattr(settings, key) for key in PROTOCOL},
        settings=dict(config.series_definition),
        changes={} if config.plugins else _changes(settings),
        from_file=False,
    )
    for member in members:
        curve = {one.step: one.mean_return for one in member.record.evaluations}
        seed, final = str(member.settings.seed), member.record.final
        random_return = final.random_return if final else None
        series.add(Run(member.game, seed, curve[settings.steps], curve, member.record.folder.path, random_return))
        if random_return is not None:
            scores.random_returns.setdefault(member.game, []).append(random_return)

    for key in _CURVE_SETTINGS:
        if len(values := sorted({getattr(member.settings, key) for member in members})) > 1:
            scores.notes.append(f"{series.label}: runs differ in {key} ({listed(values)}), which affects only curves.")
    for package in _VERSIONS_THAT_MATTER:
        if (
            len(
                versions := sorted(
                    {str(one.config.versions[package]) for one in members if package in one.config.versions}
                )
            )
            > 1
        ):
            scores.warnings.append(f"{series.label} pools runs made with {package} {listed(versions)}.")
    seeds = Counter((member.game, member.settings.seed) for member in members)
    if repeats := len(members) - len(seeds):
        scores.warnings.append(
            f"{series.label} has {counted(repeats, 'Launchpad run')} with the game and seed of another. They all "
            "count, since such runs differ, but they start from the same weights, so the intervals may be too narrow."
        )
    return series


def _changes(settings: Settings) -> dict[str, Any]:
    try:
        preset = preset_of(settings).flat()
    except InputError:  # An algorithm or an environment that is not known here.
        return {}
    shown_elsewhere = ("steps", "runtime", "actors")
    return {k: v for k, v in settings.series_settings().items() if v != preset.get(k) and k not in shown_elsewhere}
