"""Simulated datasets. Every feature has unit variance or is categorical."""

from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

MILLION = 1_000_000
CATEGORICAL_COLUMN_COUNT, _LEVEL_COUNT = 5, 200
_FEATURE_COUNTS = {"wide": 200, "very wide": 20_000}
_LEVEL_EFFECTS = np.random.default_rng(0).standard_normal(_LEVEL_COUNT)

Labels = NDArray[np.int64]
Floats = NDArray[np.float64]
type Features = Floats | pd.DataFrame


@lru_cache(maxsize=4)
def make_dataset(dataset_name: str, row_count: int, seed: int = 1) -> tuple[Features, Labels]:
    """Simulate `dataset_name`: "plain", "wide", "very wide", "ties", "rare" or "categories"."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((row_count, _FEATURE_COUNTS.get(dataset_name, 20)))
    if dataset_name == "ties":
        X = X.round()
    score = X[:, 5] - X[:, 6] + np.sin(2 * X[:, 7]) + X[:, 8] * X[:, 9] / 2 + X[:, 10:15].mean(1)
    score -= 6 if dataset_name == "rare" else 0.5
    if dataset_name != "categories":
        return X, rng.binomial(1, expit(score))
    category_codes = rng.integers(_LEVEL_COUNT, size=(CATEGORICAL_COLUMN_COUNT, row_count))
    frame = to_frame(X)
    for column_name, column in zip(frame.columns, category_codes):
        frame[column_name] = pd.Categorical(column, range(_LEVEL_COUNT))
    return frame, rng.binomial(1, expit(score + _LEVEL_EFFECTS[category_codes[0]]))


def make_test_set(dataset_name: str) -> tuple[Features, Labels]:
    """Simulate a test set of `dataset_name` that is independent of all training sets."""
    return make_dataset(dataset_name, 2000 if dataset_name == "very wide" else 20_000, seed=2)


def to_frame(X: Floats) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")
