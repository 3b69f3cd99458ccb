"""Plots of a comparison: savings, decision curves, the reliability diagram and ROC curves."""

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from cbc._axes import GREY, make_labelled_axes, plot_named_line, set_ratio_axis
from cbc._support.types import Floats, Label
from cbc.losses import Loss
from cbc.losses.metrics import count_errors_by_threshold, fit_isotonic_blocks
from cbc.losses.ranking import ScoreCounts
from cbc.plots import mark_costs

_BAND_ALPHA = 0.18
_HISTOGRAM_HEIGHT = 0.12  # as a proportion of the axes


def draw_decision_curves(
    metrics: pd.DataFrame,
    prevalence: float,
    baseline_name: Label,
    costs: Loss | None,
    ax: Axes | None,
) -> Axes:
    """Plot net benefit by threshold, with confidence bands for the difference from a baseline."""
    ax = make_labelled_axes(ax, "Risk threshold", "Net benefit per case")
    for name, rows in metrics.groupby(level="model", sort=False):
        thresholds, net_benefit = (
            rows.index.get_level_values("threshold").to_numpy(),
            rows["net_benefit"],
        )
        colour = plot_named_line(ax, thresholds, net_benefit.to_numpy(), name).get_color()
        if name != baseline_name:
            low, high = (
                net_benefit - rows["difference"] + rows[column]
                for column in ("difference_low", "difference_high")
            )
            ax.fill_between(thresholds, low, high, color=colour, alpha=_BAND_ALPHA, linewidth=0)
    all_positive_benefit = prevalence - (1 - prevalence) * thresholds / (1 - thresholds)
    plot_named_line(
        ax, thresholds, all_positive_benefit, "flag everyone", color=GREY, linestyle="--"
    )
    plot_named_line(ax, thresholds, 0 * thresholds, "flag no one", color=GREY, linestyle=":")
    ax.set(xlim=(0, thresholds[-1]), ylim=(-0.15 * prevalence, 1.05 * prevalence))
    return mark_costs(ax, costs)


def draw_savings(
    metrics: pd.DataFrame,
    ratios: Floats,
    false_negative_costs: Floats,
    baseline_name: Label,
    costs: Loss,
    ax: Axes | None,
) -> Axes:
    """Plot the saving by cost ratio: the net benefit difference times the false-negative cost."""
    ax = make_labelled_axes(ax, "Cost of a miss, in false alarms", "Saving per case")
    for name, rows in metrics.groupby(level="model", sort=False):
        if name != baseline_name:
            saving, low, high = rows.filter(like="difference").to_numpy().T * false_negative_costs
            colour = plot_named_line(ax, ratios, saving, name).get_color()
            ax.fill_between(ratios, low, high, color=colour, alpha=_BAND_ALPHA, linewidth=0)
    plot_named_line(ax, ratios, 0 * ratios, baseline_name, color=GREY, linestyle=":")
    return mark_costs(set_ratio_axis(ax, ratios), costs, as_ratio=True)


def draw_calibration(
    score_counts: dict[Label, ScoreCounts],
    bands: dict[Label, Floats],
    limits: tuple[float, float],
    costs: Loss | None,
    ax: Axes | None,
) -> Axes:
    """Plot each model's isotonic regression, confidence band and histogram within ``limits``."""
    ax = make_labelled_axes(ax, "Forecast risk", "Share of positives")
    for name, counts in score_counts.items():
        block_starts, _, proportions = fit_isotonic_blocks(counts)
        endpoints = np.column_stack([block_starts, np.append(block_starts[1:], 0) - 1]).ravel()
        marker = "." * (len(block_starts) == 1)
        colour = plot_named_line(
            ax, counts.score[endpoints], proportions.repeat(2), name, marker=marker
        ).get_color()
        linewidth = 6 if bands[name].shape[1] == 1 else 0  # a single-bin band has no area
        ax.fill_between(*bands[name], color=colour, alpha=_BAND_ALPHA, linewidth=linewidth)
        edges = np.linspace(*limits, 41)
        cumulative_counts = np.append(0, np.cumsum(counts.negatives + counts.positives))
        stops = np.searchsorted(counts.score, edges[1:], side="right")
        histogram = np.diff(cumulative_counts[[np.searchsorted(counts.score, edges[0]), *stops]])
        heights = _HISTOGRAM_HEIGHT * histogram / (histogram.max() or 1)
        ax.stairs(
            heights, edges, fill=True, color=colour, alpha=0.35, transform=ax.get_xaxis_transform()
        )
    plot_named_line(ax, limits, limits, "calibrated", color=GREY, linestyle=":")
    # Extend the y axis downwards, so that the histograms do not overlap the curves.
    low, high = np.clip(np.add(limits, np.ptp(limits) * np.array([-0.5, 0.5])), 0, 1)
    ax.set(xlim=limits, ylim=(low - (high - low) * 1.25 * _HISTOGRAM_HEIGHT, high))
    ax.yaxis.set_major_formatter(lambda tick, _: f"{tick:.3g}" if tick > low - 1e-9 else "")
    return mark_costs(ax, costs)


def draw_roc_curves(score_counts: dict[Label, ScoreCounts], ax: Axes | None) -> Axes:
    """Plot the true positive rate against the false positive rate, over all thresholds."""
    ax = make_labelled_axes(ax, "False positive rate (1 − specificity)", "Sensitivity")
    for name, counts in score_counts.items():
        false_positives, false_negatives = count_errors_by_threshold(counts)
        fpr, tpr = false_positives / false_positives[0], 1 - false_negatives / false_negatives[-1]
        # Downsample to a grid that is finer than screen resolution.
        keep_mask = np.diff(np.floor(4000 * (fpr + tpr)), prepend=np.inf) != 0
        keep_mask[-1] = True
        plot_named_line(ax, fpr[keep_mask], tpr[keep_mask], name)
    plot_named_line(ax, [0, 1], [0, 1], "chance", color=GREY, linestyle=":")
    return ax
