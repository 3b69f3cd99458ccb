"""Read a file's cells, find its header, and assemble the table."""

import glob
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

import duckdb
import numpy as np
import pandas as pd
from pandas.io.common import get_handle
from python_calamine import CalamineError, CalamineWorkbook, CellError

from cbc.io.options import ReadOptions, validate_options
from cbc.io.parsing import convert_column, infer_decimal, scan_column

_MAX_HEADER_ROWS = 100
_FILLER = " \t\n\u00a0-"  # a row that has only these characters counts as empty
_CSV_ARGUMENTS = """all_varchar = true, header = false, null_padding = true, parallel = false,
    quote = '"', escape = '"', comment = '', hive_partitioning = false"""
_SNIFF_QUERY = f"SELECT Delimiter, len(Columns) FROM sniff_csv(?, {_CSV_ARGUMENTS}{{}})"
# No unquoted field equals this nullstr, so NULL marks only the fields that a short row lacks.
_READ_QUERY = f"""FROM read_csv(?, sep = ?, columns = ?, auto_detect = false,
    nullstr = chr(10), allow_quoted_nulls = false, {_CSV_ARGUMENTS})"""


@dataclass(frozen=True, eq=False)
class InputFile:
    """The result of `read_file`. Its frames have one row for each non-empty row of the file.

    Attributes
    ----------
    path : Path
        The absolute path of the file.
    cells : DataFrame
        The header and cells as stored: text, or a workbook's typed values. A line break inside a
        text file's cell is ``\\n``.
    table : DataFrame
        All columns, with the features parsed. The label and the dropped columns are text.
    features : DataFrame
        ``table`` without the label and the dropped columns.
    labels : Series
        The labels in lower case, with ``1.0`` as ``1``. A blank label is a missing value.
    pos_label : str
        The positive class, normalised like ``labels``.
    sep, decimal : str
        The separator and the decimal mark that `write_decisions` uses.
    """

    path: Path
    cells: pd.DataFrame
    table: pd.DataFrame
    features: pd.DataFrame
    labels: pd.Series
    pos_label: str
    sep: str
    decimal: str


def read_file(
    path: str | Path,
    label: str,
    pos_label: object = 1,
    drop: Sequence[str] = (),
    **read_options: Unpack[ReadOptions],
) -> InputFile:
    """Read a delimited text file or an .xlsx workbook, and derive the features and labels.

    Parameters
    ----------
    path : str or Path
        A local file. A text file may be compressed, as in ``loans.csv.gz``.
    label : str
        The name of the outcome column, in any letter case. The header is the row that contains
        this name.
    pos_label : str, number or bool
        The positive class, in any letter case.
    drop : list of str
        The names of the columns that are not features, in any letter case.
    **read_options
        See `ReadOptions`.

    Returns
    -------
    InputFile
        The stored cells, the features and labels derived from them, and the file's dialect.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. The message names the option that resolves it.
    """
    validate_options(read_options)
    if isinstance(drop, str):
        raise ValueError(f"drop must be a list, such as [{drop!r}]; got {drop!r}.")
    path = Path(path).expanduser().absolute()
    with duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    ) as connection:
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls"):
            sheets, sep = _read_workbook(path, read_options), None
        else:
            sheets, sep = _read_delimited(connection, path, read_options)
        cells, names = _extract_cells(sheets, label, read_options.get("nrows"))
        label, *drop = (_match_column(name, names) for name in [label, *drop])
        if set(names) == {label, *drop}:
            raise ValueError(
                f"No column is left as a feature: label={label!r} and drop={drop} cover all of "
                f"{names}. Check drop, and sep in read_options."
            )
        dtypes = {_match_column(k, names): v for k, v in read_options.get("dtype", {}).items()}
        dtypes = dict.fromkeys([label, *drop], str) | dtypes | {label: str}
        markers = read_options.get("na_values", [])
        markers = markers if isinstance(markers, Mapping) else dict.fromkeys(names, markers)
        markers = {_match_column(name, names): value for name, value in markers.items()}
        columns = [
            scan_column(connection, column, dtypes.get(name), markers.get(name, []), read_options)
            for name, column in cells.set_axis(names, axis=1).items()
        ]
    decimal = infer_decimal(columns, sep, read_options)
    table = pd.DataFrame({column.name: convert_column(column, decimal) for column in columns})
    features, labels = table.drop(columns=[label, *drop]), _normalize_labels(table[label])
    _reject_totals_row(features.select_dtypes(float), labels)
    positive_label = _normalize_labels(pd.Series([str(pos_label)]))[0]
    dialect = (sep, decimal) if sep else (",", ".")
    return InputFile(path, cells, table, features, labels, positive_label, *dialect)


def _get_skipped_rows(options: ReadOptions) -> set[int]:
    skiprows = options.get("skiprows") or 0
    return set(range(skiprows) if isinstance(skiprows, int) else skiprows)


def _read_delimited(
    connection: duckdb.DuckDBPyConnection, path: Path, options: ReadOptions
) -> tuple[dict[str, pd.DataFrame], str]:
    """Return every field of a text file as a single sheet, and the separator.

    DuckDB reads a UTF-8 copy: it needs an extension for cp1252, and expands globs in ``path``.
    """
    encoding, skipped_rows = options.get("encoding") or "utf-8-sig", _get_skipped_rows(options)
    with TemporaryDirectory() as directory:
        copy_path = Path(directory, "input.csv")
        try:
            with (
                get_handle(path, "r", encoding=encoding, compression="infer") as source,
                copy_path.open("w", encoding="utf-8", newline="") as target,
            ):
                target.writelines(
                    "\n" if index in skipped_rows else line.rstrip("\r\n") + "\n"
                    for index, line in enumerate(source.handle)
                )
            pattern, sep = glob.escape(str(copy_path)), options.get("sep")
            query = _SNIFF_QUERY.format(", sep = ?" if sep else "")
            connection.execute(query, [pattern, sep] if sep else [pattern])
            sep, field_count = connection.fetchall()[0]
            # The additional column receives the surplus field of a long row.
            columns = {str(index): "VARCHAR" for index in range(field_count + 1)}
            connection.execute(_READ_QUERY, [pattern, sep, columns])
            return {path.name: connection.df()}, sep
        except UnicodeError, LookupError:
            raise ValueError(
                f"{path.name} cannot be decoded as {encoding}. Set encoding in read_options: "
                "'cp1252' for Excel's plain CSV in Western locales, 'utf-16' for its Unicode text."
            ) from None
        except duckdb.InvalidInputException as error:
            location = re.search(r"Line: (\d+)", str(error))
            line = f"line {location[1]}" if location else "a line"
            raise ValueError(
                f"{path.name} has an unbalanced quote or too many fields in {line}. "
                "Correct it, or set sep in read_options."
            ) from None


def _read_workbook(path: Path, options: ReadOptions) -> dict[str, pd.DataFrame]:
    """Return the cell values of each worksheet, or only of ``sheet_name``."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            names = [options["sheet_name"]] if "sheet_name" in options else workbook.sheet_names
            sheets = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
                for name in names
            }
    except CalamineError as error:
        raise ValueError(
            f"{path.name} is not a valid workbook, or lacks read_options' sheet_name: {error}."
        ) from None
    return {
        name: pd.DataFrame([map(_unwrap_cell, row) for row in rows], dtype=object).drop(
            index=list(_get_skipped_rows(options)), errors="ignore"
        )
        for name, rows in sheets.items()
    }


def _unwrap_cell(value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        return int(value)  # a workbook stores the code 38 as 38.0
    return value.value if isinstance(value, CellError) else value


def _find_header(sheet: pd.DataFrame, label: str) -> int | None:
    """Return the index of the header row of ``sheet``, or None if there is no header.

    The header is the first row that contains ``label`` and is neither a title row nor a data row. A
    title row has at most half the maximum number of non-empty cells per row. A data row has no more
    non-empty cells than some preceding row. As an exception, the second row is the header if no
    other row contains ``label``, no row has more non-empty cells, and there are over three rows.
    In that case, a cell of row 2 must begin with a digit, and no cell of row 1.
    """
    first_rows = sheet.head(_MAX_HEADER_ROWS).fillna("").to_numpy()
    rows = [[text.casefold() for cell in row if (text := str(cell).strip())] for row in first_rows]
    counts, key = [len(row) for row in rows], str(label).strip().casefold()
    indices = [k for k, row in enumerate(rows) if key in row]
    if indices == [1] and counts[1] == max(counts) and len(rows) > 3:
        has_digit = [any(cell[0].isdigit() for cell in row) for row in rows[1:3]]
        if has_digit == [False, True]:  # a data row would resemble the row below it
            return indices[0]
    return next((k for k in indices if counts[k] > max([max(counts) / 2, *counts[:k]])), None)


def _extract_cells(
    sheets: dict[str, pd.DataFrame], label: str, nrows: int | None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the non-empty rows below the header containing ``label``, and unique column names."""
    header_indices = {
        n: k for n, sheet in sheets.items() if (k := _find_header(sheet, label)) is not None
    }
    if len(header_indices) > 1:
        raise ValueError(
            f"The sheets {list(header_indices)} all contain label={label!r}. "
            "Set sheet_name in read_options."
        )
    if not header_indices:
        first_rows = [row for sheet in sheets.values() for row in sheet.head(5).fillna("").values]
        longest_row = max(
            ([cell for cell in row if cell != ""] for row in first_rows), key=len, default=[]
        )
        raise ValueError(
            f"No header row has label={label!r}; the file begins with {str(longest_row)[:500]}. "
            "Correct label or an unbalanced quote, or set sep or skiprows in read_options."
            if longest_row
            else "The file is empty, or skiprows in read_options skips all of it."
        )
    ((sheet_name, index),) = header_indices.items()
    header, body = sheets[sheet_name].iloc[index], sheets[sheet_name].iloc[index + 1 :][:nrows]
    is_filled = body.fillna("").apply(lambda column: column.astype(str).str.strip(_FILLER) != "")
    if not (has_values := is_filled.any(axis=1)).any():
        raise ValueError(f"The file has no rows below the header that contains label={label!r}.")
    body, is_filled = body[has_values].reset_index(drop=True), is_filled[has_values]
    is_long = is_filled.loc[:, header.isna()].any(axis=1).to_numpy()
    is_short = body.loc[:, header.notna()].iloc[:, 1:].isna().all(axis=1) & (header.count() > 2)
    if len(malformed_rows := np.flatnonzero(is_long | is_short)):
        raise ValueError(
            f"Row {malformed_rows[0] + 1} below the header has the fields "
            f"{body.iloc[malformed_rows[0]].dropna().tolist()}, "
            f"but the header has {header.count()}. "
            "Correct that row, or exclude it with nrows or skiprows in read_options."
        )
    header = header.fillna("").astype(str)
    is_used = is_filled.any() | (header.str.strip() != "")
    names = pd.Series([name.strip() or f"Unnamed: {k}" for k, name in enumerate(header)])
    while (is_duplicate := names.duplicated()).any():
        names[is_duplicate] += "." + names.groupby(names).cumcount().astype(str)
    cells = body.loc[:, is_used].fillna("").set_axis(header[is_used].tolist(), axis=1)
    return cells, names[is_used.to_numpy()].tolist()


def _match_column(name: str, names: list[str]) -> str:
    """Return ``name`` if it is in ``names``, and otherwise its first case-insensitive match."""
    key = str(name).strip().casefold()
    if not (matches := [name] if name in names else [n for n in names if n.casefold() == key]):
        raise ValueError(f"drop or read_options names {name!r}, but the columns are {names}.")
    return matches[0]


def _normalize_labels(labels: pd.Series) -> pd.Series:
    return labels.str.strip().str.lower().str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)


def _reject_totals_row(numbers: pd.DataFrame, labels: pd.Series) -> None:
    """Raise ``ValueError`` if the last row is a totals row.

    A totals row has a missing value in ``labels``, and its values in ``numbers`` equal the column
    sums of the preceding rows.
    """
    last_row, preceding_rows = numbers.iloc[-1].dropna(), numbers.iloc[:-1]
    is_total = np.allclose(last_row, preceding_rows[last_row.index].sum(), rtol=1e-4)
    if (
        pd.isna(labels.iloc[-1])
        and is_total
        and (preceding_rows[last_row.index].abs().gt(0).sum() > 2).any()
    ):
        raise ValueError(
            f"The last row contains the totals of {last_row.index.tolist()}, and is not a case. "
            "Delete it, or exclude it with nrows in read_options."
        )
