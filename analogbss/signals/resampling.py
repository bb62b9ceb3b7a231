"""Band-limited interpolation of audio for a simulator, and decimation of the simulator's outputs.

Both filters have linear phase and no delay. Beyond its ends, a signal is continued by point
reflection, which preserves its value and slope there.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from analogbss.common.numerics import Floats
from analogbss.signals.signal import Signal

MIN_FACTOR, MAX_FACTOR = 4, 16
# The pass band ends at this fraction of the sample rate. Stop bands are 80 dB down.
PASSBAND_EDGE = 0.45
_KAISER_BETA, _TRANSITION_CYCLES = 7.86, 5.0
# Linear interpolation attenuates a tone by sinc². This is the inverse, to fourth order.
_EMPHASIS = np.array([0, -1, 14, -1, 0]) / 12 + np.array([1, -4, 6, -4, 1]) / 90
# Samples at the low rate: in one row of a matrix product, and in a chunk that fits the CPU's cache.
_BLOCK_LENGTH, _CHUNK_LENGTH = 32, 1 << 14
# At this many points per cycle, linear interpolation and the trapezoidal rule are within 0.25%.
_POINTS_PER_CYCLE = 36

type Singles = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class PolyphaseFilter:
    """A FIR filter that changes the sample rate by `up` / `down`, one of which is 1.

    `matrix` maps a block of input rows, with `margin` more on each side, to its output rows.
    """

    matrix: Singles
    margin: int
    up: int
    down: int

    @classmethod
    def from_taps(cls, taps: Floats, up: int, down: int) -> PolyphaseFilter:
        """Build the filter from an odd number of symmetric `taps` at the higher rate."""
        centre = len(taps) // 2
        margin = ceil(centre / up)
        input_rows = np.arange(-margin, _BLOCK_LENGTH * down + margin)[:, None]
        indices = centre + np.arange(_BLOCK_LENGTH * up) * down - input_rows * up
        matrix = np.pad(taps, 1)[np.clip(indices + 1, 0, len(taps) + 1)]
        # Every phase passes a constant exactly, so that a DC level gains no ripple.
        return cls((matrix / matrix.sum(axis=0)).astype(np.float32), margin, up, down)

    def filter_chunks(self, chunks: Iterable[Floats]) -> Iterator[Floats]:
        """Yield the output for consecutive `chunks` [row, channel], over the same time span."""
        stride, margin = _BLOCK_LENGTH * self.down, self.margin
        pending: Singles | None = None
        is_started = False
        for chunk in chunks:
            arrays: list[Floats | Singles] = [chunk.T] if pending is None else [pending, chunk.T]
            pending = np.concatenate(arrays, axis=1, dtype=np.float32)
            # More than a margin stays pending, for the reflection at the end.
            if (block_count := (pending.shape[1] - 2 * margin - 1) // stride) > 0:
                if not is_started:
                    pending, is_started = _reflect_ends(pending, margin, 0), True
                yield self._filter_blocks(pending, block_count)
                pending = pending[:, block_count * stride :]
        assert pending is not None
        row_count = pending.shape[1] - margin * is_started
        padded = _reflect_ends(pending, 0 if is_started else margin, margin + stride)
        outputs = self._filter_blocks(padded, ceil(row_count / stride))
        yield outputs[: (row_count - 1) * self.up // self.down + 1]

    def _filter_blocks(self, samples: Singles, block_count: int) -> Floats:
        windows = sliding_window_view(samples, len(self.matrix), axis=1)
        windows = windows[:, :: _BLOCK_LENGTH * self.down][:, :block_count]
        outputs = np.empty((block_count * _BLOCK_LENGTH * self.up, len(samples)))
        for channel, rows in enumerate(windows):
            outputs[:, channel] = (np.ascontiguousarray(rows) @ self.matrix).ravel()
        return outputs


def _reflect_ends(samples: Singles, start_count: int, end_count: int) -> Singles:
    return np.pad(samples, ((0, 0), (start_count, end_count)), "reflect", reflect_type="odd")


def _design_lowpass(factor: int, stopband_edge: float) -> Floats:
    """Return taps at `factor` times the low rate. `stopband_edge` is a fraction of the low rate."""
    half_length = ceil(factor * _TRANSITION_CYCLES / (stopband_edge - PASSBAND_EDGE) / 2)
    positions = np.arange(-half_length, half_length + 1) / factor
    window = np.kaiser(len(positions), _KAISER_BETA)
    return np.asarray(np.sinc((PASSBAND_EDGE + stopband_edge) * positions) * window)


@cache
def design_interpolator(factor: int) -> PolyphaseFilter:
    """Return an upsampler whose linearly interpolated output has the spectrum of its input."""
    taps = np.convolve(_design_lowpass(factor, 1 - PASSBAND_EDGE), _EMPHASIS)
    return PolyphaseFilter.from_taps(taps, factor, 1)


@cache
def design_decimator(factor: int) -> PolyphaseFilter:
    """Return a decimator whose stop band starts at the Nyquist frequency of its output."""
    return PolyphaseFilter.from_taps(_design_lowpass(factor, 0.5), 1, factor)


def split_chunks(signals: Iterable[Signal]) -> Iterator[Floats]:
    """Yield each row once, in short chunks, of consecutive `signals` that overlap by one row."""
    for index, signal in enumerate(signals):
        for start in range(bool(index), len(signal), _CHUNK_LENGTH):
            yield signal.values[start : start + _CHUNK_LENGTH]


def choose_factor(signal: Signal) -> int:
    """Return the oversampling factor that resolves all but 1e-6 of each channel's power."""
    centred = (signal.values - signal.values.mean(axis=0)) * np.hanning(len(signal))[:, None]
    tail_powers = (np.abs(np.fft.rfft(centred, axis=0)) ** 2)[::-1].cumsum(axis=0)
    bandwidth = (tail_powers > 1e-6 * tail_powers[-1]).mean(axis=0).max() / 2
    return int(np.clip(ceil(_POINTS_PER_CYCLE * bandwidth), MIN_FACTOR, MAX_FACTOR))


def upsample_signal(signal: Signal, factor: int) -> Signal:
    """Return a piecewise-linear reconstruction of `signal` at `factor` times its rate."""
    assert signal.period
    chunks = design_interpolator(factor).filter_chunks(split_chunks([signal]))
    upsampled = Signal.sampled(np.concatenate(list(chunks)), factor / signal.period)
    upsampled.start = signal.start
    return upsampled


def downsample_values(values: Floats, factor: int) -> Floats:
    """Return every `factor`-th row of `values`, after the anti-aliasing filter."""
    if factor == 1:
        return values
    return np.concatenate(list(design_decimator(factor).filter_chunks([values])))
