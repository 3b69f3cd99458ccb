"""Write the decisions beside the cells of the input file."""

import datetime as dt
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import xlsxwriter
from numpy.typing import ArrayLike

from cbc.io.reading import InputFile

_EXCEL_DATE_FORMATS = {
    dt.date: "yyyy-mm-dd",
    dt.datetime: "yyyy-mm-dd hh:mm:ss",
    dt.time: "hh:mm:ss",
    dt.timedelta: "[h]:mm:ss",
}
# A leading sign starts a formula only before a name, a function call or an operator.
_FORMULA_PATTERN = re.compile(r"(?is)^(?=\s*([=@]|[+-]((?!inf$)[a-z_]|.*([a-z]\(|[|!*^&=]|\d\+))))")


def write_decisions(
    output: str | Path, source: InputFile, risk: ArrayLike, flag: ArrayLike
) -> pd.DataFrame:
    """Save the columns ``row``, ``risk`` and ``flag``, followed by the cells of ``source``.

    A text file is UTF-8 with a byte order mark, in the separator and decimal mark of ``source``.
    A cell that a spreadsheet would evaluate, such as ``=1+1``, gets a leading apostrophe there; a
    workbook stores it as text. A column of ``source`` named ``risk`` becomes ``risk_in_file``,
    and likewise ``row`` and ``flag``.

    Parameters
    ----------
    output : str or Path
        The file to write: a workbook if the name ends in .xlsx. An existing file is replaced
        only after the write has succeeded. It must not be the input file.
    source : InputFile
        The result of `read_file`.
    risk : array of float
        The probability of the positive class, for each row of ``source``.
    flag : array of bool
        The decision, for each row of ``source``.

    Returns
    -------
    DataFrame
        The columns ``row``, ``risk`` and ``flag``. ``row`` counts from 1.
    """
    output = Path(output).expanduser().resolve()
    if output.exists() and source.path.exists() and output.samefile(source.path):
        raise ValueError(
            f"output must differ from the input file, which holds your data; got {str(output)!r}."
        )
    decisions = pd.DataFrame(
        {"row": source.cells.index + 1, "risk": np.asarray(risk), "flag": np.asarray(flag)}
    )
    cells = source.cells.rename(columns=lambda n: f"{n}_in_file" if n.strip() in decisions else n)
    with TemporaryDirectory(dir=output.parent) as directory:
        temporary_path = Path(directory, output.name)
        if output.suffix.lower() == ".xlsx":
            _write_workbook(temporary_path, pd.concat([decisions, cells], axis=1))
        else:
            escaped_cells = cells.astype(str).replace(_FORMULA_PATTERN, "'", regex=True)
            escaped_cells = escaped_cells.rename(
                columns=lambda name: _FORMULA_PATTERN.sub("'", name)
            )
            pd.concat([decisions, escaped_cells], axis=1).to_csv(
                temporary_path,
                index=False,
                sep=source.sep,
                decimal=source.decimal,
                encoding="utf-8-sig",
                lineterminator="\r\n",
            )
        if output.exists():
            temporary_path.chmod(output.stat().st_mode)
        temporary_path.replace(output)
    return decisions


def _write_workbook(path: Path, table: pd.DataFrame) -> None:
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        # The default handler turns strings into formulas and links.
        sheet.add_write_handler(str, lambda _, *args: sheet.write_string(*args) if args[2] else 0)
        formats = {
            k: workbook.add_format({"num_format": v}) for k, v in _EXCEL_DATE_FORMATS.items()
        }
        for row_index, row in enumerate([table.columns, *table.to_numpy(dtype=object)]):
            if any(sheet.write(row_index, k, v, formats.get(type(v))) for k, v in enumerate(row)):
                raise ValueError(
                    f"Row {row_index} exceeds a workbook's limits of 1,048,576 rows, 16,384 "
                    "columns or 32,767 characters in a cell. Give output the extension .csv."
                )
