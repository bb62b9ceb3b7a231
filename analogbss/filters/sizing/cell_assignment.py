"""Chooses a cell for each node, from the swing at the inputs of the amplifiers that drive it.

A wider linear range costs current at the same transconductance and noise, so each node gets the
narrowest cell that its swing allows.
"""

import numpy as np

from analogbss.circuit import VREF, CellModelLibrary, get_default_cells
from analogbss.circuit.cell_equations import build_currents, compute_pin_current
from analogbss.common.defaults import AMPLITUDE
from analogbss.common.units import parse_quantity
from analogbss.filters.sizing.input_range import get_rated_frequencies
from analogbss.filters.sizing.rating import FilterProblem
from analogbss.filters.topologies import FlowGraph

# An amplifier's linear range ends where its current is this fraction below its tangent.
_MAX_COMPRESSION = 0.08
# Multiples of the linear range that are tried. Feedback hides an amplifier's distortion if its
# input is small beside the signal, so it may then be driven further.
_OVERDRIVE_FACTORS = (0.7, 1.0, 1.25, 1.7)


def propose_cell_assignments(
    problem: FilterProblem, graph: FlowGraph, library: CellModelLibrary
) -> list[tuple[str, ...]]:
    """Return alternatives, each with a cell of `library` for each node of `graph`."""
    if len(library.models) == 1:
        return [(*library.models,) * len(graph.nodes)]
    constraints = problem.constraints
    linear_ranges = {name: _compute_linear_range(library, name) for name in library.models}
    cell_names = sorted(linear_ranges, key=linear_ranges.__getitem__)
    widest = cell_names[-1]

    frequencies = get_rated_frequencies(problem.target, constraints.thd_frequency)
    gains = graph.compute_node_gains(frequencies) | {VREF: np.zeros(len(frequencies))}
    input_gains = [
        max(
            np.abs(gains[branch.plus] - gains[branch.minus]).max()
            for branch in graph.get_driving_branches(node.name)
        )
        for node in graph.nodes
    ]
    amplitude = constraints.amplitude or parse_quantity(AMPLITUDE, "V", "amplitude")
    amplitude /= constraints.half_count
    if problem.chooses_amplitude:
        model = library.models[widest]
        _, swing = model.get_voltage_range("p", model.at(model.valid_currents[0]))
        peak_gain = max(np.abs(gain).max() for gain in gains.values())
        amplitude = min(linear_ranges[widest] / max(input_gains), swing / peak_gain)

    def select_cell(voltage: float) -> str:
        return next((name for name in cell_names if voltage <= linear_ranges[name]), widest)

    assignments = [
        tuple(select_cell(amplitude * gain / factor) for gain in input_gains)
        for factor in _OVERDRIVE_FACTORS
    ]
    return list(dict.fromkeys(assignments))


def _compute_linear_range(library: CellModelLibrary, cell_name: str) -> float:
    """Return the differential input (V) at which the cell compresses by `_MAX_COMPRESSION`."""
    cell, model = get_default_cells()[cell_name], library.models[cell_name]
    bias = model.valid_currents[0]
    parameters = model.at(bias)
    inputs = np.linspace(0, 6 * parameters["range"], 121)
    voltages = dict(zip(cell.pins, (inputs / 2, -inputs / 2, 0 * inputs), strict=True))
    currents = build_currents(cell, bias, parameters, library)
    outputs = compute_pin_current(currents, cell.output_pin, voltages)
    slopes = (outputs[1:] - outputs[0]) / inputs[1:]
    return float(inputs[1:][slopes >= (1 - _MAX_COMPRESSION) * slopes[0]].max())
