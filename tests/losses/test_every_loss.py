"""Tests common to all losses, each against an independent computation."""

import dataclasses
import pickle
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.integrate import quad
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.base import clone

import cbc
from cbc.losses.ranking import compute_sigmoid_ranking_loss
from tests.losses.examples import (
    ALL_LOSSES,
    BOUNDED_LOSSES,
    DIFFERENTIABLE_LOSSES,
    DISCONTINUITIES,
    LOSSES_WITH_DENSITY,
    POINTWISE_LOSSES,
    PROPER_LOSSES,
    SMOOTH_LOSSES,
    UNBOUNDED_LOSS_NAMES,
    make_scores,
    parametrize_losses,
)


def integrate_over_costs(function, low, high, loss):
    """Integrate `function` from logit `low` to `high`, to avoid endpoint singularities."""
    center = logit(loss.threshold)
    knots = np.array(
        [low, high, center - 0.3, center, center + 0.3, -10, 10, *logit(DISCONTINUITIES)]
    )
    knots = np.unique(np.clip(knots, low, high))

    def compute_integrand(score):
        c = expit(score)
        return function(c) * loss.weight(c) * c * (1 - c)

    return sum(
        quad(compute_integrand, *bounds, epsabs=1e-10, epsrel=1e-8)[0] for bounds in pairwise(knots)
    )


class TestTheory:
    @parametrize_losses(LOSSES_WITH_DENSITY)
    def test_partial_loss_differences_match_integral_6(self, loss):
        for bounds in pairwise(logit(sorted([1e-6, 0.02, loss.threshold, 0.7, 1 - 1e-6]))):
            negative_loss, positive_loss = loss.partial(expit(bounds))
            expected = (
                integrate_over_costs(lambda c: c, *bounds, loss),
                integrate_over_costs(lambda c: 1 - c, *bounds, loss),
            )
            actual = negative_loss[1] - negative_loss[0], positive_loss[0] - positive_loss[1]
            assert_allclose(actual, expected, rtol=1e-6, atol=1e-9)

    @pytest.mark.parametrize(("a", "b"), [(0.2, 0.5), (2, 3), (1, 200), (2000, 9000)])
    def test_beta_weight_is_beta_density(self, a, b):
        c = stats.beta.ppf([0.01, 0.3, 0.5, 0.99], a, b)
        assert_allclose(cbc.BetaLoss(a, b).weight(c), stats.beta.pdf(c, a, b), rtol=1e-9)

    def test_beta_loss_is_not_misprinted_equation_12(self):
        assert_allclose(cbc.BetaLoss(2, 3).partial(0.3), [0.065232, 0.316932], rtol=1e-12)

    @parametrize_losses(PROPER_LOSSES)
    def test_true_probability_minimizes_risk_and_attains_impurity(self, loss):
        p = expit(make_scores(loss))
        negative_loss, positive_loss = loss.partial(p)
        risk = np.outer(1 - p, negative_loss) + np.outer(
            p, positive_loss
        )  # rows: true p; columns: forecast
        assert_allclose(risk.diagonal(), risk.min(axis=1), rtol=1e-9)
        assert_allclose(loss.impurity(p), risk.min(axis=1), rtol=1e-9)

    @parametrize_losses(PROPER_LOSSES)
    def test_impurity_is_concave_and_zero_at_endpoints(self, loss):
        impurity = loss.impurity(np.linspace(0, 1, 1001))
        assert_array_equal(impurity[[0, -1]], 0)
        assert impurity[1:-1].min() > 0
        assert np.diff(impurity, 2).max() < 1e-11

    @parametrize_losses(SMOOTH_LOSSES)
    def test_impurity_second_derivative_is_negative_weight(self, loss):
        p = expit(logit(loss.threshold) + np.array([-0.5, -0.02, 0, 0.03, 0.5]))
        h = 2e-4 * p * (1 - p)
        second_derivative = (
            loss.impurity(p + h) - 2 * loss.impurity(p) + loss.impurity(p - h)
        ) / h**2
        assert_allclose(-second_derivative, loss.weight(p), rtol=1e-3, atol=1e-3)

    @parametrize_losses(DIFFERENTIABLE_LOSSES)
    def test_gradient_is_numerical_derivative(self, loss):
        score, h = make_scores(loss), 1e-5
        slope = np.subtract(loss.partial_at_score(score + h), loss.partial_at_score(score - h))
        assert_allclose(loss.gradient(score), slope / (2 * h), rtol=1e-5, atol=1e-8)

    @parametrize_losses(LOSSES_WITH_DENSITY)
    def test_score_weight_is_weight_after_change_of_variable(self, loss):
        p = expit(make_scores(loss))
        expected = loss.weight(p) * p * (1 - p)
        assert_allclose(loss.score_weight(make_scores(loss)), expected, rtol=1e-7, atol=1e-200)

    @pytest.mark.parametrize("name", ["brier", "beta_2_3", "beta_large", "custom_jumping"])
    def test_threshold_is_mean_of_weight(self, name):
        loss = PROPER_LOSSES[name]
        mean = integrate_over_costs(lambda c: c, -25, 25, loss) / integrate_over_costs(
            np.ones_like, -25, 25, loss
        )
        assert loss.threshold == pytest.approx(mean, rel=1e-6)

    @pytest.mark.parametrize("name", sorted(UNBOUNDED_LOSS_NAMES - {"altered_log"}))
    def test_threshold_of_unbounded_loss_equalizes_partial_losses(self, name):
        assert_allclose(*PROPER_LOSSES[name].partial(PROPER_LOSSES[name].threshold), rtol=1e-7)

    @pytest.mark.parametrize(
        ("name", "reference"),
        [
            ("log", metrics.log_loss),
            ("custom_log", metrics.log_loss),
            ("brier", metrics.brier_score_loss),
            ("hinge", lambda y, p: metrics.hinge_loss(y, logit(p))),
            ("ranking", lambda y, p: 1 - metrics.roc_auc_score(y, p)),
            ("exp", lambda y, p: np.exp(-(y - 0.5) * logit(p)).mean()),
            ("cost_exp", lambda y, p: np.exp(-(y - 1 / 6) * (logit(p) + np.log(5))).mean()),
        ],
    )
    def test_standard_losses_match_reference(self, name, reference, forecast_data):
        assert ALL_LOSSES[name](*forecast_data) == pytest.approx(
            reference(*forecast_data), rel=1e-7
        )


class TestExtremes:
    @parametrize_losses(PROPER_LOSSES)
    def test_perfect_forecast_has_zero_loss(self, loss):
        assert loss([0, 1], [0.0, 1.0]) == 0

    @pytest.mark.parametrize("name", sorted(UNBOUNDED_LOSS_NAMES))
    def test_unbounded_loss_is_infinite_at_wrong_extreme(self, name):
        assert PROPER_LOSSES[name]([0], [1.0]) == np.inf
        assert PROPER_LOSSES[name]([1], [0.0]) == np.inf

    @parametrize_losses(BOUNDED_LOSSES)
    def test_bounded_loss_is_continuous_at_wrong_extreme(self, loss):
        assert loss([0], [1.0]) == pytest.approx(loss([0], [1 - 1e-15]), rel=1e-6)
        assert loss([1], [0.0]) == pytest.approx(loss([1], [1e-50]), rel=1e-6)

    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    def test_beta_loss_at_0_and_1_is_mean_cost(self, dtype):
        loss = cbc.BetaLoss(2, 8)
        assert loss([0], np.array([1], dtype)) == pytest.approx(0.2, rel=1e-14)
        assert loss([1], np.array([0], dtype)) == pytest.approx(0.8, rel=1e-14)

    @parametrize_losses(POINTWISE_LOSSES)
    def test_losses_stay_monotone_at_extreme_scores(self, loss):
        extreme_scores = np.array([17, 19, 37, 100, 750, 1e4, 1e300, np.inf])
        negative_loss, positive_loss = loss.partial_at_score(
            np.concatenate([-extreme_scores[::-1], extreme_scores])
        )
        for increasing_losses in (negative_loss, positive_loss[::-1]):
            assert increasing_losses[0] == 0
            assert np.all(increasing_losses[1:] >= increasing_losses[:-1] * (1 - 1e-12))

    @parametrize_losses(DIFFERENTIABLE_LOSSES)
    def test_gradients_keep_their_sign_at_extreme_scores(self, loss):
        negative_gradient, positive_gradient = loss.gradient(
            np.array([-np.inf, -1e4, -750, -40, 40, 750, np.inf])
        )
        assert np.isfinite([negative_gradient, positive_gradient]).all()
        assert negative_gradient.min() >= 0 >= positive_gradient.max()

    @pytest.mark.parametrize(("name", "rtol"), [("log", 1e-14), ("custom_log", 1e-6)])
    def test_log_loss_is_accurate_where_p_rounds_to_1(self, name, rtol):
        assert_allclose(PROPER_LOSSES[name].partial_at_score(50.0), [50, np.exp(-50)], rtol=rtol)

    def test_beta_loss_is_accurate_in_tails(self):
        tail_probability = expit(-50)
        assert_allclose(
            cbc.BetaLoss(1, 1).partial_at_score(50.0), [0.5, tail_probability**2 / 2], rtol=1e-12
        )


class TestCalls:
    @parametrize_losses(POINTWISE_LOSSES)
    def test_call_averages_partial_losses(self, loss, forecast_data):
        y, p = forecast_data
        negative_loss, positive_loss = loss.partial(p)
        assert loss(y, p) == pytest.approx(
            np.where(y, positive_loss, negative_loss).mean(), rel=1e-13
        )

    @parametrize_losses(PROPER_LOSSES)
    def test_results_have_shape_of_input(self, loss):
        for p in (0.3, [0.3], np.full((2, 3), 0.3), []):
            for result in (*loss.partial(p), loss.weight(p), loss.impurity(p)):
                assert np.shape(result) == np.shape(p)

    @parametrize_losses(ALL_LOSSES)
    def test_float32_is_computed_in_full_precision(self, loss, forecast_data):
        y, p = forecast_data
        assert loss(y, p.astype(np.float32)) == loss(y, p)

    @parametrize_losses(ALL_LOSSES)
    def test_weights_equal_repeated_rows(self, loss, forecast_data):
        y, p = forecast_data
        repeat_counts = np.arange(len(y)) % 4
        repeated_rows_loss = loss(np.repeat(y, repeat_counts), np.repeat(p, repeat_counts))
        assert loss(y, p, repeat_counts) == pytest.approx(repeated_rows_loss, rel=1e-12)
        assert loss(y, p, repeat_counts / 7) == pytest.approx(repeated_rows_loss, rel=1e-12)

    def test_zero_weight_row_with_infinite_loss_is_ignored(self):
        assert cbc.LogLoss()([1, 1], [0, 0.5], [0, 1]) == pytest.approx(np.log(2))

    @parametrize_losses(ALL_LOSSES)
    def test_loss_is_invariant_to_label_encoding(self, loss, forecast_data):
        y, p = forecast_data
        assert loss(y == 1, p) == loss(2 * y - 1, p) == loss(y, p)
        assert loss(np.where(y, "bad", "good"), p, pos_label="bad") == loss(y, p)
        assert loss(1 - y, p, pos_label=0) == loss(y, p)

    @parametrize_losses(ALL_LOSSES)
    def test_inputs_are_not_modified(self, loss, forecast_data):
        y, p, weight = (np.array(column) for column in (*forecast_data, np.ones(60)))
        for column in (y, p, weight):
            column.flags.writeable = False
        assert loss(y, p) == pytest.approx(loss(y, p, weight))
        assert_array_equal(p, forecast_data[1])

    @parametrize_losses(ALL_LOSSES)
    def test_pickles_and_clones(self, loss, forecast_data):
        for restored_loss in (pickle.loads(pickle.dumps(loss)), clone(loss, safe=False)):
            assert restored_loss == loss
            assert hash(restored_loss) == hash(loss)
            assert restored_loss(*forecast_data) == loss(*forecast_data)

    def test_losses_are_immutable_and_distinct_cache_keys(self):
        assert len(set(ALL_LOSSES.values())) == len(ALL_LOSSES)
        with pytest.raises(dataclasses.FrozenInstanceError):
            cbc.BetaLoss(2, 3).a = 5

    def test_custom_weight_accepts_scalar_function(self):
        scalar_loss = cbc.CustomLoss(lambda c: 2 if c < 0.5 else 0)
        assert_allclose(scalar_loss.partial([0.2, 0.9]), [[0.04, 0.25], [0.39, 0]], atol=1e-9)

    def test_custom_weight_accepts_constant_function(self):
        assert_allclose(cbc.CustomLoss(lambda c: 2).partial(0.3), [0.09, 0.49], rtol=1e-8)


@pytest.mark.parametrize(("spread", "shift"), [(0, 0), (0.01, 0), (1, 0), (5, -1000), (100, 0)])
def test_sigmoid_ranking_equals_loop_over_pairs(spread, shift):
    rng = np.random.default_rng(0)
    is_positive, weight = np.arange(50) % 3 == 0, rng.integers(0, 4, 50).astype(float)
    score = shift + spread * rng.normal(is_positive)
    total, gradient = 0.0, np.zeros(50)
    for i in np.flatnonzero(is_positive):
        for j in np.flatnonzero(~is_positive):
            pair_weight = (
                weight[i] * weight[j] / (weight[is_positive].sum() * weight[~is_positive].sum())
            )
            pair_loss = expit(score[j] - score[i])
            total += pair_weight * pair_loss
            gradient[[j, i]] += np.array([1, -1]) * pair_weight * pair_loss * (1 - pair_loss)
    actual_total, actual_gradient = compute_sigmoid_ranking_loss(is_positive, score, weight)
    assert actual_total == pytest.approx(total, abs=1e-5)
    assert_allclose(actual_gradient, gradient, atol=1e-4 * np.abs(gradient).max())


class TestErrors:
    @pytest.mark.parametrize("invalid_value", [0, -1, np.nan, np.inf, "2", None, True, [1, 2]])
    def test_shapes_must_be_positive_numbers(self, invalid_value):
        with pytest.raises(ValueError, match="a must be a number"):
            cbc.BetaLoss(invalid_value, 1)
        with pytest.raises(ValueError, match="b must be a number"):
            cbc.BetaLoss(1, invalid_value)

    @pytest.mark.parametrize(
        ("weight", "message"),
        [
            (3, "must be a function"),
            (lambda c: 0 * c, "zero everywhere"),
            (lambda c: c - 0.5, "non-negative"),
            (lambda c: np.nan * c, "finite"),
            (lambda c: c**-2, "infinite"),
            (lambda c: (1 - c) ** -2.5, "infinite"),
        ],
    )
    def test_custom_weight_must_give_finite_loss(self, weight, message):
        with pytest.raises(ValueError, match=message):
            cbc.CustomLoss(weight)

    @parametrize_losses(ALL_LOSSES)
    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            (([], []), "empty"),
            (([0, 1], [0.5]), "lengths"),
            (([0, 1], [[0.5, 0.5], [0.2, 0.8]]), "more than one column"),
            (([0, 1], [0.5, np.nan]), "NaN"),
            (([0, 1, 2], [0.5] * 3), "binary"),
            (([0, 1], [0.5, 0.5], [1, -1]), "negative"),
            ((["good", "bad"], [0.1, 0.9]), "'bad', 'good'.*pos_label"),
            (([1, 2], [0.1, 0.9]), "1, 2.*pos_label"),
            ((["good", "bad"], [0.1, 0.9], None, "ugly"), "not one of the labels"),
        ],
    )
    def test_invalid_inputs_raise(self, loss, arguments, message):
        with pytest.raises(ValueError, match=message):
            loss(*arguments)

    @parametrize_losses(POINTWISE_LOSSES)
    @pytest.mark.parametrize("invalid_value", [-0.1, 1.1, np.inf])
    def test_probabilities_outside_unit_interval_raise(self, loss, invalid_value):
        with pytest.raises(ValueError, match=r"probabilities in \[0, 1\]"):
            loss([0, 1], [0.5, invalid_value])

    @pytest.mark.parametrize(
        ("name", "method", "message"),
        [
            ("cost", "gradient", "no gradient"),
            ("altered_cost", "gradient", "no gradient"),
            ("ranking", "gradient", "no gradient"),
            ("ranking", "partial", "no loss for a single case"),
            ("ranking", "impurity", "no impurity"),
            ("hinge", "impurity", "no impurity"),
            ("hinge", "weight", "not a proper scoring rule"),
        ],
    )
    def test_unsupported_method_raises(self, name, method, message):
        with pytest.raises(ValueError, match=message):
            getattr(ALL_LOSSES[name], method)(0.5)


def test_mutable_dataclass_loss_is_rejected():
    @dataclasses.dataclass
    class MutableLoss(cbc.ProperLoss):
        scale: float

    with pytest.raises(TypeError, match="frozen=True"):
        MutableLoss(1.0)
