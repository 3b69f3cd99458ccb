"""Helpers for axes, colours and legends. User-supplied names are rendered as plain text."""

from collections.abc import Collection, Hashable
from itertools import product
from typing import Any

from numpy.typing import ArrayLike
lazy from matplotlib import pyplot  # slow to import, and it selects a backend
lazy from matplotlib.axes import Axes
lazy from matplotlib.lines import Line2D

# The Okabe-Ito palette, which is safe for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9")
_LINE_STYLES = list(product(("-", "--", "-.", ":"), COLOURS))
GREY = "#8A8A8A"
PLAIN_TEXT_KWARGS: dict[str, Any] = {"parse_math": False, "usetex": False}


def make_labelled_axes(
    ax: Axes | None, xlabel: str, ylabel: str, figsize: tuple[float, float] | None = None
) -> Axes:
    """Set the axis labels of ``ax`` and return it. If ``ax`` is None, create a figure first."""
    if ax is None:
        _, ax = pyplot.subplots(figsize=figsize, layout="constrained")
    ax.set_xlabel(xlabel, **PLAIN_TEXT_KWARGS)
    ax.set_ylabel(ylabel, **PLAIN_TEXT_KWARGS)
    return ax


def plot_named_line(
    ax: Axes, x: ArrayLike, y: ArrayLike, name: Hashable, **line_kwargs: Any
) -> Line2D:
    """Plot a line in the next unused style, and add ``name`` to the legend as plain text."""
    lines = [line for line in ax.lines if line.get_gid() == "named"]
    linestyle, colour = _LINE_STYLES[len(lines) % len(_LINE_STYLES)]
    line_kwargs = {"color": colour, "linestyle": linestyle} | line_kwargs
    lines += ax.plot(x, y, label=str(name), gid="named", **line_kwargs)
    # Matplotlib omits a label that starts with an underscore, and parses one with $ as mathtext.
    for legend_text, line in zip(ax.legend(lines, ["-"] * len(lines)).get_texts(), lines):
        legend_text.set(text=line.get_label(), **PLAIN_TEXT_KWARGS)
    return lines[-1]


def set_ratio_axis(ax: Axes, ratios: Collection[float]) -> Axes:
    """Set a logarithmic x axis with decimal tick labels, suited to the range of ``ratios``."""
    ax.set_xscale("log", subs=(2, 5))
    ax.xaxis.set_major_formatter("{x:g}")
    if max(ratios) < 1000 * min(ratios):
        ax.xaxis.set_minor_formatter("{x:g}")
    return ax
