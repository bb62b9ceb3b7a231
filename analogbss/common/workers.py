"""The thread pool for all parallel work.

Threads are sufficient because the tasks wait for ngspice or run compiled code without the GIL.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

type WorkerPool = Executor


def get_worker_count() -> int:
    """Return the default number of workers: one per CPU that this process may use."""
    return os.process_cpu_count() or 1


@contextmanager
def open_worker_pool(worker_count: int | None = None) -> Iterator[WorkerPool]:
    """Open a pool of `worker_count` threads, by default `get_worker_count()`.

    Leaving the block, also by an exception or Ctrl-C, cancels the pending tasks and waits for the
    running ones. Pools share no threads, so a task can open another pool without a deadlock.
    """
    pool = ThreadPoolExecutor(worker_count or get_worker_count(), thread_name_prefix="analogbss")
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def map_parallel[Result](
    function: Callable[..., Result], *iterables: Iterable[Any], worker_count: int | None = None
) -> list[Result]:
    """Return `list(map(function, *iterables))`, computed on `worker_count` threads.

    A failure cancels the pending calls. If several calls fail, the exception of the lowest index
    is raised, so the error does not depend on timing.
    """
    with open_worker_pool(worker_count) as pool:
        futures = [pool.submit(function, *arguments) for arguments in zip(*iterables, strict=False)]
        wait(futures, return_when=FIRST_EXCEPTION)
    # Tasks start in order, so a cancelled task always comes after the failed one.
    return [future.result() for future in futures]
