"""Monte Carlo uncertainty of a mean over replications."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats


def compute_half_width(values: Any) -> Any:
    """Return the half-width of the 95% t interval for the mean of `values`.

    If `values` is grouped, the result has one half-width per group. The half-width is NaN for a
    single value.
    """
    return values.sem() * stats.t.ppf(0.975, values.count() - 1)


def compute_limits(differences: ArrayLike) -> tuple[float, float, float]:
    """Return the mean of paired `differences`, and the lower and upper 95% confidence limits."""
    values = pd.Series(differences)
    mean, half_width = values.mean(), compute_half_width(values)
    return mean, mean - half_width, mean + half_width


def format_with_interval(differences: ArrayLike, decimals: int, shown: bool = True) -> str:
    """Format the mean of `differences` and, if `shown` is true, its 95% confidence interval.

    A negative limit that rounds to zero keeps its sign.
    """
    formatted_limits = (
        f"{round(x, 9) + 0.0:+.{decimals}f}".replace("-", "−") for x in compute_limits(differences)
    )
    mean, low, high = formatted_limits
    return f"{mean} ({low} to {high})" if shown else mean


def resample_means(
    replications: pd.DataFrame, seed: int, resample_count: int = 400
) -> pd.DataFrame:
    """Return the column means of `replications` and of `resample_count` bootstrap samples.

    Row 0 contains the means of `replications`, and each later row the means of one sample.
    """
    row_count = len(replications)
    draw_counts = np.random.default_rng(seed).multinomial(
        row_count, [1 / row_count] * row_count, resample_count
    )
    weights = np.vstack([np.ones(row_count), draw_counts]) / row_count
    means = pd.DataFrame(weights @ replications.to_numpy(), columns=replications.columns)
    return means.rename_axis("resample")
