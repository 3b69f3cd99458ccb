"""Training samples, presorted by every column and kept in order as nodes are split.

An entry packs a sample into 64 bits, so that a scan reads memory sequentially: the rank of its
value, or its level (32 bits), its row (31 bits) and its label (1 bit).
"""

from typing import NamedTuple

import numpy as np

from cbc._support.compiling import kernel, kernel_in_place, kernel_inline, unsigned
from cbc._support.records import Dataset, count_row_occurrences
from cbc._support.sorting import sort_indices
from cbc._support.threads import map_in_threads
from cbc._support.types import Bools, Floats, Ints

MISSING_RANK = 2**31 - 1


@kernel_inline
def get_rank(entry: int) -> int:
    return entry >> 32


@kernel_inline
def get_row(entry: int) -> int:
    return unsigned((entry & 0xFFFFFFFF) >> 1)


@kernel_inline
def get_label(entry: int) -> int:
    return entry & 1


def sort_columns(dataset: Dataset) -> Ints:
    """Return the sorted entries, missing values last, of shape (n_features, n_samples)."""
    entries = np.empty(dataset.X.shape[::-1], dtype=np.int64)

    def sort_column(j: int) -> None:
        column = dataset.X[:, j] + 0.0  # a copy, with no negative zeros
        _write_sort_keys(column, column.view(np.int64), entries[j])
        entries[j].sort()  # several times as fast as an argsort of the values
        _resolve_key_ties(column, entries[j])
        _pack_entries(column, dataset.y, dataset.level_counts[j] > 0, entries[j])

    map_in_threads(sort_column, range(len(entries)), entries.size)
    return entries


def find_missing_columns(entries: Ints) -> Bools:
    """Return a mask of the columns that have a missing value."""
    return entries[:, -1] >> 32 == MISSING_RANK


@kernel_in_place
def _write_sort_keys(column: Floats, bits: Ints, keys: Ints) -> None:
    """Write each value's leading 32 bits, in an order-preserving form, and its row into ``keys``.

    ``bits`` is a view of ``column``, in which missing values are overwritten with infinity.
    """
    for row, value in enumerate(column):
        if np.isnan(value):
            column[row] = np.inf
        keys[row] = (bits[row] ^ (bits[row] >> 63 & 2**63 - 1)) >> 32 << 32 | row


@kernel_in_place
def _resolve_key_ties(column: Floats, keys: Ints) -> None:
    """Replace sorted ``keys`` by their rows, and sort each run of equal leading bits by value."""
    run_start, is_sorted = 0, True
    for k in range(len(keys)):
        is_run_end = k == len(keys) - 1 or keys[k] >> 32 != keys[k + 1] >> 32
        keys[k] &= 0xFFFFFFFF
        is_sorted &= k == run_start or column[keys[k - 1]] <= column[keys[k]]
        if is_run_end:
            if not is_sorted:
                sort_indices(column, keys[run_start : k + 1])
            run_start, is_sorted = k + 1, True


@kernel_in_place
def _pack_entries(column: Floats, y: Bools, is_categorical: bool, entries: Ints) -> None:
    """Replace the sorted row indices in ``entries`` by packed entries."""
    rank, previous_value = 0, column[entries[0]]
    for k, row in enumerate(entries):
        value = column[row]
        rank += value > previous_value
        previous_value = value
        key = MISSING_RANK if value == np.inf else int(value) if is_categorical else rank
        entries[k] = key << 32 | row << 1 | y[row]


class SortedSamples(NamedTuple):
    """The samples of every node, which are ``entries[:, start[node] : stop[node]]``."""

    entries: Ints
    weight: Floats  # by row; empty if every row is one sample of weight 1
    counts: Floats  # by row: the number of samples that it represents
    start: Ints
    stop: Ints
    goes_left: Bools  # by row, at the latest split
    buffer: Ints  # workspace of `partition_samples`
    level_counts: Ints

    @classmethod
    def from_dataset(
        cls, dataset: Dataset, entries: Ints, rows: Ints | None, min_samples_leaf: int
    ) -> SortedSamples:
        """Initialise the root with the ``rows`` of ``dataset``, or all rows if ``rows`` is None."""
        occurrences = count_row_occurrences(rows, len(dataset.weight))
        fields = _initialize_root(
            entries, dataset.weight * occurrences, dataset.counts * occurrences, min_samples_leaf
        )
        return cls._make([*fields, dataset.level_counts])


@kernel
def _initialize_root(
    entries: Ints, weight: Floats, counts: Floats, min_samples_leaf: int
) -> tuple[np.ndarray, ...]:
    """Return the fields of `SortedSamples` up to ``buffer``, for the rows of positive weight."""
    row_count, is_unweighted = 0, True
    for i in range(len(weight)):
        row_count += weight[i] > 0
        is_unweighted &= weight[i] == 0 or weight[i] == counts[i] == 1
    selected_entries, selected_count = (
        np.empty(len(entries) * row_count + 1, dtype=np.int64),
        unsigned(0),
    )
    for entry in entries.reshape(-1):
        selected_entries[selected_count] = entry
        selected_count += unsigned(row_count == len(weight) or weight[get_row(entry)] > 0)
    bounds = np.zeros((2, 2 * int(min(row_count, counts.sum() / min_samples_leaf + 1))), np.int64)
    bounds[1, 0] = row_count
    buffers = np.empty(len(weight), dtype=np.bool_), np.empty(row_count + 1, dtype=np.int64)
    by_row = weight[: 0 if is_unweighted else len(weight)], counts
    return (
        selected_entries[:-1].reshape((len(entries), row_count)),
        *by_row,
        bounds[0],
        bounds[1],
        *buffers,
    )


@kernel_in_place
def partition_samples(samples: SortedSamples, node: int, left: int, column_count: int) -> None:
    """Stably partition the entries of ``node`` between its children ``left`` and ``left + 1``.

    Only the first ``column_count`` columns are partitioned.
    """
    start, stop = samples.start[node], samples.stop[node]
    goes_left, buffer = samples.goes_left, samples.buffer
    for j in range(column_count):
        entries = samples.entries[j, start:stop]
        left_count = right_count = unsigned(0)
        for entry in entries:  # written to both sides, to avoid an unpredictable branch
            entries[left_count] = buffer[right_count] = entry
            is_left = unsigned(goes_left[get_row(entry)])
            left_count, right_count = left_count + is_left, right_count + unsigned(1) - is_left
        right_entries = entries[left_count:]
        for k in range(len(right_entries)):
            right_entries[k] = buffer[k]
        samples.stop[left] = samples.start[left + 1] = stop - len(right_entries)
    samples.start[left], samples.stop[left + 1] = start, stop
