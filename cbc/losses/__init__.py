"""Loss functions. One loss object defines the impurity, gradient, threshold and test metric."""

from cbc.losses.base import Loss, ProperLoss
from cbc.losses.beta import BetaLoss, BrierLoss, LogLoss
from cbc.losses.cost import AlteredPriorsLoss, CostLoss, adjust_prevalence
from cbc.losses.cost_range import CostRange
from cbc.losses.custom import CustomLoss
from cbc.losses.margin import CostExponentialLoss, ExponentialLoss, HingeLoss
from cbc.losses.ranking import RankingLoss
from cbc.losses.ranking_weight import RankingWeight

__all__ = [
    "AlteredPriorsLoss",
    "BetaLoss",
    "BrierLoss",
    "CostExponentialLoss",
    "CostLoss",
    "CostRange",
    "CustomLoss",
    "ExponentialLoss",
    "HingeLoss",
    "LogLoss",
    "Loss",
    "ProperLoss",
    "RankingLoss",
    "RankingWeight",
    "adjust_prevalence",
]
