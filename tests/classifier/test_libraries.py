"""Agreement with Arrow, LightGBM, XGBoost, scikit-learn and joblib."""

import pickle
import warnings

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from lightgbm.basic import _ConfigAliases
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_info
from xgboost import XGBClassifier

import cbc
from cbc.effects import permutation_importance
from tests.examples import (
    COSTS_1_TO_5,
    for_each_booster,
    for_each_classifier,
    for_each_selecting_classifier,
    load_credit_data,
)

X, y = cbc.simulation.GaussianScenario((0, 0), (1, 1), prevalence=0.1).sample(600, 0)
ARROW_CONVERTERS = {
    "array": lambda array: array,
    "chunked": lambda array: pa.chunked_array([array[:9], array[9:]]),
    "pandas": lambda array: pd.Series(array, dtype=pd.ArrowDtype(array.type)),
    "table": lambda array: pa.table({"column": array}),
}


def wrap_lightgbm(**parameters):
    return cbc.BoosterClassifier(LGBMClassifier(verbose=-1, n_jobs=1, **parameters))


def list_aliases(parameter_name):
    return sorted(_ConfigAliases.get(parameter_name))


@for_each_classifier
@pytest.mark.parametrize("convert", ARROW_CONVERTERS.values(), ids=ARROW_CONVERTERS)
@pytest.mark.parametrize("values", [y, np.array(["good", "bad"])[y]], ids=["numbers", "text"])
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_nulls_in_arrow_dictionary_are_rejected(make_classifier, convert, values):
    column = convert(pa.array(values, mask=np.arange(600) == 7).dictionary_encode())
    model, risk = make_classifier().fit(X, values), np.full(600, 0.1)
    calls = [
        lambda: make_classifier().fit(X, column),
        lambda: model.score(X, column),
        lambda: permutation_importance(model, X, column),
        lambda: cbc.auc(column, risk),
        lambda: cbc.compare({"m": risk}, None, column, costs=COSTS_1_TO_5),
        lambda: cbc.compare({"m": make_classifier()}, X, y, groups=column, costs=COSTS_1_TO_5),
        *[lambda: make_classifier().fit(X, y, groups=column)] * hasattr(model, "cv"),
        *[lambda: make_classifier().fit(X, y, sample_weight=column)] * (values is y),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=r"missing.*row 7"):
            call()


@pytest.mark.parametrize("alias", list_aliases("min_data_in_leaf"))
def test_leaf_size_counts_cases_under_every_alias(alias):
    table = [[0], [0], [1], [1]], [1, 0, 1, 0]
    for min_cases, expected in [(20, [0.05, 0.2]), (20_000, [0.125, 0.125])]:
        model = wrap_lightgbm(**{alias: min_cases}).fit(*table, counts=[500, 9500, 2000, 8000])
        assert_allclose(model.predict_risk([[0], [1]]), expected, atol=0.005)


@pytest.mark.parametrize("alias", list_aliases("objective"))
def test_objective_is_replaced_under_every_alias(alias):
    actual, expected = (wrap_lightgbm(**p).fit(X, y) for p in ({alias: "binary"}, {}))
    assert_allclose(actual.predict_risk(X), expected.predict_risk(X))


@pytest.mark.parametrize("alias", list_aliases("metric"))
def test_validation_metric_is_replaced_under_every_alias(alias):
    model = wrap_lightgbm(**{alias: "binary_logloss"}).fit(X, y, eval_set=[(X[:99], y[:99])])
    assert [list(metrics) for metrics in model.estimator_.evals_result_.values()] == [["loss"]]


@pytest.mark.parametrize(
    ("alias", "value"),
    [
        *((alias, True) for alias in list_aliases("is_unbalance")),
        *((alias, 0.5) for alias in list_aliases("pos_bagging_fraction")),
        *((alias, 0.5) for alias in list_aliases("neg_bagging_fraction")),
    ],
)
def test_class_weights_are_rejected_under_every_alias(alias, value):
    with pytest.raises(ValueError, match=f"{alias}={value} would bias"):
        wrap_lightgbm(**{alias: value}).fit(X, y)


@for_each_booster
@pytest.mark.parametrize(
    "name",
    ["init_score", "eval_init_score", "init_model", "base_margin", "base_margin_eval_set"],
)
def test_offsets_are_rejected(make_classifier, name):
    with pytest.raises(ValueError, match=f"^{name} is not supported"):
        make_classifier().fit(X, y, **{name: np.ones(600)})


@for_each_classifier
@pytest.mark.parametrize("scale", [1, 1e60])
def test_timestamps_keep_their_resolution(make_classifier, scale):
    seconds = np.append(np.arange(600) % 60.0, np.nan)
    table, labels = scale * (1.7e9 + seconds[:, None]), seconds >= 30
    assert make_classifier().fit(table, labels).score(table[:-1], labels[:-1]) > 0.98


def test_ranked_columns_are_reported():
    table = pd.DataFrame({"x": X[:, 0], "time": 1.7e9 + np.arange(600)})
    model = cbc.BoosterClassifier(XGBClassifier(n_estimators=2, n_jobs=1)).fit(table, y)
    assert model.adjustments_[["feature", "action"]].to_numpy().tolist() == [["time", "ranked"]]


@for_each_classifier
@pytest.mark.parametrize("names", [["", "b"], ["a", ""], ["a", " "], ["a\tb", "c\\"], ["a", "a\r"]])
def test_column_names_do_not_change_predictions(make_classifier, names):
    frame = pd.DataFrame(X, columns=names)
    assert_allclose(
        make_classifier().fit(frame, y).predict_risk(frame),
        make_classifier().fit(X, y).predict_risk(X),
    )


@for_each_classifier
def test_threshold_tuner_takes_pos_label_from_model(make_classifier):
    actual, expected = (
        TunedThresholdClassifierCV(make_classifier(pos_label=0), scoring=scorer, cv=2).fit(X, 1 - y)
        for scorer in (COSTS_1_TO_5.scorer(), COSTS_1_TO_5.scorer(pos_label=0))
    )
    assert actual.best_score_ == pytest.approx(expected.best_score_, rel=0.02)
    assert np.mean(actual.predict(X) == expected.predict(X)) > 0.95


def test_threading_backend_preserves_global_state():
    frame, labels = load_credit_data()
    models = {"ridge": cbc.LinearClassifier(), "boosting": cbc.BoostingClassifier()}
    models_with_knn = {"neighbours": KNeighborsClassifier(algorithm="brute"), **models}
    cbc.compare(models_with_knn, X, y, costs=COSTS_1_TO_5, cv=2)  # loads every library
    expected = threadpool_info(), list(warnings.filters)
    for _ in range(3):
        with joblib.parallel_config(backend="threading"):
            cbc.compare(models, frame, labels, costs=COSTS_1_TO_5, n_jobs=2)
            cbc.compare(models_with_knn, X, y, costs=COSTS_1_TO_5, n_jobs=2)
        assert (threadpool_info(), warnings.filters) == expected


@for_each_selecting_classifier
def test_cv_iterator_is_rejected_and_its_list_works(make_classifier):
    with pytest.raises(ValueError, match=r"iterator.*list\(cv\)"):
        make_classifier(cv=KFold(3).split(X)).fit(X, y)
    model = pickle.loads(pickle.dumps(make_classifier(cv=list(KFold(3).split(X))).fit(X, y)))
    assert_allclose(
        model.fit(X, y).predict_risk(X), make_classifier(cv=KFold(3)).fit(X, y).predict_risk(X)
    )
