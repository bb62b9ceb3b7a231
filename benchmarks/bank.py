"""Banks of band-pass filters from one command, measured as a whole in plain ngspice."""

import tempfile
from functools import partial

import numpy as np

from benchmarks.common import print_header, print_row
from tests.reference.bank_testbench import ReferenceBankTestbench
from tests.reference.commands import run_command
from tests.reference.timing import time_call

# (process, supply in V, band count, first and last centre in Hz, Q)
CASES = [
    ("gf180mcu", 1.2, 16, (100, 8000), 4),
    ("gf180mcu", 1.2, 6, (300, 3000), 8),
    ("sky130", 1.8, 6, (100, 8000), 2),
]
DYNAMIC_RANGE, MAX_POWER, MAX_DURATION = 45, 1e-6, 60
# Tones in half-bandwidths from a band's centre. The outer ones are at -6 dB.
DETUNINGS = (-1.73, -1, 0, 1, 1.73)


def measure_bank(directory, centres, q):
    """Return design.json and the worst metrics. The model selects the band for THD."""
    testbench = ReferenceBankTestbench(directory, centres, q)
    index = np.argmax([band["estimated"]["thd"] for band in testbench.design["bands"]])
    return testbench.design, {
        "power": testbench.measure_power(),
        "response_error": testbench.measure_response_errors().max(),
        "dynamic_range": min(map(testbench.measure_dynamic_range, range(len(centres)))),
        "thd": max(testbench.measure_thd(index, detuning) for detuning in DETUNINGS),
    }


def run_benchmark():
    goals = {}
    print_header(
        *("Process", "Supply, V", "Bands", "Centres, Hz", "Q", "Bias lines", "Amplitude, mV"),
        *("Error, dB", "THD", "Dynamic range, dB", "Power, nW", "`size`, s"),
    )
    for process, supply, band_count, (low, high), q in CASES:
        with tempfile.TemporaryDirectory() as directory:
            size_bank = partial(
                run_command,
                *("size", "--type", "bandpass", "--bands", band_count, "--q", q, "-o", directory),
                *("--freq", low, "--freq", high, "--process", process, "--supply", supply),
                *("--limit", f"dynamic_range={DYNAMIC_RANGE}dB", "--power", MAX_POWER),
            )
            # The first run fills the cell cache.
            size_bank()
            duration = time_call(size_bank)[0]
            design, actual = measure_bank(directory, np.geomspace(low, high, band_count), q)
        print_row(
            *(process, supply, band_count, f"{low} to {high}", q, len(design["biases"])),
            *(f"{1e3 * design['amplitude']:g}", f"{actual['response_error']:.3f}"),
            *(f"{actual['thd']:.2%}", f"{actual['dynamic_range']:.1f}"),
            *(f"{1e9 * actual['power']:.0f}", f"{duration:.0f}"),
        )
        label = f"{band_count} bands of Q {q} on {process}"
        goals[f"{label}: meets its limits"] = (
            actual["response_error"] <= 0.1
            and actual["thd"] <= 0.01
            and actual["dynamic_range"] >= DYNAMIC_RANGE
            and actual["power"] < MAX_POWER
        )
        goals[f"{label}: sized within {MAX_DURATION} s"] = duration < MAX_DURATION
    return goals
