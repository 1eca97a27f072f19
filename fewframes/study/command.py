"""All that `fewframes study` and `run_study` do: plan a study, say what it needs, and run it."""

import os
import shlex
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from fewframes.config.catalog import expand_home
from fewframes.config.errors import InputError
from fewframes.config.names import printable_lines
from fewframes.config.settings import Device
from fewframes.config.warnings import warning_line
from fewframes.host.devices import parse_device
from fewframes.host.findings import Findings, read_findings
from fewframes.host.machine import Machine
from fewframes.launch.tracking.tracker import Tracker
from fewframes.study import other_machine, summary
from fewframes.study.copying import copy_study
from fewframes.study.estimate import estimate_speeds
from fewframes.study.file import load_study, study_of_text
from fewframes.study.lone_shard import check_can_work_alone
from fewframes.study.looking import take_due_looks
from fewframes.study.packing import Packing, pack, parse_stack, with_steady_cores
from fewframes.study.plan import Plan, Shard, make_plan
from fewframes.study.reserving import reserved
from fewframes.study.runner import Runner, StudyOutcome
from fewframes.study.stored_plugins import are_stored
from fewframes.study.timing import measure_speeds


@dataclass(frozen=True)
class StudySpec:
    """A study as it was asked for. The fields are the options of `fewframes study`."""

    file: str
    out: Path | None
    jobs: int | None
    stack: str
    shard: str
    device: str | None
    retries: int
    wandb: str | None
    dry_run: bool = False
    measure: bool = False
    copy_to: Path | None = None
    stored_plugins: bool = False
    machine: Path | None = None


def carry_out(spec: StudySpec) -> int:
    """Returns the exit status. It handles the stop signals, so it needs a process of its own."""
    device = None if spec.device is None else parse_device(spec.device)
    stack_size = parse_stack(spec.stack)
    if spec.machine and (spec.measure or spec.copy_to):
        other = "--measure times this one" if spec.measure else "--copy-to plans nothing"
        raise InputError(f"--machine plans for another machine, and {other}. Give one of the two.")
    findings = read_findings(expand_home(spec.machine)) if spec.machine else None
    study, tracker = load_study(spec.file, spec.out, stored_plugins=spec.stored_plugins), Tracker(spec.wandb)
    if spec.copy_to:
        check_can_work_alone(study, Shard.parse(spec.shard))
        print(copy_study(study, expand_home(spec.copy_to)))
        return 0
    plan = make_plan(study, spec.out, Shard.parse(spec.shard)).with_plugins_tried()
    call = _Call(spec, device, stack_size, tracker)
    if spec.dry_run or spec.measure or findings:
        call.describe(plan, findings)
        return 0
    return call.run(plan)


@dataclass(frozen=True)
class _Call:
    spec: StudySpec
    device: Device | None
    stack_size: int | None
    tracker: Tracker
    said: set[str] = field(default_factory=set)  # The notes and warnings, which every stage would repeat.

    def describe(self, plan: Plan, findings: Findings | None) -> None:
        """A dry run, here or on the machine of the findings. Memory and disk are for the most that it may need."""
        most = plan.at_most()
        for line in plan.notices:
            say(line)
        if not most.unfinished:
            closing = summary.closing(plan, StudyOutcome(finished=len(plan.keys)), plan, is_dry_run=True)
            say(f"{summary.headline(plan)}\n{closing}")
            return
        if findings:
            self._describe_there(plan, findings)
            return
        machine, packing, notes = self._fit(most)
        _say_needs(plan, machine, packing, notes, summary.disk_room_here(most))
        estimates = estimate_speeds(most, machine, packing)
        if self.spec.measure:
            say("\nMeasuring each series, for about half a minute...")
            say(summary.hours_table(plan, measure_speeds(most, packing, estimates), packing))
        else:
            say(summary.estimate_lines(plan, machine, estimates, packing))

    def _describe_there(self, plan: Plan, findings: Findings) -> None:
        assert self.spec.machine and findings.hardware
        most = plan.at_most()
        with other_machine.variables_of(findings):
            machine = other_machine.machine_for(most, findings, self.spec.machine, self.device)
            packing, notes = self._pack(most, machine), most.check_environments()
            say(f"For the machine of {self.spec.machine}: {other_machine.describe_hardware(findings)}")
            _say_needs(plan, machine, packing, notes, findings.hardware.disk_bytes)
            for line in other_machine.time_lines(plan, findings, packing):
                say(line)

    def run(self, plan: Plan) -> int:
        """A shard does one stage only, since the next depends on the other shards' runs."""
        plan = take_due_looks(plan, say)
        for line in plan.notices:
            say(line)
        while True:
            with ExitStack() as resources:
                stage, outcome = self._run_stage(plan, resources)
                plan = stage.again() if stage.analysis else stage
                if not outcome.stop_signal:
                    plan = take_due_looks(plan, say)
                if plan.stage == stage.stage or plan.shard.total > 1 or outcome.stop_signal:
                    say(summary.closing(stage, outcome, plan))
                    return outcome.exit_status

    def _run_stage(self, plan: Plan, resources: ExitStack) -> tuple[Plan, StudyOutcome]:
        folders = [plan.folder.run(key) for key in plan.keys] if self.spec.wandb else []
        if not plan.unfinished:
            resources.enter_context(self.tracker.following(folders, say))
            say(summary.headline(plan))
            return plan, StudyOutcome(finished=len(plan.keys))
        machine, packing, notes = self._fit(plan)
        records = resources.enter_context(reserved(plan))
        if self.spec.stored_plugins and not are_stored(plan.folder, plan.study.plugins):
            # The folder has only now got its copies. From here on, the user may edit the originals.
            study = study_of_text(plan.study.path, plan.study.text, plan.folder.path, stored_plugins=True)
            plan = replace(plan, study=study).again().with_plugins_tried()
        say(f"{summary.headline(plan)} {summary.describe_packing(machine, packing)}")
        follow = f"Follow it with: fewframes tail {shlex.quote(str(plan.folder.path))}"
        shortages = summary.need_lines(plan, machine, packing, summary.disk_room_here(plan), only_shortages=True)
        for line in (*notes, *summary.form_lines(plan, packing), *shortages, follow):
            if line not in self.said:
                self.said.add(line)
                say(line)
        resources.enter_context(self.tracker.following(folders, say))
        # Each run repeats the warnings about its settings, without its series' name.
        known = {*self.said, *map(warning_line, plan.series_by_warning())}
        return plan, Runner(plan, records, packing, self.spec.retries, say, already_said=known).run()

    def _fit(self, plan: Plan) -> tuple[Machine, Packing, list[str]]:
        """Fits the runs to this machine, or refuses. The lines are what to say of their games and settings."""
        plan.check_runtimes()
        machine = Machine.here(self.device or plan.unfinished_series()[0].settings.device)
        plan.check_platform(machine.platform)
        packing = self._pack(plan, machine)
        if not self.spec.dry_run:
            summary.check_room(plan, packing)
        return machine, packing, plan.check_environments()

    def _pack(self, plan: Plan, machine: Machine) -> Packing:
        packing = pack(machine, plan.unfinished_series(), plan.unfinished, self.spec.jobs, self.stack_size)
        if not plan.analysis:
            return packing
        return with_steady_cores(packing, machine, list(plan.study.series.values()), len(plan.keys), self.spec.jobs)


def _say_needs(plan: Plan, machine: Machine, packing: Packing, notes: list[str], disk_bytes: int) -> None:
    most = plan.at_most()
    say(f"{summary.headline(plan)} {summary.describe_packing(machine, packing)}")
    say(f"\n{summary.series_table(plan)}\n")
    forms = summary.form_lines(most, packing)
    needs = summary.need_lines(most, machine, packing, disk_bytes, only_shortages=False)
    for line in (*summary.budget_lines(plan), *summary.stage_lines(plan), *notes, *forms, *needs):
        say(line)


def say(text: str) -> None:
    try:
        print(printable_lines(text), flush=True)
    except OSError:  # A closed pipe or terminal, or a full disk, is no reason to drop the runs.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
