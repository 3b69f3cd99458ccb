"""`cbc.io`: parsing CSV and Excel files, and writing their cells back."""

import csv
import datetime as dt
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbc
from cbc.io import read_file, write_decisions

NAN = np.nan
BASE_CSV = "amount,city,y\n1.5,Rome,1\n20,Oslo,0\n"
AMOUNTS = [f"{index}.5" for index in range(30)]


@pytest.fixture(params=["python", "pyarrow"])
def string_storage(request):
    """Run the test with each string storage of pandas.

    pyarrow is optional, and changes pandas' regular expression engine.
    """
    with pd.option_context("mode.string_storage", request.param):
        yield


def write_text(directory, text, file_name="cases.csv", encoding="utf-8"):
    (directory / file_name).write_text(text, encoding=encoding, newline="")
    return directory / file_name


def write_rows(directory, rows, sep=",", **csv_options):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=sep, **csv_options).writerows(rows)
    return write_text(directory, buffer.getvalue())


def write_workbook(directory, **sheets):
    workbook = openpyxl.Workbook()
    for sheet_name, rows in sheets.items():
        sheet = workbook.create_sheet(sheet_name)
        for row in rows:
            sheet.append(row)
    workbook.save(directory / "cases.xlsx")
    return directory / "cases.xlsx"


def read_column(directory, cells, separator=";", **options):
    rows = [["x", "y"], *([cell, "1"] for cell in cells)]
    return read_file(write_rows(directory, rows, separator), "y", **options).features["x"]


def save_decisions(source, output):
    row_count = len(source.table)
    write_decisions(output, source, np.full(row_count, 0.25), np.ones(row_count, dtype=bool))
    return output


def load_rows(path, sep=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=sep))


def load_workbook_rows(path):
    """Return the rows of the active sheet of the workbook at `path`.

    Formulas have no cached value, so they load as None.
    """
    return [list(row) for row in openpyxl.load_workbook(path, data_only=True).active.values]


LAYOUTS = {
    "semicolons": (BASE_CSV.replace(",", ";"), {}),
    "tabs": (BASE_CSV.replace(",", "\t"), {}),
    "quoted semicolons": ('"amount";"city";"y"\n1,5;"Rome";1\n20;"Oslo";0\n', {}),
    "spaces": (BASE_CSV.replace(",", ", "), {}),
    "byte order mark": ("\ufeff" + BASE_CSV, {}),
    "mixed line ends": (BASE_CSV.replace("\n", "\r\n", 1).replace("1\n", "1\r"), {}),
    "title": ("Loans, 2024\n\n" + BASE_CSV, {}),
    "padded title": ("Loans,,\n,,\n" + BASE_CSV, {}),
    "title equal to label": ("Y\n" + BASE_CSV, {}),
    "blank first line": ("\n" + BASE_CSV, {}),
    "sep line": ("sep=;\n" + BASE_CSV.replace(",", ";"), {}),
    "header case": (BASE_CSV.replace("y\n", " Y \n"), {}),
    "empty rows": (BASE_CSV.replace("1\n", "1\n\n  \n,,\n-,-,\n"), {}),
    "trailing separators": (BASE_CSV.replace("\n", ",\n"), {}),
    "index_col": (BASE_CSV.replace("1\n", "1,\n"), {"index_col": False}),
    "sep": (BASE_CSV.replace(",", ":"), {"sep": ":"}),
    "skiprows count": ('a,b,y,"c\n\n' + BASE_CSV, {"skiprows": 2}),
    "skiprows indices": (BASE_CSV.replace("y\n", "y\nEUR,name,\n"), {"skiprows": [1]}),
    "nrows": (BASE_CSV + "Source: bank\n", {"nrows": 2}),
}


@pytest.mark.parametrize(("text", "options"), LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.usefixtures("string_storage")
def test_layout_does_not_change_table(tmp_path, text, options):
    source = read_file(write_text(tmp_path, text), "y", **options)
    assert source.features.to_dict("list") == {"amount": [1.5, 20], "city": ["Rome", "Oslo"]}
    assert source.labels.tolist() == ["1", "0"]


NUMBER_CASES = {
    "decimal comma": (["2873,72", "1.200", "950"], {}, [2873.72, 1200, 950]),
    "currency": (["$2,873.72", "-$5", "($1,200)", "0"], {}, [2873.72, -5, -1200, 0]),
    "currency suffix": (["1\u00a0200,50 €", "3 €"], {}, [1200.5, 3]),
    "signs": (["\u22121.5", "2.5-", "+3", "1E-2", "１２"], {}, [-1.5, -2.5, 3, 0.01, 12]),
    "grouping": (["1'200.5", "1,23,456", "1,234,567"], {"sep": ";"}, [1200.5, 123456, 1234567]),
    "percent": (["5%", "0.25"], {}, [0.05, 0.25]),
    "leading zero decides": (["0.125", "1.200"], {}, [0.125, 1.2]),
    "markers": (["1", "?", "", "NA", "#DIV/0!", "-", "inf"], {}, [1, *[NAN] * 5, np.inf]),
    "decimal option": (["950", "1.200"], {"decimal": ","}, [950, 1200]),
    "point option": (["950", "1.200"], {"decimal": "."}, [950, 1.2]),
    "thousands option": (["950", "1.200"], {"thousands": "."}, [950, 1200]),
    "other thousands": (["1_200", "5"], {"thousands": "_"}, [1200, 5]),
    "na_values text": (["1", "refused"], {"na_values": {"X": ["refused"]}}, [1, NAN]),
    "na_values number": (["9999.0", "9.999"], {"na_values": 9999}, [NAN, 9.999]),
    "dtype": (["007", "12"], {"dtype": {"x": float}}, [7, 12]),
}


@pytest.mark.parametrize(("cells", "options", "expected"), NUMBER_CASES.values(), ids=NUMBER_CASES)
@pytest.mark.usefixtures("string_storage")
def test_numbers_are_parsed(tmp_path, cells, options, expected):
    column = read_column(tmp_path, cells, **options)
    np.testing.assert_array_equal(column.to_numpy(), np.array(expected, float), strict=True)


@pytest.mark.parametrize(("other", "expected"), [("0,5", 1200), ("0.5", 1.2)])
def test_other_column_determines_decimal_mark(tmp_path, other, expected):
    path = write_text(tmp_path, f"a;b;y\n1.200;{other};1\n")
    assert read_file(path, "y").features["a"].tolist() == [expected]


def test_comma_separator_implies_decimal_point(tmp_path):
    assert read_column(tmp_path, ["1.200", "3.456"], ",").tolist() == [1.2, 3.456]


LEVEL_CASES = {
    "postcodes": (["01067", "80331"], {}, "category"),
    "accounts": (["4000000000000000001", "4000000000000000002"], {}, "category"),
    "phones": (["+49301234567", "+49 301 234 568"], {}, "category"),
    "diagnoses": (["250.0", "250.00", "038", "38"], {}, "category"),
    "category": (["250.0", "250.00", "38"], {"dtype": {"x": "category"}}, "category"),
    "str": (["1", "2"], {"dtype": {"x": str}}, "str"),
    "markers in text": (["NA", "None", "EU", "?"], {}, "str"),
    "only markers": (["NA", "None"], {}, "str"),
    "letter case": (["Rome", "ROME"], {}, "str"),
    "survey": (["<5", "5", "6", "7", "8", "9", "10+"], {}, "str"),
    "seasons": (["2010-11", "2011-12"], {}, "str"),
    "no default markers": (["1", "None"], {"keep_default_na": False, "na_values": ""}, "str"),
}


@pytest.mark.parametrize(("cells", "options", "dtype"), LEVEL_CASES.values(), ids=LEVEL_CASES)
@pytest.mark.usefixtures("string_storage")
def test_levels_keep_their_text(tmp_path, cells, options, dtype):
    column = read_column(tmp_path, cells, **options)
    assert (column.tolist(), column.dtype) == (cells, dtype)


@pytest.mark.usefixtures("string_storage")
def test_keep_default_na_applies_to_text(tmp_path):
    column = read_column(tmp_path, ["NA", "EU"], keep_default_na=True)
    assert column.isna().tolist() == [True, False]


@pytest.mark.parametrize(
    "date_format", ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y %H:%M", "%Y/%m/%d", "%d %b %Y"]
)
@pytest.mark.usefixtures("string_storage")
def test_dates_are_parsed(tmp_path, date_format):
    dates = [dt.datetime(2024, 2, 1), dt.datetime(2024, 1, 31)]
    cells = [date.strftime(date_format) for date in dates]
    column = read_column(tmp_path, ["", *cells], decimal=",", thousands=".")
    assert column.tolist() == [pd.NaT, *dates]


@pytest.mark.usefixtures("string_storage")
def test_labels_are_normalized(tmp_path):
    text = "x;default\n1;Default\n2;None\n3; DEFAULT \n4;\n5;1,0\n6;unknown\n"
    source = read_file(
        write_text(tmp_path, text), "default", "DEFAULT", na_values={"default": "unknown"}
    )
    assert source.labels.fillna("").tolist() == ["default", "none", "default", "", "1", ""]
    assert source.pos_label == "default"


def test_dropped_columns_are_not_parsed(tmp_path):
    source = read_file(write_text(tmp_path, "ID;x;y\n1.5;2,5;1\n"), "y", drop=["id"])
    assert source.table.iloc[0].tolist() == ["1.5", 2.5, "1"]
    assert list(source.features) == ["x"]


def test_column_names_are_made_unique(tmp_path):
    source = read_file(write_text(tmp_path, ";a, b;x;x;x.1;y\n0;1,5;2;3;4;1\n"), "y")
    assert list(source.features) == ["Unnamed: 0", "a, b", "x", "x.1", "x.1.1"]
    assert list(source.cells) == ["", "a, b", "x", "x", "x.1", "y"]


def test_last_row_without_label_is_kept(tmp_path):
    source = read_file(write_text(tmp_path, "x,y\n1,1\n2,0\n3,1\n7\n"), "y")
    assert source.features["x"].tolist() == [1, 2, 3, 7]


def format_column(cells):
    return "x;y\n" + "".join(f"{cell};1\n" for cell in cells)


INVALID_INPUTS = {
    "ambiguous mark": (format_column(["950", "1.200", "12.500"]), {}, "'x' holds '1.200'.*decimal"),
    "ambiguous beside integers": ("x,y\n950,1\n1.200,0\n", {}, "'x' holds '1.200'.*decimal"),
    "conflicting marks": ("a;b;y\n1.5;2,5;1\n", {}, "'a' holds '1.5' and column 'b' holds '2,5'"),
    "wrong decimal": (format_column(["1.5"]), {"decimal": ","}, "'x'.*'1.5'.*decimal"),
    "word among numbers": (format_column([*AMOUNTS, "ca. 5"]), {}, "row 31.*'ca. 5'.*na_values"),
    "code among amounts": (format_column([*AMOUNTS, "007"]), {}, "'x'.*'007'.*dtype"),
    "sheet index": (BASE_CSV, {"sheet_name": 0}, "sheet_name must be a name"),
    "two currencies": (format_column(["$5", "€6"]), {}, "'x'.*row 2.*'€6'"),
    "ambiguous dates": (format_column(["01/02/2024"]), {}, "'x'.*'01/02/2024'.*drop"),
    "totals": ("n,x,y\na,1,1\nb,2,0\nc,3,1\nTotal,6,\n", {}, r"totals of \['x'\].*nrows"),
    "long row": (BASE_CSV + "1,5,Rome,1\n", {}, "Row 3 .* header has 3"),
    "late long row": (BASE_CSV + "1,a,0\n" * 30_000 + "1,5,a,,1\n", {}, "fields in line 30004"),
    "footer": (BASE_CSV + "Source: bank\n", {}, "Row 3 .*'Source: bank'.*nrows"),
    "unbalanced quote": (BASE_CSV + '1,"Rome,1\n2,Oslo,0\n', {}, "unbalanced quote"),
    "unbalanced quote with sep": (BASE_CSV + '1,"a,1\n2,b,0\n', {"sep": ","}, "unbalanced quote"),
    "label only in data": ("a,b\n1,n\n2,y\n3,n\n", {}, r"label='y'.*\['a', 'b'\]"),
    "label only in first data row": ("a,b\n1,y\n2,n\n3,n\n", {}, r"label='y'.*\['a', 'b'\]"),
    "ambiguous separator": ("a, net;y\n1,5;1\n", {}, "set sep"),
    "boolean dtype": (BASE_CSV, {"dtype": {"city": bool}}, "dtype must map"),
    "unknown drop": (BASE_CSV, {"drop": ["id"]}, "'id'.*'amount'"),
    "drop as string": (BASE_CSV, {"drop": "city"}, r"list, such as \['city'\]"),
    "no features": (BASE_CSV, {"drop": ["amount", "city"]}, "No column is left"),
    "no rows": ("x,y\n", {}, "no rows"),
    "empty": ("", {}, "empty"),
    "unknown option": (BASE_CSV, {"usecols": [0]}, r"\['usecols'\].*'decimal'.*'thousands'"),
    "unknown encoding": (BASE_CSV, {"encoding": "latin-99"}, "latin-99. Set encoding"),
    "regex sep": (BASE_CSV, {"sep": r"\s+"}, "sep must be one character"),
    "equal marks": (BASE_CSV, {"decimal": ",", "thousands": ","}, "thousands must differ"),
    "index_col": (BASE_CSV, {"index_col": 0}, "index_col must be False"),
}


@pytest.mark.parametrize(
    ("text", "options", "message"), INVALID_INPUTS.values(), ids=INVALID_INPUTS
)
def test_invalid_input_raises_one_line(tmp_path, text, options, message):
    with pytest.raises(ValueError, match=message) as error:
        read_file(write_text(tmp_path, text), "y", **options)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encoding_requires_option(tmp_path, encoding):
    path = write_text(tmp_path, "x;y\nMünchen €;1\n", encoding=encoding)
    with pytest.raises(ValueError, match=f"Set encoding in read_options.*'{encoding}'"):
        read_file(path, "y")
    assert read_file(path, "y", encoding=encoding).features["x"].tolist() == ["München €"]


def test_title_as_wide_as_header_is_skipped(tmp_path):
    source = read_file(write_text(tmp_path, "Loans, Q1, 2024\na,b,y\n1,2,1\n3,4,0\n"), "y")
    assert source.features.to_dict("list") == {"a": [1, 3], "b": [2, 4]}


def test_large_workbook_number_is_parsed_as_numeric(tmp_path):
    source = read_file(write_workbook(tmp_path, data=[["x", "y"], [2.5, 1], [1e16, 0]]), "y")
    assert source.features["x"].tolist() == [2.5, 1e16]


def test_path_is_not_glob(tmp_path):
    write_text(tmp_path, "x,y\n1,1\n", "cases1.csv")
    path = write_text(tmp_path, "x,y\n2,1\n", "cases[1].csv")
    assert read_file(path, "y").features["x"].tolist() == [2]


@pytest.mark.parametrize("name", ["absent.csv", "absent.xlsx"])
def test_missing_file_raises_with_path(tmp_path, name):
    with pytest.raises(FileNotFoundError, match=name):
        read_file(tmp_path / name, "y")


def test_compressed_file_is_read(tmp_path):
    (tmp_path / "cases.csv.gz").write_bytes(gzip.compress(BASE_CSV.encode()))
    assert read_file(tmp_path / "cases.csv.gz", "y").features["amount"].tolist() == [1.5, 20]


def test_workbook_numbers_do_not_depend_on_decimal_mark(tmp_path):
    rows = [["Loans"], [], [None, "x", "y"], [None, 1.234, 1], [None, "2,5", 0], [None, "#N/A", 1]]
    source = read_file(write_workbook(tmp_path, notes=[["Exported"]], data=rows), "y")
    np.testing.assert_array_equal(source.features, [[1.234], [2.5], [NAN]])
    assert source.labels.tolist() == ["1", "0", "1"]
    saved_rows = load_rows(save_decisions(source, tmp_path / "out.csv"))
    assert saved_rows[1] == ["1", "0.25", "True", "1.234", "1"]


def test_two_matching_sheets_require_sheet_name(tmp_path):
    path = write_workbook(tmp_path, old=[["x", "y"], [1, 1]], new=[["x", "y"], [2, 1]])
    with pytest.raises(ValueError, match=r"\['old', 'new'\].*sheet_name"):
        read_file(path, "y")
    with pytest.raises(ValueError, match="sheet_name"):
        read_file(path, "y", sheet_name="absent")
    assert read_file(path, "y", sheet_name="new").features["x"].tolist() == [2]


def test_classifier_rejects_parsed_dates_by_name(tmp_path):
    rows = [["opened", "y"], [dt.date(2024, 1, 1), 1], [dt.datetime(2024, 1, 2, 9), 0]]
    source = read_file(write_workbook(tmp_path, data=rows), "y")
    assert source.features["opened"].dtype.kind == "M"
    with pytest.raises(ValueError, match="'opened' holds dates"):
        cbc.TreeClassifier().fit(source.features, source.labels)


CELLS = [
    ["postcode", "region", "account", "phone", "note", "y"],
    ["01067", "NA", "4000000000000000001", "+49 (30) 123-456", 'a "b"; c,\nd', "Default"],
    ["80331", "München", "4000000000000000002", "+49301234567", " None ", ""],
]


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ","), (";", "."), ("\t", ",")])
@pytest.mark.usefixtures("string_storage")
def test_saved_text_file_keeps_cells_and_dialect(tmp_path, sep, decimal):
    amounts = ["amount", f"-2873{decimal}70", "?"]
    rows = [[*row, amount] for row, amount in zip(CELLS, amounts)]
    output = save_decisions(read_file(write_rows(tmp_path, rows, sep), "y"), tmp_path / "out.csv")
    assert output.read_bytes().startswith(b"\xef\xbb\xbfrow")
    assert [row[3:] for row in load_rows(output, sep)] == rows
    assert load_rows(output, sep)[2][:3] == ["2", f"0{decimal}25", "True"]


@pytest.mark.usefixtures("string_storage")
def test_saved_workbook_keeps_cells_and_types(tmp_path):
    typed_cells = [
        ["amount", "insured", "opened", "time"],
        [-2873.72, True, dt.datetime(2024, 1, 31), dt.time(9, 30)],
        [38, False, dt.datetime(2024, 2, 1, 9, 30), None],
    ]
    rows = [
        [cell or None for cell in row] + extra_cells for row, extra_cells in zip(CELLS, typed_cells)
    ]
    source = read_file(write_workbook(tmp_path, data=rows), "y")
    saved_rows = load_workbook_rows(save_decisions(source, tmp_path / "out.XLSX"))
    assert repr([row[3:] for row in saved_rows]) == repr(rows)
    assert saved_rows[2][:3] == [2, 0.25, True]


@pytest.mark.usefixtures("string_storage")
def test_formulas_stay_text(tmp_path):
    formulas = ["=1+1", " =A1", "@SUM(A1)", "+A1", "-1+1", "-2*3", "+1-SUM(A1)"]
    literals = ["-5", "-1,5E+03", "-$5", "-3 kg", "+49 30/123-4", "-", "a=b", "{=1+1}"]
    rows = [["=1+1", "y"], *([cell, "1"] for cell in formulas + literals)]
    source = read_file(write_rows(tmp_path, rows), "y")
    text_cells = [row[3] for row in load_rows(save_decisions(source, tmp_path / "out.csv"))]
    assert text_cells == [f"'{cell}" for cell in ["=1+1", *formulas]] + literals
    assert [r[3:] for r in load_workbook_rows(save_decisions(source, tmp_path / "o.xlsx"))] == rows


def test_decision_names_in_input_are_suffixed(tmp_path):
    source = read_file(write_text(tmp_path, "risk,y\n5,1\n"), "y")
    header = load_rows(save_decisions(source, tmp_path / "out.csv"))[0]
    assert header == ["row", "risk", "flag", "risk_in_file", "y"]


def test_input_is_not_overwritten_through_link(tmp_path):
    path = write_text(tmp_path, BASE_CSV)
    (tmp_path / "link.csv").hardlink_to(path)
    with pytest.raises(ValueError, match="holds your data"):
        save_decisions(read_file(path, "y"), tmp_path / "link.csv")
    assert path.read_text(encoding="utf-8") == BASE_CSV


def test_failed_write_keeps_earlier_output(tmp_path):
    output = write_text(tmp_path, "earlier", "out.xlsx")
    source = read_file(write_text(tmp_path, BASE_CSV.replace("Oslo", "a" * 40_000)), "y")
    with pytest.raises(ValueError, match="Row 2 exceeds"):
        save_decisions(source, output)
    assert output.read_text(encoding="utf-8") == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cases.csv", "out.xlsx"]


@pytest.mark.parametrize(("sep", "marks"), [(",", ".,"), (";", ",."), ("\t", ".'")])
def test_round_trip_keeps_cells_and_values(tmp_path, sep, marks):
    notes = st.text("aü0 ,;|\t\n\"'#\\", max_size=8)

    @settings(max_examples=15, derandomize=True, deadline=None, database=None)
    @given(st.lists(st.tuples(st.integers(-(10**11), 10**11), notes), min_size=1, max_size=8))
    def check_round_trip(records):
        rows = [["amount", "note", "y"]] + [
            [f"{cents / 100:,.2f}".translate(str.maketrans(".,", marks)), note, "1"]
            for cents, note in records
        ]
        source = read_file(write_rows(tmp_path, rows, sep), "y", drop=["note"], sep=sep)
        assert source.features["amount"].tolist() == [cents / 100 for cents, _ in records]
        saved_rows = load_rows(save_decisions(source, tmp_path / "out.csv"), sep)
        assert [row[3:] for row in saved_rows] == rows

    check_round_trip()
