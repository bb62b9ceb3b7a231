"""The two-OTA topology: low-pass biquads of two amplifiers each, all on one bias line."""

from collections.abc import Sequence
from itertools import permutations
from typing import override

from analogbss.filters.specification.sections import FilterSection, split_into_sections
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies.base import SharedBiasTopology
from analogbss.filters.topologies.elements import chain_sections, require_unity_lowpass
from analogbss.filters.topologies.flow_graph import FlowBranch, FlowElement, FlowGraph, FlowNode

# With more sections than this, only the orders of ascending and descending Q are tried.
_MAX_PERMUTED_SECTIONS = 3


class TwoOtaTopology(SharedBiasTopology):
    """Realises all-pole low-pass targets with a DC gain of 1, with one amplifier for each pole.

    Each amplifier senses only the difference between a node and its section's output. That
    difference vanishes at low frequencies, so mismatch cannot change the DC gain.
    """

    name = "two-ota"

    @override
    def build_flow_graph(self, target: FilterTarget, *, use_couplings: bool = False) -> FlowGraph:
        return self.build_alternative_graphs(target)[0]

    @override
    def build_alternative_graphs(self, target: FilterTarget) -> list[FlowGraph]:
        """A high Q at the input gives less noise, and a high Q at the output less distortion."""
        require_unity_lowpass(self, target)
        sections = sorted(split_into_sections(target), key=lambda section: section.quality_factor)
        if len(sections) <= _MAX_PERMUTED_SECTIONS:
            return [_build_graph(order) for order in permutations(sections)]
        return [_build_graph(sections), _build_graph(sections[::-1])]


def _build_graph(sections: Sequence[FilterSection]) -> FlowGraph:
    """Connect `sections` in series, each with a DC gain of 1.

    For the input u and the output y, a biquad is x' = w Q (u - y), y' = w (x - y) / Q.
    """
    elements: list[FlowElement] = []
    for name, section, input_node, output_node in chain_sections(sections):
        w, q = section.natural_frequency, section.quality_factor
        stages = [(f"{name}_a", input_node, output_node, w)]
        if len(section.poles) == 2:
            state = f"{name}_x"
            stages = [
                (f"{name}_a", input_node, state, w * q),
                (f"{name}_b", state, output_node, w / q),
            ]
        for branch_name, source, node, gain in stages:
            elements += [
                FlowNode(node, w, q),
                FlowBranch(branch_name, source, node, gain, "pole", minus=output_node),
            ]
    return FlowGraph.from_elements(elements)
