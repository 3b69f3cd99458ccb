"""Uncertain costs given as ranges: the paper's weight function ν(c) for lognormal costs."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit, ndtr, ndtri

from cbc._support.parameters import check_number
from cbc._support.rounding import round_to_rational
from cbc._support.targets import validate_probabilities
from cbc._support.types import Floats
from cbc.losses.base import ProperLoss
from cbc.losses.cost import CostLoss

_MAX_RANGE_FACTOR = 1e9


class Lognormal(NamedTuple):
    """Lognormal distribution, parametrised by the mean and variance of the logarithm."""

    log_mean: float
    log_variance: float

    @classmethod
    def from_interval(cls, low: float, high: float, coverage: float = 0.9) -> Lognormal:
        """Return the distribution whose central ``coverage`` interval is ``(low, high)``."""
        half_width = math.log(high / low) / 2
        return cls(math.log(low) + half_width, float(half_width / ndtri(0.5 + coverage / 2)) ** 2)

    @property
    def mean(self) -> float:
        return math.exp(self.log_mean + self.log_variance / 2)

    def get_interval(self, coverage: float) -> tuple[float, float]:
        """Return the central interval with probability ``coverage``; inverts `from_interval`."""
        half_width = ndtri(0.5 + coverage / 2) * math.sqrt(self.log_variance)
        return math.exp(self.log_mean - half_width), math.exp(self.log_mean + half_width)


def validate_range(name: str, cost: Any) -> tuple[float, float]:
    """Return the bounds of ``cost``, which must be a positive number or a pair ``(low, high)``."""
    shape = np.shape(np.asarray(cost, dtype=object))
    if shape not in ((), (2,)):
        raise ValueError(
            f"{name} must be a number or a pair (low, high); got {cost!r:.60}. "
            "For per-sample costs, use CaseCosts."
        )
    low, high = cost if shape else (cost, cost)
    for bound in (low, high):
        check_number(f"Each bound of {name}={cost!r}" if shape else name, bound)
    if not low <= high <= _MAX_RANGE_FACTOR * float(low):
        raise ValueError(
            f"{name} must be (low, high) with low <= high <= {_MAX_RANGE_FACTOR:g} * low; "
            f"got {cost!r}."
        )
    return float(low), float(high)


@dataclass(frozen=True, kw_only=True)
class CostRange(ProperLoss):
    r"""Loss for uncertain costs, given as ranges in one currency and common to all samples.

    Each range is the central 90% interval of a lognormal distribution, and the two costs are
    independent. ``threshold`` is the optimal fixed threshold, :math:`E_0 / (E_0 + E_1)`. The loss
    is the expected cost per sample if the costs are known at decision time:

    .. math:: L_0(f) &= E_0\,\Phi\bigl((f - m_0 + m_1 - s_0^2) / s\bigr) \\
              L_1(f) &= E_1\,\Phi\bigl((m_0 - m_1 - s_1^2 - f) / s\bigr)

    Here :math:`f` is the predicted log-odds, and :math:`s^2 = s_0^2 + s_1^2`. Each cost has mean
    :math:`E`; its logarithm has mean :math:`m` and standard deviation :math:`s`.

    Parameters
    ----------
    false_positive, false_negative : float or (low, high)
        Cost of a false positive and of a false negative. ``high`` must be at most 1e9 times
        ``low``. If both costs are exact, the constructor returns a `CostLoss`.

    Examples
    --------
    >>> costs = CostRange(false_positive=30, false_negative=(150, 600))
    >>> round(costs.threshold, 4), [round(cost) for cost in costs.mean_costs]
    (0.0838, [30, 328])
    """

    false_positive: float | tuple[float, float]
    false_negative: float | tuple[float, float]

    def __new__(cls, *args: object, **costs: object) -> Any:
        ranges = {name: validate_range(name, cost) for name, cost in costs.items()}
        if len(ranges) == 2 and all(low == high for low, high in ranges.values()):
            return CostLoss(*args, **{name: low for name, (low, _) in ranges.items()})
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name in ("false_positive", "false_negative"):
            low, high = validate_range(name, getattr(self, name))
            object.__setattr__(self, name, low if low == high else (low, high))

    @cached_property
    def _cost_distributions(self) -> list[Lognormal]:
        """Distribution of the misclassification cost of each class, indexed by class label."""
        return [
            Lognormal.from_interval(np.min(cost), np.max(cost))
            for cost in (self.false_positive, self.false_negative)
        ]

    @cached_property
    def _ratio_distribution(self) -> Lognormal:
        """Distribution of the ratio of false negative to false positive cost."""
        false_positive, false_negative = self._cost_distributions
        return Lognormal(
            false_negative.log_mean - false_positive.log_mean,
            false_positive.log_variance + false_negative.log_variance,
        )

    @cached_property
    def mean_costs(self) -> tuple[float, float]:
        """Expected false positive and false negative costs."""
        false_positive_cost, false_negative_cost = (
            distribution.mean if isinstance(cost, tuple) else cost
            for cost, distribution in zip(
                (self.false_positive, self.false_negative), self._cost_distributions
            )
        )
        return false_positive_cost, false_negative_cost

    @cached_property
    def threshold(self) -> float:
        false_positive_cost, _ = self.mean_costs
        return round_to_rational(false_positive_cost / sum(self.mean_costs))

    def _compute_ratio_interval(self, coverage: float) -> tuple[float, float]:
        return self._ratio_distribution.get_interval(coverage)

    def estimate_false_positive_cost(self, cost_ratio: Floats) -> Floats:
        """Return the expected false positive cost, conditional on each ``cost_ratio``."""
        (cost, _), ratio = self._cost_distributions, self._ratio_distribution
        slope = cost.log_variance / ratio.log_variance
        log_mean = cost.log_mean - slope * (np.log(cost_ratio) - ratio.log_mean)
        return np.exp(log_mean + (1 - slope) * cost.log_variance / 2)

    def _standardize_score(self, score: ArrayLike, label: int) -> Floats:
        """Return the argument of Φ in the partial loss of class ``label``."""
        cost, ratio = self._cost_distributions[label], self._ratio_distribution
        margin = (1 - 2 * label) * np.add(score, ratio.log_mean)
        return (margin - cost.log_variance) / math.sqrt(ratio.log_variance)

    def if_negative(self, score: Floats) -> Floats:
        false_positive_cost, _ = self.mean_costs
        return false_positive_cost * ndtr(self._standardize_score(score, 0))

    def if_positive(self, score: Floats) -> Floats:
        _, false_negative_cost = self.mean_costs
        return false_negative_cost * ndtr(self._standardize_score(score, 1))

    def score_weight(self, score: ArrayLike) -> Floats:
        negative_term, positive_term = (
            mean_cost * np.exp(-(self._standardize_score(score, label) ** 2) / 2)
            for label, mean_cost in enumerate(self.mean_costs)
        )
        return (negative_term + positive_term) / math.sqrt(
            2 * math.pi * self._ratio_distribution.log_variance
        )

    def weight(self, c: ArrayLike) -> Floats:
        c = validate_probabilities(c, "c")
        return self.score_weight(logit(c)) / np.where((c > 0) & (c < 1), c * (1 - c), 1)


def convert_to_mean_costs[T](costs: CostRange | T) -> CostLoss | T:
    """Convert a `CostRange` to the `CostLoss` of its mean costs; return other values unchanged.

    The result gives the expected cost of any fixed threshold.
    """
    if not isinstance(costs, CostRange):
        return costs
    false_positive_cost, false_negative_cost = costs.mean_costs
    return CostLoss(false_positive=false_positive_cost, false_negative=false_negative_cost)
