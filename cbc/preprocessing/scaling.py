"""Standardisation of numeric columns, with an indicator for each that has missing values.

Two kernels make one pass over the data each. With numpy, logistic regression was about 15% slower.
"""

from typing import NamedTuple

import numpy as np

from cbc._support.compiling import kernel, kernel_in_place
from cbc._support.records import Dataset
from cbc._support.strided import StridedMatrix, get_value
from cbc._support.threads import map_row_blocks
from cbc._support.types import Floats, Ints
from cbc.preprocessing.outliers import Ramps, screen_outlier_columns, split_at_gap

RAMP_SCALE = 4.0  # gives unit variance if 1/15 of the rows lie beyond the gap


class LinearTermScaler(NamedTuple):
    """The linear terms, in order: intercept, scaled features, missing indicators and ramps."""

    features: Ints
    mean: Floats  # also imputed for missing values
    scale: Floats  # the inverse standard deviation; 0 for a constant column
    missing_proportion: Floats
    bounds: Floats  # lower and upper clipping bounds, of shape (2, n_features)
    ramps: Ramps
    ramp_mean: Floats

    @property
    def term_count(self) -> int:
        """The number of terms, including the intercept."""
        indicator_count = int(np.count_nonzero(self.missing_proportion))
        return 1 + len(self.features) + indicator_count + len(self.ramp_mean)


def fit_linear_terms(
    dataset: Dataset, features: Ints, *, split_outliers: bool, max_extrapolation: float = np.inf
) -> tuple[LinearTermScaler, Floats]:
    """Fit a scaler to ``features``; return it and the terms, of shape (n_terms, n_samples).

    If ``split_outliers`` is true, the outliers of a column get separate terms; see `split_at_gap`.
    A term extrapolates by at most ``max_extrapolation`` times its training range.
    """
    X, statistics, ramp_rows = dataset.X, np.zeros((3, 0)), []
    bounds = np.repeat([[-np.inf], [np.inf]], X.shape[1], axis=1)
    matrix = StridedMatrix.from_array(X)
    if len(features):
        statistics = _compute_column_statistics(matrix, X.shape[1], dataset.weight)
        if len(overflowing_features := features[~np.isfinite(statistics[1, features])]):
            raise ValueError(
                f"Column {overflowing_features[0]} (zero-based) of X has values too large to "
                "square in float64. "
                "Rescale the column."
            )
        deviation = statistics[1] * (dataset.level_counts == 0)
        for j in screen_outlier_columns(X, deviation) if split_outliers else ():
            bounds[:, j], column_ramps = split_at_gap(X, j, dataset.y, dataset.weight)
            clipped_matrix = StridedMatrix.from_array(X[:, [j]].clip(*bounds[:, j]))
            statistics[:, [j]] = _compute_column_statistics(clipped_matrix, 1, dataset.weight)
            ramp_rows += column_ramps
        if max_extrapolation < np.inf:
            low, high = (
                np.nan_to_num(ufunc.reduce(X)).clip(*bounds) for ufunc in (np.fmin, np.fmax)
            )
            bounds = bounds.clip(
                low - max_extrapolation * (high - low), high + max_extrapolation * (high - low)
            )
    mean, deviation, missing_proportion = statistics.take(features, axis=1)
    scale = 1 / np.where(deviation > 0, deviation, np.inf)
    ramps = Ramps.from_rows(ramp_rows)
    ramp_mean = (ramp_values := ramps.transform(X)) @ dataset.weight / dataset.weight.sum()
    bounds = bounds.take(features, axis=1)
    scaler = LinearTermScaler(features, mean, scale, missing_proportion, bounds, ramps, ramp_mean)
    terms = np.empty((scaler.term_count, len(X)))
    map_row_blocks(
        lambda *row_range: _write_terms(scaler, matrix, *row_range, terms), len(X), len(terms)
    )
    terms[len(terms) - len(ramp_values) :] = RAMP_SCALE * (ramp_values - ramp_mean[:, None])
    return scaler, terms


@kernel
def _compute_column_statistics(matrix: StridedMatrix, column_count: int, weight: Floats) -> Floats:
    """Return the weighted mean, standard deviation and missing proportion of each column.

    The result has shape (3, column_count).
    """
    total_weight, statistics = 0.0, np.zeros((3, column_count))
    origin, missing_weight = np.zeros(column_count), np.zeros(column_count)
    sums, square_sums = np.zeros(column_count), np.zeros(column_count)
    # Shifting by an observed value gives a constant column a variance of exactly 0, and avoids
    # cancellation in large values such as timestamps.
    for j in range(column_count):
        for i in range(len(weight)):
            value = get_value(matrix, i, j)
            if not np.isnan(value):
                origin[j] = value
                break
    for i, row_weight in enumerate(weight):
        total_weight += row_weight
        for j in range(column_count):
            raw_value = get_value(matrix, i, j)
            is_missing = np.isnan(raw_value)
            value = 0.0 if is_missing else raw_value - origin[j]
            missing_weight[j] += row_weight if is_missing else 0.0
            sums[j] += row_weight * value
            square_sums[j] += row_weight * value * value
    for j in range(column_count):
        observed_weight = (
            total_weight - missing_weight[j] if total_weight > missing_weight[j] else 1.0
        )
        mean = sums[j] / observed_weight
        statistics[0, j], statistics[2, j] = origin[j] + mean, missing_weight[j] / total_weight
        statistics[1, j] = np.sqrt(abs(square_sums[j] / observed_weight - mean * mean))
    return statistics


@kernel_in_place
def _write_terms(
    scaler: LinearTermScaler, matrix: StridedMatrix, start: int, stop: int, terms: Floats
) -> None:
    """Write every term except the ramps into ``terms``, for the rows from ``start`` to ``stop``."""
    for block_start in range(start, stop, 256):  # blocking keeps C-ordered rows in the cache
        row_count, indicator_index = min(256, stop - block_start), 1 + len(scaler.features)
        for i in range(row_count):
            terms[0, block_start + i] = 1.0
        for k, j in enumerate(scaler.features):
            out, mean, scale = terms[1 + k, block_start:], scaler.mean[k], scaler.scale[k]
            low, high = scaler.bounds[0, k], scaler.bounds[1, k]
            for i in range(row_count):
                raw_value = get_value(matrix, block_start + i, j)
                value = low if raw_value < low else high if raw_value > high else raw_value
                out[i] = 0.0 if np.isnan(raw_value) else (value - mean) * scale
            if scaler.missing_proportion[k]:
                for i in range(row_count):
                    raw_value = get_value(matrix, block_start + i, j)
                    terms[indicator_index, block_start + i] = (
                        np.isnan(raw_value) - scaler.missing_proportion[k]
                    )
                indicator_index += 1
