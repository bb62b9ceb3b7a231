"""The variables of a separator's optimiser: the admittance level of each node.

Scaling the capacitor and every transconductance on one node together leaves the ideal response as
it is. The node's power rises in proportion, and its thermal noise power and its lag fall.
"""

from dataclasses import dataclass, replace
from math import tau
from typing import Self

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.separator.planner import (
    InitialSeparatorSizing,
    SummingStageBiases,
    get_capacitance_ranges,
    get_usable_transconductances,
)
from analogbss.separator.problem import SeparatorProblem
from analogbss.separator.topology import sum_pin_capacitances
from analogbss.separator.weights import get_state_nodes

# Phase lag (rad) of a summing node or a buffer at the upper band edge. It costs 0.17 dB of gain.
_MAX_PHASE_LAG = 0.2
# A state's capacitance is at least this multiple of that of the cells' pins, which is nonlinear.
_MIN_PIN_CAPACITANCE_RATIO = 2.0


@dataclass(frozen=True, eq=False)
class NodeScaling:
    """Converts between a sizing and the vector of its nodes' values.

    Attributes
    ----------
    initial_sizing : InitialSeparatorSizing
        The sizing that the planner chose.
    full_scales : ndarray
        For each channel, the multipliers' transconductance over the converter's.
    nodes : list of str
        The summing nodes, then the buffered outputs, then the states.
    initial_values, min_values, max_values : ndarray
        For each of `nodes`, the transconductance (S) of its converter or buffer, or the
        capacitance (F) of a state.
    """

    initial_sizing: InitialSeparatorSizing
    full_scales: Floats
    nodes: list[str]
    initial_values: Floats
    min_values: Floats
    max_values: Floats

    @classmethod
    def from_sizing(cls, problem: SeparatorProblem, sizing: InitialSeparatorSizing) -> Self:
        """Return the variables of `sizing`, with the ranges in which its cells are usable."""
        cells, w = sizing.cells, tau * problem.band[1]
        circuit = problem.build_circuit(problem.ideal_ladders, sizing)
        pin_capacitances = sum_pin_capacitances(circuit, problem.library)
        min_gm, max_gm = get_usable_transconductances(cells.amplifier)
        min_weight_gm, max_weight_gm = get_usable_transconductances(cells.multiplier)

        def get_min_gm(node: str) -> float:
            capacitance = pin_capacitances[node] + problem.load * (node in circuit.outputs)
            return max(min_gm, w * (capacitance + cells.delay_capacitance) / _MAX_PHASE_LAG)

        # Each entry is the initial, the minimum and the maximum value of a node.
        values: dict[str, tuple[float, float, float]] = {}
        full_scales = []
        for channel, biases in enumerate(sizing.summers, 1):
            node = sizing.get_sum_node(channel)
            gm = cells.amplifier.get_transconductance(biases.converter)
            full_scale = cells.multiplier.get_transconductance(biases.multiplier) / gm
            full_scales.append(full_scale)
            values[node] = (
                gm,
                max(get_min_gm(node), min_weight_gm / full_scale),
                min(max_gm, max_weight_gm / full_scale),
            )
        if sizing.has_buffers:
            for node, biases in zip(circuit.outputs, sizing.summers, strict=True):
                gm = cells.amplifier.get_transconductance(biases.buffer)
                values[node] = gm, get_min_gm(node), max_gm
        for path, ladder, capacitances in zip(
            problem.network.paths, problem.ideal_ladders, sizing.state_capacitances, strict=True
        ):
            if not path.order:
                continue
            ranges = get_capacitance_ranges(path, ladder, cells)
            for node, capacitance, minimum, maximum in zip(
                get_state_nodes(path), capacitances, *ranges, strict=True
            ):
                minimum = max(minimum, _MIN_PIN_CAPACITANCE_RATIO * pin_capacitances[node])
                values[node] = capacitance, minimum, maximum
        initial_values, min_values, max_values = np.array(list(values.values())).T
        min_values = np.minimum(min_values, max_values)
        initial_values = initial_values.clip(min_values, max_values)
        return cls(
            sizing, np.array(full_scales), list(values), initial_values, min_values, max_values
        )

    @property
    def first_state_index(self) -> int:
        return len(self.full_scales) * (1 + self.initial_sizing.has_buffers)

    def build_sizing(self, values: Floats) -> InitialSeparatorSizing:
        """Return the sizing in which `nodes` have `values`."""
        sizing, channel_count = self.initial_sizing, len(self.full_scales)
        amplifier, multiplier = sizing.cells.amplifier, sizing.cells.multiplier
        output_gms = values[self.first_state_index - channel_count : self.first_state_index]
        summers = [
            SummingStageBiases(
                converter=amplifier.get_bias_for_transconductance(gm),
                multiplier=multiplier.get_bias_for_transconductance(gm * full_scale),
                buffer=amplifier.get_bias_for_transconductance(output_gm),
            )
            for gm, full_scale, output_gm in zip(values, self.full_scales, output_gms, strict=False)
        ]
        ends = np.cumsum([len(capacitances) for capacitances in sizing.state_capacitances])
        state_capacitances = np.split(values[self.first_state_index :], ends)[:-1]
        return replace(sizing, summers=summers, state_capacitances=state_capacitances)
