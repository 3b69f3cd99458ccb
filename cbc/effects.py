"""What each feature does in a fitted `cbc` classifier, judged from its predictions alone."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from cbc._support.estimators import iterate_layers
from cbc._support.parameters import check_count
from cbc._support.rounding import THRESHOLD_TOLERANCE
from cbc._support.targets import ScoredTargets, validate_test_targets
from cbc._support.types import Floats, Ints
from cbc.classifier.base import CostSensitiveClassifier
from cbc.losses import Loss
from cbc.preprocessing.columns import convert_to_numeric
from cbc.preprocessing.frames import to_eager_frame, validate_features
from cbc.preprocessing.schema import get_column_names

MISSING = "(missing)"
_MAX_CELLS = 2_000_000  # in the copies of a table that are predicted together
_SCREENING_ROW_COUNT = 20  # rows on which the effect of each candidate grid value is estimated
_SCREENING_QUANTILES = np.linspace(0, 1, 1001)


def get_fitted_classifier(model: BaseEstimator) -> CostSensitiveClassifier:
    """Return ``model``, or the fitted `cbc` classifier in which a pipeline or search ends."""
    *_, (classifier, _) = iterate_layers(model)
    if isinstance(classifier, CostSensitiveClassifier):
        check_is_fitted(model)
        if hasattr(classifier, "classes_") and hasattr(model, "decision_function"):
            return classifier
    raise ValueError(
        "model must be a fitted cbc classifier, or a Pipeline or search (with refit=True) that "
        f"ends in one; got {type(model).__name__}. For another wrapper, pass the fitted classifier "
        "inside it, such as estimator_. For other classifiers, use sklearn.inspection."
    )


class _Inspector:
    """A predictor for rows of ``X`` in which one column is replaced by values from other rows.

    Transformers therefore receive the container type, dtypes and values that ``X`` has.
    """

    def __init__(self, model: BaseEstimator, X: ArrayLike) -> None:
        self.model, self.classifier = model, get_fitted_classifier(model)
        self.has_transformers = any(prefix for _, prefix in iterate_layers(model))
        self.frame = (
            X if isinstance(X, pd.DataFrame) else pd.DataFrame(validate_features(X), copy=False)
        )
        self.is_array = not hasattr(X, "columns")
        is_other_frame = not (self.is_array or isinstance(X, pd.DataFrame))
        self.other_frame = (
            nw.from_native(to_eager_frame(X), eager_only=True) if is_other_frame else None
        )
        if not self.has_transformers:
            model.decision_function(self.frame[:1])  # validates the columns against the schema
        self.names = (
            get_column_names(self.frame) if self.has_transformers else self.classifier.schema_.names
        )

    def predict_replaced(
        self, rows: Ints, replacements: Iterable[tuple[int, Ints]]
    ) -> Iterator[Floats]:
        """Yield the log-odds of ``rows`` for each pair of a column index and donor rows."""
        sign = 1 if self.classifier.classes_[1] == self.classifier.pos_label_ else -1
        selected_frame = self.frame.iloc[rows]
        for index, donors in replacements:
            if self.has_transformers and self.other_frame is not None:
                column = self.other_frame[:, index][donors]
                table = self.other_frame[rows].with_columns(column).to_native()
            else:
                table = selected_frame.copy(deep=False)
                table.isetitem(index, self.frame.iloc[donors, index].array)
                table = table.to_numpy() if self.has_transformers and self.is_array else table
            yield sign * self.model.decision_function(table)

    def compute_mean_effects(self, index: int, limit: int, rows: Ints, donors: Ints) -> Floats:
        """Return the mean log-odds of ``rows`` for each row in ``donors``.

        Column ``index`` is replaced by the donor row's value. ``limit`` is the number of rows to
        predict per batch.
        """
        batch_size = max(1, min(limit, _MAX_CELLS // len(self.names)) // len(rows))
        means = []
        for batch in np.split(donors, range(batch_size, len(donors), batch_size)):
            replacement = index, batch.repeat(len(rows))
            (log_odds,) = self.predict_replaced(np.tile(rows, len(batch)), [replacement])
            means.append(log_odds.reshape(-1, len(rows)).mean(axis=1))
        return np.concatenate(means)

    def find_column(self, feature: str | int) -> int:
        """Return the index of a feature. A column's name takes precedence over a position."""
        for labels in (self.frame.columns, self.names, range(len(self.names))):
            if feature in list(labels):
                return list(labels).index(feature)
        raise ValueError(f"There is no feature {feature!r}; the features are {list(self.names)}.")

    def encode_column(self, index: int) -> tuple[Floats, list[str] | None]:
        """Return a column as numbers or level codes, NaN if missing, and any level names."""
        column = self.frame.iloc[:, index]
        if not self.has_transformers:
            if levels := self.classifier.schema_.levels[index]:
                return levels.encode(column), levels.names
        elif (column := column.infer_objects()).dtype.kind not in "biuf":
            codes, unique_levels = pd.factorize(column)
            return np.where(codes < 0, np.nan, codes), [str(level) for level in unique_levels]
        return convert_to_numeric(self.names[index], column), None

    def get_declared_ranks(self, index: int, rows: Ints) -> list[int] | None:
        """Return the ranks of the levels in ``rows`` if the column is an ordered categorical."""
        column = (
            nw.from_native(self.frame.iloc[:, index], series_only=True)
            if self.other_frame is None
            else self.other_frame[:, index]
        )
        if not nw.is_ordered_categorical(column):
            return None
        return list(map(column.cat.get_categories().to_list().index, column[rows].to_list()))


def _select_levels(
    counts: Ints, point_count: int, compute_effects: Callable[[Ints], Floats]
) -> Ints:
    """Return ``point_count`` level indices: two thirds by ``counts``, the rest by effect size."""
    frequency_order, frequent_count = np.argsort(-counts, kind="stable"), 2 * point_count // 3
    effects = compute_effects(frequency_order)
    deviations = np.abs(effects - np.median(effects))
    deviations[:frequent_count] = np.inf
    return frequency_order[np.argsort(-deviations, kind="stable")[:point_count]]


def _select_quantiles(counts: Ints, point_count: int) -> Ints:
    """Return up to ``point_count`` quantile indices: weighted by ``counts``, then unweighted."""
    selected_indices = np.empty(0, dtype=int)
    for population in (np.arange(len(counts)).repeat(counts), np.arange(len(counts))):
        probabilities = np.linspace(0.01, 0.99, point_count - len(selected_indices))
        selected_indices = np.union1d(
            selected_indices, np.quantile(population, probabilities, method="nearest")
        )
    return selected_indices


def _select_numbers(
    counts: Ints, point_count: int, compute_effects: Callable[[Ints], Floats]
) -> Ints:
    """Return up to ``point_count`` indices: quantiles, and up to a third with extreme effects."""
    quantile_indices, population = (
        _select_quantiles(counts, point_count),
        np.arange(len(counts)).repeat(counts),
    )
    candidates = np.union1d(
        quantile_indices, np.quantile(population, _SCREENING_QUANTILES, method="nearest")
    )
    effects = compute_effects(candidates)
    base_effects = effects[np.isin(candidates, quantile_indices)]
    # Positive beyond the range that the quantiles cover, widened by half its width on each side.
    excess_range = np.abs(effects - (base_effects.min() + base_effects.max()) / 2) - np.ptp(
        base_effects
    )
    extra_indices = candidates[
        np.argsort(-excess_range, kind="stable")[: np.sum(excess_range > 1e-9)]
    ]
    extra_indices = extra_indices[
        np.linspace(
            0, len(extra_indices) - 1, min(len(extra_indices), -(-point_count // 3)), dtype=int
        )
    ]
    return np.union1d(_select_quantiles(counts, point_count - len(extra_indices)), extra_indices)


def partial_dependence(
    model: BaseEstimator,
    X: ArrayLike,
    feature: str | int,
    *,
    points: int = 30,
    max_rows: int = 1000,
) -> pd.Series:
    """The mean log-odds of ``pos_label_`` when every row of ``X`` is given one value of a feature.

    Parameters
    ----------
    model : estimator
        A fitted `cbc` classifier, or a fitted pipeline or search that ends in one.
    X : frame or array
        The input of ``model``. For a pipeline, the features are the columns before transformation.
    feature : str or int
        A column's name. An integer that names no column is a position.
    points : int
        The maximum number of values. A feature with more values is represented by its quantiles or
        most frequent levels; up to a third of the points are rare values with a large effect.
    max_rows : int
        The maximum number of rows to average over. They are sampled with a fixed seed.

    Returns
    -------
    Series
        Log-odds by value, or scores after a hinge or ranking fit. Numbers ascend, ordered
        categories follow their declared order, and other levels are alphabetical. The last entry
        is ``"(missing)"`` if the feature has missing values.

    Examples
    --------
    >>> from cbc import LinearClassifier
    >>> X, y = [[0]] * 10 + [[1]] * 10, [1] + [0] * 9 + [1] * 5 + [0] * 5
    >>> effect = partial_dependence(LinearClassifier(penalty=None).fit(X, y), X, "x0")
    >>> round(float(np.exp(effect[1] - effect[0])), 3)
    9.0
    """
    check_count("points", points, 2)
    check_count("max_rows", max_rows)
    inspector = _Inspector(model, X)
    index = inspector.find_column(feature)
    column_values, level_names = inspector.encode_column(index)
    rows = (
        pd.Series(range(len(column_values)))
        .sample(min(max_rows, len(column_values)), random_state=0)
        .values
    )
    compute_effects = partial(inspector.compute_mean_effects, index, points * len(rows))
    present_rows = np.flatnonzero(~np.isnan(column_values))
    _, first_indices, counts = np.unique(
        column_values[present_rows], return_index=True, return_counts=True
    )
    donors = present_rows[first_indices]  # one row for each distinct value
    if len(donors) > points:
        select_values = _select_levels if level_names else _select_numbers
        screening_rows = rows[:_SCREENING_ROW_COUNT]
        donors = donors[
            select_values(counts, points, lambda k: compute_effects(screening_rows, donors[k]))
        ]
    labels = column_values[donors].tolist()
    if level_names:
        labels = [level_names[int(code)] for code in labels]
        order = np.argsort(inspector.get_declared_ranks(index, donors) or labels, kind="stable")
        donors, labels = donors[order], [labels[k] for k in order]
    missing_rows = np.flatnonzero(np.isnan(column_values))[:1]
    return pd.Series(
        compute_effects(rows, np.append(donors, missing_rows)),
        pd.Index([*labels, *[MISSING] * len(missing_rows)], name=inspector.names[index]),
        name="log_odds",
    )


def permutation_importance(
    model: BaseEstimator,
    X: ArrayLike,
    y: ArrayLike,
    loss: Loss | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    repeats: int = 5,
    max_rows: int = 4000,
    random_state: int | None = 0,
) -> pd.Series:
    """How much ``loss`` rises when a feature's values are drawn from other rows, largest first.

    Parameters
    ----------
    model : estimator
        A fitted `cbc` classifier, or a fitted pipeline or search that ends in one.
    X, y : frame or array
        Cases that the model was not fitted on, and their labels. For a pipeline, the features are
        the columns before transformation.
    loss : Loss, optional
        By default the fitting loss.
    sample_weight : array, optional
        The weight of each row.
    repeats : int
        The number of values drawn for each row and feature.
    max_rows : int
        The maximum number of rows to score. Each class supplies at most half, reweighted, so that
        rare positives are all included.
    random_state : int or None
        Seeds the choice of rows and values.

    Returns
    -------
    Series
        The increase in mean loss, by feature.

    Examples
    --------
    >>> from cbc import TreeClassifier
    >>> X, y = [[0, 0]] * 20 + [[0, 1]] * 20, [0] * 20 + [1] * 20
    >>> permutation_importance(TreeClassifier().fit(X, y), X, y).gt(0).to_dict()
    {'x1': True, 'x0': False}
    """
    check_count("repeats", repeats)
    check_count("max_rows", max_rows, 2)
    inspector = _Inspector(model, X)
    classifier, frame = inspector.classifier, inspector.frame
    loss = loss or classifier.fit_loss_
    if loss.is_proper and not classifier.fit_loss_.is_proper:
        raise ValueError(
            f"loss={loss!r} requires probabilities, but model gives none: its fit_loss is "
            f"{classifier.fit_loss_!r}."
        )
    targets = validate_test_targets(classifier, X, y, sample_weight)
    positive, weight = targets.positive, targets.weight
    rng, sampling_probability = np.random.default_rng(random_state), np.zeros(len(frame))
    for class_rows in (np.flatnonzero((positive == k) & (weight > 0)) for k in (0, 1)):
        sampled_rows = rng.permutation(class_rows)[: max_rows // 2]
        sampling_probability[sampled_rows] = len(sampled_rows) / max(len(class_rows), 1)
    rows = np.tile(np.flatnonzero(sampling_probability), repeats)
    donors = rng.choice(len(frame), len(rows), p=weight / weight.sum())
    replacements = [(0, rows), *((index, donors) for index in range(frame.shape[1]))]
    row_weight = weight[rows] / sampling_probability[rows]
    baseline, *risks = (  # the first replacement leaves every value as it is
        loss.compute_mean_loss(
            ScoredTargets(positive[rows], log_odds - THRESHOLD_TOLERANCE, row_weight)
        )
        for log_odds in inspector.predict_replaced(rows, replacements)
    )
    permuted_risks = pd.Series(risks, pd.Index(inspector.names, name="feature"), name="importance")
    return (permuted_risks - baseline).sort_values(ascending=False, kind="stable")
