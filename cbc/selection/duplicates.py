"""Detection of duplicate rows, as from oversampling or a faulty join, among rows that recur.

Duplicates leak between folds, and do not add to the effective sample size. Equal rows count as
duplicates only if their labels agree and the frequencies of their values cannot explain them.
"""

import numpy as np
import pandas as pd

from cbc._support.types import Bools, Floats, Ints

_MIN_SURPRISAL = 7.0  # minus the log-probability that unrelated rows agree so well in their labels
_MIN_EXCESS_ROWS = 3  # duplicates beyond twice their expected number
_MAX_DISCRETE_VALUES = 11  # up to this many distinct numbers are discrete, whatever their spacing
_HIGH_MEAN_COUNT, _MIN_MEAN_COUNT = 10, 2.5  # mean occurrences of a distinct row
_MIN_DISTINCT_PROPORTION = 0.75  # above it, treating independent rows as duplicates loses little


def find_duplicate_groups(
    table: pd.DataFrame | Floats, y: Bools, *, raise_if_ambiguous: bool
) -> Ints | None:
    """Return a group ID for each row, shared only by duplicates; or None if there are none.

    If equal rows could be either duplicates or independent samples, raise a ``ValueError`` if
    ``raise_if_ambiguous``, else return None.
    """
    group: Ints = np.zeros(len(y), dtype=np.int64)
    columns = []
    for column in table.T if isinstance(table, np.ndarray) else (c for _, c in table.items()):
        columns.append(pd.factorize(column, use_na_sentinel=False))
        if (group := _refine_groups(group, columns[-1][0])).max() + 1 == len(group):
            return None
    if not _do_labels_agree(group, y):
        return None
    if (candidate_groups := _group_improbable_rows(group, [codes for codes, _ in columns])) is None:
        return None
    # The value frequencies and the repeat counts are two tests. Disagreement is ambiguous.
    duplicates = _group_improbable_rows(group, _drop_redundant_columns(columns, group))
    if (duplicates is None) == _has_iid_repeat_counts(group, y):
        return duplicates
    ambiguous_groups = candidate_groups if duplicates is None else duplicates
    if ambiguous_groups.max() + 1 >= _MIN_DISTINCT_PROPORTION * len(group):
        return ambiguous_groups
    if raise_if_ambiguous:
        raise ValueError(
            f"X has {len(group):,} rows but only {group.max() + 1:,} distinct ones, and equal rows "
            "have equal labels. They could be copies or independent cases. For copies, pass groups "
            "with one value per original case; for independent cases, pass groups=range(len(X))."
        )
    return None


def format_duplicate_note(duplicate_count: int) -> str:
    """Return the note that reports ``duplicate_count`` duplicates, and how to override it."""
    return (
        f"{duplicate_count:,} rows were taken for copies of other rows, so they do not add to the "
        "effective sample size. If they are independent cases, pass groups=range(len(X))."
    )


def _has_iid_repeat_counts(group: Ints, y: Bools) -> bool:
    """Return whether both classes' rows recur as independent draws from a finite set would.

    Such counts vary at least as Poisson counts do. A join repeats rows evenly, oversampling repeats
    one class, and a bootstrap sample repeats few.
    """
    sizes = [np.unique_counts(group[y == label]).counts for label in (False, True)]
    mean, variance = np.transpose([(size.mean(), size.var()) for size in sizes])
    is_dispersed = (mean >= _MIN_MEAN_COUNT) & (variance > (mean - 1) / 2)
    return bool(((mean >= _HIGH_MEAN_COUNT) | is_dispersed).all())


def _refine_groups(group: Ints, codes: Ints) -> Ints:
    return pd.factorize(group * (codes.max() + 1) + codes)[0]


def _do_labels_agree(group: Ints, y: Bools) -> bool:
    """Return whether ``y`` agrees within each ``group`` far more often than under independence."""
    size, prevalence = np.bincount(group), y.mean()
    agreement = (prevalence ** size[size > 1] + (1 - prevalence) ** size[size > 1]).clip(1e-300)
    mixed_count = np.count_nonzero(np.bincount(group, y) % size)
    return -np.log(agreement).sum() > _MIN_SURPRISAL and 4 * mixed_count <= (1 - agreement).sum()


def _group_improbable_rows(group: Ints, columns: list[Ints]) -> Ints | None:
    """Return ``group``, with rows merged only if their expected count is below 1.

    The expectation assumes independent ``columns``. Return None if those rows have at most
    `_MIN_EXCESS_ROWS` excess duplicates.
    """
    size, first_row = np.bincount(group), np.unique(group, return_index=True)[1]
    expected_count = np.full(len(size), float(len(group)))
    for codes in columns:
        expected_count *= np.bincount(codes)[codes[first_row]] / len(group)
    is_improbable = expected_count < 1 - 1e-9
    # A row that occurs at all is expected to recur about expected_count / 2 times.
    if (size - 1 - expected_count)[is_improbable].sum() <= _MIN_EXCESS_ROWS:
        return None
    return pd.factorize(np.where(is_improbable[group], group, len(size) + np.arange(len(group))))[0]


def _drop_redundant_columns(columns: list[tuple[Ints, pd.Index]], row_group: Ints) -> list[Ints]:
    """Return the codes of the factorized ``columns``, omitting redundant columns.

    A column is redundant if the selected discrete columns determine its values. A single discrete
    column is sufficient if most pairs of rows that are equal in that column are also equal in
    ``row_group``.
    """
    ranked_columns = sorted(
        ((_is_discrete(values), len(values), index) for index, (_, values) in enumerate(columns)),
        reverse=True,
    )
    is_discrete, _, key_index = ranked_columns[0]
    if is_discrete and 2 * _count_equal_pairs(row_group) > _count_equal_pairs(
        columns[key_index][0]
    ):
        return [columns[key_index][0]]
    selected_codes, group = [], np.zeros_like(columns[0][0])
    for is_discrete, _, index in ranked_columns:
        refined_group = _refine_groups(group, columns[index][0])
        if refined_group.max() > group.max():
            selected_codes.append(columns[index][0])
            group = refined_group if is_discrete else group
    return selected_codes


def _count_equal_pairs(codes: Ints) -> int:
    counts = np.bincount(codes)
    return int(counts @ (counts - 1)) // 2


def _is_discrete(values: pd.Index) -> bool:
    """Return whether distinct ``values`` are categorical, few, or at least half of a grid."""
    if values.dtype.kind not in "iuf" or len(values) <= _MAX_DISCRETE_VALUES:
        return True
    spacings = np.diff(np.sort(pd.Index(values).dropna()))
    return bool(spacings.mean() <= 2 * spacings.min())
