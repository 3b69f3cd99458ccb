"""A fitted tree as flat arrays, and its traversal."""

from typing import NamedTuple

import numpy as np

from cbc._support.compiling import kernel, kernel_in_place, kernel_inline, unsigned
from cbc._support.records import Dataset
from cbc._support.strided import StridedMatrix, get_value
from cbc._support.threads import map_row_blocks
from cbc._support.types import Bools, Floats, Ints

_ROW_BLOCK_SIZE = 16  # rows whose traversals are interleaved, to hide memory latency


class Tree(NamedTuple):
    """Nodes in breadth-first order, so that a parent precedes its children."""

    parent: Ints
    left: Ints  # 0 at a leaf; the right child is left + 1
    depth: Ints
    feature: Ints
    level_start: Ints  # the node's slice of minority_levels
    level_stop: Ints
    below_row: Ints  # the training rows on either side of a numeric cut
    above_row: Ints
    threshold: Floats  # a numeric value goes left if it is at most this threshold
    value_below: Floats  # the feature's values in below_row and above_row
    value_above: Floats
    negatives: Floats  # the total weight of each class
    positives: Floats
    sample_counts: Floats
    missing_left: Bools
    majority_left: Bools
    categorical: Bools
    minority_levels: Ints  # by split, sorted: the levels that go to the child with less weight

    @classmethod
    def allocate(cls, node_capacity: int, level_capacity: int) -> Tree:
        """Allocate ``node_capacity`` zeroed nodes and ``level_capacity`` minority levels."""
        ints, floats = np.zeros((8, node_capacity), dtype=np.int64), np.zeros((6, node_capacity))
        flags, levels = np.zeros((3, node_capacity), bool), np.empty(level_capacity, np.int32)
        return cls(*ints, *floats, *flags, levels)  # type: ignore[call-arg]

    def finalize(self, node_count: int, X: Floats) -> Tree:
        """Return the first ``node_count`` nodes, with numeric cuts at midpoints of ``X``."""
        levels = self.minority_levels[: self.level_stop[node_count - 1]]
        tree = self._replace(minority_levels=levels)._select_nodes(slice(node_count))
        _set_numeric_cuts(tree, StridedMatrix.from_array(X))
        return tree

    def extract_subtree(self, is_split: Bools) -> Tree:
        """Return the subtree whose internal nodes are those in the mask ``is_split``.

        ``is_split`` must include every ancestor of each node that it includes.
        """
        is_kept = is_split[self.parent]
        is_kept[0] = True
        new_index = np.cumsum(is_kept) - 1
        tree = self._replace(parent=new_index[self.parent], left=new_index[self.left] * is_split)
        return tree._select_nodes(is_kept)

    def _select_nodes(self, index: slice | Bools) -> Tree:
        node_arrays = {
            name: array for name, array in self._asdict().items() if name != "minority_levels"
        }
        return self._replace(**{name: array[index] for name, array in node_arrays.items()})

    def find_leaves(self, X: Floats) -> Ints:
        """Return the leaf index of each row of ``X``."""
        leaves, matrix = np.zeros(len(X), dtype=np.int64), StridedMatrix.from_array(X)
        map_row_blocks(
            lambda start, stop: _traverse_tree(self, matrix, start, stop, leaves), len(leaves), 20
        )
        return leaves

    def count_classes_per_node(self, dataset: Dataset) -> Floats:
        """Return the weight of negatives and of positives in each node, of shape (2, n_nodes)."""
        leaves = self.find_leaves(dataset.X)
        return _sum_class_weights(self.parent, leaves, dataset.y, dataset.weight)

    def compute_probabilities(self, shrinkage: float) -> Floats:
        """Return the m-estimate of each node's probability, with m = ``shrinkage``.

        The prior of a node is the m-estimate of its parent.
        """
        return _compute_m_estimates(self.parent, self.negatives, self.positives, float(shrinkage))


@kernel_in_place
def _set_numeric_cuts(tree: Tree, X: StridedMatrix) -> None:
    """Set ``threshold``, ``value_below`` and ``value_above`` for each numeric split of ``tree``."""
    for node in range(len(tree.left)):
        if tree.left[node] and not tree.categorical[node]:
            value_below = tree.value_below[node] = get_value(
                X, tree.below_row[node], tree.feature[node]
            )
            value_above = tree.value_above[node] = get_value(
                X, tree.above_row[node], tree.feature[node]
            )
            midpoint = value_below / 2 + value_above / 2
            tree.threshold[node] = (
                np.inf
                if np.isnan(value_above)
                else midpoint
                if midpoint < value_above
                else value_below
            )


@kernel_inline
def _is_minority_level(tree: Tree, node: int, level: float) -> bool:
    """Search the minority levels of ``node`` for ``level``, by branchless bisection."""
    index = unsigned(tree.level_start[node])
    size = unsigned(tree.level_stop[node]) - index
    while size > 1:
        half_size = size >> unsigned(1)
        index += half_size * unsigned(tree.minority_levels[index + half_size] <= level)
        size -= half_size
    return size > 0 and tree.minority_levels[index] == level


@kernel_in_place
def _traverse_tree(tree: Tree, X: StridedMatrix, start: int, stop: int, leaves: Ints) -> None:
    """Write the leaf index of the rows ``start:stop`` into ``leaves``, which must be zeroed."""
    for block_start in range(start, stop, _ROW_BLOCK_SIZE):
        is_active = tree.left[0]
        while is_active:
            is_active = 0
            for row in range(block_start, min(block_start + _ROW_BLOCK_SIZE, stop)):
                i = unsigned(row)
                node = unsigned(leaves[i])
                value, left = get_value(X, i, tree.feature[node]), tree.left[node]
                goes_right = value > tree.threshold[node]
                if np.isnan(value):
                    goes_right = not tree.missing_left[node]
                elif tree.categorical[node]:
                    goes_right = _is_minority_level(tree, node, value) == tree.majority_left[node]
                leaves[i] += (left > 0) * (left + goes_right - leaves[i])
                is_active |= left


@kernel
def _sum_class_weights(parent: Ints, leaves: Ints, y: Bools, weight: Floats) -> Floats:
    totals = np.zeros((2, len(parent)))
    for i in range(len(leaves)):
        totals[int(y[i]), leaves[i]] += weight[i]
    for node in range(len(parent) - 1, 0, -1):
        for label in range(2):
            totals[label, parent[node]] += totals[label, node]
    return totals


@kernel
def _compute_m_estimates(
    parent: Ints, negatives: Floats, positives: Floats, shrinkage: float
) -> Floats:
    p = np.zeros(len(parent))
    for node in range(len(parent)):
        prior_weight = shrinkage if node else 0.0
        total_weight = negatives[node] + positives[node] + prior_weight
        p[node] = (positives[node] + prior_weight * p[parent[node]]) / total_weight
    return p
