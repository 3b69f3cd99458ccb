"""Studies and comparisons give exactly the serial result on any joblib back end."""

from functools import cache

import joblib
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin
from sklearn.ensemble import ExtraTreesClassifier

import cbc
from cbc.simulation import COSTS, SCENARIOS, boosting_study, cart_study, run_study

SMALL_STUDY_PARAMS = {"replications": 12, "sizes": (40, 60), "progress": False}
MODELS = {"tree": cbc.TreeClassifier(), "unseeded": ExtraTreesClassifier(3)}


def run_comparison(n_jobs):
    result = cbc.compare(MODELS, *SCENARIOS[1].sample(600, 0), costs=COSTS, n_jobs=n_jobs)
    return pd.concat([result.table, result.differences.reset_index(drop=True)])


JOBS = {
    "cart": lambda n_jobs: cart_study(n_jobs=n_jobs, **SMALL_STUDY_PARAMS),
    "boosting": lambda n_jobs: boosting_study(n_jobs=n_jobs, max_iter=20, **SMALL_STUDY_PARAMS),
    "custom": lambda n_jobs: run_study(MODELS, n_jobs=n_jobs, test_size=200, **SMALL_STUDY_PARAMS),
    "compare": run_comparison,
}
pytestmark = pytest.mark.parametrize("job_name", JOBS)


@cache
def run_serially(job_name):
    return JOBS[job_name](None)


def assert_equals_serial(job_name):
    pd.testing.assert_frame_equal(JOBS[job_name](2), run_serially(job_name), check_exact=True)


@pytest.fixture
def client():
    """Start one cluster per test, so that no test depends on a restarted worker."""
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=120)
        yield client


class KillBusyWorker(SchedulerPlugin):
    """Kill one busy worker after the first task has finished."""

    name = "stop-busy-worker"
    has_finished_task = has_killed_worker = False

    def __init__(self, scheduler):
        self.scheduler = scheduler

    def transition(self, key, start, finish, *args, **kwargs):
        self.has_finished_task |= (start, finish) == ("processing", "memory")
        busy_workers = [worker for worker in self.scheduler.workers.values() if worker.processing]
        if self.has_finished_task and busy_workers and not self.has_killed_worker:
            psutil.Process(busy_workers[0].pid).kill()
            self.has_killed_worker = True


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_joblib_backend_matches_serial(job_name, backend):
    with joblib.parallel_config(backend):
        assert_equals_serial(job_name)


def test_dask_matches_serial(job_name, client):
    initial_task_count = client.cluster.scheduler.n_tasks
    with joblib.parallel_config("dask", client=client):
        assert_equals_serial(job_name)
    assert client.cluster.scheduler.n_tasks > initial_task_count


def test_dask_matches_serial_after_worker_is_killed(job_name, client):
    scheduler = client.cluster.scheduler
    plugin = KillBusyWorker(scheduler)
    scheduler.add_plugin(plugin)
    try:
        with joblib.parallel_config("dask", client=client):
            assert_equals_serial(job_name)
    finally:
        scheduler.remove_plugin(plugin.name)
    assert plugin.has_killed_worker
