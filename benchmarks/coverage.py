"""Coverage of the 95% intervals of `cbc.compare` for the true cost of the fold models.

The models are linear and the classes Gaussian, so the true cost has a closed form. The normal
interval on the same held-out costs is the baseline. Run ``python -m benchmarks.coverage [runs]``.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import RepeatedStratifiedKFold, TimeSeriesSplit

import cbc
from cbc._support.types import CVLike, Floats, Ints
from cbc.selection.folds import make_folds
from cbc.simulation import SCENARIOS, GaussianScenario


class DiagonalLDA(ClassifierMixin, BaseEstimator):
    """Diagonal linear discriminant analysis on the first ``feature_count`` columns; fast to fit."""

    def __init__(self, feature_count: int = 6) -> None:
        self.feature_count = feature_count

    def fit(self, X: Floats, y: Ints) -> DiagonalLDA:
        class_counts = np.bincount(y, minlength=2) + 0.5
        class_means = np.array([X[y == k].sum(axis=0) + X.mean(axis=0) / 2 for k in (0, 1)])
        class_means /= class_counts[:, None]
        self.slope_ = (class_means[1] - class_means[0]) / (X - class_means[y]).var(axis=0)
        self.slope_[self.feature_count :] = 0
        self.intercept_ = np.log(
            class_counts[1] / class_counts[0]
        ) - self.slope_ @ class_means.mean(axis=0)
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X: Floats) -> Floats:
        return expit(np.outer(X @ self.slope_ + self.intercept_, [-1, 1]))


class Setting(NamedTuple):
    """A simulation setting. The rows of a group share their label and 80% of their variance."""

    scenario: GaussianScenario
    sample_count: int
    prevalence: float
    cost_ratio: float
    group_size: int = 1
    cv: CVLike = 5


_WELL_SEPARATED = GaussianScenario((0,) * 6, (1.5,) * 6)
SETTINGS = {
    "scenario 1, n=100": Setting(SCENARIOS[1], 100, 0.5, 10),
    "scenario 1, n=1000": Setting(SCENARIOS[1], 1000, 0.5, 10),
    "scenario 2, n=200": Setting(SCENARIOS[2], 200, 0.5, 10),
    "equal costs": Setting(SCENARIOS[1], 200, 0.5, 1),
    "1% positive, 1:100": Setting(SCENARIOS[1], 1500, 0.01, 100),
    "2% positive, 1:500": Setting(SCENARIOS[1], 1000, 0.02, 500),
    "misses seldom seen": Setting(_WELL_SEPARATED, 1000, 0.02, 100),
    "60 groups of 10": Setting(SCENARIOS[1], 600, 0.2, 10, group_size=10),
    "3 repeats": Setting(
        SCENARIOS[1], 400, 0.1, 10, cv=RepeatedStratifiedKFold(n_repeats=3, random_state=0)
    ),
    "time order": Setting(SCENARIOS[1], 600, 0.1, 10, cv=TimeSeriesSplit()),
}


def _run_replication(
    setting: Setting, rng: np.random.Generator
) -> list[tuple[str, bool, bool, float]]:
    scenario, sample_count, prevalence, cost_ratio, group_size, cv = setting
    means = np.array([scenario.negative_mean, scenario.positive_mean])
    standard_deviations = np.array([scenario.negative_sd, scenario.positive_sd])
    cluster_id = np.arange(sample_count) // group_size
    y = (rng.random(sample_count // group_size) < prevalence).astype(int)[cluster_id]
    group_noise = 0.8**0.5 * rng.normal(size=(sample_count // group_size, 6))[
        cluster_id
    ] + 0.2**0.5 * rng.normal(size=(sample_count, 6))
    X, groups = (
        means[y] + standard_deviations[y, None] * group_noise,
        cluster_id if group_size > 1 else None,
    )
    costs = cbc.CostLoss(false_positive=1, false_negative=cost_ratio)
    folds, *_ = make_folds(cv, X, None, y == 1, groups, 0)
    models = {"all": DiagonalLDA(), "two": DiagonalLDA(2)}
    result = cbc.compare(models, X, y, costs=costs, groups=groups, cv=folds)

    test_counts = np.bincount(np.concatenate([test for _, test in folds]), minlength=sample_count)
    true_costs, observed_costs = (
        np.zeros(3),
        np.zeros((3, sample_count)),
    )  # the two models, then the trivial rule
    for train, test in folds:
        for k, model in enumerate([*models.values(), None]):
            if model is None:
                y_pred = y[train].mean() > costs.threshold + 1e-12
                positive_rates = np.full(2, float(y_pred))
            else:
                y_pred = model.fit(X[train], y[train]).predict_proba(X[test])[:, 1] > 1 / (
                    1 + cost_ratio
                )
                margin = means @ model.slope_ + model.intercept_ - logit(costs.threshold)
                positive_rates = ndtr(margin / (standard_deviations * np.linalg.norm(model.slope_)))
            cost = (1 - prevalence) * positive_rates[0] + prevalence * cost_ratio * (
                1 - positive_rates[1]
            )
            true_costs[k] += cost * np.sum(1 / test_counts[test]) / np.count_nonzero(test_counts)
            observed_costs[k, test] += (
                (y_pred != y[test]) * np.where(y[test], cost_ratio, 1) / test_counts[test]
            )

    records = []
    for quantity_name, (first_index, second_index), (low, high) in (
        ("saving", (2, 0), result.table.loc["all", ["saving_low", "saving_high"]]),
        ("difference", (0, 1), result.differences.iloc[0][["low", "high"]]),
    ):
        true_difference, cluster_differences = (
            true_costs[first_index] - true_costs[second_index],
            (observed_costs[first_index] - observed_costs[second_index])[test_counts > 0].reshape(
                -1, group_size
            ),
        )
        half_width = (
            1.96 * cluster_differences.mean(axis=1).std(ddof=1) / len(cluster_differences) ** 0.5
        )
        is_normal_covered = abs(cluster_differences.mean() - true_difference) <= half_width
        records.append(
            (
                quantity_name,
                low <= true_difference <= high,
                is_normal_covered,
                (high - low) / (2 * half_width or np.nan),
            )
        )
    return records


def measure_coverage(setting: Setting, runs: int, seed: int = 0) -> pd.DataFrame:
    """Return the coverage of cbc's and of the normal intervals, and their median width ratio."""
    rng = np.random.default_rng(seed)
    records = [record for _ in range(runs) for record in _run_replication(setting, rng)]
    table = pd.DataFrame(records, columns=["interval", "cbc", "normal", "width"])
    return table.groupby("interval").agg({"cbc": "mean", "normal": "mean", "width": "median"})


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    results = {
        setting_name: measure_coverage(setting, runs) for setting_name, setting in SETTINGS.items()
    }
    print(pd.concat(results).unstack().swaplevel(axis=1).sort_index(axis=1).round(3).to_string())
    print(f"Monte Carlo standard error at 95%: {(0.95 * 0.05 / runs) ** 0.5:.3f}")
