"""The CART classifier."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import logit

from cbc._support.parameters import check_count, check_number
from cbc._support.progress import open_progress_bar
from cbc._support.records import Dataset
from cbc._support.rounding import snap_to_threshold
from cbc._support.threads import map_in_threads
from cbc._support.types import Floats, Ints, TableLike
from cbc.classifier.base import SelectingClassifier
from cbc.classifier.tree_description import format_tree, make_node_table
from cbc.losses import LogLoss, Loss
from cbc.selection import Selection
from cbc.tree.grower import GrowthParams, grow_tree
from cbc.tree.nodes import Tree
from cbc.tree.pruning import PruningPath
from cbc.tree.selection import prune_trees, select_subtree
from cbc.tree.sorted_samples import find_missing_columns, sort_columns
from cbc.tree.subtree_losses import SubtreeLosses

_SHRINKAGE_GRID = (1000.0, 300.0, 100.0, 30.0, 10.0, 3.0)
_SHRINKAGE_WITHOUT_CV = 10.0
_MAX_AUC_CANDIDATES = 200  # the AUC is not additive over leaves, so each subtree requires a sort
_MAX_ABS_LOGIT = 36.0  # the score of a pure leaf; beyond it, a probability rounds to 1


@dataclass(kw_only=True, eq=False, repr=False)
class TreeClassifier(SelectingClassifier):
    """A classification tree with separate losses for splitting and for pruning.

    It also takes the parameters of `SelectingClassifier`. ``fit_loss`` must be a proper scoring
    rule.

    If ``select_loss`` is None, the subtree is selected by log-loss with a noise tolerance. If its
    validation cost is not two standard errors below that of the best constant prediction, the
    selection is restricted to subtrees that predict that class for every sample.

    Parameters
    ----------
    min_samples_split : int, default=20
        The minimum number of samples required to split a node, regardless of sample weights.
    min_samples_leaf : int, default=7
        The minimum number of samples in a leaf, regardless of sample weights.
    max_depth : int, default=None
        The maximum number of splits from the root to a leaf. None means no limit.
    shrinkage : "auto" or float, default="auto"
        The number of pseudo-samples at the parent's probability that are averaged with each
        node's proportion of positives. 0 gives the unsmoothed proportions. ``"auto"`` selects it
        jointly with the subtree, or uses 10 if ``cv`` is None.
    discount_levels : "auto" or bool, default="auto"
        Whether to subtract the gain expected by chance from splits on a categorical feature with
        more than 8 levels in the node. ``"auto"`` means True unless ``shrinkage`` is 0, which is
        standard CART.
    prune_loss : Loss, default=None
        The proper scoring rule whose training risk defines the cost-complexity sequence. None
        means ``select_loss`` if that is proper, and ``fit_loss`` otherwise.

    Attributes
    ----------
    penalty_ : float or None
        The selected penalty per leaf, in units of the mean loss. None if the tree is unpruned.
    shrinkage_ : float
        The shrinkage of the fitted tree.

    Examples
    --------
    >>> from cbc import CostLoss
    >>> X, y = [[0]] * 50 + [[1]] * 50, [1] + [0] * 49 + [1] * 20 + [0] * 30
    >>> costs = CostLoss(false_positive=1, false_negative=5)
    >>> TreeClassifier(costs=costs).fit(X, y).predict([[0], [1]])
    array([0, 1])
    """

    prune_loss: Loss | None = None
    min_samples_split: int = 20
    min_samples_leaf: int = 7
    max_depth: int | None = None
    shrinkage: float | str = "auto"
    discount_levels: bool | str = "auto"

    def _check_parameters(self) -> None:
        for name in ("fit_loss", "prune_loss"):
            if (loss := getattr(self, name)) is not None and not getattr(loss, "is_proper", False):
                raise ValueError(
                    f"A tree's {name} must be a proper scoring rule; got {loss!r}, which has no "
                    "impurity."
                )
        check_count("min_samples_split", self.min_samples_split, 2)
        check_count("min_samples_leaf", self.min_samples_leaf)
        if self.max_depth is not None:
            check_count("max_depth", self.max_depth, 0)
        if self.shrinkage != "auto":
            check_number("shrinkage, unless 'auto',", self.shrinkage, include_low=True)
        if self.discount_levels not in ("auto", True, False):
            raise ValueError(
                f"discount_levels must be 'auto' or a bool; got {self.discount_levels!r}."
            )

    def _get_default_select_loss(self) -> Loss:
        return LogLoss()

    def _fit_dataset(self, dataset: Dataset, selection: Selection | None) -> None:
        select_loss = self._make_select_loss()
        default_prune_loss = select_loss if select_loss.is_proper else self.fit_loss_
        self._prune_loss = self.prune_loss or default_prune_loss
        trees = self._grow_trees(
            dataset, [fold.train for fold in selection.folds] if selection else []
        )
        # Copying the arrays releases their unused capacity.
        self._unpruned_tree, penalty = Tree._make(map(np.copy, trees[0])), None
        fixed_shrinkage = None if self.shrinkage == "auto" else float(self.shrinkage)
        self.shrinkage_ = _SHRINKAGE_WITHOUT_CV if fixed_shrinkage is None else fixed_shrinkage
        self._cv_penalties: Floats | None = None
        self._cv_losses: Floats | None = None
        if selection:
            test_sets = [dataset.select_rows(fold.test) for fold in selection.folds]
            max_candidates = np.inf if select_loss.is_pointwise else _MAX_AUC_CANDIDATES
            candidates = prune_trees(trees, test_sets, self._prune_loss, 0.0, max_candidates)
            threshold = None if self.select_loss else self._remove_prevalence_shift(self.threshold_)
            # With class weights, the weight of one sample can exceed every value of the grid.
            typical_weight = np.average(dataset.weight / dataset.counts, weights=dataset.weight)
            grid = np.multiply(_SHRINKAGE_GRID, max(1, round(typical_weight))).tolist()
            best_index, self.shrinkage_, self._cv_losses = select_subtree(
                candidates,
                selection,
                grid if fixed_shrinkage is None else [fixed_shrinkage],
                threshold,
            )
            self._cv_penalties = candidates.penalties
            penalty = float(candidates.penalties[best_index])
        self._apply_penalty(penalty)

    def _grow_trees(self, dataset: Dataset, train_indices: list[Ints]) -> list[Tree]:
        """Return a tree on all rows, followed by one for each fold's ``train_indices``."""
        should_discount = (
            self.shrinkage != 0 if self.discount_levels == "auto" else self.discount_levels
        )
        params = GrowthParams.from_loss(
            self.fit_loss_,
            self.min_samples_split,
            self.min_samples_leaf,
            self.max_depth,
            bool(should_discount),
        )
        with open_progress_bar(self.progress, "Trees", len(train_indices) + 1) as report:
            sorted_columns = sort_columns(dataset)
            self._has_missing = find_missing_columns(sorted_columns)

            def grow_and_report(rows: Ints | None) -> Tree:
                tree = grow_tree(dataset, sorted_columns, rows, params, report)
                report(1)
                return tree

            return map_in_threads(
                grow_and_report,
                [None, *train_indices],
                50 * sorted_columns.size * len(train_indices),
            )

    @property
    def _pruning_path(self) -> PruningPath:
        return PruningPath.from_tree(self._unpruned_tree, self._prune_loss)

    def _apply_penalty(self, penalty: float | None) -> None:
        """Prune the tree unless ``penalty`` is None, and compute the node probabilities."""
        self.penalty_ = penalty
        self._tree = (
            self._unpruned_tree if penalty is None else self._pruning_path.extract_subtree(penalty)
        )
        self._train_probabilities = self._tree.compute_probabilities(self.shrinkage_)
        self._node_probabilities = snap_to_threshold(
            self._train_probabilities.copy(), self.threshold_
        )
        if self.prevalence_shift_:
            self._node_probabilities = self._convert_to_probability(
                logit(self._train_probabilities)
            )

    def _predict_scores(self, X: Floats) -> Floats:
        return logit(self._train_probabilities[self._tree.find_leaves(X)]).clip(
            -_MAX_ABS_LOGIT, _MAX_ABS_LOGIT
        )

    def _predict_probability(self, X: Floats) -> Floats:
        return self._node_probabilities[self._tree.find_leaves(X)]

    def apply(self, X: TableLike) -> Ints:
        """Return the index of each sample's leaf.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        leaves : ndarray of shape (n_samples,)
            The index of each sample's leaf in `nodes_`.
        """
        X_encoded = self._encode_features(X)
        return self._tree.find_leaves(X_encoded)

    def pruned(self, penalty: float | None) -> Self:
        """Return a copy of the fitted model that is pruned at a different penalty.

        Parameters
        ----------
        penalty : float or None
            The non-negative penalty per leaf, in units of the mean loss. None disables pruning.

        Returns
        -------
        model : TreeClassifier
            The pruned copy.
        """
        self._check_is_fitted()
        if penalty is not None:
            check_number("penalty", penalty, include_low=True)
        model = copy.copy(self)
        model._apply_penalty(penalty)
        return model

    @property
    def n_leaves_(self) -> int:
        """The number of leaves after pruning."""
        self._check_is_fitted()
        return (len(self._tree.left) + 1) // 2

    @property
    def pruning_path_(self) -> pd.DataFrame:
        """The cost-complexity sequence, as a DataFrame with one row per subtree, root first.

        The columns are ``penalty`` (the smallest at which the subtree is optimal), ``leaves``,
        ``risk`` (on the training data) and, unless ``cv`` is None, ``cv_loss``.
        """
        self._check_is_fitted()
        path = self._pruning_path
        penalties = path.get_penalties() if self._cv_penalties is None else self._cv_penalties
        train_losses = SubtreeLosses.from_training(path, penalties)
        columns = {
            "penalty": penalties,
            "leaves": train_losses.sum_over_leaves(np.ones(len(path.risk)))[0].astype(int),
            "risk": train_losses.sum_over_leaves(path.risk)[0],
        }
        return pd.DataFrame(
            columns if self._cv_losses is None else columns | {"cv_loss": self._cv_losses}
        )

    @property
    def nodes_(self) -> pd.DataFrame:
        """The nodes, as a DataFrame of shape (n_nodes, 8) in which parents precede children.

        The columns are ``parent``, ``depth``, ``rule`` (the condition that leads to the node),
        ``cases`` (its sample count), ``positives`` (that count times the weighted proportion of
        positives), ``probability``, ``flagged`` (whether it predicts ``pos_label_``) and ``leaf``.
        """
        self._check_is_fitted()
        return make_node_table(
            self._tree, self.schema_, self._has_missing, self._node_probabilities, self.threshold_
        )

    @property
    def feature_importances_(self) -> Floats:
        """The impurity-based importances, as an ndarray of shape (n_features,).

        Each is the feature's proportion of the total decrease in ``fit_loss`` over all splits.
        """
        self._check_is_fitted()
        tree, risk = self._tree, PruningPath.from_tree(self._tree, self.fit_loss_).risk
        splits = np.flatnonzero(tree.left)
        gain = risk[splits] - risk[tree.left[splits]] - risk[tree.left[splits] + 1]
        return np.bincount(tree.feature[splits], gain, self.n_features_in_) / (gain.sum() or 1.0)

    def to_text(self) -> str:
        """Format the tree as indented rules.

        Returns
        -------
        text : str
            One line per node, with its rule, sample counts, probability and, for a leaf, decision.
        """
        return format_tree(self.nodes_)
