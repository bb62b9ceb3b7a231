"""Analyses of a batch of Monte Carlo samples of one circuit that has no storage nodes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from analogbss.circuit import CellModelLibrary
from analogbss.common.numerics import Complexes, Floats
from analogbss.signals import Signal
from analogbss.simulation.behavioural import dc_ac
from analogbss.simulation.behavioural.system import NodalSystem
from analogbss.simulation.behavioural.testbench import BehaviouralTestbench

# This loads Numba, which only transients need.
lazy from analogbss.simulation.behavioural.batch_transient import BatchTransientSolver


@dataclass(frozen=True)
class BehaviouralBatch:
    """The `nominal` testbench with a `library` whose parameters have one value for each sample.

    Results have a leading sample axis. They are NaN for a sample that leaves its models' range.
    """

    nominal: BehaviouralTestbench
    library: CellModelLibrary

    @cached_property
    def system(self) -> NodalSystem:
        """The equations of all samples."""
        return replace(self.nominal, library=self.library).system

    @cached_property
    def _operating_points(self) -> tuple[Floats, NDArray[np.bool_]]:
        """Each sample's DC state, and whether it is valid."""
        nominal_state = np.array([*self.nominal.solve_operating_point().values(), 1])
        return dc_ac.solve_dc_batch(self.system, nominal_state)

    def compute_offsets(self) -> Floats:
        """Return the DC voltages [sample, output]."""
        w, is_valid = self._operating_points
        return np.where(is_valid[:, None], self.nominal.select_outputs(w), np.nan)

    def compute_response(self, frequencies: Floats) -> Complexes:
        """Return the gains [sample, frequency, output, input] at `frequencies` (Hz)."""
        nominal, (w, is_valid) = self.nominal, self._operating_points
        small_signal = dc_ac.SmallSignalSystem(self.system, w, frequencies)
        gains = nominal.select_outputs(small_signal.solve_voltages(nominal.unit_drives), axis=2)
        return np.where(is_valid[:, None, None, None], gains, np.nan)

    def run_transient(self, signal: Signal, tolerance: float) -> Floats:
        """Return the outputs [sample, time, output] for an evenly sampled `signal`.

        `signal` must start at 0 V. `tolerance` is the permitted error, relative to the signal.
        """
        (w, is_valid), output_count = self._operating_points, len(self.nominal.circuit.outputs)
        port_signal = self.nominal.split_signal(signal)
        solver = BatchTransientSolver(self.system, w, port_signal, output_count, tolerance)
        outputs = solver.solve_samples(np.flatnonzero(is_valid))
        outputs += w[:, None, :output_count]
        return self.nominal.select_outputs(outputs)
