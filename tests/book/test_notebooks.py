"""Notebook checks that nbval omits: stored outputs, execution order, metadata and links."""

import ast
import json
import re

import nbformat
import pytest
import yaml

from bookkit import conclusions, reruns

ROOT, NOTEBOOKS = reruns.BOOK.parent, reruns.CHAPTERS
MACHINE_PATH = re.compile(
    r"(?<![\w.])/(home|Users|root|tmp|work|usr|opt)/|site-packages|[A-Z]:\\\\U"
)
NBVAL_EXEMPTION = re.compile(r"nbval[-_](ignore|skip)|skip-execution", re.IGNORECASE)


@pytest.fixture(params=NOTEBOOKS, ids=lambda path: path.stem)
def cells(request):
    notebook = nbformat.read(request.param, as_version=4)
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.fixture
def outputs(cells):
    return [output for cell in cells for output in cell.outputs]


def test_cells_were_executed_in_order(cells, outputs):
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert outputs


def test_has_no_errors_or_warnings(outputs):
    assert [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"] == []


def test_has_no_local_paths_or_execution_metadata(cells, outputs):
    texts = [cell.source for cell in cells] + [output.get("text", "") for output in outputs]
    for output in outputs:
        texts += [
            value for mime_type, value in output.get("data", {}).items() if mime_type != "image/png"
        ]
    assert MACHINE_PATH.search(json.dumps(texts, ensure_ascii=False)) is None
    assert not any("execution" in cell.metadata for cell in cells)


def test_no_cell_is_exempt_from_nbval(cells):
    assert not any(NBVAL_EXEMPTION.search(f"{cell.metadata} {cell.source}") for cell in cells)


def test_parameters_cell_is_first_visible_and_literal(cells):
    assert [cell.metadata.get("tags") for cell in cells].count(["parameters"]) == 1
    assert cells[0].metadata == {"tags": ["parameters"]}
    for statement in ast.parse(cells[0].source).body:
        ast.literal_eval(statement.value)


def test_has_no_assert_statements(cells):
    syntax_tree = ast.parse("\n".join(cell.source for cell in cells))
    assert [
        ast.unparse(node) for node in ast.walk(syntax_tree) if isinstance(node, ast.Assert)
    ] == []


def test_solution_output_is_collapsed(cells):
    for cell in (cell for cell in cells if "bk.show_solution" in cell.source):
        assert cell.source.startswith("with bk.show_solution():")
        assert cell.metadata.jupyter.source_hidden
        (output,) = cell.outputs
        assert output.data["text/markdown"].startswith(":::{admonition} Solution")


def test_every_figure_has_alt_text_and_caption(outputs):
    for output, next_output in zip(outputs, [*outputs[1:], {}]):
        if "image/png" in output.get("data", {}):
            assert output.metadata.get("image/png", {}).get("alt"), (
                "display the figure with bk.show_figure"
            )
            assert next_output["data"]["text/markdown"].strip()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_first_cell_disables_equation_numbering(path):
    settings = nbformat.read(path, as_version=4).cells[0]
    assert settings.source == "---\nnumbering:\n  equation: false\n---"
    assert settings.metadata.tags == ["remove-cell"]


def test_table_of_contents_lists_every_page_once():
    toc = yaml.safe_load((ROOT / "_toc.yml").read_text(encoding="utf-8"))
    listed_pages = [
        toc["root"],
        *(page["file"] for part in toc["parts"] for page in part["chapters"]),
    ]
    pages = [*NOTEBOOKS, *(ROOT / "book").glob("*.md")]
    assert sorted(listed_pages) == sorted(f"book/{page.stem}" for page in pages)


@pytest.mark.parametrize("number", range(1, len(NOTEBOOKS)))
def test_chapters_are_numbered_and_link_to_next(number):
    previous_cells, current_cells = (
        reruns.read_notebook(path).cells for path in NOTEBOOKS[number - 1 : number + 1]
    )
    assert current_cells[1].source.startswith(f"# {number}. ")
    assert NOTEBOOKS[number].name.startswith(f"{number:02d}-")
    assert f"({NOTEBOOKS[number].name})" in previous_cells[-1].source.splitlines()[-1]


def read_all_prose():
    pages = [path.read_text(encoding="utf-8") for path in reruns.BOOK.glob("**/*.md")]
    return "\n".join(
        [*pages, *(reruns.format_as_text(reruns.read_notebook(path)) for path in NOTEBOOKS)]
    )


def test_every_reference_is_cited():
    bibliography = (reruns.BOOK / "bibliography.md").read_text(encoding="utf-8")
    cited_keys = re.findall(r"bibliography.md#(\w+)", read_all_prose())
    assert set(re.findall(r"^\((\w+)\)=", bibliography, re.MULTILINE)) == set(cited_keys)


def test_section_links_use_jupyterlab_anchors():
    sections = {
        f"{path.name}#{heading.replace(' ', '-')}"
        for path in NOTEBOOKS
        for heading in re.findall(
            r"^#+ (.*)", reruns.format_as_text(reruns.read_notebook(path)), re.MULTILINE
        )
    }
    links = set(re.findall(r"([\w-]+\.ipynb#\S+?)\)(?![\w-]|\))", read_all_prose()))
    assert len(links) > 50
    assert links - sections == set()


def test_conclusions_page_matches_chapter_verdicts():
    stored_page = conclusions.PAGE.read_text(encoding="utf-8")
    assert stored_page == conclusions.render_page(), "run make refresh, and reread the page's prose"
