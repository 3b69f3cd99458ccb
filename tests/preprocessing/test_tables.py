"""Validation and encoding of feature tables with mixed dtypes and malformed columns."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbc
from cbc.effects import partial_dependence, permutation_importance
from tests.examples import COSTS_1_TO_5, for_each_classifier, make_two_column_data

ROW_COUNT = 120


@pytest.fixture
def mixed_data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "amount": (1000 * rng.lognormal(size=ROW_COUNT)).round(1),
            "count": np.where(rng.random(ROW_COUNT) < 0.1, np.nan, rng.integers(5, size=ROW_COUNT)),
            "owner": rng.random(ROW_COUNT) < 0.5,
            "town": rng.choice(["Bonn", "Jena", "Ulm"], ROW_COUNT),
        }
    )
    log_odds = 3 * (X["town"] == "Ulm") - 2 * X["owner"] + X["count"].fillna(5) - 2
    return X, (log_odds + rng.logistic(size=ROW_COUNT) > 0).astype(int)


def round_trip_csv(X, read_options=None, **write_options):
    return pd.read_csv(io.StringIO(X.to_csv(index=False, **write_options)), **(read_options or {}))


def vary_case_and_whitespace(town):
    return [
        (town_name, town_name.upper(), f" {town_name.lower()}\u00a0")[i % 3]
        for i, town_name in enumerate(town)
    ]


EQUIVALENT_CONVERSIONS = {
    "nullable": lambda X: X.convert_dtypes(),
    "object": lambda X: X.astype(object),
    "category": lambda X: X.astype({"town": pd.CategoricalDtype(["Ulm", "Kiel", "Jena", "Bonn"])}),
    "case and spaces": lambda X: X.assign(town=vary_case_and_whitespace(X["town"])),
    "blank cells": lambda X: X.assign(count=X["count"].astype(str).fillna(" ")),
    "csv": round_trip_csv,
    "european csv": lambda X: round_trip_csv(X, {"sep": ";", "decimal": ","}, sep=";", decimal=","),
    "other index": lambda X: X.set_axis(np.arange(ROW_COUNT)[::-1] // 2),
}


@for_each_classifier
@pytest.mark.parametrize("conversion_name", EQUIVALENT_CONVERSIONS)
def test_predictions_are_invariant_to_table_representation(
    mixed_data, make_classifier, conversion_name
):
    X, y = mixed_data
    X_converted = EQUIVALENT_CONVERSIONS[conversion_name](X)
    X_original, model = X_converted.copy(), make_classifier().fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X_converted), model.predict_proba(X))
    np.testing.assert_allclose(
        make_classifier().fit(X_converted, y).predict_proba(X), model.predict_proba(X)
    )
    pd.testing.assert_frame_equal(X_converted, X_original)


def test_arrays_and_lists_of_mixed_rows(mixed_data):
    X, y = mixed_data
    expected = cbc.LinearClassifier().fit(X, y).predict_proba(X)
    for rows in (X.to_numpy(), X.to_numpy().tolist()):
        np.testing.assert_allclose(
            cbc.LinearClassifier().fit(rows, y).predict_proba(rows), expected
        )


@for_each_classifier
def test_unseen_levels_are_missing_and_empty_columns_are_accepted(mixed_data, make_classifier):
    X, y = mixed_data
    X = X.assign(blank=np.nan, spaces=" ", constant=0.1)
    model = make_classifier().fit(X, y)
    unseen_probabilities, missing_probabilities = (
        model.predict_proba(X.assign(town=town)) for town in ("Kiel", None)
    )
    np.testing.assert_array_equal(unseen_probabilities, missing_probabilities)
    assert np.isfinite(unseen_probabilities).all()


def replace_one_value(column, value):
    return column.astype(object).mask(np.arange(ROW_COUNT) == 5, value)


MONTHS = pd.Series(pd.date_range("2020-01-31", periods=12, freq="ME").repeat(10))
INVALID_COLUMNS = {
    "infinite": (lambda x: x.mask(x > 3000, np.inf), "infinite"),
    "question mark": (lambda x: replace_one_value(x, "?").astype(str), r"numbers as text.*\?"),
    "one word": (lambda x: replace_one_value(x, "n/a"), "numbers as text.*n/a"),
    "decimal comma": (lambda x: x.astype(str).str.replace(".", ","), r"numbers as text.*\d,\d"),
    "thousands": (
        lambda x: x.map("{:,.0f}".format).str.replace(",", " "),
        r"numbers as text.*\d \d",
    ),
    "currency": (lambda x: x.map("${:.2f}".format), "numbers as text"),
    "percent": (lambda x: (x // 500).map("{:.0f}%".format), "numbers as text"),
    "units": (lambda x: x.map("{} kg".format), "numbers as text.*kg"),
    "genotypes": (lambda x: ["AA", "Aa", "aa"] * (ROW_COUNT // 3), "'AA' and 'Aa'"),
    "dates": (lambda x: MONTHS, "dates"),
    "durations": (lambda x: MONTHS - MONTHS[0], "dates or times"),
    "iso dates": (lambda x: MONTHS.astype(str), "dates"),
    "german dates": (lambda x: MONTHS.dt.strftime("%d.%m.%Y"), "dates"),
    "worded dates": (lambda x: MONTHS.dt.strftime("%b %d, %Y"), "dates"),
    "short dates": (lambda x: MONTHS.dt.strftime("%m/%d/%y"), "dates"),
    "blanks and a word": (lambda x: replace_one_value(x.mask(x < 300, " "), "1o5"), "as text.*1o5"),
    "dotted codes": (lambda x: ["250.0", "250.00", "401.9"] * (ROW_COUNT // 3), "as text"),
    "identifier": (lambda x: [f"customer {i}" for i in range(ROW_COUNT)], "identifier"),
}


@pytest.mark.parametrize("case_name", INVALID_COLUMNS)
@for_each_classifier
def test_invalid_column_error_names_column(mixed_data, case_name, make_classifier):
    X, y = mixed_data
    corrupt_column, message = INVALID_COLUMNS[case_name]
    X = X.assign(amount=corrupt_column(X["amount"]))
    with pytest.raises(ValueError, match=f"'amount'.*{message}"):
        make_classifier().fit(X, y)
    if case_name != "dotted codes":  # in a column known to be numeric, they are numbers
        with pytest.raises(ValueError, match="'amount'"):
            make_classifier().fit(*mixed_data).predict(X)


def test_wrong_separator_is_diagnosed(mixed_data):
    X, y = mixed_data
    with pytest.raises(ValueError, match="right separator"):
        cbc.TreeClassifier().fit(round_trip_csv(X, sep=";"), y)


def test_title_above_header_is_diagnosed(mixed_data):
    X, y = mixed_data
    X_titled = pd.read_csv(io.StringIO("Customers,,,\n" + X.to_csv(index=False)))
    with pytest.raises(ValueError, match="title above its header"):
        cbc.TreeClassifier().fit(X_titled, [0, *y])


def test_recoded_category_warns(mixed_data):
    X, y = mixed_data
    with pytest.warns(UserWarning, match="Most values of column 'town'"):
        cbc.TreeClassifier().fit(X, y).predict(X.assign(town=X["town"].factorize()[0]))


def test_reordered_integer_columns_raise(draw_sample):
    X, y = draw_sample(0)
    frame = pd.DataFrame(X)
    with pytest.raises(ValueError, match="another order"):
        cbc.TreeClassifier().fit(frame, y).predict(frame[[3, 2, 1, 0]])


def test_masked_values_are_missing(draw_sample):
    X, y = draw_sample(0)
    model = cbc.LinearClassifier().fit(X, y)
    masked_probabilities = model.predict_proba(np.ma.masked_greater(X, 1))
    np.testing.assert_allclose(
        masked_probabilities, model.predict_proba(np.where(X > 1, np.nan, X))
    )


def test_saved_row_numbers_are_diagnosed(mixed_data):
    X, y = mixed_data
    with pytest.raises(ValueError, match="index_col=0"):
        cbc.TreeClassifier().fit(pd.read_csv(io.StringIO(X.to_csv())), y)


def test_rows_and_labels_in_different_orders_are_rejected(mixed_data):
    X, y = mixed_data
    with pytest.raises(ValueError, match="different orders"):
        cbc.TreeClassifier().fit(X.sort_values("amount"), y)


YES_NO = ["Yes", "No"] * (ROW_COUNT // 2)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (YES_NO, r"\['No', 'Yes'\].*pos_label"),
        ([1, 2] * (ROW_COUNT // 2), r"\[1, 2\].*pos_label"),
        (["yes ", *YES_NO[1:]], "'yes ' and 'Yes'.*spellings"),
        (["Maybe", *YES_NO[1:]], "3 distinct labels.*Maybe"),
        ([None, *YES_NO[1:]], "missing label.*row 0"),
        ([np.nan, *YES_NO[1:]], "missing label"),
        (["", *YES_NO[1:]], "missing label"),
        (pd.array([None, *[True] * (ROW_COUNT - 1)], dtype="boolean"), "missing label"),
        ([1] * ROW_COUNT, "only one class"),
        (["pos"] * ROW_COUNT, "only one class"),
        ([0, 1], "120 rows but there are 2"),
        ([], "empty"),
    ],
)
def test_invalid_labels_raise(mixed_data, y, message):
    with pytest.raises(ValueError, match=message):
        cbc.TreeClassifier(costs=cbc.BetaLoss(1, 10)).fit(mixed_data[0], y)


@pytest.mark.parametrize(
    ("value", "message"), [(-1, "negative in row 3"), (np.nan, "NaN"), (np.inf, "infinite")]
)
def test_invalid_weights_raise(mixed_data, value, message):
    with pytest.raises(ValueError, match=message):
        cbc.TreeClassifier().fit(*mixed_data, np.where(np.arange(ROW_COUNT) == 3, value, 1))


LIBRARIES = {"polars": pl.from_pandas, "arrow": lambda X: pa.Table.from_pandas(X)}
for_each_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)


def make_nullable_data(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "x": rng.normal(size=200),
            "count": pd.array(rng.integers(5, size=200), dtype="Int64"),
            "owner": pd.array(rng.random(200) < 0.5, dtype="boolean"),
            "town": rng.choice(["Bonn", "Jena", "Ulm"], 200),
            "code": pd.Categorical(rng.choice(["1", "2", "10", "20"], 200)),
        }
    )
    y = X["x"] + 3 * X["code"].isin(["2", "20"]) + rng.logistic(size=200) > 1.5
    return X.mask(rng.random(X.shape) < 0.1), y.to_numpy()


@for_each_classifier
@for_each_library
@settings(max_examples=3)
@given(seed=st.integers(0, 10**6))
def test_predictions_are_invariant_to_dataframe_library(make_classifier, convert, seed):
    X, y = make_nullable_data(seed)
    converted = convert(X)
    model, converted_model = (
        make_classifier().fit(X, y),
        make_classifier().fit(converted, pl.Series(y)),
    )
    assert converted_model.feature_names_in_.tolist() == list(X)
    for fitted, frame in ((model, converted), (converted_model, converted), (converted_model, X)):
        np.testing.assert_array_equal(fitted.predict_risk(frame), model.predict_risk(X))


@for_each_classifier
@for_each_library
def test_effects_and_compare_accept_polars_and_arrow(make_classifier, convert):
    X, y = make_nullable_data(0)
    model = make_classifier().fit(X, y)
    for call in (
        lambda X: partial_dependence(model, X, "code"),
        lambda X: permutation_importance(model, X, y),
        lambda X: cbc.compare({"m": model}, X, y, costs=COSTS_1_TO_5, cv=2).table["beta_loss"],
    ):
        pd.testing.assert_series_equal(call(convert(X)), call(X))


@for_each_classifier
@pytest.mark.parametrize("convert", [pd.DataFrame, *LIBRARIES.values()], ids=["pandas", *LIBRARIES])
def test_reordered_columns_raise(make_classifier, convert):
    X, y = make_two_column_data()
    model, X_swapped = make_classifier().fit(convert(X), y), convert(X[["b", "a"]])
    for call in (
        model.predict,
        lambda X: partial_dependence(model, X, "a"),
        lambda X: permutation_importance(model, X, y),
    ):
        with pytest.raises(ValueError, match="same order"):
            call(X_swapped)


def test_lazy_frame_raises():
    with pytest.raises(ValueError, match="collect"):
        cbc.TreeClassifier().fit(pl.LazyFrame({"a": [0, 1]}), [0, 1])


@for_each_classifier
@pytest.mark.parametrize("new_csv", ["01\n02", "01\n02\nNA"])
def test_string_codes_parsed_as_numbers_keep_levels(make_classifier, new_csv):
    X = pd.read_csv(io.StringIO("code\n" + "01\n02\nXA\n" * 50))
    model = make_classifier().fit(X, X["code"] == "02")
    X_numeric = pd.read_csv(io.StringIO(f"code\n{new_csv}"))
    np.testing.assert_array_equal(model.predict_risk(X_numeric)[:2], model.predict_risk(X)[:2])
    assert model.predict(X_numeric)[:2].tolist() == [False, True]


def test_number_matching_two_levels_raises():
    X = pd.DataFrame({"code": ["01", "001", "XA"] * 50})
    with pytest.raises(ValueError, match=r"'code'.*any of the levels"):
        cbc.TreeClassifier().fit(X, X["code"] == "01").predict(pd.DataFrame({"code": [1]}))


@for_each_classifier
@pytest.mark.parametrize(
    "levels",
    [
        ["Market 01", "Market 02", "Market 03"],
        ["May", "June", "July"],
        ["10-40", "41-60", "61-90"],
        ["01", "02", "10"],
        ["36 months", "60 months", "12 months"],
        ["Decile 10", "Novel 20", "Augusta 30"],
    ],
    ids=lambda levels: levels[0],
)
def test_strings_with_digits_or_months_are_categorical(make_classifier, levels):
    X = pd.DataFrame({"level": levels * 50})
    y = X["level"] == levels[1]
    np.testing.assert_array_equal(make_classifier().fit(X, y).predict(X), y)


@for_each_classifier
def test_single_blank_among_integers_is_missing_in_every_fold(make_classifier, mixed_data):
    X, y = mixed_data
    X_numeric = X.assign(amount=X["amount"].round().mask(X.index == 5))
    as_strings = X.assign(
        amount=replace_one_value(X["amount"].round().astype(int), " ").astype(str)
    )
    results = (
        cbc.compare({"m": make_classifier()}, Z, y, costs=COSTS_1_TO_5).table
        for Z in (X_numeric, as_strings, pl.from_pandas(as_strings))
    )
    expected = next(results)
    for actual in results:
        pd.testing.assert_frame_equal(actual, expected)


@for_each_classifier
def test_special_column_names_and_mixed_category_types(make_classifier, mixed_data):
    X, y = mixed_data
    unusual_columns = {
        "size [cm]": pd.cut(X["amount"], 3),
        "a:b": X["count"].astype("category"),
        "age<30": X["owner"].astype("category"),
        "a b": X["town"].map({"Bonn": 1, "Jena": "two", "Ulm": 3.5}).astype("category"),
        "a_b": [None] * (ROW_COUNT - 1) + ["vip"],
    }
    assert (
        cbc.compare(
            {"m": make_classifier()}, pd.DataFrame(unusual_columns), y, costs=COSTS_1_TO_5
        ).table["auc"]["m"]
        > 0.65
    )


def test_saved_arrow_index_is_diagnosed(mixed_data):
    X, y = mixed_data
    with pytest.raises(ValueError, match="saved row numbers"):
        cbc.TreeClassifier().fit(pa.Table.from_pandas(X.sample(frac=1, random_state=0)), y)
