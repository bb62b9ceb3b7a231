"""Finds the corners at which a design loses its operating point for lack of supply headroom."""

from dataclasses import replace

import numpy as np

from analogbss.design.base import Design
from analogbss.errors import SimulatorError, SimulatorUnavailableError
from analogbss.simulation.ngspice.job_pool import open_simulation_pool
from analogbss.verification.corners import (
    DEFAULT_TEMPERATURES,
    Corner,
    build_corners,
    get_default_supplies,
)
from analogbss.verification.evaluator import get_process_variation
from analogbss.verification.mismatch import MismatchSampler
from analogbss.verification.sample_batch import TransistorLevelSample

# Corners move the poles, but change the peak gain by this much only if a transistor desaturates.
_MAX_GAIN_CHANGE_DB = 1.0


def find_failed_corners(design: Design) -> list[Corner]:
    """Return the default corners, at the lower supply, at which the peak gain is not nominal.

    Each corner takes one ngspice run, an AC analysis from the first input.
    """
    variation = get_process_variation(design)
    sampler, supply = MismatchSampler(design, variation), min(get_default_supplies(design))
    nominal, *corners = build_corners(
        design, variation, variation.corner_names, [supply], DEFAULT_TEMPERATURES
    )
    corners = [corner for corner in corners if corner.supply == supply]
    with open_simulation_pool() as pool:

        def measure_peak_gain_db(corner: Corner) -> float:
            # A weight is the tanh of its voltage over kT/q, so this holds it at its nominal value.
            library = replace(design.library, temperature=corner.temperature)
            ratio = library.thermal_voltage / design.library.thermal_voltage
            voltages = design.circuit.voltages.items()
            settings = {node: np.array([ratio * voltage]) for node, voltage in voltages}
            sample = TransistorLevelSample(sampler, pool, corner, settings=settings)
            try:
                # An inexact AC model errs alike at each corner, so it needs no correction here.
                result = replace(sample.testbench, corrects_ac=False).measure_ac(design.ac_sweep)
            except SimulatorUnavailableError:
                raise
            except SimulatorError:
                return np.nan
            return float(20 * np.log10(np.abs(result.gains).max()))

        nominal_gain_db, *gains_db = pool.map_jobs(
            "Checking the operating point at each corner", measure_peak_gain_db, [nominal, *corners]
        )
    return [
        corner
        for corner, gain_db in zip(corners, gains_db, strict=True)
        if not abs(gain_db - nominal_gain_db) <= _MAX_GAIN_CHANGE_DB
    ]
