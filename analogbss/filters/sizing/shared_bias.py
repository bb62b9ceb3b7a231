"""A filter whose amplifiers share one bias line, and the fit of its capacitors to the target.

Each cell then has a fixed transconductance, so the capacitors alone set the poles. The
branches that drive a node must have equal ratios of `gain` to `copy_count`. Coupling branches are
trims: each becomes a capacitor only if the fit needs it.
"""

from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.optimize import lsq_linear

from analogbss.circuit import GROUND, VREF, Capacitor, CellModelLibrary, Circuit
from analogbss.circuit.composites import create_instance
from analogbss.common.numerics import Complexes, Floats
from analogbss.filters.specification.constraints import STOP_BAND_LIMIT_DB, FilterConstraints
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies import INPUT_NODE, OUTPUT_NODE, FlowGraph
from analogbss.simulation.behavioural import BehaviouralTestbench

BIAS_LINE = "b_shared"
_MAX_ITERATIONS = 10
# The fit stops when no capacitor changes by more than this fraction.
_MIN_STEP = 2e-4
_MAX_STEP = 0.3
# Above this fraction of the tolerance, the fit is repeated from nonzero couplings.
_RESTART_ERROR_FRACTION = 0.3
# Below the limit at transistor level, to allow for the model's error.
_MAX_STOP_BAND_EXCEEDANCE_DB = STOP_BAND_LIMIT_DB / 2
# Above this relative error, a graph with couplings is fitted to the target's phase too.
_MAX_FINE_ERROR = 0.2
# A coupling below this fraction of its node's capacitance is omitted.
_MIN_COUPLING = 1e-9
# Keeps the capacitors to which the response is insensitive near their ideal values.
_REGULARIZATION_WEIGHT = 2e-3


@dataclass(frozen=True, eq=False)
class SharedBiasFilter:
    """A sized circuit.

    `cells` has the cell that drives each of the graph's nodes.
    `capacitances` (F) has the capacitor on each of the graph's nodes, followed by that of each of
    its couplings. A coupling of 0 is omitted from the circuit.
    """

    graph: FlowGraph
    cells: tuple[str, ...]
    bias: float
    capacitances: Floats

    def build_circuit(self) -> Circuit:
        terminals = _get_capacitor_terminals(self.graph)
        capacitors = tuple(
            Capacitor(name, node, float(f"{value:.5g}"), other_node)
            for (name, node, other_node), value in zip(terminals, self.capacitances, strict=True)
            if value
        )
        cells = {node.name: cell for node, cell in zip(self.graph.nodes, self.cells, strict=True)}
        ports = Circuit(inputs=(INPUT_NODE,), outputs=(OUTPUT_NODE,), capacitors=capacitors)
        return ports.join_circuits(
            create_instance(
                cells[branch.output],
                f"{branch.name}{number}" if branch.copy_count > 1 else branch.name,
                (branch.plus, branch.minus, branch.output),
                self.bias,
                BIAS_LINE,
            )
            for branch in self.graph.amplifiers
            for number in range(1, branch.copy_count + 1)
        )


def get_node_rates(graph: FlowGraph) -> Floats:
    """Return one amplifier's transconductance over the total capacitance of each node, in rad/s."""
    branches = (graph.get_driving_branches(node.name)[0] for node in graph.nodes)
    return np.array([branch.gain / branch.copy_count for branch in branches])


def _get_capacitor_terminals(graph: FlowGraph) -> list[tuple[str, str, str]]:
    """Return `(name, node, other_node)` for each element of `SharedBiasFilter.capacitances`."""
    # If amplifiers sense the reference, the states must follow it during power-up.
    senses_reference = any(VREF in (branch.plus, branch.minus) for branch in graph.amplifiers)
    return [
        *((node.name, node.name, VREF if senses_reference else GROUND) for node in graph.nodes),
        *((branch.name, branch.output, branch.plus) for branch in graph.couplings),
    ]


@dataclass(frozen=True)
class CapacitorTuner:
    """Fits the capacitors of a `SharedBiasFilter` to the magnitude of `target`."""

    target: FilterTarget
    library: CellModelLibrary
    constraints: FilterConstraints

    def build_testbench(self, sized: SharedBiasFilter) -> BehaviouralTestbench:
        return BehaviouralTestbench(sized.build_circuit(), self.library, self.constraints.load)

    def compute_ideal_capacitances(
        self, graph: FlowGraph, cells: tuple[str, ...], bias: float
    ) -> Floats:
        """Return the total capacitance (F) that each node needs at `bias` (A)."""
        transconductances = [self.library.models[cell].get_transconductance(bias) for cell in cells]
        return np.asarray(transconductances / get_node_rates(graph))

    def get_loads(self, graph: FlowGraph) -> Floats:
        """Return the external capacitance (F) on each node."""
        is_output = np.array([node.name == OUTPUT_NODE for node in graph.nodes])
        return np.where(is_output, self.constraints.load, 0.0)

    def size_capacitors(
        self, graph: FlowGraph, cells: tuple[str, ...], bias: float
    ) -> SharedBiasFilter:
        ideal_capacitances = self.compute_ideal_capacitances(graph, cells, bias)
        capacitances = np.pad(ideal_capacitances - self.get_loads(graph), (0, len(graph.couplings)))
        sized = self.refine_sizing(SharedBiasFilter(graph, cells, bias, capacitances))
        if not graph.couplings:
            return sized
        rank = self._rank_sizing(sized)
        if rank[1] <= _RESTART_ERROR_FRACTION * self.constraints.tolerance:
            return sized
        # A coupling's current can be in quadrature with the signal. Zero is then a local optimum.
        node_names = [node.name for node in graph.nodes]
        couplings = [
            branch.trim_gain * ideal_capacitances[node_names.index(branch.output)]
            for branch in graph.couplings
        ]
        capacitances = np.maximum(sized.capacitances, np.pad(couplings, (len(node_names), 0)))
        alternative = self.refine_sizing(replace(sized, capacitances=capacitances))
        return alternative if self._rank_sizing(alternative) < rank else sized

    def _rank_sizing(self, sized: SharedBiasFilter) -> tuple[bool, float]:
        """Return whether the stop band is too high, and the response error in dB."""
        target, frequencies = self.target, self.target.fit_frequencies
        gains = self.build_testbench(sized).compute_gain(frequencies)
        return (
            target.compute_stopband_exceedance(frequencies, gains) > _MAX_STOP_BAND_EXCEEDANCE_DB,
            target.compute_response_error(frequencies, gains),
        )

    def refine_sizing(
        self, sized: SharedBiasFilter, model_error: Complexes | float = 0.0
    ) -> SharedBiasFilter:
        """Return the best iterate of a reweighted Gauss-Newton fit of the in-band gain in dB.

        `model_error` is the transistor-level gain minus the model's, at the fit frequencies.
        """
        target, graph = self.target, sized.graph
        in_band = target.compute_in_band_mask(target.fit_frequencies)
        frequencies = target.fit_frequencies[in_band]
        expected = target.compute_response(frequencies)
        gain_errors = np.broadcast_to(model_error, in_band.shape)[in_band]
        terminals, node_names = _get_capacitor_terminals(graph), [node.name for node in graph.nodes]
        scales = self.compute_ideal_capacitances(graph, sized.cells, sized.bias)
        scales = scales[[node_names.index(node) for _, node, _ in terminals]]
        is_coupling = np.arange(len(terminals)) >= len(node_names)
        initial_capacitances, weights = sized.capacitances, np.ones(len(frequencies))
        regularization = _REGULARIZATION_WEIGHT * np.sqrt(len(frequencies))
        best_sizing, best_error = sized, np.inf
        for _ in range(_MAX_ITERATIONS):
            voltages, transimpedances = self.build_testbench(sized).compute_transfers(
                frequencies, OUTPUT_NODE
            )
            gains = voltages[OUTPUT_NODE] + gain_errors
            residuals = np.log(np.abs(gains / expected))
            if (error := np.abs(residuals).max()) < best_error:
                best_sizing, best_error = sized, error
            # A capacitance dC with the voltage V across it conducts the current s dC V.
            derivatives = [
                (-2j * np.pi * frequencies)
                * (voltages[node] - voltages.get(other_node, 0))
                * (transimpedances[node] - transimpedances.get(other_node, 0))
                for _, node, other_node in terminals
            ]
            sensitivities = np.column_stack(derivatives) * scales / gains[:, None]
            jacobian, is_coarse = sensitivities.real, is_coupling.any() and error > _MAX_FINE_ERROR
            if is_coarse:
                # The inverse of the gain is nearly linear in the capacitances, even if a resonance
                # is several bandwidths away from its target, or is unstable.
                ratios = expected / gains
                matrix = _stack_parts(ratios[:, None] * sensitivities)
                right_side = _stack_parts(ratios - 1)
            else:
                matrix, right_side = jacobian * weights[:, None], -residuals * weights
            displacement = (sized.capacitances - initial_capacitances) / scales
            step = _solve_step(
                np.vstack([matrix, regularization * np.eye(len(scales))]),
                np.concatenate([right_side, -regularization * displacement]),
                sized.capacitances / scales,
                np.where(is_coupling, self.constraints.min_capacitor / scales, 0.0),
            )
            if np.abs(step).max() < _MIN_STEP:
                break
            if not is_coarse:
                # More weight on the largest remaining errors moves the fit towards minimax.
                remaining = np.abs(residuals + jacobian @ step)
                weights *= np.sqrt(remaining / remaining.mean() + 0.1)
                weights /= np.sqrt(np.mean(weights**2))
            capacitances = sized.capacitances + step * scales
            # Rounding errors must not leave a coupling just above 0 or just below the minimum.
            couplings = np.maximum(capacitances, self.constraints.min_capacitor)
            couplings *= capacitances > _MIN_COUPLING * scales
            capacitances = np.where(is_coupling, couplings, np.maximum(capacitances, 1e-3 * scales))
            sized = replace(sized, capacitances=capacitances)
        return best_sizing


def _stack_parts(values: Complexes) -> Floats:
    """Return the real parts of `values`, followed by their imaginary parts."""
    return np.concatenate([values.real, values.imag])


def _solve_step(matrix: Floats, right_side: Floats, values: Floats, minima: Floats) -> Floats:
    """Return the least-squares step after which each of `values` is 0 or at least its minimum."""
    lower, upper = -np.minimum(values, _MAX_STEP), np.full(len(values), _MAX_STEP)
    while True:
        step = lsq_linear(matrix, right_side, (lower, upper), "bvls").x
        new_values = values + step
        is_too_small = (new_values > _MIN_COUPLING) & (new_values < minima - _MIN_COUPLING)
        if not is_too_small.any():
            return np.asarray(step)
        index = is_too_small.argmax()
        # The solver needs each upper bound to exceed the lower one.
        lower[index] = minima[index] * (new_values[index] > minima[index] / 2) - values[index]
        upper[index] = lower[index] + _MIN_COUPLING / 2
