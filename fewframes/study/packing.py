"""Packing a study onto a machine: whether its runs are stacked, how many to a stack, and where their frames go."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from fewframes.config.errors import InputError
from fewframes.config.limits import MAX_STACK
from fewframes.config.wording import format_bytes
from fewframes.environments import exact_spec
from fewframes.host.branches import forced_frames_on_device
from fewframes.host.footprint import StackedFootprint, stack_memory
from fewframes.host.machine import Machine
from fewframes.runs.study_folder import RunKey
from fewframes.study.series import Series
from fewframes.study.slots import (
    USABLE_MEMORY_SHARE,
    Slot,
    accelerators_per_stack,
    default_jobs,
    make_slots,
    memory_alone,
)

# Half of a stack waits for the device, and the other half should keep every core busy.
STACKED_RUNS_PER_CORE = 4


@dataclass(frozen=True)
class Packing:
    """How a study's runs share the machine. The bytes are those of all slots, and of the fullest accelerator."""

    slots: list[Slot]
    stack_size: int = 1
    frames_on_device: bool = True
    memory_bytes: int = 0
    accelerator_bytes: int = 0
    stacked: bool = False  # Even a run that is left over then gets a stack, since alone it would round otherwise.

    @property
    def runs_at_a_time(self) -> int:
        return len(self.slots) * self.stack_size


def parse_stack(text: str) -> int | None:
    """The size that --stack asks for, or None for `auto`."""
    if (word := text.strip().lower()) == "auto":
        return None
    if not (word.isascii() and word.isdigit() and len(word) < 9 and 1 <= int(word) <= MAX_STACK):
        raise InputError(f"--stack takes `auto`, or a number of runs from 1 to {MAX_STACK}, not {text!r}.")
    return int(word)


def can_stack(series: Series) -> bool:
    return series.settings.runtime == "embedded"


def largest_stacked_footprint(series: list[Series]) -> StackedFootprint:
    return StackedFootprint(*map(max, zip(*(one.stacked_footprint for one in series), strict=True)))


def check_can_stack(series: list[Series], stack: int | None) -> None:
    if stack and stack > 1 and not any(map(can_stack, series)):
        raise InputError(
            "A stack is made of embedded runs, and this study asks for the launchpad runtime. "
            "Leave out --stack, or take `runtime` and `actors` out of the file."
        )


def pack(machine: Machine, series: list[Series], runs: int, jobs: int | None, stack: int | None) -> Packing:
    """`jobs` counts runs, except beside a stack of a given size, where it counts stacks."""
    check_can_stack(series, stack)
    if stack is None and machine.platform != "cpu" and all(map(can_stack, series)):
        # On a CPU, one run to a core is faster than a stack.
        wanted = min(jobs or STACKED_RUNS_PER_CORE * machine.cores, runs, MAX_STACK)
        if wanted > 1 and (packing := _choose_stack(machine, series, wanted)):
            return packing
    elif stack and stack > 1:
        size = min(stack, runs)
        return _check_stack(machine, series, min(jobs or 1, math.ceil(runs / size)), size)
    slots = make_slots(machine, min(jobs or default_jobs(machine, series), runs))
    return Packing(slots, memory_bytes=len(slots) * memory_alone(series, machine.platform))


def _stacked(machine: Machine, series: list[Series], jobs: int, size: int, frames_on_device: bool) -> Packing:
    devices = accelerators_per_stack(machine, jobs)
    run = largest_stacked_footprint([one for one in series if can_stack(one)])
    host, device = stack_memory(run, size, machine.platform, devices, frames_on_device)
    stacks_per_accelerator = math.ceil(jobs / max(len(machine.accelerator_ids), 1))
    return Packing([], size, frames_on_device, jobs * host, stacks_per_accelerator * device, stacked=True)


def _fitting(machine: Machine, series: list[Series], jobs: int, most: int, on_device: bool) -> Iterator[Packing]:
    """The stacks that fit, the largest first."""
    if forced_frames_on_device() in (None, on_device):
        for size in range(most, min(most - 1, 1), -1):
            packing = _stacked(machine, series, jobs, size, on_device)
            if (
                packing.memory_bytes <= USABLE_MEMORY_SHARE * machine.memory_bytes
                and packing.accelerator_bytes <= USABLE_MEMORY_SHARE * machine.accelerator_bytes
            ):
                yield replace(packing, slots=make_slots(machine, jobs, stacked=True))


def _choose_stack(machine: Machine, series: list[Series], wanted: int) -> Packing | None:
    """Frames on the device are worth a smaller stack, while that still has a run for each core."""
    on_device, on_host = (next(_fitting(machine, series, 1, wanted, place), None) for place in (True, False))
    if on_device and on_device.stack_size >= min(machine.cores, on_host.stack_size if on_host else 0):
        return on_device
    return on_host


def _check_stack(machine: Machine, series: list[Series], jobs: int, size: int) -> Packing:
    largest = [one for place in (True, False) if (one := next(_fitting(machine, series, jobs, size, place), None))]
    if fits := [one for one in largest if one.stack_size == size]:
        return fits[0]
    needs = _stacked(machine, series, jobs, size, bool(forced_frames_on_device()))
    what, needed, free = "memory", needs.memory_bytes, machine.memory_bytes
    if needs.accelerator_bytes > USABLE_MEMORY_SHARE * machine.accelerator_bytes:
        what, needed, free = "the accelerator's memory", needs.accelerator_bytes, machine.accelerator_bytes
    stacks = f"A stack of {size} runs needs" if jobs == 1 else f"{jobs} stacks of {size} runs need"
    raise InputError(
        f"{stacks} about {format_bytes(needed)} of {what}, and {format_bytes(free)} is free, of which a tenth is "
        f"kept spare. The most that fits is --stack {max((one.stack_size for one in largest), default=1)}."
    )


def stack_mates(first: RunKey, queue: deque[RunKey], series: Mapping[str, Series]) -> list[RunKey]:
    """The queued runs that could share a stack with `first`. Those that could share its program come first."""

    def shape(key: RunKey) -> Any:
        return exact_spec(series[key.series].by_game[key.game].settings)

    def modules(one: Series) -> set[tuple[str, str]]:
        return {module for _, code in one.by_game.values() for plugin in code.plugins for module in plugin.modules}

    ours = series[first.series]
    # A process asks XLA for repeatable kernels or does not, and has one module of each name.
    places = {
        name: place
        for place, (name, one) in enumerate(series.items())
        if can_stack(one)
        and one.settings.deterministic == ours.settings.deterministic
        and modules(one) <= modules(ours)
    }
    like_shapes = {game for game in ours.by_game if shape(first._replace(game=game)) == shape(first)}

    def distance(key: RunKey) -> tuple[bool, bool, int, bool]:
        other_budget = series[key.series].settings.steps != ours.settings.steps
        return other_budget, key.series != first.series, places[key.series], key.game not in like_shapes

    return sorted((key for key in queue if key.series in places), key=distance)
