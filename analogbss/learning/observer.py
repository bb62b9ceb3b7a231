"""Run an online estimator on a circuit's simulated outputs and states, instead of its model's."""

from dataclasses import replace
from typing import Any

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.errors import InputError
from analogbss.learning import rule_parameters
from analogbss.learning.online_base import OnlineEstimator
from analogbss.learning.online_state import OnlineState
from analogbss.network import Network
from analogbss.network.ladder import Ladder
from analogbss.signals import Signal

# The circuit's offsets are averaged over this many samples, for a rule that needs zero means.
OFFSET_AVERAGING_LENGTH = 2000


class CircuitObserver:
    """Updates the weights of a feedback circuit for `network`, whose input is `recording`.

    Weights and taps are in the circuit's order: for each path, the direct one and then its ladder's
    states. The matrix W of a static feedforward `estimator` is realized as the feedback network
    with the same outputs.
    """

    def __init__(self, estimator: Any, network: Network, recording: Signal) -> None:
        if not isinstance(estimator, OnlineEstimator):
            raise InputError("this method learns from a whole recording, not sample by sample")
        if estimator.start is not None:
            raise InputError("learning starts at the design's weights, so it takes no start")
        assert recording.period
        has_states = any(path.order for path in network.paths)
        if not estimator.is_feedback and (has_states or "order" in estimator.get_setting_names()):
            raise InputError(
                "this feedback circuit cannot realize the feedforward network of this method"
            )
        start = network if estimator.is_feedback else None
        setup = replace(estimator, start=start).create_setup(recording, len(recording))
        self._state = OnlineState(setup, recording.period, len(recording))
        is_gain_control = setup.parameters.rule == rule_parameters.GAIN_CONTROL
        self._removes_offsets = is_gain_control or bool(setup.input_offset.any())
        self._endpoints = [(path.to - 1, path.source - 1) for path in network.paths]
        self._weight_map = self._build_weight_map()
        if estimator.is_feedback:
            setup.rate_multipliers[:] *= self._weight_map.any(axis=0)
        self._offsets = np.zeros(network.channels + len(self._weight_map))

    def update_weights(self, inputs: Floats, outputs: Floats, taps: Floats) -> Floats:
        """Learn from one sample of the circuit, and return its next weights."""
        state, setup, n = self._state, self._state.setup, len(outputs)
        observed = np.concatenate([outputs, taps])
        if self._removes_offsets:
            averaged_count = min(state.sample_count + 1, OFFSET_AVERAGING_LENGTH)
            self._offsets += (observed - self._offsets) / averaged_count
            observed = observed - self._offsets
        model_inputs = setup.input_matrix @ (inputs - setup.input_offset)
        if setup.parameters.is_feedback:
            observed = observed * setup.input_matrix[0, 0]
            model_states = (observed[n:] @ self._weight_map)[n * n : -n]
            state.process_circuit_sample(model_inputs, observed[:n], model_states)
            return self._weight_map @ state.weights
        model_outputs = observed[:n] / self._compute_mixing_matrix().diagonal() + state.weights[-n:]
        state.process_circuit_sample(model_inputs, model_outputs, taps[:0])
        mixing = self._compute_mixing_matrix()
        return np.array([mixing[i, j] / mixing[j, j] for i, j in self._endpoints])

    def _build_weight_map(self) -> Floats:
        """Return the matrix that maps the estimator's weights to the circuit's.

        Its transpose maps the circuit's taps to the estimator's.
        """
        state, n = self._state, self._state.setup.channel_count
        blocks, state_index = {}, 0
        for path in state.setup.paths:
            block = np.zeros((path.order + 1, len(state.weights)))
            block[0, (path.to - 1) * n + path.source - 1] = 1
            for unit_vector in np.eye(path.order):
                c = tuple(unit_vector * state.state_scales[state_index])
                block[:, n * n + state_index] = Ladder.from_path(replace(path, c=c, d=0.0)).weights
                state_index += 1
            blocks[path.to - 1, path.source - 1] = block
        return np.vstack([blocks[endpoints] for endpoints in self._endpoints])

    def _compute_mixing_matrix(self) -> Floats:
        """Return the inverse of a static feedforward estimator's total unmixing matrix."""
        state, n = self._state, self._state.setup.channel_count
        unmixing = state.weights[: n * n].reshape(n, n) @ state.setup.input_matrix
        return np.asarray(np.linalg.inv(unmixing), float)
