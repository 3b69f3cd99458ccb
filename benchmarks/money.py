"""Savings of cbc and empulse on four public datasets with instance-dependent costs.

    python -m benchmarks.money

The datasets and their costs are distributed with empulse. The cost of a correct decision is
subtracted from the cost of the corresponding error, which changes no decision and no saving. All
models use the same five folds.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm import tqdm

import cbc
from benchmarks.common import FOLDS, RESULTS_DIRECTORY
from benchmarks.isolated import call_isolated
from benchmarks.out_of_fold import Labels
from cbc._support.types import Floats


def _compute_churn_costs(costs: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    return costs["fp_cost"] - costs["tn_cost"], costs["fn_cost"] - costs["tp_cost"]


def _compute_loan_costs(costs: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    return costs["fp_cost"], 0.75 * costs["cl"]  # a default loses 75% of the credit line


def _compute_deposit_costs(costs: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    interest_income = 0.25 * 0.02463333 * costs["balance"]  # interest on 25% of the balance
    return np.ones(len(interest_income)), np.maximum(interest_income, 1) - 1  # a call costs 1


DATASETS = {
    "TV churn": ("churn_tv_subscriptions", _compute_churn_costs),
    "PAKDD credit": ("credit_scoring_pakdd", _compute_loan_costs),
    "VUB credit": ("vub_credit_scoring", _compute_loan_costs),
    "Bank upsell": ("upsell_bank_telemarketing", _compute_deposit_costs),
}
# Maps the training X, y and costs and the test X and costs to predictions. Costs have shape
# (2, n_samples): the false-positive costs, then the false-negative costs.
Predictor = Callable[[pd.DataFrame, Labels, Floats, pd.DataFrame, Floats], ArrayLike]


def _to_case_costs(costs: Floats) -> cbc.CaseCosts:
    return cbc.CaseCosts(false_positive=costs[0], false_negative=costs[1])


def _make_cbc_predictor(estimator_class: type) -> Predictor:
    return lambda X, y, _, X_test, test_costs: (
        estimator_class().fit(X, y).predict(X_test, costs=_to_case_costs(test_costs))
    )


def _predict_with_mean_costs(
    X: pd.DataFrame, y: Labels, costs: Floats, X_test: pd.DataFrame, test_costs: Floats
) -> ArrayLike:
    mean_costs = cbc.CostLoss(false_positive=costs[0].mean(), false_negative=costs[1].mean())
    return cbc.BoostingClassifier(costs=mean_costs).fit(X, y).predict(X_test)


MODELS: dict[str, Predictor] = {
    "trivial rule": lambda X, y, _, X_test, test_costs: (
        y.mean() > _to_case_costs(test_costs).threshold
    ),
    "cbc boosting": _make_cbc_predictor(cbc.BoostingClassifier),
    "cbc linear": _make_cbc_predictor(cbc.LinearClassifier),
    "cbc boosting, one threshold": _predict_with_mean_costs,
    **{
        f"empulse {model_name}": partial(call_isolated, "money:predict_decisions", model_name)
        for model_name in ("boosting", "logit", "tree", "forest", "threshold")
    },
}


def measure_savings(dataset_name: str) -> pd.DataFrame:
    """Return each model's saving per case and its paired cost difference from cbc boosting."""
    loader_name, compute_costs = DATASETS[dataset_name]
    X, y, instance_costs = call_isolated("data:load_dataset", loader_name)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    costs = np.array(compute_costs(instance_costs))
    decisions = {model_name: np.zeros(len(y)) for model_name in MODELS}
    for train, test in tqdm(list(FOLDS.split(X, y)), desc=dataset_name):
        for model_name, predict in MODELS.items():
            arguments = (X.iloc[train], y[train], costs[:, train], X.iloc[test], costs[:, test])
            decisions[model_name][test] = predict(*arguments)
    row_costs = pd.DataFrame(
        {
            model_name: (y_pred != y) * np.choose(y, costs)
            for model_name, y_pred in decisions.items()
        }
    )
    cost_differences = row_costs.sub(row_costs["cbc boosting"], axis=0)
    saving = row_costs["trivial rule"].mean() - row_costs.mean()
    return pd.DataFrame(
        {
            "cost": row_costs.mean(),
            "saving": saving,
            "gap": cost_differences.mean(),
            "se": cost_differences.sem(),
        }
    )


if __name__ == "__main__":
    results = pd.concat(
        {dataset_name: measure_savings(dataset_name) for dataset_name in DATASETS},
        names=["table", "model"],
    )
    results.to_csv(RESULTS_DIRECTORY / "money.csv", float_format="%.6g")
    print(results.to_string(float_format="{:.4g}".format))
