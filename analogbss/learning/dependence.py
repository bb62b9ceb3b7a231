"""Blind tests for dependence between outputs that a short feedback network cannot remove.

Each test takes standardized outputs [output, sample]. It requires both statistical significance
and a minimum effect size, so that neither a short record nor a long one gives a false positive.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import uniform_filter1d

from analogbss.signals.correlation import (
    PhaseTransform,
    get_fft_length,
    get_lags,
    select_significant_lags,
    standardize_samples,
)

type Outputs = NDArray[np.float32]
type CorrelationLimits = tuple[float, float]

MIN_SAMPLE_COUNT = 2048  # For the tests of higher-order statistics.
PERIODICITY_SAMPLE_COUNT = 2**15
MIN_PERIODIC_AUTOCORRELATION = 0.95
# Sensor noise that passed through the network is correlated between outputs up to this lag.
MIN_ECHO_LAG = 32
MIN_ECHO_POWER_FRACTION = 10 ** (-18 / 10)
MIN_SHORT_LAG_CORRELATION = 0.3

MIN_ENERGY_CORRELATION = 0.02
# Whitening amplifies sensor noise, which the outputs share, so it needs a larger correlation.
MIN_WHITENED_ENERGY_CORRELATION = 0.07
ENERGY_MAX_LAG = 3
ENERGY_BLOCK_LENGTH = 128
# Energy features lose their moving average of this length, which removes a common envelope.
ENERGY_TREND_LENGTH = 65
DISTANT_LAGS = slice(64, 4096)
NEARBY_LAGS = [-5, 5]

# Fractions of the mean spectral density, below which whitening does not amplify.
ENERGY_WHITENING_FLOOR = 0.1
CUMULANT_WHITENING_FLOOR = 0.01

CUMULANT_LAGS = (-6, -5, -4, -3, 3, 4, 5, 6)
CUMULANT_Z_THRESHOLD = 4.0
# Relative to the outputs' kurtosis, this is the fraction of power that leaks at 18 dB of SIR.
MIN_RELATIVE_CUMULANT = 10 ** (-18 / 10)

COHERENCE_FRAME_LENGTH = 256
COHERENCE_CELL_SHAPE = (4, 4)  # Frames and frequency bins in one estimate of the coherence.
COHERENCE_Z_THRESHOLD = 4.0
MIN_COHERENT_POWER_FRACTION = 10 ** (-19 / 10)


def select_aperiodic_outputs(outputs: Outputs) -> Outputs:
    """Return the outputs that do not repeat within an eighth of the tested samples.

    Periodic sources with a common harmonic are dependent however well they are separated.
    """
    samples = standardize_samples(outputs[:, :PERIODICITY_SAMPLE_COUNT])
    sample_count, fft_length = samples.shape[1], get_fft_length(samples.shape[1])
    lags = np.arange(sample_count // 16, sample_count // 8)
    correlation = fft.irfft(np.abs(fft.rfft(samples, fft_length)) ** 2, fft_length)[:, lags]
    peaks = (correlation / (sample_count - lags)).max(axis=1)
    return np.asarray(outputs[peaks < MIN_PERIODIC_AUTOCORRELATION])


def find_echo_lag(outputs: Outputs) -> int | None:
    """Return the lag in samples at which one output has a strong echo of another, if any."""
    fft_length = get_fft_length(outputs.shape[1])
    lags, spectra = get_lags(fft_length), fft.rfft(outputs, fft_length)
    transforms = [PhaseTransform.from_samples(output) for output in outputs]
    for first, second in combinations(range(len(outputs)), 2):
        z_scores = transforms[first].compute_z_scores(transforms[second])
        z_scores[np.abs(lags) <= MIN_ECHO_LAG] = 0
        is_significant = select_significant_lags(z_scores, margin=4)
        for mask in (is_significant & (lags > 0), is_significant & (lags < 0)):
            if not mask.any():
                continue
            # The scores approximate the echo's impulse response, which gives its power.
            taps = z_scores * mask
            echo = fft.irfft(fft.rfft(taps) * spectra[second], fft_length)[: outputs.shape[1]]
            if np.mean(standardize_samples(echo) * outputs[first]) ** 2 > MIN_ECHO_POWER_FRACTION:
                return abs(int(lags[np.abs(taps).argmax()]))
    return None


def are_correlated(outputs: Outputs) -> bool:
    """Return whether two outputs have a large and significant correlation at lag 0."""
    limits = (-MIN_SHORT_LAG_CORRELATION, MIN_SHORT_LAG_CORRELATION)
    return _has_significant_correlation(outputs, limits, max_lag=0)


def have_shared_source(outputs: Outputs) -> bool:
    """Return whether uncorrelated outputs have a source in common.

    With more sources than channels, a fit cancels the outputs' mean correlation. A shared source
    still correlates their instantaneous energies, and makes them coherent while it is active.
    """
    if len(outputs) < 2 or outputs.shape[1] < MIN_SAMPLE_COUNT:
        return False
    for feature, limits in _compute_energy_features(outputs):
        detrended = standardize_samples(feature - uniform_filter1d(feature, ENERGY_TREND_LENGTH))
        if _has_significant_correlation(detrended, limits, ENERGY_MAX_LAG):
            return True
    return _has_cross_cumulant(outputs) or _has_local_coherence(outputs)


def _has_cross_cumulant(outputs: Outputs) -> bool:
    """Test the whitened outputs for a fourth-order cross-cumulant cum(a, a, b, b) at lag 0.

    A stationary super-Gaussian source in both makes it positive. Gaussian noise does not affect it,
    and a common envelope raises it as much at nearby lags, whose mean is subtracted.
    """
    whitened = _whiten_outputs(outputs, CUMULANT_WHITENING_FLOOR).astype(float)
    block_count = whitened.shape[1] // ENERGY_BLOCK_LENGTH
    whitened = whitened[:, : block_count * ENERGY_BLOCK_LENGTH]
    energies = whitened**2
    kurtoses = np.maximum((energies**2).mean(axis=1) - 3, 1)
    nearby_energies = np.mean([np.roll(energies, lag, axis=1) for lag in CUMULANT_LAGS], axis=0)
    for first, second in combinations(range(len(outputs)), 2):
        products = (energies[first] - 1) * (energies[second] - nearby_energies[second])
        block_means = products.reshape(block_count, -1).mean(axis=1)
        cumulant = block_means.mean() - 2 * np.mean(whitened[first] * whitened[second]) ** 2
        standard_error = block_means.std() / np.sqrt(block_count)
        limit = MIN_RELATIVE_CUMULANT * np.sqrt(kurtoses[first] * kurtoses[second])
        if cumulant > max(limit, CUMULANT_Z_THRESHOLD * standard_error):
            return True
    return False


def _whiten_outputs(outputs: Outputs, floor: float) -> Outputs:
    """Flatten each spectrum where it is above `floor` times its mean, with zero phase."""
    fft_length = fft.next_fast_len(outputs.shape[1], real=True)
    spectra: Any = fft.rfft(outputs, fft_length)
    density = uniform_filter1d(np.abs(spectra) ** 2, fft_length // 128).clip(0)
    gains = (density + floor * density.mean(axis=1, keepdims=True) + 1e-20) ** -0.5
    return standardize_samples(fft.irfft(spectra * gains, fft_length)[:, : outputs.shape[1]])


def _compute_energy_features(outputs: Outputs) -> Iterator[tuple[Outputs, CorrelationLimits]]:
    """Yield even functions of the samples, each with the limits of a negligible correlation."""
    whitened = _whiten_outputs(outputs, ENERGY_WHITENING_FLOOR)
    for samples, upper_limit in (
        (outputs, MIN_ENERGY_CORRELATION),
        (whitened, MIN_WHITENED_ENERGY_CORRELATION),
    ):
        energy = samples**2
        local_power = uniform_filter1d(energy, 2 * ENERGY_TREND_LENGTH - 1).clip(0)
        yield np.sqrt(energy / (local_power + 0.3)), (-MIN_ENERGY_CORRELATION, upper_limit)
        # A shared sub-Gaussian source makes this correlation negative. A common envelope, which
        # does not prevent separation, makes it positive.
        yield np.minimum(energy, 4) ** 2, (-MIN_ENERGY_CORRELATION, np.inf)


def _has_significant_correlation(
    features: Outputs, limits: CorrelationLimits, max_lag: int
) -> bool:
    """Test pairs of standardized `features` for a correlation outside `limits`, up to `max_lag`."""
    output_count, sample_count = features.shape
    block_count = (sample_count - 2 * max_lag) // ENERGY_BLOCK_LENGTH
    blocks = [
        features[:, start : start + block_count * ENERGY_BLOCK_LENGTH]
        .reshape(output_count, block_count, ENERGY_BLOCK_LENGTH)
        .swapaxes(0, 1)
        for start in range(2 * max_lag + 1)
    ]
    # [lag, block, output, output]. The variance over blocks gives the standard error.
    products = np.array([blocks[max_lag] @ block.swapaxes(1, 2) for block in blocks])
    products /= ENERGY_BLOCK_LENGTH
    if max_lag:
        # Filtered mixing spreads the dependence over adjacent lags.
        products = np.r_[products, (products[:-2] + products[1:-1] + products[2:]) / 3**0.5]
    means = products.mean(axis=1)
    correlations = np.abs(means) * ((means < limits[0]) | (means > limits[1]))
    standard_errors = products.std(axis=1) / np.sqrt(block_count)
    test_count = len(products) * output_count * (output_count - 1) / 2
    z_threshold = np.sqrt(2 * np.log(test_count) + 15)
    significant = (correlations * (correlations > z_threshold * standard_errors)).max(axis=0)
    for first, second in combinations(range(output_count), 2):
        if (correlation := significant[first, second]) and (
            not max_lag or correlation > _compute_surrogate_peak(features[[first, second]])
        ):
            return True
    return False


def _compute_surrogate_peak(pair: Outputs) -> float:
    """Return the correlation at lag 0 that is explained without a shared source.

    Nearly periodic sources reach the same correlation at distant lags, and sources with a common
    envelope reach over half of it at nearby lags.
    """
    fft_length = get_fft_length(pair.shape[1])
    first, second = fft.rfft(pair, fft_length)
    correlation = fft.irfft(first * second.conj(), fft_length) / pair.shape[1]
    # The factor allows for the sum over three adjacent lags.
    pooled = 3**0.5 * uniform_filter1d(correlation, 3, mode="wrap")
    distant_peak = np.abs([correlation[DISTANT_LAGS], pooled[DISTANT_LAGS]]).max()
    return float(max(1.1 * distant_peak, 2.2 * pooled[NEARBY_LAGS].mean()))


def _has_local_coherence(outputs: Outputs) -> bool:
    """Test whether the cross-spectrum's phase persists between diagonal time-frequency cells.

    Cells that share neither frames nor bins have independent phases if the outputs are
    independent, even for steady tones or simultaneous onsets.
    """
    length, (frame_count, bin_count) = COHERENCE_FRAME_LENGTH, COHERENCE_CELL_SHAPE
    frames = sliding_window_view(outputs, length, axis=1)[:, :: length // 2]
    patch_count = frames.shape[1] // (2 * frame_count)
    frames = frames[:, : 2 * frame_count * patch_count] * np.hanning(length).astype(np.float32)
    # [output, patch, half in time, frame, band, half in frequency, bin]
    spectra: Any = fft.rfft(frames)[..., :-1].reshape(
        len(outputs), patch_count, 2, frame_count, -1, 2, bin_count
    )
    cell_powers = (spectra.real**2 + spectra.imag**2).sum(axis=(3, 6), dtype=float) + 1e-20
    patch_powers = cell_powers.sum(axis=(2, 4))
    for first, second in combinations(range(len(outputs)), 2):
        cross_spectrum = (spectra[first] * spectra[second].conj()).sum(axis=(2, 5))
        coherence = cross_spectrum / np.sqrt(cell_powers[first] * cell_powers[second])
        # An unbiased estimate of each patch's squared coherence.
        estimates = (coherence[:, 0] * coherence[:, 1, :, ::-1].conj()).real.mean(axis=-1)
        total_powers = patch_powers[first] + patch_powers[second]
        weights = patch_powers[first] * patch_powers[second] / total_powers
        coherent_fraction = 2 * (estimates * weights).sum() / total_powers.sum()
        terms = estimates * np.minimum(weights / weights.mean(), 1)
        is_significant = terms.sum() > COHERENCE_Z_THRESHOLD * np.linalg.norm(terms)
        if is_significant and coherent_fraction > MIN_COHERENT_POWER_FRACTION:
            return True
    return False
