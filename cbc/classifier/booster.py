"""LightGBM and XGBoost as `cbc` classifiers. Both libraries are imported lazily."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter
lazy from lightgbm.basic import _ConfigAliases

from cbc._support.records import Dataset
from cbc._support.targets import ScoredTargets, validate_test_targets
from cbc._support.types import Floats, TableLike
from cbc.classifier.base import CostSensitiveClassifier
from cbc.classifier.booster_objective import DEFAULT_FLOOR, BoosterObjective, is_lightgbm
from cbc.selection import Selection
from cbc.selection.folds import make_folds

# Up to this many samples of the minority class, a booster overfits, so its score is shrunk.
_MAX_MINORITY_COUNT_TO_SHRINK = 15
# Any other value would weight the classes, and so apply the costs twice.
_NEUTRAL_CLASS_WEIGHT_PARAMETERS = {
    "class_weight": None,
    "scale_pos_weight": 1,
    "is_unbalance": False,
    "pos_bagging_fraction": 1,
    "neg_bagging_fraction": 1,
}
# The wrapper's predictions or its validation loss would ignore these parameters of fit.
_UNSUPPORTED_FIT_PARAMETERS = {
    *("init_score", "eval_init_score", "init_model", "eval_class_weight"),
    *("base_margin", "base_margin_eval_set", "xgb_model"),
}
_VALID_FEATURE_NAME = re.compile(r'[^][{}<>:,"\\\s\x00-\x1f]+')  # in both libraries
_MAX_NEWTON_STEP = 20  # in log-odds; from a prevalence p, a pure leaf would overshoot by 1 / p
_MAX_SAMPLED_ROWS = 10_000


def _get_aliased_parameters(estimator: BaseEstimator, name: str) -> dict[str, Any]:
    """Return the values of the parameter ``name`` that are set, under each of its aliases."""
    aliases = _ConfigAliases.get_sorted(name) if is_lightgbm(estimator) else [name]
    parameters = estimator.get_params()
    return {alias: parameters[alias] for alias in aliases if parameters.get(alias) is not None}


def _override_parameters(estimator: BaseEstimator, **overrides: object) -> BaseEstimator:
    """Return a clone of ``estimator`` with the ``overrides`` set, and their aliases removed."""
    aliases = {alias for name in overrides for alias in _get_aliased_parameters(estimator, name)}
    parameters = {k: v for k, v in clone(estimator).get_params().items() if k not in aliases}
    return type(estimator)(**parameters | overrides)


def _find_float32_collisions(X: Floats) -> dict[int, Floats]:
    """Return the sorted unique values of each column in which float32 merges over 1% of them."""
    X_sorted = np.sort(X[:: 1 + len(X) // _MAX_SAMPLED_ROWS], axis=0)
    with np.errstate(over="ignore"):
        float64_counts, float32_counts = (
            (array[1:] > array[:-1]).sum(axis=0)
            for array in (X_sorted, X_sorted.astype(np.float32))
        )
    columns = np.flatnonzero(float32_counts < 0.99 * float64_counts).tolist()
    return {j: np.unique(X[~np.isnan(X[:, j]), j]) for j in columns}


@dataclass(eq=False, repr=False)
class BoosterClassifier(CostSensitiveClassifier):
    """An ``LGBMClassifier`` or ``XGBClassifier``, fitted with the `BoosterObjective` of a loss.

    It also takes the parameters of `CostSensitiveClassifier`, and accepts the same input as the
    other classifiers. Its predictions include the initial score, whereas those of ``estimator_``
    do not. The booster's ``max_delta_step`` defaults to 20.

    Parameters
    ----------
    estimator : LGBMClassifier or XGBClassifier
        The booster with its hyperparameters, but without an objective, class weights or costs.
    floor : float, default=0.1
        The lower bound on the score-dependent sample weights; see `BoosterObjective`.

    Attributes
    ----------
    estimator_ : LGBMClassifier or XGBClassifier
        The fitted clone of ``estimator``.
    trust_ : float
        The shrinkage factor of the booster's score, in [0, 1]. If a class has at most 15 samples,
        it is selected by cross-validation with a noise tolerance. Otherwise it is 1.

    Examples
    --------
    >>> from xgboost import XGBClassifier
    >>> from cbc import BetaLoss
    >>> X, y = np.repeat([[0], [1]], 100, axis=0), np.repeat([1, 0, 1, 0], [5, 95, 20, 80])
    >>> loss = BetaLoss(7, 63)
    >>> BoosterClassifier(XGBClassifier(), costs=loss, fit_loss=loss).fit(X, y).predict(X[[0, -1]])
    array([0, 1])
    """

    estimator: BaseEstimator
    _: KW_ONLY
    floor: float = DEFAULT_FLOOR

    def _check_parameters(self) -> None:
        for name, expected_value in _NEUTRAL_CLASS_WEIGHT_PARAMETERS.items():
            for alias, value in _get_aliased_parameters(self.estimator, name).items():
                if value != expected_value:
                    raise ValueError(
                        f"The estimator's {alias}={value!r} would bias its probabilities, and the "
                        f"costs would count twice; expected {alias}={expected_value!r}. "
                        "Pass costs to BoosterClassifier instead."
                    )

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        *,
        eval_set: Sequence[Any] | None = None,
        **options: object,
    ) -> Self:
        """Fit a clone of ``estimator``.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_samples, n_features)
            The training samples, which may contain categorical features and missing values.
        y : array-like of shape (n_samples,)
            The binary class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The relative importance of each row; the scale has no effect. None means equal weights.
        counts : array-like of shape (n_samples,), default=None
            For aggregated data, the number of independent samples that each row represents.
        eval_set : list of (X, y) tuples, default=None
            The validation sets for early stopping, which are evaluated by ``fit_loss``.
        **options : dict
            Keyword arguments for the ``fit`` method of ``estimator``.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._open_fit_transaction():
            for name in _UNSUPPORTED_FIT_PARAMETERS:
                if options.get(name) is not None:
                    raise ValueError(
                        f"{name} is not supported and must be None: BoosterClassifier sets the "
                        "initial score and the class weights. Pass an offset as a column of X."
                    )
            dataset, _ = self._validate_training_data(X, y, sample_weight, None, counts)
            dataset = dataset.drop_zero_weight_rows()
            self.objective_ = BoosterObjective(
                self.fit_loss_, dataset.y, dataset.weight, floor=self.floor
            )
            booster = self._make_booster(dataset.counts.mean())
            self._rank_encodings = (
                {} if is_lightgbm(booster) else _find_float32_collisions(dataset.X)
            )
            self._adjustments += [
                (self.schema_.names[j], "ranked", "float32") for j in self._rank_encodings
            ]
            if "eval_X" in options:
                raise ValueError(
                    "eval_X is not supported; pass the validation data as eval_set=[(X, y)]."
                )
            self.trust_ = 1.0 if eval_set else self._select_shrinkage_factor(booster, dataset)
            if eval_set:
                booster, options = self._configure_validation(booster, eval_set, options)
            self.estimator_ = self._fit_booster(booster, dataset, **options)
        return self

    def _make_booster(self, samples_per_row: float) -> BaseEstimator:
        """Return an unfitted clone of ``estimator`` that uses ``objective_``."""
        booster = _override_parameters(
            self.estimator, objective=self.objective_._compute_derivatives
        )
        if not _get_aliased_parameters(booster, "max_delta_step"):
            booster.set_params(max_delta_step=_MAX_NEWTON_STEP)
        if not is_lightgbm(booster):  # base_score=0.5 is a log-odds of 0
            return booster.set_params(base_score=0.5, enable_categorical=True)
        if samples_per_row > 1:  # LightGBM's minimum sizes count rows, not samples
            leaf_sizes = _get_aliased_parameters(booster, "min_data_in_leaf")
            # Any other alias overrides min_child_samples.
            default_leaf_size = leaf_sizes.pop("min_child_samples", 20)
            min_rows = int(next(iter(leaf_sizes.values()), default_leaf_size) / samples_per_row)
            booster = _override_parameters(
                booster, min_data_in_leaf=min_rows, min_data_in_bin=1, min_data_per_group=1
            )
        # The pre-filter can drop every feature, and fitting then fails.
        return booster.set_params(feature_pre_filter=False)

    def _fit_booster(
        self, booster: BaseEstimator, dataset: Dataset, **options: object
    ) -> BaseEstimator:
        options["sample_weight"] = None if (dataset.weight == 1).all() else dataset.weight
        return booster.fit(self._make_booster_input(dataset.X), dataset.y.astype(int), **options)

    def _select_shrinkage_factor(self, booster: BaseEstimator, dataset: Dataset) -> float:
        """Return ``trust_``, which is cross-validated only if the minority class is small."""
        if (
            np.bincount(dataset.y, dataset.weight).min() > _MAX_MINORITY_COUNT_TO_SHRINK
            or dataset.counts.max() > 1
        ):
            return 1.0
        if np.bincount(dataset.y).min() < 2:
            return 0.0
        folds, *_ = make_folds(5, dataset.X, None, dataset.y, None, 0)
        selection = Selection.from_folds(self.fit_loss_, dataset, folds).add_tolerance(
            dataset, 1.0, 1.0
        )
        factors, initial_score, losses = np.linspace(0, 1, 5), self.objective_.start, []
        for train, test in (map(dataset.select_rows, fold) for fold in folds):
            score = self.objective_._predict_scores(
                self._fit_booster(clone(booster), train), self._make_booster_input(test.X)
            )
            candidates = (
                ScoredTargets(test.y, initial_score + factor * (score - initial_score), test.weight)
                for factor in factors
            )
            losses.append(
                [selection.loss.compute_mean_loss(scored_targets) for scored_targets in candidates]
            )
        return float(factors[selection.choose_candidate(selection.pool_folds(losses))])

    def _configure_validation(
        self, booster: BaseEstimator, eval_set: Sequence[Any], options: dict[str, object]
    ) -> tuple[BaseEstimator, dict[str, object]]:
        """Return the booster and the ``fit`` options that evaluate ``fit_loss`` on ``eval_set``.

        The booster's built-in metrics are disabled, since they omit the initial score.
        """
        encoded_sets = [
            (
                self._make_booster_input(self._encode_features(X)),
                validate_test_targets(self, X, y).positive.astype(int),
            )
            for X, y in (eval_set if isinstance(eval_set[0], tuple | list) else [eval_set])
        ]
        if not is_lightgbm(booster):
            booster.set_params(eval_metric=self.objective_.mean_loss, disable_default_eval_metric=1)
            return booster, options | {"eval_set": encoded_sets}
        eval_options: dict[str, object] = (
            dict(zip(("eval_X", "eval_y"), zip(*encoded_sets)))
            if has_fit_parameter(booster, "eval_X")
            else {"eval_set": encoded_sets}
        )
        eval_options["eval_metric"] = self.objective_._compute_lightgbm_metric
        return _override_parameters(booster, metric="None"), options | eval_options

    def _make_booster_input(self, X: Floats) -> Floats | pd.DataFrame:
        """Convert the encoded ``X`` for the booster, restoring feature names and categories."""
        X = X.copy() if self._rank_encodings else X
        for j, unique_values in self._rank_encodings.items():  # XGBoost computes in float32
            X[:, j] = np.interp(X[:, j], unique_values, np.arange(len(unique_values)))
        if not (hasattr(self, "feature_names_in_") or any(self.schema_.levels)):
            return X
        names = [name.replace(" ", "_") for name in self.schema_.names]
        are_valid = len(set(names)) == len(names) and all(map(_VALID_FEATURE_NAME.fullmatch, names))
        frame = pd.DataFrame(X, columns=self.schema_.names if are_valid else None, copy=False)
        for j, levels in enumerate(self.schema_.levels):
            if levels:  # the boosters accept only strings or integers as categories
                has_supported_type = set(map(type, levels.values)) in ({str}, {int})
                categories = levels.values if has_supported_type else range(len(levels.values))
                codes = np.nan_to_num(X[:, j], nan=-1).astype(int)
                frame.isetitem(j, pd.Categorical.from_codes(codes, categories))
        return frame

    def _predict_scores(self, X: Floats) -> Floats:
        score = self.objective_._predict_scores(self.estimator_, self._make_booster_input(X))
        return score - (1 - self.trust_) * (score - self.objective_.start)
