"""Benchmark records, timing functions, and checks that two outputs are equivalent."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The minimum acceptable speed-up and the goal; None where there is none.
type SpeedupTargets = tuple[float | None, float | None]


class TimedResult[T](NamedTuple):
    """The duration and the return value of a call."""

    seconds: float
    result: T


class EquivalenceCheck(NamedTuple):
    """Outputs are equivalent if the ``difference`` in ``quantity`` is at most ``tolerance``."""

    quantity: str
    difference: float
    tolerance: float


class BenchmarkResult(NamedTuple):
    """The timings of cbc and its peer, and the comparison of their outputs."""

    cbc_seconds: float
    peer_seconds: float
    check: EquivalenceCheck
    note: str = ""


class Benchmark(NamedTuple):
    """One task on one dataset, timed for cbc and for the library ``peer``."""

    section: str
    task: str
    peer: str
    dataset_name: str
    row_count: int
    speedup_targets: SpeedupTargets
    run: Callable[[], BenchmarkResult]

    @property
    def name(self) -> str:
        return (
            f"{self.section}: {self.task} / {self.peer} / {self.dataset_name} n={self.row_count};"
        )


NO_TARGETS = (None, None)


def measure_best_time[T](function: Callable[..., T], *arguments: object) -> TimedResult[T]:
    """Return the minimum time of `function`, repeating fast calls, as R/common.R does."""
    best_seconds, total_seconds, call_count = np.inf, 0.0, 0
    while total_seconds < 0.15 or (call_count < 2 and total_seconds < 1):
        start_time = time.perf_counter()
        result = function(*arguments)
        seconds = time.perf_counter() - start_time
        best_seconds, total_seconds, call_count = (
            min(best_seconds, seconds),
            total_seconds + seconds,
            call_count + 1,
        )
    return TimedResult(best_seconds, result)


def measure_warm_time[T](
    function: Callable[..., T], *arrays: NDArray[np.generic]
) -> TimedResult[T]:
    """Run `measure_best_time` on `function` and `arrays`, after a warm-up call.

    The warm-up call uses the first 2,000 rows of `arrays`, and loads the compiled code.
    """
    function(*(array[:2000] for array in arrays))
    return measure_best_time(function, *arrays)


def check_max_difference(
    quantity: str, cbc_value: ArrayLike, peer_value: ArrayLike, tolerance: float
) -> EquivalenceCheck:
    return EquivalenceCheck(
        f"largest gap in {quantity}", np.abs(np.subtract(cbc_value, peer_value)).max(), tolerance
    )


def check_mean_difference(
    quantity: str, cbc_value: ArrayLike, peer_value: ArrayLike, tolerance: float
) -> EquivalenceCheck:
    return EquivalenceCheck(
        f"mean gap in {quantity}", np.abs(np.subtract(cbc_value, peer_value)).mean(), tolerance
    )


def check_relative_excess(
    quantity: str, cbc_value: float, peer_value: float, tolerance: float
) -> EquivalenceCheck:
    """Check that `cbc_value` exceeds `peer_value` by at most the relative `tolerance`."""
    return EquivalenceCheck(f"relative excess in {quantity}", cbc_value / peer_value - 1, tolerance)
