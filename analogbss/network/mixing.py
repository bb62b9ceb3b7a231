"""Mixing systems e = (I + H) s, for test stimuli and benchmarks.

The thesis calls such a system the environment. It is described by the `Network` that inverts it.
"""

from dataclasses import replace
from itertools import permutations

import numpy as np
from numpy.polynomial.polynomial import polyfromroots
lazy from scipy import fft

from analogbss.common.numerics import Floats, create_log_grid
from analogbss.network.network import Network, Path
from analogbss.signals import Signal

# Zero padding after the record, so that the end of the response does not wrap to its start.
PADDING_TIME_CONSTANTS = 14
MAX_PADDING_LENGTH = 2**20


def mix_sources(mixing_system: Network, sources: Signal) -> Signal:
    """Return the mixtures of uniformly sampled `sources`, from the exact frequency response."""
    sources.require_channels(mixing_system.channels)
    assert sources.period
    decay_rates = (-pole.real for path in mixing_system.paths for pole in path.poles)
    settling_length = PADDING_TIME_CONSTANTS / (min(decay_rates, default=np.inf) * sources.period)
    padding_length = int(min(settling_length, MAX_PADDING_LENGTH))
    fft_length = fft.next_fast_len(len(sources) + padding_length, real=True)
    source_spectra = fft.rfft(sources.values, fft_length, axis=0)
    frequencies = np.fft.rfftfreq(fft_length, sources.period).astype(float)
    spectra = source_spectra.copy()
    for path in mixing_system.paths:
        gains = path.compute_response(frequencies)
        spectra[:, path.to - 1] += gains * source_spectra[:, path.source - 1]
    return sources.with_values(fft.irfft(spectra, fft_length, axis=0)[: len(sources)])


def create_random_network(
    seed: int, channel_count: int = 2, order: int = 2, band: tuple[float, float] = (300.0, 3000.0)
) -> Network:
    """Return a stable network with pole frequencies log-uniform in `band` (Hz).

    Pole pairs have a damping ratio from 0.3 to 1.2. Each path has Gaussian weights, scaled to a
    peak gain from 0.5 to 0.9 divided by `channel_count` - 1.
    """
    rng, frequencies = np.random.default_rng(seed), _create_peak_search_grid(band)
    paths = []
    for to, source in permutations(range(1, channel_count + 1), 2):
        log_frequencies = rng.uniform(np.log(band[0]), np.log(band[1]), (order + 1) // 2)
        omegas = 2 * np.pi * np.exp(log_frequencies)
        poles = [-omegas[-1]] if order % 2 else []
        for omega in omegas[: order // 2]:
            poles += list(omega * np.roots([1, 2 * rng.uniform(0.3, 1.2), 1]))
        path = Path(to, source, tuple(polyfromroots(poles).real[:-1]), (0.0,) * order)
        paths.append(_draw_weights(path, rng, channel_count, frequencies))
    return Network(channel_count, tuple(paths))


def randomize_weights(network: Network, seed: int, band: tuple[float, float]) -> Network:
    """Return `network` with weights as `create_random_network` draws them for `band` (Hz)."""
    rng, frequencies = np.random.default_rng(seed), _create_peak_search_grid(band)
    paths = (_draw_weights(path, rng, network.channels, frequencies) for path in network.paths)
    return Network(network.channels, tuple(paths))


def _create_peak_search_grid(band: tuple[float, float]) -> Floats:
    return create_log_grid(band[0] / 100, band[1] * 100, 50)


def _draw_weights(
    path: Path, rng: np.random.Generator, channel_count: int, frequencies: Floats
) -> Path:
    """Return `path` with random weights, normalized by its peak gain over `frequencies` (Hz)."""
    # The weights apply to the high-pass, band-pass and low-pass outputs, which sum to the input.
    highpass_weight, *other_weights = rng.standard_normal(path.order + 1)
    c = tuple((np.array(other_weights) - highpass_weight) * path.a)
    path = replace(path, c=c, d=highpass_weight)
    peak_gain = np.abs(path.compute_response(frequencies)).max()
    scale = rng.uniform(0.5, 0.9) / (channel_count - 1) / peak_gain
    return replace(path, c=tuple(scale * np.array(path.c)), d=scale * path.d)
