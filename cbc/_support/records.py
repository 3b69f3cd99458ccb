"""The encoded training data that learners take as input."""

from typing import NamedTuple

import numpy as np

from cbc._support.types import Bools, Floats, Ints


class Dataset(NamedTuple):
    """An encoded feature matrix with its labels and weights."""

    X: Floats
    level_counts: Ints  # the number of levels of each column; 0 for a numeric column
    y: Bools
    weight: Floats  # row weights, which sum to the effective sample size
    counts: Floats  # frequency weights: the number of samples that each row represents

    def select_rows(self, rows: Ints | Bools) -> Dataset:
        """Return a copy that contains only ``rows``, given as indices or as a boolean mask."""
        row_arrays = (self.y[rows], self.weight[rows], self.counts[rows])
        return Dataset(view_read_only(self.X[rows]), self.level_counts, *row_arrays)

    def drop_zero_weight_rows(self) -> Dataset:
        """Return the dataset without the rows whose weight is zero."""
        return self if self.weight.all() else self.select_rows(self.weight > 0)


def count_row_occurrences(rows: Ints | None, row_count: int) -> Ints | int:
    """Return how often each row index occurs in ``rows``, or the scalar 1 if ``rows`` is None."""
    return 1 if rows is None else np.bincount(rows, minlength=row_count)


def view_read_only(values: Floats) -> Floats:
    """Return a read-only view of ``values``, which protects the caller's array.

    Kernels receive only read-only feature matrices, so they compile for a single signature.
    """
    view = values.view()
    view.flags.writeable = False
    return view
