"""Each node's sums by feature and code, for the current level of a shallow tree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbc._support.compiling import kernel_in_place, kernel_inline, unsigned
from cbc._support.types import Bools, Floats, Ints

SUMS_DTYPE = np.dtype([("residual", np.float64), ("hessian", np.float64)], align=True)
Sums = NDArray[np.void]  # of `SUMS_DTYPE`

_BATCH_SIZE = 8192  # rows that are added together, from the cache
_FEATURE_BLOCK_SIZE = 4  # features whose sums are interleaved, and computed in one pass


class Batch(NamedTuple):
    """Workspace for the rows that are added together."""

    rows: Ints
    offsets: Ints  # of each row's slot
    addends: Sums

    @classmethod
    def allocate(cls) -> Batch:
        """Return uninitialised arrays."""
        rows, offsets = np.empty((2, _BATCH_SIZE), dtype=np.uint32)
        return cls(rows, offsets, np.empty(_BATCH_SIZE, dtype=SUMS_DTYPE))


class Histograms(NamedTuple):
    """The histograms of the nodes in one level of a tree.

    Only the smaller of two children is summed. The histogram of the larger child is the parent's
    histogram minus the smaller child's.
    """

    codes: Ints
    sizes: Ints
    features: Ints  # those sampled for the current tree
    is_training: Bools
    node_of_row: Ints
    sums: Sums  # a row for each block of features: by slot, code and feature
    slot_size: int
    slot: Ints  # by node; the larger child takes over its parent's
    is_summed: Bools  # by node
    batch: Batch

    @classmethod
    def allocate(
        cls, codes: Ints, sizes: Ints, features: Ints, is_training: Bools, leaf_count: int
    ) -> Histograms:
        """Return the workspace of a tree with ``leaf_count`` leaves."""
        slot_size = _FEATURE_BLOCK_SIZE * int(sizes.max())
        block_count = -(-len(features) // _FEATURE_BLOCK_SIZE)
        return cls(
            codes,
            sizes,
            features,
            is_training,
            node_of_row=np.empty(len(is_training), dtype=np.uint16),
            sums=np.empty((block_count, leaf_count // 2 * slot_size), dtype=SUMS_DTYPE),
            slot_size=slot_size,
            slot=np.zeros(2 * leaf_count, dtype=np.int64),
            is_summed=np.ones(2 * leaf_count, dtype=bool),
            batch=Batch.allocate(),
        )


@kernel_in_place
def fill_histograms(
    histograms: Histograms, residual: Floats, hessian: Floats, level_start: int
) -> None:
    """Build the histograms of the nodes from ``level_start`` to ``2 * level_start``."""
    for sums in histograms.sums:
        new_slots = sums[
            level_start // 2 * histograms.slot_size : level_start * histograms.slot_size
        ]
        for bin_index in range(len(new_slots)):
            new_slots[bin_index]["residual"] = new_slots[bin_index]["hessian"] = 0.0
    for start in range(0, len(residual), _BATCH_SIZE):
        count = _gather_batch(histograms, residual, hessian, start)
        for block in range(len(histograms.sums)):
            _add_batch(histograms, block, count)
    for block, sums in enumerate(histograms.sums):
        bin_count, block_start = 0, _FEATURE_BLOCK_SIZE * block
        for feature in histograms.features[block_start : block_start + _FEATURE_BLOCK_SIZE]:
            bin_count = max(bin_count, _FEATURE_BLOCK_SIZE * histograms.sizes[feature])
        for node in range(max(level_start, 2), 2 * level_start):
            smaller_child_sums = sums[histograms.slot[node] * histograms.slot_size :]
            larger_child_sums = sums[histograms.slot[node ^ 1] * histograms.slot_size :]
            for bin_index in range(bin_count if histograms.is_summed[node] else 0):
                larger_child_sums[bin_index]["residual"] -= smaller_child_sums[bin_index][
                    "residual"
                ]
                larger_child_sums[bin_index]["hessian"] -= smaller_child_sums[bin_index]["hessian"]


@kernel_inline
def locate_histogram(histograms: Histograms, k: int, node: int) -> tuple[int, slice]:
    """Return the index into ``sums`` of a node's histogram of the ``k``-th sampled feature."""
    start = histograms.slot[node] * histograms.slot_size + k % _FEATURE_BLOCK_SIZE
    stop = start + _FEATURE_BLOCK_SIZE * histograms.sizes[histograms.features[k]]
    return k // _FEATURE_BLOCK_SIZE, slice(start, stop, _FEATURE_BLOCK_SIZE)


@kernel_inline
def assign_slots(histograms: Histograms, node: int, smaller_child: int) -> None:
    """Give ``smaller_child`` a new slot, and its sibling the slot of ``node``."""
    slot, is_summed, larger_child = histograms.slot, histograms.is_summed, smaller_child ^ 1
    slot[smaller_child], slot[larger_child] = node, slot[node]
    is_summed[smaller_child], is_summed[larger_child] = True, False


@kernel_inline
def _gather_batch(histograms: Histograms, residual: Floats, hessian: Floats, start: int) -> int:
    """Collect the rows to sum in the batch that begins at row ``start``; return their count.

    The rows are selected without branching.
    """
    batch, node, count = histograms.batch, histograms.node_of_row, unsigned(0)
    for row in range(start, min(start + _BATCH_SIZE, len(residual))):
        i = batch.rows[count] = unsigned(row)
        count += unsigned(histograms.is_summed[node[i]] & histograms.is_training[i])
    for n in range(count):
        i = batch.rows[n]
        batch.offsets[n] = histograms.slot[node[i]] * histograms.slot_size
        batch.addends[n]["residual"], batch.addends[n]["hessian"] = residual[i], hessian[i]
    return count


@kernel_inline
def _add_batch(histograms: Histograms, block: int, count: int) -> None:
    """Add the batch to one block. An incomplete block repeats its last feature in unused cells."""
    batch, sums, k = histograms.batch, histograms.sums[block], _FEATURE_BLOCK_SIZE * block
    codes, features, last_index = (
        histograms.codes,
        histograms.features,
        len(histograms.features) - 1,
    )
    a, b = codes[features[k]], codes[features[min(k + 1, last_index)]]
    c, d = codes[features[min(k + 2, last_index)]], codes[features[min(k + 3, last_index)]]
    for n in range(count):
        i, offset = batch.rows[n], batch.offsets[n]
        residual, hessian = batch.addends[n]["residual"], batch.addends[n]["hessian"]
        row_codes = (a[i], b[i], c[i], d[i])
        for column in range(_FEATURE_BLOCK_SIZE):
            code = unsigned(row_codes[column])
            bin_sums = sums[offset + unsigned(_FEATURE_BLOCK_SIZE) * code + unsigned(column)]
            bin_sums["residual"], bin_sums["hessian"] = (
                bin_sums["residual"] + residual,
                bin_sums["hessian"] + hessian,
            )
