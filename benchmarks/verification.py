"""`verify` and `trim` against reference testbenches, and the mismatch model against ngspice.

Each `benchmark_*` function prints one table, and returns whether each of its goals is met.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import signal

import analogbss
from analogbss.common.blas import single_threaded_blas
from analogbss.common.workers import map_parallel
from analogbss.design.requirements import Requirements
from analogbss.network.mixing import create_random_network
from analogbss.simulation.ngspice.job_pool import open_simulation_pool
from analogbss.verification.corners import Corner
from analogbss.verification.evaluator import SampleEvaluator, concatenate_measurements
from analogbss.verification.sample_batch import BehaviouralSampleBatch, TransistorLevelSample
from benchmarks.common import PROCESSES, print_header, print_row
from tests.reference import filter_testbench
from tests.reference.commands import run_command
from tests.reference.nominal_corner import get_nominal_corner_options
from tests.reference.timing import time_call
from tests.reference.verification_testbench import (
    MISMATCH_SWITCHES,
    ReferenceVerificationTestbench,
    measure_trimmed_sdr,
)

SEED = 77
PAIRED_SAMPLE_COUNT = 200  # Samples that are simulated at both levels.
TRIMMED_SAMPLE_INDICES = range(100, 110)  # Samples that are trimmed at transistor level.
# Targets with four poles: family, type, order, edges (Hz), and any ripple and stop-band loss (dB).
FILTER_TARGETS = [
    ("butterworth", "lowpass", 4, [2200], {}),
    ("chebyshev1", "lowpass", 4, [400], {"ripple": 0.5}),
    ("elliptic", "lowpass", 4, [5000], {"ripple": 1, "stop": 45}),
    ("bessel", "highpass", 4, [150], {}),
    ("butterworth", "bandpass", 2, [1800, 2200], {}),
    ("butterworth", "bandstop", 2, [300, 500], {}),
]
_SCIPY_FAMILY_NAMES = {"chebyshev1": "cheby1", "bessel": "bessel_mag"}


def size_filter(directory, process, family, filter_type, order, edges, losses):
    """Return the design for one of `FILTER_TARGETS`, and SciPy's zeros, poles and gain for it."""
    freq = edges if len(edges) > 1 else edges[0]
    options = {"family": family, "type": filter_type, "order": order, "freq": freq, **losses}
    design = analogbss.size(None, directory, process=process, topology="cascade", **options)
    zpk = signal.iirfilter(
        order,
        2 * np.pi * np.array(freq),
        rp=losses.get("ripple"),
        rs=losses.get("stop"),
        btype=filter_type,
        analog=True,
        ftype=_SCIPY_FAMILY_NAMES.get(family, family),
        output="zpk",
    )
    return design, zpk


def build_designs(root):
    """Size a filter and a separator on each process, and return their directories by title."""
    directories = {}
    for process in PROCESSES:
        filter_directory = directories[f"{process} filter"] = root / f"{process}-filter"
        size_filter(filter_directory, process, *FILTER_TARGETS[0])
        separator_directory = directories[f"{process} separator"] = root / f"{process}-separator"
        analogbss.map(create_random_network(11), separator_directory, process=process)
    return directories


def benchmark_nominal_metrics(directories):
    print_header("Design", "Power", "Error", "Noise", "Error", "THD", "Error")
    worst_errors = np.zeros(3)
    for title, directory in directories.items():
        design = analogbss.load_design(directory)
        testbench = ReferenceVerificationTestbench(directory)
        options = get_nominal_corner_options(design)
        nominal = analogbss.verify(design, samples=1, confirm=0, **options).summary()["nominal"]
        power, noise_rms, thd = nominal["power"], nominal["noise_rms"], nominal["thd"]
        expected = [
            testbench.measure_power(),
            testbench.measure_noise(nominal["noise_band"]),
            testbench.measure_thd(nominal["thd_frequency"]),
        ]
        errors = np.abs(np.divide([power, noise_rms, thd], expected) - 1)
        worst_errors = np.maximum(worst_errors, errors)
        print_row(
            title,
            *(f"{1e6 * power:.3g} µW", f"{errors[0]:.1%}"),
            *(f"{1e6 * noise_rms:.0f} µV", f"{errors[1]:.1%}"),
            *(f"{thd:.3%}", f"{errors[2]:.1%}"),
        )
    return {"power, noise and THD within 2%, 5% and 10%": (worst_errors < [0.02, 0.05, 0.1]).all()}


def measure_reference_metric(directory, sample):
    """Return a filter's cutoff or a separator's SIR, for a transistor-level `sample`."""
    testbench = ReferenceVerificationTestbench(directory)
    testbench.netlist = str(sample.testbenches.netlist)
    return testbench.measure_cutoff() if testbench.name == "filter" else testbench.measure_sir()


@single_threaded_blas
def benchmark_mismatch_spread(directories):
    print_header(
        "Design", "Metric", "Model", "Transistors", "Correlation", "Model, 5000", "PDK's switch"
    )
    is_met = True
    for title, directory in directories.items():
        design = analogbss.load_design(directory)
        if design.process not in MISMATCH_SWITCHES:
            continue
        with open_simulation_pool() as pool:
            evaluator = SampleEvaluator.from_design(design, Requirements(), pool)
            sampler, metric_name = evaluator.sampler, evaluator.plan.correlation_metric
            results = [
                evaluator.evaluate_behavioural(sampler.draw_threshold_offsets(SEED, indices))
                for indices in evaluator.split_into_batches(5000)
            ]
            model_values = concatenate_measurements(results, 0, [metric_name]).values[metric_name]
            corner = Corner.create_nominal(design, design.variation)
            samples = [
                TransistorLevelSample(sampler, pool, corner, offsets)
                for offsets in sampler.draw_threshold_offsets(SEED, range(PAIRED_SAMPLE_COUNT))
            ]
            spice_values = pool.map_jobs("", partial(measure_reference_metric, directory), samples)
        testbench, is_filter = ReferenceVerificationTestbench(directory), design.kind == "filter"
        measure_metric = testbench.measure_cutoff if is_filter else testbench.measure_sir
        pdk_values = testbench.sample_pdk_mismatch(measure_metric, 3 * PAIRED_SAMPLE_COUNT)
        paired_values = model_values[:PAIRED_SAMPLE_COUNT]
        # One or two of 5000 samples may leave the model's valid range.
        model_values = model_values[np.isfinite(model_values)]
        sigmas = [
            np.std(values, ddof=1)
            for values in (paired_values, spice_values, model_values, pdk_values)
        ]
        correlation = np.corrcoef(paired_values, spice_values)[0, 1]
        sigma_texts = [f"{sigma:.3g} {'Hz' if is_filter else 'dB'}" for sigma in sigmas]
        print_row(
            title,
            metric_name,
            *sigma_texts[:2],
            f"{correlation:.4f}",
            f"{sigma_texts[2]} about {model_values.mean():.4g}",
            f"{sigma_texts[3]} about {pdk_values.mean():.4g}",
        )
        sigma_ratios = np.divide(sigmas[::2], sigmas[1::2])
        is_met &= correlation >= 0.95 and bool((np.abs(sigma_ratios - 1) < 0.15).all())
    return {"the spread within 15%, and a correlation of 0.95": is_met}


def time_separator_transients(design, pool):
    """Return the seconds for 1000 behavioural samples in parallel and in series, and 1 in SPICE."""
    evaluator = SampleEvaluator.from_design(design, Requirements(), pool)
    sampler, mixtures = evaluator.sampler, evaluator.plan.stimulus[1]

    def simulate_batch(sample_indices):
        offsets = sampler.draw_threshold_offsets(SEED, sample_indices)
        batch = BehaviouralSampleBatch(evaluator.sensitivities, offsets)
        batch.simulate_transient(mixtures, high_accuracy=False)

    simulate_batch(range(2))  # Loads the compiled engine.
    batches = evaluator.split_into_batches(1000)
    corner = Corner.create_nominal(design, design.variation)
    offsets = sampler.draw_threshold_offsets(SEED, [0])[0]
    sample = TransistorLevelSample(sampler, pool, corner, offsets)
    return (
        time_call(lambda: pool.map_jobs("", simulate_batch, batches), 3)[0],
        time_call(lambda: list(map(simulate_batch, batches)), 3)[0],
        time_call(lambda: sample.simulate_transient(mixtures, high_accuracy=False), 3)[0],
    )


@single_threaded_blas
def benchmark_batch_speed(directories):
    print_header("Separator", "1000 behavioural samples", "On one thread", "One sample in ngspice")
    is_met = True
    for title, directory in directories.items():
        if (design := analogbss.load_design(directory)).kind != "separator":
            continue
        with open_simulation_pool() as pool:
            parallel_time, serial_time, spice_time = time_separator_transients(design, pool)
        print_row(title, f"{parallel_time:.2f} s", f"{serial_time:.2f} s", f"{spice_time:.2f} s")
        is_met &= parallel_time < spice_time
    return {"1000 behavioural samples in less time than one in ngspice": is_met}


def benchmark_worker_scaling(directories):
    print_header("Default `verify`", "One worker", "Two workers", "Ratio")
    goals = {}
    for title, directory in directories.items():
        if not title.endswith("filter"):
            continue
        run_verify = partial(run_command, "verify", directory, "--workers", check=False)
        serial_time, parallel_time = (time_call(partial(run_verify, count))[0] for count in (1, 2))
        speedup = serial_time / parallel_time
        print_row(title, f"{serial_time:.1f} s", f"{parallel_time:.1f} s", f"{speedup:.2f}")
        goal = f"{title}: under 60 s, and 1.7 times faster on two workers"
        goals[goal] = parallel_time < 60 and speedup > 1.7
    return goals


def summarize_metric(result, metric_name):
    """Return the untrimmed and the trimmed summary of one metric of a verification `result`."""
    return [
        summary
        for stage in (0, 1)
        for summary in result.summarize_metrics(stage)
        if summary.metric.name == metric_name
    ]


def measure_trimmed_filter(design, directory, zpk, options, sample_index):
    """Trim one sample, and return its response error (dB) in the reference testbench."""
    trim_directory = directory / f"sample{sample_index}"
    analogbss.trim(design, trim_directory, chip=sample_index, **options)
    testbench = ReferenceVerificationTestbench(directory, trim_directory)
    frequencies, gains = testbench.measure_response(design.band, points_per_decade=400)
    expected = filter_testbench.compute_gains(zpk, frequencies)
    return np.abs(20 * np.log10(np.abs(gains[:, 0, 0]) / expected))[expected > 0.1].max()


def benchmark_trimmed_filters(root):
    print_header(
        "Filter", "Untrimmed", "Trimmed", "Worst of ten in ngspice", "Worst corner", "With THD"
    )
    is_met, options = True, {"seed": SEED, "limits": {"response_error": 0.25}}
    for index, target in enumerate(FILTER_TARGETS):
        directory = root / f"filter{index}"
        design, zpk = size_filter(directory, "gf180mcu", *target)
        result = analogbss.verify(design, trim=8, confirm=4, **options)
        untrimmed, trimmed = summarize_metric(result, "response_error")
        measure_error = partial(measure_trimmed_filter, design, directory, zpk, options)
        worst_error = max(map_parallel(measure_error, TRIMMED_SAMPLE_INDICES))
        print_row(
            design.target.title,
            f"{untrimmed.yield_estimate.share:.1%}",
            trimmed.yield_estimate,
            f"{worst_error:.3f} dB",
            f"{trimmed.corner_range[1]:.3f} dB",
            f"{result.yields[1].share:.0%}",
        )
        is_met &= trimmed.yield_estimate.share >= 0.95 and not trimmed.failing_corners
        is_met &= worst_error < 0.25
    return {"95% of trimmed filters, and every corner, within 0.25 dB": is_met}


def measure_trimmed_separator(design, directory, options, sample_index):
    """Trim one sample, and return its SDR (dB) in the reference testbench."""
    trim_directory = directory / f"sample{sample_index}"
    analogbss.trim(design, trim_directory, chip=sample_index, **options)
    return measure_trimmed_sdr(directory, trim_directory, design.network.paths, sample_index)


def benchmark_trimmed_separators(root):
    print_header("Network", "Untrimmed", "Trimmed", "Worst of 2000", "Worst of ten in ngspice")
    is_met, options = True, {"seed": SEED, "limits": {"sdr": 30, "sir": 30}}
    for network_seed in (11, 12, 13):
        directory = root / f"network{network_seed}"
        design = analogbss.map(create_random_network(network_seed), directory, process="gf180mcu")
        uses_all_corners = network_seed == 11
        corner_options = {} if uses_all_corners else get_nominal_corner_options(design)
        result = analogbss.verify(design, trim=8, confirm=2, **options, **corner_options)
        untrimmed, trimmed = summarize_metric(result, "sdr")
        measure_sdr = partial(measure_trimmed_separator, design, directory, options)
        worst_sdr = min(map_parallel(measure_sdr, TRIMMED_SAMPLE_INDICES))
        corner_text = f", corners {trimmed.corner_range[0]:.1f} dB" if uses_all_corners else ""
        print_row(
            f"Seed {network_seed}",
            f"{untrimmed.yield_estimate.share:.1%}",
            trimmed.yield_estimate,
            f"{trimmed.sample_range[0]:.1f} dB{corner_text}",
            f"{worst_sdr:.1f} dB",
        )
        is_met &= trimmed.yield_estimate.share >= 0.95 and not trimmed.failing_corners
        is_met &= worst_sdr > 30
    return {"95% of trimmed separators reach 30 dB": is_met}


def benchmark_yield_optimization():
    print_header(
        "Design and requirement", "Area", "Yield", "Area, sized", "Yield, sized", "Time to size"
    )
    size_lowpass = partial(analogbss.size, order=4, freq=2200, process="gf180mcu")
    map_separator = partial(
        analogbss.map, create_random_network(11), process="gf180mcu", band=(100, 4000)
    )
    cases = {
        "Low-pass, 1 dB untrimmed": partial(size_lowpass, limits={"response_error": 1}),
        "Low-pass, 0.1 dB and 1% THD at 8 bits": partial(size_lowpass, trim=8),
        "Separator to 4 kHz, 25 dB untrimmed": partial(map_separator, target=25),
    }
    is_met = True
    for title, build_design in cases.items():
        seconds, enlarged_design = time_call(partial(build_design, wanted_yield=0.95))
        cells = []
        for design in (build_design(), enlarged_design):
            options = get_nominal_corner_options(design)
            result = analogbss.verify(design, seed=SEED, confirm=4, **options)
            cells += [f"{1e6 * result.nominal['area']:.3f} mm²", f"{result.yields[-1].share:.1%}"]
        print_row(title, *cells, f"{seconds:.0f} s")
        is_met &= result.yields[-1].share >= 0.95
    return {"designs sized for 95% reach it on independent samples": is_met}


def benchmark_adaptive_yield():
    print_header("Adaptive separator", "Untrimmed", "Offsets cancelled", "Median SDR")
    design = analogbss.map(create_random_network(11), process="gf180mcu", adaptive=True)
    options = {"seed": SEED, "limits": {"sdr": 20}, "trim": 8, **get_nominal_corner_options(design)}
    result = analogbss.verify(design, confirm=0, **options)
    median_sdr = np.median(np.nan_to_num(result.chips()["sdr"]))
    print_row("2x2 on gf180mcu", *result.yields, f"{median_sdr:.1f} dB")
    return {}


def run_benchmark():
    goals = {}
    with tempfile.TemporaryDirectory() as directory_name:
        root = Path(directory_name)
        directories = build_designs(root)
        for run_part in (
            partial(benchmark_nominal_metrics, directories),
            partial(benchmark_batch_speed, directories),
            partial(benchmark_worker_scaling, directories),
            partial(benchmark_mismatch_spread, directories),
            partial(benchmark_trimmed_filters, root),
            partial(benchmark_trimmed_separators, root),
            benchmark_yield_optimization,
            benchmark_adaptive_yield,
        ):
            goals |= run_part()
            print()
    return goals
