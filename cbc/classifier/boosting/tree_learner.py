"""Shallow trees as base learners, grown level by level from histograms of the residuals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cbc._support.compiling import (
    kernel_in_place,
    kernel_inline,
    kernel_summing,
    unsigned,
)
from cbc._support.progress import ProgressCallback
from cbc._support.sorting import argsort_into
from cbc._support.types import Bools, Floats, Ints
from cbc.boosting.descent import BoostingArrays
from cbc.classifier.boosting.histograms import (
    Histograms,
    Sums,
    assign_slots,
    fill_histograms,
    locate_histogram,
)
from cbc.classifier.boosting.tree_predictor import TreeEnsemble, TreeSteps, get_child, send_right
from cbc.preprocessing.binning import BinnedData
from cbc.tree.grower import compute_null_chi_square

_L2_REGULARIZATION = 1.0  # added to a leaf's Hessian
_MIN_LEAF_HESSIAN = 0.1 * (1 - 1e-9)
_LEVEL_SMOOTHING = 10.0  # added to a level's Hessian, so that rare levels sort to the middle
_EMPTY_HESSIAN = 1e-9  # the most that rounding leaves in a bin without cases
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)


class GrowthState(NamedTuple):
    """A growing tree. Node k has the children 2k and 2k + 1."""

    histograms: Histograms
    is_categorical: Bools
    weight: Floats  # empty if no feature is categorical
    l2_regularization: float
    sum_residuals: Floats  # by node
    sum_hessians: Floats
    order: Ints  # the codes, in the order in which they are cut
    sort_key: Floats


class Split(NamedTuple):
    """A node's best split. ``k`` indexes the sampled features, and is -1 if there is none."""

    k: int
    missing_last: bool
    cut: int  # the last position on the left
    left_residual: float
    left_hessian: float


class TreeStepper(NamedTuple):
    """Tree steps under one set of row weights."""

    state: GrowthState
    all_features: Ints  # a prefix is sampled for the current tree
    random_state: Ints
    rate: float

    @kernel_in_place
    def step(self, arrays: BoostingArrays, steps: TreeSteps, k: int) -> None:
        """Grow a tree on the pseudo-residuals, and add its shrunken predictions to the scores."""
        state, level_start = self.state, 1
        sample_features(self.all_features, len(state.histograms.features), self.random_state)
        null_gain = initialize_root(state, arrays.residual, arrays.hessian)
        while level_start < steps.values.shape[1]:
            fill_histograms(state.histograms, arrays.residual, arrays.hessian, level_start)
            split_level(state, level_start, null_gain, steps.features[k], steps.goes_right[k])
            level_start *= 2
        finalize_leaves(state, self.rate, steps.values[k], arrays.score)


@kernel_in_place
def split_level(
    state: GrowthState, level_start: int, null_gain: float, features: Ints, goes_right: Ints
) -> None:
    """Split nodes ``level_start`` to ``2 * level_start``; assign their rows to the children."""
    histograms, residuals, hessians = state.histograms, state.sum_residuals, state.sum_hessians
    if level_start == 1:
        sums = histograms.sums[locate_histogram(histograms, 0, 1)]
        for code in range(len(sums)):
            residuals[1] += sums[code]["residual"]
            hessians[1] += sums[code]["hessian"]
    for node in range(level_start, 2 * level_start):
        split, left, right = find_best_split(state, node, null_gain), 2 * node, 2 * node + 1
        residuals[left], residuals[right] = (
            split.left_residual,
            residuals[node] - split.left_residual,
        )
        hessians[left], hessians[right] = split.left_hessian, hessians[node] - split.left_hessian
        is_right_larger = hessians[right] > hessians[left] * (1 + 1e-9)
        assign_slots(histograms, node, left if is_right_larger else right)
        if split.k < 0:
            continue
        feature = features[node] = histograms.features[split.k]
        sums = histograms.sums[locate_histogram(histograms, split.k, node)]
        for position in range(sort_bins(state, sums, feature, split.missing_last)):
            code = state.order[position]
            is_unordered = code == 0 or state.is_categorical[feature]
            is_unseen = is_unordered and sums[code]["hessian"] <= _EMPTY_HESSIAN
            if is_right_larger if is_unseen else position > split.cut:
                send_right(goes_right, node, code)
    node_of_row, codes = histograms.node_of_row, histograms.codes
    for i in range(len(node_of_row)):
        parent = unsigned(node_of_row[i])
        node_of_row[i] = get_child(features, goes_right, codes, parent, unsigned(i))


@kernel_in_place
def find_best_split(state: GrowthState, node: int, null_gain: float) -> Split:
    """Return the split that maximises the sum over both children of G² / (H + l2).

    G is a child's sum of residuals, and H its sum of Hessians.
    """
    histograms, l2 = state.histograms, state.l2_regularization
    residual, hessian = state.sum_residuals[node], state.sum_hessians[node]
    best_split = Split(-1, False, 0, residual, hessian)
    if hessian < 2 * _MIN_LEAF_HESSIAN:
        return best_split
    best_gain = residual**2 / (hessian + l2) * (1 + 1e-9) + 1e-24
    for k, feature in enumerate(histograms.features):
        sums, penalty = histograms.sums[locate_histogram(histograms, k, node)], 0.0
        if state.is_categorical[feature]:
            level_count, gain_bound = _compute_gain_bound(sums)
            penalty = null_gain * compute_null_chi_square(level_count)
            if gain_bound < best_gain + penalty:  # which saves sorting the levels
                continue
        has_missing = sums[0]["hessian"] > _EMPTY_HESSIAN and not state.is_categorical[feature]
        for missing_last in range(1 + has_missing):
            left_residual = left_hessian = 0.0
            for cut in range(sort_bins(state, sums, feature, missing_last == 1) - 1):
                bin_sums = sums[unsigned(state.order[cut])]
                left_residual += bin_sums["residual"]
                left_hessian += bin_sums["hessian"]
                right_residual, right_hessian = residual - left_residual, hessian - left_hessian
                left_scale, right_scale = left_hessian + l2, right_hessian + l2
                # The gain times both denominators, since division is slow.
                scaled_gain = left_residual**2 * right_scale + right_residual**2 * left_scale
                is_better = scaled_gain > (best_gain + penalty) * left_scale * right_scale
                if is_better and min(left_hessian, right_hessian) >= _MIN_LEAF_HESSIAN:
                    best_gain = scaled_gain / (left_scale * right_scale) * (1 + 1e-9) - penalty
                    best_split = Split(k, missing_last == 1, cut, left_residual, left_hessian)
    return best_split


@kernel_inline
def _compute_gain_bound(sums: Sums) -> tuple[int, float]:
    """Return the number of levels in ``sums``, and an upper bound on the gain of a split.

    The bound is the gain of one leaf per level.
    """
    level_count, gain = 0, 0.0
    for code in range(len(sums)):
        level_count += sums[code]["hessian"] > _EMPTY_HESSIAN
        gain += sums[code]["residual"] ** 2 / max(sums[code]["hessian"], _EMPTY_HESSIAN)
    return level_count, gain


@kernel_inline
def sort_bins(state: GrowthState, sums: Sums, feature: int, missing_last: bool) -> int:
    """Write the sorted bins of ``feature`` into ``state.order``, and return the bin count.

    Numeric bins are sorted by value, and levels by their Newton step.
    """
    order = state.order[: len(sums)]
    for k in range(len(order)):
        order[k] = k + missing_last
    order[-1] = 0 if missing_last else order[-1]
    if state.is_categorical[feature]:
        for code in range(len(order)):
            bin_sums = sums[code]
            state.sort_key[code] = bin_sums["residual"] / (bin_sums["hessian"] + _LEVEL_SMOOTHING)
        argsort_into(state.sort_key, order)
    return len(order)


@kernel_in_place
def finalize_leaves(state: GrowthState, rate: float, values: Floats, score: Floats) -> None:
    """Set each leaf's value to ``rate`` times its Newton step, and add it to its rows' scores."""
    for leaf in range(len(values)):
        residual, hessian = state.sum_residuals, state.sum_hessians
        node = len(values) + leaf
        if hessian[node] > 0:
            values[leaf] = rate * residual[node] / (hessian[node] + state.l2_regularization)
    for i in range(len(score)):
        score[i] += values[unsigned(state.histograms.node_of_row[i] - len(values))]


@kernel_summing
def initialize_root(state: GrowthState, residual: Floats, hessian: Floats) -> float:
    """Assign all rows to the root.

    If there are categorical features, return the expected gain of a random split.
    """
    state.sum_residuals[1] = state.sum_hessians[1] = sum_squares = sum_hessians = 0.0
    weight = state.weight
    for i in range(len(residual)):
        state.histograms.node_of_row[i] = 1
    for i in range(len(weight)):
        sum_squares += residual[i] ** 2 / weight[i] if weight[i] > 0 else 0.0
        sum_hessians += hessian[i]
    return sum_squares / sum_hessians if len(weight) else 0.0


@kernel_in_place
def sample_features(features: Ints, count: int, random_state: Ints) -> None:
    """Shuffle ``count`` features to the front, by Knuth's linear congruential generator."""
    for k in range(count if count < len(features) else 0):
        random_state[0] = np.add(np.multiply(random_state[0], _MULTIPLIER), _INCREMENT)  # mod 2**64
        swap_index = k + np.int64(random_state[0] >> np.uint64(33)) % (len(features) - k)
        features[k], features[swap_index] = features[swap_index], features[k]


class TreeLearner:
    """The base learner of trees with a fixed ``depth``, each on a random subset of features."""

    newton_rate = 0.1
    min_total_iterations = 48  # an interaction without main effects is found only by chance

    def __init__(self, binned: BinnedData, depth: int, max_features: float, seed: int) -> None:
        self._bins, self._codes, self._seed = binned.bins, binned.codes, seed
        self._leaf_count = 2**depth
        self._feature_count = max(1, round(max_features * len(binned.codes)))

    def make_stepper_factory(
        self, weight: Floats, rate: float, newton: bool, fold: int, report: ProgressCallback
    ) -> Callable[[], TreeStepper]:
        bins, features, leaf_count = self._bins, np.arange(len(self._codes)), self._leaf_count
        sampled_features = features[: self._feature_count]
        random_state = np.array([self._seed + fold], dtype=np.uint64)

        def make_stepper() -> TreeStepper:  # only running folds then hold a workspace
            histograms = Histograms.allocate(
                self._codes, bins.sizes, sampled_features, weight > 0, leaf_count
            )
            state = GrowthState(
                histograms,
                bins.categorical,
                weight=weight if bins.categorical.any() else weight[:0],
                l2_regularization=_L2_REGULARIZATION if newton else 0.0,
                sum_residuals=np.empty(2 * leaf_count),
                sum_hessians=np.empty(2 * leaf_count),
                order=np.empty(bins.width, dtype=np.int64),
                sort_key=np.empty(bins.width),
            )
            return TreeStepper(state, features, random_state, float(rate))

        return make_stepper

    def allocate_steps(self, count: int) -> TreeSteps:
        shape = (count, self._leaf_count)
        goes_right = np.zeros((*shape, (self._bins.width + 63) // 64), dtype=np.uint64)
        return TreeSteps(np.zeros(shape, dtype=np.uint32), goes_right, np.zeros(shape))

    def make_path(self, start: float, steps: TreeSteps) -> TreeEnsemble:
        return TreeEnsemble(start, TreeSteps._make(map(np.copy, steps)), self._bins)
