"""The noise model of a cell: a current source at its output, with white and flicker terms.

The parameters, whose names are keys in design.json, with I the bias current:

thermal_noise     white (thermal and shot) density of the output current / I, in A/Hz
flicker_noise:E   density at 1 Hz of the term that falls as 1 / f^E, / I², in 1/Hz
weight:NAME       what a multiplier adds to the parameter NAME, per squared weight factor

There is one flicker term for each exponent E of the model card, whose n-channel and p-channel
devices may differ. A card without flicker noise gives none. The weight factor is the tanh of
the weight input over `weight_range`.
"""

import math
import re
from dataclasses import dataclass

from analogbss.circuit.cell_model import CellModelLibrary
from analogbss.circuit.cells import Cell
from analogbss.circuit.circuit import Circuit, Instance
from analogbss.errors import InputError

THERMAL_NOISE = "thermal_noise"
WEIGHT_PREFIX = "weight:"
_FLICKER_PREFIX = "flicker_noise:"
_FLICKER_NAME = re.compile(rf"{_FLICKER_PREFIX}(\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class CurrentNoise:
    """The one-sided density (A²/Hz) `thermal + sum(flicker[exponent] / f**exponent)`, f in Hz."""

    thermal: float
    flicker: dict[float, float]


def has_noise_model(cell: Cell) -> bool:
    """Return whether characterisation measures the noise of `cell`."""
    return cell.has_tail and not cell.is_learning_cell


def format_flicker_name(exponent: float) -> str:
    """Return the name of the parameter of the flicker term with `exponent`."""
    return f"{_FLICKER_PREFIX}{abs(exponent):g}"


def get_current_noise(
    circuit: Circuit, instance: Instance, library: CellModelLibrary, weight_voltage: float = 0.0
) -> CurrentNoise:
    """Return the short-circuit output noise of `instance`, at balance and at its nominal bias.

    `weight_voltage` (V) is the differential weight input of a multiplier.

    Raises
    ------
    InputError
        If the model of its cell has no noise parameters.
    """
    parameters, bias = library.get_parameters(circuit, instance), circuit.biases[instance.bias]
    if THERMAL_NOISE not in parameters:
        cell = circuit.get_cell(instance)
        reason = (
            "It was stored before noise was characterised, or ngspice gives no usable noise for "
            "its process. Size the design again, or measure its noise at transistor level"
            if has_noise_model(cell)
            else "Only amplifiers and multipliers have them. Measure its noise at transistor level"
        )
        raise InputError(
            f"{instance.name}: the model of {cell.name} has no noise parameters. {reason}"
        )
    squared_weight = math.tanh(weight_voltage / parameters.get("weight_range", math.inf)) ** 2

    def get_term(name: str) -> float:
        # Cubic interpolation can undershoot beside a term that is zero at some biases.
        return max(
            parameters[name] + squared_weight * parameters.get(WEIGHT_PREFIX + name, 0.0), 0.0
        )

    flicker = {
        float(match[1]): get_term(name) * bias**2
        for name in parameters
        if name.startswith(_FLICKER_PREFIX) and (match := _FLICKER_NAME.fullmatch(name))
    }
    return CurrentNoise(get_term(THERMAL_NOISE) * bias, flicker)
