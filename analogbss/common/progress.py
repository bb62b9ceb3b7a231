"""Progress reporting and cooperative cancellation for long-running jobs."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

logger = logging.getLogger("analogbss.progress")
# The command line sets this on a signal. Only the main thread gets the signal's exception.
cancellation = threading.Event()
is_cancellation_deferred = ContextVar("is_cancellation_deferred", default=False)


def raise_if_cancelled() -> None:
    """Raise `KeyboardInterrupt` if cancellation has been requested."""
    if cancellation.is_set():
        raise KeyboardInterrupt


@contextmanager
def defer_cancellation(is_deferred: bool = True) -> Iterator[None]:
    """Defer a signal's exception until `raise_if_cancelled` is called or the block ends.

    An exception in the middle of creating or removing a process or a directory would leak it.
    """
    token = is_cancellation_deferred.set(is_deferred)
    try:
        raise_if_cancelled()
        yield
    finally:
        is_cancellation_deferred.reset(token)
        if not is_cancellation_deferred.get():
            raise_if_cancelled()


def report_progress(message: str) -> None:
    """Log `message` as the current stage of the job, and check for cancellation."""
    raise_if_cancelled()
    logger.info(message)
