"""Component-wise boosting: each step updates the one term that fits the residuals best."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cbc._support.compiling import kernel_inline
from cbc._support.progress import ProgressCallback
from cbc._support.types import Floats, Ints
from cbc.boosting.descent import BoostingArrays
from cbc.boosting.gain_bounds import GainBounds, is_dominated, raise_bounds, tighten_bound
from cbc.boosting.terms import (
    LinearTerms,
    Terms,
    add_to_scores,
    compute_gain,
    compute_newton_length,
    write_fit,
)

_TIE_TOLERANCE = 2e-10  # gains within this relative distance are equal


class TermSteps(NamedTuple):
    """The term that each iteration updates, and the update of that term's slope or effects."""

    terms: Ints
    values: Floats


class TermStepper(NamedTuple):
    """Component-wise steps under one set of row weights."""

    terms: Terms
    bounds: GainBounds
    rate: float
    newton: bool

    @kernel_inline
    def step(self, arrays: BoostingArrays, steps: TermSteps, k: int) -> None:
        """Fit the best term to the pseudo-residuals, and add the shrunken fit to the scores."""
        term = steps.terms[k] = find_best_term(self.terms, self.bounds, arrays.residual)
        fit, length = steps.values[k], self.rate
        write_fit(self.terms, term, fit)
        if self.newton:
            length *= compute_newton_length(self.terms, term, fit, arrays.hessian)
        for j in range(len(fit)):
            fit[j] *= length
        add_to_scores(self.terms, term, fit, arrays.score)


@kernel_inline
def find_best_term(terms: Terms, bounds: GainBounds, residual: Floats) -> int:
    """Return the term whose fit reduces the squared error most; of tied terms, the first."""
    initial_term = best = raise_bounds(bounds, residual)
    best_gain = compute_gain(terms, best, residual)
    tighten_bound(bounds, best, best_gain)
    for term in range(len(bounds.upper)):
        if term == initial_term or is_dominated(bounds, term, best_gain):
            continue
        gain = compute_gain(terms, term, residual)
        tighten_bound(bounds, term, gain)
        is_tied = abs(gain - best_gain) <= _TIE_TOLERANCE * best_gain
        if (is_tied and term < best) or (not is_tied and gain > best_gain):
            best, best_gain = term, gain
    return best


class ComponentwiseLearner:
    """The base learner with a slope for each row of ``matrix``, of shape (n_terms, n_samples).

    Row 0 of ``matrix`` is the intercept term, and the other rows are centred.
    """

    newton_rate = 0.3

    def __init__(self, matrix: Floats) -> None:
        self._matrix = matrix
        self._term_starts: Ints = np.arange(len(matrix) + 1)

    def _make_terms(self, weight: Floats, report: ProgressCallback) -> Terms:
        return LinearTerms.from_matrix(self._matrix, weight)

    def make_stepper_factory(
        self, weight: Floats, rate: float, newton: bool, fold: int, report: ProgressCallback
    ) -> Callable[[], TermStepper]:
        bounds = GainBounds.from_weight(weight, len(self._term_starts) - 1)
        return partial(TermStepper, self._make_terms(weight, report), bounds, float(rate), newton)

    def allocate_steps(self, count: int) -> TermSteps:
        max_term_size = np.diff(self._term_starts).max()
        return TermSteps(np.zeros(count, dtype=np.int64), np.zeros((count, max_term_size)))

    def make_path(self, start: float, steps: TermSteps) -> CoefficientPath:
        term_sizes = np.diff(self._term_starts)[steps.terms]
        updates = steps.values[np.arange(steps.values.shape[1]) < term_sizes[:, None]]
        offsets = np.append(0, term_sizes.cumsum())
        return CoefficientPath(start, steps.terms, offsets, updates, self._term_starts)


class CoefficientPath(NamedTuple):
    """The coefficient updates of component-wise boosting, in compressed sparse row form."""

    start: float
    terms: Ints  # by iteration
    offsets: Ints  # by iteration: the index of its first update
    updates: Floats
    term_starts: Ints  # by term: the index of its first coefficient; then their total count

    def get_updates(self, skip: int, count: int) -> tuple[Ints, Ints, Floats]:
        """Return the iteration, coefficient index and value of each update in ``skip:count``."""
        offsets = self.offsets[skip : count + 1]
        iteration = np.repeat(np.arange(skip, count), np.diff(offsets))
        update = np.arange(offsets[0], offsets[-1])
        index = self.term_starts[self.terms[iteration]] + update - self.offsets[iteration]
        return iteration, index, self.updates[update]

    def compute_coefficients(self, count: int, skip: int = 0) -> Floats:
        """Return the coefficients after ``count`` iterations.

        If ``skip`` is positive, the coefficients after ``skip`` iterations, including the initial
        intercept, are subtracted from the result.
        """
        _, index, update = self.get_updates(min(skip, count), count)
        coefficients = np.bincount(index, update, self.term_starts[-1]).astype(np.float64)
        coefficients[0] += 0 if skip else self.start
        return coefficients
