"""Execute a chapter with other parameters, as papermill does, and print it as text.

Usage, from the directory `book`: python -m bookkit.reruns 01-costs.ipynb false_negative=40
"""

import ast
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from traitlets.config import Config

BOOK = Path(__file__).parents[1]
CHAPTERS = sorted(BOOK.glob("[0-9][0-9]-*.ipynb"))


def read_notebook(path: Path) -> NotebookNode:
    """Read the notebook at `path`, including its stored outputs."""
    return nbformat.read(path, as_version=4)


def get_settings_cell(notebook: NotebookNode) -> NotebookNode:
    """Return the only cell of `notebook` that is tagged `parameters`."""
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    return cell


def get_settings(notebook: NotebookNode) -> dict[str, Any]:
    """Return the default settings of `notebook`, by name."""
    settings: dict[str, Any] = {}
    exec(get_settings_cell(notebook).source, {}, settings)
    return settings


def rerun_notebook(path: Path, settings: Mapping[str, object]) -> NotebookNode:
    """Execute the notebook at `path` with `settings` overridden, without modifying the file."""
    notebook = read_notebook(path)
    if unknown_names := sorted(settings.keys() - get_settings(notebook).keys()):
        raise ValueError(f"settings has keys that {path.name} does not define: {unknown_names}.")
    assignments = "".join(f"\n{name} = {value!r}" for name, value in settings.items())
    get_settings_cell(notebook).source += assignments
    kernel_config = Config(
        KernelManager={"transport_encryption": "auto"}
    )  # avoids a kernel warning
    resources = {"metadata": {"path": path.parent}}
    return NotebookClient(notebook, resources=resources, config=kernel_config).execute()


def iterate_outputs(notebook: NotebookNode) -> Iterator[NotebookNode]:
    """Yield every output of `notebook`, in cell order."""
    return (output for cell in notebook.cells for output in cell.get("outputs", []))


def format_as_text(notebook: NotebookNode) -> str:
    """Return the Markdown, settings and outputs of `notebook`, with alt text for each figure."""
    text_blocks = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown" or cell is get_settings_cell(notebook):
            text_blocks.append(cell.source)
        for output in cell.get("outputs", []):
            mime_bundle = output.get("data", {})
            text_blocks.append(
                output.get("text") or mime_bundle.get("text/markdown") or mime_bundle["text/plain"]
            )
    return "\n\n".join(text_blocks)


if __name__ == "__main__":
    name_value_pairs = (argument.split("=", 1) for argument in sys.argv[2:])
    print(
        format_as_text(
            rerun_notebook(
                Path(sys.argv[1]),
                {name: ast.literal_eval(value) for name, value in name_value_pairs},
            )
        )
    )
