"""Boosting all folds in rounds, to estimate the held-out loss of each iteration count."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from cbc._support.threads import map_in_threads
from cbc._support.types import Floats
from cbc.boosting.descent import BoostingConfig, BoostingState, Steps, concatenate_steps
from cbc.losses import Loss
from cbc.losses.criteria import Criterion
from cbc.selection import Selection, find_first_minimum

MAX_ROUND_LENGTH = 1000  # the folds' steps are discarded after each round, to bound the memory


class BoostingCV[S: Steps, P]:
    """One base learner, boosted on the folds and on the whole dataset.

    The whole dataset is boosted only up to the best iteration so far.
    """

    def __init__(self, config: BoostingConfig[S, P]) -> None:
        self._config, self._refit_count = config, 0
        self._refit_rounds = [config.learner.allocate_steps(0)]

    def fit_path(self, count: int) -> P:
        """Return the first ``count`` iterations on the whole dataset."""
        self._extend_refit(count)
        steps = concatenate_steps(self._refit_rounds, count)
        return self._config.learner.make_path(self._refit_state.start, steps)

    def cross_validate(self, selection: Selection, max_iter: int) -> Floats:
        """Return the held-out loss after 0, 1, ..., ``max_iter`` iterations."""
        self._initialize_folds(selection)
        while (remaining_count := max_iter + 1 - len(self._curve)) > 0:
            self._run_round(min(remaining_count, MAX_ROUND_LENGTH))
        return self._curve

    @cached_property
    def _refit_state(self) -> BoostingState[S, P]:
        return BoostingState(self._config)

    def _extend_refit(self, count: int) -> None:
        if count > self._refit_count:
            steps, _ = self._refit_state.take_steps(count - self._refit_count)
            self._refit_rounds.append(steps)
            self._refit_count = count

    def _initialize_folds(self, selection: Selection, seed_stride: int = 0) -> None:
        """Create each fold's state. Fold k, counted from 1, adds k * ``seed_stride`` to seeds."""
        self._selection = selection
        criteria = self._make_criteria(selection.loss)
        self._folds = [
            BoostingState(self._config, fold.train, criterion, k * seed_stride)
            for k, (fold, criterion) in enumerate(zip(selection.folds, criteria), 1)
        ]
        self._curve = np.array([self._compute_held_out_loss(criteria)])

    def _run_round(self, count: int) -> list[S]:
        """Take ``count`` steps in every fold, extend the curve, and return the steps by fold."""
        tasks: list[Callable] = [partial(fold.take_steps, count) for fold in self._folds]
        tasks.append(partial(self._extend_refit, find_first_minimum(self._curve)))
        work_estimate = count * self._config.dataset.X.size * len(self._folds) / 4
        *results, _ = map_in_threads(lambda task: task(), tasks, work_estimate)
        steps, losses = zip(*results)
        self._curve = np.append(self._curve, self._selection.pool_folds(losses))
        return list(steps)

    def _make_criteria(self, loss: Loss) -> list[Criterion]:
        dataset = self._config.dataset
        return [
            loss.make_criterion(dataset.y, dataset.weight, f.test) for f in self._selection.folds
        ]

    def _compute_held_out_loss(self, criteria: list[Criterion]) -> float:
        losses = [
            [criterion.compute_loss(fold.score)] for criterion, fold in zip(criteria, self._folds)
        ]
        return self._selection.pool_folds(losses)[0]
