"""`fewframes.train`: checks all that can be checked, then starts or resumes one run and sees it to its end."""

import logging
import math
import reprlib
import signal
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from fewframes.config.catalog import Catalog, list_plugin_paths
from fewframes.config.errors import InputError, RunFailedError
from fewframes.config.names import check_variant
from fewframes.config.resolve import merge_choices
from fewframes.launch.callback import EvaluationCallback, OnEvaluation
from fewframes.launch.continuing import make_continuation
from fewframes.launch.display import Display, describe_score
from fewframes.launch.resolving import Request, make_request
from fewframes.launch.starting import describe_kept_values, is_finished, started_run
from fewframes.launch.supervision.stop import StopRequest
from fewframes.launch.supervision.supervisor import POLL_SECONDS, STATUS_SECONDS, supervise
from fewframes.launch.supervision.watch import Ending
from fewframes.launch.tracking.tracker import Tracker
from fewframes.runs.folder import RunFolder
from fewframes.runs.record import read_run


class RunStoppedError(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(signal_number).name}.")
        self.signal_number = signal_number


@dataclass(frozen=True)
class RunResult:
    """A run's final score. One that `on_evaluation` stopped is not `finished`, and its `mean_return` is NaN."""

    path: Path
    steps: int
    updates: int
    mean_return: float
    human_normalized: float | None
    params_sha256: str | None
    finished: bool = True


def train(
    algorithm: str | None = None,
    game: str | None = None,
    *,
    regime: str | None = None,
    seed: int | None = None,
    steps: int | None = None,
    actors: int | None = None,
    runtime: str | None = None,
    device: str | None = None,
    isolate: str | None = None,
    out: str | PathLike[str] | None = None,
    plugins: Iterable[str | PathLike[str]] = (),
    set: Mapping[str, Any] | None = None,
    variant: str | None = None,
    quiet: bool = False,
    continue_from: str | PathLike[str] | None = None,
    on_evaluation: OnEvaluation | None = None,
    wandb: str | None = None,
    **settings: Any,
) -> RunResult:
    """Trains or resumes one run, as `fewframes train` does. Settings go in `set`, or as keywords: `n_step=3`.

    `on_evaluation` is called with each new row of evaluation.jsonl. If it returns True or raises, the run saves a
    checkpoint and stops, and the exception is then raised again.

    The work is done in other processes, so the caller's JAX, threads, signal handlers and network are untouched.
    Raises InputError before anything starts, RunFailedError if the run fails, and KeyboardInterrupt once an
    interrupted run has saved its checkpoint.
    """
    flags = {"seed": seed, "steps": steps, "actors": actors, "runtime": runtime, "device": device, "isolate": isolate}
    plugins = list_plugin_paths(plugins)
    later: dict[str, Any] = {"continue_from": continue_from, "on_evaluation": on_evaluation, "wandb": wandb}
    if algorithm and plugins and any(value is not None for value in later.values()):
        # A plugin's option that has one of these names was there first.
        options = {name for row in Catalog(plugins).lineage(algorithm) for name in row.options}
        settings |= {name: later.pop(name) for name in options & later.keys()}
    given = merge_choices(set or {}, flags | settings)
    request = request_for(algorithm, game, regime, out, plugins, given, variant, later.get("continue_from"))
    return execute(
        request, StopRequest(), quiet=quiet, on_evaluation=later.get("on_evaluation"), wandb=later.get("wandb")
    )


def request_for(
    algorithm: str | None,
    game: str | None,
    regime: str | None,
    out: str | PathLike[str] | None,
    plugins: Iterable[str | PathLike[str]],
    given: Mapping[str, Any],
    variant: str | None,
    continue_from: str | PathLike[str] | None,
) -> Request:
    variant = str(variant) if isinstance(variant, Real) else variant  # As when a script names it after a swept value.
    check_variant(variant)
    if continue_from is not None:
        return make_continuation(continue_from, algorithm, game, regime, out, plugins, given, variant)
    if algorithm is None or game is None:
        raise InputError("Name an algorithm and a game, as in `fewframes train dueling pong`.")
    return make_request(algorithm, game, regime, out, plugins, given, {}, variant)


def execute(
    request: Request,
    stop: StopRequest,
    *,
    quiet: bool = False,
    on_evaluation: OnEvaluation | None = None,
    wandb: str | None = None,
) -> RunResult:
    if on_evaluation is not None and not callable(on_evaluation):
        raise InputError(f"on_evaluation takes a function of one row, not {on_evaluation!r}.")
    if not isinstance(wandb, str | None):
        raise InputError(f"wandb takes the name of a project, not {reprlib.repr(wandb)}.")
    callback, tracker = EvaluationCallback(on_evaluation, stop), Tracker(wandb)
    with closing(Display(request.settings, quiet=quiet)) as display, ExitStack() as tracking:
        has_finished = is_finished(request)
        if quiet and any(request.settings.role(key).splits_series for key in request.kept):
            # The score will be of other settings than the call alone suggests, which no caller may miss.
            logging.getLogger("fewframes").warning("%s: %s", request.folder.path, *describe_kept_values(request))
        if has_finished:
            for line in (f"{request.folder.path} is already finished.", *describe_kept_values(request)):
                display.say(line)
            tracking.enter_context(tracker.following([request.folder], display.say))
            return report_outcome(request.folder, None, display)
        with started_run(request, display, on_evaluation=callback) as watch:
            tracking.enter_context(tracker.following([request.folder], display.say))
            if watch is None:
                return report_outcome(request.folder, None, display)
            # A callback should hear of a score soon, so that little is trained after it says to stop.
            outcome = supervise(watch, stop, POLL_SECONDS if on_evaluation else STATUS_SECONDS)
            display.close()
            if (path := watch.held.path) != request.folder.path:
                display.say(f"The run's folder has moved to {path}. From now on, give that as --out.")
            try:
                result = replace(report_outcome(watch.held.folder, outcome, display), path=path)
            except RunStoppedError:
                if not stop.by or stop.at_once:
                    raise
                status = outcome.status
                result = RunResult(path, status.steps, status.updates, math.nan, None, None, finished=False)
        if callback.error:
            raise callback.error
        return result


def report_outcome(folder: RunFolder, outcome: Ending | None, display: Display) -> RunResult:
    """Shows the final score, or raises for a run that failed or was stopped."""
    if outcome:
        _raise_unless_finished(outcome, folder, display)
    record = read_run(folder)
    record.refuse_if_damaged()
    assert record.final and record.config
    steps, updates = record.config.settings.steps, record.config.settings.total_updates
    row = next(row for row in folder.evaluation_rows() if row["step"] == steps)
    display.say(f"Final score after {steps:,} steps and {updates:,} updates: {describe_score(row)}")
    params_sha256 = record.status.params_sha256 if record.status else None
    return RunResult(
        folder.path, steps, updates, record.final.mean_return, record.final.human_normalized, params_sha256
    )


def _raise_unless_finished(outcome: Ending, folder: RunFolder, display: Display) -> None:
    status = outcome.status
    if status.state == "finished":
        return
    if outcome.folder_is_lost:
        saved = ""
    elif folder.policy_path.exists():
        saved = "Training is complete; the same command resumes the evaluation."
    elif status.checkpoint_step is None:
        saved = "There is no checkpoint yet; the same command starts again."
    else:
        saved = f"The same command resumes from the checkpoint of step {status.checkpoint_step:,}."
    if status.state == "failed":
        raise RunFailedError("\n".join(filter(None, [status.reason, outcome.log_tail, saved])))
    display.say(f"{status.reason} {saved}")
    raise RunStoppedError(outcome.signal_number)
