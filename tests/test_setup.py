"""What `import cbc` loads, and how the Makefile rejects an unsupported interpreter."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_import_defers_matplotlib_and_studies():
    code = """
import sys, cbc
assert not {"duckdb", "matplotlib", "cbc.simulation", "sklearn.ensemble"} & set(sys.modules)
assert cbc.simulation.cart_study and cbc.plots.weight and cbc.datasets.load_german_credit
assert cbc.io.read_file
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.skipif(os.name == "nt" or not shutil.which("make"), reason="needs make and sh")
@pytest.mark.parametrize(
    ("has_venv", "expected_message"), [(False, "make PYTHON="), (True, "delete it")]
)
def test_make_rejects_old_python_before_installing(tmp_path, has_venv, expected_message):
    for file_name in ("Makefile", "requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / file_name, tmp_path)
    old_python = tmp_path / ".venv" / "bin" / "python"
    old_python.parent.mkdir(parents=True)
    old_python.write_text(
        f"#!{sys.executable}\nimport sys\nsys.version_info = (3, 14)\nexec(sys.argv[2])"
    )
    old_python.chmod(0o755)
    for file_name in ("pyvenv.cfg", "installed") if has_venv else ():
        (tmp_path / ".venv" / file_name).touch()
    command = ["make", "--no-print-directory", "book", f"PYTHON={old_python}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode
    assert not result.stdout
    assert expected_message in result.stderr.splitlines()[0]
