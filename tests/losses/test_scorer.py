"""`Loss.scorer` is a drop-in replacement for a scorer from `make_scorer`."""

import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_validate,
)
from sklearn.pipeline import make_pipeline

import cbc
from tests.examples import COSTS_1_TO_5, for_each_classifier, make_rare_positive_data
from tests.losses.examples import ALL_LOSSES, parametrize_losses

X, y = cbc.simulation.SCENARIOS[1].sample(400, 0)
WEIGHT = np.random.default_rng(0).lognormal(size=400)


def compute_cost(y_true, y_pred, sample_weight=None):
    return np.average(np.where(y_true, 5, 1) * (y_true != y_pred), weights=sample_weight)


REFERENCE_SCORER = make_scorer(compute_cost, greater_is_better=False)


@parametrize_losses(ALL_LOSSES)
@pytest.mark.parametrize("pos_label", ["bad", "worse"])
def test_scorer_uses_positive_class_column(loss, pos_label, forecast_data):
    y, X = np.where(forecast_data[0], pos_label, "good"), forecast_data[1][:, None]
    model, weight = LogisticRegression().fit(X, y), np.arange(60) % 3
    p = model.predict_proba(X)[:, list(model.classes_).index(pos_label)]
    p = p > 0.5 if isinstance(loss, cbc.CostLoss) else p
    score = pickle.loads(pickle.dumps(loss.scorer(pos_label)))(model, X, y, sample_weight=weight)
    assert score == pytest.approx(-loss(forecast_data[0], p, weight), rel=1e-9)


def test_scorer_in_grid_search():
    param_grid, model = (
        {"logisticregression__alpha": [1e6, 0.1]},
        make_pipeline(LogisticRegression()),
    )
    search = GridSearchCV(model, param_grid, scoring=cbc.BetaLoss(2, 3).scorer(), cv=2).fit(X, y)
    assert search.best_params_ == {"logisticregression__alpha": 0.1}


def test_scorer_finds_pos_label_inside_wrapper():
    model, loss = CalibratedClassifierCV(cbc.LinearClassifier(pos_label=0)), cbc.BetaLoss(1, 5)
    expected = loss(y, model.fit(X, y).predict_proba(X)[:, 0], pos_label=0)
    assert loss.scorer()(model, X, y) == -expected


def test_cost_loss_scorer_uses_predict():
    model, param_grid = (
        FixedThresholdClassifier(LogisticRegression()),
        {"threshold": [0.9, 0.5, 0.1]},
    )
    scorer = cbc.CostLoss(false_positive=1, false_negative=9).scorer()
    assert GridSearchCV(model, param_grid, scoring=scorer).fit(X, y).best_params_ == {
        "threshold": 0.1
    }


@pytest.mark.parametrize("costs", [COSTS_1_TO_5, cbc.BetaLoss(2, 10)], ids=repr)
@pytest.mark.parametrize("class_names", [(0, 1), ("good", "bad")])
def test_scorer_in_threshold_tuner(costs, class_names):
    labels, scorer = np.take(class_names, y), costs.scorer(class_names[1])
    actual = TunedThresholdClassifierCV(LogisticRegression(), scoring=scorer).fit(X, labels)
    expected = TunedThresholdClassifierCV(LogisticRegression(), scoring=REFERENCE_SCORER).fit(X, y)
    assert actual.best_threshold_ == pytest.approx(expected.best_threshold_)
    np.testing.assert_array_equal(actual.predict(X) == class_names[1], expected.predict(X))


@for_each_classifier
def test_multimetric_scoring_with_weights(make_classifier):
    scoring = {"cbc": COSTS_1_TO_5.scorer(), "reference": REFERENCE_SCORER}
    search = GridSearchCV(
        make_classifier(), {"costs": [COSTS_1_TO_5]}, scoring=scoring, refit=False, cv=2
    )
    cv_results = search.fit(X, y, sample_weight=WEIGHT).cv_results_
    assert cv_results["mean_test_cbc"] == pytest.approx(cv_results["mean_test_reference"])


def test_multimetric_scoring_does_not_reuse_other_class_column():
    loss, model = cbc.BetaLoss(1, 5), cbc.LinearClassifier(pos_label=0, cv=None)
    expected = cross_validate(model, X, y, scoring=loss.scorer())["test_score"]
    scoring = {"brier": "neg_brier_score", "cbc": loss.scorer()}
    np.testing.assert_array_equal(
        cross_validate(model, X, y, scoring=scoring)["test_cbc"], expected
    )


@for_each_classifier
def test_scorer_receives_routed_weights(make_classifier):
    scoring = {
        "cbc": COSTS_1_TO_5.scorer(),
        "weighted": make_scorer(compute_cost, greater_is_better=False),
        "unweighted": COSTS_1_TO_5.scorer(),
    }
    with config_context(enable_metadata_routing=True):
        scoring["unweighted"].set_score_request(sample_weight=False)
        model = make_classifier(costs=COSTS_1_TO_5).set_fit_request(sample_weight=True)
        cv_results = cross_validate(
            model, X, y, scoring=scoring, params={"sample_weight": WEIGHT}, cv=2
        )
    np.testing.assert_allclose(cv_results["test_cbc"], cv_results["test_weighted"])
    assert not np.allclose(cv_results["test_cbc"], cv_results["test_unweighted"])


def test_pure_leaves_have_finite_scores():
    X = np.arange(200.0)[:, None] + 1000 * (np.arange(200)[:, None] > 99)
    cv_results = cross_validate(cbc.TreeClassifier(shrinkage=0), X, X[:, 0] > 99, scoring="roc_auc")
    assert cv_results["test_score"].tolist() == [1] * 5


def test_string_labels_without_pos_label_raise():
    X, y = make_rare_positive_data()
    labels = np.where(y, "bad", "good")
    with pytest.raises(ValueError, match="pos_label"):
        COSTS_1_TO_5.scorer()(LogisticRegression().fit(X, labels), X, labels)
