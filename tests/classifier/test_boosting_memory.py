"""Memory usage is proportional to the size of the data and the model."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import cbc


def measure_peak_megabytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def make_high_cardinality_data(column_count, effect):
    rng = np.random.default_rng(0)
    category_codes = rng.integers(900, size=(5000, column_count))
    y = effect * rng.normal(size=900)[category_codes[:, 0]] + rng.logistic(size=5000) > 0
    return pd.DataFrame(category_codes).astype("category"), y


@pytest.mark.parametrize("effect", [1, 3, 100])
def test_memory_is_bounded_with_900_levels(effect):
    X, y = make_high_cardinality_data(1, effect)
    model = cbc.BoostingClassifier().fit(X[:500], y[:500])  # compiles
    assert measure_peak_megabytes(lambda: model.fit(X, y)) < 100
    assert len(pickle.dumps(model)) < 5e6
    assert cbc.auc(y, model.decision_function(X)) > 0.75


def test_oversized_coefficient_path_raises_before_allocation():
    X, y = make_high_cardinality_data(20, 2)
    model = cbc.BoostingClassifier(base_learner="linear", max_iter=1200, cv=None).fit(X, y)

    def assert_plot_raises():
        with pytest.raises(ValueError, match="limit of 20,000,000"):
            cbc.plots.coefficient_path(model)

    assert measure_peak_megabytes(assert_plot_raises) < 5
    model.set_params(max_iter=100).fit(X, y)
    assert measure_peak_megabytes(lambda: model.coefficient_path_) < 4 * 101 * 18_000 * 8 / 1e6


def test_memory_is_bounded_with_many_features():
    X = np.random.default_rng(0).normal(size=(100, 2000))
    model = cbc.BoostingClassifier().fit(X[:, :5], X[:, 0] > 0)
    assert measure_peak_megabytes(lambda: model.fit(X, X[:, 0] + X[:, 1] > 0)) < 40 * X.nbytes / 1e6


def test_iterations_after_best_are_discarded(draw_sample):
    X, y = draw_sample(0, n=300)
    model = cbc.BoostingClassifier(cv=2).fit(X, y).set_params(max_iter=20_000)
    assert measure_peak_megabytes(lambda: model.fit(X, y)) < 25
    assert len(pickle.dumps(model)) < 1e6
