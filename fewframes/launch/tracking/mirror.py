"""One run's record in Weights & Biases: its settings, its curves and its final score."""

import hashlib
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import wandb
from filelock import FileLock, Timeout

from fewframes.config.games import folder_name
from fewframes.launch.tracking.history import extend_history
from fewframes.runs.files import read_rows, write_rows
from fewframes.runs.folder import RunFolder
from fewframes.runs.record import RunReader, RunRecord
from fewframes.runs.run_config import RunConfig
from fewframes.runs.verdict import TROUBLE, WORKING

OFFLINE = "offline"


class RowsMissingError(Exception):
    pass


class RunMirror:
    """`destination` is OFFLINE, or names a server. Rows that have reached one say nothing about another."""

    def __init__(self, folder: RunFolder, project: str, destination: str) -> None:
        self._folder, self._project, self._destination, self._reader = folder, project, destination, RunReader(folder)
        self._files = folder.path / "wandb"
        self._lock = FileLock(self._files / ".lock")  # Held for as long as a session is open.
        self._session: wandb.Run | None = None
        self._id = ""
        self._rows_logged = 0
        self._is_complete = False

    @property
    def is_open(self) -> bool:
        return self._session is not None

    def update(self, is_last: bool) -> bool:
        """Logs the new rows, and returns whether it got any further. After an error it can be called again.

        A session is open only while the run works, since a study has many.
        """
        if self._is_complete or not (record := self._reader.read()).config:
            return False
        run_id = record.config.run_id or uuid.uuid5(uuid.NAMESPACE_URL, self._folder.path.as_uri()).hex
        if run_id != self._id:  # Another run has taken the path.
            self._abandon_session()
            self._id = run_id
        try:
            self._lock.acquire(blocking=False)
        except Timeout:  # Another study in the same folder is sending it.
            return False
        try:
            has_progressed = self._send(record, record.config, is_last)
        except Exception:
            self._abandon_session()
            raise
        finally:
            if not self._session:
                self._lock.release(force=True)
        self._is_complete = record.final is not None
        return has_progressed

    def _send(self, record: RunRecord, config: RunConfig, is_last: bool) -> bool:
        history = extend_history(self._files / f"history-{self._id}.jsonl", record, self._project)
        if not self._session and len(history) == self._rows_delivered():
            return False
        session = self._session or self._open(config)
        new, self._rows_logged = history[self._rows_logged :], max(self._rows_logged, len(history))
        for row in new:
            session.log(row)
        if record.verdict.condition in WORKING and not is_last:
            return bool(new)

        session_folder, rows_before = Path(session.dir).parent.name, session.starting_step
        self._finish(session, record)
        if self._destination != OFFLINE and rows_before < len(history):
            # The client reports no upload that the server refused, so the server is asked.
            self._finish(self._open(config), record)
            if self._rows_logged < len(history):
                raise RowsMissingError(
                    f"the server has {self._rows_logged} of {len(history)} rows of {self._folder.path}"
                )
        self._record_delivery(len(history), session_folder if self._destination == OFFLINE else None)
        return True

    def _finish(self, session: wandb.Run, record: RunRecord) -> None:
        if final := record.final:
            session.summary.update({"final_score": final.mean_return, "final_human_normalized": final.human_normalized})
        session.summary["condition"] = record.verdict.condition
        self._session = None
        session.finish(exit_code=int(record.verdict.condition in TROUBLE))

    def _abandon_session(self) -> None:
        session, self._session = self._session, None
        if session:
            with suppress(Exception):
                session.finish(exit_code=1)

    @property
    def _deliveries_path(self) -> Path:
        return self._files / f"deliveries-{self._id}.jsonl"

    def _rows_delivered(self) -> int:
        for delivery in read_rows(self._deliveries_path):
            if (delivery["project"], delivery["destination"]) == (self._project, self._destination):
                return int(delivery["rows"])
        return 0

    def _record_delivery(self, rows: int, offline_folder: str | None) -> None:
        """Also deletes the client's folders that this delivery outdates. Synced later, they would undo part of it."""
        deliveries = [
            delivery
            for delivery in read_rows(self._deliveries_path)
            if delivery["project"] != self._project or delivery["destination"] not in (self._destination, OFFLINE)
        ]
        deliveries.append(
            {"project": self._project, "destination": self._destination, "rows": rows, "folder": offline_folder}
        )
        for folder in self._files.glob(f"*run-*-{self._id}*"):
            if all(folder.name != delivery["folder"] for delivery in deliveries):
                shutil.rmtree(folder, ignore_errors=True)
        for link in self._files.iterdir():
            if link.is_symlink() and not link.exists():
                link.unlink()
        write_rows(self._deliveries_path, deliveries)

    def _open(self, config: RunConfig) -> wandb.Run:
        settings, (entity, _, project) = config.settings, self._project.rpartition("/")
        series_id = hashlib.sha256(config.series_key.encode()).hexdigest()[:6]
        described: dict[str, Any] = settings.flat() | {"series": config.label}
        self._session = session = wandb.init(
            entity=entity or None,
            project=project,
            id=self._id,
            resume="allow",
            reinit="create_new",
            name=f"{config.label} {settings.game} seed {settings.seed}",
            group=f"{config.label[:120]}-{series_id}",
            job_type=folder_name(settings.game)[:64],
            config=described,
            dir=self._folder.path,
            # This process's output, code and load say nothing about the run's.
            settings=wandb.Settings(
                console="off", disable_git=True, x_disable_meta=True, x_disable_stats=True, symlink=False
            ),
        )
        # The client's own step could not go back for a late evaluation. It counts rows instead, and so tells how many
        # the server has. Offline it is 0, and the session gets them all.
        session.define_metric("*", step_metric="step")
        self._rows_logged = session.starting_step
        return session
