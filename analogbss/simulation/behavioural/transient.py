"""The transient solver, which selects the kernel's step size and linearisation points."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, log2

import numpy as np

from analogbss.circuit import Circuit
from analogbss.circuit.schedule import ClockPhase
from analogbss.common.blas import single_threaded_blas
from analogbss.common.numerics import Floats
from analogbss.common.units import format_quantity
from analogbss.errors import SimulatorError
from analogbss.signals import Signal
from analogbss.simulation.behavioural import dc_ac, kernel
from analogbss.simulation.behavioural.block_state import BlockState
from analogbss.simulation.behavioural.kernel_block import SolverTolerance
from analogbss.simulation.behavioural.packed_arrays import allocate_packed_buffer
from analogbss.simulation.behavioural.propagator import Propagator
from analogbss.simulation.behavioural.simd import allocate_vectors
from analogbss.simulation.behavioural.system import NodalSystem
from analogbss.simulation.testbench import TransientResult, get_storage_stride

_MAX_STEP_HALVINGS = 30
# Maximum number of steps in one call of the kernel, so that Python can handle Ctrl-C.
_STEPS_PER_CALL = 1 << 20
# Number of steps after which a temporary linearisation is replaced by the base linearisation.
_TEMPORARY_LINEARISATION_STEPS = 1024
# Maximum number of steps between checks of the stored voltages, in a circuit that learns.
_DRIFT_CHECK_STEPS = 8192
# The signal path is linearised again when a stored voltage drifts by this fraction of its range.
_MAX_DRIFT_FRACTION = 0.05
# The boundaries of a phase are rounded to the nearest time point.
_MIN_STEPS_PER_PHASE = 16

# For a circuit without storage nodes.
DEFAULT_TOLERANCE = SolverTolerance(5e-4, 5e-7, 1.0, clips_nodes=False)
# Learning compensates for errors in the signal path, and averages those of the learning stages.
_SIGNAL_PATH_TOLERANCE = SolverTolerance(1e-3, 5e-7, 2.0, clips_nodes=False)
_AMPLIFIER_STAGE_TOLERANCE = SolverTolerance(2e-2, 5e-5, 3.0, clips_nodes=True)
# Errors in a chain of multipliers accumulate to a wrong learning rate, so this one is tighter.
_MULTIPLIER_STAGE_TOLERANCE = SolverTolerance(3e-3, 3e-5, 20.0, clips_nodes=True)
_STORAGE_TOLERANCE = SolverTolerance(0.0, 1e-4, 2.0, clips_nodes=False)


@dataclass(frozen=True, eq=False)
class TransientSolver:
    """Solves transients of `circuit`, starting with some nodes at `initial_voltages`.

    `get_systems` returns the equations of each block in a phase. Linearisations are cached between
    runs, and several threads may use one solver at once.
    """

    circuit: Circuit
    get_systems: Callable[[ClockPhase], Sequence[NodalSystem]]
    initial_voltages: Mapping[str, float]
    _base_linearisations: dict[int, Propagator] = field(default_factory=dict)

    def integrate_chunks(self, chunks: Iterable[Signal]) -> Iterator[TransientResult]:
        """Yield the result for each of the consecutive `chunks` of an evenly sampled signal.

        Each chunk, and each result, starts with the last sample of the previous one.
        """
        run, elapsed_time, phases = None, 0.0, self.circuit.schedule.iterate_phases(np.inf)
        phase_end, phase = next(phases)
        for chunk in chunks:
            with single_threaded_blas:
                run = run or _TransientRun(
                    self.circuit, self._create_blocks(chunk.values[0]), chunk
                )
                run.load_chunk(chunk)
                while True:
                    self._enter_phase(phase, run.blocks)
                    run.advance_to(min(phase_end - elapsed_time, chunk.duration))
                    if phase_end >= elapsed_time + chunk.duration:
                        break
                    phase_end, phase = next(phases)
            elapsed_time += chunk.duration
            outputs = chunk.with_values(run.output_record.values)
            yield TransientResult(
                outputs, run.storage_record.values, run.stride, run.get_state_voltages()
            )

    @cached_property
    def _initial_systems(self) -> list[tuple[NodalSystem, SolverTolerance]]:
        """Each block's equations in the first phase, and its tolerance."""
        systems = self.get_systems(self.circuit.schedule.phases[0])
        if not self.circuit.storage_nodes:
            return list(zip(systems, [DEFAULT_TOLERANCE], strict=True))
        stage_tolerances = [
            _MULTIPLIER_STAGE_TOLERANCE
            if (system.factors[:, 1] >= 0).any()
            else _AMPLIFIER_STAGE_TOLERANCE
            for system in systems[1:-1]
        ]
        tolerances = [_SIGNAL_PATH_TOLERANCE, *stage_tolerances, _STORAGE_TOLERANCE]
        return list(zip(systems, tolerances, strict=True))

    @cached_property
    def _zero_input_states(self) -> list[Floats]:
        """Each block's DC state with all inputs at zero."""
        stored_voltages = {
            node: voltage
            for node, voltage in self.initial_voltages.items()
            if node in self.circuit.storage_nodes
        }
        guesses = [None] * len(self._initial_systems)
        return self._solve_dc_states(np.zeros(len(self.circuit.inputs)), stored_voltages, guesses)

    def _solve_dc_states(
        self, inputs: Floats, pinned_voltages: Mapping[str, float], guesses: Sequence[Floats | None]
    ) -> list[Floats]:
        """Return each block's DC state for `inputs`, with the storage nodes pinned too."""
        storage_nodes = self.circuit.storage_nodes
        pinned = {node: storage.initial_voltage for node, storage in storage_nodes.items()}
        pinned |= pinned_voltages
        voltages = dict(zip(self.circuit.inputs, inputs.tolist(), strict=True)) | pinned
        states = []
        for (system, tolerance), guess in zip(self._initial_systems, guesses, strict=True):
            block_inputs = np.array([voltages[node] for node in system.input_nodes])
            states.append(
                dc_ac.solve_dc(system, block_inputs, guess, pinned, tolerance.clips_nodes)
            )
            voltages |= zip(system.nodes, system.clip_state(states[-1]).tolist(), strict=False)
        return states

    def _create_blocks(self, inputs: Floats) -> list[BlockState]:
        """Return the state of each block at the start of a signal whose first row is `inputs`."""
        if not self.circuit.storage_nodes:
            # A DC input may be far larger than its signal, so the operating point includes it.
            ((system, tolerance),) = self._initial_systems
            (w,) = self._solve_dc_states(inputs, self.initial_voltages, [None])
            return [BlockState(Propagator(system, w, w), w, tolerance)]
        states = self._solve_dc_states(inputs, self.initial_voltages, self._zero_input_states)
        return [
            BlockState(self._get_base_linearisation(index, system), states[index], tolerance)
            for index, (system, tolerance) in enumerate(self._initial_systems)
        ]

    def _get_base_linearisation(self, block_index: int, system: NodalSystem) -> Propagator:
        """Return the cached linearisation of a block's `system` at zero input."""
        if id(system) not in self._base_linearisations:
            w = self._zero_input_states[block_index]
            self._base_linearisations[id(system)] = Propagator(system, system.clip_state(w), w)
        return self._base_linearisations[id(system)]

    def _enter_phase(self, phase: ClockPhase, blocks: Sequence[BlockState]) -> None:
        for index, (block, system) in enumerate(zip(blocks, self.get_systems(phase), strict=True)):
            if system is not block.system:
                block.base_linearisation = self._get_base_linearisation(index, system)
                block.restore_linearisation()


class _TransientRun:
    """The mutable state of one transient, whose first chunk is `signal`.

    `_position` is the index of the current time point in the chunk, with 2**`_level` per sample.
    """

    def __init__(self, circuit: Circuit, blocks: Sequence[BlockState], signal: Signal) -> None:
        assert signal.period
        self.blocks, self._circuit, self._period = blocks, circuit, signal.period
        voltages, nodes = dict[str, float](), list(circuit.inputs)
        for block in blocks:
            system = block.system
            voltages |= zip(system.nodes, system.clip_state(block.voltages).tolist(), strict=False)
            nodes += system.nodes[: system.observed_count]
        self._packed_blocks = allocate_packed_buffer(len(blocks))
        self._rows = {node: row for row, node in enumerate(nodes)}
        self._last_values = np.array([voltages[node] for node in nodes])
        self._waveforms = allocate_vectors(len(nodes) + 1)
        # A resumed run may start with an arbitrarily short remainder of a phase, which must not
        # determine the step size. The last phase is ignored for the same reason.
        first, *later = [phase.duration for phase in circuit.schedule.phases]
        shortest = min(max(first, signal.duration / 1000), *later[:-1], np.inf) if later else np.inf
        self._min_level = ceil(log2(max(1.0, _MIN_STEPS_PER_PHASE * self._period / shortest)))
        self._level, self._drift_check_steps = self._min_level, _TEMPORARY_LINEARISATION_STEPS

    def load_chunk(self, signal: Signal) -> None:
        """Continue with `signal`, whose first sample is at the current time point."""
        self._signal, self.stride = signal, get_storage_stride(len(signal))
        self.output_record = self._create_record(self._circuit.outputs, 1)
        self.storage_record = self._create_record(list(self._circuit.storage_nodes), self.stride)
        self._position = self._linearisation_time = 0

    def _create_record(self, nodes: Sequence[str], stride: int) -> kernel.WaveformRecord:
        first_row = self._rows[nodes[0]] if nodes else 0
        values = np.empty((ceil(len(self._signal) / stride), len(nodes)))
        values[0] = self._last_values[first_row : first_row + len(nodes)]
        return kernel.WaveformRecord(values, first_row, stride.bit_length() - 1)

    def advance_to(self, time: float) -> None:
        """Integrate to the time point nearest to `time` seconds into the chunk."""
        while self._position < (stop := round(time / self._period * 2**self._level)):
            max_steps = self._drift_check_steps if self._circuit.storage_nodes else _STEPS_PER_CALL
            if any(block.linearisation is not block.base_linearisation for block in self.blocks):
                max_steps = _TEMPORARY_LINEARISATION_STEPS
            time_step = self._period / 2**self._level
            for index, block in enumerate(self.blocks):
                block.pack_into(self._packed_blocks, index, time_step, self._rows)
            start = self._position
            status, block_index, self._position = kernel.integrate_steps(
                self._packed_blocks,
                self.blocks[-1].kernel_block,
                self._signal.values,
                (self.output_record, self.storage_record),
                self._last_values,
                self._waveforms,
                start,
                min(stop, start + max_steps),
                self._level,
                self._min_level,
            )
            if self._position > start:
                for block in self.blocks:
                    block.invalidate_state()
            self._handle_status(status, self.blocks[block_index])

    def _handle_status(self, status: int, failed_block: BlockState) -> None:
        """Adapt the step size or a linearisation to the kernel's `status`, or raise an error."""
        # The time in units of the smallest step, which is independent of the level.
        time_index = self._position << (_MAX_STEP_HALVINGS - self._level)
        if status == kernel.DONE:
            self._relinearise_if_drifted()
            self._drift_check_steps = min(2 * self._drift_check_steps, _DRIFT_CHECK_STEPS)
            for block in self.blocks:
                block.restore_linearisation()
        elif status == kernel.STEP_TOO_SMALL:
            self._position, self._level = self._position // 2, self._level - 1
        elif (
            status == kernel.STEP_TOO_LARGE
            and failed_block is self.blocks[0]
            and self._relinearise_if_drifted()
        ):
            failed_block.restore_linearisation()
        elif status == kernel.DIVERGED and time_index != self._linearisation_time:
            self._linearisation_time = time_index
            failed_block.set_linearisation(failed_block.linearise_about(failed_block.voltages))
        elif status != kernel.OUT_OF_RANGE and self._level < _MAX_STEP_HALVINGS:
            self._position, self._level = self._position * 2, self._level + 1
        else:
            time = self._signal.start + self._period * time_index / 2**_MAX_STEP_HALVINGS
            time_label = f" at {format_quantity(time, 's')}"
            failed_block.system.check_limits(failed_block.voltages, time_label)
            raise SimulatorError(f"the behavioural model did not converge{time_label}")

    def _relinearise_if_drifted(self) -> bool:
        """Move the signal path's base linearisation to the stored voltages, if they have drifted.

        Returns whether it was moved.
        """
        signal_path, storage_nodes = self.blocks[0], self._circuit.storage_nodes
        system = signal_path.system
        indices = [index for index, node in enumerate(system.nodes) if node in storage_nodes]
        if not indices:
            return False
        old_point = signal_path.base_linearisation.linearisation_point
        new_point = old_point.copy()
        new_point[indices] = signal_path.voltages[indices]
        drift = abs(new_point - old_point)[indices]
        if (drift < _MAX_DRIFT_FRACTION * system.limits[indices, 1]).all():
            return False
        signal_path.base_linearisation = signal_path.linearise_about(new_point)
        return True

    def get_state_voltages(self) -> dict[str, float]:
        """Return the current voltage of each free state node of the circuit."""
        voltages: dict[str, float] = {}
        for block in self.blocks:
            free_nodes = block.system.nodes[: block.system.free_count]
            voltages |= zip(free_nodes, block.voltages.tolist(), strict=False)
        return {node: voltages[node] for node in self._circuit.state_nodes if node in voltages}
