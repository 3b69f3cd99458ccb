"""An error in a replication identifies that replication."""

import pytest

import cbc
from cbc import simulation as sim
from cbc.simulation.runner import Replication
from tests.examples import for_each_classifier

SMALL_STUDY_PARAMS = {"replications": 13, "seed": 0, "sizes": [40, 60], "progress": False}
for_each_n_jobs = pytest.mark.parametrize("n_jobs", [1, 2])


def make_failing_scenario():
    """Return scenarios in which replication 11 of "own" at n=60 has no positives."""
    marker_value = Replication.from_seed("own", sim.SCENARIOS[1], 60, 0, 2, 11).train[0][0, 0]

    class Scenario:
        def sample(self, n, rng):
            X, y = sim.SCENARIOS[1].sample(n, rng)
            return X, y * (X[0, 0] != marker_value)

    return {1: sim.SCENARIOS[1], "own": Scenario()}


@for_each_n_jobs
@pytest.mark.parametrize("study", [sim.cart_study, sim.boosting_study])
def test_paper_study_error_names_replication(study, n_jobs):
    with pytest.raises(ValueError, match="only one class") as exc_info:
        study(scenarios=make_failing_scenario(), n_jobs=n_jobs, **SMALL_STUDY_PARAMS)
    assert "scenario 'own', n=60, method 'log', replication 11" in str(exc_info.value)


@for_each_classifier
@for_each_n_jobs
def test_custom_study_error_names_replication(make_classifier, n_jobs):
    params = SMALL_STUDY_PARAMS | {"sizes": [60], "test_size": 50, "n_jobs": n_jobs}
    with pytest.raises(ValueError, match="only one class") as exc_info:
        sim.run_study({None: make_classifier()}, scenarios=make_failing_scenario(), **params)
    assert "scenario 'own', n=60, method None, replication 11" in str(exc_info.value)


@for_each_n_jobs
def test_error_without_message_keeps_type_and_names_failing_method(n_jobs):
    def fail_for_tree(model, X, y):
        if isinstance(model, cbc.TreeClassifier):
            raise OSError(28, "No space left on device")
        return 0.0

    methods = {"linear": cbc.LinearClassifier(), "tree": cbc.TreeClassifier()}
    metrics = {"brier": cbc.BrierLoss(), "failing": fail_for_tree}
    with pytest.raises(
        OSError, match=r"scenario \d, n=\d0, method 'tree', replication"
    ) as exc_info:
        sim.run_study(methods, metrics=metrics, n_jobs=n_jobs, **SMALL_STUDY_PARAMS)
    assert exc_info.value.errno == 28


def test_cart_error_names_failing_splitting_loss():
    class FailingLoss(cbc.BrierLoss):
        def if_negative(self, score):
            raise ArithmeticError("no loss")

    splitting_criteria = sim.CART_SPLITTING | {"own": (FailingLoss(), cbc.BrierLoss())}
    with pytest.raises(ArithmeticError, match="scenario 1, n=40, method 'own', replication 0"):
        sim.cart_study(splitting=splitting_criteria, **SMALL_STUDY_PARAMS)
