"""Penalised least squares on histograms: P-splines for numeric columns, ridge for levels."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline

from cbc._support.compiling import kernel, kernel_inline, kernel_summing, unsigned
from cbc._support.progress import ProgressCallback
from cbc._support.types import Bools, Floats, Ints
from cbc.preprocessing.binning import BinnedData

_INTERIOR_KNOT_COUNT = 20
_BASIS_SIZE = _INTERIOR_KNOT_COUNT + 4  # the number of cubic B-splines
_KNOTS = np.arange(-3.0, _BASIS_SIZE + 1)
_SECOND_DIFFERENCES = np.diff(np.eye(_BASIS_SIZE), 2, axis=0)
_PENALTY_MATRIX = _SECOND_DIFFERENCES.T @ _SECOND_DIFFERENCES + 1e-11 * np.eye(_BASIS_SIZE)
_MIN_SPLINE_BINS = 5
_MIN_RIDGE_PENALTY = 5.0  # in samples
# If a column's range exceeds this multiple of its central 80%, most knot intervals would be empty.
_MAX_RANGE_RATIO = 8.0
_COLUMN_BLOCK_SIZE = 500


class SplineBasis(NamedTuple):
    """The four nonzero B-splines at each code of each binned column."""

    sizes: Ints  # by column: the number of codes, including the one for missing values
    spline_bin_counts: Ints  # by column; 0 if each code is fitted as a separate level
    first_indices: Ints  # by column and code: the index of the first nonzero B-spline
    values: Floats  # shape (n_columns, n_codes, 4)

    @classmethod
    def from_binned(cls, binned: BinnedData) -> SplineBasis:
        """Space the knots equally over each column's values or, if heavy-tailed, its ranks."""
        sizes, shape = binned.bins.sizes, (len(binned.codes), binned.bins.width)
        bin_counts = (sizes - 1) * (~binned.bins.categorical & (sizes > _MIN_SPLINE_BINS))
        if not bin_counts.any():
            return cls(sizes, bin_counts, np.zeros(shape, dtype=np.uint8), np.zeros((0, 0, 4)))
        positions = np.zeros(shape)
        for k in np.flatnonzero(bin_counts):
            x = binned.centres[k, 1 : sizes[k]]
            if x[-1] - x[0] > _MAX_RANGE_RATIO * (x[-1 - len(x) // 10] - x[len(x) // 10]):
                x = np.arange(len(x), dtype=np.float64)
            positions[k, 1 : len(x) + 1] = (x - x[0]) / (x[-1] - x[0]) * (_INTERIOR_KNOT_COUNT + 1)
        design = BSpline.design_matrix(positions.ravel(), _KNOTS, 3, extrapolate=True)
        first_indices = design.indices[::4].reshape(shape).astype(np.uint8)
        return cls(sizes, bin_counts, first_indices, design.data.reshape(*shape, 4))


class Smoothers(NamedTuple):
    """The penalised least-squares smoother of each binned column, for one set of row weights."""

    basis: SplineBasis
    counts: Floats  # by column and code: the sum of the weights
    penalties: Floats  # by column
    cholesky_bands: Floats  # by column: the four bands of chol(B'WB + penalty * _PENALTY_MATRIX)
    coefficients: Floats  # workspace, padded with three zeros at each end

    @classmethod
    def from_counts(
        cls, basis: SplineBasis, counts: Floats, degrees_of_freedom: float, report: ProgressCallback
    ) -> Smoothers:
        """Give all columns the same ``degrees_of_freedom``, so that their selection is unbiased."""
        spline_columns = basis.spline_bin_counts.nonzero()[0]
        penalties = np.maximum(
            _find_penalties(counts, 0.0, degrees_of_freedom, basis.spline_bin_counts == 0),
            _MIN_RIDGE_PENALTY,
        )
        bands = np.zeros((len(counts) if len(spline_columns) else 0, _BASIS_SIZE + 3, 4))
        for start in range(0, len(spline_columns), _COLUMN_BLOCK_SIZE):
            report(0)
            columns, scale = (
                spline_columns[start : start + _COLUMN_BLOCK_SIZE],
                counts[0].sum() / _BASIS_SIZE,
            )
            gram = _compute_gram_matrices(basis, counts, columns)
            whitening_matrix = np.linalg.inv(np.linalg.cholesky(gram + scale * _PENALTY_MATRIX))
            eigenvalues = np.linalg.eigvalsh(whitening_matrix @ gram @ whitening_matrix.mT).clip(
                0, 1
            )
            penalties[columns] = scale * _find_penalties(
                eigenvalues, 1.0, degrees_of_freedom, columns >= 0
            )
            cholesky = np.linalg.cholesky(gram + penalties[columns, None, None] * _PENALTY_MATRIX)
            for band in range(4):
                bands[columns, band:_BASIS_SIZE, band] = cholesky.diagonal(-band, 1, 2)
            bands[columns, :_BASIS_SIZE, 0] **= -1  # avoids divisions in `_solve_banded`
        return cls(basis, counts, penalties, bands, np.zeros(_BASIS_SIZE + 6))


@kernel
def _compute_gram_matrices(basis: SplineBasis, counts: Floats, columns: Ints) -> Floats:
    """Return B'WB for each of the ``columns``, where B is the basis and W is diag(``counts``)."""
    gram = np.zeros((len(columns), _BASIS_SIZE, _BASIS_SIZE))
    for index, k in enumerate(columns):
        for code in range(1, basis.spline_bin_counts[k] + 1):
            offset, values = basis.first_indices[k, code], basis.values[k, code]
            for i in range(4):
                for j in range(4):
                    gram[index, offset + i, offset + j] += counts[k, code] * values[i] * values[j]
    return gram


@kernel
def _find_penalties(
    eigenvalues: Floats, slope: float, degrees_of_freedom: float, mask: Bools
) -> Floats:
    """Bisect for the penalty that gives ``degrees_of_freedom``, for each row in ``mask``."""
    penalties = np.zeros(len(eigenvalues))
    for k in range(len(eigenvalues)):
        low, high = 1e-6, 1e12
        for _ in range(36 if mask[k] else 0):
            midpoint = np.sqrt(low * high)
            actual_degrees = _compute_degrees_of_freedom(eigenvalues[k], slope, midpoint)
            low, high = (midpoint, high) if actual_degrees > degrees_of_freedom else (low, midpoint)
        penalties[k] = low
    return penalties


@kernel_summing
def _compute_degrees_of_freedom(eigenvalues: Floats, slope: float, penalty: float) -> float:
    """Return trace(2S - S'S) of the smoother matrix S.

    For each a in ``eigenvalues``, S has the eigenvalue a / (a + penalty * (1 - slope * a)).
    ``slope`` is 0 for ridge regression, and 1 for a whitened spline.
    """
    trace = 0.0
    for k in range(len(eigenvalues)):
        shrinkage = eigenvalues[k] / (eigenvalues[k] + penalty * (1 - slope * eigenvalues[k]))
        trace += shrinkage * (2 - shrinkage)
    return trace


@kernel_summing
def fit_smoother(smoothers: Smoothers, k: int, sums: Floats, fit: Floats) -> float:
    """Fit column ``k`` to the residual ``sums`` by code. Return the decrease in squared error.

    The fitted value of each code is written into ``fit``, unless ``fit`` is empty.
    """
    basis, counts, penalty = smoothers.basis, smoothers.counts[k], smoothers.penalties[k]
    bin_count = basis.spline_bin_counts[k]
    ridge_penalty, gain = _MIN_RIDGE_PENALTY if bin_count else penalty, 0.0
    # In a spline column, only code 0 (missing) is fitted as a level.
    for code in range(1 if bin_count else basis.sizes[k]):
        value = sums[code] / (counts[code] + ridge_penalty)
        gain += value * (2 * sums[code] - value * counts[code])
        if len(fit):
            fit[code] = value
    if not bin_count:
        return gain
    offsets, values, coefficients = basis.first_indices[k], basis.values[k], smoothers.coefficients
    for i in range(_BASIS_SIZE):
        coefficients[i + 3] = 0.0
    for code in range(1, bin_count + 1):
        for j in range(4):
            coefficients[unsigned(offsets[code] + j + 3)] += values[code, j] * sums[code]
    gain += _solve_banded(smoothers.cholesky_bands[k], coefficients)
    for i in range(3, _BASIS_SIZE + 1):
        gain += penalty * (coefficients[i] - 2 * coefficients[i + 1] + coefficients[i + 2]) ** 2
    for code in range(1, bin_count + 1 if len(fit) else 0):
        value = 0.0
        for j in range(4):
            value += values[code, j] * coefficients[unsigned(offsets[code] + j + 3)]
        fit[code] = value
    return gain


@kernel_inline
def _solve_banded(L: Floats, x: Floats) -> float:
    """Solve LL'x = b in place, where ``x`` equals b on entry. Return the dot product of x and b."""
    dot_product = 0.0
    for i in range(_BASIS_SIZE):
        partial_sum = L[i, 3] * x[i] + L[i, 2] * x[i + 1] + L[i, 1] * x[i + 2]
        x[i + 3] = (x[i + 3] - partial_sum) * L[i, 0]
        dot_product += x[i + 3] ** 2
    for i in range(_BASIS_SIZE - 1, -1, -1):
        partial_sum = L[i + 3, 3] * x[i + 6] + L[i + 2, 2] * x[i + 5] + L[i + 1, 1] * x[i + 4]
        x[i + 3] = (x[i + 3] - partial_sum) * L[i, 0]
    return dot_product
