"""Measures a sized filter in ngspice, and tunes it again for the behavioural model's error."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np

from analogbss.common.progress import report_progress
from analogbss.filters.measurements import MeasuredFilterResponse, measure_filter_response
from analogbss.filters.sizing.family import SizedFilter
from analogbss.filters.sizing.input_range import get_passband_frequencies
from analogbss.filters.sizing.optimizer import FilterCandidate
from analogbss.netlisting.rendering import render_transistor_netlist
from analogbss.simulation.levels import TestbenchFactory

MAX_SPICE_RUNS = 3
# A transistor-level error within this fraction of the tolerance needs no further correction.
_ACCEPTED_ERROR_FRACTION = 0.5


@dataclass(frozen=True, eq=False)
class CorrectedFilter:
    """The `testbenches` and the `response` of the best of `run_count` circuits."""

    testbenches: TestbenchFactory
    response: MeasuredFilterResponse
    run_count: int

    @cached_property
    def model_error(self) -> float:
        """The RMS error of the model's complex gain in the pass band, relative to that gain."""
        frequencies = get_passband_frequencies(self.response.target)
        gains = self.response.interpolate_gains(frequencies)
        model_gains = self.testbenches.behavioural.compute_gain(frequencies)
        return float(np.linalg.norm(model_gains - gains) / np.linalg.norm(gains))


def correct_against_spice[Sizing: SizedFilter](
    candidate: FilterCandidate[Sizing], name: str
) -> CorrectedFilter:
    """Return the best circuit of at most `MAX_SPICE_RUNS`, as the subcircuit `name`."""
    family, sized, runs = candidate.family, candidate.sized, list[CorrectedFilter]()
    problem = family.problem
    target, constraints, process = problem.target, problem.constraints, problem.process
    while True:
        report_progress(f"Measuring in ngspice, run {len(runs) + 1}")
        circuit = replace(constraints.build_full_circuit(sized.build_circuit()), name=name)
        library = process.create_library(
            *(family.library.models[instance.cell] for instance in circuit.instances)
        )
        netlist = render_transistor_netlist(circuit, process, library)
        testbenches = TestbenchFactory(circuit, library, netlist, constraints.load)
        response = measure_filter_response(testbenches.create_spice_testbench("transistor"), target)
        runs.append(CorrectedFilter(testbenches, response, len(runs) + 1))
        is_accepted = response.response_error <= _ACCEPTED_ERROR_FRACTION * constraints.tolerance
        if is_accepted or len(runs) == MAX_SPICE_RUNS:
            break
        model_gains = testbenches.behavioural.compute_gain(target.fit_frequencies)
        model_error = response.interpolate_gains(target.fit_frequencies) - model_gains
        if (refined := family.refine_sizing(sized, model_error)) == sized:
            break
        sized = refined

    def rank_run(run: CorrectedFilter) -> tuple[bool, float]:
        error_db, power = run.response.response_error, run.response.ac_result.power
        return error_db > constraints.tolerance or power > (constraints.power or inf), error_db

    return replace(min(runs, key=rank_run), run_count=len(runs))
