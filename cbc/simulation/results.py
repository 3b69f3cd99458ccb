"""Summaries of study results, and their comparison with the published tables.

A cell is one combination of labels: of all columns except ``replication`` and ``value``.
"""

import re
from collections.abc import Hashable, Mapping, Sequence
from importlib.resources import files

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cbc._support.parameters import check_number
from cbc._support.types import Bools, Ints, Label
from cbc.simulation.scenarios import SCENARIOS

_PAPER_REPLICATIONS = 500
# A copy, which is unaffected by edits to SCENARIOS.
_PAPER_SCENARIOS: Mapping[Label, object] = frozendict(SCENARIOS.items())
_MIN_DISTINCT_MATCHES = 5  # with fewer distinct values, independent runs can agree in one cell
_RENUMBERING_HINT = (
    "If the runs are independent, renumber one, as in run.assign(replication=run.replication + "
    "500). To summarise them separately, add a column that identifies the run."
)


def _get_label_columns(results: pd.DataFrame) -> list[str]:
    return [column for column in results.columns if column not in ("replication", "value")]


def _compute_cell_indices(results: pd.DataFrame) -> Ints:
    """Return each row's cell index, in order of first appearance. None is a valid label."""
    keys = [
        np.zeros(len(results)),
        *_get_label_columns(results),
    ]  # without labels there is one cell
    return results.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()


def _match_label(results: pd.DataFrame, column: str, label: Hashable) -> Bools:
    """Return the mask ``results[column] == label``. None matches NaN, as read from a CSV file."""
    if column not in results:
        raise ValueError(
            f"Cannot select {column}={label!r}: results has no such column; "
            f"expected one of {list(results)}."
        )
    labels = results[column]
    return (labels.isna() if pd.isna(label) else labels.isin([label])).to_numpy()


def _check_unique_replications(results: pd.DataFrame, cells: Ints) -> None:
    """Raise ValueError if ``results`` concatenates runs that used the same seed.

    Runs on different seeds also share replication numbers, so only values identify a duplicate.
    Among rows that occur equally often, each k-th occurrence belongs to the k-th run. Two runs
    share a seed if they agree in every cell, or on many distinct values in one cell.
    """
    # Single precision ignores the last digits, which a CSV file or another processor can change.
    rows = results[["replication"]].assign(cell=cells, value=results["value"].astype("float32"))
    rows = rows[rows.duplicated(["cell", "replication"], keep=False)].fillna({"value": np.inf})
    if rows.empty:
        return
    rows = rows.sort_values("replication", kind="stable", ignore_index=True)
    occurrences = rows.groupby(["cell", "replication"])["value"]
    rows = rows.assign(run=occurrences.cumcount(), run_count=occurrences.transform("size"))
    values_by_cell = rows.groupby(["run_count", "run", "cell"])["value"].agg(tuple)
    values_by_run = values_by_cell.groupby(["run_count", "run"]).agg(tuple)
    distinctive_values = values_by_cell[
        values_by_cell.map(lambda values: len(set(values))) >= _MIN_DISTINCT_MATCHES
    ]
    if any(
        values.droplevel("run").reset_index().duplicated().any()
        for values in (values_by_run, distinctive_values)
    ):
        raise ValueError(
            "A replication occurs twice in results with the same labels and value, as when runs "
            f"with the same seed are concatenated. Keep only one of them. {_RENUMBERING_HINT}"
        )


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Compute the mean of each cell of a study, with its Monte Carlo standard error.

    Parameters
    ----------
    results : DataFrame
        Output of a study. A cell is one combination of all columns except ``replication`` and
        ``value``. Concatenated runs with different seeds are pooled. Replications that are
        duplicated with the same values raise ValueError.

    Returns
    -------
    DataFrame of shape (n_cells, n_label_columns + 3)
        The labels of each cell, and the columns ``mean, se, replications``.
    """
    cells = _compute_cell_indices(results)
    if "replication" in results:
        _check_unique_replications(results, cells)
    labels = results[_get_label_columns(results)].iloc[np.unique_all(cells).indices]
    statistics = results["value"].groupby(cells).agg(mean="mean", se="sem", replications="count")
    return labels.reset_index(drop=True).join(statistics)


def paired_difference(
    results: pd.DataFrame,
    first: Mapping[str, Label],
    second: Mapping[str, Label],
    level: float = 0.95,
) -> pd.DataFrame:
    """Compute the mean paired difference ``first - second``, with a t confidence interval.

    Parameters
    ----------
    results : DataFrame
        Output of a study. Rows are paired by ``replication``, which must be unique in each cell.
    first, second : mapping
        Map column names to the labels to select, such as ``{"method": "ridge"}``. Both must have
        the same keys.
    level : float, default=0.95
        Confidence level, in (0, 1).

    Returns
    -------
    DataFrame
        One row per combination of the other label columns, with those labels and the columns
        ``difference, se, low, high``.
    """
    check_number("level", level, 0, 1)
    if set(first) != set(second):
        raise ValueError(f"first and second must name the same columns; got {first} and {second}.")
    group_columns = [column for column in _get_label_columns(results) if column not in first]

    def select_rows(selector: Mapping[str, Label]) -> pd.DataFrame:
        rows = results
        for column, label in selector.items():
            rows = rows[_match_label(rows, column, label)]
        if rows.empty:
            raise ValueError(f"No results match {selector}.")
        if rows.duplicated([*group_columns, "replication"]).any():
            raise ValueError(f"A replication of {selector} occurs twice. {_RENUMBERING_HINT}")
        return rows[[*group_columns, "replication", "value"]]

    pairs = select_rows(first).merge(select_rows(second), on=[*group_columns, "replication"])
    if pairs.empty:
        raise ValueError(
            f"first={first} and second={second} share no cell: their rows must match in "
            f"{group_columns} and replication to be paired."
        )
    table = summarise(pairs[group_columns].assign(value=pairs["value_x"] - pairs["value_y"]))
    half_width = stdtrit(table.pop("replications") - 1, (1 + level) / 2) * table["se"]
    table = table.assign(low=table["mean"] - half_width, high=table["mean"] + half_width)
    return table.rename(columns={"mean": "difference"})


def as_table(results: pd.DataFrame, *, value: str = "mean", **choice: Label) -> pd.DataFrame:
    """Pivot the means of a study into the layout of the paper's tables.

    For LaTeX, call ``to_latex(escape=True)`` on the result.

    Parameters
    ----------
    results : DataFrame
        Output of a study, as for `summarise`.
    value : {"mean", "se"}, default="mean"
        Whether to tabulate the means or their standard errors.
    **choice
        Labels to select, such as ``scenario=1, n=100, metric="error"``. Any other label column
        with more than one value becomes a level of the index.

    Returns
    -------
    DataFrame
        For the CART study, rows are pruning losses and columns are splitting losses. Otherwise,
        rows are methods and columns are metrics. Labels are formatted for display, as in
        ``cost 10:100``.

    Examples
    --------
    >>> from cbc.simulation import cart_study
    >>> results = cart_study(2, sizes=[100], progress=False)
    >>> as_table(results, scenario=1, metric="error").columns.tolist()
    ['log', 'brier', 'brier cost', 'beta']
    """
    if value not in ("mean", "se"):
        raise ValueError(f"value must be 'mean' or 'se'; got {value!r}.")
    cells, row, column = summarise(results), "method", "metric"
    if "method" not in cells:
        fit_loss, select_loss = cells["fit_loss"].map(str), cells["select_loss"].map(str)
        is_same_loss = (select_loss == fit_loss) | (select_loss == "fixed")
        if results.attrs.get("study") == "cart" or not is_same_loss.all():
            row, column = "select_loss", "fit_loss"
        else:
            row, cells = "fit_loss", cells.drop(columns="select_loss")
    for name, label in choice.items():
        if (cells := cells[_match_label(cells, name, label)]).empty:
            raise ValueError(f"No results have {name}={label!r}.")
    labels = cells.drop(columns=["mean", "se", "replications"]).apply(_format_labels)
    index_levels = [
        name for name in labels.columns.drop([row, column]) if labels[name].nunique() > 1
    ]
    table = labels.join(cells[value]).pivot_table(value, [*index_levels, row], column, sort=False)
    return table.rename_axis(index=_format_label, columns=_format_label)


def _format_labels(labels: pd.Series) -> pd.Series:
    """Return ``labels`` for display, or their reprs if formatting would merge two of them."""
    formatted_labels = labels.astype(object).map(_format_label)
    return (
        formatted_labels
        if formatted_labels.nunique() == labels.nunique(dropna=False)
        else labels.map(repr)
    )


def _format_label(label: Hashable) -> Hashable:
    """Return ``label`` with spaces for underscores, and None as text."""
    if not isinstance(label, str):
        return "None" if pd.isna(label) else label
    return re.sub(r"^cost_([\d.]+)_([\d.]+)$", r"cost \1:\2", label).replace("_", " ")


def published_tables() -> pd.DataFrame:
    """Load the values of Tables 1-12 in Rybizki (2014).

    Returns
    -------
    DataFrame
        One row for each of the 264 values, with the ``table`` number, the ``study`` name, the
        label columns of `cart_study` and `boosting_study`, and ``value``.
    """
    with (files("cbc.simulation") / "rybizki_2014_tables.csv").open() as source:
        return pd.read_csv(source)


def against_paper(results: pd.DataFrame) -> pd.DataFrame:
    """Compare the results of either study with the published values.

    ``z`` is ``mean - paper`` divided by its standard error. The paper reports no standard errors,
    so its 500 replications are assumed to have the same variance as those in ``results``. The
    column ``agrees`` is True if ``|z|`` is at most 3.

    Parameters
    ----------
    results : DataFrame
        Output of `cart_study` or `boosting_study`, as for `summarise`. Labels whose loss, scenario
        or settings differ from the paper's raise ValueError.

    Returns
    -------
    DataFrame
        The matching rows of `published_tables`, with the columns ``paper, mean, se, z, agrees``.
    """
    published_values = published_tables().rename(columns={"value": "paper"})
    table = published_values[
        published_values["study"] == _infer_study(results, published_values)
    ].merge(summarise(results))
    difference_se = table["se"] * np.sqrt(1 + table.pop("replications") / _PAPER_REPLICATIONS)
    z = (table["mean"] - table["paper"]) / difference_se
    return table.assign(z=z, agrees=z.abs() <= 3)


def find_altered_labels[Key: Hashable](
    entries: Mapping[Key, object], paper_entries: Mapping[Key, object]
) -> list[Hashable]:
    """Return the labels whose entry differs from the paper's, or is not in the paper."""
    return [label for label, entry in entries.items() if entry != paper_entries.get(label)]


def attach_study_metadata(
    results: pd.DataFrame,
    study: str,
    scenarios: Mapping[Label, object],
    **altered: Sequence[Hashable],
) -> pd.DataFrame:
    """Store ``study`` and each column's ``altered`` labels in ``results.attrs``.

    Return ``results``.
    """
    altered["scenario"] = find_altered_labels(scenarios, _PAPER_SCENARIOS)
    results.attrs = {"study": study, "altered": altered}
    return results


def _infer_study(results: pd.DataFrame, published_values: pd.DataFrame) -> str:
    """Return the study name from ``results.attrs``, or else infer it from the labels."""
    if "fit_loss" not in results:
        raise ValueError(
            "results must come from cart_study or boosting_study and have a fit_loss column; "
            f"got the columns {list(results)}."
        )
    for column, altered_labels in results.attrs.get("altered", {}).items():
        if present_labels := [
            label for label in altered_labels if _match_label(results, column, label).any()
        ]:
            raise ValueError(
                f"{column} {present_labels} were not run as in the paper; "
                "drop those rows from results."
            )
    if "study" in results.attrs:
        return results.attrs["study"]
    columns = ["fit_loss", "select_loss", "metric"]
    # The metric "beta" is not in the published tables.
    labels = results[columns].drop_duplicates().query("metric != 'beta'")
    matching_studies = [
        str(study)
        for study, cells in published_values.groupby("study")
        if len(labels.merge(cells[columns].drop_duplicates())) == len(labels)
    ]
    if len(matching_studies) != 1:
        raise ValueError(
            "The labels in results must match exactly one study, but they match "
            f"{'both studies' if matching_studies else 'no single study'}. Pass the complete "
            "output of one study, and filter the result of against_paper."
        )
    return matching_studies[0]
