"""An algorithm's name in its many spellings."""

import re

from fewframes.config.algorithms import ALGORITHMS

_SPELLINGS = {name.replace("-", ""): name for name in ALGORITHMS} | {
    "doubledqn": "double-q", "ddqn": "double-q", "duelling": "dueling", "duelingdqn": "dueling",
    "prior": "prioritized", "prioritizeddqn": "prioritized", "per": "prioritized", "quantile": "qr-dqn",
    "quantilejax": "qr-dqn", "otrainbow": "otr", "drqε": "drq-eps",
}  # fmt: skip


def algorithm_key(name: str) -> str:
    """A key that is the same for every spelling of one algorithm: `QRDQN` and `qr_dqn` give `qr-dqn`."""
    return _SPELLINGS.get(re.sub(r"[\s_()-]", "", name.casefold()), name.casefold())


def spelling_key(name: str) -> str:
    """Like `algorithm_key`, and the same for `My Agent` and `my_agent` too. The sign in `1e-4` still counts."""
    return re.sub(r"[\s_-]+(?![\d\s_-])|(?<=[^\W\d_])(?<!\de)[\s_-]+", "", algorithm_key(name))
