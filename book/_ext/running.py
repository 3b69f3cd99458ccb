"""Execute the notebooks for each build: uncached, in parallel, and without kernel warnings."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import nbformat
from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from jupyter_cache.executors.utils import ExecutionResult, single_nb_execution
from jupyter_client import KernelManager
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment


def run_notebooks(app: Sphinx, env: BuildEnvironment, pages: list[str]) -> None:
    """Execute the notebooks in `pages`, and cache the results for myst-nb.

    If a notebook fails, myst-nb reruns the notebook and reports the error.
    """
    config = env.mystnb_config  # type: ignore[attr-defined]
    cache = get_cache(config.execution_cache_path)
    cache.clear_cache()  # cached outputs are stale after cbc changes
    notebook_paths = [
        Path(path) for path in map(env.doc2path, pages) if str(path).endswith(".ipynb")
    ]

    def run_notebook(path: Path) -> ExecutionResult:
        notebook = nbformat.read(path, as_version=4)
        return single_nb_execution(notebook, str(path.parent), config.execution_timeout, False)

    # Threads suffice, as each kernel is a process. Worker processes would not run `setup`.
    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        for path, result in zip(notebook_paths, pool.map(run_notebook, notebook_paths)):
            if result.err is None:
                cache.cache_notebook_bundle(
                    CacheBundleIn(result.nb, str(path)), check_validity=False
                )


def setup(app: Sphinx) -> None:
    app.connect("env-before-read-docs", run_notebooks)
    # A kernel warns if its connection is not encrypted, and myst-nb reads no Jupyter settings.
    KernelManager.transport_encryption.default_value = "auto"
