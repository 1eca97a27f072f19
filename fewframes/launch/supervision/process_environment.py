"""The environment variables of a run's processes. They must be set before JAX, TensorFlow or even libc starts."""

import os
from collections.abc import Mapping

from fewframes.host.devices import JAX_PLATFORM
from fewframes.host.xla import jax_defaults, xla_flags
from fewframes.launch.supervision.job import Job
from fewframes.reverb_tables import libpython


def environment_for(job: Job) -> Mapping[str, str]:
    variables = jax_defaults() | dict(os.environ)
    variables |= {
        "JAX_PLATFORMS": "cpu" if job.uses_launchpad else JAX_PLATFORM[job.platform],
        "XLA_FLAGS": xla_flags(job.settings.deterministic, job.platform),
        "PYTHONUNBUFFERED": "1",
        "PYTHONFAULTHANDLER": "1",
    }
    if job.uses_launchpad:
        variables["TMPDIR"] = str(job.scratch)
        # gRPC would send even localhost traffic through a proxy that is set for other programs.
        variables["no_grpc_proxy"] = "localhost"
        if library := libpython.find():
            # A folder of one link, since the rest of conda's libraries would shadow the system's.
            links = job.scratch / "lib"
            links.mkdir()
            (links / libpython.NAME).symlink_to(library)
            variables["LD_LIBRARY_PATH"] = os.pathsep.join(
                filter(None, [str(links), os.environ.get("LD_LIBRARY_PATH")])
            )
    return variables
