"""Classifier factories and small datasets shared by the tests."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import stats
from xgboost import XGBClassifier

import cbc

SELECTING_CLASSIFIERS = {
    "tree": cbc.TreeClassifier,
    "boosting": cbc.BoostingClassifier,
    "linear": cbc.LinearClassifier,
}
BOOSTER_FACTORIES = {
    "lightgbm": partial(
        cbc.BoosterClassifier, LGBMClassifier(n_estimators=30, max_depth=3, verbose=-1, n_jobs=1)
    ),
    "xgboost": partial(
        cbc.BoosterClassifier, XGBClassifier(n_estimators=30, max_depth=2, n_jobs=1)
    ),
}
CLASSIFIER_FACTORIES = SELECTING_CLASSIFIERS | BOOSTER_FACTORIES
for_each_classifier = pytest.mark.parametrize(
    "make_classifier", CLASSIFIER_FACTORIES.values(), ids=CLASSIFIER_FACTORIES
)
for_each_selecting_classifier = pytest.mark.parametrize(
    "make_classifier", SELECTING_CLASSIFIERS.values(), ids=SELECTING_CLASSIFIERS
)
for_each_booster = pytest.mark.parametrize(
    "make_classifier", BOOSTER_FACTORIES.values(), ids=BOOSTER_FACTORIES
)
COSTS_1_TO_5 = cbc.CostLoss(false_positive=1, false_negative=5)


def make_two_column_data(repeat_count=10):
    """Return data with P(y = 1) of 0.2 at a = 0 and 0.8 at a = 1; b is uninformative."""
    X = pd.DataFrame(
        {"a": np.repeat([0, 1], 10 * repeat_count), "b": np.tile([0, 1], 10 * repeat_count)}
    )
    return X, np.repeat([1, 0, 1, 0], np.array([2, 8, 8, 2]) * repeat_count)


def make_rare_positive_data():
    """Return 100 rows at x = 0 with 5 positives, and 100 rows at x = 1 with 20 positives."""
    return np.repeat([[0], [1]], 100, axis=0), np.repeat([1, 0, 1, 0], [5, 95, 20, 80])


def load_credit_data():
    X, y = cbc.datasets.load_german_credit()
    return X, (y == "bad").astype(int)


COST_RANGES = {
    "nearly exact": {"false_positive": 30, "false_negative": (300, 300.3)},
    "narrow": {"false_positive": 30, "false_negative": (290, 310)},
    "fourfold": {"false_positive": 30, "false_negative": (150, 600)},
    "thousandfold": {"false_positive": 1, "false_negative": (1, 1000)},
    "false positive": {"false_positive": (10, 90), "false_negative": 200},
    "both": {"false_positive": (10, 90), "false_negative": (150, 600)},
    "both thousandfold": {"false_positive": (0.1, 100), "false_negative": (1, 1000)},
}


def draw_costs(cost_ranges):
    """Draw 2**20 quasi-random lognormal cost pairs with central 90% intervals ``cost_ranges``."""
    normal_draws = stats.norm.ppf(stats.qmc.Sobol(2, rng=0).random(2**20).T) / stats.norm.ppf(0.95)
    bounds = ((np.min(cost), np.max(cost)) for cost in cost_ranges.values())
    return [low * (high / low) ** ((z + 1) / 2) for (low, high), z in zip(bounds, normal_draws)]
