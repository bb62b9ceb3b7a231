"""Test sources, and an SIR metric for their separation. This module does not import analogbss."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from scipy import optimize, signal, special

SAMPLE_RATE = 16_000
SOURCE_KINDS = ("uniform", "Laplace", "bursty", "mixed", "speech")
# The recordings of Debian's pocketsphinx-testdata, by Carnegie Mellon University and LibriVox.
SPEECH_DIRECTORY = Path("/usr/share/pocketsphinx/test/data")
WARMUP_SAMPLE_COUNT = 2000


def _generate_ar1_process(rng, sample_count, pole):
    """Return a stationary Gaussian AR(1) process of unit variance."""
    innovations = rng.standard_normal(sample_count + WARMUP_SAMPLE_COUNT) * np.sqrt(1 - pole**2)
    return signal.lfilter([1], [1, -pole], innovations)[WARMUP_SAMPLE_COUNT:]


@cache
def load_speech_streams():
    """Return four streams of speech at SAMPLE_RATE. No two have a recording in common."""
    if not SPEECH_DIRECTORY.is_dir():
        raise FileNotFoundError(f"{SPEECH_DIRECTORY} is missing: apt install pocketsphinx-testdata")
    audiobook, cards = (
        [soundfile.read(file)[0] for file in sorted(SPEECH_DIRECTORY.glob(pattern))]
        for pattern in ("librivox/*.wav", "cards/*.wav")
    )
    phrases = [
        np.fromfile(SPEECH_DIRECTORY / f"{name}.raw", "<i2")
        for name in ("goforward", "numbers", "something")
    ]
    return [
        np.concatenate([clip / clip.std() for clip in clips])
        for clips in (audiobook[:2], cards, phrases, audiobook[2:])
    ]


def generate_sources(kind, channel_count, sample_count, seed):
    """Return sources [sample, channel] of zero mean and unit variance.

    Let v be a Gaussian AR(1) process with a pole of 0.6. "uniform" and "Laplace" map v sample by
    sample to that distribution. "bursty" is v exp(0.7 w), where w has a pole of 0.99. "mixed"
    alternates uniform and bursty channels.
    """
    rng, columns = np.random.default_rng(seed), []
    stream_indices = rng.permutation(4)
    for channel in range(channel_count):
        channel_kind = ("uniform", "bursty")[channel % 2] if kind == "mixed" else kind
        v = _generate_ar1_process(rng, sample_count, 0.6)
        if channel_kind == "uniform":
            v = special.ndtr(v)
        elif channel_kind == "Laplace":
            v = -np.sign(v) * np.log(2 * special.ndtr(-np.abs(v)))
        elif channel_kind == "bursty":
            v = v * np.exp(0.7 * _generate_ar1_process(rng, sample_count, 0.99))
        elif channel_kind == "speech":
            stream = load_speech_streams()[stream_indices[channel]]
            v = stream.take(rng.integers(len(stream)) + np.arange(sample_count), mode="wrap")
        columns.append((v - v.mean()) / v.std())
    return np.column_stack(columns)


def compute_mixing_matrix(paths, channel_count, frequencies):
    """Return I + H [frequency, to, from], for `paths` with the fields to, source, a, c and d."""
    matrix = np.tile(np.eye(channel_count, dtype=complex), (len(frequencies), 1, 1))
    s = 2j * np.pi * frequencies
    for path in paths:
        numerator, denominator = np.polyval(path.c[::-1], s), np.polyval([1, *path.a[::-1]], s)
        matrix[:, path.to - 1, path.source - 1] = path.d + numerator / denominator
    return matrix


def apply_response(response, values, sample_rate=SAMPLE_RATE):
    """Filter `values` by `response(frequencies)`, a gain [frequency, output, input]."""
    fft_length = 2 * len(values)
    input_spectra = np.fft.rfft(values, fft_length, axis=0)[..., None]
    output_spectra = response(np.fft.rfftfreq(fft_length, 1 / sample_rate)) @ input_spectra
    return np.fft.irfft(output_spectra[..., 0], fft_length, axis=0)[: len(values)]


def compute_best_sir(powers):
    """Return the outputs' mean SIR in dB under the best assignment of `powers` [output, source]."""
    interference = powers @ (1 - np.eye(len(powers)))
    ratios = 10 * np.log10(powers / (interference + 1e-300) + 1e-300)
    return ratios[optimize.linear_sum_assignment(-ratios)].mean()


def compute_mean_sir(response, sources, sample_rate=SAMPLE_RATE):
    """Return `compute_best_sir` for the total `response(frequencies)` from sources to outputs."""
    densities = np.abs(np.fft.rfft(sources, axis=0)) ** 2
    power_gains = np.abs(response(np.fft.rfftfreq(len(sources), 1 / sample_rate))) ** 2
    return compute_best_sir((power_gains * densities[:, None]).sum(axis=0))
