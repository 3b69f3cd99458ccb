"""Convert columns of cells to numbers, dates, codes or text."""

import re
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cbc.io.options import Markers, ReadOptions

_MAX_NUMERIC_LEVELS = 20  # distinct numbers that may be levels beside text, such as 9 and "10+"
_MIN_NUMERIC_PROPORTION = 0.8
_MIN_CODE_PROPORTION = 0.05  # of the distinct cells, unless all have the same length
_NA_PATTERN = r"(?i)#?n/?a|-?nan|<na>|null|none"
_NUMERIC_NA_PATTERN = rf"{_NA_PATTERN}|n\.a\.|missing|unknown|\\N|[-–—?.]+|#[a-z/0]+[!?]"
_CURRENCY_PATTERN = r"(?:\p{Sc}|EUR|USD|GBP|CHF)"
_DECORATED_PATTERN = rf"^([-+(]?) ?{_CURRENCY_PATTERN}? ?(.*?) ?(?:{_CURRENCY_PATTERN}|%)?([-)]?)$"
_TYPOGRAPHIC, _ASCII = "０１２３４５６７８９．，−–’\u00a0\u202f", "0123456789.,--'  "
# The columns "." and "," contain each text's value with that decimal mark, or NULL.
_NUMBER_QUERY = rf"""
    WITH undecorated AS (
        SELECT text, if(ends_with(text, '%'), 100, 1) AS divisor,
            try_cast(replace(text, ',', '.') AS DOUBLE) IS NOT NULL AS is_plain,
            if(is_plain, text, translate(text, '{_TYPOGRAPHIC}', $${_ASCII}$$)) AS ascii,
            if(is_plain, text, regexp_replace(
                regexp_replace(ascii, '{_DECORATED_PATTERN}', '\1\2\3'),
                '^\((.+)\)$|^(.+)-$', '-\1\2')) AS digits
        FROM texts
    )
    SELECT regexp_full_match(text, '0\d+|\+[\d ]{{8,}}|\d{{16,}}') AS is_code,
        regexp_full_match(text, $na_pattern) AS is_na,
        if(is_plain, NULL, nullif(regexp_extract(text, '{_CURRENCY_PATTERN}'), '')) AS currency,
        try_cast(if(regexp_full_match(digits, $point_pattern),
            translate(digits, $point_grouping, ''), NULL) AS DOUBLE) / divisor AS ".",
        try_cast(if(regexp_full_match(digits, $comma_pattern),
            translate(digits, ',' || $comma_grouping, '.'), NULL) AS DOUBLE) / divisor AS ","
    FROM undecorated"""
_NUMBER_PATTERN = (
    r"(?i)[+-]?(inf(inity)?|(\d*|[1-9]\d?\d?([{grouping}]\d\d\d)+|[1-9]\d?(,\d\d)+,\d\d\d)"
    r"([{decimal}]\d*)?(e[+-]?\d+)?)"
)
_DATE_FORMATS = ["ISO8601"] + [
    date_format + time_format
    for date_format in (
        "%d.%m.%Y",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d-%m-%Y",
        "%m-%d-%Y",
        "%d %b %Y",
        "%d-%b-%Y",
    )
    for time_format in ("", " %H:%M", " %H:%M:%S")
]


class ScannedColumn(NamedTuple):
    """A column's distinct cells, parsed with both decimal marks."""

    name: str
    distinct: pd.DataFrame  # `text` and the columns of `_NUMBER_QUERY`, indexed by first row
    inverse: NDArray[np.intp]  # each row's position in `distinct`
    dtype: str | type | None
    na_values: pd.Series
    is_numeric: bool


def scan_column(
    connection: duckdb.DuckDBPyConnection,
    cells: pd.Series,
    dtype: str | type | None,
    markers: Markers,
    options: ReadOptions,
) -> ScannedColumn:
    """Parse the distinct ``cells``, and decide whether the column is numeric."""
    inverse = pd.factorize(cells)[0]
    unique_cells = cells[~pd.Index(inverse).duplicated()]
    stripped_cells = unique_cells.astype(str).str.strip()
    keep_default_na = options.get("keep_default_na")
    parameters = {"na_pattern": "" if keep_default_na is False else _NUMERIC_NA_PATTERN}
    for name, decimal in (("point", "."), ("comma", ",")):
        grouping_marks = f".,' {options.get('thousands') or ''}".replace(decimal, "")
        pattern = _NUMBER_PATTERN.format(decimal=decimal, grouping=re.escape(grouping_marks))
        parameters |= {f"{name}_grouping": grouping_marks, f"{name}_pattern": pattern}
    connection.register("texts", pd.DataFrame({"text": stripped_cells}, dtype=object))
    parsed_cells = connection.execute(_NUMBER_QUERY, parameters).df().set_index(unique_cells.index)
    if unique_cells.dtype == object:  # a workbook's numeric cells do not depend on the decimal mark
        numbers = unique_cells[unique_cells.map(pd.api.types.is_float)].astype(float)
        parsed_cells.loc[numbers.index, [".", ","]] = np.column_stack([numbers, numbers])
        parsed_cells.loc[unique_cells.map(pd.api.types.is_number), "is_code"] = False
    na_values = pd.Series(markers, dtype=object).astype(str)
    is_missing = stripped_cells.isin(["", *na_values])
    if keep_default_na:
        is_missing |= stripped_cells.str.fullmatch(_NA_PATTERN)
    parsed_cells = parsed_cells.assign(
        text=stripped_cells.mask(is_missing), is_na=parsed_cells["is_na"] | is_missing
    )
    parsed_cells.loc[is_missing, [".", ","]] = np.nan
    is_numeric = _is_numeric(parsed_cells[~parsed_cells["is_na"]], dtype)
    return ScannedColumn(cells.name, parsed_cells, inverse, dtype, na_values, is_numeric)


def infer_decimal(columns: list[ScannedColumn], sep: str | None, options: ReadOptions) -> str:
    """Return the decimal mark that ``options`` states, or that all numeric columns agree on."""
    if stated_decimal := options.get("decimal") or {".": ",", ",": "."}.get(
        options.get("thousands") or ""
    ):
        return stated_decimal
    numeric_columns = {
        c.name: c.distinct.dropna(subset=[".", ","], how="all") for c in columns if c.is_numeric
    }
    examples = {
        mark: f"column {name!r} holds {texts.iloc[0]!r}"
        for name, values in numeric_columns.items()
        for mark, other_mark in ((".", ","), (",", "."))
        if len(texts := values["text"][values[other_mark].isna()])
    }
    if len(examples) > 1:
        raise ValueError(
            f"The decimal marks conflict: {' and '.join(examples.values())}. Use one mark in the "
            "file, or set a column's dtype to 'category' in read_options if it contains codes."
        )
    decimal = next(iter(examples), "." if sep == "," else None)
    for name, values in numeric_columns.items():
        ambiguous_texts = values["text"][values["."] != values[","]]
        if ambiguous_texts.empty or values[[".", ","]].isna().any(axis=None):
            continue
        # Beside 950, the mark in 1.200 may group thousands regardless of the other columns.
        has_integers = (values["."].abs().ge(10) & (values["."] == values[","])).any()
        if decimal is None or (has_integers and decimal in ambiguous_texts.iloc[0]):
            raise ValueError(
                f"Column {name!r} holds {ambiguous_texts.iloc[0]!r}, whose mark may be a decimal "
                "mark or a thousands mark. Set decimal in read_options to '.' or ','."
            )
    return decimal or ("," if sep == ";" else ".")


def convert_column(column: ScannedColumn, decimal: str) -> pd.Series:
    """Convert ``column`` to a Series of numbers, categorical codes, dates or strings.

    Numbers are parsed with the decimal mark ``decimal``. The Series has one value per row.
    """
    converted_values, values = column.distinct["text"], column.distinct[~column.distinct["is_na"]]
    if column.is_numeric:
        is_other_currency = values["currency"].factorize()[0] > 0
        if len(invalid_texts := values["text"][values[decimal].isna() | is_other_currency]):
            raise ValueError(
                f"Column {column.name!r} is numeric, but row {invalid_texts.index[0] + 1} "
                f"below the header contains {invalid_texts.iloc[0]!r}. Correct that cell, or set "
                "na_values, skiprows, decimal or dtype in read_options."
            )
        numbers = column.distinct[decimal]
        converted_values = numbers.mask(
            numbers.isin(pd.to_numeric(column.na_values, errors="coerce"))
        )
    elif column.dtype is not None:
        converted_values = converted_values.astype(column.dtype)
    elif (is_code := values["is_code"]).any():
        if values["text"].str.fullmatch(r"[-+.,\d ]+").mean() > _MIN_NUMERIC_PROPORTION:
            converted_values = converted_values.astype("category")
            if is_code.mean() < _MIN_CODE_PROPORTION and values["text"].str.len().nunique() > 1:
                raise ValueError(
                    f"Column {column.name!r} is numeric, but "
                    f"{values['text'][is_code].iloc[0]!r} looks like a code. "
                    "Set its dtype in read_options to float or 'category'."
                )
    elif (dates := _parse_dates(column.name, values["text"])) is not None:
        converted_values = dates.reindex(converted_values.index)
    return converted_values.iloc[column.inverse].reset_index(drop=True)


def _is_numeric(values: pd.DataFrame, dtype: str | type | None) -> bool:
    """Return whether the non-missing ``values`` are numbers, possibly with a few invalid ones."""
    if dtype is not None:
        return pd.api.types.pandas_dtype(dtype).kind in "iuf"
    number_count = values[[".", ","]].notna().any(axis=1).sum()
    min_count = max(_MAX_NUMERIC_LEVELS + 1, _MIN_NUMERIC_PROPORTION * len(values))
    return number_count >= max(min(min_count, len(values)), 1) and not values["is_code"].any()


def _parse_dates(name: str, texts: pd.Series) -> pd.Series | None:
    """Return ``texts`` as dates if one of `_DATE_FORMATS` matches all of them, else None."""
    if texts.empty or texts.str.len().min() < len("1.1.2024"):
        return None
    date_candidates = [
        pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
        for date_format in _DATE_FORMATS
        if pd.notna(pd.to_datetime(texts.iloc[0], format=date_format, errors="coerce"))
    ]
    dates = [
        candidate.dt.tz_localize(None) for candidate in date_candidates if candidate.notna().all()
    ]
    if len(dates) > 1 and len(ambiguous_texts := texts[dates[0] != dates[1]]):
        raise ValueError(
            f"Column {name!r} holds dates such as {ambiguous_texts.iloc[0]!r}, in which either "
            "the day or the month may come first. Add it to drop, or write the dates as 2024-01-31."
        )
    return dates[0] if dates else None
