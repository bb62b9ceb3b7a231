"""Fits of a cell's static and dynamic parameters to its measurements, at one bias current."""

from collections.abc import Sequence
from itertools import combinations_with_replacement, product

import numpy as np
lazy from scipy.optimize import least_squares

from analogbss.characterization.testbench import PROBE_FREQUENCY
from analogbss.circuit import Cell, CellModelLibrary
from analogbss.circuit.cell_equations import (
    build_currents,
    compute_pin_current,
    get_initial_parameters,
)
from analogbss.circuit.cell_model import Parameters
from analogbss.common.numerics import Complexes, Floats


def compute_static_errors(
    cell: Cell,
    bias: float,
    parameters: Parameters,
    library: CellModelLibrary,
    voltages: Floats,
    measured: Floats,
) -> Floats:
    """Return model minus `measured` currents at `voltages`, as a fraction of measured full scale.

    Arrays are indexed [point, pin]. The result has both pins of a mirror, and otherwise the output.
    """
    currents = build_currents(cell, bias, parameters, library)
    pin_voltages = dict(zip(cell.pins, voltages.T, strict=True))
    pins: Sequence[str] = cell.pins if cell.model_type.endswith("mirror") else [cell.output_pin]
    model_currents = np.column_stack(
        [compute_pin_current(currents, pin, pin_voltages) for pin in pins]
    )
    return np.asarray((model_currents - measured[:, -len(pins) :]) / np.abs(measured[:, -1]).max())


def fit_static_parameters(
    cell: Cell,
    bias: float,
    fixed_parameters: Parameters,
    library: CellModelLibrary,
    voltages: Floats,
    measured: Floats,
    weights: Floats,
) -> Parameters:
    """Fit the cell's equations to the `measured` currents [point, pin] at `voltages`.

    `weights` is the least-squares weight of each point. The result includes `fixed_parameters`.
    """
    initial = get_initial_parameters(cell, library.thermal_voltage)

    def compute_residuals(values: Floats) -> Floats:
        parameters = fixed_parameters | dict(zip(initial, values, strict=True))
        errors = compute_static_errors(cell, bias, parameters, library, voltages, measured)
        return (errors * weights[:, None]).ravel()

    min_range = library.thermal_voltage / 2 / cell.steepness
    lower_bounds = [min_range if name.endswith("range") else -np.inf for name in initial]
    solution = least_squares(
        compute_residuals,
        list(initial.values()),
        bounds=(lower_bounds, np.inf),
        x_scale="jac",
        max_nfev=40,
    )
    return fixed_parameters | dict(zip(initial, solution.x.tolist(), strict=True))


def fit_dynamics(cell: Cell, bias: float, admittances: Complexes) -> Parameters:
    """Return the capacitance matrix and `lag` that match `admittances` to first order in jw."""
    capacitance = admittances.imag / (2 * np.pi * PROBE_FREQUENCY)
    # Only the upper triangle is used: a gate's row holds the physical coupling, whereas the
    # output's row also contains the signal's delay.
    pairs = combinations_with_replacement(range(len(cell.pins)), 2)
    parameters = {f"c:{cell.pins[i]}:{cell.pins[j]}": float(capacitance[i, j]) for i, j in pairs}
    if cell.has_tail:
        parameters["lag"] = fit_delay(admittances, slice(0, 2)) * bias
    return parameters


def fit_delay(admittances: Complexes, input_pair: slice) -> float:
    """Return the delay (s) from the two pins at the indices `input_pair` to the output."""
    capacitance = admittances.imag / (2 * np.pi * PROBE_FREQUENCY)
    transcapacitance = capacitance[-1, input_pair] - capacitance[input_pair, -1]
    gm = admittances[-1, input_pair].real
    # The delay node needs a positive capacitance, even if the cell has a phase lead.
    min_delay = 1e-3 * capacitance[-1, -1] / abs(gm[0])
    return float(max((transcapacitance[0] - transcapacitance[1]) / (gm[1] - gm[0]), min_delay))


def fit_second_order_terms(
    cell: Cell,
    bias: float,
    static_parameters: Parameters,
    common_mode_slope: Complexes,
    differential_slope: Complexes,
) -> Parameters:
    """Return the even-order parameters that the static equations omit.

    The slopes are the change of the admittance matrix per volt on both signal inputs, with equal
    and with opposite signs.
    """
    parameters = {}
    for modulating_pin, sign in zip(cell.signal_pins, (1, -1), strict=True):
        slope = (common_mode_slope + sign * differential_slope).imag / (4 * np.pi * PROBE_FREQUENCY)
        for (row, pin), (column, driven_pin) in product(
            enumerate(cell.pins), enumerate(cell.signal_pins)
        ):
            parameters[f"k:{pin}:{driven_pin}:{modulating_pin}"] = float(slope[row, column])
    # The static equations already model how a differential input changes the transconductance.
    gm_slope = (common_mode_slope[-1, 0] - common_mode_slope[-1, 1]).real / 2
    # Without cascodes, they model part of the common-mode input's effect too, as `tail_early`.
    # The admittances are of currents into the cell, so `tilt` has the opposite sign.
    normalized_gm = static_parameters["gain"] / static_parameters["range"]
    static_tilt = -normalized_gm * static_parameters.get("tail_early", 0.0)
    return parameters | {"tilt": float(gm_slope / bias) - static_tilt}
