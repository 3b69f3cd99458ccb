import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cbc
from cbc import plots
from tests.examples import for_each_classifier, make_two_column_data

SPECIAL_LABEL = r"_a $\oops{$"  # unescaped, it is omitted from legends and fails in mathtext
X_array, y = cbc.simulation.SCENARIOS[1].sample(400, 0)
X = pd.DataFrame(
    {SPECIAL_LABEL: X_array[:, 1], "kind": np.where(X_array[:, 3] > 2, SPECIAL_LABEL, "b")}
)
COSTS = cbc.CostLoss(false_positive=1, false_negative=5)


@pytest.fixture
def ax():
    ax = Figure().subplots()
    yield ax
    ax.figure.draw_without_rendering()


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_import_defers_pyplot_and_plots_work():
    code = (
        "import sys, cbc\n"
        "assert not {'matplotlib.pyplot', 'lightgbm', 'xgboost'} & set(sys.modules)\n"
        "import matplotlib; matplotlib.use('agg')\n"
        "assert cbc.plots.impurity(cbc.LogLoss()).lines"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("costs", [COSTS, cbc.BetaLoss(2, 8)])
def test_comparison_plot(ax, costs):
    result = cbc.compare({SPECIAL_LABEL: cbc.LinearClassifier(cv=None)}, X, y, costs=costs)
    assert result.plot(ax) is ax
    assert get_legend_labels(ax) == [SPECIAL_LABEL, "trivial rule"]
    ratio, loss = ax.lines[1].get_data()
    np.testing.assert_allclose(loss, np.minimum(1, ratio) / (1 + ratio) / 2)


@pytest.mark.parametrize(
    "loss", [COSTS, cbc.LogLoss(), cbc.BetaLoss(7, 63), cbc.CustomLoss(lambda c: c < 0.3)]
)
def test_loss_plots(ax, loss):
    p, plotted_values = plots.impurity(loss, label=SPECIAL_LABEL, ax=ax).lines[0].get_data()
    np.testing.assert_array_equal(plotted_values, loss.impurity(p))
    p, plotted_values = plots.partial_losses(loss, ax=ax).lines[2].get_data()
    np.testing.assert_array_equal(plotted_values, loss.partial(p)[1])
    c, plotted_values = plots.weight(loss, ax=ax).lines[3].get_data()
    assert np.average(c, weights=plotted_values) == pytest.approx(loss.threshold, abs=1e-3)
    assert len({line.get_color() for line in ax.lines}) == 4


@pytest.mark.parametrize("depth", [0, 2])
def test_tree_plot(ax, depth):
    model = cbc.TreeClassifier(cv=None).fit(X, y)
    texts = plots.tree(model, depth, ax=ax).texts
    rules = model.nodes_.query("depth <= @depth")["rule"]
    assert [text.get_text().split("\n")[0] for text in texts] == rules.tolist()
    assert len({text.get_position() for text in texts}) == len(texts)
    assert any(text.get_text().endswith("…") for text in texts)


@pytest.mark.parametrize(
    "make_classifier", [cbc.TreeClassifier, cbc.BoostingClassifier, cbc.LinearClassifier]
)
def test_cv_curve_marks_selected_candidate(ax, make_classifier):
    for line in plots.cv_curve(make_classifier().fit(X, y), ax=ax).lines:
        (marker_index,) = line.get_markevery()
        assert line.get_ydata()[marker_index] == pytest.approx(np.nanmin(line.get_ydata()))
    with pytest.raises((ValueError, AttributeError), match="There is no"):
        plots.cv_curve(make_classifier(cv=None).fit(X, y), ax=ax)


@pytest.mark.parametrize(
    "model", [cbc.LinearClassifier(), cbc.BoostingClassifier(base_learner="linear", cv=None)]
)
def test_coefficient_path_plot(ax, model):
    plots.coefficient_path(model.fit(X, y), ax=ax)
    plotted_values = ax.lines[get_legend_labels(ax).index(SPECIAL_LABEL)].get_ydata()
    np.testing.assert_array_equal(plotted_values, model.coefficient_path_[SPECIAL_LABEL])


def test_effect_and_importance_plots():
    X_missing = X.assign(**{SPECIAL_LABEL: X[SPECIAL_LABEL].mask(X.index < 20)})
    model = cbc.LinearClassifier(cv=None).fit(X_missing, y)
    numeric_ax, categorical_ax, importance_ax = Figure().subplots(3)
    x, effect = plots.effect(model, X_missing, SPECIAL_LABEL, ax=numeric_ax).lines[0].get_data()
    np.testing.assert_allclose(np.diff(effect) / np.diff(x), model.coefficients_[SPECIAL_LABEL])
    assert get_legend_labels(numeric_ax) == ["if missing"]
    plots.effect(model, X_missing, "kind", ax=categorical_ax)
    assert [label.get_text() for label in categorical_ax.get_yticklabels()] == [SPECIAL_LABEL, "b"]
    plotted_values = plots.importance(model, X_missing, y, ax=importance_ax).lines[0].get_xdata()
    assert (
        plotted_values.tolist() == cbc.effects.permutation_importance(model, X_missing, y).tolist()
    )
    importance_ax.figure.draw_without_rendering()


@for_each_classifier
def test_effect_plot_lists_ordered_levels_from_top(ax, make_classifier):
    grades = ["low", "medium", "high"]
    table = pd.DataFrame({"grade": pd.Categorical(np.repeat(grades, 200), grades, ordered=True)})
    labels = np.tile(np.arange(200), 3) < np.repeat([20, 100, 180], 200)
    plots.effect(make_classifier().fit(table, labels), table, "grade", ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == grades
    log_odds, heights = ax.lines[0].get_data()
    assert heights.tolist() == ax.get_yticks().tolist() == [0, -1, -2]
    assert (np.diff(log_odds) > 0).all()


def make_search_pipeline(classifier):
    return GridSearchCV(make_pipeline(StandardScaler(), classifier), {}, cv=2)


@for_each_classifier
def test_effect_and_importance_plots_accept_searched_pipeline(make_classifier):
    table, labels = make_two_column_data()
    model = make_search_pipeline(make_classifier()).fit(table, labels)
    effect_ax, importance_ax = Figure().subplots(2)
    x, log_odds = plots.effect(model, table, "a", ax=effect_ax).lines[0].get_data()
    assert (x.tolist(), effect_ax.get_ylabel()) == ([0, 1], "Log-odds of 1")
    expected = [model.decision_function(table.assign(a=value)).mean() for value in x]
    np.testing.assert_allclose(log_odds, expected, atol=1e-6)
    plots.importance(model, table, labels, ax=importance_ax)
    assert [label.get_text() for label in importance_ax.get_yticklabels()] == ["a", "b"]


@pytest.mark.parametrize(
    ("plot", "make_classifier"),
    [
        (plots.tree, cbc.TreeClassifier),
        (plots.cv_curve, cbc.TreeClassifier),
        (plots.coefficient_path, cbc.LinearClassifier),
    ],
)
def test_model_plots_draw_final_classifier_of_search(plot, make_classifier):
    model = make_search_pipeline(make_classifier()).fit(X_array, y)
    actual, expected = (
        [line.get_xydata().tolist() for line in plot(estimator, ax=Figure().subplots()).lines]
        for estimator in (model, model.best_estimator_[-1])
    )
    assert actual == expected != []
