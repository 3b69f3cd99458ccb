"""Conversion of one column to numbers or to categorical codes."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy.special import chdtrc, rel_entr

from cbc._support.labels import normalize_label
from cbc._support.types import Bools, Floats, Label
from cbc.preprocessing.text import is_numeric_text, make_date_error, parse_numbers

_MAX_UNPOOLED_LEVELS = 1000
_MERGE_P_VALUE = 1e-3  # significance level per column, below which spellings are not merged
_NUMERIC_KINDS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_TEMPORAL_KINDS = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}
_CASE_INSENSITIVE_INITIALS = set("yntfmw")  # of yes, no, true, false, male and woman


@dataclass(frozen=True)
class Levels:
    """The levels of a categorical column. Unless ``exact``, case and whitespace are ignored."""

    values: tuple[Label, ...]
    codes: dict[Label, int]
    exact: bool
    pooled: tuple[Label, ...] = ()  # values with one sample each, pooled into the last level
    merged: tuple[list[str], ...] = ()  # the spellings of each level that has several
    singleton_proportion: float = 0.0  # of training samples; estimates the unseen rate

    @property
    def names(self) -> list[str]:
        """The level names as strings."""
        names = [str(value).strip() for value in self.values]
        return [*names[:-1], "(rare levels)"] if self.pooled else names

    def encode(self, column: pd.Series) -> Floats:
        """Return each row's level code, or NaN if its value is missing or was not seen in fit."""
        value_indices, unique_values = pd.factorize(column)
        values = unique_values.tolist()
        codes = np.array([*map(self._get_code, values), np.nan])
        if len(unmatched_indices := np.flatnonzero(np.isnan(codes[:-1]))):
            codes[unmatched_indices] = self._match_numeric_codes(
                column.name, [values[k] for k in unmatched_indices]
            )
        encoded_column, unseen_values = codes[value_indices], unique_values[np.isnan(codes[:-1])]
        max_unseen = max(10, len(value_indices) * (0.5 + self.singleton_proportion))
        if (
            len(unseen_values) > 1
            and np.isnan(encoded_column[value_indices >= 0]).sum() > max_unseen
        ):
            warnings.warn(
                f"Most values of column {column.name!r}, such as {unseen_values[0]!r}, "
                "were not seen in "
                f"training, which had {self.names[:3]}. They are treated as missing.",
                stacklevel=5,
            )
        return encoded_column

    def _get_code(self, value: Label) -> float:
        """Return the level code of ``value``, or NaN if it matches no level."""
        if self.exact and value in self.codes:
            return self.codes[value]
        return self.codes.get(normalize_label(value), self.codes.get((str(value).strip(),), np.nan))

    def _match_numeric_codes(self, name: Label, values: list[Label]) -> list[float]:
        """Return the codes of the levels that are numerically equal to ``values``, or NaN.

        A file column whose values are all digits is parsed as numeric, so "01" may be passed as 1.
        """
        level_numbers = parse_numbers([str(value) for value in self.values])
        codes = []
        for value, number in zip(values, parse_numbers([str(value) for value in values])):
            matches = [] if np.isnan(number) else np.flatnonzero(level_numbers == number).tolist()
            matches = [
                k for k in matches if isinstance(self.values[k], str) != isinstance(value, str)
            ]
            if len(matches) > 1:
                raise ValueError(
                    f"Column {name!r} contains {value!r}, which could be any of the levels "
                    f"{[self.values[k] for k in matches]}. Read it as text, with dtype=str."
                )
            codes.append(matches[0] if matches else np.nan)
        return codes


def convert_to_numeric(name: str, column: pd.Series) -> Floats:
    """Convert a ``column`` that was numeric in fit to floats. Blank strings become NaN."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    value_indices, unique_values = pd.factorize(column)
    texts = [
        str(int(value) if isinstance(value, bool) else value).strip()
        for value in unique_values.tolist()
    ]
    numbers = parse_numbers(texts)
    if invalid_texts := [text for text, number in zip(texts, numbers) if text and np.isnan(number)]:
        raise ValueError(
            f"Column {name!r} was numeric in training; expected a number, got {invalid_texts[0]!r}."
        )
    return np.append(numbers, np.nan)[value_indices]


def fit_levels(name: str, column: pd.Series, count: Floats, positive: Bools) -> Levels | None:
    """Return the levels of a categorical ``column``, or None for a numeric one.

    ``count`` is the number of samples that each row represents, and 0 for a row that is ignored.
    """
    exact = isinstance(column.dtype, pd.CategoricalDtype)
    kind = "categorical" if exact else infer_dtype(column, skipna=True)
    if column.dtype.kind == "O" and column.isna().all():  # every value at prediction is unseen
        return Levels(("",), {}, exact)
    if kind in _NUMERIC_KINDS or column.isna().all():
        return None
    if kind in _TEMPORAL_KINDS:
        raise make_date_error(name, column.dropna().iloc[0])
    if kind == "complex":
        raise ValueError(f"Complex data not supported, in column {name!r}.")
    variants = _count_variants(name, column, count, positive, exact)
    if not exact and is_numeric_text(name, list(variants), len(column)):
        return None
    variants.pop("", None)
    merged_spellings = _merge_spellings(name, variants)
    level_sizes = {key: sum(variant.sample_count for variant in variants[key]) for key in variants}
    total_count = sum(level_sizes.values())
    if (
        not exact
        and len(level_sizes) > 0.9 * total_count
        and total_count >= min(20, max(len(column), 10))
    ):
        raise ValueError(
            f"Column {name!r} has {len(level_sizes)} unique values in {total_count:.0f} rows, "
            "like an identifier or free text, so it cannot be used as a feature. Drop the column. "
            "If it contains unsplit lines of a file, read the file with the right separator."
        )
    # The effect of a level with only one sample cannot be validated on held-out data.
    keys, min_size = sorted(level_sizes, key=str), 2 * (len(level_sizes) > _MAX_UNPOOLED_LEVELS)
    frequent_keys, rare_keys = (
        [key for key in keys if level_sizes[key] >= min_size],
        [key for key in keys if level_sizes[key] < min_size],
    )
    codes = {
        key: min(code, len(frequent_keys)) for code, key in enumerate(frequent_keys + rare_keys)
    }
    if exact:  # at prediction, the same levels may be passed as plain strings
        codes = {normalize_label(key): code for key, code in codes.items()} | codes
    values = tuple(variants[key][0].value for key in frequent_keys + rare_keys)
    singleton_proportion = list(level_sizes.values()).count(1) / max(total_count, 1)
    level_values, pooled_values = (
        values[: len(frequent_keys) + 1] or ("",),
        values[len(frequent_keys) :],
    )
    return Levels(level_values, codes, exact, pooled_values, merged_spellings, singleton_proportion)


class _Variant(NamedTuple):
    """One distinct value of a column, with its numbers of samples and of positive samples."""

    value: Label
    sample_count: float
    positive_count: float


def _count_variants(
    name: str, column: pd.Series, count: Floats, positive: Bools, exact: bool
) -> dict[Any, list[_Variant]]:
    """Group the distinct values of ``column`` by normalised spelling or, if ``exact``, by value."""
    try:
        codes, unique_values = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Column {name!r}: every argument must be a string or a number; found an {error}."
        ) from None
    totals = (
        np.bincount(codes + 1, sample_count)[1:].tolist()
        for sample_count in (count, count * positive)
    )
    variants: dict[Any, list[_Variant]] = {}
    for variant in map(_Variant, unique_values.tolist(), *totals):
        if variant.sample_count:
            key = variant.value if exact else normalize_label(variant.value)
            variants.setdefault(key, []).append(variant)
    return variants


def _merge_spellings(name: str, variants: dict[Any, list[_Variant]]) -> tuple[list[str], ...]:
    """Return the groups of spellings that are merged into one level each.

    Spellings whose proportions of positives differ, as those of "Mb" and "MB" may, are not merged.
    Each then gets its own entry in ``variants``, under the key ``(spelling,)``.
    """
    merged_spellings, candidates = [], [key for key in variants if len(variants[key]) > 1]
    for key in candidates:
        texts = [str(variant.value).strip() for variant in variants[key]]
        if len(spellings := sorted(set(texts))) == 1:
            continue
        if _is_letter_code(key, spellings):
            raise ValueError(
                f"Column {name!r} has both {spellings[0]!r} and {spellings[1]!r}. If they are one "
                "level, apply .str.lower(); if two, convert the column with .astype('category')."
            )
        if _compute_homogeneity_p_value(variants[key]) > _MERGE_P_VALUE / len(candidates):
            merged_spellings.append(spellings)
            continue
        for text, variant in zip(texts, variants.pop(key)):
            variants.setdefault((text,), []).append(variant)
    return tuple(merged_spellings)


def _compute_homogeneity_p_value(variants: list[_Variant]) -> float:
    """Return the G-test's p-value for equal proportions of positives in all ``variants``."""
    observed_counts = np.array(
        [(v.sample_count - v.positive_count, v.positive_count) for v in variants]
    )
    expected_counts = (
        np.outer(observed_counts.sum(axis=1), observed_counts.sum(axis=0)) / observed_counts.sum()
    )
    return chdtrc(len(variants) - 1, 2 * abs(rel_entr(observed_counts, expected_counts).sum()))


def _is_letter_code(key: str, spellings: list[str]) -> bool:
    """Return whether letter case is likely to be significant, as in "Aa", "A/a" and "mW"."""
    key = key.replace("/", "")
    has_case_pattern = key[:1] == key[-1:] or any(
        text[0].islower() and not text.islower() for text in spellings
    )
    return (
        key.isalpha()
        and len(key) <= 2
        and has_case_pattern
        and key not in _CASE_INSENSITIVE_INITIALS
    )
