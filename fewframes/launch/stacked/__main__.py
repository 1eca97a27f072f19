"""A stack's supervisor. It reads a StackRequest, and prints each run's index and exit status as the run ends."""

import resource
import sys

from fewframes.launch.stacked.request import StackRequest
from fewframes.launch.stacked.supervisor import StackSupervisor
from fewframes.launch.supervision.stop import stop_on_signals

_OPEN_FILES = 16384  # Several for each run, and macOS allows 256 unless asked.

_soft, _hard = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (max(_soft, min(_hard, _OPEN_FILES)), _hard))
_stop = stop_on_signals()
_request = StackRequest.model_validate_json(sys.stdin.buffer.read())
StackSupervisor(_request, _stop, lambda index, exit_status: print(index, exit_status, flush=True)).run()
