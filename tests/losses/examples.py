"""Losses that parametrize the loss tests."""

import numpy as np
import pytest
from scipy.special import logit

import cbc

COSTS = {"false_positive": 2, "false_negative": 10}
DISCONTINUITIES = [0.1, 0.35, 0.6]


def compute_step_weight(c):
    return 3.0 * ((c > 0.1) & (c < 0.35)) + 1.0 * (c > 0.6)


def compute_linear_weight(c):
    return 2 * c


def compute_log_loss_weight(c):
    return 1 / (c * (1 - c))


def make_altered_priors_loss(loss):
    return cbc.AlteredPriorsLoss(loss, **COSTS)


SMOOTH_LOSSES = {
    "log": cbc.LogLoss(),
    "brier": cbc.BrierLoss(),
    "exp": cbc.ExponentialLoss(),
    "cost_exp": cbc.CostExponentialLoss(**COSTS),
    "beta_small": cbc.BetaLoss(0.2, 0.5),
    "beta_2_3": cbc.BetaLoss(2, 3),
    "beta_skewed": cbc.BetaLoss(1, 200),
    "beta_large": cbc.BetaLoss(2000, 9000),
    "range": cbc.CostRange(false_positive=0.2, false_negative=(0.5, 3)),
    "two_ranges": cbc.CostRange(false_positive=(0.1, 0.9), false_negative=(0.1, 10)),
    "altered_brier": make_altered_priors_loss(cbc.BrierLoss()),
    "altered_log": make_altered_priors_loss(cbc.LogLoss()),
    "altered_beta": make_altered_priors_loss(cbc.BetaLoss(2, 3)),
    "custom_rising": cbc.CustomLoss(compute_linear_weight),
    "custom_log": cbc.CustomLoss(compute_log_loss_weight),
}
LOSSES_WITH_DENSITY = SMOOTH_LOSSES | {"custom_jumping": cbc.CustomLoss(compute_step_weight)}
STEP_LOSSES = {
    "cost": cbc.CostLoss(**COSTS),
    "altered_cost": make_altered_priors_loss(cbc.CostLoss(false_positive=1, false_negative=2)),
}
PROPER_LOSSES = LOSSES_WITH_DENSITY | STEP_LOSSES
DIFFERENTIABLE_LOSSES = LOSSES_WITH_DENSITY | {"hinge": cbc.HingeLoss()}
POINTWISE_LOSSES = PROPER_LOSSES | DIFFERENTIABLE_LOSSES
ALL_LOSSES = POINTWISE_LOSSES | {"ranking": cbc.RankingLoss()}
UNBOUNDED_LOSS_NAMES = {"log", "exp", "cost_exp", "altered_log", "custom_log"}
BOUNDED_LOSSES = {
    name: loss for name, loss in PROPER_LOSSES.items() if name not in UNBOUNDED_LOSS_NAMES
}


def parametrize_losses(losses):
    return pytest.mark.parametrize("loss", losses.values(), ids=losses)


def make_scores(loss):
    """Return a wide grid of scores, plus a dense grid at the threshold for narrow weights."""
    offsets = np.append(np.linspace(-8.03, 8.01, 40), np.linspace(-0.1, 0.1, 20))
    return logit(loss.threshold) + offsets
