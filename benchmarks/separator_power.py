"""Separators sized for the least power at 40 dB of SDR with noise, in the reference testbenches."""

import tempfile
from functools import partial

import numpy as np

import analogbss
from analogbss.network.example import EXAMPLE_MIXING_SYSTEM
from analogbss.network.mixing import create_random_network
from benchmarks.common import print_header, print_row
from tests.reference.separator_scores import measure_separator_efficiency
from tests.reference.timing import time_call

# The thesis's network at audio frequencies, and ten random ones.
NETWORKS = [EXAMPLE_MIXING_SYSTEM, *map(create_random_network, range(800, 810))]
BAND, TARGET, MAX_POWER, MAX_DURATION = (100, 4000), 40, 10e-6, 60
# (process, supply in V, limits)
CASES = [
    ("gf180mcu", 1.8, {}),
    ("gf180mcu", 1.8, {"sdr_with_noise": "40dB", "power": "10uW"}),
    ("sky130", 1.8, {"sdr_with_noise": "40dB", "power": "10uW"}),
]


def _measure_network(network, seed, **options):
    with tempfile.TemporaryDirectory() as directory:
        duration, design = time_call(
            partial(analogbss.map, network, directory, band=BAND, target=TARGET, **options)
        )
        metrics = measure_separator_efficiency(network, directory, ("tones", "noise"), seed)
    return metrics | {
        "amplitude": design.amplitude,
        "duration": duration,
        "misses": design.misses,
    }


def run_benchmark():
    goals, notes = {}, []
    print_header(
        *("Process", "Supply, V", "Limits", "Amplitude, mV", "Tones, dB", "Noise, dB"),
        *("Power, uW", "Model's noise error", "Model's waveform error", "Violations", "`map`, s"),
    )
    for process, supply, limits in CASES:
        limit_names = ", ".join(f"{name}={value}" for name, value in limits.items()) or "none"
        label = f"{process} at {supply:g} V with the limits {limit_names}"
        results = [
            _measure_network(network, seed, process=process, supply=supply, limits=limits)
            for seed, network in enumerate(NETWORKS)
        ]
        misses = [result.pop("misses") for result in results]
        notes += [f"{label}: {message}" for messages in misses for message in messages]
        columns = {name: np.array([result[name] for result in results]) for name in results[0]}
        sdrs, powers = columns["sdr_with_noise"].T, columns["power"]
        noise_error, model_error = columns["noise_error"].max(), columns["model_error"].max()
        print_row(
            *(process, f"{supply:g}", limit_names, f"{1e3 * np.median(columns['amplitude']):.0f}"),
            *(f"{np.median(values):.1f} ({values.min():.1f})" for values in sdrs),
            f"{1e6 * np.median(powers):.2f} ({1e6 * powers.max():.2f})",
            *(f"{noise_error:.1%}", f"{model_error:.2%}", sum(map(bool, misses))),
            f"{np.median(columns['duration']):.0f} ({columns['duration'].max():.0f})",
        )
        goals[f"{label}: {TARGET} dB of SDR with noise"] = sdrs[0].min() >= TARGET
        goals[f"{label}: power"] = powers.max() < MAX_POWER
        goals[f"{label}: model accuracy"] = noise_error < 0.05 and model_error < 0.01
        goals[f"{label}: sizing time"] = columns["duration"].max() < MAX_DURATION
    print("", *notes, sep="\n")
    return goals
