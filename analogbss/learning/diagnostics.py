"""Blind diagnostics that detect an unreliable separation without the true sources."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from analogbss.common.numerics import Floats, to_decibels
from analogbss.common.units import format_quantity
from analogbss.learning.block_spectra import BlockSpectra
from analogbss.learning.dependence import (
    are_correlated,
    find_echo_lag,
    have_shared_source,
    select_aperiodic_outputs,
)
from analogbss.learning.path_parameters import PathParameters
from analogbss.learning.score_functions import LikelihoodDerivatives, ScoreEstimator
from analogbss.learning.statistics import ChannelLevels
from analogbss.signals import Signal
from analogbss.signals.correlation import standardize_samples

MIN_SAMPLE_COUNT = 500
# A source is Gaussian if its Fisher information exceeds a Gaussian's by less than this fraction.
MAX_GAUSSIAN_EXCESS_INFORMATION = 0.06
# An output is tonal if a few spectral lines of this half width, in bins, hold this much power.
LINE_HALF_WIDTH = 4
MIN_TONAL_POWER_FRACTION = 0.97
# In dB: the SIR that the record's length must allow, and the SIR that the outputs must show.
MIN_CRAMER_RAO_SIR = 25.0
MIN_OBSERVED_SIR = 18.0
# Dependence is significant if its test statistic is this many times its value by chance.
MIN_DEPENDENCE_STATISTIC = 10.0
# The samples of each output in the tests for echoes and shared sources.
MAX_TESTED_SAMPLES = 2**18
# An output holds no source below these fractions of its channel's power: the first if it is
# Gaussian, as sensor noise is, or within this multiple of the rounding variance; else the second.
MIN_GAUSSIAN_POWER_FRACTION = 1e-2
MIN_POWER_FRACTION = 1e-5
MIN_ROUNDING_MULTIPLE = 6.0


def collect_warnings(
    blocks: BlockSpectra,
    paths: PathParameters,
    derivatives: LikelihoodDerivatives,
    order: int,
    levels: ChannelLevels | None,
) -> list[str]:
    """Return the most fundamental reason why the outputs of `paths` are unreliable, if any.

    `derivatives` are those at the outputs of `paths`. `levels` are the recording's, or None if the
    outputs do not have the scale of its channels.
    """
    channel_count, sample_count = paths.channel_count, blocks.length * len(blocks.spectra)
    parameter_count = 2 * order + 1
    spectra = ScoreEstimator(blocks).compute_output_spectra(paths)
    # A tone determines two of a path's parameters. A few more tones determine the others poorly.
    tonal_indices = [
        index
        for index in range(channel_count)
        if order and _is_tonal(spectra[:, index], parameter_count)
    ]
    if tonal_indices:
        return [
            f"steady tones dominate {_format_outputs(tonal_indices)}, and cannot identify the "
            "network at other frequencies. Record broadband sources, or use order 0 if the mixing "
            "is static"
        ]
    # A score that is fitted to few samples overestimates the information.
    excess_information = derivatives.excess_fisher_information - 300 / sample_count
    is_gaussian = excess_information < MAX_GAUSSIAN_EXCESS_INFORMATION
    if is_gaussian.sum() > 1:
        return [
            f"the sources of {_format_outputs(np.flatnonzero(is_gaussian).tolist())} appear "
            "Gaussian, and two Gaussian sources cannot identify the network"
        ]
    block_waveforms: Any = fft.irfft(
        spectra[: 1 + MAX_TESTED_SAMPLES // blocks.length], blocks.length, norm="ortho"
    )
    waveforms = np.hstack(list(block_waveforms[..., blocks.valid_samples]))[:, :MAX_TESTED_SAMPLES]
    variances = waveforms.var(axis=1, dtype=float) * blocks.scales**2
    if levels and (empty_indices := _find_empty_outputs(variances, is_gaussian, levels)):
        return [
            f"there is only noise in {_format_outputs(empty_indices)}: the recording is "
            "rank-deficient, with fewer sources than channels. Use one channel for each source"
        ]
    outputs = standardize_samples(waveforms)
    aperiodic_outputs = select_aperiodic_outputs(outputs)
    if lag := find_echo_lag(aperiodic_outputs):
        return [
            "the outputs still depend on each other, through an echo with a delay of "
            f"{format_quantity(lag * blocks.period, 's')}. The network's paths cannot model so "
            "long a delay"
        ]
    if _has_leakage(derivatives) or _has_better_rotation(spectra) or are_correlated(outputs):
        return [
            "the outputs still depend on each other. The method or the order may not suit the "
            "recording, or it may have long delays, or more or fewer sources than channels"
        ]
    if have_shared_source(aperiodic_outputs):
        return [
            "the outputs still depend on each other, although they are uncorrelated. There may "
            "be more sources than channels, or strong noise, or the order may be too low"
        ]
    max_sir = _compute_sir_bound(excess_information, parameter_count, sample_count)
    if max_sir < MIN_CRAMER_RAO_SIR:
        return [
            "the record is too short to identify the network: it allows an SIR of about "
            f"{max_sir:.0f} dB. Ten times as long would add 10 dB"
        ]
    return []


def collect_output_warnings(outputs: Signal, order: int, levels: ChannelLevels | None) -> list[str]:
    """Apply `collect_warnings` to the `outputs` of any estimator."""
    if len(outputs) < MIN_SAMPLE_COUNT:
        return [f"the record is too short to evaluate: it has under {MIN_SAMPLE_COUNT} samples"]
    blocks = BlockSpectra.from_recording(outputs)
    identity = PathParameters.with_zero_gains(outputs.channels, 0, 1.0)
    derivatives = ScoreEstimator(blocks).estimate_derivatives(identity)
    return collect_warnings(blocks, identity, derivatives, order, levels)


def _compute_sir_bound(
    excess_information: Floats, parameter_count: int, sample_count: int
) -> float:
    """Return the Cramér-Rao bound on the SIR of the worst output, in dB."""
    information = 1 + excess_information.clip(0.01)
    off_diagonal = 1 - np.eye(len(information))
    variances = information / (np.outer(information, information) - 1) * off_diagonal
    leakage = variances * parameter_count / sample_count
    return float(-to_decibels(leakage.sum(axis=1)).max())


def _find_empty_outputs(
    variances: Floats, is_gaussian: NDArray[np.bool_], levels: ChannelLevels
) -> list[int]:
    """Return the indices of the outputs in which the network has cancelled every source."""
    fractions = variances / (levels.variances + 1e-300)
    is_noise = is_gaussian | (variances < MIN_ROUNDING_MULTIPLE * levels.rounding_variances)
    limits = np.where(is_noise, MIN_GAUSSIAN_POWER_FRACTION, MIN_POWER_FRACTION)
    return [int(index) for index in np.flatnonzero(fractions < limits)]


def _has_better_rotation(spectra: NDArray[np.complex64]) -> bool:
    """Return whether a rotation makes some pair of outputs clearly less Gaussian.

    A rule that does not suit its sources converges to an equal mixture of them. The gradient is
    zero there, so `_has_leakage` does not detect it.
    """
    waveforms = np.hstack(list(np.fft.irfft(spectra[:: 1 + len(spectra) // 3]))).astype(float)
    normalized = waveforms / (waveforms.std(axis=1, keepdims=True) + 1e-300)
    angles, exponents = np.radians(np.arange(0, 90, 3))[:, None], np.arange(5)
    # The fourth moment of a cos(angle) + b sin(angle) is linear in the joint moments of a and b.
    rotations = [
        np.cos(angle) ** (4 - exponents) * np.sin(angle) ** exponents
        for angle in (angles, angles + np.pi / 2)
    ]
    for a, b in combinations(normalized, 2):
        aa, ab, bb = a * a, a * b, b * b
        moments = np.array([aa @ aa, 4 * aa @ ab, 6 * aa @ bb, 4 * ab @ bb, bb @ bb]) / len(a)
        contrast = np.asarray(sum((rotation @ moments - 3) ** 2 for rotation in rotations))
        if contrast.max() > 1.5 * contrast[0] + 0.01:
            return True
    return False


def _is_tonal(spectra: NDArray[np.complex64], max_line_count: int) -> bool:
    """Return whether at most `max_line_count` lines hold nearly all the power of one output."""
    # The second difference applies a Hann window, which confines each tone to its line.
    power = (np.abs(np.diff(spectra, 2)) ** 2).sum(axis=0, dtype=float)
    total_power = power.sum()
    for _ in range(min(max_line_count, len(power) // (40 * LINE_HALF_WIDTH) + 1)):
        peak_bin = int(power.argmax())
        power[max(0, peak_bin - LINE_HALF_WIDTH) : peak_bin + LINE_HALF_WIDTH + 1] = 0
    return bool(power.sum() < (1 - MIN_TONAL_POWER_FRACTION) * total_power)


def _has_leakage(derivatives: LikelihoodDerivatives) -> bool:
    """Return whether one output leaks into another, significantly and above -MIN_OBSERVED_SIR."""
    power, curvature = derivatives.power, derivatives.hessian_diagonal + 1e-30
    statistics = np.abs(derivatives.gradient) ** 2 / curvature
    # The power that an unconstrained step in each band would remove, minus its value by chance.
    leaked_power = ((statistics - 1.5) / curvature * power[:, None]).sum(axis=0)
    is_large = leaked_power > 10 ** (-MIN_OBSERVED_SIR / 10) * power.sum(axis=0)[:, None]
    is_significant = statistics.mean(axis=0) > MIN_DEPENDENCE_STATISTIC
    is_off_diagonal = ~np.eye(power.shape[1], dtype=bool)
    return bool((is_off_diagonal & is_large & is_significant).any())


def _format_outputs(indices: list[int]) -> str:
    """Format zero-based `indices` as in "outputs 1, 2"."""
    return f"output{'s' * (len(indices) > 1)} {', '.join(str(index + 1) for index in indices)}"
