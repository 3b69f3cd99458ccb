"""`compare` with uncertain costs: range costs, EVPI, verdict and plots."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit

import cbc
from benchmarks import range_coverage
from tests.examples import COST_RANGES, draw_costs

SCENARIO = cbc.simulation.GaussianScenario((0, 0), (1, 1), prevalence=0.15)
X, y = SCENARIO.sample(20_000, 0)
RISK = SCENARIO.posterior(X)
FORECASTS = {"true": RISK, "crude": SCENARIO.posterior(X * [1, 0]).round(2)}
WEIGHT = np.random.default_rng(0).lognormal(size=len(y))
COSTS = cbc.CostRange(**COST_RANGES["fourfold"])


def run_compare(costs=COSTS, forecasts=FORECASTS, **params):
    return cbc.compare(forecasts, None, y, costs=costs, **params)


def compute_average_cost(p, threshold, false_positive_cost, false_negative_cost, weight):
    """Return the cost per case of flagging ``p > threshold``, averaged over the cost draws."""
    sort_order = np.argsort(p)
    unflagged_count = np.searchsorted(p[sort_order], threshold, side="right")
    false_negatives, true_negatives = (
        np.append(0, np.cumsum((weight * k)[sort_order])) for k in (y, 1 - y)
    )
    total_cost = (
        false_positive_cost * (true_negatives[-1] - true_negatives[unflagged_count])
        + false_negative_cost * false_negatives[unflagged_count]
    )
    return total_cost.mean() / weight.sum()


@pytest.mark.parametrize("weight", [np.ones(len(y)), WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize("ranges", COST_RANGES.values(), ids=COST_RANGES)
def test_costs_equal_brute_force_average_over_drawn_costs(ranges, weight):
    costs, (false_positive_cost, false_negative_cost) = cbc.CostRange(**ranges), draw_costs(ranges)
    # Half of these cases lie within the narrowest range, where interpolation would fail.
    jitter = np.random.default_rng(1).normal(size=len(y)) * 3e-4
    forecasts = FORECASTS | {
        "tied": np.where(X[:, 0] > 0, expit(logit(costs.threshold) + jitter), 0)
    }
    result = run_compare(costs, forecasts, sample_weight=weight)
    forecasts["trivial rule"] = np.full(len(y), np.average(y, weights=weight))
    fixed_threshold_costs, known_threshold_costs = (
        np.array(
            [
                compute_average_cost(p, threshold, false_positive_cost, false_negative_cost, weight)
                for p in forecasts.values()
            ]
        )
        for threshold in (
            costs.threshold,
            false_positive_cost / (false_positive_cost + false_negative_cost),
        )
    )
    assert_allclose(
        result.table[["cost", "range_cost"]].T,
        [fixed_threshold_costs, known_threshold_costs],
        rtol=3e-3,
    )
    assert_allclose(
        result.table["evpi"], result.table["cost"] - result.table["range_cost"], atol=1e-9
    )
    assert_allclose(
        result.table["range_saving"],
        known_threshold_costs[-1] - known_threshold_costs,
        rtol=3e-3,
        atol=3e-3 * known_threshold_costs[-1],
    )
    difference = result.range_differences.loc["true", "crude"]["difference"]
    assert difference == pytest.approx(
        known_threshold_costs[0] - known_threshold_costs[1], abs=3e-3 * known_threshold_costs[0]
    )


def test_exact_costs_have_no_value_of_information():
    result = run_compare(cbc.CostRange(false_positive=30, false_negative=(300, 300)))
    assert result.table["range_cost"].equals(result.table["cost"])
    assert result.range_differences.equals(result.differences)
    assert not result.table.filter(like="evpi").any(axis=None)


def test_beta_loss_cost_is_in_false_positive_units():
    c = stats.beta.ppf((np.arange(200_000) + 0.5) / 200_000, 4, 30)  # with a + 1
    expected = compute_average_cost(RISK, c, 1, (1 - c) / c, np.ones(len(y)))
    assert run_compare(cbc.BetaLoss(3, 30)).table.loc["true", "range_cost"] == pytest.approx(
        expected, 1e-4
    )


@dataclass(frozen=True)
class TwoScenarios(cbc.ProperLoss):
    """A false positive costs 10, and a false negative 40 or 190 with equal probability."""

    has_gradient = False

    def if_negative(self, score):
        return 5.0 * (score > logit(0.2)) + 5.0 * (score > logit(0.05))

    def if_positive(self, score):
        return 20.0 * (score <= logit(0.2)) + 95.0 * (score <= logit(0.05))


def test_custom_discrete_distribution_keeps_cost_unit():
    result, false_negative_cost = run_compare(TwoScenarios()), np.array([40, 190])
    for forecast_name, p in FORECASTS.items():
        expected = [
            compute_average_cost(p, t, 10, false_negative_cost, np.ones(len(y)))
            for t in (0.08, 10 / (10 + false_negative_cost))
        ]
        assert_allclose(result.table.loc[forecast_name, ["cost", "range_cost"]], expected)
    assert "own unit; the risk threshold is 5% to 20%" in result.verdict


def test_large_sample_intervals_are_normal_at_adjusted_alpha():
    result, z = run_compare(forecasts={"true": RISK}), stats.norm.isf(np.array([0.02, 0.0025]) / 2)
    forecast_costs, trivial_costs = (np.choose(y, COSTS.partial(p)) for p in (RISK, y.mean()))
    fixed = np.choose(y, COSTS.partial(1.0 * (COSTS.threshold < RISK)))
    row = result.table.loc["true"]
    for name, values, quantile in zip(
        ("range_saving", "evpi"), (trivial_costs - forecast_costs, fixed - forecast_costs), z
    ):
        interval_width = row[f"{name}_high"] - row[f"{name}_low"]
        assert interval_width == pytest.approx(2 * quantile * stats.sem(values), rel=0.06)


@pytest.mark.parametrize("name", ["1% positive", "2% positive, weights and groups"])
def test_intervals_cover_simultaneously(name):
    coverage = range_coverage.measure_coverage(range_coverage.SETTINGS[name], 300, 10**6)
    assert coverage.min() >= 0.93


@pytest.mark.parametrize("costs", range_coverage.COSTS.values(), ids=range_coverage.COSTS)
@pytest.mark.parametrize(("model_count", "separation"), [(2, 1), (5, 0), (20, 0)])
def test_verdict_controls_false_winner_rate(model_count, separation, costs):
    assert range_coverage.measure_false_winners(model_count, separation, costs, 100) <= 0.05


@pytest.mark.parametrize(
    ("costs", "low_risk_pattern", "high_risk_pattern"),
    [
        (COSTS, "a miss costs (261|345) to 600", "a miss costs 150 to (261|345)"),
        (
            cbc.CostRange(false_positive=(15, 60), false_negative=300),
            "a false alarm costs 15 to (26.1|34.5)",
            "a false alarm costs (26.1|34.5) to 60",
        ),
        (
            cbc.BetaLoss.from_cost_ratio(5, 20),
            "a miss costs (8.71|11.5) to 20 false alarms",
            "a miss costs 5 to (8.71|11.5) false alarms",
        ),
        (
            cbc.BetaLoss.from_thresholds(0.05, 0.17),
            "the risk threshold is 5% to (8.31|10.6)%",
            "the risk threshold is (8.31|10.6)% to 17%",
        ),
    ],
)
def test_verdict_reports_crossing_in_input_units(costs, low_risk_pattern, high_risk_pattern):
    """Each forecast is exact on one side of the cost ratio 10, and constant on the other.

    The middle segment contains that ratio, so either forecast may win it.
    """
    forecasts = {"A": np.minimum(RISK, 1 / 11), "B": np.maximum(RISK, 1 / 11)}
    verdict = run_compare(costs, forecasts).verdict
    assert re.search(f"A beats B on average where {low_risk_pattern}", verdict)
    assert re.search(f"B beats A on average where {high_risk_pattern}", verdict)
    assert ("a miss" in verdict) == ("threshold is" not in low_risk_pattern)


def test_verdict_states_large_amounts_without_exponent():
    verdict = run_compare(cbc.CostRange(false_positive=3e5, false_negative=(1.5e6, 6e6))).verdict
    assert "a false alarm at 300,000 and a miss at 1,500,000 to 6,000,000" in verdict
    assert "e+" not in verdict


def test_verdict_reports_evpi_of_lowest_cost_model():
    costs = cbc.CostRange(false_positive=1, false_negative=(1, 100))
    result = run_compare(
        costs, {"biased": expit(logit(RISK) - 1), "blunt": 1.0 * (costs.threshold < RISK)}
    )
    assert result.table[["cost", "range_cost"]].idxmin().tolist() == ["blunt", "biased"]
    assert "With blunt, knowing the costs is worth 0 per case" in result.verdict


def test_extreme_costs_keep_finite_results_and_threshold_below_100_percent():
    assert np.isfinite(run_compare(cbc.BetaLoss(1, 0.05)).table).all(axis=None)
    verdict = run_compare(cbc.CostRange(false_positive=(2000, 4000), false_negative=1)).verdict
    assert "now, at 99.965%" in verdict


def test_identical_forecasts_have_zero_differences():
    result = run_compare(forecasts={"a": RISK, "b": RISK.copy()})
    assert not result.range_differences.any(axis=None)
    assert not result.at([0.1, 0.3], against="a").filter(like="difference").any(axis=None)


@pytest.mark.parametrize("name", ["fourfold", "false positive"])
def test_saving_plot_shows_saving_at_each_ratio(name):
    ax = run_compare(cbc.CostRange(**COST_RANGES[name])).plot(Figure().subplots(), kind="saving")
    for ratio, saving in ax.lines[0].get_xydata()[::11]:
        false_positive_cost = 30 if name == "fourfold" else 200 / ratio
        exact_costs = cbc.CostLoss(
            false_positive=false_positive_cost, false_negative=false_positive_cost * ratio
        )
        assert saving == pytest.approx(
            exact_costs(y, np.full(len(y), y.mean())) - exact_costs(y, RISK)
        )
    assert len(ax.collections) == len(FORECASTS)


def test_saving_plot_rejects_case_costs():
    with pytest.raises(ValueError, match="all cases share"):
        run_compare(cbc.CaseCosts(false_positive=1, false_negative=WEIGHT)).plot(kind="saving")


def test_calibration_plot_zooms_and_has_band_and_histogram():
    ax = run_compare(forecasts={"true": RISK}).plot(Figure().subplots(), kind="calibration")
    assert_allclose(ax.get_xlim(), [0, 1 / 3])
    band = pd.DataFrame(ax.collections[0].get_paths()[0].vertices).groupby(0)[1].agg(["min", "max"])
    for k, bounds in enumerate(band.to_numpy()):
        labels = y[np.floor(RISK * 24) == k]
        assert_allclose(
            bounds, stats.binomtest(labels.sum(), len(labels)).proportion_ci(), atol=1e-3
        )
    heights, edges, _ = ax.patches[0].get_data()
    counts, _ = np.histogram(RISK, edges)
    assert_allclose(heights / heights.sum(), counts / counts.sum())
