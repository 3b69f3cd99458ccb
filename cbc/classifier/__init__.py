"""The scikit-learn estimators."""

from cbc.classifier.base import CostSensitiveClassifier, SelectingClassifier

__all__ = ["CostSensitiveClassifier", "SelectingClassifier"]
