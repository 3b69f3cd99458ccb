"""Compiled losses that evaluate the scores of a subset of rows at every iteration of a fit."""

from typing import NamedTuple, Protocol

import numpy as np

from cbc._support.compiling import kernel_in_place, kernel_summing, make_method_caller
from cbc._support.sorting import sort_indices
from cbc._support.types import Bools, Floats, Ints
from cbc.losses.interpolation import PiecewiseCubic, evaluate_function

compute_loss = make_method_caller("compute_loss")


class Criterion(Protocol):
    """A loss bound to the labels of a subset of rows: a named tuple whose method is a kernel."""

    def compute_loss(self, score: Floats) -> float:
        """Return the loss on the subset. ``score`` has one element for each row of the data."""


class MeanLoss(NamedTuple):
    """Criterion that computes the weighted mean of a per-sample loss."""

    rows: Ints
    is_positive: Bools
    sample_weight: Floats
    interpolant: PiecewiseCubic

    @kernel_summing
    def compute_loss(self, score: Floats) -> float:
        total_loss = total_weight = 0.0
        for i in self.rows:
            total_loss += self.sample_weight[i] * evaluate_function(
                self.interpolant, self.is_positive[i], score[i]
            )
            total_weight += self.sample_weight[i]
        return total_loss / total_weight if total_weight else np.nan


class Discordance(NamedTuple):
    """Criterion that computes 1 - AUC."""

    rows: Ints  # sorted by score in place; the order changes little between iterations
    is_positive: Bools
    sample_weight: Floats
    class_weights: Floats  # buffer of shape (2, n_rows): total weight by class and distinct score

    @kernel_in_place
    def compute_loss(self, score: Floats) -> float:
        rows, is_positive, sample_weight, class_weights = self
        sort_indices(score, rows)
        dense_rank = 0
        for k, i in enumerate(rows):
            class_weights[0, k] = class_weights[1, k] = 0.0
            dense_rank += k > 0 and score[i] > score[rows[k - 1]]
            class_weights[int(is_positive[i]), dense_rank] += sample_weight[i]
        return compute_discordance(class_weights[0], class_weights[1])


@kernel_in_place
def compute_discordance(negative_weight: Floats, positive_weight: Floats) -> float:
    """Return 1 - AUC from class weights sorted by increasing score, or NaN if a class is absent."""
    discordant_weight = cumulative_positive = cumulative_negative = 0.0
    for k in range(len(negative_weight)):
        discordant_weight += negative_weight[k] * (cumulative_positive + positive_weight[k] / 2)
        cumulative_positive += positive_weight[k]
        cumulative_negative += negative_weight[k]
    pair_weight = cumulative_positive * cumulative_negative
    return discordant_weight / pair_weight if pair_weight else np.nan
