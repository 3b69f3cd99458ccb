"""Threshold comparisons in which a probability within rounding error of the threshold is a tie.

A tie is predicted as negative.
"""

from fractions import Fraction

import numpy as np

from cbc._support.compiling import kernel
from cbc._support.types import Bools, Floats

THRESHOLD_TOLERANCE = 1e-12  # relative for probabilities, absolute for log-odds


@kernel
def snap_to_threshold(p: Floats, threshold: float) -> Floats:
    """Replace the values of ``p`` within rounding error of ``threshold`` by ``threshold``.

    Modify ``p`` in place and return it. The replaced values are ties, so are predicted as negative.
    """
    for i in range(len(p)):
        p[i] = threshold if abs(p[i] - threshold) <= THRESHOLD_TOLERANCE * threshold else p[i]
    return p


def exceeds_threshold(p: Floats, threshold: Floats | float) -> Bools:
    """Return whether each probability exceeds ``threshold`` by more than rounding error."""
    return p > threshold * (1 + THRESHOLD_TOLERANCE)


def round_to_rational(value: float) -> float:
    """Return the ratio of small integers within rounding error of ``value``, or else ``value``.

    For example, costs of 0.3 and 3 then give a threshold of exactly 1/11.
    """
    rational_value = float(Fraction(value).limit_denominator(100_000))
    return rational_value if abs(rational_value - value) <= 1e-13 * value else value


def round_tied_thresholds(p: Floats, threshold: Floats) -> Floats:
    """Apply `round_to_rational`, in place, to each ``threshold`` whose ``p`` nearly equals it."""
    tied_rows = np.flatnonzero(np.abs(p - threshold) <= THRESHOLD_TOLERANCE)
    unique_values, inverse = np.unique(threshold[tied_rows], return_inverse=True)
    threshold[tied_rows] = np.array([round_to_rational(value) for value in unique_values])[inverse]
    return threshold
