import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from cbc.classifier.linear.optimizer import FINAL_TOLERANCE, minimise_preconditioned


@given(seed=st.integers(0, 10**6), hessian_noise=st.sampled_from([0, 0.1, 1, 3]))
def test_converges_with_inexact_hessian(seed, hessian_noise):
    rng = np.random.default_rng(seed)
    mixing, minimum = rng.normal(size=(12, 6)) * np.geomspace(1, 0.01, 6), rng.normal(size=6)

    def compute_objective(x):
        distance = mixing @ (x - minimum)
        return np.logaddexp(distance, -distance).mean(), np.tanh(distance) @ mixing / 12

    distorted = mixing * np.exp(hessian_noise * rng.normal(size=(12, 1)))
    solution = minimise_preconditioned(
        compute_objective, np.zeros(6), FINAL_TOLERANCE, distorted.T @ distorted / 12
    )
    np.testing.assert_allclose(mixing @ solution, mixing @ minimum, atol=1e-4)


def test_iteration_limit_after_newton_steps_warns(monkeypatch):
    monkeypatch.setattr("cbc.classifier.linear.optimizer._MAX_ITER", 1)
    hessian_diagonal = np.geomspace(0.01, 10, 6)
    with pytest.warns(ConvergenceWarning, match="not converged"):
        minimise_preconditioned(
            lambda x: (hessian_diagonal @ x**2 / 2, hessian_diagonal * x),
            np.ones(6),
            FINAL_TOLERANCE,
            np.eye(6),
        )
