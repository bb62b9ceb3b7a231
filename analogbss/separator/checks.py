"""Stability and voltage-range checks of a separator circuit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from analogbss.common.units import format_quantity
from analogbss.errors import UnreachableError
from analogbss.network import Network
from analogbss.network.stability import compute_closed_loop_poles
from analogbss.separator.planner import InitialSeparatorSizing
from analogbss.signals import Signal
from analogbss.simulation.behavioural import BehaviouralTestbench
from analogbss.simulation.levels import TestbenchFactory
from analogbss.simulation.testbench import LogSweep

# Target damping ratio of the parasitic modes that the cells' lag adds. The overshoot is about 50%.
_PARASITIC_DAMPING_RATIO = 0.2
# A circuit with any mode below this damping ratio is considered to oscillate.
_MIN_DAMPING_RATIO = 2e-3


def add_damping(
    network: Network,
    sizing: InitialSeparatorSizing,
    build_testbench: Callable[[InitialSeparatorSizing], BehaviouralTestbench],
) -> InitialSeparatorSizing:
    """Return `sizing` with the smallest summing-node capacitance that damps the parasitic modes.

    Direct weights of opposite sign close a loop through two lagging stages, which rings when their
    product approaches 1. Capacitance damps the loop but adds lag, so most networks get none. If no
    capacitance is sufficient, `sizing` is returned unchanged.
    """
    max_intended_pole = np.abs(compute_closed_loop_poles(network)).max(initial=0.0)
    capacitances = sizing.cells.delay_capacitance * 1.5 ** np.arange(-2, 14)
    for capacitance in (0.0, *capacitances):
        candidate = replace(sizing, damping_capacitance=float(capacitance))
        poles = build_testbench(candidate).compute_poles()
        parasitic_poles = (pole for pole in poles if abs(pole) > 3 * max_intended_pole)
        if all(-pole.real >= _PARASITIC_DAMPING_RATIO * abs(pole) for pole in parasitic_poles):
            return candidate
    return sizing


def require_settling(testbench: BehaviouralTestbench) -> None:
    """Raise `UnreachableError` if the circuit has an unstable or almost undamped mode."""
    poles = testbench.compute_poles()
    worst_pole = poles[np.argmax(poles.real / np.abs(poles))]
    if worst_pole.real > -_MIN_DAMPING_RATIO * abs(worst_pole):
        frequency = format_quantity(abs(worst_pole) / 2 / np.pi, "Hz")
        raise UnreachableError(
            f"the circuit would oscillate at {frequency}: the active constraint is the cells' lag. "
            "It is feasible with less loop gain at that frequency (a product of opposite paths "
            "below 1), or with a smaller --time-scale if that frequency is near the paths' poles"
        )


def find_max_amplitude(
    testbench: BehaviouralTestbench, network: Network, sweep: LogSweep
) -> tuple[str, float]:
    """Return the node that a tone from one source overdrives first, and the amplitude (V) of that.

    The tone is at any frequency of `sweep`, and the amplitude is the peak of its largest mixture.
    """
    mixing = network.compute_mixing_matrix(sweep.frequencies)
    max_mixing_gains = np.abs(mixing).max(axis=1, keepdims=True)
    source_gains = np.abs(testbench.compute_node_gains(sweep) @ mixing) / max_mixing_gains
    node_gains = source_gains.max(axis=(0, 2))
    voltage_limits = testbench.library.get_voltage_limits(testbench.circuit)
    # The factor 2 allows for two sources that partly cancel in a mixture, and so each exceed it.
    max_amplitudes = {
        node: voltage_limits[node][1] / max(2 * gain, 1.0)
        for node, gain in zip(testbench.circuit.free_nodes, node_gains, strict=True)
    }
    return min(max_amplitudes.items(), key=lambda entry: entry[1])


def require_headroom(
    testbench: BehaviouralTestbench, network: Network, sweep: LogSweep, amplitude: float
) -> None:
    """Raise `UnreachableError` if `amplitude` (V) exceeds that of `find_max_amplitude`."""
    node, max_amplitude = find_max_amplitude(testbench, network, sweep)
    if amplitude > max_amplitude:
        voltage_limits = testbench.library.get_voltage_limits(testbench.circuit)
        raise UnreachableError(
            f"amplitude={format_quantity(amplitude, 'V')} is infeasible: node {node} could exceed "
            f"the cells' valid range of {format_quantity(voltage_limits[node][1], 'V')}. It is "
            f"feasible with an --amplitude of {format_quantity(0.99 * max_amplitude, 'V')}, and "
            f"{format_quantity(max_amplitude / 4, 'V')} keeps distortion low"
        )


def has_ringing(testbenches: TestbenchFactory, amplitude: float) -> bool:
    """Return whether the transistor-level circuit keeps oscillating after an input pulse.

    The pulse has the height `amplitude` (V). The time step resolves the summing cells' delays,
    because a step that suits audio signals would hide the oscillation.
    """
    circuit, library = testbenches.circuit, testbenches.library
    delays = [
        library.get_parameters(circuit, instance)["lag"] / circuit.biases[instance.bias]
        for instance in circuit.instances
        # A bias weight is as slow as it is small, so its delay is not that of its stage.
        if instance.name.startswith("convert") or circuit.get_cell(instance).has_weight
    ]
    sample_count = int(min(300 * max(delays) / min(delays), 4000))
    pulse = np.zeros((sample_count, len(circuit.inputs)))
    pulse[1:5] = amplitude / np.arange(1, len(circuit.inputs) + 1)
    testbench = replace(testbenches, load=0.0).create_spice_testbench("transistor")
    inputs = Signal.sampled(pulse, 2 / min(delays))
    outputs = testbench.run_transient(inputs, steps_per_sample=1, align_steps=False).values
    # The second difference keeps fast oscillation, and removes the paths' slow response.
    initial, final = np.split(np.abs(np.diff(outputs, 2, axis=0)), [-sample_count // 4])
    return bool(final.max() > 0.02 * initial.max())
