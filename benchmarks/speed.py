"""The engine against other simulators, each at its fastest settings with an error within 1%."""

import tempfile
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np

import analogbss
from analogbss import Signal
from analogbss.common.blas import single_threaded_blas
from analogbss.common.workers import get_worker_count
from analogbss.network.mixing import create_random_network, mix_sources
from analogbss.signals.metrics import compute_model_error
from analogbss.simulation.behavioural import kernel
from benchmarks.common import print_header, print_row
from tests.reference import testbench
from tests.reference.ode import solve_reference_ode
from tests.reference.timing import time_call

# Seconds of signal on which a baseline's settings are searched, and on which the best is timed.
SEARCH_DURATION, TIMING_DURATION = 0.025, 0.25
LONG_DURATION = 20
SAMPLE_RATE = 48_000
BATCH_SIZE = 64
# Multiply-adds in the kernel for one tanh, and the additional ones for one branch.
_TANH_COST, _BRANCH_COST = 13, 3


def _generate_mixtures(mixing_network, design, duration, seed):
    sources = testbench.generate_swept_tones(2, duration, seed)
    sources = sources[:: testbench.SAMPLE_RATE // SAMPLE_RATE]
    mixtures = mix_sources(mixing_network, Signal.sampled(sources, SAMPLE_RATE))
    return mixtures.with_gain(design.amplitude / mixtures.peak)


def _truncate_signal(signal, duration):
    return signal.slice_samples(slice(0, round(duration * SAMPLE_RATE)))


def _list_spice_settings(design, level):
    """Yield lists of `(label, simulate)`, each in order of increasing accuracy and run time."""

    def create_setting(tolerance, method, step_count, is_aligned):
        spice = design.testbenches.create_spice_testbench(level)
        spice = replace(spice, relative_tolerance=tolerance, max_step=1.0)
        label = f"{method}, reltol {tolerance:g}, {step_count:g} steps a sample"
        options = {"steps_per_sample": step_count, "align_steps": is_aligned, "method": method}
        return label + ", on samples" * is_aligned, partial(spice.run_transient, **options)

    step_options = [*product((0.7, 1, 1.2, 1.5, 2), [False]), (1, True), (2, True)]
    for tolerance, method in product((1e-1, 1e-3), ("trap", "gear")):
        yield [create_setting(tolerance, method, *option) for option in step_options]


def _list_ode_settings(design):
    """Yield lists like those of `_list_spice_settings`, for solve_ivp."""

    def solve_ode(method, tolerance, signal):
        behavioural = design.testbenches.behavioural
        return signal.with_values(solve_reference_ode(behavioural, signal, method, tolerance))

    for method in ("LSODA", "BDF", "Radau"):
        yield [
            (f"{method}, rtol {tolerance:g}", partial(solve_ode, method, tolerance))
            for tolerance in (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4)
        ]


def _find_fastest_setting(setting_lists, signal, expected):
    """Return the label, function and error of the fastest setting within 1% of `expected`."""
    candidates = []
    for settings in setting_lists:
        for label, simulate in settings:
            try:
                duration, outputs = time_call(partial(simulate, signal))
            except analogbss.SimulatorError, ValueError, IndexError:  # The run ended early.
                continue
            if (error := compute_model_error(outputs, expected).max()) <= 0.01:
                candidates.append((duration, label, simulate, error))
                break
    return min(candidates, key=lambda candidate: candidate[0])[1:]


def _count_multiply_adds(design, signal):
    """Return the number of multiply-adds in one kernel iteration over one time step."""
    with mock.patch.object(kernel, "pack_block", wraps=kernel.pack_block) as spy:
        analogbss.simulate(design, signal)
    count = 0
    for block in {call.args[1]: call.args[2] for call in spy.call_args_list}.values():
        step, branches = block.step, block.branches
        count += len(step.matrix.values) + len(step.pair_starts) + len(branches.arguments.values)
        count += _TANH_COST * len(branches.function_codes) + _BRANCH_COST * len(branches.scales)
    return count


def _time_multiply_add():
    """Return the duration (s) of one single-precision multiply-add in BLAS, on one core."""
    matrix = np.ones((768, 768), np.float32)
    with single_threaded_blas:
        return time_call(lambda: matrix @ matrix, 9)[0] / len(matrix) ** 3


def _compare_simulators(name, mixing_network, directory, design, error_duration, min_speedup):
    """Print the tables for `design`. Return the goals, and the speed-up of a batch.

    The engine's error is measured over `error_duration` seconds.
    """
    signal, long_signal = (
        _generate_mixtures(mixing_network, design, duration, 5) for duration in (1, LONG_DURATION)
    )
    search_signal = _truncate_signal(signal, SEARCH_DURATION)
    error_signal = _truncate_signal(signal, error_duration)
    transistors = design.testbenches.create_spice_testbench("transistor")
    expected = transistors.run_transient(search_signal, steps_per_sample=4)
    engine_outputs = analogbss.simulate(design, error_signal)
    error = compute_model_error(engine_outputs, transistors.run_transient(error_signal)).max()
    # Compile the ODE's functions before anything is timed.
    solve_reference_ode(design.testbenches.behavioural, search_signal, "LSODA", 1e-2)

    print(
        f"{name}: the engine is within {error:.2%} of the transistors over {error_duration:g} s.\n"
    )
    print_header("Simulator", "Settings", "Error", "s per s of signal")
    baseline_costs, timing_signal = [], _truncate_signal(signal, TIMING_DURATION)
    for simulator, setting_lists in [
        ("ngspice, transistors", _list_spice_settings(design, "transistor")),
        ("ngspice, macromodel", _list_spice_settings(design, "macromodel")),
        ("`solve_ivp`", _list_ode_settings(design)),
    ]:
        label, simulate, baseline_error = _find_fastest_setting(
            setting_lists, search_signal, expected
        )
        baseline_costs.append(time_call(partial(simulate, timing_signal))[0] / TIMING_DURATION)
        print_row(simulator, label, f"{baseline_error:.2%}", f"{baseline_costs[-1]:.3g}")

    batch = [_generate_mixtures(mixing_network, design, 1, seed) for seed in range(BATCH_SIZE)]
    # Each call, and the seconds of signal that it simulates.
    engine_calls = {
        "1 s, loading the design": (partial(analogbss.simulate, directory, signal), 1),
        "1 s": (partial(analogbss.simulate, design, signal), 1),
        f"{LONG_DURATION} s": (partial(analogbss.simulate, design, long_signal), LONG_DURATION),
        f"{BATCH_SIZE} times 1 s, as a batch": (
            partial(analogbss.simulate_batch, design, batch),
            BATCH_SIZE,
        ),
    }
    print()
    print_header("Engine", "ns a sample", "Against transistors", "Macromodel", "`solve_ivp`")
    engine_costs = [time_call(call, 9)[0] / duration for call, duration in engine_calls.values()]
    for label, cost in zip(engine_calls, engine_costs, strict=True):
        speedups = (f"{baseline_cost / cost:,.0f}x" for baseline_cost in baseline_costs)
        print_row(label, f"{1e9 * cost / SAMPLE_RATE:.0f}", *speedups)
    _, single_cost, _, batch_cost = engine_costs
    count = _count_multiply_adds(design, signal)
    nanoseconds, batch_speedup = 1e9 * count * _time_multiply_add(), single_cost / batch_cost
    print(f"\nOne iteration over a step is {count} multiply-adds, or {nanoseconds:.0f} ns.")
    print(f"A batch on {get_worker_count()} cores is {batch_speedup:.1f} times faster.\n")
    transistor_speedup, *equation_speedups = (cost / single_cost for cost in baseline_costs)
    goals = {
        f"{name}: within 1% of the transistors": error <= 0.01,
        f"{name}: {min_speedup:,} times transistor level": transistor_speedup >= min_speedup,
        f"{name}: 100 times the same equations": min(equation_speedups) >= 100,
    }
    return goals, batch_speedup


def run_benchmark():
    network = create_random_network(600)
    with tempfile.TemporaryDirectory() as root:
        directory = Path(root, "fixed")
        design = analogbss.map(network, directory)
        goals, _ = _compare_simulators("Fixed", network, directory, design, TIMING_DURATION, 1000)
        directory = Path(root, "adaptive")
        design = analogbss.map(network.with_zero_weights(), directory, adaptive=True)
        adaptive_goals, batch_speedup = _compare_simulators(
            "Adaptive", network, directory, design, 1, 5000
        )
    return goals | adaptive_goals | {"Adaptive: 4 times more in a batch": batch_speedup >= 4}
