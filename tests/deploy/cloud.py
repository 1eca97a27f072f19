"""A pretend cloud. Its PATH holds only what is put here, so a real gcloud, curl or sudo cannot be reached."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.study.support import PATIENCE_SECONDS
from tests.support import command

CHECKOUT = Path(__file__).parents[2]
DEPLOY = CHECKOUT / "deploy"
BUCKET, ZONE = ("--bucket", "gs://pretend/study"), ("--zone", "us-central1-a")
UP = ("up", "quick", *BUCKET, *ZONE)
CPU, GPU, TPU = ("--cpu", "c2d-standard-4"), ("--gpu", "g2-standard-16"), ("--tpu", "v5litepod-8")
HOW_TO_DELETE = "delete --zone us-central1-a --name fewframes"
TOOLS = "bash dirname mktemp rm mkdir tar gzip tail sleep ls ln flock setsid nohup true cp basename cat timeout"

# test_install.py runs the real installer. Here an environment is two links to the one that runs the tests.
UV = """\
if [[ $1 == venv ]]; then
  mkdir -p "${!#}/bin" && : >"${!#}/pyvenv.cfg"
  ln -s "$CLOUD/bin/fewframes" "${!#}/bin/fewframes" && ln -s "$CLOUD/bin/python3" "${!#}/bin/python"
fi
"""

# The real one takes minutes.
DOCTOR = """\
if [[ $1 == doctor ]]; then
  echo "$*" >>"$CLOUD/doctor-calls"
  [[ ! -e $CLOUD/refuse/doctor ]] || { echo "$(<"$CLOUD/refuse/doctor")" && exit 1; }
  exit 0
fi
"""


# A guard's clock. It ends the guard of a VM that is stopped or gone, as Google would.
SLEEP = """\
[[ $1 == 60 ]] || exec REAL_SLEEP "$1"
while [[ -e $CLOUD/clocks-stand ]]; do REAL_SLEEP 0.02; done
REAL_SLEEP "$SECONDS_IN_A_MINUTE"
read -r state _ <"$VM/listing"
[[ $state == RUNNING || $state == READY ]] && echo >>"$CLOUD/minutes"
"""


class Cloud:
    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "bin"
        self.bin.mkdir(parents=True)
        (folder / "refuse").mkdir()
        for tool in TOOLS.split():
            if found := shutil.which(tool):
                (self.bin / tool).symlink_to(found)
        stand_in = [sys.executable, "-S", str(Path(__file__).with_name("gcloud_stand_in.py"))]
        tools = {name: [*stand_in, name] for name in ("gcloud", "curl", "sudo")}
        for name, words in (tools | {"python3": [sys.executable]}).items():
            self.script(name, f'exec {shlex.join(words)} "$@"')
        self.script("fewframes", f'{DOCTOR}exec {shlex.join(command())} "$@"')
        self.script("uv", UV)
        self.environment = {"PATH": str(self.bin), "CLOUD": str(folder), "HOME": str(folder), "JAX_PLATFORMS": "cpu"}
        self.environment |= {"VM_RUNS_COMMANDS": "", "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
        self.environment["SECONDS_IN_A_MINUTE"] = ""  # Until `boot_with_guards`, no VM runs its startup script.
        self.environment["PYTHONPATH"] = str(CHECKOUT)  # Another checkout may be the one that is installed.

    def script(self, name, body):
        (self.bin / name).unlink(missing_ok=True)  # It may be a link to the real tool.
        (self.bin / name).write_text(f"#!{self.bin}/bash\n{body}\n")
        (self.bin / name).chmod(0o755)

    def gcp(self, *arguments):
        with self.start_gcp(*arguments) as process:
            output = process.communicate(timeout=PATIENCE_SECONDS)
        return subprocess.CompletedProcess(process.args, process.returncode, *output)

    def start_gcp(self, *arguments):
        words = [self.bin / "bash", DEPLOY / "gcp.sh", *map(str, arguments)]
        options = {"cwd": self.folder.parent, "env": self.environment, "start_new_session": True}
        return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)

    def boot_with_guards(self):
        """VMs run their startup scripts from now on. Their clocks stand until `let_time_pass`."""
        self.environment["SECONDS_IN_A_MINUTE"] = "0.001"
        (self.folder / "clocks-stand").touch()
        self.script("sleep", SLEEP.replace("REAL_SLEEP", shutil.which("sleep")))

    def let_time_pass(self):
        (self.folder / "clocks-stand").unlink()

    def minutes(self):
        path = self.folder / "minutes"
        return path.stat().st_size if path.exists() else 0

    def state(self):
        """That of the only VM."""
        with suppress(FileNotFoundError):
            for listing in self.folder.glob("*/*/listing"):
                return listing.read_text().split()[0]
        return "ABSENT"

    def calls(self, verb=""):
        path = self.folder / "calls.jsonl"
        calls = map(json.loads, path.read_text().splitlines()) if path.exists() else []
        return [call for call in calls if call["command"].endswith(verb)]

    def doctor_calls(self):
        path = self.folder / "doctor-calls"
        return path.read_text().splitlines() if path.exists() else []

    def refuse(self, call, message="ERROR: PERMISSION_DENIED"):
        (self.folder / "refuse" / call).write_text(message)

    def allow(self, call):
        (self.folder / "refuse" / call).unlink()

    def add_vm(self, group, listing):
        (self.folder / group / "fewframes/home").mkdir(parents=True)
        (self.folder / group / "fewframes/listing").write_text(listing)

    def vms(self):
        return sorted(str(path.parent.relative_to(self.folder)) for path in self.folder.glob("*/*/listing"))

    def pull_the_plug(self):
        """Kills, without notice, what this test's VMs run. Each of those processes has its VM's folder in $VM."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("VM", "").startswith(f"{self.folder}/"):
                    process.kill()
