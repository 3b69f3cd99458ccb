"""Losses and metrics, each against other libraries' functions that compute the same value."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from hmeasure import h_score
from model_diagnostics.scoring import ElementaryScore, LogLoss, SquaredError
from numpy.typing import ArrayLike
from scipy.special import betainc, expit
from sklearn import metrics

import cbc
from benchmarks.speed.data import MILLION, Floats, Labels, make_dataset
from benchmarks.speed.race import (
    NO_TARGETS,
    Benchmark,
    BenchmarkResult,
    SpeedupTargets,
    check_max_difference,
    measure_best_time,
    measure_warm_time,
)

Metric = Callable[[Labels, Floats], ArrayLike]

_THRESHOLDS = np.arange(1, 200) / 200
_COSTS = cbc.CostLoss(false_positive=1, false_negative=5)


def _compute_cost_curve(y: Labels, p: Floats) -> ArrayLike:
    return cbc.cost_curve(y, p)["loss"]


def _compute_elementary_scores(y: Labels, p: Floats) -> ArrayLike:
    return [ElementaryScore(threshold)(y, p) for threshold in _THRESHOLDS]


def _compute_curve_from_counts(y: Labels, p: Floats) -> ArrayLike:
    _, fp, _, tp, scores = metrics.confusion_matrix_at_thresholds(y, p)
    indices = np.searchsorted(-scores, -_THRESHOLDS)
    fp, fn = np.append(0, fp)[indices], tp[-1] - np.append(0, tp)[indices]
    return (_THRESHOLDS * fp + (1 - _THRESHOLDS) * fn) / len(y)


def _compute_scipy_beta_loss(y: Labels, p: Floats) -> float:
    return (
        (betainc(2, 10, p[y == 0]).sum() + 10 * betainc(11, 1, 1 - p[y == 1]).sum()) / 11 / len(y)
    )


def _compute_elementary_cost(y: Labels, p: Floats) -> float:
    return 6 * ElementaryScore(1 / 6)(y, p)


_METRIC_PAIRS: list[tuple[str, Metric, str, Metric, SpeedupTargets]] = [
    ("AUC", cbc.auc, "scikit-learn", metrics.roc_auc_score, (2, 5)),
    ("H-measure", cbc.h_measure, "hmeasure", partial(h_score, severity_ratio=1), (2, 5)),
    ("Cost curve", _compute_cost_curve, "model-diagnostics", _compute_elementary_scores, (2, 5)),
    ("Cost curve", _compute_cost_curve, "scikit-learn", _compute_curve_from_counts, (2, 5)),
    ("Log-loss", cbc.LogLoss(), "model-diagnostics", LogLoss(), (1, 2)),
    ("Log-loss", cbc.LogLoss(), "scikit-learn", metrics.log_loss, NO_TARGETS),
    ("Brier loss", cbc.BrierLoss(), "model-diagnostics", SquaredError(), (1, 2)),
    ("Brier loss", cbc.BrierLoss(), "scikit-learn", metrics.brier_score_loss, NO_TARGETS),
    (
        "Beta loss",
        cbc.BetaLoss(1, 10),
        "SciPy, no input checks",
        _compute_scipy_beta_loss,
        NO_TARGETS,
    ),
    ("Cost loss", _COSTS, "model-diagnostics", _compute_elementary_cost, (1, 2)),
]


def _run_benchmark(
    metric: Metric, peer_metric: Metric, dataset_name: str, row_count: int
) -> BenchmarkResult:
    X, y = make_dataset(dataset_name, row_count)
    p = expit(X[:, 5] - X[:, 6] - 0.5)
    cbc_run, peer_run = measure_warm_time(metric, y, p), measure_best_time(peer_metric, y, p)
    check = check_max_difference("value", cbc_run.result, peer_run.result, 1e-8)
    return BenchmarkResult(cbc_run.seconds, peer_run.seconds, check)


def iterate_benchmarks() -> Iterator[Benchmark]:
    plain_datasets = [("plain", row_count) for row_count in (100, 10_000, MILLION)]
    for task, metric, peer_name, peer_metric, speedup_targets in _METRIC_PAIRS:
        variant_datasets = (
            [] if speedup_targets == NO_TARGETS else [("ties", 10_000), ("rare", 10_000)]
        )
        for dataset_name, row_count in plain_datasets + variant_datasets:
            run = partial(_run_benchmark, metric, peer_metric, dataset_name, row_count)
            active_targets = speedup_targets if row_count >= 10_000 else NO_TARGETS
            yield Benchmark(
                "Metrics", task, peer_name, dataset_name, row_count, active_targets, run
            )
