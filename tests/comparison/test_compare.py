import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import cbc
from benchmarks.coverage import SETTINGS, measure_coverage
from tests.examples import COSTS_1_TO_5, for_each_classifier, load_credit_data

COSTS = cbc.CostLoss(false_positive=2, false_negative=10)
X, y = cbc.simulation.SCENARIOS[1].sample(400, 0)
STRING_LABELS = np.where(y, "bad", "good")
LOGISTIC = {"logistic": LogisticRegression()}
INTERVAL = ["saving", "saving_low", "saving_high"]


class PassthroughClassifier(ClassifierMixin, BaseEstimator):
    """Classifier that returns one column of X as the positive-class probability."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, self.column], X[:, self.column]])


@pytest.mark.parametrize("weighted", [False, True])
def test_table_matches_cross_val_predict(weighted):
    w = (
        np.random.default_rng(0).permuted(np.tile([0.5, 1.5], (5, 40)), axis=1).ravel()
        if weighted
        else None
    )
    model = make_pipeline(StandardScaler(), LogisticRegression())
    params = {"logisticregression__sample_weight": w}
    p = cross_val_predict(model, X, y, cv=KFold(), method="predict_proba", params=params)[:, 1]
    costs = cbc.BetaLoss.from_cost_ratio(3, 8)
    result = cbc.compare({"m": model}, X, y, costs=costs, cv=KFold(), sample_weight=w)
    is_flagged = p > costs.a / (costs.a + costs.b)
    cost = np.average(np.where(y, ~is_flagged * costs.b / costs.a, is_flagged), weights=w)
    expected = {
        "cost": cost,
        "saving": np.average(1 - y, weights=w) - cost,
        "beta_loss": costs(y, p, w),
        "h_measure": cbc.h_measure(y, p, costs, w),
        "auc": roc_auc_score(y, p, sample_weight=w),
        "flagged": np.average(is_flagged, weights=w),
        "changes": np.average((p > 1 / 9) != (p > 1 / 4), weights=w),
    }
    assert result.table.loc["m", list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("false_negative_count", [0, 1, 3, 20])
def test_upper_bound_is_clopper_pearson_when_only_false_negatives_differ(false_negative_count):
    p = np.column_stack([y, y]).astype(float)
    p[np.flatnonzero(y)[:false_negative_count], 0] = 0
    p[:, 1] = p[:, 1].clip(0.01, 0.99)
    result = cbc.compare(
        {"a": PassthroughClassifier(0), "b": PassthroughClassifier(1)}, p, y, costs=COSTS
    )
    difference, _, high = result.differences.loc["a", "b"]
    assert difference == pytest.approx(10 * false_negative_count / 400)
    exact_bound = stats.beta.isf(
        0.025 / 3, false_negative_count + 1, 400 - false_negative_count
    )  # three pairs, with the trivial rule
    assert high == pytest.approx(10 * exact_bound, rel=0.01)


def test_large_samples_give_normal_interval():
    X, y = cbc.simulation.SCENARIOS[1].sample(100_000, 0)
    p = cbc.simulation.SCENARIOS[1].posterior(X)
    saving = 2 * (1 - y) - np.where(y, 10 * (p <= 1 / 6), 2 * (p > 1 / 6))
    row = cbc.compare({"m": PassthroughClassifier()}, p[:, None], y, costs=COSTS).table.loc["m"]
    normal_interval = stats.norm.interval(0.95, saving.mean(), stats.sem(saving))
    assert (row.saving_low, row.saving_high) == pytest.approx(
        normal_interval, abs=0.08 * stats.sem(saving)
    )


@pytest.mark.parametrize("name", ["misses seldom seen", "60 groups of 10", "equal costs"])
def test_interval_coverage(name):
    measured_coverage = measure_coverage(SETTINGS[name], runs=400)
    # In 400 runs, a 95% interval rarely covers less than 0.92; a 90% interval usually does.
    assert measured_coverage["cbc"].min() >= 0.92
    if name == "misses seldom seen":
        assert measured_coverage["normal"].min() < 0.9
    if name == "equal costs":  # the normal interval is valid here, so compare widths
        assert measured_coverage["width"].max() < 1.3


def test_identical_models_have_zero_difference():
    models = dict.fromkeys("ab", ExtraTreesClassifier(5))
    result = cbc.compare(models, X, y, costs=COSTS)
    assert result.differences.loc["a", "b"].tolist() == [0, 0, 0]
    assert "give the same probabilities" in result.verdict
    assert not hasattr(models["a"], "classes_")


def test_repeated_folds_and_duplicate_rows_do_not_narrow_intervals():
    p, folds = cbc.simulation.SCENARIOS[1].posterior(X)[:, None], list(KFold().split(X))
    expected = cbc.compare({"m": PassthroughClassifier()}, p, y, costs=COSTS, cv=folds).table
    pd.testing.assert_frame_equal(
        expected, cbc.compare({"m": PassthroughClassifier()}, p, y, costs=COSTS, cv=3 * folds).table
    )
    rows = np.repeat(np.arange(400), 4)
    duplicated_result = cbc.compare(
        {"m": PassthroughClassifier()}, p[rows], y[rows], costs=COSTS, groups=rows
    ).table
    pd.testing.assert_frame_equal(expected, duplicated_result)


def test_trivial_rule_is_fit_on_train_and_scored_on_test_rows():
    labels = np.array([1] + [0] * 49 + [1, 0] * 25)
    p = np.where(np.arange(100) < 50, 1 - labels, labels)[:, None] * 1.0
    cv = TimeSeriesSplit(2, test_size=25).split(p)
    result = cbc.compare({"m": PassthroughClassifier()}, p, labels, costs=COSTS, cv=[next(cv)])
    assert result.table["cost"].tolist() == pytest.approx([0, 10 * 13 / 25])
    assert "flagging no one" in result.verdict


def test_groups_are_passed_to_splitter_and_model():
    model = make_pipeline(StandardScaler(), cbc.LinearClassifier(cv=LeaveOneGroupOut()))
    groups = np.repeat(list("abcd"), 100)
    result = cbc.compare({"m": model}, X, y, costs=COSTS, groups=groups, cv=LeaveOneGroupOut())
    assert "With 4 group(s)" in result.verdict


def test_model_costs_and_string_pos_label_do_not_change_table():
    cost_model = cbc.LinearClassifier(costs=COSTS, cv=None)
    models = {
        "plain": cbc.LinearClassifier(cv=None),
        "own costs": cost_model,
        "search": GridSearchCV(cost_model, {"alpha": ["auto"]}),
        "vote": VotingClassifier([("own", cost_model)], voting="soft"),
    }
    table = cbc.compare(models, X, STRING_LABELS, costs=COSTS, pos_label="bad").table
    expected = cbc.compare({"m": cost_model}, X, y, costs=COSTS).table.loc["m"]
    expected = expected.filter(regex="(?<!_low)(?<!_high)$")  # intervals widen with more models
    for model_name in models:
        assert table.loc[model_name, expected.index].tolist() == pytest.approx(expected.tolist())
    assert cost_model.pos_label is None
    labelled_models = {"m": cbc.LinearClassifier(cv=None, pos_label="bad")}
    assert (
        cbc.compare(labelled_models, X, STRING_LABELS, costs=COSTS).table.loc["m", "cost"]
        == expected["cost"]
    )


def test_probability_at_threshold_is_not_flagged():
    p = np.full((400, 1), np.nextafter(1 / 6, 1))
    assert (
        cbc.compare({"m": PassthroughClassifier()}, p, y, costs=COSTS).table.loc["m", "flagged"]
        == 0
    )


def test_verdict_describes_each_model():
    models = LOGISTIC | {
        "constant": DummyClassifier(),
        "never": DummyClassifier(strategy="constant", constant=0),
        "svm": CalibratedClassifierCV(LinearSVC()),
    }
    verdict = cbc.compare(models, X, y, costs=COSTS).verdict
    assert "logistic beats flagging everyone" in verdict
    assert "constant is no better than flagging everyone on these cases" in verdict
    assert "never is no better than flagging everyone, and in fact worse" in verdict
    assert "beats never" in verdict
    assert "cannot tell" in verdict
    assert "too few" not in verdict


def test_three_positives_give_low_power_warning():
    labels = (np.arange(100) < 3).astype(int)
    costs = cbc.CostLoss(false_positive=1, false_negative=100)
    verdict = cbc.compare(
        {"m": PassthroughClassifier()}, labels[:, None] * 1.0, labels, costs=costs
    ).verdict
    assert "beats" not in verdict
    assert "With 3 positive case(s) held out, there are too few" in verdict


def test_model_names_are_html_escaped():
    result = cbc.compare({"<b>x</b>": LogisticRegression()}, X, y, costs=COSTS)
    assert "<b>" not in result._repr_html_()
    assert result._repr_html_().count("&lt;b&gt;") == repr(result).count("<b>") == 3


def test_interrupt_stops_remaining_fits():
    calls = []

    class InterruptedClassifier(PassthroughClassifier):
        def fit(self, X, y):
            calls.append(1)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cbc.compare({"m": InterruptedClassifier()}, X, y, costs=COSTS)
    assert calls == [1]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"models": {"svm": LinearSVC()}}, "'svm' has no predict_proba"),
        ({"models": [LogisticRegression()]}, "dict of classifiers"),
        ({"models": {"m": cbc.TreeClassifier(pos_label=0)}, "pos_label": 1}, "pos_label=0"),
        ({"costs": cbc.LogLoss()}, "proper loss that is bounded"),
        ({"y": STRING_LABELS}, "unclear which class"),
        ({"y": y[1:]}, "inconsistent"),
        ({"y": 0 * y}, "one class"),
        ({"y": np.arange(400) == 7}, "one class in the training part"),
        ({"X": np.where(X > 5, np.nan, X)}, "'logistic' failed in a fold.*NaN"),
        ({"groups": np.where(y, np.nan, 1)}, "groups is missing in row 1"),
        ({"sample_weight": -y}, "negative"),
    ],
)
def test_invalid_input_raises(overrides, message):
    with pytest.raises(ValueError, match=message):
        cbc.compare(**{"models": LOGISTIC, "X": X, "y": y, "costs": COSTS} | overrides)


def test_trivial_rule_uses_sample_weight():
    weight = np.where(y, 1, 20)
    result = cbc.compare(LOGISTIC, X, y, costs=COSTS, sample_weight=weight)
    trivial_row = result.table.loc["trivial rule"]
    assert trivial_row["flagged"] == 0
    assert trivial_row["cost"] == pytest.approx(10 * np.average(y, weights=weight))


@pytest.mark.parametrize("cv", [5, KFold(shuffle=True, random_state=0)])
def test_duplicate_rows_match_explicit_groups(cv):
    loan_ids = np.repeat(np.arange(300), 5)
    X, y = (part.iloc[loan_ids] for part in load_credit_data())
    models = {"tree": cbc.TreeClassifier(cv=None)}
    inferred_row, grouped_row = (
        cbc.compare(models, X, y, costs=COSTS_1_TO_5, **params).table.loc["tree"]
        for params in ({"cv": cv}, {"groups": loan_ids})
    )
    assert inferred_row["saving_low"] < 0
    interval_widths = [
        row["saving_high"] - row["saving_low"] for row in (inferred_row, grouped_row)
    ]
    assert interval_widths[0] == pytest.approx(interval_widths[1], rel=0.2)


@for_each_classifier
@pytest.mark.parametrize("leak", ["label", "row number"])
def test_near_perfect_model_triggers_leakage_warning(make_classifier, leak):
    X, y = load_credit_data()
    X, y = X.loc[y.sort_values().index], y.sort_values()
    X_leaky = X.assign(extra=y if leak == "label" else np.arange(1000))
    for table, expect_warning in ((X_leaky, True), (X, False)):
        verdict = cbc.compare({"m": make_classifier()}, table, y, costs=COSTS_1_TO_5, cv=3).verdict
        assert ("gives the answer away" in verdict) == expect_warning


@pytest.mark.parametrize("model", [LogisticRegression(), cbc.LinearClassifier(pos_label="bad")])
def test_frozen_model_is_not_refitted(model):
    model.fit(X[:40], STRING_LABELS[:40])
    params = {"pos_label": "bad", "sample_weight": 1 + y, "groups": np.arange(400) // 2}
    result = cbc.compare({"old": FrozenEstimator(model)}, X, STRING_LABELS, costs=COSTS, **params)
    expected = COSTS(y, model.predict_proba(X)[:, 0], 1 + y)
    assert result.table.loc["old", "cost"] == pytest.approx(expected)
    assert "not refitted" in result.verdict


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cv", [2, GroupKFold(2)])
@pytest.mark.parametrize("model", [LogisticRegression(), cbc.LinearClassifier(cv=None)])
def test_searches_receive_groups_and_weights_with_or_without_routing(routing, cv, model):
    search = GridSearchCV(model, {"random_state": [0]}, cv=cv)
    models = {"plain": model, "search": search, "piped": make_pipeline("passthrough", search)}
    params = {"groups": np.arange(400) // 4, "sample_weight": 1 + np.arange(400) % 3}
    with config_context(enable_metadata_routing=routing):
        table = cbc.compare(models, X, y, costs=COSTS, **params).table
    assert table["beta_loss"][:3].nunique() == 1


def test_third_party_model_accepts_non_tabular_input():
    texts = [f"{'odd' if label else 'even'} note{k}" for k, label in enumerate(y)]
    models = {"m": make_pipeline(CountVectorizer(), LogisticRegression(alpha=0.01))}
    assert cbc.compare(models, texts, y, costs=COSTS).table.loc["m", "cost"] == 0


@pytest.mark.parametrize(
    "variant", ["some labels differ", "binary columns", "copies in other groups"]
)
def test_duplicated_noise_has_no_saving(variant):
    rng, rows = np.random.default_rng(0), np.repeat(np.arange(300), 5)
    X, y = rng.normal(size=(300, 12))[rows], rng.integers(2, size=300)[rows]
    y[:150:5] ^= variant == "some labels differ"
    X = X > 0 if variant == "binary columns" else X
    groups = np.arange(1500) % 50 if variant == "copies in other groups" else None
    costs, models = (
        cbc.CostLoss(false_positive=1, false_negative=1),
        {"m": cbc.TreeClassifier(cv=None)},
    )
    assert cbc.compare(models, X, y, costs=costs, groups=groups).table.loc["m", "saving"] < 0.08


def test_third_party_model_is_invariant_to_weight_scale():
    expected, actual = (
        cbc.compare(LOGISTIC, X, y, costs=COSTS, sample_weight=scale * (1.0 + y)).table
        for scale in (1, 1e-4)
    )
    pd.testing.assert_frame_equal(expected, actual)
