"""Reject recordings from which no estimator can learn."""

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.errors import InputError
from analogbss.learning.statistics import ChannelLevels, compute_moments
from analogbss.signals import Signal

MAX_CHANNEL_COUNT = 8
MAX_PEAK = 1e30
# Below these fractions of the power, a channel is silent, or is linearly dependent on the others.
SILENT_POWER_FRACTION = 1e-8
DEPENDENT_POWER_FRACTION = 1e-6
# Up to this multiple of the rounding variance, a component is noise. Triangular dither gives 3.
ROUNDING_VARIANCE_MARGIN = 4.0
# A source with discrete levels resembles rounding, so only a weaker component can be rounding.
MAX_ROUNDING_POWER_FRACTION = 0.02


def check_channel_count(recording: Signal) -> None:
    """Raise `InputError` unless `recording` has 2 to MAX_CHANNEL_COUNT channels."""
    if not 2 <= recording.channels <= MAX_CHANNEL_COUNT:
        raise InputError(
            f"learning needs 2 to {MAX_CHANNEL_COUNT} channels, one for each source, "
            f"but the recording has {recording.channels}"
        )


def check_sample_count(recording: Signal, min_sample_count: int) -> None:
    """Raise `InputError` if `recording` has fewer than `min_sample_count` samples."""
    if len(recording) < min_sample_count:
        raise InputError(
            f"the record is too short to identify the network: it has {len(recording):,} samples, "
            f"and needs at least {min_sample_count:,}"
        )


def check_learnable(recording: Signal) -> None:
    """Raise `InputError` if `recording` has a bad size or peak, a silent channel or a low rank."""
    check_channel_count(recording)
    check_sample_count(recording, 50 * recording.channels)
    if (peak := recording.peak) > MAX_PEAK:
        raise InputError(f"the recording's peak is {peak:.3g}; the limit is {MAX_PEAK:g}")
    _, covariance = compute_moments(recording)
    rounding_variances = ChannelLevels.from_recording(recording).rounding_variances
    _check_no_silent_channel(covariance.diagonal(), rounding_variances, peak)
    _check_full_rank(covariance, rounding_variances)


def _check_no_silent_channel(powers: Floats, rounding_variances: Floats, peak: float) -> None:
    # A channel that is 40 dB below the strongest and no larger than its rounding holds only dither.
    floors = (
        (ROUNDING_VARIANCE_MARGIN * rounding_variances)
        .clip(SILENT_POWER_FRACTION * powers.max(), 1e-4 * powers.max())
        .clip((1e-12 * peak) ** 2)
    )
    if (silent_indices := np.flatnonzero(powers <= floors)).size:
        raise InputError(
            f"channel {silent_indices[0] + 1} is silent, so it cannot identify the network"
        )


def _check_full_rank(covariance: Floats, rounding_variances: Floats) -> None:
    powers = covariance.diagonal()
    eigenvalues, eigenvectors = np.linalg.eigh(covariance / np.sqrt(np.outer(powers, powers)))
    rounding_powers = (rounding_variances / powers) @ eigenvectors**2
    limits = (ROUNDING_VARIANCE_MARGIN * rounding_powers).clip(
        DEPENDENT_POWER_FRACTION, MAX_ROUNDING_POWER_FRACTION
    )
    if (null_indices := np.flatnonzero(eigenvalues < limits)).size:
        null_vector = eigenvectors[:, null_indices[0]]
        *other_channels, last_channel = np.flatnonzero(np.abs(null_vector) > 0.01) + 1
        combination = "channel" if len(other_channels) == 1 else "a sum of channels"
        raise InputError(
            f"the recording is rank-deficient, with rank {len(powers) - len(null_indices)} in "
            f"{len(powers)} channels: channel {last_channel} duplicates {combination} "
            f"{', '.join(map(str, other_channels))}, up to a gain and rounding. Remove that channel"
        )
