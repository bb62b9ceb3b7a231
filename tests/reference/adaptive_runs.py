"""Seeded scenarios and reference runs for adaptive separators.

The reference testbench works at `testbench.SAMPLE_RATE`, and analogbss gets every `DECIMATION`-th
sample, at `SAMPLE_RATE`. Durations are in seconds, and SDR and SIR in dB.
"""

from functools import partial

import numpy as np
from scipy import signal

import analogbss
from analogbss import Signal
from analogbss.adaptive.config import AdaptationConfig
from analogbss.adaptive.sizing import size_adaptive_separator
from analogbss.network.mixing import randomize_weights
from tests.helpers import ROOT
from tests.reference import recordings, testbench

SAMPLE_RATE = testbench.SDR_SAMPLE_RATE
DECIMATION = testbench.SAMPLE_RATE // SAMPLE_RATE
MAX_TIME_STEP = 1e-5
# The last 0.1 s of a run, at the testbench's rate.
EVALUATION_ROWS = slice(-testbench.SAMPLE_RATE // 10, None)
THESIS_DECK = ROOT / "netlists" / "thesis-chapter-7.cir"


def decimate_to_signal(values):
    """Convert `values` at the testbench's rate to a `Signal` at `SAMPLE_RATE`."""
    return Signal.sampled(values[::DECIMATION], SAMPLE_RATE)


def repeat_samples(values):
    """Convert `values` at `SAMPLE_RATE` to the testbench's rate."""
    return values.repeat(DECIMATION, axis=0)


def generate_tone_mixtures(mixing_system, design, duration, seed, scale_to_sources=False):
    """Return swept tones and their mixtures, at the testbench's rate.

    The mixtures peak at the rated amplitude. With `scale_to_sources`, their sources do instead.
    """
    sources = testbench.generate_swept_tones(mixing_system.channels, duration, seed)
    mixtures = testbench.mix_sources(mixing_system.paths, sources)
    return sources, mixtures * design.amplitude / (
        1 if scale_to_sources else np.abs(mixtures).max()
    )


def generate_speech_mixtures(mixing_system, design, duration, seed):
    """Return two talkers and their mixtures at `SAMPLE_RATE`, which peak at the rated amplitude."""
    sample_count = round(duration * recordings.SAMPLE_RATE)
    sources = recordings.generate_sources("speech", 2, sample_count, seed)
    sources = signal.resample_poly(sources, SAMPLE_RATE // recordings.SAMPLE_RATE, 1)
    mixtures = recordings.apply_response(
        partial(recordings.compute_mixing_matrix, mixing_system.paths, 2), sources, SAMPLE_RATE
    )
    return sources, mixtures * design.amplitude / np.abs(mixtures).max()


def measure_final_sdr(result, sources):
    """Return each output's SDR over `EVALUATION_ROWS`, for the `result` of `analogbss.adapt`."""
    outputs = repeat_samples(result.outputs.values)
    return testbench.compute_sdr(outputs[EVALUATION_ROWS], sources[EVALUATION_ROWS])


def run_reference_transient(directory, design, inputs, times):
    """Return the outputs at the testbench's rate, and the weights at `times`."""
    voltages = testbench.run_transient(directory, inputs, MAX_TIME_STEP, design.weights.names)
    outputs, weight_voltages = np.hsplit(voltages, [inputs.shape[1]])
    rows = np.rint(times * testbench.SAMPLE_RATE).astype(int)
    return outputs, design.weights.values(weight_voltages[rows])


def measure_thesis_sdr(deck):
    """Return the SDRs of the mixtures and of the outputs, in the chapter 7 deck's last 10 ms."""
    vectors = testbench.run_ngspice(deck)
    times = (
        np.arange(-testbench.SAMPLE_RATE // 100, 0) / testbench.SAMPLE_RATE + vectors["time"][-1]
    )

    def read_channels(prefix):
        waveforms = (vectors[f"v({prefix}{channel})"] for channel in (1, 2))
        return np.column_stack([np.interp(times, vectors["time"], values) for values in waveforms])

    mixtures, outputs, sources = map(read_channels, "eys")
    return testbench.compute_sdr(mixtures, sources), testbench.compute_sdr(outputs, sources)


def compute_speech_sir(mixing_system, network, sources):
    """Return the mean SIR of a separator whose weights are fixed at those of `network`."""

    def compute_source_gains(frequencies):
        return np.linalg.solve(
            recordings.compute_mixing_matrix(network.paths, 2, frequencies),
            recordings.compute_mixing_matrix(mixing_system.paths, 2, frequencies),
        )

    return recordings.compute_mean_sir(compute_source_gains, sources, SAMPLE_RATE)


def find_double_talk_rows(sources, row_count):
    """Return the window of `row_count` rows in which the weaker talker has the most power."""
    starts = range(0, len(sources) - row_count, row_count)
    windows = (slice(start, start + row_count) for start in starts)
    return max(windows, key=lambda rows: sources[rows].var(axis=0).min())


def measure_tracking(mixing_system, design, seed):
    """Return the worst SDR just before the mixing system changes, just after, and 1 s after."""
    sample_rate = testbench.SAMPLE_RATE
    changed_system = randomize_weights(mixing_system, seed, design.band)
    sources, first_mixtures = generate_tone_mixtures(mixing_system, design, 2, seed)
    _, second_mixtures = generate_tone_mixtures(changed_system, design, 2, seed)
    inputs = np.vstack([first_mixtures[:sample_rate], second_mixtures[sample_rate:]])
    outputs = repeat_samples(analogbss.simulate(design, decimate_to_signal(inputs)).values)
    windows = (
        slice(round(start * sample_rate), round(stop * sample_rate))
        for start, stop in ((0.9, 1), (1, 1.02), (1.9, 2))
    )
    return [testbench.compute_sdr(outputs[rows], sources[rows]).min() for rows in windows]


def size_without_transient(process, network, **options):
    """Size as `analogbss.map` does by default, but skip its final transistor-level transient."""
    config = AdaptationConfig.from_options(300, **options)
    return size_adaptive_separator(
        network,
        process,
        amplitude=0.025,
        load=1e-12,
        target=config.default_target,
        band=(300, 3000),
        time_scale=1,
        config=config,
    )
