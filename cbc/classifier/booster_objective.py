"""Differentiable losses as objectives of LightGBM and XGBoost, without importing either."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from cbc._support.parameters import check_number
from cbc._support.pickles import Versioned
from cbc._support.targets import (
    ScoredTargets,
    check_both_classes,
    scale_to_effective_sample_size,
    validate_targets,
)
from cbc._support.types import Floats, TableLike
from cbc.losses import Loss, ProperLoss

DEFAULT_FLOOR = 0.1


def is_lightgbm(instance: object) -> bool:
    """Return whether the class of ``instance``, or a base class, is defined in LightGBM."""
    return any(cls.__module__.startswith("lightgbm") for cls in type(instance).__mro__)


def _get_labels_and_weights(dataset: Any) -> tuple[Floats, Floats | None]:
    """Return the labels and the sample weights of a ``Dataset`` or ``DMatrix``."""
    weight = dataset.get_weight()  # if unweighted: None in LightGBM, empty in XGBoost
    return dataset.get_label(), weight if weight is not None and len(weight) else None


class BoosterObjective(Versioned):
    """A loss as the objective of ``lightgbm.train`` or ``xgboost.train``.

    The gradient of a proper scoring rule is that of log-loss, times a sample weight that depends
    on the score. These weights are scaled to 1 at the peak of the loss, and the Hessian is at
    least that of log-loss, so the booster's default hyperparameters keep their usual meaning.

    The booster fits the difference from the initial score ``start``. Its own predictions and
    metrics omit that offset, so use `probability` and `metric` instead. XGBoost requires
    ``{"base_score": 0}`` and no ``objective`` parameter. The scale of the data's sample weights
    has no effect. For the scikit-learn interfaces, see `BoosterClassifier`.

    Parameters
    ----------
    loss : Loss
        A differentiable proper scoring rule, such as `BetaLoss`.
    y : array-like of shape (n_samples,)
        The training labels, 0 or 1.
    sample_weight : array-like of shape (n_samples,), default=None
        The training sample weights. None means equal weights.
    floor : float, default=0.1
        The lower bound on the score-dependent weights, in (0, 1). A narrow loss gives almost no
        weight to a sample that is misclassified by a large margin, which lets a booster overfit.
        The bounded loss is still a proper scoring rule. A ``floor`` near 0 gives the unmodified
        loss, which requires early stopping.

    Attributes
    ----------
    start : float
        The initial score, which is the log-odds of the training prevalence.

    Examples
    --------
    >>> import lightgbm
    >>> from cbc import BetaLoss
    >>> X, y = np.repeat([[0], [1]], 100, axis=0), np.repeat([1, 0, 1, 0], [5, 95, 20, 80])
    >>> objective = BoosterObjective(BetaLoss(7, 63), y)
    >>> booster = lightgbm.train({"objective": objective, "verbose": -1}, lightgbm.Dataset(X, y))
    >>> objective.probability(booster, X[[0, -1]]).round(2)
    array([0.05, 0.2 ])
    """

    def __init__(
        self,
        loss: Loss,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        floor: float = DEFAULT_FLOOR,
    ) -> None:
        check_number("floor", floor, 0, 1)
        if not (isinstance(loss, ProperLoss) and loss.has_gradient):
            raise ValueError(
                "The loss of a booster's objective must be a smooth proper rule, such as "
                f"BetaLoss; got {loss!r}, which is not a differentiable loss of a single sample."
            )
        targets = validate_targets(y, None, sample_weight)
        check_both_classes(targets.positive, targets.weight)
        self.loss, self.floor = loss, floor
        self.start = loss.fit_intercept_only(targets.positive, targets.weight)

    def __call__(self, raw: Floats, data: Any) -> tuple[Floats, Floats]:
        """Return each sample's gradient and Hessian, for a ``Dataset`` or ``DMatrix``."""
        if not hasattr(data, "get_label"):
            raise ValueError(
                f"data must be a Dataset or DMatrix; got {type(data).__name__}. For "
                "LGBMClassifier or XGBClassifier, use cbc.BoosterClassifier."
            )
        if abs(raw[0]) >= 0.5 and np.ptp(raw) == 0:
            raise ValueError(
                f"The booster's initial raw score must be 0; got {raw[0]:.3g}. In XGBoost's "
                "parameters, set base_score to 0 and leave objective out."
            )
        y, weight = _get_labels_and_weights(data)
        if weight is not None:
            weight = scale_to_effective_sample_size(np.array(weight, dtype=float), y > 0)
        return self._compute_derivatives(y, raw, weight)

    # The scikit-learn interfaces of both libraries inspect the signatures of the next three
    # methods to decide whether to pass the sample weights.
    def _compute_derivatives(
        self, y: Floats, raw: Floats, sample_weight: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Return each sample's gradient and Hessian at the scores ``start + raw``."""
        score = np.clip(self.start + np.asarray(raw, dtype=np.float64), -30, 30)
        loss_weight = np.maximum(self.loss.case_weight(score), self.floor)
        loss_weight /= min(loss_weight.max(), 1)  # full steps even if no score is near the peak
        p, weight = expit(score), 1 if sample_weight is None else sample_weight
        return weight * loss_weight * (p - (y > 0)), weight * loss_weight.clip(1) * p * (1 - p)

    def mean_loss(self, y: Floats, raw: Floats, sample_weight: Floats | None = None) -> float:
        """Return the mean loss at ``start + raw``. XGBoost logs it under this method's name."""
        return self.loss.compute_mean_loss(
            ScoredTargets(y > 0, self.start + raw.astype(float), sample_weight)
        )

    def _compute_lightgbm_metric(
        self, y: Floats, raw: Floats, weight: Floats | None
    ) -> tuple[str, float, bool]:
        """Return the mean loss in LightGBM's format: ``(name, value, is_higher_better)``."""
        return "loss", self.mean_loss(y, raw, weight), False

    def metric(self, raw: Floats, data: Any) -> tuple[str, float] | tuple[str, float, bool]:
        """Compute the mean loss, as LightGBM's ``feval`` or XGBoost's ``custom_metric``.

        Parameters
        ----------
        raw : ndarray of shape (n_samples,)
            The booster's raw scores, which exclude ``start``.
        data : lightgbm.Dataset or xgboost.DMatrix
            The evaluation data, with the labels and the optional sample weights.

        Returns
        -------
        name : str
            The name of the metric, ``"loss"``.
        value : float
            The weighted mean loss.
        is_higher_better : bool
            Always False. Returned only for LightGBM.
        """
        y, weight = _get_labels_and_weights(data)
        return (
            self._compute_lightgbm_metric(y, raw, weight)
            if is_lightgbm(data)
            else ("loss", self.mean_loss(y, raw, weight))
        )

    def probability(self, booster: Any, X: TableLike, **options: object) -> Floats:
        """Predict the probability of label 1, at the best iteration if training stopped early.

        Parameters
        ----------
        booster : lightgbm.Booster or xgboost.Booster
            A booster that was trained with this objective.
        X : {array-like, dataframe, xgboost.DMatrix} of shape (n_samples, n_features)
            The input samples, in a format that ``booster.predict`` accepts.
        **options : dict
            Keyword arguments for ``booster.predict``.

        Returns
        -------
        probability : ndarray of shape (n_samples,)
            The probability of label 1.
        """
        return expit(self._predict_scores(booster, X, **options))

    def _predict_scores(self, booster: Any, X: TableLike, **options: object) -> Floats:
        """Return ``start`` plus the raw scores of ``booster``."""
        if is_lightgbm(booster):
            return self.start + booster.predict(X, raw_score=True, **options)
        if hasattr(booster, "best_iteration"):
            options.setdefault("iteration_range", (0, booster.best_iteration + 1))
        return self.start + booster.predict(X, output_margin=True, **options).astype(np.float64)
