"""The studies with custom parameters, against the public classifiers."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

import cbc
from cbc import simulation as sim

COSTS = cbc.CostLoss(false_positive=10, false_negative=30)
IMBALANCED_SCENARIO = sim.GaussianScenario((0, 0), (1, 1), positive_sd=1.5, prevalence=0.2)
SMALL_STUDY_PARAMS = {
    "replications": 3,
    "sizes": [200],
    "progress": False,
    "scenarios": {"rare": IMBALANCED_SCENARIO},
}
METRIC_NAMES = ["error", "cost_10_30", "cost_9_33", "cost_11_27"]


class RecordingScenario:
    """Scenario that records its samples and the folds that the study draws next."""

    def __init__(self):
        self.samples = []

    def sample(self, n, rng):
        self.samples.append(IMBALANCED_SCENARIO.sample(n, rng))
        fold_ids = copy.deepcopy(rng).permutation(200) % 5
        self.folds = [(fold_ids != k, fold_ids == k) for k in range(5)]
        return self.samples[-1]


def compute_metrics(model, X, y):
    p = model.predict_risk(X)
    mean_costs = [
        np.mean(np.where(y, false_negative_cost * (p <= 0.25), false_positive_cost * (p > 0.25)))
        for false_positive_cost, false_negative_cost in ((10, 30), (9, 33), (11, 27))
    ]
    return dict(zip(METRIC_NAMES, [np.mean((p > 0.5) != y), *mean_costs]))


def run_one_replication(study, **params):
    scenario = RecordingScenario()
    results = study(
        1, sizes=[200], scenarios={"own": scenario}, costs=COSTS, progress=False, **params
    )
    values = results.query("fit_loss == select_loss == 'beta'").set_index("metric")["value"]
    return values[METRIC_NAMES].to_dict(), scenario


def test_cart_study_uses_given_parameters():
    beta_loss, node_sizes = cbc.BetaLoss(2, 6), {"min_samples_split": 8, "min_samples_leaf": 3}
    actual, scenario = run_one_replication(sim.cart_study, beta=beta_loss, least_cp=0, **node_sizes)
    model = cbc.TreeClassifier(
        fit_loss=beta_loss, select_loss=beta_loss, shrinkage=0, cv=scenario.folds, **node_sizes
    )
    assert model.fit(*scenario.samples[0]).n_leaves_ > 1
    assert actual == pytest.approx(compute_metrics(model, *scenario.samples[1]))


@pytest.mark.filterwarnings("ignore:The best number of steps is the limit")
@pytest.mark.parametrize(
    ("beta_argument", "beta"), [(None, cbc.BetaLoss(1, 3)), [cbc.BetaLoss(5, 15)] * 2]
)
def test_boosting_study_scales_learning_rate_by_max_hessian(beta_argument, beta):
    def compute_max_hessian(loss):
        f = np.linspace(-6, 2, 8001)
        p = 1 / (1 + np.exp(-f))
        return np.max(loss.weight(p) * (p * (1 - p)) ** 2)

    actual, scenario = run_one_replication(sim.boosting_study, beta=beta_argument)
    learning_rate = 1.1 * compute_max_hessian(cbc.BetaLoss(1, 10)) / compute_max_hessian(beta)
    params = {"base_learner": "linear", "learning_rate": learning_rate, "max_iter": 1000}
    model = cbc.BoostingClassifier(fit_loss=beta, select_loss=beta, cv=scenario.folds, **params)
    assert actual == pytest.approx(
        compute_metrics(model.fit(*scenario.samples[0]), *scenario.samples[1])
    )


@pytest.mark.parametrize("study", [sim.cart_study, sim.boosting_study])
@pytest.mark.parametrize(
    "overrides",
    [{"costs": COSTS}, {"beta": cbc.BetaLoss(2, 20)}, {"scenarios": {1: IMBALANCED_SCENARIO}}],
)
@pytest.mark.filterwarnings("ignore:.*will hardly move")
def test_against_paper_rejects_other_settings(study, overrides):
    with pytest.raises(ValueError, match="not run as in the paper"):
        sim.against_paper(study(2, sizes=[100], progress=False, **overrides))


@pytest.mark.parametrize("study", [sim.cart_study, sim.boosting_study])
def test_scenario_can_return_categorical_frame(study):
    class CategoricalScenario:
        def sample(self, n, rng):
            town = rng.choice(["Bonn", "Ulm"], n)
            return pd.DataFrame({"town": town}), (town == "Ulm").astype(int)

    results = study(**SMALL_STUDY_PARAMS | {"scenarios": {"towns": CategoricalScenario()}})
    assert results.query("metric == 'error' and fit_loss == 'log'")["value"].max() == 0


@pytest.mark.parametrize("prevalence", [0.2, 0.03, 0.9])
def test_exact_risks_at_another_prevalence(prevalence):
    scenario = sim.GaussianScenario((0, 0), (1.5, 1.5), positive_sd=1.5, prevalence=prevalence)
    X, y = scenario.sample(1_000_000, 0)
    assert y.mean() == prevalence
    assert scenario.posterior(X).mean() == pytest.approx(prevalence, rel=0.01)
    assert COSTS(y, scenario.posterior(X)) == pytest.approx(scenario.bayes_risk(COSTS), rel=0.015)
    best_linear_cost = min(
        COSTS(y, X.sum(axis=1) > threshold) for threshold in np.linspace(-6, 6, 61)
    )
    assert best_linear_cost == pytest.approx(scenario.best_linear_risk(COSTS), rel=0.015)


def test_run_study_uses_model_costs_and_accepts_ranking_loss():
    methods = {
        "exact": cbc.LinearClassifier(costs=COSTS),
        "ranking": cbc.LinearClassifier(costs=COSTS, fit_loss=cbc.RankingLoss(), cv=None),
    }
    manual_metrics = {"cost_10_30": lambda model, X, y: COSTS(y, model.predict(X))}
    pd.testing.assert_frame_equal(
        sim.run_study(methods, **SMALL_STUDY_PARAMS),
        sim.run_study(methods, metrics=manual_metrics, **SMALL_STUDY_PARAMS),
    )
    range_methods = {"range": cbc.LinearClassifier(costs=cbc.BetaLoss(2, 8))}
    assert set(sim.run_study(methods | range_methods, **SMALL_STUDY_PARAMS)["metric"]) == {
        "cost_10_30",
        "cost_1_4",
    }
    auc_results = sim.run_study(
        methods, metrics={"1 - AUC": cbc.RankingLoss()}, **SMALL_STUDY_PARAMS
    )["value"]
    assert auc_results.between(0.1, 0.3).all()
    with pytest.raises(ValueError, match="gives none"):
        sim.run_study(methods, metrics={"brier": cbc.BrierLoss()}, **SMALL_STUDY_PARAMS)


def test_as_table_reproduces_published_tables():
    published_results = sim.published_tables().assign(replication=0)
    table_1, table_9 = (
        sim.as_table(published_results[published_results["table"] == k]) for k in (1, 9)
    )
    assert table_1.loc["cost"].tolist() == [0.343, 0.350, 0.490, 0.420]
    assert table_9.loc["log"].tolist() == [0.1833, 4.0518, 3.7776, 4.3259, 0.3629, 0.1291]
    assert "cost 10:100" in table_9.to_latex()


@pytest.mark.parametrize(
    ("study", "shape"), [(sim.cart_study, (16, 4)), (sim.boosting_study, (6, 6))]
)
def test_as_table_contains_means_and_no_underscores(study, shape):
    results = study(costs=COSTS, **SMALL_STUDY_PARAMS)
    table = sim.as_table(results)
    assert table.shape == shape
    assert "_" not in table.to_latex()
    assert table.sum(axis=None) == pytest.approx(sim.summarise(results)["mean"].sum())
    with pytest.raises(ValueError, match="metric='cost_10_100'"):
        sim.as_table(results, metric="cost_10_100")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"costs": cbc.BetaLoss(1, 3)}, "costs must be a CostLoss"),
        ({"beta": (1, 3)}, "beta must be a BetaLoss"),
        ({"scenarios": [IMBALANCED_SCENARIO]}, "dict of scenarios"),
        ({"min_samples_leaf": 0}, "min_samples_leaf"),
        (
            {"scenarios": {0: sim.GaussianScenario((0,), (1,), prevalence=0.001)}},
            "one class in a sample of 200",
        ),
    ],
)
def test_invalid_parameters_raise(overrides, message):
    with pytest.raises(ValueError, match=message):
        sim.cart_study(**SMALL_STUDY_PARAMS | overrides)


def test_against_paper_rejects_other_node_sizes():
    with pytest.raises(ValueError, match="not run as in the paper"):
        sim.against_paper(sim.cart_study(2, sizes=[100], min_samples_leaf=45, progress=False))


def test_vanishing_initial_gradient_warns():
    with pytest.warns(ConvergenceWarning, match="'beta' will hardly move"):
        results = sim.boosting_study(1, sizes=[100], beta=cbc.BetaLoss(2, 30), progress=False)
    brier_values = results.query("fit_loss == 'beta' and metric == 'brier'")["value"]
    np.testing.assert_allclose(brier_values, 0.25, atol=1e-3)


class ScenarioWithoutPrevalence:
    def __init__(self, prevalence):
        self.sample = sim.GaussianScenario((0,), (1,), prevalence=prevalence).sample


def test_stall_warning_uses_sample_prevalence():
    def run_boosting_study(beta, prevalence):
        scenarios = {"own": ScenarioWithoutPrevalence(prevalence)}
        return sim.boosting_study(beta=beta, **SMALL_STUDY_PARAMS | {"scenarios": scenarios})

    run_boosting_study(cbc.BetaLoss(2, 30), 0.1)  # would stall at 0.5; a warning fails the test
    with pytest.warns(ConvergenceWarning, match="'beta' will hardly move .* prevalence, 0.9,"):
        run_boosting_study(cbc.BetaLoss(1, 10), 0.9)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_custom_beta_weight_reproduces_beta_cells(n_jobs):
    loss = cbc.CustomLoss(lambda c: 10 * (1 - c) ** 9)
    params = {"replications": 20, "sizes": [100], "progress": False}
    splitting_criteria = sim.CART_SPLITTING | {"own": (loss, loss)}
    pruning_criteria = sim.CART_PRUNING | {"own": loss}
    results = sim.cart_study(
        splitting=splitting_criteria, pruning=pruning_criteria, n_jobs=n_jobs, **params
    )
    for column in ("fit_loss", "select_loss"):
        custom_values, beta_values = (
            results.loc[results[column] == label, "value"] for label in ("own", "beta")
        )
        assert len(custom_values) == 2 * 20 * 5 * 4
        np.testing.assert_allclose(custom_values, beta_values)
    paper_rows = results.query("fit_loss != 'own' and select_loss != 'own'")
    pd.testing.assert_frame_equal(
        sim.against_paper(paper_rows), sim.against_paper(sim.cart_study(**params))
    )


def test_cart_study_uses_given_losses():
    scenario, beta = RecordingScenario(), cbc.BetaLoss(2, 6)
    losses = {"splitting": {"a": (cbc.LogLoss(), beta)}, "pruning": {"b": cbc.BrierLoss()}}
    results = sim.cart_study(
        1, sizes=[200], scenarios={0: scenario}, costs=COSTS, least_cp=0, progress=False, **losses
    )
    model = cbc.TreeClassifier(
        fit_loss=cbc.LogLoss(),
        prune_loss=beta,
        select_loss=cbc.BrierLoss(),
        shrinkage=0,
        cv=scenario.folds,
        min_samples_split=20,
        min_samples_leaf=7,
    )
    assert model.fit(*scenario.samples[0]).n_leaves_ > 1
    actual = results.set_index("metric")["value"].to_dict()
    assert actual == pytest.approx(compute_metrics(model, *scenario.samples[1]))


@pytest.mark.parametrize(
    ("column", "overrides"),
    [
        ("fit_loss", {"splitting": sim.CART_SPLITTING | {"beta": (cbc.LogLoss(), sim.COSTS)}}),
        ("select_loss", {"pruning": sim.CART_PRUNING | {"beta": cbc.LogLoss()}}),
    ],
)
def test_against_paper_rejects_only_altered_cart_labels(column, overrides):
    results = sim.cart_study(2, sizes=[100], progress=False, **overrides)
    with pytest.raises(ValueError, match=rf"{column} \['beta'\] were not run as in the paper"):
        sim.against_paper(results)
    assert len(sim.against_paper(results[results[column] != "beta"])) == 96


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"splitting": {"own": cbc.LogLoss()}}, r"splitting\['own'\] must be a pair"),
        ({"splitting": {"own": (cbc.HingeLoss(), COSTS)}}, "pair of proper losses"),
        ({"pruning": {"own": (COSTS, COSTS)}}, r"pruning\['own'\] must be a loss"),
        ({"pruning": [COSTS]}, "must be dicts"),
        ({"pruning": {}}, "A study needs"),
    ],
)
def test_invalid_cart_losses_are_rejected(overrides, message):
    with pytest.raises(ValueError, match=message):
        sim.cart_study(**SMALL_STUDY_PARAMS | overrides)


@pytest.mark.parametrize("defaults", [sim.CART_SPLITTING, sim.CART_PRUNING])
def test_cart_defaults_are_read_only_and_picklable(defaults):
    with pytest.raises(TypeError, match="does not support item assignment"):
        defaults["own"] = defaults["beta"]
    assert pickle.loads(pickle.dumps(defaults)) == defaults


def test_edited_boosting_defaults_are_used_and_not_compared_with_paper(monkeypatch):
    monkeypatch.setitem(sim.BOOSTING_METHODS, "beta", sim.BOOSTING_METHODS["log"])
    monkeypatch.setitem(sim.SCENARIOS, 2, IMBALANCED_SCENARIO)
    results = sim.boosting_study(2, sizes=[100], progress=False)
    log_values, beta_values = (
        results.loc[results["fit_loss"] == label, "value"] for label in ("log", "beta")
    )
    assert log_values.tolist() == beta_values.tolist()
    for rows in ("scenario == 1", "fit_loss == 'log'"):
        with pytest.raises(ValueError, match="not run as in the paper"):
            sim.against_paper(results.query(rows))
