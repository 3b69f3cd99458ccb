"""A proper scoring rule from any weight function, by quadrature of integral (6)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from cbc._support.targets import validate_probabilities
from cbc._support.types import Floats
from cbc.losses.base import ProperLoss

# Beyond this absolute score, 1 - c loses precision, so the weight function is extrapolated as a
# power of c or 1 - c.
_MAX_ABS_SCORE = 18.0


@dataclass(frozen=True)
class CustomLoss(ProperLoss):
    """Proper scoring rule defined by a weight function over cost proportions.

    Parameters
    ----------
    weight_function : callable
        Maps cost proportions in (0, 1) to non-negative weights. It may be discontinuous and need
        not integrate to 1. The quadrature can miss a peak narrower than 0.004 on the logit scale.

    Examples
    --------
    >>> uniform = CustomLoss(lambda c: (0.1 < c) & (c < 0.3))
    >>> round(uniform.threshold, 6)
    0.2
    """

    weight_function: Callable[..., ArrayLike]

    def __post_init__(self) -> None:
        if not callable(self.weight_function):
            raise ValueError(f"weight_function must be a function; got {self.weight_function!r}.")
        if not self._integrals.if_negative(np.array(_MAX_ABS_SCORE)) > 0:
            raise ValueError(
                "weight_function must be positive on part of (0, 1), but it is zero everywhere."
            )

    def __hash__(self) -> int:
        return id(self.weight_function)  # the function itself need not be hashable

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CustomLoss) and other.weight_function is self.weight_function

    def weight(self, c: ArrayLike) -> Floats:
        c = validate_probabilities(c, "c")
        try:
            weight = self.weight_function(c)
        except TypeError, ValueError:  # weight_function accepts only scalars
            weight = np.vectorize(self.weight_function, otypes=[float])(c)
        return np.asarray(weight, dtype=np.float64) + np.zeros_like(c)

    def score_weight(self, score: ArrayLike) -> Floats:
        return _extrapolate_tails(super().score_weight, np.asarray(score, dtype=np.float64))

    @cached_property
    def threshold(self) -> float:
        return super().threshold

    @cached_property
    def _integrals(self) -> _PartialLosses:
        return _PartialLosses(
            _Integral(self._compute_negative_integrand), _Integral(self._compute_positive_integrand)
        )

    def _compute_negative_integrand(self, score: Floats) -> Floats:
        return expit(score) * super().score_weight(score)

    def _compute_positive_integrand(self, negated_score: Floats) -> Floats:
        return expit(negated_score) * super().score_weight(-negated_score)

    def if_negative(self, score: Floats) -> Floats:
        return self._integrals.if_negative(score)

    def if_positive(self, score: Floats) -> Floats:
        return self._integrals.if_positive(-score)


class _PartialLosses(NamedTuple):
    """The partial losses as integrals: L0 of the score, and L1 of the negated score."""

    if_negative: _Integral
    if_positive: _Integral


def _fit_exponential_tail(
    function: Callable[[Floats], Floats], boundary: float
) -> tuple[float, float]:
    """Return the value of ``function`` at ``boundary`` and its growth rate away from 0."""
    value, inner_value = function(np.array([boundary, boundary - np.sign(boundary)]))
    if min(value, inner_value) <= 0:
        return 0.0, -1.0
    rate = np.log(value / inner_value)
    return value, rate if abs(rate) > 1e-5 else 0.0


def _extrapolate_tails(function: Callable[[Floats], Floats], score: Floats) -> Floats:
    """Evaluate ``function`` at ``score``, extrapolating exponentially beyond ``_MAX_ABS_SCORE``."""
    clipped_score = np.clip(score, -_MAX_ABS_SCORE, _MAX_ABS_SCORE)
    (_, upper_rate), (_, lower_rate) = (
        _fit_exponential_tail(function, boundary) for boundary in (_MAX_ABS_SCORE, -_MAX_ABS_SCORE)
    )
    return function(clipped_score) * np.exp(
        np.where(score > 0, upper_rate, lower_rate) * np.abs(score - clipped_score)
    )


class _Integral:
    """Integral of ``integrand`` from minus infinity, by adaptive Simpson quadrature."""

    def __init__(self, integrand: Callable[[Floats], Floats]) -> None:
        self.integrand = integrand
        knots = np.linspace(-_MAX_ABS_SCORE, _MAX_ABS_SCORE, int(128 * _MAX_ABS_SCORE) + 1)
        for _ in range(40):
            left, right = knots[:-1], knots[1:]
            midpoint = (left + right) / 2
            areas = self._integrate_panels(left, right)
            if not (np.isfinite(areas).all() and areas.min() >= 0):
                raise ValueError(
                    "weight_function must be finite and non-negative on (0, 1); got integrals "
                    f"from {areas.min():.3g} to {areas.max():.3g} over subintervals."
                )
            error = np.abs(
                self._integrate_panels(left, midpoint)
                + self._integrate_panels(midpoint, right)
                - areas
            )
            needs_refinement = error > 1e-8 * areas + 1e-14 * areas[np.abs(left) < 8].sum()
            if not needs_refinement.any() or len(knots) > 100_000:
                break
            knots = np.sort(np.concatenate([knots, midpoint[needs_refinement]]))
        self.knots = np.append(left, _MAX_ABS_SCORE)
        lower_value, lower_rate = _fit_exponential_tail(integrand, -_MAX_ABS_SCORE)
        if lower_rate >= 0:
            raise ValueError(
                "weight_function must grow more slowly than 1 / c**2 near 0 and 1 / (1 - c)**2 "
                "near 1; with the given function the loss is infinite."
            )
        self.cumulative_areas = np.cumsum(np.append(lower_value / -lower_rate, areas))

    def _integrate_panels(self, left: Floats, right: Floats) -> Floats:
        """Apply Simpson's rule to each interval from ``left`` to ``right``."""
        weighted_sum = (
            self.integrand(left) + 4 * self.integrand((left + right) / 2) + self.integrand(right)
        )
        return (right - left) * weighted_sum / 6

    def __call__(self, score: Floats) -> Floats:
        clipped_score = np.clip(score, -_MAX_ABS_SCORE, _MAX_ABS_SCORE)
        panel = np.searchsorted(self.knots, clipped_score, side="right") - 1
        area = self.cumulative_areas[panel] + self._integrate_panels(
            self.knots[panel], clipped_score
        )
        lower_excess, upper_excess = (
            np.maximum(-_MAX_ABS_SCORE - score, 0),
            np.maximum(score - _MAX_ABS_SCORE, 0),
        )
        (upper_value, upper_rate), (_, lower_rate) = (
            _fit_exponential_tail(self.integrand, boundary)
            for boundary in (_MAX_ABS_SCORE, -_MAX_ABS_SCORE)
        )
        return area * np.exp(lower_rate * lower_excess) + upper_value * (
            np.expm1(upper_rate * upper_excess) / upper_rate if upper_rate else upper_excess
        )
