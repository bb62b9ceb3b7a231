"""The spectra of the blocks of a recording that the batch fit uses, grouped into bands."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft
lazy from scipy.signal import resample_poly

from analogbss.common.numerics import Floats
from analogbss.signals import Signal

# Over all channels. More values would cost time and add little accuracy.
MAX_VALUES = 2**21
TARGET_BLOCK_LENGTH = 2**16
FRAME_LENGTH = 128  # The number of samples over which the power is assumed constant.
# The fraction of a block that is tapered at each end. Twice that is excluded at the start, where
# the network's transient has not decayed.
TAPER_FRACTION = 0.01
# Decimation may discard this fraction of the power, and must leave this many samples.
MAX_DISCARDED_POWER_FRACTION = 1e-5
MIN_DECIMATED_LENGTH = 8192
MAX_DECIMATION_FACTOR = 64
# In the baseline estimate, the floor of a frame's power as a fraction of the mean power.
BASELINE_POWER_FLOOR = 1e-4
BASELINE_ITERATION_COUNT = 4
MIN_PAUSE_FRACTION = 0.1
# Bands start at this width in FFT bins and double in width each octave, while the spectrum still
# holds MIN_BAND_COUNT bands of the doubled width.
MIN_BAND_WIDTH = 8
BANDS_PER_OCTAVE = 8
MIN_BAND_COUNT = 48


@dataclass(frozen=True, eq=False)
class BlockSpectra:
    """The spectra of tapered, normalized blocks of a recording.

    FFT bins are grouped into bands that are narrow compared with any pole's resonance.

    Attributes
    ----------
    spectra : ndarray
        [block, channel, bin].
    length : int
        The FFT length.
    valid_samples : slice
        The samples of a block that are free of the taper and of the network's transient.
    period : float
        The sample period in seconds, after decimation.
    scales : Floats
        The divisor of each channel.
    """

    spectra: NDArray[np.complex64]
    length: int
    valid_samples: slice
    period: float
    scales: Floats

    @classmethod
    def from_recording(cls, recording: Signal) -> BlockSpectra:
        assert recording.period
        blocks = np.array(list(_extract_blocks(recording, 1)))
        if (decimation_factor := _choose_decimation_factor(blocks, len(recording))) > 1:
            blocks = np.array(list(_extract_blocks(recording, decimation_factor)))
        block_length = blocks.shape[-1]
        taper_length = int(TAPER_FRACTION * block_length) + 1
        scales = np.sqrt(blocks.var(axis=-1).mean(axis=0)) + 1e-300
        ramp = np.minimum(np.arange(block_length), np.arange(block_length)[::-1]) / taper_length
        blocks *= np.sin(np.pi / 2 * ramp.clip(max=1)) ** 2 / scales[:, None]
        fft_length = fft.next_fast_len(block_length, real=True)
        spectra: Any = fft.rfft(blocks.astype(np.float32), fft_length, norm="ortho")
        frame_count = (block_length - 3 * taper_length) // FRAME_LENGTH
        valid_samples = slice(2 * taper_length, 2 * taper_length + frame_count * FRAME_LENGTH)
        return cls(spectra, fft_length, valid_samples, recording.period * decimation_factor, scales)

    @cached_property
    def omegas(self) -> Floats:
        """The frequency of each bin in radians per sample."""
        return np.asarray(2 * np.pi * np.fft.rfftfreq(self.length), float)

    @cached_property
    def _band_groups(self) -> list[tuple[int, int, int]]:
        """The first bin, the band width and the band count of each run of equally wide bands."""
        bin_count, first_bin, width = len(self.omegas), 1, MIN_BAND_WIDTH
        groups: list[tuple[int, int, int]] = []
        while 2 * width * MIN_BAND_COUNT <= bin_count:
            band_count = BANDS_PER_OCTAVE * (1 if groups else 2)
            groups.append((first_bin, width, band_count))
            first_bin, width = first_bin + band_count * width, 2 * width
        return [*groups, (first_bin, width, (bin_count - 1 - first_bin) // width)]

    @cached_property
    def band_widths(self) -> Floats:
        """The number of bins in each band."""
        return np.concatenate(
            [np.full(band_count, float(width)) for _, width, band_count in self._band_groups]
        )

    @cached_property
    def band_centres(self) -> Floats:
        """The centre frequency of each band in radians per sample."""
        return np.asarray((0.5 + self.band_widths.cumsum() - self.band_widths / 2) * self.omegas[1])

    def sum_bands(self, values: NDArray[Any]) -> Floats:
        """Sum `values` [..., bin] within each band."""
        edges = np.concatenate([[1], 1 + self.band_widths.cumsum()]).astype(int)
        return np.add.reduceat(values[..., : edges[-1]], edges[:-1], axis=-1, dtype=float)

    def sum_band_products(self, left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        """Sum the products of `left` and `right` [..., row, bin] within each band.

        Returns [..., band, left row, right row]. A real array interleaves the real and imaginary
        parts of its bins.
        """
        products, values_per_bin = [], 1 if np.iscomplexobj(left) else 2
        for first_bin, width, band_count in self._band_groups:
            end_bin = first_bin + width * band_count
            columns = slice(values_per_bin * first_bin, values_per_bin * end_bin)
            left_bands, right_bands = (
                array[..., columns].reshape(*array.shape[:-1], band_count, -1)
                for array in (left, right)
            )
            products.append(np.swapaxes(left_bands, -3, -2) @ np.moveaxis(right_bands, -3, -1))
        return np.concatenate(products, axis=-3)

    def find_power_quantile(self, fraction: float) -> float:
        """Return the frequency in radians per sample below which `fraction` of the power lies."""
        power = self._cumulative_power
        return float(self.omegas[max(1, np.searchsorted(power, fraction * power[-1]))])

    @cached_property
    def _cumulative_power(self) -> Floats:
        return np.asarray((np.abs(self.spectra) ** 2).sum(axis=(0, 1), dtype=float).cumsum())


def _extract_blocks(recording: Signal, decimation_factor: int) -> Iterator[Floats]:
    """Yield decimated blocks [channel, sample] with their baselines removed.

    If the recording exceeds MAX_VALUES, consecutive blocks are grouped, and only the block of
    highest power in each group is used.
    """
    block_count = max(1, round(len(recording) / (TARGET_BLOCK_LENGTH * decimation_factor)))
    block_length = len(recording) // block_count
    group_count = min(block_count, MAX_VALUES // TARGET_BLOCK_LENGTH // recording.channels)
    for starts in np.array_split(block_length * np.arange(block_count), group_count):
        candidates = (slice(start, start + block_length) for start in starts)
        block = recording.values[max(candidates, key=recording.estimate_power)]
        block = (block - _estimate_baseline(block)).T
        if decimation_factor > 1:
            block = resample_poly(block, 1, decimation_factor, axis=1, window=("kaiser", 9))
        yield block


def _estimate_baseline(block: Floats) -> Floats:
    """Return the offset of each channel of `block` [sample, channel], which is normally its mean.

    The mean has a sampling error from the high-power frames. If that exceeds the signal in the
    pauses, the fit would cancel it instead of a source. Frames are then weighted by 1 / power.
    """
    framed_length = len(block) // FRAME_LENGTH * FRAME_LENGTH
    frames = block[:framed_length].T.reshape(block.shape[1], -1, FRAME_LENGTH).copy()
    means, variances = frames.mean(axis=2), frames.var(axis=2)
    baseline = mean = block.mean(axis=0)[:, None]
    total_powers = (variances + (means - baseline) ** 2).mean(axis=1, keepdims=True) + 1e-300
    for _ in range(BASELINE_ITERATION_COUNT):
        powers = ((variances + (means - baseline) ** 2) / total_powers).mean(axis=0)
        weights = 1 / (powers + BASELINE_POWER_FLOOR)
        baseline = np.average(means, axis=1, weights=weights, keepdims=True)
    is_below_error = (variances + (means - baseline) ** 2 < (mean - baseline) ** 2).all(axis=0)
    return np.asarray(baseline if is_below_error.mean() > MIN_PAUSE_FRACTION else mean)[:, 0]


def _choose_decimation_factor(blocks: Floats, sample_count: int) -> int:
    """Return the factor that removes the oversampling of a recording of `sample_count` samples.

    Oversampling would hide the sources' short-time structure, and low-frequency poles.
    """
    powers = (np.abs(fft.rfft(blocks * np.hanning(blocks.shape[-1]))) ** 2).sum(axis=0)
    tail_powers = powers[:, ::-1].cumsum(axis=1)
    is_occupied = tail_powers > MAX_DISCARDED_POWER_FRACTION * tail_powers[:, -1:]
    occupied_fraction = is_occupied.mean(axis=1).max()
    factor = min(0.7 / max(occupied_fraction, 1e-3), sample_count / MIN_DECIMATED_LENGTH)
    return int(np.clip(factor, 1, MAX_DECIMATION_FACTOR))
