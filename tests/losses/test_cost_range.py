"""`CostRange` against Monte Carlo draws of the costs."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import cbc
from cbc import simulation
from tests.examples import COST_RANGES, draw_costs, for_each_classifier, load_credit_data

COSTS = cbc.CostRange(false_positive=30, false_negative=(150, 600))


@pytest.mark.parametrize("ranges", COST_RANGES.values(), ids=COST_RANGES)
def test_partial_losses_and_threshold_equal_averages_over_drawn_costs(ranges):
    costs, (false_positive_cost, false_negative_cost) = cbc.CostRange(**ranges), draw_costs(ranges)
    thresholds = false_positive_cost / (false_positive_cost + false_negative_cost)
    p = np.quantile(thresholds, [0.03, 0.3, 0.5, 0.8, 0.97])
    expected = [
        [
            np.mean(false_positive_cost * (q > thresholds)),
            np.mean(false_negative_cost * (q <= thresholds)),
        ]
        for q in p
    ]
    assert_allclose(np.transpose(costs.partial(p)), expected, rtol=4e-3, atol=1e-3)
    assert_allclose(
        1 / costs.threshold - 1, false_negative_cost.mean() / false_positive_cost.mean(), rtol=4e-3
    )
    assert_allclose(
        costs.cost_ratio_interval(), np.quantile(1 / thresholds - 1, [0.05, 0.95]), rtol=4e-3
    )


def test_conditional_false_positive_cost_equals_mean_of_drawn_costs():
    ranges = {"false_positive": (10, 90), "false_negative": (150, 600)}
    false_positive_cost, false_negative_cost = draw_costs(ranges)
    for ratio in (4, 10, 30):
        is_near_ratio = np.abs(np.log(false_negative_cost / false_positive_cost / ratio)) < 0.02
        actual = cbc.CostRange(**ranges).estimate_false_positive_cost(ratio)
        assert actual == pytest.approx(false_positive_cost[is_near_ratio].mean(), rel=0.01)


@given(st.floats(1e-6, 1e6), st.floats(1.001, 1e4), st.floats(1, 100), st.floats(1e-3, 1e3))
def test_currency_scales_loss_and_swapping_costs_mirrors_it(
    low, factor, other_factor, exchange_rate
):
    first, second = np.array([1, other_factor]), np.array([low, low * factor])
    costs, converted, swapped = (
        cbc.CostRange(false_positive=a, false_negative=b)
        for a, b in (
            (first, second),
            (exchange_rate * first, exchange_rate * second),
            (second, first),
        )
    )
    score = np.linspace(-20, 20, 41)
    partial = np.array(costs.partial_at_score(score))
    assert_allclose(
        converted.partial_at_score(score), exchange_rate * partial, rtol=1e-5, atol=1e-12
    )
    assert_allclose(swapped.partial_at_score(-score)[::-1], partial, rtol=1e-9)
    assert converted.threshold == pytest.approx(costs.threshold)


def test_zero_width_equals_cost_loss():
    exact_costs = cbc.CostLoss(false_positive=2, false_negative=10)
    assert cbc.CostRange(false_positive=2, false_negative=(10, 10)) == exact_costs
    assert cbc.CostRange(false_positive=[2, 2], false_negative=10) == exact_costs


def test_list_array_series_and_pickle_give_equal_hashable_range():
    for pair in ([150, 600], np.array([150, 600], "int16"), pd.Series([150.0, 600], ["a", "b"])):
        assert {cbc.CostRange(false_positive=(30, 30), false_negative=pair)} == {COSTS}
    assert pickle.loads(pickle.dumps(COSTS)) == COSTS


@pytest.mark.parametrize("name", ["false_positive", "false_negative"])
@pytest.mark.parametrize(
    "value",
    [
        (600, 150),
        (0, 5),
        (-2, 5),
        (1, np.inf),
        (np.nan, 2),
        0,
        -3,
        np.inf,
        "5",
        (1, 2, 3),
        (1, 1e12),
    ],
)
def test_invalid_range_error_names_parameter_and_value(name, value):
    with pytest.raises(ValueError, match=f"{name}.*{re.escape(repr(value))}"):
        cbc.CostRange(**{"false_positive": 1, "false_negative": (2, 3), name: value})


@for_each_classifier
@pytest.mark.filterwarnings("ignore:The best number of steps is the limit")
def test_fit_does_not_depend_on_currency(make_classifier):
    X, y = load_credit_data()
    risks = []
    for exchange_rate in (1, 1024):
        costs = cbc.CostRange(
            false_positive=exchange_rate, false_negative=(3 * exchange_rate, 8 * exchange_rate)
        )
        model = make_classifier(costs=costs, fit_loss=costs)
        if "select_loss" in model.get_params():
            model.set_params(select_loss=costs)
        if "max_iter" in model.get_params():  # longer runs amplify rounding errors exponentially
            model.set_params(max_iter=40)
        risks.append(model.fit(X, y).predict_risk(X))
        assert model.threshold_ == costs.threshold
    assert_allclose(*risks, atol=1e-3)
    assert cbc.auc(y, risks[0]) > 0.65


@pytest.mark.parametrize("study", [simulation.cart_study, simulation.boosting_study])
def test_study_evaluates_range_at_mean_costs_and_fits_with_range(study):
    costs = cbc.CostRange(false_positive=1, false_negative=(0.5, 6))
    mean_cost_loss = cbc.CostLoss(false_positive=1, false_negative=costs.mean_costs[1])
    actual, expected, default_result = (
        study(2, sizes=[100], progress=False, **params)
        for params in (
            {"costs": costs},
            {"costs": mean_cost_loss, "beta": costs},
            {"costs": mean_cost_loss},
        )
    )
    pd.testing.assert_frame_equal(actual, expected)
    assert not actual.equals(default_result)
    assert simulation.SCENARIOS[1].bayes_risk(costs) == simulation.SCENARIOS[1].bayes_risk(
        mean_cost_loss
    )


def test_run_study_metric_is_in_currency_of_range():
    methods = {"m": cbc.LinearClassifier(costs=COSTS, cv=None)}
    results = simulation.run_study(methods, replications=1, sizes=[50], progress=False)
    assert results["metric"].str.startswith("cost_30_327.8").all()


@pytest.mark.parametrize(("low", "high", "threshold"), [(5, 20, 0.0838), (1, 100, 0.0362)])
def test_from_cost_ratio_has_threshold_of_cost_range(low, high, threshold):
    loss = cbc.BetaLoss.from_cost_ratio(low, high)
    _, false_negative_cost = draw_costs({"false_positive": 1, "false_negative": (low, high)})
    assert loss.threshold == pytest.approx(1 / (1 + false_negative_cost.mean()), rel=2e-3)
    assert round(loss.threshold, 4) == threshold
    c = stats.beta.ppf((np.arange(100_000) + 0.5) / 100_000, loss.a, loss.b)
    assert np.log(c / (1 - c)).std() == pytest.approx(np.log(false_negative_cost).std(), rel=2e-3)


def test_custom_loss_ratio_interval_matches_weight_quantiles():
    uniform_loss = cbc.CustomLoss(lambda c: 7.0 * ((c > 0.1) & (c < 0.3)))
    assert_allclose(uniform_loss.cost_ratio_interval(0.5), [1 / 0.25 - 1, 1 / 0.15 - 1], rtol=1e-6)
    with pytest.raises(ValueError, match=r"LogLoss.*unbounded"):
        cbc.LogLoss().cost_ratio_interval()
