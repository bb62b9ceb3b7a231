"""The worker pool: ordering, cancellation and nesting."""

import threading
import time

import pytest

from analogbss.common.workers import map_parallel, open_worker_pool


def test_map_parallel_preserves_order():
    second_has_finished = threading.Event()

    def add_numbers(a, b):
        if a == 0:
            assert second_has_finished.wait(30)
        second_has_finished.set()
        return a + b

    assert map_parallel(add_numbers, range(3), [10, 20, 30], worker_count=2) == [10, 21, 32]


def test_map_parallel_raises_lowest_index_error_and_cancels_pending_calls():
    started_indices = []

    def run_task(index):
        started_indices.append(index)
        time.sleep(0 if index == 1 else 0.05)
        raise ValueError(f"task {index}")

    with pytest.raises(ValueError, match="task 0"):
        map_parallel(run_task, range(1000), worker_count=2)
    assert len(started_indices) < 1000


def test_worker_pool_cancels_pending_tasks_on_keyboard_interrupt():
    with pytest.raises(KeyboardInterrupt), open_worker_pool(1) as pool:
        futures = [pool.submit(time.sleep, 0.05) for _ in range(1000)]
        raise KeyboardInterrupt
    assert futures[-1].cancelled() and all(future.done() for future in futures)


def test_nested_map_parallel_does_not_deadlock():
    def sum_magnitudes(row):
        return sum(map_parallel(abs, row, worker_count=1))

    assert map_parallel(sum_magnitudes, [[-1, 2], [3, -4]], worker_count=1) == [3, 7]
