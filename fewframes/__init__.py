"""Train and compare value-based agents at any data budget."""

import sys
from importlib import import_module

# Before anything else is imported. By name, because the layers below `host` import this package too.
import_module("fewframes.host.own_python").keep_working_folder_out_of_command()

from typing import TYPE_CHECKING  # noqa: E402

__version__ = "0.2.0"

_USE_WSL = "{} does not run on Windows itself. Install fewframes in WSL (`wsl --install`), and run it there."

# Here, because every process of a run imports this package before it starts JAX.
import_module("fewframes.host.cuda").quiet_cuda_plugin()

if TYPE_CHECKING:
    from fewframes.agents.agent import Agent as Agent
    from fewframes.analysis.statistics import Estimate as Estimate
    from fewframes.analysis.statistics import aggregate as aggregate
    from fewframes.analysis.statistics import performance_profile as performance_profile
    from fewframes.analysis.statistics import probability_of_improvement as probability_of_improvement
    from fewframes.analysis.statistics import rank_correlation as rank_correlation
    from fewframes.analysis.statistics import seeds_needed as seeds_needed
    from fewframes.config.algorithms import Algorithm as Algorithm
    from fewframes.config.batch import Sequences as Sequences
    from fewframes.config.batch import Transitions as Transitions
    from fewframes.config.env_spec import EnvSpec as EnvSpec
    from fewframes.config.errors import InputError as InputError
    from fewframes.config.errors import RunFailedError as RunFailedError
    from fewframes.config.settings import Settings as Settings
    from fewframes.environments.as_gymnasium import make_environment as make_environment
    from fewframes.evaluation.policy import Policy as Policy
    from fewframes.evaluation.policy import load_policy as load_policy
    from fewframes.evaluation.rescoring import evaluate as evaluate
    from fewframes.launch.training import RunResult as RunResult
    from fewframes.launch.training import train as train
    from fewframes.report.api import Report as Report
    from fewframes.report.api import write_report as write_report
    from fewframes.scores.loading import load_scores as load_scores
    from fewframes.study.api import StudyResult as StudyResult
    from fewframes.study.api import run_study as run_study
else:
    # Loaded on first use, so that `import fewframes` starts no thread and loads neither NumPy nor JAX. A type checker
    # must not see __getattr__, or it would accept any name.
    _MODULES = {
        "Agent": "fewframes.agents.agent",
        "Algorithm": "fewframes.config.algorithms",
        "EnvSpec": "fewframes.config.env_spec",
        "Estimate": "fewframes.analysis.statistics",
        "InputError": "fewframes.config.errors",
        "Policy": "fewframes.evaluation.policy",
        "Report": "fewframes.report.api",
        "RunFailedError": "fewframes.config.errors",
        "RunResult": "fewframes.launch.training",
        "Sequences": "fewframes.config.batch",
        "Settings": "fewframes.config.settings",
        "StudyResult": "fewframes.study.api",
        "Transitions": "fewframes.config.batch",
        "aggregate": "fewframes.analysis.statistics",
        "evaluate": "fewframes.evaluation.rescoring",
        "load_policy": "fewframes.evaluation.policy",
        "load_scores": "fewframes.scores.loading",
        "make_environment": "fewframes.environments.as_gymnasium",
        "performance_profile": "fewframes.analysis.statistics",
        "probability_of_improvement": "fewframes.analysis.statistics",
        "rank_correlation": "fewframes.analysis.statistics",
        "run_study": "fewframes.study.api",
        "seeds_needed": "fewframes.analysis.statistics",
        "train": "fewframes.launch.training",
        "write_report": "fewframes.report.api",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'fewframes' has no attribute {name!r}")
        if sys.platform == "win32" and _MODULES[name].startswith(
            ("fewframes.launch", "fewframes.study")
        ):  # They need fcntl.
            raise __getattr__("InputError")(_USE_WSL.format("Training"))
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return sorted([*globals(), *_MODULES])
