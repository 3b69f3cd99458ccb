"""The boosting study of section 4.2."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betainc, expit, logit
from sklearn.exceptions import ConvergenceWarning

from cbc._support.parameters import check_count, check_number
from cbc._support.records import Dataset
from cbc._support.rounding import THRESHOLD_TOLERANCE
from cbc._support.targets import ScoredTargets
from cbc._support.types import Floats
from cbc.boosting.componentwise import ComponentwiseLearner
from cbc.boosting.cross_validation import BoostingCV
from cbc.boosting.descent import BoostingConfig
from cbc.losses import (
    BrierLoss,
    CostExponentialLoss,
    CostLoss,
    CostRange,
    ExponentialLoss,
    LogLoss,
    Loss,
    ProperLoss,
    RankingLoss,
)
from cbc.losses.base import check_gradient_losses
from cbc.selection import Selection, find_first_minimum, find_optimal_threshold
from cbc.simulation.metrics import (
    BETA,
    COSTS,
    ZERO_ONE_LOSS,
    compute_decision_metrics,
    count_errors,
    get_decision_metric_names,
    normalize_costs,
    validate_costs,
)
from cbc.simulation.results import attach_study_metadata, find_altered_labels
from cbc.simulation.runner import SIZES, Replication, make_label_frame, run_replications
from cbc.simulation.scenarios import SCENARIOS, Scenario

Methods = Mapping[str, tuple[Loss, float]]
#: Maps each label to a loss and a learning rate. The paper states no rates; these were inferred.
BOOSTING_METHODS: Methods = {
    "log": (LogLoss(), 0.1),
    "exp": (ExponentialLoss(), 0.4),
    "brier": (BrierLoss(), 0.1),
    "cexp": (CostExponentialLoss(false_positive=1, false_negative=10), 0.1),
    "beta": (BETA, 1.1),
    "auc": (RankingLoss(), 0.1),
}
_PAPER_METHODS = frozendict(BOOSTING_METHODS)  # unaffected by edits to BOOSTING_METHODS
_PAPER_LOSSES = {label: loss for label, (loss, _) in _PAPER_METHODS.items()}
_MAX_ITER = 1000


@dataclass(frozen=True)
class _TabulatedBetaLoss(Loss):
    """The loss that the beta column of Tables 9-12 appears to report. It is not proper."""

    def if_negative(self, score: Floats) -> Floats:
        return betainc(2, 10, expit(score))

    def if_positive(self, score: Floats) -> Floats:
        return 11 * betainc(11, 1, expit(-score))


def _make_default_methods(costs: CostLoss, beta: ProperLoss) -> dict[str, tuple[Loss, float]]:
    """Adapt `BOOSTING_METHODS` to ``costs`` and ``beta``.

    The product of the learning rate and ``peak_curvature`` is preserved for each replaced loss.
    """
    replacements = {"cexp": CostExponentialLoss(**normalize_costs(costs)), "beta": beta}
    methods = dict(BOOSTING_METHODS)
    for label, (loss, learning_rate) in BOOSTING_METHODS.items():
        if label in replacements and loss == _PAPER_LOSSES[label]:
            new_loss = replacements[label]
            methods[label] = (
                new_loss,
                learning_rate * (loss.peak_curvature / new_loss.peak_curvature),
            )
    return methods


def _warn_if_gradient_vanishes(
    methods: Methods, prevalences: Iterable[float], max_iter: int
) -> None:
    """Warn for each method whose gradient is too small at the intercept-only model."""
    for p in set(prevalences):
        for label, (loss, learning_rate) in methods.items():
            if (
                loss.is_proper
                and learning_rate * max_iter * loss.weight(p) * (p * (1 - p)) ** 2 < 0.02
            ):
                warnings.warn(
                    f"Method {label!r} will hardly move in max_iter={max_iter} gradient steps: its "
                    f"weight function is almost 0 at the prevalence, {p:.3g}, which is the initial "
                    "prediction. To fit this loss, pass run_study a BoostingClassifier, which "
                    "takes Newton steps.",
                    ConvergenceWarning,
                    stacklevel=3,
                )


def _make_linear_terms(train: Dataset, test: Dataset) -> list[Floats]:
    """Return both datasets' terms, of shape (n_terms, n_samples), centred on ``train``.

    They are the intercept, numeric columns, and indicators of each level and of missing values.
    """
    columns, n_train = np.vstack([train.X, test.X]).T, len(train.weight)
    indicators = [
        column == np.arange(n_levels)[:, None]
        for column, n_levels in zip(columns, train.level_counts)
    ]
    terms = np.vstack([columns[train.level_counts == 0], *indicators, np.isnan(columns)])
    train_terms = terms[:, :n_train]
    terms = terms[np.fmax.reduce(train_terms, axis=1) > np.fmin.reduce(train_terms, axis=1)]
    centred_terms = np.nan_to_num(terms - np.nanmean(terms[:, :n_train], axis=1, keepdims=True))
    blocks = np.split(np.vstack([np.ones(columns.shape[1]), centred_terms]), [n_train], axis=1)
    return [np.ascontiguousarray(block) for block in blocks]


def _run_replication(
    replication: Replication,
    methods: Methods,
    costs: CostLoss,
    metrics: Mapping[str, Loss],
    max_iter: int,
) -> Iterator[float]:
    """Yield the test metrics of each method, then the prevalence in the training set."""
    train, test, folds = replication.to_datasets()
    train_terms, test_terms = _make_linear_terms(train, test)
    learner = ComponentwiseLearner(train_terms)
    rows = np.arange(len(test.weight))
    criteria = [loss.make_criterion(test.y, test.weight, rows) for loss in metrics.values()]
    class_weights = (~test.y / len(rows), test.y / len(rows))
    for loss, learning_rate in methods.values():
        booster, n_iter = BoostingCV(BoostingConfig(learner, train, loss, learning_rate)), max_iter
        if loss.is_pointwise:
            cv_losses = booster.cross_validate(Selection.from_folds(loss, train, folds), max_iter)
            n_iter = 1 + find_first_minimum(cv_losses[1:])
        coefficients = booster.fit_path(n_iter).compute_coefficients(n_iter)
        score = np.einsum("k,ki", coefficients, test_terms)
        thresholds = [
            logit(cost.threshold) + THRESHOLD_TOLERANCE for cost in (ZERO_ONE_LOSS, costs)
        ]
        if not loss.is_pointwise:
            targets = ScoredTargets(train.y, np.einsum("k,ki", coefficients, train_terms), None)
            thresholds = [
                find_optimal_threshold(targets, cost.threshold, allow_flagging_all=False)
                for cost in (ZERO_ONE_LOSS, costs)
            ]
        yield from compute_decision_metrics(
            costs,
            *(
                count_errors(score > threshold, *class_weights).sum(axis=1)
                for threshold in thresholds
            ),
        )
        yield from (criterion.compute_loss(score) for criterion in criteria if loss.is_pointwise)
    yield train.y.mean()


def boosting_study(
    replications: int = 500,
    seed: int = 2014,
    n_jobs: int | None = None,
    *,
    sizes: Sequence[int] = SIZES,
    scenarios: Mapping[Any, Scenario] = SCENARIOS,
    costs: CostLoss | CostRange = COSTS,
    beta: ProperLoss | None = None,
    methods: Methods | None = None,
    max_iter: int = _MAX_ITER,
    progress: bool = True,
) -> pd.DataFrame:
    """Reproduce Tables 9-12: component-wise linear boosting with six losses.

    Each loss is used both for training and for selecting the number of iterations.

    Parameters
    ----------
    replications : int, default=500
        Number of training sets to draw for each scenario and size.
    seed : int, default=2014
        Random seed. For a given seed, scenario and size, all studies draw the same data.
    n_jobs : int, optional
        Number of parallel jobs, as in joblib. It does not affect the results.
    sizes : sequence of int, default=(100, 200)
        Training set sizes.
    scenarios : mapping, default=SCENARIOS
        Maps names to objects with a method ``sample(n, rng)``. By default, the paper's two.
    costs : CostLoss or CostRange, default=COSTS
        Costs that define the decision threshold and the metric names. A range is replaced by its
        mean costs.
    beta : BetaLoss or CostRange, optional
        Loss for the label ``"beta"``. By default, ``costs`` if that is a range, and otherwise
        Beta(1, cost ratio), which is Beta(1, 10) for the paper's costs.
    methods : mapping, optional
        Maps each label to a pair ``(loss, learning_rate)``. By default, `BOOSTING_METHODS` with
        ``costs`` and ``beta`` substituted, and with learning rates that preserve the product of
        rate and ``peak_curvature``.
    max_iter : int, default=1000
        Maximum number of boosting iterations. `RankingLoss` always uses ``max_iter`` iterations.
    progress : bool, default=True
        Whether to show a progress bar.

    Returns
    -------
    DataFrame of shape (n_results, 7)
        One row per value, with the columns
        ``scenario, n, replication, fit_loss, select_loss, metric, value``.

    Examples
    --------
    >>> boosting_study(replications=2, progress=False).shape
    (312, 7)
    """
    check_count("max_iter", max_iter)
    (costs, beta), cells = validate_costs(costs, beta), []
    methods = _make_default_methods(costs, beta) if methods is None else methods
    metrics: dict[str, Loss] = {"beta_tabulated": _TabulatedBetaLoss()} if beta == BETA else {}
    metrics |= {"brier": BrierLoss(), "beta": beta}
    for label, (loss, learning_rate) in methods.items():
        check_gradient_losses(loss, None)
        check_number(f"The step size of methods[{label!r}]", learning_rate)
        metric_names = get_decision_metric_names(costs) + list(metrics if loss.is_pointwise else ())
        cells += [(label, label if loss.is_pointwise else "fixed", name) for name in metric_names]
    # A temporary last cell returns each training set's prevalence from the workers.
    cells += [(fit_label, select_label, "prevalence") for fit_label, select_label, _ in cells[-1:]]
    results = run_replications(
        partial(_run_replication, methods=methods, costs=costs, metrics=metrics, max_iter=max_iter),
        make_label_frame(cells, ["fit_loss", "select_loss", "metric"]),
        scenarios,
        sizes,
        replications,
        seed,
        n_jobs,
        progress,
    )
    is_prevalence = results["metric"] == "prevalence"
    if max_iter >= _MAX_ITER:  # with a reduced max_iter, underfitting is intentional
        by_scenario = results[is_prevalence].groupby("scenario", sort=False, dropna=False)
        _warn_if_gradient_vanishes(methods, by_scenario["value"].mean(), max_iter)
    results = results[~is_prevalence].reset_index(drop=True)
    has_paper_settings = (costs, beta, max_iter) == (COSTS, BETA, _MAX_ITER)
    altered_labels = find_altered_labels(methods, _PAPER_METHODS if has_paper_settings else {})
    return attach_study_metadata(results, "boosting", scenarios, fit_loss=altered_labels)
