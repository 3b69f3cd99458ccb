"""Formatting of a comparison's results as plain-language sentences."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from cbc._support.types import Bools, Label
from cbc.comparison.contrasts import (
    CostEstimates,
    ModelPair,
    RangeEstimates,
    find_best_model,
    select_reported_pairs,
)
from cbc.comparison.held_out import TRIVIAL_RULE, HeldOutSet
from cbc.comparison.intervals import Interval
from cbc.losses import BetaLoss, CostRange, ProperLoss

_MIN_CLUSTER_COUNT = 30  # of the class with the higher error cost; fewer trigger a warning


def format_trivial_rule(decisions: Bools, *, has_case_thresholds: bool) -> str:
    """Return a phrase that describes the trivial rule's ``decisions``."""
    flagged_groups = ["no one"] * (not decisions.all()) + ["everyone"] * bool(decisions.any())
    is_mixed = has_case_thresholds and len(flagged_groups) > 1
    return (
        "deciding by each case's costs alone"
        if is_mixed
        else f"flagging {' or '.join(flagged_groups)}"
    )


def format_costs(estimates: CostEstimates, rule_name: str) -> list[str]:
    """Compare each model with the trivial rule, then the best model with each other model."""
    return [
        _format_saving(first, estimates.get_saving(first), estimates.costs[first], rule_name)
        if second == TRIVIAL_RULE
        else _format_difference(first, second, estimates.differences[first, second])
        for first, second in select_reported_pairs(estimates.costs)
    ]


def format_range(
    fixed_lines: list[str],
    fixed_estimates: CostEstimates,
    estimates: RangeEstimates,
    costs: ProperLoss,
) -> list[str]:
    """Return ``fixed_lines``, the fixed-threshold results, then those for the cost range."""
    lines = format_costs(estimates.known_costs, "the trivial rule")
    for pair in estimates.segment_differences[0]:
        lines += _format_segments(pair, estimates, costs)
    # Report only the best model's EVPI: a poor fixed-threshold cost inflates that of the others.
    best_model = find_best_model(fixed_estimates.costs)
    fixed_cost, known_cost = (
        format_number(scenario.costs[best_model])
        for scenario in (fixed_estimates, estimates.known_costs)
    )
    return [
        f"If you fix the threshold now, at {_format_threshold(costs.threshold)}:",
        *(f"  {line}" for line in fixed_lines),
        "If the costs are known by decision time:",
        *(f"  {line}" for line in lines),
        f"With {best_model}, knowing the costs is worth "
        f"{_format_interval(estimates.evpi[best_model])}:",
        f"  it would cost {known_cost} in place of {fixed_cost}.",
    ]


def format_leakage_warnings(rows: dict[Label, dict[str, float]]) -> list[str]:
    """Return a warning for each model whose AUC or cost suggests target leakage."""
    return [
        f"{name} is nearly faultless. Look for a column that gives the answer away, such as the "
        "label itself, a row number, or something that is known only afterwards."
        for name, row in rows.items()
        if row["auc"] >= 0.998 or (row["auc"] > 0.95 and row["cost"] < 0.1 * row["saving"])
    ]


def format_refit_warning(fitted_names: Sequence[Label]) -> list[str]:
    """Return a warning that clones of the models in ``fitted_names`` were refitted, if any."""
    sentence = (
        f"A copy of {', '.join(map(str, fitted_names))} was refitted on these cases. To judge a "
        "fitted model as it is, wrap it in scikit-learn's FrozenEstimator."
    )
    return [sentence] * bool(fitted_names)


def format_provenance(
    refitted_names: Sequence[Label],
    prefit_names: Sequence[Label],
    wrapped_names: Sequence[Label],
    fold_count: int,
) -> list[str]:
    """List the models that were refitted, used as given, or frozen inside a refitted wrapper."""
    folds_text = f"{fold_count} fold{'s' * (fold_count > 1)}"
    caveat = "which is fair only if these cases played no part in making them"
    headings = {
        f"Refitted in {folds_text}": refitted_names,
        f"Judged as given, not refitted, {caveat}": prefit_names,
        f"Only what surrounds the frozen model was fitted, in {folds_text}": wrapped_names,
    }
    return [
        f"{heading}: {', '.join(map(str, names))}." for heading, names in headings.items() if names
    ]


def format_power_warning(
    held_out: HeldOutSet, costly_class: bool, is_saving_detectable: bool
) -> list[str]:
    """Return a warning if ``costly_class`` has few clusters or no saving could be significant."""
    cluster_count = np.count_nonzero(held_out.sum_by_cluster(held_out.is_positive == costly_class))
    if cluster_count >= _MIN_CLUSTER_COUNT and is_saving_detectable:
        return []
    count_noun = "group(s) with " * held_out.is_grouped + (
        "positive" if costly_class else "negative"
    )
    return [
        f"With {cluster_count} {count_noun} case(s) held out, "
        "there are too few to tell at these costs."
    ]


def format_units(held_out: HeldOutSet, cost_range: ProperLoss | None, model_count: int) -> str:
    """Describe the costs in their stated units, and the simultaneous confidence level.

    ``cost_range`` is None for exact costs.
    """
    confidence_note = (
        ""
        if cost_range is None and model_count == 1
        else " All intervals hold together with 95% confidence."
    )
    row_costs = held_out.false_positive_cost, held_out.false_negative_cost
    if cost_range is None:
        bounds = [(cost.min(), cost.max()) for cost in row_costs]
    elif isinstance(cost_range, CostRange):
        bounds = [
            (np.min(cost), np.max(cost))
            for cost in (cost_range.false_positive, cost_range.false_negative)
        ]
    else:
        unit = "false alarms" if isinstance(cost_range, BetaLoss) else "the loss's own unit"
        range_text = _format_ratio_range(cost_range, *cost_range.cost_ratio_interval())
        return f"Costs are per case, in {unit}; {range_text}.{confidence_note}"
    fp_text, fn_text = (_format_bounds(*pair, digits=5) for pair in bounds)
    return (
        f"Costs are per case, with a false alarm at {fp_text} and a miss at {fn_text}."
        f"{confidence_note}"
    )


def _format_segments(pair: ModelPair, estimates: RangeEstimates, costs: ProperLoss) -> list[str]:
    """Return a sentence for each run of segments in which ``pair`` differs significantly."""
    signs = [
        (segment[pair].low > 0) - (segment[pair].high < 0)
        for segment in estimates.segment_differences
    ]
    (first, second), lines, start = pair, [], 0
    statements = {-1: f"{first} beats {second}", 1: f"{second} beats {first}"}
    if second == TRIVIAL_RULE:
        statements = {-1: f"{first} beats the {second}", 1: f"{first} is worse than the {second}"}
    for sign, sign_group in groupby(signs):
        stop = start + len(list(sign_group))
        if sign:
            range_text = _format_ratio_range(costs, *estimates.ratio_edges[[start, stop]])
            lines.append(f"{statements[sign]} on average where {range_text}")
        start = stop
    if lines and 0 in signs:
        lines[-1] += "; for the rest of the range, the data cannot tell"
    return [f"{line}." for line in lines]


def _format_ratio_range(costs: ProperLoss, low: float, high: float) -> str:
    """Describe the cost ratios from ``low`` to ``high`` in the parametrisation of ``costs``."""
    if isinstance(costs, CostRange):
        if isinstance(cost := costs.false_positive, float):
            return f"a miss costs {_format_bounds(cost * low, cost * high)}"
        if isinstance(cost := costs.false_negative, float):
            return f"a false alarm costs {_format_bounds(cost / high, cost / low)}"
    if isinstance(costs, CostRange) or (isinstance(costs, BetaLoss) and costs.is_cost_ratio):
        return f"a miss costs {_format_bounds(low, high)} false alarms"
    bounds = dict.fromkeys(_format_threshold(1 / (1 + ratio)) for ratio in (high, low))
    return f"the risk threshold is {' to '.join(bounds)}"


def _format_threshold(threshold: float) -> str:
    """Format ``threshold`` as a percentage: three digits, or more if it would round to 100%."""
    leading_nines = int(-np.log10(max(1 - threshold, 1e-12)))
    return f"{format_number(100 * threshold, max(3, 2 + leading_nines))}%"


def _format_saving(name: Label, saving: Interval, cost: float, rule_name: str) -> str:
    interval_text = f"it saves {_format_interval(saving)}"
    if saving.low > 0:
        proportion = saving.estimate / (saving.estimate + cost)
        return f"{name} beats {rule_name}: {interval_text}, {proportion:.0%} of the cost."
    if saving.high < 0:
        return f"{name} is no better than {rule_name}, and in fact worse: {interval_text}."
    if saving.estimate > 0:
        return f"{name} may be no better than {rule_name}: {interval_text}."
    return f"{name} is no better than {rule_name} on these cases: {interval_text}."


def _format_difference(first: Label, second: Label, difference: Interval) -> str:
    if difference.low == difference.high:
        return f"{first} and {second} give the same probabilities."
    if difference.estimate < 0:
        first, second, difference = second, first, difference.negate()
    interval_text = _format_interval(difference)
    if difference.low > 0:
        return f"{second} beats {first}, by {interval_text}."
    return f"The data cannot tell {second} from {first}, which costs more by {interval_text}."


def _format_interval(interval: Interval) -> str:
    estimate, low, high = map(format_number, interval)
    return f"{estimate} per case (95% interval {low} to {high})"


def _format_bounds(low: float, high: float, digits: int = 3) -> str:
    return " to ".join(dict.fromkeys(format_number(bound, digits) for bound in (low, high)))


def format_number(value: float, digits: int = 3) -> str:
    """Round to ``digits`` significant digits, using thousands separators instead of an exponent."""
    return f"{float(f'{value:.{digits}g}'):z,.15g}"
