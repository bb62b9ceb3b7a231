"""Limits BLAS to one thread during simulations: more are slower on matrices this small."""

from contextlib import ContextDecorator
from threading import Lock

import scipy.linalg  # noqa: F401  threadpoolctl only detects SciPy's BLAS once it is loaded.
from threadpoolctl import ThreadpoolController


class _BlasThreadLimit(ContextDecorator):
    """A reentrant, thread-safe context that restores the original limit on its last exit."""

    def __init__(self) -> None:
        self._controller = ThreadpoolController()
        self._lock = Lock()
        self._entry_count = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._entry_count:
                self._limiter = self._controller.limit(limits=1, user_api="blas")
            self._entry_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._entry_count -= 1
            if not self._entry_count:
                self._limiter.restore_original_limits()


# Enter this before opening a worker pool: BLAS may ignore a limit that a worker thread sets.
single_threaded_blas = _BlasThreadLimit()
