"""Limiting the number of BLAS threads during a fit."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_get_controller = cache(ThreadpoolController)  # discovering the libraries takes 10 ms
_lock = threading.Lock()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, unless a concurrent fit already holds this process-wide limit."""
    if not _lock.acquire(blocking=False):
        yield
        return
    try:
        with _get_controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        _lock.release()
