"""Ranking loss and its smooth surrogate, both computed without iterating over pairs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import expit

from cbc._support.compiling import kernel
from cbc._support.targets import ScoredTargets
from cbc._support.types import Bools, Floats, Ints
from cbc.losses.base import Loss
from cbc.losses.criteria import Criterion, Discordance, compute_discordance
from cbc.losses.pseudo_residuals import PseudoResiduals, SmoothedAucResiduals


@dataclass(frozen=True)
class RankingLoss(Loss):
    r"""Loss for unknown costs: 1 - AUC, the proportion of discordant positive-negative pairs.

    Ties count 1/2. Scores may be on any scale, because only their order is used. Multiply by
    :math:`2\pi(1-\pi)` to obtain the expected ranking loss of Proposition 2.1. Estimators
    minimise a smooth surrogate of this loss, and then do not estimate probabilities.

    Examples
    --------
    >>> RankingLoss()([0, 1, 1], [0.5, 0.9, 0.5])
    0.25
    """

    is_pointwise = False
    response_methods = ("decision_function", "predict_proba")

    def compute_mean_loss(self, targets: ScoredTargets) -> float:
        """Return 1 - AUC, or NaN if a class is absent."""
        score_counts = count_by_score(targets)
        return compute_discordance(score_counts.negatives, score_counts.positives)

    def compute_surrogate(
        self, is_positive: Bools, score: Floats, sample_weight: Floats
    ) -> tuple[float, Floats]:
        return compute_sigmoid_ranking_loss(is_positive, score, sample_weight)

    def make_pseudo_residuals(
        self, is_positive: Bools, sample_weight: Floats, newton: bool
    ) -> PseudoResiduals:
        rows = np.flatnonzero(sample_weight).astype(np.uint32)
        return SmoothedAucResiduals(
            rows,
            is_positive,
            sample_weight,
            scale=1 / sample_weight.sum() if newton else 1.0,
            prefix_sums=np.zeros((len(rows) + 1, 4)),
        )

    def make_criterion(self, is_positive: Bools, sample_weight: Floats, rows: Ints) -> Criterion:
        return Discordance(
            rows.astype(np.uint32), is_positive, sample_weight, np.empty((2, len(rows)))
        )

    def _apply_link(self, p: ArrayLike) -> Floats:
        return np.asarray(p, dtype=np.float64)


class ScoreCounts(NamedTuple):
    """The distinct scores in increasing order, with the total weight of each class per score."""

    score: Floats
    negatives: Floats
    positives: Floats


def count_by_score(targets: ScoredTargets) -> ScoreCounts:
    """Sum the sample weights of each class at each distinct score."""
    sorted_arrays: list[Floats] = []
    for class_rows in (np.flatnonzero(~targets.positive), np.flatnonzero(targets.positive)):
        score = targets.score[class_rows]
        if targets.weight is None:  # sort is several times faster than argsort
            score.sort()
            sorted_arrays += [score, np.ones(len(score))]
        else:
            order = np.argsort(score)
            sorted_arrays += [score[order], targets.weight[class_rows[order]]]
    return ScoreCounts(*merge_sorted_classes(*sorted_arrays))


@kernel
def merge_sorted_classes(
    negative_score: Floats, negative_weight: Floats, positive_score: Floats, positive_weight: Floats
) -> tuple[Floats, Floats, Floats]:
    """Merge the sorted scores and weights of the two classes into the fields of `ScoreCounts`."""
    n_samples = len(negative_score) + len(positive_score)
    score, negatives, positives = np.empty(n_samples), np.zeros(n_samples), np.zeros(n_samples)
    i = j = n_distinct = 0
    while i + j < n_samples:
        take_negative = j == len(positive_score) or (
            i < len(negative_score) and negative_score[i] <= positive_score[j]
        )
        score[n_distinct] = negative_score[i] if take_negative else positive_score[j]
        while i < len(negative_score) and negative_score[i] == score[n_distinct]:
            negatives[n_distinct] += negative_weight[i]
            i += 1
        while j < len(positive_score) and positive_score[j] == score[n_distinct]:
            positives[n_distinct] += positive_weight[j]
            j += 1
        n_distinct += 1
    return score[:n_distinct], negatives[:n_distinct], positives[:n_distinct]


def compute_sigmoid_ranking_loss(
    is_positive: Bools, score: Floats, sample_weight: Floats
) -> tuple[float, Floats]:
    """Return the mean of expit(negative score - positive score) over pairs, and its gradient.

    Linear binning of each class on a uniform grid turns the sum over pairs into a convolution.
    """
    spacing = max(0.01, np.ptp(score) / 2**15)
    position = score / spacing - np.floor(score.min() / spacing)
    bin_index = position.astype(np.intp)
    n_bins = bin_index.max() + 2
    normalized_weight = sample_weight / np.where(
        is_positive, sample_weight[is_positive].sum(), sample_weight[~is_positive].sum()
    )
    upper_weight = normalized_weight * (position - bin_index)
    lower_weight, flat_index = normalized_weight - upper_weight, bin_index + n_bins * is_positive
    histogram = (
        np.bincount(flat_index, lower_weight, 2 * n_bins)
        + np.bincount(flat_index + 1, upper_weight, 2 * n_bins)
    ).reshape(2, n_bins)
    sigmoid = expit(spacing * np.arange(1 - n_bins, n_bins))
    fft_length, derivative = next_fast_len(len(sigmoid), real=True), sigmoid * (1 - sigmoid)
    spectra = rfft([sigmoid, derivative, derivative], fft_length) * rfft(
        histogram[[1, 1, 0]], fft_length
    )
    convolutions = irfft(spectra, fft_length)[:, n_bins - 1 : 2 * n_bins - 1]
    loss, slope = histogram[0] @ convolutions[0], convolutions[1:].ravel()
    gradient = lower_weight * slope[flat_index] + upper_weight * slope[flat_index + 1]
    return float(loss), np.where(is_positive, -gradient, gradient)
