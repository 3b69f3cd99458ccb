"""Parallel execution: threads for kernels, which release the GIL, and joblib for other tasks."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial

import joblib
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from threadpoolctl import threadpool_limits

_MIN_PARALLEL_OPERATIONS = 500_000  # about the overhead of starting the threads
_WORKER_NAME_PREFIX = "cbc-worker"  # threads with this prefix start no nested threads
_get_cpu_count = cache(joblib.cpu_count)  # cached, because it reads files


def get_thread_count(operation_count: float) -> int:
    """Return the number of threads for a computation of ``operation_count`` operations.

    joblib and Dask set ``OMP_NUM_THREADS`` to the thread limit of each worker process.
    """
    if operation_count < _MIN_PARALLEL_OPERATIONS or (
        thread := threading.current_thread()
    ).name.startswith(_WORKER_NAME_PREFIX):
        return 1
    thread_limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    in_joblib_task = get_active_backend()[0].nesting_level
    if in_joblib_task and not (thread_limit and thread is threading.main_thread()):
        return 1
    return max(1, int(thread_limit or _get_cpu_count()))


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], operation_count: float
) -> list[Result]:
    """Apply ``function`` to every item, in threads if the total ``operation_count`` is large."""
    items = list(items)
    thread_count = min(get_thread_count(operation_count), len(items))
    if thread_count <= 1:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(thread_count, _WORKER_NAME_PREFIX)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # on Ctrl-C, cancel the pending items


def map_row_blocks[Result](
    function: Callable[[int, int], Result], row_count: int, operations_per_row: float
) -> list[Result]:
    """Return ``function(start, stop)`` for consecutive blocks that cover ``row_count`` rows."""
    operation_count = row_count * operations_per_row
    block_count = get_thread_count(operation_count)
    if block_count == 1:
        return [function(0, row_count)]
    return map_in_threads(
        lambda k: function(row_count * k // block_count, row_count * (k + 1) // block_count),
        range(block_count),
        operation_count,
    )


def run_tasks[Result](
    tasks: Iterable[Callable[[], Result]], n_jobs: int | None
) -> Iterator[Result]:
    """Run ``tasks`` on the active joblib backend, and yield their results in order."""
    config = get_config()
    supports_generator = get_active_backend()[0].supports_return_generator
    parallel = joblib.Parallel(
        n_jobs=n_jobs, return_as="generator" if supports_generator else "list"
    )
    # Dask stores a task's arguments on one worker, and loses them if that worker dies.
    # A partial is serialised together with its arguments.
    configured_tasks = (partial(_run_with_config, config, task) for task in tasks)
    with ExitStack() as stack:
        if joblib.effective_n_jobs(n_jobs) > 1:
            # Libraries save and restore this global state, which is not thread-safe.
            stack.enter_context(warnings.catch_warnings())
            stack.enter_context(threadpool_limits())
        yield from parallel(joblib.delayed(task)() for task in configured_tasks)


def _run_with_config[Result](config: dict[str, object], task: Callable[[], Result]) -> Result:
    """Run ``task`` under the caller's scikit-learn ``config``, which is thread-local."""
    with config_context(**config):
        return task()
