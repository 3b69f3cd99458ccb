import numpy as np
import pandas as pd
import pytest
import sklearn.datasets

from cbc.datasets import load_bank_marketing, load_breast_cancer, load_german_credit

LOADERS = [load_german_credit, load_bank_marketing, load_breast_cancer]


@pytest.mark.parametrize(
    ("load", "numeric_count", "string_count", "class_counts"),
    [
        (load_german_credit, 7, 13, {"good": 700, "bad": 300}),
        (load_bank_marketing, 6, 9, {"declined": 3535, "subscribed": 465}),
        (load_breast_cancer, 30, 0, {"benign": 357, "malignant": 212}),
    ],
)
def test_columns_and_labels_are_as_documented(load, numeric_count, string_count, class_counts):
    X, y = load()
    assert X.select_dtypes("number").shape[1] == numeric_count
    assert sum(pd.api.types.is_string_dtype(X[column]) for column in X) == string_count
    assert y.value_counts(dropna=False).to_dict() == class_counts
    assert X.index.equals(y.index)
    assert y.name not in X


@pytest.mark.parametrize("load", LOADERS)
def test_loader_returns_independent_copy(load):
    X, _ = load()
    X_original = X.copy()
    X.loc[0, X.select_dtypes("number").columns] = -1
    pd.testing.assert_frame_equal(load()[0], X_original)


def test_german_credit_levels_match_source_codes():
    # The source's first two rows have the codes A11, A93, 1 and A12, A92, 2.
    X, y = load_german_credit()
    assert X.loc[:1, ["checking_account", "personal_status", "amount"]].to_numpy().tolist() == [
        ["below 0 DM", "male, single", 1169],
        ["0 to 200 DM", "female, not single", 5951],
    ]
    assert y.head(2).tolist() == ["good", "bad"]


def test_german_credit_has_no_level_read_as_missing():
    X, _ = load_german_credit()
    assert X.notna().all(axis=None)
    assert (X["other_debtors"] == "none").sum() == 907


def test_bank_marketing_excludes_call_duration():
    X, _ = load_bank_marketing()
    assert not any("duration" in column for column in X)


def test_bank_marketing_days_are_missing_only_without_previous_calls():
    X, _ = load_bank_marketing()
    days = X.pop("days_since_previous_campaign")
    np.testing.assert_array_equal(days.isna(), X["calls_before_campaign"] == 0)
    assert days.min() >= 0
    assert X.notna().all(axis=None)


def test_breast_cancer_maps_sklearn_zero_to_malignant():
    X, y = load_breast_cancer()
    features, class_codes = sklearn.datasets.load_breast_cancer(return_X_y=True)
    np.testing.assert_array_equal(X, features)
    np.testing.assert_array_equal(y == "malignant", class_codes == 0)
