import pickle

import lightgbm
import numpy as np
import pytest
import xgboost
from scipy.special import logit

import cbc
from cbc._support.targets import scale_to_effective_sample_size
from tests.examples import COSTS_1_TO_5, for_each_booster, load_credit_data, make_rare_positive_data

X, y = cbc.simulation.SCENARIOS[1].sample(1500, 0)
X, y = (values[(y == 0) | (np.arange(1500) < 600)] for values in (X, y))
NONUNIFORM_WEIGHT = np.random.default_rng(0).integers(1, 4, len(y))
# Scaled in advance, so that BoosterClassifier does not rescale them.
WEIGHTS = [None, scale_to_effective_sample_size(NONUNIFORM_WEIGHT, y)]
BOOSTERS = [lightgbm.LGBMClassifier(verbose=-1, n_jobs=1), xgboost.XGBClassifier(n_jobs=1)]
NARROW_LOSS = cbc.BetaLoss(7, 63)
for_each_estimator = pytest.mark.parametrize("booster", BOOSTERS, ids=["lightgbm", "xgboost"])
for_each_weight = pytest.mark.parametrize("weight", WEIGHTS, ids=["plain", "weighted"])


@for_each_estimator
@for_each_weight
def test_log_loss_matches_builtin_objective(booster, weight):
    booster = type(booster)(**booster.get_params() | {"n_estimators": 10, "max_depth": 3})
    actual = cbc.BoosterClassifier(booster).fit(X, y, weight).predict_proba(X)
    expected = booster.fit(X, y, sample_weight=weight).predict_proba(X)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@for_each_weight
def test_native_lightgbm_matches_builtin_objective(weight):
    objective, eval_results = cbc.BoosterObjective(cbc.LogLoss(), y, weight), {}
    params, data = {"verbose": -1, "max_depth": 3}, lightgbm.Dataset(X, y, weight=weight)
    eval_params = {"valid_sets": [data], "callbacks": [lightgbm.record_evaluation(eval_results)]}
    booster = lightgbm.train(
        params | {"objective": objective}, data, 10, feval=objective.metric, **eval_params
    )
    p = lightgbm.train(params | {"objective": "binary"}, data, 10).predict(X)
    np.testing.assert_allclose(objective.probability(booster, X), p, atol=1e-5)
    assert eval_results["training"]["loss"][-1] == pytest.approx(
        cbc.LogLoss()(y, p, weight), abs=1e-5
    )


@for_each_weight
def test_native_xgboost_matches_builtin_objective(weight):
    objective, eval_results = cbc.BoosterObjective(cbc.LogLoss(), y, weight), {}
    data = xgboost.DMatrix(X, y, weight=weight)
    eval_params = {
        "evals": [(data, "training")],
        "evals_result": eval_results,
        "verbose_eval": False,
    }
    params = {"base_score": 0, "max_depth": 3}
    booster = xgboost.train(
        params, data, obj=objective, custom_metric=objective.metric, **eval_params
    )
    p = xgboost.train({"objective": "binary:logistic", "max_depth": 3}, data).predict(data)
    np.testing.assert_allclose(objective.probability(booster, data), p, atol=1e-5)
    assert eval_results["training"]["loss"][-1] == pytest.approx(
        cbc.LogLoss()(y, p, weight), abs=1e-5
    )
    with pytest.raises(ValueError, match="set base_score to 0"):
        xgboost.train({}, data, obj=objective)


@pytest.mark.parametrize(
    "loss", [NARROW_LOSS, cbc.BrierLoss(), cbc.ExponentialLoss(), cbc.CustomLoss(lambda c: 1 - c)]
)
def test_gradient_is_proportional_to_loss_derivative(loss):
    objective, raw_scores = cbc.BoosterObjective(loss, y, floor=1e-12), np.linspace(-2, 0, len(y))
    assert objective.start == pytest.approx(logit(y.mean()))
    gradient, hessian = objective(raw_scores, xgboost.DMatrix(X, y))
    upper_losses, lower_losses = (
        loss.partial_at_score(objective.start + raw_scores + h) for h in (1e-4, -1e-4)
    )
    ratio = gradient / (np.choose(y, upper_losses) - np.choose(y, lower_losses))
    np.testing.assert_allclose(ratio, abs(ratio[0]), rtol=1e-3)
    assert hessian.min() > 0
    assert objective(1000 * raw_scores + 1000, xgboost.DMatrix(X, y))[1].min() > 0


@for_each_estimator
@pytest.mark.parametrize("loss", [NARROW_LOSS, cbc.BetaLoss(70, 630), cbc.BetaLoss(2, 2)], ids=repr)
def test_narrow_losses_learn_with_default_settings(booster, loss):
    (X, y), (X_new, y_new) = (cbc.simulation.SCENARIOS[2].sample(3000, seed) for seed in (2, 3))
    model = cbc.BoosterClassifier(booster, fit_loss=loss).fit(X, y)
    assert loss(y_new, model.predict_proba(X_new)[:, 1]) < 0.9 * loss.impurity(0.5)


@for_each_estimator
def test_text_labels_pickling_and_threshold(booster):
    labels = np.where(y, "bad", "good")
    model = cbc.BoosterClassifier(booster, costs=NARROW_LOSS, pos_label="bad").fit(X, labels)
    model = pickle.loads(pickle.dumps(model))
    p = cbc.BoosterClassifier(booster).fit(X, y).predict_proba(X)[:, 1]
    np.testing.assert_allclose(model.predict_proba(X)[:, 0], p)
    np.testing.assert_array_equal(model.predict(X) == "bad", p > 0.1)


@for_each_estimator
def test_objective_is_rejected_in_sklearn_booster(booster):
    booster = type(booster)(
        **booster.get_params() | {"objective": cbc.BoosterObjective(NARROW_LOSS, y)}
    )
    with pytest.raises(ValueError, match="BoosterClassifier"):
        booster.fit(X, y)


@pytest.mark.parametrize(
    "loss", [cbc.HingeLoss(), cbc.RankingLoss(), cbc.CostLoss(false_positive=1, false_negative=2)]
)
def test_non_differentiable_losses_raise(loss):
    with pytest.raises(ValueError, match="not a differentiable loss"):
        cbc.BoosterObjective(loss, y)


@pytest.mark.parametrize("ratio", [5, 8, 10])
def test_probability_at_threshold_is_not_flagged(ratio):
    X, y = np.zeros((ratio + 1, 1)), [1] + [0] * ratio
    # With reg_alpha=1, the booster keeps its initial score.
    booster = xgboost.XGBClassifier(n_estimators=2, reg_alpha=1, n_jobs=1)
    costs = cbc.CostLoss(false_positive=1, false_negative=ratio)
    assert not cbc.BoosterClassifier(booster, costs=costs).fit(X, y).predict(X).any()


@for_each_estimator
def test_one_half_is_not_flagged_at_equal_costs(booster):
    X_uninformative, labels = np.arange(100)[:, None] // 50, np.arange(100) % 2
    model = cbc.BoosterClassifier(booster).fit(X_uninformative, labels)
    assert (model.predict_proba(X_uninformative) == 0.5).all()
    assert not model.predict(X_uninformative).any()


@for_each_estimator
def test_small_weights_recover_group_proportions(booster):
    X, y = make_rare_positive_data()
    model = cbc.BoosterClassifier(booster).fit(X, y, np.full(200, 1 / 200))
    np.testing.assert_allclose(model.predict_risk([[0], [1]]), [0.05, 0.2], atol=0.003)
    objective, data = (
        cbc.BoosterObjective(cbc.LogLoss(), y),
        xgboost.DMatrix(X, y, weight=y * 0 + 0.005),
    )
    native_booster = xgboost.train({"base_score": 0}, data, 100, obj=objective)
    np.testing.assert_allclose(
        objective.probability(native_booster, data)[[0, -1]], [0.05, 0.2], atol=0.003
    )


@pytest.mark.parametrize(
    ("booster_class", "name", "value"),
    [
        (xgboost.XGBClassifier, "scale_pos_weight", 4),
        (lightgbm.LGBMClassifier, "scale_pos_weight", 4),
        (lightgbm.LGBMClassifier, "class_weight", "balanced"),
        (lightgbm.LGBMClassifier, "class_weight", {0: 1, 1: 5}),
        (lightgbm.LGBMClassifier, "is_unbalance", True),
    ],
)
def test_class_weights_are_rejected(booster_class, name, value):
    with pytest.raises(ValueError, match=f"{name}.*count twice"):
        cbc.BoosterClassifier(booster_class(**{name: value}), costs=COSTS_1_TO_5).fit(X, y)


def test_xgboost_builtin_objective_raises_or_matches():
    objective, data = cbc.BoosterObjective(cbc.LogLoss(), y), xgboost.DMatrix(X, y)
    params = {"objective": "binary:logistic", "base_score": 0}
    with pytest.raises(ValueError, match="leave objective out"):
        xgboost.train(params, data, obj=objective)
    with_builtin = xgboost.train(params | {"base_score": 0.5}, data, obj=objective)
    without_builtin = xgboost.train({"base_score": 0}, data, obj=objective)
    np.testing.assert_allclose(
        *(objective.probability(b, data) for b in (with_builtin, without_builtin)), atol=1e-6
    )


def test_native_xgboost_predicts_at_best_iteration():
    objective, eval_results = cbc.BoosterObjective(cbc.LogLoss(), y[:500]), {}
    train, test = xgboost.DMatrix(X[:500], y[:500]), xgboost.DMatrix(X[500:], y[500:])
    eval_params = {"evals": [(test, "test")], "evals_result": eval_results, "verbose_eval": False}
    eval_params |= {"custom_metric": objective.metric, "early_stopping_rounds": 30}
    booster = xgboost.train({"base_score": 0}, train, 200, obj=objective, **eval_params)
    loss = cbc.LogLoss()(y[500:], objective.probability(booster, test))
    assert loss == pytest.approx(min(eval_results["test"]["loss"]), abs=1e-5)
    assert loss < 0.95 * eval_results["test"]["loss"][-1]


@for_each_estimator
def test_early_stopping_evaluates_fit_loss(booster):
    X, y = cbc.datasets.load_german_credit()
    booster = type(booster)(
        **booster.get_params() | {"early_stopping_rounds": 20, "n_estimators": 300}
    )
    model = cbc.BoosterClassifier(booster, fit_loss=cbc.BrierLoss(), pos_label="bad")
    model.fit(X[:700], y[:700], eval_set=[(X[700:], y[700:])])
    ((curve,),) = (metrics.values() for metrics in model.estimator_.evals_result_.values())
    loss = cbc.BrierLoss()(y[700:], model.predict_risk(X[700:]), pos_label="bad")
    assert loss == pytest.approx(min(curve), abs=1e-5)
    assert len(curve) < 300


@for_each_estimator
def test_small_sample_mean_risk_matches_prevalence(booster):
    p = cbc.BoosterClassifier(booster).fit(X[:30], y[:30]).predict_risk(X[:30])
    assert p.mean() == pytest.approx(y[:30].mean(), abs=0.02)


@for_each_booster
def test_text_columns_keep_their_names_and_levels(make_classifier):
    X, y = load_credit_data()
    model = make_classifier().fit(X, y)
    assert cbc.effects.permutation_importance(model, X, y).index[0] == "checking_account"
    X_categorical = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    p = model.objective_.probability(model.estimator_, X_categorical)
    np.testing.assert_allclose(p, model.predict_risk(X))
