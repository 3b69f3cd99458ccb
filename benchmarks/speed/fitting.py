"""Fit time of each classifier, and run time of `compare`."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import brier_score_loss, confusion_matrix, log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import cbc
from benchmarks.common import FOLDS
from benchmarks.speed.data import (
    CATEGORICAL_COLUMN_COUNT,
    MILLION,
    Features,
    Floats,
    Labels,
    make_dataset,
    make_test_set,
)
from benchmarks.speed.race import (
    NO_TARGETS,
    Benchmark,
    BenchmarkResult,
    EquivalenceCheck,
    SpeedupTargets,
    TimedResult,
    check_max_difference,
    check_mean_difference,
    check_relative_excess,
    measure_best_time,
    measure_warm_time,
)
from benchmarks.speed.rscript import run_r_script

ITERATION_COUNT, LEARNING_RATE = 100, 0.1
TREE_LOSSES = {"gini": cbc.BrierLoss(), "entropy": cbc.LogLoss()}

SMALL_DATASETS = [("plain", 100), ("plain", 10_000)]
PLAIN_DATASETS = [*SMALL_DATASETS, ("plain", MILLION)]
VARIANT_DATASETS = [(dataset_name, 10_000) for dataset_name in ("wide", "ties", "rare")]
NUMERIC_DATASETS = [*PLAIN_DATASETS, *VARIANT_DATASETS]
ALL_DATASETS = [*NUMERIC_DATASETS, ("categories", 10_000)]
VERY_WIDE_DATASET = ("very wide", 100)


def check_test_loss(
    cbc_model: BaseEstimator, peer_model: BaseEstimator, dataset_name: str, tolerance: float
) -> EquivalenceCheck:
    X, y = make_test_set(dataset_name)
    cbc_loss, peer_loss = [
        brier_score_loss(y, model.predict_proba(X)[:, 1]) for model in (cbc_model, peer_model)
    ]
    return check_relative_excess("held-out Brier score", cbc_loss, peer_loss, tolerance)


def _time_cbc_fit(
    model: BaseEstimator, dataset_name: str, row_count: int
) -> TimedResult[BaseEstimator]:
    return measure_warm_time(model.fit, *make_dataset(dataset_name, row_count))


def _time_peer_fit(
    model: BaseEstimator, dataset_name: str, row_count: int
) -> TimedResult[BaseEstimator]:
    return measure_best_time(model.fit, *make_dataset(dataset_name, row_count))


def _predict_training_set(model: BaseEstimator, dataset_name: str, row_count: int) -> Floats:
    return model.predict_proba(make_dataset(dataset_name, row_count)[0])[:, 1]


@cache
def _time_r_fit(
    script_name: str, dataset_name: str, row_count: int, *settings: object
) -> TimedResult[Floats]:
    X, y = make_dataset(dataset_name, row_count)
    return run_r_script(script_name, np.column_stack([y, np.asarray(X, dtype=float)]), *settings)


def _get_max_depth(row_count: int) -> int:
    """Return the maximum tree depth for a dataset of `row_count` rows.

    The depth is 30, which is rpart's limit, if `row_count` is below `MILLION`. Otherwise it is 8,
    because the peers take minutes on such datasets.
    """
    return 30 if row_count < MILLION else 8


def make_cbc_tree(loss: cbc.Loss, max_depth: int) -> cbc.TreeClassifier:
    return cbc.TreeClassifier(fit_loss=loss, max_depth=max_depth, shrinkage=0, cv=None)


def make_sklearn_tree(criterion: str, max_depth: int) -> DecisionTreeClassifier:
    return DecisionTreeClassifier(
        criterion=criterion,
        max_depth=max_depth,
        min_samples_split=20,
        min_samples_leaf=7,
        random_state=0,
    )


def _time_rpart_fit(criterion: str, dataset_name: str, row_count: int) -> TimedResult[Floats]:
    split_rule = {"gini": "gini", "entropy": "information"}[criterion]
    factor_count = CATEGORICAL_COLUMN_COUNT if dataset_name == "categories" else 0
    return _time_r_fit(
        "rpart.R", dataset_name, row_count, split_rule, _get_max_depth(row_count), factor_count
    )


def _check_training_loss(
    label_suffix: str, cbc_probabilities: Floats, peer_probabilities: Floats, y: Labels
) -> EquivalenceCheck:
    """Compare training Brier scores, not leaves, since libraries break split ties differently."""
    difference = abs(
        np.mean((cbc_probabilities - y) ** 2) / np.mean((peer_probabilities - y) ** 2) - 1
    )
    return EquivalenceCheck(f"relative gap in training Brier score{label_suffix}", difference, 0.02)


def _benchmark_tree(
    criterion: str, peer: str, dataset_name: str, row_count: int
) -> BenchmarkResult:
    cbc_run = _time_cbc_fit(
        make_cbc_tree(TREE_LOSSES[criterion], _get_max_depth(row_count)), dataset_name, row_count
    )
    if peer == "rpart":
        seconds, p = _time_rpart_fit(criterion, dataset_name, row_count)
    else:
        seconds, model = _time_peer_fit(
            make_sklearn_tree(criterion, _get_max_depth(row_count)), dataset_name, row_count
        )
        p = _predict_training_set(model, dataset_name, row_count)
    check = _check_training_loss(
        "",
        _predict_training_set(cbc_run.result, dataset_name, row_count),
        p,
        make_dataset(dataset_name, row_count)[1],
    )
    return BenchmarkResult(
        cbc_run.seconds, seconds, check, f"depth up to {_get_max_depth(row_count)}"
    )


def _benchmark_beta_tree(loss: cbc.BetaLoss, dataset_name: str, row_count: int) -> BenchmarkResult:
    cbc_run, peer_run = (
        _time_cbc_fit(make_cbc_tree(loss, _get_max_depth(row_count)), dataset_name, row_count),
        _time_rpart_fit("gini", dataset_name, row_count),
    )
    gini_tree = make_cbc_tree(cbc.BetaLoss(1, 1), _get_max_depth(row_count)).fit(
        *make_dataset(dataset_name, row_count)
    )
    p = _predict_training_set(gini_tree, dataset_name, row_count)
    check = _check_training_loss(
        " at a = b = 1", p, peer_run.result, make_dataset(dataset_name, row_count)[1]
    )
    note = (
        f"another criterion: {cbc_run.result.n_leaves_} leaves against Gini's {gini_tree.n_leaves_}"
    )
    return BenchmarkResult(cbc_run.seconds, peer_run.seconds, check, note)


def _benchmark_pruned_tree(dataset_name: str, row_count: int) -> BenchmarkResult:
    brier_loss = cbc.BrierLoss()
    cbc_run = _time_cbc_fit(
        make_cbc_tree(brier_loss, 30).set_params(select_loss=brier_loss, cv=FOLDS),
        dataset_name,
        row_count,
    )
    param_grid = {"ccp_alpha": np.geomspace(0.5, 30, 8) / row_count}
    search = GridSearchCV(
        make_sklearn_tree("gini", 30), param_grid, scoring="neg_brier_score", cv=FOLDS
    )
    peer_run = _time_peer_fit(search, dataset_name, row_count)
    min_cv_loss = cbc_run.result.pruning_path_["cv_loss"].min()
    check = check_relative_excess(
        "least cross-validated Brier score", min_cv_loss, -search.best_score_, 0.02
    )
    return BenchmarkResult(
        cbc_run.seconds, peer_run.seconds, check, "every subtree against 8 penalties"
    )


def _benchmark_componentwise_boosting(
    base_learner: str, tolerance: float, dataset_name: str, row_count: int
) -> BenchmarkResult:
    model = cbc.BoostingClassifier(
        base_learner=base_learner, learning_rate=LEARNING_RATE, max_iter=ITERATION_COUNT, cv=None
    )
    cbc_run, peer_run = (
        _time_cbc_fit(model, dataset_name, row_count),
        _time_r_fit(
            "mboost.R", dataset_name, row_count, base_learner, ITERATION_COUNT, LEARNING_RATE
        ),
    )
    check = check_mean_difference(
        "fitted probability",
        _predict_training_set(model, dataset_name, row_count),
        peer_run.result,
        tolerance,
    )
    return BenchmarkResult(cbc_run.seconds, peer_run.seconds, check)


def make_cbc_tree_booster() -> cbc.BoostingClassifier:
    return cbc.BoostingClassifier(
        base_learner="tree", max_depth=4, max_features=1, max_iter=ITERATION_COUNT, cv=None
    )


def make_hist_booster() -> HistGradientBoostingClassifier:
    return HistGradientBoostingClassifier(
        max_depth=4,
        max_iter=ITERATION_COUNT,
        l2_regularization=1,
        min_samples_leaf=5,
        early_stopping=False,
    )


def _make_lightgbm() -> LGBMClassifier:
    return LGBMClassifier(
        max_depth=4,
        num_leaves=16,
        n_estimators=ITERATION_COUNT,
        reg_lambda=1,
        min_child_weight=1,
        min_child_samples=1,
        verbose=-1,
    )


def benchmark_boosters(
    make_cbc_model: Callable[[], BaseEstimator],
    make_peer_model: Callable[[], BaseEstimator],
    dataset_name: str,
    row_count: int,
) -> BenchmarkResult:
    cbc_run, peer_run = (
        _time_cbc_fit(make_cbc_model(), dataset_name, row_count),
        _time_peer_fit(make_peer_model(), dataset_name, row_count),
    )
    check = check_test_loss(
        cbc_run.result, peer_run.result, dataset_name, 0.1 if row_count < 1000 else 0.02
    )
    return BenchmarkResult(cbc_run.seconds, peer_run.seconds, check)


def _make_scaling_pipeline(classifier: BaseEstimator, dataset_name: str) -> Pipeline:
    if dataset_name != "categories":
        return make_pipeline(StandardScaler(), classifier)
    encoder_spec = (OneHotEncoder(), make_column_selector(dtype_include="category"))
    return make_pipeline(
        make_column_transformer(encoder_spec, remainder=StandardScaler()), classifier
    )


def _benchmark_logistic(solver: str, dataset_name: str, row_count: int) -> BenchmarkResult:
    peer = _make_scaling_pipeline(
        LogisticRegression(alpha=1, solver=solver, tol=1e-6, max_iter=1000), dataset_name
    )
    cbc_run = _time_cbc_fit(
        cbc.LinearClassifier(alpha=1 / row_count, cv=None), dataset_name, row_count
    )
    peer_run = _time_peer_fit(peer, dataset_name, row_count)
    cbc_probabilities, peer_probabilities = [
        _predict_training_set(model, dataset_name, row_count) for model in (cbc_run.result, peer)
    ]
    return BenchmarkResult(
        cbc_run.seconds,
        peer_run.seconds,
        check_max_difference("probability", cbc_probabilities, peer_probabilities, 2e-3),
    )


def _benchmark_logistic_path(dataset_name: str, row_count: int) -> BenchmarkResult:
    alphas = np.geomspace(1, 1 / row_count, 10)
    peer = LogisticRegressionCV(
        alphas=alphas
        * 0.8
        * row_count,  # the peer sums its loss over the 80% of rows used for training
        l1_ratios=[0],
        cv=FOLDS,
        scoring="neg_log_loss",
        max_iter=1000,
    )
    cbc_run = _time_cbc_fit(
        cbc.LinearClassifier(alpha=list(alphas), cv=FOLDS), dataset_name, row_count
    )
    peer_run = _time_peer_fit(_make_scaling_pipeline(peer, dataset_name), dataset_name, row_count)
    peer_cv_curve = -peer.scores_.mean(axis=0).ravel()
    check = check_max_difference(
        "cross-validated log-loss", cbc_run.result.cv_curve_, peer_cv_curve, 5e-3
    )
    return BenchmarkResult(cbc_run.seconds, peer_run.seconds, check, "10 penalties, 5 folds")


def _benchmark_compare(dataset_name: str, row_count: int) -> BenchmarkResult:
    model, costs = LogisticRegression(), cbc.CostLoss(false_positive=1, false_negative=5)

    def compare_with_sklearn(X: Features, y: Labels) -> tuple[float, ...]:
        p = cross_val_predict(clone(model), X, y, cv=FOLDS, method="predict_proba")[:, 1]
        _, fp, fn, _ = confusion_matrix(y, p > costs.threshold).ravel()
        return (fp + 5 * fn) / len(y), roc_auc_score(y, p), log_loss(y, p)

    compare = partial(cbc.compare, {"logistic": model}, costs=costs, cv=FOLDS)
    cbc_run, peer_run = (
        measure_warm_time(compare, *make_dataset(dataset_name, row_count)),
        measure_best_time(compare_with_sklearn, *make_dataset(dataset_name, row_count)),
    )
    peer_cost, *_ = peer_run.result
    check = check_max_difference(
        "cost", cbc_run.result.table.loc["logistic", "cost"], peer_cost, 1e-9
    )
    return BenchmarkResult(
        cbc_run.seconds, peer_run.seconds, check, "cbc also gives curves and intervals"
    )


def iterate_benchmarks() -> Iterator[Benchmark]:
    benchmark_tree_booster = partial(benchmark_boosters, make_cbc_tree_booster)
    # Each entry has the section, task, peer, datasets, speed-up targets, the minimum row count at
    # which the targets apply, and the benchmark function.
    entries: list[
        tuple[
            str,
            str,
            str,
            list[tuple[str, int]],
            SpeedupTargets,
            int,
            Callable[[str, int], BenchmarkResult],
        ]
    ] = [
        *(
            (
                "Trees",
                f"{criterion.title()} tree",
                peer,
                datasets,
                speedup_targets,
                10_000,
                partial(_benchmark_tree, criterion, peer),
            )
            for criterion in TREE_LOSSES
            for peer, datasets, speedup_targets in (
                ("scikit-learn", NUMERIC_DATASETS, (5, 12)),
                ("rpart", ALL_DATASETS, (3, 5)),
            )
        ),
        *(
            ("Trees", f"Beta({a}, {b}) tree", "rpart", datasets, (2, 4), 0, run)
            for a, b, datasets in ((1, 10, ALL_DATASETS), (6.6, 59.7, PLAIN_DATASETS))
            for run in [partial(_benchmark_beta_tree, cbc.BetaLoss(a, b))]
        ),
        (
            "Trees",
            "Cross-validated pruning",
            "GridSearchCV",
            SMALL_DATASETS,
            (20, 100),
            0,
            _benchmark_pruned_tree,
        ),
        (
            "Boosting",
            "Linear boosting",
            "glmboost",
            NUMERIC_DATASETS,
            (8, 20),
            10_000,
            partial(_benchmark_componentwise_boosting, "linear", 1e-9),
        ),
        (
            "Boosting",
            "Spline boosting",
            "gamboost",
            [*SMALL_DATASETS, ("plain", 100_000), ("rare", 10_000)],
            (20, 50),
            10_000,
            partial(_benchmark_componentwise_boosting, "spline", 5e-3),
        ),
        (
            "Boosting",
            "Tree boosting",
            "HistGradientBoostingClassifier",
            ALL_DATASETS,
            (1, 2),
            0,
            partial(benchmark_tree_booster, make_hist_booster),
        ),
        (
            "Boosting",
            "Tree boosting",
            "LightGBM",
            ALL_DATASETS,
            (1.3, 2),
            0,
            partial(benchmark_tree_booster, _make_lightgbm),
        ),
        *(
            ("Linear", "One penalty", f"LogisticRegression, {solver}", ALL_DATASETS, (1, 2), 0, run)
            for solver in ("lbfgs", "newton-cholesky")
            for run in [partial(_benchmark_logistic, solver)]
        ),
        (
            "Linear",
            "Path of penalties",
            "LogisticRegressionCV",
            ALL_DATASETS,
            (1, 2),
            0,
            _benchmark_logistic_path,
        ),
        (
            "Comparing",
            "compare",
            "cross_val_predict and metrics",
            PLAIN_DATASETS,
            NO_TARGETS,
            0,
            _benchmark_compare,
        ),
    ]
    for section, task, peer, datasets, speedup_targets, min_target_rows, run in entries:
        for dataset_name, row_count in datasets:
            active_targets = speedup_targets if row_count >= min_target_rows else NO_TARGETS
            yield Benchmark(
                section,
                task,
                peer,
                dataset_name,
                row_count,
                active_targets,
                partial(run, dataset_name, row_count),
            )
