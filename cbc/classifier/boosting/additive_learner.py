"""Component-wise boosting of users' tables: linear terms, splines and effects of levels."""

from typing import NamedTuple

import numpy as np

from cbc._support.compiling import kernel_in_place, kernel_inline, unsigned
from cbc._support.progress import ProgressCallback
from cbc._support.records import Dataset
from cbc._support.types import Floats, Ints
from cbc.boosting.componentwise import CoefficientPath, ComponentwiseLearner, TermSteps
from cbc.boosting.terms import (
    LinearTerms,
    add_to_scores,
    compute_dot,
    compute_gain,
    compute_newton_length,
    sum_weighted_squares,
    write_fit,
)
from cbc.classifier.additive import AdditiveDesign, AdditivePredictor
from cbc.classifier.boosting.splines import Smoothers, SplineBasis, fit_smoother
from cbc.preprocessing.binning import BinnedData
from cbc.preprocessing.scaling import fit_linear_terms

# Of the full Newton step along a fit. A heavily penalised spline or category would otherwise
# need thousands of iterations.
_MIN_STEP_FRACTION = 0.4
_LANE_COUNT = 8


class MixedTerms(NamedTuple):
    """`Terms`: first the linear terms, then a penalised fit for each binned column."""

    linear: LinearTerms
    codes: Ints
    smoothers: Smoothers
    sums: Floats  # by binned column and code: the sum of the residuals
    lanes: Floats  # workspace of `_build_histogram`

    @kernel_inline
    def compute_gain(self, term: int, residual: Floats) -> float:
        k = term - len(self.linear.matrix)
        if k < 0:
            return compute_gain(self.linear, term, residual)
        sums = self.sums[k]
        _build_histogram(self.codes[k], residual, self.lanes, sums[: self.smoothers.basis.sizes[k]])
        return fit_smoother(self.smoothers, k, sums, sums[:0])

    @kernel_inline
    def write_fit(self, term: int, fit: Floats) -> None:
        k = term - len(self.linear.matrix)
        if k < 0:
            write_fit(self.linear, term, fit)
        else:
            fit_smoother(self.smoothers, k, self.sums[k], fit)

    @kernel_inline
    def compute_newton_length(self, term: int, fit: Floats, hessian: Floats) -> float:
        k = term - len(self.linear.matrix)
        if k < 0:
            return compute_newton_length(self.linear, term, fit, hessian)
        sum_hessians = self.lanes[0]
        _build_histogram(self.codes[k], hessian, self.lanes, sum_hessians)
        numerator = sum_weighted_squares(fit, self.smoothers.counts[k])
        numerator = max(numerator, _MIN_STEP_FRACTION * compute_dot(fit, self.sums[k]))
        denominator = sum_weighted_squares(fit, sum_hessians)
        return numerator / denominator if denominator > 0 else 0.0

    @kernel_inline
    def add_to_scores(self, term: int, fit: Floats, score: Floats) -> None:
        k = term - len(self.linear.matrix)
        if k < 0:
            add_to_scores(self.linear, term, fit, score)
        else:
            codes = self.codes[k]
            for i in range(len(score)):
                score[i] += fit[codes[i]]


@kernel_in_place
def _build_histogram(codes: Ints, values: Floats, lanes: Floats, sums: Floats) -> None:
    """Sum ``values`` by code. Rows alternate among ``lanes``, which avoids store-to-load stalls."""
    lane_count = _LANE_COUNT if len(codes) > 4 * len(sums) else 1
    for lane in range(lane_count):
        for code in range(len(sums)):
            lanes[lane, code] = 0.0
    block_count = len(codes) // _LANE_COUNT if lane_count > 1 else 0
    for block in range(block_count):
        for lane in range(_LANE_COUNT):
            i = unsigned(block * _LANE_COUNT + lane)
            lanes[lane, codes[i]] += values[i]
    for i in range(block_count * _LANE_COUNT, len(codes)):
        lanes[0, codes[unsigned(i)]] += values[unsigned(i)]
    for lane in range(1, lane_count):
        for code in range(len(sums)):
            lanes[0, code] += lanes[lane, code]
    for code in range(len(sums)):
        sums[code] = lanes[0, code]


@kernel_inline
def _build_histograms(codes: Ints, weight: Floats, lanes: Floats, counts: Floats) -> None:
    for k in range(len(codes)):
        _build_histogram(codes[k], weight, lanes, counts[k])


class AdditiveLearner(ComponentwiseLearner):
    """The base learner with slopes for unbinned columns, and penalised fits for binned ones."""

    min_total_iterations = 0

    def __init__(
        self,
        dataset: Dataset,
        binned: BinnedData,
        *,
        split_outliers: bool,
        max_extrapolation: float = np.inf,
    ) -> None:
        unbinned_features = np.setdiff1d(np.arange(len(dataset.level_counts)), binned.bins.features)
        scaler, matrix = fit_linear_terms(
            dataset,
            unbinned_features,
            split_outliers=split_outliers,
            max_extrapolation=max_extrapolation,
        )
        super().__init__(matrix)
        self._design = AdditiveDesign.from_terms(scaler, binned.bins)
        self._term_starts = self._design.term_starts
        self._codes, self._basis = binned.codes, SplineBasis.from_binned(binned)
        self._degrees_of_freedom = 4.0 if binned.centres.shape[1] else 1.0  # spline, or slope

    def _make_terms(self, weight: Floats, report: ProgressCallback) -> MixedTerms:
        counts, sums = np.zeros((2, *self._basis.first_indices.shape))
        lanes = np.zeros((_LANE_COUNT, counts.shape[1]))
        _build_histograms(self._codes, weight, lanes, counts)
        smoothers = Smoothers.from_counts(self._basis, counts, self._degrees_of_freedom, report)
        linear = LinearTerms.from_matrix(self._matrix, weight)
        return MixedTerms(linear, self._codes, smoothers, sums, lanes)

    def make_path(self, start: float, steps: TermSteps) -> AdditivePath:  # type: ignore[override]
        return AdditivePath(super().make_path(start, steps), self._design)


class AdditivePath(NamedTuple):
    """The additive models along a `CoefficientPath`."""

    coefficients: CoefficientPath
    design: AdditiveDesign

    def make_predictor(self, count: int, skip: int = 0) -> AdditivePredictor:
        """Return the model after ``count`` iterations.

        If ``skip`` is positive, the model after ``skip`` iterations, including the initial score,
        is subtracted from the result.
        """
        return self.design.make_predictor(self.coefficients.compute_coefficients(count, skip))

    def compute_all_coefficients(self) -> Floats:
        """Return the coefficients after 0, 1, 2, ... iterations, one row each."""
        path = self.coefficients
        self.design.check_table_size(len(path.offsets))
        iteration, index, update = path.get_updates(0, len(path.terms))
        table = np.zeros((len(path.offsets), path.term_starts[-1]))
        table[0, 0], table[iteration + 1, index] = path.start, update
        return np.cumsum(table, axis=0, out=table)
