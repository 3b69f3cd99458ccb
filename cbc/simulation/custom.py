"""User-defined studies of arbitrary scikit-learn classifiers and scenarios."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from cbc._support.estimators import clone_with_seed, get_model_pos_label
from cbc._support.rounding import round_to_rational
from cbc._support.targets import validate_scores
from cbc.losses import CostLoss, Loss
from cbc.losses.cost_range import convert_to_mean_costs
from cbc.selection import find_optimal_threshold
from cbc.simulation.metrics import COSTS, format_cost_name
from cbc.simulation.runner import SIZES, TEST_SIZE, Replication, make_label_frame, run_replications
from cbc.simulation.scenarios import SCENARIOS, Scenario

Metric = Loss | Callable[..., float]  # the callable takes (estimator, X, y)


def _run_replication(
    replication: Replication, methods: Mapping[str, BaseEstimator], metrics: Mapping[str, Metric]
) -> Iterator[float]:
    """Yield the value of each metric for each method."""
    X_test, y_test = replication.test
    seed = int(replication.rng.integers(2**31))
    for method in methods.values():
        estimator, p = clone_with_seed(method, seed).fit(*replication.train), None
        for metric in metrics.values():
            if not isinstance(metric, Loss):
                yield metric(estimator, X_test, y_test)
            elif hasattr(estimator, "predict_proba"):
                p = estimator.predict_proba(X_test)[:, 1] if p is None else p
                yield metric(y_test, p)
            else:
                yield _evaluate_decision_function(estimator, metric, replication)


def _evaluate_decision_function(
    estimator: BaseEstimator, metric: Loss, replication: Replication
) -> float:
    """Return the test loss of an ``estimator`` without ``predict_proba``.

    As in the paper, a `CostLoss` uses the score threshold that minimises the training cost.
    """
    (X_train, y_train), (X_test, y_test) = replication.train, replication.test
    if not metric.is_proper:
        return metric.of_scores(y_test, estimator.decision_function(X_test))
    if not isinstance(metric, CostLoss):
        raise ValueError(
            f"The metric {metric!r} requires probabilities, but {estimator!r} gives none: "
            "it has no predict_proba."
        )
    targets = validate_scores(y_train, estimator.decision_function(X_train), None, None)
    return metric(
        y_test,
        estimator.decision_function(X_test) > find_optimal_threshold(targets, metric.threshold),
    )


def _make_default_metrics(methods: Mapping[str, BaseEstimator]) -> dict[str, Loss]:
    """Return a `CostLoss` for each ``costs`` parameter in ``methods``; a range uses its means."""
    metrics: dict[str, Loss] = {}
    for method in methods.values():
        for param_name, costs in method.get_params().items():
            if param_name.split("__")[-1] != "costs" or not isinstance(costs, Loss):
                continue
            costs = convert_to_mean_costs(costs)
            if costs.threshold == COSTS.threshold and (costs == COSTS or costs.has_gradient):
                metrics["cost"] = COSTS
                continue
            ratio_loss = CostLoss(
                false_positive=1, false_negative=round_to_rational(1 / costs.threshold - 1)
            )
            cost_loss = costs if isinstance(costs, CostLoss) else ratio_loss
            metrics[format_cost_name(cost_loss.false_positive, cost_loss.false_negative)] = (
                cost_loss
            )
    return metrics or {"cost": COSTS}


def run_study(
    methods: Mapping[str, BaseEstimator],
    *,
    scenarios: Mapping[Any, Scenario] = SCENARIOS,
    sizes: Sequence[int] = SIZES,
    metrics: Mapping[str, Metric] | None = None,
    replications: int = 500,
    test_size: int = TEST_SIZE,
    seed: int = 2014,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Fit every method on the same training sets, and evaluate it on the same test sets.

    Parameters
    ----------
    methods : mapping
        Maps names to classifiers. Each replication fits clones, and seeds every ``random_state``
        that is None.
    scenarios : mapping, default=SCENARIOS
        Maps names to objects with a method ``sample(n, rng)``. By default, the paper's two.
    sizes : sequence of int, default=(100, 200)
        Training set sizes.
    metrics : mapping, optional
        Maps names to losses, which are applied to ``predict_proba``, or to functions
        ``metric(estimator, X_test, y_test)``. By default, there is one metric for each ``costs``
        parameter in ``methods``, with a name such as ``cost_1_3``. If there is no such parameter,
        or it equals the paper's costs, the metric is ``cost``, with costs of 10:100. A classifier
        without ``predict_proba`` uses the score threshold that minimises its training cost.
    replications : int, default=500
        Number of training sets to draw for each scenario and size.
    test_size : int, default=5000
        Number of test samples in each replication.
    seed : int, default=2014
        Random seed. For a given seed, scenario and size, all studies draw the same data.
    n_jobs : int, optional
        Number of parallel jobs, as in joblib. It does not affect the results.
    progress : bool, default=True
        Whether to show a progress bar.

    Returns
    -------
    DataFrame of shape (n_results, 6)
        One row per value, with the columns ``scenario, n, replication, method, metric, value``.

    Examples
    --------
    >>> from cbc import LinearClassifier
    >>> run_study({"ridge": LinearClassifier()}, replications=3, progress=False).shape
    (12, 6)
    """
    for name, method in methods.items():
        if (pos_label := get_model_pos_label(method)) not in (None, 1):
            raise ValueError(
                f"The pos_label of methods[{name!r}] must be None or 1, the positive class of "
                f"every study; got {pos_label!r}."
            )
    metrics = _make_default_metrics(methods) if metrics is None else metrics
    return run_replications(
        partial(_run_replication, methods=methods, metrics=metrics),
        make_label_frame(product(methods, metrics), ["method", "metric"]),
        scenarios,
        sizes,
        replications,
        seed,
        n_jobs,
        progress,
        test_size,
    )
