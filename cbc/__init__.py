"""Binary classification when misclassification costs are unequal and uncertain."""

from cbc._support.version import VERSION
from cbc.classifier.booster import BoosterClassifier
from cbc.classifier.booster_objective import BoosterObjective
from cbc.classifier.boosting.classifier import BoostingClassifier
from cbc.classifier.case_costs import CaseCosts
from cbc.classifier.linear.classifier import LinearClassifier
from cbc.classifier.tree import TreeClassifier
from cbc.comparison import Comparison, compare
from cbc.losses import (
    AlteredPriorsLoss,
    BetaLoss,
    BrierLoss,
    CostExponentialLoss,
    CostLoss,
    CostRange,
    CustomLoss,
    ExponentialLoss,
    HingeLoss,
    LogLoss,
    Loss,
    ProperLoss,
    RankingLoss,
    RankingWeight,
    adjust_prevalence,
)
from cbc.losses.metrics import auc, cost_curve, decompose, h_measure
lazy from cbc import datasets, effects, io, plots, simulation

__version__ = VERSION
__all__ = [
    "AlteredPriorsLoss",
    "BetaLoss",
    "BoosterClassifier",
    "BoosterObjective",
    "BoostingClassifier",
    "BrierLoss",
    "CaseCosts",
    "Comparison",
    "CostExponentialLoss",
    "CostLoss",
    "CostRange",
    "CustomLoss",
    "ExponentialLoss",
    "HingeLoss",
    "LinearClassifier",
    "LogLoss",
    "Loss",
    "ProperLoss",
    "RankingLoss",
    "RankingWeight",
    "TreeClassifier",
    "adjust_prevalence",
    "auc",
    "compare",
    "cost_curve",
    "datasets",
    "decompose",
    "effects",
    "h_measure",
    "io",
    "plots",
    "simulation",
]
