"""The run time and the peak memory of learning."""

import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

import analogbss
from analogbss.learning import BatchFit
from benchmarks.common import print_header, print_row
from tests.reference import recordings
from tests.reference.commands import run_command
from tests.reference.learning_runs import (
    compute_thesis_derivatives,
    run_thesis_estimator,
    solve_thesis_ode,
    write_mixture,
)
from tests.reference.mixing import create_mixing_system
from tests.reference.recordings import SAMPLE_RATE
from tests.reference.timing import time_call

# The channel count and the sample count of each timed recording.
RECORDING_SHAPES = ((2, 4000), (2, 40_000), (2, 400_000), (2, 4_000_000), (8, 400_000))
ODE_METHODS = ("RK23", "RK45", "LSODA")
ODE_TOLERANCES = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4)
# Runs its arguments as a command, and prints that command's peak memory in KiB.
PEAK_MEMORY_SCRIPT = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def _measure_time_scaling(directory):
    print_header("Recording", "`fit`, s", "`learn` in Python, s", "As a command, s")
    fit_times, file = [], directory / "mix.wav"
    for channel_count, sample_count in RECORDING_SHAPES:
        write_mixture(file, "bursty", 1, sample_count, channel_count)
        calls = (
            partial(BatchFit().fit, soundfile.read(file)[0]),
            partial(analogbss.learn, file, directory),
            partial(run_command, "learn", file, "-o", directory, check=False),
        )
        repeat_count = 3 if channel_count * sample_count < 1e6 else 1
        times = [time_call(call, repeat_count)[0] for call in calls]
        label = f"{channel_count} channels, {sample_count:,} samples"
        print_row(label, *(f"{time:.2f}" for time in times))
        fit_times.append(times[0])
    max_time_ratio = max(np.divide(fit_times[1:4], fit_times[:3]))
    return {"ten times the samples cost at most 12 times": max_time_ratio <= 12}


def _measure_long_recording(directory):
    file, (_, response) = directory / "long.wav", create_mixing_system(1)
    with soundfile.SoundFile(file, "w", 48_000, 2, "PCM_16") as audio:
        for seed in range(60):
            speech = recordings.generate_sources("speech", 2, 10 * SAMPLE_RATE, seed)
            sources = signal.resample_poly(speech, 3, 1)
            audio.write(0.02 * recordings.apply_response(response, sources, 48_000))
    # A child inherits its parent's peak memory, so the command is started by a small process.
    learn_command = [sys.executable, "-m", "analogbss", "learn", file, "-o", directory]
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *learn_command]
    time, peak_kib = time_call(partial(subprocess.check_output, command))
    peak_mb = int(peak_kib) * 1024 / 1e6
    print(f"\nTen minutes of 48 kHz stereo speech take {time:.0f} s and {peak_mb:.0f} MB.\n")
    return {"ten minutes in under 1 GB": peak_mb < 1000}


def _compare_with_solve_ivp():
    """Time the thesis's experiment against the fastest `solve_ivp` that is at least as accurate.

    The estimator is timed over 10,000 s and `solve_ivp` over 100 s, hence the factor of 100.
    """
    expected_weights, solver_runs, speedups = solve_thesis_ode(100, "RK45", 1e-9), [], []
    for solver_settings in product(ODE_METHODS, ODE_TOLERANCES):
        time, weights = time_call(partial(solve_thesis_ode, 100, *solver_settings), 3)
        solver_runs.append((time, solver_settings, np.abs(weights - expected_weights).max()))
    print_header(
        "Samples a second", "Error", "Seconds", "`solve_ivp`", "Error", "Ratio", "If it is compiled"
    )
    for sample_rate in (20, 100):
        error = np.abs(run_thesis_estimator(100, sample_rate) - expected_weights).max()
        time, _ = time_call(partial(run_thesis_estimator, 10_000, sample_rate), 5)
        compiled_time, solver_settings, solver_error = min(
            run for run in solver_runs if run[2] <= error
        )
        interpreted_time, _ = time_call(
            partial(solve_thesis_ode, 100, *solver_settings, compute_thesis_derivatives.py_func), 3
        )
        speedups.append(100 * interpreted_time / time)
        print_row(
            sample_rate,
            f"{error:.3f}",
            f"{time:.3f}",
            "{}, rtol {:g}".format(*solver_settings),
            f"{solver_error:.3f}",
            f"{speedups[-1]:.0f}x",
            f"{100 * compiled_time / time:.0f}x",
        )
    return {"the thesis's run 100 times as fast as solve_ivp": min(speedups) >= 100}


def run_benchmark():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        goals = _measure_time_scaling(directory) | _measure_long_recording(directory)
    return goals | _compare_with_solve_ivp()
