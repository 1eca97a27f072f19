"""The timings: bare emulators, a stack with nothing to compute, and real runs. They give the limit and the hours."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from multiprocessing import get_context
from pathlib import Path

from fewframes.config.catalog import Catalog
from fewframes.config.errors import InputError
from fewframes.config.limits import MAX_STACK
from fewframes.config.resolve import resolve
from fewframes.config.wording import counted
from fewframes.doctor.errors import CheckFailedError, CheckSkippedError
from fewframes.doctor.visit import Visit, ale_is_needed
from fewframes.host.findings import Limit, StackRate
from fewframes.runs.study_folder import RunKey
from fewframes.study.doctors_speeds import AGENT_BY_HEAD, GAME, speed_of
from fewframes.study.estimate import emulator_step_seconds
from fewframes.study.packing import STACKED_RUNS_PER_CORE, Packing, pack
from fewframes.study.plan import Shard, make_plan
from fewframes.study.series import Series, resolve_series
from fewframes.study.slots import make_slots
from fewframes.study.timing import WATCH_SECONDS, Pace, SpeedProbe, measure_paces, study_seconds, typical_probes

_EMULATOR_SECONDS, _BRIEF_SECONDS = 3.0, 0.5
_NEARLY = 0.7  # A rate that reaches this share of a bound is held back by that bound.


def idle_series() -> Series:
    catalog = Catalog([Path(__file__).with_name("idle.py")])
    # A small replay and network keep the memory estimate to what the probe will use.
    overrides = {"replay_capacity_steps": "10000", "torso": "small", "hidden_units": "1"}
    return resolve_series("idle", "idle", None, "100k", overrides, [GAME], catalog)


def emulator_rate(cores: int, watch_seconds: float = _EMULATOR_SECONDS) -> float:
    """The steps a second of one bare emulator on each core."""
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        seconds = pool.map(emulator_step_seconds, [resolve("dqn", GAME)] * cores, [watch_seconds] * cores)
        return sum(1 / step_seconds for step_seconds in seconds)


def find_limit(emulators: float, feeding: float, training: float) -> Limit:
    if training >= _NEARLY * emulators:
        return "emulators"
    return "feeding" if training >= _NEARLY * feeding else "updates"


class Timings:
    """Each figure goes into the findings as soon as it is known, and makes Table 1's hours more exact."""

    def __init__(self, visit: Visit) -> None:
        self._visit, self._findings = visit, visit.findings

    def check_emulators(self) -> str:
        cores = self._visit.machine.cores
        with ale_is_needed():
            rate = emulator_rate(cores, _BRIEF_SECONDS if self._visit.is_brief else _EMULATOR_SECONDS)
        self._findings.emulator_steps_per_second = _rounded(rate)
        return f"{rate:,.0f} steps a second of Pong on {counted(cores, 'core')}."

    def check_stacks(self) -> str:
        findings, usual = self._findings, self._visit.packing()
        findings.table1_stack_size, dueling = usual.stack_size, self._probe("scalar")
        for name, pace in self._paces({"scalar": dueling, "playing": dueling._replace(phase="playing")}, usual):
            rate = _rounded(pace.steps_per_second * usual.runs_at_a_time)
            if name == "playing":
                findings.playing_steps_per_second = rate
            else:
                findings.steps_per_second_by_head[name] = rate
                self._note_stack(usual, pace)
        how = f"in a stack of {usual.stack_size}" if usual.stacked else f"with {usual.runs_at_a_time} at a time"
        return (
            f"On Pong, Dueling trains {findings.steps_per_second_by_head['scalar']:,.0f} steps a second and evaluates "
            f"{findings.playing_steps_per_second:,.0f}, {how}."
        )

    def check_single(self) -> str:
        if not any(stack.size == 1 for stack in self._findings.stacks):
            self._time_dueling(Packing(make_slots(self._visit.machine, 1)))
        rate = self._findings.stacks[0].steps_per_second / self._findings.stacks[0].runs_at_a_time
        return f"One run of Dueling, with a learner of its own, trains {rate:,.1f} steps a second."

    def check_feeding(self) -> str:
        series, size = idle_series(), min(STACKED_RUNS_PER_CORE * self._visit.machine.cores, MAX_STACK)
        packing = self._largest_stack([series], [RunKey("idle", GAME, seed) for seed in range(size)], size)
        for _, pace in self._paces({"idle": SpeedProbe(series, GAME, "training")}, packing):
            self._findings.feeding_steps_per_second = total = _rounded(pace.steps_per_second * packing.stack_size)
        return f"{total:,.0f} steps a second reach a device that computes nothing, in a stack of {packing.stack_size}."

    def check_mixed_stack(self) -> str:
        """Games with other numbers of actions need a program each, which takes long to compile."""
        study, usual = self._visit.study, self._visit.packing()
        if not usual.stacked:
            raise CheckSkippedError("A study does not stack its runs on this machine by default.")
        if not self._findings.usual_stack:
            raise CheckSkippedError("It builds on a stack that `stacks` has timed.")
        probes = typical_probes(list(study.series.values()), study.grid.run_keys(), GAME, usual)
        probe = probes[AGENT_BY_HEAD["scalar"]]
        for _, pace in self._paces({"mixed": probe}, usual):
            self._findings.mixed_stack = mixed = _stack_rate(usual, pace)
        games = counted(len({game for _, game in probe.stack}), "game")
        return f"A typical stack of Table 1, with {games}, trains {mixed.steps_per_second:,.0f} steps a second."

    def check_more_stacks(self) -> str:
        """The other heads, the slowest first, and other sizes of stack."""
        findings, study, usual = self._findings, self._visit.study, self._visit.packing()
        if not findings.usual_stack:
            raise CheckSkippedError("It builds on `stacks`.")
        probes = {head: self._probe(head) for head in AGENT_BY_HEAD if head != "scalar"}
        for head, pace in self._paces(probes, usual):
            findings.steps_per_second_by_head[head] = _rounded(pace.steps_per_second * usual.runs_at_a_time)
        sizes = {2, 4} if usual.stack_size == 1 else {max(2, usual.stack_size // part) for part in (4, 2)}
        for size in sorted(sizes - {usual.stack_size}, reverse=True):
            self._time_dueling(self._largest_stack(list(study.series.values()), study.grid.run_keys(), size))
        by_head = (f"{findings.steps_per_second_by_head[head]:,.0f} for {AGENT_BY_HEAD[head]}" for head in probes)
        by_size = (f"{stack.steps_per_second:,.0f} with --stack {stack.size}" for stack in findings.stacks)
        return f"Steps a second: {', '.join(by_head)}. Dueling's: {', '.join(by_size)}."

    def _probe(self, head: str) -> SpeedProbe:
        """All on Pong, so that a stack has one program to compile."""
        return SpeedProbe(self._visit.study.series[AGENT_BY_HEAD[head]], GAME, "training")

    def _time_dueling(self, packing: Packing) -> None:
        for _, pace in self._paces({"scalar": self._probe("scalar")}, packing):
            self._note_stack(packing, pace)

    def _note_stack(self, packing: Packing, pace: Pace) -> None:
        stacks = [*self._findings.stacks, _stack_rate(packing, pace)]
        self._findings.stacks = sorted(stacks, key=lambda stack: stack.size)

    def _largest_stack(self, series: list[Series], keys: list[RunKey], most: int) -> Packing:
        for size in range(most, 1, -1):
            with ale_is_needed(), suppress(InputError):
                return pack(self._visit.machine, series, keys, None, size)
        raise CheckFailedError("Not even a stack of two runs fits.", "Free some memory, or use a larger machine.")

    def _paces(self, probes: dict[str, SpeedProbe], packing: Packing) -> Iterator[tuple[str, Pace]]:
        """What the caller notes of each is saved before the next comes."""
        watch_seconds = _BRIEF_SECONDS if self._visit.is_brief else WATCH_SECONDS
        try:
            with closing(measure_paces(probes, packing, self._visit.scratch, watch_seconds)) as paces:
                for named_pace in paces:
                    yield named_pace
                    self._conclude()
        except InputError as error:
            remedy = (
                "If memory ran out, give `study` a smaller --stack. `--stack 1` gives each run a learner of its own."
            )
            raise CheckFailedError(str(error), remedy) from error

    def _conclude(self) -> None:
        visit, findings = self._visit, self._findings
        if findings.usual_stack:
            packing, plan = visit.packing(), make_plan(visit.study, visit.scratch / "no-runs", Shard())
            speeds = {name: speed_of(series, findings, packing) for name, series in visit.study.series.items()}
            findings.table1_hours = round(study_seconds(plan, speeds, packing) / 3600, 1)
        if findings.usual_stack and findings.emulator_steps_per_second and findings.feeding_steps_per_second:
            best = max(stack.steps_per_second for stack in findings.stacks)
            findings.limit = find_limit(findings.emulator_steps_per_second, findings.feeding_steps_per_second, best)
        visit.save()


def _stack_rate(packing: Packing, pace: Pace) -> StackRate:
    return StackRate(
        size=packing.stack_size,
        runs_at_a_time=packing.runs_at_a_time,
        steps_per_second=_rounded(pace.steps_per_second * packing.runs_at_a_time),
        startup_seconds=round(pace.startup_seconds, 1),
    )


def _rounded(rate: float) -> float:
    return float(f"{rate:.5g}")
