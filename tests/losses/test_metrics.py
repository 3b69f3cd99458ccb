"""The AUC, the H-measure and cost curves, against brute force and scikit-learn."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import confusion_matrix, roc_auc_score

import cbc

quick_settings = settings(max_examples=40, derandomize=True, deadline=None, database=None)
for_each_scalar_metric = pytest.mark.parametrize("metric", [cbc.auc, cbc.h_measure])
for_each_metric = pytest.mark.parametrize("metric", [cbc.auc, cbc.h_measure, cbc.cost_curve])


@st.composite
def draw_tied_sample(draw):
    """Draw labels, tied probabilities and integer weights; both classes have positive weight."""
    p = st.integers(0, 10).map(lambda tenths: tenths / 10)
    rows = draw(st.lists(st.tuples(st.integers(0, 1), p, st.integers(0, 3)), max_size=25))
    rows = draw(st.permutations([*rows, (0, draw(p), 1), (1, draw(p), 2)]))
    return tuple(map(np.array, zip(*rows)))


def compute_decision_cost(is_flagged, y, weight, c):
    return (
        c * weight[is_flagged & (y == 0)].sum() + (1 - c) * weight[~is_flagged & (y == 1)].sum()
    ) / (weight.sum())


@pytest.fixture
def large_sample():
    rng = np.random.default_rng(0)
    p = rng.beta(1, 3, 5000)
    return rng.random(5000) < p, p, rng.exponential(size=5000)


class TestAuc:
    @quick_settings
    @given(draw_tied_sample())
    def test_matches_pairwise_concordance(self, sample):
        y, score, weight = sample
        concordance = (1 + np.sign(np.subtract.outer(score[y == 1], score[y == 0]))) / 2
        expected = np.average(concordance, weights=np.outer(weight[y == 1], weight[y == 0]))
        assert cbc.auc(y, score, weight) == pytest.approx(expected)

    @pytest.mark.parametrize("decimals", [1, 15])
    def test_equals_scikit_learn(self, large_sample, decimals):
        y, score, weight = large_sample
        score = score.round(decimals)
        for w in (None, weight):
            expected = roc_auc_score(y, score, sample_weight=w)
            assert cbc.auc(y, score, w) == pytest.approx(expected, rel=1e-12)

    @pytest.mark.parametrize("rows", list(permutations([(0, 0.5), (1, 0.9), (1, 0.5)])))
    def test_tie_counts_one_half_in_every_row_order(self, rows):
        assert cbc.auc(*zip(*rows)) == 0.75

    def test_large_scores_that_differ_by_1_are_not_tied(self):
        assert cbc.auc([0, 1], [1_700_000_000_000, 1_700_000_000_001]) == 1


class TestHMeasure:
    @quick_settings
    @given(draw_tied_sample(), st.sampled_from([(2, 2), (1, 10), (0.5, 0.7), (30, 60)]))
    def test_matches_brute_force_threshold_search(self, sample, shape):
        y, score, weight = sample
        c = stats.beta.ppf((np.arange(2000) + 0.5) / 2000, *shape)
        costs = np.array(
            [compute_decision_cost(score > t, y, weight, c) for t in [-1, *np.sort(score)]]
        )
        expected = 1 - costs.min(axis=0).mean() / costs[[0, -1]].min(axis=0).mean()
        actual = cbc.h_measure(y, score, cbc.BetaLoss(*shape), weight)
        assert actual == pytest.approx(expected, abs=1e-3)

    @pytest.mark.parametrize(
        "loss",
        [cbc.BetaLoss(2, 9), cbc.LogLoss(), cbc.CostLoss(false_positive=1, false_negative=4)],
        ids=repr,
    )
    def test_equals_skill_score_of_isotonic_recalibration(self, large_sample, loss):
        y, score, weight = large_sample
        calibrated_probabilities = IsotonicRegression().fit_transform(
            score, y, sample_weight=weight
        )
        constant_probabilities = np.full(len(y), np.average(y, weights=weight))
        expected = 1 - loss(y, calibrated_probabilities, weight) / loss(
            y, constant_probabilities, weight
        )
        assert cbc.h_measure(y, score, loss, weight) == pytest.approx(expected, rel=1e-9)

    def test_default_weight_is_beta_2_2(self, large_sample):
        assert cbc.h_measure(*large_sample[:2]) == cbc.h_measure(
            *large_sample[:2], cbc.BetaLoss(2, 2)
        )

    @pytest.mark.parametrize("loss", [cbc.HingeLoss(), cbc.RankingLoss(), (2, 2)])
    def test_requires_proper_loss(self, loss):
        with pytest.raises(ValueError, match="proper rule"):
            cbc.h_measure([0, 1], [0.1, 0.9], loss)


class TestCostCurve:
    def test_matches_hand_computed_example(self):
        row = cbc.cost_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], c=0.2).iloc[0]
        assert row.to_dict() == pytest.approx(
            {
                "c": 0.2,
                "cost_ratio": 4,
                "loss": 0.05,
                "trivial_loss": 0.1,
                "net_benefit": 0.4375,
                "flagged": 0.75,
            }
        )

    @quick_settings
    @given(draw_tied_sample())
    def test_matches_brute_force_with_ties(self, sample):
        y, p, weight = sample
        for row in cbc.cost_curve(y, p, [0.7, 0.1, 0.25, 0.3, 0.5], weight).itertuples():
            flagged = p > row.c
            trivial = min(compute_decision_cost(p > t, y, weight, row.c) for t in (-1, 1))
            assert row.loss == pytest.approx(compute_decision_cost(flagged, y, weight, row.c))
            assert row.trivial_loss == pytest.approx(trivial)
            assert row.flagged == pytest.approx(np.average(flagged, weights=weight))

    def test_net_benefit_follows_confusion_matrix(self, large_sample):
        y, p, weight = large_sample
        _, false_positives, _, true_positives = confusion_matrix(
            y, p > 0.2, sample_weight=weight, normalize="all"
        ).flat
        assert_allclose(
            cbc.cost_curve(y, p, 0.2, weight)["net_benefit"], true_positives - false_positives / 4
        )

    @pytest.mark.parametrize("loss", [cbc.BrierLoss(), cbc.BetaLoss(2, 9)], ids=repr)
    def test_weighted_area_equals_proper_loss(self, large_sample, loss):
        y, p, weight = large_sample
        c = (np.arange(20_000) + 0.5) / 20_000
        area = np.mean(cbc.cost_curve(y, p, c, weight)["loss"] * loss.weight(c))
        assert area == pytest.approx(loss(y, p, weight), rel=1e-4)

    def test_default_grid(self):
        assert_allclose(cbc.cost_curve([0, 1], [0.2, 0.6])["c"], np.linspace(0.005, 0.995, 199))

    def test_accepts_single_class(self):
        curve = cbc.cost_curve([0, 0], [0.1, 0.6], c=0.5)
        assert_array_equal(curve[["loss", "trivial_loss"]], [[0.25, 0]])

    @pytest.mark.parametrize("c", [0, 1, 10, np.nan, [0.2, -0.1]])
    def test_costs_must_be_proportions(self, c):
        with pytest.raises(ValueError, match="cost proportions"):
            cbc.cost_curve([0, 1], [0.2, 0.6], c)

    def test_probabilities_outside_unit_interval_raise(self):
        with pytest.raises(ValueError, match="probabilities"):
            cbc.cost_curve([0, 1], [-2.0, 3.0])


@pytest.mark.parametrize(
    ("score", "auc", "h"),
    [
        ([0.1, 0.2, 0.8, 0.9], 1, 1),
        ([-np.inf, -np.inf, 0, np.inf], 1, 1),
        ([0.5] * 4, 0.5, 0),
        ([0.9, 0.8, 0.2, 0.1], 0, 0),
    ],
    ids=["perfect", "infinite", "constant", "reversed"],
)
def test_perfect_constant_and_reversed_scores(score, auc, h):
    for y, pos_label in [([0, 0, 1, 1], None), (["good", "good", "bad", "bad"], "bad")]:
        assert cbc.auc(y, score, pos_label=pos_label) == auc
        assert cbc.h_measure(y, score, pos_label=pos_label) == pytest.approx(h, abs=1e-15)


@for_each_scalar_metric
@quick_settings
@given(draw_tied_sample())
def test_metric_is_invariant_to_monotone_transform(metric, sample):
    y, score, _ = sample
    assert metric(y, np.exp(9 * score) - 50) == metric(y, score)


@for_each_scalar_metric
@quick_settings
@given(draw_tied_sample())
def test_metric_is_invariant_to_class_and_sign_swap(metric, sample):
    y, score, _ = sample
    assert metric(y, -score, pos_label=0) == pytest.approx(metric(y, score))


@for_each_metric
@quick_settings
@given(draw_tied_sample())
def test_weights_equal_repeated_rows_in_any_order(metric, sample):
    y, p, weight = sample
    repeated = metric(np.repeat(y, weight)[::-1], np.repeat(p, weight)[::-1])
    assert_allclose(metric(y, p, sample_weight=weight / 3), repeated, atol=1e-12)


@for_each_metric
def test_pandas_columns_are_positional_and_not_modified(metric, large_sample):
    y, p, _ = large_sample
    frame = pd.DataFrame({"y": pd.Categorical(np.where(y, "bad", "good")), "p": p}, np.argsort(p))
    original_frame = frame.copy()
    assert_array_equal(metric(frame["y"], frame["p"], pos_label="bad"), metric(y, p))
    pd.testing.assert_frame_equal(frame, original_frame)


@for_each_scalar_metric
@pytest.mark.parametrize(("y", "weight"), [([0, 0], None), ([1, 1], None), ([0, 1], [1, 0])])
def test_single_class_raises(metric, y, weight):
    with pytest.raises(ValueError, match=r"undefined.*one class"):
        metric(y, [0.2, 0.6], sample_weight=weight)


@for_each_metric
@pytest.mark.parametrize(
    ("y", "p", "message"),
    [
        (["good", "bad"], [0.1, 0.9], "'bad', 'good'.*pos_label"),
        ([0, 1], [0.1, np.nan], "NaN"),
        ([0, np.nan], [0.1, 0.9], "missing"),
        ([0, 1, 1], [0.1, 0.9], "lengths"),
        ([], [], "empty"),
    ],
)
def test_invalid_inputs_raise(metric, y, p, message):
    with pytest.raises(ValueError, match=message):
        metric(y, p)


@pytest.mark.parametrize(
    "loss",
    [cbc.BetaLoss.from_thresholds(0.05, 0.2), cbc.CostLoss(false_positive=1, false_negative=4)],
    ids=["beta", "cost"],
)
def test_decomposition_matches_manual_recalibration(loss, forecast_data):
    (y, p), weight = forecast_data, 1.0 + np.arange(60) % 3
    recalibrated_loss = loss(y, IsotonicRegression().fit(p, y, weight).predict(p), weight)
    constant_loss = loss(y, np.full(60, np.average(y, weights=weight)), weight)
    expected = [
        loss(y, p, weight) - recalibrated_loss,
        constant_loss - recalibrated_loss,
        constant_loss,
    ]
    assert_allclose(cbc.decompose(y, p, loss, weight), expected, atol=1e-12)


def test_beta_loss_miscalibration_is_local_to_cost_range():
    rng = np.random.default_rng(0)
    p = rng.random(50_000)
    y, miscalibrated_probabilities = rng.random(50_000) < p, np.where(p > 0.6, 0.3 + p / 2, p)
    low_threshold_loss, high_threshold_loss = (
        cbc.BetaLoss.from_thresholds(*bounds) for bounds in ((0.05, 0.2), (0.8, 0.95))
    )
    low_miscalibration, high_miscalibration = (
        cbc.decompose(y, miscalibrated_probabilities, loss)["miscalibration"]
        for loss in (low_threshold_loss, high_threshold_loss)
    )
    assert high_miscalibration > 30 * low_miscalibration


def test_invalid_decompose_and_from_thresholds_arguments_raise():
    with pytest.raises(ValueError, match="proper rule"):
        cbc.decompose([0, 1], [0.2, 0.7], cbc.RankingLoss())
    with pytest.raises(ValueError, match="probabilities"):
        cbc.decompose([0, 1], [0.2, 7], cbc.BrierLoss())
    for bounds in ((5, 20), (0.2, 0.05)):
        with pytest.raises(ValueError, match="a probability"):
            cbc.BetaLoss.from_thresholds(*bounds)
