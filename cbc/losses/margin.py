"""Losses defined as functions of the margin, ``(2 * y - 1) * score``."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from cbc._support.types import Floats
from cbc.losses.base import Loss
from cbc.losses.beta import BetaFamily
from cbc.losses.cost import KnownCosts


class _BaseExponentialLoss(BetaFamily):
    """Base class of the losses exp(-(y - c) g), with threshold c and g = score - logit(c)."""

    @property
    def _weight_params(self) -> tuple[float, float, float]:
        c = self.threshold
        return c - 1, -c, np.log(c) - c * logit(c)

    def if_negative(self, score: Floats) -> Floats:
        return np.exp(self.threshold * (score - logit(self.threshold)))

    def if_positive(self, score: Floats) -> Floats:
        return np.exp((self.threshold - 1) * (score - logit(self.threshold)))


@dataclass(frozen=True)
class ExponentialLoss(_BaseExponentialLoss):
    r"""AdaBoost's loss, equation (11), with :math:`w = \tfrac12 (c(1-c))^{-3/2}`.

    .. math:: L_0(p) = \sqrt{p/(1-p)}, \qquad L_1(p) = \sqrt{(1-p)/p}

    Examples
    --------
    >>> round(ExponentialLoss()([0], [0.8]), 6)
    2.0
    """


@dataclass(frozen=True, kw_only=True)
class CostExponentialLoss(KnownCosts, _BaseExponentialLoss):
    r"""The cost-adjusted exponential loss of section 3.2.3, with costs scaled to sum to 1.

    .. math:: L_y = \exp\bigl(-(y - c)\,g\bigr), \qquad
              g = \operatorname{logit} p - \operatorname{logit} c

    Here :math:`c` is the threshold. With this link function, the loss is a proper scoring rule.

    Parameters
    ----------
    false_positive, false_negative : float
        Cost of a false positive and of a false negative. Both must be positive.

    Examples
    --------
    >>> round(CostExponentialLoss(false_positive=1, false_negative=10)([1], [1 / 11]), 6)
    1.0
    """


@dataclass(frozen=True)
class HingeLoss(Loss):
    r"""Hinge loss, as used by support vector machines.

    .. math:: L_y = \max\bigl(0,\ 1 - (2y-1) f\bigr), \qquad f = \operatorname{logit} p

    Its minimiser is the sign of the log-odds, so a model fitted with it does not estimate
    probabilities.

    Examples
    --------
    >>> HingeLoss().of_scores([0, 1], [-2.0, 0.5])
    0.25
    """

    response_methods = ("decision_function",)

    def gradient(self, score: ArrayLike) -> tuple[Floats, Floats]:
        return 1.0 * np.greater(score, -1), -1.0 * np.less(score, 1)

    def if_negative(self, score: Floats) -> Floats:
        return np.maximum(0, 1 + score)
