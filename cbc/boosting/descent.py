"""The descent loop, shared by all base learners."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from cbc._support.compiling import kernel_in_place, make_method_caller
from cbc._support.progress import ProgressCallback, ignore_progress
from cbc._support.records import Dataset, count_row_occurrences
from cbc._support.types import Floats, Ints
from cbc.losses import Loss
from cbc.losses.criteria import Criterion, compute_loss
from cbc.losses.pseudo_residuals import PseudoResiduals, write_residuals

_MAX_WORK_PER_CALL = 2e8  # cells; the kernel then returns, so that Python can handle Ctrl-C

take_step = make_method_caller("step")


class Steps(Protocol):
    """A named tuple of arrays with one row per iteration."""

    @property
    def values(self) -> Floats:
        """The updates, in units of the score."""

    def __iter__(self) -> Iterator[np.ndarray]: ...


class BoostingArrays(NamedTuple):
    """Each row's score, and its weighted pseudo-residual and Hessian."""

    score: Floats
    residual: Floats
    hessian: Floats


class Stepper[S](Protocol):
    """A base learner with its row weights: a named tuple whose ``step`` is a kernel."""

    def step(self, arrays: BoostingArrays, steps: S, k: int) -> None:
        """Fit the pseudo-residuals, update all scores, and write row ``k`` of ``steps``."""


class BaseLearner[S: Steps, P](Protocol):
    """A family of small models, prepared for one dataset.

    ``S`` is the type of its steps, and ``P`` is the type of its paths.
    """

    newton_rate: float

    def make_stepper_factory(
        self, weight: Floats, rate: float, newton: bool, fold: int, report: ProgressCallback
    ) -> Callable[[], Stepper[S]]:
        """Return a function that allocates a stepper for the row weights in ``weight``."""

    def allocate_steps(self, count: int) -> S:
        """Return zeroed arrays for ``count`` iterations."""

    def make_path(self, start: float, steps: S) -> P:
        """Return the path of models that ``steps`` defines, with no reference to training data."""


def slice_steps[S: Steps](steps: S, start: int, stop: int) -> S:
    """Return views of the iterations from ``start`` to ``stop``."""
    return type(steps)(*(array[start:stop] for array in steps))


def concatenate_steps[S: Steps](rounds: list[S], count: int) -> S:
    """Return the first ``count`` iterations of consecutive ``rounds``."""
    return slice_steps(type(rounds[0])(*map(np.concatenate, zip(*rounds, strict=True))), 0, count)


@kernel_in_place
def run_boosting_steps(
    loss: PseudoResiduals,
    learner: Stepper[Steps],
    criterion: Criterion,
    arrays: BoostingArrays,
    steps: Steps,
    curve: Floats,
) -> None:
    """Take one step for each element of ``curve``, and write the held-out loss into it."""
    for k in range(len(curve)):
        write_residuals(loss, arrays.score, arrays.residual, arrays.hessian)
        take_step(learner, arrays, steps, k)
        curve[k] = compute_loss(criterion, arrays.score)


class BoostingConfig[S: Steps, P](NamedTuple):
    """The inputs of a boosting run.

    If ``learning_rate`` is None, Newton steps are taken at the learner's ``newton_rate`` times
    ``learning_rate_scale``.
    """

    learner: BaseLearner[S, P]
    dataset: Dataset
    loss: Loss
    learning_rate: float | None
    learning_rate_scale: float = 1.0
    report: ProgressCallback = ignore_progress


class BoostingState[S: Steps, P]:
    """Resumable boosting on the rows in ``train``, or on all rows if ``train`` is None."""

    def __init__(
        self,
        config: BoostingConfig[S, P],
        train: Ints | None = None,
        criterion: Criterion | None = None,
        fold: int = 0,
    ) -> None:
        self._learner, self._report, loss = config.learner, config.report, config.loss
        y, newton = config.dataset.y, config.learning_rate is None
        weight = config.dataset.weight * count_row_occurrences(train, len(y))
        self.start = loss.fit_intercept_only(y, weight)
        self.score = np.full(len(weight), self.start)
        self._arrays = BoostingArrays(self.score, np.zeros(len(weight)), weight.copy())
        self._criterion = criterion or loss.make_criterion(y, weight, np.arange(0))
        self._loss = loss.make_pseudo_residuals(y, weight, newton)
        rate = config.learning_rate or config.learning_rate_scale * self._learner.newton_rate
        self._make_stepper = self._learner.make_stepper_factory(
            weight, rate, newton, fold, self._report
        )
        cell_count = (len(weight) + 1000) * config.dataset.X.shape[1]  # rows, and bins
        self._batch_size = 1 + int(_MAX_WORK_PER_CALL / cell_count)

    def take_steps(self, count: int) -> tuple[S, Floats]:
        """Take ``count`` more steps. Return the steps, and the held-out loss after each step."""
        stepper = self._make_stepper()
        steps, curve = self._learner.allocate_steps(count), np.empty(count)
        for start in range(0, count, self._batch_size):
            stop = min(count, start + self._batch_size)
            batch = slice_steps(steps, start, stop)
            run_boosting_steps(
                self._loss, stepper, self._criterion, self._arrays, batch, curve[start:stop]
            )
            self._report(stop - start)
        return steps, curve
