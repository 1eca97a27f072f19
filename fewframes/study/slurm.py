"""A study as a Slurm job array. Each task is `fewframes study --shard`, so a task that starts again resumes."""

import math
import re
import shlex
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from string import Template

from fewframes.config.errors import InputError
from fewframes.config.names import check_plain_text
from fewframes.host.footprint import stack_memory
from fewframes.launch.supervision.process_environment import python_path
from fewframes.study.copying import copy_study
from fewframes.study.packing import STACKED_RUNS_PER_CORE, check_can_stack, largest_stacked_footprint
from fewframes.study.plan import Plan, assign_shards, nearest_existing
from fewframes.study.series import Series
from fewframes.study.slots import cores_needed, memory_alone

_DEFAULT_MAX_ARRAY_SIZE = 1001
_TIME_LIMIT_NOTICE_SECONDS = 120
_QUERY_TIMEOUT_SECONDS = 60
_MEMORY_MARGIN = 1.25  # Slurm kills a job that goes over, and the footprint is an estimate.
_JOB_ID_FILE = "job-id"


@dataclass(frozen=True)
class Request:
    tasks: int | None
    max_running: int | None
    jobs: int
    stack: int | None  # None for `auto`.
    gpus: int
    retries: int
    sbatch_arguments: list[str]


@dataclass(frozen=True)
class Submission:
    """A job array to submit. `folder` will hold its script, a frozen copy of the study, and each task's output."""

    plan: Plan
    folder: Path
    task_ids: list[int]
    command: list[str]
    script: str


def prepare(plan: Plan, request: Request) -> Submission:
    """The sbatch command and its script. Writes nothing."""
    _check_sbatch_arguments(request.sbatch_arguments)
    limit = array_limit()
    if limit == 0:
        raise InputError(
            "This cluster has job arrays turned off. Run `fewframes study --shard I/N` in jobs of your own."
        )
    if request.tasks and request.tasks > limit:
        raise InputError(f"This cluster allows {limit:,} tasks in an array, not {request.tasks:,}. Lower --tasks.")
    series, stack_size = plan.unfinished_series(), request.stack or 1
    check_can_stack(series, request.stack)
    shards = min(request.tasks or math.ceil(len(plan.keys) / request.jobs / stack_size), limit, len(plan.keys))
    shard_of = assign_shards(plan.study.grid, shards)
    task_ids = sorted({shard_of[key] - 1 for key in plan.unfinished})

    folder = plan.folder.slurm.absolute() / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    check_plain_text("The path of a study's folder", str(folder))
    if "\\" in str(folder):  # Slurm takes it for an escape in the path of a task's output.
        raise InputError(f"Slurm cannot write to a path with a backslash, such as {plan.folder.path.absolute()}.")
    cores, memory_bytes = _needs_of_one_job(series, stack_size, request.gpus)
    options = {
        "job-name": _job_name(plan),
        "array": _ranges(task_ids) + (f"%{request.max_running}" if request.max_running else ""),
        "nodes": 1,
        "ntasks": 1,
        "cpus-per-task": request.jobs * cores,
        "mem": f"{math.ceil(request.jobs * memory_bytes * _MEMORY_MARGIN / 2**20)}M",
        "signal": f"B:USR1@{_TIME_LIMIT_NOTICE_SECONDS}",
        "chdir": folder,
        "output": f"{str(folder).replace('%', '%%')}/task-%a.log",
        "open-mode": "append",
    }
    if request.gpus:
        options["gres"] = f"gpu:{request.gpus}"
    if any(re.match("--mem(=|$|-per-)", argument) for argument in request.sbatch_arguments):
        del options["mem"]  # sbatch refuses two ways of asking for memory.
    command = ["sbatch", "--parsable", "--requeue", *(f"--{name}={value}" for name, value in options.items())]
    command += [*request.sbatch_arguments, str(folder / "task.sh")]

    study_command = [sys.executable, "-m", "fewframes", "study", str(folder / f"{plan.study.name}.toml")]
    study_command += [f"--out={plan.folder.path.absolute()}", f"--jobs={request.jobs}", f"--retries={request.retries}"]
    study_command += [f"--stack={request.stack or 'auto'}"]
    script = _SCRIPT.substitute(
        study=shlex.join(study_command),
        shards=shards,
        device="gpu" if request.gpus else series[0].settings.device,
        python_path=shlex.quote(python_path()),
    )
    return Submission(plan, folder, task_ids, command, script)


def _needs_of_one_job(series: list[Series], stack_size: int, gpus: int) -> tuple[int, int]:
    """The cores and bytes of one run or one stack. The GPU is not known yet, so a stack's frames may be on the host."""
    platform = "gpu" if gpus else "cpu"
    cores, memory_bytes = max(cores_needed(one.settings) for one in series), memory_alone(series, platform)
    if stack_size == 1:
        return cores, memory_bytes
    stack_bytes, _ = stack_memory(largest_stacked_footprint(series), stack_size, platform, max(gpus, 1), False)
    return max(cores, 1 + math.ceil(stack_size / STACKED_RUNS_PER_CORE)), max(memory_bytes, stack_bytes)


_SCRIPT = Template("""\
#!/bin/bash
export PYTHONPATH=$python_path
device=$device
if [[ $$device == auto ]]; then  # A GPU that the node has, but the job was not given, is someone else's.
  if [[ -n $${SLURM_JOB_GPUS:-} ]]; then device=gpu; else device=cpu; fi
fi

out_of_time=
trap 'kill -TERM "$${study:-}"' TERM INT
trap 'out_of_time=yes; kill -TERM "$${study:-}"' USR1
$study --device="$$device" --shard="$$((SLURM_ARRAY_TASK_ID + 1))/$shards" &
study=$$!
# A signal ends a wait. The task must last until the checkpoints are written.
while kill -0 "$$study" 2>/dev/null; do wait "$$study"; done
wait "$$study"
status=$$?

# The bound is for a time limit too short to get anywhere.
if [[ -n $$out_of_time ]] && ((status > 128 && $${SLURM_RESTART_COUNT:-0} < 100)); then
  scontrol requeue "$${SLURM_ARRAY_JOB_ID}_$$SLURM_ARRAY_TASK_ID"
fi
exit "$$status"
""")


def submit(submission: Submission) -> str:
    """Submits the array and returns the job's id. If sbatch refuses, what was written for it is removed."""
    if not shutil.which("sbatch"):
        raise InputError("There is no sbatch here. Submit from a cluster's login node, or use `fewframes study`.")
    folder, existing = submission.folder, nearest_existing(submission.folder)
    try:
        copy_study(submission.plan.study, folder)
        (folder / "task.sh").write_text(submission.script, encoding="utf-8")
        done = subprocess.run(submission.command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        job_id = re.search(r"^([0-9]+)(;.*)?$", done.stdout, re.MULTILINE)
        if not job_id:
            raise InputError(f"sbatch submitted nothing. It said:\n{(done.stderr or done.stdout).strip()}")
    except (InputError, OSError) as error:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            for parent in folder.parents[: len(folder.parts) - len(existing.parts) - 1]:
                parent.rmdir()
        raise InputError(str(error)) from None
    print(done.stderr, end="", file=sys.stderr)
    (folder / _JOB_ID_FILE).write_text(job_id[1])
    submission.plan.create_folder()
    return job_id[1]


def array_limit() -> int:
    """How many tasks, numbered from 0, an array may have."""
    limits = re.findall(
        r"(?:^MaxArraySize\s*=\s*|\bmax_array_tasks=)([0-9]+)", _ask("scontrol", "show", "config"), re.M
    )
    return min(map(int, limits), default=_DEFAULT_MAX_ARRAY_SIZE)


def earlier_jobs_in_queue(plan: Plan) -> list[str]:
    submitted = {path.read_text() for path in plan.folder.slurm.glob(f"*/{_JOB_ID_FILE}")}
    if not submitted:
        return []
    queued = _ask("squeue", "--noheader", f"--name={_job_name(plan)}", "--format=%F").split()
    return sorted(submitted.intersection(queued))


def _job_name(plan: Plan) -> str:
    """Without the commas that part squeue's names, or the bars that part sacct's columns."""
    return re.sub(r"[,|]", "_", f"fewframes-{plan.study.name}")


def _ask(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=_QUERY_TIMEOUT_SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def _check_sbatch_arguments(arguments: list[str]) -> None:
    if arguments and not arguments[0].startswith("-"):
        raise InputError(f"Unexpected {arguments[0]!r}. Options for sbatch go last, as in `-- --partition=gpu`.")
    if any(re.match("-a|--array", argument) for argument in arguments):
        raise InputError("The array is laid out by `submit`. Shape it with --tasks and --max-running.")


def _ranges(numbers: list[int]) -> str:
    """[0, 1, 2, 5] as 0-2,5."""
    groups = [[number for _, number in group] for _, group in groupby(enumerate(numbers), lambda at: at[1] - at[0])]
    return ",".join(f"{group[0]}-{group[-1]}" if group[1:] else str(group[0]) for group in groups)
