"""Type aliases for arrays, class labels and the parameters ``X``, ``random_state`` and ``cv``."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]

type Label = Hashable  # a class label, a categorical level, or a model name
type TableLike = ArrayLike | pd.DataFrame  # also a polars DataFrame or an Arrow table
type RandomSeed = int | np.random.RandomState | None
type CVLike = int | str | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None
