"""`compare` with wrapped models, label-dependent costs and non-pandas tables."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import cbc
from tests.examples import COSTS_1_TO_5, for_each_classifier, load_credit_data

SCENARIO = cbc.simulation.GaussianScenario((0, 0), (1, 1), prevalence=0.2)
X, y = SCENARIO.sample(600, 0)
RISK, GROUPS = SCENARIO.posterior(X), np.arange(600) % 6
WEIGHT = np.where(y, 0.1, 1.0)


def run_compare(model, X=X, y=y, costs=COSTS_1_TO_5, **params):
    return cbc.compare({"m": model}, X, y, costs=costs, **params)


@for_each_classifier
@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline, FixedThresholdClassifier])
def test_prevalence_of_refitted_model_is_ignored(make_classifier, wrap):
    shifted_model = make_classifier(prevalence=0.01)
    expected, actual = (
        run_compare(wrap(model), cv=2).predictions for model in (make_classifier(), shifted_model)
    )
    pd.testing.assert_frame_equal(actual, expected)
    assert shifted_model.prevalence == 0.01


def test_frozen_model_keeps_its_prevalence_and_requests():
    model = cbc.LinearClassifier(prevalence=0.01).fit(X, y)
    initial_attributes = dict(vars(model))
    result = run_compare(make_pipeline(FrozenEstimator(model)), sample_weight=WEIGHT, groups=GROUPS)
    assert_allclose(result.predictions["m"], model.predict_risk(X))
    assert vars(model).keys() == initial_attributes.keys()
    assert model.prevalence == 0.01


@pytest.mark.parametrize(
    ("false_positive", "false_negative"),
    [(5, 200 * y), (5 * (1 - y), 200), (5, y * (np.arange(600) % 7)), (5, np.where(y, 200, 1))],
)
def test_costs_that_reveal_label_are_rejected(false_positive, false_negative):
    costs = cbc.CaseCosts(false_positive=false_positive, false_negative=false_negative)
    with pytest.raises(ValueError, match="reveal the outcome"):
        run_compare(np.full(600, 0.2), costs=costs)
    with pytest.raises(ValueError, match="reveal the outcome"):
        costs(y, np.full(600, 0.2))


@pytest.mark.parametrize(("row_count", "positive_count"), [(30, 10), (50, 6), (100, 4)])
def test_costs_that_reveal_label_are_rejected_in_small_sample(row_count, positive_count):
    labels = np.arange(row_count) < positive_count
    with pytest.raises(ValueError, match="reveal the outcome"):
        cbc.CaseCosts(false_positive=5, false_negative=200 * labels)(labels, labels * 0.0)


@pytest.mark.parametrize(
    "false_negative_cost", [np.exp(X.sum(axis=1) + 3 * y), 200.0 * (y | (GROUPS > 2))]
)
def test_costs_that_only_correlate_with_label_are_accepted(false_negative_cost):
    costs = cbc.CaseCosts(false_positive=5, false_negative=false_negative_cost)
    assert run_compare(RISK, costs=costs).table.loc["m", "cost"] == pytest.approx(costs(y, RISK))


def test_precomputed_forecast_with_groups_and_duplicate_rows():
    rows = np.repeat(np.arange(600), 2)
    actual, expected = (
        run_compare(RISK[rows], table, y[rows], groups=rows) for table in (X[rows], None)
    )
    assert actual.verdict == expected.verdict


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_verdict_first_line_reports_refit_of_fitted_model(wrap):
    model = wrap(cbc.LinearClassifier())
    assert "FrozenEstimator" not in run_compare(model).verdict
    first_line = run_compare(model.fit(X, y)).verdict.splitlines()[0]
    assert "copy of m was refitted" in first_line
    assert "FrozenEstimator" in first_line
    assert "copy" not in run_compare(FrozenEstimator(model)).verdict


@pytest.mark.parametrize("wrap", [CalibratedClassifierCV, FixedThresholdClassifier])
def test_frozen_model_inside_wrapper_is_reported_as_prefit(wrap):
    model = wrap(FrozenEstimator(LogisticRegression().fit(*SCENARIO.sample(200, 1))))
    result = run_compare(model, cv=KFold())
    assert "Judged as given" in result.verdict
    assert "Refitted" not in result.verdict
    expected = cross_val_predict(model, X, y, cv=KFold(), method="predict_proba")[:, 1]
    assert_allclose(result.predictions["m"], expected)
    run_compare(model, sample_weight=WEIGHT, groups=GROUPS)


def test_frozen_feature_selector_does_not_prevent_refit():
    selector = SelectFromModel(FrozenEstimator(LogisticRegression().fit(X, y)))
    model = make_pipeline(selector, LogisticRegression())
    assert "Refitted in 5 folds" in run_compare(model, sample_weight=WEIGHT).verdict


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(LogisticRegression(), cv=LeaveOneGroupOut()),
        FixedThresholdClassifier(cbc.LinearClassifier(cv=LeaveOneGroupOut())),
        CalibratedClassifierCV(cbc.LinearClassifier(cv=LeaveOneGroupOut())),
        GridSearchCV(AdaBoostClassifier(), {"n_estimators": [2]}, cv=GroupKFold(2)),
    ],
)
def test_groups_are_passed_to_splitter_inside_wrapper(model):
    with pytest.raises(ValueError, match="groups"):
        run_compare(model)
    assert run_compare(model, groups=GROUPS, cv=2).table.loc["m", "auc"] > 0.7


def score_log_loss(model, X, y, sample_weight=None):
    return -cbc.LogLoss()(y, model.predict_proba(X)[:, 1], sample_weight)


@pytest.mark.parametrize("scoring", ["neg_log_loss", score_log_loss, cbc.LogLoss().scorer()])
@pytest.mark.parametrize("prefix", ["", "logisticregression__"])
def test_search_is_scored_with_weights(scoring, prefix):
    """The second candidate has the lower log-loss with `WEIGHT`, and the first without weights."""
    param_grid = {f"{prefix}class_weight": [{0: 1, 1: 10}, None]}
    model = make_pipeline(LogisticRegression()) if prefix else LogisticRegression()
    search = GridSearchCV(model, param_grid, scoring=scoring)
    actual, expected = (
        run_compare(m, sample_weight=WEIGHT) for m in (search, LogisticRegression())
    )
    pd.testing.assert_frame_equal(actual.predictions, expected.predictions)


@pytest.mark.parametrize(
    "model", [AdaBoostClassifier(n_estimators=3), BaggingClassifier(KNeighborsClassifier(), 2)]
)
def test_weights_are_passed_to_ensemble_inside_pipeline(model):
    actual, expected = (run_compare(m, sample_weight=WEIGHT) for m in (make_pipeline(model), model))
    assert actual.predictions.equals(expected.predictions)
    assert not actual.predictions.equals(run_compare(model).predictions)


def test_wrapped_classifier_without_sample_weight_is_rejected():
    search = GridSearchCV(make_pipeline(KNeighborsClassifier()), {"verbose": [False]})
    with pytest.raises(ValueError, match=r"KNeighborsClassifier\.fit does not take sample_weight"):
        run_compare(search, sample_weight=WEIGHT)


def test_workers_inherit_sklearn_config():
    frame, labels = load_credit_data()
    transformer = make_column_transformer((StandardScaler(), ["amount"]), remainder="passthrough")
    model = make_pipeline(transformer, FunctionTransformer(), cbc.LinearClassifier(cv=None))
    with config_context(transform_output="pandas"):
        serial_predictions, parallel_predictions = (
            run_compare(model, frame, labels, n_jobs=n).predictions for n in (1, 2)
        )
    pd.testing.assert_frame_equal(parallel_predictions, serial_predictions)


def test_arrow_record_batch_equals_pandas_frame():
    frame, labels = load_credit_data()
    batch, model = pa.RecordBatch.from_pandas(frame), cbc.LinearClassifier(cv=None)
    actual, expected = (run_compare(model, table, labels).predictions for table in (batch, frame))
    assert_allclose(actual, expected, atol=1e-6)
    risks = [model.fit(table, labels).predict_risk(table) for table in (batch, frame)]
    assert_allclose(*risks, atol=1e-6)


@pytest.mark.parametrize("model", [LogisticRegression(), RISK], ids=["model", "forecast"])
def test_lazy_frame_is_rejected(model):
    with pytest.raises(ValueError, match="lazy frame; collect it"):
        run_compare(model, pl.DataFrame(X).lazy())
