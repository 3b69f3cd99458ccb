"""Kernels for the empirical risk of a linear model, and its gradient.

Unlike NumPy's matrix products, they process cache-sized blocks of rows in a single call, and their
results do not depend on the number of threads.

``terms`` contains the linear terms, with shape (n_terms, n_samples). ``level_indices`` contains the
coefficient index of each sample's level, with shape (n_categorical_features, n_samples).
"""

import numpy as np

from cbc._support.compiling import kernel, kernel_summing
from cbc._support.types import Bools, Floats, Ints
from cbc.losses.interpolation import PiecewiseCubic, replace_scores_with_gradient

_ROW_BLOCK_SIZE = 1024


@kernel
def compute_risk_and_gradient(
    terms: Floats,
    level_indices: Ints,
    loss: PiecewiseCubic,
    positive: Bools,
    weight: Floats,
    coefficients: Floats,
    gradient: Floats,
) -> float:
    """Return the mean ``loss``, and add its gradient to ``gradient``. ``weight`` must sum to 1."""
    risk, buffer = 0.0, np.empty(_ROW_BLOCK_SIZE)
    for start in range(0, len(weight), _ROW_BLOCK_SIZE):
        block = buffer[: len(weight) - start]
        write_scores(terms, level_indices, coefficients, start, block)
        risk += replace_scores_with_gradient(loss, positive[start:], weight[start:], block)
        add_gradient(terms, level_indices, block, start, gradient)
    return risk


@kernel_summing
def write_scores(
    terms: Floats, level_indices: Ints, coefficients: Floats, start: int, score: Floats
) -> None:
    """Fill ``score`` with the scores of consecutive rows, beginning at row ``start``."""
    for i in range(len(score)):
        score[i] = 0.0
    for k in range(len(terms)):
        term, coefficient = terms[k, start:], coefficients[k]
        for i in range(len(score) if coefficient else 0):
            score[i] += coefficient * term[i]
    for k in range(len(level_indices)):
        indices = level_indices[k, start:]
        for i in range(len(score)):
            score[i] += coefficients[indices[i]]


@kernel_summing
def add_gradient(
    terms: Floats, level_indices: Ints, score_gradient: Floats, start: int, gradient: Floats
) -> None:
    """Add the gradient with respect to the coefficients to ``gradient``, by the chain rule.

    ``score_gradient`` is the gradient with respect to the scores of consecutive rows, beginning at
    row ``start``.
    """
    for k in range(len(terms)):
        term, total = terms[k, start:], 0.0
        for i in range(len(score_gradient)):
            total += term[i] * score_gradient[i]
        gradient[k] += total
    for k in range(len(level_indices)):
        indices = level_indices[k, start:]
        for i in range(len(score_gradient)):
            gradient[indices[i]] += score_gradient[i]
