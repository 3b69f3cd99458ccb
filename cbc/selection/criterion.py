"""Selection of model complexity by held-out loss, shared by all three learners."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cbc._support.records import Dataset
from cbc._support.targets import ScoredTargets
from cbc._support.types import Floats
from cbc.losses import LogLoss, Loss
from cbc.losses.metrics import count_errors_by_threshold
from cbc.losses.ranking import count_by_score
from cbc.selection.folds import Fold

# On noise, the held-out log-likelihood seldom gains more than 2 + 12 / m nats, for m minority-class
# samples. The second term allows for two such samples that are neighbours and predict each other.
_BASE_NOISE_NATS, _MINORITY_NOISE_NATS = 2.0, 12.0
_MIN_MINORITY_COUNT = 5
_CLIP_LOG_ODDS = 7  # a held-out error is clipped at odds of about 1,000 to 1


class Selection(NamedTuple):
    """The rule for choosing among candidates, which are in order of increasing complexity."""

    loss: Loss
    folds: list[Fold]
    fold_weights: Floats
    effective_sample_size: float  # the number of independent held-out samples
    noise_tolerance: float = 0.0  # the decrease in mean held-out loss that noise can explain
    max_discount: float = 1.0  # the maximum tolerance, as a fraction of the held-out gain
    nat: float = 0.0  # the decrease in mean held-out loss that equals one nat of log-likelihood

    @classmethod
    def from_folds(cls, loss: Loss, dataset: Dataset, folds: list[Fold]) -> Selection:
        """Return the selection that minimises the held-out ``loss``, with no tolerance."""
        weights = [dataset.weight[fold.test].sum() for fold in folds]
        return cls(loss, folds, np.array(weights), sum(weights))

    def add_tolerance(
        self, dataset: Dataset, independent_proportion: float, max_discount: float
    ) -> Selection:
        """Return a copy with a clipped loss and a noise tolerance.

        Clipping bounds the influence of one sample. The tolerance favours simple candidates when
        the gain is small. ``independent_proportion`` is the proportion of rows that are not
        duplicates.
        """
        prior = np.bincount(dataset.y, dataset.weight) / dataset.weight.sum()
        intercept = self.loss.fit_intercept_only(dataset.y, dataset.weight)
        baseline = ScoredTargets(np.array([False, True]), np.full(2, intercept), prior)
        loss_per_nat = self.loss.compute_mean_loss(baseline) / float(LogLoss().impurity(prior[1]))
        sample_size = min(self.fold_weights.sum(), dataset.weight.sum()) * independent_proportion
        low, high = math.floor(min(intercept, 0)), math.ceil(max(intercept, 0))
        clipped_loss = ClippedLoss(self.loss, low - _CLIP_LOG_ODDS, high + _CLIP_LOG_ODDS)
        loss = clipped_loss if self.loss.is_pointwise else self.loss
        minority_count = prior.min() * dataset.weight.sum() * independent_proportion
        if minority_count < _MIN_MINORITY_COUNT or dataset.X.shape[1] > sample_size:
            max_discount = 1.0  # spurious gains are then too frequent to retain a fraction of each
        nat = loss_per_nat / sample_size
        noise_tolerance = (_BASE_NOISE_NATS + _MINORITY_NOISE_NATS / minority_count) * nat
        return Selection(
            loss, self.folds, self.fold_weights, sample_size, noise_tolerance, max_discount, nat
        )

    def pool_folds(self, fold_losses: ArrayLike) -> Floats:
        """Average ``fold_losses``, of shape (n_folds, n_candidates), by ``fold_weights``.

        Folds with a NaN loss are omitted.
        """
        losses = np.asarray(fold_losses)
        if not np.isnan(total := self.fold_weights @ losses).any():
            return total / self.fold_weights.sum()
        is_valid = ~np.isnan(losses).any(axis=1)
        if not is_valid.any():
            raise ValueError(
                "select_loss is undefined in every fold: the AUC needs both classes in a test set, "
                f"got one class in each of {len(losses)}. Use fewer folds, or another select_loss."
            )
        return self.fold_weights[is_valid] @ losses[is_valid] / self.fold_weights[is_valid].sum()

    def choose_candidate(self, curve: Floats) -> int:
        """Return the first index at which ``curve`` is within a tolerance of its minimum.

        The tolerance decreases to 0 at a held-out gain of twice ``noise_tolerance``, and is at
        most the fraction ``max_discount`` of the gain.
        """
        # Without a noise tolerance the loss is not clipped, and may be infinite.
        gain = curve[0] - curve.min() if self.noise_tolerance else 0.0
        return find_first_minimum(
            curve, max(0.0, min(2 * self.noise_tolerance - gain, self.max_discount * gain))
        )


def find_first_minimum(curve: Floats, tolerance: float = 0.0) -> int:
    """Return the first index within ``tolerance``, plus rounding error, of the minimum."""
    minimum = curve.min()
    return int(np.argmax(curve <= minimum + 1e-12 * abs(minimum) + tolerance))


@dataclass(frozen=True)
class ClippedLoss(Loss):
    """A wrapper that clips the scores before it evaluates ``loss``.

    The scores of positives are clipped below at ``low``, and the scores of negatives are clipped
    above at ``high``.
    """

    loss: Loss
    low: int
    high: int

    @property
    def threshold(self) -> float:
        return self.loss.threshold

    def if_negative(self, score: Floats) -> Floats:
        return self.loss.if_negative(np.minimum(score, self.high))

    def if_positive(self, score: Floats) -> Floats:
        return self.loss.if_positive(np.maximum(score, self.low))


def find_optimal_threshold(
    targets: ScoredTargets, cost_proportion: float, *, allow_flagging_all: bool = True
) -> float:
    """Return the lowest score threshold that minimises the cost at ``cost_proportion``.

    The candidates are the observed scores and, if ``allow_flagging_all``, minus infinity.
    """
    counts = count_by_score(targets)
    false_positives, false_negatives = count_errors_by_threshold(counts)
    start = 0 if allow_flagging_all else 1
    cost = (cost_proportion * false_positives + (1 - cost_proportion) * false_negatives)[start:]
    return float(np.append(-np.inf, counts.score)[start + find_first_minimum(cost)])
