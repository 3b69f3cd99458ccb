"""The options of `read_file`."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from pandas.api.types import pandas_dtype

type Markers = str | float | Sequence[str | float]


class ReadOptions(TypedDict, total=False):
    """The keyword options of `read_file`. They are named as in pandas, and all are optional.

    Attributes
    ----------
    sep : str
        The separator, one character. By default it is detected.
    encoding : str
        The encoding of a text file, such as ``"cp1252"`` or ``"utf-16"``. The default is UTF-8.
    sheet_name : str
        The worksheet. By default it is the one whose header contains ``label``.
    skiprows : int or list of int
        The number of leading lines to skip, or the zero-based indices of the lines to skip.
    nrows : int
        The number of rows to read below the header.
    decimal : {".", ","}
        The decimal mark. By default it is inferred from all numeric columns together.
    thousands : str
        The thousands mark, one character. ``"."`` and ``","`` also determine ``decimal``.
    na_values : str, number, list or dict
        Further markers of missing values: for all columns, or by column name.
    keep_default_na : bool
        By default ``NA``, ``None`` and ``null`` are missing only among numbers. If true, they are
        missing in text and labels too. If false, only blanks and ``na_values`` are missing.
    dtype : dict
        Types by column name: ``"category"`` for exact levels, ``str`` or ``float``.
    index_col : False
        Has no effect: no column becomes the index, and trailing separators are ignored.
    """

    sep: str | None
    encoding: str
    sheet_name: str
    skiprows: int | Sequence[int]
    nrows: int | None
    decimal: Literal[".", ","]
    thousands: str | None
    na_values: Markers | Mapping[str, Markers]
    keep_default_na: bool
    dtype: Mapping[str, str | type]
    index_col: Literal[False]


def validate_options(options: ReadOptions) -> None:
    """Raise `ValueError` if ``options`` has an unknown key or an invalid value."""
    if unknown_keys := sorted(options.keys() - (valid_keys := ReadOptions.__optional_keys__)):
        raise ValueError(
            f"read_options has the unknown keys {unknown_keys}. Valid: {sorted(valid_keys)}."
        )
    dtypes = options.get("dtype", {})
    requirements = {
        "sep must be one character": len(options.get("sep") or ",") == 1,
        "decimal must be '.' or ','": options.get("decimal", ".") in (".", ","),
        "thousands must differ from decimal": options.get("thousands") != options.get("decimal", 0),
        "thousands must be one character": len(options.get("thousands") or ",") == 1,
        "sheet_name must be a name": isinstance(options.get("sheet_name", ""), str),
        "nrows must not be negative": (options.get("nrows") or 0) >= 0,
        "dtype must map column names to 'category', str or float": isinstance(dtypes, Mapping)
        and all(pandas_dtype(dtype).kind in "OUiuf" for dtype in dtypes.values()),
        "index_col must be False": options.get("index_col", False) is False,
    }
    if unmet_requirements := [
        requirement for requirement, is_met in requirements.items() if not is_met
    ]:
        raise ValueError(f"In read_options, {unmet_requirements[0]}; got {options}.")
