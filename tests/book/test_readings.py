from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context

from cbc import AlteredPriorsLoss, BetaLoss, BrierLoss, CostLoss, LogLoss, TreeClassifier
from cbc.simulation import COSTS, SCENARIOS, GaussianScenario, cart_study
from cbc.simulation.metrics import ZERO_ONE_LOSS

with rc_context():  # the import sets a style, which other tests should not inherit
    from bookkit import intervals, readings

REVERSED_COSTS = CostLoss(false_positive=7, false_negative=2)
EQUAL_COSTS = CostLoss(false_positive=1, false_negative=1)
SPLITTING = {
    "log": (LogLoss(), ZERO_ONE_LOSS),
    "brier_cost": (AlteredPriorsLoss(BrierLoss(), false_positive=1, false_negative=10), COSTS),
    "beta": (BetaLoss(1, 10), BetaLoss(1, 10)),
}


@pytest.fixture
def score_on_test_samples(monkeypatch):
    """Score on the test samples of `cart_study`, so that equal subtrees have equal risks."""
    original_draw, latest_draw = readings.draw_replication, {}

    def draw_and_record_replication(*arguments):
        latest_draw["test"] = original_draw(*arguments).to_datasets()[1]
        return original_draw(*arguments)

    monkeypatch.setattr(readings, "draw_replication", draw_and_record_replication)
    monkeypatch.setattr(
        readings,
        "compute_node_probabilities",
        lambda tree, _: tree.count_classes_per_node(latest_draw["test"]) / 5000,
    )


@pytest.mark.usefixtures("score_on_test_samples")
@pytest.mark.parametrize(
    ("scenario", "n", "costs"), [(1, 100, COSTS), (2, 200, REVERSED_COSTS), (2, 100, EQUAL_COSTS)]
)
def test_midpoint_specifications_match_cart_study(scenario, n, costs):
    risks = readings.run_study(scenario, n, costs, 12, seed=3).risks
    baseline = readings.READINGS.query("cv_rule == 'midpoint' and cost_cv == 'probabilities'")
    assert baseline.iloc[0].tolist() == ["20/7", "0.01", "midpoint", "probabilities"]
    for index, specification in baseline.iterrows():
        min_samples_split, min_samples_leaf = map(int, specification["node_sizes"].split("/"))
        expected = cart_study(
            12,
            seed=3,
            sizes=[n],
            scenarios={scenario: SCENARIOS[scenario]},
            costs=costs,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            least_cp=float(specification["least_cp"]),
            progress=False,
        ).pivot(index="replication", columns=list(risks[index].columns.names), values="value")
        np.testing.assert_allclose(risks[index], expected[risks[index].columns])


def fit_tree(X, y, fit_loss, node_sizes):
    min_samples_split, min_samples_leaf = map(int, node_sizes.split("/"))
    loss, risk = SPLITTING[fit_loss]
    size_params = {"min_samples_split": min_samples_split, "min_samples_leaf": min_samples_leaf}
    model = TreeClassifier(costs=COSTS, fit_loss=loss, prune_loss=risk, shrinkage=0, cv=None)
    return model.set_params(**size_params).fit(X, y)


@pytest.mark.usefixtures("score_on_test_samples")
@pytest.mark.parametrize("fit_loss", SPLITTING)
@pytest.mark.parametrize("replication", range(3))
def test_specifications_and_bounds_match_pruned_classifiers(fit_loss, replication):
    study = readings.run_study(2, 100, COSTS, replication + 1, seed=8)
    risks, bounds = (frame.iloc[-1].sort_index() for frame in study)
    (X, y), (X_test, y_test), rng = readings.draw_replication(2, 100, replication, 8)
    fold_ids = rng.permutation(100) % 5
    for node_sizes, specifications in readings.READINGS.groupby("node_sizes"):
        tree = fit_tree(X, y, fit_loss, node_sizes)
        fold_trees = [
            fit_tree(X[fold_ids != k], y[fold_ids != k], fit_loss, node_sizes) for k in range(5)
        ]
        fold_root_risks = [fold_tree.pruning_path_["risk"][0] for fold_tree in fold_trees]
        path = tree.pruning_path_
        root_risk = path["risk"][0]
        test_costs = [
            COSTS(y_test, tree.pruned(a).predict_proba(X_test)[:, 1]) for a in path["penalty"]
        ]
        assert bounds[node_sizes, "floor", fit_loss] == pytest.approx(min(test_costs))
        assert bounds[node_sizes, "ceiling", fit_loss] == pytest.approx(max(test_costs))

        @cache
        def predict_held_out(
            penalty,
            is_rescaled,
            fold_trees=tuple(fold_trees),
            fold_root_risks=tuple(fold_root_risks),
            root_risk=root_risk,
        ):
            p = np.empty(100)
            for k, fold_tree in enumerate(fold_trees):
                pruned_tree = fold_tree.pruned(
                    penalty * fold_root_risks[k] / root_risk if is_rescaled else penalty
                )
                p[fold_ids == k] = pruned_tree.predict_proba(X[fold_ids == k])[:, 1]
            return p

        for index, (_, min_cp, cv_rule, cost_cv) in specifications.iterrows():
            min_penalty = float(min_cp) * root_risk
            endpoints = [a for a in path["penalty"] if a > min_penalty + 1e-9] + [min_penalty]
            midpoints = [
                (root_risk + endpoints[0]) / 2,
                *np.sqrt(np.multiply(endpoints[:-1], endpoints[1:])),
            ]
            candidate_penalties = endpoints if cv_rule.endswith("endpoint") else midpoints
            forecasts = [
                predict_held_out(a, cv_rule == "rescaled endpoint") for a in candidate_penalties
            ]
            uses_majority_vote = cost_cv == "class labels" and fit_loss != "brier_cost"
            curves = {
                "cost": [COSTS(y, (p > 0.5) * 1.0 if uses_majority_vote else p) for p in forecasts],
                "brier": [np.mean((y - p) ** 2) for p in forecasts],
            }
            for name, curve in curves.items():
                subtree_index = max(np.argmin(np.round(curve, 10)) - (cv_rule == "one smaller"), 0)
                assert risks[index, "cost_10_100", name, fit_loss] == pytest.approx(
                    test_costs[subtree_index]
                )


@pytest.mark.parametrize(
    "scenario", [*SCENARIOS.values(), GaussianScenario((0, 1), (1, 0), 0.5, 2, prevalence=0.25)]
)
def test_exact_risks_match_large_sample(scenario):
    model = fit_tree(*scenario.sample(200, 0), "beta", "5/2")
    X, y = scenario.sample(200_000, 1)
    exact_risks = readings.compute_exact_risks(model._pruning_path, scenario, COSTS)
    assert exact_risks.shape[1] > 4
    for penalty, (error, cost, *_) in zip(
        model.pruning_path_["penalty"], exact_risks.T, strict=True
    ):
        p = model.pruned(penalty).predict_proba(X)[:, 1]
        assert ZERO_ONE_LOSS(y, p) == pytest.approx(error, abs=5 * np.sqrt(error / len(y)))
        assert COSTS(y, p) == pytest.approx(cost, abs=5 * np.sqrt(100 * cost / len(y)))


def test_resampled_means_match_mean_and_standard_error():
    values = pd.DataFrame(np.random.default_rng(0).exponential([1, 5], (300, 2)))
    means = intervals.resample_means(values, seed=1, resample_count=4000)
    np.testing.assert_allclose(means.iloc[0], values.mean())
    np.testing.assert_allclose(means.std(), values.sem(), rtol=0.06)
