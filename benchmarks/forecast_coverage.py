"""Coverage of the intervals for precomputed forecasts, including instance-dependent costs.

The true values are estimated from four million independent cases.
Run ``python -m benchmarks.forecast_coverage [runs]``.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator
from scipy.special import expit, logit

import cbc
from cbc._support.types import Bools, Floats, Ints

type Sample = tuple[dict[str, Floats], Bools, Ints, Floats]


class Setting(NamedTuple):
    """A simulation setting in which a false positive costs 1.

    The false-negative cost has mean ``cost_ratio``, and its logarithm has the standard deviation
    ``log_cost_spread``.
    """

    sample_count: int
    prevalence: float
    cost_ratio: float
    log_cost_spread: float
    group_size: int = 1
    weighted: bool = False


SETTINGS = {
    "200 cases": Setting(200, 0.3, 5, 0.5),
    "2,000 cases": Setting(2000, 0.1, 10, 1),
    "1% positive": Setting(1500, 0.01, 100, 1),
    "heavy-tailed costs": Setting(2000, 0.1, 10, 2),
    "1% positive, heavy-tailed costs": Setting(3000, 0.01, 100, 2),
    "100 groups of 5": Setting(500, 0.2, 5, 1, group_size=5),
    "uneven weights": Setting(1000, 0.1, 10, 1, weighted=True),
}


def draw_sample(setting: Setting, sample_count: int, rng: np.random.Generator) -> Sample:
    """Return a calibrated and a noisier forecast, labels, groups and false-negative costs."""
    cluster_id = np.arange(sample_count) // setting.group_size
    y = (rng.random(sample_count) < setting.prevalence)[cluster_id]
    feature = (
        1.5 * y
        + 0.8**0.5 * rng.normal(size=sample_count)[cluster_id]
        + 0.2**0.5 * rng.normal(size=sample_count)
    )
    log_odds = logit(setting.prevalence) + 1.5 * feature - 1.125
    forecasts = {"new": expit(log_odds), "old": expit(log_odds + rng.normal(size=sample_count))}
    false_negative_cost = setting.cost_ratio * rng.lognormal(
        -(setting.log_cost_spread**2) / 2, setting.log_cost_spread, sample_count
    )
    return forecasts, y, cluster_id, false_negative_cost


def _compute_true_values(threshold: float, prevalence: float, population: Sample) -> pd.Series:
    forecasts, y, _, false_negative_cost = population
    new_decisions, old_decisions = (
        forecasts[forecast_name] > threshold for forecast_name in ("new", "old")
    )
    case_benefits = np.where(y, 1, -threshold / (1 - threshold))
    new_cost, old_cost, trivial_cost = (
        np.where(
            y,
            false_negative_cost * (p * (1 + false_negative_cost) <= 1),
            p * (1 + false_negative_cost) > 1,
        ).mean()
        for p in (forecasts["new"], forecasts["old"], np.asarray(prevalence))
    )
    true_values = {
        "saving": trivial_cost - new_cost,
        "cost difference": new_cost - old_cost,
        "net_benefit": np.mean(new_decisions * case_benefits),
        "difference": np.mean((1 * new_decisions - old_decisions) * case_benefits),
        "sensitivity": new_decisions[y].mean(),
        "specificity": 1 - new_decisions[~y].mean(),
        "ppv": y[new_decisions].mean(),
    }
    return pd.Series(true_values)


def measure_coverage(
    setting: Setting, runs: int, seed: int = 0, cases: int = 4_000_000
) -> pd.Series:
    """Return the proportion of `runs` in which each interval contains the true value."""
    rng, threshold = np.random.default_rng(seed), 1 / (1 + setting.cost_ratio)
    population = draw_sample(setting, cases, rng)
    true_values = _compute_true_values(threshold, setting.prevalence, population)
    # The trivial rule depends on each sample's prevalence, so its true cost is interpolated.
    prevalence_grid = setting.prevalence * np.geomspace(0.1, 4, 12)
    savings = [
        _compute_true_values(threshold, min(p, 1), population)["saving"] for p in prevalence_grid
    ]
    interpolate_saving = PchipInterpolator(np.log(prevalence_grid), savings)
    coverage_flags = []
    for _ in range(runs):
        forecasts, y, cluster_id, false_negative_cost = draw_sample(
            setting, setting.sample_count, rng
        )
        weight = rng.lognormal(size=setting.sample_count) if setting.weighted else None
        costs = cbc.CaseCosts(false_positive=1, false_negative=false_negative_cost)
        result = cbc.compare(
            forecasts, None, y, costs=costs, groups=cluster_id, sample_weight=weight
        )
        row = result.at(threshold, against="old").loc["new"].iloc[0]
        row = pd.concat([row, result.table.loc["new", ["saving_low", "saving_high"]]])
        row["cost difference_low"], row["cost difference_high"] = result.differences.loc[
            ("new", "old"), ["low", "high"]
        ]
        true_values["saving"] = interpolate_saving(np.log(np.average(y, weights=weight))).item()
        coverage_flags.append(
            {
                name: row[f"{name}_low"] <= true_value <= row[f"{name}_high"]
                for name, true_value in true_values.items()
            }
        )
    return pd.DataFrame(coverage_flags).mean()


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    table = pd.DataFrame(
        {
            setting_name: measure_coverage(setting, runs)
            for setting_name, setting in SETTINGS.items()
        }
    ).T
    table.to_csv(Path(__file__).parent / "results" / "forecast_coverage.csv", index_label="setting")
    print(table.round(3).to_string())
    print(f"Monte Carlo standard error at 95%: {(0.95 * 0.05 / runs) ** 0.5:.3f}")
