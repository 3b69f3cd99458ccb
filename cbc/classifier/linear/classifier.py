"""The linear classifier, with separate losses for fitting and for selecting the penalty."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import Bounds
from scipy.special import expit

from cbc._support.parameters import check_number
from cbc._support.progress import ProgressCallback, open_progress_bar
from cbc._support.records import Dataset
from cbc._support.targets import ScoredTargets
from cbc._support.threads import map_in_threads
from cbc._support.types import Bools, Floats, Ints
from cbc.classifier.additive import AdditiveDesign
from cbc.classifier.base import SelectingClassifier
from cbc.classifier.linear.blas import limit_blas_threads
from cbc.classifier.linear.optimizer import FINAL_TOLERANCE, minimise, minimise_preconditioned
from cbc.classifier.linear.risk import add_gradient, compute_risk_and_gradient, write_scores
from cbc.losses import LogLoss, Loss
from cbc.losses.base import check_gradient_losses
from cbc.losses.interpolation import interpolate_partial_losses
from cbc.preprocessing.binning import bin_columns
from cbc.preprocessing.scaling import fit_linear_terms
from cbc.selection import Selection
from cbc.selection.folds import Fold

_PATH_LENGTH = 15
_PATH_TOLERANCE = 1e-5  # on the gradient
# Preconditioning halves the time of a regularisation path, even if the Hessian is computed from a
# subsample of the rows and is reused for several alphas.
_HESSIAN_UPDATE_INTERVAL, _MAX_HESSIAN_ROWS, _MAX_HESSIAN_SIZE = 3, 2000, 150


@dataclass(kw_only=True, eq=False, repr=False)
class LinearClassifier(SelectingClassifier):
    r"""A linear model that minimises the mean ``fit_loss`` plus a penalty; equations (17), (18).

    It also takes the parameters of `SelectingClassifier`. ``select_loss`` defaults to
    ``fit_loss``. With log-loss this is logistic regression. `RankingLoss` is fitted by the sigmoid
    approximation of the AUC. Each level of a categorical feature has a separate coefficient, as do
    the missing values of each feature.

    Parameters
    ----------
    penalty : {"l2", "l1", None}, default="l2"
        The penalty :math:`\tfrac12 \sum \beta^2` or :math:`\sum |\beta|`, over the slopes of the
        standardised numeric features and the effects of the levels. With a penalty, outliers that
        are separated from the other values by a gap, such as -9999, get separate terms, unless the
        labels support a single slope over all values.
    alpha : "auto", float or array-like of shape (n_alphas,), default="auto"
        The regularisation strength, or the candidates to select from. ``"auto"`` selects along a
        regularisation path or, if ``cv`` is None, uses ``1 / n_samples``, scaled by the curvature
        of the loss.

    Attributes
    ----------
    alpha_ : float
        The regularisation strength of the fitted model.

    Examples
    --------
    >>> X, y = [[0]] * 10 + [[1]] * 10, [1] + [0] * 9 + [1] * 3 + [0] * 7
    >>> LinearClassifier(penalty=None).fit(X, y).predict_risk([[0], [1]]).round(4)
    array([0.1, 0.3])
    """

    penalty: str | None = "l2"
    alpha: str | ArrayLike = "auto"
    _max_discount = 0.5  # unlike a split or a boosting step, a slope can be shrunk continuously

    def _check_parameters(self) -> None:
        check_gradient_losses(self.fit_loss_, self.select_loss)
        if self.penalty not in ("l2", "l1", None):
            raise ValueError(f"penalty must be 'l2', 'l1' or None; got {self.penalty!r}.")
        if not (isinstance(self.alpha, str) and self.alpha == "auto"):
            for alpha in np.ravel(self.alpha).tolist() or [self.alpha]:
                check_number("alpha, unless 'auto',", alpha, include_low=True)
            if np.size(self.alpha) > 1 and self.cv is None:
                raise ValueError(f"alpha must be one number if cv=None; got {self.alpha!r}.")

    def _has_candidates(self) -> bool:
        has_multiple_alphas = isinstance(self.alpha, str) or len(np.unique(self.alpha)) > 1
        return self.cv is not None and self.penalty is not None and has_multiple_alphas

    def _make_alpha_grid(self, problem: LinearProblem, use_cv: bool) -> Floats:
        """Return the alphas in descending order.

        If ``alpha`` is "auto", the first alpha gives slopes near 0.
        """
        if self.penalty is None:
            return np.zeros(1)
        if not isinstance(self.alpha, str):
            return np.unique(np.asarray(self.alpha, dtype=np.float64))[::-1]
        scale, sample_size = 4 * self.fit_loss_.peak_curvature, problem.weight.sum()
        if not use_cv:
            return np.array([scale / sample_size])
        if self.penalty == "l2":
            alpha_max = 10 * max(1.0, self.n_features_in_ / sample_size)
            return scale * np.geomspace(alpha_max, 0.03 / sample_size, _PATH_LENGTH)
        _, gradient = problem.compute_risk(LogLoss(), problem.fit_intercept_only())
        alpha_max = max(np.abs(gradient).max(), 1 / sample_size)  # all slopes are 0 from here
        return scale * alpha_max * np.geomspace(1, 0.1 / sample_size**0.75, 2 * _PATH_LENGTH)

    def _fit_dataset(self, dataset: Dataset, selection: Selection | None) -> None:
        numeric_features = np.flatnonzero(dataset.level_counts == 0)
        scaler, terms = fit_linear_terms(
            dataset, numeric_features, split_outliers=self.penalty is not None
        )
        binned_data = bin_columns(dataset, numeric=False)
        self._design = AdditiveDesign.from_terms(scaler, binned_data.bins)
        term_starts, loss = self._design.term_starts, self.fit_loss_
        level_indices = binned_data.codes + term_starts[len(terms) : -1, None].astype(np.uint32)
        problem = LinearProblem(
            terms, level_indices, term_starts[-1], dataset.y, dataset.weight, self.penalty == "l1"
        )
        self._alphas = alphas = self._make_alpha_grid(problem, use_cv=selection is not None)
        folds = selection.folds if selection else []
        fit_count = len(alphas) * (len(folds) + 1)
        with (
            open_progress_bar(self.progress, "Penalties", fit_count) as report,
            limit_blas_threads(),
        ):

            def fit_fold(fold: Fold | None) -> Floats:
                """Return the validation loss of ``fold`` at each alpha.

                If ``fold`` is None, fit all rows and return the coefficients at each alpha.
                """
                if fold is None or selection is None:
                    return problem.fit_path(loss, alphas, report)
                test = problem.select_rows(fold.test)
                path = problem.select_rows(fold.train).fit_path(loss, alphas, report)
                candidates = (
                    ScoredTargets(test.positive, test.predict_scores(coefficients), test.weight)
                    for coefficients in path
                )
                return np.array(
                    [
                        selection.loss.compute_mean_loss(scored_targets)
                        for scored_targets in candidates
                    ]
                )

            self._path, *fold_losses = map_in_threads(fit_fold, [None, *folds], 2 * terms.size)
            self._cv_losses, self._best_index = None, 0
            if selection:
                self._cv_losses = selection.pool_folds(fold_losses)
                # The tolerance favours the first candidate as the intercept-only model, which a
                # user's grid need not contain.
                selector = (
                    selection
                    if isinstance(self.alpha, str)
                    else selection._replace(noise_tolerance=0)
                )
                self._best_index = best_index = selector.choose_candidate(self._cv_losses)
                initial_coefficients = self._path[best_index]
                hessian = (
                    problem.estimate_hessian(initial_coefficients) if loss == LogLoss() else None
                )
                self._path[best_index] = problem.fit_coefficients(
                    loss, alphas[best_index], initial_coefficients, report, FINAL_TOLERANCE, hessian
                )
        self.alpha_ = float(alphas[self._best_index])
        self._predictor = self._design.make_predictor(self._path[self._best_index])
        self._record_outlier_terms(scaler.ramps)

    def _predict_scores(self, X: Floats) -> Floats:
        return self._predictor.predict_scores(X)

    @property
    def coefficients_(self) -> pd.Series:
        """The coefficients of the score of ``pos_label_``, as a Series of shape (n_terms,).

        They are indexed by term name, and are on the features' original scale. A term such as
        ``"amount: 200 to 2000"`` is the change of the score over that range of outliers; the slope
        of ``"amount"`` then applies only up to 200.
        """
        self._check_is_fitted()
        return (
            self._design.make_coefficient_table(self._path[[self._best_index]], self.schema_)
            .iloc[0]
            .rename(None)
        )

    @property
    def coef_(self) -> Floats:
        """The slopes of `decision_function`, as an ndarray of shape (1, n_features).

        Defined only if the model has no categorical features and no outlier terms. The effects of
        missing values are omitted.
        """
        self._check_is_fitted()
        if any(self.schema_.levels) or self._predictor.ramp_effects.any():
            raise AttributeError(
                "There is no coef_ for a model with categorical features or outlier terms; use "
                "coefficients_."
            )
        return self._predictor.terms.slopes[None] * (1 if self._is_pos_label_last else -1)

    @property
    def intercept_(self) -> Floats:
        """The intercept of `decision_function`, as an ndarray of shape (1,)."""
        self._check_is_fitted()
        return self._convert_to_decision_values(np.array([self._predictor.terms.intercept]))

    @property
    def coefficient_path_(self) -> pd.DataFrame:
        """The `coefficients_` at each alpha, as a DataFrame of shape (n_alphas, n_terms)."""
        self._check_is_fitted()
        table = self._design.make_coefficient_table(self._path, self.schema_)
        return table.set_axis(pd.Index(self._alphas, name="alpha"))

    @property
    def cv_curve_(self) -> pd.Series:
        """The cross-validated ``select_loss`` at each alpha, as a Series of shape (n_alphas,)."""
        self._check_is_fitted()
        if self._cv_losses is None:
            raise AttributeError(
                "There is no cv_curve_: the model was fitted with cv=None, penalty=None or a "
                "single alpha."
            )
        return pd.Series(
            self._cv_losses, index=pd.Index(self._alphas, name="alpha"), name="cv_loss"
        )


class LinearProblem:
    """The penalised empirical risk of equation (18), on one set of rows.

    The coefficients are the intercept, the standardised slopes, and then the effects of the levels.
    See `cbc.classifier.linear.risk` for ``terms`` and ``level_indices``.
    """

    def __init__(
        self,
        terms: Floats,
        level_indices: Ints,
        coefficient_count: int,
        positive: Bools,
        weight: Floats,
        is_lasso: bool,
    ) -> None:
        self.terms, self.level_indices = terms, level_indices
        self.coefficient_count, self.is_lasso = coefficient_count, is_lasso
        self.positive, self.weight, self.normalised_weight = positive, weight, weight / weight.sum()

    def select_rows(self, rows: Ints) -> LinearProblem:
        """Return the same problem on a subset of the rows."""
        return LinearProblem(
            self.terms.take(rows, axis=1),
            self.level_indices.take(rows, axis=1),
            self.coefficient_count,
            self.positive[rows],
            self.weight[rows],
            self.is_lasso,
        )

    def predict_scores(self, coefficients: Floats) -> Floats:
        """Return each row's score under ``coefficients``."""
        score = np.empty(len(self.weight))
        write_scores(self.terms, self.level_indices, coefficients, 0, score)
        return score

    def compute_risk(self, loss: Loss, coefficients: Floats) -> tuple[float, Floats]:
        """Return the mean of ``loss`` or of its smooth surrogate, and the gradient."""
        gradient = np.zeros(self.coefficient_count)
        if loss.is_pointwise:
            return compute_risk_and_gradient(
                self.terms,
                self.level_indices,
                interpolate_partial_losses(loss),
                self.positive,
                self.normalised_weight,
                coefficients,
                gradient,
            ), gradient
        risk, score_gradient = loss.compute_surrogate(
            self.positive, self.predict_scores(coefficients), self.normalised_weight
        )
        add_gradient(self.terms, self.level_indices, score_gradient, 0, gradient)
        return risk, gradient

    def fit_intercept_only(self) -> Floats:
        """Return the coefficients of the constant model that minimises log-loss."""
        intercept = LogLoss().fit_intercept_only(self.positive, self.weight)
        return np.append(intercept, np.zeros(self.coefficient_count - 1))

    def estimate_hessian(self, coefficients: Floats) -> Floats | None:
        """Estimate the Hessian of the mean log-loss, or return None if it would save no time."""
        if self.is_lasso or self.coefficient_count > _MAX_HESSIAN_SIZE:
            return None
        subsample = self.select_rows(
            np.arange(0, len(self.weight), 1 + len(self.weight) // _MAX_HESSIAN_ROWS)
        )
        p = expit(subsample.predict_scores(coefficients))
        design = np.zeros((self.coefficient_count, len(p)))
        design[: len(subsample.terms)], design[subsample.level_indices, np.arange(len(p))] = (
            subsample.terms,
            1,
        )
        design *= np.sqrt(row_hessians := subsample.normalised_weight * p * (1 - p))
        hessian = design @ design.T
        # Add 0.1 samples for levels absent from the subsample, and jitter against rounding errors.
        return hessian + np.diag(row_hessians.mean() / 10 + 1e-9 * (1 + hessian.diagonal()))

    def fit_path(self, loss: Loss, alphas: Floats, report: ProgressCallback) -> Floats:
        """Return the coefficients at each alpha, with shape (n_alphas, n_coefficients).

        Losses other than log-loss are warm-started from logistic regression, since a narrow loss
        is flat at the constant model and need not be convex.
        """
        logistic_solution, solutions, hessian = self.fit_intercept_only(), [], None
        # The gradient is small if a class is very rare.
        gradient_scale = min(1.0, 100 * expit(-abs(logistic_solution[0])))
        tolerance = _PATH_TOLERANCE * gradient_scale if len(alphas) > 1 else FINAL_TOLERANCE
        for k, alpha in enumerate(alphas):
            if k % _HESSIAN_UPDATE_INTERVAL == 1:
                hessian = self.estimate_hessian(logistic_solution)
            logistic_alpha = alpha / (4 * loss.peak_curvature)
            solution = logistic_solution = self.fit_coefficients(
                LogLoss(), logistic_alpha, logistic_solution, report, tolerance, hessian
            )
            if loss != LogLoss():
                solution = self.fit_coefficients(loss, alpha, logistic_solution, report, tolerance)
            solutions.append(solution)
            report(1)
        return np.array(solutions)

    def fit_coefficients(
        self,
        loss: Loss,
        alpha: float,
        initial: Floats,
        report: ProgressCallback,
        tolerance: float,
        hessian: Floats | None = None,
    ) -> Floats:
        """Minimise the penalised risk from ``initial``, preconditioned by ``hessian`` if given."""
        scale, coefficient_count = (
            1 / loss.peak_curvature,
            self.coefficient_count,
        )  # for a curvature near 1

        def evaluate_ridge(coefficients: Floats) -> tuple[float, Floats]:
            report(0)
            risk, gradient = self.compute_risk(loss, coefficients)
            gradient[1:] += alpha * coefficients[1:]
            penalty = alpha / 2 * float(np.square(coefficients[1:]).sum())
            return scale * (risk + penalty), scale * gradient

        def evaluate_lasso(signed_parts: Floats) -> tuple[float, Floats]:
            """Evaluate the lasso, which is smooth in the coefficients' ``signed_parts``."""
            report(0)
            risk, gradient = self.compute_risk(loss, combine_parts(signed_parts))
            gradient = np.concatenate([gradient[:1], alpha + gradient[1:], alpha - gradient[1:]])
            return scale * (risk + alpha * signed_parts[1:].sum()), scale * gradient

        def combine_parts(signed_parts: Floats) -> Floats:
            return np.append(
                signed_parts[0],
                signed_parts[1:coefficient_count] - signed_parts[coefficient_count:],
            )

        if hessian is not None:
            penalised_hessian = hessian + alpha * np.diag(np.arange(coefficient_count) > 0)
            return minimise_preconditioned(
                evaluate_ridge, initial, tolerance, scale * penalised_hessian
            )
        if not self.is_lasso:
            return minimise(evaluate_ridge, initial, tolerance)
        signed_parts = np.concatenate([initial[:1], initial[1:].clip(0), (-initial[1:]).clip(0)])
        bounds = Bounds(np.append(-np.inf, np.zeros(len(signed_parts) - 1)), np.inf)
        return combine_parts(minimise(evaluate_lasso, signed_parts, tolerance, bounds))
