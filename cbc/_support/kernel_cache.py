"""The disk cache of compiled kernels, with one file per kernel and signature.

numba's own cache numbers its files through a shared index, which is subject to a race between
processes. It also does not invalidate a kernel when one of its callees is edited.
"""

import hashlib
import logging
import pickle
from collections.abc import Callable, Hashable
from functools import cache
from pathlib import Path

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile


def compute_source_hash(package: Path) -> str:
    """Return the SHA-256 hash of the source files in ``package`` that contain "kernel".

    Every kernel decorator has that word in its name.
    """
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    return hashlib.sha256(b"".join(source for source in sources if b"kernel" in source)).hexdigest()


_SOURCE_HASH = compute_source_hash(Path(__file__).parents[1])


@cache
def _log_cache_miss() -> None:
    """Log a warning, once per process. It goes to stderr unless logging is configured."""
    logging.getLogger("cbc").warning(
        "cbc is compiling its numba kernels, once; `python -m cbc.precompile` does so in advance."
    )


class _HashedCacheFiles(IndexDataCacheFile):
    """Cache files that are named by a hash of their key, and need no index file."""

    def _get_filename(self, key: Hashable) -> str:
        identity = repr((key, _SOURCE_HASH, numba.__version__, numba.config.BOUNDSCHECK))  # type: ignore[attr-defined]
        return self._data_name(int(hashlib.sha256(identity.encode()).hexdigest()[:16], 16))

    def save(self, key: Hashable, data: object) -> None:
        self._save_data(self._get_filename(key), data)

    def load(self, key: Hashable) -> object:
        try:
            return self._load_data(self._get_filename(key))
        except OSError, EOFError, pickle.UnpicklingError:  # missing or truncated: recompile
            _log_cache_miss()
            return None


class KernelCache(FunctionCache):
    """The disk cache of one kernel."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        self._cache_file = _HashedCacheFiles(self.cache_path, self._impl.filename_base, None)
