"""Exercise solutions that stay collapsed when their cell is re-executed."""

import ast
import inspect
import linecache
from collections.abc import Iterator
from contextlib import contextmanager
from textwrap import dedent

from IPython.utils.capture import capture_output

from bookkit.text import show_text

DISPLAY_CALL_PREFIXES = ("bk.show_text(", "bk.show_table(")


@contextmanager
def show_solution() -> Iterator[None]:
    """Display the block's text, tables and checks in a collapsed dropdown, followed by its code."""
    cell_source = "".join(linecache.getlines(inspect.stack(0)[2].filename))
    with capture_output(stdout=False, stderr=False) as captured_io:
        yield
    markup_blocks = [_get_markup(output.data) for output in captured_io.outputs]
    if code := _extract_computation(cell_source):
        markup_blocks.append(f"```python\n{code}\n```")
    show_text("\n\n".join([":::{admonition} Solution\n:class: dropdown", *markup_blocks, ":::"]))


def _get_markup(output: dict[str, str]) -> str:
    """Return the Markdown of a display `output`, or else its HTML."""
    if "text/markdown" in output:
        return output["text/markdown"]
    if "text/html" not in output:
        raise ValueError(
            f"A solution's output must be text/markdown or text/html; got {list(output)}."
        )
    return output["text/html"]


def _extract_computation(cell_source: str) -> str:
    """Return the body of the `with` block in `cell_source`, without display-only statements."""
    (with_statement,) = (node for node in ast.parse(cell_source).body if isinstance(node, ast.With))
    excluded_lines = {
        line_number
        for node in with_statement.body
        if ast.unparse(node).startswith(DISPLAY_CALL_PREFIXES)
        for line_number in range(node.lineno, (node.end_lineno or 0) + 1)
    }
    numbered_lines = list(enumerate(cell_source.splitlines(), 1))[
        with_statement.lineno : with_statement.end_lineno
    ]
    return dedent(
        "\n".join(line for line_number, line in numbered_lines if line_number not in excluded_lines)
    ).strip()
