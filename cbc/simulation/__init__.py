"""The paper's scenarios and studies, and user-defined simulation studies."""

from cbc.simulation.boosting import BOOSTING_METHODS, boosting_study
from cbc.simulation.cart import CART_PRUNING, CART_SPLITTING, cart_study
from cbc.simulation.custom import run_study
from cbc.simulation.metrics import COSTS
from cbc.simulation.results import (
    against_paper,
    as_table,
    paired_difference,
    published_tables,
    summarise,
)
from cbc.simulation.scenarios import SCENARIOS, GaussianScenario, Scenario

__all__ = [
    "BOOSTING_METHODS",
    "CART_PRUNING",
    "CART_SPLITTING",
    "COSTS",
    "SCENARIOS",
    "GaussianScenario",
    "Scenario",
    "against_paper",
    "as_table",
    "boosting_study",
    "cart_study",
    "paired_difference",
    "published_tables",
    "run_study",
    "summarise",
]
