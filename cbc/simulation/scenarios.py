"""Data-generating distributions with a known posterior and Bayes risk."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import chndtr, expit, logit, ndtr

from cbc._support.parameters import check_count, check_number
from cbc._support.types import Floats, Ints
from cbc.losses import CostLoss, CostRange
from cbc.losses.cost_range import convert_to_mean_costs


class Scenario(Protocol):
    """A generator of labelled samples."""

    def sample(self, n: int, rng: np.random.Generator) -> tuple[Floats | pd.DataFrame, Ints]:
        """Draw ``n`` samples, and return their features and 0/1 labels."""


@dataclass(frozen=True)
class GaussianScenario:
    """Two classes, each with an isotropic Gaussian distribution of the features.

    Parameters
    ----------
    negative_mean, positive_mean : sequence of float of shape (n_features,)
        Mean vector of each class.
    negative_sd, positive_sd : float, default=1.0
        Standard deviation of every feature in each class.
    prevalence : float, default=0.5
        Proportion of positives, in (0, 1). `sample` draws exactly ``floor(n * prevalence)``.

    Examples
    --------
    >>> round(SCENARIOS[2].bayes_risk(CostLoss(false_positive=10, false_negative=100)), 4)
    2.0933
    """

    negative_mean: tuple[float, ...]
    positive_mean: tuple[float, ...]
    negative_sd: float = 1.0
    positive_sd: float = 1.0
    prevalence: float = 0.5

    def __post_init__(self) -> None:
        for name in ("negative_mean", "positive_mean"):  # tuples support == and hash
            object.__setattr__(self, name, tuple(getattr(self, name)))
        check_number("negative_sd", self.negative_sd)
        check_number("positive_sd", self.positive_sd)
        check_number("prevalence", self.prevalence, 0, 1)
        if len(self.negative_mean) != len(self.positive_mean):
            raise ValueError(
                "negative_mean and positive_mean must have the same length; "
                f"got {len(self.negative_mean)} and {len(self.positive_mean)}."
            )
        if self._mean_distance == 0 and self.negative_sd == self.positive_sd:
            raise ValueError(
                "The classes must differ in mean or standard deviation; got negative_mean = "
                f"positive_mean = {self.negative_mean} and negative_sd = positive_sd = "
                f"{self.negative_sd}."
            )

    def sample(self, n: int, rng: np.random.Generator | int | None = None) -> tuple[Floats, Ints]:
        """Draw labelled samples.

        Parameters
        ----------
        n : int
            Number of samples, at least 2.
        rng : numpy.random.Generator or int, optional
            Random number generator or seed.

        Returns
        -------
        X : ndarray of shape (n, n_features)
            Features.
        y : ndarray of shape (n,)
            Labels, 0 or 1. The positives are evenly spaced.
        """
        check_count("n", n, 2)
        X = np.random.default_rng(rng).standard_normal((n, len(self.negative_mean)))
        y = np.diff((np.arange(n + 1) * self.prevalence + 1e-9).astype(int))
        X *= np.full((2, X.shape[1]), [[self.negative_sd], [self.positive_sd]]).take(y, axis=0)
        X += np.take([self.negative_mean, self.positive_mean], y, axis=0)
        return X, y

    def log_odds(self, X: ArrayLike) -> Floats:
        """Compute the true log-odds of the positive class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features.

        Returns
        -------
        ndarray of shape (n_samples,)
            Prior log-odds plus the log-likelihood ratio.
        """

        def compute_log_density(mean: tuple[float, ...], sd: float) -> Floats:
            return -np.sum((np.subtract(X, mean) / sd) ** 2 / 2 + np.log(sd), axis=-1)

        return (
            logit(self.prevalence)
            + compute_log_density(self.positive_mean, self.positive_sd)
            - compute_log_density(self.negative_mean, self.negative_sd)
        )

    def posterior(self, X: ArrayLike) -> Floats:
        """Compute the true probability of the positive class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features.

        Returns
        -------
        ndarray of shape (n_samples,)
            Posterior probabilities.
        """
        return expit(self.log_odds(X))

    @property
    def _mean_distance(self) -> float:
        """Euclidean distance between the class means."""
        return float(np.linalg.norm(np.subtract(self.positive_mean, self.negative_mean)))

    def error_rates(self, threshold: ArrayLike) -> tuple[Floats, Floats]:
        """Compute the exact error rates of the decision rule ``posterior(X) > threshold``.

        Parameters
        ----------
        threshold : float or array-like
            Probability thresholds.

        Returns
        -------
        false_positive_rate, false_negative_rate : ndarray of the same shape as ``threshold``
            Error rate in the negative class and in the positive class.
        """
        log_ratio, distance = logit(threshold) - logit(self.prevalence), self._mean_distance
        sd0, sd1 = self.negative_sd, self.positive_sd
        if sd0 == sd1:
            d_prime = distance / sd0
            return ndtr(-log_ratio / d_prime - d_prime / 2), ndtr(log_ratio / d_prime - d_prime / 2)
        # The log-likelihood ratio is extremum - curvature * |x - centre|^2. In each class, the
        # squared distance has a scaled non-central chi-square distribution.
        n_features, curvature = len(self.negative_mean), (1 / sd1**2 - 1 / sd0**2) / 2
        extremum = n_features * np.log(sd0 / sd1) + distance**2 / (2 * (sd0**2 - sd1**2))
        radius_squared = np.maximum((extremum - log_ratio) / curvature, 0)
        cdf0, cdf1 = (
            chndtr(radius_squared / sd**2, n_features, (distance * sd / (sd0**2 - sd1**2)) ** 2)
            for sd in (sd0, sd1)
        )
        return (cdf0, 1 - cdf1) if curvature > 0 else (1 - cdf0, cdf1)

    def bayes_risk(self, costs: CostLoss | CostRange) -> float:
        """Compute the minimum expected cost over all classifiers.

        Parameters
        ----------
        costs : CostLoss or CostRange
            Misclassification costs. A range is replaced by its mean costs.

        Returns
        -------
        float
            Expected cost per sample of the Bayes classifier.
        """
        return float(self._compute_expected_cost(costs, *self.error_rates(costs.threshold)))

    def best_linear_risk(self, costs: CostLoss | CostRange) -> float:
        """Compute the minimum expected cost over linear classifiers.

        The optimal hyperplane is orthogonal to the difference of the class means.

        Parameters
        ----------
        costs : CostLoss or CostRange
            Misclassification costs. A range is replaced by its mean costs.

        Returns
        -------
        float
            Expected cost per sample of the best linear classifier.
        """

        def compute_risk(offset: Floats) -> Floats:
            false_negative_rate = ndtr((offset - self._mean_distance) / self.positive_sd)
            return self._compute_expected_cost(
                costs, ndtr(-offset / self.negative_sd), false_negative_rate
            )

        max_offset = self._mean_distance + 10 * max(self.negative_sd, self.positive_sd)
        offsets, spacing = np.linspace(-max_offset, max_offset, 2001, retstep=True)
        best_offset = offsets[compute_risk(offsets).argmin()]
        return float(
            minimize_scalar(compute_risk, bounds=(best_offset - spacing, best_offset + spacing)).fun
        )

    def _compute_expected_cost(
        self, costs: CostLoss | CostRange, false_positive_rate: Floats, false_negative_rate: Floats
    ) -> Floats:
        if not isinstance(costs := convert_to_mean_costs(costs), CostLoss):
            raise ValueError(f"costs must be a CostLoss or a CostRange; got {costs!r}.")
        return (1 - self.prevalence) * (costs.false_positive * false_positive_rate) + (
            self.prevalence * (costs.false_negative * false_negative_rate)
        )


SCENARIOS = {
    1: GaussianScenario((0, 0, 1.5, 1.5, 3, 3), (0.5, 1, 2, 2.5, 3.5, 4)),
    2: GaussianScenario((0,) * 6, (6**-0.5,) * 6, negative_sd=2),
}
