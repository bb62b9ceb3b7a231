"""The cascade topology: biquads and first-order sections in series."""

from collections.abc import Iterator
from typing import override

import numpy as np

from analogbss.circuit import VREF
from analogbss.filters.specification.bandstop_transform import find_highpass_prototype
from analogbss.filters.specification.sections import FilterSection, split_into_sections
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies.base import SectionListing, Topology
from analogbss.filters.topologies.elements import RELATIVE_TRIM_GAIN, chain_sections
from analogbss.filters.topologies.flow_graph import (
    INPUT_NODE,
    FlowBranch,
    FlowElement,
    FlowGraph,
    FlowNode,
)

# Above this direct gain, a section's first state swings too far to be left unscaled.
_MAX_UNSCALED_DIRECT_GAIN = 1.25
# Direct gains that a coupling capacitor realises. A larger one would load the previous section.
_MIN_COUPLING_GAIN, _MAX_COUPLING_GAIN = 8e-4, 0.25


class CascadeTopology(Topology):
    """Observer-form biquads and first-order sections in series. It realises any target."""

    name = "cascade"
    # Its loops dissipate energy at every amplitude.
    needs_recovery_check = False
    fallback: str | None = None

    @override
    def build_flow_graph(self, target: FilterTarget, *, use_couplings: bool = False) -> FlowGraph:
        listing = self.get_sections(target)
        resonator_frequency = listing.resonator_frequency
        use_couplings = use_couplings and not resonator_frequency
        elements: list[FlowElement] = []
        for name, section, input_node, output_node in chain_sections(listing.sections):
            elements += _build_section(name, section, input_node, output_node, use_couplings)
        if resonator_frequency:
            elements += _build_resonators(elements, resonator_frequency)
        graph = FlowGraph.from_elements(elements)

        # A converter's input state has a fixed gain to the section's output, so it is not scaled.
        converter_inputs = {branch.plus for branch in graph.branches if branch.role == "converter"}
        inner_states = [
            node.name
            for node in graph.nodes
            if "_x" in node.name and node.name not in converter_inputs
        ]
        peak_gain = max(1.0, target.peak_gain)
        return graph.equalize_peaks(inner_states, peak_gain, target.critical_frequencies)

    @override
    def get_sections(self, target: FilterTarget) -> SectionListing:
        prototype, centre_frequency = find_highpass_prototype(target)
        return SectionListing(split_into_sections(prototype), centre_frequency)


def _build_resonators(elements: list[FlowElement], frequency: float) -> list[FlowElement]:
    """Build the loops that make each state in `elements` resonate at `frequency` (rad/s)."""
    states = [node for node in elements if isinstance(node, FlowNode) and not node.is_sum]
    trim_gain = RELATIVE_TRIM_GAIN * frequency
    added: list[FlowElement] = []
    for state in states:
        partner = f"{state.name}_x"
        added += [
            FlowNode(partner, frequency**2 / state.natural_frequency, state.quality_factor),
            FlowBranch(f"{partner}_in", state.name, partner, frequency, "pole"),
            FlowBranch(f"{partner}_back", partner, state.name, -frequency, "pole"),
            # Lag reduces the resonator's damping, which would move every zero off the axis.
            FlowBranch(f"{partner}_loss", state.name, state.name, 0, "zero", trim_gain=trim_gain),
        ]
    # Lag raises the upper pass band relative to the lower one.
    first_partner = f"{states[0].name}_x"
    return [*added, FlowBranch("level", INPUT_NODE, first_partner, 0, "zero", trim_gain=trim_gain)]


def _build_section(
    name: str, section: FilterSection, input_node: str, output_node: str, use_couplings: bool
) -> Iterator[FlowElement]:
    """Yield one section in observer form, in which one amplifier sets each coefficient.

        out = x1 + b2 u;   x1' = w x2 + b1 u - a1 out;   x2' = (b0 u - a0 out) / w

    A zero at the origin or on the imaginary axis is realised by omitting an amplifier, so mismatch
    cannot move it.

    Amplifiers with a low transconductance lag the most. With `use_couplings`, capacitors therefore
    realise the small terms: a small b2 from u to x1, which is then the output, and the trim of b1
    from u to x2.
    """
    a, b = section.denominator.tolist(), section.numerator.tolist()
    w, quality_factor = section.natural_frequency, section.quality_factor
    direct_gain, order = b[-1], len(section.poles)
    is_coupled = use_couplings and _MIN_COUPLING_GAIN <= direct_gain <= _MAX_COUPLING_GAIN
    has_sum = bool(direct_gain) and not is_coupled
    x1, x2 = f"{name}_x1" if has_sum else output_node, f"{name}_x2"
    slowest_pole, fastest_pole = min(map(abs, section.poles)), max(map(abs, section.poles))

    yield FlowNode(x1, fastest_pole, quality_factor)
    if has_sum:
        notch_frequency = max(map(abs, section.zeros))
        yield FlowNode(
            output_node, fastest_pole, quality_factor, is_sum=True, notch_frequency=notch_frequency
        )
        yield FlowBranch(f"{name}_b{order}", input_node, output_node, direct_gain, "zero")
        if abs(direct_gain) <= _MAX_UNSCALED_DIRECT_GAIN:
            yield FlowBranch(f"{name}_sum", x1, output_node, 1.0, "converter", minus=output_node)
        else:
            yield FlowBranch(f"{name}_sum", VREF, output_node, 1.0, "converter", minus=output_node)
            yield FlowBranch(f"{name}_tap", x1, output_node, 1.0, "pole")
    else:
        yield FlowBranch(f"{name}_b{order}", input_node, output_node, direct_gain, "coupling")

    trim_gain = RELATIVE_TRIM_GAIN * float(np.sqrt(abs(b[0] * direct_gain))) if order == 2 else 0.0
    yield FlowBranch(f"{name}_a{order - 1}", output_node, x1, -a[-2], "pole")
    if use_couplings and b[0] > 0 and 0 <= b[-2] < trim_gain:
        yield FlowBranch(
            f"{name}_b1", input_node, x2, b[1] / w, "coupling", trim_gain=trim_gain / w
        )
    else:
        yield FlowBranch(f"{name}_b{order - 1}", input_node, x1, b[-2], "zero", trim_gain=trim_gain)
    if order == 2:
        yield FlowNode(x2, slowest_pole, quality_factor)
        yield FlowBranch(f"{name}_w", x2, x1, w, "pole")
        yield FlowBranch(f"{name}_a0", output_node, x2, -a[0] / w, "pole")
        yield FlowBranch(f"{name}_b0", input_node, x2, b[0] / w, "zero")
