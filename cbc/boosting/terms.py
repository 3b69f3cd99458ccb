"""Least squares on one term at a time: the interface, and its implementation for linear terms."""

from typing import NamedTuple, Protocol

import numpy as np

from cbc._support.compiling import kernel_inline, kernel_summing, make_method_caller
from cbc._support.types import Floats

compute_gain = make_method_caller("compute_gain")
write_fit = make_method_caller("write_fit")
compute_newton_length = make_method_caller("compute_newton_length")
add_to_scores = make_method_caller("add_to_scores")


class Terms(Protocol):
    """Terms under one set of row weights: a named tuple whose methods are kernels."""

    def compute_gain(self, term: int, residual: Floats) -> float:
        """Return the decrease in squared error from fitting ``term`` to ``residual``."""

    def write_fit(self, term: int, fit: Floats) -> None:
        """Write the coefficients that the last `compute_gain` of ``term`` evaluated."""

    def compute_newton_length(self, term: int, fit: Floats, hessian: Floats) -> float:
        """Return the multiple of ``fit`` that is a Newton step.

        The multiple is the reciprocal of the mean of ``hessian`` along ``fit``.
        """

    def add_to_scores(self, term: int, fit: Floats, score: Floats) -> None:
        """Add the predictions of ``fit`` to ``score``."""


class LinearTerms(NamedTuple):
    """`Terms` with one slope each."""

    matrix: Floats  # shape (n_terms, n_samples)
    sum_squares: Floats  # by term: the sum of weight * x²
    sum_products: Floats  # by term: the sum of x * residual, from its last `compute_gain`

    @classmethod
    def from_matrix(cls, matrix: Floats, weight: Floats) -> LinearTerms:
        """Return one term for each row of ``matrix``, under the sample weights in ``weight``."""
        return cls(matrix, np.einsum("ki,ki,i->k", matrix, matrix, weight), np.zeros(len(matrix)))

    @kernel_inline
    def compute_gain(self, term: int, residual: Floats) -> float:
        product = self.sum_products[term] = compute_dot(self.matrix[term], residual)
        return product * product / self.sum_squares[term] if self.sum_squares[term] > 0 else 0.0

    @kernel_inline
    def write_fit(self, term: int, fit: Floats) -> None:
        fit[0] = self.sum_products[term] / self.sum_squares[term]

    @kernel_inline
    def compute_newton_length(self, term: int, fit: Floats, hessian: Floats) -> float:
        denominator = sum_weighted_squares(self.matrix[term], hessian)
        return self.sum_squares[term] / denominator if denominator > 0 else 0.0

    @kernel_inline
    def add_to_scores(self, term: int, fit: Floats, score: Floats) -> None:
        x, slope = self.matrix[term], fit[0]
        for i in range(len(score)):
            score[i] += slope * x[i]


@kernel_summing
def compute_dot(first: Floats, second: Floats) -> float:
    """Return the dot product of ``first`` and ``second[: len(first)]``."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel_summing
def sum_weighted_squares(values: Floats, weight: Floats) -> float:
    """Return the sum of ``weight[: len(values)] * values**2``."""
    total = 0.0
    for i in range(len(values)):
        total += weight[i] * values[i] * values[i]
    return total
