"""Confidence intervals for net benefit, sensitivity, specificity, PPV and calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cbc._support.rounding import THRESHOLD_TOLERANCE
from cbc._support.types import Bools, Floats
from cbc.comparison.held_out import HeldOutSet
from cbc.comparison.intervals import compute_ratio_interval, compute_size_biased_mean

METRIC_NAMES = ("net_benefit", "sensitivity", "specificity", "ppv", "difference")
_BIN_COUNT = 8
_MAX_BATCH_ELEMENTS = 200_000  # limits n_thresholds * n_clusters in one batch


def compute_threshold_metrics(
    held_out: HeldOutSet, probabilities: Floats, baseline: Floats, thresholds: Floats
) -> Floats:
    """Return the estimate, lower and upper bound of each metric; shape (5, 3, n_thresholds).

    The metrics are in the order of `METRIC_NAMES`. The last is the paired difference: the net
    benefit of ``probabilities`` minus that of the ``baseline`` probabilities.
    """
    # The metrics depend on a probability only through the number of thresholds that it exceeds.
    sorted_thresholds = np.sort(thresholds)
    ranks = np.searchsorted(
        sorted_thresholds * (1 + THRESHOLD_TOLERANCE), [probabilities, baseline]
    )
    threshold_ranks, cluster_sizes = (
        np.searchsorted(sorted_thresholds, thresholds),
        np.bincount(held_out.cluster_id),
    )
    counts = np.ones(len(cluster_sizes))
    if cluster_sizes.max() == 1 and held_out.sample_weight is None:
        # Aggregate independent rows with the same class and the same decision at every threshold.
        pattern_id, _ = pd.factorize(
            (ranks[0] * (len(thresholds) + 1) + ranks[1]) * 2 + held_out.is_positive
        )
        counts = np.bincount(pattern_id).astype(float)
        unique_rows = np.empty(len(counts), dtype=np.intp)
        unique_rows[pattern_id] = np.arange(len(pattern_id))
        is_positive, weight = held_out.is_positive[unique_rows], held_out.weight[unique_rows]
        held_out = replace(
            held_out, is_positive=is_positive, weight=weight, cluster_id=pattern_id[unique_rows]
        )
        ranks = ranks[:, unique_rows]
    batch_count = min(len(thresholds), 1 + len(thresholds) * len(counts) // _MAX_BATCH_ELEMENTS)
    batch_metrics = (
        _compute_batch_metrics(
            held_out, counts, ranks[:, None] > threshold_ranks[batch, None], thresholds[batch]
        )
        for batch in np.array_split(np.arange(len(thresholds)), batch_count)
    )
    metrics = np.concatenate(list(batch_metrics), axis=-1)
    if np.array_equal(probabilities, baseline):
        metrics[METRIC_NAMES.index("difference")] = 0
    return metrics


def _compute_batch_metrics(
    held_out: HeldOutSet, counts: Floats, decisions: Bools, thresholds: Floats
) -> Floats:
    """Compute the metrics for one batch of ``thresholds``.

    ``decisions`` has shape (2, n_thresholds, n_rows): the model's, then the baseline's. ``counts``
    is the multiplicity of each cluster.
    """
    is_positive, odds = held_out.is_positive, thresholds / (1 - thresholds)
    positives, negatives = map(held_out.sum_by_cluster, (is_positive, ~is_positive))
    tp, fp, baseline_tp, baseline_fp = (
        np.array([held_out.sum_by_cluster(y_pred & class_mask) for y_pred in model_decisions])
        for model_decisions in decisions
        for class_mask in (is_positive, ~is_positive)
    )
    # The weights of the pseudo-observations: a cluster of positives, and one of negatives.
    pos_weight, neg_weight = (
        compute_size_biased_mean(weights, counts) for weights in (positives, negatives)
    )
    totals = positives + negatives
    net_benefit = tp - odds[:, None] * fp
    difference = net_benefit - baseline_tp + odds[:, None] * baseline_fp
    max_change, max_change_weight = (
        np.maximum(pos_weight, odds * neg_weight),
        np.where(pos_weight >= odds * neg_weight, pos_weight, neg_weight),
    )
    proportions = [
        compute_ratio_interval(tp, positives, counts, (0, pos_weight), (pos_weight, pos_weight)),
        compute_ratio_interval(
            negatives - fp, negatives, counts, (0, neg_weight), (neg_weight, neg_weight)
        ),
        compute_ratio_interval(tp, tp + fp, counts, (0, neg_weight), (pos_weight, pos_weight)),
    ]
    return np.array(
        [
            compute_ratio_interval(
                net_benefit,
                totals,
                counts,
                (-odds * neg_weight, neg_weight),
                (pos_weight, pos_weight),
            ),
            *(proportion.clip(0, 1) for proportion in proportions),
            compute_ratio_interval(
                difference,
                totals,
                counts,
                (-max_change, max_change_weight),
                (max_change, max_change_weight),
            ),
        ]
    )


def estimate_calibration(
    held_out: HeldOutSet, probabilities: Floats, limits: tuple[float, float]
) -> Floats:
    """Estimate the proportion of positives in equal-width probability bins within ``limits``.

    Return the mean probability and the bounds of the 95% interval; shape (3, n_nonempty_bins).
    """
    rows = np.flatnonzero(
        (probabilities >= limits[0]) & (probabilities <= limits[1]) & (held_out.weight > 0)
    )
    bin_index = np.digitize(probabilities[rows], np.linspace(*limits, _BIN_COUNT + 1)[1:-1])
    bins = []
    for bin_rows in (rows[bin_index == k] for k in np.flatnonzero(np.bincount(bin_index))):
        totals = weight = held_out.weight[bin_rows]
        positives = weight * held_out.is_positive[bin_rows]
        if held_out.has_multirow_clusters:
            cluster_id, _ = pd.factorize(held_out.cluster_id[bin_rows])
            totals, positives = np.bincount(cluster_id, totals), np.bincount(cluster_id, positives)
        pseudo_weight, counts = compute_size_biased_mean(totals), np.ones(len(totals))
        _, *bounds = compute_ratio_interval(
            positives[None], totals, counts, (0, pseudo_weight), (pseudo_weight, pseudo_weight)
        )
        bins.append(
            [np.average(probabilities[bin_rows], weights=weight), *np.ravel(bounds).clip(0, 1)]
        )
    return np.reshape(bins, (-1, 3)).T
