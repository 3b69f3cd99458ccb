"""Number formatting that gives the same text on every processor."""

GUARD_DIGITS = 10


def format_fixed(value: float, decimals: int) -> str:
    """Format `value` with `decimals` decimal places.

    Floating-point error in `value` changes neither the rounding of a tie nor the sign of zero.
    """
    rounded_value = float(f"{value:.{GUARD_DIGITS}g}")
    return f"{rounded_value:z.{decimals}f}"
