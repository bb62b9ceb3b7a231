"""Chooses the signal reference at which a five-transistor amplifier has the largest swing."""

from dataclasses import replace
from functools import partial

import numpy as np

from analogbss.characterization.headroom import SOURCE_FOLLOWER_GAIN, compute_swing
from analogbss.characterization.testbench import CharacterizationTestbench
from analogbss.circuit import get_default_cells
from analogbss.circuit.cell_model import Parameters
from analogbss.pdk.process import Process

# Loss of swing (V) that is accepted for each volt by which the reference stays nearer its default.
_DISTANCE_WEIGHT = 0.2
_ITERATION_COUNT = 3


def balance_headroom(process: Process, cell_name: str) -> float:
    """Return the reference (V) that gives the cell `cell_name` its largest swing.

    The result is a multiple of 10 mV, so that cached cell models can be reused.
    """
    cells = get_default_cells()
    min_current, max_current = process.get_bias_range(cells[cell_name])
    # A low supply is chosen for low power, so the bias is taken from the lower half of the range.
    bias = np.array([min_current**0.55 * max_current**0.45])
    candidates = np.arange(0.1 * process.vdd, 0.9 * process.vdd, 0.01).round(2).tolist()

    def compute_score(operating_point: Parameters, measured_vref: float, vref: float) -> float:
        common = operating_point["v:common"] + SOURCE_FOLLOWER_GAIN * (vref - measured_vref)
        swing = compute_swing(operating_point | {"v:common": common}, process.vdd, vref)
        return swing - _DISTANCE_WEIGHT * abs(vref - process.vref)

    vref = process.vref
    for _ in range(_ITERATION_COUNT):
        testbench = CharacterizationTestbench(
            cells[cell_name], replace(process, vref=vref), bias, cells
        )
        previous_vref = vref
        vref = max(candidates, key=partial(compute_score, testbench.operating_points[0], vref))
        if abs(vref - previous_vref) < 0.015:
            break
    return vref
