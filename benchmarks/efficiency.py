"""Power, dynamic range and figure of merit of fourth-order low-pass filters, in plain ngspice."""

import tempfile
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import signal

import analogbss
from benchmarks.common import print_header, print_row
from tests.reference.efficiency import TONE_FRACTIONS, measure_efficiency
from tests.reference.timing import time_call

SUPPLIES = {"gf180mcu": 1.0, "sky130": 1.3}
# The factor on each goal for the figure of merit.
GOAL_FACTORS = {"gf180mcu": 1, "sky130": 2}


@dataclass(frozen=True)
class EfficiencyCase:
    """Options of `size`, the tones at which THD is measured, and the goals (J and W)."""

    options: dict
    tone_fractions: tuple = TONE_FRACTIONS
    max_figure_of_merit: float = np.inf
    max_power: float = np.inf


def _list_cases():
    for process, supply in SUPPLIES.items():
        factor = GOAL_FACTORS[process]
        for cutoff in (50, 250, 1000):
            options = {"process": process, "supply": supply, "freq": cutoff, "differential": True}
            yield EfficiencyCase(
                options | {"limits": {"dynamic_range": 60}}, max_figure_of_merit=factor * 5e-18
            )
            yield EfficiencyCase(
                options | {"limits": {"dynamic_range": 65}, "thd_frequency": cutoff / 5},
                (0.2,),
                max_figure_of_merit=factor * 1.3e-18,
            )
    ecg = {"process": "sky130", "freq": 150, "amplitude": 0.05}
    yield EfficiencyCase(ecg | {"limits": {"dynamic_range": 55, "area": "0.1 mm2"}}, max_power=2e-8)


def _run_case(case):
    """Print the table row of `case`. Returns its goals and the time (s) of a warm `size`."""
    options, cutoff = case.options, case.options["freq"]
    noise_band, dynamic_range = (0.05, cutoff), options["limits"]["dynamic_range"]
    with tempfile.TemporaryDirectory() as directory:
        size_filter = partial(
            analogbss.size, output=directory, order=4, noise_band=noise_band, **options
        )
        size_filter()
        duration, design = time_call(size_filter)
        zpk = signal.butter(4, 2 * np.pi * cutoff, analog=True, output="zpk")
        actual = measure_efficiency(directory, zpk, cutoff, noise_band, case.tone_fractions)
    noise_error = design.estimated.input_noise_rms / actual["noise_rms"] - 1
    waveform_error = max(analogbss.compare(design).model_error["behavioural"])
    tone = "Fifth" if "thd_frequency" in options else "Worst"
    print_row(
        *(f"{design.process}, {design.vdd:g} V", cutoff, tone, design.constraints.topology),
        *(f"{1e3 * design.amplitude:g}", f"{actual['response_error']:.3f}", f"{actual['thd']:.2%}"),
        *(f"{actual['dynamic_range']:.1f}", f"{1e9 * actual['power']:.3g}"),
        *(f"{1e6 * design.estimated.area:.3f}", f"{1e18 * actual['figure_of_merit']:.2f}"),
        *(f"{noise_error:+.1%}", f"{waveform_error:.2%}", f"{duration:.1f}"),
        "; ".join(design.measured.failed_corners or ["None"]),
    )
    label = f"{design.process} at {cutoff} Hz and {dynamic_range} dB"
    goals = {
        f"{label}: meets its limits": not design.violations
        and actual["response_error"] <= 0.1
        and actual["thd"] <= 0.01
        and actual["dynamic_range"] >= dynamic_range
        and actual["power"] <= case.max_power,
        f"{label}: model accuracy": abs(noise_error) < 0.05 and waveform_error < 0.01,
        f"{label}: figure of merit": actual["figure_of_merit"] <= case.max_figure_of_merit,
    }
    return goals, duration


def run_benchmark():
    print_header(
        *("Process", "Cutoff, Hz", "Tone", "Topology", "Amplitude, mV", "Error, dB", "THD"),
        *("Dynamic range, dB", "Power, nW", "Area, mm²", "Figure of merit, aJ"),
        *("Model's noise error", "Model's waveform error", "`size`, s", "Failed corners"),
    )
    goal_tables, durations = zip(*map(_run_case, _list_cases()), strict=True)
    goals = {label: is_met for table in goal_tables for label, is_met in table.items()}
    return goals | {"an optimised size takes under 15 s": np.median(durations) < 15}
