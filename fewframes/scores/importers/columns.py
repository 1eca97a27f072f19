"""The role of a column, as its name gives it."""

import re
import unicodedata
from functools import lru_cache
from itertools import product
from typing import Literal

from fewframes.config.settings import Settings
from fewframes.scores.importers.cells import Cell, clean_text, is_number

DQN_ZOO_SCORE = "evalepisodereturn"
BBF_SCORE = "gamescoreaverage"
BUDGET_ROLES = ("budget", "budget_frames", "regime")

# Where a table has several columns of one role, the earlier spelling wins; but see layout.py for scores.
_SPELLINGS = {
    "game": "game games gamename atarigame gameid env envs envid envname environment environmentname environmentid "
    "task tasks rom",
    "algorithm": "series algorithm algorithms algorithmname algo alg agent agents agentname method methods model",
    "seed": "seed seeds randomseed run runid runnumber runno runindex trial replicate rep",
    "score": f"rawscore rawreturn {DQN_ZOO_SCORE} {BBF_SCORE} score scores finalscore gamescore meanscore avgscore "
    "averagescore return returns finalreturn meanreturn avgreturn averagereturn episodereturn episodicreturn "
    "evalreturn evalscore evalaveragereturn reward meanreward totalreward episodereward result value points",
    "steps": "steps step agentsteps agentstep envsteps envstep environmentsteps timesteps timestep globalstep "
    "trainingsteps interactions",
    "frames": "frames frame envframes environmentframes trainingframes",
    "clock": "iteration iterations iter epoch epochs episode checkpoint",
    "budget": "budgetsteps totalsteps",
    "regime": "regime budget",
    "index": "id index idx no nr row rowid rank n unnamed0",
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings.split()}
# Names such as `n_timesteps` and `total_env_frames`, whose cells must bear them out. `n_steps` is a rollout's length.
_LIKELY_BUDGETS = {
    f"{amount}{kind}{unit}{end}": "budget_frames" if "frame" in unit else "budget"
    for amount, kind, unit, end in product(
        ("", "n", "num", "nb", "numberof", "total", "budget"),
        ("", "train", "training", "env", "environment", "agent", "game"),
        ("step", "steps", "timestep", "timesteps", "interactions", "frame", "frames"),
        ("", "budget", "total", "trained"),
    )
    if not re.fullmatch(r"(n|num)steps?", f"{amount}{kind}{unit}{end}")
}
_ABOUT_A_REFERENCE = (
    "(ref|reference|baseline|scores?|returns?|rewards?|raw|avg|average|mean|median|best|level|performance|expert|pro"
    "|professional|amateur|gamer|tester|player|play|agent|policy|actions?|uniform|world|records?|wr|high|noops?)*"
)
_REFERENCE = re.compile(
    rf"{_ABOUT_A_REFERENCE}((?P<human>humans?|hwr|worldrecords?)|(?P<random>random|rand)){_ABOUT_A_REFERENCE}"
)
_CITATION = re.compile(r"\([^()]*(\d{4}\w?|et al\.?)\)|\[[^\[\]]*\]|\\cite\w*\{.*|(?<=[hH]uman) ?[(²³¹⁴-⁹].*")
_SETTINGS = {name.replace("_", "") for name in Settings.model_fields} | {
    "variant", "config", "setting", "lr", "sticky", "gamma", "replayratio", "protocol",
}  # fmt: skip
NORMALIZED = re.compile(r"normali[sz]ed|(?<![a-z])hns(?![a-z])|% ?(of )?human", re.IGNORECASE)
SUMMARIES = {"mean", "median", "average", "avg", "iqm", "total", "sum", "best", "diff", "difference", "delta"}
_SPREAD = re.compile(
    r"(^|[\s_(/.-])(std|stdev|stddev|std\.? ?(dev|err)\w*\.?|sd|sem|stderr|standard (deviation|error))\)?$"
    r"|^(±|\+/-|(std|sd|sem)[\s_])",
    re.IGNORECASE,
)
_BOUND = re.compile(
    r"(?P<name>.*?)(^|[\s_(/.-]+)(se|err|error|var|variance|ci|ci95|min|max|low|high)\)?", re.IGNORECASE
)
_PER_RUN = re.compile(r"(?P<name>.*?)[\s_(/-]*(?<![a-z])(seed|run|trial)[\s_=#-]*(?P<seed>\d+)\)?", re.IGNORECASE)


def bare(cell: Cell) -> str:
    """Letters and digits alone, less a unit in brackets."""
    text = unicodedata.normalize("NFKC", clean_text(cell)).casefold()
    return re.sub(r"[\W_]", "", re.sub(r"[(\[](points|pts|raw)[)\]]", "", text))


@lru_cache(maxsize=4096)
def role_of(cell: Cell) -> str | None:
    if isinstance(cell, float) or is_number(cell):
        return None
    name = bare(cell)
    if role := _ROLES.get(name):
        return role
    if name in _SETTINGS and name not in ("dueling", "prioritized", "double", "noisy"):  # Agents too.
        return "setting"
    if role := _LIKELY_BUDGETS.get(name):
        return role
    if NORMALIZED.search(cell):
        return "normalized"
    if _SPREAD.search(clean_text(cell)):
        return "spread"
    return "reference" if reference_in(cell) else None


def precedence(header: str) -> int:
    return list(_ROLES).index(bare(header)) if bare(header) in _ROLES else len(_ROLES)


def is_likely_budget(header: str) -> bool:
    return bare(header) in _LIKELY_BUDGETS and bare(header) not in _ROLES


@lru_cache(maxsize=4096)
def reference_in(name: str) -> Literal["human", "random"] | None:
    """Whose score a name such as `Human Ref` or `Random agent [3]` is. `Random Ensemble Mixture` is an algorithm."""
    match = _REFERENCE.fullmatch(bare(_CITATION.sub("", name)))
    return None if not match else "human" if match["human"] else "random"


def is_bound(header: str, names: set[str]) -> bool:
    """Whether the column bounds one of the case-folded `names`, as `DQN_max` does DQN. `lr-high` may not."""
    return bool((match := _BOUND.fullmatch(header)) and (not match["name"] or match["name"].casefold() in names))


def name_and_seed(header: str) -> tuple[str, str]:
    """The algorithm and seed in a header: `DQN seed 3` is seed 3 of DQN, and `DQN mean` is DQN."""
    if match := _PER_RUN.fullmatch(header):
        return match["name"], match["seed"]
    return re.sub(r"(^|[\s_]+)\(?(mean|avg|average)\)?$", "", header, flags=re.IGNORECASE), ""
