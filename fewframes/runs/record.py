"""The one reader of a run's records, shared by `train`, `study`, `tail` and `report` so that they always agree."""

from dataclasses import dataclass

from fewframes.config.errors import InputError
from fewframes.runs.checkpoints import saved_steps
from fewframes.runs.evaluations import Evaluation, parse_evaluations
from fewframes.runs.files import Cached, read_rows
from fewframes.runs.folder import RunFolder
from fewframes.runs.run_config import RunConfig
from fewframes.runs.status import Status
from fewframes.runs.verdict import Cause, Verdict, judge


@dataclass(frozen=True)
class RunRecord:
    """A run at one moment. `config` is None if the run has not begun, or if that file is damaged."""

    folder: RunFolder
    config: RunConfig | None
    status: Status | None
    evaluations: list[Evaluation]
    verdict: Verdict

    @property
    def final(self) -> Evaluation | None:
        """The run's score. Only a finished run has one."""
        return self.evaluations[-1] if self.verdict.condition == "finished" else None

    @property
    def has_saved_nothing(self) -> bool:
        """Whether the run ended before its first checkpoint, so that another may take its folder and lose nothing."""
        status, folder = self.status, self.folder
        if self.verdict.condition not in ("waiting", "stopped", "died", "failed"):
            return False
        has_final_score = any(evaluation.final for evaluation in self.evaluations)
        has_saved = saved_steps(folder) or folder.policy_path.exists() or has_final_score
        return not has_saved and (status is None or status.checkpoint_step is None)

    def refuse_if_damaged(self) -> None:
        if self.verdict.condition == "damaged":
            raise InputError(f"The run in {self.folder.path} is damaged. {self.verdict.reason}")


class RunReader:
    """Reads a run again and again, opening only the files that have changed."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._config = Cached(self._read_config, folder.config_path)
        self._status = Cached(folder.status, folder.status_path)
        self._evaluations = Cached(self._read_evaluations, folder.evaluation_path, folder.config_path)

    def read(self) -> RunRecord:
        # The status is written last, so it is read first: `finished` then implies that the final row is there.
        status, config, evaluations = self._status.get(), self._config.get(), self._evaluations.get()
        if isinstance(config, Verdict):
            return RunRecord(self._folder, None, status, [], config)
        if config is None:
            lost = Verdict("damaged", Cause.BAD_CONFIG, "It has scores but no config.json.")
            return RunRecord(self._folder, None, status, [], Verdict("waiting") if evaluations is None else lost)
        if isinstance(evaluations, Verdict):
            return RunRecord(self._folder, config, status, [], evaluations)
        evaluations = evaluations or []
        has_final_score = any(evaluation.final for evaluation in evaluations)
        verdict = judge(status, has_final_score, config.settings.stall_timeout_seconds)
        return RunRecord(self._folder, config, status, evaluations, verdict)

    def _read_config(self) -> RunConfig | Verdict:
        try:
            return self._folder.run_config()
        except InputError as error:
            return Verdict("damaged", Cause.BAD_CONFIG, str(error))

    def _read_evaluations(self) -> list[Evaluation] | Verdict:
        config = self._config.get()
        if not isinstance(config, RunConfig):
            return []
        try:
            return parse_evaluations(read_rows(self._folder.evaluation_path), config.settings)
        except (ValueError, PermissionError, IsADirectoryError) as error:
            return Verdict("damaged", Cause.BAD_EVALUATIONS, str(error))


def read_run(folder: RunFolder) -> RunRecord:
    return RunReader(folder).read()
