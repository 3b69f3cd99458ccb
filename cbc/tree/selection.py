"""Subtree selection by cross-validation, shared by the classifier and the CART study."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbc._support.records import Dataset
from cbc._support.types import Bools, Floats
from cbc.losses import Loss
from cbc.selection import Selection
from cbc.tree.nodes import Tree
from cbc.tree.pruning import PruningPath
from cbc.tree.subtree_losses import SubtreeLosses

_MIN_Z_SCORE = 2.0  # of a default tree's cost saving over the trivial rule


class Candidates(NamedTuple):
    """A tree's nested subtrees, root first, and the folds' trees pruned to match each."""

    path: PruningPath
    penalties: Floats
    held_out: SubtreeLosses


def prune_trees(
    trees: Sequence[Tree],
    held_out: Sequence[Dataset],
    loss: Loss,
    min_cp: float,
    max_candidates: float,
) -> Candidates:
    """Prune ``trees`` by ``loss``: first the whole dataset's tree, then one for each fold.

    Return at most ``max_candidates`` subtrees, with penalties of at least ``min_cp`` times the
    root's risk.
    """
    path, *fold_paths = PruningPath.from_trees(trees, loss)
    penalties = path.get_penalties(min_cp * path.risk[0])
    cv_alphas = path.get_cv_alphas(penalties)
    if len(penalties) > max_candidates:
        indices = (
            np.unique(np.geomspace(1, len(penalties), int(max_candidates)).round()).astype(int) - 1
        )
        penalties, cv_alphas = penalties[indices], cv_alphas[indices]
    class_weights = [
        tree.count_classes_per_node(test) for tree, test in zip(trees[1:], held_out, strict=True)
    ]
    return Candidates(path, penalties, SubtreeLosses(fold_paths, class_weights, cv_alphas))


def select_subtree(
    candidates: Candidates,
    selection: Selection,
    shrinkages: Sequence[float] = (0.0,),
    threshold: float | None = None,
) -> tuple[int, float, Floats]:
    """Return the subtree index and shrinkage chosen by held-out loss, and that shrinkage's curve.

    Given a ``threshold``, a subtree may disagree with the root only if its saving is significant.
    """
    fold_losses = (candidates.held_out.compute_losses(selection.loss, m) for m in shrinkages)
    # Shape (n_subtrees, n_shrinkages).
    losses = np.array([selection.pool_folds(curves) for curves in fold_losses]).T
    subtree, k = divmod(selection.choose_candidate(losses.ravel()), len(shrinkages))
    if threshold and is_saving_insignificant(
        candidates, selection, subtree, shrinkages[k], threshold
    ):
        masked = np.where(disagrees_with_root(candidates, shrinkages, threshold), np.inf, losses)
        subtree, k = divmod(selection.choose_candidate(masked.ravel()), len(shrinkages))
    return subtree, shrinkages[k], losses[:, k]


def disagrees_with_root(
    candidates: Candidates, shrinkages: Sequence[float], threshold: float
) -> Bools:
    """Return, by subtree and shrinkage, whether any training prediction differs from the root's."""
    training_losses = SubtreeLosses.from_training(candidates.path, candidates.penalties)
    proportions, _ = zip(
        *(training_losses.compute_root_disagreement(threshold, m) for m in shrinkages)
    )
    return np.vstack(proportions).T > 1e-12  # allows for rounding error


def is_saving_insignificant(
    candidates: Candidates, selection: Selection, subtree: int, shrinkage: float, threshold: float
) -> bool:
    """Test the held-out cost saving of ``subtree`` over the trivial rule, by its z-score."""
    disagreement = candidates.held_out.compute_root_disagreement(threshold, shrinkage)
    proportion, saving = (
        selection.pool_folds(fold_values)[subtree] for fold_values in disagreement
    )
    standard_error = np.sqrt(
        abs(proportion) * threshold * (1 - threshold) / selection.fold_weights.sum()
    )
    return bool(saving <= _MIN_Z_SCORE * standard_error)
