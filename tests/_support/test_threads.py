import joblib
import pytest

from cbc._support.threads import get_thread_count


@pytest.mark.parametrize("backend", ["threading", "multiprocessing", "loky"])
def test_total_thread_count_does_not_exceed_core_count(backend, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    core_count = joblib.cpu_count()
    assert get_thread_count(1e9) == core_count
    tasks = [joblib.delayed(get_thread_count)(1e9)] * 2
    assert sum(joblib.Parallel(2, backend=backend)(tasks)) <= max(2, core_count)
