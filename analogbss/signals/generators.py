"""Generators of independent test sources.

Each channel fades in and out and has a peak of 1. `band` and `sample_rate` are in Hz, and
`duration` is in seconds.
"""

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.signals.signal import Signal

type Band = tuple[float, float]


def generate_fm_tones(
    channel_count: int, band: Band, duration: float, sample_rate: float, seed: int = 0
) -> Signal:
    """Generate tones that sweep `band` up and down. They are sub-Gaussian and broadband.

    The sweep rates vary randomly. At constant rates, the harmonics of the tones would phase-lock.
    """
    rng, (low, high) = np.random.default_rng(seed), band
    time = np.arange(round(duration * sample_rate)) / sample_rate
    knot_times = np.arange(0, duration + 4 / low, 2 / low)
    knot_rates = low * rng.uniform(0.1, 0.4, (channel_count, len(knot_times)))
    sweep_rates = np.column_stack([np.interp(time, knot_times, row) for row in knot_rates])
    sweep_cycles = np.cumsum(sweep_rates, axis=0) / sample_rate + rng.random(channel_count)
    frequencies = np.sqrt(low * high) * (high / low) ** (np.sin(2 * np.pi * sweep_cycles) / 2)
    cycles = np.cumsum(frequencies, axis=0) / sample_rate + rng.random(channel_count)
    return _taper_and_normalize(np.sin(2 * np.pi * cycles), band, sample_rate)


def generate_band_noise(
    channel_count: int, band: Band, duration: float, sample_rate: float, seed: int = 0
) -> Signal:
    """Generate noise with equal power in each octave of `band`, and no power outside it."""
    sample_count, (low, high) = round(duration * sample_rate), band
    frequencies = np.fft.rfftfreq(sample_count, 1 / sample_rate)
    is_in_band = (frequencies >= low) & (frequencies <= high)
    magnitudes = is_in_band / np.sqrt(np.maximum(frequencies, low))
    cycles = np.random.default_rng(seed).random((len(frequencies), channel_count))
    spectra = magnitudes[:, None] * np.exp(2j * np.pi * cycles)
    return _taper_and_normalize(np.fft.irfft(spectra, sample_count, axis=0), band, sample_rate)


def generate_bursts(
    channel_count: int,
    band: Band,
    duration: float,
    sample_rate: float,
    seed: int,
    stationary_time: float,
) -> Signal:
    """Generate band noise with a speech-like envelope that is constant from `stationary_time` s."""
    noise = generate_band_noise(channel_count, band, duration, sample_rate, seed)
    knot_times = np.arange(0, duration + 60 / band[0], 30 / band[0])
    rng = np.random.default_rng([seed, 1])
    knot_levels = np.tanh(rng.standard_normal((channel_count, len(knot_times))))
    knot_levels[:, knot_times >= stationary_time - knot_times[1]] = 0.5
    log_envelopes = np.column_stack([np.interp(noise.time, knot_times, row) for row in knot_levels])
    return _taper_and_normalize(noise.values * np.exp(2.5 * log_envelopes), band, sample_rate)


def _taper_and_normalize(values: Floats, band: Band, sample_rate: float) -> Signal:
    """Taper both ends, so that FFT filtering sees no discontinuity, and scale to a peak of 1."""
    indices = np.arange(len(values))
    taper_length = min(sample_rate / band[0], len(values) / 10)
    ramp = np.minimum(indices, indices[::-1]) / taper_length
    values = values * np.sin(np.pi / 2 * np.minimum(ramp, 1))[:, None] ** 2
    return Signal.sampled(values / np.abs(values).max(axis=0), sample_rate)
