"""The figures by which a designer specifies a response: gain, cutoff, centre frequency and Q."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from math import ceil, log10, sqrt

import numpy as np
lazy from scipy.interpolate import CubicSpline

from analogbss.common.metric import Metric, index_metrics
from analogbss.common.numerics import Complexes, Floats, Integers, create_log_grid, to_decibels
from analogbss.errors import InputError
from analogbss.filters.specification.target import FilterTarget
from analogbss.simulation.testbench import LogSweep

RESPONSE_METRICS = index_metrics(
    Metric("cutoff", "Cutoff", "Hz", "tolerance"),
    Metric("centre_frequency", "Centre frequency", "Hz", "tolerance"),
    Metric("bandwidth", "Bandwidth", "Hz", "tolerance"),
    Metric("q", "Q", "", "tolerance"),
    Metric("gain", "Pass-band gain", "dB", "tolerance"),
    Metric("midband_gain", "Mid-band gain", "dB", "tolerance"),
)
# The targets that have each metric, for error messages.
_SCOPES = {
    "cutoff": "a gain that falls 6 dB below its peak",
    "centre_frequency": "a band-pass, a band-stop, or two poles with a resonant peak",
    "bandwidth": "a band-pass or a band-stop",
    "q": "a band-pass, a band-stop, or two poles with a resonant peak",
    "midband_gain": "a peak inside the band",
}
_HALF_POWER_DB = float(to_decibels(np.array(2.0)))
# A band or a resonance is found if it has moved by less than this factor.
_MAX_FREQUENCY_SHIFT = 1.7
# The sweep has about nine points across a resonance. A spline divides each step into this many.
_SUBDIVISION_COUNT = 8
# A pair of poles has a resonant peak above this Q: that of a Butterworth filter, plus rounding.
_MIN_RESONANT_Q = 1.001 / sqrt(2)


@dataclass(frozen=True)
class ResponseMeter:
    """Measures the `RESPONSE_METRICS` that apply to `target`, on responses that resemble it."""

    target: FilterTarget

    @cached_property
    def frequencies(self) -> Floats:
        """The frequencies (Hz) at which a response is compared with the target."""
        target = self.target
        frequencies = np.unique([*target.fit_frequencies, *create_log_grid(*target.band, 24)])
        return np.asarray(frequencies[np.r_[True, np.diff(np.log(frequencies)) > 1e-9]])

    @cached_property
    def sweep(self) -> LogSweep:
        """The AC sweep. Its step count is an integer, so that it ends at the band's edge."""
        return LogSweep(*self.target.band, ceil(max(40, 20 * self.target.quality_factor)))

    @cached_property
    def has_cutoff(self) -> bool:
        return bool(self._magnitudes.min() < 0.5 * self._magnitudes.max())

    @cached_property
    def target_values(self) -> dict[str, float]:
        """The target's own value of each metric that applies to it."""

        def compute_gains(frequencies: Floats) -> Complexes:
            return self.target.compute_response(frequencies)[None]

        values = self.measure_metrics(compute_gains(self.frequencies), compute_gains)
        return {name: float(column[0]) for name, column in values.items()}

    def get_limited_targets(self, limit_names: Iterable[str]) -> dict[str, float]:
        """Return the target's value of each of `limit_names` that is a response metric.

        Raises `InputError` for one that does not apply to the target.
        """
        names = [name for name in limit_names if name in RESPONSE_METRICS]
        for name in names:
            if name not in self.target_values:
                raise InputError(
                    f"the limit {name} does not apply to this target ({self.target.title}): it "
                    f"needs {_SCOPES[name]}. Those that apply are {', '.join(self.target_values)}"
                )
        return {name: self.target_values[name] for name in names}

    def compute_equivalent_error(self, name: str, tolerance: float) -> float:
        """Return the response error (dB) when the metric `name` errs by `tolerance`."""
        if RESPONSE_METRICS[name].unit == "dB":
            return tolerance
        if name in ("bandwidth", "q"):
            return 20 * log10(1 + tolerance)
        shifted_gains = self.target.compute_response(self.frequencies * (1 + tolerance))
        return self.target.compute_response_error(self.frequencies, shifted_gains)

    def measure_metrics(
        self, gains: Complexes, compute_gains: Callable[[Floats], Complexes]
    ) -> dict[str, Floats]:
        """Return the metrics of responses with the `gains` [sample, frequency] at `frequencies`.

        `compute_gains` returns their gains at points of `sweep`. A metric that cannot be found in
        a response is NaN.
        """
        gains_db = to_decibels(np.abs(gains) ** 2)
        values = {"gain": gains_db[:, self._peak_index]}
        if self.has_cutoff:
            margins_db = gains_db - values["gain"][:, None] + _HALF_POWER_DB
            lowest, highest = _find_outer_crossings(self.frequencies, margins_db)
            passes_low_end, passes_high_end = self._magnitudes[[0, -1]] > self._magnitudes.max() / 2
            values["cutoff"] = lowest if passes_high_end and not passes_low_end else highest
        if 0 < self._peak_index < len(self.frequencies) - 1:
            is_highpass = self._magnitudes[-1] > 1.001 * self._magnitudes[0]
            values["midband_gain"] = gains_db[:, -1 if is_highpass else 0]
        if self._is_bandpass or self._is_bandstop:
            values |= self._measure_band(compute_gains, values["gain"])
        elif self._is_resonant_pair:
            values |= self._fit_pole_pair(compute_gains)
        return values

    @cached_property
    def _magnitudes(self) -> Floats:
        return np.abs(self.target.compute_response(self.frequencies))

    @cached_property
    def _peak_index(self) -> int:
        """The index of the target's peak. For a flat pass band it is an end of the band."""
        magnitudes = self._magnitudes.copy()
        magnitudes[[0, -1]] *= 1 + 1e-6
        return int(magnitudes.argmax())

    @cached_property
    def _target_margins_db(self) -> Floats:
        """The target's gain above its half-power level, at `frequencies`."""
        return to_decibels((self._magnitudes / self._magnitudes.max()) ** 2) + _HALF_POWER_DB

    @property
    def _is_bandpass(self) -> bool:
        # A resonant low-pass or high-pass is also far below its peak at both ends.
        zeros, poles, _ = self.target.zpk
        is_symmetric = bool((zeros == 0).any()) == (len(zeros) < len(poles))
        return is_symmetric and bool((self._target_margins_db[[0, -1]] < 0).all())

    @property
    def _is_bandstop(self) -> bool:
        return self.has_cutoff and bool((self._target_margins_db[[0, -1]] > 0).all())

    @property
    def _is_resonant_pair(self) -> bool:
        zeros, poles, _ = self.target.zpk
        is_pair = len(poles) == 2 and not zeros.any()
        return is_pair and self.target.quality_factor > _MIN_RESONANT_Q

    def _select_window(self, low: float, high: float) -> Floats:
        """Return the points of `sweep` (Hz) to which the range `low` to `high` may have moved."""
        points = self.sweep.frequencies
        return points[
            (low / _MAX_FREQUENCY_SHIFT < points) & (points < high * _MAX_FREQUENCY_SHIFT)
        ]

    def _measure_band(
        self, compute_gains: Callable[[Floats], Complexes], passband_gains_db: Floats
    ) -> dict[str, Floats]:
        """Measure the band between the outermost half-power frequencies."""
        (low,), (high,) = _find_outer_crossings(self.frequencies, self._target_margins_db[None])
        window = self._select_window(low, high)
        powers = np.abs(compute_gains(window)) ** 2
        is_valid = np.isfinite(powers).all(axis=1, keepdims=True)
        spline = CubicSpline(np.log(window), np.where(is_valid, powers, 1.0), axis=1)
        frequencies = np.geomspace(window[0], window[-1], _SUBDIVISION_COUNT * len(window))
        gains_db = np.where(is_valid, to_decibels(np.abs(spline(np.log(frequencies)))), np.nan)
        values = {}
        if self._is_bandpass:
            values["midband_gain"] = passband_gains_db = gains_db.max(axis=1)
        margins_db = gains_db - passband_gains_db[:, None] + _HALF_POWER_DB
        lowest, highest = _find_outer_crossings(frequencies, margins_db)
        # With an edge outside the window, the two ends are on different sides of half power.
        has_both_edges = (margins_db[:, 0] > 0) == (margins_db[:, -1] > 0)
        bandwidths = np.where(has_both_edges, highest - lowest, np.nan)
        centres = np.where(has_both_edges, np.sqrt(lowest * highest), np.nan)
        return values | {
            "centre_frequency": centres,
            "bandwidth": bandwidths,
            "q": centres / bandwidths,
        }

    def _fit_pole_pair(self, compute_gains: Callable[[Floats], Complexes]) -> dict[str, Floats]:
        """Fit the natural frequency and Q, from a squared denominator that is quadratic in f²."""
        zeros, poles, _ = self.target.zpk
        nominal = abs(poles[0]) / (2 * np.pi)
        window = self._select_window(nominal, nominal)
        x = (window / nominal) ** 2
        # Each equation is divided by the squared denominator, so that the errors are relative.
        powers = np.abs(compute_gains(window)) ** 2 / x ** len(zeros)
        is_valid = np.isfinite(powers).all(axis=1, keepdims=True)
        matrices = np.where(is_valid, powers, 1.0)[:, :, None] * np.vander(x, 3, increasing=True)
        a, b, c = np.where(is_valid, np.linalg.pinv(matrices).sum(axis=2), np.nan).T
        with np.errstate(invalid="ignore", divide="ignore"):
            return {
                "centre_frequency": nominal * (a / c) ** 0.25,
                "q": (2 + b / np.sqrt(a * c)) ** -0.5,
            }


def _find_outer_crossings(frequencies: Floats, margins: Floats) -> tuple[Floats, Floats]:
    """Return the lowest and the highest frequency at which each row of `margins` changes sign.

    A row that does not gives NaN.
    """
    is_crossing, rows = np.diff(margins > 0, axis=1), np.arange(len(margins))

    def interpolate_crossings(indices: Integers) -> Floats:
        before, after = margins[rows, indices], margins[rows, indices + 1]
        fractions = before / np.where(is_crossing.any(axis=1), before - after, np.nan)
        ratios = frequencies[indices + 1] / frequencies[indices]
        return np.asarray(frequencies[indices] * ratios**fractions)

    last_indices = is_crossing.shape[1] - 1 - is_crossing[:, ::-1].argmax(axis=1)
    return interpolate_crossings(is_crossing.argmax(axis=1)), interpolate_crossings(last_indices)
