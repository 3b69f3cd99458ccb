"""Validation of numeric parameters."""

import math
from numbers import Integral, Real
from typing import Any


def check_number(
    name: str, value: Any, low: float = 0, high: float = math.inf, *, include_low: bool = False
) -> None:
    """Raise ``ValueError`` unless ``low < value < high``; ``include_low`` also allows ``low``."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and (low < value < high or (include_low and value == low))):
        interval = f"{'[' if include_low else '('}{low}, {high})"
        raise ValueError(f"{name} must be a number in {interval}; got {value!r}.")


def check_count(name: str, value: object, low: int = 1, high: float = math.inf) -> None:
    """Raise ``ValueError`` unless ``value`` is an integer with ``low <= value <= high``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {bounds}; got {value!r}.")
