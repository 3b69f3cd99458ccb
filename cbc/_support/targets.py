"""Validation of per-sample inputs: labels, weights, groups and scores."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from cbc._support.labels import to_array, validate_labels
from cbc._support.types import Bools, Floats, Label, TableLike

_PANDAS_TYPES = (pd.Series, pd.DataFrame)


class Targets(NamedTuple):
    """Validated labels, with ``sample_weight`` and ``groups``, which are None if not given."""

    positive: Bools
    classes: np.ndarray
    pos_label: Label
    sample_weight: Floats | None
    groups: np.ndarray | None

    @property
    def weight(self) -> Floats:
        """The sample weights, normalised to a maximum of 1."""
        if self.sample_weight is None:
            return np.ones(len(self.positive))
        return self.sample_weight / self.sample_weight.max()


class ScoredTargets(NamedTuple):
    """Labels and scores. ``weight`` is None if the samples are unweighted."""

    positive: Bools
    score: Floats
    weight: Floats | None


def validate_targets(
    y: ArrayLike,
    pos_label: Label = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    allow_default_pos_label: bool = False,
    **other_arrays: object,
) -> Targets:
    """Validate ``y``, ``sample_weight`` and ``groups``.

    Their rows must be consistent with those of ``other_arrays``, such as ``X``.
    """
    labels = validate_labels(y, pos_label, allow_default_pos_label=allow_default_pos_label)
    row_count = len(labels.positive)
    check_consistent_rows(
        row_count, **other_arrays, y=y, sample_weight=sample_weight, groups=groups
    )
    weight = (
        None if sample_weight is None else validate_non_negative("sample_weight", sample_weight)
    )
    if weight is not None and weight.max() == 0:
        raise ValueError("Every sample_weight is zero; expected at least one positive weight.")
    if groups is not None:
        groups = _flatten_column("groups", to_array(groups))
        if (is_missing := pd.isna(groups)).any():
            raise ValueError(
                f"groups is missing in row {is_missing.argmax()}; expected a group label."
            )
    return Targets(*labels, weight, groups)


def validate_test_targets(
    model: BaseEstimator, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> Targets:
    """Validate test data for the fitted ``model``, whose classes must include all labels in y."""
    targets = validate_targets(y, model.pos_label_, sample_weight, X=X)
    if unseen_labels := set(targets.classes.tolist()) - set(model.classes_.tolist()):
        raise ValueError(
            f"y has the label {unseen_labels.pop()!r}, which training did not have; "
            f"expected one of {model.classes_.tolist()}."
        )
    return targets


def check_consistent_rows(row_count: int | None, **arrays: object) -> None:
    """Raise ``ValueError`` if the rows of ``arrays`` cannot be paired by position.

    Each array must have ``row_count`` rows or, if ``row_count`` is None, as many rows as the first
    array. No pandas index may be a permutation of another. Arrays that are None are skipped.
    """
    indexes: dict[str, pd.Index] = {}
    for name, values in arrays.items():
        if values is None:
            continue
        shape = values.shape if hasattr(values, "shape") else np.asarray(values, object).shape
        length = shape[0] if shape else 0
        if length != (row_count := length if row_count is None else row_count):
            raise ValueError(
                f"{name} has {length} rows but there are {row_count} samples: "
                "the lengths are inconsistent."
            )
        if isinstance(values, _PANDAS_TYPES):
            for other_name, index in indexes.items():
                if _is_reordered(index, values.index):
                    raise ValueError(
                        f"{other_name} and {name} have the same index in different orders. Pass "
                        f"{name}.loc[{other_name}.index] to pair them by index, "
                        f"or {name}.to_numpy() "
                        "to pair them by position."
                    )
            indexes[name] = values.index


def check_aligned(name: str, values: object, **other_arrays: object) -> None:
    """Raise ``ValueError`` if ``values`` is a Series whose index matches no other pandas index.

    The indexes are those of ``other_arrays``. Forecasts and costs often come from another table.
    """
    indexes = {
        key: array.index for key, array in other_arrays.items() if isinstance(array, _PANDAS_TYPES)
    }
    if (
        isinstance(values, pd.Series)
        and indexes
        and not any(map(values.index.equals, indexes.values()))
    ):
        raise ValueError(
            f"The index of {name} must equal that of {' or '.join(indexes)}. Select the same "
            "rows, or pass .to_numpy() to pair them by position."
        )


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    """Return whether ``index`` and ``other`` contain the same labels but are not equal."""
    if index.nlevels != other.nlevels or index.equals(other):
        return False
    return bool(index.isin(other).all() and other.isin(index).all())


def _flatten_column(name: str, values: np.ndarray) -> np.ndarray:
    """Return ``values`` as a 1-D array; raise ``ValueError`` unless it is a single column."""
    if not values.ndim:
        raise ValueError(f"{name} must contain one value for each case; got the scalar {values}.")
    if values.size != len(values):
        raise ValueError(
            f"{name} has more than one column; expected shape (n_samples,), got {values.shape}."
        )
    return values.ravel()


def validate_numbers(name: str, values: ArrayLike, probabilities: bool = False) -> Floats:
    """Return ``values`` as a non-empty 1-D float array without NaN.

    If ``probabilities`` is true, the values must also lie in [0, 1].
    """
    try:
        numbers = to_array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, with none missing: {error}") from None
    numbers = _flatten_column(name, numbers)
    if not len(numbers):
        raise ValueError(f"{name} is empty; expected at least one value.")
    if math.isnan(min_value := numbers.item(row := numbers.argmin())):  # argmin finds the first NaN
        raise ValueError(f"{name} is missing (NaN), first in row {row}; expected a number.")
    if probabilities:
        _check_probabilities(name, min_value, numbers.item(numbers.argmax()))
    return numbers


def validate_non_negative(name: str, values: ArrayLike) -> Floats:
    """Return ``values`` as a 1-D array of finite, non-negative floats."""
    numbers = validate_numbers(name, values)
    if numbers.min() < 0:
        raise ValueError(
            f"{name} is negative in row {numbers.argmin()}; expected at least 0, "
            f"got {numbers.min()}."
        )
    if numbers.max() == np.inf:
        raise ValueError(f"{name} is infinite in row {numbers.argmax()}; expected a finite value.")
    return numbers


def validate_counts(counts: ArrayLike) -> Floats:
    """Return the frequency weights ``counts``, which must be non-negative integers, as floats."""
    numbers = validate_non_negative("counts", counts)
    if (is_fractional := numbers != numbers.round()).any():
        raise ValueError(
            f"counts must be whole numbers; got {numbers[is_fractional][0]} in row "
            f"{is_fractional.argmax()}."
        )
    return numbers


def scale_to_effective_sample_size(
    weight: Floats, positive: Bools, count: Floats | int = 1
) -> Floats:
    """Scale ``weight * count`` to the effective sample size, whatever the scale of ``weight``.

    The variance of a log-odds is 1 / n0 + 1 / n1, where n0 and n1 are the effective sample sizes
    (Kish) of the classes. The scaled class totals give the same variance, so weights that are
    constant within each class do not reduce the information in the sample.
    """
    weight = weight / weight.max()
    row_weight = weight * count
    class_sums, class_square_sums = (
        np.bincount(positive, row_weight),
        np.bincount(positive, row_weight * weight),
    )
    return row_weight * (
        (1 / class_sums).sum() / (class_square_sums / class_sums / class_sums).sum()
    )


def check_both_classes(positive: Bools, weight: Floats, message_suffix: str = "") -> None:
    """Raise ``ValueError`` unless both classes have a sample with positive ``weight``."""
    weighted_labels = positive[weight > 0]
    if weighted_labels.all() or not weighted_labels.any():
        qualifier = " with any weight" if positive.any() and not positive.all() else ""
        raise ValueError(f"y has only one class{qualifier}{message_suffix}; expected two classes.")


def validate_probabilities(p: ArrayLike, name: str = "p") -> Floats:
    """Return ``p`` as a float array of any shape, whose values must lie in [0, 1]."""
    values = np.asarray(p, dtype=np.float64)
    if values.size:
        _check_probabilities(name, values.min(), values.max())
    return values


def _check_probabilities(name: str, min_value: float, max_value: float) -> None:
    """Raise ``ValueError`` unless ``min_value`` and ``max_value`` lie in [0, 1]."""
    if not (min_value >= 0 and max_value <= 1):
        raise ValueError(
            f"{name} must hold probabilities in [0, 1]; got values from {min_value} to {max_value}."
        )


def validate_scores(
    y: ArrayLike,
    score: ArrayLike,
    sample_weight: ArrayLike | None,
    pos_label: Label,
    probabilities: bool = False,
) -> ScoredTargets:
    """Validate the arguments of a loss or metric, and drop the samples with zero weight."""
    targets = validate_targets(y, pos_label, sample_weight, prediction=score)
    scores = validate_numbers("The prediction", score, probabilities)
    if targets.sample_weight is None:
        return ScoredTargets(targets.positive, scores, None)
    has_weight = targets.sample_weight > 0
    return ScoredTargets(
        targets.positive[has_weight], scores[has_weight], targets.weight[has_weight]
    )
