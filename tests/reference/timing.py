"""Wall-clock timing of a call."""

import time


def time_call(function, repeat_count=1):
    """Return the median duration (s) of `repeat_count` calls of `function`, and the last result."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start)
    return sorted(durations)[repeat_count // 2], result
