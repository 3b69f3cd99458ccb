"""The datasets that are distributed with empulse."""

from importlib.resources import files

import numpy as np
import pandas as pd
from empulse import datasets
from numpy.typing import NDArray


def read_table(filename: str) -> pd.DataFrame:
    """Read empulse's data file `filename` without preprocessing."""
    with (files("empulse") / "datasets" / "data" / filename).open("rb") as file:
        return pd.read_csv(file, compression="gzip")


def load_dataset(
    dataset_name: str,
) -> tuple[pd.DataFrame, NDArray[np.int64], dict[str, NDArray[np.float64]]]:
    """Return the features, labels and instance-dependent costs from ``load_<dataset_name>``."""
    dataset = getattr(datasets, f"load_{dataset_name}")(backend=pd)
    costs = {key: np.asarray(values, float) for key, values in dataset.instance_costs.items()}
    return dataset.data, np.asarray(dataset.target, dtype=int), costs
