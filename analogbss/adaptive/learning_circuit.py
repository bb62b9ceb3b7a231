"""The learning circuit of an adaptive separator: w' = rate f(y) z, for each weight w.

A learning cell with bias I and gain g drives I g F(f) tanh(z / V) into the weight's capacitor C.
These are the thesis's (7.43) and (7.48), with measured g and V in place of the ideal values. Each
capacitor is sized so that an error in its weight decays at the target rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analogbss.adaptive.config import AdaptationConfig
from analogbss.adaptive.gain_stages import (
    PREFERRED_STORAGE_CAPACITANCE,
    SLOW_SERVO_CORNER,
    GainStageBuilder,
    build_storage_capacitor,
)
from analogbss.adaptive.nonlinearities import NonlinearityCircuit, build_nonlinearity
from analogbss.adaptive.schedule import (
    MIN_RATE_DECAY,
    build_clock_schedule,
    compute_learning_rates,
    get_target_rate_decay,
)
from analogbss.circuit import VREF, Circuit, get_default_cells
from analogbss.circuit.cell_equations import FUNCTIONS
from analogbss.circuit.composites import create_instance
from analogbss.circuit.schedule import StorageNode
from analogbss.common.numerics import Floats
from analogbss.network import Path
from analogbss.network.ladder import Ladder
from analogbss.separator.planner import get_usable_currents
from analogbss.separator.weights import WeightMapping, get_state_nodes, get_weight_names

# Added to the diagonal of the taps' covariance before inversion. A smaller value would amplify
# components that have almost no power in the band.
_COVARIANCE_REGULARIZATION = 0.03
# Phase lag (rad) of a regressor at the upper band edge, in its gain stage and again in the learning
# cell. f(y) has about the same lag.
_REGRESSOR_PHASE_LAG = 0.3


@dataclass(frozen=True)
class _Regressor:
    """The regressor z of one weight.

    Attributes
    ----------
    weight_name : str
        The weight's name, which is also that of its storage node.
    channel : int
        The output whose f(y) it is multiplied with.
    gain : float
        The correlation of z with the weight's tap, per unit of source variance.
    circuit : Circuit
        The stage that drives the node `z_<weight_name>`.
    learning_cell : str
        Name of the cell that multiplies f(y) and z.
    clock : str
        The clock that gates the learning cell. Cells with the same clock share a bias line.
    """

    weight_name: str
    channel: int
    gain: float
    circuit: Circuit
    learning_cell: str
    clock: str


@dataclass(frozen=True)
class LearningCircuitBuilder:
    """Builds the circuit that learns the `weights` of a signal path that consists of `ladders`.

    `amplitude` is the rated peak input, in V.
    """

    config: AdaptationConfig
    stages: GainStageBuilder
    weights: WeightMapping
    ladders: Sequence[Ladder]
    amplitude: float

    @cached_property
    def rate_decay(self) -> float:
        """The ratio of the first to the last learning rate, limited by the cells' bias ranges."""
        cells = {regressor.learning_cell for regressor in self._regressors}
        bias_ratio = min(maximum / minimum for minimum, maximum in map(self._get_bias_range, cells))
        return min(get_target_rate_decay(self.config), max(bias_ratio, MIN_RATE_DECAY))

    def build_circuit(self, initial_weights: Floats, rate_multiplier: float) -> Circuit:
        """Build the circuit, with `rate_multiplier` times the nominal learning rates."""
        regressors = self._regressors
        final_rate = rate_multiplier * compute_learning_rates(self.config, self.rate_decay)[-1]
        capacitances_per_bias = [
            self._compute_capacitance_per_bias(index, regressor) / final_rate
            for index, regressor in enumerate(regressors)
        ]
        final_biases = self._select_final_biases(capacitances_per_bias)

        parts = [regressor.circuit for regressor in regressors]
        parts += self._build_source_servos()
        parts += [nonlinearity.circuit for nonlinearity in self._nonlinearities.values()]
        initial_voltages = self.weights.to_voltages(initial_weights)
        for regressor, capacitance_per_bias, voltage in zip(
            regressors, capacitances_per_bias, initial_voltages, strict=True
        ):
            name, clock = regressor.weight_name, regressor.clock
            nodes = (*self._nonlinearities[regressor.channel].nodes, f"z_{name}", VREF, name)
            initial_bias = final_biases[clock] * self.rate_decay
            parts += [
                create_instance(
                    regressor.learning_cell, f"learn_{name}", nodes, initial_bias, f"b_{clock}"
                ),
                build_storage_capacitor(name, capacitance_per_bias * final_biases[clock]),
                Circuit(storage_nodes={name: StorageNode(float(voltage), clock)}),
            ]
        max_delay = max(
            self.stages.get_parameter(regressor.learning_cell, "lag")
            / final_biases[regressor.clock]
            for regressor in regressors
        )
        schedule = build_clock_schedule(self.config, self.rate_decay, final_biases, max_delay)
        return replace(Circuit().join_circuits(parts), schedule=schedule)

    def _select_final_biases(self, capacitances_per_bias: list[float]) -> dict[str, float]:
        """Return the bias (A) of each clock's learning cells at the last learning rate.

        It is the lowest bias that is fast enough and gives every weight the preferred capacitance,
        unless the bias at the first rate would then be invalid.
        """
        biases: dict[str, float] = {}
        for regressor, capacitance_per_bias in zip(
            self._regressors, capacitances_per_bias, strict=True
        ):
            min_bias, max_bias = self._get_bias_range(regressor.learning_cell)
            bias = max(min_bias, PREFERRED_STORAGE_CAPACITANCE / capacitance_per_bias)
            bias = min(bias, max_bias / self.rate_decay)
            biases[regressor.clock] = max(bias, biases.get(regressor.clock, 0.0))
        return biases

    def _get_bias_range(self, cell: str) -> tuple[float, float]:
        """Return the minimum bias (A) at which a learning cell is fast enough, and the maximum."""
        get_parameter = self.stages.get_parameter
        # The difference between the delays of the two inputs, times the bias.
        delay_charge = abs(get_parameter(cell, "weight_lag") - get_parameter(cell, "lag"))
        bias_for_speed = delay_charge * 2 * np.pi * self.stages.band[1] / _REGRESSOR_PHASE_LAG
        min_bias, max_bias = get_usable_currents(self.stages.library.models[cell])
        return max(min_bias, bias_for_speed), max_bias

    @cached_property
    def _source_quantiles(self) -> Floats:
        """Equally likely values (V) of a source whose mixtures peak at the rated amplitude.

        Speech is modelled by a Laplace distribution, and other sources by that of a sinusoid.
        """
        uniform = (np.arange(400) + 0.5) / 200 - 1
        if self.config.is_speech:
            return np.asarray(0.07 * self.amplitude * np.sign(uniform) * -np.log1p(-abs(uniform)))
        return np.asarray(0.6 * self.amplitude * np.sin(np.pi / 2 * uniform))

    @cached_property
    def _nonlinearities(self) -> dict[int, NonlinearityCircuit]:
        """The circuit for f(y) of each channel that has a weight."""
        return {
            channel: build_nonlinearity(
                self.config.rule, self.stages, channel, self.amplitude, self._source_quantiles
            )
            for channel in sorted({path.to for path in self.weights.network.paths})
        }

    @cached_property
    def _regressors(self) -> list[_Regressor]:
        """The regressors, in the order of `weights.names`."""
        return [
            regressor
            for path, ladder in zip(self.weights.network.paths, self.ladders, strict=True)
            for regressor in self._build_path_regressors(path, ladder)
        ]

    def _build_path_regressors(self, path: Path, ladder: Ladder) -> list[_Regressor]:
        """Build the regressor of each weight of `path`.

        A path's taps are strongly correlated, so some weight errors would decay very slowly. Each
        regressor therefore combines the taps by the inverse of their covariance over the band. The
        thesis's sinh rule uses each tap separately.
        """
        low, high = self.stages.band
        if self.config.is_speech:
            # Most of the power of speech is near the lower band edge.
            frequencies = np.geomspace(low / 2, high / 2, 60)
        else:
            frequencies = np.linspace(low, high, 60)
        tap_responses = ladder.compute_tap_responses(frequencies)
        covariance = (tap_responses.conj().T @ tap_responses).real / len(frequencies)
        is_sinh_rule = self.config.rule == "sinh"
        if is_sinh_rule:
            covariance = np.diag(covariance.diagonal()) * len(covariance) / 2
        coefficients = np.linalg.inv(
            covariance + _COVARIANCE_REGULARIZATION * np.eye(len(covariance))
        )
        peak_gains = np.abs(tap_responses @ coefficients).max(axis=0)

        # An offset would dominate a regressor, so the servo's estimate of it is subtracted.
        input_nodes = [f"y{path.source}", *get_state_nodes(path), f"u{path.source}_mean"]
        dc_tap_gains = ladder.compute_tap_responses(np.zeros(1))[0].real
        coefficients = np.column_stack([coefficients, -coefficients @ dc_tap_gains])

        regressors = []
        for index, name in enumerate(get_weight_names(path)):
            gain = float(self.stages.linear_range / self.amplitude / peak_gains[index])
            input_gains: dict[tuple[str, ...], float] = {
                (node, VREF): gain * coefficient
                for node, coefficient in zip(input_nodes, coefficients[index].tolist(), strict=True)
            }
            stage = self.stages.build_stage(
                f"z_{name}", "amplifier", input_gains, _REGRESSOR_PHASE_LAG
            )
            is_direct = index == 0
            cell = "learning_sinh_tanh" if is_sinh_rule and is_direct else "learning_multiplier"
            clock = "direct" if is_direct else "states"
            regressors.append(_Regressor(name, path.to, gain, stage, cell, clock))
        return regressors

    def _build_source_servos(self) -> list[Circuit]:
        """Build the offset servo of each channel that feeds a path but has no nonlinearity."""
        source_channels = {path.source for path in self.weights.network.paths}
        servos = []
        for channel in sorted(source_channels - self._nonlinearities.keys()):
            mean_node = f"u{channel}_mean"
            servos.append(
                self.stages.build_servo(mean_node, (f"y{channel}", mean_node), SLOW_SERVO_CORNER)
            )
        return servos

    def _compute_capacitance_per_bias(self, weight_index: int, regressor: _Regressor) -> float:
        """Return the ratio of capacitance to bias (F/A) that gives a learning rate of 1/s."""
        cell, values = regressor.learning_cell, self._source_quantiles
        cell_gain, signal_range, weight_range = (
            self.stages.get_parameter(cell, name) for name in ("gain", "range", "weight_range")
        )
        cell_function = FUNCTIONS[
            "sinh" if get_default_cells()[cell].model_type == "sinh" else "tanh"
        ]
        compute_f = self._nonlinearities[regressor.channel].compute_output
        step = self.amplitude / 1000
        above = cell_function(compute_f(values + step) / signal_range)
        below = cell_function(compute_f(values - step) / signal_range)
        mean_slope = np.mean(above - below) / (2 * step)
        # The cell's mean current for a weight error of 1, divided by its bias.
        relative_current = cell_gain * mean_slope * regressor.gain * values.var() / weight_range
        full_scale = self.weights.full_scales[weight_index]
        return float(relative_current * full_scale / self.weights.voltage_scales[weight_index])
