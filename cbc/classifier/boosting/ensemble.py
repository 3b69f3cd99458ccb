"""Combining boosted models: averaging over folds, and stacking over base learners."""

import itertools
from typing import NamedTuple, Protocol

import numpy as np

from cbc._support.records import Dataset
from cbc._support.types import Floats, Ints
from cbc.boosting.descent import BaseLearner, Steps
from cbc.preprocessing.binning import BinMapper
from cbc.selection import Selection, find_first_minimum

_WEIGHT_DENOMINATOR = 6  # stacking weights are multiples of its reciprocal


class Predictor(Protocol):
    """A fitted model of one base learner."""

    @property
    def bins(self) -> BinMapper:
        """The bins of the columns that the predictor reads as codes."""

    def predict_scores(self, X: Floats, codes: Ints | None = None) -> Floats:
        """Return the score of each row of ``X``.

        ``codes`` is the precomputed result of ``bins.encode(X)``, or None.
        """


class Path(Protocol):
    """The models after each iteration."""

    def make_predictor(self, count: int, skip: int = 0) -> Predictor:
        """Return the model after ``count`` iterations.

        If ``skip`` is positive, the model after ``skip`` iterations, including the initial score,
        is subtracted from the result.
        """


class MeanPath(NamedTuple):
    """The mean of the folds' paths, which saves the refit and reduces the variance of long steps.

    It is stored as one path that takes a fraction of each fold's step in turn.
    """

    interleaved: Path
    fold_count: int

    @classmethod
    def from_folds[S: Steps](
        cls, learner: BaseLearner[S, Path], start: float, folds: list[S]
    ) -> MeanPath:
        """Average the steps of ``folds``, which have equal lengths."""
        stacked_arrays = (np.stack(arrays, axis=1) for arrays in zip(*folds))
        steps = type(folds[0])(*(array.reshape(-1, *array.shape[2:]) for array in stacked_arrays))
        np.divide(steps.values, len(folds), out=steps.values)
        return cls(learner.make_path(start, steps), len(folds))

    def make_predictor(self, count: int, skip: int = 0) -> Predictor:
        return self.interleaved.make_predictor(count * self.fold_count, skip * self.fold_count)


def fit_stacking_weights(
    scores: list[list[Floats]], dataset: Dataset, selection: Selection
) -> Floats:
    """Return one weight per base learner, to minimise the loss of the weighted ``scores``.

    The weights sum to 1. ``scores`` is indexed by base learner, then by fold.
    """
    numerators = itertools.product(range(_WEIGHT_DENOMINATOR + 1), repeat=len(scores))
    grid = np.array([n for n in numerators if sum(n) == _WEIGHT_DENOMINATOR][::-1])
    grid, losses = grid / _WEIGHT_DENOMINATOR, []
    for fold, *learner_scores in zip(selection.folds, *scores, strict=True):
        test_data = dataset.y[fold.test], dataset.weight[fold.test], np.arange(len(fold.test))
        criterion, score_matrix = (
            selection.loss.make_criterion(*test_data),
            np.array(learner_scores),
        )
        losses.append([criterion.compute_loss(weights @ score_matrix) for weights in grid])
    return grid[find_first_minimum(selection.pool_folds(losses))]
