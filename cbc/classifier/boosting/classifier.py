"""The boosting classifier."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from cbc._support.parameters import check_count, check_number
from cbc._support.progress import open_progress_bar
from cbc._support.records import Dataset
from cbc._support.types import CVLike, Floats, TableLike
from cbc.boosting.descent import BaseLearner, BoostingConfig, Steps
from cbc.classifier.additive import AdditivePredictor
from cbc.classifier.base import SelectingClassifier, check_has_probabilities
from cbc.classifier.boosting.additive_learner import AdditiveLearner, AdditivePath
from cbc.classifier.boosting.early_stopping import MAX_ITER, EarlyStoppingCV
from cbc.classifier.boosting.ensemble import Path, fit_stacking_weights
from cbc.classifier.boosting.tree_learner import TreeLearner
from cbc.losses.base import check_gradient_losses
from cbc.preprocessing.binning import MAX_BINS, bin_columns
from cbc.selection import Selection, find_first_minimum
from cbc.selection.folds import AutoFolds, resolve_auto_cv

BASE_LEARNERS = ("linear", "spline", "tree")
_N_ITER_WITHOUT_CV = 100
# A higher learning rate costs little accuracy if folds are averaged or the sample is very large.
# A small sample needs a low rate, so that some candidates are close to the constant model.
_MAX_LEARNING_RATE_SCALE, _SAMPLES_PER_LEARNING_RATE_SCALE = 2.5, 300
_AVERAGED_FOLDS = AutoFolds(4, 700)  # five folds take a third longer, for about the same loss
# The validation gain that a stacked model needs per unit of distance from its initial score.
_NATS_PER_LOGIT = 3
_ROWS_PER_BIN, _MIN_BINS = 8, 12  # for a stacked model with more columns than rows


class _BoostingResult(NamedTuple):
    """The result of boosting one base learner."""

    path: Path
    iteration_count: int  # the selected number of iterations
    cv_losses: Floats | None  # by iteration; None without cross-validation
    held_out_scores: list[Floats]  # by fold; empty unless the base learners are stacked
    best_losses: Floats  # the lowest validation select_loss and fit_loss of any learner so far


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingClassifier(SelectingClassifier):
    """Gradient boosting with separate losses for fitting and for early stopping.

    It also takes the parameters of `SelectingClassifier`. ``select_loss`` defaults to
    ``fit_loss``. As in mboost, the features are centred and binned once on all training rows,
    without using the labels, and all folds share that preprocessing.

    If ``base_learner``, ``learning_rate`` and ``cv`` are all ``"auto"``, the model is the mean of
    the folds' models, and the learning rate is up to 2.5 times as high. There are then four folds,
    of which only as many are used as are needed to hold out 700 samples of the minority class.
    With a single fold, or with other parameter values, the model is refitted on all rows.

    Parameters
    ----------
    base_learner : {"auto", "linear", "spline", "tree"}, default="auto"
        What each iteration adds: a linear term in one feature, a penalised cubic spline in one
        feature, or a shallow tree. ``"auto"`` boosts all three and stacks their scores, with
        weights that minimise ``select_loss`` (equal weights if ``cv`` is None). In that case,
        linear terms extrapolate by at most the training range, the score is bounded in proportion
        to the validation gain, and data with more columns than rows get one bin per eight rows.
    learning_rate : "auto" or float, default="auto"
        A float multiplies the unscaled gradient of the loss on the logit scale, as in standard
        gradient boosting, and the minimum of ``cv_curve_`` is selected without a noise tolerance.
        ``"auto"`` takes damped Newton steps, which are invariant to the scale of the loss, and
        handles outliers as `LinearClassifier` does. For stability, it mixes log-loss into a loss
        whose weight function has a standard deviation below 0.2 in log-odds.
    max_iter : "auto" or int, default="auto"
        The maximum number of iterations to select from. ``"auto"`` continues while the validation
        loss decreases and, when stacking, does so fast enough to reach that of the best base
        learner; it means 100 if ``cv`` is None. A ``ConvergenceWarning`` is issued if the selected
        number is at the limit, which is 20,000 for ``"auto"``.
    max_depth : int, default=4
        The depth of each tree, from 1 to 8.
    max_features : float, default=0.5
        The fraction of the features that is sampled for each tree, in (0, 1].

    Attributes
    ----------
    blend_ : dict of str to float
        The stacking weight of each base learner.
    steps_ : dict of str to int
        The selected number of iterations of each base learner.
    n_iter_ : int
        The largest number of iterations of any base learner with a nonzero weight.

    Examples
    --------
    >>> from cbc import CostRange, datasets
    >>> X, y = datasets.load_german_credit()
    >>> costs = CostRange(false_positive=100, false_negative=(300, 800))
    >>> model = BoostingClassifier(costs=costs, pos_label="bad").fit(X, y)
    >>> round(model.threshold_, 2)
    0.16
    """

    base_learner: str = "auto"
    learning_rate: float | str = "auto"
    max_iter: int | str = "auto"
    max_depth: int = 4
    max_features: float = 0.5

    def _check_parameters(self) -> None:
        check_gradient_losses(self.fit_loss_, self.select_loss)
        if self.base_learner not in ("auto", *BASE_LEARNERS):
            raise ValueError(
                f"base_learner must be 'auto' or one of {BASE_LEARNERS}; got {self.base_learner!r}."
            )
        if self.learning_rate != "auto":
            check_number("learning_rate, unless 'auto',", self.learning_rate)
        if self.max_iter != "auto":
            check_count("max_iter, unless 'auto',", self.max_iter)
        check_count("max_depth", self.max_depth, 1, 8)
        if self.max_features != 1:
            check_number("max_features, unless 1,", self.max_features, 0, 1)

    def _resolve_cv(self) -> CVLike | AutoFolds:
        can_average = self.base_learner == self.learning_rate == "auto"
        return resolve_auto_cv(self.cv, _AVERAGED_FOLDS) if can_average else super()._resolve_cv()

    @property
    def _explicit_max_iter(self) -> int | None:
        return None if self.max_iter == "auto" else int(self.max_iter)

    def _iterate_learners(
        self, dataset: Dataset
    ) -> Iterator[tuple[str, AdditiveLearner | TreeLearner]]:
        """Yield each base learner with its name.

        Trees come first, since they converge fastest and their loss lets the others stop early.
        """
        names = BASE_LEARNERS[::-1] if self.base_learner == "auto" else (self.base_learner,)
        (row_count, column_count), max_bins = dataset.X.shape, MAX_BINS
        if len(names) > 1 and column_count > row_count:  # the bin count then dominates the run time
            max_bins = int(np.clip(row_count // _ROWS_PER_BIN, _MIN_BINS, MAX_BINS))
        for name in names:
            if name == names[0] or name == "linear":  # splines reuse the trees' bins
                binned_data = bin_columns(dataset, numeric=name != "linear", max_bins=max_bins)
            if name == "tree":
                seed = check_random_state(self.random_state).randint(2**31)
                yield name, TreeLearner(binned_data, self.max_depth, self.max_features, seed)
            else:
                yield (
                    name,
                    AdditiveLearner(
                        dataset,
                        binned_data,
                        split_outliers=self.learning_rate == "auto",
                        max_extrapolation=1 if len(names) > 1 else np.inf,
                    ),
                )

    def _boost_learner(
        self,
        name: str,
        learner: AdditiveLearner | TreeLearner,
        dataset: Dataset,
        selection: Selection | None,
        best_losses: Floats,
    ) -> _BoostingResult:
        """Boost ``learner`` and select its number of iterations.

        ``best_losses`` are the lowest validation losses of the preceding learners.
        """
        learning_rate = None if self.learning_rate == "auto" else float(self.learning_rate)
        learning_rate_scale, is_averaged, is_stacked = 1.0, False, self.base_learner == "auto"
        if selection and self._resolve_cv() is _AVERAGED_FOLDS:
            learning_rate_scale = float(
                np.clip(
                    selection.effective_sample_size / _SAMPLES_PER_LEARNING_RATE_SCALE,
                    1,
                    _MAX_LEARNING_RATE_SCALE,
                )
            )
            is_averaged = len(selection.folds) > 1
        with open_progress_bar(self.progress, f"Boosting {name} steps") as report:
            config = BoostingConfig(
                cast("BaseLearner[Steps, Path]", learner),
                dataset,
                self.fit_loss_,
                learning_rate,
                learning_rate_scale,
                report,
            )
            booster = EarlyStoppingCV(config, is_averaged, learner.min_total_iterations)
            if not selection:
                n_iter = self._explicit_max_iter or _N_ITER_WITHOUT_CV
                return _BoostingResult(booster.fit_path(n_iter), n_iter, None, [], best_losses)
            if self._explicit_max_iter:
                cv_losses = booster.cross_validate(selection, self._explicit_max_iter)
            else:
                cv_losses, best_losses = booster.cross_validate_with_early_stopping(
                    selection, best_losses
                )
            n_iter = (
                find_first_minimum(cv_losses)
                if learning_rate
                else selection.choose_candidate(cv_losses)
            )
            path = booster.fit_path(len(cv_losses) - 1 if self.base_learner == "linear" else n_iter)
            return _BoostingResult(
                path=path,
                iteration_count=n_iter,
                cv_losses=cv_losses,
                held_out_scores=booster.compute_held_out_scores() if is_stacked else [],
                best_losses=best_losses,
            )

    def _fit_dataset(self, dataset: Dataset, selection: Selection | None) -> None:
        results: dict[str, _BoostingResult] = {}
        best_losses = np.full(2, np.inf)
        for name, learner in self._iterate_learners(dataset):
            results = {
                name: self._boost_learner(name, learner, dataset, selection, best_losses),
                **results,
            }
            best_losses = results[name].best_losses
            del learner  # frees its memory before the next learner is allocated
        self.steps_ = {name: result.iteration_count for name, result in results.items()}
        self._cv_losses = {
            name: result.cv_losses
            for name, result in results.items()
            if result.cv_losses is not None
        }

        weights = np.full(len(results), 1 / len(results))
        if selection and len(results) > 1:
            weights = fit_stacking_weights(
                [result.held_out_scores for result in results.values()], dataset, selection
            )
        self.blend_ = dict(zip(results, weights.tolist(), strict=True))
        self._paths = {name: result.path for name, result in results.items() if self.blend_[name]}
        self._predictors = {
            name: path.make_predictor(self.steps_[name]) for name, path in self._paths.items()
        }
        self._score_bounds = (-np.inf, np.inf)
        if selection and selection.nat and len(results) > 1 and self.fit_loss_.is_proper:
            gain = max(loss[0] - loss.min() for loss in self._cv_losses.values()) / selection.nat
            initial_score = self.fit_loss_.fit_intercept_only(dataset.y, dataset.weight)
            self._score_bounds = (
                initial_score - gain / _NATS_PER_LOGIT,
                initial_score + gain / _NATS_PER_LOGIT,
            )
        if "linear" in self._predictors:
            self._record_outlier_terms(cast(AdditivePredictor, self._predictors["linear"]).ramps)
        self.n_iter_ = max(self.steps_[name] for name in self._paths)
        if selection and self.n_iter_ >= (self._explicit_max_iter or 0.95 * MAX_ITER):
            warnings.warn(
                "The best number of steps is the limit, "
                f"max_iter={self._explicit_max_iter or MAX_ITER}; increasing max_iter may reduce "
                "the validation loss.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _predict_scores(self, X: Floats) -> Floats:
        score, bins = 0, None
        for name, predictor in self._predictors.items():
            if predictor.bins is not bins:
                bins, codes = predictor.bins, predictor.bins.encode(X)
            score = score + self.blend_[name] * predictor.predict_scores(X, codes)
        return np.clip(score, *self._score_bounds)

    def _iterate_staged_scores(self, X: TableLike) -> Iterator[Floats]:
        """Yield the positive class's scores after each iteration, at the training prevalence."""
        X_encoded = self._encode_features(X)
        codes = {name: model.bins.encode(X_encoded) for name, model in self._predictors.items()}
        score = np.zeros(len(X_encoded))
        for count in range(1, max(self.n_iter_, 1) + 1):
            for name in self._predictors:
                update = self._paths[name].make_predictor(min(count, self.steps_[name]), count - 1)
                score = score + self.blend_[name] * update.predict_scores(X_encoded, codes[name])
            yield score.clip(*self._score_bounds)

    def staged_decision_function(self, X: TableLike) -> Iterator[Floats]:
        """Compute `decision_function` after 1, 2, ..., ``n_iter_`` iterations.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_samples, n_features)
            The input samples.

        Yields
        ------
        score : ndarray of shape (n_samples,)
            The score of ``classes_[1]`` after each iteration.
        """
        return map(self._convert_to_decision_values, self._iterate_staged_scores(X))

    @available_if(check_has_probabilities)
    def staged_predict_proba(self, X: TableLike) -> Iterator[Floats]:
        """Compute `predict_proba` after 1, 2, ..., ``n_iter_`` iterations.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_samples, n_features)
            The input samples.

        Yields
        ------
        probabilities : ndarray of shape (n_samples, 2)
            The class probabilities after each iteration, in the order of ``classes_``.
        """
        return map(
            self._stack_class_probabilities,
            map(self._convert_to_probability, self._iterate_staged_scores(X)),
        )

    @available_if(check_has_probabilities)
    def staged_predict(self, X: TableLike) -> Iterator[np.ndarray]:
        """Compute `predict` after 1, 2, ..., ``n_iter_`` iterations.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_samples, n_features)
            The input samples.

        Yields
        ------
        y_pred : ndarray of shape (n_samples,)
            The predicted labels after each iteration.
        """
        return map(
            self._apply_threshold, map(self._convert_to_probability, self._iterate_staged_scores(X))
        )

    @property
    def cv_curve_(self) -> pd.DataFrame:
        """The cross-validated ``select_loss`` after 0, 1, 2, ... iterations.

        It is a DataFrame of shape (n_iterations + 1, n_base_learners).
        """
        self._check_is_fitted()
        if not self._cv_losses:
            raise AttributeError("There is no cv_curve_: the model was fitted with cv=None.")
        columns = {name: pd.Series(losses) for name, losses in self._cv_losses.items()}
        return pd.DataFrame(columns).rename_axis("step")

    @property
    def _linear_path(self) -> AdditivePath:
        self._check_is_fitted()
        if list(self.steps_) != ["linear"]:
            raise AttributeError(
                "Coefficients require base_learner='linear'; the model was fitted with the base "
                f"learners {list(self.steps_)}."
            )
        return cast(AdditivePath, self._paths["linear"])

    @property
    def coefficients_(self) -> pd.Series:
        """The coefficients of the score of ``pos_label_``, as a Series of shape (n_terms,).

        They are indexed by term name. Defined only for ``base_learner="linear"``.
        """
        path = self._linear_path
        table = path.design.make_coefficient_table(
            path.coefficients.compute_coefficients(self.n_iter_)[None], self.schema_
        )
        return table.iloc[0].rename(None)

    @property
    def coefficient_path_(self) -> pd.DataFrame:
        """The `coefficients_` after 0, 1, 2, ... iterations, including those after ``n_iter_``.

        It is a DataFrame of shape (n_iterations + 1, n_terms). Accessing it raises ``ValueError``
        if it would have more than 20 million cells.
        """
        path = self._linear_path
        return path.design.make_coefficient_table(
            path.compute_all_coefficients(), self.schema_
        ).rename_axis("step")
