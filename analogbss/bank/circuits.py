"""Joins the circuits of filters into that of a bank, and extracts bands from it again.

Band n has the output `out<n>`, and its other nodes and elements have the prefix `band<n>_`. Bands
have only the input, the rails and bias lines in common.
"""

from collections.abc import Sequence
from dataclasses import replace

from analogbss.circuit import Circuit
from analogbss.circuit.circuit import RAILS
from analogbss.filters.topologies import OUTPUT_NODE
from analogbss.netlisting.parser import parse_netlist
from analogbss.netlisting.transforms import remove_elements


def get_band_name(number: int) -> str:
    return f"band{number}"


def get_output_name(number: int) -> str:
    return f"{OUTPUT_NODE}{number}"


def join_bands(circuits: Sequence[Circuit], shared_biases: Sequence[float], name: str) -> Circuit:
    """Return the bank `name` of the filters `circuits`.

    `shared_biases` has the current (A) of each filter's only bias line, or 0 if it keeps separate
    lines. Filters with equal currents share a line. Those are numbered by ascending current.
    """
    currents = sorted({*shared_biases} - {0.0})
    lines = {current: f"b_line{number}" for number, current in enumerate(currents, 1)}
    first, *others = (
        _rename_band(circuit, number, lines.get(bias))
        for number, (circuit, bias) in enumerate(zip(circuits, shared_biases, strict=True), 1)
    )
    others = [replace(circuit, inputs=()) for circuit in others]
    return replace(first.join_circuits(others), name=name)


def _rename_band(circuit: Circuit, number: int, shared_line: str | None) -> Circuit:
    prefix = f"{get_band_name(number)}_"
    nodes = {node: node for node in (*RAILS, *circuit.inputs)} | {
        node: node.replace(OUTPUT_NODE, get_output_name(number)) for node in circuit.outputs
    }
    lines = {line: shared_line or prefix + line for line in circuit.biases}

    def rename_node(node: str) -> str:
        return nodes.get(node, prefix + node)

    return replace(
        circuit,
        outputs=tuple(map(rename_node, circuit.outputs)),
        instances=tuple(
            replace(
                instance,
                name=prefix + instance.name,
                pins={pin: rename_node(node) for pin, node in instance.pins.items()},
                bias=lines[instance.bias],
            )
            for instance in circuit.instances
        ),
        capacitors=tuple(
            replace(
                capacitor,
                name=prefix + capacitor.name,
                node=rename_node(capacitor.node),
                other_node=rename_node(capacitor.other_node),
            )
            for capacitor in circuit.capacitors
        ),
        biases={lines[line]: current for line, current in circuit.biases.items()},
    )


def extract_circuit(bank: Circuit, number: int) -> Circuit:
    """Return the band `number` of `bank`, with its bias lines. All names are kept."""
    prefix = f"{get_band_name(number)}_"
    instances = tuple(item for item in bank.instances if item.name.startswith(prefix))
    driven_nodes = {instance.output for instance in instances}
    return replace(
        bank,
        outputs=tuple(node for node in bank.outputs if node in driven_nodes),
        instances=instances,
        capacitors=tuple(item for item in bank.capacitors if item.name.startswith(prefix)),
        biases={instance.bias: bank.biases[instance.bias] for instance in instances},
    )


def extract_netlist(netlist: str, bank: Circuit, part: Circuit) -> str:
    """Return the `netlist` of `bank`, reduced to `part`, which `extract_circuit` returned."""
    parsed = parse_netlist(netlist)
    subcircuit = parsed.get_subcircuit(bank.name)
    nodes = {*bank.free_nodes, *bank.biases} - {*part.free_nodes, *part.biases}
    element_names = {f"x{instance.name}" for instance in bank.instances if instance.output in nodes}
    subcircuit = remove_elements(subcircuit, element_names & subcircuit.elements.keys(), nodes)
    ports = tuple(port for port in subcircuit.ports if port.lower() not in nodes)
    return str(parsed.with_subcircuit(replace(subcircuit, ports=ports)))
