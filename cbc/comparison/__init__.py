"""Comparing classifiers by their held-out cost, with paired intervals and a verdict."""

from cbc.comparison.entry_point import compare
from cbc.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
