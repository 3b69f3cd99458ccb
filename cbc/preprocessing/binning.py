"""Encoding of columns as small integers: 0 if missing, else a level or a quantile bin from 1."""

from typing import NamedTuple

import numpy as np

from cbc._support.compiling import kernel, kernel_in_place, unsigned
from cbc._support.records import Dataset
from cbc._support.strided import StridedMatrix, get_value
from cbc._support.threads import map_in_threads, map_row_blocks
from cbc._support.types import Bools, Floats, Ints

MAX_BINS = 255
_SUBSAMPLE_SIZE = 100_000
_ROW_BLOCK_SIZE = 256  # rows whose binary searches are interleaved


class BinMapper(NamedTuple):
    """The mapping from values to bin codes, for the columns in ``features``."""

    features: Ints
    sizes: Ints  # the number of codes per column, including the code for missing values
    categorical: Bools
    edges: Floats  # a value at most the k-th edge has a code of at most k + 1

    @property
    def width(self) -> int:
        """The maximum number of codes in any column."""
        return int(self.sizes.max(initial=1))

    def encode(self, X: Floats) -> Ints:
        """Return the bin codes of ``X``, of shape (n_binned_features, n_samples)."""
        codes = np.empty((len(self.features), len(X)), dtype=np.min_scalar_type(self.width - 1))
        if len(codes):
            matrix = StridedMatrix.from_array(X)
            map_row_blocks(
                lambda *row_range: _encode_rows(self, matrix, *row_range, codes),
                len(X),
                5 * len(codes),
            )
        return codes


class BinnedData(NamedTuple):
    """The bin mapper of a dataset, its bin codes, and the weighted mean value of each bin."""

    bins: BinMapper
    codes: Ints
    centres: Floats


def bin_columns(dataset: Dataset, *, numeric: bool, max_bins: int = MAX_BINS) -> BinnedData:
    """Bin the categorical columns and, if ``numeric`` is true, the numeric columns.

    The number of bins of a numeric column is limited to ``max_bins``.
    """
    features = np.flatnonzero((dataset.level_counts > 0) | numeric)
    level_counts, X, weight = dataset.level_counts[features], dataset.X, dataset.weight
    edge_capacity = 2 ** min(max_bins, len(weight)).bit_length() if numeric else 0
    edges = np.full((len(features), edge_capacity), np.inf)
    centres, sizes = np.zeros_like(edges), level_counts + 1
    if numeric and len(weight) > _SUBSAMPLE_SIZE:
        # Subsample with a fixed seed: a constant stride could alias with periodic data.
        rows = np.sort(np.random.default_rng(0).integers(len(weight), size=_SUBSAMPLE_SIZE))
        X, weight = X[rows], weight[rows]
    is_unweighted = weight.min() == weight.max()

    def fit_column(k: int) -> None:
        column = X[:, features[k]]
        order = slice(None) if is_unweighted else column.argsort()
        sorted_values = np.sort(column) if is_unweighted else column[order]
        sizes[k] = 1 + _compute_quantile_bins(
            sorted_values, weight[order], max_bins, edges[k], centres[k]
        )

    map_in_threads(fit_column, np.flatnonzero(level_counts == 0).tolist(), 5 * X.size)
    bins = BinMapper(features, sizes, level_counts > 0, edges)
    return BinnedData(bins, bins.encode(dataset.X), centres)


@kernel_in_place
def _compute_quantile_bins(
    sorted_values: Floats, weight: Floats, max_bins: int, edges: Floats, centres: Floats
) -> int:
    """Write the ``edges`` and ``centres`` of at most ``max_bins`` bins; return the bin count.

    The bins have about equal weight. If there are few distinct values, each has its own bin.
    """
    row_count, distinct_count, remaining_weight = 0, 0, 0.0
    while row_count < len(sorted_values) and not np.isnan(sorted_values[row_count]):
        distinct_count += row_count == 0 or sorted_values[row_count] > sorted_values[row_count - 1]
        remaining_weight += weight[row_count]
        row_count += 1
    bin_count, bin_weight, weighted_sum = 0, 0.0, 0.0
    for i in range(row_count):
        bin_weight += weight[i]
        weighted_sum += weight[i] * sorted_values[i]
        is_last = i == row_count - 1
        if is_last or sorted_values[i + 1] > sorted_values[i]:
            distinct_count -= 1
            remaining_bins = max_bins - bin_count
            if is_last or (
                remaining_bins > 1
                and (
                    distinct_count < remaining_bins
                    or bin_weight * remaining_bins >= remaining_weight * (1 - 1e-9)
                )
            ):
                if not is_last:
                    midpoint = sorted_values[i] / 2 + sorted_values[i + 1] / 2
                    edges[bin_count] = (
                        midpoint if midpoint < sorted_values[i + 1] else sorted_values[i]
                    )
                bin_count += 1
                centres[bin_count] = weighted_sum / bin_weight
                remaining_weight, bin_weight, weighted_sum = remaining_weight - bin_weight, 0.0, 0.0
    return max(bin_count, 1)


@kernel
def _encode_rows(
    bins: BinMapper, matrix: StridedMatrix, start: int, stop: int, codes: Ints
) -> None:
    """Write the bin codes of the rows from ``start`` to ``stop`` into ``codes``.

    Branchless binary searches on a block of rows are several times as fast as ``np.searchsorted``.
    """
    column, bin_indices = np.empty(_ROW_BLOCK_SIZE), np.empty(_ROW_BLOCK_SIZE, dtype=np.uint64)
    for block_start in range(start, stop, _ROW_BLOCK_SIZE):
        row_count = min(_ROW_BLOCK_SIZE, stop - block_start)
        for k, feature in enumerate(bins.features):
            edges, out = bins.edges[k], codes[k, block_start:]
            for i in range(row_count):
                column[i], bin_indices[i] = get_value(matrix, block_start + i, feature), 0
            half_width = 0 if bins.categorical[k] else len(edges) // 2
            while half_width:
                if half_width < bins.sizes[k]:
                    step, offset = unsigned(half_width), unsigned(half_width - 1)
                    for i in range(row_count):
                        bin_indices[i] += step * unsigned(
                            edges[bin_indices[i] + offset] < column[i]
                        )
                half_width //= 2
            for i in range(row_count):
                code = column[i] if bins.categorical[k] else float(bin_indices[i])
                out[i] = 0 if np.isnan(column[i]) else int(code) + 1
