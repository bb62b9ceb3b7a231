"""Statistics of a recording that several estimators and checks share."""

from dataclasses import dataclass

import numpy as np

from analogbss.common.numerics import Floats, subsample_rows
from analogbss.errors import InputError
from analogbss.signals import Signal

BLOCK_LENGTH = 2**16
ROUNDING_SAMPLE_COUNT = 8192


@dataclass(frozen=True, eq=False)
class ChannelLevels:
    """The variance of each channel of a recording, and that of its rounding error."""

    variances: Floats
    rounding_variances: Floats

    @classmethod
    def from_recording(cls, recording: Signal) -> ChannelLevels:
        values = draw_samples(recording, ROUNDING_SAMPLE_COUNT)
        rounding_variances = [estimate_rounding_variance(column) for column in values.T]
        return cls(values.var(axis=0), np.array(rounding_variances))


def estimate_rounding_variance(samples: Floats) -> float:
    """Return the variance of the quantization error, from the spacing of the distinct values.

    The step may grow with the magnitude, as with a fixed count of digits or with mu-law. The
    result is negligible for values that were not rounded.
    """
    # Values that differ only by floating-point error, after a gain or an offset, are one level.
    levels = np.unique(samples)
    gaps = np.diff(levels)
    is_step = gaps > 1e-12 * np.abs(levels).max()
    if not is_step.any():
        return 0.0
    magnitudes = np.minimum(np.abs(levels[1:]), np.abs(levels[:-1]))[is_step]
    order = np.argsort(magnitudes)
    # The step at a magnitude is at most the smallest gap at any larger one.
    steps = np.minimum.accumulate(gaps[is_step][order][::-1])[::-1]
    # The largest magnitudes are too sparse to show their step.
    last_index = max(0, min(int(0.9 * len(steps)), len(steps) - 10))
    indices = np.searchsorted(magnitudes[order], np.abs(samples)).clip(max=last_index)
    return float(np.mean(steps[indices] ** 2) / 12)


def compute_moments(recording: Signal) -> tuple[Floats, Floats]:
    """Return the mean and the covariance. Blocks avoid a copy of a long recording."""
    values, ones = recording.values, np.ones(BLOCK_LENGTH)
    blocks = [values[start : start + BLOCK_LENGTH] for start in range(0, len(values), BLOCK_LENGTH)]
    mean = np.sum([ones[: len(block)] @ block for block in blocks], axis=0) / len(values)
    centred_blocks = (np.ascontiguousarray(block.T) - mean[:, None] for block in blocks)
    covariance = sum(block @ block.T for block in centred_blocks) / len(values)
    return np.asarray(mean), np.asarray(covariance)


def compute_whitening_matrix(covariance: Floats) -> Floats:
    """Return the symmetric matrix that makes the channels uncorrelated, with unit variance."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    if not eigenvalues[0] > 0:
        raise InputError(
            "the samples cannot be whitened: they are too few, or their covariance is singular"
        )
    return np.asarray(eigenvectors / np.sqrt(eigenvalues) @ eigenvectors.T)


def draw_samples(recording: Signal, max_count: int) -> Floats:
    """Return a reproducible subset of at most `max_count` rows from all of `recording`."""
    return recording.values[subsample_rows(len(recording), max_count)]


def is_super_gaussian(values: Floats) -> bool:
    """Return whether `values` [sample, channel] has a positive multivariate excess kurtosis.

    Mixing can hide the sources' kurtosis from a single channel, but not from this statistic.
    """
    centred = values - values.mean(axis=0)
    _, _, principal_axes = np.linalg.svd(centred, full_matrices=False)
    squares = (centred @ principal_axes.T) ** 2
    squared_distances = (squares / (squares.mean(axis=0) + 1e-300)).sum(axis=1)
    return bool(np.mean(squared_distances**2) > values.shape[1] * (values.shape[1] + 2))
