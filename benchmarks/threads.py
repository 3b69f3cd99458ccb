"""A context manager that limits every library to one thread."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from threadpoolctl import threadpool_limits


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    # cbc reads OMP_NUM_THREADS; threadpoolctl limits the native thread pools.
    with patch.dict(os.environ, OMP_NUM_THREADS="1"), threadpool_limits(1):
        yield
