"""The timings: bare emulators, a stack with nothing to compute, and real stacks. They give the limit and the hours."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from fewframes.config.catalog import Catalog
from fewframes.config.env_spec import builtin_spec
from fewframes.config.errors import InputError
from fewframes.config.limits import MAX_STACK
from fewframes.config.resolve import resolve
from fewframes.config.wording import counted
from fewframes.doctor.findings import CheckFailedError, Findings, Limit, StackRate
from fewframes.host.machine import Machine
from fewframes.runs.study_folder import RunKey
from fewframes.study.estimate import emulator_step_seconds
from fewframes.study.file import load_study
from fewframes.study.packing import STACKED_RUNS_PER_CORE, Packing, pack
from fewframes.study.plan import Shard, make_plan
from fewframes.study.series import Series, resolve_series
from fewframes.study.timing import Pace, Speed, SpeedProbe, measure_paces, study_seconds, typical_probes

GAME = "pong"
_EMULATOR_SECONDS = 3.0
_NEARLY = 0.7  # A rate that reaches this share of a bound is held back by that bound.
_ONE_OF_EACH_HEAD = {"scalar": "dueling", "categorical": "c51", "quantile": "qr-dqn", "implicit": "iqn"}


def idle_series() -> Series:
    catalog = Catalog([Path(__file__).with_name("idle.py")])
    # A small replay and network keep the memory estimate to what the probe will use.
    overrides = {"replay_capacity_steps": "10000", "torso": "small", "hidden_units": "1"}
    return resolve_series("idle", "idle", None, "100k", overrides, {GAME: builtin_spec(GAME)}, catalog)


@contextmanager
def ale_is_needed() -> Iterator[None]:
    """For a block that plays an Atari game, or plans a stack, which asks each ROM for its actions."""
    try:
        yield
    except (BrokenExecutor, ImportError, OSError, RuntimeError) as error:
        raise CheckFailedError(f"ALE did not run. {error}", "Install ale-py again, with its ROMs.") from None


def emulator_rate(cores: int) -> float:
    """The steps a second of one bare emulator on each core."""
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        seconds = pool.map(emulator_step_seconds, [resolve("dqn", GAME)] * cores, [_EMULATOR_SECONDS] * cores)
        return sum(1 / step_seconds for step_seconds in seconds)


def find_limit(emulators: float, feeding: float, training: float) -> Limit:
    if training >= _NEARLY * emulators:
        return "emulators"
    return "feeding" if training >= _NEARLY * feeding else "updates"


class Timings:
    """Each check writes its figures into the findings."""

    def __init__(self, machine: Machine, findings: Findings) -> None:
        self._machine, self._findings = machine, findings

    def check_emulators(self) -> str:
        with ale_is_needed():
            rate = emulator_rate(self._machine.cores)
        self._findings.emulator_steps_per_second = round(rate, 1)
        return f"{rate:,.0f} steps a second of Pong on {counted(self._machine.cores, 'core')}."

    def check_feeding(self) -> str:
        series, size = idle_series(), min(STACKED_RUNS_PER_CORE * self._machine.cores, MAX_STACK)
        packing = self._largest_stack([series], [RunKey("idle", GAME, seed) for seed in range(size)], size)
        rate = self._paces({"idle": SpeedProbe(series, GAME, "training")}, packing)["idle"].steps_per_second
        self._findings.feeding_steps_per_second = total = round(rate * packing.stack_size, 1)
        return f"{total:,.0f} steps a second reach a device that computes nothing, in a stack of {packing.stack_size}."

    def check_stacks(self) -> str:
        findings, study = self._findings, load_study("table1")
        all_series, keys = list(study.series.values()), study.grid.run_keys()
        with ale_is_needed():
            usual = pack(self._machine, all_series, keys, None, None)
        by_series = typical_probes(all_series, keys, GAME, usual)
        probes = {head: by_series[name] for head, name in _ONE_OF_EACH_HEAD.items()}
        paces = self._paces(probes | {"playing": probes["scalar"]._replace(phase="playing")}, usual)
        rates = [(usual, paces["scalar"].steps_per_second)]
        sizes = {2, 4} if usual.stack_size == 1 else {max(2, usual.stack_size // part) for part in (4, 2)}
        for size in sorted(sizes - {usual.stack_size}):
            packing = self._largest_stack(all_series, keys, size)
            probe = typical_probes(all_series, keys, GAME, packing)[_ONE_OF_EACH_HEAD["scalar"]]
            rates.append((packing, self._paces({"scalar": probe}, packing)["scalar"].steps_per_second))
        findings.stacks = [
            StackRate(
                size=packing.stack_size,
                runs_at_a_time=packing.runs_at_a_time,
                steps_per_second=round(rate * packing.runs_at_a_time, 1),
            )
            for packing, rate in sorted(rates, key=lambda pair: pair[0].stack_size)
        ]

        startup_seconds = fmean(pace.startup_seconds for pace in paces.values())
        speeds = {
            series.name: Speed(
                startup_seconds, paces[series.settings.head].steps_per_second, paces["playing"].steps_per_second
            )
            for series in all_series
        }
        with TemporaryDirectory() as empty:
            seconds = study_seconds(make_plan(study, Path(empty), Shard()), speeds, usual)
        findings.table1_stack_size, findings.table1_hours = usual.stack_size, round(seconds / 3600, 1)
        if findings.emulator_steps_per_second and findings.feeding_steps_per_second:
            best = max(stack.steps_per_second for stack in findings.stacks)
            findings.limit = find_limit(findings.emulator_steps_per_second, findings.feeding_steps_per_second, best)
        by_size = (f"{stack.steps_per_second:,.0f} with --stack {stack.size}" for stack in findings.stacks)
        return f"Dueling's steps a second: {', '.join(by_size)}."

    def _largest_stack(self, series: list[Series], keys: list[RunKey], most: int) -> Packing:
        for size in range(most, 1, -1):
            with ale_is_needed(), suppress(InputError):
                return pack(self._machine, series, keys, None, size)
        raise CheckFailedError("Not even a stack of two runs fits.", "Free some memory, or use a larger machine.")

    def _paces(self, probes: dict[str, SpeedProbe], packing: Packing) -> dict[str, Pace]:
        try:
            return measure_paces(probes, packing)
        except InputError as error:
            remedy = (
                "If memory ran out, give `study` a smaller --stack. `--stack 1` gives each run a learner of its own."
            )
            raise CheckFailedError(str(error), remedy) from None
