"""The held-out rows, and paired confidence intervals for differences in their mean cost."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cbc._support.compiling import kernel_in_place, unsigned
from cbc._support.types import Bools, Floats, Ints
from cbc.comparison.intervals import (
    POWER_SUM_COUNT,
    Interval,
    compute_interval,
    compute_size_biased_mean,
    sum_powers,
)

TRIVIAL_RULE = "trivial rule"
_NO_CLIP_BOUNDS = np.array([[-np.inf, np.inf]] * 2)

# The (cost difference, weight) of the pseudo-observation for the lower and for the upper bound.
type PseudoObservationPair = tuple[tuple[float, float], tuple[float, float]]


class Contrast(NamedTuple):
    """The weighted mean of ``first_costs - second_costs``, which have one value per row."""

    first_costs: Floats
    second_costs: Floats
    pseudo_observations: PseudoObservationPair
    error_rate: float
    clip_bounds: Floats = _NO_CLIP_BOUNDS  # per class, the minimum and maximum of both costs


@dataclass(frozen=True)
class HeldOutSet:
    """The concatenated test folds: a case has one row for each fold that holds it out."""

    is_positive: Bools
    weight: Floats
    cluster_id: Ints  # identifies the case's group, or the case itself if it has none
    false_positive_cost: Floats  # for a cost range, both costs are means
    false_negative_cost: Floats
    is_grouped: bool  # whether any cluster has several cases

    @cached_property
    def sample_weight(self) -> Floats | None:
        """The weights, or None if they are uniform, since unweighted metrics are faster."""
        return None if np.ptp(self.weight) == 0 else self.weight

    @cached_property
    def class_cluster_weights(self) -> list[float]:
        """The size-biased mean of each class's weight per cluster, with the negatives first."""
        return [
            compute_size_biased_mean(self.sum_by_cluster(self.is_positive == label))
            for label in (False, True)
        ]

    @cached_property
    def error_costs(self) -> Floats:
        """The misclassification cost of each row."""
        return np.where(self.is_positive, self.false_negative_cost, self.false_positive_cost)

    def sum_by_cluster(self, values: float | Floats | Bools) -> Floats:
        """Return the weighted sum of ``values`` in each cluster."""
        return np.asarray(np.bincount(self.cluster_id, self.weight * values), dtype=np.float64)

    def compute_mean(self, values: Floats | Bools) -> float:
        """Return the weighted mean of ``values``, which has one entry per row."""
        return float(np.einsum("i,i", self.weight, values) / self.weight.sum())

    def compute_pseudo_observation(self, row_mask: Bools | np.bool_) -> tuple[float, float]:
        """Return the error cost and weight of a cluster of misclassified rows in ``row_mask``.

        Both are size-biased means over clusters, for the class whose cost is larger.
        """
        cost, weight = max(
            [
                compute_size_biased_mean(self.sum_by_cluster(values))
                for values in (self.error_costs * class_mask, class_mask)
            ]
            for class_mask in (row_mask & ~self.is_positive, row_mask & self.is_positive)
        )
        return cost, weight

    def estimate_contrasts(self, contrasts: list[Contrast]) -> list[Interval]:
        """Return the paired confidence interval of each contrast."""
        cluster_weights, differences = self._cluster_weights, np.empty(len(self.cluster_id))
        totals = np.empty(len(cluster_weights)) if self.has_multirow_clusters else differences
        power_sums, counts = np.empty((len(contrasts), POWER_SUM_COUNT)), np.ones(len(totals))
        for out, contrast in zip(power_sums, contrasts):
            _subtract_clipped(
                self.is_positive,
                self.weight,
                contrast.first_costs,
                contrast.second_costs,
                contrast.clip_bounds,
                differences,
            )
            if self.has_multirow_clusters:
                _sum_by_cluster(self.cluster_id, differences, totals)
            sum_powers(totals, cluster_weights, counts, out)
        lower, upper = np.transpose(
            [contrast.pseudo_observations for contrast in contrasts], (1, 2, 0)
        )
        error_rate = np.array([contrast.error_rate for contrast in contrasts])
        intervals = compute_interval(power_sums, lower, upper, error_rate)
        return list(map(Interval._make, intervals.T.tolist()))

    @cached_property
    def has_multirow_clusters(self) -> bool:
        """Whether any cluster has several rows."""
        return bool(np.bincount(self.cluster_id).max() > 1)

    @cached_property
    def _cluster_weights(self) -> Floats:
        return self.sum_by_cluster(1) if self.has_multirow_clusters else self.weight


@kernel_in_place
def _subtract_clipped(
    is_positive: Bools, weight: Floats, first: Floats, second: Floats, bounds: Floats, out: Floats
) -> None:
    """Write ``weight * (first - second)`` into ``out``, clipping both to the class's ``bounds``."""
    low_0, high_0, low_1, high_1 = bounds[0, 0], bounds[0, 1], bounds[1, 0], bounds[1, 1]
    for i in range(len(out)):
        low, high = low_1 if is_positive[i] else low_0, high_1 if is_positive[i] else high_0
        out[i] = weight[i] * (min(max(first[i], low), high) - min(max(second[i], low), high))


@kernel_in_place
def _sum_by_cluster(cluster_id: Ints, values: Floats, out: Floats) -> None:
    """Compute ``np.bincount`` in ``out``, without allocating or scanning for the maximum index."""
    for k in range(len(out)):
        out[k] = 0.0
    for i in range(len(cluster_id)):
        out[unsigned(cluster_id[i])] += values[i]
