"""The book's matplotlib style. Colours are from Okabe and Ito's colour-blind-safe palette."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

COLOURS = {
    "gamma": "#0072B2",
    "logistic": "#D55E00",
    "dv": "#009E73",
    "nwj": "#E69F00",
    "infonce": "#CC79A7",
    "likelihood": "#56B4E9",
    "baseline": "#808080",
    "truth": "#000000",
}
LABELS = {
    "gamma": "γ-cross entropy",
    "logistic": "logistic",
    "dv": "Donsker-Varadhan",
    "nwj": "NWJ",
    "infonce": "InfoNCE",
}
# The width of the book's text column, in inches.
TEXT_WIDTH = 7.5


def use_book_style() -> None:
    """Set matplotlib's defaults to the book's, for the rest of the process."""
    matplotlib.rcParams.update(
        {
            "figure.figsize": (TEXT_WIDTH, 3.2),
            "figure.dpi": 120,
            "figure.constrained_layout.use": True,
            "font.size": 10,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            # A line that names no colour must not borrow an objective's.
            "axes.prop_cycle": cycler(color=["#000000", "#808080", "#56B4E9"]),
            "image.cmap": "cividis",
            "legend.frameon": False,
            "lines.linewidth": 1.8,
            "lines.markersize": 5,
        }
    )


def plot_runs(axis: Axes, x: ArrayLike, y: ArrayLike, *, color: str, **style: Any) -> None:
    """A faint dot for each run, and a line through their mean at each x."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    grid = np.unique(x)
    axis.plot(x, y, ".", color=color, alpha=0.45, ms=6, mew=0)
    axis.plot(grid, [y[x == value].mean() for value in grid], color=color, **style)
