"""Out-of-fold predictions and fit times, for `benchmarks.accuracy` and its isolated models."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import make_scorer

from benchmarks.common import FOLDS

COST_RATIOS = (5, 10)

Labels = NDArray[np.int64]
Predictions = NDArray[np.int64 | np.float64]
# Maps X and y to the out-of-fold predictions and the mean fit time in seconds, by cost ratio.
Evaluator = Callable[[pd.DataFrame, Labels], dict[int, tuple[Predictions, float]]]


def compute_mean_cost(y: Labels, y_pred: Predictions, cost_ratio: int) -> float:
    return float(np.mean((y_pred != y) * np.where(y == 1, cost_ratio, 1)))


def predict_out_of_fold(
    classifier: BaseEstimator, X: pd.DataFrame, y: Labels, method: str
) -> tuple[NDArray[np.float64], float]:
    """Return the last column of the out-of-fold output of ``method``, and the mean fit time."""
    predictions, fit_times = np.empty(len(y)), []
    for train, test in FOLDS.split(X, y):
        model, X_train, start_time = clone(classifier), X.iloc[train], time.process_time()
        model.fit(X_train, y[train])
        fit_times.append(time.process_time() - start_time)
        predictions[test] = getattr(model, method)(X.iloc[test]).reshape(len(test), -1)[:, -1]
    return predictions, float(np.mean(fit_times))


def make_bayes_threshold_evaluator(classifier: BaseEstimator) -> Evaluator:
    """Return an evaluator that fits `classifier` without costs and applies Bayes thresholds."""

    def evaluate(X: pd.DataFrame, y: Labels) -> dict[int, tuple[Predictions, float]]:
        probabilities, fit_time = predict_out_of_fold(classifier, X, y, "predict_proba")
        return {
            cost_ratio: ((probabilities > 1 / (1 + cost_ratio)).astype(np.int64), fit_time)
            for cost_ratio in COST_RATIOS
        }

    return evaluate


def make_per_ratio_evaluator(make_classifier: Callable[[int], BaseEstimator]) -> Evaluator:
    """Return an evaluator that fits `make_classifier(cost_ratio)` per ratio and calls predict."""
    return lambda X, y: {
        cost_ratio: predict_out_of_fold(make_classifier(cost_ratio), X, y, "predict")
        for cost_ratio in COST_RATIOS
    }


def make_cost_scorer(cost_ratio: int) -> Callable[..., float]:
    return make_scorer(compute_mean_cost, greater_is_better=False, cost_ratio=cost_ratio)
