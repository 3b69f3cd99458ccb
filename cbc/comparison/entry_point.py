"""`compare`: input validation, cross-validation, and construction of the `Comparison`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from cbc._support.estimators import get_model_pos_label, is_frozen
from cbc._support.targets import (
    check_aligned,
    check_both_classes,
    validate_numbers,
    validate_targets,
)
from cbc._support.types import CVLike, Floats, Ints, Label, RandomSeed, TableLike
from cbc.classifier.case_costs import CaseCosts, check_no_label_leakage, compute_thresholds
from cbc.comparison.cross_validation import predict_out_of_fold
from cbc.comparison.held_out import TRIVIAL_RULE, HeldOutSet
from cbc.comparison.result import Comparison
from cbc.comparison.summary import build_comparison
from cbc.comparison.verdict import format_provenance, format_refit_warning
from cbc.losses import BetaLoss, ProperLoss
from cbc.preprocessing.frames import to_eager_frame, validate_features
from cbc.selection.duplicates import format_duplicate_note
from cbc.selection.folds import Fold, get_fold_count, is_fold_count, make_folds, resolve_auto_cv


def compare[Name: Label](
    models: Mapping[Name, BaseEstimator | ArrayLike],
    X: TableLike | None,
    y: ArrayLike,
    *,
    costs: ProperLoss | CaseCosts,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    cv: CVLike = 5,
    random_state: RandomSeed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Comparison:
    """Compare the held-out cost of classifiers, precomputed forecasts and the trivial rule.

    A case is predicted positive (flagged) when its probability is strictly above
    ``costs.threshold``; a model's own threshold is ignored. The trivial rule predicts the
    prevalence in the training fold. The confidence intervals are for the expected cost, on new
    cases, of the forecasts and of the models fitted in the folds.

    For a cost range, the result has each model's cost at a single threshold fixed in advance, its
    cost if the costs are known by decision time, and the difference.

    Parameters
    ----------
    models : mapping of name to estimator or array-like of shape (n_samples,)
        A classifier, fitted or not, is cloned, seeded if it has no seed, and refitted in each
        fold. An array or Series contains precomputed probabilities of ``pos_label``. It is
        evaluated without fitting, as is a model in scikit-learn's ``FrozenEstimator``.
    X : array-like or DataFrame of shape (n_samples, n_features), or None
        The features. It may be None if ``models`` contains only precomputed probabilities.
    y : array-like of shape (n_samples,)
        The binary class labels.
    costs : CostRange, CostLoss, CaseCosts, or another ProperLoss with finite ``mean_costs``
        The misclassification costs. Results are in their unit or, for a `BetaLoss`, in multiples
        of the false-positive cost.
    pos_label : label, optional
        The positive class. By default it is taken from the models.
    sample_weight : array-like of shape (n_samples,), optional
        Weights for fitting and evaluation, on any scale. A row is one observation regardless of
        its weight. Models are refitted for the prevalence of the weighted sample, and their own
        ``prevalence`` is ignored.
    groups : array-like of shape (n_samples,), optional
        Group labels of rows that may be dependent. A group is one independent observation, and so
        by default is a set of duplicate rows. ``range(len(X))`` declares all rows independent.
    cv : int, splitter or list of (train, test) index arrays, default=5
        An integer is the number of shuffled, stratified folds, which do not split ``groups``. A row
        in several test folds counts once, and a row in none is excluded.
    random_state : int, RandomState or None, default=0
        The seed of the folds and of unseeded models.
    n_jobs : int, optional
        The number of joblib workers.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    Comparison
        The costs, their paired differences, the held-out probabilities and the verdict.

    Examples
    --------
    >>> from cbc import CostRange, LinearClassifier, datasets
    >>> X, y = datasets.load_german_credit()
    >>> costs = CostRange(false_positive=100, false_negative=(300, 800))
    >>> print(compare({"ridge": LinearClassifier()}, X, y, costs=costs, pos_label="bad").verdict)
    If you fix the threshold now, at 16.3%:
      ridge beats flagging everyone: it saves ...
    """
    case_costs, X = _to_case_costs(costs), to_eager_frame(X)
    classifiers, forecasts = _partition_models(models, X)
    trainable_names = [
        name for name, model in classifiers.items() if not isinstance(model, FrozenEstimator)
    ]
    for model in classifiers.values():
        pos_label = get_model_pos_label(model) if pos_label is None else pos_label
    is_symmetric = not forecasts and bool(np.all(costs.threshold == 0.5))
    aligned_inputs = {"X": X} | {f"models[{name!r}]": values for name, values in forecasts.items()}
    targets = validate_targets(
        y, pos_label, sample_weight, groups, allow_default_pos_label=is_symmetric, **aligned_inputs
    )
    is_positive, weight, all_rows = (
        targets.positive,
        targets.weight,
        np.arange(len(targets.positive)),
    )
    aligned_inputs |= {"y": y, "sample_weight": sample_weight}
    fp_cost, fn_cost = case_costs.broadcast_costs(len(is_positive), **aligned_inputs)
    if case_costs is costs:
        check_no_label_leakage(compute_thresholds(fp_cost, fn_cost), is_positive)
    for name, forecast in forecasts.items():
        check_aligned(repr(name), forecast, X=X, y=y)
        forecasts[name] = validate_numbers(repr(name), forecast, probabilities=True)

    cv = resolve_auto_cv(cv)
    if not trainable_names and is_fold_count(cv):  # nothing is fitted, so every row is held out
        get_fold_count(cv)  # validates cv
        cv = [Fold(all_rows, all_rows)]
    splitter_input = all_rows if X is None else X
    features = _to_feature_table(X) if trainable_names or groups is None else None
    folds, cluster_id, duplicate_count = make_folds(
        cv, splitter_input, features, is_positive, targets.groups, random_state
    )
    test_rows = np.concatenate([all_rows[:0], *(fold.test for fold in folds)])
    test_counts = np.bincount(test_rows, minlength=len(all_rows))
    held_out = HeldOutSet(
        is_positive=is_positive[test_rows],
        weight=weight[test_rows] / test_counts[test_rows],
        cluster_id=cluster_id[test_rows],
        false_positive_cost=fp_cost[test_rows],
        false_negative_cost=fn_cost[test_rows],
        is_grouped=bool(cluster_id.max() + 1 < len(cluster_id)),
    )
    check_both_classes(held_out.is_positive, held_out.weight, " among the held-out cases")
    for fold in folds if trainable_names else ():
        check_both_classes(
            is_positive[fold.train], weight[fold.train], " in the training part of a fold"
        )

    probabilities = predict_out_of_fold(
        classifiers, X, y, targets, folds, random_state, n_jobs, progress
    )
    probabilities = {
        name: forecasts[name][test_rows] if name in forecasts else probabilities[name]
        for name in models
    }
    predictions = _tabulate_predictions(
        probabilities, test_rows, test_counts, [y, *aligned_inputs.values()]
    )
    prevalences = [
        np.average(is_positive[fold.train], weights=weight[fold.train]) for fold in folds
    ]
    probabilities[TRIVIAL_RULE] = np.repeat(prevalences, [len(fold.test) for fold in folds])
    refitted_names = [name for name in trainable_names if not is_frozen(classifiers[name])]
    prefit_names = [name for name in models if name not in refitted_names]
    notes = format_provenance(
        refitted_names,
        prefit_names,
        [name for name in prefit_names if name in trainable_names],
        len(folds),
    )
    notes += [format_duplicate_note(duplicate_count)] * bool(duplicate_count)
    preamble = format_refit_warning(
        [name for name in refitted_names if hasattr(classifiers[name], "classes_")]
    )
    return build_comparison(probabilities, predictions, held_out, costs, preamble, notes)


def _partition_models[Name: Label](
    models: Mapping[Name, BaseEstimator], X: TableLike | None
) -> tuple[dict[Label, BaseEstimator], dict[Label, Floats]]:
    """Split ``models`` into classifiers and precomputed forecasts, and validate the classifiers."""
    if not isinstance(models, Mapping) or not models or TRIVIAL_RULE in models:
        raise ValueError(
            f"models must be a non-empty dict of classifiers by name, none named {TRIVIAL_RULE!r}; "
            f"got {list(models) if isinstance(models, Mapping) else type(models)}."
        )
    classifiers: dict[Label, BaseEstimator] = {
        name: model for name, model in models.items() if hasattr(type(model), "fit")
    }
    for name, model in classifiers.items():
        if not hasattr(model, "predict_proba"):
            raise ValueError(
                f"{name!r} has no predict_proba, which classifiers in models must have; "
                f"got {type(model).__name__}. Wrap it in CalibratedClassifierCV."
            )
        if X is None:
            raise ValueError(f"{name!r} is a model, so it needs X; got X=None.")
    return classifiers, {name: models[name] for name in models if name not in classifiers}


def _tabulate_predictions(
    probabilities: dict[Label, Floats], test_rows: Ints, test_counts: Ints, inputs: list[object]
) -> pd.DataFrame:
    """Return a DataFrame of each row's mean held-out ``probabilities``.

    Its index is that of the first pandas object in ``inputs``.
    """
    indexes = (data.index for data in inputs if isinstance(data, pd.Series | pd.DataFrame))
    means = [
        np.bincount(test_rows, values, len(test_counts))
        / np.where(test_counts, test_counts, np.nan)
        for values in probabilities.values()
    ]
    columns = pd.Index(list(probabilities), name="model", tupleize_cols=False)
    return pd.DataFrame(np.transpose(means), next(indexes, None), columns)


def _to_case_costs(costs: ProperLoss | CaseCosts) -> CaseCosts:
    """Convert ``costs`` to `CaseCosts`, using ``costs.mean_costs`` if it is a proper loss."""
    if isinstance(costs, CaseCosts):
        return costs
    if not (isinstance(costs, ProperLoss) and np.isfinite(mean_costs := costs.mean_costs).all()):
        raise ValueError(
            "costs must be a CostRange, a CostLoss, CaseCosts, or another proper loss that is "
            f"bounded, such as a BetaLoss; got {costs!r}."
        )
    fp_cost, fn_cost = mean_costs
    scale = fp_cost if isinstance(costs, BetaLoss) else 1
    return CaseCosts(false_positive=fp_cost / scale, false_negative=fn_cost / scale)


def _to_feature_table(X: TableLike | None) -> TableLike | None:
    """Return ``X`` as a table for duplicate detection, or None if it is not tabular.

    Third-party models may accept non-tabular input, such as text.
    """
    if isinstance(X, pd.DataFrame | pd.Series):
        return pd.DataFrame(X)
    if X is None:
        return None
    try:
        return validate_features(X)
    except TypeError, ValueError:
        return None
