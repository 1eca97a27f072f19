"""The process in which `run_study` has its study carried out.

It reads a pickled StudySpec from its standard input. If it refuses the study, it pickles the InputError into the file
whose descriptor is its argument.
"""

import os
import pickle
import signal
import sys

from fewframes.config.errors import EnvironmentFailedError, InputError, RunFailedError
from fewframes.config.names import printable_lines
from fewframes.study.command import carry_out

try:
    sys.exit(carry_out(pickle.load(sys.stdin.buffer)))
except InputError as error:
    os.write(int(sys.argv[1]), pickle.dumps(InputError(str(error))))
except (EnvironmentFailedError, RunFailedError) as error:
    sys.exit(printable_lines(f"Error: {error}"))
except KeyboardInterrupt:
    sys.exit(128 + signal.SIGINT)
