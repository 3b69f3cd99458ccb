import ast
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import vl_convert
from bs4 import BeautifulSoup
from matplotlib import rc_context
from scipy import stats

from cbc.boosting.componentwise import TermStepper
from cbc.selection import Selection
from cbc.tree import grower, selection

with rc_context():  # the import sets a style, which other tests should not inherit
    import bookkit as bk
    from bookkit.rounding import format_fixed


@pytest.fixture
def bundles(monkeypatch):
    """Capture the MIME bundles that tables, charts and listings publish."""
    captured_bundles = []
    for module in (bk.tables, bk.sliders, bk.listings, bk.verdicts):
        monkeypatch.setattr(
            module, "publish_display_data", lambda data, **_: captured_bundles.append(data)
        )
    return captured_bundles


def parse_table_rows(bundle):
    page = BeautifulSoup(bundle["text/html"], "html.parser")
    return [[cell.text for cell in row.children] for row in page.find_all("tr")]


@pytest.mark.parametrize("value", [0.125, 0.375, 2.675, 0.0])
def test_rounding_ignores_last_bit(value):
    assert format_fixed(np.nextafter(value, -9), 2) == format_fixed(np.nextafter(value, 9), 2)


def test_table_formats_each_dtype_and_escapes_html(bundles):
    frame = pd.DataFrame(
        {"a": [1.236, np.nan], "b": [0.5, -1e-9], "n": [1, 20], "<i>": [True, False]},
        index=pd.Index(["<b>x</b>", "y & z"], name="loss"),
    )
    bk.show_table(frame, digits={"a": 2}, bold=frame[["n"]] > 1)
    assert parse_table_rows(bundles[0]) == [
        ["loss", "a", "b", "n", "<i>"],
        ["<b>x</b>", "1.24", "0.500", "1", "yes"],
        ["y & z", "", "0.000", "20", "no"],
    ]
    assert bundles[0]["text/html"].count("<strong>") == 1
    assert "<strong>20</strong>" in bundles[0]["text/html"]


def test_table_shows_outer_index_level_once(bundles):
    labels = pd.MultiIndex.from_product([["outer"], ["p", "q"]])
    bk.show_table(pd.DataFrame([[1, 2], [3, 4]], index=labels, columns=labels))
    assert parse_table_rows(bundles[0]) == [
        ["", "", "outer"],
        ["", "", "p", "q"],
        ["outer", "p", "1", "2"],
        ["", "q", "3", "4"],
    ]


def test_table_rejects_digits_for_unknown_column():
    with pytest.raises(ValueError, match="cots"):
        bk.show_table(pd.DataFrame({"cost": [1.0]}), digits={"cots": 2})


def test_show_source_prints_kernels_under_relative_path(bundles):
    bk.show_source(grower.compute_gain, grower.compute_risk)
    header, code = bundles[0]["text/plain"].split("\n", 1)
    assert header == "# cbc/tree/grower.py"
    assert re.findall(r"^def (\w+)", code, re.MULTILINE) == ["compute_gain", "compute_risk"]
    assert code in Path(grower.__file__).read_text(encoding="utf-8")


def test_show_source_names_file_and_class_and_dedents_methods(bundles):
    bk.show_source(selection.select_subtree, Selection.choose_candidate, TermStepper.step)
    code = bundles[0]["text/plain"]
    assert [function.name for function in ast.parse(code).body] == [
        "select_subtree",
        "choose_candidate",
        "step",
    ]
    assert re.findall(r"^# (.*)", code, re.MULTILINE) == [
        "cbc/tree/selection.py",
        "cbc/selection/criterion.py, in class Selection",
        "cbc/boosting/componentwise.py, in class TermStepper",
    ]


def test_show_source_html_matches_plain_text(bundles):
    bk.show_source(grower.find_best_cut)
    block = BeautifulSoup(bundles[0]["text/html"], "html.parser").select_one(".highlight pre")
    assert block.text == bundles[0]["text/plain"]
    assert block.select_one(".k").text == "def"


def find_mark_items(node, mark_type):
    if node.get("marktype") == mark_type and node.get("role") == "mark":
        return node["items"]
    return [item for child in node.get("items", []) for item in find_mark_items(child, mark_type)]


@pytest.mark.parametrize(("a", "b"), [(1, 10), (1, 40), (2, 20)])
def test_slider_chart_draws_curve_for_start_values(bundles, a, b):
    def make_panels(a, b):
        return [bk.Panel([0, 1], {"line": [a, b]}, "x", "y", y_range=(0, 50))]

    sliders = {"a": [1, 2], "b": [10, 20, 40]}
    bk.show_slider_chart(
        make_panels,
        sliders,
        start={"a": a, "b": b},
        note=lambda a, b: f"sum {a + b}",
        caption="",
        alt="",
    )
    scene = vl_convert.vegalite_to_scenegraph(bundles[-1][bk.sliders.VEGA_LITE], vl_version="5.21")
    heights = [point["y"] for point in find_mark_items(scene["scenegraph"], "line")]
    assert [50 * (1 - y / bk.vega.PANEL_HEIGHT) for y in heights] == pytest.approx([a, b])
    assert f"sum {a + b}" in json.dumps(scene)


def test_rule_outside_its_axis_is_rejected():
    with pytest.raises(ValueError, match="guess"):
        bk.Panel([0.01, 0.4], {"line": [0, 1]}, "x", "y", rules={"guess": 0.5})


@pytest.mark.parametrize("condition", [False, [True, False], []])
def test_check_raises_on_false_or_empty_condition(condition):
    with pytest.raises(AssertionError, match="The claim"):
        bk.check(condition, "The claim.")


@pytest.mark.parametrize("actual", [1.001, np.nan, [1, 2]])
def test_check_close_raises_on_mismatch(actual):
    with pytest.raises(AssertionError, match="differ by"):
        bk.check_close(actual, 1, "The claim.")


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        ((-3, -1), "lower"),
        ((0.1, 2), "higher"),
        ((0.1, 0.4), "same"),
        ((-1, 0.1), "unclear"),
        ((np.nan, np.nan), "unclear"),
    ],
)
def test_classify_direction_uses_margin(interval, expected):
    assert bk.classify_direction(*interval, margin=0.5) == expected


@pytest.mark.parametrize(("replications", "has_verdict"), [(20, False), (500, True), (None, True)])
def test_verdict_requires_min_replications(bundles, replications, has_verdict):
    bk.show_verdict("Claim", "Holds", "By far.", depends_on="Steps.", replications=replications)
    markdown = bundles[0]["text/markdown"]
    assert ("Holds" in markdown, "By far" in markdown, bk.TOO_FEW_REPLICATIONS in markdown) == (
        has_verdict,
        has_verdict,
        not has_verdict,
    )


def test_intervals_match_t_test():
    values = pd.Series(np.random.default_rng(0).normal(size=12))
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    np.testing.assert_allclose(bk.compute_limits(values.to_numpy()), [values.mean(), *expected])
    by_group = bk.compute_half_width(values.groupby([0] * 11 + [1]))
    np.testing.assert_allclose(by_group, [bk.compute_half_width(values[:11]), np.nan])
    assert bk.format_with_interval([-0.001, -0.001], 1) == "−0.0 (−0.0 to −0.0)"
