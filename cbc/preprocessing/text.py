"""Type inference for text columns: categorical, numeric, or ambiguous, which raises an error."""

import re
import string

import numpy as np
import pandas as pd

from cbc._support.types import Floats

_MISSING_MARKERS = {"", "na", "nan", "null", "none", "missing", "unknown"}
_DELETE_PUNCTUATION = str.maketrans("", "", string.punctuation + " –—")
_DELETE_NUMBER_FORMATTING = str.maketrans("", "", " ,.'’%$€£¥()<>")
_MAX_INSPECTED_VALUES = 200
_DECIMAL_PATTERN = re.compile(r"\d[.,]\d")
_MAX_LOW_CARDINALITY = 11  # as on a scale from 0 to 10


def parse_numbers(texts: list[str]) -> Floats:
    """Parse ``texts`` as floats, with NaN for each string that is not a number."""
    return pd.to_numeric(np.array(texts, dtype=object), errors="coerce").astype(np.float64)


def is_numeric_text(name: str, texts: list[str], row_count: int) -> bool:
    """Return whether the distinct, lower-case ``texts`` of a column are numbers and blanks.

    False means that the column is categorical, as it is if a few values without decimals recur in
    its ``row_count`` rows. Raise ``ValueError`` for dates, and for ambiguous numeric strings.
    """
    non_missing = [
        text
        for text in texts[:_MAX_INSPECTED_VALUES]
        if text.translate(_DELETE_PUNCTUATION) not in _MISSING_MARKERS and not text.startswith("#")
    ]
    if sum(any(map(str.isdigit, text)) for text in non_missing) <= 0.8 * len(non_missing):
        return False
    is_low_cardinality = len(non_missing) <= min(
        _MAX_LOW_CARDINALITY, row_count / 2
    ) and not _DECIMAL_PATTERN.search(str(non_missing))
    is_short = max(map(len, non_missing)) <= len("2010-11")  # a season, or a month
    if not (is_low_cardinality and is_short) and _are_dates(non_missing[:20]):
        raise make_date_error(name, non_missing[0])
    has_leading_zeros = any(
        len(text) > 1 and text[0] == "0" and text.isdigit() for text in non_missing
    )
    if has_leading_zeros or not _are_numbers(non_missing):
        return False
    non_blank_texts = [text for text in texts if text]
    numbers = parse_numbers(non_blank_texts)
    invalid_texts = [text for text, number in zip(non_blank_texts, numbers) if np.isnan(number)]
    # Numeric strings without blanks may be codes, unless they are formatted as str(float).
    is_float_repr = (
        set(non_blank_texts) <= set(map(str, numbers)) and (numbers != numbers.round()).any()
    )
    if not invalid_texts and (len(non_blank_texts) < len(texts) or is_float_repr):
        return True
    if is_low_cardinality:
        return False
    raise ValueError(
        f"Column {name!r} holds numbers as text, such as {(invalid_texts or non_blank_texts)[:3]}. "
        "Convert it: see read_csv's decimal, thousands, na_values and skiprows, "
        "or strip any unit and apply pd.to_numeric. "
        "If the numbers are codes, mark the column with .astype('category')."
    )


def _are_numbers(texts: list[str]) -> bool:
    """Return whether over 80% of ``texts`` are numbers after removing formatting and units."""
    stripped_texts = [text.translate(_DELETE_NUMBER_FORMATTING).replace("−", "-") for text in texts]
    if len(texts) > 20:  # a few values with a unit, such as "36 months", are valid levels
        stripped_texts = [text.rstrip(string.ascii_lowercase + "°/") for text in stripped_texts]
    return bool(np.isfinite(parse_numbers(stripped_texts)).mean() > 0.8)


def _are_dates(texts: list[str]) -> bool:
    """Return whether over 80% of ``texts`` parse as dates after the year 1800."""
    # Exclude plain numbers and short ranges such as "10-40", which pandas also parses as dates.
    candidates = [
        text if len(text) > 5 and np.isnan(number) else ""
        for text, number in zip(texts, parse_numbers(texts))
    ]
    dates = pd.to_datetime(candidates, format="mixed", errors="coerce", utc=True)
    return bool(np.mean(dates.year > 1800) > 0.8)


def make_date_error(name: str, example: object) -> ValueError:
    """Return the error for the date or time column ``name``, with one ``example`` value."""
    return ValueError(
        f"Column {name!r} holds dates or times, such as {str(example)!r}. Convert them to numeric "
        "or categorical features (an age in days, a weekday), or drop the column."
    )
