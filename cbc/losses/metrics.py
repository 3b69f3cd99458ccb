"""Metrics for scores and probabilities: AUC, H-measure, loss decomposition and cost curves."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from cbc._support.targets import validate_scores
from cbc._support.types import Floats, Ints, Label
from cbc.losses import BetaLoss, Loss, ProperLoss, RankingLoss
from cbc.losses.ranking import ScoreCounts, count_by_score

_DEFAULT_H_MEASURE_LOSS = BetaLoss(2, 2)
_COMPONENT_NAMES = pd.Index(["miscalibration", "discrimination", "uncertainty"])


def auc(
    y: ArrayLike, score: ArrayLike, sample_weight: ArrayLike | None = None, pos_label: Label = None
) -> float:
    """Compute the area under the ROC curve.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        True labels.
    score : array-like of shape (n_samples,)
        Scores or probabilities of the positive class. Only their order is used.
    sample_weight : array-like of shape (n_samples,), optional
        Non-negative sample weights. By default, all samples have equal weight.
    pos_label : int, str or bool, optional
        Positive label. Required unless the labels are in {0, 1} or {-1, 1}, where it is 1.

    Returns
    -------
    float
        Probability that a positive sample has a higher score than a negative one. Ties count 1/2.

    Examples
    --------
    >>> auc([0, 1, 1], [0.5, 0.9, 0.5])
    0.75
    """
    return 1 - RankingLoss()(y, score, sample_weight, pos_label)


def h_measure(
    y: ArrayLike,
    score: ArrayLike,
    beta_loss: Loss = _DEFAULT_H_MEASURE_LOSS,
    sample_weight: ArrayLike | None = None,
    pos_label: Label = None,
) -> float:
    r"""Compute Hand's H-measure: the relative loss reduction over the best constant classifier.

    .. math:: H = 1 - \frac{\int \min_t Q(t, c)\,w(c)\,dc}
                           {\int \min\{c(1-\pi), (1-c)\pi\}\,w(c)\,dc}

    :math:`Q(t, c)` is the cost (7) of predicting the positive class for scores above :math:`t`.
    The thresholds are optimised on the given samples, so H is biased upwards in small samples.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        True labels.
    score : array-like of shape (n_samples,)
        Scores or probabilities of the positive class. Only their order is used.
    beta_loss : ProperLoss, default=BetaLoss(2, 2)
        Any proper scoring rule. It defines the weight function :math:`w`.
    sample_weight : array-like of shape (n_samples,), optional
        Non-negative sample weights. By default, all samples have equal weight.
    pos_label : int, str or bool, optional
        Positive label. Required unless the labels are in {0, 1} or {-1, 1}, where it is 1.

    Returns
    -------
    float
        H-measure in [0, 1]. Scores in reverse order give 0; they are never negated.

    Examples
    --------
    >>> round(h_measure([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], BetaLoss(2, 2)), 6)
    0.5
    """
    if not isinstance(beta_loss, ProperLoss):
        raise ValueError(f"beta_loss must be a proper rule such as BetaLoss; got {beta_loss!r}.")
    score_counts = count_by_score(validate_scores(y, score, sample_weight, pos_label))
    if not (score_counts.negatives.any() and score_counts.positives.any()):
        raise ValueError("The H-measure is undefined: y has only one class; expected two.")
    # Thresholding the isotonic recalibration of the scores is optimal for every c simultaneously.
    recalibrated_loss, baseline_loss = _compute_reference_losses(score_counts, beta_loss)
    return max(0.0, 1 - recalibrated_loss / baseline_loss)


def fit_isotonic_blocks(score_counts: ScoreCounts) -> tuple[Ints, Floats, Floats]:
    """Fit an isotonic regression of the labels on the scores.

    Return the start index, total weight and proportion of positives of each constant block.
    """
    weight = score_counts.negatives + score_counts.positives
    starts = isotonic_regression(score_counts.positives / weight, weights=weight).blocks[:-1]
    block_weight, positive_weight = (
        np.add.reduceat(w, starts) for w in (weight, score_counts.positives)
    )
    return starts, block_weight, (positive_weight / block_weight).clip(0, 1)


def _compute_reference_losses(score_counts: ScoreCounts, loss: Loss) -> tuple[float, float]:
    """Return the mean loss of the recalibrated scores and that of predicting the prevalence."""
    _, block_weight, proportion = fit_isotonic_blocks(score_counts)
    block_weight /= block_weight.sum()
    impurity = loss.impurity(np.append(proportion, np.minimum(block_weight @ proportion, 1)))
    return float(block_weight @ impurity[:-1]), float(impurity[-1])


def decompose(
    y: ArrayLike,
    p: ArrayLike,
    loss: Loss,
    sample_weight: ArrayLike | None = None,
    pos_label: Label = None,
) -> pd.Series:
    """Decompose the mean loss into ``miscalibration - discrimination + uncertainty``.

    The decomposition uses the isotonic recalibration of ``p``. That is fitted to the given
    samples, so ``miscalibration`` and ``discrimination`` are biased upwards in small samples.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        True labels.
    p : array-like of shape (n_samples,)
        Predicted probabilities of the positive class.
    loss : ProperLoss
        Loss to decompose. With a `BetaLoss`, only thresholds within its cost range contribute.
    sample_weight : array-like of shape (n_samples,), optional
        Non-negative sample weights. By default, all samples have equal weight.
    pos_label : int, str or bool, optional
        Positive label. Required unless the labels are in {0, 1} or {-1, 1}, where it is 1.

    Returns
    -------
    Series of shape (3,)
        ``miscalibration`` is the loss of ``p`` minus that of its recalibration. ``uncertainty`` is
        the loss of always predicting the prevalence. ``discrimination`` is ``uncertainty`` minus
        the loss of the recalibration.

    Examples
    --------
    >>> from cbc import BrierLoss
    >>> decompose([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], BrierLoss()).round(6).to_dict()
    {'miscalibration': 0.033125, 'discrimination': 0.125, 'uncertainty': 0.25}
    """
    if not getattr(loss, "is_proper", False):
        raise ValueError(f"loss must be a proper rule such as BetaLoss; got {loss!r}.")
    score_counts = count_by_score(validate_scores(y, p, sample_weight, pos_label))
    recalibrated_loss, uncertainty = _compute_reference_losses(score_counts, loss)
    components = [
        loss(y, p, sample_weight, pos_label) - recalibrated_loss,
        uncertainty - recalibrated_loss,
        uncertainty,
    ]
    return pd.Series(np.maximum(components, 0), _COMPONENT_NAMES, copy=False)


def count_errors_by_threshold(score_counts: ScoreCounts) -> tuple[Floats, Floats]:
    """Return the weighted false positive and false negative counts at every threshold.

    Both have shape (n_distinct_scores + 1,). Index k predicts the k lowest scores as negative.
    """
    return (
        np.append(np.cumsum(score_counts.negatives[::-1])[::-1], 0),
        np.append(0, np.cumsum(score_counts.positives)),
    )


def cost_curve(
    y: ArrayLike,
    p: ArrayLike,
    c: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Label = None,
) -> pd.DataFrame:
    """Compute the cost per sample of the decision rule ``p > c`` for each cost proportion ``c``.

    A false positive costs ``c`` and a false negative costs ``1 - c``.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        True labels.
    p : array-like of shape (n_samples,)
        Predicted probabilities of the positive class.
    c : float or array-like of shape (n_thresholds,), optional
        Cost proportions in (0, 1). By default, 0.005, 0.010, ..., 0.995.
    sample_weight : array-like of shape (n_samples,), optional
        Non-negative sample weights. By default, all samples have equal weight.
    pos_label : int, str or bool, optional
        Positive label. Required unless the labels are in {0, 1} or {-1, 1}, where it is 1.

    Returns
    -------
    DataFrame of shape (n_thresholds, 6)
        The columns are ``c``, ``cost_ratio`` (false negative over false positive cost), ``loss``,
        ``trivial_loss`` (the loss of the best constant classifier), ``net_benefit`` (true positives
        minus ``c / (1 - c)`` times false positives, per sample) and ``flagged`` (the proportion
        of samples predicted positive).

    Examples
    --------
    >>> cost_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], c=0.2)[["c", "loss", "net_benefit"]]
         c  loss  net_benefit
    0  0.2  0.05       0.4375
    """
    targets = validate_scores(y, p, sample_weight, pos_label, probabilities=True)
    c = np.arange(1, 200) / 200 if c is None else np.ravel(np.asarray(c, dtype=np.float64))
    if not np.all((c > 0) & (c < 1)):
        raise ValueError(
            "c must contain cost proportions strictly between 0 and 1; "
            f"got values from {c.min()} to {c.max()}."
        )
    score_counts = count_by_score(targets)
    false_positives, false_negatives = count_errors_by_threshold(score_counts)
    total_weight = false_positives[0] + false_negatives[-1]
    prevalence = false_negatives[-1] / total_weight
    threshold_index = np.searchsorted(score_counts.score, c, side="right")
    false_positives, false_negatives = (
        false_positives[threshold_index] / total_weight,
        false_negatives[threshold_index] / total_weight,
    )
    curve = {
        "c": c,
        "cost_ratio": (1 - c) / c,
        "loss": c * false_positives + (1 - c) * false_negatives,
        "trivial_loss": np.minimum(c * (1 - prevalence), (1 - c) * prevalence),
        "net_benefit": prevalence - false_negatives - false_positives * c / (1 - c),
        "flagged": prevalence - false_negatives + false_positives,
    }
    return pd.DataFrame(np.column_stack(list(curve.values())), columns=list(curve))
