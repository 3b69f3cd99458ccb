"""The loss of every subtree of several trees, from one pass over their nodes."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from cbc._support.compiling import kernel
from cbc._support.rounding import snap_to_threshold
from cbc._support.targets import ScoredTargets
from cbc._support.types import Floats, Ints
from cbc.losses import Loss
from cbc.losses.interpolation import sum_class_losses
from cbc.tree.pruning import PruningPath


class SubtreeLosses:
    """The class weights in the nodes of several trees, for scoring each tree at each penalty.

    The node arrays are concatenated over the trees.
    """

    def __init__(
        self, paths: Sequence[PruningPath], class_weights: Sequence[Floats], penalties: Floats
    ) -> None:
        self.trees = [path.tree for path in paths]
        self.shape = (len(paths), len(penalties))
        self.tree_index = np.repeat(np.arange(len(paths)), [len(path.risk) for path in paths])
        self.leaf_start, self.leaf_stop = np.hstack(
            [path.get_leaf_ranges(penalties) for path in paths]
        )
        self.negatives, self.positives = np.hstack([w / w[:, 0].sum() for w in class_weights])
        self._probability_cache: dict[float, Floats] = {}

    @classmethod
    def from_training(cls, path: PruningPath, penalties: Floats) -> SubtreeLosses:
        """Prepare to score the subtrees of ``path`` on their training samples."""
        return cls([path], [np.array([path.tree.negatives, path.tree.positives])], penalties)

    def compute_losses(self, loss: Loss, shrinkage: float = 0.0) -> Floats:
        """Return the mean ``loss`` of each subtree, of shape (n_trees, n_penalties)."""
        p = self._get_probabilities(shrinkage, loss.threshold)
        if not loss.is_pointwise:
            losses = [
                self._compute_ranking_loss(loss, p, *index) for index in np.ndindex(self.shape)
            ]
            return np.reshape(losses, self.shape)
        partial_losses = loss.partial_at_score(logit(p))
        return self.sum_over_leaves(
            sum_class_losses(self.negatives, self.positives, partial_losses)
        )

    def compute_root_disagreement(
        self, threshold: float, shrinkage: float
    ) -> tuple[Floats, Floats]:
        """Return the proportion of predictions that differ from the root's, and the cost saved.

        The saving is per sample, for costs that sum to 1. Both have shape (n_trees, n_penalties).
        """
        is_flagged = self._get_probabilities(shrinkage, threshold) > threshold
        decision_change = (
            is_flagged.astype(int) - is_flagged[np.searchsorted(self.tree_index, self.tree_index)]
        )
        proportion = self.negatives + self.positives
        saving = decision_change * (self.positives - threshold * proportion)
        return self.sum_over_leaves(abs(decision_change) * proportion), self.sum_over_leaves(saving)

    def _get_probabilities(self, shrinkage: float, threshold: float) -> Floats:
        if shrinkage not in self._probability_cache:
            probabilities = [tree.compute_probabilities(shrinkage) for tree in self.trees]
            self._probability_cache[shrinkage] = np.concatenate(probabilities)
        return snap_to_threshold(self._probability_cache[shrinkage].copy(), threshold)

    def sum_over_leaves(self, node_values: Floats) -> Floats:
        """Sum ``node_values`` over each subtree's leaves, into shape (n_trees, n_penalties)."""
        return _sum_over_leaves(
            node_values, self.tree_index, self.leaf_start, self.leaf_stop, *self.shape
        )

    def _compute_ranking_loss(self, loss: Loss, p: Floats, tree: int, subtree: int) -> float:
        leaves = np.flatnonzero(
            (self.tree_index == tree) & (self.leaf_start <= subtree) & (subtree < self.leaf_stop)
        )
        weight = np.append(self.negatives[leaves], self.positives[leaves])
        y = np.repeat([False, True], len(leaves))
        return loss.compute_mean_loss(ScoredTargets(y, np.tile(p[leaves], 2), weight))


@kernel
def _sum_over_leaves(
    node_values: Floats,
    tree_index: Ints,
    leaf_start: Ints,
    leaf_stop: Ints,
    tree_count: int,
    subtree_count: int,
) -> Floats:
    # A difference array. Infinite values are counted separately, because inf - inf is NaN.
    delta = np.zeros((tree_count, subtree_count + 1, 2))
    for node, value in enumerate(node_values):
        if leaf_start[node] < leaf_stop[node]:
            is_infinite = int(np.isinf(value))
            delta[tree_index[node], leaf_start[node], is_infinite] += 1.0 if is_infinite else value
            delta[tree_index[node], leaf_stop[node], is_infinite] -= 1.0 if is_infinite else value
    sums = np.empty((tree_count, subtree_count))
    for tree in range(tree_count):
        total = infinite_count = 0.0
        for subtree in range(subtree_count):
            total += delta[tree, subtree, 0]
            infinite_count += delta[tree, subtree, 1]
            sums[tree, subtree] = np.inf if infinite_count else total
    return sums
