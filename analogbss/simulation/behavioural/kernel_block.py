"""The kernel's operations on one block of a circuit, over one window of `width` time steps.

The linear part is run over the whole window with an estimate of the residuals. The residuals are
then recomputed from the node voltages, until the two agree, which typically takes two iterations.
Lane 0 of a window is the time point that is already known.
"""

from typing import NamedTuple

import numpy as np

from analogbss.common.numerics import Floats, Integers
from analogbss.simulation.behavioural.kernel_math import (
    compile_inline,
    evaluate_function,
    multiply_row,
    square_vector,
)
from analogbss.simulation.behavioural.propagator import BranchArrays, StepArrays
from analogbss.simulation.behavioural.simd import (
    LOG2_LANE_COUNT,
    Float32Array,
    broadcast_scalar,
    clip_vector,
    delay_vector,
    load_vector,
    select_window,
    store_vector,
    sum_lanes,
)

# Indices into `error_budget`: the squared error allowed in this window, and the unused allowance
# of the last few windows.
ALLOWED_ERROR, UNUSED_ERROR = range(ERROR_BUDGET_SIZE := 2)
_MAX_ITERATIONS = 12


class SolverTolerance(NamedTuple):
    """The RMS error allowed in a window.

    Attributes
    ----------
    relative : float
        Fraction of the signal on the observed nodes.
    absolute : float
        Volts.
    truncation_factor : float
        The truncation error of the time step may be this many times larger.
    clips_nodes : bool
        Whether a node that is out of range is clipped to its limit. Otherwise the kernel stops.
    """

    relative: float
    absolute: float
    truncation_factor: float
    clips_nodes: bool


class KernelBlock(NamedTuple):
    """The arrays of one block.

    Attributes
    ----------
    history : ndarray
        The modes and the drive, at the current time point in row 0 and the previous one in row 1.
    workspace : ndarray
        One vector for each observed node, drive element and mode, which are the columns of
        `step.matrix`; then one for each mode's change since lane 0, and for each new residual.
    error_budget : ndarray
        See `ALLOWED_ERROR` and `UNUSED_ERROR`. It persists between calls of the kernel.
    input_rows : ndarray
        The rows of the block's inputs in the shared waveforms.
    first_row : int
        The row of its first observed node there. The others follow.
    """

    branches: BranchArrays
    step: StepArrays
    tolerance: SolverTolerance
    history: Floats
    workspace: Float32Array
    error_budget: Floats
    input_rows: Integers
    first_row: int


@compile_inline
def _compute_residuals(block: KernelBlock, width: int) -> float:
    """Compute the new residuals. Return the squared change of the nodes that they would cause."""
    branches, workspace, branch_count = block.branches, block.workspace, len(block.branches.scales)
    residual_row = len(branches.operating_point) + len(block.input_rows) + 1
    new_residual_row = len(workspace) - branch_count
    log2_width, change = 0, broadcast_scalar(0)
    while width + 1 >> log2_width > 1:
        log2_width += 1
    for k in range(branch_count):
        value = broadcast_scalar(branches.scales[k])
        tangent = broadcast_scalar(-branches.constants[k])
        for j in range(1 + (branches.factors[k, 1] >= 0)):
            factor = branches.factors[k, j]
            z = multiply_row(branches.arguments, factor, workspace) + branches.offsets[factor]
            value *= evaluate_function(branches.function_codes[factor], z)
            tangent += branches.slopes[k, j] * z
        old = load_vector(workspace, residual_row + k)
        new = select_window(width, value - tangent, old)
        store_vector(workspace, new_residual_row + k, new)
        change += block.step.residual_gains[log2_width, k] * square_vector(new - old)
    return sum_lanes(change)


@compile_inline
def _advance_modes(block: KernelBlock) -> None:
    """Step the modes through the window, last to first, since they are block triangular.

    The recurrence is a parallel prefix scan: each stage doubles the number of earlier points that
    a point includes. It runs on the change since lane 0, which single precision can represent
    however slow the mode is.
    """
    step, workspace, history = block.step, block.workspace, block.history
    end = len(step.pair_starts)
    mode_row = len(block.branches.operating_point) + history.shape[1] - end
    while end:
        i, k = step.pair_starts[end - 1], end - 1
        x0, y0 = history[0, i], history[0, k]
        x = multiply_row(step.matrix, i, workspace) + (
            step.rates[i, 0] * x0 + step.rates[i, 1] * y0
        )
        x = delay_vector(x, 0)
        if i == k:
            for n in range(LOG2_LANE_COUNT):
                x += step.powers[i, n, 0] * delay_vector(x, n)
        else:
            y = multiply_row(step.matrix, k, workspace) + (
                step.rates[k, 0] * y0 + step.rates[k, 1] * x0
            )
            y = delay_vector(y, 0)
            for n in range(LOG2_LANE_COUNT):
                delayed_x, delayed_y = delay_vector(x, n), delay_vector(y, n)
                x = x + step.powers[i, n, 0] * delayed_x + step.powers[i, n, 1] * delayed_y
                y = y + step.powers[k, n, 0] * delayed_y + step.powers[k, n, 1] * delayed_x
            store_vector(workspace, mode_row + k, y + y0)
            store_vector(workspace, mode_row + len(step.pair_starts) + k, y)
        store_vector(workspace, mode_row + i, x + x0)
        store_vector(workspace, mode_row + len(step.pair_starts) + i, x)
        end = i


@compile_inline
def _update_nodes(block: KernelBlock, last_values: Floats, width: int) -> tuple[float, float]:
    """Run the linear part from the drive to the nodes.

    Returns the squared change of the nodes, and the squared error allowed in this window.
    """
    _advance_modes(block)
    branches, matrix = block.branches, block.step.matrix
    workspace, tolerance = block.workspace, block.tolerance
    change, power = broadcast_scalar(0), broadcast_scalar(0)
    for i in range(len(branches.operating_point)):
        row = len(block.step.pair_starts) + 2 * i
        previous_part = delay_vector(multiply_row(matrix, row, workspace), 0)
        voltage = previous_part + multiply_row(matrix, row + 1, workspace)
        if tolerance.clips_nodes:
            voltage = clip_vector(voltage, branches.limits[i, 0], branches.limits[i, 1])
        voltage = select_window(width, voltage, last_values[block.first_row + i])
        change += square_vector(voltage - load_vector(workspace, i))
        power += square_vector(voltage - branches.operating_point[i])
        store_vector(workspace, i, voltage)
    energy = sum_lanes(select_window(width, power, 0))
    return sum_lanes(change), tolerance.relative**2 * energy + tolerance.absolute**2 * (width + 1)


@compile_inline
def solve_block(
    block: KernelBlock,
    waveforms: Float32Array,
    last_values: Floats,
    width: int,
    is_warm_start: bool,
) -> int:
    """Iterate until the residuals and the nodes agree. Return the iteration count, or 0 on failure.

    With `is_warm_start`, the iteration starts from the node voltages of the previous sweep.
    """
    workspace, budget = block.workspace, block.error_budget
    node_count, branch_count = len(block.branches.operating_point), len(block.branches.scales)
    residual_row = node_count + len(block.input_rows) + 1
    for k in range(len(block.input_rows)):
        store_vector(workspace, node_count + k, load_vector(waveforms, block.input_rows[k]))
    if not is_warm_start:
        for k in range(branch_count):
            residual = block.history[0, block.history.shape[1] - branch_count + k]
            store_vector(workspace, residual_row + k, residual)
        _update_nodes(block, last_values, width)
    predicted_change = _compute_residuals(block, width)
    for iteration in range(2, _MAX_ITERATIONS + 1):
        for k in range(branch_count):
            new_residual = load_vector(workspace, len(workspace) - branch_count + k)
            store_vector(workspace, residual_row + k, new_residual)
        change, budget[ALLOWED_ERROR] = _update_nodes(block, last_values, width)
        is_first_update = is_warm_start and iteration == 2
        previous_change = max(predicted_change, change) if is_first_update else predicted_change
        predicted_change = _compute_residuals(block, width)
        # The next change has two estimates: `predicted_change` is too low at a resonance, and the
        # scaled last change is too low if residuals cancelled. Later ones form a geometric series.
        contraction = np.sqrt(predicted_change / (previous_change + 1e-60))
        error = max(predicted_change, change * contraction**2) / (1 - min(contraction, 0.97)) ** 2
        if error <= budget[ALLOWED_ERROR] < np.inf:
            return iteration
        if not contraction < (0.9 if iteration > 2 else 3.0):
            break
    return 0


@compile_inline
def is_up_to_date(block: KernelBlock, waveforms: Float32Array, width: int) -> bool:
    """Return whether the block's inputs are within tolerance of those that it was solved for."""
    tolerance, node_count = block.tolerance, len(block.branches.operating_point)
    for k in range(len(block.input_rows)):
        new = load_vector(waveforms, block.input_rows[k])
        old = load_vector(block.workspace, node_count + k)
        error = square_vector(new - old) - tolerance.relative**2 / 4 * square_vector(new)
        if sum_lanes(select_window(width, error, 0)) > tolerance.absolute**2 * (width + 1):
            return False
    return True


@compile_inline
def publish_nodes(block: KernelBlock, waveforms: Float32Array) -> float:
    """Copy the block's nodes to `waveforms`. Return the squared change of those on cell pins."""
    change = broadcast_scalar(0)
    for i in range(len(block.branches.operating_point)):
        voltage = load_vector(block.workspace, i)
        if np.isfinite(block.branches.limits[i, 0]):
            change += square_vector(voltage - load_vector(waveforms, block.first_row + i))
        store_vector(waveforms, block.first_row + i, voltage)
    return sum_lanes(change)


@compile_inline
def estimate_truncation_error(block: KernelBlock, error_weights: Float32Array, width: int) -> float:
    """Return the window's squared error due to the step size, from the residuals' curvature."""
    residual_row = len(block.branches.operating_point) + len(block.input_rows) + 1
    error = broadcast_scalar(0)
    for k in range(len(block.step.error_gains)):
        residual = load_vector(block.workspace, residual_row + k)
        previous = delay_vector(residual, 0)
        second_difference = (delay_vector(residual, 1) - previous) + (residual - previous)
        error += block.step.error_gains[k] * square_vector(second_difference)
    return sum_lanes(select_window(width, error * load_vector(error_weights, 0), 0))


@compile_inline
def is_out_of_range(block: KernelBlock, width: int) -> bool:
    """Return whether a node or an input exceeds its limits by more than 1 uV in the window."""
    limits, exceedance = block.branches.limits, broadcast_scalar(0)
    for k in range(len(limits)):
        voltage = load_vector(block.workspace, k)
        clipped = clip_vector(voltage, limits[k, 0] - 1e-6, limits[k, 1] + 1e-6)
        exceedance += square_vector(voltage - clipped)
    return sum_lanes(select_window(width, exceedance, 0)) > 0


@compile_inline
def commit_window(block: KernelBlock, width: int) -> None:
    """Advance the block's `history` to the end of the window."""
    history, workspace, mode_count = block.history, block.workspace, len(block.step.pair_starts)
    node_count, drive_count = len(block.branches.operating_point), history.shape[1] - mode_count
    for j in range(mode_count):
        change = workspace[node_count + drive_count + mode_count + j]
        history[1, j], history[0, j] = (
            history[0, j] + change[width - 1],
            history[0, j] + change[width],
        )
    for j in range(drive_count):
        history[1, mode_count + j], history[0, mode_count + j] = (
            workspace[node_count + j, width - 1],
            workspace[node_count + j, width],
        )
