"""Starting a run: taking its folder, finding where it resumes, and telling the user what to expect."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

from fewframes.config.batch import AgentSizes
from fewframes.config.env_spec import EnvSpec
from fewframes.config.errors import InputError, RunFailedError
from fewframes.config.runtimes import RUNTIME_TRAITS
from fewframes.config.settings import Settings
from fewframes.config.wording import counted, format_duration
from fewframes.environments import check_environment, exact_spec, installed_release, spec_for_estimates
from fewframes.host.cost import MOST_CORES_FOR_AN_UPDATE, training_cpu_seconds
from fewframes.host.devices import check_precision, choose_platform
from fewframes.host.footprint import CUDA_HOST_BYTES, estimate_footprint, shortage_warning, update_bytes
from fewframes.host.machine import free_memory_bytes, usable_cores
from fewframes.host.shortages import check_disk, check_memory, disk_room_bytes
from fewframes.launch.display import Display
from fewframes.launch.initializing import describe_start
from fewframes.launch.plugin_check import check_plugins
from fewframes.launch.records import continuation_entries, differences_from_first_start, make_config
from fewframes.launch.run_spec import ResolvedRun
from fewframes.launch.runtime_choice import check_launchpad_can_run
from fewframes.launch.supervision.job import Job
from fewframes.launch.supervision.scratch import scratch_folder, shared_file
from fewframes.launch.supervision.watch import RunWatch
from fewframes.runs.arrays import save_arrays
from fewframes.runs.continuation import copy_history
from fewframes.runs.files import write_json
from fewframes.runs.folder import RunFolder
from fewframes.runs.holding import locked
from fewframes.runs.initial_policy import ENTRY
from fewframes.runs.kept_values import OF_ONE_START, describe_kept
from fewframes.runs.opening import check_same_release, check_same_run, holds_run
from fewframes.runs.plugin_copies import keep_copies
from fewframes.runs.record import read_run
from fewframes.runs.resuming import Start, discard, find_start, remove_partial_files, rewind
from fewframes.runs.status import Status
from fewframes.runs.tensorboard import EventMirror
from fewframes.runs.verdict import Cause

_LONG_SECONDS = 3 * 3600


def is_finished(run: ResolvedRun) -> bool:
    """Whether there is nothing left to do. Refuses a folder whose run is damaged, or is another one."""
    folder = run.folder
    if not holds_run(folder) or _can_replace_unsaved_run(run):
        return False
    record = read_run(folder)
    can_score_again = record.verdict.cause == Cause.NO_FINAL_SCORE and folder.policy_path.exists()
    if not can_score_again:
        record.refuse_if_damaged()
    can_restore_status = record.status is None and folder.policy_path.exists()
    return record.final is not None and not can_restore_status


def _can_replace_unsaved_run(run: ResolvedRun) -> bool:
    """Whether the folder's run has other settings and has saved nothing. If it has saved anything, it is refused."""
    try:
        check_same_run(run.folder, run.folder.run_config(), run.config)
        if read_run(run.folder).has_saved_nothing:  # It starts again, and its record must name today's release.
            _check_release(run.folder)
    except InputError:
        if read_run(run.folder).has_saved_nothing:
            return True
        raise
    return False


def _check_release(folder: RunFolder) -> None:
    stored = folder.run_config()
    check_same_release(folder, stored, installed_release(stored.settings.game))


@contextmanager
def started_run(
    run: ResolvedRun,
    display: Display,
    *,
    stacked: bool = False,
    frames_on_device: bool = False,
    on_evaluation: Callable[[dict[str, Any]], None] = lambda row: None,
) -> Iterator[RunWatch | None]:
    """Holds the run's folder, taken back to where it resumes. Gives None if another process has just finished it."""
    settings, folder = run.settings, run.folder
    platform = choose_platform(settings.device)
    # Asked before the folder is made, so that a refusal leaves nothing.
    if origin := _checkpoint_source(run):
        _check_release(origin)
    elif not holds_run(folder) or _can_replace_unsaved_run(run):
        check_precision(settings.precision, platform)
    seems_trained = folder.policy_path.exists()
    advice = [] if seems_trained else _check_can_train(run, platform, stacked)
    environment_notes = check_environment(settings)

    with ExitStack() as resources:
        held = resources.enter_context(locked(folder))
        headline, folder = _headline(run, platform, stacked), held.folder
        run = replace(run, folder=folder)
        # Another process may have begun or finished the run while this one waited for the lock.
        if is_finished(run):
            yield None
            return
        is_new = not holds_run(folder) or _can_replace_unsaved_run(run)
        start = Start(None) if is_new else find_start(folder, settings)
        if is_new and holds_run(folder):
            start.notices.append("The folder's last run had other settings and saved nothing. This one replaces it.")
        if seems_trained and not start.has_trained(settings):
            advice = _check_can_train(run, platform, stacked)
        start, warnings = _open(run, platform, start, is_new)
        if RUNTIME_TRAITS[settings.runtime].uses_reverb and settings.isolate == "off":
            warnings.append("Warning: with isolate=off, other users of this machine can reach the replay server.")
        config = folder.run_config()
        began_here = is_new and not run.source
        machine_changes = (
            "" if began_here else differences_from_first_start(config, settings, platform, run.code.plugins)
        )
        if machine_changes:
            warnings.append(
                f"Warning: the machine or its software has changed since the run began: {machine_changes}. "
                "The run goes on, but its rounding may differ."
            )
        for line in (headline, *describe_kept_values(run), *run.notices, *start.notices, *environment_notes):
            display.say(line)
        warnings += [*advice, *_long_wait(settings, config.spec, platform, start)]
        for line in (*run.warnings, *run.source_changes, *warnings):
            display.warn(line)
        job = Job(
            settings=settings,
            spec=config.spec,
            run_path=folder.path,
            scratch=resources.enter_context(scratch_folder()),
            code=run.code,
            platform=platform,
            start_step=start.step,
            start_updates_left=start.updates_left,
            machine_changes=machine_changes,
            supervisor_pid=os.getpid(),
            stacked=stacked,
            frames_on_device=frames_on_device,
        )
        job.shared_files = {name: resources.enter_context(shared_file()) for name in job.shared_file_names}
        mirror, scored_before = EventMirror(folder), {row["step"] for row in folder.evaluation_rows()}

        def on_status(status: Status) -> None:
            for row in mirror.copy_new_rows():
                is_new = row["step"] not in scored_before
                display.show_score(row, announce=is_new)
                if is_new:
                    on_evaluation(row)
            display.show_status(status)

        with closing(mirror):
            yield RunWatch(job, held, on_status, display.warnings)


def _check_can_train(run: ResolvedRun, platform: str, stacked: bool) -> list[str]:
    """All that training asks of this machine, and scoring does not. Returns lines to say."""
    check_runtime(run, platform)
    if stacked:  # Its study has tried the plugins, and checked the room for the whole stack.
        return []
    [sizes] = check_plugins([(run.settings, run.code)])
    return _check_room(run, platform, sizes)


def _checkpoint_source(run: ResolvedRun) -> RunFolder | None:
    """The run whose checkpoint this one starts from: its own, or the one that it continues."""
    folder = run.folder
    return folder if holds_run(folder) and not read_run(folder).has_saved_nothing else run.source


def check_runtime(run: ResolvedRun, platform: str) -> None:
    to_embed = "start a new run, in another folder, with" if _checkpoint_source(run) else "give"
    check_launchpad_can_run(
        run.settings,
        platform,
        to_embed=f"{to_embed} `--runtime embedded` and no --actors",
        to_turn_off="add `--isolate off`",
    )


def _open(run: ResolvedRun, platform: str, start: Start, is_new: bool) -> tuple[Start, list[str]]:
    """Makes the folder ready. Returns where the run begins, and warnings."""
    settings, folder, source, policy = run.settings, run.folder, run.source, run.initial_policy
    try:
        if is_new:
            config = make_config(run.config, exact_spec(settings), platform, run.code.plugins)
            if policy:
                config[ENTRY] = policy.source.model_dump()
            discard(folder, run.config)
            write_json(folder.config_path, config | (continuation_entries(source) if source else {}))
        else:
            _record_operational_changes(folder, settings)
        keep_copies(folder, run.code.plugins)
        if policy and start.step is None:
            save_arrays(folder.initial_policy_path, policy.arrays)
            start.notices += describe_start(policy.source, settings)
        elif is_new:
            folder.initial_policy_path.unlink(missing_ok=True)
        if source and start.step is None:
            remove_partial_files(folder)
            step = copy_history(source, folder)
            again = "That is just before its end, and the steps after it are played again."
            start = Start(step, [f"Continuing {source.path} from its checkpoint of step {step:,}. {again}"])
        return start, rewind(folder, settings, start.step, start.updates_left)
    except OSError as error:
        full = " The disk is full." if not shutil.disk_usage(folder.path).free else ""
        raise RunFailedError(f"Cannot write to {folder.path}: {error.strerror}.{full}") from None


def _record_operational_changes(folder: RunFolder, settings: Settings) -> None:
    """So that a later start keeps a value, such as `keep_snapshots`, that this one was the first to name."""
    changes = {key: now for key, (_, now) in folder.settings().differences(settings).items() if key not in OF_ONE_START}
    if changes:
        write_json(folder.config_path, folder.config() | changes)


def describe_kept_values(run: ResolvedRun) -> list[str]:
    if not run.kept:
        return []
    return [f"The run keeps its stored {describe_kept(run.kept)}. For a new run with the defaults, give another --out."]


def _headline(run: ResolvedRun, platform: str, stacked: bool) -> str:
    settings = run.settings
    runtime: str = "embedded in a stack" if stacked else settings.runtime
    if not RUNTIME_TRAITS[settings.runtime].takes_turns:
        runtime += f" with {counted(settings.actors, 'actor')}"
    return (
        f"{settings.algorithm} on {settings.game}, regime {settings.regime}, seed {settings.seed}: "
        f"{runtime}, learning on {platform}, into {run.folder.path}"
    )


def _check_room(run: ResolvedRun, platform: str, sizes: AgentSizes | None) -> list[str]:
    """Refuses a run that cannot fit. Returns warnings of one that may not, beside what else is on the machine."""
    settings, path = run.settings, run.folder.path
    spec = spec_for_estimates(settings)
    footprint = estimate_footprint(settings, spec, sizes)
    memory_bytes = footprint.memory_bytes + (CUDA_HOST_BYTES if platform == "gpu" else 0)
    smaller = "keep fewer steps with `--set replay_capacity_steps=N`"
    if 2 * update_bytes(settings, spec, sizes) > memory_bytes:
        smaller = "lower batch_size or the network's size"
    elif RUNTIME_TRAITS[settings.runtime].uses_reverb:
        smaller += ", or use `--runtime embedded`"
    if _checkpoint_source(run):
        smaller = f"start a new run in another folder, and there {smaller}"
    check_memory("This run needs", memory_bytes, smaller)
    room_bytes = disk_room_bytes(path, [path])
    check_disk("This run needs", footprint.peak_disk_bytes, room_bytes, "use another disk with --out")
    warnings = (
        shortage_warning("memory", memory_bytes, free_memory_bytes()),
        shortage_warning("disk", footprint.peak_disk_bytes, room_bytes),
    )
    return [warning for warning in warnings if warning]


def _long_wait(settings: Settings, spec: EnvSpec, platform: str, start: Start) -> list[str]:
    cores = min(usable_cores(), MOST_CORES_FOR_AN_UPDATE)
    seconds = training_cpu_seconds(settings, spec, start.updates(settings)) / cores
    if platform != "cpu" or seconds < _LONG_SECONDS:
        return []
    return [
        f"Warning: on a CPU with {counted(usable_cores(), 'core')}, training will take roughly "
        f"{format_duration(seconds)}. This run is meant for a GPU or TPU."
    ]
