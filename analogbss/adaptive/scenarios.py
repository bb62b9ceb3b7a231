"""Synthetic test scenarios for an adaptive separator, and the SDR at the end of a run."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from analogbss.adaptive.config import AdaptationConfig
from analogbss.common.numerics import Floats
from analogbss.network import Network
from analogbss.network.mixing import mix_sources, randomize_weights
from analogbss.signals import Signal
from analogbss.signals.generators import Band, generate_bursts, generate_fm_tones
from analogbss.signals.metrics import compute_sdr

# The final SDR is evaluated on this last fraction of a run, with at least this many samples.
_EVALUATION_FRACTION, _MIN_EVALUATION_SAMPLE_COUNT = 0.05, 256


@dataclass(frozen=True)
class AdaptationScenario:
    """Synthetic `sources`, and the `inputs` that `mixing_system` produces from them.

    The inputs peak at the rated amplitude, and last for the settling time.
    """

    mixing_system: Network
    sources: Signal
    inputs: Signal

    @classmethod
    def from_seed(
        cls, network: Network, config: AdaptationConfig, band: Band, amplitude: float, seed: int
    ) -> Self:
        """Generate a scenario with random weights on the poles of `network`.

        The sources lie in `band` (Hz), and the inputs peak at `amplitude` (V). With an odd `seed`,
        each source occupies only part of the band, which is harder to learn.
        """
        sample_rate, rng = float(f"{16 * band[1]:.2g}"), np.random.default_rng(seed)
        # The factor by which a source's frequency ratio is smaller than that of `band`.
        narrowing = (band[1] / band[0]) ** (0.55 * (seed % 2))
        channels = []
        for _ in range(network.channels):
            low = band[0] * narrowing ** rng.random()
            source_band = (low, low * band[1] / band[0] / narrowing)
            source = _generate_source(config, source_band, sample_rate, int(rng.integers(2**32)))
            channels.append(source.values)
        sources = Signal.sampled(np.hstack(channels), sample_rate)
        mixing_system = randomize_weights(network, seed, band)
        mixtures = mix_sources(mixing_system, sources)
        gain = amplitude / mixtures.peak
        rows = slice(0, round(config.settling_time * sample_rate))
        return cls(
            mixing_system,
            sources.with_gain(gain).slice_samples(rows),
            mixtures.with_gain(gain).slice_samples(rows),
        )


def _generate_source(config: AdaptationConfig, band: Band, sample_rate: float, seed: int) -> Signal:
    # A generated signal fades out, so it is made longer than the run.
    duration = 1.1 * config.settling_time
    if config.is_speech:
        stationary_time = (1 - _EVALUATION_FRACTION) * config.settling_time
        return generate_bursts(1, band, duration, sample_rate, seed, stationary_time)
    return generate_fm_tones(1, band, duration, sample_rate, seed)


def get_evaluation_window(sources: Signal, max_sample_count: int) -> Signal:
    """Return the end of `sources` on which the final SDR is evaluated."""
    sample_count = max(round(_EVALUATION_FRACTION * len(sources)), _MIN_EVALUATION_SAMPLE_COUNT)
    return sources.slice_last_samples(min(max_sample_count, sample_count))


def compute_final_sdr(outputs: Signal, sources: Signal) -> Floats:
    """Return the SDR (dB) of each output at the end of a run. Both signals end at the same time."""
    window = get_evaluation_window(sources, len(outputs))
    return compute_sdr(outputs.slice_last_samples(len(window)), window)
