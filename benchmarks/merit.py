"""The figure of merit of the seeded targets, with the default topology and with the cascade."""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import analogbss
from benchmarks.common import print_header, print_row
from benchmarks.filters import SEED, TARGET_COUNT
from tests.reference import filter_targets
from tests.reference.efficiency import measure_figure_of_merit


def _measure_target(process, topology, options):
    """Return the figure of merit (J) in the reference testbenches, and the area (m²)."""
    with tempfile.TemporaryDirectory() as directory:
        design = analogbss.size(None, directory, process=process, topology=topology, **options)
        zpk = filter_targets.compute_zpk(options)
        return measure_figure_of_merit(directory, zpk, options["freq"]), design.estimated.area


def run_benchmark():
    targets, goals = filter_targets.draw_targets(SEED, TARGET_COUNT), {}
    types = np.array([options["type"] for options in targets])
    print_header("Process", "Topology", "All, aJ", *filter_targets.TYPES, "Area, mm²")
    for process in ("gf180mcu", "sky130"):
        medians = {}
        for topology in ("cascade", "auto"):
            with ProcessPoolExecutor(os.process_cpu_count()) as pool:
                results = list(pool.map(partial(_measure_target, process, topology), targets))
            merits, areas = np.array(results).T
            medians[topology] = np.median(merits)
            groups = [merits, *(merits[types == name] for name in filter_targets.TYPES)]
            cells = [f"{1e18 * np.median(group):,.0f}" for group in groups]
            print_row(process, topology, *cells, f"{1e6 * np.median(areas):.3f}")
        goals[f"{process}: ten times the cascade's efficiency"] = (
            medians["cascade"] >= 10 * medians["auto"]
        )
    return goals
