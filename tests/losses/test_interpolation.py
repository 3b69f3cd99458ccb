"""Piecewise cubic interpolants through which compiled kernels evaluate a loss."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit

import cbc
from cbc.losses import interpolation
from tests.losses.examples import (
    BOUNDED_LOSSES,
    DIFFERENTIABLE_LOSSES,
    DISCONTINUITIES,
    LOSSES_WITH_DENSITY,
    POINTWISE_LOSSES,
    PROPER_LOSSES,
    make_scores,
    parametrize_losses,
)


def evaluate_function(interpolant, scores):
    function_indices = range(interpolant.cubics.size // (4 * interpolation._N_PIECES))
    return np.array(
        [
            [interpolation.evaluate_function(interpolant, k, score) for score in scores]
            for k in function_indices
        ]
    )


def assert_interpolant_matches(loss, actual, expected):
    """Assert that `actual` is close to `expected`, within the tolerance for `loss`.

    The absolute tolerance is proportional to the largest magnitude in `expected`, because cubic
    interpolants are inexact in the far tails.
    """
    # The narrowest weight has a standard deviation of under two pieces.
    tolerance = 2e-4 if loss == PROPER_LOSSES["beta_large"] else 2e-9
    assert_allclose(actual, expected, rtol=1e-8, atol=tolerance * np.abs(expected).max())


@parametrize_losses(POINTWISE_LOSSES)
def test_interpolated_partial_losses_match_exact(loss):
    score = make_scores(loss)
    assert_interpolant_matches(
        loss,
        evaluate_function(interpolation.interpolate_partial_losses(loss), score),
        loss.partial_at_score(score),
    )


@parametrize_losses(DIFFERENTIABLE_LOSSES)
def test_interpolated_gradient_matches_exact(loss):
    score = make_scores(loss)
    assert_interpolant_matches(
        loss,
        evaluate_function(interpolation.interpolate_gradient(loss), score),
        loss.gradient(score),
    )


@parametrize_losses(PROPER_LOSSES)
def test_interpolated_impurity_matches_exact(loss):
    score = make_scores(loss)
    assert_interpolant_matches(
        loss,
        evaluate_function(interpolation.interpolate_impurity(loss), score)[0],
        loss.impurity(expit(score)),
    )


@pytest.mark.parametrize("name", ["log", "brier", "exp", "cost_exp", "beta_2_3"])
def test_wide_weights_are_interpolated_to_nine_digits(name):
    loss, score = PROPER_LOSSES[name], np.linspace(-30, 30, 201)
    actual = evaluate_function(interpolation.interpolate_partial_losses(loss), score)
    assert_allclose(actual, loss.partial_at_score(score), rtol=1e-8)


@parametrize_losses(LOSSES_WITH_DENSITY)
def test_reweighted_log_loss_has_gradient_of_loss(loss):
    score = make_scores(loss)
    p, weight = evaluate_function(interpolation.interpolate_newton_weights(loss), score)
    if loss == PROPER_LOSSES["beta_large"]:  # narrow weights get a constant lower bound
        weight_floor = evaluate_function(interpolation.interpolate_newton_weights(loss), [20.0])[
            1, 0
        ]
        assert 0 < weight_floor < 0.5 * loss.threshold * (1 - loss.threshold)
        weight -= weight_floor
    gradient = (
        np.array([p, p - 1])
        * weight
        * loss.peak_curvature
        / (loss.threshold * (1 - loss.threshold))
    )
    assert_interpolant_matches(loss, gradient, loss.gradient(score))


@parametrize_losses(LOSSES_WITH_DENSITY)
def test_interpolated_newton_weights_are_non_negative(loss):
    score = np.add.outer(
        logit([*DISCONTINUITIES, loss.threshold]), np.linspace(-0.02, 0.02, 41)
    ).ravel()
    assert evaluate_function(interpolation.interpolate_newton_weights(loss), score)[1].min() >= 0


def test_custom_weight_need_not_be_hashable():
    interpolant = interpolation.interpolate_partial_losses(cbc.CustomLoss(np.poly1d([2, 0])))
    assert_allclose(evaluate_function(interpolant, [0.0])[:, 0], [1 / 12, 1 / 6], rtol=1e-8)


@pytest.mark.parametrize(("name", "curvature"), [("log", 1 / 4), ("brier", 1 / 8), ("exp", 1 / 4)])
def test_peak_curvature(name, curvature):
    assert PROPER_LOSSES[name].peak_curvature == pytest.approx(curvature)


@parametrize_losses(BOUNDED_LOSSES)
def test_pure_nodes_have_losses_of_0_and_1(loss):
    actual = evaluate_function(interpolation.interpolate_partial_losses(loss), [-np.inf, np.inf])
    assert_allclose(actual, loss.partial([0, 1]), atol=1e-3 * np.max(actual))


@pytest.mark.parametrize("ratio", [1, 2, 5, 10, 99])
def test_proportion_at_threshold_is_not_flagged_despite_rounding(ratio):
    interpolant = interpolation.interpolate_partial_losses(
        cbc.CostLoss(false_positive=1, false_negative=ratio)
    )
    positive_counts = np.arange(1.0, 50)
    tied_scores = np.append(
        np.log(positive_counts) - np.log(ratio * positive_counts), logit(1 / (1 + ratio))
    )
    assert_array_equal(evaluate_function(interpolant, tied_scores).T, [[0, ratio]] * 50)
    assert_array_equal(evaluate_function(interpolant, tied_scores + 1e-9).T, [[1, 0]] * 50)


@parametrize_losses(POINTWISE_LOSSES)
def test_criterion_loss_on_row_subset(loss, forecast_data):
    y, p = forecast_data
    weight, rows = 1.0 + np.arange(60) % 3, np.arange(0, 60, 2)
    mean_loss = loss.make_criterion(y == 1, weight, rows).compute_loss(logit(p))
    assert mean_loss == pytest.approx(loss(y[rows], p[rows], weight[rows]), rel=1e-5)


@parametrize_losses(DIFFERENTIABLE_LOSSES)
def test_loss_and_gradient_agree_inside_and_outside_grid(loss):
    interpolant, gradient = interpolation.interpolate_partial_losses(loss), np.empty(1)

    def compute_loss(is_positive, score):
        arrays = np.array([is_positive]), np.array([score]), np.array([0.5])
        is_positive, gradient[:], normalized_weight = arrays
        return interpolation.replace_scores_with_gradient(
            interpolant, is_positive, normalized_weight, gradient
        )

    for positive in (False, True):
        for score in logit(loss.threshold) + np.array([-60, -2.3, 0.02, 1.7, 60]):
            slope = (
                compute_loss(positive, score + 1e-5) - compute_loss(positive, score - 1e-5)
            ) / 2e-5
            weighted_loss = compute_loss(positive, score)
            assert gradient[0] == pytest.approx(slope, rel=1e-5, abs=1e-8)
            if abs(score) < 30:
                expected = loss.partial_at_score(score)[positive]
                assert 2 * weighted_loss == pytest.approx(expected, rel=1e-4, abs=1e-9)
