"""The noise and the efficiency of a filter, on the behavioural model."""

import math
from dataclasses import dataclass
from statistics import geometric_mean

import numpy as np

from analogbss.filters.specification.target import FilterTarget
from analogbss.simulation.behavioural import BehaviouralTestbench

# Just below -3 dB, so that a band that ends at the cutoff counts.
_MIN_PASSBAND_GAIN = 0.7


@dataclass(frozen=True)
class NoiseEstimate:
    """RMS noise in V: at the output, and divided by the peak gain to refer it to the input.

    If the noise band is within the pass band, `spectral_input_rms` refers each frequency by its own
    gain, as ngspice's `inoise_total` does. Otherwise it equals `input_rms`.
    """

    output_rms: float
    input_rms: float
    spectral_input_rms: float

    def compute_dynamic_range(self, amplitude: float) -> float:
        """Return the RMS of a tone with the peak `amplitude` (V) over the input noise, in dB."""
        return 20 * math.log10(amplitude / math.sqrt(2) / self.input_rms)


def estimate_noise(
    testbench: BehaviouralTestbench, target: FilterTarget, band: tuple[float, float]
) -> NoiseEstimate:
    """Integrate the output noise over `band` (Hz)."""
    (noise,) = testbench.compute_noise(band)
    input_rms = spectral_input_rms = noise.rms / target.peak_gain
    gains = np.abs(target.compute_response(noise.frequencies))
    if gains.min() >= _MIN_PASSBAND_GAIN * target.peak_gain:
        output_power = np.trapezoid(noise.density**2, noise.frequencies)
        input_power = np.trapezoid((noise.density / gains) ** 2, noise.frequencies)
        spectral_input_rms = noise.rms * math.sqrt(input_power / output_power)
    return NoiseEstimate(noise.rms, input_rms, spectral_input_rms)


def compute_figure_of_merit(target: FilterTarget, power: float, dynamic_range: float) -> float:
    """Return power / (poles x cutoff x SNR) in J, for `power` in W and `dynamic_range` in dB.

    For a target with two edges, the centre frequency replaces the cutoff.
    """
    signal_to_noise = 10 ** (dynamic_range / 10)
    return float(power / (len(target.poles) * geometric_mean(target.edges) * signal_to_noise))
