"""Cross-validation folds, and selection of model complexity by held-out loss."""

from cbc.selection.criterion import Selection, find_first_minimum, find_optimal_threshold

__all__ = ["Selection", "find_first_minimum", "find_optimal_threshold"]
