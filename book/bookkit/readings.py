"""The CART study under each specification that the paper permits, evaluated by exact risks.

The specifications share their samples, folds and unpruned trees, and differ in the subtree that
they select.
"""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bookkit.live import track_progress
from cbc._support.types import Floats, Ints
from cbc.losses import CostLoss
from cbc.selection import Selection, find_first_minimum
from cbc.simulation import SCENARIOS, GaussianScenario
from cbc.simulation.cart import compute_subtree_metrics, make_criteria
from cbc.simulation.metrics import get_decision_metric_names, validate_costs
from cbc.simulation.runner import TEST_SIZE, Replication
from cbc.tree.grower import GrowthParams, grow_tree
from cbc.tree.nodes import Tree
from cbc.tree.pruning import PruningPath
from cbc.tree.sorted_samples import sort_columns
from cbc.tree.subtree_losses import SubtreeLosses

NODE_SIZES = {"20/7": (20, 7), "10/3": (10, 3), "5/2": (5, 2), "2/1": (2, 1)}
MIN_CP_VALUES = {"0.01": 0.01, "0": 0.0}
CHOICES = {
    "node_sizes": list(NODE_SIZES),
    "least_cp": list(MIN_CP_VALUES),
    "cv_rule": ["midpoint", "endpoint", "rescaled endpoint", "one smaller"],
    "cost_cv": ["probabilities", "class labels"],
}
# One row per combination. Row 0 is the baseline specification, which `cart_study` runs.
READINGS = pd.DataFrame(product(*CHOICES.values()), columns=list(CHOICES)).rename_axis("reading")


class Study(NamedTuple):
    """Exact risks, with one row per replication and MultiIndex columns."""

    risks: pd.DataFrame  # by reading, metric, select_loss and fit_loss
    bounds: pd.DataFrame  # min and max subtree cost, by node_sizes, bound and fit_loss


class MajorityCost(CostLoss):
    """The cost of predicting the majority class of each leaf, regardless of the costs."""

    threshold = 0.5


def run_study(scenario: int, n: int, costs: CostLoss, replications: int, seed: int) -> Study:
    """Evaluate every specification for one `scenario` and `n`, on the samples of `cart_study`."""
    indices = track_progress(range(replications), f"Readings of Scenario {scenario}, n = {n}")
    samples = (draw_replication(scenario, n, index, seed) for index in indices)
    risks, bounds = zip(*(_run_replication(data, SCENARIOS[scenario], costs) for data in samples))
    fit_losses, select_losses = map(list, make_criteria(*validate_costs(costs, None)))
    specifications, metrics = list(READINGS.index), get_decision_metric_names(costs)
    return Study(
        _build_frame(
            risks,
            reading=specifications,
            metric=metrics,
            select_loss=select_losses,
            fit_loss=fit_losses,
        ),
        _build_frame(
            bounds, node_sizes=list(NODE_SIZES), bound=["floor", "ceiling"], fit_loss=fit_losses
        ),
    )


def draw_replication(scenario: int, n: int, replication: int, seed: int) -> Replication:
    """Return the data that `cart_study` draws for `scenario`, `n`, `replication` and `seed`."""
    return Replication.from_seed(scenario, SCENARIOS[scenario], n, seed, TEST_SIZE, replication)


def compute_node_probabilities(tree: Tree, scenario: GaussianScenario) -> Floats:
    """Return the joint probability of each class and node of `tree`, of shape (2, n_nodes).

    Row 0 is the negative class, and row 1 the positive class.
    """
    upper_bounds = np.full((len(tree.left), len(scenario.negative_mean)), np.inf)
    lower_bounds = -upper_bounds
    for node in np.flatnonzero(tree.left):  # parents come before their children
        left_child, feature = tree.left[node], tree.feature[node]
        lower_bounds[left_child : left_child + 2], upper_bounds[left_child : left_child + 2] = (
            lower_bounds[node],
            upper_bounds[node],
        )
        upper_bounds[left_child, feature] = lower_bounds[left_child + 1, feature] = tree.threshold[
            node
        ]
    means = np.array([scenario.negative_mean, scenario.positive_mean])[:, None]
    standard_deviations = np.array([scenario.negative_sd, scenario.positive_sd])[:, None, None]
    conditional_probabilities = (
        ndtr((upper_bounds - means) / standard_deviations)
        - ndtr((lower_bounds - means) / standard_deviations)
    ).prod(axis=-1)
    return conditional_probabilities * [[1 - scenario.prevalence], [scenario.prevalence]]


def compute_exact_risks(path: PruningPath, scenario: GaussianScenario, costs: CostLoss) -> Floats:
    """Return the error rate and three costs of each subtree in `path`, of shape (4, n_subtrees).

    The subtrees are nested, starting from the root.
    """
    penalties, node_probabilities = (
        path.get_penalties(),
        compute_node_probabilities(path.tree, scenario),
    )
    return compute_subtree_metrics(
        path, penalties, range(len(penalties)), node_probabilities, costs
    )


def _run_replication(
    data: Replication, scenario: GaussianScenario, costs: CostLoss
) -> tuple[Floats, Floats]:
    """Return one row of each frame of a `Study`, as an array with one axis per column level."""
    train, _, folds = data.to_datasets()
    sorted_columns, held_out_sets = (
        sort_columns(train),
        [train.select_rows(fold.test) for fold in folds],
    )
    splitting_criteria, pruning_criteria = make_criteria(*validate_costs(costs, None))
    losses = {**pruning_criteria, "majority": MajorityCost(**asdict(costs))}
    selections = [Selection.from_folds(loss, train, folds) for loss in losses.values()]
    risks, bounds = [], []
    for (min_split, min_leaf), (loss, risk) in product(
        NODE_SIZES.values(), splitting_criteria.values()
    ):
        growth_params = GrowthParams.from_loss(loss, min_split, min_leaf, None, False)
        trees = [
            grow_tree(train, sorted_columns, rows, growth_params)
            for rows in (None, *(fold.train for fold in folds))
        ]
        path, *fold_paths = PruningPath.from_trees(trees, risk)
        node_counts = [
            tree.count_classes_per_node(dataset) for tree, dataset in zip(trees[1:], held_out_sets)
        ]
        subtree_indices = _select_subtrees(path, fold_paths, node_counts, selections)
        # A tree whose risk is the cost loss already labels each leaf with its minimum-cost class.
        label_loss_name = "cost" if risk is costs else "majority"
        loss_indices = [
            [
                list(losses).index(cost_loss_name if name == "cost" else name)
                for name in pruning_criteria
            ]
            for cost_loss_name in ("cost", label_loss_name)
        ]
        subtree_risks = compute_exact_risks(path, scenario, costs)
        risks.append(np.moveaxis(subtree_risks[:, subtree_indices[..., loss_indices]], 0, -2))
        bounds.append([subtree_risks[1].min(), subtree_risks[1].max()])
    return _stack_results(risks), _stack_results(bounds)


def _select_subtrees(
    path: PruningPath,
    fold_paths: Sequence[PruningPath],
    node_counts: Sequence[Floats],
    selections: Sequence[Selection],
) -> Ints:
    """Return the index of the selected subtree, with the axes (least_cp, cv_rule, selection)."""
    endpoints = [path.get_penalties(cp * path.risk[0]) for cp in MIN_CP_VALUES.values()]
    midpoints = [path.get_cv_alphas(penalties) for penalties in endpoints]
    candidate_penalties = np.unique(np.concatenate(endpoints + midpoints))[::-1]

    def compute_cv_curves(paths: Sequence[PruningPath]) -> Floats:
        subtree_losses = SubtreeLosses(paths, node_counts, candidate_penalties)
        return np.array(
            [
                selection.pool_folds(subtree_losses.compute_losses(selection.loss))
                for selection in selections
            ]
        )

    def find_best_indices(curves: Floats, penalties: Floats) -> Ints:
        return np.array(
            [
                find_first_minimum(curve)
                for curve in curves[:, np.searchsorted(-candidate_penalties, -penalties)]
            ]
        )

    baseline_curves = compute_cv_curves(fold_paths)
    rescaled_curves = compute_cv_curves(
        [_rescale_root_risk(fold, path.risk[0]) for fold in fold_paths]
    )
    subtree_indices = []
    for endpoint_penalties, midpoint_penalties in zip(endpoints, midpoints):
        baseline_indices = find_best_indices(baseline_curves, midpoint_penalties)
        subtree_indices.append(
            [
                baseline_indices,
                find_best_indices(baseline_curves, endpoint_penalties),
                find_best_indices(rescaled_curves, endpoint_penalties),
                np.maximum(baseline_indices - 1, 0),
            ]
        )
    return np.array(subtree_indices)


def _rescale_root_risk(path: PruningPath, risk: float) -> PruningPath:
    """Rescale `path` so that its root risk equals `risk`.

    Penalties are then relative to the root risk of the tree that they prune.
    """
    scale = risk / path.risk[0]
    return path._replace(risk=path.risk * scale, effective_alpha=path.effective_alpha * scale)


def _stack_results(by_size_and_loss: Sequence[Floats | list[float]]) -> Floats:
    """Stack `by_size_and_loss`, with node sizes on the first axis and fit losses on the last."""
    values = np.array(by_size_and_loss)
    return np.moveaxis(values.reshape(len(NODE_SIZES), -1, *values.shape[1:]), 1, -1)


def _build_frame(rows: Sequence[Floats], **levels: Sequence[object]) -> pd.DataFrame:
    """Return a frame of the flattened `rows`, whose columns are the product of `levels`."""
    columns = pd.MultiIndex.from_product(levels.values(), names=list(levels))
    return pd.DataFrame(np.reshape(rows, (len(rows), -1)), columns=columns)
