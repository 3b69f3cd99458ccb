"""Cost specifications: fixed costs, ranges, altered priors and prevalence adjustment."""

from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import cbc

for_each_cost_loss = pytest.mark.parametrize(
    "make_loss",
    [cbc.CostLoss, cbc.CostExponentialLoss, partial(cbc.AlteredPriorsLoss, cbc.BrierLoss())],
    ids=["cost", "cost_exp", "altered"],
)


def make_cost_loss(false_positive, false_negative):
    return cbc.CostLoss(false_positive=false_positive, false_negative=false_negative)


class TestKnownCosts:
    def test_high_false_negative_cost_lowers_threshold(self):
        loss, p = make_cost_loss(1, 10), np.array([0.02, 0.05, 0.08, 0.10, 0.15, 0.30])
        assert_array_equal(p > loss.threshold, [0, 0, 0, 1, 1, 1])
        assert_array_equal(loss.partial(p), [[0, 0, 0, 1, 1, 1], [10, 10, 10, 0, 0, 0]])

    @for_each_cost_loss
    @pytest.mark.parametrize("arguments", [(1, 10), ([[0, 1], [10, 0]],)])
    def test_costs_are_keyword_only(self, make_loss, arguments):
        with pytest.raises(TypeError, match="positional"):
            make_loss(*arguments)

    @for_each_cost_loss
    @pytest.mark.parametrize("name", ["false_positive", "false_negative"])
    @pytest.mark.parametrize("invalid_value", [0, -1, np.nan, np.inf, "10", None, [1, 10]])
    def test_invalid_cost_raises(self, make_loss, name, invalid_value):
        with pytest.raises(ValueError, match=name):
            make_loss(**{"false_positive": 1, "false_negative": 1, name: invalid_value})

    @for_each_cost_loss
    @pytest.mark.parametrize("scale", [1, 10, 0.3, 0.07, 1e-9, 1e12, np.int64(3), Fraction(1, 3)])
    def test_threshold_is_exactly_invariant_to_cost_scale(self, make_loss, scale):
        for ratio in (1, 2, 5, 10, 99):
            loss = make_loss(false_positive=scale, false_negative=ratio * scale)
            assert loss.threshold == 1 / (1 + ratio)
            assert np.isfinite(loss([0, 1], [0.3, 0.6]))

    @pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float32])
    def test_threshold_is_invariant_to_cost_dtype(self, dtype):
        assert make_cost_loss(dtype(12), dtype(120)).threshold == 1 / 11

    @pytest.mark.parametrize("pair", [(10, 100), (0.3, 3), (1, 1), (7, 2), (np.pi, 1)])
    def test_only_probability_strictly_above_threshold_is_flagged(self, pair):
        loss = make_cost_loss(*pair)
        near_threshold = np.nextafter(loss.threshold, [0, loss.threshold, 1])
        assert_array_equal(loss.partial(near_threshold), [[0, 0, pair[0]], [pair[1], pair[1], 0]])

    def test_altered_cost_loss_does_not_flag_at_threshold(self):
        for ratio in range(1, 30):
            loss = cbc.AlteredPriorsLoss(
                make_cost_loss(1, 1), false_positive=1, false_negative=ratio
            )
            assert loss([0], [loss.threshold]) == 0

    def test_loss_is_in_cost_units(self):
        assert (
            make_cost_loss(10, 100)([0, 0, 0, 1, 1], [0.5, 0.2, 0.01, 0.05, 0.9])
            == (10 + 10 + 100) / 5
        )

    def test_threshold_rule_minimizes_cost(self):
        rng, loss = np.random.default_rng(0), make_cost_loss(2, 7)
        positive_counts, negative_counts = rng.integers(1, 9, 8), rng.integers(1, 30, 8)
        rules = np.array(list(product([0, 1], repeat=8)))
        min_cost = (2 * rules @ negative_counts + 7 * (1 - rules) @ positive_counts).min()
        group_sizes = positive_counts + negative_counts
        assert group_sizes @ loss.impurity(positive_counts / group_sizes) == pytest.approx(min_cost)

    def test_split_can_lower_cost_but_not_error(self):
        root_probability, leaf_probabilities = 21 / 100, np.array([1 / 50, 20 / 50])
        assert make_cost_loss(1, 5).impurity(root_probability) == pytest.approx(0.79)
        assert make_cost_loss(1, 5).impurity(leaf_probabilities).mean() == pytest.approx(0.35)
        assert make_cost_loss(1, 1).impurity(leaf_probabilities).mean() == pytest.approx(
            make_cost_loss(1, 1).impurity(root_probability)
        )

    def test_constant_above_threshold_flags_all_rows(self):
        assert make_cost_loss(1, 5)([0] * 70 + [1] * 30, [0.3] * 100) == pytest.approx(0.70)

    def test_weight_is_point_mass(self):
        assert_array_equal(make_cost_loss(1, 3).weight([0.2, 0.25, 0.3]), [0, np.inf, 0])

    def test_beta_loss_converges_to_cost_loss(self):
        p = [0, 0.08, 0.1, 0.5, 1]
        expected = make_cost_loss(1 / 11, 10 / 11).partial(p)
        assert_allclose(cbc.BetaLoss(1e4, 1e5).partial(p), expected, atol=1e-12)


class TestCostRanges:
    def test_from_cost_ratio_shape_parameters(self):
        loss = cbc.BetaLoss.from_cost_ratio(5, 20)
        assert (round(loss.a, 3), round(loss.b, 2)) == (6.598, 72.11)

    @pytest.mark.parametrize("coverage", [0.1, 0.5, 0.9, 0.999])
    @pytest.mark.parametrize(
        ("low", "high"), [(5, 20), (0.01, 0.1), (0.5, 2), (9.9, 10.1), (1, 1000), (1e4, 1e6)]
    )
    def test_range_contains_central_mass(self, low, high, coverage):
        loss = cbc.BetaLoss.from_thresholds(1 / (1 + high), 1 / (1 + low), coverage)
        cumulative_probabilities = stats.beta.cdf([1 / (1 + high), 1 / (1 + low)], loss.a, loss.b)
        assert_allclose(
            cumulative_probabilities, [(1 - coverage) / 2, (1 + coverage) / 2], rtol=1e-6
        )
        assert_allclose(loss.cost_ratio_interval(coverage), [low, high], rtol=1e-6)

    @pytest.mark.parametrize("coverage", [0.5, 0.9, 0.999])
    @pytest.mark.parametrize("bounds", [(5, 20), (0.01, 0.1), (9.99, 10.01), (1, 1000), (1e4, 1e6)])
    def test_cost_ratio_interval_inverts_from_cost_ratio(self, bounds, coverage):
        loss = cbc.BetaLoss.from_cost_ratio(*bounds, coverage)
        assert_allclose(loss.cost_ratio_interval(coverage), bounds, rtol=1e-6)

    def test_swapping_classes_swaps_shapes(self):
        loss, mirrored_loss = (
            cbc.BetaLoss.from_thresholds(*bounds) for bounds in ((0.05, 0.2), (0.8, 0.95))
        )
        assert_allclose([mirrored_loss.b, mirrored_loss.a], [loss.a, loss.b], rtol=1e-8)

    def test_beta_1_10_cost_ratio_interval(self):
        quantiles = 1 - np.array([0.05, 0.95]) ** (1 / 10)
        assert_allclose(cbc.BetaLoss(1, 10).cost_ratio_interval(), 1 / quantiles - 1)
        assert cbc.BetaLoss(1, 10).threshold == 1 / 11

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ((20, 5), "low must be less than high"),
            ((5, 5), "CostLoss"),
            ((0, 5), "low must be a number"),
            ((5, np.inf), "high must be a number"),
            ((5, 20, 90), "coverage"),
            ((5, 20, 1), "coverage"),
            ((1, 1000, 0.1), "coverage=0.1 is too small"),
        ],
    )
    def test_invalid_range_raises(self, arguments, message):
        with pytest.raises(ValueError, match=message):
            cbc.BetaLoss.from_cost_ratio(*arguments)

    def test_beta_loss_is_mean_of_cost_losses(self):
        y, p = [0, 0, 1, 1, 0], [0.02, 0.3, 0.08, 0.6, 0.11]
        cost_proportions = stats.beta.ppf((np.arange(1000) + 0.5) / 1000, 2, 9)
        expected = np.mean([make_cost_loss(c, 1 - c)(y, p) for c in cost_proportions])
        assert cbc.BetaLoss(2, 9)(y, p) == pytest.approx(expected, abs=2e-4)

    def test_pos_label_can_sort_first(self):
        y, p = ["good", "good", "bad", "bad"], [0.1, 0.2, 0.8, 0.9]
        assert cbc.BetaLoss(1, 1)(y, p, pos_label="bad") == pytest.approx(0.0125)

    def test_beta_loss_is_finite_with_single_class(self):
        assert cbc.BetaLoss(1, 1)(["good"] * 2, [0.2, 1], pos_label="bad") == pytest.approx(0.26)


class TestPriors:
    def test_altered_gini_matches_closed_form(self):
        p = np.linspace(0, 1, 21)
        loss = cbc.AlteredPriorsLoss(cbc.BrierLoss(), false_positive=2, false_negative=7)
        assert_allclose(loss.impurity(p), 14 * p * (1 - p) / (7 * p + 2 * (1 - p)))

    def test_altered_error_rate_equals_cost_loss(self):
        p = np.linspace(0, 1, 21)
        loss = cbc.AlteredPriorsLoss(make_cost_loss(1, 1), false_positive=2, false_negative=7)
        assert_array_equal(loss.partial(p), make_cost_loss(2, 7).partial(p))

    @pytest.mark.parametrize("loss", [cbc.HingeLoss(), cbc.RankingLoss(), "gini"])
    def test_altered_priors_require_proper_loss(self, loss):
        with pytest.raises(ValueError, match="proper rule"):
            cbc.AlteredPriorsLoss(loss, false_positive=1, false_negative=2)

    def test_adjust_prevalence_of_probabilities_and_threshold(self):
        deployed_probabilities = cbc.adjust_prevalence([0, 0.5, 1], trained=0.3, deployed=0.05)
        assert_allclose(deployed_probabilities, [0, 0.109375, 1])
        adjusted_threshold = cbc.adjust_prevalence(
            make_cost_loss(1, 5).threshold, trained=0.05, deployed=0.3
        )
        assert adjusted_threshold == pytest.approx(0.619565, abs=5e-7)

    def test_adjust_prevalence_matches_bayes_theorem(self):
        f0, f1 = stats.norm.pdf(np.linspace(-3, 3, 9), [[0], [1.5]])
        trained_probabilities, deployed_probabilities = (
            prior * f1 / (prior * f1 + (1 - prior) * f0) for prior in (0.4, 0.02)
        )
        assert_allclose(
            cbc.adjust_prevalence(trained_probabilities, trained=0.4, deployed=0.02),
            deployed_probabilities,
        )

    @pytest.mark.parametrize("name", ["trained", "deployed"])
    @pytest.mark.parametrize("invalid_value", [0, 1, 30, np.nan])
    def test_invalid_prevalence_raises(self, name, invalid_value):
        with pytest.raises(ValueError, match=name):
            cbc.adjust_prevalence(0.5, **{"trained": 0.3, "deployed": 0.05, name: invalid_value})
