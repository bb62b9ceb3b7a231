"""Co-simulation of a separator's signal path in ngspice with a learning rule in Python."""

from array import array
from dataclasses import dataclass, replace

import numpy as np

from analogbss.adaptive.rule_adapters import (
    CosimulationSample,
    EstimatorRuleAdapter,
    FunctionRuleAdapter,
    LearningRuleFunction,
)
from analogbss.adaptive.simulation import AdaptationResult
from analogbss.circuit import VREF, Circuit
from analogbss.common.numerics import Floats
from analogbss.learning.base import Estimator
from analogbss.netlisting.mixed_level import edit_subcircuit
from analogbss.netlisting.rendering import render_sources
from analogbss.separator.design import NetworkDesign
from analogbss.separator.weights import WeightMapping, get_state_nodes
from analogbss.signals import Signal
from analogbss.signals.resampling import downsample_values
from analogbss.simulation.levels import Level, TestbenchFactory
from analogbss.simulation.ngspice.cosimulation import run_in_lockstep
from analogbss.simulation.testbench import get_storage_stride

__all__ = ["CosimulationResult", "LearningRuleFunction", "cosimulate_design"]


@dataclass(frozen=True, eq=False)
class CosimulationResult(AdaptationResult):
    """The result of a co-simulation. Its `state` is None.

    Parameters
    ----------
    design, outputs, weights, state
        As for `AdaptationResult`.
    rejected : int
        The number of time steps that ngspice rejected. The learning rule received none of them.
    """

    rejected: int = 0


def cosimulate_design(
    design: NetworkDesign, inputs: Signal, rule: LearningRuleFunction | Estimator, level: Level
) -> CosimulationResult:
    """Simulate the signal path of `design` at `level`, while `rule` sets its weights.

    `rule` is an online estimator, or a function that maps a `CosimulationSample` to the rate of
    change (1/s) of each weight.
    """
    channel_count = design.network.channels
    inputs.require_channels(channel_count)
    adapter = (
        FunctionRuleAdapter(rule)
        if callable(rule)
        else EstimatorRuleAdapter(rule, design.network, inputs)
    )
    testbenches = _extract_signal_path(design)
    testbench = testbenches.create_spice_testbench(level).with_relaxed_tolerances()
    stimulus, oversampling = testbench.reconstruct_input(inputs)
    driver = _WeightDriver(design.weights, testbenches.circuit, adapter, stimulus, inputs.start)
    steps_per_sample = 1 if inputs.band_limited else 2
    rejected_count = run_in_lockstep(
        testbench, stimulus, driver.driven_nodes, driver.compute_drive, steps_per_sample
    )

    history = driver.history.resample_at(stimulus.time - stimulus.start).values
    outputs = inputs.with_values(downsample_values(history[:, :channel_count], oversampling))
    rows = np.r_[0 : len(inputs) - 1 : get_storage_stride(len(inputs)), len(inputs) - 1]
    weights = Signal(inputs.time[rows], history[oversampling * rows, channel_count:])
    return CosimulationResult(design, outputs, weights, rejected=rejected_count)


class _WeightDriver:
    """Passes ngspice's node voltages to a learning rule, and converts its weights to voltages.

    `stimulus` is the input that ngspice receives. The rule's time is ngspice's plus `start_time`.
    """

    def __init__(
        self,
        mapping: WeightMapping,
        circuit: Circuit,
        adapter: FunctionRuleAdapter | EstimatorRuleAdapter,
        stimulus: Signal,
        start_time: float,
    ) -> None:
        self._mapping, self._adapter = mapping, adapter
        self._stimulus, self._start_time = stimulus, start_time
        self._period = stimulus.duration / (len(stimulus) - 1)
        self._channel_count = mapping.network.channels

        # For each weight, the indices of its tap and its output in `circuit.free_nodes`.
        paths, nodes = mapping.network.paths, circuit.free_nodes
        self._tap_indices = [
            nodes.index(node)
            for path in paths
            for node in (f"y{path.source}", *get_state_nodes(path))
        ]
        self._output_indices = np.repeat(
            [path.to - 1 for path in paths], [path.order + 1 for path in paths]
        )

        # A weight's voltage is applied to its wm pin alone, or half of it to each pin. The rows of
        # these matrices are the driven nodes, and their columns the weights.
        self.driven_nodes = [node for pins in mapping.pins for node in pins if node != VREF]
        polarities = np.array(
            [[(node == wm) - (node == wp) for wp, wm in mapping.pins] for node in self.driven_nodes]
        )
        self._drive_matrix = polarities / np.abs(polarities).sum(axis=0)

        initial_voltages = np.array([circuit.voltages[node] for node in self.driven_nodes])
        self._weights = mapping.values(initial_voltages @ polarities)
        self._rates, self._previous_time = np.zeros_like(self._weights), 0.0
        self._records = array("d")

    @property
    def history(self) -> Signal:
        """The outputs, followed by the weights, at every accepted time point."""
        table = np.reshape(self._records, (-1, 1 + self._channel_count + len(self._weights)))
        return Signal(table[:, 0], table[:, 1:])

    def compute_drive(self, time: float, node_voltages: Floats) -> tuple[Floats, Floats]:
        """Return the voltages (V) and slopes (V/s) of `driven_nodes`, from `time` (s) onwards."""
        outputs, period = node_voltages[: self._channel_count], self._period
        sample = CosimulationSample(
            time=self._start_time + time,
            inputs=self._interpolate_inputs(time),
            outputs=outputs.copy(),
            errors=node_voltages[self._output_indices],
            taps=node_voltages[self._tap_indices],
            weights=self._weights + (time - self._previous_time) * self._rates,
        )
        weights, self._rates = self._adapter.update_weights(sample)
        voltages, next_voltages = self._mapping.to_voltages(
            np.array([weights, weights + period * self._rates])
        )
        # Converting back applies the clipping of the voltages to the weights.
        self._weights, self._previous_time = self._mapping.values(voltages), time
        self._records.extend([time, *outputs, *self._weights])
        return self._drive_matrix @ voltages, self._drive_matrix @ (
            next_voltages - voltages
        ) / period

    def _interpolate_inputs(self, time: float) -> Floats:
        index = min(int(time / self._period), len(self._stimulus) - 2)
        before, after = self._stimulus.values[index : index + 2]
        return np.asarray(before + (after - before) * min(time / self._period - index, 1.0))


def _extract_signal_path(design: NetworkDesign) -> TestbenchFactory:
    """Return testbenches of `design` without learning cells, and with a source on each weight."""
    circuit, weight_nodes = design.circuit, design.weights.names
    if not circuit.storage_nodes:
        return design.testbenches
    signal_nodes = set(circuit.signal_nodes)
    instances = tuple(instance for instance in circuit.instances if instance.output in signal_nodes)
    signal_path = Circuit(
        name=circuit.name,
        inputs=circuit.inputs,
        outputs=circuit.outputs,
        instances=instances,
        capacitors=tuple(
            capacitor for capacitor in circuit.capacitors if capacitor.node in signal_nodes
        ),
        biases={instance.bias: circuit.biases[instance.bias] for instance in instances},
        voltages={node: circuit.storage_nodes[node].initial_voltage for node in weight_nodes},
        currents=circuit.currents,
    )
    removed_elements = {
        f"x{instance.name}" for instance in circuit.instances if instance.output not in signal_nodes
    }
    # A storage node's switches connect it to its `__feed` and `__start` nodes.
    removed_nodes = {*circuit.free_nodes, *(f"{node}__feed" for node in circuit.storage_nodes)}
    removed_nodes -= {*signal_nodes, *weight_nodes}
    removed_nodes |= {f"{node}__start" for node in weight_nodes}
    weight_sources = render_sources(Circuit(voltages=signal_path.voltages))
    netlist = edit_subcircuit(
        design.netlist, signal_path, removed_elements, removed_nodes, weight_sources
    )
    return replace(design.testbenches, circuit=signal_path, netlist=netlist)
