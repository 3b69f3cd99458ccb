"""Encoding of numeric, categorical and missing values as one float matrix."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cbc._support.compiling import kernel_in_place
from cbc._support.records import view_read_only
from cbc._support.threads import map_row_blocks
from cbc._support.types import Bools, Floats, Ints
from cbc.preprocessing.columns import Levels, convert_to_numeric, fit_levels


@dataclass(frozen=True)
class Schema:
    """The column names seen in fit, and the levels of each categorical column."""

    names: tuple[str, ...]
    levels: tuple[Levels | None, ...]

    @classmethod
    def from_column_count(cls, column_count: int) -> Schema:
        """Return the schema of a numeric array with ``column_count`` columns."""
        return cls(tuple(f"x{j}" for j in range(column_count)), (None,) * column_count)

    @classmethod
    def from_table(cls, table: np.ndarray | pd.DataFrame, count: Floats, positive: Bools) -> Schema:
        """Infer the column types of a ``table`` from `validate_features`; see `fit_levels`."""
        if isinstance(table, np.ndarray):
            return cls.from_column_count(table.shape[1])
        names = get_column_names(table)
        if _has_only_numeric_dtypes(table):
            return cls(names, (None,) * len(names))
        columns = zip(names, (column for _, column in table.items()))
        return cls(
            names, tuple(fit_levels(*named_column, count, positive) for named_column in columns)
        )

    @property
    def level_counts(self) -> Ints:
        """The number of levels of each column; 0 for a numeric column."""
        return np.array([len(levels.values) if levels else 0 for levels in self.levels])

    def encode(self, table: np.ndarray | pd.DataFrame) -> Floats:
        """Return ``table`` as a read-only float matrix of shape (n_samples, n_features).

        Numbers are unchanged, levels become 0, 1, ..., and missing or unseen values become NaN.
        """
        if not any(self.levels) and (
            isinstance(table, np.ndarray) or _has_only_numeric_dtypes(table)
        ):
            values = np.asarray(table, dtype=np.float64)
        else:
            values = np.empty(table.shape, order="F")
            for j, (_, column) in enumerate(pd.DataFrame(table, copy=False).items()):
                levels = self.levels[j]
                values[:, j] = (
                    levels.encode(column) if levels else convert_to_numeric(self.names[j], column)
                )
        if not (values.flags.c_contiguous or values.flags.f_contiguous):
            values = np.ascontiguousarray(values)
        values = view_read_only(values)
        flat_values = values.ravel("K")
        if any(
            map_row_blocks(
                lambda *index_range: _contains_infinity(flat_values[slice(*index_range)]),
                len(flat_values),
                0.2,
            )
        ):
            row, j = np.argwhere(np.isinf(values))[0]
            raise ValueError(
                f"Column {self.names[j]!r} contains an infinite value, first in row {row}. "
                "Replace it with a finite number, or with NaN for a missing value."
            )
        return values


@kernel_in_place
def _contains_infinity(values: Floats) -> bool:
    infinite_count = 0
    for i in range(len(values)):
        infinite_count += abs(values[i]) == np.inf
    return infinite_count > 0


def get_column_names(frame: pd.DataFrame) -> tuple[str, ...]:
    """Return the column names of ``frame`` as strings.

    A name that is not a string gets the prefix "x", as the column indices of an array do.
    """
    return tuple(name if isinstance(name, str) else f"x{name}" for name in frame.columns)


def _has_only_numeric_dtypes(frame: pd.DataFrame) -> bool:
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes)
