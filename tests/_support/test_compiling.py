"""Kernels: compiled and interpreted results, the disk cache, and isolation from user code."""

import gc
import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
import pytest

import cbc
from cbc._support.inner_kernels import InnerKernelCompiler
from cbc._support.kernel_cache import compute_source_hash


def start_python(code, **environment):
    arguments = {"env": os.environ | environment, "cwd": Path(__file__).parents[2], "text": True}
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, **arguments)


def read_stdout(process):
    stdout_text, _ = process.communicate()
    assert process.returncode == 0
    return stdout_text.strip()


def compute_all_outputs():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=90), "tied": rng.integers(3, size=90)})
    X["level"] = pd.Categorical(rng.integers(12, size=90))
    y = 3 * X["x"] + 2 * (X["level"].cat.codes % 2) + rng.logistic(size=90) > 1
    X, weight = X.mask(rng.random(X.shape) < 0.1), rng.random(90) + 0.5
    boosting_params = {"max_iter": 8, "max_depth": 2, "cv": 2}
    models = [
        cbc.TreeClassifier(cv=2, min_samples_split=8, min_samples_leaf=3),
        cbc.TreeClassifier(fit_loss=cbc.BetaLoss(1, 10), select_loss=cbc.RankingLoss(), cv=2),
        cbc.LinearClassifier(alpha=[0.1, 0.01], cv=2),
        cbc.LinearClassifier(fit_loss=cbc.RankingLoss(), penalty="l1", alpha=0.01),
        cbc.BoostingClassifier(**boosting_params),
        cbc.BoostingClassifier(fit_loss=cbc.RankingLoss(), **boosting_params),
        *(
            cbc.BoostingClassifier(
                base_learner=learner_name,
                fit_loss=loss,
                learning_rate=learning_rate,
                **boosting_params,
            )
            for learner_name in ("linear", "spline", "tree")
            for loss, learning_rate in ((cbc.BetaLoss(2, 5), "auto"), (cbc.HingeLoss(), 0.3))
        ),
    ]
    outputs = [model.fit(X, y, w).decision_function(X) for model in models for w in (None, weight)]
    outputs.append(cbc.compare({"m": models[0]}, X, y, costs=cbc.BetaLoss(2, 5), cv=2).table)
    study_params = {"replications": 1, "sizes": [40], "progress": False}
    outputs.append(cbc.simulation.cart_study(**study_params)["value"])
    outputs.append(cbc.simulation.boosting_study(max_iter=15, **study_params)["value"])
    return np.concatenate([np.ravel(output) for output in outputs])


@pytest.mark.filterwarnings("ignore:The best number of steps is the limit")
def test_interpreted_kernels_match_compiled(tmp_path):
    code = f"""
import warnings, numpy, cbc
from tests._support.test_compiling import compute_all_outputs
assert not hasattr(cbc.tree.grower.find_best_split, "compiled")
warnings.simplefilter("error")
warnings.filterwarnings("ignore", "The best number of steps is the limit")
numpy.save({str(tmp_path / "plain.npy")!r}, compute_all_outputs())
"""
    process = start_python(code, NUMBA_DISABLE_JIT="1")
    compiled_outputs = compute_all_outputs()
    read_stdout(process)
    np.testing.assert_allclose(
        np.load(tmp_path / "plain.npy"), compiled_outputs, rtol=1e-6, atol=1e-7
    )


class UserRecord(NamedTuple):
    step: int
    compute_gain: int
    compute_loss: int
    write_residuals: int


def test_user_named_tuples_are_unaffected_by_overloads():
    sum_fields = numba.njit(
        lambda fields: (
            fields.step + fields.compute_gain + fields.compute_loss + fields.write_residuals
        )
    )
    assert sum_fields(UserRecord(1, 2, 3, 4)) == 10


SNAP_SCRIPT = """
import numpy as np
from cbc._support.rounding import snap_to_threshold as snap
print([snap(np.array([0.25, 0.75], dtype=dtype), 0.5).tolist() for dtype in {dtypes}])
print(sum(snap.compiled.stats.cache_hits.values()))
"""


def test_concurrent_compilation_writes_separate_cache_files(tmp_path):
    cache_environment = {"NUMBA_CACHE_DIR": str(tmp_path)}
    for process in [
        start_python(SNAP_SCRIPT.format(dtypes=[dtype]), **cache_environment)
        for dtype in ("f4", "f8")
    ]:
        read_stdout(process)
    # The processes share no index file, so concurrent writes cannot swap their entries.
    assert [path.suffix for path in tmp_path.rglob("*.*") if path.is_file()] == [".nbc"] * 2
    stdout = read_stdout(start_python(SNAP_SCRIPT.format(dtypes=["f4", "f8"]), **cache_environment))
    assert stdout == f"{[[0.25, 0.75]] * 2}\n2"


def test_cache_miss_logs_one_line_to_stderr(tmp_path):
    code = "import sys; sys.stderr = sys.stdout" + SNAP_SCRIPT.format(dtypes=["f4", "f8"])
    cold_stdout, warm_stdout = (
        read_stdout(start_python(code, NUMBA_CACHE_DIR=str(tmp_path))) for _ in range(2)
    )
    assert cold_stdout.count("cbc is compiling") == 1
    assert len(cold_stdout.splitlines()) == len(warm_stdout.splitlines()) + 1 == 3


def test_precompile_covers_readme_example_studies_and_every_array_layout(tmp_path):
    cache_environment = {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-m", "cbc.precompile"], env=os.environ | cache_environment, check=True
    )
    precompiled_paths = set(tmp_path.rglob("*.nbc"))
    code = """
import cbc, numpy as np, pandas as pd
from tests.test_readme import extract_code_block
exec(extract_code_block("python"), {})
cbc.simulation.cart_study(2, progress=False), cbc.simulation.boosting_study(2, progress=False)
X, y = cbc.simulation.SCENARIOS[1].sample(300, 1)
for table in X, np.asfortranarray(X), X[:, ::2], pd.DataFrame(X), X.astype("f4"):
    for model in cbc.TreeClassifier(), cbc.LinearClassifier(), cbc.BoostingClassifier():
        risk = pd.Series(model.fit(table, y).predict_risk(table))
cbc.BrierLoss()(y, risk), cbc.CaseCosts(false_positive=1, false_negative=9 * risk)(y, risk)
"""
    read_stdout(start_python(code, **cache_environment))
    assert precompiled_paths
    assert set(tmp_path.rglob("*.nbc")) == precompiled_paths


def test_editing_any_kernel_file_changes_cache_key(tmp_path):
    package_directory = shutil.copytree(
        Path(cbc.__file__).parent, tmp_path / "cbc", ignore=shutil.ignore_patterns("__pycache__")
    )
    original_hash = compute_source_hash(package_directory)
    modules = (m for name, m in list(sys.modules.items()) if name.startswith("cbc."))
    paths = {
        package_directory
        / Path(inspect.getfile(inspect.unwrap(member))).relative_to(Path(cbc.__file__).parent)
        for module in modules
        for owner in (module, *(v for v in vars(module).values() if inspect.isclass(v)))
        for member in vars(owner).values()
        if inspect.isfunction(member) and hasattr(member, "compiled")
    }
    assert len(paths) > 20
    for path in paths:
        source = path.read_bytes()
        path.write_bytes(source + b"\n")
        assert compute_source_hash(package_directory) != original_hash, path
        path.write_bytes(source)


def test_edited_kernel_is_recompiled(tmp_path):
    package_directory = shutil.copytree(
        Path(cbc.__file__).parent, tmp_path / "cbc", ignore=shutil.ignore_patterns("__pycache__")
    )
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r})" + SNAP_SCRIPT.format(dtypes=["f8"])
    assert [read_stdout(start_python(code))[-1] for _ in range(2)] == ["0", "1"]  # cache hits
    with (package_directory / "tree" / "hull.py").open("a") as file:  # another kernel's file
        file.write("\n")
    assert read_stdout(start_python(code))[-1] == "0"


def test_truncated_cache_file_is_recompiled(tmp_path):
    def run_script():
        return read_stdout(
            start_python(SNAP_SCRIPT.format(dtypes=["f4", "f8"]), NUMBA_CACHE_DIR=str(tmp_path))
        )

    first_stdout = run_script()
    for path, size in zip(tmp_path.rglob("*.nbc"), (0, 500), strict=True):
        path.write_bytes(path.read_bytes()[:size])
    assert run_script() == first_stdout
    assert run_script().endswith("2")


def test_inner_kernel_entry_point_owns_its_library():
    dispatcher = numba.njit(pipeline_class=InnerKernelCompiler)(lambda x: x + 1)
    entry_point = dispatcher.compile("float64(float64)")
    (compile_result,) = dispatcher.overloads.values()
    assert (compile_result.library,) in gc.get_referents(entry_point.__self__)
