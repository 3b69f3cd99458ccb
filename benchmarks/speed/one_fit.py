"""Print the time and peak memory of one fit. Arguments: ESTIMATOR ROWS start|warm PARAMS_JSON."""

import json
import sys
import threading
import time

import psutil


def main(estimator_name: str, row_count: str, timing_mode: str, params_json: str) -> None:
    start_time = time.perf_counter()
    import cbc
    from benchmarks.speed.data import make_dataset

    X, y = make_dataset("plain", int(row_count))
    model = getattr(cbc, estimator_name)(**json.loads(params_json))
    if timing_mode == "warm":
        model.fit(X[:2000], y[:2000])
        start_time = time.perf_counter()

    # On Linux, getrusage's peak includes the parent's memory, so sample it instead.
    process = psutil.Process()
    rss_samples = [process.memory_info().rss]

    def sample_memory() -> None:
        while True:
            time.sleep(0.01)
            rss_samples.append(process.memory_info().rss)

    threading.Thread(target=sample_memory, daemon=True).start()
    model.fit(X, y)
    seconds, peak_rss = time.perf_counter() - start_time, max(rss_samples)
    memory_usage = {
        "peak_mb": round(peak_rss / 1e6),
        "added_mb": round((peak_rss - rss_samples[0]) / 1e6),
    }
    print(json.dumps({"seconds": seconds, **memory_usage}))


if __name__ == "__main__":
    main(*sys.argv[1:])
