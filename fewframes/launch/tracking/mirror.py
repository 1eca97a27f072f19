"""One run's record in Weights & Biases: its settings, its curves and its final score."""

import hashlib
from typing import Any

import wandb
from filelock import FileLock, Timeout

from fewframes.config.games import folder_name
from fewframes.runs.files import read_json, write_json
from fewframes.runs.folder import RunFolder
from fewframes.runs.record import RunReader, RunRecord
from fewframes.runs.run_config import RunConfig
from fewframes.runs.tensorboard import plotted_values
from fewframes.runs.verdict import TROUBLE, WORKING


class RunMirror:
    def __init__(self, folder: RunFolder, project: str) -> None:
        self._folder, self._project, self._reader = folder, project, RunReader(folder)
        # The last step that was logged of each kind of row, by project. A resumed run goes on from there.
        self._sent_path = folder.path / "wandb" / "sent.json"
        self._lock = FileLock(folder.path / "wandb" / ".lock")
        self._run: wandb.Run | None = None
        self._run_id: str | None = None
        self._is_complete = False

    def update(self, is_last: bool) -> bool:
        """Logs the new rows. The record is open only while the run works, since a study has many.

        Returns whether there were any.
        """
        if self._is_complete or not (record := self._reader.read()).config:
            return False
        if self._run and record.config.run_id != self._run_id:  # Another run has taken the path.
            self._run.finish(exit_code=1)
            self._run = None
        self._run_id = record.config.run_id
        try:
            self._lock.acquire(blocking=False)
        except Timeout:  # Another study in the same folder is sending it.
            return False
        try:
            by_project = read_json(self._sent_path) if self._sent_path.exists() else {}
            has_news = self._send(record, record.config, by_project.setdefault(self._project, {}))
            if self._run and (is_last or record.verdict.condition not in WORKING):
                self._run.summary["condition"] = record.verdict.condition
                self._run.finish(exit_code=int(record.verdict.condition in TROUBLE))
                self._run = None
            if has_news:  # After `finish`, which waits for the upload, so that a final score is never lost.
                write_json(self._sent_path, by_project)
        finally:
            self._lock.release()
        self._is_complete = record.final is not None
        return has_news

    def _send(self, record: RunRecord, config: RunConfig, sent: dict[str, int]) -> bool:
        # The final row waits until the run counts as finished, so that the final score goes with it.
        evaluations = [row for row in self._folder.evaluation_rows() if record.final or not row["final"]]
        new = [
            (kind, row)
            for kind, rows in (("train", self._folder.training_rows()), ("evaluation", evaluations))
            for row in rows
            if row["step"] > sent.get(kind, -1)
        ]
        if not new:
            return False
        run = self._run = self._run or self._open(config)
        for kind, row in sorted(new, key=lambda pair: pair[1]["step"]):
            run.log({"step": row["step"]} | plotted_values(kind, row))
            sent[kind] = row["step"]
        if final := record.final:
            run.summary.update({"final_score": final.mean_return, "final_human_normalized": final.human_normalized})
        return True

    def _open(self, config: RunConfig) -> wandb.Run:
        settings, (entity, _, project) = config.settings, self._project.rpartition("/")
        series_id = hashlib.sha256(config.series_key.encode()).hexdigest()[:6]
        described: dict[str, Any] = settings.flat() | {"series": config.label}
        run = wandb.init(
            entity=entity or None,
            project=project,
            id=config.run_id,
            resume="allow",
            reinit="create_new",
            name=f"{config.label} {settings.game} seed {settings.seed}",
            group=f"{config.label[:120]}-{series_id}",
            job_type=folder_name(settings.game)[:64],
            config=described,
            dir=self._folder.path,
            # This process's output, code and load say nothing about the run's.
            settings=wandb.Settings(console="off", disable_git=True, x_disable_meta=True, x_disable_stats=True),
        )
        run.define_metric("*", step_metric="step")  # The client's own step could not go back for a late evaluation.
        return run
