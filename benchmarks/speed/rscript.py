"""Execution of a script from R/ on a matrix. The script reports its own run time."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.speed.race import TimedResult

R_PACKAGES = {"rpart": "rpart", "mboost": "mboost", "glmboost": "mboost", "gamboost": "mboost"}


@cache
def get_r_version(package: str) -> str | None:
    """Return the version of the R `package` (``base`` for R), or None if it is not installed."""
    if not shutil.which("Rscript"):
        return None
    command = ["Rscript", "-e", f"cat(format(packageVersion('{package}')))"]
    return subprocess.run(command, capture_output=True, text=True).stdout or None


def run_r_script(
    script_name: str, matrix: NDArray[np.float64], *settings: object
) -> TimedResult[NDArray[np.float64]]:
    with tempfile.TemporaryDirectory() as directory:
        matrix.T.tofile(Path(directory, "input"))
        command = ["Rscript", script_name, directory, *map(str, (matrix.shape[1], *settings))]
        subprocess.run(command, cwd=Path(__file__).parent / "R", check=True)
        output = np.fromfile(Path(directory, "output"))
    return TimedResult(output[0], output[1:])
