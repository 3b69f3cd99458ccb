"""Confidence intervals for a ratio of sums over independent clusters, valid for rare events.

A normal interval undercovers when a few false negatives, or none, determine the variance. Each
bound is instead a quantile of the Bayesian bootstrap after adding one pseudo-observation, the most
extreme one expected on that side. For a proportion of rows this gives the Clopper-Pearson interval.
The quantile is approximated from the first three moments.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from cbc._support.compiling import kernel_summing
from cbc._support.types import Floats

ERROR_RATE = 0.05
POWER_SUM_COUNT = 10

# The numerator and denominator of an added cluster: scalars, or one value per interval.
type PseudoObservation = tuple[float | Floats, float | Floats]


class Interval(NamedTuple):
    """A point estimate and its confidence bounds."""

    estimate: float
    low: float
    high: float

    def negate(self) -> Interval:
        """Return the interval of the negated quantity."""
        return Interval(0.0 - self.estimate, 0.0 - self.high, 0.0 - self.low)


ZERO_INTERVAL = Interval(0.0, 0.0, 0.0)


def compute_ratio_interval(
    numerators: Floats,
    denominators: Floats,
    counts: Floats,
    lower: PseudoObservation,
    upper: PseudoObservation,
) -> Floats:
    """Apply `compute_interval` at the 95% level to each row of ``numerators``.

    ``numerators`` has shape (n_intervals, n_clusters), and ``denominators`` broadcasts to it.
    ``counts`` is the multiplicity of each cluster.
    """
    power_sums = np.empty((len(numerators), POWER_SUM_COUNT))
    for out, numerator, denominator in zip(
        power_sums, numerators, np.broadcast_to(denominators, numerators.shape)
    ):
        sum_powers(numerator, denominator.copy(), counts, out)
    return compute_interval(power_sums, lower, upper, ERROR_RATE)


@kernel_summing
def sum_powers(numerator: Floats, denominator: Floats, counts: Floats, out: Floats) -> None:
    """Write the cluster count, then the sums of all monomials of degree 1 to 3, into ``out``.

    With x the numerator and z the denominator of a cluster, ``sum_xxz`` is the sum of x * x * z.
    """
    cluster_count = sum_x = sum_z = sum_xx = sum_xz = sum_zz = sum_xxx = sum_xxz = sum_xzz = (
        sum_zzz
    ) = 0.0
    for i in range(len(numerator)):
        x, z, count = numerator[i], denominator[i], counts[i]
        cluster_count, sum_x, sum_z = (
            cluster_count + count * (z > 0),
            sum_x + count * x,
            sum_z + count * z,
        )
        xx, zz = count * x * x, count * z * z
        sum_xx, sum_xz, sum_zz = sum_xx + xx, sum_xz + count * x * z, sum_zz + zz
        sum_xxx, sum_xxz, sum_xzz, sum_zzz = (
            sum_xxx + xx * x,
            sum_xxz + xx * z,
            sum_xzz + zz * x,
            sum_zzz + zz * z,
        )
    for k, total in enumerate(
        (cluster_count, sum_x, sum_z, sum_xx, sum_xz, sum_zz, sum_xxx, sum_xxz, sum_xzz, sum_zzz)
    ):
        out[k] = total


def compute_interval(
    power_sums: Floats,
    lower: PseudoObservation,
    upper: PseudoObservation,
    error_rate: float | Floats,
) -> Floats:
    """Return the ratio of sums, its lower bound and its upper bound; shape (3, n_intervals).

    Each row of ``power_sums`` is an output of `sum_powers`. ``lower`` and ``upper`` are the
    pseudo-observations that are added for the respective bound.
    """
    count, sum_x, sum_z, sum_xx, sum_xz, sum_zz, sum_xxx, sum_xxz, sum_xzz, sum_zzz = power_sums.T
    pseudo_x, pseudo_z = np.empty((2, 2, len(power_sums)))
    (pseudo_x[0], pseudo_z[0]), (pseudo_x[1], pseudo_z[1]) = lower, upper
    mean = (sum_x + pseudo_x) / (sum_z + pseudo_z)
    residual = pseudo_x - mean * pseudo_z
    sum_squares = np.maximum(sum_xx - mean * (2 * sum_xz - mean * sum_zz), 0) + residual**2
    sum_cubes = sum_xxx - mean * (3 * sum_xxz - mean * (3 * sum_xzz - mean * sum_zzz)) + residual**3
    standard_error = np.sqrt(sum_squares * (count + 1) / (count + 2)) / (sum_z + pseudo_z)
    skewness = 2 * sum_cubes / np.where(sum_squares > 0, sum_squares, 1) ** 1.5
    quantile_level = 0.5 + np.array([[-0.5], [0.5]]) * (1 - error_rate)
    bounds = mean + standard_error * _compute_gamma_quantile(quantile_level, skewness.clip(-2, 2))
    return np.where(sum_z > 0, [sum_x / np.where(sum_z > 0, sum_z, 1), *bounds], np.nan)


def _compute_gamma_quantile(quantile_level: Floats, skewness: Floats) -> Floats:
    """Return the standardised Pearson type III quantile at ``quantile_level`` and ``skewness``."""
    skewness = np.where(np.abs(skewness) > 1e-5, skewness, 1e-5)
    shape = 4 / skewness**2
    return (
        (gammaincinv(shape, np.where(skewness > 0, quantile_level, 1 - quantile_level)) - shape)
        * skewness
        / 2
    )


def compute_size_biased_mean(values: Floats, counts: float | Floats = 1) -> float:
    """Return the mean of ``values``, weighted by ``values * counts``.

    For cluster sizes, this is the expected size of the cluster of a randomly drawn row.
    """
    weights = values * counts
    return float(np.einsum("i,i", weights, values) / (weights.sum() or 1))
