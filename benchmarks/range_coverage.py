"""Coverage of the intervals of `cbc.compare` for a cost range, and the verdict's type I error rate.

A type I error is a verdict that names a winner among forecasts with equal expected cost.
Run ``python -m benchmarks.range_coverage [runs]``.
"""

import re
import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import cbc
from benchmarks.common import RESULTS_DIRECTORY
from benchmarks.forecast_coverage import Setting, draw_sample

# Here the cost range extends from ``cost_ratio`` by the factor ``exp(log_cost_spread)`` each way.
SETTINGS = {
    "200 cases": Setting(200, 0.3, 5, 0.7),
    "2,000 cases": Setting(2000, 0.1, 10, 0.7),
    "nearly exact": Setting(1000, 0.1, 10, 0.02),
    "thousandfold range": Setting(2000, 0.1, 10, 3.45),
    "1% positive": Setting(1500, 0.01, 100, 0.7),
    "1% positive, thousandfold range": Setting(1500, 0.01, 30, 3.45),
    "100 groups of 5": Setting(500, 0.2, 5, 0.7, group_size=5),
    "uneven weights": Setting(1000, 0.1, 10, 0.7, weighted=True),
    "2% positive, weights and groups": Setting(3000, 0.02, 50, 1.2, 5, weighted=True),
}


def measure_coverage(setting: Setting, runs: int, case_count: int = 4_000_000) -> pd.Series:
    """Return the coverage of each interval, and the simultaneous coverage of all of them."""
    rng, spread_factor = np.random.default_rng(0), np.exp(setting.log_cost_spread)
    cost_bounds = (setting.cost_ratio / spread_factor, setting.cost_ratio * spread_factor)
    costs = cbc.CostRange(false_positive=1, false_negative=cost_bounds)
    losses = cbc.CostLoss(false_positive=1, false_negative=costs.mean_costs[1]), costs
    forecasts, y, *_ = draw_sample(setting, case_count, rng)
    new_costs, old_costs = (np.array([loss(y, p) for loss in losses]) for p in forecasts.values())
    priors, records = [1 - setting.prevalence, setting.prevalence], []
    for _ in range(runs):
        forecasts, y, cluster_id, _ = draw_sample(setting, setting.sample_count, rng)
        weight = rng.lognormal(size=setting.sample_count) if setting.weighted else None
        result = cbc.compare(
            forecasts, None, y, costs=costs, groups=cluster_id, sample_weight=weight
        )
        prevalence = np.average(y, weights=weight)
        trivial_costs = np.array([np.dot(priors, loss.partial(prevalence)) for loss in losses])
        true_values = dict(zip(("saving", "range_saving"), trivial_costs - new_costs)) | {
            "evpi": new_costs[0] - new_costs[1]
        }
        row = result.table.loc["new"]
        record = {
            column: row[f"{column}_low"] <= value <= row[f"{column}_high"]
            for column, value in true_values.items()
        }
        for attribute_name, value in zip(
            ("differences", "range_differences"), new_costs - old_costs
        ):
            _, low, high = getattr(result, attribute_name).iloc[0]
            record[attribute_name] = low <= value <= high
        records.append(record | {"all": all(record.values())})
    return pd.DataFrame(records).mean()


def measure_false_winners(
    model_count: int, separation: float, costs: cbc.ProperLoss, runs: int
) -> float:
    """Return the proportion of verdicts that name a winner among equivalent forecasts.

    Each of the `model_count` forecasts is based on the labels of 2,000 cases plus independent
    noise. At ``separation=0`` all forecasts are uninformative.
    """
    rng, winner_count = np.random.default_rng(0), 0
    loser_pattern = r"\d" if separation else ""  # at 0, beating the trivial rule is also an error
    for _ in range(runs):
        y = rng.random(2000) < 0.2
        scores = separation * (y - 0.5) + rng.normal(size=(model_count, len(y)))
        forecasts = dict(enumerate(expit(logit(0.2) + scores)))
        verdict = cbc.compare(forecasts, None, y, costs=costs).verdict
        winner_count += bool(re.search(f"beats {loser_pattern}", verdict))
    return winner_count / runs


COSTS = {
    "exact": cbc.CostLoss(false_positive=1, false_negative=4),
    "range": cbc.CostRange(false_positive=1, false_negative=(2, 7)),
}


def main(runs: int) -> None:
    coverage = pd.DataFrame(
        {
            setting_name: measure_coverage(setting, runs)
            for setting_name, setting in SETTINGS.items()
        }
    ).T
    coverage.to_csv(RESULTS_DIRECTORY / "range_coverage.csv", index_label="setting")
    rows = [
        (
            costs_name,
            separation,
            model_count,
            measure_false_winners(model_count, separation, COSTS[costs_name], runs),
        )
        for costs_name, separation, model_count in product(COSTS, (0, 1), (2, 5, 20))
    ]
    false_winner_rates = pd.DataFrame(
        rows, columns=["costs", "separation", "models", "false_winners"]
    )
    false_winner_rates.to_csv(RESULTS_DIRECTORY / "false_winners.csv", index=False)
    print(coverage.to_string(), false_winner_rates.to_string(index=False), sep="\n\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
