"""The protocol that the testbench of every simulation level implements, and its results."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from analogbss.circuit.circuit import Circuit
from analogbss.common.numerics import Complexes, Floats
from analogbss.errors import InputError
from analogbss.signals import Signal

_MAX_STORAGE_ROWS = 4096


@dataclass(frozen=True)
class LogSweep:
    """A logarithmic sweep from `low` to the first point at or above `high`, in Hz."""

    low: float
    high: float
    points_per_decade: int = 20

    @property
    def frequencies(self) -> Floats:
        """The points of the sweep (Hz)."""
        step_count = math.ceil(self.points_per_decade * math.log10(self.high / self.low) - 1e-9)
        return np.asarray(self.low * 10 ** (np.arange(step_count + 1) / self.points_per_decade))


@dataclass(frozen=True)
class SweepResult[Values: (Floats, Complexes)]:
    """The `voltages` [point, output], and the `currents` [point, input] out of the circuit."""

    voltages: Values
    currents: Values


@dataclass(frozen=True)
class TransientResult:
    """The result of a transient analysis.

    Attributes
    ----------
    outputs : Signal
        The output voltages.
    stored_voltages : ndarray
        The voltages [time, storage node], at every `stride`-th sample.
    stride : int
        See `get_storage_stride`.
    final_voltages : dict
        The last voltage of each state node.
    """

    outputs: Signal
    stored_voltages: Floats
    stride: int
    final_voltages: dict[str, float]


def get_storage_stride(sample_count: int) -> int:
    """Return the power of two that decimates `sample_count` samples to at most 4096."""
    return 1 << (sample_count // _MAX_STORAGE_ROWS).bit_length()


class Testbench(Protocol):
    """The analyses of a circuit. Voltages are relative to the reference.

    Inputs and outputs are the circuit's channels, so a differential pair of ports is one.
    """

    def solve_operating_point(self) -> dict[str, float]:
        """Return the node voltages with the inputs at their quiescent voltages."""

    def run_dc_sweep(self, points: Mapping[str, Floats]) -> SweepResult[Floats]:
        """Solve at each of the named inputs' `points`, with the other inputs quiescent."""

    def run_ac(self, sweep: LogSweep, driven_inputs: Sequence[str]) -> SweepResult[Complexes]:
        """Return the small-signal response to 1 V on all of `driven_inputs` at once."""

    def compute_response(self, sweep: LogSweep) -> Complexes:
        """Return the small-signal gain [frequency, output, input]."""

    def run_transient(self, signal: Signal) -> Signal:
        """Return the outputs for a piecewise-linear or band-limited `signal`, starting from DC."""

    def record_transient(self, signal: Signal) -> TransientResult:
        """Run the transient of an evenly sampled `signal`, and record the storage nodes too."""


def build_input_table(
    circuit: Circuit, quiescent_inputs: Mapping[str, float], points: Mapping[str, Floats]
) -> Floats:
    """Return the voltages [point, input] of a sweep. Inputs not in `points` are quiescent."""
    if unknown := set(points) - set(circuit.input_channels):
        raise InputError(f"{circuit.name} has no input named {', '.join(sorted(unknown))}")
    table = np.zeros((max(map(len, points.values()), default=1), len(circuit.input_channels)))
    for index, node in enumerate(circuit.input_channels):
        table[:, index] = points.get(node, quiescent_inputs.get(node, 0.0))
    return table
