"""Inspection of scikit-learn estimators, which may be nested in pipelines and searches."""

from collections.abc import Iterator

from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
lazy from sklearn.calibration import CalibratedClassifierCV

from cbc._support.types import Label


def clone_with_seed(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """Return a clone of ``estimator`` with every unset ``random_state`` set to ``seed``."""
    cloned_estimator = clone(estimator)
    names = (name for name, value in cloned_estimator.get_params().items() if value is None)
    cloned_estimator.set_params(**{name: seed for name in names if name.endswith("random_state")})
    return cloned_estimator


def get_pos_label_params(model: BaseEstimator) -> dict[str, Label]:
    """Return the ``pos_label`` parameters of ``model`` and its nested estimators, by full name."""
    return {
        name: value
        for name, value in model.get_params().items()
        if name.split("__")[-1] == "pos_label"
    }


def get_model_pos_label(model: BaseEstimator) -> Label:
    """Return the ``pos_label`` that ``model`` was fitted with.

    If there is no fitted label, return the ``pos_label`` parameter, or None if it is unset.
    """
    for layer, _ in reversed(list(iterate_layers(model))):
        pos_labels = get_pos_label_params(layer).values() if hasattr(layer, "get_params") else ()
        for label in (getattr(layer, "_explicit_pos_label", None), *pos_labels):
            if label is not None:
                return label
    return None


def iterate_estimators(value: BaseEstimator) -> Iterator[BaseEstimator]:
    """Yield every estimator in ``value``, including pipeline steps and search candidates.

    The estimators inside a ``FrozenEstimator`` are skipped.
    """
    if hasattr(type(value), "get_params"):
        yield value
        value = {} if isinstance(value, FrozenEstimator) else value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iterate_estimators(item)


def is_frozen(model: BaseEstimator) -> bool:
    """Return whether the classifier in ``model`` is frozen, so that ``fit`` does not change it."""
    return any(isinstance(layer, FrozenEstimator) for layer, _ in iterate_layers(model))


def is_search(model: BaseEstimator) -> bool:
    """Return whether ``model`` is a hyperparameter search, such as ``GridSearchCV``."""
    is_threshold_tuner = isinstance(model, TunedThresholdClassifierCV)
    return hasattr(model, "refit") and hasattr(model, "estimator") and not is_threshold_tuner


def iterate_layers(model: BaseEstimator, prefix: str = "") -> Iterator[tuple[BaseEstimator, str]]:
    """Yield ``model`` and each nested estimator down to the final classifier.

    Each is paired with the prefix of its fit parameters, such as ``"classifier__"``.
    """
    yield model, prefix
    if isinstance(model, FrozenEstimator):
        yield from iterate_layers(model.estimator, prefix)
    elif isinstance(model, Pipeline):
        yield from iterate_layers(model[-1], f"{prefix}{model.steps[-1][0]}__")
    elif is_search(model):
        yield from iterate_layers(getattr(model, "best_estimator_", model.estimator), prefix)
    elif isinstance(
        model, CalibratedClassifierCV | FixedThresholdClassifier | TunedThresholdClassifierCV
    ):
        yield from iterate_layers(model.estimator, prefix) if model.estimator is not None else ()
