"""``predict_proba`` of each classifier, against scikit-learn's most similar model."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression

import cbc
from benchmarks.speed.data import MILLION, Features, make_dataset, make_test_set, to_frame
from benchmarks.speed.fitting import (
    make_cbc_tree,
    make_cbc_tree_booster,
    make_hist_booster,
    make_sklearn_tree,
)
from benchmarks.speed.race import (
    Benchmark,
    BenchmarkResult,
    EquivalenceCheck,
    check_relative_excess,
    measure_best_time,
    measure_warm_time,
)

_HIST_BOOSTER_NAME = "HistGradientBoostingClassifier"
_CONTAINERS: dict[str, Callable[[Features], Features]] = {
    "array": np.asarray,
    "DataFrame": to_frame,
}
_MODELS = {
    "Tree": (
        make_cbc_tree(cbc.BrierLoss(), 30),
        "DecisionTreeClassifier",
        make_sklearn_tree("gini", 30),
    ),
    "Linear": (cbc.LinearClassifier(cv=None), "LogisticRegression", LogisticRegression()),
    "Linear boosting": (
        cbc.BoostingClassifier(base_learner="linear"),
        "LogisticRegression",
        LogisticRegression(),
    ),
    "Spline boosting": (
        cbc.BoostingClassifier(base_learner="spline"),
        f"{_HIST_BOOSTER_NAME}, stumps",
        make_hist_booster().set_params(max_depth=1, learning_rate=0.5),
    ),
    "Tree boosting": (make_cbc_tree_booster(), _HIST_BOOSTER_NAME, make_hist_booster()),
    "Default boosting": (cbc.BoostingClassifier(), _HIST_BOOSTER_NAME, make_hist_booster()),
}


@cache
def _fit_models(
    task: str, container_name: str
) -> tuple[BaseEstimator, BaseEstimator, EquivalenceCheck]:
    convert_features, (model, _, peer) = _CONTAINERS[container_name], _MODELS[task]
    (X, y), (X_test, y_test) = make_dataset("plain", 10_000), make_test_set("plain")
    model, peer = (clone(estimator).fit(convert_features(X), y) for estimator in (model, peer))
    cbc_loss, peer_loss = (
        np.mean((estimator.predict_proba(convert_features(X_test))[:, 1] - y_test) ** 2)
        for estimator in (model, peer)
    )
    return model, peer, check_relative_excess("held-out Brier score", cbc_loss, peer_loss, 0.02)


def _run_benchmark(task: str, container_name: str, row_count: int) -> BenchmarkResult:
    model, peer, check = _fit_models(task, container_name)
    X = _CONTAINERS[container_name](make_dataset("plain", row_count)[0])
    cbc_run, peer_run = (
        measure_warm_time(model.predict_proba, X),
        measure_best_time(peer.predict_proba, X),
    )
    return BenchmarkResult(cbc_run.seconds, peer_run.seconds, check)


def iterate_benchmarks() -> Iterator[Benchmark]:
    for (task, (_, peer_name, _)), container_name, row_count in product(
        _MODELS.items(), _CONTAINERS, (1, MILLION)
    ):
        run = partial(_run_benchmark, task, container_name, row_count)
        yield Benchmark("Predicting", task, peer_name, container_name, row_count, (1, 2), run)
