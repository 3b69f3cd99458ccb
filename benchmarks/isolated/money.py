"""empulse's models for `benchmarks.money`."""

import numpy as np
import pandas as pd
from empulse import models
from numpy.typing import NDArray

from benchmarks.common import make_early_stopping_booster, make_encoding_pipeline
from benchmarks.out_of_fold import Labels

_MODELS = {
    "boosting": models.CSBoostClassifier(),
    "logit": models.CSLogitClassifier(),
    "tree": models.CSTreeClassifier(random_state=0),
    "forest": models.CSForestClassifier(random_state=0),
    "threshold": models.CSThresholdClassifier(make_early_stopping_booster(), random_state=0),
}


def predict_decisions(
    model_name: str,
    X: pd.DataFrame,
    y: Labels,
    costs: NDArray[np.float64],
    X_test: pd.DataFrame,
    test_costs: NDArray[np.float64],
) -> Labels:
    """Fit the model ``model_name`` with the training ``costs``, and predict ``X_test``.

    Costs have shape (2, n_samples): the false-positive costs, then the false-negative costs.
    """
    encoder, model = make_encoding_pipeline("passthrough").fit(X), _MODELS[model_name]
    model.fit(encoder.transform(X), y, fp_cost=costs[0], fn_cost=costs[1])
    predict_params = (
        {"fp_cost": test_costs[0], "fn_cost": test_costs[1]} if model_name == "threshold" else {}
    )
    return model.predict(encoder.transform(X_test), **predict_params)
