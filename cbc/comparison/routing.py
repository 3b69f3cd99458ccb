"""Routing of sample weights and groups to a user's model.

They are passed as prefixed fit parameters, which every estimator supports. scikit-learn's metadata
routing is enabled only for meta-estimators that do not forward those.
"""

from collections.abc import Callable
from inspect import signature

from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter
lazy from sklearn.calibration import CalibratedClassifierCV
lazy from sklearn.ensemble import AdaBoostClassifier

from cbc._support.estimators import is_frozen, is_search, iterate_estimators, iterate_layers
from cbc._support.types import TableLike

type Metadata = dict[str, ArrayLike]
type Scoring = str | Callable[..., float] | list[str] | dict[str, Scoring] | None


def fit_with_metadata(model: BaseEstimator, X: TableLike, y: ArrayLike, metadata: Metadata) -> None:
    """Fit ``model``, which must be a clone, since its metadata requests may be overwritten.

    ``metadata["sample_weight"]`` is passed to the classifier and to the scorers of searches, and
    ``metadata["groups"]`` to every classifier and splitter that accepts it.
    """
    is_routed = bool(metadata) and _needs_routing(model, metadata)
    with config_context(enable_metadata_routing=is_routed, enable_metadata_auto_requests=True):
        route_metadata = _route_by_request if is_routed else _route_by_prefix
        model.fit(X, y, **route_metadata(model, metadata))


def _needs_routing(model: BaseEstimator, metadata: Metadata) -> bool:
    """Return whether a meta-estimator in ``model`` would drop or reject prefixed ``metadata``."""
    if any(isinstance(estimator, AdaBoostClassifier) for estimator in iterate_estimators(model)):
        return False  # AdaBoost does not support metadata routing
    *wrappers, _ = (layer for layer, _ in iterate_layers(model))
    for index, wrapper in enumerate(wrappers):
        wraps_pipeline = any(
            isinstance(inner_wrapper, Pipeline) for inner_wrapper in wrappers[index + 1 :]
        )
        if is_search(wrapper):
            drops_metadata = wraps_pipeline and "sample_weight" in metadata
        elif isinstance(wrapper, CalibratedClassifierCV):
            drops_metadata = wraps_pipeline or "groups" in metadata
        else:
            drops_metadata = not isinstance(wrapper, Pipeline | FrozenEstimator)
        if drops_metadata:
            return True
    return False


def _route_by_prefix(model: BaseEstimator, metadata: Metadata) -> Metadata:
    """Return ``metadata`` as fit parameters that are prefixed with pipeline step names."""
    # A search consumes the groups that have its estimator's prefix, so check the outermost layer.
    outermost_layers = {prefix: layer for layer, prefix in reversed(list(iterate_layers(model)))}
    fit_params = {}
    if "sample_weight" in metadata:
        fit_params[f"{max(outermost_layers, key=len)}sample_weight"] = metadata["sample_weight"]
    for prefix, layer in outermost_layers.items() if "groups" in metadata else ():
        splitter = get_routing_for_object(getattr(layer, "cv", None))
        if has_fit_parameter(layer, "groups") or splitter.consumes("split", ["groups"]):
            fit_params[f"{prefix}groups"] = metadata["groups"]
    return fit_params


def _route_by_request(model: BaseEstimator, metadata: Metadata) -> Metadata:
    """Set the metadata requests in ``model``, and return the ``metadata`` that it consumes."""
    for estimator in iterate_estimators(model):
        if not isinstance(estimator, FrozenEstimator):
            _request_metadata(estimator, list(metadata))
    *_, (classifier, _) = iterate_layers(model)
    is_weighted = is_frozen(model) or get_routing_for_object(classifier).consumes(
        "fit", ["sample_weight"]
    )
    if "sample_weight" in metadata and not is_weighted:
        raise ValueError(
            f"{type(classifier).__name__}.fit does not take sample_weight, so sample_weight must "
            "be None; got an array."
        )
    return {
        name: metadata[name] for name in get_routing_for_object(model).consumes("fit", metadata)
    }


def _request_metadata(estimator: BaseEstimator, names: list[str]) -> None:
    """Request the accepted ``names`` for classifiers and scorers, but not for transformers."""
    is_classifier = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    for method in ("fit", "score"):
        if set_request := getattr(estimator, f"set_{method}_request", None):
            accepted_params = signature(set_request).parameters
            set_request(**{name: is_classifier for name in names if name in accepted_params})
    if is_search(estimator) and hasattr(estimator, "scoring"):
        estimator.scoring = _wrap_scoring(estimator.scoring)


def _wrap_scoring(scoring: Scoring) -> Scoring:
    """Wrap each plain function in ``scoring`` that accepts ``sample_weight`` to request it."""
    if isinstance(scoring, dict):
        return {name: _wrap_scoring(scorer) for name, scorer in scoring.items()}
    if not callable(scoring) or hasattr(scoring, "get_metadata_routing"):
        return scoring
    return _WeightedScorer(scoring) if "sample_weight" in signature(scoring).parameters else scoring


class _WeightedScorer:
    """A scoring function that requests ``sample_weight`` through metadata routing."""

    def __init__(self, function: Callable[..., float]) -> None:
        self.function = function

    def __call__(self, *args: object, **kwargs: object) -> float:
        return self.function(*args, **kwargs)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=self)
        request.score.add_request(param="sample_weight", alias=True)
        return request
