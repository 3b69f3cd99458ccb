"""Display of computed text and captions."""

from collections.abc import Iterable
from inspect import cleandoc

from IPython.display import publish_display_data


def show_text(markdown: str) -> None:
    """Display `markdown`, usually an f-string, as a paragraph of the chapter."""
    publish_display_data({"text/markdown": cleandoc(markdown)})


def show_quote(verdict: str) -> None:
    """Display a comparison's `verdict` as a block quote, with indented lines as list items."""
    lines = (f"-{line[1:]}" if line[0] == " " else f"\n> {line}" for line in verdict.splitlines())
    show_text("\n".join(f"> {line}" for line in lines))


def show_caption(markdown: str) -> None:
    """Display `markdown` as the caption of the adjacent output."""
    publish_display_data({"text/markdown": cleandoc(markdown)}, metadata={"caption": True})


def format_list(items: Iterable[object]) -> str:
    """Format `items` as "a, b and c", or as "none" if there are no items."""
    *leading_items, last_item = [str(item) for item in items] or ["none"]
    return f"{', '.join(leading_items)} and {last_item}" if leading_items else last_item
