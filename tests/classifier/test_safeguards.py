"""Each safeguard on an input that triggers it, and on ordinary inputs that must not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import cbc
from cbc._support.targets import scale_to_effective_sample_size
from tests.examples import (
    COSTS_1_TO_5,
    for_each_classifier,
    for_each_selecting_classifier,
    load_credit_data,
)

seeds = st.integers(0, 10**6)
for_each_linear_model = pytest.mark.parametrize(
    "model",
    [cbc.LinearClassifier(), cbc.BoostingClassifier(base_learner="linear")],
    ids=["ridge", "boosting"],
)


def get_details(model, action):
    return model.adjustments_.query("action == @action")["detail"].tolist()


def draw_shifted_classes(seed, negative_count, positive_count, shift):
    y = np.arange(negative_count + positive_count) < positive_count
    return np.random.default_rng(seed).normal(size=(len(y), len(shift))) + np.outer(y, shift), y


def draw_orders(seed, product_count=150, row_count=3000, exponent=1):
    """Draw orders whose product determines supplier, price and, with 1% noise, the label."""
    rng, rank = np.random.default_rng(seed), np.arange(product_count)
    frequency = 1 / (1 + rank) ** exponent
    product_ids = rng.choice(rank, row_count, p=frequency / frequency.sum())
    X = pd.DataFrame(
        {
            "product": [f"P{k}" for k in product_ids],
            "supplier": [f"S{k % 23}" for k in product_ids],
            "price": rng.lognormal(size=product_count)[product_ids],
        }
    )
    return X, (rng.permutation(rank) % 3 == 0)[product_ids] ^ (rng.random(row_count) < 0.01)


@for_each_classifier
@pytest.mark.parametrize("negative_weight", [999, 99, 1 / 999])
def test_class_weights_keep_ranking_and_set_prevalence(make_classifier, negative_weight):
    (X, y), (X_new, y_new) = (draw_shifted_classes(seed, 1000, 1000, [1, 1]) for seed in (0, 1))
    costs = cbc.CostLoss(false_positive=1, false_negative=negative_weight)
    model = make_classifier(costs=costs).fit(X, y, np.where(y, 1, negative_weight))
    assert cbc.auc(y_new, model.predict_risk(X_new)) > 0.78  # the optimum is 0.84
    assert np.mean(model.predict(X_new) == y_new) > 0.7  # the optimum is 0.76


@for_each_classifier
def test_compare_reweighted_to_one_percent_prevalence(make_classifier):
    X, y = draw_shifted_classes(0, 1000, 1000, [1, 1])
    costs = cbc.CostLoss(false_positive=1, false_negative=99)
    table = cbc.compare(
        {"m": make_classifier()}, X, y, costs=costs, sample_weight=np.where(y, 1, 99)
    ).table
    assert table.loc["m", "cost"] < 0.6 * table.loc["trivial rule", "cost"]


def test_scaled_weights_give_variance_of_weighted_log_odds():
    rng, y = np.random.default_rng(0), np.arange(600) < 200
    weight = rng.lognormal(size=600) * np.where(y, 1, 50)
    scaled_weights = scale_to_effective_sample_size(weight, y)
    resampled_weights = rng.poisson(size=(20_000, 600)) * weight
    variance = np.log(resampled_weights @ y / (resampled_weights @ ~y)).var()
    assert 1 / scaled_weights[y].sum() + 1 / scaled_weights[~y].sum() == pytest.approx(
        variance, rel=0.05
    )


@for_each_selecting_classifier
@pytest.mark.parametrize("redundant", [["supplier"], ["supplier", "price"]])
@pytest.mark.parametrize(("product_count", "exponent"), [(150, 1), (400, 0)])
def test_redundant_column_keeps_accuracy(make_classifier, redundant, product_count, exponent):
    X, y = draw_orders(0, product_count, 6000, exponent)
    X = X[["product", *redundant]]
    model = make_classifier().fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > 0.97
    assert model.adjustments_.empty


@for_each_classifier
def test_compare_treats_repeated_orders_as_independent(make_classifier):
    X, y = draw_orders(0)
    result = cbc.compare({"m": make_classifier()}, X, y, costs=COSTS_1_TO_5, cv=3)
    assert "m beats" in result.verdict
    assert "copies" not in result.verdict


@for_each_classifier
def test_compare_treats_sparse_binary_rows_as_independent(make_classifier):
    X = np.random.default_rng(0).random((2000, 12)) < 0.08
    verdict = cbc.compare(
        {"m": make_classifier()}, X, X[:, :6].sum(axis=1) >= 2, costs=COSTS_1_TO_5
    ).verdict
    assert "m beats" in verdict
    assert "copies" not in verdict


@for_each_selecting_classifier
def test_duplicates_are_reported_unless_groups_are_given(make_classifier):
    X, y = (part.iloc[np.repeat(np.arange(300), 3)] for part in load_credit_data())
    assert get_details(make_classifier().fit(X, y), "grouped")[0].startswith(
        "600 rows were taken for copies"
    )
    assert make_classifier().fit(X, y, groups=range(900)).adjustments_.empty
    grouped_result, independent_result = (
        cbc.compare({"m": make_classifier(cv=None)}, X, y, costs=COSTS_1_TO_5, groups=groups)
        for groups in (None, range(900))
    )
    assert "600 rows were taken for copies" in grouped_result.verdict
    assert "copies" not in independent_result.verdict
    assert independent_result.table.loc["m", "auc"] > grouped_result.table.loc["m", "auc"] + 0.05


@pytest.mark.parametrize("binary", [False, True])
def test_randomly_oversampled_rows_are_duplicates(binary):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 30)) > 1 if binary else rng.normal(size=(1000, 3))
    rows = np.append(np.arange(1000), rng.integers(100, size=800))
    result = cbc.compare(
        {"m": cbc.TreeClassifier(cv=None)}, X[rows], rows < 100, costs=COSTS_1_TO_5
    )
    assert result.table.loc["m", "auc"] < 0.65


@for_each_selecting_classifier
@pytest.mark.parametrize(("repeat_count", "has_code"), [(20, False), (4, True)])
def test_ambiguous_duplicates_require_groups(make_classifier, repeat_count, has_code):
    original_indices, rng = np.repeat(np.arange(100), repeat_count), np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 3))[original_indices]).add_prefix("x")
    X, y = X.assign(code=pd.Categorical(original_indices)) if has_code else X, original_indices % 2
    with pytest.raises(ValueError, match=r"only 100 distinct.*groups=range\(len\(X\)\)"):
        make_classifier().fit(X, y)
    with pytest.raises(ValueError, match="copies or independent"):
        cbc.compare({"m": make_classifier()}, X, y, costs=COSTS_1_TO_5)
    independent_model, grouped_model = (
        make_classifier().fit(X, y, groups=g) for g in (range(len(X)), original_indices)
    )
    assert np.ptp(independent_model.predict_risk(X)) > np.ptp(grouped_model.predict_risk(X))


@for_each_selecting_classifier
def test_nearly_redundant_column_keeps_accuracy(make_classifier):
    X, y = draw_orders(2, 400, 6000, 0)
    X = X[["product"]].assign(supplier=X["supplier"].mask(np.arange(6000) % 20 == 0))
    assert make_classifier().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.97


@for_each_selecting_classifier
def test_recurring_measurements_with_redundant_column_are_rejected(make_classifier):
    X, y = draw_orders(0, 400, 3000, 0)
    with pytest.raises(ValueError, match="copies or independent"):
        make_classifier().fit(X[["price"]].assign(gross=1.2 * X["price"]), y)


def test_bootstrap_sample_with_identifier_is_rejected():
    rng = np.random.default_rng(0)
    X, rows = np.c_[rng.normal(size=(600, 2)), rng.permutation(600)], rng.integers(600, size=600)
    with pytest.raises(ValueError, match="copies or independent"):
        cbc.compare({"m": cbc.TreeClassifier()}, X[rows], rows % 2, costs=COSTS_1_TO_5)


def test_few_distinct_dates_are_rejected():
    X = pd.DataFrame({"month": [f"2024-0{month}-01" for month in range(1, 7)] * 50})
    with pytest.raises(ValueError, match="holds dates"):
        cbc.TreeClassifier().fit(X, np.arange(300) % 2)


def test_fit_and_compare_agree_on_few_levels_in_few_rows():
    X = pd.DataFrame({"answer": (["1", "2", "3", "4", "5", "10+"] * 3)[:14]})
    model, y = cbc.TreeClassifier(), np.arange(14) % 2
    assert model.fit(X, y).schema_.level_counts.tolist() == [6]
    assert len(cbc.compare({"m": model}, X, y, costs=COSTS_1_TO_5).predictions) == 14


def draw_payments(seed=0):
    rng = np.random.default_rng(seed)
    is_large = rng.random(5000) < 0.02
    amount = np.where(is_large, rng.uniform(2000, 9000, 5000), rng.uniform(5, 200, 5000))
    return amount[:, None], rng.random(5000) < np.where(is_large, 0.9, 0.01)


@for_each_classifier
def test_cluster_of_large_amounts_keeps_its_risk(make_classifier):
    small_amount_risk, large_amount_risk = (
        make_classifier().fit(*draw_payments()).predict_risk([[199], [5000]])
    )
    assert small_amount_risk < 0.05
    assert large_amount_risk > 0.7


@for_each_linear_model
def test_coefficients_with_outlier_terms_give_decision_function(model):
    X, y = draw_payments()
    X[:50] = -9999
    coefficients = model.fit(X, y).coefficients_
    spans = [tuple(map(float, span.split(" to "))) for span in get_details(model, "split")]
    assert len(spans) == 3
    x = np.array([-20_000, -9999, -10, 100, 1000, 5000, 10**6])
    expected = coefficients["(intercept)"] + coefficients["x0"] * x.clip(spans[0][0], spans[1][0])
    for (start, stop), coefficient in zip(spans, coefficients[2:]):
        expected += coefficient * np.clip((x - start) / (stop - start), 0, 1)
    assert_allclose(model.decision_function(x[:, None]), expected, atol=1e-6)
    assert not hasattr(model, "coef_")


@for_each_linear_model
@pytest.mark.parametrize("sentinel", [-9999, 999, 555])
@pytest.mark.parametrize("row_count", [1, 2, 20, 100, 450])
def test_sentinel_value_does_not_flatten_slope(model, sentinel, row_count):
    (X, y), (X_new, _) = (cbc.simulation.SCENARIOS[1].sample(600, seed) for seed in (0, 1))
    X[:, 1], X_new[:, 1] = X[:, 1] > 0.5, X_new[:, 1] > 0.5
    X[:row_count, :2] = np.nan
    expected = model.fit(X, y).predict_risk(X_new)
    actual = model.fit(np.nan_to_num(X, nan=sentinel), y).predict_risk(X_new)
    assert np.abs(actual - expected).mean() < 0.025


@for_each_classifier
def test_case_variants_with_different_labels_are_not_merged(make_classifier):
    X = pd.DataFrame({"unit": ["Mb", "MB", "Kb", "KB"] * 100})
    model = make_classifier().fit(X, X["unit"] == "MB")
    assert model.predict(X[:4]).tolist() == [False, True, False, False]
    assert get_details(model, "merged") == [["KB", "Kb"]]


@for_each_classifier
@pytest.mark.parametrize("levels", [["A/A", "A/a", "a/a"], ["MW", "mW"]], ids=["gene", "unit"])
def test_case_sensitive_codes_require_category_dtype(make_classifier, levels):
    X = pd.DataFrame({"code": levels * 150})
    y = X["code"] == levels[-1]
    with pytest.raises(ValueError, match=f"'{levels[0]}' and '{levels[1]}'.*category"):
        make_classifier().fit(X, y)
    assert make_classifier().fit(X.astype("category"), y).score(X, y) == 1


@for_each_selecting_classifier
def test_effects_of_4000_levels_are_learned(make_classifier):
    rng = np.random.default_rng(0)
    shop_ids = rng.integers(4000, size=120_000)
    y = rng.random(len(shop_ids)) < expit(rng.normal(scale=1.5, size=4000))[shop_ids]
    X, train, test = (
        pd.DataFrame({"shop": [f"shop {k}" for k in shop_ids]}),
        *np.s_[:100_000, 100_000:],
    )
    reference_model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(X[train], y[train])
    actual, expected = (
        cbc.auc(y[test], model.predict_proba(X[test])[:, 1])
        for model in (make_classifier().fit(X[train], y[train]), reference_model)
    )
    assert actual > expected - 0.02


@for_each_classifier
def test_only_single_case_levels_are_pooled(make_classifier):
    category_codes = np.append(np.repeat(np.arange(1200), 2), np.arange(1200, 1800))
    X = pd.DataFrame({"town": pd.Categorical(category_codes)})
    model = make_classifier().fit(X, category_codes >= 1200)
    assert sorted(get_details(model, "pooled")[0]) == list(range(1200, 1800))
    assert model.predict(X)[category_codes >= 1200].all()


def test_small_sample_cost_matches_logistic_regression():
    X_new, y_new = draw_shifted_classes(1000, 8500, 1500, [2, 0, 0])
    samples = [draw_shifted_classes(seed, 34, 6, [2, 0, 0]) for seed in range(200)]
    actual, expected = (
        np.mean([COSTS_1_TO_5(y_new, model.fit(*s).predict_proba(X_new)[:, 1]) for s in samples])
        for model in (cbc.LinearClassifier(), LogisticRegression())
    )
    assert actual < 1.05 * expected


@pytest.mark.parametrize("column_count", [3, 20])
def test_boosting_on_small_noise_sample_has_bounded_logits(column_count):
    for seed in range(100):
        X, X_new = np.random.default_rng(seed).normal(size=(2, 20, column_count))
        risk = cbc.BoostingClassifier().fit(X, np.arange(20) % 2).predict_risk(X_new)
        assert np.abs(logit(risk)).max() < logit(0.99)


def test_boosting_on_separable_classes_decides_at_extreme_costs():
    X, y = draw_shifted_classes(0, 150, 150, [20, 0])
    costs = cbc.CostLoss(false_positive=1, false_negative=1000)
    assert cbc.BoostingClassifier(costs=costs).fit(X, y).score(X, y) == 1


@for_each_classifier
@pytest.mark.parametrize(
    "levels",
    [
        ["<5", "5", "6", "7", "8", "9", "10+"],
        ["1", "2", "5", "some", "none"],
        ["2009-10", "2010-11", "2011-12"],
        ["0", "1", "2", "none"],
    ],
    ids=lambda levels: levels[0],
)
def test_low_cardinality_strings_are_categorical(make_classifier, levels):
    X = pd.DataFrame({"answer": levels * 150})
    y = X["answer"] == levels[-1]
    assert make_classifier().fit(X, y).score(X, y) == 1
    assert (
        cbc.compare({"m": make_classifier()}, X, y, costs=COSTS_1_TO_5).table.loc["m", "cost"] == 0
    )


@for_each_classifier
@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline, FixedThresholdClassifier])
@pytest.mark.parametrize("dtype", ["category", "str"])
def test_fit_and_compare_agree_on_mostly_distinct_levels(make_classifier, wrap, dtype):
    X, y = draw_shifted_classes(0, 100, 100, [3])
    X = pd.DataFrame({"x": X[:, 0], "name": [f"n{k % 179}" for k in range(200)]})
    X = X.astype({"name": dtype})
    assert wrap(make_classifier()).fit(X, y).score(X, y) > 0.85
    assert (
        cbc.compare({"m": wrap(make_classifier())}, X, y, costs=COSTS_1_TO_5).table.loc["m", "auc"]
        > 0.85
    )


@for_each_classifier
@settings(max_examples=8)
@given(
    seed=seeds,
    product_count=st.integers(5, 150),
    exponent=st.sampled_from([0, 1]),
    columns=st.sets(st.sampled_from(["supplier", "price", "copy"]), min_size=1),
    negative_weight=st.sampled_from([None, 1e-3, 0.1, 30, 1e4]),
    rename=st.sampled_from([str, str.lower, lambda name: f"x{name[::-1]}", "item no. {}".format]),
)
def test_auc_is_robust_to_redundancy_weights_and_renaming(
    make_classifier, seed, product_count, exponent, columns, negative_weight, rename
):
    X, y = draw_orders(seed, product_count, 3000, exponent)
    baseline_risk = (
        make_classifier().fit(X[["product"]][:2000], y[:2000]).predict_risk(X[["product"]][2000:])
    )
    X = X.assign(copy=X["product"], product=X["product"].map(rename))[["product", *sorted(columns)]]
    weight = negative_weight and np.where(y[:2000], 1, negative_weight)
    transformed_risk = make_classifier().fit(X[:2000], y[:2000], weight).predict_risk(X[2000:])
    assert cbc.auc(y[2000:], transformed_risk) > cbc.auc(y[2000:], baseline_risk) - 0.1 > 0.7
