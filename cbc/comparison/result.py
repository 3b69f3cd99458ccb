"""`Comparison`, the return type of `compare`."""

from dataclasses import dataclass
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from cbc import plots
from cbc._support.targets import validate_numbers, validate_scores
from cbc._support.types import Floats, Label
from cbc.comparison.decisions import METRIC_NAMES, compute_threshold_metrics, estimate_calibration
from cbc.comparison.figures import (
    draw_calibration,
    draw_decision_curves,
    draw_roc_curves,
    draw_savings,
)
from cbc.comparison.held_out import TRIVIAL_RULE, HeldOutSet
from cbc.comparison.verdict import format_number
from cbc.losses import CostRange, Loss, ProperLoss
from cbc.losses.metrics import cost_curve
from cbc.losses.ranking import count_by_score

_PLOT_KINDS = ("saving", "cost", "decision", "calibration", "roc")
_METRIC_COLUMNS = [f"{name}{suffix}" for name in METRIC_NAMES for suffix in ("", "_low", "_high")]


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The result of `compare`.

    The intervals in ``table``, ``differences``, ``range_differences`` and ``verdict`` are paired,
    and hold simultaneously with 95% confidence. For exact costs, the results prefixed ``range_``
    equal the unprefixed ones, and ``evpi`` is 0.

    Attributes
    ----------
    table : DataFrame of shape (n_models + 1, 17)
        One row per model, and one for the trivial rule. ``saving``, ``range_saving`` and ``evpi``
        have confidence bounds in the columns suffixed ``_low`` and ``_high``.

        - ``cost``, ``saving``: the cost per case at the ``threshold`` (NaN if that differs by
          case), and the trivial rule's cost minus that cost.
        - ``range_cost``, ``range_saving``: the same if the costs are known by decision time.
        - ``evpi``: ``cost`` minus ``range_cost``, the expected value of perfect information about
          the costs. It can be negative for a miscalibrated forecast.
        - ``beta_loss``, ``h_measure``, ``auc``: metrics of the pooled held-out probabilities. The
          first is the loss ``cost_range``, scaled so that its mean costs sum to 1.
        - ``flagged``, ``changes``: the proportion of cases that are predicted positive, and the
          proportion whose decision changes within the cost range.
    differences, range_differences : DataFrame of shape (n_pairs, 3)
        For each pair of models, the first model's ``cost`` or ``range_cost`` minus the second's,
        in the columns ``difference``, ``low`` and ``high``.
    verdict : str
        A plain-language summary. To report where a model has the lower cost, it divides the central
        90% of the range into five segments of equal width in log-odds, and tests the mean cost
        difference in each.
    predictions : DataFrame of shape (n_samples, n_models)
        The held-out probabilities. They are NaN for a case that was never held out, and averaged
        for one that was held out repeatedly.
    cost_range : ProperLoss
        The loss that defines ``beta_loss``, ``h_measure`` and ``changes``. For exact costs it is a
        default range, from half to twice their (median) ratio.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    range_differences: pd.DataFrame
    verdict: str
    predictions: pd.DataFrame
    cost_range: ProperLoss
    _probabilities: dict[Label, Floats]
    _held_out: HeldOutSet
    _stated_costs: Loss | None  # None if the threshold differs by case

    @cached_property
    def curves(self) -> dict[Label, pd.DataFrame]:
        """The `cost_curve` of each model's held-out probabilities, by model name."""
        thresholds = 1 / (1 + self._make_ratio_grid(4, 200))
        y, weight = self._held_out.is_positive, self._held_out.sample_weight
        curves = {
            name: cost_curve(y, probabilities, thresholds, weight)
            for name, probabilities in self._probabilities.items()
        }
        trivial_loss = curves.pop(TRIVIAL_RULE)["loss"]
        return {name: curve.assign(trivial_loss=trivial_loss) for name, curve in curves.items()}

    def at(self, thresholds: ArrayLike, *, against: Label | None = None) -> pd.DataFrame:
        """Compute each model's classification metrics at the given probability thresholds.

        A probability equal to the threshold is predicted negative, whereas dcurves predicts it
        positive. The 95% intervals are pointwise: each is for one threshold chosen in advance.

        Parameters
        ----------
        thresholds : float or array-like of shape (n_thresholds,)
            Probabilities strictly between 0 and 1.
        against : model name or "trivial rule", optional
            If given, the result also has the paired ``difference`` in net benefit from this model.

        Returns
        -------
        DataFrame of shape (n_models * n_thresholds, 12), or 15 columns with ``against``
            Indexed by model and threshold. The columns are ``net_benefit`` (at threshold t, true
            positives minus t / (1 - t) times false positives, per case), ``sensitivity``,
            ``specificity`` and ``ppv``, each with bounds suffixed ``_low`` and ``_high``.
        """
        thresholds = validate_numbers("thresholds", np.atleast_1d(thresholds))
        if thresholds.min() <= 0 or thresholds.max() >= 1:
            raise ValueError(
                f"thresholds must be probabilities strictly between 0 and 1; got {thresholds}."
            )
        if against is not None and against not in self._probabilities:
            raise ValueError(
                f"against must be one of {list(self._probabilities)}; got {against!r}."
            )
        baseline, names = (
            self._probabilities[TRIVIAL_RULE if against is None else against],
            self.predictions.columns,
        )
        metrics = [
            compute_threshold_metrics(
                self._held_out, self._probabilities[name], baseline, thresholds
            )
            for name in names
        ]
        values = np.concatenate(metrics, axis=-1).reshape(len(_METRIC_COLUMNS), -1).T
        index = pd.MultiIndex.from_product([names, thresholds], names=["model", "threshold"])
        column_count = len(_METRIC_COLUMNS) - 3 * (against is None)
        return pd.DataFrame(values[:, :column_count], index, _METRIC_COLUMNS[:column_count])

    def plot(
        self, ax: Axes | None = None, *, kind: str = "cost", against: Label | None = TRIVIAL_RULE
    ) -> Axes:
        """Plot curves of the held-out probabilities, and mark the stated costs.

        Parameters
        ----------
        ax : Axes, optional
            The axes to draw on. By default a new figure is created.
        kind : {"saving", "cost", "decision", "calibration", "roc"}, default="cost"
            The type of plot.

            - ``"saving"``: the saving per case at each cost ratio, using that ratio's threshold.
            - ``"cost"``: the cost at each ratio, with the two costs scaled to sum to 1.
            - ``"decision"``: net benefit by threshold.
            - ``"calibration"``: an isotonic reliability diagram near the stated costs. The band is
              the 95% interval for the proportion of positives in probability bins; below it is a
              histogram of the probabilities.
            - ``"roc"``: the ROC curve.
        against : model name, default="trivial rule"
            The baseline of savings and decision curves. Their bands are the paired 95% intervals
            of `at` for the difference from it.

        Returns
        -------
        Axes
            The axes that contain the plot.
        """
        if kind not in _PLOT_KINDS or isinstance(ax, str):
            raise ValueError(
                f"kind must be one of {_PLOT_KINDS}, passed by keyword; "
                f"got {f'ax={ax!r} and ' * isinstance(ax, str)}kind={kind!r}."
            )
        if kind == "cost":
            return plots.cost_curves(self.curves, self._stated_costs, ax=ax)
        if kind == "saving":
            return self._plot_savings(ax, TRIVIAL_RULE if against is None else against)
        held_out, costs = self._held_out, self._stated_costs
        max_threshold, min_threshold = 1 / (1 + np.array(self.cost_range.cost_ratio_interval()))
        if kind == "decision":
            metrics = self.at(
                np.linspace(0.01, 1, 100) * min(2 * max_threshold, 0.99), against=against
            )
            prevalence = np.average(held_out.is_positive, weights=held_out.weight)
            return draw_decision_curves(metrics, prevalence, against, costs, ax)
        score_counts = {
            name: count_by_score(
                validate_scores(
                    held_out.is_positive, self._probabilities[name], held_out.sample_weight, None
                )
            )
            for name in self.predictions
        }
        if kind == "roc":
            return draw_roc_curves(score_counts, ax)
        limits = (max(0, 2 * min_threshold - 1), min(1, 2 * max_threshold)) if costs else (0, 1)
        bands = {
            name: estimate_calibration(held_out, self._probabilities[name], limits)
            for name in score_counts
        }
        return draw_calibration(score_counts, bands, limits, costs, ax)

    def _plot_savings(self, ax: Axes | None, against: Label) -> Axes:
        costs, fp_costs = self._stated_costs, self._held_out.false_positive_cost
        if costs is None or np.ptp(fp_costs):
            raise ValueError("kind='saving' requires costs that all cases share; got CaseCosts.")
        ratios = self._make_ratio_grid(2, 100)
        if isinstance(costs, CostRange):
            fn_costs = ratios * costs.estimate_false_positive_cost(ratios)
        else:
            fn_costs = ratios * fp_costs[0]
        metrics = self.at(1 / (1 + ratios), against=against)
        ax = draw_savings(metrics, ratios, fn_costs, against, costs, ax)
        if isinstance(fp_cost := getattr(costs, "false_positive", 1), int | float) and fp_cost != 1:
            ax.set_xlabel(f"{ax.get_xlabel()} of {format_number(fp_cost, 5)} each")
        return ax

    def _make_ratio_grid(self, margin: float, count: int) -> Floats:
        """Return ``count`` log-spaced ratios over the range, widened by a factor ``margin``."""
        low, high = self.cost_range.cost_ratio_interval()
        return np.geomspace(low / margin, high * margin, count).clip(1e-12, 1e12)

    @property
    def _displayed_table(self) -> pd.DataFrame:
        """`table` without the intervals for the cost range, which the verdict reports."""
        is_range = self.cost_range is self._stated_costs
        hidden_pattern = "^(range_saving|evpi_)" if is_range else "^(range_|evpi)"
        return self.table.drop(columns=self.table.filter(regex=hidden_pattern).columns)

    def __repr__(self) -> str:
        return f"{self._displayed_table.to_string(float_format=format_number)}\n\n{self.verdict}"

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{escape(line)}</p>" for line in self.verdict.splitlines())
        html = self._displayed_table.to_html(float_format=format_number, border=0) + paragraphs
        return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
