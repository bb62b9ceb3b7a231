"""Split the power of each output among known sources, for impulse responses of any length.

Welch cross-spectra resolve responses much shorter than their frame. If the residual is still
correlated with a source at a longer lag, the output is refitted by least squares with sparse
FIR filters, which have taps only at the lags that are significant.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from analogbss.common.numerics import Floats
from analogbss.signals.correlation import (
    PhaseTransform,
    get_fft_length,
    get_lags,
    select_significant_lags,
)
from analogbss.signals.signal import Signal

MAX_FRAME_LENGTH = 4096
MIN_FRAME_COUNT = 40
# The bias of a power estimate is itself uncertain, so removing it leaves at least this fraction.
MIN_UNBIASED_FRACTION = 0.3
# A smaller residual, relative to the output, is the error of the window and not stationary noise.
MIN_NOISE_FRACTION = 1e-5
# A residual below this fraction of the interference cannot change the SIR by 0.2 dB.
NEGLIGIBLE_RESIDUAL_FRACTION = 0.05
# The FIR fit uses the highest-power window of at most this many values, over all sources.
MAX_FIT_VALUES = 2**19
MIN_FIT_SAMPLES = 1000
TAP_MARGIN = 32  # Taps on each side of a significant lag, and of lag 0.
MAX_SUPPORT_UPDATES = 8
MAX_CG_ITERATIONS = 6  # Between updates of the support.
# The fit stops when the residual power is this fraction of the interference, or when an update
# lowers it by less than MIN_IMPROVEMENT.
FIT_RESIDUAL_FRACTION = 0.01
MIN_IMPROVEMENT = 0.03


def estimate_source_powers(outputs: Signal, sources: Signal) -> Floats:
    """Return the variance [output, source] that each source contributes to each output."""
    sample_count = min(len(outputs), len(sources))
    output_values, source_values = outputs.values[:sample_count], sources.values[:sample_count]
    powers, residual_powers, responses = _estimate_by_welch(output_values, source_values)
    interference = powers.sum(axis=1) - powers.max(axis=1)
    inexact_indices = np.flatnonzero(residual_powers > NEGLIGIBLE_RESIDUAL_FRACTION * interference)
    if not inexact_indices.size or sample_count < MIN_FIT_SAMPLES:
        return powers
    window = sources.find_peak_window(MAX_FIT_VALUES // sources.channels)
    if window.stop > sample_count:
        window = slice(max(0, sample_count - (window.stop - window.start)), sample_count)
    model = SparseFirModel(source_values[window].T, has_history=window.start > 0)
    for index in inexact_indices:
        fraction = residual_powers[index] / (residual_powers[index] + powers[index].sum())
        gains = model.fit_power_gains(output_values[window, index], responses[index], fraction)
        if gains is not None:
            powers[index] = gains * [column.var() for column in source_values.T]
    return powers


def _estimate_by_welch(outputs: Floats, sources: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the powers [output, source], the residual powers, and circular impulse responses."""
    source_count = sources.shape[1]
    frame_length = int(np.clip(len(sources) // MIN_FRAME_COUNT, 8, MAX_FRAME_LENGTH))
    frames = [
        sliding_window_view(array, frame_length, 0)[:: frame_length // 2]
        for array in (sources, outputs)
    ]
    means = np.array([[column.mean()] for array in (sources, outputs) for column in array.T])
    window = np.hanning(frame_length)
    products = np.zeros((frame_length // 2 + 1, len(means), len(means)), complex)
    for start in range(0, len(frames[0]), 64):
        block = np.hstack([array[start : start + 64] for array in frames]) - means
        spectra = fft.rfft(block * window).T
        products += spectra @ spectra.conj().swapaxes(1, 2)
    # With this scale, a sum over the one-sided spectrum is a variance.
    products[1 : (frame_length + 1) // 2] *= 2
    products /= len(frames[0]) * frame_length * (window @ window)
    densities = np.einsum("fjj->fj", products).real
    cross_densities = products[:, source_count:, :source_count]
    ridge = np.diag(1e-7 * densities[:, :source_count].mean(axis=0) + 1e-300)
    gains = cross_densities @ np.linalg.inv(products[:, :source_count, :source_count] + ridge)
    powers = (np.abs(gains) ** 2 * densities[:, None, :source_count]).sum(axis=0)
    explained_powers = (gains * cross_densities.conj()).real.sum(axis=(0, 2))
    residual_powers = densities[:, source_count:].sum(axis=0) - explained_powers
    # Noise adds its variance over the frame count to every estimate.
    is_noise = residual_powers > MIN_NOISE_FRACTION * explained_powers
    bias = (residual_powers * is_noise)[:, None] / (len(frames[0]) - source_count)
    responses: Any = fft.irfft(np.moveaxis(gains, 0, -1), frame_length)
    return _remove_bias(powers, bias), residual_powers, responses


def _remove_bias(powers: Floats, bias: Floats) -> Floats:
    return np.asarray((powers - bias).clip(MIN_UNBIASED_FRACTION * powers, powers))


class SparseFirModel:
    """Least-squares fits of outputs by filters of `sources` [source, sample].

    Filters are arrays [source, lag modulo `fft_length`]. With `has_history`, the sources are
    nonzero before their first sample, so the first quarter of an output is not fitted.
    """

    def __init__(self, sources: Floats, has_history: bool) -> None:
        self.sample_count = sources.shape[1]
        self.fft_length = get_fft_length(self.sample_count)
        self.rows = slice(self.sample_count // 4 * has_history, self.sample_count)
        centred = sources - sources.mean(axis=1, keepdims=True)
        self.scales = centred[:, self.rows].std(axis=1, keepdims=True) + 1e-300
        self.spectra: Any = fft.rfft((centred / self.scales).astype(np.float32), self.fft_length)
        self.transforms = [PhaseTransform.from_samples(source) for source in sources]
        density = uniform_filter1d(np.abs(self.spectra).astype(float) ** 2, self.fft_length // 256)
        self.preconditioner = (1 / (density + 1e-4 * self.fft_length)).astype(np.float32)

    def fit_power_gains(
        self, output: Floats, short_responses: Floats, short_residual_fraction: float
    ) -> Floats | None:
        """Return each source's power gain to `output`, or None if `short_responses` suffice.

        `short_residual_fraction` is the fraction of the output's power that those do not explain.
        """
        lags, frame_length = get_lags(self.fft_length), short_responses.shape[1]
        scale = output.std() + 1e-300
        target = self._remove_mean(((output - output.mean()) / scale).astype(np.float32))
        taps = np.zeros((len(self.spectra), self.fft_length), np.float32)
        taps[:, get_lags(frame_length)] = short_responses * self.scales / scale
        support = self._find_support(target - self._predict_output(taps))
        # The window attenuates a response by less than 0.1 dB up to this lag.
        if not support[:, np.abs(lags) > TAP_MARGIN + frame_length // 32].any():
            return None
        support |= self._find_support(target) | (np.abs(lags) <= TAP_MARGIN)
        residual_power = np.inf
        for _ in range(MAX_SUPPORT_UPDATES):
            taps, residual = self._refine_taps(target, taps * support, support)
            components = fft.irfft(fft.rfft(taps) * self.spectra, self.fft_length)
            powers = components[:, self.rows].var(axis=1, dtype=float)
            previous_power, residual_power = residual_power, float(residual[self.rows].var())
            is_exact = residual_power < FIT_RESIDUAL_FRACTION * (powers.sum() - powers.max())
            if is_exact or residual_power > (1 - MIN_IMPROVEMENT) * previous_power:
                break
            support |= self._find_support(residual)
            if support.sum() > self.sample_count / 2:
                break
        tap_counts = np.count_nonzero(taps, axis=1)
        row_count = len(residual[self.rows])
        noise_power = residual_power * row_count / max(1, row_count - tap_counts.sum())
        if noise_power > short_residual_fraction * target[self.rows].var():
            return None
        bias = noise_power * tap_counts / row_count
        return np.asarray(_remove_bias(powers, bias) * (scale / self.scales[:, 0]) ** 2)

    def _remove_mean(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the fitted rows of `samples` without their mean, and zeros elsewhere."""
        result = np.zeros(self.sample_count, np.float32)
        result[self.rows] = samples[self.rows] - samples[self.rows].mean()
        return result

    def _predict_output(self, taps: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._remove_mean(fft.irfft((fft.rfft(taps) * self.spectra).sum(0), self.fft_length))

    def _find_support(self, residual: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Return a mask [source, lag] around the lags at which `residual` matches a source."""
        transform = PhaseTransform.from_samples(residual)
        z_scores = (transform.compute_z_scores(source) for source in self.transforms)
        masks = np.array([select_significant_lags(scores, 0) for scores in z_scores])
        return np.asarray(maximum_filter1d(masks, 2 * TAP_MARGIN + 1, mode="wrap"))

    def _refine_taps(
        self, target: NDArray[np.float32], taps: NDArray[np.float32], support: NDArray[np.bool_]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Refine `taps` by preconditioned conjugate gradients. Return them and the residual."""
        residual = target - self._predict_output(taps)
        direction, previous_norm = np.zeros_like(taps), np.inf
        for _ in range(MAX_CG_ITERATIONS):
            cross_spectra = fft.rfft(residual, self.fft_length) * self.spectra.conj()
            gradient = fft.irfft(cross_spectra, self.fft_length) * support
            preconditioned_spectra = fft.rfft(gradient) * self.preconditioner
            preconditioned = fft.irfft(preconditioned_spectra, self.fft_length) * support
            if not (norm := float(np.vdot(gradient, preconditioned))) > 0:
                break
            direction, previous_norm = preconditioned + norm / previous_norm * direction, norm
            change = self._predict_output(direction)
            step = norm / (float(change @ change) + 1e-30)
            taps, residual = taps + step * direction, residual - step * change
        return taps, residual
