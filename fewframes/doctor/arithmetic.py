"""The checks of the device's arithmetic: that it agrees with the CPU's, and that it repeats."""

import json
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, cast

import numpy as np

from fewframes.config.settings import Device
from fewframes.doctor.findings import CheckFailedError
from fewframes.doctor.speed import ale_is_needed
from fewframes.doctor.update_cases import Case, Cases, update_cases
from fewframes.host.branches import Branch
from fewframes.host.devices import JAX_PLATFORM
from fewframes.host.machine import Machine
from fewframes.host.own_python import python_module
from fewframes.host.xla import jax_defaults, xla_flags
from fewframes.study.file import Study, load_study
from fewframes.study.packing import Packing, pack

Measured = dict[str, dict[str, Any]]  # By series, and then by `alone` or `stacked`.

# An accelerator rounds the operands of its products to about three digits. A wrong kernel is out by far more.
_TOLERANCE = {"cpu": 1e-3, "gpu": 0.05, "tpu": 0.05}
_SMALLEST_SCALE = 1e-3  # A loss nearer to zero than this is compared by its difference.
_MOST_SECONDS = 1200
_REFERENCE_VARIABLES = {"FEWFRAMES_BRANCHES": Branch.KERNELS.value, "FEWFRAMES_FRAMES": "host"}
_REMEDY_BY_PLATFORM = {
    "cpu": "Install fewframes again with its pinned versions, and unset XLA_FLAGS.",
    "gpu": "Check the driver with nvidia-smi, unset LD_LIBRARY_PATH and XLA_FLAGS, and install the `cuda` extra again.",
    "tpu": "End any other process that holds the TPU, and install the `tpu` extra again.",
}


def run_real_updates(platform: str, cases: Cases, changes: Mapping[str, str]) -> Measured:
    """Runs them in a process of their own, since this one must leave the device free."""
    command, inherited = python_module("fewframes.doctor.updates_process")
    variables = jax_defaults() | inherited | dict(changes)
    variables |= {
        "JAX_PLATFORMS": JAX_PLATFORM[platform],
        "XLA_FLAGS": xla_flags(cases.cases[0].settings.deterministic, platform),
        # A cached program would hide what this machine's compiler does, and whether it does the same twice.
        "JAX_ENABLE_COMPILATION_CACHE": "false",
    }
    try:
        done = subprocess.run(
            command, input=cases.model_dump_json(), capture_output=True, text=True, env=variables, timeout=_MOST_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise CheckFailedError(
            f"The updates did not end in {_MOST_SECONDS} s.", _REMEDY_BY_PLATFORM[platform]
        ) from None
    if done.returncode:  # Native code ended it.
        last_line = done.stderr.strip().rpartition("\n")[2]
        answer: dict[str, Any] = {"error": f"Exit status {done.returncode}. {last_line}".strip()}
    else:
        answer = json.loads(done.stdout.splitlines()[-1])
    if "error" in answer:
        problem = f"The updates failed on the {platform}. {answer['error']}"
        raise CheckFailedError(problem, _REMEDY_BY_PLATFORM[platform])
    return answer["measured"]


class Arithmetic:
    """Checks the agents of a study, or else Table 1's, with the kernels, rings and stacks that it would have here."""

    def __init__(self, platform: str, study: Study | None = None) -> None:
        self._platform, self._study = platform, study
        self._repeatable: Measured = {}  # The results so far that another process should repeat bit for bit.

    @cached_property
    def _plan(self) -> tuple[Packing, list[Case]]:
        study, machine = self._study or load_study("table1"), Machine.here(cast(Device, self._platform))
        with ale_is_needed():
            packing = pack(machine, list(study.series.values()), study.grid.run_keys(), None, None)
            return packing, update_cases(study, machine, packing)

    def check_updates(self) -> str:
        _, cases = self._plan
        with ThreadPoolExecutor(1) as pool:
            plain = Cases(cases=[_with_deterministic(case, False) for case in cases], is_reference=True)
            on_the_cpu = pool.submit(run_real_updates, "cpu", plain, _REFERENCE_VARIABLES)
            measured, reference = self._on_the_device(cases), on_the_cpu.result()
        self._repeatable = {case.name: measured[case.name] for case in cases if case == self._made_repeatable(case)}
        errors = {
            f"{name}, {way}": _largest_error(result["numbers"], reference[name]["alone"]["numbers"])
            for name, ways in measured.items()
            for way, result in ways.items()
        }
        if wrong := [
            f"{name}: {error:.2g}" for name, error in errors.items() if not error <= _TOLERANCE[self._platform]
        ]:
            raise CheckFailedError(
                f"Losses or gradients differ from the plain ones on the CPU by these shares. {'; '.join(wrong)}.",
                f"Train nothing here yet. {_REMEDY_BY_PLATFORM[self._platform]}",
            )
        return (
            f"Alone and stacked, the updates of {', '.join(measured)} are within {max(errors.values()):.0e} of the "
            "plain ones on the CPU."
        )

    def check_repeatability(self) -> str:
        cases = list(map(self._made_repeatable, self._plan[1]))
        first = self._repeatable | self._on_the_device([case for case in cases if case.name not in self._repeatable])
        second = self._on_the_device(cases)
        if differing := [name for name in first if first[name] != second[name]]:
            raise CheckFailedError(
                f"The same updates gave other bits the second time, for {', '.join(differing)}.",
                "Unset XLA_FLAGS. If it persists, suspect the hardware, and use another machine.",
            )
        condition = ", with deterministic=true" if Branch.DETERMINISTIC.is_taken(self._platform) else ""
        return f"A second process compiled the updates anew and gave the same bits{condition}."

    def _made_repeatable(self, case: Case) -> Case:
        return _with_deterministic(case, True) if Branch.DETERMINISTIC.is_taken(self._platform) else case

    def _on_the_device(self, cases: list[Case]) -> Measured:
        packing, _ = self._plan
        measured: Measured = {}
        for deterministic in (False, True):  # XLA's flag holds for a whole process.
            if alike := [case for case in cases if case.settings.deterministic == deterministic]:
                variables = packing.slots[0].environment if packing.stacked else {}
                measured |= run_real_updates(self._platform, Cases(cases=alike), variables)
        return measured


def _with_deterministic(case: Case, deterministic: bool) -> Case:
    return case.model_copy(update={"settings": case.settings.model_copy(update={"deterministic": deterministic})})


def _largest_error(numbers: list[float], expected: list[float]) -> float:
    return np.max(np.abs(np.subtract(numbers, expected)) / np.maximum(np.abs(expected), _SMALLEST_SCALE))
