"""Filter sizing: a search on the behavioural model, followed by correction against ngspice."""

from dataclasses import dataclass, replace
from typing import Any

from analogbss.common.numerics import Complexes
from analogbss.common.progress import report_progress
from analogbss.design.requirements import Requirements
from analogbss.errors import InputError, SimulatorError, SimulatorUnavailableError
from analogbss.filters.design import FilterDesign, FilterEstimates, FilterMeasurements
from analogbss.filters.measurements import check_startup_and_overload
from analogbss.filters.sizing.correction import CorrectedFilter, correct_against_spice
from analogbss.filters.sizing.family import SizingError
from analogbss.filters.sizing.input_range import THD_MODEL_ERROR, InputRange, get_rated_frequencies
from analogbss.filters.sizing.optimizer import (
    FilterCandidate,
    find_initial_candidate,
    optimize_scale,
)
from analogbss.filters.sizing.rating import MERIT_THD, FilterProblem, FilterRating
from analogbss.filters.sizing.selection import CandidateSelector
from analogbss.filters.specification.constraints import FilterConstraints
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies import Topology, get_topology
from analogbss.netlisting.edit_detection import compute_checksums
from analogbss.netlisting.hierarchy import count_transistors
from analogbss.pdk.process import Process
lazy from analogbss.verification.nominal import measure_nominal_metrics

# A shared bias is raised by this factor, at most this often, until the error in ngspice is within
# this fraction of the tolerance. An increase is kept only if it reduces the error to this ratio.
_BIAS_INCREASE, _MAX_BIAS_INCREASES = 2.0, 4
_MAX_MEASURED_ERROR_FRACTION, _MAX_REMAINING_ERROR_RATIO = 0.9, 0.95
# ngspice measures THD at the model's worst tone only, so a margin is left for the other tones.
_MAX_THD_FRACTION = 0.92
_MAX_AMPLITUDE_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class FilterSizingResult:
    """A `design`, and its `transistor_gains` at the target's `dense_frequencies`."""

    design: FilterDesign
    transistor_gains: Complexes


def size_filter(
    target: FilterTarget,
    constraints: FilterConstraints,
    process: Process,
    name: str,
    requirements: Requirements | None = None,
    min_bias: float = 0.0,
    measures_limits: bool = False,
    topology: Topology | None = None,
) -> FilterSizingResult:
    """Size a filter, and measure its response at transistor level.

    Parameters
    ----------
    target : FilterTarget
        The transfer function.
    constraints : FilterConstraints
        The topology and the constraints on the circuit.
    process : Process
        The process, at the temperature to size for.
    name : str
        Name of the top subcircuit.
    requirements : Requirements, optional
        The limits to size for. They are also stored in the design, for verification.
    min_bias : float, optional
        The lowest current (A) of a shared bias line. Other topologies ignore it.
    measures_limits : bool, optional
        Whether to measure the limits in ngspice too, and size again if one is violated.
    topology : Topology, optional
        A variant to size instead of the registered topology that `constraints` names.

    Returns
    -------
    FilterSizingResult
        The design, which may have violations, and its measured response.

    Raises
    ------
    UnreachableError
        If the request is infeasible. The message has the active constraint and a suggestion.
    """
    problem = _create_problem(target, constraints, process, requirements or Requirements())
    selector, results = CandidateSelector(problem, min_bias), []
    topology = topology or get_topology(constraints.topology)
    groups = topology.get_candidate_groups(process, problem.requirements)
    has_limits = measures_limits and problem.requirements.limits
    measure = _measure_with_limits if has_limits else _measure_candidate
    for topologies in groups:
        has_fallback = topologies is not groups[-1]
        for candidate in selector.rank_candidates(topologies, has_fallback):
            try:
                results.append(measure(candidate, name))
            except SimulatorUnavailableError:
                raise
            except SimulatorError:
                if not (has_fallback or results):
                    raise
                continue
            if not results[-1].design.violations:
                return results[-1]
    if not results:
        raise selector.create_error()
    return min(
        results,
        key=lambda result: (len(result.design.violations), result.design.measured.response_error),
    )


def _create_problem(
    target: FilterTarget,
    constraints: FilterConstraints,
    process: Process,
    requirements: Requirements,
) -> FilterProblem:
    """Check the options that guide the optimiser, before any cell is characterised."""
    problem = FilterProblem(target, constraints, process, requirements)
    get_rated_frequencies(target, constraints.thd_frequency)
    if constraints.optimize == "dynamic-range" and not problem.budgets:
        raise InputError(
            "optimize=dynamic-range needs a budget, since more current always gives less noise. "
            "Give --power, --total-capacitance or --limit area="
        )
    if problem.chooses_amplitude:
        # The amplitude is then set by distortion, so ngspice must check that.
        limits = {"thd": MERIT_THD} | requirements.limits
        return replace(problem, requirements=replace(requirements, limits=limits))
    return problem


def _measure_with_limits(candidate: FilterCandidate[Any], name: str) -> FilterSizingResult:
    """Measure the limits too. If the chosen amplitude distorts too much, size for a lower one."""
    for remaining_count in reversed(range(_MAX_AMPLITUDE_ROUNDS)):
        result, problem = _measure_candidate(candidate, name), candidate.family.problem
        nominal = measure_nominal_metrics(result.design)
        if not (problem.chooses_amplitude and remaining_count):
            break
        thd_fraction = nominal["thd"] / problem.requirements.limits["thd"]
        if thd_fraction <= _MAX_THD_FRACTION:
            break
        model_fraction = candidate.rating.input_range.thd / problem.requirements.limits["thd"]
        derating = THD_MODEL_ERROR * model_fraction * _MAX_THD_FRACTION / thd_fraction
        family = candidate.family.with_problem(replace(problem, thd_derating=derating))
        try:
            candidate = optimize_scale(find_initial_candidate(family))
        except SizingError:
            break
    return replace(result, design=replace(result.design, nominal=nominal))


def _measure_candidate(candidate: FilterCandidate[Any], name: str) -> FilterSizingResult:
    """Correct `candidate` in ngspice, and return it as the design `name`."""
    candidate, corrected = _correct_candidate(candidate, name)
    problem, input_range = candidate.family.problem, candidate.rating.input_range
    target, constraints, process = problem.target, problem.constraints, problem.process
    testbenches, response = corrected.testbenches, corrected.response

    startup_passed = recovery_passed = None
    if candidate.family.topology.needs_recovery_check:
        report_progress("Simulating power-up and overload")
        startup_passed, recovery_passed = check_startup_and_overload(
            testbenches, target, input_range.amplitude
        )
    circuit, netlist = testbenches.circuit, str(testbenches.netlist)
    transistors = count_transistors(netlist, circuit.name, process.scale)
    area = process.variation.compute_area(transistors, circuit)
    design = FilterDesign(
        process=process.name,
        amplitude=input_range.amplitude,
        load=constraints.load,
        band=target.band,
        transistors=transistors,
        circuit=circuit,
        library=testbenches.library,
        netlist=netlist,
        target=target,
        constraints=constraints,
        measured=FilterMeasurements(
            response_error=response.response_error,
            stop_band=response.stopband_exceedance,
            offset=float(response.ac_result.offsets[0]),
            power=response.ac_result.power,
            runs=corrected.run_count,
            starts=startup_passed,
            recovers=recovery_passed,
        ),
        estimated=_estimate_metrics(problem, corrected, input_range, area),
        variation=process.variation,
        requirements=problem.requirements,
        checksums=compute_checksums(netlist, circuit),
    )
    return FilterSizingResult(design, response.interpolate_gains(target.dense_frequencies))


def _correct_candidate(
    candidate: FilterCandidate[Any], name: str
) -> tuple[FilterCandidate[Any], CorrectedFilter]:
    """Return the corrected circuit, and the candidate that it derives from.

    The model omits part of the amplifiers' feedthrough. With a shared bias, only larger capacitors
    reduce that, and the model's own error.
    """
    family, corrected = candidate.family, correct_against_spice(candidate, name)
    max_error_db = _MAX_MEASURED_ERROR_FRACTION * family.problem.constraints.tolerance

    def compute_excess(result: CorrectedFilter) -> float:
        excess = result.response.response_error / max_error_db
        return max(excess, result.model_error / family.topology.max_model_error)

    for _ in range(_MAX_BIAS_INCREASES if family.topology.has_shared_bias else 0):
        if (excess := compute_excess(corrected)) <= 1:
            break
        min_scale = _BIAS_INCREASE * candidate.scale
        try:
            larger = optimize_scale(find_initial_candidate(family, min_scale), min_scale)
        except SizingError:
            break
        alternative = correct_against_spice(larger, name)
        if compute_excess(alternative) > _MAX_REMAINING_ERROR_RATIO * excess:
            break
        candidate, corrected = larger, alternative
    return candidate, corrected


def _estimate_metrics(
    problem: FilterProblem, corrected: CorrectedFilter, input_range: InputRange, area: float
) -> FilterEstimates:
    """Return the behavioural model's results for the `corrected` circuit."""
    target, testbenches = problem.target, corrected.testbenches
    rating = FilterRating(problem, testbenches.circuit, testbenches.library)
    gains, noise = rating.testbench.compute_gain(target.fit_frequencies), rating.noise
    return FilterEstimates(
        response_error=target.compute_response_error(target.fit_frequencies, gains),
        thd=input_range.thd,
        largest_amplitude=input_range.max_amplitude,
        area=area,
        input_noise_rms=noise.input_rms if noise else None,
        dynamic_range=noise.compute_dynamic_range(input_range.amplitude) if noise else None,
        figure_of_merit=rating.compute_figure_of_merit(corrected.response.ac_result.power),
    )
