"""A filter's target transfer function, and the error of a circuit's response against it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import geometric_mean
from typing import Self

import numpy as np
from numpy.typing import NDArray
lazy from scipy.interpolate import CubicSpline

from analogbss.common.numerics import (
    Complexes,
    Floats,
    compute_free_response,
    create_log_grid,
    to_decibels,
)
from analogbss.errors import InputError

MAX_POLES, MAX_QUALITY_FACTOR = 24, 200
# (real, imaginary) pairs, which unlike complex numbers can be stored in JSON.
type Roots = tuple[tuple[float, float], ...]

# Offsets at which a resonance is sampled, in half-bandwidths from its centre.
_RESONANCE_OFFSETS = np.array([-4, -2.5, -1.6, -1, -0.6, -0.3, 0, 0.3, 0.6, 1, 1.6, 2.5, 4])
# Relative error of a root that is attributed to rounding.
_ROOT_TOLERANCE = 1e-7


def compute_quality_factors(poles: Complexes) -> Floats:
    """Return the Q of each pole. That of a real pole is 0.5."""
    return np.asarray(np.abs(poles) / (-2 * poles.real))


def evaluate_factored_response(
    zeros: Complexes, poles: Complexes, frequencies: Floats
) -> Complexes:
    """Return prod(s - zeros) / prod(s - poles) at `frequencies` (Hz), for roots in rad/s."""
    s = 2j * np.pi * frequencies[:, None]
    return np.asarray((s - zeros).prod(axis=1) / (s - poles).prod(axis=1))


@dataclass(frozen=True)
class FilterTarget:
    """The transfer function H(s) = gain * prod(s - zeros) / prod(s - poles), with s in rad/s.

    Parameters
    ----------
    title : str
        A description for reports.
    zeros, poles : tuple of (float, float)
        Real and imaginary parts of each root, in rad/s. `zpk` has them as complex arrays.
    gain : float
        The constant factor of H(s).
    edges : tuple of float
        Band edges in Hz. The response is evaluated from a decade below the lowest edge to a decade
        above the highest.
    stopband_floor : float
        The gain, relative to the peak, down to which a circuit must follow the stop band.
    """

    title: str
    zeros: Roots
    poles: Roots
    gain: float
    edges: tuple[float, ...]
    stopband_floor: float = 0.01

    @classmethod
    def from_roots(
        cls,
        title: str,
        zeros: Iterable[complex],
        poles: Iterable[complex],
        gain: float | None,
        edges: Iterable[float] = (),
    ) -> Self:
        """Build a target from complex roots (rad/s) in conjugate pairs.

        If `gain` is None, the peak gain is 1. The default `edges` (Hz) are the root frequencies.
        """
        z, p = np.array(list(zeros), complex), np.array(list(poles), complex)
        if not 1 <= len(p) <= MAX_POLES:
            raise InputError(f"a filter needs 1 to {MAX_POLES} poles, but len(poles)={len(p)}")
        if not (np.isfinite([*z, *p, gain or 1]).all() and gain != 0):
            raise InputError("poles, zeros and gain must be finite, and gain must not be zero")
        # Numerical root finding returns zeros at the origin with a small error.
        z[np.abs(z) < _ROOT_TOLERANCE * np.abs(p).min()] = 0
        z, p = _pair_conjugates(z, "zero"), _pair_conjugates(p, "pole")
        root_frequencies = np.abs([*p, *z[z != 0]]) / (2 * np.pi)
        target = cls(
            title,
            _to_root_pairs(z),
            _to_root_pairs(p),
            float(gain or 1),
            tuple(edges or root_frequencies.tolist()),
        )
        return target if gain else replace(target, gain=1 / target.peak_gain)

    def __post_init__(self) -> None:
        zeros, poles, _ = self.zpk
        if len(zeros) > len(poles):
            raise InputError(
                f"improper transfer function: len(zeros)={len(zeros)} exceeds "
                f"len(poles)={len(poles)}"
            )
        if (rightmost_pole := poles[poles.real.argmax()]).real >= 0:
            raise InputError(f"the target is unstable: it has a pole at {rightmost_pole:.4g} rad/s")
        if self.quality_factor > MAX_QUALITY_FACTOR * (1 + _ROOT_TOLERANCE):
            raise InputError(
                f"the target has a pole of Q {self.quality_factor:.5g}, and the limit is "
                f"{MAX_QUALITY_FACTOR}. A wider band, a lower order or less ripple would reduce it"
            )
        magnitudes = np.abs([*poles, *zeros[zeros != 0], *self.edges])
        minimum, maximum = magnitudes.min(), magnitudes.max()
        if not 1e-9 < minimum <= maximum < min(1e12, 1e10 * minimum):
            raise InputError(
                "poles and zeros must lie from 1e-9 to 1e12 rad/s, with a ratio of at most 1e10, "
                f"but they and the edges span {minimum:.3g} to {maximum:.3g}"
            )

    @cached_property
    def zpk(self) -> tuple[Complexes, Complexes, float]:
        """The zeros, poles and gain, in SciPy's form."""
        zeros, poles = (
            np.array([complex(*root) for root in roots], complex)
            for roots in (self.zeros, self.poles)
        )
        return zeros, poles, self.gain

    @property
    def quality_factor(self) -> float:
        """The highest Q of the poles."""
        return float(compute_quality_factors(self.zpk[1]).max())

    @property
    def centre_frequency(self) -> float:
        """The geometric mean of the edges, in Hz: a cutoff, or the centre of a band."""
        return geometric_mean(self.edges)

    @property
    def band(self) -> tuple[float, float]:
        """The frequency range (Hz) in which the response is evaluated."""
        return min(self.edges) / 10, max(self.edges) * 10

    @property
    def notch_frequencies(self) -> Floats:
        """The frequencies (Hz) of the zeros on the imaginary axis, excluding the origin."""
        zeros = self.zpk[0]
        return np.asarray(np.abs(zeros[(zeros.real == 0) & (zeros.imag > 0)]) / (2 * np.pi))

    @cached_property
    def critical_frequencies(self) -> Floats:
        """Frequencies (Hz) that sample every resonance and notch, also outside `band`."""
        zeros, poles, _ = self.zpk
        root_frequencies = np.abs([*poles, *zeros[zeros != 0]]) / (2 * np.pi)
        upper_poles = poles[poles.imag > 0]
        resonance_points = np.abs(upper_poles)[:, None] * np.exp(
            _RESONANCE_OFFSETS / np.maximum(2 * compute_quality_factors(upper_poles), 4)[:, None]
        )
        low, high = self.band
        coarse_grid = create_log_grid(
            min(low, root_frequencies.min() / 10), max(high, root_frequencies.max() * 10), 12
        )
        return np.unique([*coarse_grid, *root_frequencies, *resonance_points.ravel() / (2 * np.pi)])

    @cached_property
    def fit_frequencies(self) -> Floats:
        """A small set of frequencies (Hz) in `band` that is sufficient for fitting a circuit."""
        return np.unique([*self.critical_frequencies.clip(*self.band), *self._threshold_crossings])

    @cached_property
    def dense_frequencies(self) -> Floats:
        """Frequencies (Hz) in `band` that are dense enough to resolve every error peak."""
        return np.unique([*self._dense_grid, *self.fit_frequencies])

    @cached_property
    def peak_gain(self) -> float:
        return float(np.abs(self.compute_response(self.critical_frequencies)).max())

    @cached_property
    def gain_threshold(self) -> float:
        """The minimum gain that counts towards the response error.

        It is -20 dB, or 20 dB below the peak in `band` if that is lower.
        """
        return 0.1 * min(1.0, float(np.abs(self.compute_response(self._dense_grid)).max()))

    @cached_property
    def _dense_grid(self) -> Floats:
        return create_log_grid(*self.band, round(max(200, 40 * self.quality_factor)))

    @cached_property
    def _threshold_crossings(self) -> Floats:
        """The frequencies (Hz) at which the gain crosses `gain_threshold`, by bisection.

        On a steep transition band, the largest error occurs there.
        """
        grid = self._dense_grid
        is_in_band = self.compute_in_band_mask(grid)
        indices = np.flatnonzero(np.diff(is_in_band))
        inside, outside = grid[indices + ~is_in_band[indices]], grid[indices + is_in_band[indices]]
        for _ in range(16):
            midpoints = (inside + outside) / 2
            is_inside = self.compute_in_band_mask(midpoints)
            inside = np.where(is_inside, midpoints, inside)
            outside = np.where(is_inside, outside, midpoints)
        return inside

    def scale_frequencies(self, factor: float) -> Self:
        """Return the target with every frequency multiplied by `factor`."""
        zeros, poles = (
            tuple((factor * real, factor * imaginary) for real, imaginary in roots)
            for roots in (self.zeros, self.poles)
        )
        gain = self.gain * factor ** (len(poles) - len(zeros))
        edges = tuple(factor * edge for edge in self.edges)
        return replace(self, zeros=zeros, poles=poles, gain=gain, edges=edges)

    def compute_response(self, frequencies: Floats) -> Complexes:
        """Return the complex gain at `frequencies` (Hz)."""
        return self.gain * evaluate_factored_response(*self.zpk[:2], frequencies)

    def compute_in_band_mask(self, frequencies: Floats) -> NDArray[np.bool_]:
        """Return whether the gain is at least `gain_threshold` at each of `frequencies` (Hz)."""
        return np.abs(self.compute_response(frequencies)) >= self.gain_threshold

    def interpolate_gains(
        self, frequencies: Floats, gains: Complexes, query_frequencies: Floats
    ) -> Complexes:
        """Interpolate a circuit's `gains` from `frequencies` to `query_frequencies` (Hz).

        Only the difference from the target is interpolated, because it is small and smooth.
        """
        spline = CubicSpline(np.log(frequencies), gains - self.compute_response(frequencies))
        differences = spline(np.log(query_frequencies))
        return np.asarray(self.compute_response(query_frequencies) + differences)

    def compute_errors_db(self, frequencies: Floats, gains: Complexes) -> Floats:
        """Return the magnitude errors of `gains`, with NaN where the target is below threshold."""
        is_in_band = self.compute_in_band_mask(frequencies)
        expected = np.where(is_in_band, np.abs(self.compute_response(frequencies)), 1)
        return np.where(is_in_band, to_decibels(np.abs(gains / expected) ** 2), np.nan)

    def compute_response_error(self, frequencies: Floats, gains: Complexes) -> float:
        """Return the largest in-band magnitude error of `gains`, in dB."""
        return float(np.nanmax(np.abs(self.compute_errors_db(frequencies, gains))))

    def compute_stopband_exceedance(self, frequencies: Floats, gains: Complexes) -> float:
        """Return the largest amount (dB) by which `gains` exceed both the target and its floor."""
        max_gains = np.maximum(
            np.abs(self.compute_response(frequencies)), self.stopband_floor * self.peak_gain
        )
        return float(to_decibels(np.abs(gains / max_gains) ** 2).max())

    def compute_step_response(self, time_step: float, sample_count: int) -> Floats:
        """Return `sample_count` samples of the unit step response, `time_step` seconds apart."""
        zeros, poles, gain = self.zpk
        # A state-space chain of complex first-order stages, which is valid for repeated poles too.
        order = len(poles)
        a = np.zeros((order, order), complex)
        b, c = np.zeros((2, order), complex)
        d = 1.0
        for index, pole in enumerate(poles):
            a[index], b[index] = c, d
            a[index, index] = pole
            if index < len(zeros):
                c[index] = pole - zeros[index]
            else:
                c, d, gain = np.eye(order)[index] * abs(pole) + 0j, 0.0, gain / abs(pole)
        final_state = -np.linalg.solve(a, b)
        states = final_state - compute_free_response(a, final_state, time_step, sample_count)
        return np.asarray(gain * (states @ c + d).real)


def _to_root_pairs(roots: Complexes) -> Roots:
    return tuple((root.real, root.imag) for root in roots.tolist())


def _pair_conjugates(roots: Complexes, root_type: str) -> Complexes:
    """Return the real roots followed by exact conjugate pairs.

    The pairs in `roots` need agree only to four digits. `root_type` names a root in the error.
    """
    tolerances = _ROOT_TOLERANCE * np.abs(roots)
    real, imaginary = (part * (np.abs(part) > tolerances) for part in (roots.real, roots.imag))
    roots = np.asarray(real + 1j * imaginary, complex)
    upper_roots, conjugates = roots[roots.imag > 0], list(roots[roots.imag < 0].conj())
    unpaired_roots = []
    for root in upper_roots:
        distances = np.abs(np.array(conjugates) - root)
        if conjugates and distances.min() < 1e-4 * abs(root):
            conjugates.pop(int(distances.argmin()))
        else:
            unpaired_roots.append(root)
    unpaired_roots += [root.conjugate() for root in conjugates]
    if unpaired_roots:
        root = unpaired_roots[0]
        raise InputError(f"the {root_type} at {root:g} needs its conjugate, {np.conj(root):g}")
    return np.concatenate([roots[roots.imag == 0], upper_roots, upper_roots.conj()])
