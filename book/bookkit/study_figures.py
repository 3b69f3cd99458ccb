"""Figures of the studies: agreement with the paper, and results under each specification."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from bookkit.style import COLORS, FOREGROUND_COLOR, GRID, INDIGO, ORANGE, VERMILION


def plot_agreement(cells: pd.DataFrame, by: str, title: str) -> Figure:
    """Plot the z-scores in `cells`, a result of `against_paper`, grouped by the column `by`."""
    fig, ax = plt.subplots(figsize=(6.4, 4.2))
    groups = cells.groupby(by, sort=False)
    jitter = (groups.cumcount() + 0.5) / groups["z"].transform("size") - 0.5
    y_position = groups.ngroup() + 0.6 * jitter
    ax.axvspan(-3, 3, color=GRID, zorder=0)
    for label, mask, marker, color in [
        ("Agrees", cells["agrees"], "o", COLORS["ours"]),
        ("Does not agree", ~cells["agrees"], "x", VERMILION),
    ]:
        ax.plot(cells["z"][mask], y_position[mask], marker, color=color, ms=5, label=label)
    tick_labels = [
        f"{group_name}\n{group['agrees'].sum()} of {len(group)}" for group_name, group in groups
    ]
    ax.set_yticks(range(len(tick_labels)), tick_labels)
    ax.set(xlabel="Ours minus the paper's, in standard errors", ylabel=title)
    ax.invert_yaxis()
    ax.grid(axis="y", visible=False)
    fig.legend(loc="outside upper center", ncols=2)
    return fig


def plot_specification_curve(
    values: pd.DataFrame, choices: pd.DataFrame, label: str, margins: pd.DataFrame | None = None
) -> Figure:
    """Plot a specification curve: the columns of `values` in a panel above the `choices`.

    Each row of `values` and `choices` is a specification, and the first row is the baseline. The
    plot sorts the rows by their mean in `values`. `margins` contains the half-widths of the
    intervals.
    """
    fig, (top_ax, bottom_ax) = plt.subplots(
        2, sharex=True, figsize=(6.4, 5.8), height_ratios=[1, 1.1]
    )
    rank = values.mean(axis=1).round(9).rank(method="first")
    for name, marker, color in zip(values, "os", (INDIGO, ORANGE)):
        top_ax.plot(rank, values[name], marker, color=color, ms=3, label=name)
        if margins is not None:
            low, high = values[name] - margins[name], values[name] + margins[name]
            top_ax.vlines(rank, low, high, color=color, lw=1, alpha=0.5)
    top_ax.axhline(0, color=FOREGROUND_COLOR, lw=0.8)
    top_ax.set_ylabel(label)
    rows = [(name, option) for name in choices for option in choices[name].unique()]
    for row, (name, option) in enumerate(rows):
        option_ranks = rank[choices[name] == option]
        bottom_ax.plot(option_ranks, [row] * len(option_ranks), "s", color=FOREGROUND_COLOR, ms=2.5)
        if choices.columns.get_loc(name) % 2 == 0:
            bottom_ax.axhspan(row - 0.5, row + 0.5, color=GRID, lw=0, zorder=0)
    bottom_ax.set_yticks(range(len(rows)), [f"{name}: {option}" for name, option in rows])
    bottom_ax.set(xlabel="Readings, in rising order", xticks=[], ylim=(len(rows) - 0.5, -0.5))
    bottom_ax.grid(visible=False)
    for ax in (top_ax, bottom_ax):
        ax.axvline(rank.iloc[0], color=COLORS["ours"], lw=4, alpha=0.3, label="Plain reading")
    fig.legend(*top_ax.get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return fig
