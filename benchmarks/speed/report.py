"""Storage of the benchmark results, and generation of the book's speed page."""

import json
import platform
import re
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import matplotlib.pyplot as plt
import pandas as pd
import psutil

from benchmarks.common import RESULTS_DIRECTORY
from benchmarks.isolated import call_isolated
from benchmarks.speed.data import MILLION
from benchmarks.speed.race import Benchmark, BenchmarkResult
from benchmarks.speed.resources import COLD_START, DEFAULT_FIT, FIXED_SIZE_FIT, SMALL_ROW_COUNT
from benchmarks.speed.rscript import get_r_version

SPEED_PATH, RESOURCES_PATH = (
    RESULTS_DIRECTORY / "speed.csv",
    RESULTS_DIRECTORY / "speed_resources.csv",
)
MACHINE_PATH = RESULTS_DIRECTORY / "speed_machine.json"
PAGE_PATH = Path(__file__).parents[2] / "book" / "speed.md"
FIGURE_PATH = PAGE_PATH.parent / "_static" / "speed.png"
REPORTED_ROW_COUNTS = [100, 10_000, 1_000_000]
_PACKAGES = "cbc numba numpy scipy pandas scikit-learn lightgbm hmeasure model-diagnostics dcurves"


def make_result_row(benchmark: Benchmark, result: BenchmarkResult) -> dict[str, Any]:
    ratio, (min_speedup, goal_speedup), check = (
        result.peer_seconds / result.cbc_seconds,
        benchmark.speedup_targets,
        result.check,
    )
    verdicts = {
        "not equivalent": not check.difference <= check.tolerance,
        "below the least": min_speedup and ratio < min_speedup,
        "slower": ratio < 1,
        "reaches the aim": goal_speedup and ratio >= goal_speedup,
        "reaches the least": min_speedup,
        "faster": True,
    }
    return {
        "section": benchmark.section,
        "work": benchmark.task,
        "peer": benchmark.peer,
        "table": benchmark.dataset_name,
        "rows": benchmark.row_count,
        "cbc_seconds": result.cbc_seconds,
        "peer_seconds": result.peer_seconds,
        "ratio": ratio,
        "at_least": min_speedup,
        "aim": goal_speedup,
        "verdict": next(verdict for verdict, is_applicable in verdicts.items() if is_applicable),
        "check": check.quantity,
        "gap": check.difference,
        "tolerance": check.tolerance,
        "note": result.note,
    }


def save_row(path: Path, row_name: str, row: Mapping[str, object], row_names: list[str]) -> None:
    """Insert or replace the row ``row_name``, and drop stored rows absent from ``row_names``."""
    rows = pd.read_csv(path, index_col="name").to_dict("index") if path.exists() else {}
    rows[row_name] = row
    ordered_rows = pd.DataFrame.from_dict(
        {key: rows[key] for key in row_names if key in rows}, "index"
    )
    ordered_rows.to_csv(path, index_label="name", float_format="%.4g")


def save_machine_info() -> None:
    core_count, memory_gib = joblib.cpu_count(), psutil.virtual_memory().total / 2**30
    versions = {
        "Python": platform.python_version(),
        **{package: version(package) for package in _PACKAGES.split()},
        "empulse": call_isolated("speed:get_empulse_version"),
        "R": get_r_version("base"),
        **{package: get_r_version(package) for package in ("rpart", "mboost")},
    }
    # A run without R keeps the stored R results, so it keeps their versions too.
    stored_versions = (
        json.loads(MACHINE_PATH.read_text())["versions"] if MACHINE_PATH.exists() else {}
    )
    versions = {
        package: installed_version or stored_versions.get(package)
        for package, installed_version in versions.items()
    }
    hardware = (
        f"{platform.system()}, {platform.machine()}, {core_count} cores, {memory_gib:.0f} GiB"
    )
    MACHINE_PATH.write_text(
        json.dumps({"hardware": hardware, "versions": versions}, indent=2) + "\n"
    )


def _format_number(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def format_duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{_format_number(seconds * scale)}\N{NO-BREAK SPACE}{unit}"


def _format_speedup_table(results: pd.DataFrame) -> str:
    """Tabulate each task's speed-up over the fastest peer, on its first (plain) dataset."""
    first_dataset = results.groupby("work")["table"].transform("first")
    reported_results = results[
        (results["table"] == first_dataset) & results["rows"].isin(REPORTED_ROW_COUNTS)
    ]
    peers = reported_results.groupby("work")["peer"].transform(
        lambda peer_names: "; ".join(peer_names.unique())
    )
    speedups = reported_results.pivot_table(
        "ratio", ["work", peers], "rows", aggfunc="min", sort=False
    )
    formatted_speedups = (
        speedups.reindex(columns=REPORTED_ROW_COUNTS)
        .map(_format_speedup)
        .rename(columns="{:,} rows".format)
    )
    alignment = ["left", "left", *["right"] * len(REPORTED_ROW_COUNTS)]
    table = formatted_speedups.rename_axis(["Work", "Peers"]).reset_index()
    return table.to_markdown(index=False, disable_numparse=True, colalign=alignment)


def _format_speedup(value: float) -> str:
    if pd.isna(value):
        return ""
    formatted_speedup = (
        f"{value:.1f}" if 1 <= value < 10 else f"{value:.2f}" if value < 1 else f"{value:.0f}"
    )
    return f"**{formatted_speedup}**" if value < 1 else formatted_speedup


def _draw_figure(results: pd.DataFrame) -> None:
    """Plot each task's speed-up over the fastest peer, with one marker per dataset and size."""
    min_speedups = results.groupby(["work", "table", "rows"], sort=False)["ratio"].min()
    tasks = min_speedups.groupby("work").median().sort_values().index
    fig, ax = plt.subplots(figsize=(6.4, 0.22 * len(tasks) + 0.8), layout="constrained")
    for y, task in enumerate(tasks):
        ratios = min_speedups[task]
        colors = ["#0072B2" if ratio >= 1 else "#D55E00" for ratio in ratios]
        ax.scatter(ratios, [y] * len(ratios), s=18, c=colors, zorder=2)
    ax.axvline(1, color="black", lw=1)
    ax.set(xscale="log", xlabel="The fastest peer's time over ours", ylim=(-1, len(tasks)))
    ax.set_yticks(range(len(tasks)), tasks, fontsize=9)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.grid(color="#E8E8E8")
    fig.savefig(FIGURE_PATH, dpi=140)


def _format_resources(rows: pd.DataFrame) -> str:
    sentences = []
    for estimator_name, estimator_rows in rows.groupby("learner", sort=False):
        usage = estimator_rows.set_index(["work", "rows"]).to_dict("index")
        cold_start, default_fit = usage[COLD_START, SMALL_ROW_COUNT], usage[DEFAULT_FIT, MILLION]
        fixed_size_task = FIXED_SIZE_FIT if (FIXED_SIZE_FIT, MILLION) in usage else DEFAULT_FIT
        small_fit, large_fit = (
            usage[fixed_size_task, MILLION // 10],
            usage[fixed_size_task, MILLION],
        )
        sentences.append(
            f"- `{estimator_name}` takes {format_duration(cold_start['seconds'])} "
            "to import and fit after installing. "
            f"On {MILLION:,} rows it takes {format_duration(default_fit['seconds'])} and adds "
            f"{default_fit['added_mb']:,} MB. With its size fixed, ten times the rows take "
            f"{large_fit['seconds'] / small_fit['seconds']:.0f} times as long."
        )
    return "\n".join(sentences)


def write_page() -> None:
    machine_info = json.loads(MACHINE_PATH.read_text())
    versions = ", ".join(
        f"{package} {package_version}"
        for package, package_version in machine_info["versions"].items()
        if package_version
    )
    results = pd.read_csv(SPEED_PATH)
    results.loc[results["section"] == "Predicting", "work"] += ", predicting"
    results["peer"] = results["peer"].str.replace("HistGradientBoostingClassifier", "scikit-learn")
    results["peer"] = results["peer"].str.replace(", (lbfgs|newton-cholesky)", "", regex=True)
    results.loc[results["section"] == "Linear", "work"] += ", logistic"
    _draw_figure(results)
    study_rows = results[results["section"] == "Studies"].itertuples()
    sections = [
        _format_speedup_table(results),
        " ".join(
            f"{row.work}: {_format_speedup(row.ratio)} against {row.peer}." for row in study_rows
        ),
        _format_resources(pd.read_csv(RESOURCES_PATH)),
        f"Measured on {machine_info['hardware']}, with {versions}.",
    ]
    prefix, start_marker, _, end_marker, suffix = re.split(
        r"(<!-- results (?:start|end) -->)", PAGE_PATH.read_text("utf-8")
    )
    PAGE_PATH.write_text(
        "\n\n".join([prefix + start_marker, *sections, end_marker + suffix]), "utf-8"
    )
