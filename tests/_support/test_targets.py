"""Weights, counts, groups and indexes have the same semantics in every public function."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold

import cbc
from cbc.effects import permutation_importance
from tests.examples import (
    COSTS_1_TO_5,
    for_each_classifier,
    for_each_selecting_classifier,
    load_credit_data,
    make_rare_positive_data,
)

weight_scales = st.sampled_from([1e-200, 1e-3, 1 / 7, 3, 1e6, 1e200])
METRICS = {
    "loss": lambda y, p, w: cbc.BetaLoss(2, 5)(y, p, w),
    "hinge": lambda y, p, w: cbc.HingeLoss().of_scores(y, p, w),
    "auc": cbc.auc,
    "h_measure": lambda y, p, w: cbc.h_measure(y, p, sample_weight=w),
    "cost_curve": lambda y, p, w: cbc.cost_curve(y, p, sample_weight=w),
}


@for_each_classifier
@settings(max_examples=6)
@given(seed=st.integers(0, 10**6), scale=weight_scales, is_integer=st.booleans())
def test_fit_is_invariant_to_weight_scale(make_classifier, draw_sample, seed, scale, is_integer):
    X, y = draw_sample(seed, n=400)
    rng = np.random.default_rng(seed)
    weight = rng.integers(4, size=400) if is_integer else rng.lognormal(size=400)
    expected, actual = (
        make_classifier().fit(X, y, w).predict_risk(X) for w in (weight, scale * weight)
    )
    np.testing.assert_allclose(expected, actual, atol=1e-6)


@for_each_classifier
@pytest.mark.parametrize("scale", [1 / 200, 1000])
def test_uniform_weights_match_unweighted_fit(make_classifier, scale):
    X, y = make_rare_positive_data()
    expected, actual = (
        make_classifier().fit(X, y, w).predict_risk(X) for w in (None, np.full(200, scale))
    )
    np.testing.assert_array_equal(expected, actual)


@given(scale=weight_scales)
@settings(max_examples=6)
def test_evaluation_is_invariant_to_weight_scale(draw_sample, scale):
    X, y = draw_sample(0)
    model, weight = cbc.LinearClassifier(cv=None).fit(X, y), 1 + np.arange(200) % 3
    calls = [
        lambda w, metric=metric: metric(y, model.predict_risk(X), w) for metric in METRICS.values()
    ]
    calls.append(lambda w: permutation_importance(model, X, y, sample_weight=w))
    calls.append(
        lambda w: cbc.compare({"m": model}, X, y, costs=COSTS_1_TO_5, sample_weight=w).table
    )
    for call in calls:
        np.testing.assert_allclose(call(scale * weight), call(weight), atol=1e-9)


@for_each_selecting_classifier
def test_amount_weighted_cost_does_not_exceed_trivial_rule(make_classifier):
    X, y = load_credit_data()
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    params = {"costs": COSTS_1_TO_5, "sample_weight": X["amount"], "cv": folds}
    table = cbc.compare({"m": make_classifier(costs=COSTS_1_TO_5)}, X, y, **params).table
    assert table.loc["m", "cost"] < 1.02 * table.loc["trivial rule", "cost"]


@for_each_selecting_classifier
def test_skewed_weights_reduce_effective_sample_size(make_classifier):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        (X, X_new), y = rng.normal(size=(2, 1000, 5)), np.arange(1000) % 2
        p = make_classifier().fit(X, y, np.where(np.arange(1000) < 12, 1e4, 1)).predict_risk(X_new)
        assert np.abs(p - 0.5).max() < 0.3


def test_min_samples_leaf_ignores_weights(draw_sample):
    X, y = draw_sample(0)
    model = cbc.TreeClassifier(cv=None).fit(X, y, np.random.default_rng(0).lognormal(0, 2, 200))
    leaf_sizes = np.bincount(model.apply(X))
    assert leaf_sizes[leaf_sizes > 0].min() == 7
    np.testing.assert_array_equal(model.nodes_.query("leaf")["cases"], leaf_sizes[leaf_sizes > 0])


@for_each_selecting_classifier
@settings(max_examples=5)
@given(seed=st.integers(0, 10**6), weighted=st.booleans())
def test_counts_equal_repeated_rows(make_classifier, draw_sample, seed, weighted):
    X, y = draw_sample(seed, n=150)
    X[::7, 0] = np.nan
    counts, fold_ids = np.random.default_rng(seed).integers(4, size=150), np.arange(150) % 3
    weight = 1.0 + weighted * (np.arange(150) % 5)
    repeated_rows = np.repeat(np.arange(150), counts)
    # The default selection discounts duplicate rows.
    make_classifier = partial(make_classifier, select_loss=cbc.LogLoss())
    counted = make_classifier(cv=[(fold_ids != k, fold_ids == k) for k in range(3)]).fit(
        X, y, weight, counts=counts
    )
    repeated = make_classifier(
        cv=[(fold_ids[repeated_rows] != k, fold_ids[repeated_rows] == k) for k in range(3)]
    )
    repeated.fit(X[repeated_rows], y[repeated_rows], weight[repeated_rows])
    np.testing.assert_allclose(counted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)


@for_each_classifier
@pytest.mark.parametrize("cv", ["auto", StratifiedKFold(2)])
def test_fit_on_counts_recovers_proportions(make_classifier, cv):
    model = make_classifier(cv=cv) if hasattr(make_classifier(), "cv") else make_classifier()
    model.fit([[0], [0], [1], [1]], [1, 0, 1, 0], counts=[500, 9500, 2000, 8000])
    np.testing.assert_allclose(model.predict_risk([[0], [1]]), [0.05, 0.2], atol=0.01)


@for_each_selecting_classifier
def test_counts_of_noise_give_near_constant_risk(make_classifier):
    cell_indices = np.repeat(np.arange(60), 2)
    counts = np.random.default_rng(0).poisson(10, size=120)
    X = pd.DataFrame({"cell": pd.Categorical(cell_indices)})
    p = make_classifier().fit(X, np.tile([0, 1], 60), counts=counts).predict_risk(X)
    assert np.ptp(p) < 0.1


@pytest.mark.parametrize(
    ("value", "message"), [(0.5, "whole"), (-1, "negative"), (np.nan, "missing")]
)
def test_invalid_counts_raise(value, message):
    with pytest.raises(ValueError, match=f"counts.*{message}.*row 3"):
        cbc.TreeClassifier().fit(
            *make_rare_positive_data(), counts=np.where(np.arange(200) == 3, value, 1)
        )


X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=60)})
VECTORS = {
    "y": pd.Series(np.arange(60) % 2),
    "sample_weight": pd.Series(1 + np.arange(60) % 3),
    "groups": pd.Series(np.arange(60) // 2),
    "counts": pd.Series(1 + np.arange(60) % 4),
}
MISALIGNMENTS = {
    "same index in different orders": lambda values: values[::-1],
    "lengths are inconsistent": lambda values: values[1:],
}
for_each_misalignment = pytest.mark.parametrize("message", MISALIGNMENTS)


@for_each_classifier
@for_each_misalignment
def test_misaligned_vectors_raise(make_classifier, message):
    model = make_classifier().fit(X, VECTORS["y"])
    calls = {
        make_classifier().fit: ["y", "sample_weight", "counts", *["groups"] * hasattr(model, "cv")],
        model.score: ["y", "sample_weight"],
        lambda X, **kwargs: permutation_importance(model, X, **kwargs): ["y", "sample_weight"],
        lambda X, **kwargs: cbc.compare({"m": model}, X, costs=COSTS_1_TO_5, **kwargs): [*VECTORS][
            :3
        ],
    }
    for call, argument_names in calls.items():
        for argument_name in argument_names:
            with pytest.raises(ValueError, match=message):
                call(
                    X,
                    **{
                        "y": VECTORS["y"],
                        argument_name: MISALIGNMENTS[message](VECTORS[argument_name]),
                    },
                )


@for_each_misalignment
@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
@pytest.mark.parametrize("position", range(3))
def test_misaligned_metric_arguments_raise(metric, message, position):
    arguments = [VECTORS["y"], X["x"].rank(pct=True), VECTORS["sample_weight"]]
    arguments[position] = MISALIGNMENTS[message](arguments[position])
    with pytest.raises(ValueError, match=message):
        metric(*arguments)


def test_reordered_index_with_duplicates_raises():
    frame = X.assign(y=VECTORS["y"]).set_axis(np.arange(60) // 2)
    with pytest.raises(ValueError, match="different orders"):
        cbc.TreeClassifier().fit(frame[["x"]], frame["y"][::-1])


@for_each_selecting_classifier
def test_missing_group_raises(make_classifier):
    with pytest.raises(ValueError, match="groups is missing in row 2"):
        make_classifier().fit(X, VECTORS["y"], groups=["a", "b", None, *"cd" * 28, "e"])
