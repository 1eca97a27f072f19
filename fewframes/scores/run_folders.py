"""Scores from fewframes's own run folders. Of each, only config.json, status.json and evaluation.jsonl are read."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fewframes.config.errors import InputError
from fewframes.config.resolve import preset_for
from fewframes.config.settings import Settings
from fewframes.config.sweep_labels import SweepPoint
from fewframes.config.wording import counted, listed
from fewframes.runs.folder import RunFolder
from fewframes.runs.record import RunRecord, read_run
from fewframes.runs.run_config import RunConfig, with_known_modules
from fewframes.runs.verdict import Cause
from fewframes.scores.changed_games import name_of_game, plain_game
from fewframes.scores.collection import Scores
from fewframes.scores.divergences import series_digest
from fewframes.scores.grouping import grouped
from fewframes.scores.left_out import Fate, LeftOut
from fewframes.scores.names import budget_suffixes, name_by_config, with_additions
from fewframes.scores.planned_runs import MissingRun, missing_runs
from fewframes.scores.series import FINAL_EVALUATION, SCORE_RULE, Divergence, Run, Series, as_text

_CURVE_SETTINGS = ("eval_every_steps", "curve_eval_steps")


@dataclass(frozen=True)
class _Found:
    shown: str
    config: RunConfig
    record: RunRecord
    game: str
    random_return: float | None = None  # As measured by it, or by a later start of its seed.

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def release(self) -> str:
        return as_text(self.config.environment_release)

    @property
    def seed_key(self) -> tuple[Any, ...]:
        config, settings = self.config, self.settings
        return config.series_key, settings.game, config.environment_version, self.release, settings.seed

    @property
    def diverged_at_steps(self) -> list[int]:
        return self.record.status.diverged_at_steps if self.record.status else []

    @property
    def counts(self) -> bool:
        return bool(self.record.final or self.diverged_at_steps)

    @property
    def is_unfinished(self) -> bool:
        """Whether it counts only at the budgets that it reached."""
        return not self.counts and bool(self.record.evaluations) and self.record.verdict.condition != "damaged"

    @property
    def with_version_in_game(self) -> "_Found":
        return replace(self, game=f"{self.game} ({self.config.environment_version or 'no plugin'})")

    @property
    def budget_suffix(self) -> str:
        """What a study put after the label in the name of its series' folder."""
        folder = self.record.folder.path.absolute().parent.parent.name
        suffixes = budget_suffixes(self.settings.regime, self.settings.steps)
        return next((suffix for suffix in suffixes if folder == self.config.label + suffix), "")


def read_run_folders(folders: Iterable[tuple[Path, str]], scores: Scores) -> None:
    """Adds their series to `scores`. Each folder comes with the name to show for it."""
    folders = [(path, as_text(shown)) for path, shown in folders]
    add_records([(read_run(RunFolder(path)), shown) for path, shown in folders], scores, list(missing_runs(folders)))


def add_records(records: Iterable[tuple[RunRecord, str]], scores: Scores, missing: Sequence[MissingRun] = ()) -> None:
    """The same for folders that were read already. A diverged run's score is NaN until it has a scale."""
    found = []
    for record, shown in records:
        if record.config:
            found.append(_Found(shown, record.config, record, as_text(name_of_game(record.config.settings))))
            continue
        scores.left_out.append(_without_score(record, shown))
        if record.status and (steps := record.status.diverged_at_steps):
            scores.divergences.append(Divergence(shown, series_digest(shown, {}), "", "", tuple(steps)))
    found = _with_known_modules(found, scores)
    # `give_names` names only the series that have a score, but warnings speak of the others too.
    a_run_of_each = {run.config.series_key: run for run in found}.values()
    name_parts = name_by_config((run.config.label + run.budget_suffix, run.config) for run in a_run_of_each)
    names = {series_key: as_text(with_additions(*parts)) for series_key, parts in name_parts.items()}
    chosen = [_choose(starts, scores) for starts in _starts_of_each_run(found)]
    counted_once = [run for run in chosen if run.counts]
    unfinished = _on_games_of(counted_once, [run for run in chosen if run.is_unfinished])
    scores.left_out += map(_without_records, missing)
    gravity = {fate: place for place, fate in enumerate([*Fate, None])}
    scores.left_out.sort(key=lambda entry: gravity[entry.fate])  # A message has room for the first few.
    _warn_of_gaps(found, counted_once, missing, names, scores)
    starts = {same[0].seed_key: same for same in grouped(found, lambda run: run.seed_key)}
    counted_once = _tell_definitions_apart(counted_once, scores)
    scores.divergences += [
        _divergence(run, starts[run.seed_key], names) for run in counted_once if run.diverged_at_steps
    ]
    versions = {run.game: run.config.environment_version for run in (*unfinished, *counted_once)}
    scores.environment_versions |= {game: version for game, version in versions.items() if version}
    for members in grouped(counted_once, lambda run: run.config.series_key):
        scores.series.append(_series(members))
        _note_differences(scores.series[-1], members, scores)
    scores.unfinished += map(_series, grouped(unfinished, lambda run: run.config.series_key))


def _starts_of_each_run(found: Sequence[_Found]) -> list[list[_Found]]:
    """The folders that stand for one run: its copies and, if its seed diverged, every other start of that seed."""
    diverged = {run.seed_key for run in found if run.diverged_at_steps}
    return grouped(found, lambda run: (run.seed_key, None if run.seed_key in diverged else run.config.run_key))


def _with_known_modules(found: list[_Found], scores: Scores) -> list[_Found]:
    pairs = list(zip(found, with_known_modules([run.config for run in found]), strict=True))
    if labels := sorted({as_text(config.label) for run, config in pairs if config is not run.config}):
        scores.warnings.append(
            f"Older runs of {listed(labels)} did not record the modules that their plugin imports. They are pooled "
            "with the newer runs, which is right only if those modules have not changed."
        )
    return [replace(run, config=config) for run, config in pairs]


def _divergence(run: _Found, starts: Sequence[_Found], names: dict[str, str]) -> Divergence:
    """A seed's divergences in all its folders."""
    steps: Counter[int] = Counter()
    for start in starts:
        steps |= Counter(start.diverged_at_steps)
    name, digest = names[run.config.series_key], series_digest(run.config.label, run.config.series_definition)
    return Divergence(name, digest, run.game, str(run.settings.seed), tuple(sorted(steps.elements())), run.release)


def _warn_of_gaps(
    found: Sequence[_Found],
    scored: Sequence[_Found],
    missing: Sequence[MissingRun],
    names: dict[str, str],
    scores: Scores,
) -> None:
    """Names the series and games with no finished run, which no table has a row for."""
    with_scores = {run.config.series_key for run in scored}
    series = {name for key, name in names.items() if key not in with_scores}
    started = {run.record.folder.path.absolute().parent.parent.name for run in found}
    series |= {as_text(run.key.series) for run in missing if run.key.series not in started}
    # A sweep's settings are named with its other caveats.
    swept = {point.base for run in scored if (point := SweepPoint.parse(run.config.label)).values}
    series = {name for name in series if not ((point := SweepPoint.parse(name)).values and point.base in swept)}
    planned = {as_text(run.key.game) for run in missing} - {plain_game(run.game) for run in scored}
    games = {*(run.game for run in found), *planned} - {run.game for run in scored}
    for where, absent in (("of", series), ("on", games)):
        if absent:
            scores.warnings.append(f"No run folder has a finished run {where} {listed(sorted(absent), most=60)}.")


def _tell_definitions_apart(found: list[_Found], scores: Scores) -> list[_Found]:
    """Two versions of a plugin's environment are two games, whose scores must not be averaged or compared."""
    renamed = []
    for runs in grouped(found, _game_of):
        if len({run.config.environment_version for run in runs}) == 1:
            renamed += runs
            continue
        scores.warnings.append(f"{runs[0].game} is defined by different plugin files, so each is a game of its own.")
        renamed += [run.with_version_in_game for run in runs]
    return renamed


def _on_games_of(scored: Sequence[_Found], unfinished: Sequence[_Found]) -> list[_Found]:
    """The unfinished runs, on the games as the scored ones name them. They do not change those names."""
    versions: dict[str, set[str]] = {}
    for runs in (unfinished, scored):
        versions |= {same[0].game: {run.config.environment_version for run in same} for same in grouped(runs, _game_of)}
    return [
        run if versions[run.game] == {run.config.environment_version} else run.with_version_in_game
        for run in unfinished
    ]


def _game_of(run: _Found) -> str:
    return run.game


def _without_score(record: RunRecord, shown: str) -> LeftOut:
    condition, status = record.verdict.condition, record.status
    if condition == "damaged":
        cause = str(record.verdict.reason).replace(str(record.folder.path), shown)
        return LeftOut(shown, _with_cause("damaged", cause), Fate.DAMAGED)
    if not (status and record.config):
        return LeftOut(shown, "has no final evaluation", Fate.UNFINISHED)
    progress = f"at {status.steps:,} of {record.config.settings.steps:,} steps"
    if record.verdict.cause is Cause.DIVERGED:
        return LeftOut(shown, _with_cause(f"diverged {progress}", record.verdict.detail), Fate.DIVERGED)
    state = "killed" if condition == "died" else condition
    fate = Fate.FAILED if condition == "failed" else Fate.UNFINISHED
    return LeftOut(shown, _with_cause(f"{state} {progress}", status.reason or ""), fate)


def _without_records(run: MissingRun) -> LeftOut:
    shown = as_text(run.shown)
    if run.failure:
        why = _with_cause("failed before it had records, or they were deleted", run.failure)
        return LeftOut(shown, why, Fate.FAILED)
    return LeftOut(shown, "missing, though its study plans it", Fate.MISSING)


def _with_cause(what: str, cause: str) -> str:
    return f"{what}: {as_text(' '.join(cause.split()))}" if cause.strip() else what


def _choose(starts: list[_Found], scores: Scores) -> _Found:
    """The folder that counts for a run. The choice does not depend on the order of the paths, or on the scores."""

    def preference(run: _Found) -> tuple[float, bool, int, int, str]:
        reached = run.record.evaluations[-1].step if run.is_unfinished else 0
        budgets = len(run.settings.budgets_on_the_way)
        return min(run.diverged_at_steps, default=math.inf), run.record.final is None, -reached, -budgets, run.shown

    kept, *others = sorted(starts, key=preference)
    score = kept.record.final
    for other in others:
        reason, other_score = f"the same run as {kept.shown}", other.record.final
        if kept.diverged_at_steps:
            reason += ", which diverged and counts in its place"
        elif score and other_score and score.mean_return != other_score.mean_return:
            reason += f", though it scored {other_score.mean_return:g} and not {score.mean_return:g}"
        elif other_score is None:
            reason += f", and has no score ({_without_score(other.record, other.shown).why})"
        scores.left_out.append(LeftOut(other.shown, reason))
    if not kept.counts:
        scores.left_out.append(_without_score(kept.record, kept.shown))
    measured = (row.random_return for run in (kept, *others) for row in reversed(run.record.evaluations))
    return replace(kept, random_return=next((score for score in measured if score is not None), None))


def _run(found: _Found) -> Run:
    record, diverged_at_step = found.record, min(found.diverged_at_steps, default=None)
    settings, final = found.settings, record.final if diverged_at_step is None else None
    period, budgets = settings.eval_every_steps, tuple(settings.budgets_on_the_way)
    return Run(
        game=found.game,
        seed=str(settings.seed),
        score=final.mean_return if final else math.nan,
        curve={evaluation.step: evaluation.mean_return for evaluation in record.evaluations},
        path=record.folder.path,
        random_return=found.random_return,
        release=found.release,
        diverged_at_step=diverged_at_step,
        episodes_cut_by_cap=final.episodes_cut_by_cap if final else 0,
        episodes_cut_on_the_way=tuple(
            (row.step, row.episodes_cut_by_cap)
            for row in record.evaluations
            if row.episodes_cut_by_cap and not row.final
        ),
        curve_eval_steps=min(settings.curve_eval_steps, settings.eval_steps),
        budgets_on_the_way=budgets,
        off_schedule_steps=tuple(step for step in budgets if not period or step % period),
        left_out_as="" if found.counts else found.shown,
    )


def _series(members: list[_Found]) -> Series:
    config = members[0].config
    settings = config.settings
    series = Series(
        label=config.label,
        algorithm=settings.algorithm,
        source=listed(sorted({Path(member.shown).parts[0] for member in members}), most=3),
        regime=settings.regime,
        budget_steps=settings.steps,
        protocol={SCORE_RULE: FINAL_EVALUATION} | settings.protocol(),
        settings=dict(config.series_definition),
        changes=departures_from_preset(config.series_definition, settings.game),
        from_file=False,
        budget_suffix=min(member.budget_suffix for member in members),
    )
    for member in members:
        series.add(_run(member))
    return series


def _note_differences(series: Series, members: list[_Found], scores: Scores) -> None:
    for key in _CURVE_SETTINGS:
        if len(values := sorted({getattr(member.settings, key) for member in members})) > 1:
            scores.notes.append(f"{series.label}: runs differ in {key} ({listed(values)}), which no final score uses.")
    versions = {str(run.config.versions["fewframes"]) for run in members if "fewframes" in run.config.versions}
    if len(versions) > 1:
        scores.notes.append(f"{series.label} has runs made with fewframes {listed(sorted(versions))}.")
    seeds = {member.seed_key for member in members}
    if repeats := len(members) - len(seeds):
        scores.warnings.append(
            f"{series.label} has {counted(repeats, 'Launchpad run')} with the game and seed of another. They all "
            "count, since such runs differ, but they start from the same weights, so the intervals may be too narrow."
        )


def departures_from_preset(definition: Mapping[str, Any], game: str) -> dict[str, Any]:
    """The settings of a built-in algorithm's series that today's preset on that game has otherwise."""
    if "plugins" in definition:
        return {}
    try:
        preset = preset_for(definition["algorithm"], game, definition["regime"]).flat()
    except InputError:  # An algorithm or a regime that is not known here.
        return {}
    shown_elsewhere = ("steps", "runtime", "actors")
    return {key: value for key, value in definition.items() if value != preset.get(key) and key not in shown_elsewhere}
