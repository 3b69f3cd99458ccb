"""The beta family of proper scoring rules."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import betainc, betaincinv, betaln, expit, log_expit, xlog1py, xlogy, zeta

from cbc._support.parameters import check_number
from cbc._support.rounding import round_to_rational
from cbc._support.targets import validate_probabilities
from cbc._support.types import Floats
from cbc.losses import direct_means
from cbc.losses.base import ProperLoss
from cbc.losses.cost_range import Lognormal, validate_range

_MAX_LOG_VARIANCE = 100  # at this limit, the mean cost ratio is e^50 times the median


class BetaFamily(ProperLoss):
    """Proper scoring rules with the weight function :math:`w(c) = k\\,c^{a-1}(1-c)^{b-1}`."""

    @property
    def _weight_params(self) -> tuple[float, float, float]:
        """The shape parameters a and b, and the log scale factor, log k."""
        raise NotImplementedError

    def weight(self, c: ArrayLike) -> Floats:
        a, b, log_scale = self._weight_params
        c = validate_probabilities(c, "c")
        with np.errstate(over="ignore"):
            return np.exp(log_scale + xlogy(a - 1, c) + xlog1py(b - 1, -c))

    def score_weight(self, score: ArrayLike) -> Floats:
        a, b, log_scale = self._weight_params
        return np.exp(log_scale + a * log_expit(score) + b * log_expit(np.negative(score)))

    @property
    def threshold(self) -> float:
        return 0.5


@dataclass(frozen=True)
class BetaLoss(BetaFamily):
    r"""Beta-loss: integral (6) of the paper with the Beta(a, b) density as the weight function.

    .. math:: L_0(p) &= \frac{a}{a+b} F_{a+1,\,b}(p) \\
              L_1(p) &= \frac{b}{a+b} \bigl(1 - F_{a,\,b+1}(p)\bigr)

    :math:`F` is the cumulative distribution function of the beta distribution. The loss is the
    expected cost per sample if the two costs sum to 1 and are known at decision time. The
    threshold is :math:`a/(a+b)`.

    Parameters
    ----------
    a, b : float
        Positive shape parameters of the beta distribution.
    is_cost_ratio : bool, default=False
        Set by `from_cost_ratio`. It affects how the cost range is reported, not the loss.

    Examples
    --------
    >>> round(BetaLoss(2, 3)([0], [0.3]), 6)
    0.065232
    """

    a: float
    b: float
    is_cost_ratio: bool = field(default=False, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        self._validate_positive_params("a", "b")

    @classmethod
    def from_cost_ratio(cls, low: float, high: float, coverage: float = 0.9) -> BetaLoss:
        """Construct the loss from a range of cost ratios, for a known false positive cost.

        The range is the central ``coverage`` of a lognormal distribution, as in `CostRange`. The
        beta distribution matches its threshold and, on the logit scale, the variance of the log
        ratio. The loss approximates that of `CostRange`; the error grows with the width of the
        range. For a range of probability thresholds, use `from_thresholds`.

        Parameters
        ----------
        low, high : float
            Lower and upper bounds of the ratio of false negative to false positive cost.
        coverage : float, default=0.9
            Probability that the ratio is between ``low`` and ``high``, in (0, 1).

        Returns
        -------
        BetaLoss
            Loss with the matching shape parameters.

        Examples
        --------
        >>> loss = BetaLoss.from_cost_ratio(5, 20)
        >>> round(loss.a, 2), round(loss.b, 1), round(loss.threshold, 4)
        (6.6, 72.1, 0.0838)
        """
        check_number("low", low)
        check_number("high", high)
        _check_range_width(low, high, coverage)
        ratio = Lognormal.from_interval(*validate_range("The cost ratio", (low, high)), coverage)
        if ratio.log_variance > _MAX_LOG_VARIANCE:
            raise ValueError(
                f"coverage={coverage} is too small for low={low} and high={high}: the variance of "
                f"the log ratio must be at most {_MAX_LOG_VARIANCE}; got {ratio.log_variance:.3g}."
            )

        def compute_excess_variance(log_a: float) -> float:
            a = math.exp(log_a)
            return _compute_logit_variance(a, a * ratio.mean) - ratio.log_variance

        a = math.exp(brentq(compute_excess_variance, -100, 100))
        return cls(a, a * ratio.mean, is_cost_ratio=True)

    @classmethod
    def from_thresholds(cls, low: float, high: float, coverage: float = 0.9) -> BetaLoss:
        """Construct the loss from a range of probability thresholds.

        Parameters
        ----------
        low, high : float
            Lower and upper bounds of the decision threshold, with ``0 < low < high < 1``.
        coverage : float, default=0.9
            Central mass of the weight function between ``low`` and ``high``, in (0, 1).

        Returns
        -------
        BetaLoss
            Loss whose weight function has the quantiles ``low`` and ``high``.

        Examples
        --------
        >>> loss = BetaLoss.from_thresholds(0.05, 0.20)
        >>> round(loss.threshold, 4), [round(bound, 6) for bound in loss.cost_ratio_interval()]
        (0.1157, [4.0, 19.0])
        """
        check_number("low, a probability,", low, 0, 1)
        check_number("high, a probability above low,", high, low, 1)
        _check_range_width(
            low / (1 - low), high / (1 - high), coverage, original_bounds=(low, high)
        )
        tail_mass = (1 - coverage) / 2

        def solve_for_b(a: float) -> float:
            return math.exp(
                brentq(lambda log_b: betainc(a, np.exp(log_b), float(low)) - tail_mass, -60, 60)
            )

        def compute_excess_mass(log_a: float) -> float:
            a = np.exp(log_a)
            return betainc(a, solve_for_b(a), float(high)) - (1 - tail_mass)

        a = math.exp(brentq(compute_excess_mass, -12, 25))
        return cls(a, solve_for_b(a))

    def _compute_ratio_interval(self, coverage: float) -> tuple[float, float]:
        a, b = self.a, self.b
        if self.is_cost_ratio:
            variance = _compute_logit_variance(a, b)
            return Lognormal(math.log(b / a) - variance / 2, variance).get_interval(coverage)
        low, high = 1 / betaincinv(a, b, [(1 + coverage) / 2, (1 - coverage) / 2]) - 1
        return float(low), float(high)

    @property
    def mean_costs(self) -> tuple[float, float]:
        return self.a / (self.a + self.b), self.b / (self.a + self.b)

    @cached_property
    def threshold(self) -> float:
        return round_to_rational(float(self.a / (self.a + self.b)))

    @property
    def _weight_params(self) -> tuple[float, float, float]:
        return self.a, self.b, -betaln(self.a, self.b)

    def if_negative(self, score: Floats) -> Floats:
        return self.a / (self.a + self.b) * betainc(self.a + 1, self.b, expit(score))

    def if_positive(self, score: Floats) -> Floats:
        return self.b / (self.a + self.b) * betainc(self.b + 1, self.a, expit(-score))


def _compute_logit_variance(a: float, b: float) -> float:
    """Return the variance of logit(c) under Beta(a, b): trigamma(a) + trigamma(b)."""
    return float(zeta(2, a) + zeta(2, b))


def _check_range_width(
    low: float, high: float, coverage: float, original_bounds: tuple[float, float] | None = None
) -> None:
    """Raise ValueError unless the odds or cost ratio ``high`` exceeds ``low`` by at least 0.1%.

    The message shows ``original_bounds``, the caller's original arguments, if they are provided.
    """
    check_number("coverage", coverage, 0, 1)
    if high < 1.001 * low:
        raise ValueError(
            f"low must be less than high, by 0.1% or more; got {original_bounds or (low, high)}. "
            "For a known cost ratio, use CostLoss."
        )


@dataclass(frozen=True)
class BrierLoss(BetaFamily):
    """Squared error, equation (8): :math:`L_0 = p^2`, :math:`L_1 = (1-p)^2`, :math:`w = 2`.

    Examples
    --------
    >>> round(BrierLoss()([0, 1], [0.2, 0.6]), 6)
    0.1
    """

    _weight_params = (1.0, 1.0, np.log(2))

    def if_negative(self, score: Floats) -> Floats:
        return expit(score) ** 2

    _evaluate_probabilities = staticmethod(direct_means.compute_mean_squared_error)


@dataclass(frozen=True)
class LogLoss(BetaFamily):
    r"""Log-loss, equation (10): :math:`L_0 = -\log(1-p)`, :math:`L_1 = -\log p`.

    The weight function is :math:`w = 1/(c(1-c))`.

    Examples
    --------
    >>> round(LogLoss()([0, 1], [0.5, 0.5]), 6)
    0.693147
    """

    _weight_params = (0.0, 0.0, 0.0)

    def if_negative(self, score: Floats) -> Floats:
        return -log_expit(-score)

    _evaluate_probabilities = staticmethod(direct_means.compute_mean_log_loss)
