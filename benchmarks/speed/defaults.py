"""Default boosting and the default linear model on one thread, against scikit-learn models."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.stats import gmean
from sklearn.base import BaseEstimator
from sklearn.model_selection import cross_validate

import cbc
from benchmarks import tables
from benchmarks.common import FOLDS, make_early_stopping_booster, make_logistic_cv
from benchmarks.speed.data import MILLION, Features, Labels, make_dataset
from benchmarks.speed.fitting import ALL_DATASETS, VERY_WIDE_DATASET, benchmark_boosters
from benchmarks.speed.race import NO_TARGETS, Benchmark, BenchmarkResult, check_relative_excess
from benchmarks.threads import limit_to_one_thread

_BOOSTING_PEER, _SPEEDUP_TARGETS = "HistGradientBoostingClassifier, stopped early", (1, 2)
_MIN_ROW_COUNT = 1000


def _measure_time_and_loss(model: BaseEstimator, X: Features, y: Labels) -> tuple[float, float]:
    """Return the mean fit time and the mean Brier score of `model` over five folds.

    The folds are averaged because the iteration count varies by sample.
    """
    cv_results = [
        cross_validate(model, X, y, cv=FOLDS, scoring="neg_brier_score") for _ in range(2)
    ]
    return np.min([cv_result["fit_time"] for cv_result in cv_results], axis=0).mean(), -cv_results[
        0
    ]["test_score"].mean()


@limit_to_one_thread()
def _benchmark_real_datasets(
    models: Sequence[BaseEstimator], tolerance: float, dataset_names: list[str]
) -> BenchmarkResult:
    """Benchmark ``models`` on the real datasets in ``dataset_names``.

    ``models`` contains cbc's model, followed by the peer's model.
    """
    models[0].fit(*make_dataset("categories", 2000))  # loads the compiled code
    datasets = [
        (X, y) for X, y in map(tables.load_dataset, dataset_names) if len(y) >= _MIN_ROW_COUNT
    ]
    results = np.array(
        [[_measure_time_and_loss(model, *dataset) for model in models] for dataset in datasets]
    )
    (cbc_seconds, peer_seconds), (cbc_loss, peer_loss) = gmean(results).T
    speedups = results[:, 1, 0] / results[:, 0, 0]
    note = (
        f"geometric mean of {len(datasets)} tables, "
        f"from {speedups.min():.2f} to {speedups.max():.2f}"
    )
    check = check_relative_excess("held-out Brier score", cbc_loss, peer_loss, tolerance)
    return BenchmarkResult(cbc_seconds, peer_seconds, check, note)


def iterate_benchmarks() -> Iterator[Benchmark]:
    make_benchmark = partial(Benchmark, "Defaults")
    for task, peer, models, tolerance in (
        (
            "boosting",
            _BOOSTING_PEER,
            (cbc.BoostingClassifier(), make_early_stopping_booster()),
            0.0,
        ),
        ("linear", "LogisticRegressionCV", (cbc.LinearClassifier(), make_logistic_cv()), 0.02),
    ):
        for label, dataset_names in (
            ("development", tables.DEVELOPMENT),
            ("held-out", tables.HELD_OUT),
        ):
            run = partial(_benchmark_real_datasets, models, tolerance, list(dataset_names))
            yield make_benchmark(
                f"Default {task}, {label} tables",
                peer,
                "real",
                tables.MAX_ROWS,
                _SPEEDUP_TARGETS,
                run,
            )
    run_simulated = limit_to_one_thread()(
        partial(benchmark_boosters, cbc.BoostingClassifier, make_early_stopping_booster)
    )
    for dataset_name, row_count in (*ALL_DATASETS, ("plain", MILLION // 10), VERY_WIDE_DATASET):
        speedup_targets = _SPEEDUP_TARGETS if row_count >= MILLION // 10 else NO_TARGETS
        yield make_benchmark(
            "Default boosting",
            _BOOSTING_PEER,
            dataset_name,
            row_count,
            speedup_targets,
            partial(run_simulated, dataset_name, row_count),
        )
