"""Linear terms for outliers, such as the sentinel -9999, or a cluster of very large values.

The outliers alone would determine a single slope for such a column. The column is therefore split,
at the gap between inliers and outliers, into a clipped term and ramp terms. A linear combination of
these still equals the unclipped column, so the fit can recover the single slope.
"""

from typing import NamedTuple

import numpy as np

from cbc._support.types import Bools, Floats, Ints

_MIN_GAP_RATIO = 5.0  # an outlier's distance from the median, divided by that of any inlier
_MIN_CHI_SQUARE = 10.0  # the score statistic above which a single slope is significant


class Ramps(NamedTuple):
    """Terms that rise from 0 at ``start`` to 1 at ``stop``, and are constant on either side."""

    features: Ints
    start: Floats
    stop: Floats

    @classmethod
    def from_rows(cls, rows: list[tuple[int, float, float]]) -> Ramps:
        """Build the ramps from a list of (feature, start, stop) tuples."""
        features, start, stop = np.reshape(rows, (-1, 3)).T
        return cls(features.astype(int), start.copy(), stop.copy())  # contiguous, for kernels

    def transform(self, X: Floats) -> Floats:
        """Return the terms, of shape (n_ramps, n_samples). A missing value gives 0."""
        position = (X[:, self.features] - self.start) / (self.stop - self.start)
        return np.nan_to_num(position.clip(0, 1)).T

    def format_intervals(self) -> list[str]:
        """Return each ramp's start and stop as text."""
        return [f"{start:.10g} to {stop:.10g}" for start, stop in zip(self.start, self.stop)]


def screen_outlier_columns(X: Floats, deviation: Floats) -> Ints:
    """Return the indices of the columns that may have outliers, from about 100 sampled rows.

    A column qualifies if its standard ``deviation`` is large relative to the central range of those
    rows, or if one gap between consecutive values spans most of their full range.
    """
    sorted_rows = np.sort(X[:: 1 + len(X) // 100], axis=0)
    last_index, columns = (
        np.count_nonzero(sorted_rows == sorted_rows, axis=0) - 1,
        np.arange(len(deviation)),
    )
    trim_count = (last_index + 10) // 10 * (last_index > 1)
    central_range = sorted_rows[last_index - trim_count, columns] - sorted_rows[trim_count, columns]
    max_gap = np.fmax.reduce(sorted_rows[1:] - sorted_rows[:-1], initial=0)
    full_range = sorted_rows[last_index, columns] - sorted_rows[0]
    has_gap = (max_gap > 0.6 * full_range) & (max_gap < full_range)
    return np.flatnonzero((deviation > 0.6 * central_range) | (has_gap & (deviation > 0)))


def split_at_gap(
    X: Floats, feature: int, positive: Bools, weight: Floats
) -> tuple[tuple[float, float], list[tuple[int, float, float]]]:
    """Return the bounds of a column's clipped term, and its ramps as (feature, start, stop).

    Each tail with outliers has one ramp across the gap, and one across the outliers. There are no
    ramps if the column has no gap, or if a single slope is significant and fits about as well.
    """
    is_present = ~np.isnan(X[:, feature])
    column, bounds, ramps = X[is_present, feature], [-np.inf, np.inf], []
    values = np.unique(column)
    inliers = _select_inliers(values)
    tails = values[values <= inliers[0]][::-1], values[values >= inliers[-1]]
    for tail_index, (boundary, *outliers) in enumerate(tails):
        if outliers:
            bounds[tail_index] = boundary
            spans = (boundary, outliers[0]), (outliers[0], outliers[-1])
            ramps += [(feature, start, stop) for start, stop in spans if start != stop]
    if ramps:
        terms = np.vstack(
            [column.clip(*bounds), Ramps.from_rows(ramps).transform(X)[:, is_present]]
        )
        labels = positive[is_present], weight[is_present]
        linear_statistic, split_statistic = (
            _compute_chi_square(design, *labels) for design in (column[None], terms)
        )
        if linear_statistic > _MIN_CHI_SQUARE and split_statistic - linear_statistic < 2 * len(
            ramps
        ):  # Akaike's criterion
            return (-np.inf, np.inf), []
    return (bounds[0], bounds[1]), ramps


def _select_inliers(values: Floats) -> Floats:
    """Return the majority of the sorted, distinct ``values`` that a gap separates from outliers."""
    distance = np.abs(values - values[(len(values) - 1) // 2])
    radii = np.unique(distance[distance > 0])
    gap_radii = radii[:-1][radii[1:] / _MIN_GAP_RATIO > radii[:-1]]
    return values[
        distance <= gap_radii[gap_radii >= np.sort(distance)[len(values) // 2]].min(initial=np.inf)
    ]


def _compute_chi_square(terms: Floats, positive: Bools, weight: Floats) -> float:
    """Return the score statistic of a logistic regression of ``positive`` on ``terms``."""
    centred_matrix = np.vstack([positive, terms])
    centred_matrix = (
        centred_matrix - np.average(centred_matrix, 1, weight, keepdims=True)
    ) * np.sqrt(weight)
    y, design = np.split(
        (centred_matrix / np.abs(centred_matrix).max(1, keepdims=True).clip(1e-300)).T, [1], 1
    )
    fitted_values = design @ np.linalg.lstsq(design, y)[0]
    return weight.sum() * np.square(fitted_values).sum() / max(np.square(y).sum(), 1)
