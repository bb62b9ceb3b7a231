"""Random networks, mapped with default options and scored in the reference testbench."""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

import analogbss
from analogbss.network.mixing import create_random_network
from benchmarks.common import PROCESSES, print_header, print_row
from tests.reference.separator_scores import score_separator


class NetworkFamily(NamedTuple):
    """One random network for each of `seeds`, with poles in `pole_band` (Hz)."""

    label: str
    seeds: range
    channel_count: int = 2
    order: int = 2
    pole_band: tuple[float, float] = (300, 3000)
    process: str = PROCESSES[0]


FAMILIES = [
    NetworkFamily("2x2, order 2", range(100, 110)),
    NetworkFamily("2x2, order 2, poles 0.1 to 10 kHz", range(200, 210), pole_band=(100, 10_000)),
    NetworkFamily("3x3, order 2", range(300, 302), channel_count=3),
    NetworkFamily("2x2, static", range(400, 403), order=0),
    NetworkFamily("2x2, order 4", range(500, 502), order=4),
    NetworkFamily("2x2, order 2, gf180mcu", range(600, 606), process="gf180mcu"),
    NetworkFamily("2x2, order 2, sky130", range(700, 706), process="sky130"),
]


def _score_network(family, seed):
    """Return the scores for tones and for noise, the power, and whether there is a violation."""
    network = create_random_network(seed, family.channel_count, family.order, family.pole_band)
    with tempfile.TemporaryDirectory() as directory:
        design = analogbss.map(network, directory, process=family.process)
        scores = [score_separator(network, directory, kind, seed) for kind in ("tones", "noise")]
    return scores, design.measured.power, bool(design.violations)


def run_benchmark():
    goals = {}
    for process in PROCESSES:
        analogbss.characterize(process=process)
    print_header(
        "Networks", "Count", "SDR before", "Tones", "Noise", "Model error", "Power", "Violations"
    )
    for family in FAMILIES:
        with ProcessPoolExecutor(os.process_cpu_count()) as pool:
            results = list(pool.map(partial(_score_network, family), family.seeds))
        scores, powers, has_violations = map(np.array, zip(*results, strict=True))
        input_sdrs, output_sdrs, model_errors = np.moveaxis(scores, -1, 0)
        print_row(
            family.label,
            len(family.seeds),
            f"{np.median(input_sdrs):.1f}",
            *(f"{np.median(sdrs):.1f} ({sdrs.min():.1f})" for sdrs in output_sdrs.T),
            f"{model_errors.max():.2%}",
            f"{1e6 * np.median(powers):.0f} uW",
            has_violations.sum(),
        )
        median_sdr = np.median(output_sdrs, axis=0).min()
        goals[f"{family.label}: SDR of 35 dB at worst"] = output_sdrs.min() >= 35
        goals[f"{family.label}: SDR of 40 dB in the median"] = median_sdr >= 40
        goals[f"{family.label}: model error within 1%"] = model_errors.max() <= 0.01
    return goals
