"""Sensitivity of each cell's model parameters to the threshold voltages of its transistors.

The sensitivities are measured in ngspice, and give the behavioural model its mismatch.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import ceil, log
from typing import Any

import numpy as np

from analogbss.circuit import CellModelLibrary, Circuit, Instance
from analogbss.circuit.cell_equations import (
    build_currents,
    compute_pin_current,
    get_mismatch_parameters,
)
from analogbss.circuit.cell_model import Parameters
from analogbss.common.numerics import Floats
from analogbss.simulation.ngspice.job_pool import SimulationPool
from analogbss.verification.cell_testbench import SensitivityTestbench
from analogbss.verification.mismatch import MismatchSampler

# Values that replace a circuit's nominal ones, with one entry for each sample. A key names a bias
# line (A), a weight node (V), or an offset-cancelling current (A; see
# `format_offset_current_name`).
type TrimSettings = Mapping[str, Floats]

# Maximum ratio between adjacent bias currents at which a cell is measured.
_MAX_BIAS_RATIO = 5.0
# A cell whose bias currents span less than this ratio is measured at one bias.
_SINGLE_BIAS_RATIO = 1.5
# Input voltages of the fit, in units of the cell's signal range and weight range.
_SIGNAL_POINTS = np.array([0, 0.15, 0.4, 0.9, -0.9, -0.4, -0.15])
_WEIGHT_POINTS = np.array([0, 0.5, 1.1, -1.1, -0.5])
# Circuits operate on small signals, so the fit weights a point by 1 / (this + |signal|).
_FIT_WEIGHT_OFFSET = 0.1
_FINITE_DIFFERENCE_STEP = 1e-7


@dataclass(frozen=True)
class CellSensitivities:
    """First-order sensitivities of every cell type in a design.

    Attributes
    ----------
    sampler : MismatchSampler
        Sampler of the design whose cells were measured.
    tables : dict
        For each cell name, the bias currents (A) at which it was measured, and the change of each
        of its mismatch parameters per volt on each gate, indexed [bias, parameter, transistor].
    """

    sampler: MismatchSampler
    tables: dict[str, tuple[Floats, Floats]]

    @classmethod
    def from_simulation(cls, sampler: MismatchSampler, pool: SimulationPool) -> CellSensitivities:
        """Measure one instance of each cell type, over the bias currents that the design uses."""
        circuit = sampler.design.circuit
        biases_by_cell: dict[str, list[float]] = {}
        for instance in circuit.instances:
            biases_by_cell.setdefault(instance.cell, []).extend(circuit.get_bias_currents(instance))
        bias_grids = {
            cell_name: _build_bias_grid(min(biases), max(biases))
            for cell_name, biases in biases_by_cell.items()
        }
        instance_by_cell = {instance.cell: instance for instance in circuit.instances}

        def fit_job(job: tuple[str, float]) -> Floats:
            cell_name, bias = job
            return _fit_sensitivities(sampler, pool, instance_by_cell[cell_name], bias)

        jobs = [(name, bias) for name, grid in bias_grids.items() for bias in grid.tolist()]
        # The largest cells go first, so that no core is left idle at the end.
        jobs.sort(key=lambda job: -len(circuit.cells[job[0]].pins))
        results = pool.map_jobs("Measuring each cell's sensitivities", fit_job, jobs)
        results_by_job = dict(zip(jobs, results, strict=True))
        tables = {
            cell_name: (grid, np.array([results_by_job[cell_name, bias] for bias in grid]))
            for cell_name, grid in bias_grids.items()
        }
        return cls(sampler, tables)

    def interpolate_table(self, cell_name: str, bias: float) -> Floats:
        """Return the sensitivities [parameter, transistor] at `bias` (A), linear in log(bias)."""
        grid, table = self.tables[cell_name]
        indices = np.arange(len(grid))
        fractional_index = np.interp(log(bias), np.log(grid), indices)
        return np.tensordot(np.maximum(1 - np.abs(indices - fractional_index), 0), table, 1)

    def build_library(self, threshold_offsets: Floats, settings: TrimSettings) -> CellModelLibrary:
        """Return the design's cell models with mismatch and the trim `settings` applied.

        `threshold_offsets` (V) is indexed [device] for one sample, or [sample, device].
        """
        nominal = self.sampler.design.library
        return MismatchedCellLibrary(
            nominal.vdd,
            nominal.vref,
            nominal.temperature,
            nominal.models,
            self,
            threshold_offsets,
            settings,
        )


@dataclass(frozen=True)
class MismatchedCellLibrary(CellModelLibrary):
    """Cell models whose parameters include mismatch and trimming.

    For a batch of samples, each affected parameter is an array with one entry for each sample.
    """

    sensitivities: CellSensitivities
    threshold_offsets: Floats = field(compare=False)
    settings: TrimSettings = field(compare=False)

    def get_parameters(self, circuit: Circuit, instance: Instance, bias: float = 0.0) -> Parameters:
        parameters: dict[str, Any] = super().get_parameters(circuit, instance, bias)
        bias = bias or circuit.biases[instance.bias]
        device_indices = self.sensitivities.sampler.get_device_indices(instance.bias, instance.name)
        table = self.sensitivities.interpolate_table(instance.cell, bias)
        changes = table @ self.threshold_offsets[..., device_indices].T
        names = get_mismatch_parameters(circuit.get_cell(instance))
        for name, change in zip(names, changes, strict=True):
            parameters[name] = parameters.get(name, 0.0) + change
        self._apply_settings(parameters, circuit, instance, bias)
        return parameters

    def get_voltage_limits(self, circuit: Circuit) -> dict[str, tuple[float, float]]:
        """Return the nominal limits, which are the same for every sample."""
        return self.sensitivities.sampler.design.library.get_voltage_limits(circuit)

    def _apply_settings(
        self, parameters: dict[str, Any], circuit: Circuit, instance: Instance, bias: float
    ) -> None:
        """Update `parameters` in place with the effect of the trim settings on `instance`."""
        settings = self.settings
        if instance.bias in settings:
            # A bias change acts as a gain error, with the local exponent of gm against current.
            model = self.models[instance.cell]
            exponents = np.gradient(np.log(model.transconductances), np.log(model.currents))
            exponent = np.interp(log(bias), np.log(model.currents), exponents)
            parameters["log_gain_error"] += exponent * np.log(settings[instance.bias] / bias)
        for pin, sign in zip(circuit.get_cell(instance).weight_pins, (1, -1), strict=False):
            if (node := instance.pins[pin]) in settings:
                parameters["weight_offset"] -= sign * (settings[node] - circuit.voltages[node])
        if (current_name := format_offset_current_name(circuit, instance, bias)) in settings:
            # The cells that drive the node each carry an equal part of the current.
            driver_count = sum(other.output == instance.output for other in circuit.instances)
            full_scale = driver_count * bias * np.exp(parameters["log_gain_error"])
            parameters["leak"] += settings[current_name] / full_scale


def format_offset_current_name(circuit: Circuit, instance: Instance, bias: float) -> str:
    """Return the `TrimSettings` key of the offset-cancelling current into an instance's output.

    An instance on a switched bias line has a separate current for each `bias` (A).
    """
    name = f"null_{instance.output}"
    if instance.bias in circuit.schedule.switched_bias_lines:
        return f"{name}_at_{bias:.4g}"
    return name


def _build_bias_grid(min_bias: float, max_bias: float) -> Floats:
    """Return logarithmically spaced bias currents (A) that cover the given range."""
    if max_bias < _SINGLE_BIAS_RATIO * min_bias:
        return np.array([(min_bias * max_bias) ** 0.5])
    return np.geomspace(min_bias, max_bias, ceil(log(max_bias / min_bias, _MAX_BIAS_RATIO)) + 1)


def _fit_sensitivities(
    sampler: MismatchSampler, pool: SimulationPool, instance: Instance, bias: float
) -> Floats:
    """Return the sensitivities [parameter, transistor] of `instance` at `bias` (A).

    They are the parameter changes that best reproduce, in weighted least squares, the change in
    output current that ngspice gives when each gate is perturbed.
    """
    library, circuit = sampler.design.library, sampler.design.circuit
    cell = circuit.get_cell(instance)
    parameter_names = get_mismatch_parameters(cell)
    parameters = dict.fromkeys(parameter_names, 0.0)
    parameters |= library.get_parameters(circuit, instance, bias)

    weight_points = _WEIGHT_POINTS if cell.has_weight else _WEIGHT_POINTS[:1]
    signals, weights = (grid.ravel() for grid in np.meshgrid(_SIGNAL_POINTS, weight_points))
    pin_voltages = dict.fromkeys(cell.pins, 0 * signals)
    pin_voltages[cell.signal_pins[0]] = signals * parameters["range"]
    if cell.has_weight:
        plus_pin, minus_pin = cell.weight_pins
        pin_voltages[plus_pin] = weights * parameters["weight_range"] / 2
        pin_voltages[minus_pin] = -pin_voltages[plus_pin]

    def compute_output_current(overrides: Parameters) -> Floats:
        currents = build_currents(cell, bias, parameters | overrides, library)
        return compute_pin_current(currents, cell.output_pin, pin_voltages)

    step, nominal_current = _FINITE_DIFFERENCE_STEP, compute_output_current({})
    jacobian = np.column_stack(
        [
            (compute_output_current({name: parameters[name] + step}) - nominal_current) / step
            for name in parameter_names
        ]
    )
    testbench = SensitivityTestbench(sampler, pool, instance, bias, pin_voltages)
    measured = testbench.measure_sensitivities()
    fit_weights = 1 / (_FIT_WEIGHT_OFFSET + np.abs(signals))[:, None]
    return np.asarray(np.linalg.lstsq(jacobian * fit_weights, measured * fit_weights)[0])
