"""Array types and numerical routines shared by learning and simulation."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray
lazy from numba import njit
lazy from scipy.linalg import expm

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Integers = NDArray[np.int64]


class Decorator(Protocol):
    """A decorator that preserves the type of its function."""

    def __call__[Function: Callable[..., Any]](self, function: Function, /) -> Function: ...


def create_compiler(**options: Any) -> Decorator:
    """Return a decorator that compiles with Numba's `njit(**options)` and caches on disk."""

    def compile_function[Function: Callable[..., Any]](function: Function) -> Function:
        dispatcher = njit(nogil=True, error_model="numpy", **options)(function)
        # Numba raises if no cache directory is writable. It then compiles in every process.
        with suppress(RuntimeError):
            dispatcher.enable_caching()
        return cast("Function", dispatcher)

    return compile_function


def discretise_system(a: Floats, b: Floats, time_step: float) -> tuple[Floats, Floats, Floats]:
    """Discretise x' = a x + b u with a first-order hold, which is exact for piecewise-linear u.

    Returns `(transition, previous_gain, next_gain)` for a step of `time_step` seconds, such that
    x[k+1] = transition x[k] + previous_gain u[k] + next_gain u[k+1].
    """
    n, m = b.shape
    augmented = np.zeros((n + 2 * m, n + 2 * m))
    augmented[:n, :n] = a * time_step
    augmented[:n, n : n + m] = b * time_step
    augmented[n : n + m, n + m :] = np.eye(m)
    transition, step_gain, ramp_gain = np.hsplit(expm(augmented)[:n], [n, n + m])
    return transition.copy(), step_gain - ramp_gain, ramp_gain.copy()


def compute_free_response(
    a: NDArray[Any], initial_state: NDArray[Any], time_step: float, sample_count: int
) -> NDArray[Any]:
    """Return the solution [sample, state] of x' = a x, at intervals of `time_step` seconds."""
    transition, states = expm(a * time_step), [initial_state]
    for _ in range(sample_count - 1):
        states.append(transition @ states[-1])
    return np.array(states)


def to_decibels(power_ratio: Floats) -> Floats:
    """Convert a power ratio to dB, clipped to +-200 dB so that it is a finite JSON number."""
    return 10 * np.log10(np.clip(power_ratio, 1e-20, 1e20))


def add_noise_to_sdr(sdr: Floats, variance: Floats, noise_rms: Floats) -> Floats:
    """Return the SDR (dB) after adding `noise_rms` to noiseless outputs of `sdr` and `variance`."""
    error_power = variance / (1 + 10 ** (sdr / 10))
    return to_decibels((variance - error_power) / (error_power + noise_rms**2))


def create_log_grid(low: float, high: float, points_per_decade: int) -> Floats:
    """Return at least two logarithmically spaced points from `low` to `high` inclusive."""
    return np.geomspace(low, high, max(2, round(points_per_decade * np.log10(high / low)) + 1))


def subsample_rows(row_count: int, max_rows: int) -> Integers | slice:
    """Return an index of all `row_count` rows, or of `max_rows` reproducibly random ones.

    The choice is random because a fixed stride could alias a periodic signal.
    """
    if row_count <= max_rows:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(row_count, max_rows, replace=False))
