"""Adapter from a loss to a scikit-learn scorer."""

import sys
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics._scorer import _Scorer
from sklearn.utils.validation import _check_response_method

from cbc._support.estimators import get_model_pos_label
from cbc._support.labels import validate_labels
from cbc._support.types import Label, TableLike

if TYPE_CHECKING:
    from cbc.losses.base import Loss


class Scorer(_Scorer):
    """Scorer like that of ``make_scorer``, whose ``pos_label`` defaults to the estimator's."""

    def __init__(self, loss: Loss, pos_label: Label) -> None:
        self.loss = loss
        super().__init__(
            self.compute_label_loss, -1, {"pos_label": pos_label}, loss.response_methods
        )

    def compute_label_loss(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        pos_label: Label = None,
    ) -> float:
        """Return the mean loss of predicted labels. ``TunedThresholdClassifierCV`` calls this."""
        if pos_label is None:  # the caller does not pass its estimator, but has it as a local
            pos_label = get_model_pos_label(sys._getframe(1).f_locals.get("estimator"))
        predicted_positive = np.asarray(y_pred) == validate_labels(y_true, pos_label).pos_label
        return self.loss(y_true, predicted_positive, sample_weight, pos_label)

    def _score(
        self,
        _: object,
        estimator: BaseEstimator,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        # Ignore the response cache: other scorers may have populated it for a different pos_label.
        pos_label = self._kwargs["pos_label"]
        pos_label = get_model_pos_label(estimator) if pos_label is None else pos_label
        is_symmetric = self.loss.threshold == 0.5
        pos_label = validate_labels(
            estimator.classes_, pos_label, allow_default_pos_label=is_symmetric
        ).pos_label
        method = _check_response_method(estimator, self.loss.response_methods).__name__
        response, is_positive = getattr(estimator, method)(X), estimator.classes_ == pos_label
        if method == "predict":
            return -self.compute_label_loss(y, response, sample_weight, pos_label)
        if method == "predict_proba":
            return -self.loss(y, response @ is_positive, sample_weight, pos_label)
        score = response if is_positive[-1] else -response
        return -self.loss.of_scores(y, score, sample_weight, pos_label)

    def __repr__(self) -> str:
        return f"{self.loss!r}.scorer()"
