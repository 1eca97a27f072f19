# The public names. Type checkers read this file, and __init__.py loads each name from it on first use.

from .actors.acting import Acting as Acting
from .actors.acting import TimeStep as TimeStep
from .agents.agent import Agent as Agent
from .analysis.ratios import sample_ratio as sample_ratio
from .analysis.statistics import Estimate as Estimate
from .analysis.statistics import aggregate as aggregate
from .analysis.statistics import compare as compare
from .analysis.statistics import performance_profile as performance_profile
from .analysis.statistics import probability_of_improvement as probability_of_improvement
from .analysis.statistics import rank_correlation as rank_correlation
from .analysis.statistics import seeds_needed as seeds_needed
from .config.algorithm_row import Algorithm as Algorithm
from .config.batch import NewItem as NewItem
from .config.batch import Sequences as Sequences
from .config.batch import Transitions as Transitions
from .config.env_spec import EnvSpec as EnvSpec
from .config.errors import InputError as InputError
from .config.errors import RunFailedError as RunFailedError
from .config.settings import Settings as Settings
from .environments.as_gymnasium import make_environment as make_environment
from .evaluation.policy import Policy as Policy
from .evaluation.policy import load_policy as load_policy
from .evaluation.rescoring import evaluate as evaluate
from .launch.training import RunResult as RunResult
from .launch.training import train as train
from .report.api import Report as Report
from .report.api import write_report as write_report
from .scores.loading import load_scores as load_scores
from .study.api import StudyResult as StudyResult
from .study.api import run_study as run_study

__version__: str
_USE_WSL: str
