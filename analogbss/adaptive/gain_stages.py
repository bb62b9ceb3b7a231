"""The gain stages, servos and integrators that condition a learning cell's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import tanh, tau

from analogbss.circuit import VREF, Capacitor, CellModel, CellModelLibrary, Circuit
from analogbss.circuit.composites import build_converter, create_instance
from analogbss.circuit.schedule import StorageNode
from analogbss.common.units import format_quantity
from analogbss.errors import UnreachableError
from analogbss.separator.planner import (
    MAX_CAPACITANCE,
    get_usable_currents,
    get_usable_transconductances,
)

# The cells that every learning rule needs.
COMMON_LEARNING_CELLS = ("amplifier", "linear_amplifier", "fast_multiplier", "learning_multiplier")
# Capacitance (F) of a storage node, if the bias range allows it. Its switches inject a few fC.
PREFERRED_STORAGE_CAPACITANCE = 25e-12
_MIN_STORAGE_CAPACITANCE = PREFERRED_STORAGE_CAPACITANCE / 25
_MAX_STORAGE_CAPACITANCE = 4 * MAX_CAPACITANCE
# Corner frequencies of the offset servos, relative to the lower band edge.
SLOW_SERVO_CORNER, FAST_SERVO_CORNER = 0.04, 0.4
# Quiescent value of a gain-control input, in units of the linear range.
NOMINAL_GAIN_CONTROL = 0.3
# Weight input of a servo's multiplier, in units of the linear range.
_SERVO_WEIGHT = 0.25
# Phase lag (rad) of a stage at the upper band edge. Lag slows learning, but does not bias it.
_DEFAULT_PHASE_LAG = 0.12
# Number of cell inputs that a stage is sized to drive, besides its load.
_FAN_OUT = 6


@dataclass(frozen=True)
class GainStageBuilder:
    """Builds stages for signals in `band` (Hz). All instance names start with `learn_`."""

    library: CellModelLibrary
    band: tuple[float, float]

    @property
    def linear_range(self) -> float:
        """The differential voltage (V) at which the argument of a simple pair's tanh is 1."""
        return self.get_parameter("fast_multiplier", "range")

    def get_parameter(self, cell: str, name: str) -> float:
        """Return a model parameter that is almost independent of the bias, at mid-range bias."""
        model = self.library.models[cell]
        return model.at(_get_mid_range_bias(model))[name]

    def build_stage(
        self,
        output_node: str,
        cell: str,
        gains: Mapping[tuple[str, ...], float],
        phase_lag: float = _DEFAULT_PHASE_LAG,
    ) -> Circuit:
        """Build a weighted sum, from one `cell` for each term and a linearised load.

        `gains` maps each term's input nodes to its small-signal gain to `output_node`. The gain of
        a multiplier is for a full-scale weight. A term that is too small to bias is omitted.
        `phase_lag` (rad) is the target at the upper band edge.
        """
        model, load_model = self.library.models[cell], self.library.models["linear_amplifier"]
        capacitance = self.get_parameter(load_model.cell, "c:p:p")
        capacitance += load_model.get_delay_capacitance(_get_mid_range_bias(load_model))
        capacitance += _FAN_OUT * self.get_parameter("learning_multiplier", "c:p:p")
        min_gm, max_gm = get_usable_transconductances(model)
        max_gain = max(map(abs, gains.values()))
        target_gm = max(capacitance * tau * self.band[1] / phase_lag, 10 * min_gm / max_gain)
        load_bias = _get_usable_bias(load_model, min(target_gm, max_gm / max_gain))
        load_gm = load_model.get_transconductance(load_bias)

        name = f"learn_{output_node}"
        parts = [build_converter(name, output_node, load_bias, cell=load_model.cell)]
        for number, ((plus, minus, *weight_nodes), gain) in enumerate(gains.items(), 1):
            if (gm := abs(gain) * load_gm) > min_gm / 2:
                signal_nodes = (plus, minus) if gain > 0 else (minus, plus)
                nodes = (*signal_nodes, *weight_nodes, output_node)
                parts.append(
                    create_instance(cell, f"{name}_{number}", nodes, _get_usable_bias(model, gm))
                )
        return Circuit().join_circuits(parts)

    def build_zero_mean_stage(
        self, output_node: str, input_node: str, gain: float, control_nodes: Sequence[str] = ()
    ) -> Circuit:
        """Build a stage with `gain`, and a servo that removes the offset of its output.

        `control_nodes` is an optional differential pair whose voltage multiplies the gain.
        """
        mean_node = f"{output_node}_mean"
        cell = "fast_multiplier" if control_nodes else "amplifier"
        stage = self.build_stage(output_node, cell, {(input_node, mean_node, *control_nodes): gain})
        nominal_gain = gain * (tanh(NOMINAL_GAIN_CONTROL) if control_nodes else 1)
        return stage + self.build_servo(
            mean_node, (output_node, VREF), SLOW_SERVO_CORNER / nominal_gain
        )

    def build_servo(
        self, mean_node: str, input_nodes: tuple[str, str], relative_corner: float
    ) -> Circuit:
        """Build an integrator of the difference of `input_nodes`, on the storage node `mean_node`.

        Its gain is 1 at `relative_corner` times the lower band edge. It uses a learning cell with a
        small weight, which has almost no offset and needs only a small capacitor.
        """
        rate = tau * self.band[0] * relative_corner / tanh(_SERVO_WEIGHT)
        bias, capacitor = self.size_integrator("learning_multiplier", mean_node, rate)
        nodes = (*input_nodes, "light_weight", VREF, mean_node)
        multiplier = create_instance("learning_multiplier", f"learn_{mean_node}", nodes, bias)
        sources = Circuit(
            voltages={"light_weight": _SERVO_WEIGHT * self.linear_range},
            storage_nodes={mean_node: StorageNode(0.0)},
        )
        return multiplier + capacitor + sources

    def size_integrator(self, cell: str, node: str, rate: float) -> tuple[float, Circuit]:
        """Return a bias (A) for `cell` and a capacitor on `node`, with gm / C nearest to `rate`."""
        model = self.library.models[cell]
        bias = _get_usable_bias(model, rate * PREFERRED_STORAGE_CAPACITANCE)
        capacitance = max(
            model.get_transconductance(bias) / rate, PREFERRED_STORAGE_CAPACITANCE / 2
        )
        return bias, build_storage_capacitor(node, capacitance)


def build_storage_capacitor(node: str, capacitance: float) -> Circuit:
    """Build a capacitor on `node`. Raises `UnreachableError` if `capacitance` (F) is infeasible."""
    if capacitance > _MAX_STORAGE_CAPACITANCE:
        raise UnreachableError(
            f"the learning rate is infeasibly low: even at the minimum bias, node {node} needs "
            f"{format_quantity(capacitance, 'F')}, and the maximum capacitance is "
            f"{format_quantity(_MAX_STORAGE_CAPACITANCE, 'F')}. Use a shorter --settling, a --band "
            "that starts higher, or a larger --time-scale"
        )
    if capacitance < _MIN_STORAGE_CAPACITANCE:
        raise UnreachableError(
            f"the learning rate is infeasibly high: even at the maximum bias, node {node} needs "
            f"{format_quantity(capacitance, 'F')}, and the minimum capacitance is "
            f"{format_quantity(_MIN_STORAGE_CAPACITANCE, 'F')}. Use a longer --settling"
        )
    return Circuit(capacitors=(Capacitor(node, node, capacitance),))


def _get_mid_range_bias(model: CellModel) -> float:
    """Return the geometric mean (A) of the valid bias range."""
    min_bias, max_bias = model.valid_currents
    return float((min_bias * max_bias) ** 0.5)


def _get_usable_bias(model: CellModel, transconductance: float) -> float:
    """Return the usable bias (A) that comes nearest to `transconductance` (S)."""
    min_bias, max_bias = get_usable_currents(model)
    return min(max(model.get_bias_for_transconductance(transconductance), min_bias), max_bias)
