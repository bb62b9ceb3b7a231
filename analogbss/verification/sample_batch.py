"""One measurement interface for Monte Carlo samples, at behavioural and at transistor level."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from analogbss.circuit import Circuit, Instance
from analogbss.circuit.cell_equations import build_currents, compute_pin_current
from analogbss.common.numerics import Complexes, Floats, Integers
from analogbss.signals import Signal
from analogbss.simulation.behavioural.batch import BehaviouralBatch
from analogbss.simulation.levels import TestbenchFactory
from analogbss.simulation.ngspice.job_pool import SimulationPool
from analogbss.simulation.ngspice.testbench import AcResult, SpiceTestbench
from analogbss.simulation.testbench import LogSweep
from analogbss.verification.cell_testbench import SensitivityTestbench
from analogbss.verification.corners import Corner
from analogbss.verification.mismatch import MismatchSampler
from analogbss.verification.sample_netlist import build_sample_testbenches
from analogbss.verification.sensitivity import CellSensitivities, TrimSettings

# Tolerances of the behavioural transient solver, with and without `high_accuracy`.
_TIGHT_TOLERANCE = 5e-4
_RELAXED_TOLERANCE = 1.5e-3


@dataclass(frozen=True, eq=False)
class FrequencyGrid:
    """The frequencies at which a response is measured.

    Attributes
    ----------
    frequencies : ndarray
        Frequencies of the response, in Hz.
    sweep : LogSweep
        AC sweep that ngspice runs.
    interpolate_gains : callable
        Maps one transfer function's gains from the points of `sweep` to `frequencies`.
    """

    frequencies: Floats
    sweep: LogSweep
    interpolate_gains: Callable[[Complexes], Complexes] = np.asarray


class SampleBatch(Protocol):
    """Monte Carlo samples of one design. The first axis of every result is the sample.

    A sample whose simulation fails gives NaN, or raises `SimulatorError` if it is the only one.
    """

    def __len__(self) -> int: ...

    def with_settings(self, settings: TrimSettings, sample_indices: Integers) -> Self:
        """Return the samples at `sample_indices`, each with its entry of the trim `settings`."""

    def measure_response(self, grid: FrequencyGrid) -> Complexes:
        """Return the small-signal gains, indexed [sample, frequency, output, input]."""

    def measure_offsets(self) -> Floats:
        """Return the quiescent voltages (V, relative to vref), indexed [sample, output]."""

    def simulate_transient(self, signal: Signal, high_accuracy: bool = True) -> Floats:
        """Return the response (V) to `signal`, indexed [sample, time, output].

        Without `high_accuracy` the simulation is faster, and has errors near -60 dB.
        """

    def measure_idle_current(self, instance: Instance, bias: float) -> Floats:
        """Return the output current (A) of `instance`, isolated, at `bias` (A) and zero signal."""


@dataclass(frozen=True, eq=False)
class BehaviouralSampleBatch:
    """A `SampleBatch` on the behavioural model, with `threshold_offsets` (V) [sample, device]."""

    sensitivities: CellSensitivities
    threshold_offsets: Floats
    settings: TrimSettings = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.threshold_offsets)

    def with_settings(self, settings: TrimSettings, sample_indices: Integers) -> Self:
        threshold_offsets = self.threshold_offsets[sample_indices]
        return replace(self, threshold_offsets=threshold_offsets, settings=settings)

    @cached_property
    def _solver(self) -> BehaviouralBatch:
        nominal = self.sensitivities.sampler.design.testbenches.behavioural
        library = self.sensitivities.build_library(self.threshold_offsets, self.settings)
        return BehaviouralBatch(nominal, library)

    def build_testbenches(self) -> TestbenchFactory:
        """Return the testbenches of the first sample, for circuits that cannot run as a batch."""
        settings = {name: values[0] for name, values in self.settings.items()}
        library = self.sensitivities.build_library(self.threshold_offsets[0], settings)
        return replace(self.sensitivities.sampler.design.testbenches, library=library)

    def measure_response(self, grid: FrequencyGrid) -> Complexes:
        return self._solver.compute_response(grid.frequencies)

    def measure_offsets(self) -> Floats:
        return self._solver.compute_offsets()

    def simulate_transient(self, signal: Signal, high_accuracy: bool = True) -> Floats:
        tolerance = _TIGHT_TOLERANCE if high_accuracy else _RELAXED_TOLERANCE
        return self._solver.run_transient(signal, tolerance)

    def measure_idle_current(self, instance: Instance, bias: float) -> Floats:
        library, circuit = self._solver.library, self._solver.nominal.circuit
        cell = circuit.get_cell(instance)
        parameters = library.get_parameters(circuit, instance, bias)
        idle_voltages = _get_idle_voltages(self.sensitivities.sampler.design.circuit, instance)
        pin_voltages = {pin: np.array(voltage) for pin, voltage in idle_voltages.items()}
        currents = build_currents(cell, bias, parameters, library)
        return compute_pin_current(currents, cell.output_pin, pin_voltages)


@dataclass(frozen=True, eq=False)
class TransistorLevelSample:
    """A `SampleBatch` of one sample, simulated at transistor level.

    Attributes
    ----------
    sampler : MismatchSampler
        Sampler of the design.
    pool : SimulationPool
        Pool that runs ngspice.
    corner : Corner
        Operating conditions.
    threshold_offsets : ndarray or None
        Offset (V) of each device, or None for no mismatch.
    settings : TrimSettings
        Trim settings, each an array of length one.
    base_testbenches : TestbenchFactory or None
        Testbenches to use instead of the design's.
    """

    sampler: MismatchSampler
    pool: SimulationPool
    corner: Corner
    threshold_offsets: Floats | None = None
    settings: TrimSettings = field(default_factory=dict)
    base_testbenches: TestbenchFactory | None = None
    _ac_cache: dict[LogSweep, list[AcResult]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return 1

    def with_settings(self, settings: TrimSettings, sample_indices: Integers) -> Self:
        return replace(self, settings=settings)

    @cached_property
    def testbenches(self) -> TestbenchFactory:
        """Testbenches whose transistor netlist has this corner, mismatch and trim settings."""
        settings = {name: float(values[0]) for name, values in self.settings.items()}
        base = self.base_testbenches or self.sampler.design.testbenches
        return build_sample_testbenches(
            base, self.sampler.variation, self.corner, self.threshold_offsets, settings
        )

    @cached_property
    def testbench(self) -> SpiceTestbench:
        """The transistor-level testbench, which runs its decks in `pool`."""
        testbench = self.testbenches.create_spice_testbench("transistor")
        return replace(testbench, run_deck=self.pool.run_deck)

    def run_ac_analyses(self, sweep: LogSweep) -> list[AcResult]:
        """Return one AC analysis for each input. Results are cached by `sweep`."""
        if sweep not in self._ac_cache:
            input_indices = range(len(self.testbenches.circuit.input_channels))
            self._ac_cache[sweep] = [
                self.testbench.measure_ac(sweep, input_index) for input_index in input_indices
            ]
        return self._ac_cache[sweep]

    @property
    def operating_point(self) -> AcResult:
        """An AC result, for its quiescent voltages and power. Any cached one is reused."""
        sweep = next(iter(self._ac_cache), LogSweep(1, 1))
        return self.run_ac_analyses(sweep)[0]

    def measure_response(self, grid: FrequencyGrid) -> Complexes:
        gains = np.stack([result.gains for result in self.run_ac_analyses(grid.sweep)], axis=-1)
        return np.apply_along_axis(grid.interpolate_gains, 0, gains)[None]

    def measure_offsets(self) -> Floats:
        return self.operating_point.offsets[None]

    def simulate_transient(self, signal: Signal, high_accuracy: bool = True) -> Floats:
        # A transient's initial operating point can latch where that of `.op` does not.
        testbench = replace(self.testbench, initial_voltages=self.operating_point.voltages)
        if high_accuracy:
            return testbench.run_transient(signal).values[None]
        return testbench.run_transient(signal, steps_per_sample=1, align_steps=False).values[None]

    def measure_idle_current(self, instance: Instance, bias: float) -> Floats:
        assert self.threshold_offsets is not None
        idle_voltages = _get_idle_voltages(self.sampler.design.circuit, instance)
        pin_voltages = {pin: np.full(2, voltage) for pin, voltage in idle_voltages.items()}
        testbench = SensitivityTestbench(self.sampler, self.pool, instance, bias, pin_voltages)
        return testbench.measure_currents(self.threshold_offsets)[:1]


def _get_idle_voltages(circuit: Circuit, instance: Instance) -> dict[str, float]:
    """Return the pin voltages of `instance` with zero signal and its weight's preset value."""
    weight_pins, preset_voltages = circuit.get_cell(instance).weight_pins, circuit.preset_voltages
    return {
        pin: preset_voltages.get(node, 0.0) if pin in weight_pins else 0.0
        for pin, node in instance.pins.items()
    }
