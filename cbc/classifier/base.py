"""The classifiers' base classes: input validation, thresholding and model selection."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from cbc._support.labels import validate_labels
from cbc._support.parameters import check_number
from cbc._support.pickles import Versioned
from cbc._support.records import Dataset
from cbc._support.rounding import exceeds_threshold, snap_to_threshold
from cbc._support.targets import (
    ScoredTargets,
    Targets,
    check_both_classes,
    scale_to_effective_sample_size,
    validate_counts,
    validate_targets,
    validate_test_targets,
)
from cbc._support.types import Bools, CVLike, Floats, Label, RandomSeed, TableLike
from cbc.classifier.case_costs import CaseCosts, compute_thresholds
from cbc.losses import AlteredPriorsLoss, LogLoss, Loss, ProperLoss
from cbc.preprocessing.frames import validate_features
from cbc.preprocessing.outliers import Ramps
from cbc.preprocessing.schema import Schema, get_column_names
from cbc.selection import Selection, find_optimal_threshold
from cbc.selection.duplicates import format_duplicate_note
from cbc.selection.folds import (
    AutoFolds,
    is_random_splitter,
    make_folds,
    resolve_auto_cv,
    select_usable_folds,
    split_counts_across_folds,
)


def check_has_probabilities(model: CostSensitiveClassifier) -> bool:
    """Return True if ``model`` predicts probabilities, and raise ``AttributeError`` otherwise."""
    loss = getattr(model, "fit_loss_", model.fit_loss)
    if not getattr(loss, "is_proper", True):
        raise AttributeError(
            f"Probabilities require a proper fit_loss; got {loss!r}, which gives scores, not "
            "probabilities. Use decision_function, or wrap the model in CalibratedClassifierCV "
            "and compare its predict_proba with costs.threshold."
        )
    return True


@dataclass(kw_only=True, eq=False, repr=False)
class CostSensitiveClassifier(Versioned, ClassifierMixin, BaseEstimator):
    """Base class with the parameters and methods of every `cbc` classifier.

    Parameters
    ----------
    costs : Loss, default=None
        The misclassification costs, such as a `CostRange`. None means equal costs. They
        determine ``threshold_`` and the class weights in `score`.
    fit_loss : Loss, default=None
        The loss that is minimised on the training data. None means `LogLoss`.
    pos_label : int, float, bool or str, default=None
        The label of the positive class. It is required if the costs are unequal, unless the
        labels are 0/1, -1/1 or boolean.
    prevalence : float, default=None
        The proportion of positive samples at deployment, in (0, 1). None means the proportion
        in the training data.

    Attributes
    ----------
    threshold_ : float
        The decision threshold. ``predict`` returns ``pos_label_`` if its probability is strictly
        greater. If ``fit_loss`` is a hinge or ranking loss, the threshold applies to the score
        instead, and minimises the cost on the training data.
    classes_ : ndarray of shape (2,)
        The sorted class labels.
    pos_label_ : int, float, bool or str
        The label of the positive class.
    n_features_in_ : int
        The number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        The feature names seen in ``fit``. Defined only if they are all strings.
    """

    costs: Loss | None = None
    fit_loss: Loss | None = None
    pos_label: Label | None = None
    prevalence: float | None = None

    @contextmanager
    def _open_fit_transaction(self) -> Iterator[None]:
        """Validate the parameters. Restore the previous state on any exception, even Ctrl-C."""
        previous_state = dict(vars(self))
        try:
            for name, loss in self._get_loss_parameters().items():
                if isinstance(loss, CaseCosts):
                    raise ValueError(
                        f"{name} must be a loss; got CaseCosts. Pass those to "
                        "predict(X, costs=...) or compare instead."
                    )
                if not isinstance(loss, Loss):
                    raise ValueError(
                        f"{name} must be a loss, such as "
                        f"CostRange(false_positive=1, false_negative=(5, 20)); got {loss!r}."
                    )
            if self.prevalence is not None:
                check_number("prevalence", self.prevalence, 0, 1)
            self.fit_loss_ = self.fit_loss or LogLoss()
            self._check_parameters()
            yield
        except BaseException:
            self.__dict__ = previous_state
            raise

    def _get_loss_parameters(self) -> dict[str, Loss]:
        """Return ``costs``, ``fit_loss`` and ``select_loss`` by name, omitting unset ones."""
        losses = {name: vars(self).get(name) for name in ("costs", "fit_loss", "select_loss")}
        return {name: loss for name, loss in losses.items() if loss is not None}

    def _validate_training_data(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        counts: ArrayLike | None,
    ) -> tuple[Dataset, Targets]:
        """Validate and encode the data, and set ``classes_``, ``schema_`` and ``threshold_``."""
        table = validate_features(X)
        is_symmetric = not self.prevalence and all(
            loss.threshold == 0.5 for loss in self._get_loss_parameters().values()
        )
        targets = validate_targets(
            y,
            self.pos_label,
            sample_weight,
            groups,
            allow_default_pos_label=is_symmetric,
            X=table,
            counts=counts,
        )
        weight = row_counts = np.ones(len(table)) if counts is None else validate_counts(counts)
        check_both_classes(targets.positive, row_counts * targets.weight)
        if sample_weight is not None:
            weight = scale_to_effective_sample_size(targets.weight, targets.positive, row_counts)
        if hasattr(table, "columns") or hasattr(self, "feature_names_in_"):
            validate_data(self, table, skip_check_array=True)
        self.classes_, self.pos_label_ = targets.classes, targets.pos_label
        self._explicit_pos_label = self.pos_label
        self.n_features_in_, self._adjustments = table.shape[1], list[tuple[Label, str, object]]()
        self.schema_ = Schema.from_table(table, row_counts * (weight > 0), targets.positive)
        train_prevalence = np.einsum("i,i", weight, targets.positive) / weight.sum()
        self.prevalence_shift_ = float(
            logit(self.prevalence or train_prevalence) - logit(train_prevalence)
        )
        self.threshold_ = self._cost_proportion = self.costs.threshold if self.costs else 0.5
        X_encoded, level_counts = self.schema_.encode(table), self.schema_.level_counts
        return Dataset(X_encoded, level_counts, targets.positive, weight, row_counts), targets

    def decision_function(self, X: TableLike) -> Floats:
        """Compute the score of ``classes_[1]``.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        score : ndarray of shape (n_samples,)
            The log-odds or, if ``fit_loss`` is a hinge or ranking loss, an uncalibrated score.
        """
        return self._convert_to_decision_values(self._predict_scores(self._encode_features(X)))

    @available_if(check_has_probabilities)
    def predict_proba(self, X: TableLike) -> Floats:
        """Predict the class probabilities.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, 2)
            The probability of each class, in the order of ``classes_``.
        """
        return self._stack_class_probabilities(self._predict_probability(self._encode_features(X)))

    @available_if(check_has_probabilities)
    def predict_risk(self, X: TableLike) -> Floats:
        """Predict the probability of ``pos_label_``, regardless of the order of ``classes_``.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        probability : ndarray of shape (n_samples,)
            The probability of the positive class.
        """
        self._check_pos_label()
        return self._predict_probability(self._encode_features(X))

    def predict(self, X: TableLike, *, costs: Loss | CaseCosts | None = None) -> np.ndarray:
        """Predict the class with the lowest expected cost.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_samples, n_features)
            The input samples.
        costs : Loss or CaseCosts, default=None
            Costs that override those of the model, without refitting. They require a proper
            ``fit_loss``. If None, ``threshold_`` is used.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted labels.
        """
        X_encoded, is_proper = self._encode_features(X), self.fit_loss_.is_proper
        if costs is None:
            return self._apply_threshold(
                self._predict_probability(X_encoded)
                if is_proper
                else self._predict_scores(X_encoded)
            )
        if not isinstance(costs, Loss | CaseCosts):
            raise ValueError(f"costs must be CaseCosts or a loss such as CostRange; got {costs!r}.")
        if not is_proper:
            raise ValueError(
                f"Passing costs to predict requires a proper fit_loss; got {self.fit_loss_!r}, "
                "which gives no probabilities."
            )
        self._check_pos_label()
        probability = self._predict_probability(X_encoded)
        if isinstance(costs, CaseCosts):
            return self._decode_labels(
                exceeds_threshold(
                    probability, compute_thresholds(*costs.broadcast_costs(len(probability), X=X))
                )
            )
        return self._decode_labels(exceeds_threshold(probability, costs.threshold))

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy, with each class weighted by its misclassification cost.

        This ranks models in the same order as their cost, so a parameter search without
        ``scoring`` minimises the cost.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_samples, n_features)
            The test samples.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The sample weights. None means equal weights.

        Returns
        -------
        score : float
            The cost-weighted accuracy, in [0, 1]. With equal costs it is the ordinary accuracy.
        """
        predicted_positive = self.predict(X) == self.pos_label_
        targets = validate_test_targets(self, X, y, sample_weight)
        cost = np.where(targets.positive, 1 - self._cost_proportion, self._cost_proportion)
        return float(
            np.average(predicted_positive == targets.positive, weights=cost * targets.weight)
        )

    @property
    def adjustments_(self) -> pd.DataFrame:
        """The preprocessing that ``fit`` applied, as a DataFrame of shape (n_adjustments, 3).

        The columns are ``feature``, ``action`` and ``detail``. The actions are "merged" (spelling
        variants of a level), "pooled" (levels with a single sample), "split" (a range of outliers
        with a separate term), "grouped" (duplicate rows) and "ranked" (values that XGBoost cannot
        distinguish in float32).
        """
        self._check_is_fitted()
        rows: list[tuple[Label, str, object]] = []
        for name, levels in zip(self.schema_.names, self.schema_.levels):
            rows += [(name, "merged", variants) for variants in levels.merged] if levels else []
            rows += [(name, "pooled", list(levels.pooled))] if levels and levels.pooled else []
        return pd.DataFrame(rows + self._adjustments, columns=["feature", "action", "detail"])

    def _record_outlier_terms(self, ramps: Ramps) -> None:
        """Add a "split" row to ``adjustments_`` for each of the ``ramps``."""
        intervals = zip(ramps.features, ramps.format_intervals())
        self._adjustments += [
            (self.schema_.names[j], "split", interval) for j, interval in intervals
        ]

    def _check_parameters(self) -> None:
        """Raise ``ValueError`` if a parameter of the subclass is invalid."""
        raise NotImplementedError

    def _predict_scores(self, X: Floats) -> Floats:
        """Return the positive class's scores for the encoded ``X``, at the training prevalence."""
        raise NotImplementedError

    def _predict_probability(self, X: Floats) -> Floats:
        """Return the positive class's probabilities for the encoded ``X``."""
        return self._convert_to_probability(self._predict_scores(X))

    def _convert_to_probability(self, score: Floats) -> Floats:
        """Return ``expit(score + prevalence_shift_)``."""
        # These in-place operations are three times as fast as expit.
        probability = -self.prevalence_shift_ - score
        with np.errstate(over="ignore"):
            np.reciprocal(
                np.add(np.exp(probability, out=probability), 1, out=probability), out=probability
            )
        return snap_to_threshold(probability, self.threshold_)

    def _convert_to_decision_values(self, score: Floats) -> Floats:
        """Convert the positive class's ``score`` to the output of `decision_function`."""
        if self.fit_loss_.is_proper:
            score = score + self.prevalence_shift_
        return score if self._is_pos_label_last else -score

    def _stack_class_probabilities(self, probability: Floats) -> Floats:
        """Convert the positive class's ``probability`` to the output of `predict_proba`."""
        class_probabilities, positive_index = (
            np.empty((2, len(probability))),
            int(self._is_pos_label_last),
        )
        class_probabilities[positive_index] = probability
        np.subtract(1, probability, out=class_probabilities[1 - positive_index])
        return class_probabilities.T

    def _apply_threshold(self, response: Floats) -> np.ndarray:
        """Return the labels for ``response``: probabilities, or scores for a non-proper loss."""
        return self._decode_labels(response > self.threshold_)

    def _decode_labels(self, is_positive: Bools) -> np.ndarray:
        return self.classes_.take(is_positive if self._is_pos_label_last else ~is_positive)

    def _remove_prevalence_shift(self, probability: float) -> float:
        """Convert ``probability`` from the deployment prevalence to the training prevalence."""
        return float(expit(logit(probability) - self.prevalence_shift_))

    @property
    def _is_pos_label_last(self) -> bool:
        return bool(self.classes_[1] == self.pos_label_)

    def _check_pos_label(self) -> None:
        """Raise if the positive class is ambiguous, which ``fit`` allows for equal costs."""
        self._check_is_fitted()
        validate_labels(self.classes_, self._explicit_pos_label)

    def _check_is_fitted(self) -> None:
        # scikit-learn's check_is_fitted would add 5 microseconds to every prediction.
        if not hasattr(self, "schema_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def _encode_features(self, X: TableLike) -> Floats:
        """Validate ``X`` against the columns seen in ``fit``, and encode it as floats."""
        self._check_is_fitted()
        table = validate_features(X)
        names = getattr(self, "feature_names_in_", np.empty(0)).tolist()
        if table.shape[1] != self.n_features_in_ or list(getattr(table, "columns", [])) != names:
            validate_data(self, table, skip_check_array=True, reset=False)  # reports the mismatch
        if not names and hasattr(table, "columns"):  # scikit-learn checks only string names
            actual_names, expected_names = get_column_names(table), self.schema_.names
            if actual_names != expected_names and set(actual_names) == set(expected_names):
                raise ValueError(
                    f"X has the columns seen in fit in another order: expected {expected_names}, "
                    f"got {actual_names}."
                )
        return self.schema_.encode(table)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class SelectingClassifier(CostSensitiveClassifier):
    """Base class for classifiers that select their complexity by cross-validation.

    Parameters
    ----------
    select_loss : Loss, default=None
        The validation loss to minimise. If None, the classifier's default loss is clipped at
        odds of about 1,000 to 1 against the true class, and is minimised with a noise tolerance.
        If the validation gain is small, the model therefore shrinks towards the prevalence.
    cv : "auto", int, cross-validation splitter, list of index pairs or None, default="auto"
        An integer is the number of shuffled, stratified folds. Rows of the same group stay in one
        fold, as do duplicate rows, such as those from oversampling. ``"auto"`` creates five folds,
        but uses only as many as are needed to hold out 2,000 samples of the minority class. None
        disables model selection.
    random_state : int, RandomState instance or None, default=0
        The seed for the folds and for all other random sampling.
    progress : bool, default=False
        Whether to show a progress bar.
    """

    select_loss: Loss | None = None
    cv: CVLike = "auto"
    random_state: RandomSeed = 0
    progress: bool = False
    _max_discount = 1.0  # see `Selection.choose_candidate`

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> Self:
        """Fit the model, and select its complexity by cross-validation.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_samples, n_features)
            The training samples, which may contain categorical features and missing values.
        y : array-like of shape (n_samples,)
            The binary class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The relative importance of each row; the scale has no effect. None means equal weights.
        groups : array-like of shape (n_samples,), default=None
            The group labels. Rows of the same group stay in one fold. ``range(len(X))`` declares
            that identical rows are independent samples, not duplicates.
        counts : array-like of shape (n_samples,), default=None
            For aggregated data, the number of independent samples that each row represents.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._open_fit_transaction():
            dataset, targets = self._validate_training_data(X, y, sample_weight, groups, counts)
            if self._has_candidates():
                dataset, selection = self._make_selection(
                    X, dataset, targets.groups, is_aggregated=counts is not None
                )
            else:
                dataset, selection = dataset.drop_zero_weight_rows(), None
            self._fit_dataset(dataset, selection)
            if not self.fit_loss_.is_proper:
                scored_targets = ScoredTargets(
                    dataset.y, self._predict_scores(dataset.X), dataset.weight
                )
                self.threshold_ = find_optimal_threshold(
                    scored_targets, self._remove_prevalence_shift(self.threshold_)
                )
        return self

    def _make_selection(
        self, X: TableLike, dataset: Dataset, groups: np.ndarray | None, is_aggregated: bool
    ) -> tuple[Dataset, Selection]:
        """Return the rows with nonzero weight, and the folds and validation loss for them."""
        independent_fraction, cv = 1.0, self._resolve_cv()
        if isinstance(cv, Iterator):
            raise ValueError(
                "cv must be reusable; got an iterator, which one fit would exhaust. Pass list(cv)."
            )
        if is_aggregated and groups is None and is_random_splitter(cv):
            dataset, folds = split_counts_across_folds(dataset, cv, self.random_state)
        else:
            X_encoded = None if is_aggregated else dataset.X  # None disables duplicate detection
            folds, _, duplicate_count = make_folds(
                cv, X, X_encoded, dataset.y, groups, self.random_state
            )
            # Duplicates do not increase the effective sample size.
            independent_fraction -= duplicate_count / len(dataset.y)
            if duplicate_count:
                self._adjustments.append((None, "grouped", format_duplicate_note(duplicate_count)))
        folds = select_usable_folds(folds, dataset.y, dataset.weight > 0)
        dataset = dataset.drop_zero_weight_rows()
        selection = Selection.from_folds(self._make_select_loss(), dataset, folds)
        return dataset, selection if self.select_loss else selection.add_tolerance(
            dataset, independent_fraction, self._max_discount
        )

    def _make_select_loss(self) -> Loss:
        """Return the selection loss, reweighted to the deployment ``prevalence``."""
        loss = self.select_loss or self._get_default_select_loss()
        if self.prevalence is None or not loss.is_proper:
            return loss
        train_prevalence = self._remove_prevalence_shift(self.prevalence)
        return AlteredPriorsLoss(
            cast(ProperLoss, loss),
            false_positive=(1 - self.prevalence) / (1 - train_prevalence),
            false_negative=self.prevalence / train_prevalence,
        )

    def _resolve_cv(self) -> CVLike | AutoFolds:
        return resolve_auto_cv(self.cv)

    def _get_default_select_loss(self) -> Loss:
        return self.fit_loss_

    def _has_candidates(self) -> bool:
        """Return whether there are several candidate models to cross-validate."""
        return self.cv is not None

    def _fit_dataset(self, dataset: Dataset, selection: Selection | None) -> None:
        """Fit the encoded ``dataset``. If ``selection`` is None, skip cross-validation."""
        raise NotImplementedError
