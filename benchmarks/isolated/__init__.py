"""Subprocess calls to CatBoost and empulse, which have no wheels for Python 3.15.

`make peers` creates their virtual environment. The other modules of this package run in it, on
Python 3.14, so they must not import `cbc`, directly or indirectly.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

_PROJECT_ROOT = Path(__file__).parents[2]
_PYTHON_EXECUTABLE = (
    _PROJECT_ROOT / ".venv-peers" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
)


def call_isolated(function_name: str, *arguments: object) -> Any:
    """Call ``function_name``, given as "module:name" within this package, in a subprocess."""
    if not _PYTHON_EXECUTABLE.exists():
        sys.exit("CatBoost and empulse are not installed: run `make peers`.")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "call.pickle")
        path.write_bytes(pickle.dumps(arguments))
        subprocess.run(
            [_PYTHON_EXECUTABLE, "-m", __name__, function_name, path], cwd=_PROJECT_ROOT, check=True
        )
        return pickle.loads(path.read_bytes())
