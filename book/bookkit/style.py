"""The book's colours and matplotlib style."""

import matplotlib as mpl
from cycler import cycler

# From Okabe and Ito's and Paul Tol's palettes for colour-blind readers.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PINK, SKY, INDIGO, WINE = "#CC79A7", "#56B4E9", "#332288", "#882255"
FOREGROUND_COLOR, GREY, GRID = "#222222", "#8A8A8A", "#E8E8E8"

CYCLE = [BLUE, VERMILION, GREEN, ORANGE, PINK, SKY, INDIGO, WINE]

COLORS = {
    "log": BLUE,
    "brier": GREEN,
    "exp": ORANGE,
    "cexp": WINE,
    "beta": VERMILION,
    "cost": FOREGROUND_COLOR,
    "error": GREY,
    "auc": PINK,
    "hinge": INDIGO,
    "brier_cost": SKY,
    "linear": BLUE,
    "spline": ORANGE,
    "tree": GREEN,
    "paper": FOREGROUND_COLOR,
    "ours": BLUE,
    "negative": BLUE,
    "positive": VERMILION,
}


def apply_style() -> None:
    """Set matplotlib's rcParams, with fonts that stay legible at half size on a phone."""
    mpl.rcParams.update(
        {
            "figure.figsize": (6.4, 3.8),
            "figure.constrained_layout.use": True,
            "figure.facecolor": "white",
            "font.size": 11,
            "text.color": FOREGROUND_COLOR,
            "axes.prop_cycle": cycler(color=CYCLE),
            "axes.edgecolor": GREY,
            "axes.labelcolor": FOREGROUND_COLOR,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.axisbelow": True,
            "axes.titlesize": 11,
            "axes.titleweight": "bold",
            "axes.titlelocation": "left",
            "grid.color": GRID,
            "xtick.color": GREY,
            "ytick.color": GREY,
            "xtick.labelcolor": FOREGROUND_COLOR,
            "ytick.labelcolor": FOREGROUND_COLOR,
            "xtick.labelsize": 10,
            "ytick.labelsize": 10,
            "lines.linewidth": 2,
            "legend.frameon": False,
            "legend.fontsize": 10,
        }
    )
