import shutil
import signal

import pytest

from fewframes.runs.folder import RunFolder
from tests.launch.supervision.test_supervisor import RIGGED
from tests.launch.test_refusals import assert_refused
from tests.support import SLOW_LAUNCHPAD, cli, cli_here, live_run, train_arguments


@pytest.mark.parametrize("runtime", [pytest.param("embedded", marks=pytest.mark.slow), SLOW_LAUNCHPAD])
def test_a_plugins_head_and_loss_train_resume_and_report(runtime, tmp_path):
    plugin, folder = shutil.copy(RIGGED, tmp_path / "mine.py"), RunFolder(tmp_path / "run")
    arguments = train_arguments(
        folder.path, "ensemble", "pong", runtime, "--plugin", plugin, members=4, steps=900, eval_every_steps=0,
        checkpoint_every_steps=0,
    )  # fmt: skip
    with live_run(arguments) as run:
        run.wait_until(lambda status: status.updates)
        run.process.send_signal(signal.SIGINT)
        assert run.end()[0] == 130
    config = folder.config()
    assert (config["head"], config["options"], config["plugins"][0]["name"]) == ("custom", {"members": 4}, "mine.py")

    original = plugin.read_text()
    plugin.write_text(original + "# edited\n")
    assert_refused(arguments, folder.path, "plugins: mine.py (sha256")
    plugin.write_text(original)
    assert cli(*arguments).returncode == 0

    if runtime == "launchpad":
        return  # What follows reads only the folder, which is the same from either runtime.

    # The run never imports a plugin unasked, even one that lies in its own folder.
    shutil.copy(plugin, folder.path)
    assert_refused(["evaluate", folder.path], folder.path, "mine.py", "--plugin")
    assert cli_here("evaluate", folder.path, "--plugin", plugin).returncode == 0
    assert cli_here("report", folder.path, "--out", tmp_path / "report").returncode == 0
    assert "ensemble" in (tmp_path / "report" / "summary.csv").read_text()
