"""The default and online methods against four baselines, on mixtures in and outside their model."""

from functools import partial

import numpy as np
lazy import pyroomacoustics as pra

from analogbss import learning
from benchmarks.baselines import BASELINES
from benchmarks.common import print_header, print_row
from tests.reference import recordings
from tests.reference.mixing import FIRST_SEED, SAMPLE_COUNT, create_mixing_system
from tests.reference.recordings import SAMPLE_RATE, SOURCE_KINDS
from tests.reference.timing import time_call

SIR_COLUMNS = ["Mixed", *BASELINES, "Online", "Default"]


def _create_delay_system(max_delay, seed):
    """Return no network, and the response of cross delays of up to `max_delay` samples."""
    rng = np.random.default_rng(seed)
    gains = rng.uniform(0.5, 0.9, (2, 2)) * (1 - np.eye(2))
    delays = rng.uniform(max_delay / 2, max_delay, (2, 2))

    def compute_response(frequencies):
        phases = -2j * np.pi * frequencies[:, None, None] * delays / SAMPLE_RATE
        return np.eye(2) + gains * np.exp(phases)

    return None, compute_response


def _create_room_system(seed):
    """Return no network, and the response of a room of 6 by 5 by 3 m.

    Its reverberation time is 0.2 s. The microphones are 10 cm apart, and 1 m from the talkers.
    """
    dimensions = [6, 5, 3]
    absorption, max_order = pra.inverse_sabine(0.2, dimensions)
    room = pra.ShoeBox(
        dimensions, SAMPLE_RATE, materials=pra.Material(absorption), max_order=max_order
    )
    angles = np.array([45, 135]) + np.random.default_rng(seed).uniform(-20, 20, 2)
    for angle in np.radians(angles):
        room.add_source([3 + np.cos(angle), 2 + np.sin(angle), 1.5])
    room.add_microphone_array(np.array([[3.05, 2.95], [2, 2], [1.4, 1.4]]))
    room.compute_rir()

    def compute_response(frequencies):
        fft_length = 2 * len(frequencies) - 2
        spectra = [[np.fft.rfft(taps, fft_length) for taps in row] for row in room.rir]
        return np.moveaxis(spectra, -1, 0)

    return None, compute_response


def _run_trial(
    kind,
    create_system,
    seed,
    sample_count=SAMPLE_COUNT,
    relative_noise=0.0,
    order=2,
    compare_methods=True,
):
    """Return the SIR under each of SIR_COLUMNS, the times under "<name> s", and "warned"."""
    true_network, response = create_system(seed)
    channel_count = response(np.arange(3.0)).shape[-1]
    sources = recordings.generate_sources(kind, channel_count, sample_count, seed)
    images = np.array(
        [recordings.apply_response(response, sources * mask) for mask in np.eye(channel_count)]
    )
    mixtures = images.sum(axis=0)
    noise = np.random.default_rng(seed).standard_normal(mixtures.shape)
    mixtures += relative_noise * mixtures.std() * noise

    def compute_sir(estimator):
        return recordings.compute_mean_sir(lambda f: estimator.response(f) @ response(f), sources)

    batch = learning.BatchFit(sample_rate=SAMPLE_RATE, order=order)
    fit_time, _ = time_call(partial(batch.fit, mixtures))
    result = {
        "Mixed": recordings.compute_mean_sir(response, sources),
        "Default": compute_sir(batch),
        "Default s": fit_time,
        "warned": bool(batch.misses_),
    }
    if not compare_methods:
        return result
    for name, fit_baseline in BASELINES.items():
        result[f"{name} s"], score_images = time_call(partial(fit_baseline, mixtures))
        result[name] = score_images(images)
    if true_network:
        start = true_network.with_zero_weights()
        online = learning.Online(sample_rate=SAMPLE_RATE, start=start, passes=1)
        result["Online"] = compute_sir(online.fit(mixtures))
    return result


def _run_case(label, trial_count, kind, create_system, **options):
    """Print a row for `trial_count` trials, and return an array for each key of `_run_trial`."""
    seeds = range(FIRST_SEED, FIRST_SEED + trial_count)
    trials = [_run_trial(kind, create_system, seed, **options) for seed in seeds]
    results = {key: np.array([trial[key] for trial in trials]) for key in trials[0]}
    cells = (
        f"{np.median(results[name]):.0f} ({results[name].min():.0f})" if name in results else ""
        for name in SIR_COLUMNS
    )
    fit_time = np.median(results["Default s"])
    print_row(label, trial_count, *cells, results["warned"].sum(), f"{fit_time:.2f}")
    return results


def _run_main_cases():
    """Return whether each SIR goal is met, and the 2x2 fit times relative to AuxIVA's."""
    goals, time_ratios = {}, []
    for channel_count, trial_count, min_median_sir in ((2, 20, 35), (3, 8, 30)):
        size = f"{channel_count}x{channel_count}"
        create_system = partial(create_mixing_system, channel_count=channel_count)
        for kind in SOURCE_KINDS:
            results = _run_case(f"{size}, {kind}", trial_count, kind, create_system)
            sir = np.median(results["Default"])
            baseline_sir = max(np.median(results[name]) for name in BASELINES)
            goals[f"{size} {kind}: {min_median_sir} dB in the median"] = sir >= min_median_sir
            goals[f"{size} {kind}: 6 dB ahead"] = sir >= baseline_sir + 6
            if channel_count == 2:
                goals[f"2x2 {kind}: 25 dB at worst"] = results["Default"].min() >= 25
                time_ratios.append(np.median(results["Default s"] / results["AuxIVA s"]))
    return goals, time_ratios


def _run_additional_cases():
    """Print the rows for other sizes, sensor noise, delays and a room. They have no goals."""
    for order in (0, 1, 4):
        create_system = partial(create_mixing_system, order=order)
        _run_case(f"2x2, speech, order {order}", 8, "speech", create_system, order=order)
    create_system = partial(create_mixing_system, channel_count=8)
    _run_case("8x8, bursty", 2, "bursty", create_system, compare_methods=False)
    for kind in ("uniform", "speech"):
        _run_case(f"2x2, {kind}, 8,000 samples", 8, kind, create_mixing_system, sample_count=8000)
    for kind in ("uniform", "speech"):
        for snr_db in (30, 15):
            label = f"Sensor noise {snr_db} dB down, {kind}"
            _run_case(label, 8, kind, create_mixing_system, relative_noise=10 ** (-snr_db / 20))
    for max_delay in (1, 4, 20):
        create_system = partial(_create_delay_system, max_delay)
        _run_case(f"Speech, delay in samples up to {max_delay}", 8, "speech", create_system)
    create_system = partial(_create_delay_system, 4)
    _run_case("The same up to 4, at order 4", 8, "speech", create_system, order=4)
    _run_case("A room, speech, at order 4", 8, "speech", _create_room_system, order=4)


def run_benchmark():
    _run_trial("uniform", create_mixing_system, 0)  # Loads every library before the timed runs.
    print_header("Case", "Runs", *SIR_COLUMNS, "Warned", "Fit, s")
    goals, ratios = _run_main_cases()
    _run_additional_cases()
    print(f"\nA 2x2 fit takes {min(ratios):.1f} to {max(ratios):.1f} times as long as AuxIVA.")
    return goals | {"at most 5 times AuxIVA's time": max(ratios) <= 5}
