"""Folds and baseline models shared by the speed and accuracy benchmarks, for comparability."""

from pathlib import Path

from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
RESULTS_DIRECTORY = Path(__file__).parent / "results"


def make_encoding_pipeline(classifier: BaseEstimator) -> Pipeline:
    """Prepend median imputation with indicators, scaling and one-hot encoding to `classifier`."""
    preprocessor = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(preprocessor, classifier)


def make_logistic_cv() -> Pipeline:
    """Return the scikit-learn baseline for the default linear model."""
    return make_encoding_pipeline(
        LogisticRegressionCV(
            l1_ratios=[0],
            cv=FOLDS,
            scoring="neg_log_loss",
            solver="newton-cholesky",
        )
    )


def make_early_stopping_booster() -> HistGradientBoostingClassifier:
    """Return the scikit-learn baseline for default boosting."""
    return HistGradientBoostingClassifier(
        max_depth=4, max_iter=1000, early_stopping=True, random_state=0
    )
