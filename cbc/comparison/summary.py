"""Construction of a `Comparison`'s tables and verdict from held-out probabilities."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import logit

from cbc._support.rounding import exceeds_threshold, round_to_rational
from cbc._support.types import Floats, Label
from cbc.classifier.case_costs import CaseCosts, compute_thresholds
from cbc.comparison import verdict
from cbc.comparison.contrasts import CostEstimates, estimate_fixed_costs, estimate_range_costs
from cbc.comparison.held_out import TRIVIAL_RULE, HeldOutSet
from cbc.comparison.intervals import ZERO_INTERVAL, Interval
from cbc.comparison.result import Comparison
from cbc.losses import BetaLoss, CostLoss, ProperLoss
from cbc.losses.interpolation import compute_sample_losses
from cbc.losses.metrics import auc, h_measure


def build_comparison(
    probabilities: dict[Label, Floats],
    predictions: pd.DataFrame,
    held_out: HeldOutSet,
    costs: ProperLoss | CaseCosts,
    preamble: list[str],
    notes: list[str],
) -> Comparison:
    """Evaluate each model's held-out ``probabilities``, whose last entry is the trivial rule's.

    The verdict has the lines of ``preamble`` before its results, and the ``notes`` after them.
    """
    y, sample_weight, model_names = (
        held_out.is_positive,
        held_out.sample_weight,
        list(probabilities)[:-1],
    )
    fp_costs, fn_costs = held_out.false_positive_cost, held_out.false_negative_cost
    thresholds = compute_thresholds(fp_costs, fn_costs)
    has_case_thresholds = bool(np.ptp(thresholds))
    stated_range = None if isinstance(costs, CostLoss | CaseCosts) else costs
    fp_cost, fn_cost = _compute_median_cost(fp_costs), _compute_median_cost(fn_costs)
    ratio = fn_cost / fp_cost
    cost_range = stated_range or BetaLoss.from_cost_ratio(ratio / 2, ratio * 2)
    max_thresholds, min_thresholds = (
        compute_thresholds(fp_costs, factor * fn_costs)
        for factor in (
            np.divide(cost_range.cost_ratio_interval(), ratio) if stated_range else (0.5, 2)
        )
    )
    decisions = {name: exceeds_threshold(p, thresholds) for name, p in probabilities.items()}
    losses = {
        name: compute_sample_losses(cost_range, y, logit(p)) for name, p in probabilities.items()
    }
    identical_pairs = [
        (first, second)
        for first, second in combinations(model_names, 2)
        if np.array_equal(probabilities[first], probabilities[second])
    ]

    fixed_estimates, fixed_costs, is_saving_detectable = estimate_fixed_costs(
        held_out, decisions, identical_pairs, is_range=stated_range is not None
    )
    rule_name = verdict.format_trivial_rule(
        decisions[TRIVIAL_RULE], has_case_thresholds=has_case_thresholds
    )
    result_lines = verdict.format_costs(fixed_estimates, rule_name)
    known_estimates, evpi = fixed_estimates, dict.fromkeys(probabilities, ZERO_INTERVAL)
    if stated_range:
        mean_fp_cost, _ = stated_range.mean_costs
        range_estimates = estimate_range_costs(
            held_out,
            stated_range,
            fp_cost / mean_fp_cost,
            losses,
            fixed_costs,
            probabilities[TRIVIAL_RULE],
            identical_pairs,
        )
        known_estimates, evpi = range_estimates.known_costs, range_estimates.evpi
        result_lines = verdict.format_range(
            result_lines, fixed_estimates, range_estimates, stated_range
        )

    rows = {
        name: {
            "cost": fixed_estimates.costs[name],
            **_to_interval_columns("saving", fixed_estimates.get_saving(name)),
            "beta_loss": held_out.compute_mean(losses[name]) / sum(cost_range.mean_costs),
            "h_measure": h_measure(y, p, cost_range, sample_weight) if name in model_names else 0.0,
            "auc": auc(y, p, sample_weight) if name in model_names else 0.5,
            "threshold": np.nan if has_case_thresholds else round_to_rational(thresholds[0]),
            "flagged": held_out.compute_mean(decisions[name]),
            "changes": held_out.compute_mean(
                exceeds_threshold(p, min_thresholds) != exceeds_threshold(p, max_thresholds)
            ),
            "range_cost": known_estimates.costs[name],
            **_to_interval_columns("range_saving", known_estimates.get_saving(name)),
            **_to_interval_columns("evpi", evpi[name]),
        }
        for name, p in probabilities.items()
    }
    table = pd.DataFrame(
        rows.values(), index=pd.Index(list(rows), name="model", tupleize_cols=False)
    )
    del rows[TRIVIAL_RULE]
    if any(row["saving_low"] <= 0 <= row["saving_high"] for row in rows.values()):
        result_lines += verdict.format_power_warning(held_out, ratio >= 1, is_saving_detectable)
    result_lines += verdict.format_leakage_warnings(rows)
    lines = [
        *preamble,
        *result_lines,
        *notes,
        verdict.format_units(held_out, stated_range, len(model_names)),
    ]
    stated_costs = stated_range or CostLoss(false_positive=fp_cost, false_negative=fn_cost)
    return Comparison(
        table,
        _tabulate_differences(fixed_estimates),
        _tabulate_differences(known_estimates),
        "\n".join(lines),
        predictions,
        cost_range,
        probabilities,
        held_out,
        None if has_case_thresholds else stated_costs,
    )


def _to_interval_columns(column: str, interval: Interval) -> dict[str, float]:
    return dict(zip((column, f"{column}_low", f"{column}_high"), interval))


def _tabulate_differences(estimates: CostEstimates) -> pd.DataFrame:
    """Return the cost difference of each pair of models, excluding the trivial rule."""
    pairs = [pair for pair in estimates.differences if TRIVIAL_RULE not in pair]
    index = pd.MultiIndex.from_tuples(pairs, names=["first", "second"])
    values = np.reshape([estimates.differences[pair] for pair in pairs], (-1, 3))
    return pd.DataFrame(values, index, ["difference", "low", "high"])


def _compute_median_cost(costs: Floats) -> float:
    """Return the median of the positive ``costs``, or 1 if all are zero."""
    return float(np.median(costs[costs > 0]) if np.ptp(costs) else costs[0] or 1)
