"""Adaptive separators, scored in the reference testbench and on the behavioural model."""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

import analogbss
from analogbss import Signal
from analogbss.adaptive.gain_stages import COMMON_LEARNING_CELLS
from analogbss.characterization.process_loader import load_process
from analogbss.network.mixing import create_random_network
from benchmarks.common import print_header, print_row
from tests.reference import testbench
from tests.reference.adaptive_runs import (
    EVALUATION_ROWS,
    SAMPLE_RATE,
    THESIS_DECK,
    compute_speech_sir,
    decimate_to_signal,
    find_double_talk_rows,
    generate_speech_mixtures,
    generate_tone_mixtures,
    measure_final_sdr,
    measure_thesis_sdr,
    measure_tracking,
    repeat_samples,
    run_reference_transient,
    size_without_transient,
)
from tests.reference.timing import time_call

# The label, the process, the number of mixing systems, and the options of `map`.
BEHAVIOURAL_CASES = [
    ("Default", "gharbi1996", 20, {}),
    ("Default, gf180mcu", "gf180mcu", 20, {}),
    ("Default, sky130", "sky130", 6, {}),
    ("Sequential", "gharbi1996", 6, {"update": "sequential"}),
    ("sinh law", "gharbi1996", 6, {"law": "sinh"}),
]
# The process, and the seed of the mixing system.
TRANSISTOR_CASES = [("gf180mcu", 903), *(("gharbi1996", seed) for seed in (900, 901, 902))]


class TransistorLevelScores(NamedTuple):
    """The SDRs (dB) of each channel, the largest weight error of the model, and run times (s)."""

    design: analogbss.Design
    input_sdrs: np.ndarray
    transistor_sdrs: np.ndarray
    model_sdrs: np.ndarray
    weight_error: float
    spice_time: float
    model_time: float


def _score_on_model(process, seed, **options):
    """Return the final SDRs with the mixtures and with the sources at the rated amplitude.

    The third value is whether the design has a violation.
    """
    mixing_system = create_random_network(seed)
    design = size_without_transient(
        load_process(process), mixing_system.with_zero_weights(), **options
    )
    sdrs = []
    for scale_to_sources in (False, True):
        sources, inputs = generate_tone_mixtures(mixing_system, design, 1, seed, scale_to_sources)
        try:
            result = analogbss.adapt(design, decimate_to_signal(inputs))
            sdrs.append(measure_final_sdr(result, sources).min())
        except analogbss.InputError:
            sdrs.append(0.0)
    return [*sdrs, bool(design.violations)]


def _score_at_transistor_level(process, seed):
    mixing_system = create_random_network(seed)
    with tempfile.TemporaryDirectory() as directory:
        design = analogbss.map(
            mixing_system.with_zero_weights(), directory, process=process, adaptive=True
        )
        sources, inputs = generate_tone_mixtures(mixing_system, design, 1, seed)
        # Passing the directory includes loading the design and building its equations in the time.
        model_time, result = time_call(
            partial(analogbss.adapt, directory, decimate_to_signal(inputs)), 5
        )
        spice_time, (outputs, weights) = time_call(
            partial(run_reference_transient, directory, design, inputs, result.weights.time)
        )
    return TransistorLevelScores(
        design=design,
        input_sdrs=testbench.compute_sdr(inputs[EVALUATION_ROWS], sources[EVALUATION_ROWS]),
        transistor_sdrs=testbench.compute_sdr(outputs[EVALUATION_ROWS], sources[EVALUATION_ROWS]),
        model_sdrs=measure_final_sdr(result, sources),
        weight_error=np.abs(weights - result.weights.values).max(),
        spice_time=spice_time,
        model_time=model_time,
    )


def _score_speech(seed):
    """Return the SIR before learning, on the model and at transistor level, then the two SDRs."""
    mixing_system = create_random_network(seed)
    design = size_without_transient(
        load_process(), mixing_system.with_zero_weights(), sources="speech"
    )
    sources, inputs = generate_speech_mixtures(
        mixing_system, design, design.config.settling_time, seed
    )
    learning_run = analogbss.adapt(design, Signal.sampled(inputs, SAMPLE_RATE))
    rows = find_double_talk_rows(sources, SAMPLE_RATE // 10)
    continue_run = partial(
        analogbss.adapt, design, Signal.sampled(inputs[rows], SAMPLE_RATE), start=learning_run.state
    )
    model_run, transistor_run = continue_run(), continue_run(level="transistor")
    sirs = [
        compute_speech_sir(mixing_system, network, sources)
        for network in (design.network, learning_run.network, transistor_run.network)
    ]
    sdrs = [
        testbench.compute_sdr(
            repeat_samples(run.outputs.values), repeat_samples(sources[rows])
        ).min()
        for run in (model_run, transistor_run)
    ]
    return [*sirs, *sdrs]


def _score_tracking(seed):
    mixing_system = create_random_network(seed)
    design = size_without_transient(
        load_process(), mixing_system.with_zero_weights(), schedule="constant"
    )
    return measure_tracking(mixing_system, design, seed + 1)


def _format_median_and_minimum(values):
    return f"{np.median(values):.1f} ({np.min(values):.1f})"


def _format_channels(values):
    return ", ".join(f"{value:.1f}" for value in values)


def _benchmark_model(pool):
    goals = {}
    print_header(
        "Design", "Count", "30 dB reached", "SDR", "With sources at the rating", "SDR", "Violations"
    )
    for label, process, count, options in BEHAVIOURAL_CASES:
        analogbss.characterize(COMMON_LEARNING_CELLS, process=process)
        results = pool.map(partial(_score_on_model, process, **options), range(800, 800 + count))
        rated_sdrs, overdriven_sdrs, has_violations = np.array(list(results)).T
        columns = []
        for sdrs in (rated_sdrs, overdriven_sdrs):
            columns += [(sdrs >= 30).sum(), _format_median_and_minimum(sdrs)]
        print_row(label, count, *columns, int(has_violations.sum()))
        if count == 20:
            goals[f"{label}: 18 of 20 reach 30 dB"] = (rated_sdrs >= 30).sum() >= 18
    return goals


def _benchmark_transistor_level(pool):
    goals = {}
    print_header(
        "Process",
        "SDR before",
        "Transistors",
        "Model",
        "Weight error",
        "Power",
        "Capacitance",
        "ngspice, s",
        "Model, s",
        "Ratio",
    )
    results = pool.map(_score_at_transistor_level, *zip(*TRANSISTOR_CASES, strict=True))
    for (process, seed), scores in zip(TRANSISTOR_CASES, results, strict=True):
        capacitance = sum(capacitor.value for capacitor in scores.design.circuit.capacitors)
        speedup = scores.spice_time / scores.model_time
        print_row(
            process,
            *map(_format_channels, (scores.input_sdrs, scores.transistor_sdrs, scores.model_sdrs)),
            f"{scores.weight_error:.3f}",
            f"{1e6 * scores.design.measured.power:.0f} uW",
            f"{1e12 * capacitance:.0f} pF",
            f"{scores.spice_time:.0f}",
            f"{scores.model_time:.3f}",
            f"{speedup:,.0f}x",
        )
        sdr_error = np.abs(scores.transistor_sdrs - scores.model_sdrs).max()
        goals[f"{process} {seed}: 30 dB in plain ngspice"] = scores.transistor_sdrs.min() >= 30
        goals[f"{process} {seed}: weights within 0.02"] = scores.weight_error <= 0.02
        goals[f"{process} {seed}: SDR within 2 dB"] = sdr_error <= 2
        goals[f"{process} {seed}: 2,000 times the speed"] = speedup >= 2000
    return goals


def run_benchmark():
    with ProcessPoolExecutor(os.process_cpu_count()) as pool:
        goals = _benchmark_model(pool)
        print()
        goals |= _benchmark_transistor_level(pool)
        thesis_future = pool.submit(measure_thesis_sdr, THESIS_DECK.read_text())
        speech_scores = np.array(list(pool.map(_score_speech, range(920, 926)))).T
        tracking_sdrs = np.array(list(pool.map(_score_tracking, range(940, 946)))).T
    thesis_input_sdrs, thesis_output_sdrs = thesis_future.result()
    print(
        f"\nChapter 7: SDR {_format_channels(thesis_input_sdrs)} dB before, and "
        f"{_format_channels(thesis_output_sdrs)} dB after.\n"
    )
    print_header("Speech: SIR before", "Model", "Transistors", "SDR, model", "SDR, transistors")
    print_row(*map(_format_median_and_minimum, speech_scores))
    print()
    print_header("Constant rate: SDR before the change", "Just after", "1 s after")
    print_row(*map(_format_median_and_minimum, tracking_sdrs))
    _, disturbed_sdrs, recovered_sdrs = tracking_sdrs
    return goals | {
        "the chapter 7 deck separates by 30 dB": thesis_output_sdrs.min() >= 30,
        "speech is separated by 20 dB at both levels": speech_scores[1:3].min() >= 20,
        "a constant rate converges again": (recovered_sdrs >= disturbed_sdrs + 10).all(),
    }
