"""Partitions a circuit that learns into blocks, which the kernel solves in sequence.

Its storage nodes change slowly. If their voltages are taken as known, no feedback loop spans more
than one block: the signal path comes first, then each stage that drives the learning cells, and
last the storage nodes. Small blocks cost far less than one large one, and converge faster.
"""

from dataclasses import dataclass, field
from functools import cached_property

from analogbss.circuit import Capacitor, CellModelLibrary, Circuit
from analogbss.circuit.cell_equations import BranchCurrent
from analogbss.circuit.cell_model import Interval
from analogbss.circuit.instance_model import (
    InstanceModel,
    build_instance_model,
    build_storage_model,
)
from analogbss.circuit.schedule import RUN, ClockPhase
from analogbss.simulation.behavioural.system import NodalSystem, get_fixed_voltages


@dataclass(frozen=True)
class Partition:
    """The blocks of `circuit`, and their equations in each phase of its schedule."""

    circuit: Circuit
    library: CellModelLibrary
    _system_cache: dict[tuple[object, ...], NodalSystem] = field(default_factory=dict)

    @cached_property
    def blocks(self) -> list[list[str]]:
        """The nodes of each block, in topological order."""
        circuit = self.circuit
        blocks = [circuit.signal_nodes]
        remaining = [
            node
            for node in circuit.free_nodes
            if node not in blocks[0] and node not in circuit.storage_nodes
        ]
        upstream = {node: circuit.find_upstream_nodes(node) for node in remaining}
        multiplier_outputs = {
            instance.output
            for instance in circuit.instances
            if circuit.get_cell(instance).has_weight
        }
        while remaining:
            # The nodes that depend on no other remaining node; all of them if they form a loop.
            stage = [
                node for node in remaining if upstream[node].intersection(remaining) == {node}
            ] or remaining
            # Nodes without a multiplier are solved to a looser tolerance, in a separate block.
            amplifier_nodes = [node for node in stage if node not in multiplier_outputs]
            multiplier_nodes = [node for node in stage if node in multiplier_outputs]
            blocks += filter(None, [amplifier_nodes, multiplier_nodes])
            remaining = [node for node in remaining if node not in stage]
        return [*blocks, list(circuit.storage_nodes)]

    def get_systems(self, phase: ClockPhase) -> list[NodalSystem]:
        """Return each block's equations. Phases with equal equations get the same object."""
        return [self._get_system(index, phase) for index in range(len(self.blocks))]

    @cached_property
    def _initial_models(self) -> list[InstanceModel]:
        """The model of each instance in the first phase."""
        circuit, phase = self.circuit, self.circuit.schedule.phases[0]
        return [
            build_instance_model(circuit, instance, self.library, phase)
            for instance in circuit.instances
        ]

    @cached_property
    def _instance_indices(self) -> list[list[int]]:
        """For each block, the indices of the instances that drive its nodes."""
        outputs = [instance.output for instance in self.circuit.instances]
        return [
            [index for index, node in enumerate(outputs) if node in nodes] for nodes in self.blocks
        ]

    @cached_property
    def _limits(self) -> dict[str, Interval]:
        return self.library.get_voltage_limits(self.circuit)

    def _get_system(self, block_index: int, phase: ClockPhase) -> NodalSystem:
        is_storage = self.blocks[block_index][0] in self.circuit.storage_nodes
        switched_biases = (
            phase.biases.get(self.circuit.instances[index].bias)
            for index in self._instance_indices[block_index]
        )
        # While only RUN is active, the cells with switched biases are disconnected by their clocks.
        key = (
            block_index,
            is_storage and phase.active_clocks,
            *(filter(None, switched_biases) if phase.active_clocks != (RUN,) else ()),
        )
        if key not in self._system_cache:
            self._system_cache[key] = self._build_system(block_index, phase, is_storage)
        return self._system_cache[key]

    def _build_system(self, block_index: int, phase: ClockPhase, is_storage: bool) -> NodalSystem:
        circuit, nodes = self.circuit, self.blocks[block_index]
        instance_indices = self._instance_indices[block_index]
        models, pin_nodes = [], list[str]()
        for index in instance_indices:
            instance = circuit.instances[index]
            depends_on_phase = is_storage or instance.bias in phase.biases
            if depends_on_phase and phase is not circuit.schedule.phases[0]:
                models.append(build_instance_model(circuit, instance, self.library, phase))
            else:
                models.append(self._initial_models[index])
            pin_nodes += instance.pins.values()
        if is_storage:
            models += [
                build_storage_model(node, circuit.storage_nodes[node], phase) for node in nodes
            ]
        sources = [BranchCurrent(node, value) for node, value in circuit.currents.items()]
        models.append(InstanceModel(sources, self._find_loads(nodes, instance_indices), []))
        fixed_voltages = get_fixed_voltages(circuit, self.library)
        inputs = [
            node
            for node in dict.fromkeys(pin_nodes)
            if node not in fixed_voltages and node not in nodes
        ]
        return NodalSystem.from_models(models, nodes, inputs, fixed_voltages, self._limits)

    def _find_loads(self, nodes: list[str], instance_indices: list[int]) -> list[Capacitor]:
        """Return the capacitors on `nodes`, except those of the instances at `instance_indices`."""
        capacitors = list(self.circuit.capacitors)
        for index, model in enumerate(self._initial_models):
            if index not in instance_indices:
                capacitors += model.capacitors
        return [
            capacitor
            for capacitor in capacitors
            if capacitor.node in nodes or capacitor.other_node in nodes
        ]
