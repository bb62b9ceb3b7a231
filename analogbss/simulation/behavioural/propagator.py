"""The exact one-step solution of a system's linear part, as the arrays that the kernel reads.

About a chosen state, each branch is its tangent plus a small residual. With the residuals as
additional inputs the circuit is linear, and a matrix exponential steps it exactly, however stiff it
is. The only error is the residuals' curvature between time points.

The *drive* is the vector of the inputs, a constant 1 and the residuals. The *modes* are the state
in the real Schur basis of the transition matrix, without those that decay within one step.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import schur

from analogbss.common.numerics import Floats, Integers, discretise_system
from analogbss.simulation.behavioural.simd import LOG2_LANE_COUNT, Float32Array, allocate_vectors
from analogbss.simulation.behavioural.system import NodalSystem

# A mode that decays below this fraction within one step is not carried to the next step.
_MIN_MODE_MAGNITUDE = 1e-5


class SparseMatrix(NamedTuple):
    """A CSR matrix. Row k has the `columns` and `values` from `starts[k]` to `starts[k + 1]`."""

    starts: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    values: Float32Array


class BranchArrays(NamedTuple):
    """The nonlinear part of a system.

    The factors' arguments are `arguments` times the observed nodes and the inputs, plus `offsets`.
    A residual is `scales` times its branch, plus `constants`, minus `slopes` times its arguments.
    `function_codes` and `factors` are as in `NodalSystem`. `limits` covers the observed nodes and
    the inputs, and `operating_point` the observed nodes.
    """

    arguments: SparseMatrix
    offsets: Floats
    function_codes: Integers
    factors: Integers
    scales: Floats
    constants: Floats
    slopes: Floats
    limits: Floats
    operating_point: Floats


class StepArrays(NamedTuple):
    """The linear part of a system, for one time step.

    Attributes
    ----------
    matrix : SparseMatrix
        Its columns are the observed nodes, the drive and the modes. It has one row for each mode:
        the contribution of the drive and the later modes at time k to that mode at k + 1. Then it
        has two rows for each node at k + 1: the contributions of time k and of time k + 1.
    pair_starts : ndarray
        For each mode of a complex pair, the index of the pair's first; otherwise its own index.
    rates : ndarray
        The change [mode, 2] in one step, per unit of the mode itself and of its partner.
    powers : ndarray
        The gain [mode, n, 2] over 2**n steps, from the mode itself and from its partner.
    error_gains : ndarray
        The squared error at a node, per unit of each residual's second difference.
    residual_gains : ndarray
        The squared change [n, residual] of the nodes within 2**n steps, per unit of the residual.
    """

    matrix: SparseMatrix
    pair_starts: Integers
    rates: Floats
    powers: Float32Array
    error_gains: Float32Array
    residual_gains: Float32Array


@dataclass(frozen=True)
class Discretisation:
    """The arrays for one time `step`, and the transforms between the state and the modes."""

    step: StepArrays
    state_to_modes: Floats
    modes_to_state: Floats

    def to_history(self, state: Floats, drive: Floats) -> Floats:
        """Return the kernel's `history` for `state` and `drive`."""
        modes = self.state_to_modes @ np.concatenate([state, drive])
        return np.array([np.concatenate([modes, drive])] * 2)

    def restore_state(self, history: Floats) -> tuple[Floats, Floats]:
        """Return the state and the drive, from a `history` that has advanced at least one step."""
        drive = history[0, len(self.state_to_modes) :].copy()
        return self.modes_to_state @ np.concatenate([history[1], drive]), drive


@dataclass
class Propagator:
    """`system`, linearised about the state vector `linearisation_point`.

    The signal level for the relative tolerance is measured from `operating_point`. If `slopes` is
    given, it replaces the branches' slopes at `linearisation_point`.
    """

    system: NodalSystem
    linearisation_point: Floats
    operating_point: Floats
    slopes: Floats | None = None
    _discretisations: dict[float, Discretisation] = field(default_factory=dict)

    def __post_init__(self) -> None:
        system, n, slopes = self.system, self.system.free_count, self.slopes
        if slopes is None:
            slopes = system.evaluate_branches(self.linearisation_point)[1]
        self._tangents = system.compute_tangents(slopes)
        jacobian = (system.conductance + system.injection @ self._tangents)[:n]
        elastance = np.linalg.inv(system.capacitance[:n, :n])
        # The state is v + coupling @ inputs, which eliminates the derivative of the inputs:
        # state' = a state + b drive.
        self._coupling = elastance @ system.capacitance[:n, n:]
        self._a = elastance @ jacobian[:, :n]
        input_gains = elastance @ jacobian[:, n:] - self._a @ self._coupling
        self._b = np.hstack([input_gains, elastance @ system.injection[:n]])
        observed = np.r_[: system.observed_count, n : len(system.nodes)]
        self.branches = BranchArrays(
            arguments=_to_sparse(system.arguments[:, observed]),
            offsets=system.arguments[:, -1].copy(),
            function_codes=system.function_codes,
            factors=system.factors,
            scales=np.ones(len(slopes)),
            constants=np.zeros(len(slopes)),
            slopes=np.ascontiguousarray(slopes),
            limits=system.limits[observed],
            operating_point=self.operating_point[: system.observed_count].copy(),
        )

    def allocate_workspace(self, time_step: float) -> Float32Array:
        """Return the `workspace` of a `KernelBlock` with steps of `time_step` seconds."""
        mode_count = len(self.get_discretisation(time_step).state_to_modes)
        drive_count, residual_count = self._b.shape[1], len(self.branches.scales)
        return allocate_vectors(
            self.system.observed_count + drive_count + 2 * mode_count + residual_count
        )

    def to_state(self, w: Floats, clipped_w: Floats) -> tuple[Floats, Floats]:
        """Return the state and the drive for the voltages `w`. The branches read `clipped_w`."""
        n = self.system.free_count
        residuals = self.system.evaluate_branches(clipped_w)[0] - self._tangents @ clipped_w
        return w[:n] + self._coupling @ w[n:], np.concatenate([w[n:], residuals])

    def to_voltages(self, state: Floats, drive: Floats) -> Floats:
        """Return the vector w for `state` and `drive`."""
        inputs = drive[: self._coupling.shape[1]]
        return np.concatenate([state - self._coupling @ inputs, inputs])

    def get_discretisation(self, time_step: float) -> Discretisation:
        """Return the cached discretisation for steps of `time_step` seconds."""
        if time_step not in self._discretisations:
            self._discretisations[time_step] = self._build_discretisation(time_step)
        return self._discretisations[time_step]

    def _build_discretisation(self, time_step: float) -> Discretisation:
        transition, previous_gain, next_gain = discretise_system(self._a, self._b, time_step)
        schur_form, projection = _find_persistent_modes(transition)
        mode_gain = transition @ projection.T
        mode_count, node_count = len(projection), self.system.observed_count
        input_count, drive_count = self._coupling.shape[1], self._b.shape[1]
        # A chord deviates from a parabola by 1/12 of its second difference on average, and
        # `previous_gain` is half of the effect of one step.
        error_gains = np.abs(previous_gain[:node_count, input_count:]).max(axis=0, initial=0.0) / 6
        # The modes exclude the contribution of the newest drive, so that their recurrence depends
        # only on the previous drive.
        newest_gain = projection @ next_gain
        residual_gains = _compute_residual_gains(
            schur_form,
            mode_gain[:node_count],
            (projection @ previous_gain + newest_gain)[:, input_count:],
            (previous_gain + next_gain)[:node_count, input_count:],
        )
        previous_gain = previous_gain + mode_gain @ newest_gain
        feedthrough = next_gain[:node_count].copy()
        feedthrough[:, :input_count] -= self._coupling[:node_count]
        pair_starts, rates, powers, off_diagonal = _split_diagonal_blocks(schur_form)

        matrix = np.zeros((mode_count + 2 * node_count, node_count + drive_count + mode_count))
        drive_columns, mode_columns = np.hsplit(matrix[:, node_count:], [drive_count])
        drive_columns[:mode_count] = projection @ previous_gain
        drive_columns[mode_count::2] = previous_gain[:node_count]
        drive_columns[mode_count + 1 :: 2] = feedthrough
        mode_columns[:mode_count] = off_diagonal
        mode_columns[mode_count::2] = mode_gain[:node_count]
        drive_columns[:] = _prune_matrix(drive_columns, 1e-8)
        mode_columns[:] = _prune_matrix(mode_columns, 1e-12)
        step = StepArrays(
            _to_sparse(matrix),
            pair_starts,
            rates,
            powers,
            _to_float32(error_gains**2),
            residual_gains,
        )
        return Discretisation(
            step,
            state_to_modes=np.hstack([projection, -newest_gain]),
            modes_to_state=np.hstack([mode_gain, previous_gain, next_gain]),
        )


def _to_sparse(matrix: Floats) -> SparseMatrix:
    rows, columns = np.nonzero(matrix)
    starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
    values = _to_float32(matrix[rows, columns])
    return SparseMatrix(starts.astype(np.uint32), columns.astype(np.uint32), values)


def _to_float32(values: Floats) -> Float32Array:
    """Convert to finite float32, flushing tiny values to zero to avoid slow subnormal products."""
    finite = np.fmax(np.fmin(values, 1e30), -1e30)
    # Any other memory layout would make Numba compile the kernel again.
    return np.ascontiguousarray(finite * (np.abs(finite) > 1e-24), np.float32)


def _split_diagonal_blocks(schur_form: Floats) -> tuple[Integers, Floats, Float32Array, Floats]:
    """Return `pair_starts`, `rates` and `powers`, and `schur_form` without its diagonal blocks."""
    modes = np.arange(len(schur_form))
    partners, pair_ends = modes.copy(), np.flatnonzero(np.diagonal(schur_form, -1)) + 1
    partners[pair_ends], partners[pair_ends - 1] = pair_ends - 1, pair_ends
    self_gain = schur_form[modes, modes]
    cross_gain = schur_form[modes, partners] * (partners != modes)
    rates, powers = np.column_stack([self_gain - 1, cross_gain]), []
    off_diagonal = schur_form.copy()
    off_diagonal[modes, modes] = off_diagonal[modes, partners] = 0
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(LOG2_LANE_COUNT):
            powers.append((self_gain, cross_gain))
            self_gain, cross_gain = (
                self_gain * self_gain + cross_gain * cross_gain[partners],
                cross_gain * (self_gain + self_gain[partners]),
            )
    pair_starts = np.minimum(modes, partners)
    return pair_starts, rates, _to_float32(np.transpose(powers, (2, 0, 1))), off_diagonal


def _prune_matrix(matrix: Floats, min_fraction: float) -> Floats:
    """Zero the elements below `min_fraction` of their row's maximum, which rounding would lose."""
    magnitudes = np.abs(matrix)
    thresholds = min_fraction * magnitudes.max(axis=1, keepdims=True, initial=0)
    return np.asarray(matrix * (magnitudes >= thresholds))


def _is_negligible_mode(real: complex, imaginary: float = 0.0) -> bool:
    return abs(real + 1j * imaginary) < _MIN_MODE_MAGNITUDE


def _find_persistent_modes(transition: Floats) -> tuple[Floats, Floats]:
    """Return the real Schur form of the modes that persist for a step, and their projection."""
    try:
        schur_form, basis, negligible_count = schur(transition, sort=_is_negligible_mode)
    except np.linalg.LinAlgError:  # Rounding moved a cluster of modes across the threshold.
        (schur_form, basis), negligible_count = schur(transition), 0
    return schur_form[negligible_count:, negligible_count:], basis[:, negligible_count:].T


def _compute_residual_gains(
    transition: Floats, mode_gain: Floats, modes: Floats, direct_response: Floats
) -> Float32Array:
    """Return `residual_gains`, from the nodes' step response to each residual at doubling times.

    `modes` and `direct_response` are the responses of the modes and the nodes after one step.
    """
    gains = []
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(LOG2_LANE_COUNT + 1):
            gains.append(((direct_response + mode_gain @ modes) ** 2).sum(axis=0))
            transition, modes = transition @ transition, modes + transition @ modes
    return np.maximum.accumulate(_to_float32(np.array(gains)))
