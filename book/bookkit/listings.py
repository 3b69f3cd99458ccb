"""Source listings that are read from the code, so that a chapter cannot become out of date."""

import inspect
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from textwrap import dedent

from IPython.display import publish_display_data
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from cbc._support.compiling import get_python_function


def show_source(*functions: Callable[..., object]) -> None:
    """Display the source of functions, methods or kernels in one block, grouped by file."""
    code_blocks = []
    for location, group in groupby(map(get_python_function, functions), _format_location):
        sources = [dedent(inspect.getsource(function)) for function in group]
        code_blocks.append(f"# {location}\n" + "\n\n".join(sources))
    code = "\n\n".join(code_blocks)
    # JupyterLab and the site both style Pygments' CSS classes, whereas jupyterlab-myst does not
    # highlight a fenced code block.
    html = highlight(code, PythonLexer(), HtmlFormatter(cssclass="highlight book-source"))
    publish_display_data({"text/html": html, "text/plain": code})


def _format_location(function: Callable[..., object]) -> str:
    """Return the file path of `function`, and the name of its class if it is a method.

    The path starts at the top-level package.
    """
    source_path = Path(inspect.getfile(function))
    module_depth = len(function.__module__.split(".")) + (source_path.stem == "__init__")
    path, class_name = (
        "/".join(source_path.parts[-module_depth:]),
        function.__qualname__.rpartition(".")[0],
    )
    return f"{path}, in class {class_name}" if class_name else path
