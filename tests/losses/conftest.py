import numpy as np
import pytest


@pytest.fixture
def forecast_data():
    rng = np.random.default_rng(0)
    p = rng.integers(1, 32, 60) / 32  # tied, and exact in float32
    return (rng.random(60) < p).astype(int), p
