import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

import cbc
from tests.examples import COSTS_1_TO_5, for_each_classifier

X, y = cbc.simulation.SCENARIOS[1].sample(400, 0)
RISK = cbc.simulation.SCENARIOS[1].posterior(X)
FALSE_POSITIVE_COSTS, FALSE_NEGATIVE_COSTS = np.random.default_rng(0).lognormal(
    [[0], [1]], 1.5, (2, 400)
)
CASE_COSTS = cbc.CaseCosts(false_positive=FALSE_POSITIVE_COSTS, false_negative=FALSE_NEGATIVE_COSTS)


@given(
    false_positive_cost=st.sampled_from([0.3, 1, 10, 0.07]),
    ratio=st.sampled_from([0.25, 1, 5, 10]),
    is_array=st.booleans(),
)
def test_constant_costs_equal_cost_loss_exactly(false_positive_cost, ratio, is_array):
    cost_loss = cbc.CostLoss(
        false_positive=false_positive_cost, false_negative=false_positive_cost * ratio
    )
    false_negative_cost = (
        np.full(400, false_positive_cost * ratio) if is_array else false_positive_cost * ratio
    )
    case_costs = cbc.CaseCosts(
        false_positive=false_positive_cost, false_negative=false_negative_cost
    )
    p = np.where(np.arange(400) % 7, RISK, cost_loss.threshold + np.resize([0, 2e-16, -2e-16], 400))
    assert case_costs(y, p, FALSE_POSITIVE_COSTS) == cost_loss(y, p, FALSE_POSITIVE_COSTS)
    expected, actual = (
        cbc.compare({"p": p, "q": RISK}, None, y, costs=costs) for costs in (cost_loss, case_costs)
    )
    pd.testing.assert_frame_equal(expected.table, actual.table, check_exact=True)
    pd.testing.assert_frame_equal(expected.differences, actual.differences, check_exact=True)
    assert expected.verdict == actual.verdict


@for_each_classifier
@pytest.mark.parametrize("class_names", [(0, 1), ("good", "bad")])
def test_predict_minimizes_expected_cost_per_case(make_classifier, class_names):
    labels = np.take(class_names, y)
    model = make_classifier(pos_label=class_names[1]).fit(X, labels)
    p = model.predict_risk(X)
    np.testing.assert_array_equal(
        p, model.predict_proba(X)[:, model.classes_ == class_names[1]].ravel()
    )
    assert cbc.auc(y, p) > 0.75
    cheaper_to_flag = (1 - p) * FALSE_POSITIVE_COSTS < p * FALSE_NEGATIVE_COSTS
    predictions = make_pipeline(model).predict(X, costs=CASE_COSTS)
    np.testing.assert_array_equal(predictions == class_names[1], cheaper_to_flag)
    np.testing.assert_array_equal(model.predict(X, costs=COSTS_1_TO_5) == class_names[1], p > 1 / 6)


def test_compare_applies_case_costs_to_model_and_trivial_rule():
    result = cbc.compare({"p": RISK}, None, y, costs=CASE_COSTS)
    expected_costs = [
        np.where(
            (1 - p) * FALSE_POSITIVE_COSTS < p * FALSE_NEGATIVE_COSTS,
            (1 - y) * FALSE_POSITIVE_COSTS,
            y * FALSE_NEGATIVE_COSTS,
        ).mean()
        for p in (RISK, 0.5)
    ]
    assert result.table["cost"].tolist() == pytest.approx(expected_costs)
    assert CASE_COSTS(y, RISK) == pytest.approx(expected_costs[0])
    assert "p beats deciding by each case's costs alone" in result.verdict


def test_zero_false_negative_cost_is_not_flagged():
    costs = cbc.CaseCosts(false_positive=[0, 0, 1], false_negative=[0, 1, 0])
    assert costs.threshold.tolist() == [1, 0, 1]
    zero_cost = cbc.CaseCosts(false_positive=50, false_negative=[0])
    assert not cbc.LinearClassifier(cv=None).fit(X, y).predict(X[1:2], costs=zero_cost).any()


FRAME, COST_SERIES = pd.DataFrame(X).add_prefix("x"), pd.Series(FALSE_NEGATIVE_COSTS)


@pytest.mark.parametrize(
    ("false_negative_cost", "message"),
    [
        (FALSE_NEGATIVE_COSTS[1:], "false_negative has 399 rows"),
        ([3.0], "false_negative has 1 rows"),
        (COST_SERIES[::-1], "different orders"),
        (COST_SERIES.mask(COST_SERIES.index == 3), "false_negative is missing.*row 3"),
        (COST_SERIES.mask(COST_SERIES.index == 3, -1), "false_negative is negative in row 3"),
        (COST_SERIES.astype(str) + " EUR", "false_negative must hold numbers"),
        (COST_SERIES.set_axis(COST_SERIES.index + 100), "index of false_negative"),
    ],
)
def test_invalid_costs_raise(false_negative_cost, message):
    model = cbc.LinearClassifier(cv=None).fit(FRAME, y)
    for call in (
        lambda costs: model.predict(FRAME, costs=costs),
        lambda costs: cbc.compare({"m": model}, FRAME, y, costs=costs),
        lambda costs: costs(pd.Series(y), RISK),
    ):
        with pytest.raises(ValueError, match=message):
            call(cbc.CaseCosts(false_positive=1, false_negative=false_negative_cost))


def test_unsupported_uses_of_case_costs_raise():
    with pytest.raises(ValueError, match=r"predict\(X, costs="):
        cbc.TreeClassifier(costs=CASE_COSTS).fit(X, y)
    with pytest.raises(ValueError, match="no probabilities"):
        cbc.LinearClassifier(fit_loss=cbc.HingeLoss(), cv=None).fit(X, y).predict(
            X, costs=CASE_COSTS
        )
    without_pos_label = cbc.TreeClassifier().fit(X, np.where(y, "bad", "good"))
    for call in (
        without_pos_label.predict_risk,
        lambda X: without_pos_label.predict(X, costs=CASE_COSTS),
    ):
        with pytest.raises(ValueError, match="pos_label"):
            call(X)
