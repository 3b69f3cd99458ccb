"""Fast paths that compute three mean losses directly from probabilities.

The generic path, which converts to scores first, takes 3 to 10 times as long. The tests that are
common to all losses check that both paths agree.
"""

import numpy as np

from cbc._support.compiling import kernel_in_place, kernel_summing, unsigned
from cbc._support.records import view_read_only
from cbc._support.types import Bools, Floats


def compute_mean_squared_error(
    is_positive: Bools, p: Floats, sample_weight: Floats | None
) -> float:
    """Return the Brier score of the probabilities ``p``."""
    return _average_squared_errors(is_positive, view_read_only(p), sample_weight)


def compute_mean_cost(
    is_positive: Bools,
    predicted_positive: Bools,
    sample_weight: Floats | None,
    false_positive_cost: Floats,
    false_negative_cost: Floats,
) -> float:
    """Return the weighted mean misclassification cost.

    Both cost arrays have shape (1,), or both (n_samples,). For constant costs, the two shapes give
    bitwise identical results.
    """
    costs = (
        view_read_only(np.ascontiguousarray(cost))
        for cost in (false_positive_cost, false_negative_cost)
    )
    return _average_costs(is_positive, predicted_positive, sample_weight, *costs)


@kernel_summing
def _average_squared_errors(is_positive: Bools, p: Floats, sample_weight: Floats | None) -> float:
    total_loss = total_weight = 0.0
    for i in range(len(p)):
        weight = 1.0 if sample_weight is None else sample_weight[i]
        total_loss += weight * (p[i] - (1.0 if is_positive[i] else 0.0)) ** 2
        total_weight += weight
    return total_loss / total_weight


@kernel_in_place
def _average_costs(
    is_positive: Bools,
    predicted_positive: Bools,
    sample_weight: Floats | None,
    false_positive_cost: Floats,
    false_negative_cost: Floats,
) -> float:
    total_cost, total_weight, cost_stride = 0.0, 0.0, unsigned(len(false_positive_cost) > 1)
    for i in range(len(predicted_positive)):
        weight, k = 1.0 if sample_weight is None else sample_weight[i], unsigned(i) * cost_stride
        is_false_positive, is_false_negative = (
            predicted_positive[i] > is_positive[i],
            predicted_positive[i] < is_positive[i],
        )
        total_cost += weight * (
            false_positive_cost[k] * is_false_positive + false_negative_cost[k] * is_false_negative
        )
        total_weight += weight
    return total_cost / total_weight


def compute_mean_log_loss(is_positive: Bools, p: Floats, sample_weight: Floats | None) -> float:
    """Return the mean negative log-likelihood of the labels under the probabilities ``p``."""
    buffer = np.subtract(p, ~is_positive)  # its absolute value is the likelihood
    with np.errstate(divide="ignore"):
        np.log(np.abs(buffer, out=buffer), out=buffer)
    return 0.0 - float(np.average(buffer, weights=sample_weight))
