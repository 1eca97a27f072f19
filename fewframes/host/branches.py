"""Every choice that is made one way on a CPU and another way on an accelerator.

FEWFRAMES_BRANCHES makes a CPU take the accelerator's side of the choices that it names, or of `all`. A run's processes
inherit it. Sharding needs no switch: XLA_FLAGS=--xla_force_host_platform_device_count=4 gives a CPU four devices.
"""

import os
from enum import Enum

from fewframes.config.errors import InputError, unknown


class Branch(Enum):
    """What an accelerator does. The comments say why a CPU does not."""

    DONATION = "donation"  # An update reuses its state's memory. XLA's CPU loops then lose their vector instructions.
    VMAP = "vmap"  # A stack computes its runs side by side. On a CPU, grouped convolutions cost more than a loop.
    KERNELS = "kernels"  # Networks use the plain kernels. A CPU has faster arrangements of its own.
    DISPATCH = "dispatch"  # Several updates share one call to the device. On a CPU a call is cheap.
    FRAMES = "frames"  # The replay's frames go on the device if they fit. A CPU would only copy them.
    STACKING = "stacking"  # `--stack auto` stacks. One run to a core is faster on a CPU.
    DETERMINISTIC = "deterministic"  # `deterministic=true` sets XLA's flag. A CPU and a TPU repeat without it.

    def is_taken(self, platform: str) -> bool:
        """`platform` is `cpu`, `gpu` or `tpu`."""
        is_usual = platform == "gpu" if self is Branch.DETERMINISTIC else platform != "cpu"
        return is_usual or self in _forced_branches()


def _forced_branches() -> set[Branch]:
    by_name = {branch.value: {branch} for branch in Branch} | {"all": set(Branch)}
    names = os.environ.get("FEWFRAMES_BRANCHES", "").replace(",", " ").split()
    for name in names:
        if name not in by_name:
            raise unknown("entry of FEWFRAMES_BRANCHES", name, by_name)
    return {branch for name in names for branch in by_name[name]}


def forced_frames_on_device() -> bool | None:
    """What FEWFRAMES_FRAMES asks for, or None where the frames go wherever they fit."""
    if (place := os.environ.get("FEWFRAMES_FRAMES", "")) not in ("", "device", "host"):
        raise InputError(f"FEWFRAMES_FRAMES is `device` or `host`, not {place!r}.")
    return place == "device" if place else None
