"""Transient simulation of an adaptive separator, with the weights recorded."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analogbss.adaptive.design import AdaptiveDesign
from analogbss.circuit.schedule import CircuitState
from analogbss.common.plotting import Plottable
from analogbss.errors import InputError
from analogbss.network import Network
from analogbss.separator.design import NetworkDesign
from analogbss.signals import Signal
from analogbss.simulation.levels import Level


@dataclass(frozen=True, eq=False)
class AdaptationResult(Plottable):
    """The result of a simulation in which a separator's weights are learned.

    Parameters
    ----------
    design : NetworkDesign
        The simulated design.
    outputs : Signal
        The outputs at the times of the input, in V relative to the reference.
    weights : Signal
        One column for each of `names`, at up to a few thousand times.
    state : CircuitState or None
        The final state, from which an adaptive design can continue at any simulation level.
    """

    design: NetworkDesign
    outputs: Signal
    weights: Signal
    state: CircuitState | None = None

    @property
    def names(self) -> list[str]:
        """The name of each weight."""
        return self.design.weights.names

    @property
    def network(self) -> Network:
        """The network with the design's poles and the final weights."""
        return self.design.weights.to_network(self.weights.values[-1])

    def summary(self) -> dict[str, Any]:
        """Summarise the run in JSON-compatible values.

        Returns
        -------
        dict
            The summary of `outputs`, and under `weights` the final value of each weight.
        """
        final_weights = dict(zip(self.names, self.weights.values[-1].tolist(), strict=True))
        return {**self.outputs.summary(), "weights": final_weights}

    def append_run(self, next_run: AdaptationResult) -> AdaptationResult:
        """Concatenate this run with its continuation.

        Parameters
        ----------
        next_run : AdaptationResult
            A run that starts at the last sample of this one.

        Returns
        -------
        AdaptationResult
            Both runs, with the state of `next_run`.
        """
        return replace(
            next_run,
            outputs=_concatenate_signals(self.outputs, next_run.outputs),
            weights=_concatenate_signals(self.weights, next_run.weights),
        )


def _concatenate_signals(first: Signal, second: Signal) -> Signal:
    """Return the samples of `first` that precede `second`, followed by `second`."""
    is_earlier = first.time < second.start - 1e-9 * first.duration
    times = np.concatenate([first.time[is_earlier], second.time])
    return Signal(times, np.vstack([first.values[is_earlier], second.values]))


def run_adaptive(
    design: AdaptiveDesign,
    inputs: Signal,
    level: Level = "behavioural",
    transistors: Collection[str] = (),
    initial_state: CircuitState | None = None,
) -> AdaptationResult:
    """Simulate `design` on evenly sampled `inputs`, from `initial_state` or else from reset.

    `transistors` names the instances that a macromodel simulation keeps at transistor level.
    """
    assert inputs.period
    testbenches, start_time = design.testbenches, 0.0
    if initial_state:
        testbenches = testbenches.resume_from(initial_state, inputs.duration)
        start_time = initial_state.time
    result = testbenches.get_testbench(level, transistors).record_transient(inputs)

    # The weights are recorded at every `stride`-th sample, and at the last one.
    names, storage_nodes = design.weights.names, list(design.circuit.storage_nodes)
    voltages = result.stored_voltages[:, [storage_nodes.index(name) for name in names]]
    sample_indices = np.arange(len(voltages)) * result.stride
    is_before_end = sample_indices < len(inputs) - 1
    voltages = np.vstack([voltages[is_before_end], [result.final_voltages[name] for name in names]])
    times = np.append(sample_indices[is_before_end] * inputs.period, inputs.duration)
    weights = Signal(inputs.start + times, design.weights.values(voltages))
    state = CircuitState(start_time + inputs.duration, result.final_voltages)
    return AdaptationResult(design, result.outputs, weights, state)


def run_warmup(
    design: AdaptiveDesign,
    inputs: Signal,
    switch_time: float,
    initial_state: CircuitState | None = None,
) -> tuple[AdaptationResult | None, Signal]:
    """Simulate the first `switch_time` seconds of `inputs` on the behavioural model.

    Returns that run, or None if `switch_time` rounds to zero samples, and the remaining inputs.
    """
    assert inputs.period
    switch_index = round(switch_time / inputs.period)
    if switch_index > len(inputs) - 2:
        raise InputError(
            f"handover={switch_time:g} s must come before the input ends, at {inputs.duration:g} s"
        )
    if not switch_index:
        return None, inputs
    warmup_inputs = inputs.slice_samples(slice(0, switch_index + 1))
    warmup_run = run_adaptive(design, warmup_inputs, initial_state=initial_state)
    return warmup_run, inputs.slice_samples(slice(switch_index, len(inputs)))
