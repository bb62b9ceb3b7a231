"""Band-limited audio through the simulators: the remaining separation, and the run time."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import signal

import analogbss
from analogbss.network.mixing import create_random_network
from benchmarks.common import print_header, print_row
from tests.reference import recordings
from tests.reference.speech_chain import run_speech_chain
from tests.reference.timing import time_call


def measure_speech_sir():
    print_header("Mixing system", "Level", "Mixed", "Learned", "Simulated")
    is_sir_preserved = True
    for seed, level in [*((seed, "behavioural") for seed in range(31, 37)), (31, "transistor")]:
        with tempfile.TemporaryDirectory() as directory:
            sirs = run_speech_chain(Path(directory), seed, level)
        print_row(seed, level, *(", ".join(f"{sir:.0f}" for sir in pair) for pair in sirs))
        is_sir_preserved &= (sirs[2] >= np.minimum(sirs[1] - 3, 40)).all()
    return {"8 kHz speech keeps the learned SIR within 3 dB, or 40 dB": is_sir_preserved}


def measure_run_times():
    network = create_random_network(600)
    fixed_design = analogbss.map(network)
    cases = [
        ("Filter, 4 poles", analogbss.size(order=4, freq=2200), "behavioural", 10),
        ("Fixed 2x2", fixed_design, "behavioural", 10),
        (
            "Adaptive 2x2",
            analogbss.map(network.with_zero_weights(), adaptive=True),
            "behavioural",
            5,
        ),
        ("Fixed 2x2", fixed_design, "transistor", 0.05),
    ]
    print()
    print_header("Circuit", "Level", "Rate, kHz", "Linear, µs a sample", "Band-limited", "Ratio")
    for title, design, level, duration in cases:
        channel_count = len(design.circuit.inputs)
        speech = recordings.generate_sources(
            "speech", channel_count, int(duration * recordings.SAMPLE_RATE), 1
        )
        for rate in (8000, 48_000):
            values = signal.resample_poly(speech, rate, recordings.SAMPLE_RATE)
            inputs = analogbss.Signal.sampled(0.02 * values / np.abs(values).max(), rate)
            simulate = partial(analogbss.simulate, design, inputs, level=level)
            linear, band_limited = (
                1e6 * time_call(partial(simulate, interpolation=interpolation), 3)[0] / len(inputs)
                for interpolation in ("linear", "band-limited")
            )
            costs = f"{linear:.3g}", f"{band_limited:.3g}", f"{band_limited / linear:.1f}"
            print_row(title, level, rate // 1000, *costs)


def run_benchmark():
    goals = measure_speech_sir()
    measure_run_times()
    return goals
