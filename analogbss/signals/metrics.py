"""Metrics of separation quality, and of the agreement between simulation levels."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
lazy from scipy.optimize import linear_sum_assignment

from analogbss.common.numerics import Complexes, Floats, Integers, subsample_rows, to_decibels
from analogbss.signals.signal import Signal

SDR_TAP_COUNT = 32
MAX_SDR_FIT_SAMPLES = 200_000
# In volts. An output with a smaller standard deviation has no signal to normalize an error by.
MIN_REFERENCE_DEVIATION = 1e-6


def compute_sdr(outputs: Signal, sources: Signal, source_indices: Integers | None = None) -> Floats:
    """Return each output's signal-to-distortion ratio in dB, which counts leakage and distortion.

    Each output is fitted with a 32-tap FIR filter of its source, after the means are removed. The
    ratio is the fitted power over the residual power. `source_indices` gives the source of each
    output; by default they are in the same order.
    """
    sample_count = min(len(outputs), len(sources))
    source_values = sources.values[:sample_count]
    if source_indices is not None:
        source_values = source_values[:, source_indices]
    return np.asarray(compute_batch_sdr(outputs.values[None, :sample_count], source_values)[0])


def compute_batch_sdr(outputs: Floats, sources: Floats) -> Floats:
    """Return the SDR [run, output] in dB, as `compute_sdr` defines it, of a batch of runs.

    `outputs` is [run, time, output], and `sources` is [time, output].
    """
    rows = subsample_rows(len(sources) - SDR_TAP_COUNT + 1, MAX_SDR_FIT_SAMPLES)
    ratios = []
    for output, source in zip(np.moveaxis(outputs, 2, 0), sources.T, strict=False):
        taps = sliding_window_view(source, SDR_TAP_COUNT)[rows]
        basis, singular_values, _ = np.linalg.svd(taps - taps.mean(axis=0), full_matrices=False)
        basis = basis[:, singular_values > singular_values[0] * np.finfo(float).eps * len(taps)]
        residual = output[:, SDR_TAP_COUNT - 1 :][:, rows]
        residual = residual - residual.mean(axis=1, keepdims=True)
        coefficients = residual @ basis
        residual -= coefficients @ basis.T
        residual_energy = np.einsum("ct,ct->c", residual, residual)
        ratios.append((coefficients**2).sum(axis=1) / np.maximum(residual_energy, 1e-290))
    return to_decibels(np.array(ratios).T)


def compute_sir(gains: Complexes) -> Floats:
    """Return each output's signal-to-interference ratio in dB.

    `gains` is [..., frequency, output, source]. The sources are assumed to have equal power at
    every frequency.
    """
    return _compute_diagonal_ratio((np.abs(gains) ** 2).sum(axis=-3))


def compute_matched_sir(powers: Floats) -> tuple[Floats, Integers]:
    """Assign a source to each output from `powers` [output, source].

    Returns each output's SIR in dB under the best assignment, and the index of its source.
    """
    source_indices = linear_sum_assignment(-np.log(powers + 1e-300))[1].astype(np.int64)
    return _compute_diagonal_ratio(powers[:, source_indices]), source_indices


def compute_performance_index(gains: Floats) -> float:
    """Return the thesis's (2.35) of `gains` [output, source]. It is 0 for a scaled permutation."""
    magnitudes = np.abs(gains)
    errors = ((magnitudes.sum(axis=axis) / magnitudes.max(axis=axis) - 1).sum() for axis in (0, 1))
    return float(sum(errors))


def _compute_diagonal_ratio(powers: Floats) -> Floats:
    """Return each diagonal entry of `powers` over the sum of the others in its row, in dB."""
    identity = np.eye(powers.shape[-1])
    signal_power = (powers * identity).sum(axis=-1)
    interference = (powers * (1 - identity)).sum(axis=-1)
    return to_decibels(signal_power / np.maximum(interference, 1e-30 * signal_power + 1e-300))


def compute_model_error(model: Signal, reference: Signal) -> Floats:
    """Return each channel's RMS error, offset included, over the reference's standard deviation."""
    rms_error = np.sqrt(np.mean((model.values - reference.values) ** 2, axis=0))
    return np.asarray(rms_error / np.maximum(reference.values.std(axis=0), MIN_REFERENCE_DEVIATION))
