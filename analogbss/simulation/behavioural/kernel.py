"""The compiled time-stepping loop. It reads a circuit as arrays, so a new circuit compiles nothing.

Time advances one window at a time, with each waveform in a `SimdVector`; see `kernel_block`. Where
the circuit is strongly nonlinear the window shrinks, in the limit to an ordinary implicit step.

A circuit that learns has several blocks, which exchange whole waveforms. The storage nodes are the
last block, so the blocks are swept repeatedly until the stored voltages converge.

Waveforms are single precision, which doubles the number of lanes. Accumulated values are double.

Numba's cache detects changes only in this file, so it holds a checksum of the modules that are
compiled into it, `simd`, `packed_arrays`, `kernel_math` and `kernel_block`: db658e81.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from analogbss.common.numerics import Decorator, Floats, create_compiler
from analogbss.simulation.behavioural.kernel_block import (
    ALLOWED_ERROR,
    UNUSED_ERROR,
    KernelBlock,
    commit_window,
    estimate_truncation_error,
    is_out_of_range,
    is_up_to_date,
    publish_nodes,
    solve_block,
)
from analogbss.simulation.behavioural.kernel_math import compile_inline
from analogbss.simulation.behavioural.packed_arrays import PackedBuffer, load_tuple, store_tuple
from analogbss.simulation.behavioural.simd import LANE_COUNT, Float32Array, store_vector

# The statuses that `integrate_steps` returns.
DONE, DIVERGED, STEP_TOO_LARGE, STEP_TOO_SMALL, OUT_OF_RANGE = range(5)

# The number of steps in a window.
_MAX_WIDTH, _MIN_WIDTH = LANE_COUNT - 1, 2
_MAX_SWEEPS = 6
# Decay of the unused error allowance per window, so the error is averaged over about four windows.
_UNUSED_ERROR_DECAY = 0.75
# The step is doubled after this many consecutive windows with a small error.
_STEP_GROWTH_WINDOWS = 8

# Reference counting is disabled, as in `compile_inline`.
_compile_entry_point = create_compiler(_nrt=False)
_compile_subroutine: Decorator = register_jitable(_nrt=False, error_model="numpy")


class WaveformRecord(NamedTuple):
    """A buffer [time, node] for the waveforms from `first_row`, at every 2**log2_stride samples."""

    values: Floats
    first_row: int
    log2_stride: int


@compile_inline
def _sweep_blocks(
    blocks: PackedBuffer,
    last_block: KernelBlock,
    waveforms: Float32Array,
    last_values: Floats,
    width: int,
) -> tuple[int, int]:
    """Solve all blocks. Return (maximum iteration count, 0), or (0, index of the failed block)."""
    max_iterations, change = 0, 0.0
    for sweep in range(_MAX_SWEEPS):
        for k in range(len(blocks)):
            block = load_tuple(blocks, k, last_block)
            if sweep and block.tolerance.clips_nodes and is_up_to_date(block, waveforms, width):
                continue
            iteration_count = solve_block(block, waveforms, last_values, width, sweep > 0)
            if not iteration_count:
                return 0, k
            max_iterations = max(max_iterations, iteration_count, sweep + 1)
            change = publish_nodes(block, waveforms)
        if len(blocks) == 1 or change <= 4 * last_block.error_budget[ALLOWED_ERROR]:
            return max_iterations, 0
    return 0, len(blocks) - 1


@_compile_subroutine
def _set_error_weights(error_weights: Float32Array, position: int, level: int) -> None:
    """Set the weight in the truncation error of the second difference that ends at each lane.

    The input has a corner at each sample, which is not an error. So if there are time points
    between the samples, only the second differences centred on those points count.
    """
    substep_mask = (1 << level) - 1
    store_vector(error_weights, 0, 1 + 1 / substep_mask if level else 1.0)
    error_weights[0, 1] = 0
    for t in range((1 - position) & substep_mask, LANE_COUNT if level else 0, 1 << level):
        error_weights[0, t] = 0


@_compile_subroutine
def _load_inputs(
    samples: Floats, waveforms: Float32Array, position: int, level: int, width: int
) -> None:
    """Interpolate `samples` linearly into the first `waveforms`, for the window at `position`."""
    substep_mask = (1 << level) - 1
    for channel in range(samples.shape[1]):
        waveform, x = waveforms[channel], samples[position >> level :, channel]
        if not level:
            for t in range(width + 1):
                waveform[t] = x[t]
            continue
        for t in range(width + 1):
            k, substep = ((position & substep_mask) + t) >> level, (position + t) & substep_mask
            waveform[t] = x[k] + (x[k + 1] - x[k]) * substep / (1 << level) if substep else x[k]


@_compile_subroutine
def _record_window(
    record: WaveformRecord, waveforms: Float32Array, position: int, level: int, width: int
) -> None:
    """Copy the points of the window at `position` that lie on the record's grid."""
    shift = level + record.log2_stride
    first_lane = (1 << shift) - (position & ((1 << shift) - 1))
    for k in range(record.values.shape[1]):
        waveform = waveforms[record.first_row + k]
        destination = record.values[(position + first_lane) >> shift :]
        for t in range(((width - first_lane) >> shift) + 1):
            destination[t, k] = waveform[np.uint64(first_lane + (t << shift))]


@_compile_entry_point
def pack_block(blocks: PackedBuffer, index: int, block: KernelBlock) -> None:
    """Store `block` in row `index` of `blocks`. The caller must keep `block` alive."""
    store_tuple(blocks, index, block)


@_compile_entry_point
def integrate_steps(
    blocks: PackedBuffer,
    last_block: KernelBlock,
    samples: Floats,
    records: tuple[WaveformRecord, WaveformRecord],
    last_values: Floats,
    waveforms: Float32Array,
    position: int,
    stop: int,
    level: int,
    min_level: int,
) -> tuple[int, int, int]:
    """Advance `blocks` from `position` to `stop`, or until the step size must change.

    Parameters
    ----------
    blocks : PackedBuffer
        The packed blocks, in the order in which they are solved.
    last_block : KernelBlock
        The last of them, unpacked.
    samples : ndarray
        The input voltages [sample, channel].
    records : tuple of WaveformRecord
        The buffers for the outputs and for the storage nodes.
    last_values : ndarray
        The value of each shared waveform at `position`. The input channels come first.
    waveforms : ndarray
        One vector for each shared waveform, and one for the error weights.
    position, stop : int
        Indices of time points.
    level, min_level : int
        There are 2**level time points per sample. `STEP_TOO_SMALL` requires level > min_level.

    Returns
    -------
    tuple of int
        The status, the index of the block that caused it, and the position that was reached.
    """
    max_width, small_error_count = _MAX_WIDTH, 0
    error_weights = waveforms[len(last_values) :]
    first_storage_row = last_block.first_row if len(blocks) > 1 else len(last_values)
    while position < stop:
        width = min(max_width, stop - position)
        _load_inputs(samples, waveforms, position, level, width)
        for k in range(first_storage_row, len(last_values)):
            store_vector(waveforms, k, last_values[k])

        iteration_count, failed_index = _sweep_blocks(
            blocks, last_block, waveforms, last_values, width
        )
        if not iteration_count:
            if width <= _MIN_WIDTH:
                return DIVERGED, failed_index, position
            max_width = max(_MIN_WIDTH, width // 4)
            continue
        _set_error_weights(error_weights, position, level)
        has_small_error, out_of_range_index = width == _MAX_WIDTH, -1
        for k in range(len(blocks)):
            block = load_tuple(blocks, k, last_block)
            error = estimate_truncation_error(block, error_weights, width)
            allowed = block.error_budget[ALLOWED_ERROR] * block.tolerance.truncation_factor**2
            unused = _UNUSED_ERROR_DECAY * block.error_budget[UNUSED_ERROR] + allowed - error
            if unused < 0:
                return STEP_TOO_LARGE, k, position
            block.error_budget[UNUSED_ERROR] = unused
            # Doubling the step multiplies the error by up to 8, and its square by up to 64.
            has_small_error &= 64 * error < allowed
            if not block.tolerance.clips_nodes and is_out_of_range(block, width):
                out_of_range_index = k
        # Bisect the window, to stop at the first time point that is out of range.
        if out_of_range_index >= 0 and width > 1:
            max_width = width // 2
            continue

        for record in records:
            _record_window(record, waveforms, position, level, width)
        for k in range(len(blocks)):
            commit_window(load_tuple(blocks, k, last_block), width)
        for k in range(len(last_values)):
            last_values[k] = waveforms[k, width]
        position += width
        if out_of_range_index >= 0:
            return OUT_OF_RANGE, out_of_range_index, position
        small_error_count = small_error_count + 1 if has_small_error else 0
        if level > min_level and small_error_count >= _STEP_GROWTH_WINDOWS and position % 2 == 0:
            return STEP_TOO_SMALL, 0, position
        if iteration_count <= 4:
            max_width = min(2 * max_width + 1, _MAX_WIDTH)
    return DONE, 0, position
