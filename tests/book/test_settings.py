"""Every chapter runs with alternative settings, and its checks detect an injected error."""

import re
import tomllib
from pathlib import Path

import pytest
from nbclient.exceptions import CellExecutionError

from bookkit import MIN_REPLICATIONS, TOO_FEW_REPLICATIONS, conclusions, reruns

RUNS = {
    path: tomllib.loads((Path(__file__).parent / "settings" / f"{path.stem}.toml").read_text())
    for path in reruns.CHAPTERS
}


@pytest.mark.parametrize("path", RUNS, ids=lambda path: path.stem)
def test_each_chapter_has_two_alternative_settings(path):
    defaults = reruns.get_settings(reruns.read_notebook(path))
    assert sum(defaults | settings != defaults for settings in RUNS[path].values()) >= 2


@pytest.mark.settings
@pytest.mark.parametrize(
    ("path", "settings"),
    [
        pytest.param(path, settings, id=f"{path.stem}-{name}")
        for path, runs in RUNS.items()
        for name, settings in runs.items()
    ],
)
def test_chapter_runs_without_warnings_and_uses_settings(path, settings):
    notebook = reruns.rerun_notebook(path, settings)
    outputs = list(reruns.iterate_outputs(notebook))
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert [output.get("data") for output in outputs] != [
        output.get("data") for output in reruns.iterate_outputs(reruns.read_notebook(path))
    ]
    prose = "\n".join(output.get("data", {}).get("text/markdown", "") for output in outputs)
    assert re.findall(r".*\b(?:nan|inf)\b(?![.(]).*", re.sub(r"(?s)```.*?```", "", prose)) == []
    is_short_run = settings.get("replications", MIN_REPLICATIONS) < MIN_REPLICATIONS
    if is_short_run and list(conclusions.iterate_verdicts(notebook)):
        assert TOO_FEW_REPLICATIONS.lower() in prose.lower()


@pytest.mark.settings
@pytest.mark.parametrize(
    ("chapter", "error"),
    [
        (
            "01-costs",
            "cbc.CostLoss.threshold = property(lambda c: c.false_positive / c.false_negative)",
        ),
        (
            "02-scoring-rules",
            "cbc.BetaLoss.weight = lambda *x, weight=cbc.BetaLoss.weight: 1.01 * weight(*x)",
        ),
    ],
)
def test_injected_error_fails_check(chapter, error, monkeypatch):
    notebook = reruns.read_notebook(reruns.BOOK / f"{chapter}.ipynb")
    first_import = next(cell for cell in notebook.cells if "import cbc" in cell.source)
    first_import.source += f"\n{error}"
    monkeypatch.setattr(reruns, "read_notebook", lambda path: notebook)
    with pytest.raises(CellExecutionError, match="This should hold at every setting"):
        reruns.rerun_notebook(reruns.BOOK / f"{chapter}.ipynb", {})
