"""The paper's costs, and the test metrics of the simulation studies."""

import numpy as np

from cbc._support.types import Bools, Floats
from cbc.losses import BetaLoss, CostLoss, CostRange, ProperLoss
from cbc.losses.cost_range import convert_to_mean_costs

COSTS = CostLoss(false_positive=10, false_negative=100)
ZERO_ONE_LOSS = CostLoss(false_positive=1, false_negative=1)
BETA = BetaLoss(1, 10)


def validate_costs(
    costs: CostLoss | CostRange, beta: ProperLoss | None
) -> tuple[CostLoss, ProperLoss]:
    """Validate the ``costs`` and ``beta`` of a study, and return them with defaults resolved.

    A `CostRange` is replaced by its mean costs and becomes the default ``beta``. Otherwise
    ``beta`` defaults to the `BetaLoss` with the threshold of ``costs`` and min(a, b) = 1.
    """
    if not isinstance(costs, CostLoss | CostRange):
        raise ValueError(f"costs must be a CostLoss or a CostRange; got {costs!r}.")
    if not isinstance(beta, BetaLoss | CostRange | None):
        raise ValueError(f"beta must be a BetaLoss or a CostRange; got {beta!r}.")
    if isinstance(costs, CostRange):
        return convert_to_mean_costs(costs), beta or costs
    min_cost = min(costs.false_positive, costs.false_negative)
    return costs, beta or BetaLoss(costs.false_positive / min_cost, costs.false_negative / min_cost)


def normalize_costs(costs: CostLoss) -> dict[str, float]:
    """Return ``costs`` as keyword arguments, scaled so that ``false_positive`` is 1."""
    return {"false_positive": 1, "false_negative": costs.false_negative / costs.false_positive}


def make_evaluation_costs(costs: CostLoss) -> Floats:
    """Return the evaluation costs, of shape (3, 2): ``costs`` and two perturbations by ±10%."""
    return (
        np.array([(10, 10), (9, 11), (11, 9)]) * [costs.false_positive, costs.false_negative] / 10
    )


def format_cost_name(false_positive_cost: float, false_negative_cost: float) -> str:
    """Return the name of the metric for the given costs, such as ``cost_10_100``."""
    return f"cost_{false_positive_cost:.10g}_{false_negative_cost:.10g}"


def get_decision_metric_names(costs: CostLoss) -> list[str]:
    """Return the names of the metrics that `compute_decision_metrics` returns, in order."""
    return ["error", *(format_cost_name(*pair) for pair in make_evaluation_costs(costs))]


def compute_decision_metrics(
    costs: CostLoss, errors_at_half: Floats, errors_at_threshold: Floats
) -> Floats:
    """Return the error rate and the mean cost under each row of `make_evaluation_costs`.

    ``errors_at_half`` and ``errors_at_threshold`` contain the false positives and false negatives
    per test sample along axis 0, for the thresholds 0.5 and ``costs.threshold`` respectively.
    """
    return np.array(
        [errors_at_half.sum(axis=0), *make_evaluation_costs(costs) @ errors_at_threshold]
    )


def count_errors(
    predicted_positive: Bools, negative_weight: Floats, positive_weight: Floats
) -> Floats:
    """Return the false positive and false negative weight of each group, of shape (2, n_groups)."""
    return np.array([negative_weight * predicted_positive, positive_weight * ~predicted_positive])
