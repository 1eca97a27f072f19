"""Starting a run: taking its folder, finding where it resumes, and telling the user what to expect."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import psutil

from fewframes.config.env_spec import EnvSpec
from fewframes.config.errors import InputError, RunFailedError
from fewframes.config.settings import Settings
from fewframes.config.wording import counted, format_duration
from fewframes.environments import exact_spec
from fewframes.host.cost import training_cpu_seconds
from fewframes.host.devices import choose_platform
from fewframes.host.footprint import estimate_footprint, shortage_warning
from fewframes.host.machine import usable_cores
from fewframes.launch.display import Display
from fewframes.launch.records import continuation_entries, differences_from_first_start, make_config
from fewframes.launch.request import Request
from fewframes.launch.runtime_choice import check_launchpad_can_run
from fewframes.launch.supervision.job import Job
from fewframes.launch.supervision.scratch import scratch_folder, shared_file
from fewframes.launch.supervision.watch import RunWatch
from fewframes.runs.continuation import copy_history
from fewframes.runs.files import write_json
from fewframes.runs.holding import locked
from fewframes.runs.opening import check_same_run, holds_run
from fewframes.runs.plugin_copies import keep_copies
from fewframes.runs.record import read_run
from fewframes.runs.resuming import Start, discard, find_start, remove_partial_files, rewind
from fewframes.runs.status import Status
from fewframes.runs.tensorboard import EventMirror
from fewframes.runs.verdict import Cause

_LONG_SECONDS = 3 * 3600
_MOST_CORES_FOR_AN_UPDATE = 8  # An allowance: a batch of 32 keeps few more busy.


def is_finished(request: Request) -> bool:
    """Whether there is nothing left to do. Refuses a folder whose run is damaged, or is another one."""
    folder = request.folder
    if not holds_run(folder) or _gives_way(request):
        return False
    record = read_run(folder)
    can_score_again = record.verdict.cause == Cause.NO_FINAL_SCORE and folder.policy_path.exists()
    if not can_score_again:
        record.refuse_if_damaged()
    can_restore_status = record.status is None and folder.policy_path.exists()
    return record.final is not None and not can_restore_status


def _gives_way(request: Request) -> bool:
    """Whether the folder's run has other settings and has saved nothing. If it has saved anything, it is refused."""
    try:
        check_same_run(request.folder, request.folder.run_config(), request.config)
    except InputError:
        if read_run(request.folder).has_saved_nothing:
            return True
        raise
    return False


@contextmanager
def started_run(
    request: Request,
    display: Display,
    stacked: bool = False,
    on_evaluation: Callable[[dict[str, Any]], None] = lambda row: None,
) -> Iterator[RunWatch | None]:
    """Holds the run's folder, taken back to where it resumes. Gives None if another process has just finished it."""
    settings, folder = request.settings, request.folder
    platform = choose_platform(settings.device)
    # Asked before the folder is made, so that a refusal leaves nothing. A run that is only to be scored needs none.
    if not (seems_trained := folder.policy_path.exists()):
        _check_runtime(request, platform)

    with ExitStack() as resources:
        held = resources.enter_context(locked(folder))
        headline, folder = _headline(request, platform, stacked), held.folder
        request = replace(request, folder=folder)
        # Another process may have begun or finished the run while this one waited for the lock.
        if is_finished(request):
            yield None
            return
        is_new = not holds_run(folder) or _gives_way(request)
        start = Start(None) if is_new else find_start(folder, settings)
        if is_new and holds_run(folder):
            start.notices.append("The folder's last run had other settings and saved nothing. This one replaces it.")
        if seems_trained and start.step != settings.steps:
            _check_runtime(request, platform)
        start, warnings = _open(request, platform, start, is_new)
        if settings.runtime == "launchpad" and settings.isolate == "off":
            warnings.append("Warning: with isolate=off, other users of this machine can reach the replay server.")
        config = folder.run_config()
        machine_changes = differences_from_first_start(config, settings, platform)
        if machine_changes:
            warnings.append(f"Warning: {machine_changes}. The run goes on, but its last bits may differ.")
        for line in (headline, *request.notices, *start.notices, *warnings):
            display.say(line)
        for line in (*_shortages(request, config.spec), *_long_wait(settings, config.spec, platform, start)):
            display.say(line)
        job = Job(
            settings=settings,
            spec=config.spec,
            run_path=folder.path,
            scratch=resources.enter_context(scratch_folder()),
            code=request.code,
            platform=platform,
            start_step=start.step,
            machine_changes=machine_changes,
            supervisor_pid=os.getpid(),
            stacked=stacked,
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
            yield RunWatch(job, held, on_status)


def _check_runtime(request: Request, platform: str) -> None:
    folder = request.folder
    keeps_runtime = request.source or (holds_run(folder) and not read_run(folder).has_saved_nothing)
    to_embed = "start a new run, in another folder, with" if keeps_runtime else "give"
    check_launchpad_can_run(
        request.settings,
        platform,
        to_embed=f"{to_embed} `--runtime embedded` and no --actors",
        to_turn_off="add `--isolate off`",
    )


def _open(request: Request, platform: str, start: Start, is_new: bool) -> tuple[Start, list[str]]:
    """Makes the folder ready. Returns where the run begins, and warnings."""
    settings, folder, source = request.settings, request.folder, request.source
    try:
        if is_new:
            config = make_config(request.config, exact_spec(settings), platform)
            discard(folder, request.config)
            write_json(folder.config_path, config | (continuation_entries(source) if source else {}))
        keep_copies(folder, request.code.plugins)
        if source and start.step is None:
            remove_partial_files(folder)
            step = copy_history(source, folder)
            start = Start(step, [f"Continuing {source.path} from its checkpoint of step {step:,}."])
        return start, rewind(folder, settings, start.step)
    except OSError as error:
        full = " The disk is full." if not shutil.disk_usage(folder.path).free else ""
        raise RunFailedError(f"Cannot write to {folder.path}: {error.strerror}.{full}") from None


def _headline(request: Request, platform: str, stacked: bool) -> str:
    settings = request.settings
    runtime: str = "embedded in a stack" if stacked else settings.runtime
    if runtime == "launchpad":
        runtime += f" with {counted(settings.actors, 'actor')}"
    return (
        f"{settings.algorithm} on {settings.game}, regime {settings.regime}, seed {settings.seed}: "
        f"{runtime}, learning on {platform}, into {request.folder.path}"
    )


def _shortages(request: Request, spec: EnvSpec) -> list[str]:
    footprint = estimate_footprint(request.settings, spec)
    warnings = (
        shortage_warning("memory", footprint.memory_bytes, psutil.virtual_memory().total),
        shortage_warning("disk", footprint.peak_disk_bytes, shutil.disk_usage(request.folder.path).free),
    )
    return [warning for warning in warnings if warning]


def _long_wait(settings: Settings, spec: EnvSpec, platform: str, start: Start) -> list[str]:
    cores = min(usable_cores(), _MOST_CORES_FOR_AN_UPDATE)
    seconds = training_cpu_seconds(settings, spec, start.step or 0) / cores
    if platform != "cpu" or seconds < _LONG_SECONDS:
        return []
    return [
        f"Warning: on a CPU with {counted(usable_cores(), 'core')}, training will take roughly "
        f"{format_duration(seconds)}. This run is meant for a GPU or TPU."
    ]
