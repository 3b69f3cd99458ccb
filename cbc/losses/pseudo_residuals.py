"""Compiled losses that compute the per-sample pseudo-residuals and Hessians for boosting.

Both are multiplied by the sample weight, which is 0 for held-out samples.
"""

from typing import NamedTuple, Protocol

import numpy as np

from cbc._support.compiling import (
    kernel_in_place,
    kernel_inline,
    kernel_summing,
    make_method_caller,
)
from cbc._support.sorting import sort_indices
from cbc._support.types import Bools, Floats, Ints
from cbc.losses.interpolation import PiecewiseCubic, evaluate_piece, locate_piece

_MAX_NEWTON_STEP = 10.0  # per sample; without this bound, an outlier makes the score diverge

write_residuals = make_method_caller("write_residuals")


class PseudoResiduals(Protocol):
    """A training loss bound to labels and weights: a named tuple whose method is a kernel."""

    def write_residuals(self, score: Floats, residual: Floats, hessian: Floats) -> None:
        """Write each row's pseudo-residual at ``score`` and, for Newton steps, its Hessian."""


class GradientResiduals(NamedTuple):
    """The negative gradient of a loss. ``hessian`` is not modified."""

    is_positive: Bools
    sample_weight: Floats
    interpolant: PiecewiseCubic
    offsets: Ints  # buffer for the coefficient offsets from locate_piece

    @kernel_inline
    def write_residuals(self, score: Floats, residual: Floats, hessian: Floats) -> None:
        is_positive, sample_weight, interpolant, offsets = self
        position = residual  # reuse the output buffer until the second loop overwrites it
        for i in range(len(score)):
            offsets[i], position[i] = locate_piece(interpolant, is_positive[i], score[i])
        for i in range(len(score)):
            residual[i] = -sample_weight[i] * evaluate_piece(
                interpolant, offsets[i], position[i], 0
            )


class NewtonResiduals(NamedTuple):
    """Negative gradient and Hessian of log-loss, times `case_weight` normalised to mean 1."""

    is_positive: Bools
    sample_weight: Floats
    interpolant: PiecewiseCubic
    offsets: Ints  # buffer for the coefficient offsets from locate_piece

    @kernel_summing
    def write_residuals(self, score: Floats, residual: Floats, hessian: Floats) -> None:
        is_positive, sample_weight, interpolant, offsets = self
        # Intermediate results reuse the output buffers.
        position, probability, case_weight = residual, residual, hessian
        for i in range(len(score)):
            offsets[i], position[i] = locate_piece(interpolant, 0, score[i])
        for i in range(len(score)):
            offset, t = offsets[i], position[i]
            probability[i] = evaluate_piece(interpolant, offset, t, 0)
            case_weight[i] = evaluate_piece(interpolant, offset, t, 1)
        total_weight = total_case_weight = 0.0
        for i in range(len(score)):
            total_weight += sample_weight[i]
            total_case_weight += sample_weight[i] * case_weight[i]
        scale = total_weight / total_case_weight
        for i in range(len(score)):
            p, weight = probability[i], scale * sample_weight[i] * case_weight[i]
            variance, min_variance = p * (1 - p), abs(is_positive[i] - p) * (1 / _MAX_NEWTON_STEP)
            residual[i] = weight * (is_positive[i] - p)
            hessian[i] = weight * (variance if variance > min_variance else min_variance)


class SmoothedAucResiduals(NamedTuple):
    """The gradient of a smoothed AUC, computed from prefix sums instead of pairs.

    Each positive-negative pair adds max(0, 1 - |d|) to the positive sample's residual and
    subtracts it from the negative sample's, where d is the difference of standardised scores.
    """

    rows: Ints  # sorted by score in place
    is_positive: Bools
    sample_weight: Floats
    scale: float
    # Buffer of shape (n_rows + 1, 4), over the sorted rows. Column ``label`` accumulates the
    # weights of that class, and column ``label + 2`` its weighted centred scores.
    prefix_sums: Floats

    @kernel_in_place
    def write_residuals(self, score: Floats, residual: Floats, hessian: Floats) -> None:
        rows, is_positive, sample_weight, scale, prefix_sums = self
        sort_indices(score, rows)
        total_weight = mean = sum_of_squares = 0.0
        for i in rows:
            total_weight += sample_weight[i]
            mean += sample_weight[i] * score[i]
        mean /= total_weight
        for i in rows:
            sum_of_squares += sample_weight[i] * (score[i] - mean) ** 2
        bandwidth = (
            np.sqrt(sum_of_squares / (total_weight - 1))
            if score[rows[0]] < score[rows[-1]]
            else 1.0
        )
        for k, i in enumerate(rows):
            for label in range(2):
                weight = sample_weight[i] * (is_positive[i] == label)
                prefix_sums[k + 1, label] = prefix_sums[k, label] + weight
                prefix_sums[k + 1, label + 2] = prefix_sums[k, label + 2] + weight * (
                    score[i] - mean
                )
        start = stop = 0
        for k, i in enumerate(rows):
            while score[rows[start]] < score[i] - bandwidth:
                start += 1
            while stop < len(rows) and score[rows[stop]] <= score[i] + bandwidth:
                stop += 1
            other_label = 1 - int(is_positive[i])
            weight_below = prefix_sums[k, other_label] - prefix_sums[start, other_label]
            weight_above = prefix_sums[stop, other_label] - prefix_sums[k, other_label]
            total_distance = (score[i] - mean) * (weight_below - weight_above) + (
                prefix_sums[stop, other_label + 2]
                - 2 * prefix_sums[k, other_label + 2]
                + prefix_sums[start, other_label + 2]
            )
            residual[i] = (
                (1 - 2 * other_label)
                * scale
                * sample_weight[i]
                * (weight_below + weight_above - total_distance / bandwidth)
            )
