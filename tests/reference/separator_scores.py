"""Scores of a separator in the reference testbench."""

import numpy as np

import analogbss
from tests.reference import testbench
from tests.reference.verification_testbench import ReferenceVerificationTestbench


def score_separator(network, directory, source_kind, seed, duration=0.03):
    """Return the worst SDR (dB) of the inputs and of the outputs, and the worst model error.

    The design in `directory` is simulated on sources that `network` mixes, at the rated amplitude.
    """
    sources = testbench.generate_sources(source_kind, network.channels, duration, seed)
    inputs, outputs, model_error = _simulate_mixtures(network, directory, sources)
    return (
        testbench.compute_sdr(inputs, sources).min(),
        testbench.compute_sdr(outputs, sources).min(),
        model_error,
    )


def measure_separator_efficiency(network, directory, source_kinds, seed, duration=0.03):
    """Return the metrics of the design in `directory` at its worst output, in SI units and dB.

    "sdr_with_noise" has one value for each of `source_kinds`. Noise sources, and the circuit's
    noise, cover the design's band. "noise_error" and "model_error" are the behavioural model's.
    """
    design, reference = analogbss.load_design(directory), ReferenceVerificationTestbench(directory)
    noise_rms = reference.measure_output_noise(design.band)
    spectra = design.testbenches.behavioural.compute_noise(design.band)
    sdrs, model_errors = [], []
    for kind in source_kinds:
        sources = testbench.generate_sources(kind, network.channels, duration, seed, design.band)
        _, outputs, model_error = _simulate_mixtures(network, directory, sources)
        sdr = testbench.compute_sdr(outputs, sources)
        sdrs.append(testbench.add_noise_to_sdr(sdr, outputs, noise_rms).min())
        model_errors.append(model_error)
    return {
        "sdr_with_noise": sdrs,
        "power": reference.measure_power(),
        "noise_rms": noise_rms.max(),
        "noise_error": np.abs([spectrum.rms for spectrum in spectra] / noise_rms - 1).max(),
        "model_error": max(model_errors),
    }


def _simulate_mixtures(network, directory, sources):
    """Return the inputs at the rated amplitude, ngspice's outputs, and the worst model error."""
    inputs = testbench.mix_sources(network.paths, sources)
    inputs *= analogbss.load_design(directory).amplitude / np.abs(inputs).max()
    outputs = testbench.run_transient(directory, inputs)
    model_outputs = analogbss.simulate(
        directory, analogbss.Signal.sampled(inputs, testbench.SAMPLE_RATE)
    )
    return inputs, outputs, testbench.compute_model_error(model_outputs.values, outputs).max()
