"""Cross-validated cost of cbc's default classifiers and of other libraries on real datasets.

    python -m benchmarks.accuracy [--tables development|held-out] [--models NAME ...]

A false positive costs 1 and a false negative 5 or 10. All models use the same five stratified
folds, and are fitted, encoding included, on the training rows only. A run replaces the rows of its
models in benchmarks/results/ and summarises the whole file. The fit time is CPU time on one thread,
averaged over the folds.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from scipy.stats import gmean
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from tqdm import tqdm

import cbc
from benchmarks import cost_and_time, tables
from benchmarks.common import (
    FOLDS,
    RESULTS_DIRECTORY,
    make_early_stopping_booster,
    make_encoding_pipeline,
    make_logistic_cv,
)
from benchmarks.isolated import call_isolated
from benchmarks.out_of_fold import (
    Evaluator,
    Labels,
    compute_mean_cost,
    make_bayes_threshold_evaluator,
    make_cost_scorer,
    make_per_ratio_evaluator,
)
from benchmarks.threads import limit_to_one_thread

DATASET_COLLECTIONS = {"development": tables.DEVELOPMENT, "held-out": tables.HELD_OUT}


def make_cost_loss(cost_ratio: int) -> cbc.CostLoss:
    return cbc.CostLoss(false_positive=1, false_negative=cost_ratio)


def make_beta_loss(cost_ratio: int) -> cbc.BetaLoss:
    return cbc.BetaLoss.from_thresholds(1 / (1 + cost_ratio * 2), 1 / (1 + cost_ratio / 2))


def make_cbc_evaluator(
    estimator_class: type, **loss_factories: Callable[[int], cbc.Loss]
) -> Evaluator:
    """Return an evaluator of `estimator_class`, with default parameters except for the losses.

    `loss_factories` maps parameter names to functions that return a loss for a cost ratio.
    """
    return make_per_ratio_evaluator(
        lambda cost_ratio: estimator_class(
            costs=make_cost_loss(cost_ratio),
            **{
                parameter_name: make_loss(cost_ratio)
                for parameter_name, make_loss in loss_factories.items()
            },
        )
    )


def make_tuned_threshold_model(cost_ratio: int) -> Pipeline:
    logistic_model = LogisticRegression(max_iter=1000)
    return make_encoding_pipeline(
        TunedThresholdClassifierCV(logistic_model, scoring=make_cost_scorer(cost_ratio), cv=FOLDS)
    )


MODELS: dict[str, Evaluator] = {
    "trivial": make_bayes_threshold_evaluator(DummyClassifier(strategy="prior")),
    "cbc_boosting": make_cbc_evaluator(cbc.BoostingClassifier),
    "cbc_tree": make_cbc_evaluator(cbc.TreeClassifier),
    "cbc_linear": make_cbc_evaluator(cbc.LinearClassifier),
    "hist_gradient_boosting": make_bayes_threshold_evaluator(make_early_stopping_booster()),
    "catboost": partial(call_isolated, "accuracy:cross_validate", "catboost"),
    # With the default outer_bags=14, each fit takes minutes.
    "explainable_boosting": make_bayes_threshold_evaluator(
        ExplainableBoostingClassifier(outer_bags=2, n_jobs=1)
    ),
    "logistic_cv": make_bayes_threshold_evaluator(make_logistic_cv()),
    "tuned_threshold": make_per_ratio_evaluator(make_tuned_threshold_model),
    **{
        model_name: partial(call_isolated, "accuracy:cross_validate", model_name)
        for model_name in ("empulse_tree", "empulse_tree_tuned", "empulse_logit", "empulse_boost")
    },
}
# Candidates for the default losses. They are scored on the development datasets only.
VARIANTS: dict[str, Evaluator] = {
    "cbc_boosting_select_cost": make_cbc_evaluator(
        cbc.BoostingClassifier, select_loss=make_cost_loss
    ),
    "cbc_boosting_select_beta": make_cbc_evaluator(
        cbc.BoostingClassifier, select_loss=make_beta_loss
    ),
    "cbc_boosting_fit_beta": make_cbc_evaluator(
        cbc.BoostingClassifier, fit_loss=make_beta_loss, select_loss=make_beta_loss
    ),
    "cbc_tree_select_cost": make_cbc_evaluator(cbc.TreeClassifier, select_loss=make_cost_loss),
    "cbc_tree_select_beta": make_cbc_evaluator(cbc.TreeClassifier, select_loss=make_beta_loss),
    "cbc_tree_select_log": make_cbc_evaluator(
        cbc.TreeClassifier, select_loss=lambda _: cbc.LogLoss()
    ),
}
BASELINES = ("trivial", "hist_gradient_boosting", "logistic_cv", "empulse_tree")


def score_model(model_name: str, datasets: dict[str, tuple[pd.DataFrame, Labels]]) -> pd.DataFrame:
    evaluate = (MODELS | VARIANTS)[model_name]
    if model_name.startswith("cbc"):
        evaluate(*tables.load_dataset("german_credit"))  # loads the compiled code
    rows = [
        (
            dataset_name,
            cost_ratio,
            model_name,
            compute_mean_cost(y, y_pred, cost_ratio),
            fit_seconds,
        )
        for dataset_name, (X, y) in tqdm(datasets.items(), desc=model_name)
        for cost_ratio, (y_pred, fit_seconds) in evaluate(X, y).items()
    ]
    return pd.DataFrame(rows, columns=["table", "ratio", "model", "cost", "seconds"])


def save_results(results: pd.DataFrame, path: Path) -> None:
    if path.exists():
        stored_results = pd.read_csv(path)
        results = pd.concat(
            [stored_results[~stored_results["model"].isin(results["model"])], results]
        )
    results.sort_values(["model", "table", "ratio"]).to_csv(path, index=False, float_format="%.6f")


def format_summary(results: pd.DataFrame) -> str:
    cost_table = results.pivot(index=["table", "ratio"], columns="model", values="cost")
    relative_costs = {
        baseline_name: cost_table.div(cost_table[baseline_name], axis=0)
        for baseline_name in BASELINES
        if baseline_name in cost_table
    }
    geometric_means = pd.DataFrame(
        {baseline_name: ratios.apply(gmean) for baseline_name, ratios in relative_costs.items()}
    )
    geometric_means["seconds"] = results.groupby("model")["seconds"].apply(gmean)
    summary = (
        "Geometric means of the row's cost over the column's\n"
        f"{geometric_means.round(3).to_string()}"
    )
    if "trivial" in relative_costs:
        tree_costs = relative_costs["trivial"].filter(like="tree")
        for name, ratios in tree_costs.items():
            dataset_name, cost_ratio = ratios.idxmax()
            summary += (
                f"\n{name} at worst: {ratios.max():.3f} of trivial ({dataset_name}, 1:{cost_ratio})"
            )
    return summary


def main() -> None:
    parser = argparse.ArgumentParser(description="Cross-validated costs on real tables.")
    parser.add_argument("--tables", choices=DATASET_COLLECTIONS, default="development")
    parser.add_argument("--models", choices=MODELS | VARIANTS, nargs="*")
    arguments = parser.parse_args()
    allowed_models = MODELS | VARIANTS if arguments.tables == "development" else MODELS
    model_names = list(allowed_models) if arguments.models is None else arguments.models
    if not set(model_names) <= set(allowed_models):
        parser.error(
            f"--models must not include variants of the defaults unless --tables is development; "
            f"got {sorted(set(model_names) - set(allowed_models))}."
        )

    datasets = {
        dataset_name: tables.load_dataset(dataset_name)
        for dataset_name in DATASET_COLLECTIONS[arguments.tables]
    }
    path = RESULTS_DIRECTORY / f"accuracy_{arguments.tables}.csv"
    with limit_to_one_thread():
        for model_name in model_names:
            save_results(score_model(model_name, datasets), path)
    print(format_summary(results := pd.read_csv(path)))
    if arguments.tables == "held-out":
        cost_and_time.draw_figure(results)


if __name__ == "__main__":
    main()
