"""Measures a newly sized design at the nominal corner, to check it against the user's limits."""

import numpy as np

from analogbss.common.progress import report_progress
from analogbss.design.base import Design
from analogbss.simulation.ngspice.job_pool import open_simulation_pool
from analogbss.verification.corners import Corner
from analogbss.verification.evaluator import get_process_variation
from analogbss.verification.kind import create_verification_plan
from analogbss.verification.mismatch import MismatchSampler
from analogbss.verification.plan import Measurements
from analogbss.verification.sample_batch import TransistorLevelSample


def measure_nominal_metrics(design: Design) -> dict[str, float]:
    """Return the transistor-level value of each metric that `design.requirements` limits.

    ngspice runs only if a limited metric was not already measured during sizing.
    """
    report_progress("Checking the limits in ngspice")
    variation = get_process_variation(design)
    limits = design.requirements.limits
    values = design.get_sizing_metrics()
    values["area"] = variation.compute_area(design.transistors, design.circuit)
    if limits.keys() - values.keys():
        plan = create_verification_plan(design)
        corner = Corner.create_nominal(design, variation)
        with open_simulation_pool() as pool:
            sample = TransistorLevelSample(MismatchSampler(design, variation), pool, corner)
            # These stand in for `measure_batch`, whose other metrics sizing has measured.
            measurements = Measurements(plan.measure_response_metrics(sample))
            if "thd" not in limits:
                # A placeholder saves the transient, which takes longer than all other analyses.
                measurements.values["thd"] = np.array([np.nan])
            if limits.keys() - values.keys() - measurements.values.keys():
                measurements = plan.measure_all_metrics(sample, batch_measurements=measurements)
        values = {name: float(column[0]) for name, column in measurements.values.items()} | values
    return {name: values[name] for name in limits}
