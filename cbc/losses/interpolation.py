"""Piecewise cubic interpolation of losses over the score, for use in compiled code.

One set of kernels thus supports every loss, including user-defined ones, and no formula is
implemented twice.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import expit, logit

from cbc._support.compiling import kernel_in_place, kernel_inline, kernel_summing, unsigned
from cbc._support.rounding import THRESHOLD_TOLERANCE
from cbc._support.types import Bools, Floats, Ints

if TYPE_CHECKING:
    from cbc.losses.base import Loss, ProperLoss

# Pieces per unit of score. The relative error is 1e-11, or 1e-4 for a BetaLoss whose a and b are
# in the thousands.
_PIECES_PER_UNIT = 64
_MAX_ABS_LOGIT = 40  # relative to the threshold; expit(40) rounds to 1
_N_PIECES = 2 * _MAX_ABS_LOGIT * _PIECES_PER_UNIT
_CHEBYSHEV_NODES = (1 + np.cos(np.pi * np.arange(1, 8, 2) / 8)) / 2  # on (0, 1)
_INVERSE_VANDERMONDE = np.linalg.inv(np.vander(_CHEBYSHEV_NODES, increasing=True)).T
THRESHOLD_OFFSETS = np.linspace(-10, 10, 4001)  # grid of scores relative to logit(threshold)
_NARROW_WEIGHT_STD = 0.2  # on the score scale; a narrower weight function is regularised
_INTERPOLATION_RTOL = 1e-8  # relative to the maximum of the loss
_SIGN_CHECK_VANDERMONDE = np.vander(np.linspace(0, 1, 7), 4, increasing=True).T


class PiecewiseCubic(NamedTuple):
    """Piecewise cubic interpolant of one or more functions of the score.

    The pieces are in order of decreasing score, and each includes its upper endpoint.
    """

    cubics: Floats  # coefficients, flattened from shape (n_functions, n_pieces, 4)
    top: float  # upper endpoint of the first piece


def interpolate_functions(
    functions: Callable[[Floats], Sequence[Floats]], threshold: float
) -> PiecewiseCubic:
    """Interpolate ``functions`` with a knot at ``threshold``, where a loss may be discontinuous."""
    # With the tolerance, a score within rounding error of the threshold is predicted negative.
    max_score = float(logit(threshold)) + _MAX_ABS_LOGIT + THRESHOLD_TOLERANCE
    score = max_score - (np.arange(_N_PIECES)[:, None] + _CHEBYSHEV_NODES) / _PIECES_PER_UNIT
    values = np.array(functions(score))
    # Subtracting the first value makes constant pieces exact.
    coefficients = (values - values[..., :1]) @ _INVERSE_VANDERMONDE
    coefficients[..., 0] += values[..., 0]
    # At a discontinuity, a cubic can overshoot and change sign. Replace it with a constant.
    sign_agreement = coefficients @ _SIGN_CHECK_VANDERMONDE * values.sum(axis=-1, keepdims=True)
    changes_sign = sign_agreement.min(axis=-1) < -1e-6 * sign_agreement.max(axis=-1)
    coefficients[changes_sign] = np.outer(values[changes_sign].mean(axis=-1), [1, 0, 0, 0])
    return PiecewiseCubic(coefficients.ravel(), max_score)


@lru_cache(maxsize=32)
def interpolate_partial_losses(loss: Loss) -> PiecewiseCubic:
    """Interpolate the partial losses L0 and L1."""
    return interpolate_functions(loss.partial_at_score, loss.threshold)


@lru_cache(maxsize=32)
def interpolate_gradient(loss: Loss) -> PiecewiseCubic:
    """Interpolate the derivatives of L0 and L1."""
    return interpolate_functions(loss.gradient, loss.threshold)


@lru_cache(maxsize=32)
def interpolate_impurity(loss: Loss) -> PiecewiseCubic:
    """Interpolate the impurity as a function of the log-odds in a tree node."""
    return interpolate_functions(
        lambda score: [sum_class_losses(expit(-score), expit(score), loss.partial_at_score(score))],
        loss.threshold,
    )


@lru_cache(maxsize=32)
def interpolate_newton_weights(loss: ProperLoss) -> PiecewiseCubic:
    """Interpolate the probability ``expit(score)`` and the regularised ``loss.case_weight``."""
    # Adding min_weight mixes in log-loss, which gives a descent direction where the weight
    # underflows to 0. A narrow weight function needs a larger min_weight: otherwise the Newton
    # steps depend on very few samples and oscillate.
    grid_weights = loss.score_weight(logit(loss.threshold) + THRESHOLD_OFFSETS)
    weight_std = float(np.sqrt(np.cov(THRESHOLD_OFFSETS, aweights=grid_weights, ddof=0)))
    min_weight = (
        max(1e-9, 0.5 * (1 - weight_std / _NARROW_WEIGHT_STD))
        * loss.threshold
        * (1 - loss.threshold)
    )
    return interpolate_functions(
        lambda score: [expit(score), loss.case_weight(score) + min_weight], loss.threshold
    )


@lru_cache(maxsize=32)
def _find_inexact_pieces(loss: Loss) -> Bools:
    """Return a mask of the pieces on which the interpolant of a bounded ``loss`` is inaccurate.

    These are the first and last pieces, and those that exceed the tolerance, as at a discontinuity.
    """
    interpolant, positions = interpolate_partial_losses(loss), np.array([0, 0.5, 1])
    score = interpolant.top - (np.arange(_N_PIECES)[:, None] + positions) / _PIECES_PER_UNIT
    exact_losses = np.array(loss.partial_at_score(score))
    interpolated_losses = (
        interpolant.cubics.reshape(2, -1, 4) @ np.vander(positions, 4, increasing=True).T
    )
    tolerance = _INTERPOLATION_RTOL * exact_losses.max(axis=(1, 2), keepdims=True)
    is_inexact = (np.abs(interpolated_losses - exact_losses) > tolerance).any(axis=(0, 2))
    is_inexact[[0, -1]] = True
    return is_inexact


def compute_sample_losses(loss: Loss, is_positive: Bools, score: Floats) -> Floats:
    """Return the per-sample values of a bounded ``loss``, interpolated where that is accurate."""
    losses = np.empty(len(score))
    _write_interpolated_losses(
        interpolate_partial_losses(loss), _find_inexact_pieces(loss), is_positive, score, losses
    )
    if len(rows := np.flatnonzero(np.isnan(losses))):
        losses[rows] = np.choose(is_positive[rows], loss.partial_at_score(score[rows]))
    return losses


def sum_class_losses(
    negative_weight: Floats, positive_weight: Floats, partial_losses: tuple[Floats, Floats]
) -> Floats:
    """Return ``negative_weight * L0 + positive_weight * L1``, where 0 times infinity is 0."""
    if_negative, if_positive = partial_losses
    return negative_weight * np.where(negative_weight > 0, if_negative, 0) + (
        positive_weight * np.where(positive_weight > 0, if_positive, 0)
    )


def allocate_offsets(n_samples: int) -> Ints:
    """Allocate a buffer for the coefficient offsets that `locate_piece` returns.

    Locating all samples in one loop and evaluating them in another allows vectorisation.
    """
    return np.empty(n_samples, dtype=np.uint32)


@kernel_inline
def locate_piece(
    interpolant: PiecewiseCubic, function_index: int, score: float
) -> tuple[np.uint32, float]:
    """Return the coefficient offset of the piece containing ``score``, and the position in it."""
    position = (interpolant.top - score) * _PIECES_PER_UNIT
    position = position if position > 0.0 else 0.0
    position = position if position < _N_PIECES - 0.5 else _N_PIECES - 0.5
    piece = np.int32(position)
    return np.uint32(4 * (piece + _N_PIECES * function_index)), position - piece


@kernel_inline
def _get_coefficients(
    interpolant: PiecewiseCubic, offset: int, function_offset: int
) -> tuple[float, float, float, float]:
    cubics, i0 = interpolant.cubics, unsigned(offset) + unsigned(4 * _N_PIECES * function_offset)
    i1, i2, i3 = i0 + unsigned(1), i0 + unsigned(2), i0 + unsigned(3)
    return cubics[i0], cubics[i1], cubics[i2], cubics[i3]


@kernel_inline
def evaluate_piece(
    interpolant: PiecewiseCubic, offset: int, t: float, function_offset: int
) -> float:
    """Evaluate a cubic at the ``offset`` and position ``t`` that `locate_piece` returned.

    ``function_offset`` is added to the function index that was passed to `locate_piece`.
    """
    a, b, c, d = _get_coefficients(interpolant, offset, function_offset)
    return a + t * (b + t * (c + t * d))


@kernel_inline
def evaluate_function(interpolant: PiecewiseCubic, function_index: int, score: float) -> float:
    """Evaluate function ``function_index`` of ``interpolant`` at ``score``."""
    offset, t = locate_piece(interpolant, function_index, score)
    return evaluate_piece(interpolant, offset, t, 0)


@kernel_in_place
def _write_interpolated_losses(
    interpolant: PiecewiseCubic, is_inexact: Bools, is_positive: Bools, score: Floats, out: Floats
) -> None:
    """Write each sample's interpolated loss to ``out``, or NaN if its piece ``is_inexact``."""
    for i in range(len(score)):
        offset, t = locate_piece(interpolant, 0, score[i])
        out[i] = (
            np.nan
            if is_inexact[offset // 4]
            else evaluate_piece(interpolant, offset, t, is_positive[i])
        )


@kernel_summing
def replace_scores_with_gradient(
    interpolant: PiecewiseCubic, is_positive: Bools, sample_weight: Floats, score: Floats
) -> float:
    """Return the weighted sum of interpolated losses, and overwrite ``score`` with its gradient.

    ``interpolant`` comes from `interpolate_partial_losses`. Outside its domain, the loss is
    extrapolated linearly, so that the loss and the gradient are always consistent.
    """
    total_loss = 0.0
    for i in range(len(score)):
        offset, t = locate_piece(interpolant, is_positive[i], score[i])
        _, b, c, d = _get_coefficients(interpolant, offset, 0)
        slope = -_PIECES_PER_UNIT * (b + t * (2 * c + 3 * t * d))
        clipped_score = max(
            interpolant.top - (_N_PIECES - 0.5) / _PIECES_PER_UNIT, min(score[i], interpolant.top)
        )
        total_loss += sample_weight[i] * (
            evaluate_piece(interpolant, offset, t, 0) + slope * (score[i] - clipped_score)
        )
        score[i] = sample_weight[i] * slope
    return total_loss
