"""Instance-dependent misclassification costs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cbc._support.rounding import round_tied_thresholds
from cbc._support.targets import (
    check_aligned,
    check_consistent_rows,
    validate_non_negative,
    validate_numbers,
    validate_targets,
)
from cbc._support.types import Bools, Floats, Label, TableLike
from cbc.losses.direct_means import compute_mean_cost

_LEAKAGE_P_VALUE = 1e-6


@dataclass(frozen=True, kw_only=True, eq=False)
class CaseCosts:
    r"""Instance-dependent costs, such as each customer's value, for prediction and evaluation.

    Sample :math:`i` is predicted positive if :math:`p_i > c_{01,i} / (c_{01,i} + c_{10,i})`. Pass
    these costs to ``predict`` or `compare`; they cannot be used as a loss in ``fit``. Both costs
    must be known before the outcome is observed. In contrast, a `CostRange` describes uncertain
    costs that are the same for all samples.

    Parameters
    ----------
    false_positive : float or array-like of shape (n_samples,)
        The non-negative cost of a false positive, for all samples or for each.
    false_negative : float or array-like of shape (n_samples,)
        The non-negative cost of a false negative, for all samples or for each.

    Examples
    --------
    >>> costs = CaseCosts(false_positive=50, false_negative=[200, 950])
    >>> costs.threshold
    array([0.2 , 0.05])
    >>> costs([1, 0], [0.1, 0.1])
    125.0
    """

    false_positive: ArrayLike
    false_negative: ArrayLike

    def __post_init__(self) -> None:
        self.broadcast_costs()

    @property
    def _per_sample_costs(self) -> dict[str, ArrayLike]:
        return {name: costs for name, costs in vars(self).items() if np.ndim(costs)}

    def broadcast_costs(
        self, row_count: int | None = None, **aligned_arrays: TableLike | None
    ) -> tuple[Floats, Floats]:
        """Return the false positive and false negative costs, each of shape (n_samples,).

        Raise ``ValueError`` unless their lengths match ``row_count``, and their lengths and pandas
        indexes match those of the ``aligned_arrays``.
        """
        check_consistent_rows(row_count, **aligned_arrays, **self._per_sample_costs)
        for name, costs in self._per_sample_costs.items():
            check_aligned(name, costs, **aligned_arrays)
        false_positive_cost, false_negative_cost = (
            validate_non_negative(name, np.atleast_1d(costs)) for name, costs in vars(self).items()
        )
        broadcast_length = row_count or max(len(false_positive_cost), len(false_negative_cost))
        return (
            np.broadcast_to(false_positive_cost, broadcast_length),
            np.broadcast_to(false_negative_cost, broadcast_length),
        )

    @property
    def threshold(self) -> Floats:
        """The decision thresholds, as an ndarray of shape (n_samples,).

        If both costs of a sample are 0, its threshold is 1, so it is never predicted positive.
        """
        return compute_thresholds(*self.broadcast_costs())

    def __call__(
        self,
        y: ArrayLike,
        p: ArrayLike,
        sample_weight: ArrayLike | None = None,
        pos_label: Label | None = None,
    ) -> float:
        """Compute the mean cost of classifying each sample at its own threshold.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            The true labels.
        p : array-like of shape (n_samples,)
            The predicted probabilities of the positive class.
        sample_weight : array-like of shape (n_samples,), default=None
            The sample weights. None means equal weights.
        pos_label : int, float, bool or str, default=None
            The label of the positive class. Required unless the labels are 0/1, -1/1 or boolean.

        Returns
        -------
        cost : float
            The weighted mean cost per sample.
        """
        targets = validate_targets(y, pos_label, sample_weight, prediction=p)
        costs = self.broadcast_costs(len(targets.positive), y=y, p=p, sample_weight=sample_weight)
        p, threshold = validate_numbers("p", p, probabilities=True), compute_thresholds(*costs)
        check_no_label_leakage(threshold, targets.positive)
        weight = None if sample_weight is None else targets.weight
        return compute_mean_cost(
            targets.positive, p > round_tied_thresholds(p, threshold), weight, *costs
        )


def check_no_label_leakage(threshold: Floats, positive: Bools) -> None:
    """Raise ``ValueError`` if ``threshold`` separates the classes, by a permutation test."""
    if positive.all() or not positive.any():
        return
    boundary = threshold.compress(~positive).min()
    if threshold.compress(positive).max() > boundary:
        return
    below_count, above_count = map(np.count_nonzero, (threshold < boundary, threshold > boundary))
    # The p-value is the probability that permuted labels are positive in all rows below the
    # boundary, and negative in all rows above it.
    row_count, positive_count = len(positive), np.count_nonzero(positive)
    log_p_value = _compute_log_binomial(
        row_count - below_count - above_count, positive_count - below_count
    ) - _compute_log_binomial(row_count, positive_count)
    if below_count and log_p_value < math.log(_LEAKAGE_P_VALUE):
        raise ValueError(
            "The costs reveal the outcome: no positive sample has a higher threshold than any "
            "negative sample. For every row, false_negative must be the cost if the row were "
            "positive, and false_positive the cost if it were negative."
        )


def _compute_log_binomial(n: int | np.integer, k: int | np.integer) -> float:
    """Return the logarithm of the binomial coefficient, ``n`` choose ``k``."""
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def compute_thresholds(false_positive_cost: Floats, false_negative_cost: Floats) -> Floats:
    """Return the Bayes threshold of equation (4) for each pair of costs, or 1 if both are 0."""
    total_cost = false_positive_cost + false_negative_cost
    return np.divide(
        false_positive_cost, total_cost, out=np.ones_like(total_cost), where=total_cost > 0
    )
