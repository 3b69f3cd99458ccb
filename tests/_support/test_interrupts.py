"""SIGINT stops long tasks in every thread. The tests count calls instead of measuring time."""

import signal
import threading

import numpy as np
import pytest

import cbc
from cbc._support.progress import open_progress_bar

X = np.random.default_rng(0).normal(size=(20_000, 10))
X_WIDE = X.reshape(100, -1)
RANDOM_LABELS = np.random.default_rng(1).integers(2, size=len(X))
# Pairs of the function that processes one chunk and a task that needs well over 20 chunks.
LONG_TASKS = {
    "boosting": (
        "cbc.boosting.descent.run_boosting_steps",
        lambda: cbc.BoostingClassifier(max_iter=10**5, cv=3).fit(X, RANDOM_LABELS),
    ),
    "wide boosting": (
        "cbc.boosting.descent.run_boosting_steps",
        lambda: cbc.BoostingClassifier(base_learner="spline", max_iter=1000).fit(
            X_WIDE, RANDOM_LABELS[:100]
        ),
    ),
    "tree": ("cbc.tree.grower.split_nodes", lambda: cbc.TreeClassifier().fit(X, RANDOM_LABELS)),
    "linear": (
        "cbc.classifier.linear.classifier.compute_risk_and_gradient",
        lambda: cbc.LinearClassifier(alpha=np.linspace(0, 1, 1000)).fit(X, RANDOM_LABELS),
    ),
    "study": (
        "cbc.boosting.descent.run_boosting_steps",
        lambda: cbc.simulation.boosting_study(100, progress=False),
    ),
}


@pytest.mark.parametrize("task_name", LONG_TASKS)
@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_sigint_stops_each_thread_after_current_chunk(task_name, monkeypatch):
    function_path, fit = LONG_TASKS[task_name]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr("cbc.tree.grower._MAX_WORK_PER_CALL", 10_000)
    # A background process inherits SIG_IGN for SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    original_function, main_thread_id, interrupt_event = (
        eval(function_path),
        threading.get_ident(),
        threading.Event(),
    )
    calls, signal_lock = [], threading.Lock()

    def record_call(*arguments):
        calls.append(interrupt_event.is_set())
        if len(calls) >= 3 and signal_lock.acquire(blocking=False):
            signal.pthread_kill(main_thread_id, signal.SIGINT)
        if signal_lock.locked() and threading.get_ident() != main_thread_id:
            interrupt_event.wait(60)
        return original_function(*arguments)

    monkeypatch.setattr(function_path, record_call)
    initial_threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        fit()
    interrupt_event.set()
    for thread in set(threading.enumerate()) - initial_threads:
        if thread.is_alive():  # the interrupt can arrive before the thread starts
            thread.join()
    assert sum(calls) <= 2


def test_keyboard_interrupt_is_unwrapped_from_system_error():
    def raise_wrapped_error(cause):
        with open_progress_bar(False, ""):
            raise SystemError("returned a result with an exception set") from cause

    with pytest.raises(KeyboardInterrupt):
        raise_wrapped_error(KeyboardInterrupt())
    with pytest.raises(SystemError):
        raise_wrapped_error(MemoryError())
