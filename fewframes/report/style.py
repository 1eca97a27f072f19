"""The style of every page and figure. Draw and save a figure inside `with plot_style():`."""

import base64
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from fewframes import __version__

# Okabe and Ito's colours for colour-blind readers, less their faint yellow, then five of Paul Tol's muted ones.
# The first seven are the easiest to tell apart, so pair the colours with MARKERS.
PALETTE = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000",
    "#882255", "#332288", "#999933", "#44AA99", "#AA4499",
)  # fmt: skip
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "h", "*", "d")
INK = "#1f2933"
MUTED = "#66717e"
PAGE_WIDTH_INCHES = 10.0
_DOTS_PER_INCH = 150

_RC: dict[Any, Any] = {
    "font.family": "DejaVu Sans",  # It ships with Matplotlib, so figures look the same everywhere.
    "font.size": 9.5,
    "text.color": INK,
    "text.usetex": False,
    "axes.titlesize": 10.5,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=PALETTE),
    "grid.color": "#e6e9ed",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "pdf.fonttype": 42,  # Many venues refuse the default Type 3 fonts.
}


@dataclass(frozen=True)
class SavedFigure:
    """A figure as the `figure` macro of macros.html shows it. The paths are relative to the page."""

    png_path: str
    pdf_path: str
    data_uri: str
    width_pixels: int


@contextmanager
def plot_style() -> Iterator[None]:
    """The project's plot style, whatever the user's matplotlibrc says, and without changing it for their own plots."""
    with mpl.rc_context(), warnings.catch_warnings():
        # The report has one warning for all missing characters.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support .* natively")
        mpl.rcdefaults()
        mpl.rcParams.update(_RC)
        yield


def new_figure(height_inches: float, width_inches: float = PAGE_WIDTH_INCHES) -> Figure:
    """A figure that pyplot does not know of, so it needs no display and no closing."""
    return Figure(figsize=(width_inches, height_inches), dpi=_DOTS_PER_INCH, layout="constrained")


def save_figure(figure: Figure, page_folder: Path, name: str) -> SavedFigure:
    """Writes figures/NAME.png and figures/NAME.pdf. Neither holds a date, so equal input gives equal bytes."""
    png_path, pdf_path = f"figures/{name}.png", f"figures/{name}.pdf"
    (page_folder / "figures").mkdir(parents=True, exist_ok=True)
    figure.savefig(page_folder / png_path, metadata={"Software": None})
    figure.set_layout_engine("none")  # Laying out is the slow part, and once is enough.
    figure.savefig(page_folder / pdf_path, metadata={"CreationDate": None})
    encoded = base64.b64encode((page_folder / png_path).read_bytes()).decode()
    return SavedFigure(png_path, pdf_path, f"data:image/png;base64,{encoded}", round(figure.get_figwidth() * 100))


def render_page(template: Path, **values: Any) -> str:
    """Fills a template that extends base.html. Every value is escaped, and a missing one is an error."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).with_name("templates")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template.name).render(version=__version__, **values)
