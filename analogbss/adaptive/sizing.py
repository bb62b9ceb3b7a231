"""Sizing of an adaptive separator: its signal path, and then its learning rates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import sqrt

import numpy as np

from analogbss.adaptive.config import AdaptationConfig
from analogbss.adaptive.design import AdaptiveDesign, AdaptiveMeasurements
from analogbss.adaptive.gain_stages import COMMON_LEARNING_CELLS, GainStageBuilder
from analogbss.adaptive.learning_circuit import LearningCircuitBuilder
from analogbss.adaptive.nonlinearities import RULE_CELLS
from analogbss.adaptive.scenarios import AdaptationScenario, compute_final_sdr
from analogbss.adaptive.schedule import compute_learning_rates
from analogbss.adaptive.signal_path import build_offset_currents, size_signal_path
from analogbss.characterization import load_cell_models
from analogbss.circuit import Circuit
from analogbss.circuit.schedule import RUN, ClockPhase, ClockSchedule
from analogbss.common.blas import single_threaded_blas
from analogbss.common.numerics import Floats
from analogbss.common.progress import report_progress
from analogbss.common.workers import map_parallel
from analogbss.design.requirements import Requirements
from analogbss.errors import InputError
from analogbss.netlisting.edit_detection import compute_checksums
from analogbss.netlisting.hierarchy import count_transistors
from analogbss.netlisting.rendering import render_transistor_netlist
from analogbss.network import Network
from analogbss.network.stability import require_stability
from analogbss.pdk.process import Process
from analogbss.separator.planner import SeparatorCellSelection, check_cell_count
from analogbss.separator.topology import build_signal_path, finalize_circuit
from analogbss.separator.weights import WeightMapping, get_ladder_weights
from analogbss.signals import Signal
from analogbss.signals.generators import Band
from analogbss.simulation.behavioural import BehaviouralTestbench
from analogbss.simulation.levels import TestbenchFactory

_VOICE_BAND = (300.0, 3000.0)
# The range of the ratio of a band's upper to its lower edge.
_MIN_BAND_RATIO, _MAX_BAND_RATIO = 1.2, 100
# The candidate learning rates, relative to the nominal ones, and the scenarios that score each.
_RATE_MULTIPLIERS, _SCENARIO_COUNT = (0.8, 1.2, 1.8), 6


def get_learning_band(network: Network, band: Band | None) -> Band:
    """Validate and return `band` (Hz).

    The default is the voice band or, if the poles are far from that, the decade around them.
    """
    if band:
        if not _MIN_BAND_RATIO <= band[1] / band[0] <= _MAX_BAND_RATIO:
            raise InputError(
                f"band=({band[0]:g}, {band[1]:g}) Hz is invalid: for learning, it must end "
                f"{_MIN_BAND_RATIO} to {_MAX_BAND_RATIO} times above its start"
            )
        return band
    centre_frequency = sqrt(np.prod(network.pole_frequency_range or _VOICE_BAND))
    if _VOICE_BAND[0] / 3 <= centre_frequency <= _VOICE_BAND[1] * 3:
        return _VOICE_BAND
    low = float(f"{centre_frequency / sqrt(10):.1g}")
    return low, 10 * low


def size_adaptive_separator(
    network: Network,
    process: Process,
    amplitude: float,
    load: float,
    target: float,
    band: Band,
    time_scale: float,
    config: AdaptationConfig,
    name: str = "separator",
    requirements: Requirements | None = None,
) -> AdaptiveDesign:
    """Size a separator that learns on chip, and measure its offset, power and droop in ngspice.

    Parameters
    ----------
    network : Network
        The poles and the initial weights, with `time_scale` already applied.
    process : Process
        The process.
    amplitude : float
        Rated peak input, in V.
    load : float
        Capacitance on each output, in F.
    target : float
        Required final SDR, in dB.
    band : tuple of float
        The band of the sources, in Hz.
    time_scale : float
        The factor that was applied to the frequencies of `network`.
    config : AdaptationConfig
        The learning options.
    name : str
        Name of the top subcircuit.
    requirements : Requirements, optional
        Stored in the design, for verification.

    Returns
    -------
    AdaptiveDesign
        The design, which may have violations.

    Raises
    ------
    UnreachableError
        If the request is infeasible. The message has the active constraint and a suggestion.
    """
    _validate_network(network)
    library = load_cell_models(
        process, [*process.summing_cell_names, *COMMON_LEARNING_CELLS, *RULE_CELLS[config.rule]]
    )
    cells = SeparatorCellSelection(*(library.models[cell] for cell in process.summing_cell_names))

    report_progress("Sizing the signal path")
    ladders, sizing = size_signal_path(network, cells, library, band, load, time_scale, amplitude)
    signal_path = build_signal_path(network, ladders, sizing, has_stored_weights=True)
    signal_path += build_offset_currents(signal_path, library)
    weights = WeightMapping.from_circuit(network, signal_path, library)
    builder = LearningCircuitBuilder(
        config, GainStageBuilder(library, band), weights, ladders, amplitude
    )

    report_progress("Tuning the learning rates on the behavioural model")
    initial_weights, candidates = get_ladder_weights(network), []
    for rate_multiplier in _RATE_MULTIPLIERS:
        learning_circuit = builder.build_circuit(initial_weights, rate_multiplier)
        circuit = replace(signal_path, name=name, schedule=learning_circuit.schedule)
        candidates.append(finalize_circuit(circuit + learning_circuit, sizing, library))
    scenario_sdrs = _score_candidates(
        [BehaviouralTestbench(candidate, library, load) for candidate in candidates],
        partial(AdaptationScenario.from_seed, network, config, band, amplitude),
    )
    # The mean residual power is minimised, so the hardest scenarios have the most influence.
    best_index = int((10 ** (-scenario_sdrs / 10)).mean(axis=1).argmin())
    circuit, rate_multiplier = candidates[best_index], _RATE_MULTIPLIERS[best_index]
    netlist = render_transistor_netlist(circuit, process, library)

    report_progress("Measuring in ngspice")
    testbenches = TestbenchFactory(circuit, library, netlist, load)
    drift_rates = _measure_drift_rates(testbenches, config.settling_time)
    testbench = testbenches.create_spice_testbench("transistor")
    operating_point = testbench.solve_operating_point()
    weights_per_volt = weights.full_scales / weights.voltage_scales
    nominal_rates = compute_learning_rates(config, builder.rate_decay)
    circuit = _add_leakage_currents(circuit, drift_rates)
    return AdaptiveDesign(
        process=process.name,
        amplitude=amplitude,
        load=load,
        band=band,
        transistors=count_transistors(netlist, circuit.name, process.scale),
        circuit=circuit,
        library=library,
        netlist=netlist,
        target=target,
        time_scale=time_scale,
        network=network,
        config=config,
        rates=[rate_multiplier * rate for rate in nominal_rates],
        measured=AdaptiveMeasurements(
            trials=scenario_sdrs[best_index].tolist(),
            offset=[operating_point[node] for node in circuit.outputs],
            power=testbench.measure_power(),
            droop=(weights_per_volt * [drift_rates[node] for node in weights.names]).tolist(),
        ),
        variation=process.variation,
        requirements=requirements or Requirements(),
        checksums=compute_checksums(netlist, circuit),
    )


def _validate_network(network: Network) -> None:
    require_stability(network)
    if not network.paths:
        raise InputError("the network has no path, so it has no weight to learn")
    # Each weight needs its multiplier, its learning cell, and the stage that forms its regressor.
    path_cell_count = sum((path.order + 1) * (path.order + 6) for path in network.paths)
    check_cell_count(11 * network.channels + path_cell_count)


def _score_candidates(
    testbenches: Sequence[BehaviouralTestbench], build_scenario: Callable[[int], AdaptationScenario]
) -> Floats:
    """Return the final SDR (dB) of the worst output, as [testbench, scenario]."""

    def score_scenario(seed: int) -> list[float]:
        scenario = build_scenario(seed)
        return [_simulate_final_sdr(testbench, scenario) for testbench in testbenches]

    with single_threaded_blas:
        return np.array(map_parallel(score_scenario, range(_SCENARIO_COUNT))).T


def _simulate_final_sdr(testbench: BehaviouralTestbench, scenario: AdaptationScenario) -> float:
    """Return the final SDR (dB) of the worst output, or 0 if a weight leaves its valid range."""
    try:
        outputs = testbench.run_transient(scenario.inputs)
        return float(compute_final_sdr(outputs, scenario.sources).min())
    except InputError:
        return 0.0


def _measure_drift_rates(testbenches: TestbenchFactory, duration: float) -> dict[str, float]:
    """Return the drift (V/s) of each storage node at transistor level, with the weights held.

    The drift is measured over the second half of `duration` (s). A servo's node, which is never
    held, gets 0.
    """
    circuit, storage_nodes = testbenches.circuit, testbenches.circuit.storage_nodes
    hold_phase = ClockPhase(duration, (RUN,), circuit.schedule.phases[-1].biases)
    held_circuit = replace(circuit, schedule=ClockSchedule((hold_phase,)))
    initial_voltages = {name: node.initial_voltage for name, node in storage_nodes.items()}
    held_testbenches = testbenches.with_schedule(held_circuit, initial_voltages)
    silence = Signal.sampled(np.zeros((21, len(circuit.inputs))), 20 / duration)
    result = held_testbenches.create_spice_testbench("transistor").record_transient(silence)
    slopes = (result.stored_voltages[20] - result.stored_voltages[10]) / (duration / 2)
    return {
        name: slope * (node.clock != RUN)
        for (name, node), slope in zip(storage_nodes.items(), slopes.tolist(), strict=True)
    }


def _add_leakage_currents(circuit: Circuit, drift_rates: dict[str, float]) -> Circuit:
    """Give each storage node the leakage current with which the models reproduce its drift."""
    capacitances = {capacitor.node: capacitor.value for capacitor in circuit.capacitors}
    storage_nodes = {
        name: replace(node, leakage_current=float(f"{drift_rates[name] * capacitances[name]:.3g}"))
        for name, node in circuit.storage_nodes.items()
    }
    return replace(circuit, storage_nodes=storage_nodes)
