"""Upper bounds that skip terms which cannot be the best. They halve the time of a step.

The square root of a term's gain changes by at most the distance that the residuals move. So its
last value, plus the distance moved since, bounds its current value.
"""

import math
from typing import NamedTuple

import numpy as np

from cbc._support.compiling import kernel_inline, kernel_summing
from cbc._support.types import Floats


class GainBounds(NamedTuple):
    """Each term's upper bound on the square root of its gain."""

    upper: Floats
    previous_residual: Floats
    inverse_weight: Floats

    @classmethod
    def from_weight(cls, weight: Floats, term_count: int) -> GainBounds:
        """Return infinite bounds for ``term_count`` terms."""
        inverse_weight = 1 / np.where(weight > 0, weight, np.inf)
        return cls(np.full(term_count, np.inf), np.zeros(len(weight)), inverse_weight)


@kernel_summing
def _update_residual(residual: Floats, previous: Floats, inverse_weight: Floats) -> float:
    """Copy ``residual`` into ``previous``, and return the distance between the two."""
    total = 0.0
    for i in range(len(residual)):
        total += (residual[i] - previous[i]) ** 2 * inverse_weight[i]
        previous[i] = residual[i]
    return math.sqrt(total)


@kernel_inline
def raise_bounds(bounds: GainBounds, residual: Floats) -> int:
    """Update the bounds for a new ``residual``, and return the term with the highest bound."""
    upper_bounds, highest_term = bounds.upper, 0
    distance = _update_residual(residual, bounds.previous_residual, bounds.inverse_weight)
    for term in range(len(upper_bounds)):
        upper_bounds[term] += distance
        highest_term = term if upper_bounds[term] > upper_bounds[highest_term] else highest_term
    return highest_term


@kernel_inline
def tighten_bound(bounds: GainBounds, term: int, gain: float) -> None:
    """Set the bound of ``term`` from its exact ``gain``."""
    bounds.upper[term] = math.sqrt(gain)


@kernel_inline
def is_dominated(bounds: GainBounds, term: int, best_gain: float) -> bool:
    """Return whether the gain of ``term`` is certainly below ``best_gain``, by more than a tie."""
    return bounds.upper[term] ** 2 < best_gain * (1 - 2e-9)
