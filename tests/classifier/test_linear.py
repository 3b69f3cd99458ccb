import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.svm import SVC

import cbc


@pytest.fixture
def standardized_data(draw_sample):
    X, y = draw_sample(0, n=300)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def get_coefficients(reference_model):
    return [*reference_model.intercept_, *reference_model.coef_[0]]


def test_log_loss_matches_logistic_regression(draw_sample):
    X, y = draw_sample(1)
    X, weight = X * [1, 10, 0.1, 3] + 5, np.random.default_rng(0).random(len(y))
    reference_model = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-12).fit(
        X, y, weight
    )
    model = cbc.LinearClassifier(penalty=None).fit(X, y, weight)
    np.testing.assert_allclose(
        model.coefficients_, get_coefficients(reference_model), rtol=1e-5, atol=1e-6
    )


@pytest.mark.parametrize(("penalty", "l1_ratio"), [("l2", 0), ("l1", 1)])
def test_penalties_match_sklearn(standardized_data, penalty, l1_ratio):
    X, y = standardized_data
    reference_model = LogisticRegression(
        alpha=15, l1_ratio=l1_ratio, solver="saga", tol=1e-12, max_iter=10_000
    )
    model = cbc.LinearClassifier(penalty=penalty, alpha=0.05).fit(X, y)
    np.testing.assert_allclose(
        model.coefficients_, get_coefficients(reference_model.fit(X, y)), atol=1e-6
    )
    assert (model.coefficients_ == 0).any() == (penalty == "l1")


def test_hinge_loss_matches_svc(standardized_data):
    X, y = standardized_data
    model = cbc.LinearClassifier(fit_loss=cbc.HingeLoss(), alpha=0.05).fit(X, y)
    reference_model = SVC(kernel="linear", C=1 / 15, tol=1e-5).fit(X, y)
    np.testing.assert_allclose(model.coefficients_, get_coefficients(reference_model), atol=0.01)


@pytest.mark.parametrize("loss", [cbc.BetaLoss(2, 6), cbc.ExponentialLoss(), cbc.RankingLoss()])
def test_other_losses_reach_minimum(standardized_data, loss):
    X, y = standardized_data

    def compute_objective(coef):
        score = coef[0] + X @ coef[1:]
        ranking_loss = expit(score[y == 0, None] - score[y == 1]).mean()
        return (
            ranking_loss if loss == cbc.RankingLoss() else loss(y, expit(score))
        ) + 0.005 * coef[1:] @ coef[1:]

    fitted_coefficients = (
        cbc.LinearClassifier(fit_loss=loss, alpha=0.01).fit(X, y).coefficients_.to_numpy()
    )
    assert (
        compute_objective(fitted_coefficients)
        <= minimize(compute_objective, np.zeros(5), tol=1e-9).fun + 1e-7
    )


def test_levels_and_missing_values_equal_dummy_columns(standardized_data):
    X, y = standardized_data
    categories, is_missing = np.array(list("abc"))[np.arange(300) % 3], X[:, 1] > 1
    frame = pd.DataFrame({"x": np.where(is_missing, np.nan, X[:, 0]), "level": categories})
    dummies = np.c_[frame["x"].fillna(0), is_missing, categories == "b", categories == "c"]
    reference_model = LogisticRegression(alpha=0, tol=1e-10).fit(dummies, y)
    model = cbc.LinearClassifier(penalty=None).fit(frame, y)
    np.testing.assert_allclose(
        model.predict_proba(frame), reference_model.predict_proba(dummies), atol=1e-6
    )
    assert model.coefficients_["x: (missing)"] == pytest.approx(
        reference_model.coef_[0, 1], abs=1e-5
    )


def test_cv_curve_matches_manual_refit(standardized_data):
    X, y = standardized_data
    X, y = np.tile(X, (2, 1)), np.append(y, y & np.roll(y, 1))  # each half is standardised
    loss, alphas = cbc.BetaLoss(2, 6), [1, 0.1, 0.01]
    model = cbc.LinearClassifier(select_loss=loss, alpha=alphas, cv=KFold(2)).fit(X, y)
    curve = [
        np.mean(
            [
                loss(
                    y[test],
                    cbc.LinearClassifier(alpha=alpha)
                    .fit(X[train], y[train])
                    .predict_proba(X[test])[:, 1],
                )
                for train, test in KFold(2).split(X)
            ]
        )
        for alpha in alphas
    ]
    np.testing.assert_allclose(model.cv_curve_, curve, rtol=1e-3)
    assert model.alpha_ == alphas[np.argmin(curve)]
    np.testing.assert_allclose(model.coefficient_path_.loc[model.alpha_], model.coefficients_)


def test_coef_and_intercept_give_decision_function(draw_sample):
    X, y = draw_sample(2)
    model = cbc.LinearClassifier(pos_label=0, prevalence=0.1).fit(X, y)
    np.testing.assert_allclose(X @ model.coef_[0] + model.intercept_, model.decision_function(X))


def test_values_that_overflow_when_squared_raise(draw_sample):
    X, y = draw_sample(2)
    with pytest.raises(ValueError, match=r"Column 1.*too large"):
        cbc.LinearClassifier().fit(X * [1, 1e200, 1, 1], y)


def test_single_outlier_preserves_coefficient(draw_sample):
    X, y = draw_sample(3, n=500)
    expected = cbc.LinearClassifier().fit(X, y).coefficients_["x0"]
    X[y.argmax(), 0] = 99_999
    assert cbc.LinearClassifier().fit(X, y).coefficients_["x0"] == pytest.approx(expected, rel=0.15)


def test_lasso_path_starts_at_zero_and_recovers_support():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 8))
    y = X[:, 0] - X[:, 1] + rng.logistic(size=1000) > 0
    model = cbc.LinearClassifier(penalty="l1").fit(X, y)
    slopes = model.coefficient_path_.iloc[:, 1:]
    # alpha_max is the largest absolute covariance of a standardized feature with y.
    assert slopes.index[0] == pytest.approx(np.abs((y - y.mean()) @ X / X.std(axis=0)).max() / 1000)
    assert slopes.iloc[0].abs().max() < 1e-3 < slopes.iloc[1].abs().max()
    np.testing.assert_allclose(model.coef_[0], [1, -1, 0, 0, 0, 0, 0, 0], atol=0.25)


def test_ridge_path_matches_sklearn_with_collinearity_and_rare_levels():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(5000, 1)) + 0.05 * rng.normal(size=(5000, 4))
    X, categories = (X - X.mean(axis=0)) / X.std(axis=0), rng.geometric(0.4, 5000)
    y = X[:, 0] + categories % 2 + rng.logistic(size=5000) > 3
    frame = pd.DataFrame(X, columns=list("abcd")).assign(level=pd.Categorical(categories))
    dummies = pd.get_dummies(frame, prefix_sep=": ")
    path = cbc.LinearClassifier().fit(frame, y).coefficient_path_
    for alpha, row in path.iterrows():
        reference_model = LogisticRegression(
            alpha=5000 * alpha, solver="newton-cholesky", tol=1e-10
        )
        actual = expit(row["(intercept)"] + dummies.astype(float) @ row[dummies.columns])
        expected = reference_model.fit(dummies, y).predict_proba(dummies)[:, 1]
        np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_duplicate_columns_varying_only_in_near_zero_weight_rows():
    rng = np.random.default_rng(0)
    x, is_low_weight = rng.normal(size=3000), np.arange(3000) % 2 == 0
    duplicate_column, y = is_low_weight * rng.normal(size=3000), x + rng.logistic(size=3000) > 0
    X = np.c_[x, duplicate_column, duplicate_column, 3 * duplicate_column]
    model = cbc.LinearClassifier().fit(X, y, np.where(is_low_weight, 1e-25, 1))
    reference_model = cbc.LinearClassifier(alpha=model.alpha_).fit(
        x[~is_low_weight, None], y[~is_low_weight]
    )
    assert model.coef_[0, 0] == pytest.approx(reference_model.coef_[0, 0], rel=1e-4)
