"""The figure of results/paper-test.toml: every run's final score, beside the paper's Table 2 and random play."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

import fewframes
from fewframes.analysis.published import paper_returns
from fewframes.config.games import REFERENCE_SCORES
from fewframes.report.plot_style import SHORT_NUMBERS
from fewframes.report.style import INK, MUTED, PALETTE, new_figure
from scripts.results.paper_test import STUDY
from scripts.results.records import RESULTS

_AGENTS = {"dueling": "Dueling", "c51": "C51"}
_GAMES = {
    "jamesbond": "James Bond",
    "amidar": "Amidar",
    "seaquest": "Seaquest",
    "up_n_down": "Up'n Down",
    "frostbite": "Frostbite",
}
_RUN = {"marker": "o", "markersize": 6, "linestyle": "none"}
_TABLE_2 = {"color": INK, "linewidth": 1.6}
_RANDOM = {"color": MUTED, "linewidth": 1, "linestyle": ":"}


def scores_plot() -> Figure:
    ours = {series.algorithm: series for series in fewframes.load_scores(RESULTS / STUDY).series}
    papers = {series.label.lower(): series for series in paper_returns()}
    figure = new_figure(height_inches=2.7, width_inches=8)
    for axes, (game, title) in zip(figure.subplots(1, len(_GAMES)), _GAMES.items(), strict=True):
        for place, agent in enumerate(_AGENTS):
            scores = ours[agent].returns(game)
            axes.plot([place - 0.35, place + 0.35], [papers[agent].returns(game).mean()] * 2, **_TABLE_2)
            # Side by side, so that two close scores do not hide each other.
            axes.plot(place + np.linspace(-0.12, 0.12, len(scores)), scores, color=PALETTE[place], **_RUN)
        axes.axhline(REFERENCE_SCORES[game].random, **_RANDOM)
        axes.set(title=title, xlim=(-0.6, 1.6), ylim=(0, 1.03 * axes.get_ylim()[1]))
        axes.set_xticks(range(len(_AGENTS)), list(_AGENTS.values()))
        axes.xaxis.grid(visible=False)
        axes.yaxis.set_major_formatter(SHORT_NUMBERS)
        axes.locator_params(axis="y", nbins=5)
    figure.axes[0].set_ylabel("Score after 100K steps")
    keys = {"One of our runs": {"color": MUTED, **_RUN}, "The paper's Table 2": _TABLE_2, "Random play": _RANDOM}
    figure.legend([Line2D([], [], **style) for style in keys.values()], keys, loc="outside lower center", ncols=3)
    return figure
