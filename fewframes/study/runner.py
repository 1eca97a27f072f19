"""The study runner: keeps every slot busy until the plan is done or a signal arrives."""

import signal
import subprocess
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NoReturn

from filelock import BaseFileLock, FileLock, Timeout

from fewframes.config.errors import InputError, RunFailedError
from fewframes.config.wording import format_duration, format_score
from fewframes.host.polling import poll_intervals
from fewframes.host.signals import SAME_KEYPRESS_SECONDS, signals_to_handle
from fewframes.host.stack_forms import StackForm
from fewframes.runs.folder import RunFolder
from fewframes.runs.holding import HeldFolder
from fewframes.runs.outcome import RunOutcome
from fewframes.runs.record import read_run
from fewframes.runs.study_folder import RunKey, StudyFolder
from fewframes.study.forms import form_of_run
from fewframes.study.packing import Packing
from fewframes.study.plan import Plan
from fewframes.study.process import Assignment, RunProcess, changed_plugin, start_runs
from fewframes.study.slots import Slot
from fewframes.study.stack_sizes import StackSizes
from fewframes.study.stacking import Stacker, can_stack

_POLL_SECONDS = 0.1
_RECHECK_SECONDS = 1.0
_USE_STORED = "--stored-plugins goes on with the study's own copy."
_NOT_RETRIED = "It is not tried again, since that would favour its agent. It counts at random play's score."


@dataclass
class StudyOutcome:
    finished: int
    failures: dict[RunKey, str] = field(default_factory=dict)
    stop_signal: int | None = None

    @property
    def exit_status(self) -> int:
        return 128 + self.stop_signal if self.stop_signal else int(bool(self.failures))


@contextmanager
def caught_signals(numbers: Iterable[int] = ()) -> Iterator[list[int]]:
    """A list that collects those signals, or else the stop signals, as they arrive."""
    received: list[int] = []
    numbers = numbers or signals_to_handle()
    previous = {number: signal.signal(number, lambda arrived, _: received.append(arrived)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Runner:
    def __init__(
        self,
        plan: Plan,
        records: HeldFolder,
        packing: Packing,
        retries: int,
        say: Callable[[str], None],
        already_said: Iterable[str] = (),
    ) -> None:
        self._records = records
        self._plan, self._folder, self._retries, self._say = plan, plan.folder, retries, say
        self._packing, self._free_slots = packing, deque(packing.slots)
        self._stacker, self._stack_sizes = Stacker(plan.study.series.values()), StackSizes(packing.stack_size)
        self._busy_slots: dict[subprocess.Popen[bytes], Slot] = {}
        self._queue = deque(plan.unfinished)
        self._active: dict[RunProcess, BaseFileLock] = {}
        self._busy_elsewhere: list[RunKey] = []
        self._ever_busy: set[RunKey] = set()
        self._warnings = set(already_said)
        self._recheck_at_seconds = 0.0
        self._attempts: Counter[RunKey] = Counter()
        self._outcome = StudyOutcome(finished=len(plan.keys) - len(plan.unfinished))

    def run(self) -> StudyOutcome:
        """Raises RunFailedError if the study's folder leaves its path."""
        intervals = poll_intervals()
        with caught_signals() as signals, caught_signals([signal.SIGTSTP]) as pauses:
            try:
                while not signals and (self._queue or self._busy_slots or self._busy_elsewhere):
                    self._recheck()
                    while self._queue and self._free_slots and not signals and self._is_in_place():
                        self._fill_slot()
                    time.sleep(next(intervals))
                    if pauses:
                        pauses.clear()
                        self._pause()
                    if not self._is_in_place():
                        self._give_up_folder()
                    if not signals:
                        self._collect()
            finally:
                self._outcome.stop_signal = signals[0] if signals else None
                self._stop(signals)
        return self._outcome

    def _pause(self) -> None:
        """Ctrl-Z. Each run pauses while its supervisor is suspended."""
        self._signal_all(signal.SIGSTOP)
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        if self._is_in_place():
            self._signal_all(signal.SIGCONT)

    def _signal_all(self, number: int) -> None:
        for process in self._busy_slots:
            process.send_signal(number)

    def _is_in_place(self) -> bool:
        return self._records.find() == self._folder.records

    def _give_up_folder(self) -> NoReturn:
        """Ends the runs without looking at the old path, which may be another study's by now."""
        records = self._records.find()
        moved = StudyFolder(records.parent) if records else None
        for run in self._active:
            # One that has not yet taken its folder would make it anew at the old path.
            has_folder = moved and _is_live(moved.run(run.key))
            run.process.send_signal(signal.SIGTERM if has_folder else signal.SIGKILL)
        self._signal_all(signal.SIGCONT)
        while self._busy_slots:
            self._busy_slots.popitem()[0].wait()
        self._active.clear()
        if moved:
            raise RunFailedError(f"The study's folder has moved to {moved.path}. Give that as --out to resume it.")
        raise RunFailedError(f"The study's folder {self._folder.path} was deleted or replaced. Its runs have ended.")

    def _recheck(self) -> None:
        """Tries again the runs that others had, and passes on each of the runs' warnings once."""
        if time.monotonic() >= self._recheck_at_seconds:
            for warning in [line for run in self._active for line in run.warnings()]:
                if warning not in self._warnings:
                    self._warnings.add(warning)
                    self._say(warning)
            self._queue.extendleft(reversed(self._busy_elsewhere))
            self._busy_elsewhere.clear()
            self._recheck_at_seconds = time.monotonic() + _RECHECK_SECONDS

    def _fill_slot(self) -> None:
        """Starts the next run, with as many others as its stack takes."""
        all_series, first = self._plan.study.series, self._queue.popleft()
        if not (claim := self._claim(first)):
            return
        claims, form = {first: claim}, None
        if stacked := self._packing.stacked and can_stack(all_series[first.series]):
            form = self._form_of(first)
            for key in self._stacker.mates(first, self._queue):
                if len(claims) == self._stack_sizes.of(first):
                    break
                if self._form_of(key) is not form:
                    continue
                self._queue.remove(key)
                if claim := self._claim(key):
                    claims[key] = claim
        self._stack_sizes.note_start(claims)
        folder = self._folder
        assignments = [Assignment(all_series[key.series], key, folder.run(key), folder.log_path(key)) for key in claims]
        begun = {key: read_run(folder.run(key)) for key in claims if folder.run(key).config_path.exists()}
        from_zero = {key for key, record in begun.items() if record.has_saved_nothing}
        try:
            runs = start_runs(assignments, self._free_slots[0], self._packing.frames_on_device, stacked, form)
        except OSError as error:
            for key, claim in claims.items():
                self._fail(key, f"It could not be started: {error}")
                claim.release()
            return
        self._busy_slots[runs[0].process] = self._free_slots.popleft()
        for run in runs:
            self._active[run] = claims[run.key]
            details = [f"in a stack of {len(runs)}"] if stacked else []
            if run.key in from_zero:
                details.append("from step 0, since it had no checkpoint")
            self._report("resumed" if run.key in begun else "started", run.key, ", ".join(details))

    def _form_of(self, key: RunKey) -> StackForm:
        return form_of_run(self._folder.run(key), self._plan.study.series[key.series].settings, self._packing)

    def _claim(self, key: RunKey) -> BaseFileLock | None:
        """The right to start the run, unless another study or a `train` has it. If that dies, this takes over."""
        run, series = self._folder.run(key), self._plan.study.series[key.series]
        claim = FileLock(self._folder.claim_path(key))
        try:
            claim.acquire(blocking=False)
            record = read_run(run)
            if _is_live(run):
                self._leave_to_other(key)
            elif record.config and record.final:
                self._plan.check_finished_run(key, record.config)
                self._finish(key, "by another process")
            elif self._plan.has_diverged(key, record):
                self._fail(key, f"{record.verdict.reason}\n{_NOT_RETRIED}")
            elif plugin := changed_plugin(series, key.game):
                self._fail(key, f"The plugin {plugin} has changed since the study started. {_USE_STORED}")
            else:
                self._folder.failure_path(key).unlink(missing_ok=True)
                return claim
        except Timeout:
            self._leave_to_other(key)
        except InputError as error:
            self._fail(key, str(error))
        except OSError as error:
            self._fail(key, f"It could not be started: {error}")
        claim.release()
        return None

    def _leave_to_other(self, key: RunKey) -> None:
        self._busy_elsewhere.append(key)
        if key not in self._ever_busy:
            self._ever_busy.add(key)
            self._report("in use", key, "another process has it")

    def _collect(self, stopping: bool = False) -> None:
        gone = [process for process in self._busy_slots if process.poll() is not None]
        for ended in list(self._active):
            if outcome := ended.outcome():
                self._settle(ended, outcome, stopping)
                self._active.pop(ended).release()
        self._free_slots += map(self._busy_slots.pop, gone)

    def _settle(self, ended: RunProcess, outcome: RunOutcome, stopping: bool) -> None:
        """Counts the run as finished or failed, or queues it again."""
        key, record = ended.key, read_run(ended.run)
        if outcome.kind == "finished" and record.config and record.final:
            duration = format_duration(time.monotonic() - ended.started_seconds)
            try:
                self._plan.check_finished_run(key, record.config)  # Its folder may have been exchanged.
                self._finish(key, f"score {format_score(record.final.mean_return)}, in {duration}")
            except InputError as error:
                self._fail(key, str(error))
        elif self._plan.has_diverged(key, record):
            self._fail(key, f"{record.verdict.reason}\n{_NOT_RETRIED}")
        elif stopping:
            self._report("stopped", key, _stopping_point(ended, outcome))
        elif outcome.kind == "refused" and _is_live(ended.run):
            self._leave_to_other(key)
        elif self._stack_sizes.shrink_after(key, outcome.kind):
            self._report("retrying", key, f"memory ran out, so its stacks now hold {self._stack_sizes.of(key)}")
            self._queue.appendleft(key)
        else:
            reason = "Its folder was moved away while it ran." if outcome.kind == "finished" else outcome.detail
            self._attempts[key] += 1
            if outcome.kind != "refused" and self._attempts[key] <= self._retries:
                self._report("retrying", key, reason)
                self._queue.appendleft(key)
            else:
                self._fail(key, reason)

    def _stop(self, signals: list[int]) -> None:
        if self._active:
            self._say("Stopping: each run saves a checkpoint. Ctrl-C again ends them at once.")
        self._signal_all(signal.SIGTERM)
        heed_from_seconds = time.monotonic() + SAME_KEYPRESS_SECONDS
        while self._busy_slots:
            if time.monotonic() < heed_from_seconds:
                signals.clear()
            if signal.SIGINT in signals:
                self._signal_all(signal.SIGKILL)
            time.sleep(_POLL_SECONDS)
            self._collect(stopping=True)

    def _finish(self, key: RunKey, detail: str) -> None:
        self._outcome.finished += 1
        self._report("finished", key, detail)

    def _fail(self, key: RunKey, reason: str) -> None:
        self._outcome.failures[key] = reason
        with suppress(OSError):  # A full disk may be the very reason.
            self._folder.record_failure(key, reason)
        self._report("FAILED", key, reason)

    def _report(self, event: str, key: RunKey, detail: str = "") -> None:
        total = str(len(self._plan.keys))
        line = f"{time.strftime('%H:%M:%S')} [{self._outcome.finished:>{len(total)}}/{total}] {event:<8} {key}"
        self._say(f"{line}: {detail.splitlines()[0]}" if detail else line)


def _is_live(run: RunFolder) -> bool:
    status = run.status()
    return status is not None and status.is_live()


def _stopping_point(ended: RunProcess, outcome: RunOutcome) -> str:
    status = ended.run.status()
    if ended.run.policy_path.exists():
        saved = "only its evaluation is left"
    elif status and status.checkpoint_step:
        saved = f"checkpoint at step {status.checkpoint_step:,}"
    else:
        saved = "no checkpoint yet"
    was_ended_at_once = (ended.process.returncode or 0) < 0
    return saved if outcome.kind in ("stopped", "finished") or was_ended_at_once else f"{saved}. {outcome.detail}"
