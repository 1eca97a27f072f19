"""Running the checks, the most valuable first, within a time limit."""

import platform
import time
import traceback
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from fewframes import __version__
from fewframes.config.errors import InputError
from fewframes.config.games import GameFamily, game_family
from fewframes.config.imports import launchpad_installed
from fewframes.config.runtimes import RUNTIME_TRAITS
from fewframes.config.settings import Device
from fewframes.doctor.arithmetic import Arithmetic
from fewframes.doctor.check_names import WEIGHTS
from fewframes.doctor.errors import CheckFailedError, CheckSkippedError, OutOfTimeError
from fewframes.doctor.network import check_launchpad
from fewframes.doctor.speed import Timings
from fewframes.doctor.time_limit import LOG_TAIL_BYTES, log_tails, time_limit
from fewframes.doctor.visit import Visit
from fewframes.host.branches import Branch, forced_frames_on_device
from fewframes.host.devices import parse_device
from fewframes.host.findings import Check, Findings, Hardware, Status
from fewframes.host.isolation import obstacle_to_isolation
from fewframes.host.machine import Machine, processor_field, usable_cores
from fewframes.host.shortages import disk_room_bytes
from fewframes.host.stack_forms import asked_form
from fewframes.study.file import Study
from fewframes.study.other_machine import describe_hardware

_AS_TIME_ALLOWS = ("mixed-stack", "more-stacks")  # They only make the hours more exact.
_LEAST_SECONDS = 3.0  # No check could end in less.


def not_needed_by(study: Study) -> dict[str, str]:
    """The checks whose failure would not harm the study, each with the reason."""
    runs = [run.settings for series in study.series.values() for run in series.by_game.values()]
    reasons = dict.fromkeys(("forms", "stacks", "single", "feeding", *_AS_TIME_ALLOWS), "It only times Table 1.")
    if not any(run.deterministic for run in runs):
        reasons["repeatability"] = "The study does not ask for deterministic kernels."
    if not any(RUNTIME_TRAITS[run.runtime].uses_reverb and run.isolate != "off" for run in runs):
        reasons["launchpad"] = "The study has no Launchpad run in a private network."
    if all(game_family(run.game) is not GameFamily.ATARI for run in runs):
        reasons["emulators"] = "The study has no Atari game."
    return reasons


def allowance(name: str, to_do: Collection[str], seconds_left: float) -> float:
    """Up to twice its share, so that a slow check can end, and one that hangs leaves time for those behind it."""
    later = sum(WEIGHTS[other] for other in to_do if other != name)
    return seconds_left * WEIGHTS[name] / (WEIGHTS[name] + later / 2)


def examine(
    device: Device,
    skipped: Collection[str],
    seconds: float,
    on_finding: Callable[[Findings], None],
    study: Study | None = None,
    *,
    is_brief: bool = False,
) -> Findings:
    """With a study, it checks only what that study needs, on the study's own agents."""
    reasons_to_skip = dict.fromkeys(["single"] if "stacks" in skipped else [], "As `stacks` is.")
    reasons_to_skip |= (not_needed_by(study) if study else {}) | dict.fromkeys(skipped, "As asked.")
    if study and device == "auto":
        device = next(iter(study.series.values())).settings.device
    deadline = time.monotonic() + seconds
    findings = Findings(device=device, cores=usable_cores(), versions=_versions())
    with TemporaryDirectory(prefix="fewframes-", ignore_cleanup_errors=True) as scratch:
        unknown = Machine(core_ids=(), cores=findings.cores, memory_bytes=0)
        visit = Visit(unknown, findings, partial(on_finding, findings), Path(scratch), seconds, study, is_brief)
        checks = _checks(visit)
        for place, name in enumerate(WEIGHTS):
            to_do = [other for other in list(WEIGHTS)[place:] if other not in reasons_to_skip]
            if name in reasons_to_skip:
                check = Check(name=name, status="skipped", detail=reasons_to_skip[name])
            elif (seconds_left := deadline - time.monotonic()) < _LEAST_SECONDS:
                check = Check(name=name, status="unfinished", detail="No time was left for it.")
            else:
                visit.scratch = Path(mkdtemp(dir=scratch))
                visit.allowed_seconds = max(allowance(name, to_do, seconds_left), _LEAST_SECONDS)
                check = _carry_out(name, checks[name], visit)
            findings.checks.append(check)
            visit.save()
            if not findings.hardware:
                return findings
    findings.ok = not any(map(is_fault, findings.checks))
    on_finding(findings)
    return findings


def is_fault(check: Check) -> bool:
    return check.status == "failed" or (check.status == "unfinished" and check.name not in _AS_TIME_ALLOWS)


def _checks(visit: Visit) -> dict[str, Callable[[], str]]:
    arithmetic, timings = Arithmetic(visit), Timings(visit)
    return {
        "device": partial(_check_device, visit),
        "emulators": timings.check_emulators,
        "forms": arithmetic.check_forms,
        "updates": arithmetic.check_updates,
        "stacks": timings.check_stacks,
        "single": timings.check_single,
        "feeding": timings.check_feeding,
        "launchpad": partial(check_launchpad, visit),
        "mixed-stack": timings.check_mixed_stack,
        "repeatability": arithmetic.check_repeatability,
        "more-stacks": timings.check_more_stacks,
    }


def _carry_out(name: str, check: Callable[[], str], visit: Visit) -> Check:
    """Whatever goes wrong becomes the check's finding."""
    start_seconds, status, remedy, log = time.monotonic(), "passed", None, None
    try:
        with time_limit(visit.allowed_seconds):
            detail = check()
    except CheckSkippedError as reason:
        status, detail = "skipped", str(reason)
    except (Exception, OutOfTimeError) as error:
        status, detail, remedy = _fault(error, visit.allowed_seconds)
        log = "\n\n".join([traceback.format_exc()[-LOG_TAIL_BYTES:], *log_tails(visit.scratch)])
    seconds = round(time.monotonic() - start_seconds, 1)
    return Check.model_validate(
        {"name": name, "status": status, "detail": detail, "remedy": remedy, "seconds": seconds, "log": log}
    )


def _fault(error: BaseException, allowed_seconds: float) -> tuple[Status, str, str]:
    if isinstance(error, CheckFailedError):
        return "failed", str(error), error.remedy
    if isinstance(error, OutOfTimeError):
        detail = str(error) or f"It did not end in {allowed_seconds:,.0f} s."
        return "unfinished", detail, "Give more --minutes. If it hangs, its `log` in the doctor's file shows where."
    first_line = f"{type(error).__name__}: {error}".partition("\n")[0]
    return "failed", first_line, "Its `log` in the doctor's file has the traceback."


def _check_device(visit: Visit) -> str:
    findings = visit.findings
    try:
        visit.machine = machine = Machine.here(findings.device)
    except InputError as error:
        cause, _, remedy = str(error).partition(". ")
        remedy = remedy or "Check the driver and CUDA_VISIBLE_DEVICES, or use --device cpu."
        raise CheckFailedError(f"{cause.rstrip('.')}.", remedy) from None
    findings.device, findings.cores = parse_device(machine.platform), machine.cores
    findings.stack_form = asked_form() or machine.fastest_form
    findings.hardware = Hardware(
        processor=processor_field("model name"),
        memory_bytes=machine.memory_bytes,
        disk_bytes=disk_room_bytes(Path()),
        card=machine.card if machine.accelerator_ids else None,
        accelerators=len(machine.accelerator_ids),
        accelerator_bytes=machine.accelerator_bytes,
        runs_per_gpu=machine.runs_per_gpu,
        has_launchpad=launchpad_installed(),
        can_isolate_launchpad=launchpad_installed() and not obstacle_to_isolation(machine.platform),
        forced_branches=[branch for branch in Branch if branch.is_taken("cpu")],
        forced_frames_on_device=forced_frames_on_device(),
    )
    return describe_hardware(findings)


def _versions() -> dict[str, str]:
    versions = {"fewframes": __version__, "python": platform.python_version()}
    for package in ("jax", "jaxlib", "ale-py"):
        with suppress(metadata.PackageNotFoundError):  # The checks that need it will say so.
            versions[package] = metadata.version(package)
    return versions
