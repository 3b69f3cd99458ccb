"""Tables of the studies' results, compared with the paper's results."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bookkit.rounding import format_fixed
from bookkit.tables import show_table

METRICS = {"error": "Error", "beta_tabulated": "Beta*", "beta": "Beta", "brier": "Brier"}
HEADINGS = {"select_loss": "Pruning", "fit_loss": "Loss"}


def format_metric_label(metric: str) -> str:
    """Return the column heading of `metric`, such as "Cost 10:100"."""
    return METRICS.get(metric) or metric.replace("cost_", "Cost ").replace("_", ":")


def format_with_margin(value: float, margin: float) -> str:
    """Format `value` and `margin` as "value ± margin".

    Both are rounded at the first significant digit of `margin`, but have at least two decimals.
    Further digits of `value` would be sampling noise.
    """
    if np.isnan(margin):  # one replication has no standard error
        return f"{value:.3g}"
    decimals = max(2, -int(np.floor(np.log10(margin)))) if margin > 1e-9 else 2
    return "\u2009±\u2009".join(format_fixed(x, decimals) for x in (value, margin))


def show_grid(cells: pd.DataFrame, caption: str, *, rows: str, columns: str, digits: int) -> None:
    """Display rows of `summarise` or `against_paper` in the layout of the paper's tables.

    Each cell has the mean and its standard error. A second line has the paper's value, if any, with
    the `digits` decimals that the paper prints, followed by ✓ if the two agree and ✗ if not.
    """
    cell_texts = pd.Series(map(format_with_margin, cells["mean"], cells["se"]), cells.index)
    if "paper" in cells:
        cell_texts += "\n" + cells["paper"].map(lambda value: format_fixed(value, digits))
    if "agrees" in cells:
        cell_texts += cells["agrees"].map({True: " ✓", False: " ✗"})
    formatted_cells = cells.assign(text=cell_texts, metric=cells["metric"].map(format_metric_label))
    grid = formatted_cells.pivot_table("text", rows, columns, aggfunc="first", sort=False)
    show_table(grid.rename_axis(index=HEADINGS.get(rows), columns=None), caption=caption)


def show_differences(differences: Mapping[str, pd.DataFrame], caption: str) -> None:
    """Display `differences` from `paired_difference`, in bold if the interval excludes zero."""
    cells = pd.concat(differences).droplevel(1).set_index(["n", "scenario"], append=True)
    cells["is_significant"] = (cells["low"] > 0) | (cells["high"] < 0)
    cells["text"] = list(
        map(format_with_margin, cells["difference"], cells["high"] - cells["difference"])
    )
    text_frame, is_significant = (
        cells[name].unstack().loc[list(differences)].add_prefix("Scenario ")
        for name in ("text", "is_significant")
    )
    show_table(text_frame, caption=caption, bold=is_significant)
