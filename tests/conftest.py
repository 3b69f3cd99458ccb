from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def load_fixture():
    return lambda file_stem: pd.read_csv(Path(__file__).parent / "fixtures" / f"{file_stem}.csv")


@pytest.fixture(scope="session")
def draw_sample():
    """Return a sampler with tied features and linear, quadratic and interaction effects."""

    def draw(seed, n=200, column_count=4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n, column_count)).round(2)
        log_odds = X[:, 0] + X[:, 1] ** 2 + X[:, 1] * X[:, 2] - 1.5
        return X, (log_odds + rng.logistic(size=n) > 0).astype(int)

    return draw


@pytest.fixture
def two_group_data():
    """Return ten cases at x = 0 with one positive, and ten cases at x = 1 with three positives."""
    return np.repeat([[0.0], [1.0]], 10, axis=0), np.array([1] + [0] * 9 + [1] * 3 + [0] * 7)
