"""Remove digital silence from a recording before learning.

Silence holds no information about the mixing, but it biases every mean, power and source model.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogbss.common.numerics import Floats, Integers
from analogbss.learning.statistics import ChannelLevels
from analogbss.signals import Signal

PROBE_STRIDE = 16
MIN_RUN_LENGTH = 2 * PROBE_STRIDE
# If the median activity between runs is shorter than this, the runs are the baseline of a pulse
# train. That baseline is part of the sources, so only runs of MIN_PULSE_GAP_LENGTH are removed.
MAX_PULSE_LENGTH = 256
MIN_PULSE_GAP_LENGTH = 4096
# Silence may vary by dither of two quantization steps, within these fractions of the range.
TOLERANCE_FRACTION_LIMITS = (1e-4, 2e-3)
# Removing less than this fraction of a recording does not justify a copy of it.
MIN_REMOVED_FRACTION = 0.002


def find_active_ranges(recording: Signal) -> list[slice]:
    """Return the row ranges of `recording` that remain without its digital silence."""
    values, full_range = recording.values, [slice(0, len(recording))]
    quantization_steps = np.sqrt(12 * ChannelLevels.from_recording(recording).rounding_variances)
    peak_to_peaks = np.array([np.ptp(column[::PROBE_STRIDE]) for column in values.T])
    tolerances = np.clip(
        2.1 * quantization_steps, *np.outer(TOLERANCE_FRACTION_LIMITS, peak_to_peaks)
    )
    runs = _select_silent_runs(values, _find_constant_runs(values, tolerances), tolerances)
    if np.diff(runs).sum() < MIN_REMOVED_FRACTION * len(values):
        return full_range
    bounds = np.r_[0, runs.ravel(), len(values)].reshape(-1, 2).tolist()
    return [slice(start, stop) for start, stop in bounds if start < stop] or full_range


def join_ranges(signal: Signal, ranges: list[slice]) -> Signal:
    """Return the `ranges` of an evenly sampled signal end to end. A single one is not copied."""
    assert signal.period
    if ranges == [slice(0, len(signal))]:
        return signal
    segments = [signal.values[rows] for rows in ranges]
    values = segments[0] if len(segments) == 1 else np.concatenate(segments)
    return Signal.sampled(
        values, 1 / signal.period, is_chunk=True, band_limited=signal.band_limited
    )


def _find_true_runs(mask: NDArray[Any]) -> Integers:
    """Return the [start, stop] of each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _find_constant_runs(values: Floats, tolerances: Floats) -> Integers:
    """Return the [start, stop] of each run in which all channels stay within `tolerances`."""
    # Strided rows give the candidates, so that a long recording is not scanned in full.
    probes = values[::PROBE_STRIDE]
    is_constant = np.ones(len(probes) - 1, bool)
    for column, tolerance in zip(probes.T, tolerances, strict=True):
        is_constant &= np.abs(np.diff(column)) <= tolerance
    runs = [np.zeros((0, 2), np.int64)]
    for first, last in _find_true_runs(is_constant).tolist():
        offset, candidates = max(0, first - 1) * PROBE_STRIDE, probes[first : last + 1]
        rows = values[offset : (last + 1) * PROBE_STRIDE]
        level = np.sort(candidates, axis=0)[len(candidates) // 2]
        # Exact silence ends at the first other value, however small that is.
        is_exact = (candidates == level).all(axis=1).mean() > 0.9
        bounds = _find_true_runs((np.abs(rows - level) <= tolerances * ~is_exact).all(axis=1))
        runs.append(offset + bounds[np.diff(bounds)[:, 0] >= MIN_RUN_LENGTH])
    return np.concatenate(runs)


def _select_silent_runs(values: Floats, runs: Integers, tolerances: Floats) -> Integers:
    """Distinguish silence from the plateaus of square waves, of clipping and of pulse trains."""
    if not len(runs):
        return runs
    lengths, levels = np.diff(runs)[:, 0], values[runs.sum(axis=1) // 2]
    is_at_end = (runs[:, 0] == 0) | (runs[:, 1] == len(values))
    is_at_main_level = (np.abs(levels - levels[lengths.argmax()]) <= 2 * tolerances).all(axis=1)
    is_zero = (np.abs(levels) <= tolerances).all(axis=1)
    if lengths[~is_at_main_level].sum() > 0.2 * lengths.sum():
        return np.asarray(runs[is_zero & (is_at_end | (lengths >= MIN_PULSE_GAP_LENGTH))])
    is_silent = is_at_main_level | is_zero
    active_lengths = runs[is_silent][1:, 0] - runs[is_silent][:-1, 1]
    if len(active_lengths) and np.median(active_lengths) < MAX_PULSE_LENGTH:
        is_silent &= is_at_end | (lengths >= MIN_PULSE_GAP_LENGTH)
    return np.asarray(runs[is_silent])
