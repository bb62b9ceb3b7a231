"""The circuit description from which every simulation level is built. Units are SI."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from analogbss.circuit.cells import Cell, CellLibrary, get_default_cells
from analogbss.circuit.names import check_name
from analogbss.circuit.schedule import ClockSchedule, StorageNode
from analogbss.common.numerics import Complexes, Floats
from analogbss.errors import InputError

GROUND, SUPPLY, VREF = "0", "vdd", "vref"
RAILS = (GROUND, SUPPLY, VREF)
# The last letters of the two ports of a differential channel.
PLUS_SUFFIX, MINUS_SUFFIX = "p", "m"


@dataclass(frozen=True)
class Instance:
    """An instance of a simple cell.

    Attributes
    ----------
    name : str
        Instance name, unique in its circuit.
    cell : str
        Name of a cell in the circuit's library.
    pins : dict
        The node on each pin. In a `Circuit`, the pins are in the cell's order.
    bias : str
        Key into the circuit's `biases`. A cell with a tail is wired to that bias line. For a
        transistor or a mirror, it selects the current at which the model is evaluated.
    """

    name: str
    cell: str
    pins: dict[str, str]
    bias: str

    def __post_init__(self) -> None:
        check_name(self.name)
        _check_node_names(self.pins.values())

    @property
    def output(self) -> str:
        """The node on the cell's output pin, which is its last."""
        return next(reversed(self.pins.values()))


@dataclass(frozen=True)
class Capacitor:
    """A capacitor of `value` farads between `node` and `other_node`."""

    name: str
    node: str
    value: float
    other_node: str = GROUND


@dataclass(frozen=True)
class Circuit:
    """Cell instances, capacitors and sources. `a + b` joins two circuits at their common nodes.

    Attributes
    ----------
    name : str
        Subcircuit name.
    inputs, outputs : tuple of str
        The nodes that a testbench drives with voltages, and those that it measures. Analyses see
        them as `input_channels` and `output_channels`.
    instances, capacitors : tuple
        The elements.
    biases : dict
        Reference current (A) of each bias line.
    voltages : dict
        Nodes that are held at a fixed voltage (V, relative to the reference).
    currents : dict
        Fixed currents (A) into nodes.
    storage_nodes : dict
        Nodes that store a learned voltage. Empty unless the circuit learns.
    schedule : ClockSchedule
        The clocks and switched biases of a circuit that learns.
    is_differential : bool
        Whether the ports come in pairs, such as `inp` and `inm`, that each carry one channel.
    cells : CellLibrary
        The cells that `instances` name. It is not stored with a design.
    """

    name: str = "circuit"
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    instances: tuple[Instance, ...] = ()
    capacitors: tuple[Capacitor, ...] = ()
    biases: dict[str, float] = field(default_factory=dict)
    voltages: dict[str, float] = field(default_factory=dict)
    currents: dict[str, float] = field(default_factory=dict)
    storage_nodes: dict[str, StorageNode] = field(default_factory=dict)
    schedule: ClockSchedule = field(default_factory=ClockSchedule)
    is_differential: bool = field(default=False, kw_only=True)
    cells: CellLibrary = field(
        default_factory=get_default_cells, kw_only=True, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        for name in (self.name, *self.ports, *self.biases, *self.voltages, *self.currents):
            check_name(name)
        _check_node_names([*self.storage_nodes, *self.clocks, *self.schedule.switched_bias_lines])
        for capacitor in self.capacitors:
            check_name(capacitor.name)
            _check_node_names((capacitor.node, capacitor.other_node))
        capacitances = {capacitor.name: capacitor.value for capacitor in self.capacitors}
        for name, value in (self.biases | capacitances).items():
            if not (math.isfinite(value) and value > 0):
                raise InputError(f"{name} must be above zero and finite, not {value:g}")
        object.__setattr__(self, "instances", tuple(map(self._validate_instance, self.instances)))
        _check_unique([instance.name for instance in self.instances])
        _check_unique([capacitor.name for capacitor in self.capacitors])
        _check_unique([*RAILS, *self.ports, *self.biases, *self.voltages])
        if self.is_differential:
            self._validate_port_pairs()

    def _validate_port_pairs(self) -> None:
        channels = self.input_channels + self.output_channels
        pairs = tuple(name + end for name in channels for end in (PLUS_SUFFIX, MINUS_SUFFIX))
        if pairs != self.ports:
            raise InputError(
                f"the ports of a differential circuit come in pairs, such as inp and inm, "
                f"not {', '.join(self.ports)}"
            )
        # A testbench has a node for each channel.
        _check_unique([*channels, *RAILS, *self.inputs, *self.free_nodes])

    def _validate_instance(self, instance: Instance) -> Instance:
        """Check the cell, pins and bias of `instance`. Return it with its pins in cell order."""
        if instance.cell not in self.cells:
            raise InputError(f"{instance.name}: no cell is named {instance.cell!r}")
        if instance.bias not in self.biases:
            raise InputError(f"{instance.name}: no bias is named {instance.bias!r}")
        pins = self.get_cell(instance).pins
        if tuple(instance.pins) == pins:
            return instance
        if set(instance.pins) != set(pins):
            raise InputError(
                f"{instance.name}: the pins are {', '.join(pins)}, not {', '.join(instance.pins)}"
            )
        return replace(instance, pins={pin: instance.pins[pin] for pin in pins})

    def __add__(self, other: Circuit) -> Circuit:
        return self.join_circuits([other])

    def join_circuits(self, others: Iterable[Circuit]) -> Circuit:
        """Return the union of this circuit and `others`, with this one's name and schedule."""
        parts, cells = [self, *others], self.cells
        if any(part.cells is not cells for part in parts):
            cells = CellLibrary(cell for part in parts for cell in part.cells.values())
        return Circuit(
            self.name,
            tuple(node for part in parts for node in part.inputs),
            tuple(node for part in parts for node in part.outputs),
            tuple(instance for part in parts for instance in part.instances),
            tuple(capacitor for part in parts for capacitor in part.capacitors),
            _merge_tables(part.biases for part in parts),
            _merge_tables(part.voltages for part in parts),
            _merge_tables(part.currents for part in parts),
            _merge_tables(part.storage_nodes for part in parts),
            self.schedule,
            is_differential=self.is_differential,
            cells=cells,
        )

    def with_load(self, capacitance: float) -> Circuit:
        """Return the circuit with a load of `capacitance` farads on every output."""
        if not capacitance:
            return self
        loads = tuple(Capacitor(f"load_{node}", node, capacitance) for node in self.outputs)
        return self + Circuit(capacitors=loads, cells=self.cells)

    def get_cell(self, instance: Instance) -> Cell:
        """Return the cell that `instance` instantiates."""
        return self.cells[instance.cell]

    def get_bias_currents(self, instance: Instance) -> list[float]:
        """Return the distinct bias currents (A) of `instance` over all phases of the schedule."""
        nominal = self.biases[instance.bias]
        currents = (phase.biases.get(instance.bias, nominal) for phase in self.schedule.phases)
        return list(dict.fromkeys(currents))

    def find_upstream_nodes(self, node: str) -> set[str]:
        """Return `node` and its transitive fan-in through cells, stopping at storage nodes."""
        visited, frontier = set[str](), {node}
        while frontier:
            visited |= frontier
            frontier = {source for sink in frontier for source in self._fan_in.get(sink, ())}
            frontier -= visited
        return visited

    @cached_property
    def _fan_in(self) -> dict[str, set[str]]:
        """For each node, the nodes on the instances that drive it, except storage nodes."""
        fan_in: dict[str, set[str]] = {}
        for instance in self.instances:
            nodes = set(instance.pins.values()) - set(self.storage_nodes)
            fan_in.setdefault(instance.output, set()).update(nodes)
        return fan_in

    @property
    def ports(self) -> tuple[str, ...]:
        """The inputs, followed by the outputs."""
        return self.inputs + self.outputs

    @property
    def input_channels(self) -> tuple[str, ...]:
        """The name of each input signal: its port, or `in` for the pair `inp` and `inm`."""
        return self._get_channel_names(self.inputs)

    @property
    def output_channels(self) -> tuple[str, ...]:
        """The name of each output signal: its port, or `out` for the pair `outp` and `outm`."""
        return self._get_channel_names(self.outputs)

    def _get_channel_names(self, ports: tuple[str, ...]) -> tuple[str, ...]:
        if not self.is_differential:
            return ports
        return tuple(port.removesuffix(PLUS_SUFFIX) for port in ports[::2])

    def split_channels[Values: (Floats, Complexes)](self, values: Values) -> Values:
        """Return the port voltages for the channel `values`, both along the last axis.

        The ports of a differential channel get opposite halves of it.
        """
        return np.asarray(np.kron(values, [0.5, -0.5])) if self.is_differential else values

    def combine_ports[Values: (Floats, Complexes)](self, voltages: Values) -> Values:
        """Return the channel values of the port `voltages`, both along the last axis."""
        return voltages[..., ::2] - voltages[..., 1::2] if self.is_differential else voltages

    @property
    def free_nodes(self) -> list[str]:
        """The nodes that no voltage source drives, outputs first."""
        nodes = [*self.outputs, *self.currents]
        for instance in self.instances:
            nodes += instance.pins.values()
        for capacitor in self.capacitors:
            nodes += (capacitor.node, capacitor.other_node)
        driven_nodes = {*RAILS, *self.inputs, *self.voltages}
        return [node for node in dict.fromkeys(nodes) if node not in driven_nodes]

    @property
    def signal_nodes(self) -> list[str]:
        """The free nodes of the signal path, without storage nodes and the learning circuitry."""
        if not self.storage_nodes:
            return self.free_nodes
        signal_path = set().union(*map(self.find_upstream_nodes, self.outputs))
        return [node for node in self.free_nodes if node in signal_path]

    @property
    def state_nodes(self) -> list[str]:
        """The nodes with an explicit capacitor, whose voltages are the circuit's state."""
        return list(dict.fromkeys(capacitor.node for capacitor in self.capacitors))

    @property
    def bias_lines(self) -> list[str]:
        """The biases that are wired to a tail transistor."""
        return list(self.tail_roles)

    @property
    def tail_roles(self) -> dict[str, str]:
        """For each bias line, the role of its diode, which is that of the tails on it."""
        roles: dict[str, str] = {}
        for instance in self.instances:
            cell = self.get_cell(instance)
            if cell.has_tail and roles.setdefault(instance.bias, cell.tail_role) != cell.tail_role:
                raise InputError(f"the bias line {instance.bias} has tails of different roles")
        return roles

    @property
    def preset_voltages(self) -> dict[str, float]:
        """The fixed voltages, and the initial voltages of the storage nodes."""
        return self.voltages | {
            node: storage.initial_voltage for node, storage in self.storage_nodes.items()
        }

    @property
    def clocks(self) -> list[str]:
        """The clocks that gate storage nodes."""
        return list(dict.fromkeys(storage.clock for storage in self.storage_nodes.values()))


def _check_node_names(nodes: Iterable[str]) -> None:
    for node in nodes:
        if node != GROUND:
            check_name(node)


def _check_unique(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise InputError(f"{Counter(names).most_common(1)[0][0]!r} is defined twice")


def _merge_tables[Value](tables: Iterable[dict[str, Value]]) -> dict[str, Value]:
    merged: dict[str, Value] = {}
    for table in tables:
        for name, value in table.items():
            if merged.setdefault(name, value) != value:
                raise InputError(
                    f"{name!r} is given two different values: {merged[name]} and {value}"
                )
    return merged
