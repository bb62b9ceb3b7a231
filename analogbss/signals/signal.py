"""A sampled multichannel voltage signal."""

import copy
import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from analogbss.common.numerics import Floats
from analogbss.common.plotting import Plottable
from analogbss.common.units import parse_choice
from analogbss.errors import InputError

# Deviations of the sample times from a uniform grid, as fractions of its period. Below the first,
# the sampling is uniform. Below the second, it is uniform with rounded timestamps.
MAX_UNIFORM_JITTER = 1e-3
MAX_ROUNDING_JITTER = 0.3
POWER_ESTIMATE_STRIDE = 37


class Signal(Plottable):
    """A sampled multichannel voltage signal.

    Parameters
    ----------
    time : array_like
        Strictly increasing sample times in seconds. They need not be uniformly spaced.
    values : array_like
        Voltages [sample, channel] relative to the reference, with at least two samples. A 1-D
        array is one channel.

    Attributes
    ----------
    start, duration : float
        The first sample time, and the interval from it to the last, in seconds.
    period : float or None
        The sample period in seconds, or None if the sampling is not uniform.
    band_limited : bool
        Whether a simulation uses band-limited interpolation, as for audio, instead of linear.
    """

    values: Floats
    start: float
    duration: float
    period: float | None
    band_limited: bool = False

    def __init__(self, time: ArrayLike, values: ArrayLike) -> None:
        self.values = _validate_values(values)
        self.time = time = np.asarray(time, float)
        if time.shape != (len(self),):
            raise InputError(f"time has {time.size} entries, but values has {len(self)} rows")
        if not (is_finite := np.isfinite(time)).all():
            raise InputError(f"the time of sample {np.argmin(is_finite) + 1} is not finite")
        if not (is_increasing := np.diff(time) > 0).all():
            raise InputError(f"time does not increase at sample {np.argmin(is_increasing) + 2}")
        self.start, self.duration = float(time[0]), float(time[-1] - time[0])
        period = self.duration / (len(self) - 1)
        jitter = np.abs(time - self._create_uniform_grid(len(self))).max()
        self.period = period if jitter <= MAX_UNIFORM_JITTER * period else None

    @classmethod
    def sampled(
        cls,
        values: ArrayLike,
        rate: float,
        band_limited: bool = False,
        *,
        is_chunk: bool = False,
        first_index: int = 0,
    ) -> Signal:
        """Create a uniformly sampled signal.

        Parameters
        ----------
        values : array_like
            Voltages [sample, channel] relative to the reference.
        rate : float
            The sample rate in Hz.
        band_limited : bool, default False
            Set it for audio, or for any recording made through an anti-aliasing filter.
        is_chunk : bool, default False
            Whether `values` is a chunk of a stream, which may have a single sample.
        first_index : int, default 0
            The index of the first sample in its stream. Sample 0 is at time zero.

        Returns
        -------
        Signal
            A signal with a `period` of 1 / `rate`.
        """
        if not 0 < rate < math.inf:
            raise InputError(f"the sample rate must be above zero and finite, not {rate:g}")
        signal = cls.__new__(cls)
        signal.values = _validate_values(values, 1 if is_chunk else 2, first_index)
        signal.band_limited = band_limited
        signal.start = first_index / rate
        signal.duration = (len(signal) - 1) / rate
        signal.period = 1 / rate
        return signal

    @cached_property
    def time(self) -> Floats:
        """The sample times. `sampled` defers them, because long recordings seldom need them."""
        return np.linspace(self.start, self.start + self.duration, len(self))

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<Signal: {self.channels} channels, {len(self)} samples, {self.duration:g} s>"

    @property
    def channels(self) -> int:
        """The number of channels."""
        return int(self.values.shape[1])

    @property
    def peak(self) -> float:
        """The largest absolute value over all channels, in volts."""
        return float(max(self.values.max(), -self.values.min()))

    def summary(self) -> dict[str, float]:
        """Summarize the size and the amplitude of the signal.

        Returns
        -------
        dict
            The keys `samples`, `channels`, `duration` (s) and `peak` (V).
        """
        shape = {"samples": len(self), "channels": self.channels}
        return {**shape, "duration": self.duration, "peak": self.peak}

    def require_channels(self, channel_count: int) -> None:
        """Raise `InputError` unless the signal has `channel_count` channels."""
        if self.channels != channel_count:
            raise InputError(
                f"the signal has {self.channels} channel(s), but {channel_count} are needed"
            )

    def with_values(self, values: Floats) -> Signal:
        """Return a signal with `values` on this signal's time base."""
        assert len(values) == len(self)
        signal = copy.copy(self)
        signal.values = np.ascontiguousarray(values)
        return signal

    def with_interpolation(self, interpolation: str | None) -> Signal:
        """Return the signal with `linear` or `band-limited` interpolation; None changes nothing."""
        if interpolation is None:
            return self
        mode = parse_choice(interpolation, ("linear", "band-limited"), "interpolation")
        band_limited = mode != "linear"
        needs_regular_grid = band_limited and self._has_rounded_times
        signal = copy.copy(self.to_regular_grid() if needs_regular_grid else self)
        signal.band_limited = band_limited
        if band_limited and not signal.period:
            raise InputError("band-limited interpolation needs evenly spaced samples")
        return signal

    def with_gain(self, gain: float) -> Signal:
        """Return the signal multiplied by `gain`."""
        return self.with_values(self.values * gain)

    def resample_at(self, time: Floats) -> Signal:
        """Return the signal linearly interpolated at `time` (s)."""
        columns = [np.interp(time, self.time, column) for column in self.values.T]
        return Signal(time, np.column_stack(columns))

    def slice_samples(self, rows: slice) -> Signal:
        """Return a copy of `rows` of a uniformly sampled signal, at their original times."""
        assert self.period
        segment = Signal.sampled(
            self.values[rows].copy(), 1 / self.period, band_limited=self.band_limited
        )
        segment.start = self.start + self.period * rows.start
        return segment

    def slice_last_samples(self, sample_count: int) -> Signal:
        """Return the last `sample_count` rows of a uniformly sampled signal."""
        return self.slice_samples(slice(len(self) - sample_count, len(self)))

    def drop_first_sample(self) -> Signal:
        """Return a chunk of a stream without the row that overlaps the previous chunk."""
        assert self.period
        index = round(self.start / self.period) + 1
        return Signal.sampled(self.values[1:], 1 / self.period, is_chunk=True, first_index=index)

    def find_peak_window(self, window_length: int) -> slice:
        """Tile the signal with windows of `window_length` rows; return the one of highest power."""
        last_start = max(0, len(self) - window_length)
        starts = [*range(0, last_start, window_length), last_start]
        windows = (slice(start, start + window_length) for start in starts)
        return max(windows, key=self.estimate_power)

    def estimate_power(self, rows: slice) -> float:
        """Estimate the variance of `rows`, summed over the channels, from a strided subset."""
        return float(self.values[rows][::POWER_ESTIMATE_STRIDE].var(axis=0).sum())

    def to_regular_grid(self) -> Signal:
        """Return the signal on a uniform grid at about its median sample rate.

        If the timestamps were only rounded, they are replaced and the values are unchanged.
        """
        if self.period:
            return self
        if self._has_rounded_times:
            return Signal(self._create_uniform_grid(len(self)), self.values)
        step_count = min(round(self.duration / np.median(np.diff(self.time))), 4 * len(self))
        return self.resample_at(self._create_uniform_grid(step_count + 1))

    def restore_time_base(self, original: Signal) -> Signal:
        """Convert a signal on the grid of `original.to_regular_grid()` to `original.time`."""
        if original.period or original._has_rounded_times:
            return original.with_values(self.values)
        return self.resample_at(original.time)

    def to_resolving_grid(self) -> Signal:
        """Return the signal on a uniform grid that resolves its shortest time step.

        A uniformly sampled signal is returned as it is. The size of the grid is bounded, and
        `InputError` is raised if that bound would drop a pulse.
        """
        if self.period:
            return self
        required_step_count = 16 * self.duration / np.diff(self.time).min()
        max_step_count = max(2 * len(self), min(64 * len(self), 2e7), 1e6)
        step_count = int(min(required_step_count, max_step_count))
        resampled = self.resample_at(self._create_uniform_grid(step_count + 1))
        if required_step_count > 16 * max_step_count:
            self._check_pulses_preserved(resampled)
        return resampled

    def _create_uniform_grid(self, sample_count: int) -> Floats:
        return np.asarray(np.linspace(self.time[0], self.time[-1], sample_count))

    @property
    def _has_rounded_times(self) -> bool:
        grid = self._create_uniform_grid(len(self))
        return bool(np.abs(self.time - grid).max() < MAX_ROUNDING_JITTER * (grid[1] - grid[0]))

    def _check_pulses_preserved(self, resampled: Signal) -> None:
        """Raise `InputError` if a pulse falls between two samples of `resampled`.

        A steep edge is accepted, because resampling only shifts it by a fraction of a step.
        """
        indices = np.searchsorted(resampled.time, self.time).clip(1, len(resampled) - 1)
        lower, upper = np.sort([resampled.values[indices - 1], resampled.values[indices]], axis=0)
        excursions = np.maximum(lower - self.values, self.values - upper)
        is_outside = (excursions > 0.1 * np.ptp(self.values, axis=0)).any(axis=1)
        step = self.duration / (len(resampled) - 1)
        shorter_steps = np.minimum(np.diff(self.time[1:]), np.diff(self.time[:-1]))
        is_dropped = is_outside & np.r_[False, shorter_steps < step, False]
        if is_dropped.any():
            raise InputError(
                f"the time steps are too uneven: a pulse at {self.time[is_dropped.argmax()]:g} s "
                f"is shorter than {step:.2g} s, the finest step for a signal of this duration. "
                "Use a shorter segment"
            )


def _validate_values(values: ArrayLike, min_row_count: int = 2, first_index: int = 0) -> Floats:
    """Return `values` as a finite, contiguous array [sample, channel].

    `first_index` offsets the sample number in an error message.
    """
    array = np.ascontiguousarray(values, float)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or len(array) < min_row_count or not array.size:
        raise InputError(
            "a signal needs two or more rows and a column for each channel, "
            f"but values has shape {array.shape}"
        )
    if not np.isfinite([array.min(), array.max()]).all():
        index = first_index + np.argmin(np.isfinite(array).all(axis=1))
        raise InputError(f"sample {index + 1} is not finite")
    return array
