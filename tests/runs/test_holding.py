import shutil
import sys

import pytest

from fewframes.config.errors import InputError
from fewframes.runs import holding
from fewframes.runs.files import write_json
from fewframes.runs.folder import RunFolder
from fewframes.runs.holding import locked
from tests.support import contents


@pytest.fixture
def held(tmp_path):
    with locked(RunFolder(tmp_path / "run")) as held:
        write_json(held.folder.config_path, {})
        assert (held.why_folder_is_gone(), held.path) == (None, tmp_path / "run")
        yield held


def test_a_renamed_folder_is_followed_on_linux_and_lost_elsewhere(held, tmp_path):
    (tmp_path / "run").rename(tmp_path / "moved")
    (tmp_path / "run").mkdir()
    if sys.platform == "linux":
        write_json(held.folder.status_path, {})
        assert (held.why_folder_is_gone(), contents(tmp_path / "run")) == (None, {}) and (
            tmp_path / "moved/status.json"
        ).exists()
        assert held.readable(f"See {held.folder.logs}.") == f"See {tmp_path}/moved/logs."
    else:
        assert held.why_folder_is_gone()


def test_a_folder_that_another_run_has_replaced_is_lost(held, tmp_path):
    shutil.rmtree(tmp_path / "run")
    with locked(RunFolder(tmp_path / "run")) as other:
        write_json(other.folder.config_path, {})
        assert "was deleted or replaced" in held.why_folder_is_gone() and other.why_folder_is_gone() is None


def test_an_emptied_folder_is_lost_and_stays_locked_against_another_run(held, tmp_path, monkeypatch):
    monkeypatch.setattr(holding, "_LOCK_WAIT_SECONDS", 0.1)
    for path in (tmp_path / "run").iterdir():
        path.unlink()
    assert "lost its config.json" in held.why_folder_is_gone()
    with pytest.raises(InputError, match="in use by a live run"), locked(RunFolder(tmp_path / "run")):
        pass
