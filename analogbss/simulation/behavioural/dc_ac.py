"""Operating-point and small-signal analyses of a `NodalSystem`, whose state vector is `w`."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from analogbss.common.numerics import Complexes, Floats, Integers, compute_free_response
from analogbss.errors import SimulatorError
from analogbss.simulation.behavioural.system import NodalSystem

# Maximum change (V) of a node in one Newton step: about a third of a cell's linear range.
_MAX_NEWTON_STEP = 0.05
_MAX_ITERATIONS = 200
_MAX_BATCH_ITERATIONS = 30


def solve_dc(
    system: NodalSystem,
    inputs: Floats,
    initial_state: Floats | None = None,
    pinned_voltages: Mapping[str, float] | None = None,
    clips_nodes: bool = False,
) -> Floats:
    """Return the DC state w for the input voltages `inputs`, by Newton's method.

    `initial_state` defaults to the centre of each node's limits. The nodes in `pinned_voltages`
    are held at those voltages. With `clips_nodes`, a node that reaches a limit is held there.
    """
    n, pinned = system.free_count, pinned_voltages or {}
    if initial_state is None:
        centres = np.nan_to_num(system.limits, posinf=0, neginf=0).mean(axis=1)
        initial_state = np.append(centres, 1.0)
    w = initial_state.copy()
    w[:n] = [pinned.get(node, voltage) for node, voltage in zip(system.nodes[:n], w, strict=False)]
    w[n:-1] = inputs
    unknowns = np.flatnonzero([node not in pinned for node in system.nodes[:n]])
    for _ in range(_MAX_ITERATIONS):
        step_size = _apply_newton_step(system, w, unknowns)
        if clips_nodes:
            clipped = system.clip_state(w)
            w, unknowns = clipped, unknowns[(clipped == w)[unknowns]]
        if step_size < 1e-10:
            system.check_limits(w)
            return w
    system.check_limits(w)
    raise SimulatorError(
        f"the behavioural model found no operating point in {_MAX_ITERATIONS} Newton iterations"
    )


def solve_dc_batch(system: NodalSystem, initial_state: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Return each Monte Carlo sample's DC state, and whether it converged within the limits.

    The state of a sample that did not is `initial_state`.
    """
    w, unknowns = np.tile(initial_state, (len(system.conductance), 1)), np.arange(system.free_count)
    for _ in range(_MAX_BATCH_ITERATIONS):
        if (is_converged := _apply_newton_step(system, w, unknowns) < 1e-8).all():
            break
    is_in_range = (system.limits[:, 0] <= w[:, :-1]) & (w[:, :-1] <= system.limits[:, 1])
    is_valid = is_converged & is_in_range.all(axis=1)
    w[~is_valid] = initial_state
    return w, is_valid


def _apply_newton_step(system: NodalSystem, w: Floats, unknowns: Integers) -> Floats:
    """Update the elements `unknowns` of `w` in place. Return the maximum undamped change (V)."""
    currents, jacobian = system.evaluate_with_jacobian(w)
    reduced_jacobian = jacobian[..., unknowns[:, None], unknowns]
    try:
        step = np.linalg.solve(reduced_jacobian, -currents[..., unknowns, None])[..., 0]
    except np.linalg.LinAlgError:
        raise SimulatorError("the circuit has a node with no DC path") from None
    step_size = np.abs(step).max(axis=-1, initial=0.0)
    w[..., unknowns] += step * _MAX_NEWTON_STEP / np.maximum(step_size, _MAX_NEWTON_STEP)[..., None]
    return np.asarray(step_size)


class SmallSignalSystem:
    """The admittance matrix of `system`, linearised about `w`, at each of `frequencies` (Hz).

    Results have a leading frequency axis, after the sample axis of a batch. The cells' internal
    nodes are not coupled to each other, so they are eliminated without a linear solve.
    """

    def __init__(self, system: NodalSystem, w: Floats, frequencies: Floats) -> None:
        self._unknown_count = system.free_count - system.internal_count
        internal = np.arange(self._unknown_count, system.free_count)
        external = np.delete(np.arange(len(system.nodes)), internal)
        jacobian = system.compute_jacobian(w)[..., None, :, :]
        s = 2j * np.pi * frequencies[:, None]
        diagonal = jacobian[..., internal, internal] - s * system.capacitance[internal, internal]
        # The current into each external node per ampere into each internal node.
        self._current_gains = -jacobian[..., external[:, None], internal] * (
            1 / diagonal[..., None, :]
        )
        *batch_shape, frequency_count, size, _ = self._current_gains.shape
        eliminated = self._current_gains.reshape(
            *batch_shape, frequency_count * size, len(internal)
        )
        eliminated = eliminated @ jacobian[..., 0, internal[:, None], external]
        self._admittance = eliminated.reshape(*batch_shape, frequency_count, size, size)
        self._admittance += jacobian[..., external[:, None], external]
        self._admittance -= s[:, :, None] * system.capacitance[np.ix_(external, external)]

    def solve_voltages(self, drive: Floats) -> Complexes:
        """Return the voltages [node, column] for the input voltages `drive` [input, column].

        The nodes are the circuit's free nodes, followed by its inputs.
        """
        n, y = self._unknown_count, self._admittance
        free_voltages = np.linalg.solve(y[..., :n, :n], -y[..., :n, n:] @ drive)
        input_voltages = np.broadcast_to(drive, (*y.shape[:-2], *drive.shape))
        return np.concatenate([free_voltages, input_voltages], axis=-2)

    def compute_input_currents(self, voltages: Complexes) -> Complexes:
        """Return the currents [input, column] out of the inputs, at the solved `voltages`."""
        return np.asarray(self._admittance[:, self._unknown_count :] @ voltages)

    def compute_transimpedances(self, output_weights: Floats) -> Complexes:
        """Return an output voltage per ampere into each free node, internal ones included.

        The output is the sum of the leading free nodes' voltages, times `output_weights`.
        """
        n = self._unknown_count
        excitation = -np.eye(n, len(output_weights)) @ output_weights[:, None]
        adjoint = self._admittance[:, :n, :n].swapaxes(1, 2)
        external = np.linalg.solve(adjoint, excitation).swapaxes(1, 2)
        internal = external @ self._current_gains[:, :n]
        return np.asarray(np.concatenate([external, internal], axis=2)[:, 0], np.complex128)


def compute_poles(system: NodalSystem, w: Floats) -> Complexes:
    """Return the poles (rad/s) of `system`, linearised about `w`."""
    n = system.free_count
    a = np.linalg.solve(system.capacitance[:n, :n], system.compute_jacobian(w)[..., :n, :n])
    return np.linalg.eigvals(a).astype(complex)


def compute_step_response(
    system: NodalSystem, w: Floats, drive: Floats, time_step: float, sample_count: int
) -> Floats:
    """Return the small-signal response [time, free node] to a step of `drive` [input] volts."""
    n, jacobian = system.free_count, system.compute_jacobian(w)
    right_sides = np.column_stack([jacobian[:n, :n], -system.capacitance[:n, n:-1] @ drive])
    # Capacitive coupling from the input gives the nodes a nonzero initial value.
    a, initial = np.hsplit(np.linalg.solve(system.capacitance[:n, :n], right_sides), [n])
    final = -np.linalg.solve(jacobian[:n, :n], jacobian[:n, n:-1] @ drive)
    transient = compute_free_response(a, initial[:, 0] - final, time_step, sample_count)
    return np.asarray(final + transient)
