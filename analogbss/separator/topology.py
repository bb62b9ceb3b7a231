"""Construction of a separator's `Circuit` from its initial sizing and its paths' ladders.

Channel i has a summing node sum_i. Its converter holds that node at e_i plus the multipliers'
current divided by gm, which is the network's output equation. The converter's reference is e_i, so
only the interference appears across its input, where its tanh cancels that of the multipliers. A
buffer copies sum_i to y_i, so the load is outside the loop and cannot disturb the separation.

A weight is a multiplier with a control voltage, or an amplifier with a bias in proportion to it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from analogbss.circuit import VREF, Capacitor, CellModelLibrary, Circuit
from analogbss.circuit.composites import (
    build_canonical_filter,
    build_converter,
    build_vector_multiplier,
    create_instance,
)
from analogbss.common.numerics import Floats
from analogbss.network import Network, Path
from analogbss.network.ladder import Ladder
from analogbss.separator.planner import InitialSeparatorSizing
from analogbss.separator.weights import WeightMapping, get_state_nodes, get_weight_names


def build_separator_circuit(
    network: Network,
    ladders: Sequence[Ladder],
    sizing: InitialSeparatorSizing,
    library: CellModelLibrary,
) -> Circuit:
    """Build a fixed-weight separator whose paths are `ladders`, except for lag and finite gain."""
    circuit = build_signal_path(network, ladders, sizing, has_stored_weights=False)
    if sizing.cells.has_bias_weights or not ladders:
        return finalize_circuit(circuit, sizing, library)
    weights = WeightMapping.from_circuit(network, circuit, library)
    weight_voltages = weights.to_voltages(np.concatenate([ladder.weights for ladder in ladders]))
    # Differential drive keeps the multiplier's tail voltage, and thus its bias current, constant.
    node_voltages: dict[str, float] = {}
    for (plus, minus), voltage in zip(weights.pins, weight_voltages.tolist(), strict=True):
        node_voltages |= {plus: -voltage / 2, minus: voltage / 2}
    return finalize_circuit(circuit + Circuit(voltages=node_voltages), sizing, library)


def build_signal_path(
    network: Network,
    ladders: Sequence[Ladder],
    sizing: InitialSeparatorSizing,
    *,
    has_stored_weights: bool,
) -> Circuit:
    """Build the summing stages and the paths' filters, leaving the weight nodes undriven.

    A weight has a differential pair of nodes or, with `has_stored_weights`, a single node. The
    state capacitors still include the parasitics, which `finalize_circuit` subtracts.
    """
    channels = range(1, network.channels + 1)
    amplifier, multiplier = sizing.cells.amplifier.cell, sizing.cells.multiplier.cell
    sized_paths = list(zip(network.paths, ladders, sizing.state_capacitances, strict=True))
    parts = []
    for channel, biases in zip(channels, sizing.summers, strict=True):
        sum_node = sizing.get_sum_node(channel)
        parts.append(
            build_converter(
                f"convert{channel}", sum_node, biases.converter, f"e{channel}", amplifier
            )
        )
        if sizing.has_buffers:
            parts.append(
                build_converter(
                    f"buffer{channel}", f"y{channel}", biases.buffer, sum_node, amplifier
                )
            )
        tap_nodes, weight_nodes, weights = [], [], []
        for path, ladder, capacitances in sized_paths:
            if path.to != channel:
                continue
            tap_nodes += [sizing.get_sum_node(path.source), *get_state_nodes(path)]
            weights += ladder.weights.tolist()
            weight_nodes += [
                (VREF, name) if has_stored_weights else (f"{name}_p", f"{name}_m")
                for name in get_weight_names(path)
            ]
            if path.order:
                parts.append(_build_path_filter(path, ladder, capacitances, sizing))
        parts.append(
            _build_bias_weights(channel, tap_nodes, weights, sizing)
            if sizing.cells.has_bias_weights
            else build_vector_multiplier(
                f"weigh{channel}", tap_nodes, weight_nodes, sum_node, biases.multiplier, multiplier
            )
        )
    inputs = tuple(f"e{channel}" for channel in channels)
    outputs = tuple(f"y{channel}" for channel in channels)
    return Circuit("separator", inputs, outputs).join_circuits(parts)


def finalize_circuit(
    circuit: Circuit, sizing: InitialSeparatorSizing, library: CellModelLibrary
) -> Circuit:
    """Subtract the parasitics from the capacitors, add the damping ones, and round all values."""
    circuit = _subtract_parasitics(circuit, library)
    if sizing.damping_capacitance:
        sum_nodes = [sizing.get_sum_node(index + 1) for index in range(len(sizing.summers))]
        capacitors = tuple(Capacitor(node, node, sizing.damping_capacitance) for node in sum_nodes)
        circuit += Circuit(capacitors=capacitors)
    return _round_values(circuit)


def sum_pin_capacitances(circuit: Circuit, library: CellModelLibrary) -> dict[str, float]:
    """Return the total capacitance (F) of the cells' pins on each node."""
    capacitances: dict[str, float] = defaultdict(float)
    for instance in circuit.instances:
        parameters = library.get_parameters(circuit, instance)
        for pin, node in instance.pins.items():
            capacitances[node] += parameters[f"c:{pin}:{pin}"]
    return capacitances


def _build_bias_weights(
    channel: int, tap_nodes: Sequence[str], weights: Sequence[float], sizing: InitialSeparatorSizing
) -> Circuit:
    """Build the amplifiers that subtract each tap, times its weight, from a summing node.

    A weight is omitted if it is nearer to zero than to that of the minimum valid bias.
    """
    model, sum_node = sizing.cells.amplifier, sizing.get_sum_node(channel)
    converter_gm = model.get_transconductance(sizing.summers[channel - 1].converter)
    return Circuit().join_circuits(
        create_instance(
            model.cell,
            f"weigh{channel}_{number}",
            (VREF, tap_node, sum_node) if weight > 0 else (tap_node, VREF, sum_node),
            model.get_bias_for_transconductance(abs(weight) * converter_gm),
        )
        for number, (tap_node, weight) in enumerate(zip(tap_nodes, weights, strict=True), 1)
        if abs(weight) * converter_gm > model.transconductances[0] / 2
    )


def _build_path_filter(
    path: Path, ladder: Ladder, capacitances: Floats, sizing: InitialSeparatorSizing
) -> Circuit:
    """Build the Gm-C ladder that generates the states of `path`."""
    gm = np.abs(ladder.build_state_matrices()[0]) * capacitances[:, None]
    get_bias = sizing.cells.amplifier.get_bias_for_transconductance
    input_bias = get_bias(gm[-1, -1])
    forward_biases = [get_bias(value) for value in gm.diagonal(1)]
    feedback_biases = [get_bias(value) for value in gm.diagonal(-1)]
    return build_canonical_filter(
        f"h{path.to}_{path.source}",
        sizing.get_sum_node(path.source),
        get_state_nodes(path),
        capacitances.tolist(),
        input_bias,
        forward_biases,
        feedback_biases,
        is_ladder=True,
        cell=sizing.cells.amplifier.cell,
    )


def _subtract_parasitics(circuit: Circuit, library: CellModelLibrary) -> Circuit:
    """Reduce each capacitor by the pin capacitances of the cells on its node."""
    parasitics = sum_pin_capacitances(circuit, library)
    capacitors = tuple(
        replace(capacitor, value=capacitor.value - parasitics[capacitor.node])
        for capacitor in circuit.capacitors
    )
    return replace(circuit, capacitors=capacitors)


def _round_values(circuit: Circuit) -> Circuit:
    """Round to five significant digits, which is finer than any process and still readable."""

    def round_value(value: float) -> float:
        return float(f"{value:.5g}")

    return replace(
        circuit,
        capacitors=tuple(
            replace(capacitor, value=round_value(capacitor.value))
            for capacitor in circuit.capacitors
        ),
        biases={name: round_value(current) for name, current in circuit.biases.items()},
        voltages={name: round_value(voltage) for name, voltage in circuit.voltages.items()},
        storage_nodes={
            name: replace(node, initial_voltage=round_value(node.initial_voltage))
            for name, node in circuit.storage_nodes.items()
        },
    )
