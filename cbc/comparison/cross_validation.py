"""Fitting every model on the same folds, and collecting its held-out probabilities."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state, indexable
lazy from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier

from cbc._support.estimators import (
    clone_with_seed,
    get_pos_label_params,
    iterate_estimators,
    iterate_layers,
)
from cbc._support.progress import open_progress_bar
from cbc._support.targets import Targets, validate_probabilities
from cbc._support.threads import run_tasks
from cbc._support.types import Floats, Ints, Label, RandomSeed, TableLike
from cbc.classifier.base import CostSensitiveClassifier
from cbc.comparison.routing import Metadata, fit_with_metadata
from cbc.preprocessing.frames import resolve_text_columns
from cbc.selection.folds import Fold


def predict_out_of_fold(
    models: Mapping[Label, BaseEstimator],
    X: TableLike,
    y: ArrayLike,
    targets: Targets,
    folds: list[Fold],
    random_state: RandomSeed,
    n_jobs: int | None,
    progress: bool,
) -> dict[Label, Floats]:
    """Return each model's probabilities for the test rows, concatenated in fold order."""
    if not models:
        return {}
    seed = check_random_state(random_state).randint(2**31)
    is_direct = {name: _passes_input_directly_to_cbc(model) for name, model in models.items()}
    X_variants = {
        cast_to_category: indexable(resolve_text_columns(X, cast_to_category=cast_to_category))[0]
        for cast_to_category in set(is_direct.values())
    }
    predict_fold = partial(_fit_and_predict, np.ravel(y), targets)
    clones = {name: _prepare_clone(name, model, targets, seed) for name, model in models.items()}
    tasks = (
        partial(predict_fold, X_variants[is_direct[name]], name, clones[name], fold)
        for name in clones
        for fold in folds
    )
    fold_predictions = []
    with open_progress_bar(progress, "Fits", len(clones) * len(folds)) as update_progress:
        for probabilities in run_tasks(tasks, n_jobs):
            fold_predictions.append(probabilities)
            update_progress(1)
    return dict(zip(models, np.concatenate(fold_predictions).reshape(len(models), -1)))


def _passes_input_directly_to_cbc(model: BaseEstimator) -> bool:
    """Return whether ``X`` reaches a `cbc` classifier with no transformer to inspect its dtypes."""
    *wrappers, classifier = (layer for layer, _ in iterate_layers(model))
    has_transformer = any(isinstance(layer, Pipeline) and len(layer) > 1 for layer in wrappers)
    return isinstance(classifier, CostSensitiveClassifier) and not has_transformer


def _prepare_clone(name: Label, model: BaseEstimator, targets: Targets, seed: int) -> BaseEstimator:
    """Return a seeded clone, with every nested ``pos_label`` set and ``prevalence`` cleared."""
    for model_label in get_pos_label_params(model).values():
        if model_label is not None and model_label != targets.pos_label:
            raise ValueError(
                f"{name!r} must have the comparison's pos_label, {targets.pos_label!r}, or None; "
                f"got pos_label={model_label!r}."
            )
    model, pos_label = clone_with_seed(model, seed), targets.pos_label
    *_, (classifier, _) = iterate_layers(model)
    if isinstance(classifier, BaggingClassifier | StackingClassifier | VotingClassifier):
        # These ensembles fit their members on label-encoded targets.
        pos_label = targets.classes.tolist().index(pos_label)
    model.set_params(**dict.fromkeys(get_pos_label_params(model), pos_label))
    for estimator in iterate_estimators(model):
        if isinstance(estimator, CostSensitiveClassifier):
            estimator.prevalence = None
    return model


def _select_metadata(targets: Targets, rows: Ints) -> Metadata:
    """Return the sample weights and groups of ``rows``, omitting those that are None."""
    metadata: Metadata = {}
    if targets.sample_weight is not None:
        # Third-party estimators depend on the scale of the weights, so normalise them to mean 1.
        weight = targets.weight[rows]
        metadata["sample_weight"] = weight / weight[weight > 0].mean()
    if targets.groups is not None:
        metadata["groups"] = targets.groups[rows]
    return metadata


def _fit_and_predict(
    y: NDArray[np.generic],
    targets: Targets,
    X: TableLike,
    name: Label,
    model: BaseEstimator,
    fold: Fold,
) -> Floats:
    """Fit a clone on ``fold.train``; return its positive-class probabilities on ``fold.test``."""
    model = clone(model)  # threads would otherwise share one model among the folds
    try:
        if not isinstance(model, FrozenEstimator):
            metadata = _select_metadata(targets, fold.train)
            fit_with_metadata(model, _safe_indexing(X, fold.train), y[fold.train], metadata)
        probabilities = model.predict_proba(_safe_indexing(X, fold.test))
        if targets.pos_label not in model.classes_.tolist():
            raise ValueError(
                f"classes_ must contain pos_label={targets.pos_label!r}; "
                f"got {model.classes_.tolist()}."
            )
        return validate_probabilities(
            probabilities @ (model.classes_ == targets.pos_label), "predict_proba"
        )
    except Exception as error:
        raise ValueError(f"{name!r} failed in a fold. {type(error).__name__}: {error}") from error
