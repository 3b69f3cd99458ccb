"""Precomputed forecasts: their comparison, decision curves and plots."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

import cbc
from benchmarks.forecast_coverage import SETTINGS, measure_coverage
from tests.examples import COSTS_1_TO_5

SCENARIO = cbc.simulation.GaussianScenario((0, 0), (1, 1), prevalence=0.2)
X, y = SCENARIO.sample(500, 0)
FORECASTS = {"true": SCENARIO.posterior(X), "crude": SCENARIO.posterior(X * [1, 0]).round(2)}
BETA_LOSS = cbc.BetaLoss.from_thresholds(0.05, 0.2)
WEIGHT = np.random.default_rng(0).lognormal(size=500)


def run_compare(models=FORECASTS, X=None, y=y, costs=BETA_LOSS, **params):
    return cbc.compare(models, X, y, costs=costs, **params)


def test_precomputed_frozen_and_refitted_models_in_one_comparison():
    inverted_model = LogisticRegression().fit(-X, y)
    models = {
        "score": FORECASTS["true"],
        "frozen": make_pipeline(FrozenEstimator(inverted_model)),
        "new": inverted_model,
    }
    index = pd.Index([f"case {k}" for k in range(500)])
    result = run_compare(models, X, pd.Series(y, index), COSTS_1_TO_5, cv=KFold())
    expected = {
        "score": FORECASTS["true"],
        "frozen": inverted_model.predict_proba(X)[:, 1],
        "new": cross_val_predict(inverted_model, X, y, cv=KFold(), method="predict_proba")[:, 1],
    }
    pd.testing.assert_frame_equal(
        result.predictions, pd.DataFrame(expected, index), check_names=False
    )
    assert result.table["cost"][:3].tolist() == pytest.approx(
        [COSTS_1_TO_5(y, p) for p in expected.values()]
    )
    assert "Refitted in 5 folds: new." in result.verdict
    assert "in making them: score, frozen." in result.verdict


def test_rows_never_held_out_have_nan_prediction():
    predictions = run_compare({"m": LogisticRegression()}, X, cv=TimeSeriesSplit(4)).predictions
    assert predictions["m"].isna().tolist() == [True] * 100 + [False] * 400


def test_verdict_states_range_only_for_uncertain_costs():
    assert "the risk threshold is 5% to 20%" in run_compare().verdict
    assert "a false alarm at 1 and a miss at 5." in run_compare(costs=COSTS_1_TO_5).verdict
    assert "Knowing" not in run_compare(costs=COSTS_1_TO_5).verdict


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
def test_metrics_match_confusion_matrix(weight):
    thresholds = [0.3, 0.05, 0.1, 0.1]  # the crude forecast has ties with each
    table = run_compare(sample_weight=weight).at(thresholds, against="true")
    assert table.index.tolist() == [(name, t) for name in FORECASTS for t in thresholds]
    for (name, t), row in table.iterrows():
        confusion_matrices = (
            confusion_matrix(y, FORECASTS[k] > t, sample_weight=weight, normalize="all")
            for k in (name, "true")
        )
        (tn, fp, fn, tp), (_, reference_fp, _, reference_tp) = (
            matrix.ravel() for matrix in confusion_matrices
        )
        expected = {
            "net_benefit": tp - fp * t / (1 - t),
            "sensitivity": tp / (tp + fn),
            "specificity": tn / (tn + fp),
            "ppv": tp / (tp + fp),
            "difference": tp - reference_tp - (fp - reference_fp) * t / (1 - t),
        }
        assert row[list(expected)].to_dict() == pytest.approx(expected)
        assert all(row[f"{k}_low"] <= row[k] <= row[f"{k}_high"] for k in expected)


def test_net_benefit_and_decomposition_match_reference_packages(load_fixture):
    data, curve = load_fixture("forecast"), load_fixture("forecast_dcurves")
    actual = run_compare({"p": data["p"]}, y=data["y"]).at(curve["threshold"])["net_benefit"]
    np.testing.assert_allclose(actual, curve["net_benefit"], atol=1e-12)
    losses = {"brier": cbc.BrierLoss(), "log": cbc.LogLoss()}
    for _, row in load_fixture("forecast_decomposition").iterrows():
        weight = data["weight"] if row.pop("weighted") else None
        components = cbc.decompose(data["y"], data["p"], losses[row.pop("loss")], weight)
        assert components.to_dict() == pytest.approx(row.to_dict(), abs=1e-12)


@pytest.mark.parametrize("threshold", [0.01, 0.2, 0.8])
def test_unweighted_proportions_have_clopper_pearson_intervals(threshold):
    row, is_flagged = run_compare().at(threshold).loc["true"].iloc[0], FORECASTS["true"] > threshold
    for name, successes in (
        ("sensitivity", is_flagged[y == 1]),
        ("specificity", ~is_flagged[y == 0]),
        ("ppv", y[is_flagged]),
    ):
        exact_interval = stats.binomtest(int(successes.sum()), len(successes)).proportion_ci()
        assert (row[f"{name}_low"], row[f"{name}_high"]) == pytest.approx(exact_interval, abs=0.015)


def test_grouped_duplicates_do_not_change_decision_curve():
    rows, t = np.repeat(np.arange(500), 3), np.linspace(0.02, 0.999, 900)
    duplicated_result = run_compare(
        {name: p[rows] for name, p in FORECASTS.items()}, y=y[rows], groups=rows
    )
    pd.testing.assert_frame_equal(
        duplicated_result.at(t, against="crude"), run_compare().at(t, against="crude")
    )


def test_ppv_is_nan_without_predicted_positives():
    assert run_compare().at(0.9999).filter(like="ppv").isna().all(axis=None)


def test_intervals_cover_with_rare_positives_and_heavy_tailed_costs():
    assert (
        measure_coverage(SETTINGS["1% positive, heavy-tailed costs"], 300, cases=10**6).min()
        >= 0.92
    )


def plot_lines(kind, **params):
    ax = run_compare(**params).plot(Figure().subplots(), kind=kind)
    return ax, {line.get_label(): line.get_xydata().T for line in ax.lines}


def test_roc_curve_area_equals_auc():
    for name, p in FORECASTS.items():
        x, height = plot_lines("roc", sample_weight=WEIGHT)[1][name]
        assert -np.trapezoid(height, x) == pytest.approx(
            roc_auc_score(y, p, sample_weight=WEIGHT), abs=1e-4
        )


def test_reliability_diagram_matches_isotonic_regression():
    for name, p in FORECASTS.items():
        plotted_values = np.interp(p, *plot_lines("calibration")[1][name])
        np.testing.assert_allclose(
            plotted_values, IsotonicRegression().fit_transform(p, y), atol=1e-12
        )


def test_decision_curve_band_is_paired_with_trivial_rule():
    ax, plotted_lines = plot_lines("decision")
    t, benefit = plotted_lines["true"]
    row = run_compare().at(t, against="trivial rule").loc["true"]
    np.testing.assert_allclose(benefit, row["net_benefit"])
    band = ax.collections[0].get_paths()[0].vertices
    lower_bounds = [band[band[:, 0] == x, 1].min() for x in t]
    np.testing.assert_allclose(
        lower_bounds - plotted_lines["flag everyone"][1].clip(0), row["difference_low"], atol=1e-9
    )


@pytest.mark.parametrize(
    ("kind", "exact", "bounds"), [("cost", 4, [4, 19]), ("decision", 0.2, [0.05, 0.2])]
)
def test_costs_are_marked_in_axis_units(kind, exact, bounds):
    ax, _ = plot_lines(kind, costs=cbc.CostLoss(false_positive=1, false_negative=4))
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), exact)
    ax, _ = plot_lines(kind, costs=cbc.BetaLoss.from_cost_ratio(4, 19))
    np.testing.assert_allclose(np.sort(ax.patches[0].get_bbox().intervalx), bounds)


@pytest.mark.parametrize("kind", ["cost", "decision", "calibration", "roc"])
def test_plot_labels_are_not_parsed_as_mathtext(kind):
    ax = run_compare({"_$x^$": FORECASTS["true"]}).plot(Figure().subplots(), kind=kind)
    ax.figure.savefig(io.BytesIO())
    assert ax.get_legend().get_texts()[0].get_text() == "_$x^$"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"models": {"old": FORECASTS["true"][1:]}}, r"'old'.*499 rows"),
        (
            {"models": {"old": pd.Series(FORECASTS["true"])[::-1]}, "y": pd.Series(y)},
            "different orders",
        ),
        (
            {"models": {"old": pd.Series(FORECASTS["true"], range(1, 501))}, "y": pd.Series(y)},
            "index of 'old'",
        ),
        ({"models": {"old": None}}, "one value for each case"),
        ({"cv": "junk"}, "cv must be"),
        (
            {"models": {"old": 100 * FORECASTS["true"]}},
            r"'old' must hold probabilities in \[0, 1\]",
        ),
        ({"models": {"old": np.where(y, np.nan, 0.5)}}, "'old' is missing"),
        ({"models": {"old": np.c_[y, 1 - y]}}, "more than one column"),
        ({"models": {"new": LogisticRegression()}}, "'new' is a model, so it needs X"),
        ({"y": np.where(y, "bad", "good"), "costs": cbc.BetaLoss(2, 2)}, "pos_label"),
    ],
)
def test_invalid_forecasts_raise(overrides, message):
    with pytest.raises(ValueError, match=message):
        run_compare(**overrides)


def test_invalid_threshold_against_and_kind_raise():
    with pytest.raises(ValueError, match="between 0 and 1"):
        run_compare().at([5, 20])
    with pytest.raises(ValueError, match="against must be one of"):
        run_compare().at(0.1, against="other")
    with pytest.raises(ValueError, match="kind="):
        run_compare().plot(kind="lift")
