import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import logit
from sklearn import inspection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import cbc
from cbc.effects import partial_dependence, permutation_importance
from tests.examples import for_each_classifier, make_two_column_data

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {"x": rng.normal(size=600), "kind": rng.choice(list("abc"), 600), "noise": rng.random(600)}
)
y = np.where(2 * X.x + 2 * (X.kind == "b") + rng.logistic(size=600) > 1, "bad", "good")
X.loc[:40, "x"] = X.loc[30:70, "kind"] = np.nan
MODELS = [
    cbc.LinearClassifier(pos_label="bad"),
    cbc.TreeClassifier(pos_label="bad"),
    cbc.BoostingClassifier(pos_label="bad", cv=None),
]


@pytest.mark.parametrize("model", MODELS, ids=["linear", "tree", "boosting"])
def test_effects_match_brute_force(model):
    X_original = X.copy()
    model.fit(X, y)
    for feature in ("x", "kind"):
        effect = partial_dependence(model, X, feature, points=4)
        assert effect.index[-1] == "(missing)"
        for value, log_odds in effect.items():
            p = model.predict_proba(
                X.assign(**{feature: np.nan if value == "(missing)" else value})
            )
            assert log_odds == pytest.approx(np.log(p[:, 0] / p[:, 1]).mean())
    assert permutation_importance(model, X, y).index.tolist() == ["x", "kind", "noise"]
    pd.testing.assert_frame_equal(X, X_original)


@pytest.mark.parametrize("dtype", ["category", "boolean", "Int64", "object"])
def test_effects_support_column_dtypes(dtype):
    table = pd.DataFrame({"b": pd.array([0, 1, None] * 20, dtype="Int64").astype(dtype)})
    labels = [0, 1, 0] * 20
    model = cbc.TreeClassifier(cv=None, shrinkage=0).fit(table, labels)
    assert np.sign(partial_dependence(model, table, "b")).tolist() == [-1, 1, -1]
    assert 0 < permutation_importance(model, table, labels)["b"] < np.inf


def test_importance_with_rare_positives_equals_its_closed_form():
    labels = np.arange(20_000) < 1000
    table = labels[:, None] * 1.0
    model = cbc.TreeClassifier(cv=None).fit(table, labels)
    costs = cbc.CostLoss(false_positive=1, false_negative=10)
    importance = permutation_importance(model, table, labels, costs, max_rows=1000, repeats=20)
    assert importance["x0"] == pytest.approx(0.05 * 0.95 * 11, rel=0.02)


def test_max_rows_bounds_batch_size(monkeypatch):
    model, batch_sizes = cbc.LinearClassifier(cv=None, pos_label="bad").fit(X, y), []
    decision_function = model.decision_function
    monkeypatch.setattr(
        model, "decision_function", lambda X: batch_sizes.append(len(X)) or decision_function(X)
    )
    partial_dependence(model, X, "noise", points=5, max_rows=20)
    permutation_importance(model, X, y, repeats=5, max_rows=20)
    assert max(batch_sizes) == 100


def test_non_probabilistic_model_and_invalid_input():
    model = cbc.LinearClassifier(fit_loss=cbc.HingeLoss(), cv=None).fit(X, y)
    assert permutation_importance(model, X, y, cbc.RankingLoss()).index[0] == "x"
    with pytest.raises(ValueError, match="gives none"):
        permutation_importance(model, X, y, cbc.BrierLoss())
    with pytest.raises(ValueError, match="no feature 'z'"):
        partial_dependence(model, X, "z")


def test_importance_does_not_flag_probability_at_threshold():
    table = np.repeat([[0.0], [1.0]], 60, axis=0)
    labels = np.repeat([1, 0, 0], [10, 50, 60])  # 1 in 6, then none
    costs = cbc.CostLoss(false_positive=1, false_negative=5)
    model = cbc.TreeClassifier(costs=costs, cv=None, shrinkage=0).fit(table, labels)
    assert permutation_importance(model, table, labels, costs)["x0"] == 0


def test_importance_rejects_unseen_label():
    X = [[0, 0]] * 20 + [[0, 1]] * 20
    model = cbc.TreeClassifier(pos_label="ill").fit(X, ["well"] * 20 + ["ill"] * 20)
    with pytest.raises(ValueError, match="training did not have"):
        cbc.effects.permutation_importance(model, X, ["lost"] * 20 + ["ill"] * 20)


@pytest.mark.parametrize("max_cells", [1, 4 * X.size])
def test_partial_dependence_is_invariant_to_batch_size(monkeypatch, max_cells):
    model = MODELS[0].fit(X, y)
    expected = partial_dependence(model, X, "x", points=6)
    monkeypatch.setattr("cbc.effects._MAX_CELLS", max_cells)
    pd.testing.assert_series_equal(partial_dependence(model, X, "x", points=6), expected)


def draw_labels(is_high_risk):
    """Draw labels with log-odds of 2.5 where ``is_high_risk``, and -2.5 elsewhere."""
    noise = np.random.default_rng(1).logistic(size=len(is_high_risk))
    return (np.where(is_high_risk, 2.5, -2.5) + noise > 0).astype(int)


def assert_effect_matches_predictions(effect, model, table):
    for value, log_odds in effect.items():
        modified_table = table.assign(**{effect.index.name: value})
        assert log_odds == pytest.approx(model.decision_function(modified_table).mean(), abs=1e-6)


@for_each_classifier
def test_grid_includes_rare_nonzero_values(make_classifier):
    amount = np.zeros(20_000)
    amount[:160] = np.linspace(1, 2, 160)
    table = pd.DataFrame({"amount": amount})
    model = make_classifier().fit(table, draw_labels(amount > 0))
    effect = partial_dependence(model, table, "amount")
    assert effect.index[0] == 0
    assert 10 < len(effect) <= 30
    assert effect.max() - effect[0] > 3
    assert_effect_matches_predictions(effect, model, table)


@for_each_classifier
@pytest.mark.parametrize("sign", [1, -1])
def test_grid_includes_informative_tail_of_continuous_feature(make_classifier, sign):
    amount = np.random.default_rng(0).random(20_000)
    amount[:160] += 2
    table = pd.DataFrame({"amount": sign * amount})
    model = make_classifier().fit(table, draw_labels(amount > 2))
    effect = partial_dependence(model, table, "amount")
    assert len(effect) <= 30
    assert effect.index.is_monotonic_increasing
    assert effect.max() > model.decision_function(table[:160]).mean() - 0.1


def test_grid_includes_informative_value_between_quantiles():
    amount = np.linspace(0, 1, 20_000)
    amount[9950:10_050] = 0.5
    model = cbc.TreeClassifier(cv=None, shrinkage=0).fit(amount[:, None], amount == 0.5)
    assert partial_dependence(model, amount[:, None], 0).idxmax() == 0.5


def test_grid_of_ordinary_feature_is_its_quantiles():
    model = MODELS[0].fit(X, y)
    expected = X["noise"].quantile(np.linspace(0.01, 0.99, 30), interpolation="nearest")
    assert partial_dependence(model, X, "noise").index.tolist() == expected.tolist()


@for_each_classifier
def test_grid_includes_rare_informative_level(make_classifier):
    counts = {f"shop {k}": 400 - k for k in range(40)} | {"rare": 150}
    table = pd.DataFrame({"shop": np.repeat(list(counts), list(counts.values()))})
    model = make_classifier().fit(table, draw_labels(table["shop"].isin(["rare", "shop 0"])))
    effect = partial_dependence(model, table, "shop")
    assert len(effect) == 30
    assert set(effect.nlargest(2).index) == {"rare", "shop 0"}
    assert {f"shop {k}" for k in range(20)} < set(effect.index)
    assert_effect_matches_predictions(effect, model, table)


GRADES = ["low", "medium", "high"]
ORDERED_TABLES = {
    "pandas": lambda values: pd.DataFrame({"grade": pd.Categorical(values, GRADES, ordered=True)}),
    "polars": lambda values: pl.DataFrame({"grade": pl.Series(values, dtype=pl.Enum(GRADES))}),
    "arrow": lambda values: pa.table(ORDERED_TABLES["pandas"](values)),
}


@for_each_classifier
@pytest.mark.parametrize("library_name", ORDERED_TABLES)
def test_ordered_levels_follow_declared_order(make_classifier, library_name):
    values = np.repeat(["high", "low", "medium", None], 200).tolist()
    labels = np.tile(np.arange(200), 4) < np.repeat([180, 20, 100, 100], 200)
    table = ORDERED_TABLES[library_name](values)
    effect = partial_dependence(make_classifier().fit(table, labels), table, "grade")
    assert effect.index.tolist() == [*GRADES, "(missing)"]
    np.testing.assert_allclose(effect[GRADES], logit([0.1, 0.5, 0.9]), atol=0.6)


def test_binned_numbers_follow_declared_order():
    table = pd.DataFrame({0: pd.cut(np.arange(1, 121), [0, 5, 10, 120])})
    model = cbc.LinearClassifier(cv=None).fit(table, np.arange(120) % 2)
    assert partial_dependence(model, table, 0).index.tolist() == ["(0, 5]", "(5, 10]", "(10, 120]"]


@for_each_classifier
@pytest.mark.parametrize("columns", [[1, 2], [1, 0], [2020, 2021]])
def test_integer_feature_selects_column_of_that_name(make_classifier, columns):
    table, labels = make_two_column_data()
    table.columns = columns
    model = make_classifier().fit(table, labels)
    informative_range, uninformative_range = (
        np.ptp(partial_dependence(model, table, column_name)) for column_name in columns
    )
    assert informative_range > 1
    assert uninformative_range < 0.1


@for_each_classifier
def test_search_has_effects_of_its_best_estimator(make_classifier):
    search = GridSearchCV(make_classifier(pos_label="bad"), {"prevalence": [None, 0.1]}, cv=2).fit(
        X, y
    )
    for call in (
        lambda model: partial_dependence(model, X, "kind"),
        lambda model: permutation_importance(model, X, y),
    ):
        for wrapper in (search, FrozenEstimator(search)):
            pd.testing.assert_series_equal(call(wrapper), call(search.best_estimator_))


@for_each_classifier
@pytest.mark.parametrize("is_searched", [False, True])
def test_pipeline_effects_refer_to_input_columns(make_classifier, is_searched):
    is_complete = X.notna().all(axis=1)
    table = X[is_complete].assign(day=pd.Timestamp("2024-01-01"))  # the transformer drops dates
    transformer = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["kind"]), (StandardScaler(), ["noise", "x"])
    )
    model = Pipeline([("prepare", transformer), ("model", make_classifier(pos_label="bad"))])
    if is_searched:
        model = GridSearchCV(model, {"model__prevalence": [None]}, cv=2)
    model.fit(table, y[is_complete])
    for feature in ("x", "kind"):
        effect = partial_dependence(model, table, feature, points=5)
        expected = inspection.partial_dependence(
            model,
            table,
            [feature],
            custom_values={feature: effect.index.tolist()},
            categorical_features=["kind"],
            response_method="decision_function",
        )
        np.testing.assert_allclose(effect, -expected["average"][0], atol=1e-6)  # "bad" sorts first
    importance = permutation_importance(model, table, y[is_complete])
    assert importance.index[:2].tolist() == ["x", "kind"]
    assert importance["day"] == 0


@pytest.mark.parametrize(
    ("convert", "select"),
    [
        (np.asarray, lambda array: array[:, :1]),
        (lambda table: pl.DataFrame(table.to_dict("list")), lambda frame: frame.select("a")),
    ],
    ids=["numpy", "polars"],
)
def test_transformer_receives_container_type_of_input(convert, select):
    table, labels = make_two_column_data()
    classifier = cbc.LinearClassifier(penalty=None)
    model = make_pipeline(FunctionTransformer(select), classifier).fit(convert(table), labels)
    effect = partial_dependence(model, convert(table), 0)
    np.testing.assert_allclose(effect, logit([0.2, 0.8]), atol=1e-4)
    assert permutation_importance(model, convert(table), labels).gt(0).tolist() == [True, False]


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        make_pipeline(StandardScaler(), LogisticRegression()),
        CalibratedClassifierCV(cbc.LinearClassifier(cv=None), cv=2),
        FixedThresholdClassifier(cbc.LinearClassifier(cv=None)),
        GridSearchCV(cbc.LinearClassifier(cv=None), {"prevalence": [None]}, cv=2, refit=False),
    ],
    ids=lambda model: type(model).__name__,
)
def test_unsupported_model_raises(model):
    table, labels = make_two_column_data()
    model.fit(table, labels)
    with pytest.raises(ValueError, match="must be a fitted cbc classifier"):
        partial_dependence(model, table, "a")
    with pytest.raises(ValueError, match="must be a fitted cbc classifier"):
        permutation_importance(model, table, labels)


@for_each_classifier
def test_unfitted_model_is_rejected(make_classifier):
    for model in (
        make_classifier(),
        make_pipeline(make_classifier()),
        GridSearchCV(make_classifier(), {}),
    ):
        with pytest.raises(NotFittedError):
            partial_dependence(model, X, "x")
