"""Builds the netlist of one Monte Carlo sample."""

from collections.abc import Mapping
from dataclasses import replace

from analogbss.circuit import CellModelLibrary, Circuit
from analogbss.common.numerics import Floats
from analogbss.netlisting.mixed_level import edit_subcircuit
from analogbss.netlisting.parser import parse_netlist
from analogbss.netlisting.rendering import render_macro
from analogbss.netlisting.transforms import set_element_values
from analogbss.netlisting.variants import with_gate_sources, with_models, with_temperature
from analogbss.pdk.variation import ProcessVariation
from analogbss.simulation.levels import TestbenchFactory
from analogbss.verification.corners import Corner
from analogbss.verification.sensitivity import format_offset_current_name


def build_sample_testbenches(
    nominal: TestbenchFactory,
    variation: ProcessVariation,
    corner: Corner,
    threshold_offsets: Floats | None,
    settings: Mapping[str, float],
) -> TestbenchFactory:
    """Apply a corner, mismatch and trim settings to a design's testbenches.

    Parameters
    ----------
    nominal : TestbenchFactory
        The design as it was sized.
    variation : ProcessVariation
        Gives the corner's model block.
    corner : Corner
        The process corner, supply, temperature and capacitance scale. vref scales with the supply.
    threshold_offsets : ndarray or None
        The volts added to each gate, in the order of `flatten_mosfets`. None for no mismatch.
    settings : mapping
        Trimmed values by name: bias currents (A), fixed voltages (V) and offset currents (A).

    Returns
    -------
    TestbenchFactory
        With the sample's netlist and supplies.
    """
    circuit, nominal_library = nominal.circuit, nominal.library
    values = {f"i{line}": settings[line] for line in circuit.biases if line in settings}
    values |= {f"v{node}": settings[node] for node in circuit.voltages if node in settings}
    if corner.capacitance_scale != 1:
        for capacitor in circuit.capacitors:
            values[f"c{capacitor.name}"] = corner.capacitance_scale * capacitor.value
    netlist = set_element_values(parse_netlist(nominal.netlist), circuit.name, values)
    if offset_sources := _render_offset_sources(circuit, settings):
        netlist = edit_subcircuit(netlist, circuit, (), added_text=offset_sources)
    if corner.process != variation.typical_corner:
        netlist = with_models(netlist, variation.corner_models[corner.process])
    if threshold_offsets is not None:
        netlist = with_gate_sources(netlist, circuit.name, threshold_offsets.tolist())
    netlist = with_temperature(netlist, corner.temperature)
    vref = nominal_library.vref * corner.supply / nominal_library.vdd
    library = CellModelLibrary(corner.supply, vref, corner.temperature, nominal_library.models)
    return replace(nominal, library=library, netlist=netlist)


def _render_offset_sources(circuit: Circuit, settings: Mapping[str, float]) -> str:
    """Return a source for each offset current in `settings`.

    That of a storage node enters before the node's switches, together with its cells' current.
    """
    sources = []
    for node, instance in {instance.output: instance for instance in circuit.instances}.items():
        default_bias = circuit.biases[instance.bias]
        biases = [
            phase.biases.get(instance.bias, default_bias) for phase in circuit.schedule.phases
        ]
        names = [format_offset_current_name(circuit, instance, bias) for bias in biases]
        if names[0] in settings:
            waveform = circuit.schedule.build_waveform([settings[name] for name in names])
            target_node = f"{node}__feed" if node in circuit.storage_nodes else node
            sources.append(render_macro("sample", "inject_offset_current", target_node, waveform))
    return "".join(sources)
