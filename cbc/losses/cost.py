"""Known costs: generalised 0-1 loss, and costs expressed as altered priors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from cbc._support.parameters import check_number
from cbc._support.rounding import round_to_rational
from cbc._support.targets import validate_probabilities
from cbc._support.types import Bools, Floats
from cbc.losses import direct_means
from cbc.losses.base import ProperLoss


@dataclass(frozen=True, kw_only=True)
class KnownCosts(ProperLoss):
    """Base class of losses with two fixed misclassification costs.

    The costs are keyword-only, because swapping them would silently give the wrong threshold.
    """

    false_positive: float
    false_negative: float

    def __post_init__(self) -> None:
        self._validate_positive_params("false_positive", "false_negative")

    @cached_property
    def threshold(self) -> float:
        return round_to_rational(
            float(self.false_positive / (self.false_positive + self.false_negative))
        )


@dataclass(frozen=True, kw_only=True)
class CostLoss(KnownCosts):
    r"""Generalised 0-1 loss for exactly known costs, equations (3) and (4), in cost units.

    .. math:: L_0(p) &= c_{01}\,[p > c] \\ L_1(p) &= c_{10}\,[p \le c] \\
              c &= c_{01} / (c_{01} + c_{10})

    Parameters
    ----------
    false_positive, false_negative : float
        Cost :math:`c_{01}` of a false positive and cost :math:`c_{10}` of a false negative. Both
        must be positive.

    Examples
    --------
    >>> CostLoss(false_positive=10, false_negative=100)([0, 1], [0.2, 0.05])
    55.0
    """

    has_gradient = False
    response_methods = ("predict",)

    def weight(self, c: ArrayLike) -> Floats:
        """Return a point mass: infinite at the threshold and 0 elsewhere."""
        return np.where(validate_probabilities(c, "c") == self.threshold, np.inf, 0.0)[()]

    def _evaluate_probabilities(
        self, is_positive: Bools, p: Floats, sample_weight: Floats | None
    ) -> float:
        return direct_means.compute_mean_cost(
            is_positive,
            p > self.threshold,
            sample_weight,
            np.array([self.false_positive], float),
            np.array([self.false_negative], float),
        )

    def _apply_link(self, p: ArrayLike) -> Floats:
        # Threshold p directly: logit can map two adjacent floats to the same value.
        return (validate_probabilities(p) > self.threshold) * 2000.0 - 1000.0

    def if_negative(self, score: Floats) -> Floats:
        return float(self.false_positive) * (score > logit(self.threshold))

    def if_positive(self, score: Floats) -> Floats:
        return float(self.false_negative) * (score <= logit(self.threshold))


@dataclass(frozen=True)
class AlteredPriorsLoss(KnownCosts):
    r"""Proper scoring rule with each class weighted by its cost, as in CART's altered priors.

    .. math:: L_0(p) &= c_{01} \tilde L_0(q) \\ L_1(p) &= c_{10} \tilde L_1(q) \\
              q &= \frac{c_{10}\,p}{c_{10}\,p + c_{01}(1-p)}

    Parameters
    ----------
    loss : ProperLoss
        Base loss, with the partial losses :math:`\tilde L_0` and :math:`\tilde L_1`.
    false_positive, false_negative : float
        Cost :math:`c_{01}` of a false positive and cost :math:`c_{10}` of a false negative. Both
        must be positive.

    Examples
    --------
    >>> from cbc import BrierLoss
    >>> gini = AlteredPriorsLoss(BrierLoss(), false_positive=1, false_negative=10)
    >>> round(float(gini.impurity(0.5)), 6)
    0.454545
    """

    loss: ProperLoss

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.loss, ProperLoss):
            raise ValueError(
                f"loss must be a proper rule for its priors to be altered; got {self.loss!r}."
            )

    @property
    def has_gradient(self) -> bool:  # type: ignore[override]
        return self.loss.has_gradient

    @cached_property
    def threshold(self) -> float:
        odds_ratio = self.false_positive / self.false_negative
        return round_to_rational(float(expit(logit(self.loss.threshold) + np.log(odds_ratio))))

    def _shift_score(self, score: Floats) -> Floats:
        # Map self.threshold exactly to self.loss.threshold, so that rounding preserves ties.
        return score - logit(self.threshold) + logit(self.loss.threshold)

    def weight(self, c: ArrayLike) -> Floats:
        c = validate_probabilities(c, "c")
        normalizer = self.false_negative * c + self.false_positive * (1 - c)
        cost_product = self.false_positive * self.false_negative
        return (
            cost_product**2 / normalizer**3 * self.loss.weight(self.false_negative * c / normalizer)
        )

    def score_weight(self, score: ArrayLike) -> Floats:
        normalizer = self.false_negative * expit(score) + self.false_positive * expit(
            np.negative(score)
        )
        cost_product = self.false_positive * self.false_negative
        return (
            cost_product / normalizer * self.loss.score_weight(self._shift_score(np.asarray(score)))
        )

    def if_negative(self, score: Floats) -> Floats:
        return self.false_positive * self.loss.if_negative(self._shift_score(score))

    def if_positive(self, score: Floats) -> Floats:
        return self.false_negative * self.loss.if_positive(self._shift_score(score))


def adjust_prevalence(p: ArrayLike, *, trained: float, deployed: float) -> Floats:
    """Adjust probabilities for a change in the prevalence of the positive class, by Bayes' rule.

    Parameters
    ----------
    p : float or array-like
        Predicted probabilities of the positive class.
    trained : float
        Prevalence in the training data, in (0, 1).
    deployed : float
        Prevalence in the target population, in (0, 1).

    Returns
    -------
    ndarray of the same shape as ``p``
        Probabilities in the target population.

    Examples
    --------
    >>> round(float(adjust_prevalence(0.5, trained=0.3, deployed=0.05)), 6)
    0.109375
    """
    check_number("trained", trained, 0, 1)
    check_number("deployed", deployed, 0, 1)
    return expit(logit(validate_probabilities(p)) + logit(deployed) - logit(trained))
