"""Model selection is robust to outliers, degenerate folds, noise and duplicate rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedKFold,
    TimeSeriesSplit,
    train_test_split,
)

import cbc
from tests.examples import (
    COSTS_1_TO_5,
    for_each_classifier,
    for_each_selecting_classifier,
    load_credit_data,
)


@for_each_classifier
@pytest.mark.parametrize("row", [0, 1, 2])
def test_outlier_is_no_worse_than_dropping_column(make_classifier, row):
    X, y = load_credit_data()
    X, X_new, y, y_new = train_test_split(X, y, train_size=750, stratify=y, random_state=0)
    X_outlier = X.assign(age=X["age"].mask(np.arange(750) == row, -9999))
    risk_with_outlier = make_classifier().fit(X_outlier, y).predict_risk(X_new)
    risk_without_column = (
        make_classifier().fit(X.drop(columns="age"), y).predict_risk(X_new.drop(columns="age"))
    )
    assert cbc.BrierLoss()(y_new, risk_with_outlier) < 1.03 * cbc.BrierLoss()(
        y_new, risk_without_column
    )


@for_each_classifier
@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    column=st.integers(0, 5),
    value=st.sampled_from([-9999, 999, 1e9, -1e100 / 1e70]),
)
def test_single_outlier_barely_changes_log_loss(make_classifier, seed, column, value):
    (X, y), (X_new, y_new) = (cbc.simulation.SCENARIOS[1].sample(n, seed + n) for n in (600, 4000))
    baseline_loss = cbc.LogLoss()(y_new, make_classifier().fit(X, y).predict_risk(X_new))
    X[seed % 600, column] = value
    assert (
        cbc.LogLoss()(y_new, make_classifier().fit(X, y).predict_risk(X_new)) < 1.06 * baseline_loss
    )


def test_long_tail_is_not_clipped():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(sigma=1.5, size=2000), rng.random(2000) < 0.01])
    model = cbc.LinearClassifier().fit(X, np.log(X[:, 0]) + rng.logistic(size=2000) > 0)
    np.testing.assert_allclose(model.decision_function(X), X @ model.coef_[0] + model.intercept_)


@pytest.mark.parametrize("make_classifier", [cbc.LinearClassifier, cbc.BoostingClassifier])
def test_single_tail_row_does_not_determine_selection(make_classifier):
    rng = np.random.default_rng(1)
    x = np.append(rng.normal(size=392), 3.0 ** np.arange(2, 10))  # no gap marks an outlier
    x_other, noise = rng.normal(size=400), rng.logistic(size=400)
    y = np.append((x + 2 * x_other + noise > 0)[:-1], False)
    model = make_classifier().fit(np.c_[x, x_other], y)
    assert np.ptp(model.predict_risk([[0, -1], [0, 1]])) > 0.5


@for_each_selecting_classifier
def test_cv_ignores_single_class_training_fold(make_classifier):
    x = np.arange(500) % 2
    model = make_classifier(cv=TimeSeriesSplit(4)).fit(x[:, None], x * (np.arange(500) >= 100))
    np.testing.assert_allclose(model.predict_risk([[0], [1]]), [0, 0.8], atol=0.07)


@for_each_selecting_classifier
def test_cv_weights_folds_by_size(make_classifier):
    X, y = cbc.simulation.SCENARIOS[1].sample(400, 0)
    outlier_index = np.argmin(np.where(y, cbc.simulation.SCENARIOS[1].posterior(X), 1))
    folds = [*KFold(2).split(X), (np.delete(np.arange(400), outlier_index), [outlier_index])]
    with_small_fold, without_small_fold = (
        make_classifier(cv=cv).fit(X, y).predict_risk(X) for cv in (folds, folds[:2])
    )
    assert with_small_fold.std() > 0.9 * without_small_fold.std()


@for_each_classifier
@pytest.mark.parametrize("shape", [(20, 3), (20, 200), (30, 5)])
def test_noise_predictions_stay_near_prevalence(make_classifier, shape):
    distances = []
    for seed in range(40 if shape[1] < 100 else 8):
        X, X_new = np.random.default_rng(seed).normal(size=(2, *shape))
        p = make_classifier().fit(X, np.arange(len(X)) % 2).predict_risk(X_new)
        distances.append(np.abs(p - 0.5))
    assert np.max(distances) < 0.499  # no probability beyond 0.001
    assert np.mean(distances) < 0.03


@for_each_classifier
@pytest.mark.parametrize("positive_count", [1, 2])
def test_rare_positives_in_noise_match_trivial_rule_cost(make_classifier, positive_count):
    costs = cbc.CostLoss(false_positive=1, false_negative=15_000 / positive_count)
    for seed in range(3):
        X, X_new = np.random.default_rng(seed).normal(size=(2, 5000, 5))
        flagged_fraction = (
            make_classifier(costs=costs)
            .fit(X, np.arange(5000) < positive_count)
            .predict(X_new)
            .mean()
        )
        assert flagged_fraction + 3 * (1 - flagged_fraction) < 1.02


@for_each_selecting_classifier
def test_strong_signal_in_small_sample_is_learned(make_classifier):
    x = np.arange(40) % 2
    np.testing.assert_array_equal(make_classifier().fit(x[:, None], x).predict([[0], [1]]), [0, 1])


@for_each_selecting_classifier
@pytest.mark.parametrize("cv", ["auto", 3, StratifiedKFold(shuffle=True, random_state=0), KFold()])
def test_duplicated_noise_is_not_overfitted(make_classifier, cv):
    X, X_new = np.random.default_rng(0).normal(size=(2, 100, 8))
    rows = np.tile(np.arange(100), 5)
    p = make_classifier(cv=cv).fit(X[rows], rows % 2).predict_risk(X_new)
    assert np.abs(p - 0.5).mean() < 0.06


@for_each_selecting_classifier
def test_few_oversampled_positives_are_not_overfitted(make_classifier):
    X, X_new = np.random.default_rng(0).normal(size=(2, 300, 8))
    rows = np.append(np.arange(300), np.repeat(np.arange(6), 48))
    p = make_classifier().fit(X[rows], rows < 6).predict_risk(X_new)
    assert np.mean(p < 0.05) < 0.1


def test_default_iteration_limit_warns(monkeypatch, draw_sample):
    for module_name in ("early_stopping", "classifier"):
        monkeypatch.setattr(f"cbc.classifier.boosting.{module_name}.MAX_ITER", 60)
    with pytest.warns(ConvergenceWarning, match="max_iter=60"):
        cbc.BoostingClassifier(learning_rate=0.01).fit(*draw_sample(0, n=2000))
    monkeypatch.setattr("cbc.classifier.linear.optimizer._MAX_ITER", 1)
    with pytest.warns(ConvergenceWarning, match="not converged"):
        cbc.LinearClassifier(cv=None).fit(*draw_sample(0))


@for_each_selecting_classifier
@pytest.mark.parametrize("select_loss", [cbc.BetaLoss(1, 10), cbc.RankingLoss(), None])
def test_cv_loss_is_finite_with_fold_without_positives(make_classifier, select_loss, draw_sample):
    X, _ = draw_sample(3, n=60)
    model = make_classifier(select_loss=select_loss, cv=5).fit(X, X[:, 0] >= np.sort(X[:, 0])[-3])
    curve = (
        model.pruning_path_["cv_loss"] if make_classifier is cbc.TreeClassifier else model.cv_curve_
    )
    assert np.isfinite(curve[:10]).all(axis=None)


@for_each_selecting_classifier
def test_auc_undefined_in_every_fold_is_rejected(make_classifier, draw_sample):
    X, y = draw_sample(4, n=60)
    folds = [(np.arange(60), np.flatnonzero(y == k)) for k in (0, 1)]
    with pytest.raises(ValueError, match="undefined in every fold"):
        make_classifier(select_loss=cbc.RankingLoss(), cv=folds).fit(X, y)


@for_each_selecting_classifier
def test_single_positive_gives_low_mean_risk(make_classifier, draw_sample):
    X, _ = draw_sample(5, n=40)
    assert make_classifier().fit(X, np.arange(40) == 7).predict_proba(X)[:, 1].mean() < 0.1


@for_each_selecting_classifier
def test_groups_prevent_leakage_between_folds(make_classifier):
    rng = np.random.default_rng(6)
    groups = np.repeat(np.arange(40), 10)
    X, y = rng.normal(size=(40, 40))[groups], (np.arange(40) % 2)[groups]
    X += rng.normal(scale=1e-3, size=X.shape)  # near-duplicates

    def get_best_cv_loss(model):
        curve = (
            model.pruning_path_["cv_loss"]
            if make_classifier is cbc.TreeClassifier
            else model.cv_curve_
        )
        return np.nanmin(curve)

    assert get_best_cv_loss(make_classifier().fit(X, y)) < 0.3
    assert get_best_cv_loss(make_classifier().fit(X, y, groups=groups)) > 0.5
    assert get_best_cv_loss(make_classifier(cv=GroupKFold(4)).fit(X, y, groups=groups)) > 0.5


@for_each_selecting_classifier
@pytest.mark.parametrize("loss", [cbc.LogLoss(), COSTS_1_TO_5], ids=repr)
def test_cv_loss_uses_deployment_prevalence(make_classifier, loss):
    model = make_classifier(select_loss=loss, prevalence=0.05).fit(
        np.ones((200, 1)), np.arange(200) < 60
    )
    curve = (
        model.pruning_path_["cv_loss"] if make_classifier is cbc.TreeClassifier else model.cv_curve_
    )
    np.testing.assert_allclose(curve, loss([0, 1], [0.05, 0.05], [95, 5]))


@for_each_selecting_classifier
def test_oversampled_duplicates_stay_in_one_fold(make_classifier):
    (X, y), (X_new, y_new) = (cbc.simulation.SCENARIOS[1].sample(n, n) for n in (300, 5000))
    rows = np.append(np.arange(300), np.repeat(np.flatnonzero(y), 3))
    baseline_model, oversampled_model = (
        make_classifier().fit(X, y),
        make_classifier(prevalence=0.5).fit(X[rows], y[rows]),
    )
    losses = [
        cbc.LogLoss()(y_new, m.predict_proba(X_new)[:, 1])
        for m in (baseline_model, oversampled_model)
    ]
    assert losses[1] < 1.15 * losses[0]


def test_discrete_values_are_not_treated_as_duplicates():
    x = np.arange(3000) % 60
    y = np.random.default_rng(0).integers(2, size=60)[x]
    assert cbc.TreeClassifier().fit(x[:, None], y).score(x[:, None], y) == 1


def test_outlier_at_prediction_gives_bounded_boosting_score():
    X, y = cbc.simulation.SCENARIOS[1].sample(500, 0)
    model = cbc.BoostingClassifier().fit(X, y)
    assert model.blend_["linear"] > 0
    X[:, 0] = -9999
    assert np.abs(model.decision_function(X)).max() < 20


@pytest.mark.parametrize("cv", [[], [(np.arange(20), np.arange(0))]])
def test_empty_folds_raise(two_group_data, cv):
    with pytest.raises(ValueError, match="no fold"):
        cbc.BoostingClassifier(cv=cv).fit(*two_group_data)


def test_one_hot_rows_are_not_treated_as_duplicates():
    X = np.eye(12)[np.arange(600) % 12]
    assert cbc.TreeClassifier().fit(X, X[:, :6].any(axis=1)).score(X, X[:, :6].any(axis=1)) == 1


@pytest.mark.parametrize("values", [[0] * 5 + [990, 995, 1000, 1005, 1010], [0, 1, 2, 3, 4, 50]])
def test_frequent_extreme_value_keeps_linear_effect(values):
    x = np.tile(values, 100)[:, None]
    y = np.random.default_rng(0).random(len(x)) < 0.1 + 0.6 * x[:, 0] / x.max()
    model, grid = cbc.LinearClassifier().fit(x, y), np.linspace(0, x.max(), 9)[:, None]
    np.testing.assert_allclose(
        model.decision_function(grid), grid @ model.coef_[0] + model.intercept_
    )
