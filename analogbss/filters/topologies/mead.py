"""The mead topology: Mead's second-order sections in series."""

from dataclasses import replace
from typing import override

import numpy as np

from analogbss.circuit.composites import build_converter, build_second_order_section
from analogbss.errors import UnreachableError
from analogbss.filters.specification.sections import FilterSection, split_into_sections
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies.base import Topology
from analogbss.filters.topologies.elements import (
    RELATIVE_TRIM_GAIN,
    build_output_sum,
    chain_sections,
    extract_branches,
)
from analogbss.filters.topologies.flow_graph import OUTPUT_NODE, FlowElement, FlowGraph, FlowNode

# Mead showed that a saturated section oscillates once its feedback ratio exceeds 0.809 (Q = 2.62).
_MAX_QUALITY_FACTOR = 2.6


class MeadTopology(Topology):
    """Unity-gain follower sections in series. It realises all-pole targets of low Q."""

    name = "mead"

    @override
    def build_flow_graph(self, target: FilterTarget, *, use_couplings: bool = False) -> FlowGraph:
        self._validate_target(target)
        dc_gain = float(target.compute_response(np.zeros(1))[0].real)
        elements: list[FlowElement] = []
        last_node = OUTPUT_NODE
        if abs(dc_gain - 1) >= 1e-3:
            last_node = "unity"
            elements += build_output_sum({last_node: dc_gain})
        sections = sorted(split_into_sections(target), key=lambda section: section.quality_factor)
        for name, section, input_node, output_node in chain_sections(sections, last_node):
            elements += _build_section(name, section, input_node, output_node)
        return FlowGraph.from_elements(elements)

    def _validate_target(self, target: FilterTarget) -> None:
        if target.zeros:
            raise UnreachableError(
                f"topology={self.name} is infeasible: Mead's sections have no zeros, and the "
                f"target has {len(target.zeros)}. They realise Butterworth, Bessel and Chebyshev I "
                f"low-pass filters. The target is feasible with --topology {self.fallback}"
            )
        if round(target.quality_factor, 6) > _MAX_QUALITY_FACTOR:
            raise UnreachableError(
                f"topology={self.name} is infeasible: the target has a pole of Q "
                f"{target.quality_factor:.3g}, and large signals make Mead's section oscillate "
                f"above {_MAX_QUALITY_FACTOR}. It is feasible with a lower order or ripple, or "
                f"with --topology {self.fallback}"
            )


def _build_section(
    name: str, section: FilterSection, input_node: str, output_node: str
) -> list[FlowElement]:
    """Build a follower for one real pole, or Mead's section for two poles."""
    w = section.natural_frequency
    if len(section.poles) == 1:
        circuit = build_converter(f"{name}_a1", output_node, w, input_node)
    else:
        feedback_gain = w * max(2 - 1 / section.quality_factor, 1e-9)
        gains = (w, w, feedback_gain)
        circuit = build_second_order_section(name, input_node, output_node, gains, 1.0)
    branches = extract_branches(circuit)
    # The third amplifier only raises Q above 0.5, so like a zero branch it may be very small.
    branches[2:] = [
        replace(branch, role="zero", trim_gain=RELATIVE_TRIM_GAIN * w) for branch in branches[2:]
    ]
    states = [node for node in circuit.free_nodes if node != input_node]
    return [*(FlowNode(state, w, section.quality_factor) for state in states), *branches]
