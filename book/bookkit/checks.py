"""Assertions of theorems, which are true at every setting and display their claim on success."""

import numpy as np
from numpy.typing import ArrayLike

from bookkit.text import show_text


def check(condition: ArrayLike, claim: str) -> None:
    """Display the Markdown `claim` if all of `condition` is true; else raise `AssertionError`."""
    if not np.size(condition):
        raise AssertionError(f"condition is empty, so this claim is unchecked: {claim}")
    if not np.all(condition):
        raise AssertionError(f"This should hold at every setting, but condition is false: {claim}")
    show_text(f"✓ {claim}")


def check_close(
    actual: ArrayLike,
    expected: ArrayLike,
    claim: str,
    *,
    rtol: float = 1e-7,
    atol: ArrayLike = 1e-12,
) -> None:
    """Check that `actual` is close to `expected`. `atol` may give one tolerance per element."""
    is_close = np.isclose(actual, expected, rtol=rtol, atol=atol)
    if not np.all(is_close):
        max_difference = np.max(np.abs(np.asarray(actual, float) - np.asarray(expected, float)))
        claim = f"{claim} actual and expected differ by up to {max_difference:.3g}."
    check(is_close, claim)
