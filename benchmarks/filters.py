"""Seeded targets on each process, sized by the command line and measured in reference decks."""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import analogbss
from benchmarks.common import PROCESSES, print_header, print_row
from tests.reference import filter_targets, filter_testbench
from tests.reference.commands import run_command
from tests.reference.filter_checks import MAX_SETTLING_ERROR, format_flags, measure_filter
from tests.reference.timing import time_call

SEED, TARGET_COUNT = 2027, 60


def _measure_design(directory, options):
    """Return the results of `measure_filter`, followed by the gain error (dB) of a single tone.

    The tone has a fine time step, and the frequency at which the multitone error is largest.
    """
    zpk = filter_targets.compute_zpk(options)
    frequencies, errors = filter_testbench.measure_multitone_errors(directory, zpk, options["freq"])
    frequency = frequencies[np.abs(errors).argmax()]
    gain, _ = filter_testbench.measure_tone(directory, zpk, frequency, 2e-3, steps_per_cycle=400)
    tone_error = abs(20 * np.log10(gain / filter_testbench.compute_gains(zpk, [frequency])[0]))
    return *measure_filter(directory, options), tone_error


def _size_targets(process, targets, root_directory):
    """Return the time (s) of each `size` command, and the options of each written directory."""
    sizing_times, options_by_directory = [], {}
    for index, options in enumerate(targets):
        directory = root_directory / f"{process}-{index}"
        arguments = ("size", *format_flags(options), "--process", process, "-o", directory)
        sizing_time, completed = time_call(partial(run_command, *arguments, check=False))
        sizing_times.append(sizing_time)
        if completed.returncode:
            message = completed.stderr.decode().strip()
            print(f"{process}, {options}: exit {completed.returncode}, {message}")
        if directory.exists():
            options_by_directory[directory] = options
    return np.array(sizing_times), options_by_directory


def _benchmark_process(process, targets, root_directory):
    """Return the table column of `process`, and its goals."""
    characterization_time, _ = time_call(
        partial(run_command, "characterize", "--refresh", "--process", process)
    )
    sizing_times, options_by_directory = _size_targets(process, targets, root_directory)
    with ProcessPoolExecutor(os.process_cpu_count()) as pool:
        results = list(
            pool.map(_measure_design, options_by_directory, options_by_directory.values())
        )
    errors, thds, startup_errors, recovery_errors, tone_errors = np.array(results).T
    designs = [filter_testbench.read_design_json(directory) for directory in options_by_directory]
    run_counts, powers, stop_bands = (
        np.array([design["measured"][key] for design in designs])
        for key in ("runs", "power", "stop_band")
    )
    amplitudes = np.array([design["amplitude"] for design in designs])
    max_settling_error = max(startup_errors.max(), recovery_errors.max())
    column = {
        "Within 0.1 dB": f"{(errors <= 0.1).sum()} of {TARGET_COUNT}",
        "Response error, dB": f"{np.median(errors):.3f} ({errors.max():.3f})",
        "From one tone, dB": f"{np.median(tone_errors):.3f} ({tone_errors.max():.3f})",
        "Needed one, two, three runs": ", ".join(
            str((run_counts == count).sum()) for count in (1, 2, 3)
        ),
        "Stop band above its target, dB": f"{np.median(stop_bands):.1f} ({stop_bands.max():.1f})",
        "Amplitude, mV": f"{1e3 * np.median(amplitudes):g} ({1e3 * amplitudes.min():g})",
        "THD": f"{np.median(thds):.2%} ({thds.max():.2%})",
        "Pass start-up, overload recovery": ", ".join(
            str((values < MAX_SETTLING_ERROR).sum()) for values in (startup_errors, recovery_errors)
        ),
        "Largest settling error after either": f"{max_settling_error:.1%}",
        "Power, µW": f"{1e6 * np.median(powers):.2g} ({1e6 * powers.max():.0f})",
        "`size`, s": f"{np.median(sizing_times):.2f} ({sizing_times.max():.2f})",
        "`characterize`, s": f"{characterization_time:.0f}",
    }
    goals = {
        f"{process}: 95% within 0.1 dB": (errors <= 0.1).sum() >= 0.95 * TARGET_COUNT,
        f"{process}: all within 0.5 dB": (errors <= 0.5).sum() == TARGET_COUNT,
        f"{process}: THD under 1%": thds.max() < 0.01,
        f"{process}: all start and recover": max_settling_error < MAX_SETTLING_ERROR,
        f"{process}: size in under 3 s": np.median(sizing_times) < 3,
        f"{process}: characterised in under 60 s": characterization_time < 60,
    }
    return column, goals


def _print_sizing_times():
    """Print the time (s) to size Butterworth low-pass filters, by command line and by Python."""
    print()
    print_header("Poles", *PROCESSES)
    with tempfile.TemporaryDirectory() as directory:

        def format_times(**options):
            arguments = ("size", *format_flags(options), "-o", directory)
            command_time, _ = time_call(partial(run_command, *arguments), 3)
            python_time, _ = time_call(partial(analogbss.size, None, directory, **options), 3)
            return f"{command_time:.2f}, {python_time:.2f}"

        for order in (2, 8, 24):
            print_row(
                order, *(format_times(order=order, freq=700, process=name) for name in PROCESSES)
            )


def run_benchmark():
    targets = filter_targets.draw_targets(SEED, TARGET_COUNT)
    columns, goals = [], {}
    with tempfile.TemporaryDirectory() as root_directory:
        for process in PROCESSES:
            column, process_goals = _benchmark_process(process, targets, Path(root_directory))
            columns.append(column)
            goals |= process_goals
    print_header("", *PROCESSES)
    for label in columns[0]:
        print_row(label, *(column[label] for column in columns))
    _print_sizing_times()
    return goals
