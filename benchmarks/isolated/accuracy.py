"""CatBoost's and empulse's models for `benchmarks.accuracy`."""

from typing import Self

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from empulse.models import CSBoostClassifier, CSLogitClassifier, CSTreeClassifier
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from benchmarks.common import FOLDS, make_encoding_pipeline
from benchmarks.out_of_fold import (
    Evaluator,
    Labels,
    Predictions,
    make_bayes_threshold_evaluator,
    make_cost_scorer,
    make_per_ratio_evaluator,
)


class CatBoostAdapter(ClassifierMixin, BaseEstimator):
    """CatBoost with its default parameters.

    CatBoost requires categorical features to be declared, and to be strings without NaN.
    """

    def fit(self, X: pd.DataFrame, y: Labels) -> Self:
        self.categorical_columns_ = list(X.select_dtypes("category"))
        model = CatBoostClassifier(thread_count=1, verbose=0, allow_writing_files=False)
        self.model_ = model.fit(
            self._convert_categoricals(X), y, cat_features=self.categorical_columns_
        )
        return self

    def predict_proba(self, X: pd.DataFrame) -> NDArray[np.float64]:
        return self.model_.predict_proba(self._convert_categoricals(X))

    def _convert_categoricals(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.assign(
            **{
                column_name: X[column_name].astype(object).map(str)
                for column_name in self.categorical_columns_
            }
        )


def make_empulse_tree(cost_ratio: int) -> CSTreeClassifier:
    return CSTreeClassifier(fp_cost=1, fn_cost=cost_ratio, random_state=0)


def make_tuned_empulse_tree(cost_ratio: int) -> Pipeline:
    """Return a tree with cbc's node sizes and a tuned depth, since the default is unpruned."""
    tree = make_empulse_tree(cost_ratio).set_params(min_samples_split=20, min_samples_leaf=7)
    param_grid = {"max_depth": [1, 2, 4, 8]}
    return make_encoding_pipeline(
        GridSearchCV(tree, param_grid, scoring=make_cost_scorer(cost_ratio), cv=FOLDS)
    )


_EVALUATORS: dict[str, Evaluator] = {
    "catboost": make_bayes_threshold_evaluator(CatBoostAdapter()),
    "empulse_tree": make_per_ratio_evaluator(
        lambda cost_ratio: make_encoding_pipeline(make_empulse_tree(cost_ratio))
    ),
    "empulse_tree_tuned": make_per_ratio_evaluator(make_tuned_empulse_tree),
    "empulse_logit": make_per_ratio_evaluator(
        lambda cost_ratio: make_encoding_pipeline(CSLogitClassifier(fp_cost=1, fn_cost=cost_ratio))
    ),
    "empulse_boost": make_per_ratio_evaluator(
        lambda cost_ratio: make_encoding_pipeline(CSBoostClassifier(fp_cost=1, fn_cost=cost_ratio))
    ),
}


def cross_validate(
    model_name: str, X: pd.DataFrame, y: Labels
) -> dict[int, tuple[Predictions, float]]:
    """Run the `Evaluator` called ``model_name`` on one dataset."""
    return _EVALUATORS[model_name](X, y)
