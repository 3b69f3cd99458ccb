"""Tree growth: each node takes the split that reduces the risk most."""

import math
from typing import NamedTuple

from cbc._support.compiling import kernel_in_place, kernel_inline
from cbc._support.progress import ProgressCallback, ignore_progress
from cbc._support.records import Dataset
from cbc._support.types import Ints
from cbc.losses import Loss
from cbc.losses.interpolation import PiecewiseCubic, evaluate_function, interpolate_impurity
from cbc.tree.hull import find_convex_hull
from cbc.tree.nodes import Tree
from cbc.tree.sorted_samples import SortedSamples, partition_samples
from cbc.tree.value_groups import (
    BY_POSITIVE_RATE,
    BY_VALUE,
    CumulativeCounts,
    get_candidate_orders,
    group_by_value,
    record_split,
    reorder_groups,
)

TIE_TOLERANCE = 1e-10  # risks are equal within this fraction of the node's risk
_MAX_WORK_PER_CALL = 30_000_000  # cells; the kernel then returns, so that Python can handle Ctrl-C


class GrowthParams(NamedTuple):
    """The splitting criterion and the stopping conditions."""

    impurity: PiecewiseCubic
    min_samples_split: int
    min_samples_leaf: int
    max_depth: int
    discount_levels: bool  # whether to subtract `compute_null_gain` from a categorical split's gain

    @classmethod
    def from_loss(
        cls,
        loss: Loss,
        min_samples_split: int,
        min_samples_leaf: int,
        max_depth: int | None,
        discount_levels: bool,
    ) -> GrowthParams:
        """Interpolate the impurity of ``loss``. A ``max_depth`` of None means no limit."""
        return cls(
            interpolate_impurity(loss),
            int(min_samples_split),
            int(min_samples_leaf),
            2**31 if max_depth is None else int(max_depth),
            discount_levels,
        )


def grow_tree(
    dataset: Dataset,
    entries: Ints,
    rows: Ints | None,
    params: GrowthParams,
    report: ProgressCallback = ignore_progress,
) -> Tree:
    """Grow a tree on the ``rows`` of ``dataset``, or on all rows if ``rows`` is None.

    ``entries`` is the result of `sort_columns` for ``dataset``.
    """
    samples = SortedSamples.from_dataset(dataset, entries, rows, params.min_samples_leaf)
    tree = Tree.allocate(len(samples.start), _compute_level_capacity(dataset, rows))
    groups, node, node_count = CumulativeCounts.allocate(samples.stop[0]), 0, 1
    while node < node_count:
        report(0)
        node, node_count = split_nodes(tree, samples, groups, params, node, node_count)
    return tree.finalize(node_count, dataset.X)


def _compute_level_capacity(dataset: Dataset, rows: Ints | None) -> int:
    """Return an upper bound on the size of ``Tree.minority_levels``.

    Each element sends a row to a child with at most half of its parent's weight.
    """
    if not dataset.level_counts.any():
        return 0
    row_count = len(dataset.weight if rows is None else rows)
    max_halvings = math.log2(row_count * dataset.weight.max()) - math.log2(dataset.weight.min())
    return row_count * min(int(max_halvings) + 2, int(dataset.level_counts.max()))


@kernel_in_place
def split_nodes(
    tree: Tree,
    samples: SortedSamples,
    groups: CumulativeCounts,
    params: GrowthParams,
    node: int,
    node_count: int,
) -> tuple[int, int]:
    """Split nodes in breadth-first order. Return the next ``node`` and the new ``node_count``."""
    cell_count = 0
    while node < node_count and cell_count < _MAX_WORK_PER_CALL:
        record_node_totals(tree, samples, groups, node)
        tree.level_start[node] = tree.level_stop[node] = tree.level_stop[max(node - 1, 0)]
        is_impure = tree.negatives[node] > 0 and tree.positives[node] > 0
        if (
            is_impure
            and tree.sample_counts[node] >= params.min_samples_split
            and tree.depth[node] < params.max_depth
        ):
            has_split, feature, order, cut = find_best_split(tree, samples, groups, params, node)
            if has_split:
                tree.left[node], node_count = node_count, node_count + 2
                record_split(tree, samples, groups, node, feature, order, cut)
                add_children(tree, samples, params, node)
            cell_count += (samples.stop[node] - samples.start[node]) * len(samples.entries)
        node += 1
    return node, node_count


@kernel_in_place
def find_best_split(
    tree: Tree, samples: SortedSamples, groups: CumulativeCounts, params: GrowthParams, node: int
) -> tuple[bool, int, int, int]:
    """Return whether a split has positive gain, and the best split's feature, order and cut.

    Of tied splits, the first is chosen.
    """
    node_risk = compute_risk(params.impurity, tree.negatives[node], tree.positives[node])
    best_split, best_gain = (False, 0, 0, 0), 0.0
    for feature in range(len(samples.entries)):
        group_count = group_by_value(samples, node, feature, groups)
        for order in get_candidate_orders(samples, node, feature):
            if order != BY_VALUE:
                reorder_groups(groups, group_count, order)
            cut, gain = find_best_cut(groups, group_count, params, node_risk)
            if order == BY_POSITIVE_RATE and params.discount_levels:
                gain -= compute_null_gain(
                    params.impurity, tree.negatives[node], tree.positives[node], group_count
                )
            if gain > best_gain + TIE_TOLERANCE * node_risk:
                best_split, best_gain = (True, feature, order, cut), gain
    return best_split


@kernel_inline
def find_best_cut(
    groups: CumulativeCounts, group_count: int, params: GrowthParams, node_risk: float
) -> tuple[int, float]:
    """Return the last group left of the best cut, and the gain. Ties go to the lowest cut."""
    first, last = 0, group_count - 2
    while first <= last and groups.counts[first] < params.min_samples_leaf:
        first += 1
    while (
        first <= last
        and groups.counts[group_count - 1] - groups.counts[last] < params.min_samples_leaf
    ):
        last -= 1
    best_cut, best_gain, tolerance = 0, -math.inf, TIE_TOLERANCE * node_risk
    for cut in groups.candidates[: find_convex_hull(groups, first, last)]:
        gain = compute_gain(groups, group_count, cut, params.impurity, node_risk)
        if gain > best_gain + tolerance or (gain >= best_gain - tolerance and cut < best_cut):
            best_cut, best_gain = int(cut), gain
    return best_cut, best_gain


@kernel_inline
def compute_gain(
    groups: CumulativeCounts, group_count: int, cut: int, impurity: PiecewiseCubic, node_risk: float
) -> float:
    """Return ``node_risk`` minus the children's risks, if the groups up to ``cut`` go left."""
    negatives, positives, last = groups.negatives, groups.positives, group_count - 1
    left_risk = compute_risk(impurity, negatives[cut], positives[cut])
    right_risk = compute_risk(
        impurity, negatives[last] - negatives[cut], positives[last] - positives[cut]
    )
    return node_risk - left_risk - right_risk


@kernel_inline
def compute_risk(impurity: PiecewiseCubic, negatives: float, positives: float) -> float:
    """Return a node's total weight times its ``impurity``, a function of the node's log-odds."""
    if negatives > 0 and positives > 0:
        log_odds = math.log(positives / negatives)
    else:
        log_odds = math.inf if positives > 0 else -math.inf
    return (negatives + positives) * evaluate_function(impurity, 0, log_odds)


@kernel_in_place
def compute_null_gain(
    impurity: PiecewiseCubic, negatives: float, positives: float, level_count: int
) -> float:
    """Return `compute_null_chi_square` in units of risk.

    The unit is the gain of a split into equal halves whose chi-square statistic is 1.
    """
    count_shift = math.sqrt(negatives * positives / (negatives + positives)) / 2
    unit_gain = compute_risk(impurity, negatives, positives)
    for sign in (-1, 1):
        unit_gain -= compute_risk(
            impurity, negatives / 2 + sign * count_shift, positives / 2 - sign * count_shift
        )
    return max(0.0, unit_gain) * compute_null_chi_square(level_count)


@kernel_inline
def compute_null_chi_square(level_count: int) -> float:
    """Return the excess chi-square of an uninformative categorical feature's best split.

    The excess is over an uninformative numeric feature. Per level, it is 2 / pi if levels have
    many samples, and up to 2 log 2 if each has one.
    """
    return 1.3 * max(0, level_count - 8)


@kernel_in_place
def record_node_totals(
    tree: Tree, samples: SortedSamples, groups: CumulativeCounts, node: int
) -> None:
    """Write the sample count and the class weights of ``node`` into ``tree``."""
    last_group = group_by_value(samples, node, 0, groups) - 1
    tree.negatives[node], tree.positives[node] = (
        groups.negatives[last_group],
        groups.positives[last_group],
    )
    tree.sample_counts[node] = groups.counts[last_group]


@kernel_in_place
def add_children(tree: Tree, samples: SortedSamples, params: GrowthParams, node: int) -> None:
    """Initialise the two children of ``node``, and partition its samples between them."""
    left, depth = tree.left[node], tree.depth[node] + 1
    for child in (left, left + 1):
        tree.parent[child], tree.depth[child] = node, depth
    # Nodes at max_depth need only their totals, for which one column suffices.
    partition_samples(samples, node, left, 1 if depth == params.max_depth else len(samples.entries))
