"""The weight function over cost proportions that is implicit in the AUC, equation (13)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.differentiate import derivative
from scipy.optimize.elementwise import find_root
from scipy.special import expit, logit
from scipy.stats.distributions import rv_frozen

from cbc._support.parameters import check_number
from cbc._support.targets import validate_probabilities
from cbc._support.types import Floats

_QUANTILE_LEVELS = expit(np.linspace(-32, 32, 1281))  # where P1 is checked for monotonicity


class RankingWeight:
    r"""Weight function (13) implied by the AUC, for given class-conditional score distributions.

    .. math:: w(c) = \frac{(1-\pi) f_0(t) + \pi f_1(t)}{P_1'(t)}, \qquad t = P_1^{-1}(c)

    The posterior :math:`P_1` must be smooth and increasing. Tails with a probability below 2e-14
    are ignored. Call the instance with cost proportions ``c`` to evaluate :math:`w(c)`.

    Parameters
    ----------
    negative, positive : frozen continuous distribution from ``scipy.stats``
        Distribution of the score in the negative class and in the positive class.
    prior : float
        Probability :math:`\pi` of the positive class, in (0, 1).

    Examples
    --------
    >>> from scipy.stats import norm
    >>> weight = RankingWeight(negative=norm(0, 1), positive=norm(2, 1), prior=0.5)
    >>> round(float(weight.cutoff(0.5)), 6), round(float(weight(0.5)), 6)
    (1.0, 0.483941)
    """

    def __init__(self, negative: rv_frozen, positive: rv_frozen, prior: float) -> None:
        check_number("prior", prior, 0, 1)
        if not (hasattr(negative, "logpdf") and hasattr(positive, "logpdf")):
            raise ValueError(
                "negative and positive must be frozen continuous scipy.stats distributions; "
                f"got {negative!r} and {positive!r}."
            )
        self.negative, self.positive, self.prior = negative, positive, prior
        self._support = np.sort([*negative.support(), *positive.support()])[[0, -1]]
        self._min_iqr = min(
            np.ptp(distribution.interval(0.5)) for distribution in (negative, positive)
        )
        quantiles = np.array([negative.ppf(_QUANTILE_LEVELS), positive.ppf(_QUANTILE_LEVELS)])
        quantiles = quantiles.clip(*np.nextafter(self._support, self._support[::-1]))
        self._score_range = quantiles.min(), quantiles.max()
        # In the extreme tails, an increment can be smaller than the rounding error.
        min_increment = np.where(np.abs(logit(_QUANTILE_LEVELS[1:])) < 8, 0, -1e-9)
        with np.errstate(invalid="ignore"):
            violations = quantiles[:, 1:][
                ~(np.diff(self._compute_log_odds(quantiles)) > min_increment)
            ]
        if len(violations):
            raise ValueError(
                "negative and positive must give a posterior P1 that increases with the score, but "
                f"P1 is constant, decreasing or undefined between {violations.min():.3g} and "
                f"{violations.max():.3g}."
            )

    def __call__(self, c: ArrayLike) -> Floats:
        """Return the weight at cost proportions ``c``: the marginal density of :math:`P_1`."""
        c, t = np.asarray(c, dtype=np.float64), np.asarray(self.cutoff(c))
        weight, is_finite = np.zeros(c.shape), np.isfinite(t)
        c, t = c[is_finite], t[is_finite]
        boundary_distance = np.abs(np.subtract.outer(self._support, t)).min(axis=0)
        slope = derivative(
            self._compute_log_odds, t, initial_step=np.minimum(boundary_distance, self._min_iqr) / 4
        ).df
        density = (1 - self.prior) * self.negative.pdf(t) + self.prior * self.positive.pdf(t)
        weight[is_finite] = density / np.where(slope > 0, c * (1 - c) * slope, np.inf)
        return weight[()]

    def posterior(self, score: ArrayLike) -> Floats:
        """Compute the posterior probability :math:`P_1` of the positive class.

        Parameters
        ----------
        score : float or array-like
            Scores, on the scale of ``negative`` and ``positive``.

        Returns
        -------
        ndarray of the same shape as ``score``
            Probability that a sample with each score is positive.
        """
        return expit(self._compute_log_odds(score))

    def cutoff(self, c: ArrayLike) -> Floats:
        """Compute the score threshold :math:`P_1^{-1}(c)`.

        Parameters
        ----------
        c : float or array-like
            Cost proportions in [0, 1].

        Returns
        -------
        ndarray of the same shape as ``c``
            Score at which :math:`P_1` equals ``c``. It is ``-inf`` if :math:`P_1` is above ``c``
            everywhere, and ``inf`` if it is below ``c`` everywhere.
        """
        logit_c = logit(validate_probabilities(c, "c"))
        low, high = self._compute_log_odds(self._score_range)
        clipped_logit_c = logit_c.clip(low, high)
        t = find_root(
            lambda t, log_odds: self._compute_log_odds(t) - log_odds,
            self._score_range,
            args=(clipped_logit_c,),
        ).x
        return np.select([logit_c <= low, logit_c >= high], [-np.inf, np.inf], t)[()]

    def _compute_log_odds(self, score: ArrayLike) -> Floats:
        return self.positive.logpdf(score) - self.negative.logpdf(score) + logit(self.prior)
