"""Time cbc against other libraries: python -m benchmarks.speed --help"""

import argparse
import sys
from typing import Any

from benchmarks.speed import (
    defaults,
    fitting,
    judging,
    metrics,
    predicting,
    report,
    resources,
    studies,
)
from benchmarks.speed.race import Benchmark
from benchmarks.speed.rscript import R_PACKAGES, get_r_version


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed",
        description="Time cbc against its peers and update the rows in benchmarks/results/.",
    )
    filter_options: dict[str, Any] = {"nargs": "+", "metavar": "SUBSTRING", "type": str.lower}
    parser.add_argument(
        "--only", default=[""], help="run only the matching benchmarks", **filter_options
    )
    parser.add_argument(
        "--skip", default=[], help="exclude the matching benchmarks", **filter_options
    )
    parser.add_argument("--max-rows", type=int, default=sys.maxsize, metavar="N")
    parser.add_argument("--list", action="store_true", help="print the benchmark names and exit")
    parser.add_argument("--markdown", action="store_true", help="rewrite book/speed.md and exit")
    return parser.parse_args()


def run_benchmark(benchmark: Benchmark, row_names: list[str]) -> bool:
    """Run `benchmark` and save its row. Return False if the outputs are not equivalent."""
    r_package = R_PACKAGES.get(benchmark.peer)
    if r_package and not get_r_version(r_package):
        print(f"skipped: it needs Rscript on PATH, with {r_package}")
        return True
    row = report.make_result_row(benchmark, benchmark.run())
    report.save_row(report.SPEED_PATH, benchmark.name, row, row_names)
    cbc_time, peer_time = (
        report.format_duration(row["cbc_seconds"]),
        report.format_duration(row["peer_seconds"]),
    )
    print(
        f"{cbc_time} against {peer_time}: {row['ratio']:.2f}x, "
        f"{row['verdict']} (gap {row['gap']:.2g})"
    )
    return row["verdict"] != "not equivalent"


def main() -> None:
    arguments = parse_arguments()
    if arguments.markdown:
        return report.write_page()
    modules = studies, defaults, fitting, metrics, judging, predicting
    timing_benchmarks = [
        benchmark for module in modules for benchmark in module.iterate_benchmarks()
    ]
    suite: list[Benchmark | resources.ResourceBenchmark] = [
        *timing_benchmarks,
        *resources.iterate_benchmarks(),
    ]
    row_names = [benchmark.name for benchmark in suite]
    selected_benchmarks = [
        benchmark
        for benchmark in suite
        if benchmark.row_count <= arguments.max_rows
        and any(substring in benchmark.name.lower() for substring in arguments.only)
        and not any(substring in benchmark.name.lower() for substring in arguments.skip)
    ]
    if not selected_benchmarks:
        sys.exit(
            "--only, --skip and --max-rows must select at least one benchmark; got "
            f"{arguments.only}, {arguments.skip} and {arguments.max_rows}. --list prints all names."
        )
    if arguments.list:
        return print(*(benchmark.name for benchmark in selected_benchmarks), sep="\n")

    report.save_machine_info()
    failed_names = []
    for benchmark in selected_benchmarks:
        print(benchmark.name, end=" ", flush=True)
        if isinstance(benchmark, resources.ResourceBenchmark):
            resource_usage = benchmark.run()
            key_columns = {
                "learner": benchmark.estimator_name,
                "work": benchmark.task,
                "rows": benchmark.row_count,
            }
            report.save_row(
                report.RESOURCES_PATH, benchmark.name, key_columns | resource_usage, row_names
            )
            print(
                f"{report.format_duration(resource_usage['seconds'])}, "
                f"peak {resource_usage['peak_mb']} MB"
            )
        elif not run_benchmark(benchmark, row_names):
            failed_names.append(benchmark.name)
    if failed_names:
        sys.exit("\n".join(["Results are not equivalent in:", *failed_names]))


if __name__ == "__main__":
    main()
