"""Time and peak memory of each default fit, measured in a separate process."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from benchmarks.speed.data import MILLION

COLD_START, _CACHED_START = "import and fit, empty cache", "import and fit, new process"
DEFAULT_FIT, FIXED_SIZE_FIT = "fit", "fit, same steps"
SMALL_ROW_COUNT = 1000
# By default, a larger sample gives a deeper tree and more iterations. These parameters fix both.
_FIXED_SIZE_PARAMS = {
    "TreeClassifier": {"max_depth": 8},
    "LinearClassifier": {},
    "BoostingClassifier": {"max_iter": 100},
}


class ResourceBenchmark(NamedTuple):
    """A measurement of the time and peak memory of one fit."""

    estimator_name: str
    task: str
    row_count: int

    @property
    def name(self) -> str:
        return f"Resources: {self.estimator_name} {self.task} n={self.row_count};"

    def run(self) -> dict[str, float]:
        if self.task == _CACHED_START:
            self._measure_fit()  # fills the cache
        if self.task != COLD_START:
            return self._measure_fit()
        with tempfile.TemporaryDirectory() as cache_directory:
            return self._measure_fit(NUMBA_CACHE_DIR=cache_directory)

    def _measure_fit(self, **environment: str) -> dict[str, float]:
        timing_mode = "start" if self.task in (COLD_START, _CACHED_START) else "warm"
        params = _FIXED_SIZE_PARAMS[self.estimator_name] if self.task == FIXED_SIZE_FIT else {}
        arguments = [self.estimator_name, str(self.row_count), timing_mode, json.dumps(params)]
        command = [sys.executable, "-m", "benchmarks.speed.one_fit", *arguments]
        return json.loads(subprocess.check_output(command, env=os.environ | environment))


def iterate_benchmarks() -> Iterator[ResourceBenchmark]:
    for estimator_name, params in _FIXED_SIZE_PARAMS.items():
        large_fits = product(
            (DEFAULT_FIT, FIXED_SIZE_FIT) if params else (DEFAULT_FIT,), (MILLION // 10, MILLION)
        )
        for task, row_count in (
            (COLD_START, SMALL_ROW_COUNT),
            (_CACHED_START, SMALL_ROW_COUNT),
            *large_fits,
        ):
            yield ResourceBenchmark(estimator_name, task, row_count)
