"""The words before and after a study: its plan, what it will need, and what came of it."""

import shlex
import textwrap
from collections import Counter

from fewframes.config.wording import counted, format_bytes, format_duration
from fewframes.host.footprint import shortage_warning
from fewframes.host.machine import Machine
from fewframes.host.shortages import check_disk, check_memory, disk_room_bytes
from fewframes.runs.record import read_run
from fewframes.study.packing import Packing
from fewframes.study.plan import Plan
from fewframes.study.runner import StudyOutcome
from fewframes.study.timing import Speed, study_seconds


def headline(plan: Plan) -> str:
    grid, shard = plan.study.grid, plan.shard
    noun = "series" if any("@" in name or "+" in name for name in grid.steps_by_series) else "algorithm"
    product = " + ".join(
        f"{counted(len(block.series), noun)} x {counted(len(grid.games), 'game')} x {counted(len(block.seeds), 'seed')}"
        for block in grid.all_blocks()
    )
    share = f"Shard {shard.number}/{shard.total} has {counted(len(plan.keys), 'run')}: " if shard.total > 1 else ""
    notices = "".join(f"{notice}\n" for notice in plan.notices)
    return (
        f"{notices}{plan.study.name}: {product} = {counted(len(grid.run_keys()), 'run')}, in {plan.folder.path}\n"
        f"{share}{len(plan.keys) - len(plan.unfinished):,} finished, {len(plan.unfinished):,} to do."
    )


def describe_packing(machine: Machine, packing: Packing) -> str:
    count = len(machine.accelerator_ids)
    accelerators = f" and {counted(count, 'GPU' if machine.platform == 'gpu' else 'TPU chip')}" if count else ""
    where = f"{packing.runs_at_a_time:,} at a time on {counted(machine.cores, 'core')}{accelerators}"
    if not packing.stacked:
        return f"{where}, not stacked."
    frames = f", with frames on the {'device' if packing.frames_on_device else 'host'}" if count else ""
    return f"{where}, in {counted(len(packing.slots), 'stack')} of {packing.stack_size}{frames}."


def _hours(seconds: float) -> str:
    if seconds >= 360:
        return f"{seconds / 3600:,.{0 if seconds >= 360_000 else 1}f} hours"
    return f"{seconds / 3600:.2f} hours ({format_duration(seconds)})"


def estimate_lines(plan: Plan, machine: Machine, speeds: dict[str, Speed], packing: Packing) -> str:
    total = _hours(study_seconds(plan, speeds, packing))
    if machine.platform != "cpu":
        return f"Time: at least {total}, which the emulators alone need. --measure measures it."
    seconds = {series.name: speeds[series.name].run_seconds(series.settings) for series in plan.unfinished_series()}
    slowest = max(seconds, key=seconds.__getitem__)
    return (
        f"Time: roughly {total}, on a recent processor. An old or shared one may take four times as long; "
        "--measure measures this one.\n"
        f"The longest run, of {slowest}, takes roughly {format_duration(seconds[slowest])}."
    )


def series_table(plan: Plan) -> str:
    to_do = Counter(key.series for key in plan.unfinished)
    rows = [["name", "regime", "runtime", "steps", "to do", "memory", "disk", "kept"]]
    for name, series in plan.study.series.items():
        settings = series.settings
        sizes = map(format_bytes, series.footprint)
        rows.append([name, settings.regime, settings.runtime, f"{settings.steps:,}", f"{to_do[name]:,}", *sizes])
    note = "(for one run: memory and disk at their peak, and disk kept when it has finished)"
    return f"{_columns(rows, '<<<>>>>>')}\n{note}"


def hours_table(plan: Plan, speeds: dict[str, Speed], packing: Packing) -> str:
    rows = [["name", "training steps/s", "playing steps/s", "one run"]]
    for series in plan.unfinished_series():
        speed = speeds[series.name]
        rates = (f"{speed.training_steps_per_second:,.1f}", f"{speed.playing_steps_per_second:,.0f}")
        rows.append([series.name, *rates, format_duration(speed.run_seconds(series.settings))])
    total = _hours(study_seconds(plan, speeds, packing))
    return f"{_columns(rows, '<>>>')}\nTime: about {total}, at {packing.runs_at_a_time:,} at a time."


def _columns(rows: list[list[str]], aligns: str) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{align}{width}}" for cell, align, width in zip(row, aligns, widths, strict=True))
        for row in rows
    )


def needs(plan: Plan, machine: Machine, packing: Packing) -> dict[str, tuple[int, int]]:
    """For each resource, the most bytes that the rest of the plan needs, and the bytes that are free."""
    footprints = {series.name: series.footprint for series in plan.unfinished_series()}
    to_do = Counter(key.series for key in plan.unfinished)
    kept = sum(count * footprints[name].finished_disk_bytes for name, count in to_do.items())
    passing = max(footprint.peak_disk_bytes - footprint.finished_disk_bytes for footprint in footprints.values())
    needed = {
        "memory": (packing.memory_bytes, machine.memory_bytes),
        "accelerator memory": (packing.accelerator_bytes, machine.accelerator_bytes),
        "disk": (kept + packing.runs_at_a_time * passing, _disk_room_bytes(plan)),
    }
    return {resource: sizes for resource, sizes in needed.items() if sizes[0]}


def _disk_room_bytes(plan: Plan) -> int:
    return disk_room_bytes(plan.folder.path, (plan.folder.run(key).path for key in plan.unfinished))


def check_room(plan: Plan, packing: Packing) -> None:
    """Refuses if the runs that go at one time cannot fit. A disk that fills later stops a study, and loses nothing."""
    runs = packing.runs_at_a_time
    who_needs = f"{runs:,} runs at a time need" if runs > 1 else "The largest run needs"
    remedy = "lower --jobs or --stack" if runs > 1 else "keep fewer steps with `replay_capacity_steps` under [set]"
    check_memory(who_needs, packing.memory_bytes, remedy)
    peak_bytes = max(series.footprint.peak_disk_bytes for series in plan.unfinished_series())
    check_disk(who_needs, runs * peak_bytes, _disk_room_bytes(plan), remedy, runs=runs)


def need_lines(plan: Plan, machine: Machine, packing: Packing, *, only_shortages: bool) -> list[str]:
    lines = []
    for what, (needed, free) in needs(plan, machine, packing).items():
        if warning := shortage_warning(what, needed, free):
            lines.append(warning)
        elif not only_shortages:
            lines.append(f"{what.capitalize()}: up to {format_bytes(needed)}, of {format_bytes(free)} free.")
    return lines


def closing(plan: Plan, outcome: StudyOutcome) -> str:
    lines = [f"{outcome.finished:,} of {counted(len(plan.keys), 'run')} finished."]
    if outcome.failures:
        lines[0] += f" {len(outcome.failures):,} failed:"
    for key, reason in outcome.failures.items():
        lines += [f"  {key}", textwrap.indent(reason, "    ")]
        if (log_path := plan.folder.log_path(key)).exists():
            lines.append(f"    Its output is in {log_path}")
    diverged = sum(plan.has_diverged(key, read_run(plan.folder.run(key))) for key in outcome.failures)
    if outcome.finished + diverged < len(plan.keys):
        lines.append("Run the same command again to go on.")
    else:
        lines.append(f"Compare them with: fewframes report {shlex.quote(str(plan.folder.path))} --out report")
    return "\n".join(lines)
