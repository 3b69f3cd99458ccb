"""The weight (13) against closed forms, and Proposition 2.1 against closed-form AUCs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import tanhsinh
from scipy.special import logit

from cbc import RankingWeight

COST_PROPORTIONS = np.linspace(0.01, 0.99, 50)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("prior", [0.05, 0.7])
def test_normal_scores_give_logit_normal_mixture_at_any_scale(scale, prior):
    weight = RankingWeight(stats.norm(0, scale), stats.norm(1.5 * scale, scale), prior)
    t = (logit(COST_PROPORTIONS) - logit(prior)) / 1.5 + 0.75
    density = (1 - prior) * stats.norm.pdf(t) + prior * stats.norm.pdf(t - 1.5)
    assert_allclose(weight.cutoff(COST_PROPORTIONS) / scale, t, atol=1e-12)
    assert_allclose(weight.posterior(t * scale), COST_PROPORTIONS, atol=1e-12)
    assert_allclose(
        weight(COST_PROPORTIONS),
        density / (1.5 * COST_PROPORTIONS * (1 - COST_PROPORTIONS)),
        rtol=1e-9,
    )


@pytest.mark.parametrize(("a", "b"), [(1, 1), (2, 5), (0.5, 0.5), (1, 10)])
def test_calibrated_forecast_weight_equals_its_density(a, b):
    weight = RankingWeight(stats.beta(a, b + 1), stats.beta(a + 1, b), a / (a + b))
    c = COST_PROPORTIONS[COST_PROPORTIONS < 0.9]
    assert_allclose(weight.cutoff(c), c, atol=1e-12)
    assert_allclose(weight(c), stats.beta(a, b).pdf(c), rtol=1e-8)


@pytest.mark.parametrize(
    ("negative", "positive", "prior", "auc"),
    [
        (stats.norm(0), stats.norm(1.5), 0.3, stats.norm.cdf(1.5 / 2**0.5)),
        (stats.lognorm(1), stats.lognorm(1, scale=np.e), 0.2, stats.norm.cdf(0.5**0.5)),
        (stats.expon(), stats.expon(scale=3), 0.1, 3 / 4),
        (stats.gamma(2), stats.gamma(4), 0.8, 13 / 16),
        (stats.beta(1, 3), stats.beta(2, 1), 0.6, 9 / 10),
        (stats.logistic(0), stats.logistic(1), 0.4, np.e * (np.e - 2) / (np.e - 1) ** 2),
    ],
)
def test_weighted_cost_is_ranking_loss(negative, positive, prior, auc):
    weight = RankingWeight(negative, positive, prior)

    def compute_weighted_cost(c):
        t = weight.cutoff(c)
        return (c * (1 - prior) * negative.sf(t) + (1 - c) * prior * positive.cdf(t)) * weight(c)

    support = weight.posterior([negative.ppf(1e-13), positive.isf(1e-13)])
    area = tanhsinh(compute_weighted_cost, *support, atol=1e-10, minlevel=5, maxlevel=6).integral
    assert area == pytest.approx(2 * prior * (1 - prior) * (1 - auc), abs=1e-8)


def test_weight_is_zero_outside_posterior_range():
    weight = RankingWeight(stats.expon(), stats.expon(scale=3), 0.5)  # P1 starts at 1/4
    assert weight.cutoff([0, 0.2, 1]).tolist() == [-np.inf, -np.inf, np.inf]
    assert weight([[0, 0.2, 1]]).tolist() == [[0, 0, 0]]
    assert weight(0.2) == 0 < weight(0.3)


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        (stats.norm(0, 2), stats.norm(1, 1)),
        (stats.norm(1), stats.norm(0)),
        (stats.norm(), stats.norm()),
        (stats.cauchy(0), stats.cauchy(1)),
        (stats.laplace(0), stats.laplace(1)),
        (stats.uniform(0), stats.uniform(0.5)),
        (stats.uniform(0), stats.uniform(2)),
    ],
)
def test_non_increasing_posterior_raises(negative, positive):
    with pytest.raises(ValueError, match="P1 that increases"):
        RankingWeight(negative, positive, 0.3)


def test_invalid_arguments_raise():
    with pytest.raises(ValueError, match="prior must be"):
        RankingWeight(stats.norm(0), stats.norm(1), 1)
    with pytest.raises(ValueError, match="continuous"):
        RankingWeight(stats.poisson(1), stats.poisson(2), 0.5)
    with pytest.raises(ValueError, match="c must hold probabilities"):
        RankingWeight(stats.norm(0), stats.norm(1), 0.5)(1.5)
