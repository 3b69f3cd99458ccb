"""Both simulation studies on one core, against R on the same samples and folds."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.speed.race import Benchmark, BenchmarkResult, EquivalenceCheck, measure_best_time
from benchmarks.speed.rscript import run_r_script
from benchmarks.threads import limit_to_one_thread
from cbc.simulation import SCENARIOS, boosting_study, cart_study
from cbc.simulation.runner import SIZES, Replication, run_replications

REPLICATION_COUNT, SEED = 500, 2014


def export_samples(replication_count: int) -> NDArray[np.float64]:
    """Return the first `replication_count` replications' samples, in R/study.R's column layout."""
    blocks: list[NDArray[np.float64]] = []

    def export_sample(replication: Replication) -> list[float]:
        train, test, folds = replication.to_datasets()
        y = np.append(train.y, test.y)
        fold_id = np.zeros(len(y))
        for fold_number, fold in enumerate(folds, 1):
            fold_id[fold.test] = fold_number
        X = np.vstack([train.X, test.X])
        blocks.append(np.column_stack([np.full(len(y), len(blocks)), fold_id, y, X]))
        return [0.0]

    run_replications(
        export_sample,
        pd.DataFrame({"cell": [0]}),
        SCENARIOS,
        SIZES,
        replication_count,
        SEED,
        1,
        False,
    )
    return np.vstack(blocks)


def _run_benchmark(
    study: Callable[..., pd.DataFrame], r_replication_count: int, tolerance: float
) -> BenchmarkResult:
    run = partial(study, seed=SEED, n_jobs=1, progress=False)
    with limit_to_one_thread():
        run(1)
        cbc_run = measure_best_time(run, REPLICATION_COUNT)
        peer_run = run_r_script(f"{study.__name__}.R", export_samples(r_replication_count))
    common_values = cbc_run.result.loc[cbc_run.result["replication"] < r_replication_count, "value"]
    mismatch_rate = 1 - np.isclose(common_values, peer_run.result, rtol=0, atol=1e-6).mean()
    return BenchmarkResult(
        cbc_run.seconds,
        peer_run.seconds * REPLICATION_COUNT / r_replication_count,
        EquivalenceCheck("share of single results that differ", mismatch_rate, tolerance),
        f"R extrapolated from {r_replication_count} of {REPLICATION_COUNT} "
        "replications of each setting",
    )


def iterate_benchmarks() -> Iterator[Benchmark]:
    for task, peer, speedup_targets, run in (
        ("Boosting study", "mboost", (200, 300), partial(_run_benchmark, boosting_study, 1, 0.0)),
        ("CART study", "rpart", (15, 25), partial(_run_benchmark, cart_study, 20, 0.05)),
    ):
        yield Benchmark(
            "Studies", f"{task}, one core", peer, "scenarios", max(SIZES), speedup_targets, run
        )
