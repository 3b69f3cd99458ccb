"""Evaluation of precomputed forecasts, and prediction with instance-dependent costs."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from dcurves import dca
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from model_diagnostics import scoring
from model_diagnostics.calibration import plot_reliability_diagram
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.metrics import RocCurveDisplay

import cbc
from benchmarks.isolated import call_isolated
from benchmarks.speed.data import MILLION, Floats, Labels, make_dataset
from benchmarks.speed.race import (
    Benchmark,
    BenchmarkResult,
    check_max_difference,
    check_mean_difference,
    measure_best_time,
    measure_warm_time,
)
from cbc.losses.cost_range import convert_to_mean_costs

_THRESHOLDS = np.arange(1, 100) / 100
_COSTS = cbc.BetaLoss.from_thresholds(0.05, 0.2)


def _make_cases(row_count: int) -> tuple[Labels, Floats, Floats]:
    """Return `row_count` labels, predicted probabilities and false-negative costs."""
    X, y = make_dataset("plain", row_count)
    return y, expit(X[:, 5] - X[:, 6] - 0.5), 5 * np.exp(X[:, 0])


def _compare_forecast(y: Labels, p: Floats) -> cbc.Comparison:
    return cbc.compare({"p": p}, None, y, costs=_COSTS)


def _compute_net_benefit(y: Labels, p: Floats, _: Floats) -> ArrayLike:
    return _compare_forecast(y, p).at(_THRESHOLDS)["net_benefit"].to_numpy()


def _compute_dcurves_net_benefit(y: Labels, p: Floats, _: Floats) -> ArrayLike:
    curves = dca(pd.DataFrame({"y": y, "p": p}), "y", ["p"], thresholds=_THRESHOLDS.tolist())
    return curves.query("model == 'p'")["net_benefit"].to_numpy()


def _decompose_with_cbc(loss: cbc.Loss, y: Labels, p: Floats, _: Floats) -> ArrayLike:
    return cbc.decompose(y, p, loss).to_numpy()


def _decompose_with_peer(
    scoring_function: Callable[..., float], y: Labels, p: Floats, _: Floats
) -> ArrayLike:
    return scoring.decompose(y, p, scoring_function=scoring_function).row(0)[:3]


def _compute_area(ax: Axes) -> float:
    """Return the area under the line of `ax` that has the most points."""
    x, y = max((np.asarray(line.get_xydata()) for line in ax.lines), key=len).T
    return float(abs(np.trapezoid(y, x)))


def _benchmark_plot(
    plot_kind: str, peer_function: Callable[..., ArrayLike], tolerance: float, row_count: int
) -> BenchmarkResult:
    y, p, _ = _make_cases(row_count)
    result = _compare_forecast(y, p)
    return _run_benchmark(
        lambda *_: _compute_area(result.plot(Figure().subplots(), kind=plot_kind)),
        peer_function,
        tolerance,
        row_count,
    )


def _plot_peer_reliability(y: Labels, p: Floats, _: Floats) -> float:
    return _compute_area(plot_reliability_diagram(y, p, ax=Figure().subplots()))


def _plot_peer_roc(y: Labels, p: Floats, _: Floats) -> float:
    return _compute_area(RocCurveDisplay.from_predictions(y, p, ax=Figure().subplots()).ax_)


def _compute_mean_cost(y: Labels, p: Floats, false_negative_cost: Floats) -> float:
    return cbc.CaseCosts(false_positive=1, false_negative=false_negative_cost)(y, p)


def _benchmark_mean_cost(row_count: int) -> BenchmarkResult:
    cases = _make_cases(row_count)
    cbc_run, peer_run = (
        measure_warm_time(_compute_mean_cost, *cases),
        call_isolated("speed:time_mean_cost", *cases),
    )
    check = check_max_difference("value", cbc_run.result, peer_run.result, 1e-9)
    return BenchmarkResult(cbc_run.seconds, peer_run.seconds, check)


def _run_benchmark(
    cbc_function: Callable[..., ArrayLike],
    peer_function: Callable[..., ArrayLike],
    tolerance: float,
    row_count: int,
) -> BenchmarkResult:
    cases = _make_cases(row_count)
    cbc_run, peer_run = (
        measure_warm_time(cbc_function, *cases),
        measure_best_time(peer_function, *cases),
    )
    check = check_max_difference("value", cbc_run.result, peer_run.result, tolerance)
    return BenchmarkResult(cbc_run.seconds, peer_run.seconds, check)


def _benchmark_cost_range(row_count: int) -> BenchmarkResult:
    """Time `compare` on `row_count` rows with a cost range, against fixed costs.

    The fixed costs are the means of the range, so both calls must return the same cost.
    """
    costs = cbc.CostRange(false_positive=30, false_negative=(150, 600))

    def compute_cost(costs: cbc.ProperLoss, y: Labels, p: Floats, _: Floats) -> float:
        return cbc.compare({"p": p}, None, y, costs=costs).table.loc["p", "cost"]

    return _run_benchmark(
        partial(compute_cost, costs),
        partial(compute_cost, convert_to_mean_costs(costs)),
        1e-9,
        row_count,
    )


def _benchmark_predict(row_count: int) -> BenchmarkResult:
    X, _ = make_dataset("plain", row_count)
    training_set, false_negative_cost = make_dataset("plain", 10_000), 5 * np.exp(X[:, 0])
    model = cbc.LinearClassifier(penalty=None).fit(*training_set)
    cbc_run = measure_best_time(
        lambda: model.predict(
            X, costs=cbc.CaseCosts(false_positive=1, false_negative=false_negative_cost)
        )
    )
    peer_run = call_isolated("speed:time_predict", training_set, X, false_negative_cost)
    return BenchmarkResult(
        cbc_run.seconds,
        peer_run.seconds,
        check_mean_difference("decision", cbc_run.result, peer_run.result, 1e-4),
    )


def iterate_benchmarks() -> Iterator[Benchmark]:
    diagnostics_name = "model-diagnostics"
    brier_functions = (
        partial(_decompose_with_cbc, cbc.BrierLoss()),
        partial(_decompose_with_peer, scoring.SquaredError()),
    )
    log_loss_functions = (
        partial(_decompose_with_cbc, cbc.LogLoss()),
        partial(_decompose_with_peer, scoring.LogLoss()),
    )
    for task, peer, run in (
        (
            "compare and 99 thresholds, with intervals",
            "dcurves",
            partial(_run_benchmark, _compute_net_benefit, _compute_dcurves_net_benefit, 1e-9),
        ),
        ("Brier decomposition", diagnostics_name, partial(_run_benchmark, *brier_functions, 1e-9)),
        (
            "Log-loss decomposition",
            diagnostics_name,
            partial(_run_benchmark, *log_loss_functions, 1e-9),
        ),
        (
            "Reliability diagram",
            diagnostics_name,
            partial(_benchmark_plot, "calibration", _plot_peer_reliability, 1e-9),
        ),
        (
            "ROC curve",
            "scikit-learn",
            partial(_benchmark_plot, "roc", _plot_peer_roc, 1e-4),
        ),
        ("Cost by case", "empulse", _benchmark_mean_cost),
        ("Deciding by case", "empulse", _benchmark_predict),
    ):
        for row_count in (100, 10_000, MILLION):
            yield Benchmark(
                "Judging", task, peer, "plain", row_count, (None, 2), partial(run, row_count)
            )
    for row_count in (1000, 10_000, MILLION):
        task, run = "compare with a range", partial(_benchmark_cost_range, row_count)
        yield Benchmark("Judging", task, "exact costs", "plain", row_count, (1 / 1.3, None), run)
