"""The folder that `train --seeds --out` makes, read as a study of the seeds that have begun."""

from collections.abc import Iterator
from pathlib import Path

from fewframes.runs.folder import RunFolder
from fewframes.runs.record import RunReader
from fewframes.runs.study_folder import RunKey, StudyFolder


class SeedsFolder(StudyFolder):
    """Its paths name neither a series nor a game, so each run's key comes from its config.json."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._readers: dict[Path, RunReader] = {}
        self._keys: dict[Path, RunKey] = {}

    def run(self, key: RunKey) -> RunFolder:
        return RunFolder(self.path / f"seed-{key.seed}")

    def series_names(self) -> list[str]:
        for path in sorted(self.path.glob("seed-*")):
            config = self._readers.setdefault(path, RunReader(RunFolder(path))).read().config
            if (
                config
                and self.run(key := RunKey(config.label, config.settings.game, config.settings.seed)).path == path
            ):
                self._keys[path] = key
        return sorted({key.series for key in self._keys.values()})

    def started_keys(self, series: str) -> Iterator[RunKey]:
        return iter(sorted(key for key in self._keys.values() if key.series == series))
