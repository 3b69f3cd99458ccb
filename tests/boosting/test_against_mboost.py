import numpy as np
import pytest
from sklearn.model_selection import PredefinedSplit

import cbc
from cbc.simulation import BOOSTING_METHODS

pytestmark = pytest.mark.filterwarnings("ignore:The best number of steps is the limit")


def make_linear_boosting(method_name, **params):
    loss, learning_rate = BOOSTING_METHODS[method_name]
    return cbc.BoostingClassifier(
        fit_loss=loss, base_learner="linear", learning_rate=learning_rate, max_iter=200, **params
    )


@pytest.mark.parametrize("method_name", BOOSTING_METHODS)
def test_coefficients_match_glmboost(load_fixture, method_name):
    data = load_fixture("glmboost_data")
    expected = load_fixture("glmboost_coefficients").query("loss == @method_name")
    path = (
        make_linear_boosting(method_name, cv=None)
        .fit(data.filter(like="x"), data["y"])
        .coefficient_path_
    )
    np.testing.assert_allclose(
        path.loc[expected["steps"]], expected.filter(regex=r"intercept|x\d"), rtol=1e-7, atol=1e-7
    )


@pytest.mark.parametrize("method_name", ["log", "exp", "brier", "cexp", "beta"])
def test_cv_curve_matches_glmboost(load_fixture, method_name):
    data, expected = load_fixture("glmboost_data"), load_fixture("glmboost_cv")[method_name]
    model = make_linear_boosting(method_name, cv=PredefinedSplit(data["fold"]))
    model.fit(data.filter(like="x"), data["y"])
    np.testing.assert_allclose(model.cv_curve_["linear"], expected, rtol=1e-7)
    assert model.n_iter_ == expected.argmin()


def test_spline_scores_match_gamboost(load_fixture):
    data = load_fixture("gamboost")
    X = data.filter(like="x")
    model = cbc.BoostingClassifier(base_learner="spline", learning_rate=0.1, max_iter=100, cv=None)
    np.testing.assert_allclose(
        model.fit(X, data["y"]).decision_function(X), data["score"], atol=1e-6
    )
