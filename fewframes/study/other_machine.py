"""`study --machine FILE`: a dry run for the machine on which the doctor wrote that file. This one has no part."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fewframes.config.errors import InputError
from fewframes.config.games import GameFamily, game_family
from fewframes.config.runtimes import RUNTIME_TRAITS
from fewframes.config.wording import counted, format_bytes, listed
from fewframes.host.findings import Findings
from fewframes.host.machine import Machine
from fewframes.host.stack_forms import ASKED_VARIABLE
from fewframes.study import summary
from fewframes.study.doctors_speeds import has_several_programs, has_speeds, speed_of, was_timed
from fewframes.study.packing import Packing
from fewframes.study.plan import Plan

NIGHT_HOURS = 12


@contextmanager
def variables_of(findings: Findings) -> Iterator[None]:
    """The variables that bear on a plan have the values that they had there, and not those of this shell."""
    assert findings.hardware
    there = {
        "FEWFRAMES_BRANCHES": " ".join(branch.value for branch in findings.hardware.forced_branches),
        "FEWFRAMES_FRAMES": {None: "", True: "device", False: "host"}[findings.hardware.forced_frames_on_device],
        ASKED_VARIABLE: "",
    }
    here = {name: os.environ.pop(name) for name in there if name in os.environ}
    os.environ.update(there)
    try:
        yield
    finally:
        for name in there:
            del os.environ[name]
        os.environ.update(here)


def machine_for(plan: Plan, findings: Findings, path: Path, device: str | None) -> Machine:
    """Refuses what `study` would refuse there, and a device that the doctor did not look at."""
    assert findings.hardware
    all_series, hardware = plan.unfinished_series(), findings.hardware
    if (asked := device or all_series[0].settings.device) not in ("auto", findings.device):
        raise InputError(
            f"The study asks for the device {asked}, and {path} describes a {findings.device.upper()}. "
            f"Give --device {findings.device}, or a file from `fewframes doctor --device {asked}`."
        )
    for series in all_series:
        can_hide_port = hardware.can_isolate_launchpad or series.settings.isolate == "off"
        if RUNTIME_TRAITS[series.settings.runtime].uses_reverb and not (hardware.has_launchpad and can_hide_port):
            why = "cannot give a private network" if hardware.has_launchpad else "does not have"
            raise InputError(
                f"{series.name} asks for the launchpad runtime, which the machine of {path} {why}. "
                f"Take `runtime` and `actors` out of {plan.study.path}."
            )
    plan.check_precisions(findings.device)
    return findings.machine()


def describe_hardware(findings: Findings) -> str:
    assert findings.hardware
    hardware = findings.hardware
    host = f"{counted(findings.cores, 'core')} of {hardware.processor}, and {format_bytes(hardware.memory_bytes)}"
    learner = f"{hardware.accelerators} x {hardware.card}" if hardware.accelerators else "the CPU"
    rehearsal = ", with an accelerator's branches" if hardware.forced_branches else ""
    return f"{host} of free memory. Learning is on {learner}{rehearsal}."


def in_nights(hours: float) -> str:
    return f"That {'fits' if hours <= NIGHT_HOURS else 'does not fit'} in a night of {NIGHT_HOURS} hours."


def _stacking(size: int) -> str:
    return f"stacks of {size} runs" if size > 1 else "unstacked runs"


def time_lines(plan: Plan, findings: Findings, packing: Packing) -> list[str]:
    lines = []
    if failed := [check.name for check in findings.checks if check.status == "failed"]:
        lines.append(f"Warning: that machine failed the doctor's check of {listed(failed)}.")
    if not has_speeds(findings):
        return [
            *lines,
            "Time: unknown, since the doctor timed no runs there. Run it without --study and --skip stacks.",
        ]
    all_series = plan.at_most().unfinished_series()
    speeds = {series.name: speed_of(series, findings, packing) for series in all_series}
    hours = sum(summary.stage_seconds(plan, speeds, packing)) / 3600
    lines += ["", f"{summary.hours_table(plan, speeds, packing)} {in_nights(hours)}"]
    if derived := [series.name for series in all_series if not was_timed(findings, series.settings)]:
        lines.append(
            f"No run like those of {listed(derived)} was timed there. Their speed is derived from the time or the "
            "arithmetic of their updates, and may be off by several times."
        )
    if not findings.playing_steps_per_second:
        lines.append("Evaluation was not timed there, so it is taken to be as slow as training.")
    if packing.stacked and not findings.mixed_stack and any(map(has_several_programs, all_series)):
        lines.append("Only stacks of one game were timed there. One of several games has more programs, and is slower.")
    if not any(stack.size == packing.stack_size for stack in findings.stacks):
        timed = listed(_stacking(stack.size) for stack in findings.stacks)
        lines.append(
            f"This plan has {_stacking(packing.stack_size)}, which the doctor did not time there. Their speed is "
            f"estimated from that of {timed}."
        )
    is_atari = all(game_family(key.game) is GameFamily.ATARI for key in plan.at_most().unfinished)
    if not is_atari:
        lines.append("Only Atari was timed there. Other games are taken to step as fast, and may be far from that.")
    return lines
