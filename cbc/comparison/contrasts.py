"""The cost differences that `compare` estimates, with simultaneous confidence intervals.

The intervals are Bonferroni-corrected: their error rates sum to `ERROR_RATE`.
"""

from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from cbc._support.types import Bools, Floats, Label
from cbc.comparison.held_out import TRIVIAL_RULE, Contrast, HeldOutSet, PseudoObservationPair
from cbc.comparison.intervals import ERROR_RATE, ZERO_INTERVAL, Interval
from cbc.losses import ProperLoss

# For a cost range, the proportion of the error rate that is allocated to each family of contrasts.
_FIXED_PROPORTION, _KNOWN_PROPORTION, _EVPI_PROPORTION, _SEGMENT_PROPORTION = 0.4, 0.4, 0.1, 0.1
_SEGMENT_COUNT = 5

type ModelPair = tuple[Label, Label]


class CostEstimates(NamedTuple):
    """Mean costs by model name, with the trivial rule last, and their pairwise differences."""

    costs: dict[Label, float]
    differences: dict[ModelPair, Interval]  # the first model's cost minus the second's

    def get_saving(self, name: Label) -> Interval:
        """Return the cost of the trivial rule minus that of the model ``name``."""
        return self.differences.get((name, TRIVIAL_RULE), ZERO_INTERVAL).negate()


def find_best_model(costs: dict[Label, float]) -> Label:
    """Return the name of the model with the minimum cost, excluding the trivial rule."""
    return min(list(costs)[:-1], key=costs.__getitem__)


def select_reported_pairs(costs: dict[Label, float]) -> list[ModelPair]:
    """Pair each model with the trivial rule, then the best model with each other model."""
    best_model = find_best_model(costs)
    pairs = (pair for pair in combinations(costs, 2) if best_model in pair or TRIVIAL_RULE in pair)
    return sorted(pairs, key=lambda pair: TRIVIAL_RULE not in pair)


class RangeEstimates(NamedTuple):
    """Estimates for a cost range, assuming that the costs are known by decision time."""

    known_costs: CostEstimates
    evpi: dict[Label, Interval]  # the expected value of perfect information, by model name
    ratio_edges: Floats  # the cost ratios that delimit the segments of the range
    segment_differences: list[dict[ModelPair, Interval]]


def estimate_fixed_costs(
    held_out: HeldOutSet,
    decisions: dict[Label, Bools],
    identical_pairs: list[ModelPair],
    *,
    is_range: bool,
) -> tuple[CostEstimates, dict[Label, Floats], bool]:
    """Estimate the cost of each model's ``decisions`` at a fixed threshold.

    Return the estimates, each model's cost per row, and whether an error-free model would cost
    significantly less than the trivial rule on these rows.
    """
    errors = {name: y_pred != held_out.is_positive for name, y_pred in decisions.items()}
    costs = {name: held_out.error_costs * is_error for name, is_error in errors.items()}
    pairs = list(combinations(costs, 2))
    error_rate = ERROR_RATE * (_FIXED_PROPORTION if is_range else 1) / len(pairs)

    def build_contrast(first_costs: Floats, second: Label) -> Contrast:
        (saving, weight), upper_observation = (
            trivial_extremes if second == TRIVIAL_RULE else model_extremes
        )
        return Contrast(
            first_costs, costs[second], ((-saving, weight), upper_observation), error_rate
        )

    # A model can cost less than the trivial rule only on rows that the rule misclassifies, and
    # more only on the other rows.
    trivial_extremes = [
        held_out.compute_pseudo_observation(mask)
        for mask in (errors[TRIVIAL_RULE], ~errors[TRIVIAL_RULE])
    ]
    model_extremes = [held_out.compute_pseudo_observation(np.True_)] * 2 if len(pairs) > 1 else []
    contrasts = [build_contrast(costs[first], second) for first, second in pairs]
    contrasts.append(build_contrast(np.zeros(len(held_out.weight)), TRIVIAL_RULE))
    *intervals, error_free_interval = held_out.estimate_contrasts(contrasts)
    differences = dict(zip(pairs, intervals)) | dict.fromkeys(identical_pairs, ZERO_INTERVAL)
    return (
        CostEstimates(_average_costs(held_out, costs), differences),
        costs,
        error_free_interval.high < 0,
    )


def estimate_range_costs(
    held_out: HeldOutSet,
    loss: ProperLoss,
    scale: float,
    losses: dict[Label, Floats],
    fixed_costs: dict[Label, Floats],
    prevalences: Floats,
    identical_pairs: list[ModelPair],
) -> RangeEstimates:
    """Estimate the costs over the range ``loss``, at which a row costs ``scale * losses``.

    ``fixed_costs`` are the costs per row at the fixed threshold, and ``prevalences`` the trivial
    rule's probabilities. Within a segment of the range, a row's cost is its loss clipped to the
    losses at the segment's edges, minus a constant that cancels in a paired difference.
    """
    costs = losses if scale == 1 else {name: scale * values for name, values in losses.items()}
    pairs = list(combinations(costs, 2))
    low, high = np.clip(loss.cost_ratio_interval(), 1e-100, 1e100)  # may underflow to 0
    edges = low * (high / low) ** (np.arange(_SEGMENT_COUNT + 1) / _SEGMENT_COUNT)
    # For each range of scores, compute the minimum and maximum cost per class.
    score_ranges = [(-np.inf, np.inf), logit([prevalences.min(), prevalences.max()])]
    score_ranges += [[logit(loss.threshold)] * 2, *pairwise(-np.log(edges))]
    cost_bounds = np.sort(scale * np.stack(loss.partial_at_score(score_ranges), axis=1))
    full_bounds, trivial_bounds, threshold_bounds, *segment_bounds = cost_bounds

    def build_contrasts(
        selected_pairs: list[ModelPair], bounds: Floats, proportion: float
    ) -> list[Contrast]:
        model_extremes, trivial_extremes = (
            _compute_pseudo_observations(held_out, bounds, second_bounds)
            for second_bounds in (bounds, trivial_bounds.clip(bounds[:, :1], bounds[:, 1:]))
        )
        error_rate = ERROR_RATE * proportion / len(pairs)
        return [
            Contrast(
                costs[first],
                costs[second],
                trivial_extremes if second == TRIVIAL_RULE else model_extremes,
                error_rate,
                bounds,
            )
            for first, second in selected_pairs
        ]

    # Perfect information changes a row's cost most when its probability is at the threshold.
    pseudo_observations = _compute_pseudo_observations(held_out, full_bounds, threshold_bounds)
    error_rate = ERROR_RATE * _EVPI_PROPORTION / len(costs)
    contrasts = [
        Contrast(fixed_costs[name], costs[name], pseudo_observations, error_rate) for name in costs
    ]
    contrasts += build_contrasts(pairs, full_bounds, _KNOWN_PROPORTION)
    mean_costs = _average_costs(held_out, costs)
    reported_pairs = [
        pair for pair in select_reported_pairs(mean_costs) if pair not in identical_pairs
    ]
    for bounds in segment_bounds:
        contrasts += build_contrasts(reported_pairs, bounds, _SEGMENT_PROPORTION / _SEGMENT_COUNT)

    # A single batch is faster. Each zip below consumes only as many intervals as it has keys.
    intervals = iter(held_out.estimate_contrasts(contrasts))
    evpi = dict(zip(costs, intervals))
    differences = dict(zip(pairs, intervals)) | dict.fromkeys(identical_pairs, ZERO_INTERVAL)
    segment_differences = [dict(zip(reported_pairs, intervals)) for _ in segment_bounds]
    return RangeEstimates(CostEstimates(mean_costs, differences), evpi, edges, segment_differences)


def _compute_pseudo_observations(
    held_out: HeldOutSet, first_bounds: Floats, second_bounds: Floats
) -> PseudoObservationPair:
    """Return the extreme pseudo-observations of ``first_bounds`` minus ``second_bounds``.

    Both bounds have shape (2, 2): per class, the minimum and the maximum cost.
    """
    lower_candidates, upper_candidates = (
        [
            (difference * weight, weight)
            for difference, weight in zip(class_differences, held_out.class_cluster_weights)
        ]
        for class_differences in (first_bounds - second_bounds[:, ::-1]).T.tolist()
    )
    return min(lower_candidates), max(upper_candidates)


def _average_costs(held_out: HeldOutSet, costs: dict[Label, Floats]) -> dict[Label, float]:
    return {name: held_out.compute_mean(row_costs) for name, row_costs in costs.items()}
