"""Flow-graph building blocks that several topologies share."""

from collections.abc import Iterator, Mapping, Sequence

from analogbss.circuit import VREF, Circuit
from analogbss.errors import UnreachableError
from analogbss.filters.specification.sections import FilterSection
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies.base import Topology
from analogbss.filters.topologies.flow_graph import (
    INPUT_NODE,
    OUTPUT_NODE,
    FlowBranch,
    FlowElement,
    FlowNode,
)

# Typical magnitude of the term that amplifier lag adds to a numerator, relative to its other terms.
RELATIVE_TRIM_GAIN = 0.02
_MAX_DC_GAIN_ERROR = 1e-3


def require_unity_lowpass(topology: Topology, target: FilterTarget) -> None:
    """Raise `UnreachableError` for `topology` unless `target` has no zeros and a DC gain of 1."""
    zeros, poles, gain = target.zpk
    dc_gain = float((gain / (-poles).prod()).real)
    if len(zeros) or abs(dc_gain - 1) > _MAX_DC_GAIN_ERROR:
        cause = f"{len(zeros)} zero(s)" if len(zeros) else f"a DC gain of {dc_gain:.4g}"
        raise UnreachableError(
            f"topology={topology.name} is infeasible: it realises only low-pass targets with no "
            f"zeros and a DC gain of 1, and this one has {cause}. "
            f"Use --topology {topology.fallback}"
        )


def chain_sections(
    sections: Sequence[FilterSection], output_node: str = OUTPUT_NODE
) -> Iterator[tuple[str, FilterSection, str, str]]:
    """Yield `(name, section, input_node, output_node)` for `sections` connected in series."""
    names = [f"s{index + 1}" for index in range(len(sections))]
    inner_nodes = names[:-1]
    return zip(
        names, sections, [INPUT_NODE, *inner_nodes], [*inner_nodes, output_node], strict=True
    )


def extract_branches(circuit: Circuit) -> list[FlowBranch]:
    """Convert the amplifiers of a composite cell to `pole` branches.

    `circuit` must have been built with unit capacitors, and with gains (rad/s) as its biases.
    """
    branches = []
    for instance in circuit.instances:
        plus, minus, output = instance.pins.values()
        gain = circuit.biases[instance.bias]
        branches.append(FlowBranch(instance.name, plus, output, gain, "pole", minus))
    return branches


def build_output_sum(weights: Mapping[str, float], trim_gain: float = 0.0) -> list[FlowElement]:
    """Build the output as the sum of the nodes in `weights`, each times its weight."""
    return [
        FlowNode(OUTPUT_NODE, 0.0, 0.0, is_sum=True),
        FlowBranch("sum", VREF, OUTPUT_NODE, 1.0, "converter", minus=OUTPUT_NODE),
        *(
            FlowBranch(f"tap_{node}", node, OUTPUT_NODE, weight, "zero", trim_gain=trim_gain)
            for node, weight in weights.items()
        ),
    ]
