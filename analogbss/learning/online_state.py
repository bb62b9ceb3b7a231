"""The state of an online estimator between calls of the compiled loop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analogbss.common.numerics import Floats, discretise_system
from analogbss.errors import InputError
from analogbss.learning.base import LearningHistory
from analogbss.learning.rule_parameters import (
    AVERAGE_ROW_COUNT,
    RateSchedule,
    RuleParameters,
    StateEquations,
)
from analogbss.network import Network, Path
from analogbss.network.state_space import StateSpaceModel
from analogbss.signals import Signal
lazy from analogbss.learning.kernel import adapt_weights

TARGET_SNAPSHOT_COUNT = 400
MAX_CHUNK_LENGTH = 2**16
# A run has diverged when any of these is reached: the ratio of an output to the peak input, the
# spectral radius of D in a feedback network, or the magnitude of a weight.
MAX_OUTPUT_GAIN = 1e4
MAX_DIRECT_LOOP_GAIN = 4.0
MAX_WEIGHT = 1e50


class DivergedError(InputError):
    """The outputs or the weights of an online estimator diverged."""


@dataclass(frozen=True, eq=False)
class OnlineSetup:
    """The constant configuration of an online run.

    Attributes
    ----------
    parameters : RuleParameters
        The update rule.
    schedule : RateSchedule
        The learning rate.
    paths : sequence of Path
        The poles and the initial weights.
    rate_multipliers : Floats
        The factor on the rate of each weight of D, of C and of the biases, in that order.
    input_offset, input_matrix : Floats
        The network's input is `input_matrix` (e - `input_offset`).
    normalize_states : bool
        Whether state k of a path is a[k] times the canonical state, which bounds its gain.
    noise_covariance : Floats or None
        The covariance of the sensor noise at the network's input, for bias removal.
    """

    parameters: RuleParameters
    schedule: RateSchedule
    paths: Sequence[Path]
    rate_multipliers: Floats
    input_offset: Floats
    input_matrix: Floats
    normalize_states: bool = True
    noise_covariance: Floats | None = None

    @property
    def channel_count(self) -> int:
        return len(self.input_offset)

    def replace_parameters(self, **changes: Any) -> OnlineSetup:
        """Return the setup with `changes` to the fields of its `parameters`."""
        return replace(self, parameters=self.parameters._replace(**changes))


class OnlineState:
    """The weights, filter states and history of one online run.

    `period` is the sample period in seconds. `expected_sample_count` sets the initial interval
    between the snapshots of the history. `weights` has the layout that `kernel` describes.
    """

    def __init__(self, setup: OnlineSetup, period: float, expected_sample_count: int) -> None:
        self.setup, self.period, self.sample_count = setup, period, 0
        channel_count = setup.channel_count
        self._denominators = np.array([a for path in setup.paths for a in path.a])
        self._state_count = len(self._denominators)
        self.state_scales = (
            self._denominators if setup.normalize_states else np.ones(self._state_count)
        )
        self._equations = self._discretise_paths()
        d = StateSpaceModel.from_paths(channel_count, setup.paths).d
        c = np.array([value for path in setup.paths for value in path.c]) / self.state_scales
        self.weights = np.concatenate([d.ravel(), c, np.zeros(channel_count)])
        self._weight_sums, self._summed_count = np.zeros_like(self.weights), 0
        self._filter_state = np.zeros(channel_count + self._state_count)
        self._averages = np.zeros((AVERAGE_ROW_COUNT, len(self.weights)))
        self._snapshot_interval = max(1, expected_sample_count // TARGET_SNAPSHOT_COUNT)
        self._snapshots = [self.weights.copy()]
        self._input_peak = 1.0
        self._transforms_inputs = (
            setup.input_offset.any() or (setup.input_matrix != np.eye(channel_count)).any()
        )

    def process_recording(
        self, recording: Signal, outputs: Floats | None = None, averaging_start: int = 0
    ) -> None:
        """Learn from `recording`, and write the network's outputs to `outputs` if it is given.

        `mean_weights` restarts when the run reaches the sample index `averaging_start`.
        """
        setup, start = self.setup, 0
        recording.require_channels(setup.channel_count)
        if abs((recording.period or 0) / self.period - 1) > 1e-3:
            raise InputError(
                f"the run started at a sample rate of {1 / self.period:g} Hz, "
                "and later chunks must have the same rate"
            )
        while start < len(recording):
            if self.sample_count == averaging_start:
                self._weight_sums[:], self._summed_count = 0, 0
            # A chunk ends at the next snapshot, or where the averaging starts.
            until_snapshot = self._snapshot_interval - self.sample_count % self._snapshot_interval
            chunk_length = min(until_snapshot, MAX_CHUNK_LENGTH)
            if averaging_start > self.sample_count:
                chunk_length = min(chunk_length, averaging_start - self.sample_count)
            rows = slice(start, start + chunk_length)
            inputs = recording.values[rows]
            if self._transforms_inputs:
                inputs = (inputs - setup.input_offset) @ setup.input_matrix.T
            self._input_peak = max(self._input_peak, inputs.max(), -inputs.min())
            self._run_kernel(inputs, np.empty_like(inputs) if outputs is None else outputs[rows])
            start += len(inputs)
            self._record_snapshot()

    def process_circuit_sample(self, inputs: Floats, outputs: Floats, states: Floats) -> None:
        """Learn from one sample of a circuit that has this network's weights."""
        row = np.concatenate([inputs, outputs, states])
        self._run_kernel(row[None], np.empty((1, self.setup.channel_count)))

    @property
    def mean_weights(self) -> Floats:
        return self._weight_sums / self._summed_count

    def build_model(self, weights: Floats) -> Network | StateSpaceModel:
        """Return the model with `weights`: a `Network` if it has feedback and states."""
        setup, n = self.setup, self.setup.channel_count
        d = weights[: n * n].reshape(n, n)
        c = iter(weights[n * n : -n] * self.state_scales)
        paths = [
            replace(path, c=tuple(next(c) for _ in path.a), d=d[path.to - 1, path.source - 1])
            for path in setup.paths
        ]
        if not setup.parameters.is_feedback:
            model = StateSpaceModel.from_paths(n, paths)
            return replace(model, b=model.b @ setup.input_matrix, d=model.d @ setup.input_matrix)
        if self._state_count:
            return Network(n, tuple(paths))
        return StateSpaceModel.from_matrix(np.asarray(np.linalg.inv(np.eye(n) + d), float))

    def build_history(self) -> LearningHistory:
        """Return the snapshots of the weights that have a nonzero learning rate."""
        setup, channels = self.setup, range(1, self.setup.channel_count + 1)
        matrix_name = "d" if setup.parameters.is_feedback or self._state_count else "w"
        labels = [f"{matrix_name} {to},{source}" for to in channels for source in channels]
        for path in setup.paths:
            labels += [f"c{k + 1} {path.to},{path.source}" for k in range(path.order)]
        labels += [f"bias {channel}" for channel in channels]
        indices = np.flatnonzero(setup.rate_multipliers)
        times = self._snapshot_interval * self.period * np.arange(len(self._snapshots), dtype=float)
        values = np.array(self._snapshots)[:, indices]
        return LearningHistory(times, values, [labels[index] for index in indices])

    def _run_kernel(self, inputs: Floats, outputs: Floats) -> None:
        """Process all rows of `inputs`, or raise `DivergedError`."""
        setup = self.setup
        processed_count = adapt_weights(
            inputs,
            outputs,
            self.sample_count,
            self.period,
            setup.parameters,
            setup.schedule,
            self._equations,
            self.weights,
            setup.rate_multipliers,
            self._weight_sums,
            self._filter_state,
            self._averages,
            np.zeros((0, 0)) if setup.noise_covariance is None else setup.noise_covariance,
            MAX_OUTPUT_GAIN * self._input_peak,
        )
        self.sample_count += processed_count
        self._summed_count += processed_count
        if processed_count < len(inputs) or not self._has_bounded_weights():
            raise DivergedError(f"learning diverged after {self.sample_count * self.period:g} s")

    def _has_bounded_weights(self) -> bool:
        if not np.abs(self.weights).max() < MAX_WEIGHT:
            return False
        n = self.setup.channel_count
        d = self.weights[: n * n].reshape(n, n)
        # Divergent feedback can also end in a high-gain loop that only suppresses the outputs.
        if self.setup.parameters.is_feedback and np.abs(d).max() > 1:
            return bool(np.abs(np.linalg.eigvals(d)).max() < MAX_DIRECT_LOOP_GAIN)
        return True

    def _record_snapshot(self) -> None:
        """Store the weights if a snapshot is due, and decimate the history if it is too long."""
        if self.sample_count % self._snapshot_interval == 0:
            self._snapshots.append(self.weights.copy())
        if len(self._snapshots) > 2 * TARGET_SNAPSHOT_COUNT:
            self._snapshot_interval *= 2
            self._snapshots = self._snapshots[::2]

    def _discretise_paths(self) -> StateEquations:
        paths = [path for path in self.setup.paths if path.order]
        orders = [path.order for path in paths]
        first_states = np.cumsum(orders) - orders
        endpoints = [[path.to - 1 for path in paths], [path.source - 1 for path in paths]]
        indices = np.array([*endpoints, first_states, orders], np.uint32).repeat(orders, 1)
        transition = np.zeros((self._state_count, max(orders, default=0)))
        previous_input_gain, input_gain = np.zeros(self._state_count), np.zeros(self._state_count)
        for path, first_state in zip(paths, first_states, strict=True):
            states = slice(first_state, first_state + path.order)
            # The matrix exponential is accurate only if the states have similar magnitudes.
            canonical = StateSpaceModel.from_paths(1, [replace(path, to=1, source=1)])
            normalized = canonical.scaled(self._denominators[states])
            a, previous_b, b = discretise_system(normalized.a, normalized.b, self.period)
            scales = self.state_scales[states] / self._denominators[states]
            transition[states, : path.order] = a * np.outer(scales, 1 / scales)
            previous_input_gain[states] = previous_b[:, 0] * scales
            input_gain[states] = b[:, 0] * scales
        to, source, first_state, order = indices
        return StateEquations(
            to, source, first_state, order, transition, previous_input_gain, input_gain
        )


def create_rate_multipliers(
    channel_count: int, paths: Sequence[Path], include_self_paths: bool = False
) -> Floats:
    """Return 1 for each weight of `paths`, and 0 for all other weights and for the biases."""
    multipliers = [float(include_self_paths or path.to != path.source) for path in paths]
    d_multipliers = np.zeros((channel_count, channel_count))
    for path, multiplier in zip(paths, multipliers, strict=True):
        d_multipliers[path.to - 1, path.source - 1] = multiplier
    c_multipliers = np.repeat(multipliers, [path.order for path in paths])
    return np.concatenate([d_multipliers.ravel(), c_multipliers, np.zeros(channel_count)])
