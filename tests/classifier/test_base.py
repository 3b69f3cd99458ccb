"""Tests common to all classifiers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import cbc
from tests.examples import (
    CLASSIFIER_FACTORIES,
    COSTS_1_TO_5,
    for_each_classifier,
    for_each_selecting_classifier,
)

few_examples = settings(max_examples=5)
seeds = st.integers(0, 10**6)


def get_expected_failures(estimator):
    return {"check_sample_weight_equivalence_on_dense_data": "repeated rows are given as counts"}


@parametrize_with_checks(
    [make_classifier() for make_classifier in CLASSIFIER_FACTORIES.values()],
    expected_failed_checks=get_expected_failures,
)
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


@for_each_classifier
def test_column_names_consistency(make_classifier):
    check_dataframe_column_names_consistency("model", make_classifier())


@pytest.mark.parametrize(
    ("costs", "expected"), [((1, 5), [0, 1]), ((100, 500), [0, 1]), ((1, 1), [0, 0])]
)
@pytest.mark.parametrize(
    "model",
    [
        cbc.TreeClassifier(cv=None, shrinkage=0, min_samples_split=2, min_samples_leaf=1),
        cbc.BoostingClassifier(cv=None, max_iter=500),
        cbc.LinearClassifier(penalty=None),
    ],
)
def test_costs_change_threshold_but_not_probabilities(two_group_data, model, costs, expected):
    model.set_params(costs=cbc.CostLoss(false_positive=costs[0], false_negative=costs[1]))
    model.fit(*two_group_data)
    np.testing.assert_allclose(model.predict_proba([[0], [1]])[:, 1], [0.1, 0.3], atol=1e-6)
    assert model.predict([[0], [1]]).tolist() == expected


@for_each_classifier
def test_predict_is_probability_above_threshold(make_classifier, draw_sample):
    X, y = draw_sample(0)
    model = make_classifier(costs=cbc.BetaLoss(2, 6)).fit(X, y)
    assert model.threshold_ == 0.25
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X)[:, 1] > 0.25)
    constant_model = make_classifier(costs=COSTS_1_TO_5).fit(np.ones((100, 1)), np.arange(100) < 30)
    np.testing.assert_allclose(constant_model.predict_proba([[1]]), [[0.7, 0.3]])
    assert constant_model.predict([[1]]).all()


@for_each_classifier
@few_examples
@given(seed=seeds)
def test_fit_is_invariant_to_label_names_and_cost_scale(make_classifier, draw_sample, seed):
    X, y = draw_sample(seed)
    baseline = make_classifier(costs=COSTS_1_TO_5).fit(X, y)
    scaled_costs = cbc.CostLoss(false_positive=0.3, false_negative=1.5)
    relabelled = make_classifier(costs=scaled_costs, pos_label="bad").fit(
        X, np.where(y, "bad", "good")
    )
    np.testing.assert_array_equal(relabelled.predict(X) == "bad", baseline.predict(X))
    np.testing.assert_allclose(relabelled.predict_proba(X)[:, ::-1], baseline.predict_proba(X))
    np.testing.assert_allclose(relabelled.decision_function(X), -baseline.decision_function(X))


@for_each_selecting_classifier
@few_examples
@given(seed=seeds)
def test_fit_is_invariant_to_row_order(make_classifier, draw_sample, seed):
    X, y = draw_sample(seed)
    order = np.random.default_rng(seed).permutation(len(y))
    folds = list(KFold(3).split(X))
    permuted_folds = [tuple(np.argsort(order)[rows] for rows in fold) for fold in folds]
    original, permuted = (
        make_classifier(cv=folds).fit(X, y),
        make_classifier(cv=permuted_folds).fit(X[order], y[order]),
    )
    np.testing.assert_allclose(original.predict_proba(X), permuted.predict_proba(X), atol=1e-6)


@for_each_selecting_classifier
def test_prevalence_adjusts_probabilities(make_classifier):
    X, y = np.repeat([[0.0], [1.0]], 50, axis=0), np.repeat([1, 0, 1, 0], [5, 45, 25, 25])
    unadjusted_probabilities = make_classifier(cv=None).fit(X, y).predict_proba(X)[:, 1]
    model = make_classifier(costs=COSTS_1_TO_5, prevalence=0.05, cv=None).fit(X, y)
    odds = unadjusted_probabilities / (1 - unadjusted_probabilities) * (0.05 / 0.95) / (0.3 / 0.7)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], odds / (1 + odds))
    assert not model.predict(X).any()  # the unadjusted p is about 0.5, below the cutoff 0.619565


@for_each_classifier
def test_missingness_is_predictive(make_classifier):
    rng = np.random.default_rng(2)
    y = rng.random(300) < 0.4
    for column in (rng.normal(size=300), rng.choice(["a", "b"], 300)):
        X = pd.DataFrame({"x": pd.Series(column).mask(y)})
        np.testing.assert_array_equal(make_classifier().fit(X, y).predict(X), y)


@for_each_selecting_classifier
def test_pipeline_in_grid_search(make_classifier, draw_sample):
    X, y = draw_sample(7)
    y = np.where(y, "bad", "good")
    model = make_pipeline(StandardScaler(), make_classifier(pos_label="bad", cv=TimeSeriesSplit(3)))
    param_grid = {f"{make_classifier.__name__.lower()}__fit_loss": [cbc.LogLoss(), cbc.BrierLoss()]}
    search = GridSearchCV(model, param_grid, scoring=cbc.BrierLoss().scorer(), cv=2).fit(X, y)
    assert search.best_score_ > -0.26
    restored_search = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(restored_search.predict_proba(X), search.predict_proba(X))


def test_hinge_fit_can_be_calibrated(draw_sample):
    X, y = draw_sample(8)
    model = CalibratedClassifierCV(cbc.LinearClassifier(fit_loss=cbc.HingeLoss(), alpha=0.1))
    assert cbc.auc(y, model.fit(X, y).predict_proba(X)[:, 1]) > 0.6


@for_each_classifier
def test_failed_fit_preserves_fitted_state(make_classifier, draw_sample):
    X, y = draw_sample(9)
    model = make_classifier().fit(X, y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="infinite"):
        model.fit(np.full((4, 2), np.inf), ["a", "b", "a", "b"])
    np.testing.assert_array_equal(model.predict(X), expected)


@for_each_selecting_classifier
def test_fit_is_invariant_to_thread_count(make_classifier, draw_sample, monkeypatch):
    X, y = draw_sample(10, n=30_000, column_count=8)
    probabilities = []
    for thread_count in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", thread_count)
        probabilities.append(make_classifier().fit(X, y).predict_proba(X))
    np.testing.assert_array_equal(*probabilities)


def test_predict_with_omp_num_threads_zero(draw_sample, monkeypatch):
    X, y = draw_sample(10, n=30_000)
    model = cbc.TreeClassifier(max_depth=2, cv=None).fit(X, y)
    expected = model.predict_proba(X)
    monkeypatch.setenv("OMP_NUM_THREADS", "0")
    np.testing.assert_array_equal(model.predict_proba(X), expected)


@for_each_selecting_classifier
def test_progress_bar_is_off_by_default(make_classifier, two_group_data, capsys):
    make_classifier().fit(*two_group_data)
    assert not capsys.readouterr().err
    make_classifier(progress=True).fit(*two_group_data)
    assert "it/s" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (cbc.TreeClassifier(costs=[[0, 1], [5, 0]]), "costs must be a loss"),
        (cbc.TreeClassifier(fit_loss=cbc.RankingLoss()), "no impurity"),
        (cbc.TreeClassifier(fit_loss=cbc.HingeLoss()), "no impurity"),
        (cbc.TreeClassifier(shrinkage=-1), "shrinkage"),
        (cbc.TreeClassifier(min_samples_leaf=0.5), "min_samples_leaf"),
        (cbc.TreeClassifier(cv=1), "cv"),
        (cbc.TreeClassifier(prevalence=5), "prevalence"),
        (cbc.TreeClassifier(pos_label="yes"), "pos_label='yes' is not one of"),
        (cbc.BoostingClassifier(fit_loss=COSTS_1_TO_5), "no gradient"),
        (cbc.BoostingClassifier(fit_loss="log"), "fit_loss must be a loss"),
        (cbc.BoostingClassifier(base_learner="forest"), "base_learner"),
        (cbc.BoostingClassifier(learning_rate=0), "learning_rate"),
        (cbc.BoostingClassifier(max_iter=0), "max_iter"),
        (cbc.BoostingClassifier(max_depth=30), "max_depth"),
        (cbc.LinearClassifier(fit_loss=COSTS_1_TO_5), "no gradient"),
        (cbc.LinearClassifier(penalty="ridge"), "penalty"),
        (cbc.LinearClassifier(alpha=[1, -1]), "alpha"),
    ],
)
def test_invalid_parameters_raise(two_group_data, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*two_group_data)


@pytest.mark.parametrize(
    "model", [cbc.TreeClassifier(), cbc.BoostingClassifier(base_learner="tree")]
)
def test_high_cardinality_noise_feature_preserves_auc(model):
    rng = np.random.default_rng(11)
    X = pd.DataFrame(
        {"x": rng.normal(size=6000), "place": pd.Categorical(rng.integers(300, size=6000))}
    )
    y = X["x"] + rng.logistic(size=6000) > 0
    score = model.fit(X[:1000], y[:1000]).decision_function(X[1000:])
    assert cbc.auc(y[1000:], score) > cbc.auc(y[1000:], X["x"][1000:]) - 0.05


@for_each_selecting_classifier
def test_prevalence_adjustment_uses_weighted_class_proportion(make_classifier):
    model = make_classifier(prevalence=0.05, cv=None).fit(np.ones((2, 1)), [0, 1], [70, 30])
    np.testing.assert_allclose(model.predict_proba([[1]]), [[0.95, 0.05]])
    np.testing.assert_allclose(model.decision_function([[1]]), np.log(0.05 / 0.95))


@pytest.mark.parametrize("prevalence", [None, 0.1])
@pytest.mark.parametrize("loss", [cbc.HingeLoss(), cbc.RankingLoss()], ids=repr)
def test_non_probabilistic_model_uses_optimal_threshold(draw_sample, loss, prevalence):
    X, y = draw_sample(12)
    weight = np.random.default_rng(0).integers(1, 4, len(y)) * np.where(y, 1, 4)
    model = cbc.LinearClassifier(
        costs=COSTS_1_TO_5, fit_loss=loss, alpha=0.1, prevalence=prevalence
    )
    score = model.fit(X, y, weight).decision_function(X)
    if prevalence:
        weight = weight * np.array([1 - prevalence, prevalence])[y] / np.bincount(y, weight)[y]
    min_cost = min(COSTS_1_TO_5(y, score > threshold, weight) for threshold in [-np.inf, *score])
    assert COSTS_1_TO_5(y, model.predict(X), weight) == pytest.approx(min_cost)


@for_each_classifier
@pytest.mark.parametrize("class_names", [(0, 1), ("good", "bad")])
def test_score_is_cost_weighted_accuracy(make_classifier, class_names, draw_sample):
    X, y = draw_sample(13)
    labels, weight = np.take(class_names, y), 1 + np.arange(len(y)) % 3
    baseline_model = make_classifier(pos_label=class_names[1]).fit(X, labels)
    assert baseline_model.score(X, labels) == pytest.approx(
        np.mean(baseline_model.predict(X) == labels)
    )
    model = make_classifier(costs=COSTS_1_TO_5, pos_label=class_names[1]).fit(X, labels)
    cost, max_cost = (
        COSTS_1_TO_5(y, decisions, weight)
        for decisions in (model.predict(X) == class_names[1], 1 - y)
    )
    assert model.score(X, labels, weight) == pytest.approx(1 - cost / max_cost)
    with pytest.raises(ValueError, match="label"):
        model.score(X, np.where(y, class_names[1], type(class_names[0])(7)))


def test_grid_search_default_scoring_minimizes_cost():
    X, y = cbc.datasets.load_bank_marketing()
    model = cbc.LinearClassifier(costs=COSTS_1_TO_5, pos_label="subscribed")
    search = GridSearchCV(model, {"alpha": [100, 0.01]}, cv=KFold(shuffle=True, random_state=0))
    assert COSTS_1_TO_5(y == "subscribed", search.fit(X, y).predict(X) == "subscribed") < 0.42


@for_each_classifier
@pytest.mark.parametrize("initial_params", [{}, {"prevalence": 0.1}])
def test_set_params_has_no_effect_until_refit(make_classifier, initial_params, draw_sample):
    X, y = draw_sample(14)
    model = make_classifier(costs=COSTS_1_TO_5, **initial_params).fit(X, y)

    def collect_outputs():
        outputs = [model.predict(X), model.predict_proba(X), model.decision_function(X)]
        outputs += [model.score(X, y), cbc.effects.permutation_importance(model, X, y)]
        outputs += [model.pruned(0).predict_proba(X)] if hasattr(model, "pruned") else []
        attribute_names = ("cv_curve_", "coefficients_", "intercept_", "feature_importances_")
        return outputs + [getattr(model, name, 0) for name in attribute_names]

    expected = collect_outputs()
    overrides = {"fit_loss": cbc.HingeLoss(), "costs": None, "pos_label": 0, "cv": None}
    overrides |= {
        "prevalence": None if initial_params else 0.9,
        "base_learner": "linear",
        "shrinkage": 0,
    }
    model.set_params(**{name: overrides[name] for name in overrides if name in model.get_params()})
    for actual_output, expected_output in zip(collect_outputs(), expected):
        np.testing.assert_array_equal(actual_output, expected_output)


@for_each_selecting_classifier
def test_zero_weight_equals_dropping_rows_without_cv(draw_sample, make_classifier):
    X, y = draw_sample(4)
    is_kept = np.arange(len(y)) % 4 > 0
    weighted_model = make_classifier(cv=None).fit(X, y, sample_weight=is_kept)
    subset_model = make_classifier(cv=None).fit(X[is_kept], y[is_kept])
    np.testing.assert_allclose(
        weighted_model.predict_risk(X), subset_model.predict_risk(X), atol=1e-9
    )
