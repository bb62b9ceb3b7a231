"""Characterisation of one cell: finds its valid ranges, fits its model and validates the fit."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import groupby

import numpy as np

from analogbss.characterization.fit import (
    compute_static_errors,
    fit_delay,
    fit_dynamics,
    fit_second_order_terms,
    fit_static_parameters,
)
from analogbss.characterization.headroom import MAX_SWING
from analogbss.characterization.noise import measure_noise_parameters
from analogbss.characterization.sweep_points import (
    DIFFERENCE,
    VoltageRanges,
    build_fitting_points,
    build_validation_points,
)
from analogbss.characterization.testbench import CharacterizationTestbench
from analogbss.circuit import Cell, CellLibrary, CellModel
from analogbss.circuit.cell_equations import get_initial_parameters
from analogbss.circuit.cell_model import Parameters
from analogbss.common.numerics import Floats, create_log_grid
from analogbss.errors import AnalogBSSError, ConvergenceError, SimulatorError, UnreachableError
from analogbss.pdk.process import Process

# Models are specified to 2% of full scale. The margin covers points that no sweep visits.
MAX_FIT_ERROR = 0.015
_BIASES_PER_DECADE = 5
# Biases at which a cell has less than this fraction of its best voltage range are omitted.
_MIN_RANGE_FRACTION = 0.7
# The differential input, in units of `range`, beyond which such a cell is saturated. It is not
# swept further, since ngspice converges slowly once one side carries no current.
_SATURATING_INPUT = 3.6
# If one copy is slow to converge, ngspice restarts all copies in its deck, so they are few.
_COPIES_PER_TESTBENCH = 3
_SUGGESTION = (
    "Check the temperature, the supply, the mirrors and the sizes, and that the models cover weak "
    "inversion"
)


def characterize_cell(cell: Cell, process: Process, cells: CellLibrary) -> CellModel:
    """Return the model of `cell`, over the widest bias and voltage ranges in which it is valid.

    `cells` is the library that holds `cell` and its subcircuits.
    """
    low, high = process.get_bias_range(cell)
    all_biases = CharacterizationTestbench(
        cell, process, create_log_grid(low, high, _BIASES_PER_DECADE), cells
    )
    if cell.is_limited_by_headroom:
        scales = np.concatenate([part.range_scales for part in _split_testbench(all_biases)])
        currents = all_biases.currents[scales >= _MIN_RANGE_FRACTION * scales.max()]
        all_biases, low, high = all_biases.with_currents(currents), currents[0], currents[-1]
    ranges = _find_voltage_ranges(all_biases, low, high)
    fits = [
        (testbench, _measure_if_convergent(partial(_fit_all_parameters, testbench, ranges)))
        for testbench in _split_testbench(all_biases)
    ]
    fits = _find_longest_run(fits, lambda fit: bool(fit[1]))
    testbenches = [testbench for testbench, _ in fits]
    rows = [row for _, testbench_rows in fits for row in testbench_rows]
    if len(rows) < 2:
        raise _explain_failure(all_biases)
    grid = np.concatenate([testbench.currents for testbench in testbenches])

    # The error of an interval of the grid is the worst at its two ends and at its midpoint.
    model = _create_model(cell, grid, rows, ranges, 0.0)
    midpoints = _split_testbench(all_biases.with_currents(np.sqrt(grid[1:] * grid[:-1])))
    grid_errors = _validate_model(model, testbenches)
    midpoint_errors = _validate_model(model, midpoints)
    errors = np.max([grid_errors[:-1], midpoint_errors, grid_errors[1:]], axis=0)
    intervals = _find_longest_run(range(len(errors)), lambda index: errors[index] <= MAX_FIT_ERROR)
    if not intervals:
        raise UnreachableError(
            f"{cell.name} does not follow its model within {MAX_FIT_ERROR:.1%} at any bias on "
            f"{process.name} at {process.temperature:g} C"
            + (f", because {process.limitations}" if process.limitations else f". {_SUGGESTION}")
        )
    valid = slice(intervals[0], intervals[-1] + 2)
    grid, rows = grid[valid], rows[valid]
    noise_rows = measure_noise_parameters(all_biases.with_currents(grid), rows, ranges)
    rows = [row | noise_row for row, noise_row in zip(rows, noise_rows, strict=True)]
    return _create_model(cell, grid, rows, ranges, float(errors[intervals].max()))


def _explain_failure(testbench: CharacterizationTestbench) -> AnalogBSSError:
    """Return the error for a cell that does not converge over the currents of `testbench`."""
    cell, process, currents = testbench.cell, testbench.process, testbench.currents
    message = f"ngspice cannot solve {cell.name} on {process.name} at {process.temperature:g} C"
    if process.limitations:
        return UnreachableError(f"{message}, because {process.limitations}")
    try:
        ranges = _find_voltage_ranges(testbench, currents[0], currents[-1])
        _fit_all_parameters(testbench.with_currents(currents[[len(currents) // 2]]), ranges)
    except ConvergenceError as error:
        message += f": {error}"
    return SimulatorError(f"{message}. {_SUGGESTION}")


def _find_longest_run[Item](items: Iterable[Item], predicate: Callable[[Item], bool]) -> list[Item]:
    """Return the longest run of consecutive `items` that satisfy `predicate`."""
    runs = (list(run) for is_satisfied, run in groupby(items, predicate) if is_satisfied)
    return max(runs, key=len, default=[])


def _measure_if_convergent[Item](measure: Callable[[], Iterable[Item]]) -> list[Item]:
    """Return the results of `measure`, or none if ngspice diverges, as it may at extreme biases."""
    try:
        return list(measure())
    except ConvergenceError:
        return []


def _split_testbench(testbench: CharacterizationTestbench) -> list[CharacterizationTestbench]:
    return [
        testbench.with_currents(testbench.currents[start : start + _COPIES_PER_TESTBENCH])
        for start in range(0, len(testbench.currents), _COPIES_PER_TESTBENCH)
    ]


def _create_model(
    cell: Cell, currents: Floats, rows: list[Parameters], ranges: VoltageRanges, error: float
) -> CellModel:
    table = {name: tuple(float(f"{row[name]:.7g}") for row in rows) for name in rows[0]}
    return CellModel(cell.name, tuple(currents.tolist()), table, dict(ranges), error)


def _find_voltage_ranges(
    testbench: CharacterizationTestbench, low: float, high: float
) -> VoltageRanges:
    """Return pin ranges that fit at a central bias between `low` and `high` (A).

    The error there must be within 80% of `MAX_FIT_ERROR`, as a margin for the other biases.
    """
    thermal_voltage = testbench.process.create_library().thermal_voltage
    initial_parameters = get_initial_parameters(testbench.cell, thermal_voltage)
    # At high temperature, leakage can dominate at the central bias, so higher ones are tried too.
    for bias in np.geomspace(low, high, 7)[3:6]:
        single = testbench.with_currents(np.array([bias]))
        ranges = _compute_voltage_ranges(single, initial_parameters, 0.5)
        with suppress(ConvergenceError):
            (estimate,) = _fit_static_rows(single, ranges)
            for scale in 0.85 ** np.arange(12):
                ranges = _compute_voltage_ranges(single, estimate, scale)
                errors = _measure_fit_errors(single, _fit_static_rows(single, ranges), ranges)
                if errors[0] <= 0.8 * MAX_FIT_ERROR:
                    return ranges
    return ranges


def _compute_voltage_ranges(
    testbench: CharacterizationTestbench, parameters: Parameters, scale: float
) -> VoltageRanges:
    """Return pin ranges of `scale` times the cell's `input_span`."""
    cell, process, ranges = testbench.cell, testbench.process, {}
    for pin in cell.pins:
        is_output = pin == cell.output_pin
        is_weight = pin in cell.weight_pins or (cell.is_learning_cell and is_output)
        span = scale * cell.input_span * parameters["weight_range" if is_weight else "range"]
        # Only the negative signal input of a steep cell is confined to the steep region.
        span *= 1 if pin in cell.signal_pins[1:] else cell.steepness
        if is_output and not cell.has_tail:
            # A single drain may swing nearly to either rail, so that it can drive a mirror.
            span = 0.9 * min(process.vref, process.vdd - process.vref) * scale**0.5
        if cell.is_limited_by_headroom:
            span = scale * MAX_SWING
        span = float(f"{span:.3g}")
        ranges[pin] = (0.0 if pin == cell.source_pin else -span, span)
    if cell.is_limited_by_headroom:
        span = float(f"{_SATURATING_INPUT * parameters['range']:.3g}")
        ranges[DIFFERENCE] = -span, span
    return ranges


def _fit_static_rows(
    testbench: CharacterizationTestbench, ranges: VoltageRanges
) -> list[Parameters]:
    """Return the operating-point and static parameters of each copy."""
    cell, library = testbench.cell, testbench.process.create_library()
    offsets, weights = build_fitting_points(cell, ranges)
    return [
        fit_static_parameters(cell, bias, fixed, library, voltages, measured, weights)
        for bias, fixed, voltages, measured in zip(
            testbench.currents,
            testbench.operating_points,
            testbench.compute_pin_voltages(offsets),
            testbench.measure_currents(offsets),
            strict=True,
        )
    ]


def _fit_all_parameters(
    testbench: CharacterizationTestbench, ranges: VoltageRanges
) -> list[Parameters]:
    """Return the static and dynamic parameters of each copy."""
    cell, biases = testbench.cell, testbench.currents
    rows = _fit_static_rows(testbench, ranges)
    # A multiplier has no gain at zero weight, so its delay is measured at half the weight range.
    weight_offsets = {pin: ranges[pin][1] / 2 for pin in cell.weight_pins[:1]}
    admittances = testbench.measure_admittances(weight_offsets)
    for row, bias, admittance in zip(rows, biases, admittances, strict=True):
        row |= fit_dynamics(cell, bias, admittance)
    if cell.has_weight:
        plus = cell.signal_pins[0]
        admittances = testbench.measure_admittances({plus: ranges[plus][1] / 2})
        for row, bias, admittance in zip(rows, biases, admittances, strict=True):
            row["weight_lag"] = fit_delay(admittance, slice(2, 4)) * bias
    elif cell.has_tail and cell.has_second_order_terms:
        plus, minus = cell.signal_pins
        step = ranges[plus][1] / 30
        common_mode, differential = (
            (testbench.measure_admittances({plus: step, minus: sign * step}) - admittances) / step
            for sign in (1, -1)
        )
        for row, bias, *slopes in zip(rows, biases, common_mode, differential, strict=True):
            row |= fit_second_order_terms(cell, bias, row, *slopes)
    return rows


def _measure_fit_errors(
    testbench: CharacterizationTestbench, rows: list[Parameters], ranges: VoltageRanges
) -> Floats:
    """Return each copy's worst error on the validation points, as a fraction of full scale."""
    cell, library = testbench.cell, testbench.process.create_library()
    offsets = build_validation_points(cell, ranges)
    errors = (
        compute_static_errors(cell, bias, row, library, voltages, measured)
        for bias, row, voltages, measured in zip(
            testbench.currents,
            rows,
            testbench.compute_pin_voltages(offsets),
            testbench.measure_currents(offsets),
            strict=True,
        )
    )
    return np.array([np.abs(error).max() for error in errors])


def _validate_model(
    model: CellModel, testbenches: Iterable[CharacterizationTestbench]
) -> list[float]:
    """Return the error of `model` at each bias of `testbenches`; infinite if ngspice diverges."""
    errors: list[float] = []
    for testbench in testbenches:
        rows = [model.at(current) for current in testbench.currents]
        measure = partial(_measure_fit_errors, testbench, rows, model.reach)
        errors += _measure_if_convergent(measure) or [np.inf] * len(rows)
    return errors
