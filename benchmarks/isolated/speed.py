"""Benchmarks of empulse with instance-dependent costs, timed inside the isolated subprocess."""

from importlib.metadata import version

from empulse.metrics import cost_loss
from empulse.models import CSThresholdClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils.metadata_routing import MetadataRequest

from benchmarks.speed.data import Floats, Labels
from benchmarks.speed.race import TimedResult, measure_best_time


class _PlainRequestLogistic(LogisticRegression):
    """An adapter for empulse 0.13, which expects a plain metadata request.

    scikit-learn 1.10 returns a metadata router instead.
    """

    def get_metadata_routing(self) -> MetadataRequest:
        return MetadataRequest(owner=self)


def get_empulse_version() -> str:
    """Return the version of empulse that is installed in the isolated environment."""
    return version("empulse")


def time_mean_cost(y: Labels, p: Floats, false_negative_cost: Floats) -> TimedResult[float]:
    """Time the mean cost of predictions at instance-dependent thresholds."""
    return measure_best_time(
        lambda: cost_loss(y, p, fp_cost=1, fn_cost=false_negative_cost, normalize=True)
    )


def time_predict(
    training_set: tuple[Floats, Labels], X: Floats, false_negative_cost: Floats
) -> TimedResult[Labels]:
    """Time ``predict`` on ``X`` for a logistic regression fitted to ``training_set``."""
    model = CSThresholdClassifier(_PlainRequestLogistic(alpha=0, tol=1e-8), calibrator=None)
    model.fit(*training_set, fp_cost=1, fn_cost=5)
    return measure_best_time(lambda: model.predict(X, fp_cost=1, fn_cost=false_negative_cost))
