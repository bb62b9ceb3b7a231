"""The static and dynamic model of an instance, as currents and capacitors between nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

from analogbss.circuit.cell_equations import BranchCurrent, build_currents
from analogbss.circuit.cell_model import CellModelLibrary, Parameters
from analogbss.circuit.circuit import GROUND, VREF, Capacitor, Circuit, Instance
from analogbss.circuit.schedule import RESET, ClockPhase, StorageNode

# A coupling below this fraction of both pins' total capacitance is lumped to ground.
_MIN_COUPLING_FRACTION = 0.005
# Conductance (S) of a closed switch. It only has to be far above any learning cell's.
_SWITCH_CONDUCTANCE = 1e-5


@dataclass(frozen=True)
class InstanceModel:
    """Currents and capacitors. `internal_nodes` are those that the model adds to the circuit."""

    currents: list[BranchCurrent]
    capacitors: list[Capacitor]
    internal_nodes: list[str]


def build_instance_model(
    circuit: Circuit, instance: Instance, library: CellModelLibrary, phase: ClockPhase
) -> InstanceModel:
    """Return the model of one `instance` of `circuit` during one `phase` of its schedule."""
    cell, pins, output = circuit.get_cell(instance), instance.pins, instance.output
    bias = phase.biases.get(instance.bias, circuit.biases[instance.bias])
    parameters = library.get_parameters(circuit, instance, bias)
    pin_currents = build_currents(cell, bias, parameters, library)
    currents = [current.with_nodes(pins) for current in pin_currents]
    capacitors = _build_pin_capacitors(instance, parameters)
    if not cell.has_tail:
        return InstanceModel(currents, capacitors, [])

    gm, internal_nodes = bias * parameters["gain"] / parameters["range"], []
    # Index 0 is the signal input and index 1 the weight input, as in a current's factors.
    delays, slower = [parameters["lag"] / bias, parameters.get("weight_lag", 0.0) / bias], 1
    static_nodes = {VREF, *circuit.voltages, *circuit.storage_nodes}
    has_dynamic_weight = not static_nodes.issuperset(pins[pin] for pin in cell.weight_pins)
    if "weight_lag" in parameters and has_dynamic_weight:
        # One input of a multiplier passes through more mirrors than the other. A first-order
        # low-pass on that input models the difference between their delays.
        table = library.models[cell.name].table
        slower = int(table["weight_lag"][-1] > table["lag"][-1])
        plus, minus = (pins[pin] for pin in (cell.signal_pins, cell.weight_pins)[slower])
        internal_nodes.append(node := f"{instance.name}__late")
        currents = [
            current.with_factor_input(slower, node) if current.factors[slower:] else current
            for current in currents
        ]
        currents += [
            BranchCurrent(node, sign * gm, control=control)
            for sign, control in ((1, plus), (-1, minus), (-1, node))
        ]
        extra_delay = max(delays[slower] - delays[1 - slower], 1e-3 * delays[slower])
        capacitors.append(Capacitor("late", node, gm * extra_delay))

    # One node models the delay of all the mirrors before the output. It is scaled to swing like
    # the input. A cell with a switched bias drives a stored weight, where the delay would only
    # shape the ripple, so the node is omitted there.
    if instance.bias not in phase.biases:
        internal_nodes.append(node := f"{instance.name}__lag")
        currents = [
            replace(current, sink=node) if current.factors else current for current in currents
        ]
        currents += [
            BranchCurrent(node, -gm, control=node),
            BranchCurrent(output, gm, control=node),
        ]
        capacitors.append(Capacitor("lag", node, gm * delays[1 - slower]))
    if (storage := circuit.storage_nodes.get(output)) and storage.clock not in phase.active_clocks:
        currents = [
            replace(current, gain=0.0) if current.sink == output else current
            for current in currents
        ]
    return InstanceModel(currents, capacitors, internal_nodes)


def build_storage_model(node: str, storage: StorageNode, phase: ClockPhase) -> InstanceModel:
    """Return the model of the reset switch and the leakage of a storage node during `phase`."""
    conductance = _SWITCH_CONDUCTANCE * (RESET in phase.active_clocks)
    # Two switch junctions leak into the node, and two more while its pass switch is closed.
    leakage = storage.leakage_current * (1 + (storage.clock in phase.active_clocks))
    currents = [
        BranchCurrent(node, -conductance, control=node),
        BranchCurrent(node, conductance * storage.initial_voltage),
        BranchCurrent(node, leakage),
    ]
    return InstanceModel(currents, [], [])


@dataclass(frozen=True)
class SecondOrderTerm:
    """A current out of `node` that is the product of two node voltages, delayed by `delay` (s).

    Its value is V(modulating_node) (conductance + s capacitance) V(driven_node), so `conductance`
    is in S/V and `capacitance` in F/V. It counts in harmonic distortion, but is too small to be
    included in transients.
    """

    node: str
    driven_node: str
    modulating_node: str
    conductance: float
    capacitance: float
    delay: float


def get_second_order_terms(
    circuit: Circuit, library: CellModelLibrary
) -> Iterator[SecondOrderTerm]:
    """Yield the second-order terms of every instance whose model has them."""
    for instance in circuit.instances:
        cell, nodes = circuit.get_cell(instance), instance.pins
        parameters, bias = library.get_parameters(circuit, instance), circuit.biases[instance.bias]
        for name in (name for name in parameters if name.startswith("k:")):
            pin, driven_pin, modulating_pin = name.removeprefix("k:").split(":")
            is_output = pin == cell.output_pin
            sign = 1 if driven_pin == cell.signal_pins[0] else -1
            yield SecondOrderTerm(
                nodes[pin],
                nodes[driven_pin],
                nodes[modulating_pin],
                conductance=is_output * sign * bias * parameters["tilt"] / 2,
                capacitance=parameters[name],
                delay=is_output * parameters["lag"] / bias,
            )


def _build_pin_capacitors(instance: Instance, parameters: Parameters) -> list[Capacitor]:
    """Convert the cell's capacitance matrix to coupling and grounded capacitors."""
    nodes = instance.pins
    total = {pin: parameters[f"c:{pin}:{pin}"] for pin in nodes}
    grounded = dict(total)
    capacitors = []
    for a, b in combinations(nodes, 2):
        coupling = -parameters[f"c:{a}:{b}"]
        if abs(coupling) > _MIN_COUPLING_FRACTION * min(total[a], total[b]):
            grounded[a] -= coupling
            grounded[b] -= coupling
            capacitors.append(Capacitor(f"{a}_{b}", nodes[a], coupling, nodes[b]))
    capacitors += [Capacitor(pin, node, grounded[pin], GROUND) for pin, node in nodes.items()]
    return [capacitor for capacitor in capacitors if capacitor.node != capacitor.other_node]
