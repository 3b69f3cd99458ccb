"""Progress bars, whose callbacks also propagate ``KeyboardInterrupt`` to worker threads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

# Called with the number of newly completed steps; 0 only polls for cancellation.
ProgressCallback = Callable[[int], None]


def ignore_progress(step_count: int) -> None:
    """Discard a progress update. This is the no-op `ProgressCallback`."""


@contextmanager
def open_progress_bar(
    show: bool, description: str, total: int | None = None
) -> Iterator[ProgressCallback]:
    """Yield a `ProgressCallback` that raises ``KeyboardInterrupt`` after the context has exited.

    Only the main thread receives Ctrl-C, so worker threads are cancelled through the callback. The
    bar is displayed only if ``show`` is true.
    """
    bar = tqdm(desc=description, total=total, leave=False) if show else None
    is_open = True

    def report_progress(step_count: int) -> None:
        if not is_open:
            raise KeyboardInterrupt
        if bar is not None:
            bar.update(step_count)

    try:
        yield report_progress
    except SystemError as error:  # numba wraps a KeyboardInterrupt raised as a kernel returns
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        raise cause if isinstance(cause, KeyboardInterrupt) else error from None
    finally:
        is_open = False
        if bar is not None:
            bar.close()
