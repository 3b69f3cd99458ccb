"""Summaries of studies with unusual labels, of concatenated runs, and of CSV results."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cbc
from cbc import simulation as sim
from tests.examples import for_each_classifier

SMALL_STUDY_PARAMS = {"sizes": [100], "scenarios": {1: sim.SCENARIOS[1]}, "progress": False}
SUMMARIES = [sim.summarise, sim.as_table, sim.against_paper]
for_each_summary = pytest.mark.parametrize("summary", SUMMARIES)


def reload_csv(results):
    return pd.read_csv(io.StringIO(results.to_csv(index=False)))


def run_depths(labels):
    methods = {
        label: cbc.TreeClassifier(max_depth=depth, cv=None)
        for label, depth in zip(labels, (1, 2, None))
    }
    return sim.run_study(methods, replications=4, **SMALL_STUDY_PARAMS)


@pytest.mark.parametrize(
    "labels",
    [[2, 4, None], ["a", "None", None], ["a_b", "a b", 2], [2, "2", 2.5], [(1, 2), (1, 3), None]],
    ids=str,
)
def test_summaries_distinguish_method_labels(labels):
    results = run_depths(labels)
    values = run_depths("abc")["value"].to_numpy().reshape(4, 3)
    summary = sim.summarise(results)
    assert list(map(repr, summary["method"])) == list(map(repr, labels))
    np.testing.assert_allclose(summary[["mean", "se"]].T, [values.mean(axis=0), stats.sem(values)])
    table = sim.as_table(results)
    assert table.index.is_unique
    np.testing.assert_allclose(table["cost"], values.mean(axis=0))
    assert sim.as_table(results, method=labels[2]).squeeze() == pytest.approx(values[:, 2].mean())
    difference = sim.paired_difference(results, {"method": labels[2]}, {"method": labels[0]})
    expected = stats.ttest_rel(values[:, 2], values[:, 0]).confidence_interval()
    np.testing.assert_allclose(difference[["low", "high"]], [expected])


@for_each_classifier
def test_summaries_keep_scenario_named_none(make_classifier):
    scenarios = {2: sim.SCENARIOS[1], None: sim.SCENARIOS[2]}
    methods = {"plain": make_classifier(), "shifted": make_classifier(prevalence=0.1)}
    results = sim.run_study(
        methods, replications=2, **SMALL_STUDY_PARAMS | {"scenarios": scenarios}
    )
    difference = sim.paired_difference(results, {"method": "plain"}, {"method": "shifted"})
    assert difference["scenario"].tolist() == [2, None]
    assert sim.as_table(results, method="plain").index.tolist() == [(2, "plain"), ("None", "plain")]


def test_label_none_survives_csv():
    results = run_depths([2, 4, None])
    for call in (
        sim.as_table,
        lambda rows: sim.summarise(rows)[["mean", "se", "replications"]],
        lambda rows: sim.paired_difference(rows, {"method": None}, {"method": 2})[["low", "high"]],
    ):
        np.testing.assert_allclose(call(reload_csv(results)), call(results))


def test_boosting_label_none_is_tabulated_and_not_compared_with_paper():
    methods = {"log": sim.BOOSTING_METHODS["log"], None: (cbc.LogLoss(), 0.5)}
    results = sim.boosting_study(2, methods=methods, **SMALL_STUDY_PARAMS)
    assert sim.as_table(results).index.tolist() == ["log", "None"]
    with pytest.raises(ValueError, match=r"fit_loss \[None\] were not run as in the paper"):
        sim.against_paper(results)
    assert len(sim.against_paper(results.dropna())) == 6


def run_cart(*counts_and_seeds):
    return pd.concat(
        sim.cart_study(replication_count, seed, **SMALL_STUDY_PARAMS)
        for replication_count, seed in counts_and_seeds
    )


@for_each_summary
@pytest.mark.parametrize(
    "runs",
    [
        [(6, 1), (12, 1)],
        [(1, 1), (1, 1)],
        [(2, 1), (4, 1), (4, 2)],
        [(4, 2), (2, 1), (3, 3), (4, 1)],
    ],
    ids=str,
)
def test_concatenated_runs_with_same_seed_raise(summary, runs):
    with pytest.raises(ValueError, match="occurs twice"):
        summary(run_cart(*runs))


@for_each_summary
def test_duplicate_replications_raise_after_csv_shuffle_or_partial_change(summary):
    results = run_cart((12, 1))
    other_beta = sim.cart_study(12, 1, beta=cbc.BetaLoss(2, 2), **SMALL_STUDY_PARAMS)
    for repeated_results in (reload_csv(results), results.iloc[[5]], other_beta):
        with pytest.raises(ValueError, match="occurs twice"):
            summary(pd.concat([results, repeated_results]).sample(frac=1, random_state=0))


@pytest.mark.parametrize(
    "runs", [[(6, 1), (12, 2)], [(1, 1), (12, 2)], [(3, seed) for seed in range(30)]], ids=len
)
def test_concatenated_runs_with_different_seeds_are_pooled(runs):
    results = run_cart(*runs)
    assert results.duplicated().any()  # some values coincide by chance
    renumbered_results = results.assign(replication=np.arange(len(results)) // 64)
    for summary in SUMMARIES:
        pd.testing.assert_frame_equal(summary(results), summary(renumbered_results))
    assert set(sim.summarise(results)["replications"]) == {
        sum(replication_count for replication_count, _ in runs)
    }
    method_pair = {"fit_loss": "log"}, {"fit_loss": "beta"}
    with pytest.raises(ValueError, match="renumber"):
        sim.paired_difference(results, *method_pair)
    assert len(sim.paired_difference(renumbered_results, *method_pair)) == 16


@pytest.mark.parametrize("study", [sim.cart_study, sim.boosting_study])
def test_csv_with_released_columns_is_summarised(study):
    results = study(3, **SMALL_STUDY_PARAMS)
    columns = ["scenario", "n", "replication", "fit_loss", "select_loss", "metric", "value"]
    for summary in SUMMARIES:
        pd.testing.assert_frame_equal(summary(reload_csv(results[columns])), summary(results))


def test_documented_latex_call_escapes_labels_and_their_names():
    label, escaped_label = "top 5% & $x$", r"top 5\% \& \$x\$"
    methods, metrics = {label: cbc.TreeClassifier()}, {label: cbc.BrierLoss()}
    results = sim.run_study(methods, metrics=metrics, replications=2, **SMALL_STUDY_PARAMS)
    stacked_results = pd.concat(results.assign(**{label: value}) for value in (label, "other"))
    latex = sim.as_table(stacked_results).rename_axis(columns=label).to_latex(escape=True)
    assert latex.count(escaped_label) == 6  # two axis names, a column, a stacked label and two rows
    assert not {"%", "$"} & set(latex.replace(escaped_label, ""))


def test_documentation_shows_only_escaping_latex_call():
    book_directory = Path(__file__).parents[2] / "book"
    pages = [
        *book_directory.glob("*.ipynb"),
        *book_directory.glob("*.md"),
        *book_directory.glob("api/*.md"),
    ]
    documentation = sim.as_table.__doc__ + "".join(page.read_text() for page in pages)
    assert set(re.findall(r"to_latex[\w(=)]*", documentation)) == {"to_latex(escape=True)"}
