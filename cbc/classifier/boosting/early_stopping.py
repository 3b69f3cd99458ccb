"""Cross-validated boosting that chooses its own number of iterations, and can average the folds."""

import numpy as np

from cbc._support.types import Floats
from cbc.boosting.cross_validation import MAX_ROUND_LENGTH, BoostingCV
from cbc.boosting.descent import BoostingConfig, Steps, concatenate_steps
from cbc.classifier.boosting.ensemble import MeanPath, Path
from cbc.selection import Selection, find_first_minimum

MAX_ITER = 20_000
_TOLERANCE = 3e-4  # the smallest gain that continues a run, relative to the initial loss
_N_ITER_NO_CHANGE = 30
# A learner stops if its current rate of progress would not reach the best loss within this many
# rounds, nor within this many iterations per column: a component-wise step updates only one.
_MAX_ROUNDS_TO_BEST, _MAX_ITERATIONS_PER_COLUMN = 5, 4


class EarlyStoppingCV[S: Steps](BoostingCV[S, Path]):
    """`BoostingCV` with early stopping. If ``averaged``, the folds' mean replaces the refit.

    ``min_total_iterations`` is the shortest round, summed over the folds.
    """

    def __init__(
        self, config: BoostingConfig[S, Path], averaged: bool, min_total_iterations: int
    ) -> None:
        super().__init__(config)
        self._averaged, self._min_total_iterations = averaged, min_total_iterations
        self._rounds: list[list[S]] = []

    def fit_path(self, count: int) -> Path:
        if not self._averaged:
            return super().fit_path(count)
        dataset = self._config.dataset
        start = self._config.loss.fit_intercept_only(dataset.y, dataset.weight)
        folds = [concatenate_steps(list(rounds), count) for rounds in zip(*self._rounds)]
        return MeanPath.from_folds(self._config.learner, start, folds)

    def cross_validate_with_early_stopping(
        self, selection: Selection, best_losses: Floats
    ) -> tuple[Floats, Floats]:
        """Return the held-out loss by iteration, and the updated ``best_losses``.

        ``best_losses`` contains the lowest selection loss and fitting loss of any learner so far.
        A decrease in either loss continues the run, since a step-like selection loss can be
        constant for many iterations.
        """
        self._initialize_folds(selection)
        column_count = self._config.dataset.X.shape[1]
        criteria = self._make_criteria(self._config.loss)
        lowest_losses = initial_losses = np.array(
            [self._curve[0], self._compute_held_out_loss(criteria)]
        )
        while (completed_count := len(self._curve) - 1) < MAX_ITER:
            self._run_round(count := self._get_round_length(completed_count, column_count))
            previous_losses = lowest_losses
            lowest_losses = np.minimum(
                lowest_losses, [self._curve.min(), self._compute_held_out_loss(criteria)]
            )
            round_limit = max(
                _MAX_ROUNDS_TO_BEST, _MAX_ITERATIONS_PER_COLUMN * column_count / count
            )
            min_gain = np.maximum(
                _TOLERANCE * initial_losses, (lowest_losses - best_losses) / round_limit
            )
            if not any(previous_losses - lowest_losses > min_gain):
                break
        return self._curve, np.minimum(lowest_losses, best_losses)

    def compute_held_out_scores(self) -> list[Floats]:
        """Return each fold's scores on its test rows, at the iteration with the lowest loss."""
        learner, dataset = self._config.learner, self._config.dataset
        initial_scores, steps, count = self._best_round
        predictors = (learner.make_path(0.0, s).make_predictor(count) for s in steps)
        return [
            score + predictor.predict_scores(dataset.select_rows(fold.test).X)
            for score, predictor, fold in zip(initial_scores, predictors, self._selection.folds)
        ]

    def _get_round_length(self, completed_count: int, column_count: int) -> int:
        """Return ``completed_count / 4``, clipped to the stopping window and `MAX_ROUND_LENGTH`."""
        min_window = _N_ITER_NO_CHANGE / self._config.learning_rate_scale
        window_length = np.clip(
            max(completed_count, column_count) / 2, min_window, _N_ITER_NO_CHANGE
        )
        min_length = max(window_length, self._min_total_iterations / len(self._folds))
        return int(np.clip(completed_count / 4, min_length, MAX_ROUND_LENGTH))

    def _extend_refit(self, count: int) -> None:
        super()._extend_refit(0 if self._averaged else count)

    def _initialize_folds(self, selection: Selection, seed_stride: int = 0) -> None:
        # Folds that draw different features average out more of their variance.
        super()._initialize_folds(selection, int(self._averaged))

    def _run_round(self, count: int) -> list[S]:
        completed_count = len(self._curve) - 1
        scores = [state.score[fold.test] for state, fold in zip(self._folds, self._selection.folds)]
        steps = super()._run_round(count)
        self._rounds += [steps] if self._averaged else []
        if (best_iteration := find_first_minimum(self._curve)) >= completed_count:
            self._best_round = (scores, steps, best_iteration - completed_count)
        return steps
