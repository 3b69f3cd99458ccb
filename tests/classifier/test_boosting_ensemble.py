"""Fold averaging and early stopping across base learners in the default booster."""

import numpy as np
import pytest
from scipy.special import expit, logit

import cbc
from cbc._support.records import Dataset, view_read_only
from cbc.boosting.descent import BoostingConfig, BoostingState
from cbc.classifier.boosting.additive_learner import AdditiveLearner
from cbc.classifier.boosting.early_stopping import EarlyStoppingCV
from cbc.classifier.boosting.tree_learner import TreeLearner
from cbc.preprocessing.binning import bin_columns
from cbc.selection import Selection
from cbc.selection.folds import make_folds_from_ids


@pytest.mark.parametrize("learner_name", ["spline", "tree"])
def test_averaged_path_equals_mean_of_fold_paths(draw_sample, learner_name):
    X, y = draw_sample(0)
    dataset = Dataset(view_read_only(X), np.zeros(4, dtype=int), y == 1, *np.ones((2, len(y))))
    binned_data, folds = (
        bin_columns(dataset, numeric=True),
        make_folds_from_ids(np.arange(len(y)) % 3, 3),
    )
    learners = {
        "spline": AdditiveLearner(dataset, binned_data, split_outliers=False),
        "tree": TreeLearner(binned_data, 3, 0.5, 0),
    }
    config = BoostingConfig(learners[learner_name], dataset, cbc.LogLoss(), None)
    boosting_cv = EarlyStoppingCV(config, True, learners[learner_name].min_total_iterations)
    curve, _ = boosting_cv.cross_validate_with_early_stopping(
        Selection.from_folds(cbc.LogLoss(), dataset, folds), np.full(2, np.inf)
    )
    assert len(curve) > 40  # several rounds
    path = boosting_cv.fit_path(40)
    fold_states = [BoostingState(config, fold.train, None, k) for k, fold in enumerate(folds, 1)]
    for step in range(41):
        expected = logit(y.mean()) + np.mean(
            [fold.score - fold.start for fold in fold_states], axis=0
        )
        np.testing.assert_allclose(
            path.make_predictor(step).predict_scores(dataset.X), expected, atol=1e-10
        )
        for state in fold_states:
            state.take_steps(1)


def test_dominated_learner_stops_early():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    X[:, 3] = X[:, 2] + X[:, 3] / 5  # collinear: linear terms need hundreds of iterations
    y = 6 * X[:, 0] * X[:, 1] + 5 * (X[:, 3] - X[:, 2]) + rng.logistic(size=3000) > 0
    stacked_model, linear_model = (
        cbc.BoostingClassifier(base_learner=k, cv=5) for k in ("auto", "linear")
    )
    assert stacked_model.fit(X, y).cv_curve_["linear"].count() < linear_model.fit(X, y).n_iter_ / 4
    assert stacked_model.blend_["linear"] == 0


def test_slow_linear_learner_is_not_stopped_on_many_features():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 120))
    y = rng.random(4000) < expit(X.sum(axis=1) / 4)
    assert cbc.BoostingClassifier().fit(X, y).blend_["tree"] < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_trees_learn_interaction_without_main_effects(seed):
    rng = np.random.default_rng(seed)
    X, X_new = rng.normal(size=(2, 2000, 10))
    y, y_new = (x[:, 0] * x[:, 1] > 0 for x in (X, X_new))
    assert cbc.BoostingClassifier().fit(X, y).score(X_new, y_new) > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_single_fold_learns_interaction_without_main_effects(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20_000, 20))
    same_sign = X[:, 0] * X[:, 1] > 0
    y = rng.random(len(X)) < np.where(same_sign, 0.75, 0.05)
    assert np.mean(cbc.BoostingClassifier().fit(X, y).predict(X) == same_sign) > 0.95


def test_coarse_bins_find_signal_with_more_features_than_rows():
    rng = np.random.default_rng(0)
    X, X_new = rng.normal(size=(2, 150, 400))
    y, y_new = (abs(x[:, 7]) > 0.7 for x in (X, X_new))
    assert cbc.BoostingClassifier().fit(X, y).score(X_new, y_new) > 0.9
