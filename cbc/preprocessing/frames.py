"""Validation of ``X``: a pandas, polars or Arrow frame, an array, or a list of rows."""

from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.utils.validation import check_array

from cbc._support.types import TableLike
from cbc.preprocessing.columns import convert_to_numeric, fit_levels
from cbc.preprocessing.text import is_numeric_text

_TEXT_KINDS = ("string", "mixed", "mixed-integer")


def validate_features(X: TableLike) -> Any:
    """Return ``X`` as a non-empty pandas DataFrame or a 2-D numeric array."""
    if np.ma.isMaskedArray(X):
        X = pd.DataFrame(X).to_numpy()  # masked values become NaN
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return np.asarray(X)
    if isinstance(X, pd.DataFrame):
        return _validate_frame(X)
    frame = nw.from_native(to_eager_frame(X), pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return _validate_frame(
            pd.DataFrame({c.name: _convert_column(c) for c in frame.iter_columns()})
        )
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if array.dtype.kind in "biuf":
        return array
    # Use the original list: numpy casts rows of mixed types to strings.
    return pd.DataFrame(X if isinstance(X, list) else array)


def to_eager_frame(X: Any) -> Any:
    """Convert an Arrow record batch to a table, and return any other ``X`` unchanged.

    Raise ``ValueError`` if ``X`` is a lazy frame.
    """
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame; collect it first with X.collect().")
    is_batch = frame is X and hasattr(X, "__arrow_c_stream__") and hasattr(X, "column_names")
    return nw.from_arrow(X, backend="pyarrow").to_native() if is_batch else X


def resolve_text_columns(X: Any, *, cast_to_category: bool) -> TableLike:
    """Return ``X`` with explicit dtypes for text columns whose type a row subset could change.

    Numeric strings with blank cells become numbers, since a subset without blanks could be inferred
    to be codes. If ``cast_to_category`` is true, columns of rare levels become categorical, since a
    subset could be rejected as identifiers.
    """
    with suppress(ValueError):  # each estimator validates X itself
        for name, column in (
            (table := validate_features(X)).items() if hasattr(X, "columns") else ()
        ):
            if column.dtype.kind != "O" or infer_dtype(column) not in _TEXT_KINDS:
                continue
            texts = [text.strip() for text in column.dropna().astype(str).unique()]
            if "" in texts and any(texts) and is_numeric_text(name, texts, len(column)):
                X = table = table.copy(deep=False)
                X[name] = convert_to_numeric(name, column)
            elif cast_to_category and len(texts) > column.count() / 4:
                count, positive = np.ones(len(column)), np.zeros(len(column), dtype=bool)
                if (levels := fit_levels(name, column, count, positive)) and not levels.merged:
                    X = table = table.astype({name: "category"})
    return X


def _convert_column(column: Any) -> np.ndarray | pd.Categorical:
    """Convert a narwhals ``column`` to a numpy array or a pandas categorical."""
    if column.dtype in (nw.Categorical, nw.Enum):
        return pd.Categorical(column.to_list())  # Arrow's to_numpy would replace nulls with a level
    return column.to_numpy()


def _is_row_identifier(column: pd.Series) -> bool:
    """Return whether ``column`` has unique values of a non-float dtype."""
    return column.dtype.kind != "f" and column.is_unique


def _validate_frame(X: pd.DataFrame) -> pd.DataFrame:
    """Return ``X`` after checking its shape and column names.

    Raise ``ValueError`` if ``X.empty``, if its first or last column is a saved index, if its last
    column has values but no name, or if ``X.columns`` has duplicates.
    """
    if X.empty:
        suggestion = " Was the file read with the right separator?" if len(X) else ""
        raise ValueError(f"X is empty: it has {len(X)} rows and {X.shape[1]} columns.{suggestion}")
    for name in X.columns[0], X.columns[-1]:
        is_unnamed_index = name == X.columns[0] == "" and _is_row_identifier(X.iloc[:, 0])
        if name in ("Unnamed: 0", "__index_level_0__") or is_unnamed_index:
            raise ValueError(
                f"Column {name!r} looks like saved row numbers. Read the file with index_col=0, "
                "or drop or name the column."
            )
    if str(X.columns[-1]).startswith("Unnamed: ") and X.iloc[:, -1].notna().any():
        raise ValueError(
            f"Column {X.columns[-1]!r} has no name. If the file has a title above its header, "
            "read it with skiprows; otherwise name the column."
        )
    if not X.columns.is_unique:
        raise ValueError(
            f"X has two columns named {X.columns[X.columns.duplicated()][0]!r}; "
            "expected unique column names."
        )
    return X
