"""Fill the kernel cache in parallel processes: ``python -m cbc.precompile``.

Each task calls the public API on a small dataset, which compiles the kernels that the call uses.
"""

import logging
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import joblib
from sklearn.base import BaseEstimator, clone

import cbc
from cbc.simulation import SCENARIOS, boosting_study, cart_study


def fit_classifier(model: BaseEstimator, **parameters: object) -> None:
    """Fit a clone of ``model`` with ``parameters`` on a small dataset, and predict."""
    X, y = SCENARIOS[1].sample(200, 0)
    clone(model).set_params(**parameters).fit(X, y).predict(X)


def compute_metrics() -> None:
    """Call `compare`, and evaluate the losses that have dedicated kernels."""
    y, p = [0, 1, 0, 1], [0.2, 0.4, 0.6, 0.8]
    costs = cbc.CostLoss(false_positive=1, false_negative=2)
    cbc.compare({"forecast": p}, None, y, costs=costs, groups=[0, 0, 1, 2]).at(0.5)
    for loss in (costs, cbc.BrierLoss()):
        loss(y, p)
        loss(y, p, sample_weight=p)


_fit_boosting = partial(fit_classifier, cbc.BoostingClassifier(max_iter=5))
# Slowest first. Boosting compiles once for each kind of base learner, gradient and criterion.
_TASKS: list[Callable[[], object]] = [
    partial(_fit_boosting, base_learner="tree"),
    partial(_fit_boosting, base_learner="spline"),
    partial(_fit_boosting, base_learner="linear", learning_rate=1, select_loss=cbc.RankingLoss()),
    partial(_fit_boosting, base_learner="linear", learning_rate=1),
    partial(_fit_boosting, base_learner="linear", fit_loss=cbc.RankingLoss()),
    partial(cart_study, 1, progress=False),
    partial(boosting_study, 1, max_iter=5, progress=False),
    partial(fit_classifier, cbc.LinearClassifier()),
    partial(fit_classifier, cbc.LinearClassifier(fit_loss=cbc.RankingLoss(), cv=None)),
    partial(fit_classifier, cbc.TreeClassifier()),
    compute_metrics,
]


def _suppress_worker_warnings() -> None:
    logging.getLogger("cbc").setLevel(logging.ERROR)  # suppresses the cache-miss warning
    warnings.simplefilter("ignore")  # five iterations do not converge


def compile_kernels() -> None:
    """Run every task in a process pool. Cached kernels are loaded, not recompiled."""
    worker_count = min(joblib.cpu_count(), len(_TASKS))
    with ProcessPoolExecutor(worker_count, initializer=_suppress_worker_warnings) as pool:
        for future in [pool.submit(task) for task in _TASKS]:
            future.result()


if __name__ == "__main__":
    compile_kernels()
