"""python -m benchmarks [NAME]... [--device cpu|gpu|tpu] [--against CHECKOUT] [--PEER-python PATH]"""

import argparse
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.gaps import FILE_VARIABLE, print_gaps
from fewframes.host.devices import JAX_PLATFORM, choose_platform, gpu_names
from fewframes.host.machine import processor_field, usable_cores
from fewframes.host.xla import jax_defaults

NAMES = (
    "interfaces",
    "agents",
    "updates",
    "model_based_updates",
    "atari_step",
    "dopamine",
    "minatar",
    "rejax",
    "loaded_policy",
    "evaluation",
    "runtimes",
    "start_up",
    "launchpad_step",
    "feeding",
    "stacks",
    "stack_memory",
    "stacked_updates",
    "replay",
    "reverb",
    "memory",
    "model_based_memory",
    "diagnostics",
    "reports",
    "report_scaling",
    "study_scaling",
    "study_designs",
    "lightzero",
)
PEERS = ("dopamine", "rejax", "lightzero")

parser = argparse.ArgumentParser(
    prog="python -m benchmarks",
    description="Prints medians and ratios within one run. If any of the chosen benchmarks has a target, a last table "
    "shows each such figure beside it, worst gap first.",
)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
parser.add_argument("--device", default="auto", choices=["auto", "cpu", "gpu", "tpu"])
for peer in PEERS:
    parser.add_argument(f"--{peer}-python", help=f"the Python of an environment made from benchmarks/{peer}.txt")
parser.add_argument("--against", type=lambda path: Path(path).resolve(), help="another checkout, to take turns with")
parser.add_argument("--in-this-process", help=argparse.SUPPRESS)
options = parser.parse_args()
if unknown := set(options.names) - set(NAMES):
    parser.error(f"there is no benchmark {unknown.pop()!r}; choose from {', '.join(NAMES)}")

if options.in_this_process:
    import_module(f"benchmarks.{options.in_this_process}").run(options)
    sys.exit()

device = choose_platform(options.device)
print(f"{processor_field('model name')}, {usable_cores()} cores, learner on {device}", *gpu_names())
with tempfile.NamedTemporaryFile() as gaps:
    # A process each: the allocator's settings must precede its start, and a TPU serves one process at a time.
    variables = jax_defaults() | dict(os.environ) | {"JAX_PLATFORMS": JAX_PLATFORM[device], FILE_VARIABLE: gaps.name}
    command = [sys.executable, "-m", "benchmarks", *sys.argv[1:], f"--device={device}"]
    statuses = []
    for name in options.names or NAMES:
        print(f"\n## {name}", flush=True)
        statuses.append(subprocess.call([*command, f"--in-this-process={name}"], env=variables))
    print_gaps(Path(gaps.name))
sys.exit(any(statuses))
