"""Additive models: a slope for each linear term, and an effect for each code of a binned column."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cbc._support.compiling import kernel_summing, unsigned
from cbc._support.strided import StridedMatrix, get_value
from cbc._support.threads import map_row_blocks
from cbc._support.types import Floats, Ints
from cbc.preprocessing.binning import BinMapper
from cbc.preprocessing.outliers import Ramps
from cbc.preprocessing.scaling import RAMP_SCALE, LinearTermScaler
from cbc.preprocessing.schema import Schema

_MAX_TABLE_CELLS = 20_000_000


class UnscaledCoefficients(NamedTuple):
    """The linear terms' coefficients on the features' original scale, for one or more models."""

    intercept: Floats
    slopes: Floats  # shape (..., n_linear_features)
    missing_effects: Floats  # the same shape; each replaces slope * value if the value is missing
    ramp_effects: Floats  # shape (..., n_ramps): the change of the score over each ramp


class AdditiveDesign(NamedTuple):
    """The terms of an additive model, whose coefficients are concatenated into one vector."""

    scaler: LinearTermScaler
    bins: BinMapper
    term_starts: Ints  # by term: the index of its first coefficient; then their total count

    @classmethod
    def from_terms(cls, scaler: LinearTermScaler, bins: BinMapper) -> AdditiveDesign:
        """Return the design with the linear terms first, followed by the binned columns."""
        linear_count = scaler.term_count
        return cls(
            scaler, bins, np.append(np.arange(linear_count), np.cumsum([linear_count, *bins.sizes]))
        )

    def _unscale_coefficients(self, coefficients: Floats) -> UnscaledCoefficients:
        """Undo the standardisation of ``coefficients``, of shape (..., n_coefficients)."""
        scaler, indicator_start = self.scaler, 1 + len(self.scaler.features)
        slopes = coefficients[..., 1:indicator_start] * scaler.scale
        has_missing, indicator_effects = scaler.missing_proportion != 0, np.zeros_like(slopes)
        ramp_start = indicator_start + np.count_nonzero(has_missing)
        indicator_effects[..., has_missing] = coefficients[..., indicator_start:ramp_start]
        ramp_effects = RAMP_SCALE * coefficients[..., ramp_start : scaler.term_count]
        return UnscaledCoefficients(
            intercept=coefficients[..., 0]
            - slopes @ scaler.mean
            - indicator_effects @ scaler.missing_proportion
            - ramp_effects @ scaler.ramp_mean,
            slopes=slopes,
            missing_effects=slopes * scaler.mean + indicator_effects,
            ramp_effects=ramp_effects,
        )

    def make_predictor(self, coefficients: Floats) -> AdditivePredictor:
        """Return the predictor that ``coefficients`` defines, on the features' original scale.

        ``coefficients`` is standardised, and has shape (n_coefficients,).
        """
        unscaled_coefficients, scaler = self._unscale_coefficients(coefficients), self.scaler
        slopes, missing_effects, lower_bounds, upper_bounds = by_column = np.repeat(
            [[0.0], [0.0], [-np.inf], [np.inf]], len(scaler.features) + len(self.bins.features), 1
        )
        by_column[:, scaler.features] = (
            unscaled_coefficients.slopes,
            unscaled_coefficients.missing_effects,
            *scaler.bounds,
        )
        terms = AdditiveTerms(
            intercept=float(unscaled_coefficients.intercept),
            slopes=slopes,
            missing_effects=missing_effects,
            lower_bounds=lower_bounds,
            upper_bounds=upper_bounds,
            effects=coefficients,
            effect_starts=self.term_starts[-1 - len(self.bins.features) : -1].astype(np.uint64),
        )
        return AdditivePredictor(terms, self.bins, scaler.ramps, unscaled_coefficients.ramp_effects)

    def check_table_size(self, row_count: int) -> None:
        """Raise ``ValueError`` if a coefficient table of ``row_count`` rows would be too large."""
        if row_count * self.term_starts[-1] > _MAX_TABLE_CELLS:
            raise ValueError(
                f"coefficient_path_ exceeds the limit of {_MAX_TABLE_CELLS:,} cells: got "
                f"{row_count:,} rows of {self.term_starts[-1]:,} coefficients. Use coefficients_, "
                "or reduce max_iter."
            )

    def make_coefficient_table(self, coefficients: Floats, schema: Schema) -> pd.DataFrame:
        """Return the named intercept, slopes and effects for each row of ``coefficients``."""
        unscaled_coefficients = self._unscale_coefficients(coefficients)
        names, columns = ["(intercept)"], [unscaled_coefficients.intercept]
        linear_indices, effect_starts = (
            iter(range(len(self.scaler.features))),
            iter(self.term_starts[-1 - len(self.bins.sizes) :]),
        )
        for name, levels in zip(schema.names, schema.levels):
            if levels:
                missing_effect, *effects = coefficients.T[next(effect_starts) :][
                    : 1 + len(levels.values)
                ]
                names += [f"{name}: {level}" for level in levels.names]
                has_missing = missing_effect.any()
            else:
                k = next(linear_indices)
                missing_effect, effects = (
                    unscaled_coefficients.missing_effects[:, k],
                    [unscaled_coefficients.slopes[:, k]],
                )
                names.append(name)
                has_missing = self.scaler.missing_proportion[k] > 0
            names += [f"{name}: (missing)"] if has_missing else []
            columns += [*effects, missing_effect] if has_missing else effects
        intervals = zip(self.scaler.ramps.features, self.scaler.ramps.format_intervals())
        names += [f"{schema.names[j]}: {interval}" for j, interval in intervals]
        return pd.DataFrame(
            np.array([*columns, *unscaled_coefficients.ramp_effects.T]).T, columns=names, copy=False
        )


class AdditiveTerms(NamedTuple):
    """The slopes and effects, on the features' original scale."""

    intercept: float
    slopes: Floats  # shape (n_features,), like the next three
    missing_effects: Floats
    lower_bounds: Floats  # feature values are clipped to these bounds
    upper_bounds: Floats
    effects: Floats
    effect_starts: Ints  # by binned column: the index of its first effect


class AdditivePredictor(NamedTuple):
    """A fitted linear or component-wise model."""

    terms: AdditiveTerms
    bins: BinMapper
    ramps: Ramps
    ramp_effects: Floats  # by ramp: the change of the score over its interval

    def predict_scores(self, X: Floats, codes: Ints | None = None) -> Floats:
        """Return the score of each row of ``X``.

        ``codes`` is the precomputed result of ``bins.encode(X)``, or None.
        """
        codes = self.bins.encode(X) if codes is None else codes
        score, terms = np.empty(len(X)), self.terms
        matrix, work_per_row = StridedMatrix.from_array(X), len(terms.slopes) / 4
        map_row_blocks(
            lambda start, stop: _sum_terms(terms, matrix, codes, score, start, stop),
            len(score),
            work_per_row,
        )
        return (
            score + self.ramp_effects @ self.ramps.transform(X)
            if self.ramp_effects.any()
            else score
        )


@kernel_summing
def _sum_terms(
    terms: AdditiveTerms, X: StridedMatrix, codes: Ints, score: Floats, start: int, stop: int
) -> None:
    """Write the sum of ``terms`` into ``score``, for the rows from ``start`` to ``stop``."""
    intercept, slopes, missing_effects, lower_bounds, upper_bounds, effects, effect_starts = terms
    is_bounded = False
    for j in range(len(slopes)):
        is_bounded |= lower_bounds[j] > -np.inf or upper_bounds[j] < np.inf
    for row in range(start, stop):
        i, total = unsigned(row), intercept
        for j in range(len(slopes)):
            total += slopes[j] * get_value(X, i, j)
        if is_bounded or np.isnan(total):
            total = intercept
            for j in range(len(slopes)):
                value = get_value(X, i, j)
                clipped_value = lower_bounds[j] if value < lower_bounds[j] else value
                clipped_value = (
                    upper_bounds[j] if clipped_value > upper_bounds[j] else clipped_value
                )
                total += missing_effects[j] if np.isnan(value) else slopes[j] * clipped_value
        for k in range(len(codes)):
            total += effects[effect_starts[k] + codes[k, i]]
        score[i] = total
