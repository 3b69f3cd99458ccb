"""Prediction with a fitted sum of shallow trees.

The trees are complete binary trees: node k has the children 2k and 2k + 1, and a node without a
split sends all rows to its left child.
"""

from typing import NamedTuple

import numpy as np

from cbc._support.compiling import kernel, kernel_inline, unsigned
from cbc._support.threads import map_row_blocks
from cbc._support.types import Floats, Ints
from cbc.boosting.descent import slice_steps
from cbc.preprocessing.binning import BinMapper

_ROW_BLOCK_SIZE = 512  # rows that traverse all trees together


class TreeSteps(NamedTuple):
    """One tree for each iteration."""

    features: Ints  # by tree and node
    goes_right: Ints  # by tree and node: a bitset of codes
    values: Floats  # by tree and leaf


class TreeEnsemble(NamedTuple):
    """An initial score plus a sum of shallow trees."""

    initial_score: float
    trees: TreeSteps
    bins: BinMapper

    def make_predictor(self, count: int, skip: int = 0) -> TreeEnsemble:
        """Return the model after ``count`` iterations.

        If ``skip`` is positive, the model after ``skip`` iterations, including the initial score,
        is subtracted from the result.
        """
        return TreeEnsemble(
            0.0 if skip else self.initial_score, slice_steps(self.trees, skip, count), self.bins
        )

    def predict_scores(self, X: Floats, codes: Ints | None = None) -> Floats:
        """Return the score of each row of ``X``.

        ``codes`` is the precomputed result of ``bins.encode(X)``, or None.
        """
        codes = self.bins.encode(X) if codes is None else codes
        score, work_per_row = np.full(len(X), self.initial_score), 5 * len(self.trees.values)
        map_row_blocks(
            lambda start, stop: _add_leaf_values(self.trees, codes, score, start, stop),
            len(score),
            work_per_row,
        )
        return score


@kernel_inline
def send_right(goes_right: Ints, node: int, code: int) -> None:
    """Set the bit of ``code`` in the bitset of ``node``."""
    goes_right[node, code >> 6] |= np.uint64(1) << np.uint64(code & 63)


@kernel_inline
def get_child(features: Ints, goes_right: Ints, codes: Ints, node: int, row: int) -> int:
    """Return the index of the child of ``node`` to which ``row`` is assigned."""
    code = unsigned(codes[features[node], row])
    word = goes_right[node, code >> unsigned(6)]
    return node + node + unsigned(word >> (code & unsigned(63)) & unsigned(1))


@kernel
def _add_leaf_values(trees: TreeSteps, codes: Ints, score: Floats, start: int, stop: int) -> None:
    """Add the predictions of ``trees`` to ``score``, for the rows from ``start`` to ``stop``."""
    leaf_count, nodes = trees.values.shape[1], np.empty(_ROW_BLOCK_SIZE, dtype=np.uint64)
    for offset in range(start, stop, _ROW_BLOCK_SIZE):
        row_count = min(_ROW_BLOCK_SIZE, stop - offset)
        for tree in range(len(trees.values)):
            features, goes_right = trees.features[tree], trees.goes_right[tree]
            for i in range(row_count):
                nodes[i] = get_child(features, goes_right, codes, unsigned(1), unsigned(offset + i))
            level_size = 2
            while level_size < leaf_count:
                for i in range(row_count):
                    nodes[i] = get_child(
                        features, goes_right, codes, nodes[i], unsigned(offset + i)
                    )
                level_size *= 2
            for i in range(row_count):
                score[unsigned(offset + i)] += trees.values[tree, nodes[i] - unsigned(leaf_count)]
