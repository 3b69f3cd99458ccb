"""Validation of class labels, and inference of the positive class."""

import math
import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike
from sklearn.utils.validation import column_or_1d

from cbc._support.types import Bools, Label


class Labels(NamedTuple):
    """A boolean mask of the positive samples, the sorted classes, and the positive label."""

    positive: Bools
    classes: np.ndarray
    pos_label: Label


def validate_labels(
    y: ArrayLike, pos_label: Label = None, *, allow_default_pos_label: bool = False
) -> Labels:
    """Validate the binary labels ``y``, and identify the positive class.

    ``pos_label`` defaults to 1 for labels in {0, 1} or {-1, 1}. For other labels it is required,
    unless ``allow_default_pos_label`` is true, which selects the last class in sorted order.
    """
    if y is None:
        raise ValueError("This call requires y to be passed, but the target y is None.")
    labels = to_array(y)
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if len(labels) == 0:
        raise ValueError("y is empty; expected at least one sample.")
    if labels.dtype.kind in "US" and isinstance(y, list | tuple):
        _check_no_missing_labels(np.array(y, dtype=object))  # numpy converted NaN to "nan"
    classes = _find_classes(labels)
    class_labels = classes.tolist()
    if pos_label is None:
        if set(class_labels) <= {0, 1} or set(class_labels) <= {-1, 1}:
            pos_label = 1
        elif allow_default_pos_label:
            pos_label = class_labels[-1]
        else:
            raise ValueError(
                f"y has {'only one class' if len(class_labels) == 1 else 'the labels'} "
                f"{class_labels}, and "
                "it is unclear which class is positive "
                "(the class whose errors are false negatives). Specify it with pos_label."
            )
    elif pos_label not in class_labels and (
        len(class_labels) == 2 or normalize_label(pos_label) == normalize_label(class_labels[0])
    ):
        raise ValueError(f"pos_label={pos_label!r} is not one of the labels {class_labels}.")
    if pos_label not in class_labels:
        return Labels(np.zeros(len(labels), dtype=bool), classes, pos_label)
    pos_label = class_labels[class_labels.index(pos_label)]
    return Labels(labels == pos_label, classes, pos_label)


def to_array(values: ArrayLike, dtype: DTypeLike | None = None) -> np.ndarray:
    """Convert ``values`` to an array, preserving the nulls of an Arrow column.

    ``np.asarray`` alone replaces the nulls of a dictionary-encoded column with a valid value.
    """
    column: Any = values
    if getattr(column, "num_columns", None) == 1:  # an Arrow table or record batch
        column = column[0]
    has_arrow_nulls = hasattr(column, "to_pylist") and bool(getattr(column, "null_count", None))
    return np.asarray(column.to_pylist() if has_arrow_nulls else values, dtype)


def normalize_label(value: object) -> str:
    """Return a label or level as text with normalised case, whitespace and Unicode form."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # pandas casts an integer column with missing values to float
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def _check_no_missing_labels(labels: np.ndarray) -> None:
    """Raise ``ValueError`` if ``labels`` contains a missing value."""
    missing_rows = np.flatnonzero(pd.isna(labels))
    if len(missing_rows):
        raise ValueError(
            f"y has {len(missing_rows)} missing label(s) (NaN), "
            f"the first in row {missing_rows[0]}. "
            "Drop those rows; empty lines in a file are a common cause."
        )


def _find_classes(labels: np.ndarray) -> np.ndarray:
    """Return the one or two sorted unique ``labels``; raise ``ValueError`` if they are invalid."""
    if labels.dtype.kind in "biuf":
        min_label, max_label = labels.item(labels.argmin()), labels.item(labels.argmax())
        if math.isinf(min_label) or math.isinf(max_label):
            raise ValueError(
                f"y contains infinity; expected finite labels, got {min_label} to {max_label}."
            )
        is_binary_range = labels.dtype.kind != "f" and max_label - min_label <= 1
        if is_binary_range or ((labels == min_label) | (labels == max_label)).all():
            return np.array(
                [min_label, max_label] if min_label < max_label else [min_label], labels.dtype
            )
    unique_labels = pd.unique(labels)
    if pd.isna(unique_labels).any():
        _check_no_missing_labels(labels)
    class_labels = unique_labels.tolist()
    labels_by_key: dict[str, Label] = {}
    for label in class_labels[:100]:
        if not normalize_label(label):
            raise ValueError(f"y has missing labels, written as {label!r}. Drop those rows.")
        if (first_variant := labels_by_key.setdefault(normalize_label(label), label)) != label:
            raise ValueError(
                f"y has the labels {first_variant!r} and {label!r}, "
                "which look like two spellings of one "
                "class. Use one label per class."
            )
    if len(class_labels) > 2:
        kind = "continuous values" if labels.dtype.kind == "f" else "labels"
        raise ValueError(
            f"Only binary classification is supported. y has {len(class_labels)} distinct {kind}: "
            f"{class_labels[:5]}{' and more' if len(class_labels) > 5 else ''}."
        )
    if isinstance(class_labels[0], str) != isinstance(class_labels[-1], str):
        raise ValueError(
            f"The labels of y mix text and numbers; expected one type, got {class_labels}."
        )
    return np.array(
        sorted(class_labels), dtype=labels.dtype if isinstance(class_labels[0], str) else None
    )
