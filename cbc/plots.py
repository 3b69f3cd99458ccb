"""Plots of losses, fitted models and cost curves. Each function draws on ``ax`` and returns it.

A ``model`` is a fitted `cbc` classifier, or a fitted pipeline or search that ends in one.

Examples
--------
>>> from matplotlib.figure import Figure
>>> from cbc import BetaLoss
>>> impurity(BetaLoss(2, 8), ax=Figure().subplots()).get_ylabel()
'Impurity'
"""

import re
from collections.abc import Mapping
from textwrap import fill
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
lazy from matplotlib.axes import Axes
lazy from matplotlib.legend import Legend

from cbc import effects
from cbc._axes import (
    COLOURS,
    GREY,
    PLAIN_TEXT_KWARGS,
    make_labelled_axes,
    plot_named_line,
    set_ratio_axis,
)
from cbc._support.types import Label, TableLike
from cbc.classifier.tree_description import iterate_depth_first
from cbc.losses import CostLoss, Loss, ProperLoss
from cbc.losses.beta import BetaFamily

_PROBABILITY_GRID = np.linspace(0, 1, 2001)[1:-1]
_MAX_LEGEND_ENTRIES = 10


def _format_loss_name(loss: Loss) -> str:
    """Return the repr of ``loss`` with rounded numbers and without a weight function."""
    rounded_repr = re.sub(r"\d+\.\d{4,}", lambda match: f"{float(match[0]):.3g}", repr(loss))
    return re.sub(r"\((weight_function=.*)?\)$", "", rounded_repr)


def _draw_dot_plot(ax: Axes, values: pd.Series) -> Axes:
    """Draw one labelled row per entry of ``values``, from top to bottom."""
    ax.plot(values.to_numpy(), -np.arange(len(values)), "o", color=COLOURS[0])
    ax.set_ylim(0.5 - len(values), 0.5)
    ax.locator_params("x", nbins=5)
    ax.grid(axis="y", color=GREY, alpha=0.3)
    ax.set_yticks(
        -np.arange(len(values)), [fill(str(name), 40) for name in values.index], **PLAIN_TEXT_KWARGS
    )
    return ax


def mark_costs(ax: Axes, costs: Loss | None, *, as_ratio: bool = False) -> Axes:
    """Shade a cost range, or draw a vertical line at the threshold of any other loss.

    The x axis shows thresholds, or cost ratios if ``as_ratio`` is True.
    """
    if (
        isinstance(costs, ProperLoss)
        and not isinstance(costs, CostLoss)
        and np.isfinite(costs.mean_costs).all()
    ):
        ratios = np.array(costs.cost_ratio_interval())
        ax.axvspan(*(ratios if as_ratio else 1 / (1 + ratios)), color=GREY, alpha=0.15, lw=0)
    elif costs is not None:
        ax.axvline(1 / costs.threshold - 1 if as_ratio else costs.threshold, color=GREY, lw=1)
    return ax


def cost_curves[Name: Label](
    curves: Mapping[Name, pd.DataFrame], costs: Loss | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot cost curves against the cost ratio, with that of the trivial rule.

    Parameters
    ----------
    curves : mapping of name to DataFrame
        Results of `cost_curve`. The trivial rule's curve is taken from the last one.
    costs : Loss, optional
        The costs to mark: a shaded band for a range, or a vertical line for exact costs.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    ax = make_labelled_axes(
        ax, "Cost of a miss, in false alarms", "Cost per case (the two costs sum to 1)"
    )
    for name, curve in curves.items():
        plot_named_line(ax, curve["cost_ratio"], curve["loss"], name)
    plot_named_line(
        ax, curve["cost_ratio"], curve["trivial_loss"], "trivial rule", color=GREY, linestyle=":"
    )
    mark_costs(ax, costs, as_ratio=True)
    set_ratio_axis(ax, curve["cost_ratio"])
    ax.set_ylim(bottom=0)
    return ax


def weight(loss: Loss, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the weight function of a proper scoring rule over cost proportions.

    Parameters
    ----------
    loss : Loss
        A proper scoring rule. The point mass of exact costs is drawn as a vertical line.
    label : str, optional
        The legend entry. By default it is derived from the repr of ``loss``.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    weights = loss.weight(_PROBABILITY_GRID)
    ax = make_labelled_axes(ax, "Cost proportion c", "Weight")
    label = label or _format_loss_name(loss)
    if np.isinf(loss.weight(loss.threshold)):
        plot_named_line(ax, [loss.threshold] * 2, [0, 1], label, transform=ax.get_xaxis_transform())
    else:  # omit points near a pole, which would dominate the scale of the y axis
        has_pole_at_0, has_pole_at_1 = (
            np.isinf(loss.weight([0, 1])) if isinstance(loss, BetaFamily) else [False] * 2
        )
        visible_slice = slice(39 if has_pole_at_0 else None, -39 if has_pole_at_1 else None)
        plot_named_line(ax, _PROBABILITY_GRID[visible_slice], weights[visible_slice], label)
    ax.set_xlim(0, 1)
    return ax


def partial_losses(loss: Loss, *, ax: Axes | None = None) -> Axes:
    """Plot the loss of a negative and of a positive case against the predicted probability.

    Parameters
    ----------
    loss : Loss
        The loss, which is evaluated at probabilities from 0.01 to 0.99.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    losses_by_class = loss.partial(_PROBABILITY_GRID[19:-19])
    ax = make_labelled_axes(ax, "Forecast probability", "Loss")
    for name, losses in zip(("negative case", "positive case"), losses_by_class):
        plot_named_line(ax, _PROBABILITY_GRID[19:-19], losses, name)
    return ax


def impurity(loss: Loss, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the minimum expected loss against the proportion of positives.

    Parameters
    ----------
    loss : Loss
        A proper scoring rule.
    label : str, optional
        The legend entry. By default it is derived from the repr of ``loss``.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    impurities = loss.impurity(_PROBABILITY_GRID)
    ax = make_labelled_axes(ax, "Share of positives", "Impurity")
    plot_named_line(ax, _PROBABILITY_GRID, impurities, label or _format_loss_name(loss))
    return ax


def tree(model: BaseEstimator, max_depth: int = 3, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted tree, with the root on the left.

    Parameters
    ----------
    model : estimator
        A fitted `TreeClassifier`, or a fitted pipeline or search that ends in one.
    max_depth : int, default=3
        The maximum depth to draw. A node whose children are omitted ends in an ellipsis.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    model = effects.get_fitted_classifier(model)
    nodes = model.nodes_
    nodes = nodes[nodes["depth"] <= max_depth]
    children = nodes.groupby("parent").groups
    leaves = [node for node in iterate_depth_first(children) if node not in children]
    node_y, leaf_count = {node: -float(i) for i, node in enumerate(leaves)}, len(leaves)
    for node in sorted(set(children) - {-1}, reverse=True):
        node_y[node] = float(np.mean([node_y[child] for child in children[node]]))
    level_count = nodes["depth"].max() + 1
    ax = make_labelled_axes(ax, "", "", (2.3 * level_count, 0.85 * leaf_count + 0.3))
    width_inches, height_inches = np.divide(ax.bbox.size, ax.figure.dpi)
    font_size = min(8, 4.4 * width_inches / level_count, 12 * height_inches / leaf_count)
    for row in nodes.itertuples():
        x, y = row.depth, node_y[row.Index]
        if row.parent >= 0:
            parent_y = node_y[row.parent]
            ax.plot([x - 1, x - 0.5, x - 0.5, x], [parent_y, parent_y, y, y], color=GREY, lw=1)
        decision = (": flag" if row.flagged else ": pass") if row.leaf else ""
        ellipsis = "" if row.leaf or row.Index in children else " …"
        text = fill(row.rule, 30, max_lines=3, placeholder=" …")
        text += f"\n{row.cases:,.0f} cases, p = {row.probability:.2g}{decision}{ellipsis}"
        bbox = {"boxstyle": "round", "fc": "#F9DFCC" if row.flagged else "#D6E8F3", "ec": GREY}
        ax.text(
            x,
            y,
            text,
            ha="center",
            va="center",
            size=font_size,
            color="black",
            bbox=bbox,
            **PLAIN_TEXT_KWARGS,
        )
    ax.set(xlim=(-0.5, level_count - 0.5), ylim=(0.5 - leaf_count, 0.5))
    ax.set_axis_off()
    return ax


def cv_curve(model: BaseEstimator, *, ax: Axes | None = None) -> Axes:
    """Plot the cross-validated selection loss, and mark the selected model.

    The x axis is the number of leaves of a tree, the number of boosting steps, or the penalty of
    a linear model.

    Parameters
    ----------
    model : estimator
        A `cbc` classifier fitted with cross-validation, or a pipeline or search that ends in one.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    model = effects.get_fitted_classifier(model)
    if hasattr(model, "pruning_path_"):
        path = model.pruning_path_
        if "cv_loss" not in path:
            raise ValueError(
                "There is no cross-validated curve: model must be fitted with cross-validation; "
                "got cv=None."
            )
        curves, selected_values = (
            path.set_index("leaves")[["cv_loss"]],
            {"cv_loss": model.n_leaves_},
        )
    else:
        curves = pd.DataFrame(model.cv_curve_)
        selected_values = model.steps_ if hasattr(model, "steps_") else {"cv_loss": model.alpha_}
    ax = make_labelled_axes(ax, curves.index.name.capitalize(), "Held-out selection loss")
    for name, curve in curves.items():
        marker_indices = list(np.flatnonzero(curve.index == selected_values[name]))
        plot_named_line(
            ax,
            curve.index,
            curve,
            "cross-validated" if name == "cv_loss" else name,
            marker="o",
            markevery=marker_indices,
        )
    ax.set_xscale("log" if curves.index.min() > 0 else "linear")
    return ax


def coefficient_path(model: BaseEstimator, *, ax: Axes | None = None) -> Axes:
    """Plot the coefficients against the penalty or the boosting step.

    A vertical line marks the selected model. The legend lists the ten coefficients with the
    largest absolute values.

    Parameters
    ----------
    model : estimator
        A fitted `cbc` classifier with a ``coefficient_path_``, or a fitted pipeline or search that
        ends in one.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    model = effects.get_fitted_classifier(model)
    path = model.coefficient_path_.iloc[:, 1:]  # without the intercept
    ax = make_labelled_axes(ax, path.index.name.capitalize(), "Coefficient", (9, 4.5))
    order = np.argsort(-path.abs().max().to_numpy(), kind="stable")
    for j in order[_MAX_LEGEND_ENTRIES:]:
        ax.plot(path.index, path.iloc[:, j], color=GREY, linewidth=0.5)
    for j in order[:_MAX_LEGEND_ENTRIES]:
        plot_named_line(ax, path.index, path.iloc[:, j], path.columns[j])
    cast(Legend, ax.get_legend()).set(loc="upper left", bbox_to_anchor=(1, 1))
    ax.axvline(model.alpha_ if hasattr(model, "alpha_") else model.n_iter_, color=GREY, ls=":")
    ax.set_xscale("log" if path.index.min() > 0 else "linear")
    return ax


def effect(
    model: BaseEstimator,
    X: TableLike,
    feature: str | int,
    *,
    ax: Axes | None = None,
    **options: int,
) -> Axes:
    """Plot the partial dependence of the model's log-odds or score on one feature.

    Parameters
    ----------
    model : estimator
        A fitted `cbc` classifier, or a fitted pipeline or search that ends in one.
    X : array-like or DataFrame of shape (n_samples, n_features)
        The rows to average over.
    feature : str or int
        A column name. An integer that is not a column name is a column index.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.
    **options
        Keyword arguments for `effects.partial_dependence`.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    dependence = effects.partial_dependence(model, X, feature, **options)
    model = effects.get_fitted_classifier(model)
    score_label = (
        f"{'Log-odds' if hasattr(model, 'predict_proba') else 'Score'} of {model.pos_label_}"
    )
    non_missing = dependence.drop(effects.MISSING, errors="ignore")
    if non_missing.empty or isinstance(non_missing.index[0], str):
        return _draw_dot_plot(
            make_labelled_axes(ax, score_label, dependence.index.name), dependence
        )
    ax = make_labelled_axes(ax, dependence.index.name, score_label)
    ax.plot(non_missing.index.astype(float), non_missing, color=COLOURS[0], marker=".")
    if len(non_missing) < len(dependence):
        x_limits = non_missing.index[[0, -1]].astype(float)
        plot_named_line(
            ax, x_limits, [dependence.iloc[-1]] * 2, "if missing", color=COLOURS[1], linestyle="--"
        )
    return ax


def importance(
    model: BaseEstimator,
    X: TableLike,
    y: ArrayLike,
    loss: Loss | None = None,
    *,
    top: int = 15,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Plot the features with the largest permutation importance.

    Parameters
    ----------
    model : estimator
        A fitted `cbc` classifier, or a fitted pipeline or search that ends in one.
    X : array-like or DataFrame of shape (n_samples, n_features)
        Held-out rows.
    y : array-like of shape (n_samples,)
        The class labels of ``X``.
    loss : Loss, optional
        The loss whose increase is measured. By default it is the fitting loss.
    top : int, default=15
        The maximum number of features to plot.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.
    **options
        Keyword arguments for `effects.permutation_importance`.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    importances = effects.permutation_importance(model, X, y, loss, **options)
    return _draw_dot_plot(
        make_labelled_axes(ax, "Rise in loss when the feature is shuffled", ""),
        importances.iloc[:top],
    )
