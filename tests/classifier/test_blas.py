import threading

from threadpoolctl import threadpool_info

from cbc.classifier.linear.blas import limit_blas_threads


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_fits_in_threads_restore_limit():
    entered_event, release_event = threading.Event(), threading.Event()

    def hold_limit():
        with limit_blas_threads():
            entered_event.set()
            release_event.wait()

    expected, second_thread = get_blas_thread_counts(), threading.Thread(target=hold_limit)
    with limit_blas_threads():
        assert get_blas_thread_counts() <= {1}
        second_thread.start()
        entered_event.wait()
    release_event.set()
    second_thread.join()
    assert get_blas_thread_counts() == expected
