"""Cost-complexity pruning: the nested subtrees that are optimal as the penalty per leaf rises."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbc._support.compiling import kernel, kernel_in_place
from cbc._support.types import Floats, Ints
from cbc.losses import Loss
from cbc.tree.grower import TIE_TOLERANCE
from cbc.tree.nodes import Tree


@kernel
def compute_effective_alphas(parent: Ints, left: Ints, risk: Floats) -> Floats:
    """Return the penalty per leaf at which each node's branch is pruned to a leaf.

    A node's effective alpha is its branch's gain per extra leaf. Descendants with a smaller alpha
    are pruned earlier and are excluded; the others are pruned together with the node.
    """
    gain, extra_leaves, alpha = np.zeros(len(risk)), np.ones(len(risk)), np.zeros(len(risk))
    heap = np.zeros((len(risk), 2), dtype=np.int64)
    for node in range(len(risk) - 1, -1, -1):  # children before their parents
        if left[node]:
            gain[node] = risk[node] - risk[left[node]] - risk[left[node] + 1]
            descendant = merge_child_heaps(heap, alpha, left, node)
            while descendant and alpha[descendant] >= gain[node] / extra_leaves[node]:
                gain[node] += gain[descendant]
                extra_leaves[node] += extra_leaves[descendant]
                descendant = remove_heap_top(heap, alpha, node, descendant)
            alpha[node] = gain[node] / extra_leaves[node]
    for node in range(len(risk)):  # a node is pruned no later than its parent
        alpha[node] = max(0.0, min(alpha[node], alpha[parent[node]]))
    return alpha


class PruningPath(NamedTuple):
    """The nested subtrees of one tree. Risks and penalties are per unit of training weight."""

    tree: Tree
    risk: Floats  # by node: its risk as a leaf
    effective_alpha: (
        Floats  # by node: the effective alpha, the minimum penalty at which it is not split
    )

    @classmethod
    def from_tree(cls, tree: Tree, loss: Loss) -> PruningPath:
        """Find the subtrees that minimise the training risk under ``loss`` plus a leaf penalty."""
        return cls.from_trees([tree], loss)[0]

    @classmethod
    def from_trees(cls, trees: Sequence[Tree], loss: Loss) -> list[PruningPath]:
        """Return the path of each of ``trees``, from one evaluation of ``loss``."""
        positives = np.concatenate([tree.positives for tree in trees])
        weight = np.concatenate([tree.negatives for tree in trees]) + positives
        total_risk, paths, root = weight * loss.impurity(positives / weight), [], 0
        for tree in trees:
            risk = total_risk[root : root + len(tree.left)] / weight[root]
            paths.append(cls(tree, risk, compute_effective_alphas(tree.parent, tree.left, risk)))
            root += len(risk)
        return paths

    def get_penalties(self, min_penalty: float = 0.0) -> Floats:
        """Return the minimum penalty at which each subtree is optimal, root first.

        The penalties decrease to ``min_penalty``.
        """
        alphas = np.unique(
            self.effective_alpha[self.effective_alpha > min_penalty + TIE_TOLERANCE * self.risk[0]]
        )[::-1]
        is_distinct = np.diff(alphas, prepend=np.inf) < -TIE_TOLERANCE * self.risk[0]
        return np.append(alphas[is_distinct], min_penalty)

    def get_cv_alphas(self, penalties: Floats) -> Floats:
        """Return the midpoint of each subtree's penalty interval, for pruning the folds' trees."""
        return np.append((self.risk[0] + penalties[0]) / 2, np.sqrt(penalties[:-1] * penalties[1:]))

    def get_leaf_ranges(self, penalties: Floats) -> tuple[Ints, Ints]:
        """Return, for each node, the slice of ``penalties`` at which the node is a leaf.

        Each slice is a start index and a stop index. ``penalties`` must be in decreasing order.
        """
        leaf_stop = np.searchsorted(
            -penalties, TIE_TOLERANCE * self.risk[0] - self.effective_alpha, side="right"
        )
        leaf_start = leaf_stop[self.tree.parent]
        leaf_start[0] = 0
        return leaf_start, leaf_stop

    def extract_subtree(self, penalty: float) -> Tree:
        """Return the smallest subtree that is optimal at ``penalty``."""
        _, leaf_stop = self.get_leaf_ranges(np.array([penalty]))
        return self.tree.extract_subtree(leaf_stop == 0)


# A node's unmerged descendants form a skew heap with the largest alpha on top, so that pruning
# takes O(n log n) time, not O(n²). Node 0, the root, is the null pointer.
@kernel_in_place
def merge_child_heaps(heap: Ints, alpha: Floats, left: Ints, node: int) -> int:
    """Merge the heaps of the children of ``node``, and return the top of the merged heap."""
    left_child, right_child = left[node], left[node] + 1
    heap[node, 0] = _merge_heaps(
        heap, alpha, left_child if left[left_child] else 0, right_child if left[right_child] else 0
    )
    return heap[node, 0]


@kernel_in_place
def remove_heap_top(heap: Ints, alpha: Floats, node: int, top: int) -> int:
    """Remove ``top`` from the heap of ``node``, and return the new top."""
    heap[node, 0] = _merge_heaps(heap, alpha, heap[top, 0], heap[top, 1])
    return heap[node, 0]


@kernel_in_place
def _merge_heaps(heap: Ints, key: Floats, first_top: int, second_top: int) -> int:
    """Merge the max-heaps at ``first_top`` and ``second_top``, and return the new top."""
    if not first_top or (second_top and key[second_top] > key[first_top]):
        first_top, second_top = second_top, first_top
    merged_top = first_top
    while second_top:
        child = heap[first_top, 1]
        if not child or key[second_top] > key[child]:
            child, second_top = second_top, child
        heap[first_top, 0], heap[first_top, 1] = child, heap[first_top, 0]
        first_top = child
    return merged_top
