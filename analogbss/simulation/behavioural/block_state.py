"""The state of one block of a circuit during a transient."""

from collections.abc import Mapping

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.simulation.behavioural import kernel
from analogbss.simulation.behavioural.kernel_block import (
    ERROR_BUDGET_SIZE,
    KernelBlock,
    SolverTolerance,
)
from analogbss.simulation.behavioural.packed_arrays import PackedBuffer
from analogbss.simulation.behavioural.propagator import Propagator
from analogbss.simulation.behavioural.system import NodalSystem


def create_kernel_block(
    propagator: Propagator,
    time_step: float,
    tolerance: SolverTolerance,
    history: Floats,
    rows: Mapping[str, int],
) -> KernelBlock:
    """Return the kernel's arrays for steps of `time_step` seconds.

    `rows` is the row of each node in the shared waveforms.
    """
    system = propagator.system
    return KernelBlock(
        branches=propagator.branches,
        step=propagator.get_discretisation(time_step).step,
        tolerance=tolerance,
        history=history,
        workspace=propagator.allocate_workspace(time_step),
        error_budget=np.zeros(ERROR_BUDGET_SIZE),
        input_rows=np.array([rows[node] for node in system.input_nodes], np.int64),
        first_row=rows[system.nodes[0]],
    )


class BlockState:
    """The state of a block, starting from `w`, and the linearisation that advances it.

    Attributes
    ----------
    base_linearisation : Propagator
        The default linearisation, about the operating point.
    linearisation : Propagator
        The one in use. It differs from the base after the iteration has diverged.
    kernel_block : KernelBlock
        The kernel's arrays, after `pack_into`. This reference keeps them alive.
    """

    def __init__(
        self, base_linearisation: Propagator, w: Floats, tolerance: SolverTolerance
    ) -> None:
        self.base_linearisation = self.linearisation = base_linearisation
        self.tolerance = tolerance
        self._state, self._drive = base_linearisation.to_state(w, self._clip_state(self.system, w))
        # A time step of zero means that `kernel_block` must be rebuilt.
        self._time_step, self._is_stale = 0.0, False

    @property
    def system(self) -> NodalSystem:
        """The block's equations in the current phase."""
        return self.linearisation.system

    @property
    def voltages(self) -> Floats:
        """The current state vector w."""
        self._sync_state()
        return self.linearisation.to_voltages(self._state, self._drive)

    def linearise_about(self, w: Floats) -> Propagator:
        """Return a new linearisation of the block about `w`."""
        operating_point = self.base_linearisation.operating_point
        return Propagator(self.system, self._clip_state(self.system, w), operating_point)

    def set_linearisation(self, linearisation: Propagator) -> None:
        """Continue from the current voltages with `linearisation`."""
        if linearisation is not self.linearisation:
            w = self.voltages
            clipped = self._clip_state(linearisation.system, w)
            self._state, self._drive = linearisation.to_state(w, clipped)
            self.linearisation, self._time_step = linearisation, 0.0

    def restore_linearisation(self) -> None:
        """Continue from the current voltages with `base_linearisation`."""
        self.set_linearisation(self.base_linearisation)

    def pack_into(
        self, blocks: PackedBuffer, index: int, time_step: float, rows: Mapping[str, int]
    ) -> None:
        """Ensure that row `index` of `blocks` holds this block, with steps of `time_step` (s)."""
        if time_step != self._time_step:
            self._sync_state()
            discretisation = self.linearisation.get_discretisation(time_step)
            history = discretisation.to_history(self._state, self._drive)
            self.kernel_block = create_kernel_block(
                self.linearisation, time_step, self.tolerance, history, rows
            )
            self._time_step = time_step
            kernel.pack_block(blocks, index, self.kernel_block)

    def invalidate_state(self) -> None:
        """Record that the kernel has advanced `kernel_block`."""
        self._is_stale = True

    def _sync_state(self) -> None:
        if self._is_stale:
            discretisation = self.linearisation.get_discretisation(self._time_step)
            self._state, self._drive = discretisation.restore_state(self.kernel_block.history)
            self._is_stale = False

    def _clip_state(self, system: NodalSystem, w: Floats) -> Floats:
        """Return `w` as the branches read it, which is clipped only if the tolerance says so."""
        return system.clip_state(w) if self.tolerance.clips_nodes else w
