"""All that `fewframes doctor` does around its checks: keep its file up to date, and put the findings into words."""

import math
import os
import sys
import textwrap
from pathlib import Path
from typing import IO

from fewframes.config.catalog import expand_home
from fewframes.config.errors import InputError, unknown
from fewframes.config.names import printable_lines
from fewframes.config.wording import counted, listed
from fewframes.doctor.check_names import SKIPPABLE
from fewframes.doctor.examination import examine, is_fault
from fewframes.doctor.time_limit import last_resort
from fewframes.host.branches import Branch, forced_frames_on_device
from fewframes.host.devices import parse_device
from fewframes.host.findings import Check, Findings, is_written_by_doctor
from fewframes.host.stack_forms import asked_form, card_folder
from fewframes.runs.files import nearest_existing, replacing
from fewframes.study.file import load_study
from fewframes.study.other_machine import in_nights

_MINUTES, _MINUTES_FOR_A_STUDY = 9, 50  # A cloud's VM waits an hour for the second.
_ADVICE = {
    "emulators": "the emulators. More cores would help, and a faster accelerator would not",
    "feeding": "the host's work beside the emulators. Faster cores would help, or several stacks with --jobs",
    "updates": "the updates. An accelerator, or a faster one, would help",
}
_WORTH_MENTIONING = 1.15


def call_doctor(
    device: str,
    skipped: list[str],
    study_file: str | None,
    out: Path | None,
    minutes: float | None,
    *,
    as_json: bool,
    is_brief: bool,
) -> int:
    """Returns the exit status."""
    for name in skipped:
        if name not in SKIPPABLE:
            raise unknown("check", name, SKIPPABLE)
    if minutes is not None and math.isnan(minutes):
        raise InputError("--minutes takes a number, not nan.")
    asked_form(), forced_frames_on_device(), Branch.VMAP.is_taken("cpu")  # A mistyped variable fails no check.
    wanted, study = parse_device(device), None if study_file is None else load_study(study_file)
    seconds = 60 * (minutes or (_MINUTES_FOR_A_STUDY if study else _MINUTES))
    recorder = _Recorder(out and _checked_destination(expand_home(out)), sys.stderr if as_json else sys.stdout)
    with last_resort(seconds):
        findings = examine(wanted, skipped, seconds, recorder.record, study, is_brief=is_brief)
    print(findings.model_dump_json(indent=2) if as_json else f"\n{conclusion(findings, recorder.written)}")
    return 0 if findings.ok and (recorder.written or not out) else 1


def _checked_destination(path: Path) -> Path:
    """Asked now, since the checks may be the only ones that this machine will get."""
    try:
        if path.is_dir():
            raise InputError(f"--out takes a file, and {path} is a folder. Name one in it, such as doctor.json.")
        if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or is_written_by_doctor(path))):
            raise InputError(f"{path} exists, and the doctor did not write it. Give another --out.")
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}.") from None
    if not ((folder := nearest_existing(path.parent)).is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write to {path}, since {folder} is not a folder that you may write in.")
    return path


class _Recorder:
    """Writes the whole file after each finding, so that a kill loses nothing, and prints each check as it ends."""

    def __init__(self, out: Path | None, progress: IO[str]) -> None:
        self._out, self._progress, self._checks_printed, self._has_warned = out, progress, 0, False
        self.written: Path | None = None

    def record(self, findings: Findings) -> None:
        if path := self._out or _usual_path(findings):
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as file:
                    file.write(findings.model_dump_json(indent=2).encode() + b"\n")
                self.written = path
            except OSError as error:
                if not self._has_warned:
                    print(f"Warning: cannot write to {path}: {error.strerror}.", file=sys.stderr)
                self.written, self._has_warned = None, True
        for check in findings.checks[self._checks_printed :]:
            print(describe_check(check), file=self._progress, flush=True)
        self._checks_printed = len(findings.checks)


def _usual_path(findings: Findings) -> Path | None:
    hardware = findings.hardware
    return card_folder(hardware.card or hardware.processor) / "doctor.json" if hardware else None


def describe_check(check: Check) -> str:
    status = check.status.upper() if is_fault(check) else check.status
    first, later = f"{check.name:<15}{status:<12}", " " * 27
    paragraphs = [(first, check.detail), *([(later, f"Remedy: {check.remedy}")] if check.remedy else [])]
    return "\n".join(
        textwrap.fill(
            printable_lines(text), 120, initial_indent=indent, subsequent_indent=later, break_on_hyphens=False
        )
        for indent, text in paragraphs
    )


def conclusion(findings: Findings, path: Path | None) -> str:
    failed = [check.name for check in findings.checks if check.status == "failed"]
    lines = [f"{counted(len(failed), 'check')} failed: {', '.join(failed)}."] if failed else []
    unfinished = [check for check in findings.checks if check.status == "unfinished"]
    if needed := [check.name for check in unfinished if is_fault(check)]:
        lines.append(
            f"{counted(len(needed), 'check')} did not end in time, so this machine has not passed: "
            f"{', '.join(needed)}. Give more --minutes."
        )
    lines = lines or ["No check failed."]
    if optional := [check.name for check in unfinished if not is_fault(check)]:
        lines.append(f"Time ran out for {listed(optional)}. That is no fault: it only leaves the hours less exact.")
    if findings.limit:
        lines.append(f"The limit here is {_ADVICE[findings.limit]}.")
    if (usual := findings.usual_stack) and (hours := findings.table1_hours) is not None:
        best = max(findings.stacks, key=lambda stack: stack.steps_per_second)
        if best.steps_per_second > _WORTH_MENTIONING * usual.steps_per_second:
            lines.append(f"--stack {best.size} trained faster than the default, which is {usual.size} here.")
        rough_hours = float(f"{hours:.2g}")
        lines.append(f"`fewframes study table1` would take about {rough_hours:,g} hours. {in_nights(hours)}")
    if path:
        lines.append(f"The findings are in {path}")
    if path and findings.hardware:
        lines.append(
            "With a copy of that file, `fewframes study table1 --machine FILE` plans for this machine anywhere."
        )
    return "\n".join(lines)
