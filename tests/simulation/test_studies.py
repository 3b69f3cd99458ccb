import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cbc
from cbc import simulation
from cbc.simulation import COSTS, SCENARIOS

CELL_COLUMNS = ["scenario", "n", "fit_loss", "select_loss", "metric"]


def compute_z_scores(results, reference):
    cells = reference.merge(simulation.summarise(results), on=CELL_COLUMNS, how="left")
    return ((cells["mean_x"] - cells["mean_y"]) / np.hypot(cells["se_x"], cells["se_y"])).to_numpy()


@pytest.mark.parametrize("seed", [2014, 1])
def test_cart_study_matches_rpart_reference(load_fixture, seed):
    results = simulation.cart_study(seed=seed, n_jobs=-1, sizes=[100], progress=False)
    assert np.abs(compute_z_scores(results, load_fixture("reference_cart"))).max() < 4


def test_boosting_study_matches_reference_and_paper(load_fixture):
    runs = [simulation.boosting_study(seed=s, n_jobs=-1, progress=False) for s in (2014, 1, 2)]
    # Costs are skewed, so one seed can give a large z-score. Pooling separates bias from noise.
    z_scores = compute_z_scores(pd.concat(runs), load_fixture("reference_boosting"))
    assert np.abs(z_scores).max() < 4
    assert simulation.against_paper(runs[0])["agrees"].sum() >= 120


def test_seed_determines_each_replication():
    short_run, long_run = (simulation.cart_study(k, seed=3, progress=False) for k in (2, 12))
    assert list(short_run) == [
        "scenario",
        "n",
        "replication",
        "fit_loss",
        "select_loss",
        "metric",
        "value",
    ]
    pd.testing.assert_frame_equal(
        short_run, long_run.query("replication < 2").reset_index(drop=True)
    )
    assert not short_run.equals(simulation.cart_study(2, seed=4, progress=False))


def test_against_paper_matches_tables_to_study():
    for study, tables, cell_count in (
        (simulation.cart_study, range(1, 9), 128),
        (simulation.boosting_study, range(9, 13), 136),
    ):
        matched_cells = simulation.against_paper(study(2, progress=False))
        assert (set(matched_cells["table"]), len(matched_cells)) == (set(tables), cell_count)


def test_methods_use_same_samples():
    identical_methods = {name: cbc.TreeClassifier(random_state=None) for name in "ab"}
    results = simulation.run_study(identical_methods, replications=5, progress=False)
    assert results["value"].nunique() > 1
    difference = simulation.paired_difference(results, {"method": "a"}, {"method": "b"})
    assert (difference[["difference", "low", "high"]] == 0).all(axis=None)


def test_paired_difference_is_paired_t_interval():
    values = np.random.default_rng(0).normal(size=(2, 8))
    results = pd.DataFrame(
        {
            "n": 1,
            "replication": [*range(8)] * 2,
            "method": np.repeat(["a", "b"], 8),
            "value": values.ravel(),
        }
    )
    shuffled_results = results.sample(frac=1, random_state=0)
    row = simulation.paired_difference(shuffled_results, {"method": "a"}, {"method": "b"}).iloc[0]
    assert (row.low, row.high) == pytest.approx(stats.ttest_rel(*values).confidence_interval())


@pytest.mark.parametrize(
    "scenario", [*SCENARIOS.values(), simulation.GaussianScenario((0, 1), (1, 1), 1, 3)]
)
def test_exact_risks_match_simulation(scenario):
    X, y = scenario.sample(1_000_000, 0)
    p = scenario.posterior(X)
    negative_density = (
        stats.norm(scenario.negative_mean, scenario.negative_sd).pdf(X[:50]).prod(axis=1)
    )
    positive_density = (
        stats.norm(scenario.positive_mean, scenario.positive_sd).pdf(X[:50]).prod(axis=1)
    )
    np.testing.assert_allclose(p[:50], positive_density / (negative_density + positive_density))
    for costs in (COSTS, cbc.CostLoss(false_positive=1, false_negative=1)):
        assert costs(y, p) == pytest.approx(scenario.bayes_risk(costs), rel=0.01)


def test_best_linear_risks():
    assert SCENARIOS[1].best_linear_risk(COSTS) == pytest.approx(SCENARIOS[1].bayes_risk(COSTS))
    assert SCENARIOS[2].best_linear_risk(COSTS) == pytest.approx(4.1731, abs=5e-5)


@pytest.mark.parametrize(
    "invalid_params", [{"replications": 0}, {"seed": -1}, {"sizes": [4]}, {"sizes": [100, 100]}]
)
def test_invalid_parameters_raise(invalid_params):
    with pytest.raises(ValueError, match=next(iter(invalid_params))):
        simulation.cart_study(**invalid_params)


@pytest.mark.parametrize("drop_attrs", [False, True])
def test_against_paper_accepts_row_subset(drop_attrs):
    results = simulation.cart_study(3, progress=False)
    full_comparison = simulation.against_paper(results)
    if drop_attrs:  # a CSV round trip drops attrs
        results.attrs = {}
    subset_comparison = simulation.against_paper(results.query("select_loss == 'beta'"))
    pd.testing.assert_frame_equal(
        subset_comparison, full_comparison.query("select_loss == 'beta'").reset_index(drop=True)
    )
    ambiguous_results = results.query("select_loss == fit_loss == 'beta'")
    if drop_attrs:
        with pytest.raises(ValueError, match="both studies"):
            simulation.against_paper(ambiguous_results)
    else:
        assert set(simulation.against_paper(ambiguous_results)["study"]) == {"cart"}


@pytest.mark.parametrize(
    "overrides",
    [
        {"methods": {"beta": (cbc.BetaLoss(2, 2), 1.1)}},
        {"methods": {"log": (cbc.LogLoss(), 0.5)}},
        {"max_iter": 10},
    ],
)
def test_against_paper_rejects_altered_methods(overrides):
    with pytest.raises(ValueError, match="not run as in the paper"):
        simulation.against_paper(simulation.boosting_study(2, progress=False, **overrides))


def test_paired_difference_rejects_duplicate_run():
    results = pd.concat([simulation.cart_study(2, progress=False)] * 2)
    with pytest.raises(ValueError, match="occurs twice"):
        simulation.paired_difference(results, {"fit_loss": "log"}, {"fit_loss": "beta"})
