"""The words before and after a study: its plan, what it will need, and what came of it."""

import shlex
import textwrap
from collections import Counter, defaultdict
from dataclasses import replace

from fewframes.config.wording import counted, format_bytes, format_duration, format_rate, listed
from fewframes.dashboard.verdicts import (
    NOT_FIXED_BEFOREHAND,
    decided_sentence,
    stage_sentence,
    untested_sentences,
    verdict_rows,
)
from fewframes.environments import spec_for_estimates
from fewframes.host.cost import training_flops
from fewframes.host.footprint import shortage_warning
from fewframes.host.machine import Machine
from fewframes.host.shortages import check_disk, check_memory, disk_room_bytes
from fewframes.host.stack_forms import ASKED_VARIABLE, usual_form
from fewframes.runs.record import read_run
from fewframes.runs.stored_analysis import StoredAnalysis
from fewframes.runs.study_folder import RunKey
from fewframes.study.forms import form_of_new_run
from fewframes.study.packing import Packing
from fewframes.study.plan import Plan
from fewframes.study.runner import StudyOutcome
from fewframes.study.stacking import can_stack
from fewframes.study.timing import Speed, study_seconds

_USUAL_ACCELERATOR_FLOPS = 1e13  # In a second. It is only an example, and is named as one.


def headline(plan: Plan) -> str:
    grid, shard = plan.grid, plan.shard
    are_algorithms = all(name == series.settings.algorithm for name, series in plan.study.series.items())
    noun = "algorithm" if are_algorithms else "series"
    seeds_by_series: Counter[tuple[str, ...]] = Counter()
    for block in grid.all_blocks():  # Each stage of `looks` is a block, often of the same series.
        seeds_by_series[tuple(block.series)] += len(block.seeds)
    product = " + ".join(
        f"{counted(len(names), noun)} x {counted(len(grid.games), 'game')} x {counted(seeds, 'seed')}"
        for names, seeds in seeds_by_series.items()
    )
    stage = f"{stage_sentence(plan.analysis)} " if plan.analysis and plan.analysis.plan.looks else ""
    share = f"Shard {shard.number}/{shard.total} has {counted(len(plan.keys), 'run')}: " if shard.total > 1 else ""
    return (
        f"{plan.study.name}: {product} = {counted(len(grid.run_keys()), 'run')}, in {plan.folder.path}\n"
        f"{stage}{share}{len(plan.keys) - len(plan.unfinished):,} finished, {len(plan.unfinished):,} to do."
    )


def budget_lines(plan: Plan) -> list[str]:
    """Which budgets of a `steps` list share their runs, and why the others do not."""
    on_the_way, apart = defaultdict(list), defaultdict(list)
    for name, series in plan.study.series.items():
        if budgets := series.settings.budgets_on_the_way:
            on_the_way[listed(f"{steps:,}" for steps in budgets)].append(name)
        if series.why_trained_apart:
            apart[series.why_trained_apart].append(name)
    in_reports = f"Each budget is a series in reports, so they will have {len(plan.study.listed_series):,}."
    return [
        *(f"Scored on the way at {steps} steps: {listed(names)}." for steps, names in on_the_way.items()),
        *(f"Separate runs for {listed(names)}: {why}." for why, names in apart.items()),
        *([in_reports] if on_the_way else []),
    ]


def stage_lines(plan: Plan) -> list[str]:
    """The least and the most that is left to train."""
    if not (plan.analysis and plan.later_stages):
        return []

    def cost(keys: list[RunKey]) -> str:
        steps = sum(plan.study.series[key.series].settings.steps for key in keys)
        return f"{counted(len(keys), 'run')} ({steps:,} steps)"

    looks = plan.analysis.plan.looks
    return [
        f"Looks at {listed(looks)} seeds:",
        f"  At least {cost(plan.unfinished)}, if look {plan.stage} decides every pair.",
        f"  At most {cost(plan.at_most().unfinished)}, if the open pairs last until look {len(looks)}.",
    ]


def look_lines(analysis: StoredAnalysis) -> str:
    rows = verdict_rows(analysis)
    lines = ["", decided_sentence(analysis), *([_columns(rows, "<>><<")] if rows[1:] else [])]
    lines += untested_sentences(analysis)
    if not analysis.is_fixed_beforehand:
        lines.append(NOT_FIXED_BEFOREHAND)
    if open_series := analysis.looks[-1].open_series:
        lines.append(f"More seeds go to {listed(open_series)}.")
    return "\n".join([*lines, ""])


def describe_packing(machine: Machine, packing: Packing) -> str:
    count = len(machine.accelerator_ids)
    accelerators = f" and {counted(count, 'GPU' if machine.platform == 'gpu' else 'TPU chip')}" if count else ""
    where = f"{packing.runs_at_a_time:,} at a time on {counted(machine.cores, 'core')}{accelerators}"
    if not packing.stacked:
        return f"{where}, not stacked."
    frames = f", with frames on the {'device' if packing.frames_on_device else 'host'}" if count else ""
    return f"{where}, in {counted(len(packing.slots), 'stack')} of {packing.stack_size}{frames}."


def form_lines(plan: Plan, packing: Packing) -> list[str]:
    all_series = [series for series in plan.unfinished_series() if packing.stacked and can_stack(series)]
    forms = {form_of_new_run(series.settings, packing) for series in all_series}
    why = f"as {ASKED_VARIABLE} asks" if packing.asked_form else "which the doctor found fastest on this kind of card"
    unusual = forms - {usual_form(packing.slots[0].platform)}
    return [f"New runs are stacked in the form `{form.value}`, {why}." for form in unusual]


def _hours(seconds: float) -> str:
    if seconds >= 360:
        return f"{seconds / 3600:,.{0 if seconds >= 360_000 else 1}f} hours"
    return format_duration(seconds)


def stage_seconds(plan: Plan, speeds: dict[str, Speed], packing: Packing) -> list[float]:
    """A stage starts only when the one before has ended."""
    stages = [plan.unfinished, *plan.later_stages]
    return [study_seconds(replace(plan, unfinished=keys), speeds, packing) for keys in stages]


def _total_hours(plan: Plan, speeds: dict[str, Speed], packing: Packing) -> str:
    """With looks, from the least to the most."""
    seconds = stage_seconds(plan, speeds, packing)
    return f"{_hours(seconds[0])} to {_hours(sum(seconds))}" if plan.later_stages else _hours(seconds[0])


def estimate_lines(plan: Plan, machine: Machine, speeds: dict[str, Speed], packing: Packing) -> str:
    total = _total_hours(plan, speeds, packing)
    if machine.platform != "cpu":
        return f"Time: at least {total}, which the emulators alone need. --measure measures it.{_heaviest_run(plan)}"
    seconds = {name: speed.run_seconds(plan.study.series[name].settings) for name, speed in speeds.items()}
    slowest = max(seconds, key=seconds.__getitem__)
    return (
        f"Time: roughly {total}, on a recent processor. An old or shared one may take four times as long; "
        "--measure measures this one.\n"
        f"The longest run, of {slowest}, takes roughly {format_duration(seconds[slowest])}."
    )


def _heaviest_run(plan: Plan) -> str:
    """Where an accelerator's arithmetic is likely to take longer than the emulators."""
    flops = {
        series.name: training_flops(series.settings, spec_for_estimates(series.settings))
        for series in plan.at_most().unfinished_series()
    }
    heaviest = max(flops, key=flops.__getitem__)
    if (seconds := flops[heaviest] / _USUAL_ACCELERATOR_FLOPS) < 3600:
        return ""
    return (
        f"\nThe updates may take far longer: one run of {heaviest} has {flops[heaviest] / 1e15:,.0f} PFLOP, "
        f"which is {_hours(seconds)} at {_USUAL_ACCELERATOR_FLOPS / 1e12:g} TFLOP/s."
    )


def series_table(plan: Plan) -> str:
    least, most = (Counter(key.series for key in case.unfinished) for case in (plan, plan.at_most()))
    rows = [["name", "regime", "runtime", "steps", "to do", "memory", "disk", "kept"]]
    for name, series in plan.study.series.items():
        settings = series.settings
        sizes = map(format_bytes, series.footprint)
        to_do = f"{least[name]:,}" + (f" to {most[name]:,}" if most[name] > least[name] else "")
        rows.append([name, settings.regime, settings.runtime, f"{settings.steps:,}", to_do, *sizes])
    note = "(for one run: memory and disk at their peak, and disk kept when it has finished)"
    return f"{_columns(rows, '<<<>>>>>')}\n{note}"


def hours_table(plan: Plan, speeds: dict[str, Speed], packing: Packing) -> str:
    rows = [["name", "training steps/s", "playing steps/s", "one run"]]
    for series in plan.at_most().unfinished_series():
        speed = speeds[series.name]
        rates = (format_rate(speed.training_steps_per_second), f"{speed.playing_steps_per_second:,.0f}")
        rows.append([series.name, *rates, format_duration(speed.run_seconds(series.settings))])
    total = _total_hours(plan, speeds, packing)
    return f"{_columns(rows, '<>>>')}\nTime: about {total}, with {counted(packing.runs_at_a_time, 'run')} at a time."


def _columns(rows: list[list[str]], aligns: str) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{align}{width}}" for cell, align, width in zip(row, aligns, widths, strict=True)).rstrip()
        for row in rows
    )


def needs(plan: Plan, machine: Machine, packing: Packing, disk_bytes: int) -> dict[str, tuple[int, int]]:
    """For each resource, the most bytes that the rest of the plan needs, and the bytes that are free."""
    footprints = {series.name: series.footprint for series in plan.unfinished_series()}
    to_do = Counter(key.series for key in plan.unfinished)
    kept = sum(count * footprints[name].finished_disk_bytes for name, count in to_do.items())
    passing = max(footprint.peak_disk_bytes - footprint.finished_disk_bytes for footprint in footprints.values())
    needed = {
        "memory": (packing.memory_bytes, machine.memory_bytes),
        "accelerator memory": (packing.accelerator_bytes, machine.accelerator_bytes),
        "disk": (kept + packing.runs_at_a_time * passing, disk_bytes),
    }
    return {resource: sizes for resource, sizes in needed.items() if sizes[0]}


def disk_room_here(plan: Plan) -> int:
    return disk_room_bytes(plan.folder.path, (plan.folder.run(key).path for key in plan.begun()))


def check_room(plan: Plan, packing: Packing) -> None:
    """Refuses if the runs that go at one time cannot fit. A disk that fills later stops a study, and loses nothing."""
    runs = packing.runs_at_a_time
    who_needs = f"{runs:,} runs at a time need" if runs > 1 else "The largest run needs"
    remedy = "lower --jobs or --stack" if runs > 1 else "keep fewer steps with `replay_capacity_steps` under [set]"
    check_memory(who_needs, packing.memory_bytes, remedy)
    peak_bytes = max(series.footprint.peak_disk_bytes for series in plan.unfinished_series())
    check_disk(who_needs, runs * peak_bytes, disk_room_here(plan), remedy, runs=runs)


def need_lines(plan: Plan, machine: Machine, packing: Packing, disk_bytes: int, *, only_shortages: bool) -> list[str]:
    lines = []
    for what, (needed, free) in needs(plan, machine, packing, disk_bytes).items():
        if warning := shortage_warning(what, needed, free):
            lines.append(warning)
        elif not only_shortages:
            lines.append(f"{what.capitalize()}: up to {format_bytes(needed)}, of {format_bytes(free)} free.")
    return lines


def closing(plan: Plan, outcome: StudyOutcome, now: Plan, *, is_dry_run: bool = False) -> str:
    """`now` is the plan after the runs, and after any look that they made possible."""
    lines = [f"{outcome.finished:,} of {counted(len(plan.keys), 'run')} finished."]
    if outcome.failures:
        lines[0] += f" {len(outcome.failures):,} failed:"
    for key, reason in outcome.failures.items():
        lines += [f"  {key}", textwrap.indent(reason, "    ")]
        if (log_path := plan.folder.log_path(key)).exists():
            lines.append(f"    Its output is in {log_path}")
    diverged = sum(plan.has_diverged(key, read_run(plan.folder.run(key))) for key in outcome.failures)
    analysis = now.analysis
    if analysis and analysis.is_concluded:
        lines.append(look_lines(analysis))
    if is_dry_run and now.is_look_due:
        lines.append("Their verdicts are not worked out yet. To get them, run the study itself, and not a dry run.")
    elif outcome.finished + diverged < len(plan.keys) or now.is_look_due:
        lines.append("Run the same command again to go on.")
    elif analysis and analysis.plan.looks and not analysis.is_concluded:
        lines.append(
            f"Stage {now.stage} still needs {counted(len(now.awaited), 'run')}. A shard does its part of one stage, so "
            "run every shard again, into this folder, until one prints the verdicts. `submit` does that by itself."
        )
    else:
        lines.append(f"Compare them with: fewframes report {shlex.quote(str(plan.folder.path))} --out report")
    return "\n".join(lines)
