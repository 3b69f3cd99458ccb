import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeRegressor

import cbc
from cbc.simulation import COSTS, SCENARIOS

LEARNERS = ["linear", "spline", "tree"]
ignore_max_iter_warning = pytest.mark.filterwarnings("ignore:The best number of steps is the limit")


def test_linear_boosting_converges_to_logistic_regression(draw_sample):
    X, y = draw_sample(0)
    model = cbc.BoostingClassifier(base_learner="linear", max_iter=2000, cv=None).fit(X, y)
    reference_model = LogisticRegression(alpha=0, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(
        model.coefficients_, [*reference_model.intercept_, *reference_model.coef_[0]], atol=1e-6
    )


@pytest.mark.parametrize("depth", [1, 3])
def test_tree_iterations_match_regression_trees_on_gradient(draw_sample, depth):
    X, y = draw_sample(1, n=250)
    weight = np.random.default_rng(0).integers(1, 50, len(y))
    score = np.full(len(y), logit(np.average(y, weights=weight)))
    for _ in range(5):
        tree = DecisionTreeRegressor(max_depth=depth, random_state=0)
        score += 0.5 * tree.fit(X, y - expit(score), weight).predict(X)
    model = cbc.BoostingClassifier(
        base_learner="tree", learning_rate=0.5, max_iter=5, max_depth=depth, max_features=1, cv=None
    )
    np.testing.assert_allclose(
        model.fit(X, y, counts=weight).decision_function(X), score, atol=1e-8
    )


@ignore_max_iter_warning
@pytest.mark.parametrize("select_loss", [COSTS, cbc.BetaLoss(2, 5), cbc.RankingLoss()])
@pytest.mark.parametrize("learner_name", ["linear", "tree"])
def test_cv_curve_equals_staged_predictions(draw_sample, learner_name, select_loss):
    X, y = draw_sample(2)
    # Every value occurs in each fold, so its means and bins equal those of the full sample.
    X, y = np.tile(X.round(), (3, 1)), np.concatenate([y, np.roll(y, 1) | y, y])
    params = {"base_learner": learner_name, "max_iter": 20}
    model = cbc.BoostingClassifier(select_loss=select_loss, cv=KFold(3), **params).fit(X, y)
    curves = []
    for train, test in KFold(3).split(X):
        fold_model = cbc.BoostingClassifier(cv=None, **params).fit(X[train], y[train])
        curves.append(
            [select_loss(y[test], p[:, 1]) for p in fold_model.staged_predict_proba(X[test])]
        )
    np.testing.assert_allclose(
        model.cv_curve_[learner_name][1:], np.mean(curves, axis=0), atol=1e-8
    )


def test_last_stage_matches_final_model(draw_sample):
    X, y = draw_sample(3)
    model = cbc.BoostingClassifier(costs=COSTS).fit(X, y)
    staged_scores = list(model.staged_decision_function(X))
    assert len(staged_scores) == model.n_iter_
    np.testing.assert_allclose(staged_scores[-1], model.decision_function(X), atol=1e-10)
    np.testing.assert_array_equal(list(model.staged_predict(X))[-1], model.predict(X))


@pytest.mark.parametrize("learner_name", LEARNERS)
def test_fit_is_invariant_to_loss_scale(draw_sample, learner_name):
    X, y = draw_sample(4)
    losses = [cbc.BrierLoss(), cbc.BetaLoss(1, 1), cbc.CustomLoss(lambda c: 1e-9)]
    scores = [
        cbc.BoostingClassifier(fit_loss=loss, base_learner=learner_name)
        .fit(X, y)
        .decision_function(X)
        for loss in losses
    ]
    np.testing.assert_allclose(scores[1:], [scores[0]] * 2, atol=1e-6)


@pytest.mark.parametrize("loss", [cbc.BetaLoss(7, 63), cbc.BetaLoss(700, 6300)])
@pytest.mark.parametrize("learner_name", [*LEARNERS, "auto"])
def test_narrow_loss_improves_on_intercept(learner_name, loss):
    X, y = cbc.datasets.load_german_credit()
    y = y == "bad"
    model = cbc.BoostingClassifier(fit_loss=loss, base_learner=learner_name, cv=None).fit(X, y)
    assert loss(y, model.predict_proba(X)[:, 1]) < 0.97 * loss.impurity(y.mean())


def test_narrow_loss_improves_on_intercept_with_two_groups(two_group_data):
    X, y = two_group_data
    loss = cbc.BetaLoss(7, 63)
    model = cbc.BoostingClassifier(fit_loss=loss, cv=None).fit(X, y)
    assert loss(y, model.predict_proba(X)[:, 1]) < loss.impurity(0.2)


def test_cv_can_select_zero_iterations():
    X, y = np.tile([[0.0], [1.0]], (20, 1)), np.tile([0, 1], 20)
    y[20:] = 1 - y[20:]  # the two folds have opposite labels
    model = cbc.BoostingClassifier(cv=KFold(2)).fit(X, y)
    assert model.n_iter_ == 0
    np.testing.assert_allclose(model.predict_proba(X), 0.5)


def test_explicit_max_iter_warns_and_default_exceeds_1000():
    X = np.linspace(-1, 1, 100)[:, None]
    with pytest.warns(ConvergenceWarning, match="max_iter=5"):
        cbc.BoostingClassifier(max_iter=5).fit(X, X[:, 0] > 0)
    model = cbc.BoostingClassifier(base_learner="linear", learning_rate=0.1)
    assert model.fit(X, X[:, 0] > np.resize([-0.1, 0.1], 100)).n_iter_ > 1000


def test_early_stopping_survives_initial_cost_plateau():
    X, y = SCENARIOS[1].sample(400, 0)
    model = cbc.BoostingClassifier(base_learner="linear", select_loss=COSTS, learning_rate=0.05)
    curve = model.fit(X, y).cv_curve_["linear"]
    assert curve[:60].max() - curve[:60].min() < 1e-9
    assert curve.min() < 4.5


@pytest.mark.parametrize(
    ("learner_name", "true_log_odds"),
    [
        ("linear", lambda X: 2 * X[:, 0] - X[:, 1] + X[:, 2]),
        ("spline", lambda X: (X**2).sum(axis=1) - 3),
        ("tree", lambda X: 3 * np.sign(X[:, 0] * X[:, 1])),
    ],
)
def test_stacking_weight_is_largest_for_true_learner(learner_name, true_log_odds):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(1500, 3))
    stacking_weights = (
        cbc.BoostingClassifier().fit(X, true_log_odds(X) + rng.logistic(size=1500) > 0).blend_
    )
    assert max(stacking_weights, key=stacking_weights.get) == learner_name
    assert sum(stacking_weights.values()) == pytest.approx(1)


@pytest.mark.parametrize("loss", [cbc.HingeLoss(), cbc.RankingLoss()])
@pytest.mark.parametrize("learner_name", LEARNERS)
def test_non_probabilistic_losses_rank_and_classify(learner_name, loss):
    (X, y), (X_new, y_new) = SCENARIOS[1].sample(1500, 0), SCENARIOS[1].sample(2000, 1)
    model = cbc.BoostingClassifier(fit_loss=loss, base_learner=learner_name).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert cbc.auc(y_new, model.decision_function(X_new)) > 0.85
    assert model.score(X_new, y_new) > 0.77


def test_high_cardinality_feature_is_learned():
    rng = np.random.default_rng(6)
    category_codes = rng.integers(600, size=12_000)
    X, y = (
        pd.DataFrame({"place": [f"p{k}" for k in category_codes]}),
        rng.random(12_000) < 0.1 + 0.8 * (category_codes % 2),
    )
    for learner in LEARNERS:
        model = cbc.BoostingClassifier(base_learner=learner, cv=3).fit(X, y)
        assert np.mean(model.predict(X) == category_codes % 2) > 0.99


def test_subsampled_bins_cover_sorted_column():
    x = np.linspace(0, 1, 150_000)
    stump = cbc.BoostingClassifier(base_learner="tree", max_depth=1, max_iter=1, cv=None)
    score = stump.fit(x[:, None], x > 0.9).decision_function(x[:, None])
    assert x[score.argmax()] == pytest.approx(0.9, abs=1 / 255)
