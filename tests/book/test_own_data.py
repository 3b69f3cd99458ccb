"""The "Your own data" template on various file formats, and the user guide's snippets."""

import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import cbc
from bookkit import reruns

CHAPTER = reruns.BOOK / "18-own-data.ipynb"
GUIDE = (reruns.BOOK / "guide.md").read_text(encoding="utf-8")
SNIPPETS = re.findall(r"```python\n([^`]*)```\n\n```text\n([^`]*)```", GUIDE)
SIGNIFICANT_VERDICT, INCONCLUSIVE_VERDICT = (
    "the model is worth using:**",
    "do not show that the model is worth using",
)


def make_loans(row_count=300):
    """Return `row_count` loans whose default risk increases with `ratio` and with a rented home."""
    rng = np.random.default_rng(0)
    ratio, home = rng.normal(size=row_count).round(3), rng.choice(["owned", "rented"], row_count)
    log_odds = 2.5 * ratio + (home == "rented") - 2
    default_labels = np.where(log_odds + rng.logistic(size=row_count) > 0, "yes", "no")
    identifiers = [f"{k:05}" for k in rng.permutation(row_count)]
    return pd.DataFrame(
        {"id": identifiers, "ratio": ratio, "home": home, "default": default_labels}
    )


def make_noise(row_count=400):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(row_count, 4)), columns=list("abcd"))
    return table.assign(default=rng.choice(["yes", "no"], row_count, p=[0.2, 0.8]))


def make_relabelled_loans(positive_label, negative_label):
    return make_loans().replace({"default": {"yes": positive_label, "no": negative_label}})


def make_loans_with_positives(positive_count):
    table = make_loans()
    return table.drop(table.index[table["default"] == "yes"][positive_count:])


def prepare_settings(directory, csv_text, **overrides):
    (directory / "cases.csv").write_text(csv_text, encoding="utf-8", newline="")
    paths = {"path": str(directory / "cases.csv"), "output": str(directory / "decisions.csv")}
    defaults = {"label": "default", "pos_label": "yes", "drop": ["id"], "low": 2, "high": 6}
    return paths | defaults | overrides


def format_csv(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def load_decisions(settings):
    sep = Path(settings["output"]).read_text(encoding="utf-8-sig")[len("row")]
    decisions = pd.read_csv(settings["output"], sep=sep, dtype={"id": str, "risk": str})
    return decisions.assign(risk=decisions["risk"].str.replace(",", ".").astype(float))


def run_visible_code(settings, *, include_lessons=False):
    """Execute the untagged code cells with bookkit unimportable, and return their namespace."""
    notebook = reruns.read_notebook(CHAPTER)
    namespace, figures = {}, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "bookkit", None)
        patch.setattr(plt, "show", lambda: (figures.append(plt.gcf()), plt.close()))
        for cell in notebook.cells:
            if cell.source.count("\n## Lessons") and not include_lessons:
                break
            if cell is reruns.get_settings_cell(notebook):
                namespace |= reruns.get_settings(notebook) | settings
            elif cell.cell_type == "code" and not cell.metadata.get("tags"):
                exec(cell.source, namespace)
    return namespace | {"figures": figures}


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    settings = prepare_settings(tmp_path_factory.mktemp("clean"), format_csv(make_loans()))
    return run_visible_code(settings)["result"], load_decisions(settings)


def test_visible_code_produces_verdict_plots_and_decisions(tmp_path, capsys):
    settings = prepare_settings(tmp_path, format_csv(make_loans()))
    namespace = run_visible_code(settings)
    assert "boosting beats flagging" in capsys.readouterr().out
    assert [len(figure.axes) for figure in namespace["figures"]] == [2, 2]
    decisions = load_decisions(settings)
    assert list(decisions) == ["row", "risk", "flag", *make_loans()]
    assert decisions["id"].tolist() == make_loans()["id"].tolist()
    assert decisions["row"].tolist() == list(range(1, 301))


def test_saved_decisions_match_held_out_predictions(baseline):
    result, decisions = baseline
    false_negative_cost = cbc.CostRange(false_positive=1, false_negative=(2, 6)).mean_costs[1]
    cost = np.where(
        decisions["default"] == "yes", false_negative_cost * ~decisions["flag"], decisions["flag"]
    )
    assert cost.mean() == pytest.approx(result.table.loc["boosting", "cost"])
    np.testing.assert_allclose(decisions["risk"], result.predictions["boosting"])


@pytest.mark.settings
def test_all_visible_code_runs_without_bookkit_at_default_settings(tmp_path):
    settings = {"output": str(tmp_path / "decisions.csv")}
    assert len(run_visible_code(settings, include_lessons=True)["figures"]) == 3
    assert len(load_decisions(settings)) == 4000


def test_decisions_are_saved_when_model_does_not_beat_trivial_rule(tmp_path):
    settings = prepare_settings(tmp_path, format_csv(make_noise()), drop=[], low=10, high=10)
    assert "no better than flagging everyone" in run_visible_code(settings)["result"].verdict
    assert (
        load_decisions(settings)["flag"].tolist()
        == (load_decisions(settings)["risk"] > 1 / 11).tolist()
    )


TRAILING_COMMAS = re.sub("(yes|no)\n", "\\1,\n", format_csv(make_loans()))
EQUIVALENT_FILES = {
    "semicolons": (format_csv(make_loans(), sep=";"), {}),
    "tabs": (format_csv(make_loans(), sep="\t"), {}),
    "spaces after commas": (format_csv(make_loans()).replace(",", ", "), {}),
    "excel": ("\ufeff" + format_csv(make_loans()).replace("\n", "\r\n"), {}),
    "empty rows": (format_csv(make_loans()).replace("no\n", "no\n\n,,,\n", 3), {}),
    "decimal commas": (
        format_csv(make_loans(), sep=";", decimal=","),
        {"read_options": {"decimal": ","}},
    ),
    "inferred decimal commas": (format_csv(make_loans(), sep=";", decimal=","), {}),
    "detected title": ("Loans of 2024\n\n" + format_csv(make_loans()), {}),
    "padded title": ("Loans of 2024,,,\n,,,\n" + format_csv(make_loans()), {}),
    "blank first line": ("\n" + format_csv(make_loans()), {}),
    "sep line": ("sep=;\n" + format_csv(make_loans(), sep=";"), {}),
    "comma in a name": (
        format_csv(make_loans(), sep=";", decimal=",").replace("ratio", "ratio, net"),
        {},
    ),
    "currency": (
        format_csv(make_loans().assign(ratio=make_loans()["ratio"].map("${:.3f}".format))),
        {},
    ),
    "header case": (format_csv(make_loans()), {"label": "Default", "drop": ["ID"]}),
    "trailing separators": (TRAILING_COMMAS, {}),
    "labels Default and None": (
        format_csv(make_relabelled_loans("Default", "None")),
        {"pos_label": "Default"},
    ),
    "title": ("Loans of 2024\n\n" + format_csv(make_loans()), {"read_options": {"skiprows": 2}}),
    "rows that end in a comma": (TRAILING_COMMAS, {"read_options": {"index_col": False}}),
    "custom read options": (
        format_csv(make_loans()) + "not,a,case,at all\n",
        {"read_options": {"nrows": 300, "dtype": {"ratio": float}}, "seed": 0.0},
    ),
    "letter case": (format_csv(make_loans()).replace("yes", "YES ", 9), {"pos_label": "Yes"}),
    "0/1 named as text": (format_csv(make_relabelled_loans(1, 0)), {"pos_label": "1"}),
    "0.0/1.0": (format_csv(make_relabelled_loans(1.0, 0.0)), {"pos_label": 1}),
    "booleans named as text": (
        format_csv(make_relabelled_loans(True, False)),
        {"pos_label": "true"},
    ),
    "booleans": (format_csv(make_relabelled_loans("TRUE", "FALSE")), {"pos_label": True}),
}


@pytest.mark.parametrize(("text", "overrides"), EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_equivalent_file_gives_same_decisions(tmp_path, baseline, text, overrides):
    run_visible_code(settings := prepare_settings(tmp_path, text, **overrides))
    columns = ["row", "id", "risk", "flag"]
    pd.testing.assert_frame_equal(load_decisions(settings)[columns], baseline[1][columns])


INVALID_INPUTS = {
    "ambiguous mark": (
        format_csv(make_loans().assign(ratio=["950", "1.200", "12.500"] * 100), sep=";"),
        {},
        "'ratio' holds '1.200'.*decimal",
    ),
    "dates": (
        format_csv(make_loans().assign(opened="01.01.2024"), sep=";", decimal=","),
        {"read_options": {"decimal": ",", "thousands": "."}},
        "'opened' holds dates",
    ),
    "unknown column": (format_csv(make_loans()), {"label": "outcome"}, "'outcome'.*'default'"),
    "unknown option": (
        format_csv(make_loans()),
        {"read_options": {"usecols": [1]}},
        "usecols.*'sep'",
    ),
    "unknown label": (
        format_csv(make_loans()),
        {"pos_label": "bad"},
        "'bad' is not one of the labels",
    ),
    "third label": (format_csv(make_loans()).replace("yes", "maybe", 1), {}, "3 distinct labels"),
    "identifier": (
        format_csv(make_loans().assign(id="L" + make_loans()["id"])),
        {"drop": []},
        "'id'.*identifier",
    ),
    "one positive": (format_csv(make_loans_with_positives(1)), {}, "training part of a fold"),
    "rows longer than the header": (
        format_csv(make_loans()).replace("yes", "0,yes", 1),
        {},
        "header has 4",
    ),
    "drop as text": (format_csv(make_loans()), {"drop": "id"}, "must be a list"),
    "no features": (
        format_csv(make_loans()),
        {"drop": ["id", "ratio", "home"]},
        "No column is left",
    ),
    "costs": (format_csv(make_loans()), {"low": 7}, "low <= high"),
}


@pytest.mark.parametrize(
    ("text", "overrides", "message"), INVALID_INPUTS.values(), ids=INVALID_INPUTS
)
def test_invalid_input_raises_and_writes_no_output(tmp_path, text, overrides, message):
    with pytest.raises(ValueError, match=message):
        run_visible_code(prepare_settings(tmp_path, text, **overrides))
    assert not (tmp_path / "decisions.csv").exists()


def test_input_is_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="holds your data"):
        run_visible_code(prepare_settings(tmp_path, format_csv(make_loans()), output="cases.csv"))
    assert (tmp_path / "cases.csv").read_text(encoding="utf-8") == format_csv(make_loans())


def test_unlabelled_rows_are_predicted_by_final_model(tmp_path, baseline):
    unlabelled_rows = "90001,3.0,rented,\n90002,-3.0,owned, \n"
    settings = prepare_settings(
        tmp_path, format_csv(make_loans()).replace("\n", f"\n{unlabelled_rows}", 1)
    )
    assert run_visible_code(settings)["result"].verdict == baseline[0].verdict
    assert load_decisions(settings)["flag"][:2].tolist() == [True, False]
    assert load_decisions(settings)["risk"][2:].tolist() == baseline[1]["risk"].tolist()


def test_numeric_identifier_is_reported(tmp_path, capsys):
    table = make_loans().assign(id=make_loans()["id"].astype(int))
    run_visible_code(prepare_settings(tmp_path, format_csv(table), drop=[]))
    assert re.findall(r"share a value of '(\w+)'", capsys.readouterr().out) == ["id"]


def test_unlabelled_row_with_missing_marker_is_predicted(tmp_path, baseline):
    settings = prepare_settings(tmp_path, format_csv(make_loans()) + "90001,?,rented,\n")
    assert run_visible_code(settings)["result"].verdict == baseline[0].verdict
    assert load_decisions(settings)["ratio"].iloc[-1] == "?"


def test_saved_cells_keep_text_and_dialect(tmp_path):
    table = make_loans().assign(
        postcode=["01067", "80331"] * 150,
        region=["NA", "None", "München"] * 100,
        account=[str(4 * 10**18 + index) for index in range(300)],
        phone="+49301234567",
        note="=1+1",
    )
    csv_text = format_csv(table, sep=";", decimal=",")
    settings = prepare_settings(tmp_path, "", drop=["id", "account"])
    Path(settings["path"]).write_text(csv_text, encoding="cp1252")
    with pytest.raises(ValueError, match="Set encoding in read_options: 'cp1252'"):
        run_visible_code(settings)
    run_visible_code(settings | {"read_options": {"encoding": "cp1252"}})
    lines = Path(settings["output"]).read_text(encoding="utf-8").splitlines()
    assert re.match("\ufeffrow;risk;flag;.*\n1;0,\\d+;", "\n".join(lines))
    assert [line.split(";", 3)[3] for line in lines] == csv_text.replace("=", "'=").splitlines()


def test_workbook_gives_same_decisions(tmp_path, baseline):
    paths = {"path": tmp_path / "cases.xlsx", "output": tmp_path / "decisions.xlsx"}
    make_loans().to_excel(paths["path"], index=False, engine="openpyxl")
    run_visible_code(prepare_settings(tmp_path, "") | paths)
    decisions = pd.read_excel(paths["output"], dtype={"id": str}, engine="openpyxl")
    pd.testing.assert_frame_equal(decisions, baseline[1])


def test_zero_padded_identifier_is_reported(tmp_path, capsys):
    run_visible_code(prepare_settings(tmp_path, format_csv(make_loans()), drop=[]))
    assert re.findall(r"share a value of '(\w+)'", capsys.readouterr().out) == ["id"]


def test_input_column_named_risk_is_kept(tmp_path):
    run_visible_code(
        settings := prepare_settings(tmp_path, format_csv(make_loans()).replace("ratio", "risk"))
    )
    assert load_decisions(settings)["risk_in_file"].tolist() == make_loans()["ratio"].tolist()


@pytest.mark.parametrize("positive_count", [2, 3, 8])
def test_few_positives_give_low_power_warning(tmp_path, positive_count):
    settings = prepare_settings(tmp_path, format_csv(make_loans_with_positives(positive_count)))
    assert "too few to tell" in run_visible_code(settings)["result"].verdict
    assert len(load_decisions(settings)) == len(make_loans_with_positives(positive_count))


USER_FILES = {
    "spreadsheet": (
        "\ufeffLoans;;;\n"
        + format_csv(make_loans(), sep=";", decimal=",")
        + ";;;\n90001;0,5;owned;\n",
        {"pos_label": "Yes", "read_options": {"skiprows": 1, "decimal": ","}},
        SIGNIFICANT_VERDICT,
        301,
    ),
    "noise": (
        format_csv(make_noise()),
        {"drop": [], "low": 5, "high": 20},
        INCONCLUSIVE_VERDICT,
        400,
    ),
    "rare": (
        format_csv(
            make_loans_with_positives(4).replace({"default": {"yes": 1, "no": 0}}), sep="\t"
        ),
        {"pos_label": "1", "low": 10, "high": 10},
        INCONCLUSIVE_VERDICT,
        len(make_loans_with_positives(4)),
    ),
}


@pytest.mark.settings
@pytest.mark.parametrize(
    ("text", "overrides", "expected_verdict", "row_count"), USER_FILES.values(), ids=USER_FILES
)
def test_chapter_runs_on_user_file(tmp_path, text, overrides, expected_verdict, row_count):
    notebook = reruns.rerun_notebook(
        CHAPTER, settings := prepare_settings(tmp_path, text, **overrides)
    )
    outputs = list(reruns.iterate_outputs(notebook))
    figures = [output for output in outputs if "image/png" in output.get("data", {})]
    assert expected_verdict in reruns.format_as_text(notebook)
    assert [bool(figure.metadata["image/png"]["alt"]) for figure in figures] == [True] * 3
    assert [output for output in outputs if output.get("name") == "stderr"] == []
    assert len(load_decisions(settings)) == row_count
    assert load_decisions(settings)["risk"].between(0, 1).all()


def test_every_guide_snippet_has_output_block():
    assert len(SNIPPETS) == GUIDE.count("```python") > 0


@pytest.mark.parametrize(("code", "expected_output"), SNIPPETS, ids=range(1, len(SNIPPETS) + 1))
def test_guide_snippet_prints_documented_output(code, expected_output, capsys):
    exec(code, {})
    assert capsys.readouterr().out.split() == expected_output.split()
