"""`train --seeds`: one run for each seed, in the folders that `train` would choose, scheduled as a study's are."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from fewframes.config.catalog import Catalog, expand_home
from fewframes.config.errors import InputError
from fewframes.config.limits import MAX_COUNT
from fewframes.config.seeds import parse_seeds
from fewframes.config.wording import counted, setting_text
from fewframes.environments import check_environment, spec_for_estimates
from fewframes.host.devices import check_precision
from fewframes.host.footprint import estimate_footprint, estimate_stacked_footprint
from fewframes.host.machine import Machine
from fewframes.launch.display import describe_score
from fewframes.launch.initializing import InitFrom, describe_start
from fewframes.launch.plugin_check import check_plugins
from fewframes.launch.resolving import resolve_run
from fewframes.launch.run_spec import ResolvedRun, RunSpec
from fewframes.launch.starting import check_runtime, describe_kept_values, is_finished
from fewframes.launch.supervision.scratch import scratch_folder
from fewframes.launch.tracking.tracker import Tracker
from fewframes.runs.folder import RunFolder
from fewframes.runs.holding import HeldFolder, require_locks
from fewframes.runs.initial_policy import InitialPolicy, own_copy, recorded_source
from fewframes.runs.opening import describe_differences, holds_run, is_url
from fewframes.runs.record import read_run
from fewframes.runs.study_folder import Grid, RunKey, StudyFolder
from fewframes.study import summary
from fewframes.study.command import say
from fewframes.study.file import Study
from fewframes.study.packing import Packing, pack
from fewframes.study.plan import Plan, Shard
from fewframes.study.runner import Runner, StudyOutcome
from fewframes.study.series import OnGame, Series

_MOST_FOLDERS_TO_LIST = 10


class _SeedsFolder(StudyFolder):
    """The runs lie where `train` puts them. What a study keeps beside its runs lasts only for this command."""

    def __init__(self, scratch: Path, runs: dict[int, RunFolder]) -> None:
        super().__init__(scratch)
        self._runs = runs
        self.path = next(iter(runs.values())).path.parent

    def run(self, key: RunKey) -> RunFolder:
        return self._runs[key.seed]


def train_seeds(spec: RunSpec, seeds: str, jobs: int | None, wandb: str | None) -> int:
    """Returns the exit status. It handles the stop signals, so it needs a process of its own."""
    tracker, runs = Tracker(wandb), resolve_seeds(spec, seeds)
    left = [run for run in runs if not is_finished(run)]
    first = (left or runs)[0]
    policy = next(filter(None, (run.initial_policy for run in left)), None)
    is_by_seed = policy is not None and policy.source.series_sha256 is not None
    series = _series(first, spec, spec.init_from if is_by_seed else policy, has_work=bool(left))
    keys = {run.settings.seed: RunKey(series.name, run.settings.game, run.settings.seed) for run in runs}
    grid = Grid(steps_by_series={series.name: first.settings.steps}, games=[first.settings.game], seeds=list(keys))
    catalog = Catalog(spec.plugins)
    with scratch_folder() as scratch:
        folder = _SeedsFolder(scratch, {run.settings.seed: run.folder for run in runs})
        study = Study(Path("seeds"), "", catalog.plugins, {series.name: series}, grid, catalog)
        plan = Plan(study, folder, Shard(), list(keys.values()), [keys[run.settings.seed] for run in left])
        headline = _headline(first, plan)
        outcome = StudyOutcome(finished=len(runs))
        if left:
            machine = Machine.here(first.settings.device)
            packing = _checked_packing(plan, left, machine, jobs)
            headline += f" {summary.describe_packing(machine, packing)}"
        notes = [*describe_kept_values(first), *runs[0].notices, *first.warnings, *runs[0].source_changes]
        notes += check_environment(first.settings) if left else []
        if is_by_seed:
            notes.append("Each seed starts from the source run that has the same seed. For example:")
        if policy:
            notes += describe_start(policy.source, first.settings)
        say("\n".join([headline, *notes]))
        with tracker.following([run.folder for run in runs], say):
            if left:
                say(f"Follow one with: fewframes tail {shlex.quote(str(first.folder.path))}")
                folder.create(study.name, grid)
                with closing(HeldFolder(folder.records)) as records:
                    outcome = Runner(plan, records, packing, 0, say, already_said=notes).run()
            say(_closing(plan, runs, outcome, spec))
    return outcome.exit_status


def resolve_seeds(spec: RunSpec, text: str) -> list[ResolvedRun]:
    """Each seed's run, as `train --seed N` would find it. They must be one series. Writes nothing."""
    seeds = _checked_seeds(spec, text)
    out = None if spec.out is None else expand_home(spec.out)
    if out and not is_url(out) and RunFolder(out).config_path.exists():
        raise InputError(f"{out} is the folder of a single run. With --seeds, --out is the folder around the runs.")
    runs: list[ResolvedRun] = []
    for seed in seeds:
        own = replace(spec, out=out and out / f"seed-{seed}", settings={**spec.settings, "seed": str(seed)})
        runs.append(run := resolve_run(own))
        # Chosen once, since that may take a test of the machine.
        spec = replace(spec, settings={"runtime": run.settings.runtime, **spec.settings})
        if spec.init_from is not None and (policy := _policy_for_all(run)):
            spec = replace(spec, init_from=policy)  # The same for all, even if their source is changing or gone.
    for run in runs:
        is_finished(run)  # A folder that holds another run has a better message than the one below.
    _check_one_series(runs)
    return runs


def _checked_seeds(spec: RunSpec, text: str) -> list[int]:
    if "seed" in spec.settings:
        raise InputError("Give either one seed with --seed, or several with --seeds.")
    if spec.continue_from is not None:
        raise InputError("--continue-from goes on with one run and its seed, so it cannot be given with --seeds.")
    seeds = parse_seeds(text, "--seeds")
    if twice := [seed for seed, count in Counter(seeds).items() if count > 1]:
        raise InputError(f"--seeds lists the seed {twice[0]} twice.")
    if max(seeds) > MAX_COUNT:
        raise InputError(f"--seeds lists {max(seeds)}, and a seed may be up to {MAX_COUNT:,}.")
    return seeds


def _policy_for_all(run: ResolvedRun) -> InitialPolicy | None:
    """None where each seed has a source of its own."""
    policy = run.initial_policy
    if policy is None and holds_run(run.folder) and (source := recorded_source(run.folder)):
        policy = own_copy(run.folder, source)
    return policy if policy and not policy.source.series_sha256 else None


def _check_one_series(runs: Sequence[ResolvedRun]) -> None:
    """A run that resumes keeps the stored values that the command does not name, which a new one would not get."""
    stored = next((run for run in runs if holds_run(run.folder)), runs[0])
    there = {"variant": stored.variant, **stored.config.series_definition}
    for run in runs:
        now = {"variant": run.variant, **run.config.series_definition}
        if keys := [key for key in there | now if there.get(key) != now.get(key)]:
            lines = "\n".join(describe_differences(there, now, keys))
            raise InputError(
                f"{stored.folder.path} holds a run with other settings than seed {run.settings.seed} would have:\n"
                f"{lines}\nRepeat those, or give another --out."
            )


def _series(run: ResolvedRun, spec: RunSpec, initial_policy: InitFrom | None, *, has_work: bool) -> Series:
    settings, env_spec = run.settings, spec_for_estimates(run.settings)
    [sizes] = check_plugins([(settings, run.code)]) if has_work else [None]
    return Series(
        name=settings.algorithm,
        variant=run.variant,
        overrides={key: setting_text(value) for key, value in spec.settings.items()},
        by_game={settings.game: OnGame(settings, run.code)},
        footprint=estimate_footprint(settings, env_spec, sizes),
        stacked_footprint=estimate_stacked_footprint(settings, env_spec, sizes),
        initial_policy=initial_policy,
    )


def _checked_packing(plan: Plan, left: Sequence[ResolvedRun], machine: Machine, jobs: int | None) -> Packing:
    """Refuses what `train` would refuse of each run on this machine, before any starts."""
    require_locks(plan.folder.path)
    if to_train := next((run for run in left if not run.folder.policy_path.exists()), None):
        check_runtime(to_train, machine.platform)
    if not any(holds_run(run.folder) for run in left):
        check_precision(left[0].settings.precision, machine.platform)
    packing = pack(machine, plan.unfinished_series(), plan.unfinished, jobs, None)
    summary.check_room(plan, packing)
    # A run's last bits depend on how many cores it sees, and each seed must equal that of `train --seed N`.
    return replace(packing, slots=[replace(slot, core_ids=machine.core_ids) for slot in packing.slots])


def _headline(run: ResolvedRun, plan: Plan) -> str:
    settings, to_do = run.settings, len(plan.unfinished)
    return (
        f"{settings.algorithm} on {settings.game}, regime {settings.regime}, {counted(len(plan.keys), 'seed')}: "
        f"{settings.runtime}, in {plan.folder.path}\n{len(plan.keys) - to_do:,} finished, {to_do:,} to do."
    )


def _closing(plan: Plan, runs: Sequence[ResolvedRun], outcome: StudyOutcome, spec: RunSpec) -> str:
    failures = {key.seed: reason for key, reason in outcome.failures.items()}
    lines = [f"{outcome.finished:,} of {counted(len(runs), 'run')} finished."]
    for run in runs:
        seed, folder = run.settings.seed, run.folder
        if seed in failures:
            logs = f"\nIts logs are in {folder.logs}" if folder.logs.exists() else ""
            lines += [f"  {folder.path} failed:", textwrap.indent(failures[seed] + logs, "    ")]
        elif final := [row for row in folder.evaluation_rows() if row["step"] == run.settings.steps]:
            lines.append(f"  {folder.path}: {describe_score(final[0])}")
    diverged = sum(plan.has_diverged(key, read_run(plan.folder.run(key))) for key in outcome.failures)
    if outcome.finished + diverged < len(runs):
        lines.append("Run the same command again to go on.")
    if outcome.finished:
        lines.append(f"See their report with: fewframes report {_paths(runs, spec)} --out report")
    return "\n".join(lines)


def _paths(runs: Sequence[ResolvedRun], spec: RunSpec) -> str:
    """For a shell. A failed run is among them, since a report that left it out would flatter the agent."""
    if spec.out is not None or len(runs) > _MOST_FOLDERS_TO_LIST:
        return shlex.quote(str(runs[0].folder.path.parent))
    return shlex.join(str(run.folder.path) for run in runs if run.folder.config_path.exists())
