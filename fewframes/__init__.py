"""Train and compare value-based agents at any data budget."""

import sys
from importlib import import_module

# Before anything else is imported. By name, because the layers below `host` import this package too.
import_module("fewframes.host.own_python").keep_working_folder_out_of_command()

import lazy_loader  # noqa: E402

__version__ = "0.2.0"

_USE_WSL = "{} does not run on Windows itself. Install fewframes in WSL (`wsl --install`), and run it there."

# Here, because every process of a run imports this package before it starts JAX.
import_module("fewframes.host.cuda").quiet_cuda_plugin()

# __init__.pyi lists the public names. They are loaded on first use, so that `import fewframes` starts no thread and
# loads neither NumPy nor JAX.
_load_public_name, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if sys.platform == "win32" and name in ("train", "RunResult", "run_study", "StudyResult"):  # They need fcntl.
        raise _load_public_name("InputError")(_USE_WSL.format("Training"))
    return _load_public_name(name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
