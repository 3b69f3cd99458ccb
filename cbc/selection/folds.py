"""Resolution of the ``cv`` argument into folds that keep related rows together."""

from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple, TypeGuard, TypeIs

import numpy as np
import pandas as pd
from sklearn import model_selection as splitters
from sklearn.utils import check_random_state

from cbc._support.parameters import check_count
from cbc._support.records import Dataset
from cbc._support.types import Bools, CVLike, Floats, Ints, RandomSeed, TableLike
from cbc.selection.duplicates import find_duplicate_groups


class AutoFolds(NamedTuple):
    """A k-fold split, truncated once ``target_minority_count`` minority samples are held out."""

    fold_count: int
    target_minority_count: int


_AUTO_FOLDS = AutoFolds(5, 2000)  # beyond 2,000 minority samples, further folds change little
_FOLD_COUNT_TYPES = (Integral, float, str, AutoFolds)
# These assume independent rows. Other splitters, and explicit indices, are used as given.
_IID_SPLITTERS = (
    splitters.KFold,
    splitters.StratifiedKFold,
    splitters.RepeatedKFold,
    splitters.RepeatedStratifiedKFold,
    splitters.ShuffleSplit,
    splitters.StratifiedShuffleSplit,
    splitters.LeaveOneOut,
)


class Fold(NamedTuple):
    """The row indices of a training set and its test set."""

    train: Ints
    test: Ints


def make_folds(
    cv: CVLike | AutoFolds,
    X: TableLike,
    table: pd.DataFrame | Floats | None,
    y: Bools,
    groups: np.ndarray | None,
    random_state: RandomSeed,
) -> tuple[list[Fold], Ints, int]:
    """Return the folds, each row's cluster ID, and the number of duplicate rows.

    A row's cluster is its group in ``groups``, else its duplicate group, else the row alone.
    A splitter receives ``X`` unchanged. ``table`` is searched for duplicates, unless ``table`` is
    None or ``groups`` declares every row independent.
    """
    cluster_id = np.arange(len(y)) if groups is None else pd.factorize(groups)[0]
    is_grouped, duplicate_id = cluster_id.max() + 1 < len(cluster_id), None
    if table is not None and (is_grouped or groups is None):
        duplicate_id = find_duplicate_groups(table, y, raise_if_ambiguous=groups is None)
    if is_fold_count(cv):
        groups = cluster_id if is_grouped else None
    if duplicate_id is None:
        return _split_rows(cv, X, y, groups, random_state), cluster_id, 0
    if is_grouped:  # a test row's duplicates in other groups are also excluded from training
        folds = _split_rows(cv, X, y, groups, random_state)
        folds = [
            Fold(train[~np.isin(duplicate_id[train], duplicate_id[test])], test)
            for train, test in folds
        ]
    elif is_random_splitter(cv):
        group_labels = np.bincount(duplicate_id, y) > 0
        folds = _split_rows(cv, group_labels, group_labels, None, random_state)
        folds = [Fold(*(np.isin(duplicate_id, ids).nonzero()[0] for ids in fold)) for fold in folds]
    else:
        folds = _split_rows(cv, X, y, None, random_state)
    return (
        folds,
        cluster_id if is_grouped else duplicate_id,
        int(len(duplicate_id) - duplicate_id.max() - 1),
    )


def resolve_auto_cv(cv: CVLike, auto_folds: AutoFolds = _AUTO_FOLDS) -> CVLike | AutoFolds:
    """Return ``auto_folds`` if ``cv`` is "auto", else ``cv``."""
    return auto_folds if isinstance(cv, str) and cv == "auto" else cv


def is_fold_count(cv: CVLike | AutoFolds) -> TypeIs[int | str | AutoFolds]:
    """Return whether ``cv`` specifies only the number of folds."""
    return isinstance(cv, _FOLD_COUNT_TYPES)


def is_random_splitter(
    cv: CVLike | AutoFolds,
) -> TypeGuard[int | str | AutoFolds | splitters.BaseCrossValidator]:
    """Return whether ``cv`` puts no constraint on which rows share a fold."""
    return isinstance(cv, _FOLD_COUNT_TYPES + _IID_SPLITTERS)


def get_fold_count(cv: int | str | AutoFolds) -> int:
    """Return the number of folds in ``cv``, which must be an integer of at least 2."""
    check_count("cv", fold_count := cv.fold_count if isinstance(cv, AutoFolds) else cv, 2)
    return int(fold_count)


def _split_rows(
    cv: CVLike | AutoFolds,
    X: TableLike,
    y: Bools,
    groups: np.ndarray | None,
    random_state: RandomSeed,
) -> list[Fold]:
    """Return the folds of ``cv``. A fold count gives shuffled, stratified folds."""
    max_folds = None
    if is_fold_count(cv):
        minority_count, majority_count = sorted(map(int, np.bincount(y, minlength=2)))
        if isinstance(cv, AutoFolds) and groups is None:
            max_folds = int(
                np.ceil(cv.fold_count * cv.target_minority_count / max(minority_count, 1))
            )
        fold_count = min(
            get_fold_count(cv),
            majority_count,
            majority_count if groups is None else groups.max() + 1,
        )
        if fold_count < 2:
            requirement = "sample in a class of y" if majority_count < 2 else "value in groups"
            raise ValueError(
                f"Cross-validation needs more than one {requirement}; got {fold_count}."
            )
        splitter = splitters.StratifiedKFold if groups is None else splitters.StratifiedGroupKFold
        cv = splitter(fold_count, shuffle=True, random_state=random_state)
        if minority_count < fold_count:  # pad the minority stratum, or scikit-learn would warn
            is_minority = y == (y.sum() == minority_count)
            y = is_minority | (np.cumsum(~is_minority) <= fold_count - minority_count)
    splits = list(splitters.check_cv(cv).split(X, y, groups))[:max_folds]
    rows = np.arange(len(y))
    return [Fold(rows[train], rows[test]) for train, test in splits]


def split_counts_across_folds(
    dataset: Dataset,
    cv: int | str | AutoFolds | splitters.BaseCrossValidator,
    random_state: RandomSeed,
) -> tuple[Dataset, list[Fold]]:
    """Assign the samples of aggregated rows to folds at random.

    Return a dataset with one row for each nonempty pair of row and fold, and its folds.
    """
    fold_count = get_fold_count(
        cv if is_fold_count(cv) else np.clip(cv.get_n_splits(dataset.X), 2, 10)
    )
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
    draws = rng.multinomial(dataset.counts.astype(np.int64), np.full(fold_count, 1 / fold_count))
    rows, fold_ids = draws.nonzero()
    expanded_dataset, counts = dataset.select_rows(rows), draws[rows, fold_ids].astype(float)
    expanded_dataset = expanded_dataset._replace(
        weight=expanded_dataset.weight / expanded_dataset.counts * counts, counts=counts
    )
    return expanded_dataset, make_folds_from_ids(fold_ids, fold_count)


def make_folds_from_ids(fold_ids: Ints, fold_count: int) -> list[Fold]:
    """Return ``fold_count`` folds. The test set of fold k is the rows where ``fold_ids`` is k."""
    return [
        Fold(np.flatnonzero(fold_ids != k), np.flatnonzero(fold_ids == k))
        for k in range(fold_count)
    ]


def select_usable_folds(folds: Iterable[Fold], y: Bools, row_mask: Bools) -> list[Fold]:
    """Restrict ``folds`` to the rows in ``row_mask``, and reindex them.

    Omit folds with an empty test set or a single-class training set: they cannot rank models.
    """
    if not row_mask.all():
        new_index, y = np.cumsum(row_mask) - 1, y[row_mask]
        folds = (Fold(*(new_index[rows[row_mask[rows]]] for rows in fold)) for fold in folds)
    usable_folds = [
        fold for fold in folds if len(fold.test) and 0 < y[fold.train].sum() < len(fold.train)
    ]
    if not usable_folds:
        raise ValueError(
            "cv must give a fold with both classes in its training set and a nonempty test set; "
            "got no fold with both."
        )
    return usable_folds
