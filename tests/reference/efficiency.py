"""Measures a filter's dynamic range and figure of merit in the reference testbenches."""

import numpy as np

from tests.reference import filter_testbench
from tests.reference.verification_testbench import ReferenceVerificationTestbench

# The test tones, as fractions of the cutoff. Harmonics of the first three fall in the pass band.
TONE_FRACTIONS = (0.2, 1 / 3, 0.5, 0.7, 0.9, 1.0)
_AMPLITUDE_STEP = 1.25


def measure_efficiency(directory, zpk, cutoff, noise_band, tone_fractions=TONE_FRACTIONS):
    """Return the metrics of the design in `directory`, whose target is `zpk`, in SI units."""
    testbench = ReferenceVerificationTestbench(directory)
    power, noise_rms = testbench.measure_power(), testbench.measure_noise(noise_band)
    signal_to_noise = testbench.design["amplitude"] ** 2 / 2 / noise_rms**2
    tones = [
        filter_testbench.measure_tone(directory, zpk, fraction * cutoff)
        for fraction in tone_fractions
    ]
    return {
        "response_error": filter_testbench.measure_response_error(directory, zpk, [cutoff]),
        "power": power,
        "noise_rms": noise_rms,
        "thd": max(thd for _, thd in tones),
        "dynamic_range": 10 * np.log10(signal_to_noise),
        "figure_of_merit": power / (len(zpk[1]) * cutoff * signal_to_noise),
    }


def measure_figure_of_merit(directory, zpk, edges):
    """Return power / (poles x cutoff x SNR) in J, for any filter, at the amplitude for 1% THD.

    The noise is that in the design's noise band, divided by the peak gain. For a filter with two
    edges, their geometric mean replaces the cutoff.
    """
    testbench = ReferenceVerificationTestbench(directory)
    frequencies = np.geomspace(min(edges) / 10, max(edges) * 10, 2000)
    peak_gain = filter_testbench.compute_gains(zpk, frequencies).max()
    noise_rms = testbench.measure_noise(testbench.design["noise_band"]) / peak_gain
    amplitude = find_max_amplitude(directory, zpk, edges)
    cutoff, signal_to_noise = np.exp(np.log(edges).mean()), amplitude**2 / 2 / noise_rms**2
    return testbench.measure_power() / (len(zpk[1]) * cutoff * signal_to_noise)


def find_max_amplitude(directory, zpk, edges):
    """Return the lowest amplitude (V) at which one of up to three pass-band tones has 1% THD.

    The amplitude moves in steps of 25% from the estimated maximum. The last is interpolated.
    """
    tones = filter_testbench.select_tone_frequencies(zpk, edges)

    def measure_log_thd(amplitude):
        thds = [filter_testbench.measure_tone(directory, zpk, tone, amplitude)[1] for tone in tones]
        return np.log(max(thds) / 0.01)

    design = filter_testbench.read_design_json(directory)
    amplitude = design["estimated"]["largest_amplitude"]
    log_thd = measure_log_thd(amplitude)
    step = _AMPLITUDE_STEP if log_thd < 0 else 1 / _AMPLITUDE_STEP
    while (next_log_thd := measure_log_thd(amplitude * step)) * log_thd > 0:
        amplitude, log_thd = amplitude * step, next_log_thd
    return amplitude * step ** (log_thd / (log_thd - next_log_thd))
