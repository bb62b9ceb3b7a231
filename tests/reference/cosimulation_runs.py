"""One learning rule, run in co-simulation and as behavioural sources in a reference deck."""

import re
import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import analogbss
from tests.reference import testbench
from tests.reference.adaptive_runs import (
    DECIMATION,
    SAMPLE_RATE,
    decimate_to_signal,
    generate_tone_mixtures,
)
from tests.reference.timing import time_call

# A weight's rate of change (1/s) is this factor times its output cubed times its tap, both in V.
LEARNING_GAIN = 3e8


class CosimulationComparison(NamedTuple):
    """The relative errors of a co-simulation, the largest weight, and both run times (s)."""

    output_error: float
    weight_error: float
    max_weight: float
    cosimulation_time: float
    reference_time: float


def compute_weight_rates(sample):
    return LEARNING_GAIN * sample.errors**3 * sample.taps


def write_reference_design(directory, output_directory, relative_tolerance):
    """Copy a fixed design with zero weights, and drive its weights from ideal integrators."""
    shutil.copytree(directory, output_directory, dirs_exist_ok=True)
    weights, path = analogbss.load_design(directory).weights, Path(output_directory, "circuit.cir")
    netlist = path.read_text()
    for name, full_scale, voltage_scale, pins in zip(
        weights.names, weights.full_scales, weights.voltage_scales, weights.pins, strict=True
    ):
        output_channel, source_channel = name[1:].split("_")[:2]
        tap = f"y{source_channel}" if name[0] == "d" else f"x{name[1:]}"
        output = f"v(y{output_channel},vref)"
        lines = [
            f"C{name} {name} 0 1n",
            f"B{name} 0 {name} i={LEARNING_GAIN * 1e-9}*{output}*{output}*{output}*v({tap},vref)",
            f".ic v({name})=0",
            *(
                f"B{pin} {pin} vref v={sign * voltage_scale / 2}*atanh(v({name})/{full_scale})"
                for pin, sign in zip(pins, (-1, 1), strict=True)
            ),
        ]
        netlist = re.sub(rf"(?m)^V{pins[0]} .*\nV{pins[1]} .*$", "\n".join(lines), netlist)
    path.write_text(f"{netlist}.options reltol={relative_tolerance}\n")


def compare_with_reference_deck(directory, mixing_system, duration, tolerances=(1e-3, 1e-5)):
    """Run the rule in both ways for `duration` seconds, and return a `CosimulationComparison`.

    The reference deck is timed at the first of `tolerances`, and its result is taken at the last.
    At ngspice's default tolerance, the behavioural sources give weights with an error of 2%.
    """
    design = analogbss.load_design(directory)
    inputs = decimate_to_signal(generate_tone_mixtures(mixing_system, design, duration, 0)[1])
    # Both simulations interpolate linearly between the same samples.
    reference_inputs = inputs.resample_at(
        np.arange((len(inputs) - 1) * DECIMATION + 1) / testbench.SAMPLE_RATE
    ).values
    cosimulation_time, result = time_call(
        partial(analogbss.cosimulate, directory, inputs, law=compute_weight_rates)
    )
    reference_times = []
    with tempfile.TemporaryDirectory() as reference_directory:
        run_reference = partial(
            testbench.run_transient,
            reference_directory,
            reference_inputs,
            0.5 / SAMPLE_RATE,
            result.names,
        )
        for tolerance in tolerances:
            write_reference_design(directory, reference_directory, tolerance)
            reference_time, voltages = time_call(run_reference)
            reference_times.append(reference_time)
    rows = np.rint(result.weights.time * testbench.SAMPLE_RATE).astype(int)
    expected_weights = voltages[rows, 2:] + design.vref
    max_weight = np.abs(expected_weights).max()
    output_errors = testbench.compute_model_error(result.outputs.values, voltages[::DECIMATION, :2])
    weight_error = np.abs(result.weights.values - expected_weights).max() / max_weight
    return CosimulationComparison(
        output_errors.max(), weight_error, max_weight, cosimulation_time, reference_times[0]
    )
