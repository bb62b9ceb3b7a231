"""The sizing families of a topology with one bias line: one for each graph and choice of cells."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, override

import numpy as np

from analogbss.characterization import load_cell_models
from analogbss.common.numerics import Complexes, Floats
from analogbss.common.units import format_quantity
from analogbss.errors import InputError
from analogbss.filters.sizing.cell_assignment import propose_cell_assignments
from analogbss.filters.sizing.family import InsufficientScaleError, SizingError, SizingFamily
from analogbss.filters.sizing.node_sizing import PREFERRED_CAPACITANCE
from analogbss.filters.sizing.rating import FilterProblem
from analogbss.filters.sizing.relaxation import format_options, round_down, round_up
from analogbss.filters.sizing.shared_bias import CapacitorTuner, SharedBiasFilter
from analogbss.filters.topologies import FlowGraph, Topology

# The amplifiers' capacitance is nonlinear and depends on the corner, so each node has at least
# this many times the input capacitance of one amplifier.
_MIN_CAPACITANCE_RATIO = 8
# Allows for the change of the capacitors when they are tuned.
_TUNING_MARGIN = 1.1
_MAX_PARALLEL_COPIES = 8


@dataclass(frozen=True, eq=False)
class SharedBiasFamily(SizingFamily[SharedBiasFilter]):
    """`cells` drive the nodes of `graph`. The scale is the bias (A) times the parallel copies."""

    graph: FlowGraph
    cells: tuple[str, ...]

    @override
    def create_cheaper_variant(self, node_index: int) -> Self | None:
        cell_names = list(self.library.models)
        if not (rank := cell_names.index(self.cells[node_index])):
            return None
        cells = (*self.cells[:node_index], cell_names[rank - 1], *self.cells[node_index + 1 :])
        return replace(self, cells=cells)

    @override
    @cached_property
    def scale_range(self) -> tuple[float, float]:
        constraints, (min_bias, max_bias) = self.problem.constraints, self._bias_range
        pin_capacitances = np.array(
            [self.library.models[cell].at(min_bias)["c:p:p"] for cell in self.cells]
        )
        min_capacitances = _TUNING_MARGIN * np.maximum(
            _MIN_CAPACITANCE_RATIO * pin_capacitances,
            constraints.min_capacitor + self._tuner.get_loads(self.graph) + 3 * pin_capacitances,
        )
        low = max(min_bias, float((min_capacitances / self._capacitances_per_ampere).max()))
        high = _MAX_PARALLEL_COPIES * max_bias
        # Parallel copies bring their own capacitance, so they do not make a filter faster.
        if low > max_bias:
            frequency = round_down(max_bias / low * max(self.problem.target.edges))
            raise SizingError(
                f"the active constraint is the maximum bias, {format_quantity(max_bias, 'A')}: the "
                "poles are too fast for the load and the minimum capacitance. With this topology, "
                f"the highest edge can be at most {format_quantity(frequency, 'Hz')}"
            )
        largest = _TUNING_MARGIN * self._capacitances_per_ampere.max()
        return low, max(low, min(high, constraints.max_capacitor / float(largest)))

    @override
    @property
    def default_scale(self) -> float:
        scale = PREFERRED_CAPACITANCE / float(self._capacitances_per_ampere.mean())
        return min(scale, self._bias_range[1])

    @override
    def size_filter(self, scale: float) -> SharedBiasFilter:
        target, constraints = self.problem.target, self.problem.constraints
        name, alternative = self.topology.name, f"--topology {self.topology.fallback}"
        copy_count = math.ceil(scale / self._bias_range[1] - 1e-9)
        graph = self.graph.multiply_copies(copy_count)
        try:
            sized = self._tuner.size_capacitors(graph, self.cells, scale / copy_count)
            testbench = self._tuner.build_testbench(sized)
            gains = testbench.compute_gain(target.fit_frequencies)
        except InputError as error:
            raise SizingError(f"{error}. Use {alternative}") from None
        if testbench.compute_poles().real.max() >= 0:
            raise InsufficientScaleError(
                f"topology={name} is infeasible: the amplifiers' delay makes it oscillate. "
                f"Use {alternative}"
            )
        error_db = target.compute_response_error(target.fit_frequencies, gains)
        if error_db > constraints.tolerance:
            raise InsufficientScaleError(
                f"tolerance={constraints.tolerance:g} dB is infeasible with topology={name}: the "
                f"amplifiers' finite gain and delay leave an error of {error_db:.2g} dB. "
                f"Use --tolerance {round_up(1.1 * error_db):g}dB, or {alternative}"
            )
        capacitances = sized.capacitances[sized.capacitances > 0]
        if capacitances.min() < constraints.min_capacitor:
            minimum = format_quantity(constraints.min_capacitor, "F")
            raise InsufficientScaleError(f"min_capacitor={minimum} is infeasible after tuning")
        if (largest := float(capacitances.max())) > constraints.max_capacitor:
            raise SizingError(
                f"max_capacitor={format_quantity(constraints.max_capacitor, 'F')} is infeasible "
                f"with topology={name}. It is feasible with "
                + format_options({"max_capacitor": round_up(_TUNING_MARGIN * largest)})
            )
        return sized

    @override
    def refine_sizing(self, sized: SharedBiasFilter, model_error: Complexes) -> SharedBiasFilter:
        return self._tuner.refine_sizing(sized, model_error)

    @cached_property
    def _tuner(self) -> CapacitorTuner:
        return CapacitorTuner(self.problem.target, self.library, self.problem.constraints)

    @cached_property
    def _bias_range(self) -> tuple[float, float]:
        """The currents (A) at which every cell is valid."""
        lows, highs = zip(
            *(self.library.models[cell].valid_currents for cell in self.cells), strict=True
        )
        return max(lows), min(highs)

    @cached_property
    def _capacitances_per_ampere(self) -> Floats:
        """The total capacitance of each node, divided by the scale."""
        bias = math.sqrt(math.prod(self._bias_range))
        return self._tuner.compute_ideal_capacitances(self.graph, self.cells, bias) / bias


def create_shared_bias_families(
    problem: FilterProblem, topology: Topology
) -> list[SharedBiasFamily]:
    """Return the alternatives that `topology` offers. Only a noise limit justifies other cells."""
    constraints = problem.constraints
    if constraints.unit_capacitor or constraints.equal_capacitors:
        key = "unit_capacitor" if constraints.unit_capacitor else "equal_capacitors"
        raise SizingError(
            f"{key} is infeasible with topology={topology.name}, whose capacitor ratios set the "
            f"poles. Use --topology {topology.fallback}"
        )
    cell_names = [*(topology.narrower_cells if problem.optimizes_noise else ())]
    library = load_cell_models(problem.process, [*cell_names, topology.state_cell])
    return [
        SharedBiasFamily(problem, topology, library, graph, cells)
        for graph in topology.build_alternative_graphs(problem.target)
        for cells in propose_cell_assignments(problem, graph, library)
    ]
