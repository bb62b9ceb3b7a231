"""Sizing of an adaptive separator's signal path, whose weights are not known in advance."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import sqrt

import numpy as np

from analogbss.circuit import CellModelLibrary, Circuit
from analogbss.network import Network
from analogbss.network.ladder import Ladder
from analogbss.separator.checks import add_damping, require_headroom
from analogbss.separator.planner import (
    InitialSeparatorSizing,
    SeparatorCellSelection,
    plan_separator,
)
from analogbss.separator.topology import build_separator_circuit
from analogbss.separator.tuning import select_best_iteration, tune_ladders
from analogbss.separator.weights import get_ladder_weights
from analogbss.signals.generators import Band
from analogbss.simulation.behavioural import BehaviouralTestbench
from analogbss.simulation.testbench import LogSweep

# The weight range of a 2x2 separator. Paths with a gain below 1 need weights of up to 1.7.
_DEFAULT_MAX_WEIGHT = 2.1
_MAX_TUNING_ITERATIONS = 4
# A larger systematic offset (V) of a summing node is cancelled.
_MAX_SYSTEMATIC_OFFSET = 2e-4


def size_signal_path(
    network: Network,
    cells: SeparatorCellSelection,
    library: CellModelLibrary,
    band: Band,
    load: float,
    time_scale: float,
    amplitude: float,
) -> tuple[Sequence[Ladder], InitialSeparatorSizing]:
    """Return ladders whose poles are corrected for lag, and a sizing for any likely weight.

    Damping, headroom and poles are determined for high-gain paths of opposite signs, which stand
    for the unknown weights. The arguments are those of `size_adaptive_separator`.
    """
    test_ladders = _build_test_ladders(network)
    test_network = Network(
        network.channels, tuple(map(Ladder.to_path, test_ladders, network.paths, strict=True))
    )
    max_weight = max(
        _DEFAULT_MAX_WEIGHT / sqrt(network.channels - 1),
        1.3 * np.abs(get_ladder_weights(network)).max(),
    )
    full_range_ladders = [
        replace(ladder, weights=np.full_like(ladder.weights, max_weight)) for ladder in test_ladders
    ]

    def build_model(
        ladders: Sequence[Ladder], sizing: InitialSeparatorSizing
    ) -> BehaviouralTestbench:
        circuit = build_separator_circuit(test_network, ladders, sizing, library)
        return BehaviouralTestbench(circuit, library, load)

    sizing = plan_separator(network, full_range_ladders, cells, band[1], load, time_scale)
    sizing = add_damping(test_network, sizing, partial(build_model, test_ladders))
    sweep = LogSweep(*band)
    require_headroom(build_model(test_ladders, sizing), test_network, sweep, amplitude)
    iterations = tune_ladders(
        test_network,
        test_ladders,
        sweep.frequencies,
        lambda ladders: build_model(ladders, sizing).compute_response(sweep),
        _MAX_TUNING_ITERATIONS,
    )
    return select_best_iteration(iterations).ladders, sizing


def _build_test_ladders(network: Network) -> list[Ladder]:
    """Return the ladders of `network` with large weights, of opposite signs in opposite paths."""
    ladders = []
    for path in network.paths:
        direct_weight = (0.8 if path.to < path.source else -0.8) / (network.channels - 1)
        state_weights = [-direct_weight / max(2, path.order)] * path.order
        weights = np.array([direct_weight, *state_weights])
        ladders.append(replace(Ladder.from_path(path), weights=weights))
    return ladders


def build_offset_currents(signal_path: Circuit, library: CellModelLibrary) -> Circuit:
    """Build a current source for each summing node with a significant systematic offset.

    The weights can close a loop with a high gain at DC, where the sources do not constrain them.
    """
    biases, currents = signal_path.biases, {}
    for converter in signal_path.instances:
        if not converter.name.startswith("convert"):
            continue
        offset_current = sum(
            library.get_parameters(signal_path, instance)["leak"] * biases[instance.bias]
            for instance in signal_path.instances
            if instance.output == converter.output
        )
        conductance = library.models[converter.cell].get_transconductance(biases[converter.bias])
        if abs(offset_current) > _MAX_SYSTEMATIC_OFFSET * conductance:
            currents[converter.output] = float(f"{-offset_current:.3g}")
    return Circuit(currents=currents)
