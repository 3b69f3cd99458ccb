"""Smooth minimisation with SciPy's L-BFGS-B, optionally preconditioned by a Hessian estimate."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.linalg import norm
from scipy import optimize
from scipy.linalg.lapack import dtrtri
from sklearn.exceptions import ConvergenceWarning

from cbc._support.types import Floats

Objective = Callable[[Floats], tuple[float, Floats]]  # returns the value and the gradient
FINAL_TOLERANCE = 1e-8  # the gradient tolerance of a final fit
_MAX_ITER = 3000


def minimise(
    objective: Objective,
    x0: Floats,
    tolerance: float,
    bounds: optimize.Bounds | None = None,
    gradient_scale: float = 1,
) -> Floats:
    """Return the minimiser of ``objective``, whose curvature must be near 1, starting at ``x0``.

    ``tolerance`` applies to the gradient multiplied by ``gradient_scale``.
    """
    options = {
        "gtol": 4 * tolerance / gradient_scale,
        "ftol": 100 * tolerance**2,
        "maxls": 40,
        "maxiter": _MAX_ITER,
    }
    result = optimize.minimize(
        objective, x0, method="L-BFGS-B", jac=True, bounds=bounds, options=options
    )
    if result.status == 1 and tolerance == FINAL_TOLERANCE:
        warnings.warn(
            f"The fit has not converged in {result.nit} iterations; set a penalty or increase "
            "alpha.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return result.x


def minimise_preconditioned(
    objective: Objective, x0: Floats, tolerance: float, hessian: Floats
) -> Floats:
    """Return the minimiser of ``objective``, given an approximate ``hessian``.

    Newton steps are taken while each shrinks the step norm by a factor of 4. L-BFGS-B continues
    in coordinates in which ``hessian`` is the identity and the next Newton step has norm 1, like
    the first step of L-BFGS-B.
    """
    inverse_cholesky, _ = dtrtri(np.linalg.cholesky(hessian), lower=True)
    value, gradient = objective(x := x0)
    step_norm, previous_norm = float(norm(step := inverse_cholesky @ gradient)), np.inf
    while 4 * tolerance < step_norm < previous_norm / 4:
        previous_norm, x_trial = step_norm, x - step @ inverse_cholesky
        trial_value, gradient = objective(x_trial)
        if trial_value < value:
            x, value = x_trial, trial_value
            step_norm = float(norm(step := inverse_cholesky @ gradient))
    if step_norm <= 4 * tolerance:
        return x - step @ inverse_cholesky

    def evaluate_whitened(z: Floats) -> tuple[float, Floats]:
        value, gradient = objective(x + step_norm * z @ inverse_cholesky)
        return value / step_norm**2, inverse_cholesky @ gradient / step_norm

    z = minimise(evaluate_whitened, 0 * x, tolerance, gradient_scale=step_norm)
    return x + step_norm * z @ inverse_cholesky
