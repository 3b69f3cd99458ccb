"""Tables whose stored output nbval can compare."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from html import escape
from itertools import groupby

import numpy as np
import pandas as pd
from IPython.display import publish_display_data

from bookkit.rounding import format_fixed
from bookkit.text import show_caption

DEFAULT_DIGITS = 3
MAX_NOWRAP_LENGTH = 24


def show_table(
    frame: pd.DataFrame,
    *,
    caption: str | None = None,
    digits: int | Mapping[Hashable, int] = DEFAULT_DIGITS,
    index: bool = True,
    bold: pd.DataFrame | None = None,
) -> None:
    """Display `frame` as a table. Cells and labels are escaped, not interpreted as markup.

    `digits` is the number of decimals of floats, for all columns or by column. `bold` is a boolean
    frame that selects the cells to display in bold; it may omit rows and columns.
    """
    digits_by_column = (
        digits if isinstance(digits, Mapping) else dict.fromkeys(frame.columns, digits)
    )
    if unknown_columns := [
        column_name for column_name in digits_by_column if column_name not in list(frame.columns)
    ]:
        raise ValueError(f"digits names columns that frame does not have: {unknown_columns}")
    decimals = [digits_by_column.get(column_name, DEFAULT_DIGITS) for column_name in frame.columns]
    cells = [list(map(_format_value, row, decimals)) for row in frame.itertuples(index=False)]
    formatted_frame = pd.DataFrame(cells, index=frame.index, columns=frame.columns)
    is_bold = np.zeros(frame.shape, dtype=bool)
    if bold is not None:
        is_bold = bold.reindex(index=frame.index, columns=frame.columns, fill_value=False).values
    if caption is not None:
        show_caption(caption)
    plain_text = formatted_frame.replace("\n", " | ", regex=True).to_string(index=index)
    publish_display_data(
        {"text/html": _render_table(formatted_frame, is_bold, index), "text/plain": plain_text}
    )


def _format_value(value: object, decimals: int) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return format_fixed(float(value), decimals)
    return str(value)


def _render_table(formatted_frame: pd.DataFrame, is_bold: np.ndarray, index: bool) -> str:
    alignments = [_choose_alignment(column) for _, column in formatted_frame.items()]
    header_html = "".join(
        f"<tr>{row}</tr>\n" for row in _render_header_rows(formatted_frame, alignments, index)
    )
    body_html = "".join(
        f"<tr>{row}</tr>\n"
        for row in _render_body_rows(formatted_frame, alignments, index, is_bold)
    )
    # The two `ignore` classes stop MathJax from parsing dollar signs as math delimiters.
    return (
        '<div class="book-table tex2jax_ignore mathjax_ignore" style="overflow-x: auto"><table>\n'
        f"<thead>{header_html}</thead>\n<tbody>{body_html}</tbody></table></div>"
    )


def _choose_alignment(column: pd.Series) -> str:
    """Return "right" if `column` contains numbers or intervals, and "left" if it contains text."""
    return "left" if any(cell[:1].isalpha() for cell in column) else "right"


def _render_header_rows(
    formatted_frame: pd.DataFrame, alignments: Sequence[str], index: bool
) -> Iterator[str]:
    labels = _format_labels(formatted_frame.columns)
    index_names = [_format_label(name) for name in formatted_frame.index.names] if index else []
    for depth in range(1, formatted_frame.columns.nlevels):
        groups = groupby(label[:depth] for label in labels)
        group_cells = (
            _render_cell("th", key[-1], "center", span=len(list(group))) for key, group in groups
        )
        yield _render_cell("th", "") * len(index_names) + "".join(group_cells)
    leaf_cells = (
        _render_cell("th", label[-1], alignment) for label, alignment in zip(labels, alignments)
    )
    yield "".join([*(_render_cell("th", name) for name in index_names), *leaf_cells])


def _render_body_rows(
    formatted_frame: pd.DataFrame, alignments: Sequence[str], index: bool, is_bold: np.ndarray
) -> Iterator[str]:
    labels = _format_labels(formatted_frame.index) if index else [()] * len(formatted_frame)
    for label, previous_label, row, bold_flags in zip(
        labels, [(), *labels], formatted_frame.values, is_bold
    ):
        outer_labels = [
            "" if label[:k] == previous_label[:k] else label[k - 1] for k in range(1, len(label))
        ]
        header_cells = (_render_cell("th", name) for name in [*outer_labels, *label[-1:]])
        yield "".join(
            [
                *header_cells,
                *(_render_cell("td", *cell) for cell in zip(row, alignments, bold_flags)),
            ]
        )


def _format_labels(axis: pd.Index) -> list[tuple[str, ...]]:
    return [tuple(map(_format_label, levels)) for levels in axis.to_frame().itertuples(index=False)]


def _format_label(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _render_cell(
    tag: str, content: str, alignment: str = "left", bold: bool = False, span: int = 1
) -> str:
    style = f"text-align: {alignment}; "
    lines = content.split("\n")
    is_long = max(map(len, lines)) > MAX_NOWRAP_LENGTH
    style += "min-width: 12em" if is_long else "white-space: nowrap"
    inner_html = "<br>".join(map(escape, lines))
    inner_html = f"<strong>{inner_html}</strong>" if bold else inner_html
    colspan = f' colspan="{span}"' if span > 1 else ""
    return f'<{tag}{colspan} style="{style}">{inner_html}</{tag}>'
