"""Writes cells as ngspice behavioural sources, for macromodels and mixed-level netlists."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from analogbss.circuit import CellModelLibrary, Circuit
from analogbss.circuit.cell_equations import BranchCurrent
from analogbss.circuit.instance_model import (
    InstanceModel,
    build_instance_model,
    build_storage_model,
)
from analogbss.circuit.schedule import ClockSchedule, PwlWaveform
from analogbss.netlisting.rendering import (
    check_design_name,
    compute_signal_nodesets,
    render_template,
)


def render_macromodel_netlist(circuit: Circuit, library: CellModelLibrary) -> str:
    """Return `circuit` as a subcircuit of the behavioural equations that `library` gives."""
    check_design_name(circuit.name)
    names = {*(instance.name for instance in circuit.instances), *circuit.storage_nodes}
    equations, internal_nodes = render_equations(circuit, library, names)
    nodesets = compute_signal_nodesets(circuit, library)
    nodesets |= dict.fromkeys(internal_nodes, library.vref)
    return render_template("macromodel", circuit=circuit, equations=equations, nodesets=nodesets)


def render_equations(
    circuit: Circuit, library: CellModelLibrary, names: Collection[str]
) -> tuple[str, list[str]]:
    """Return the elements that model the named instances and storage nodes, and their new nodes."""
    phases, switched_lines = circuit.schedule.phases, circuit.schedule.switched_bias_lines
    merger = _PhaseMerger(circuit.schedule)
    titled_models = []
    for instance in circuit.instances:
        if instance.name not in names:
            continue
        is_switched = instance.bias in switched_lines or instance.output in circuit.storage_nodes
        phase_models = [
            build_instance_model(circuit, instance, library, phase)
            for phase in (phases if is_switched else phases[:1])
        ]
        title = circuit.get_cell(instance).title
        titled_models.append((instance.name, title, merger.merge_models(phase_models)))
    for node, storage in circuit.storage_nodes.items():
        if node in names:
            phase_models = [build_storage_model(node, storage, phase) for phase in phases]
            titled_models.append((node, "Stored voltage", merger.merge_models(phase_models)))
    internal_nodes = [node for _, _, model in titled_models for node in model.internal_nodes]
    text = render_template(
        "equations",
        titled_models=titled_models,
        signal_nodes={*circuit.inputs, *circuit.free_nodes, *internal_nodes},
        coefficient_waveforms=merger.build_waveforms(),
    )
    return text, internal_nodes


class _PhaseMerger:
    """Merges a model's forms in all clock phases into one.

    A coefficient that differs between phases becomes an expression of a node's voltage, which is
    the coefficient's difference from its value in the first phase.
    """

    def __init__(self, schedule: ClockSchedule) -> None:
        self._schedule = schedule
        self._nodes_by_differences: dict[tuple[float, ...], str] = {}

    def merge_models(self, phase_models: Sequence[InstanceModel]) -> InstanceModel:
        """The capacitances hardly vary between phases, and are those of the first."""
        branches = zip(*(model.currents for model in phase_models), strict=True)
        return replace(phase_models[0], currents=list(map(self._merge_currents, branches)))

    def build_waveforms(self) -> dict[str, PwlWaveform]:
        """Return the waveform that drives each node that `merge_models` has introduced."""
        return {
            node: self._schedule.build_waveform(differences)
            for differences, node in self._nodes_by_differences.items()
        }

    def _merge_currents(self, phase_currents: Sequence[BranchCurrent]) -> BranchCurrent:
        factors = []
        for phase_factors in zip(*(current.factors for current in phase_currents), strict=True):
            weights = tuple(
                (node, self._merge_values([factor.weights[index][1] for factor in phase_factors]))
                for index, (node, _) in enumerate(phase_factors[0].weights)
            )
            offset = self._merge_values([factor.offset for factor in phase_factors])
            factors.append(replace(phase_factors[0], weights=weights, offset=offset))
        gain = self._merge_values([current.gain for current in phase_currents])
        return replace(phase_currents[0], gain=gain, factors=tuple(factors))

    def _merge_values(self, phase_values: Sequence[float]) -> Any:
        """Return the value if all phases share it, or else a SPICE expression for it."""
        if len(set(phase_values)) == 1:
            return phase_values[0]
        # ngspice's source stepping ramps every source from zero. With only the difference on the
        # node, the equations stay valid during the ramp.
        differences = tuple(value - phase_values[0] for value in phase_values)
        new_node = f"stepped__{len(self._nodes_by_differences)}"
        node = self._nodes_by_differences.setdefault(differences, new_node)
        return f"({phase_values[0]:.12g}+v({node}))"
