"""Taking a run's folder back to the step that it resumes from."""

import numpy as np

from fewframes.config.resolve import resolve
from fewframes.runs.files import write_rows
from fewframes.runs.folder import RunFolder
from fewframes.runs.resuming import rewind
from fewframes.runs.snapshots import Snapshots
from tests.support import TINY


def test_turning_keep_snapshots_off_deletes_none_that_were_kept(tmp_path):
    folder = RunFolder(tmp_path)
    changes = {"steps": 400, "eval_every_steps": 100, "keep_snapshots": False}
    settings = resolve("dqn", "catch", overrides=TINY | changes)
    snapshots = Snapshots(folder, settings)
    for step in (0, 100, 200, 300):
        snapshots.save(step, {"w": np.zeros(1)})
    write_rows(folder.evaluation_path, [{"step": step} for step in (0, 100, 200, 300)])

    assert rewind(folder, settings, 200) == []
    assert sorted(path.name for path in folder.snapshots.iterdir()) == ["0.npz", "100.npz", "200.npz"]
