"""`fewframes list`."""

import textwrap

from fewframes.cli.options import PluginOption
from fewframes.config.names import printable


def command(plugins: PluginOption = None) -> None:
    """List the algorithms, regimes and games."""
    from fewframes.config.catalog import Catalog
    from fewframes.config.games import ATARI_57, ATARI_100K, CATCH, MINATAR, all_games
    from fewframes.config.regimes import REGIME_SUMMARIES

    catalog = Catalog(plugins or ())
    width = max(map(len, [*catalog.algorithms, *REGIME_SUMMARIES]))
    print("Algorithms")
    for name, algorithm in catalog.algorithms.items():
        regimes = catalog.regimes_of(name)
        only = f"; {', '.join(regimes)} only" if len(regimes) < len(REGIME_SUMMARIES) else ""
        print(f"  {name:{width}} {printable(algorithm.summary)}{only}")
    print("\nRegimes")
    for name, summary in REGIME_SUMMARIES.items():
        print(f"  {name:{width}} {summary}")
    groups = {
        "Games of atari-100k": ATARI_100K,
        "Other games of atari-57": [game for game in ATARI_57 if game not in ATARI_100K],
        "Games without human and random scores": [game for game in all_games() if game not in (*ATARI_57, CATCH)],
        "Games of minatar (-v1 has each game's minimal action set)": MINATAR,
        "Other Gymnasium ids (those with discrete actions can be trained on)": [
            env_id for env_id in catalog.gymnasium_ids() if env_id not in MINATAR
        ],
        "A tiny game for tests": [CATCH],
    }
    for title, games in groups.items():
        lines = textwrap.wrap(" ".join(games), 78, break_on_hyphens=False)
        print(f"\n{title}", *lines, sep="\n  ")
