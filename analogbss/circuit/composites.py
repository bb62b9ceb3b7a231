"""Composite cells. Each function returns a partial `Circuit`, to be joined with others.

`name` is the prefix of the instances and nodes that a function adds. Currents are bias currents
(A), capacitances are in farads, and g is an amplifier's transconductance at its bias current.
"""

from collections.abc import Sequence

from analogbss.circuit.cells import CellLibrary, get_default_cells
from analogbss.circuit.circuit import VREF, Capacitor, Circuit, Instance


def create_instance(
    cell: str,
    name: str,
    nodes: Sequence[str],
    current: float,
    bias: str | None = None,
    *,
    cells: CellLibrary | None = None,
) -> Circuit:
    """Return one instance of `cell` with its pins on `nodes`, biased at `current`.

    `bias` names its bias line, by default `b_<name>`. `cells` defaults to the default library.
    """
    cells = get_default_cells() if cells is None else cells
    bias = bias or f"b_{name}"
    instance = Instance(name, cell, dict(zip(cells[cell].pins, nodes, strict=True)), bias)
    return Circuit(instances=(instance,), biases={bias: current}, cells=cells)


def build_converter(
    name: str, output_node: str, current: float, base_node: str = VREF, cell: str = "amplifier"
) -> Circuit:
    """Build a current-to-voltage converter: V(output_node) = V(base_node) + I / g."""
    return create_instance(cell, name, (base_node, output_node, output_node), current)


def build_vector_multiplier(
    name: str,
    signals: Sequence[str],
    weights: Sequence[tuple[str, str]],
    output_node: str,
    current: float,
    cell: str = "fast_multiplier",
) -> Circuit:
    """Build one multiplier per signal node and pair of weight nodes, summed into `output_node`."""
    return Circuit().join_circuits(
        create_instance(
            cell, f"{name}_{number}", (signal, VREF, *weight, output_node), current, f"b_{name}"
        )
        for number, (signal, weight) in enumerate(zip(signals, weights, strict=True), 1)
    )


def build_second_order_section(
    name: str, input_node: str, output_node: str, currents: Sequence[float], capacitance: float
) -> Circuit:
    """Build Mead's section: C v' = g1 (in - v) + g3 (v - out), and C out' = g2 (v - out)."""
    v = f"{name}_v"
    connections = [(input_node, v, v), (v, output_node, output_node), (v, output_node, v)]
    amplifiers = (
        create_instance("amplifier", f"{name}_a{number}", nodes, current)
        for number, (nodes, current) in enumerate(zip(connections, currents, strict=True), 1)
    )
    return _build_grounded_capacitors([v, output_node], [capacitance] * 2).join_circuits(amplifiers)


def build_canonical_filter(
    name: str,
    input_node: str,
    states: Sequence[str],
    capacitances: Sequence[float],
    input_current: float,
    forward_currents: Sequence[float],
    feedback_currents: Sequence[float],
    *,
    is_ladder: bool = False,
    cell: str = "amplifier",
) -> Circuit:
    """Build the thesis's controllable canonical form, of order `len(states)`.

    State k integrates state k+1 through an amplifier at `forward_currents[k]`. The last state
    follows `input_node` through one at `input_current`, and one at `feedback_currents[k]`
    subtracts state k from it. With `is_ladder`, state k is subtracted from state k+1 instead,
    which is the same circuit up to order 2.
    """
    last = states[-1]
    parts = [create_instance(cell, f"{name}_in", (input_node, last, last), input_current)]
    for k, (forward, feedback) in enumerate(zip(forward_currents, feedback_currents, strict=True)):
        feedback_node = states[k + 1] if is_ladder else last
        parts += [
            create_instance(cell, f"{name}_f{k + 1}", (states[k + 1], VREF, states[k]), forward),
            create_instance(cell, f"{name}_r{k + 1}", (VREF, states[k], feedback_node), feedback),
        ]
    return _build_grounded_capacitors(states, capacitances).join_circuits(parts)


def _build_grounded_capacitors(nodes: Sequence[str], capacitances: Sequence[float]) -> Circuit:
    pairs = zip(nodes, capacitances, strict=True)
    return Circuit(capacitors=tuple(Capacitor(node, node, value) for node, value in pairs))
