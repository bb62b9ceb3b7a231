"""Measures the short-circuit output noise of a cell at many biases in each ngspice run.

The output currents of all copies are summed, and `.noise` lists each device's contribution to that
sum. The contributions separate the copies, and flicker noise from thermal noise.
"""

import re
from collections import defaultdict

import numpy as np

from analogbss.characterization.sweep_points import VoltageRanges
from analogbss.characterization.testbench import CharacterizationTestbench
from analogbss.circuit.cell_model import Parameters
from analogbss.circuit.cell_noise import (
    THERMAL_NOISE,
    WEIGHT_PREFIX,
    format_flicker_name,
    has_noise_model,
)
from analogbss.common.numerics import Floats
from analogbss.errors import SimulatorError, SimulatorUnavailableError
from analogbss.signals.rawfile import RawPlot
from analogbss.simulation.ngspice.deck_renderer import get_sweep_variables
from analogbss.simulation.ngspice.runner import ExpectedPlot
from analogbss.simulation.testbench import LogSweep

# Far below the poles of a cell at any bias, so that a slope is the exponent of the model card.
_SWEEP = LogSweep(1e-3, 1e-2, points_per_decade=2)
# The time of a run grows with the square of its size, so larger decks are slower in total.
_COPIES_PER_RUN = 7
# Ohms. It keeps the densities far above ngspice's lower limit of 1e-38 V²/Hz.
_TRANSRESISTANCE = 1e9
# A device with less than this fraction of its copy's flicker noise is omitted. Its contribution
# may be the residue of a cancellation, whose slope is not an exponent of the card.
_MIN_FLICKER_FRACTION = 1e-4
# The separator before the suffix depends on the device model.
_FLICKER_VECTOR = re.compile(r"(?P<device>onoise.*?\.xdut\.xc(?P<copy>\d+)\..+)[._]1overf")


def measure_noise_parameters(
    testbench: CharacterizationTestbench, rows: list[Parameters], ranges: VoltageRanges
) -> list[Parameters]:
    """Return the parameters of `cell_noise` for each copy, whose fitted parameters are `rows`.

    They are empty for a cell without a noise model, and if ngspice gives no usable noise.
    """
    cell, table = testbench.cell, {}
    if has_noise_model(cell):
        try:
            table = _measure_table(testbench, rows, 0.0)
            if cell.has_weight:
                table = _add_weight_terms(
                    testbench, rows, table, ranges[cell.weight_pins[0]][1] / 2
                )
        except SimulatorUnavailableError:
            raise
        except SimulatorError:
            table = {}
    return [
        {name: float(column[index]) for name, column in table.items()} for index in range(len(rows))
    ]


def _add_weight_terms(
    testbench: CharacterizationTestbench,
    rows: list[Parameters],
    table: dict[str, Floats],
    weight_voltage: float,
) -> dict[str, Floats]:
    """Extend the `table` of zero weight by its slopes, measured at `weight_voltage` (V)."""
    weighted = _measure_table(testbench, rows, weight_voltage)
    squared_weights = np.tanh([weight_voltage / row["weight_range"] for row in rows]) ** 2
    table = dict.fromkeys(weighted, np.zeros(len(rows))) | table
    return table | {
        WEIGHT_PREFIX + name: (weighted.get(name, 0.0) - column) / squared_weights
        for name, column in table.items()
    }


def _measure_table(
    testbench: CharacterizationTestbench, rows: list[Parameters], weight_voltage: float
) -> dict[str, Floats]:
    """Return the thermal and flicker terms of each copy, or raise SimulatorError."""
    spectra = []
    for start in range(0, len(rows), _COPIES_PER_RUN):
        batch = slice(start, start + _COPIES_PER_RUN)
        copies = testbench.with_currents(testbench.currents[batch])
        spectra.append(_run_noise_analysis(copies, rows[batch], weight_voltage))
    table = _extract_table(spectra, testbench.currents)
    if not (table[THERMAL_NOISE] > 0).all():
        raise SimulatorError(f"ngspice lists no thermal noise for {testbench.cell.name}")
    return table


def _run_noise_analysis(
    testbench: CharacterizationTestbench, rows: list[Parameters], weight_voltage: float
) -> RawPlot:
    """Return the spectra at balance, where the signal input cancels each copy's offset."""
    pin_count = len(testbench.cell.pins)
    voltages = np.zeros((len(rows), pin_count))
    voltages[:, 0] = [row["offset"] for row in rows]
    if testbench.cell.has_weight:
        voltages[:, 2] = weight_voltage
    else:
        # An amplifier's input cancels its leakage too, so that its output current is zero.
        voltages[:, 0] -= [row["leak"] * row["range"] / row["gain"] for row in rows]
    driven = testbench.create_driven_testbench(rows, voltages)
    deck = driven.render_deck(
        "cell_noise",
        output_nodes=driven.circuit.inputs[pin_count - 1 :: pin_count],
        transresistance=_TRANSRESISTANCE,
        **get_sweep_variables(_SWEEP),
    )
    expected_plot = ExpectedPlot("noise spectral density curves", end=_SWEEP.high)
    return driven.run_deck(deck, [expected_plot])[0]


def _extract_table(spectra: list[RawPlot], biases: Floats) -> dict[str, Floats]:
    """Sum the contributions of each copy's devices, without the diode of its bias line."""
    low, high = spectra[0].scale[[0, -1]]
    thermal, total_flicker = np.zeros((2, len(biases)))
    devices: list[tuple[int, Floats]] = []
    for run_index, spectrum in enumerate(spectra):
        for name, values in spectrum.vectors.items():
            if (match := _FLICKER_VECTOR.fullmatch(name)) and match["device"] in spectrum.vectors:
                index = run_index * _COPIES_PER_RUN + int(match["copy"])
                flicker = (values / _TRANSRESISTANCE) ** 2
                total = (spectrum.vectors[match["device"]] / _TRANSRESISTANCE) ** 2
                thermal[index] += total[-1] - flicker[-1]
                total_flicker[index] += flicker[-1]
                devices.append((index, flicker))

    columns = defaultdict[str, Floats](lambda: np.zeros(len(biases)))
    for index, flicker in devices:
        if flicker.min() > _MIN_FLICKER_FRACTION * total_flicker[index]:
            exponent = round(float(np.log(flicker[0] / flicker[-1]) / np.log(high / low)), 3)
            density_at_1_hz = flicker[0] * low**exponent
            columns[format_flicker_name(exponent)][index] += density_at_1_hz / biases[index] ** 2
    return {THERMAL_NOISE: thermal / biases} | dict(sorted(columns.items()))
