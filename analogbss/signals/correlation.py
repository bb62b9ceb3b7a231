"""Find the lags at which two signals are significantly correlated, for lags of any length."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

type Samples = NDArray[np.floating[Any]]

FRAME_LENGTH = 512
# Relative to the mean power. Weaker time-frequency bins are not amplified to unit magnitude.
POWER_FLOOR = 1e-3
MIN_OVERLAP_FRACTION = 0.05
# Independent speech reaches a z-score of 6, and a mean square of 1.8 over 512 adjacent lags.
PEAK_Z_THRESHOLD = 8.0
DIFFUSE_Z_SQUARED_THRESHOLD = 2.5
DIFFUSE_WINDOW_LENGTH = 512
_NORMAL_MEDIAN_ABSOLUTE_DEVIATION = 0.6745


@dataclass(frozen=True, eq=False)
class PhaseTransform:
    """A signal whose short-time spectra have unit magnitude, prepared for cross-correlation.

    The transform makes speech and other sparse signals white and stationary, so that a chance
    correlation is nearly Gaussian.

    Attributes
    ----------
    spectrum, energy_spectrum : NDArray
        The FFTs of the transformed samples and of their squares.
    fft_length : int
        At least twice the sample count, so that no lag wraps around.
    """

    spectrum: NDArray[Any]
    energy_spectrum: NDArray[Any]
    fft_length: int

    @classmethod
    def from_samples(cls, samples: Samples) -> PhaseTransform:
        hop = FRAME_LENGTH // 2
        window = np.sin(np.pi * (np.arange(FRAME_LENGTH) + 0.5) / FRAME_LENGTH).astype(np.float32)
        padded = np.pad(standardize_samples(samples), (hop, FRAME_LENGTH - len(samples) % hop))
        spectra: Any = fft.rfft(sliding_window_view(padded, FRAME_LENGTH)[::hop] * window)
        power = spectra.real**2 + spectra.imag**2
        frames = fft.irfft(spectra / np.sqrt(power + POWER_FLOOR * power.mean() + 1e-20)) * window
        transformed = (frames[1:, :hop] + frames[:-1, hop:]).ravel()[: len(samples)]
        fft_length = get_fft_length(len(samples))
        spectrum, energy_spectrum = fft.rfft([transformed, transformed**2], fft_length)
        return cls(spectrum, energy_spectrum, fft_length)

    def compute_z_scores(self, other: PhaseTransform) -> Samples:
        """Return the correlation of self(t) with other(t - lag) over its standard deviation.

        The index is the lag modulo `fft_length`.
        """
        correlation, variance = (
            fft.irfft(left * right.conj(), self.fft_length)
            for left, right in (
                (self.spectrum, other.spectrum),
                (self.energy_spectrum, other.energy_spectrum),
            )
        )
        min_variance = MIN_OVERLAP_FRACTION * variance.max() + 1e-20
        scores = correlation / np.sqrt(variance.clip(min_variance))
        # Residual spectral colour widens the distribution at every lag.
        magnitudes = np.abs(scores[::7][variance[::7] >= min_variance])
        median = np.median(magnitudes) if magnitudes.size else 0.0
        standard_deviation = median / _NORMAL_MEDIAN_ABSOLUTE_DEVIATION
        return np.asarray(scores / np.float32(max(standard_deviation, 0.5)))


def get_fft_length(sample_count: int) -> int:
    """Return a fast FFT length at which a correlation of `sample_count` samples does not wrap."""
    return int(fft.next_fast_len(2 * sample_count, real=True))


def get_lags(fft_length: int) -> NDArray[np.int64]:
    """Return the signed lag of each index of a circular correlation."""
    return np.asarray((np.arange(fft_length) + fft_length // 2) % fft_length - fft_length // 2)


def select_significant_lags(z_scores: Samples, margin: int) -> NDArray[np.bool_]:
    """Return a mask of discrete echoes, with `margin` lags on each side, and of reverberation."""
    squares = z_scores**2
    is_peak = squares > PEAK_Z_THRESHOLD**2
    # Clipping keeps a single peak from selecting a whole window.
    mean_squares = uniform_filter1d(
        squares.clip(max=PEAK_Z_THRESHOLD**2), DIFFUSE_WINDOW_LENGTH, mode="wrap"
    )
    mask = mean_squares > DIFFUSE_Z_SQUARED_THRESHOLD
    if is_peak.any():
        mask |= maximum_filter1d(is_peak, 2 * margin + 1, mode="wrap")
    return np.asarray(mask)


def standardize_samples(samples: Samples) -> NDArray[np.float32]:
    """Return `samples` with zero mean and unit variance along the last axis."""
    centred = samples - samples.mean(axis=-1, keepdims=True)
    standard_deviation = centred.std(axis=-1, keepdims=True)
    return np.asarray(centred / np.where(standard_deviation > 0, standard_deviation, 1), np.float32)
