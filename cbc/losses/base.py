"""Base classes for losses and for proper scoring rules."""

import math
from functools import lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import expit, logit

from cbc._support.parameters import check_number
from cbc._support.rounding import round_to_rational
from cbc._support.targets import ScoredTargets, validate_probabilities, validate_scores
from cbc._support.types import Bools, Floats, Ints, Label
from cbc.losses import interpolation
from cbc.losses.criteria import Criterion, MeanLoss
from cbc.losses.pseudo_residuals import GradientResiduals, NewtonResiduals, PseudoResiduals
from cbc.losses.scorer import Scorer


class Loss:
    """Base class of losses for binary classification.

    Instances are immutable. Scores are on the logit scale.
    """

    has_gradient: ClassVar[bool] = True
    is_proper: ClassVar[bool] = False  # whether minimising the loss estimates probabilities
    is_pointwise: ClassVar[bool] = True  # whether the loss is a mean of per-sample losses
    #: Names of the estimator methods whose output `scorer` accepts, in order of preference.
    response_methods: ClassVar[tuple[str, ...]] = ("predict_proba",)

    def __call__(
        self,
        y: ArrayLike,
        p: ArrayLike,
        sample_weight: ArrayLike | None = None,
        pos_label: Label = None,
    ) -> float:
        """Compute the mean loss of predicted probabilities.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            True labels.
        p : array-like of shape (n_samples,)
            Predicted probabilities of the positive class.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative sample weights. By default, all samples have equal weight.
        pos_label : int, str or bool, optional
            Positive label. Required unless the labels are in {0, 1} or {-1, 1}, where it is 1.

        Returns
        -------
        float
            Weighted mean loss.
        """
        targets = validate_scores(y, p, sample_weight, pos_label, self.is_pointwise)
        return self._evaluate_probabilities(targets.positive, targets.score, targets.weight)

    def _evaluate_probabilities(
        self, is_positive: Bools, p: Floats, sample_weight: Floats | None
    ) -> float:
        return self._evaluate_scores(ScoredTargets(is_positive, self._apply_link(p), sample_weight))

    def of_scores(
        self,
        y: ArrayLike,
        score: ArrayLike,
        sample_weight: ArrayLike | None = None,
        pos_label: Label = None,
    ) -> float:
        """Compute the mean loss of scores.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            True labels.
        score : array-like of shape (n_samples,)
            Scores of the positive class, such as the output of ``decision_function``.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative sample weights. By default, all samples have equal weight.
        pos_label : int, str or bool, optional
            Positive label. Required unless the labels are in {0, 1} or {-1, 1}, where it is 1.

        Returns
        -------
        float
            Weighted mean loss.
        """
        return self._evaluate_scores(validate_scores(y, score, sample_weight, pos_label))

    def _evaluate_scores(self, targets: ScoredTargets) -> float:
        """Return `compute_mean_loss`, or raise ValueError if it is NaN."""
        if math.isnan(mean_loss := self.compute_mean_loss(targets)):
            raise ValueError(
                f"{self!r}, like the AUC, is undefined: y has only one class; expected two."
            )
        return mean_loss

    def compute_mean_loss(self, targets: ScoredTargets) -> float:
        """Return the weighted mean loss of validated ``targets``, whose scores are logits."""
        losses = np.empty(len(targets.score))
        negative_rows, positive_rows = map(np.flatnonzero, (~targets.positive, targets.positive))
        with np.errstate(over="ignore"):
            losses[negative_rows] = self.if_negative(targets.score[negative_rows])
            losses[positive_rows] = self.if_positive(targets.score[positive_rows])
        return float(np.average(losses, weights=targets.weight))

    def partial(self, p: ArrayLike) -> tuple[Floats, Floats]:
        """Compute the partial losses :math:`(L_0, L_1)` of predicted probabilities.

        Parameters
        ----------
        p : float or array-like
            Predicted probabilities of the positive class.

        Returns
        -------
        if_negative, if_positive : ndarray of the same shape as ``p``
            Loss if the true class is negative, and if it is positive.
        """
        return self.partial_at_score(self._apply_link(p))

    def partial_at_score(self, score: ArrayLike) -> tuple[Floats, Floats]:
        """Compute the partial losses :math:`(L_0, L_1)` of scores.

        Unlike `partial`, this is accurate where the probability would round to 1.

        Parameters
        ----------
        score : float or array-like
            Scores, ``logit(p)``.

        Returns
        -------
        if_negative, if_positive : ndarray of the same shape as ``score``
            Loss if the true class is negative, and if it is positive.
        """
        score = np.asarray(score, dtype=np.float64)
        with np.errstate(over="ignore"):
            return self.if_negative(score), self.if_positive(score)

    def gradient(self, score: ArrayLike) -> tuple[Floats, Floats]:
        """Compute the derivatives of the partial losses with respect to the score.

        Parameters
        ----------
        score : float or array-like
            Scores, ``logit(p)``.

        Returns
        -------
        if_negative, if_positive : ndarray of the same shape as ``score``
            Derivatives of :math:`L_0` and :math:`L_1`.
        """
        raise ValueError(f"{self!r} has no gradient for a single sample.")

    def weight(self, c: ArrayLike) -> Floats:
        """Evaluate the weight function :math:`w(c)` of integral (6).

        Parameters
        ----------
        c : float or array-like
            Cost proportions in [0, 1].

        Returns
        -------
        ndarray of the same shape as ``c``
            Weight of each cost proportion.
        """
        raise ValueError(f"{self!r} is not a proper scoring rule with a fixed weight function.")

    def impurity(self, p: ArrayLike) -> Floats:
        """Compute the minimum expected loss :math:`H(p) = (1-p) L_0(p) + p L_1(p)`, equation (5).

        Parameters
        ----------
        p : float or array-like
            Probabilities of the positive class.

        Returns
        -------
        ndarray of the same shape as ``p``
            Impurity at each probability.
        """
        raise ValueError(f"{self!r} is not a proper scoring rule, so it has no impurity.")

    @property
    def threshold(self) -> float:
        """Decision threshold: a probability strictly above it predicts the positive class."""
        return 0.5

    def scorer(self, pos_label: Label = None) -> Scorer:
        """Make a scorer for scikit-learn's ``scoring`` parameter.

        Parameters
        ----------
        pos_label : int, str or bool, optional
            Label of the positive class. By default, that of the estimator being scored.

        Returns
        -------
        callable
            ``scorer(estimator, X, y)``, which returns the negated mean loss. The scorer of a
            `CostLoss` evaluates the output of ``predict``.
        """
        return Scorer(self, pos_label)

    def if_negative(self, score: Floats) -> Floats:
        """Compute the partial loss :math:`L_0`. Subclasses override this method.

        Parameters
        ----------
        score : ndarray
            Scores, ``logit(p)``.

        Returns
        -------
        ndarray of the same shape as ``score``
            Loss if the true class is negative.
        """
        raise ValueError(f"{self!r} has no loss for a single case: if_negative is not defined.")

    def if_positive(self, score: Floats) -> Floats:
        """Compute the partial loss :math:`L_1`. The default is ``if_negative(-score)``.

        Parameters
        ----------
        score : ndarray
            Scores, ``logit(p)``.

        Returns
        -------
        ndarray of the same shape as ``score``
            Loss if the true class is positive.
        """
        return self.if_negative(-score)

    def fit_intercept_only(self, is_positive: Bools, sample_weight: Floats) -> float:
        """Return the constant score with which a model is initialised."""
        return 0.0

    @property
    def peak_curvature(self) -> float:
        """Maximum expected second derivative with respect to the score; 1/4 for log-loss."""
        return 0.25

    def compute_surrogate(
        self, is_positive: Bools, score: Floats, sample_weight: Floats
    ) -> tuple[float, Floats]:
        """Return a smooth surrogate loss and its gradient with respect to ``score``.

        Only losses whose `is_pointwise` is False implement this method.
        """
        raise NotImplementedError

    def make_pseudo_residuals(
        self, is_positive: Bools, sample_weight: Floats, newton: bool
    ) -> PseudoResiduals:
        """Return the compiled pseudo-residuals of this loss, or of its surrogate, for boosting."""
        return GradientResiduals(
            is_positive,
            sample_weight,
            interpolation.interpolate_gradient(self),
            interpolation.allocate_offsets(len(sample_weight)),
        )

    def make_criterion(self, is_positive: Bools, sample_weight: Floats, rows: Ints) -> Criterion:
        """Return a compiled criterion that evaluates this loss on the row indices ``rows``."""
        return MeanLoss(
            rows.astype(np.uint32),
            is_positive,
            sample_weight,
            interpolation.interpolate_partial_losses(self),
        )

    def _validate_positive_params(self, *names: str) -> None:
        for name in names:
            check_number(name, value := getattr(self, name))
            if type(value) is not int:  # low-precision NumPy scalars would round or overflow
                object.__setattr__(self, name, float(value))

    def _apply_link(self, p: ArrayLike) -> Floats:
        return logit(validate_probabilities(p))


class ProperLoss(Loss):
    r"""Base class of proper scoring rules: misclassification cost averaged over cost proportions.

    .. math:: L_0(p) = \int_0^p c\,w(c)\,dc, \qquad L_1(p) = \int_p^1 (1-c)\,w(c)\,dc

    Subclasses must be hashable, for example by ``@dataclass(frozen=True)``.
    """

    is_proper = True

    def __post_init__(self) -> None:
        if type(self).__hash__ is None:  # interpolants are cached with the loss as the key
            raise TypeError(
                f"A ProperLoss must be hashable; got the unhashable class {type(self).__name__}. "
                "Declare it with @dataclass(frozen=True)."
            )

    def score_weight(self, score: ArrayLike) -> Floats:
        r"""Evaluate the weight function transformed to the score scale, :math:`w(p)\,p\,(1-p)`.

        Parameters
        ----------
        score : float or array-like
            Scores, ``logit(p)``.

        Returns
        -------
        ndarray of the same shape as ``score``
            Weight per unit of score.
        """
        p = expit(score)
        return self.weight(p) * p * (1 - p)

    def gradient(self, score: ArrayLike) -> tuple[Floats, Floats]:
        """Return the derivatives of :math:`(L_0, L_1)`: :math:`p - y` times `score_weight`."""
        if not self.has_gradient:
            raise ValueError(f"{self!r} is a step function, so it has no gradient.")
        # Outside this range the factors underflow and overflow, and their product is NaN.
        score = np.clip(np.asarray(score, dtype=np.float64), -700, 700)
        weight = self.score_weight(score)
        return expit(score) * weight, -expit(-score) * weight

    def impurity(self, p: ArrayLike) -> Floats:
        """Return the minimum expected loss :math:`H(p) = (1-p) L_0(p) + p L_1(p)`, equation (5)."""
        p = validate_probabilities(p)
        return interpolation.sum_class_losses(1 - p, p, self.partial(p))

    def fit_intercept_only(self, is_positive: Bools, sample_weight: Floats) -> float:
        """Return the weighted log-odds. An absent class gets weight 0.5 to keep them finite."""
        negative_weight, positive_weight = np.bincount(is_positive, sample_weight, minlength=2)
        return math.log((positive_weight or 0.5) / (negative_weight or 0.5))

    @property
    def peak_curvature(self) -> float:
        return _compute_peak_curvature(self)

    def case_weight(self, score: ArrayLike) -> Floats:
        """Compute the sample weights under which log-loss has the gradient of this loss.

        Newton's method on any proper scoring rule is logistic regression with these weights.

        Parameters
        ----------
        score : float or array-like
            Scores, ``logit(p)``.

        Returns
        -------
        ndarray of the same shape as ``score``
            `score_weight`, scaled so that its maximum is approximately 1.
        """
        return self.score_weight(score) * (
            self.threshold * (1 - self.threshold) / self.peak_curvature
        )

    def make_pseudo_residuals(
        self, is_positive: Bools, sample_weight: Floats, newton: bool
    ) -> PseudoResiduals:
        if not newton:
            return super().make_pseudo_residuals(is_positive, sample_weight, newton)
        return NewtonResiduals(
            is_positive,
            sample_weight,
            interpolation.interpolate_newton_weights(self),
            interpolation.allocate_offsets(len(sample_weight)),
        )

    @property
    def mean_costs(self) -> tuple[float, float]:
        """Expected false positive and false negative costs, :math:`L_0(1)` and :math:`L_1(0)`.

        The loss corresponds to a distribution of costs if both are finite.
        """
        (false_positive_cost, _), (_, false_negative_cost) = self.partial([1.0, 0.0])
        return float(false_positive_cost), float(false_negative_cost)

    def cost_ratio_interval(self, coverage: float = 0.9) -> tuple[float, float]:
        """Compute a central interval of the ratio of false negative to false positive cost.

        A loss constructed from ranges of costs or of cost ratios uses the distribution that those
        ranges define. For other losses, the bounds are quantiles of the weight function.

        Parameters
        ----------
        coverage : float, default=0.9
            Probability of the interval, in (0, 1).

        Returns
        -------
        low, high : float
            Lower and upper bounds of the cost ratio.
        """
        check_number("coverage", coverage, 0, 1)
        return self._compute_ratio_interval(coverage)

    def _compute_ratio_interval(self, coverage: float) -> tuple[float, float]:
        return _find_weight_quantiles(self, coverage)

    @property
    def threshold(self) -> float:
        """Decision threshold: the mean of the normalised weight function.

        If the weight function is not integrable, it is the maximiser of the impurity.
        """
        false_positive_cost, false_negative_cost = self.mean_costs
        if np.isfinite(total_cost := false_positive_cost + false_negative_cost):
            return round_to_rational(false_positive_cost / total_cost)
        root = brentq(lambda score: np.subtract(*self.partial_at_score(score)), -30, 30, xtol=1e-14)
        return round_to_rational(float(expit(root)))


def check_gradient_losses(fit_loss: Loss, select_loss: Loss | None) -> None:
    """Raise ValueError if a gradient-based learner cannot use ``fit_loss`` and ``select_loss``."""
    if not fit_loss.has_gradient:
        raise ValueError(
            f"fit_loss must be differentiable, but {fit_loss!r} has no gradient. Pass it as "
            "costs or select_loss, and set fit_loss to a smooth loss such as BetaLoss."
        )
    if select_loss is not None and select_loss.is_proper and not fit_loss.is_proper:
        raise ValueError(
            f"select_loss={select_loss!r} requires probabilities, but fit_loss={fit_loss!r} gives "
            "none. Set select_loss to RankingLoss() or to fit_loss."
        )


@lru_cache(maxsize=32)
def _compute_peak_curvature(loss: ProperLoss) -> float:
    score = logit(loss.threshold) + interpolation.THRESHOLD_OFFSETS
    return float(np.max(loss.score_weight(score) * expit(score) * expit(-score)))


@lru_cache(maxsize=32)
def _find_weight_quantiles(loss: ProperLoss, coverage: float) -> tuple[float, float]:
    """Return the cost ratios that bound the central ``coverage`` of the weight function's mass."""
    false_positive_cost, false_negative_cost = loss.mean_costs
    if not math.isfinite(total_mass := false_positive_cost + false_negative_cost):
        raise ValueError(f"{loss!r} is unbounded, so it does not define a distribution of costs.")

    def compute_excess_mass(score: float, quantile_level: float) -> float:
        return float(
            np.subtract(*loss.partial_at_score(score))
            + false_negative_cost
            - quantile_level * total_mass
        )

    upper_score, lower_score = (
        brentq(compute_excess_mass, -700, 700, (0.5 + offset * coverage,)) for offset in (0.5, -0.5)
    )
    return math.exp(-upper_score), math.exp(-lower_score)
