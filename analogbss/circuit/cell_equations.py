"""The static equations of each cell: its currents as functions of its pin voltages.

The equations are a list of `BranchCurrent`s, which fitting, the macromodel deck and the behavioural
engine all read. Pin voltages are relative to the reference.

The parameters, whose names are keys in design.json, with I the bias current:

gain           full-scale current / I; for a bump, the slope at balance times range / I
range          input voltage at which the function's argument is 1
spread         a bump is the sum of two tanh, with arguments shifted by +spread and -spread
centre         a triplet adds an unshifted tanh to a bump; this is its fraction of the slope
offset         input offset, V
weight_range   the range of a multiplier's weight input
leak           output current at zero input / I
conductance    output conductance / I, in 1/V
common_mode    output current per volt of common-mode input / I
source_range   source voltage that changes a transistor's current by a factor of e
early          relative change of a saturated current per volt at its drain
tail_early     relative change of the gain per volt of common-mode input
ratio          a mirror's output current over its input current

A cell with a tail may also have these, which are zero without mismatch:

log_gain_error  logarithm of a factor on the gain and the leakage
skew            relative gain error of one half of a bump; the other half has the opposite
weight_offset   offset of a multiplier's weight input, V
bypass          a multiplier's feedthrough at zero weight, as a fraction of a full weight
bypass_skew     the skew of that feedthrough

A parameter may be an array with one value for each Monte Carlo sample.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from analogbss.circuit.cell_model import CellModelLibrary, Parameters
from analogbss.circuit.cells import Cell
from analogbss.circuit.circuit import GROUND, SUPPLY
from analogbss.common.numerics import Floats

type FunctionName = Literal["tanh", "sinh", "exp"]

FUNCTIONS: dict[FunctionName, Callable[[Any], Any]] = {
    "tanh": np.tanh,
    "sinh": np.sinh,
    "exp": np.exp,
}


@dataclass(frozen=True)
class NonlinearFactor:
    """`function(offset + sum of weight * voltage)`, where `weights` pairs nodes with weights."""

    function: FunctionName
    weights: tuple[tuple[str, float], ...]
    offset: float = 0.0

    def compute_value(self, voltages: Mapping[str, Any]) -> Any:
        """Return the factor's value at the node `voltages`."""
        total = sum(weight * voltages[node] for node, weight in self.weights)
        return FUNCTIONS[self.function](self.offset + total)


@dataclass(frozen=True)
class BranchCurrent:
    """A current from the node `source` into the node `sink`.

    Its value is `gain` times the product of `factors`, or times the voltage of the node `control`.
    """

    sink: str
    gain: float
    factors: tuple[NonlinearFactor, ...] = ()
    control: str | None = None
    source: str = GROUND

    def compute_value(self, voltages: Mapping[str, Any]) -> Any:
        """Return the current (A) at the node `voltages`."""
        linear = voltages[self.control] if self.control else 1.0
        return (
            self.gain
            * linear
            * math.prod(factor.compute_value(voltages) for factor in self.factors)
        )

    def with_factor_input(self, index: int, node: str) -> BranchCurrent:
        """Return a copy whose differential factor `index` reads its difference from `node`."""
        factors = list(self.factors)
        factors[index] = replace(factors[index], weights=((node, factors[index].weights[0][1]),))
        return replace(self, factors=tuple(factors))

    def with_nodes(self, nodes: Mapping[str, str]) -> BranchCurrent:
        """Return a copy in which each pin name is replaced by its entry in `nodes`."""

        def get_node(pin: str) -> str:
            return nodes.get(pin, pin)

        factors = tuple(
            replace(factor, weights=tuple((get_node(pin), gain) for pin, gain in factor.weights))
            for factor in self.factors
        )
        control = self.control and get_node(self.control)
        return BranchCurrent(
            get_node(self.sink), self.gain, factors, control, get_node(self.source)
        )


def get_initial_parameters(cell: Cell, thermal_voltage: float) -> Parameters:
    """Return the parameters of the equations of `cell`, at textbook values that start a fit."""
    parameters = {"gain": float(cell.mirror_ratio), "range": 3 * thermal_voltage / cell.steepness}
    if cell.model_type == "transistor":
        return parameters | {"source_range": 2 * thermal_voltage, "early": 0.0}
    if not cell.has_tail:
        return parameters | {"ratio": 1.0, "early": 0.0}
    parameters |= {"offset": 0.0, "leak": 0.0, "conductance": 0.0, "common_mode": 0.0}
    if cell.model_type == "bump":
        parameters["spread"] = 0.6
    if cell.model_type == "triplet":
        parameters |= {"gain": parameters["gain"] / 2, "spread": 1.3, "centre": 0.55}
    if cell.has_weight:
        parameters["weight_range"] = parameters["range"]
    return parameters if cell.is_cascoded else parameters | {"early": 0.0, "tail_early": 0.0}


def get_mismatch_parameters(cell: Cell) -> list[str]:
    """Return the names of the parameters that mismatch changes, for a `cell` with a tail."""
    names = ["log_gain_error", "offset", "leak"]
    if cell.has_bump:
        names += ["spread", "skew"]
    if cell.model_type == "triplet":
        names.append("centre")
    if cell.has_weight:
        names += ["weight_offset", "bypass", *["bypass_skew"] * cell.has_bump]
    return names


def build_currents(
    cell: Cell, bias: float, parameters: Parameters, library: CellModelLibrary
) -> list[BranchCurrent]:
    """Return the currents of `cell` at `bias` (A), between its pin names.

    In a cell with a tail, only the signal currents have factors.
    """
    if cell.has_tail:
        return _build_differential_currents(cell, bias, parameters)
    gate_voltage = parameters["voltage"] - library.vref
    if cell.model_type == "transistor":
        return _build_transistor_currents(cell, bias, parameters, gate_voltage, library)
    return _build_mirror_currents(cell, bias, parameters, gate_voltage)


def compute_pin_current(
    currents: list[BranchCurrent], pin: str, voltages: Mapping[str, Floats]
) -> Floats:
    """Return the net current (A) that `currents` drive into the node on `pin`, at `voltages`."""
    contributions = (
        ((current.sink == pin) - (current.source == pin)) * current.compute_value(voltages)
        for current in currents
    )
    return np.asarray(sum(contributions))


def _build_differential_factor(
    function: FunctionName, pins: tuple[str, ...], slope: float, offset: float
) -> NonlinearFactor:
    return NonlinearFactor(function, ((pins[0], slope), (pins[1], -slope)), offset)


def _build_differential_currents(
    cell: Cell, bias: float, parameters: Parameters
) -> list[BranchCurrent]:
    output, slope = cell.output_pin, 1 / parameters["range"]
    function: FunctionName = "sinh" if cell.model_type == "sinh" else "tanh"
    signal = _build_differential_factor(
        function, cell.signal_pins, slope, -parameters["offset"] * slope
    )
    spreads = (parameters["spread"], -parameters["spread"]) if cell.has_bump else (0.0,)
    effective_bias = bias * np.exp(parameters.get("log_gain_error", 0.0))
    total_gain, centre = effective_bias * parameters["gain"], parameters.get("centre", 0.0)
    gain = total_gain * (1 - centre) * np.cosh(spreads[0]) ** 2 / len(spreads)

    factors = []
    if cell.has_weight:
        slope = 1 / parameters["weight_range"]
        offset = 0.0 - parameters.get("weight_offset", 0.0) * slope
        factors.append(_build_differential_factor("tanh", cell.weight_pins, slope, offset))
    if not cell.is_cascoded:
        common_mode = tuple((pin, parameters["tail_early"] / 2) for pin in cell.signal_pins)
        factors.append(NonlinearFactor("exp", (*common_mode, (output, parameters["early"]))))

    currents = []
    for spread, sign in zip(spreads, (1, -1), strict=False):
        shifted_signal = replace(signal, offset=signal.offset + spread)
        skewed_gain = gain * (1 + sign * parameters.get("skew", 0.0))
        currents.append(BranchCurrent(output, skewed_gain, (shifted_signal, *factors)))
        if "bypass" in parameters:
            feedthrough = parameters["bypass"] + sign * parameters.get("bypass_skew", 0.0)
            currents.append(BranchCurrent(output, gain * feedthrough, (shifted_signal,)))
    if cell.model_type == "triplet":
        currents.append(BranchCurrent(output, total_gain * centre, (signal, *factors)))
    common_mode_gain = bias * parameters["common_mode"] / 2
    return [
        *currents,
        BranchCurrent(output, effective_bias * parameters["leak"]),
        BranchCurrent(output, -bias * parameters["conductance"], control=output),
        *(BranchCurrent(output, common_mode_gain, control=pin) for pin in cell.signal_pins),
    ]


def _build_transistor_currents(
    cell: Cell, bias: float, parameters: Parameters, gate_voltage: float, library: CellModelLibrary
) -> list[BranchCurrent]:
    gate, source, drain = cell.pins
    gate_range, source_range = parameters["range"], parameters["source_range"]
    forward = NonlinearFactor(
        "exp",
        ((gate, 1 / gate_range), (source, -1 / source_range), (drain, parameters["early"])),
        -gate_voltage / gate_range - library.vref / source_range,
    )
    reverse = _build_differential_factor("exp", (source, drain), 1 / library.thermal_voltage, 0.0)
    return [
        BranchCurrent(source, bias * parameters["gain"], (forward,), source=drain),
        BranchCurrent(drain, bias * parameters["gain"], (forward, reverse), source=source),
    ]


def _build_mirror_currents(
    cell: Cell, bias: float, parameters: Parameters, gate_voltage: float
) -> list[BranchCurrent]:
    input_pin, output_pin = cell.pins
    sign, rail = (1, GROUND) if cell.model_type == "nmirror" else (-1, SUPPLY)
    slope = sign / parameters["range"]
    input_factor = NonlinearFactor("exp", ((input_pin, slope),), -gate_voltage * slope)
    output_factor = NonlinearFactor(
        "exp", ((input_pin, slope), (output_pin, sign * parameters["early"])), -gate_voltage * slope
    )
    gain = -sign * bias * parameters["gain"]
    return [
        BranchCurrent(output_pin, gain * parameters["ratio"], (output_factor,), source=rail),
        BranchCurrent(input_pin, gain, (input_factor,), source=rail),
    ]
