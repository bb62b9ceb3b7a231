"""Separator sizing: optimisation on the behavioural model, then correction against ngspice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from analogbss.characterization import load_cell_models
from analogbss.characterization.reference_voltage import balance_headroom
from analogbss.common.numerics import Complexes
from analogbss.common.progress import report_progress
from analogbss.design.requirements import Requirements
from analogbss.errors import InputError
from analogbss.network import Network
from analogbss.network.ladder import Ladder
from analogbss.network.stability import require_stability
from analogbss.pdk.process import Process
from analogbss.separator.checks import has_ringing, require_headroom
from analogbss.separator.design import SeparatorDesign, SeparatorMeasurements
from analogbss.separator.goals import SizingGoals
from analogbss.separator.planner import (
    InitialSeparatorSizing,
    SeparatorCellSelection,
    plan_separator,
)
from analogbss.separator.problem import SeparatorProblem, TunedSeparator
from analogbss.separator.tuning import select_best_iteration, tune_ladders
from analogbss.signals.metrics import compute_sir
from analogbss.simulation.testbench import LogSweep
lazy from analogbss.separator.optimizer import optimize_separator

_AUDIO_BAND = (20.0, 20e3)
_MAX_SPICE_ITERATIONS = 3
# The first has the least flicker noise, and the second the least input capacitance.
_EFFICIENT_AMPLIFIERS = ("low_noise_amplifier", "efficient_amplifier")


def get_default_band(network: Network) -> tuple[float, float]:
    """Return a band (Hz) around the poles, which includes all audio unless they lie below it."""
    if not network.pole_frequency_range:
        return _AUDIO_BAND
    min_pole, max_pole = network.pole_frequency_range
    if max_pole < _AUDIO_BAND[0]:
        return min_pole / 10, max_pole * 10
    return min(min_pole / 10, _AUDIO_BAND[0]), max(max_pole * 3, _AUDIO_BAND[1])


def size_separator(
    network: Network,
    process: Process,
    amplitude: float | None,
    load: float,
    target: float,
    band: tuple[float, float] | None = None,
    time_scale: float = 1.0,
    name: str = "separator",
    requirements: Requirements | None = None,
    objective: str | None = None,
    has_bias_weights: bool = False,
) -> SeparatorDesign:
    """Size a separator with fixed weights, and measure its small-signal behaviour in ngspice.

    Parameters
    ----------
    network : Network
        The feedback network, before `time_scale` is applied.
    process : Process
        The process.
    amplitude : float or None
        Rated peak input, in V. None lets the optimiser choose it, and needs an `objective`.
    load : float
        Capacitance on each output, in F.
    target : float
        Required SIR and SDR, in dB.
    band : tuple of float, optional
        Signal band in Hz, after `time_scale`. The default is that of `get_default_band`.
    time_scale : float
        Factor that multiplies every frequency of `network`.
    name : str
        Name of the top subcircuit.
    requirements : Requirements, optional
        The limits that the optimiser meets. They are stored in the design, for verification.
    objective : str, optional
        One of `OBJECTIVES`. Without it, the planner's sizing for low lag is not optimised.
    has_bias_weights : bool
        Whether bias currents set the weights, instead of voltages. It needs an `objective`.

    Returns
    -------
    SeparatorDesign
        The design, which may have violations.

    Raises
    ------
    UnreachableError
        If the request is infeasible. The message has the active constraint and a suggestion.
    """
    require_stability(network)
    network = network.with_time_scale(time_scale)
    band = band or get_default_band(network)
    sweep, requirements = _build_sweep(network, band), requirements or Requirements()

    def create_problem(process: Process, cell_names: tuple[str, str]) -> SeparatorProblem:
        return SeparatorProblem(
            network=network,
            process=process,
            library=load_cell_models(process, cell_names),
            load=load,
            target=target,
            band=band,
            sweep=sweep,
            time_scale=time_scale,
            name=name,
            requirements=requirements,
        )

    if objective is None:
        assert amplitude is not None
        problem = create_problem(process, process.summing_cell_names)
        sizing = _plan_sizing(problem, process.summing_cell_names)
        report_progress("Sizing on the behavioural model")
        tuned = problem.tune_on_model(sizing)
        require_headroom(tuned.model, network, sweep, amplitude)
        return _correct_against_spice(problem, tuned, amplitude)

    goals = SizingGoals.from_limits(objective, target, requirements.limits)
    results, errors = [], []
    for cell_process, cell_names in _list_cell_choices(process, has_bias_weights):
        problem = create_problem(cell_process, cell_names)
        report_progress("Optimising on the behavioural model")
        try:
            sizing = _plan_sizing(problem, cell_names)
            candidate = optimize_separator(problem, sizing, goals, amplitude)
        except InputError as error:
            errors.append(error)
            continue
        results.append((problem, candidate))
        if goals.are_met(candidate.performance.levels):
            break
    if not results:
        raise errors[-1]
    problem, candidate = min(results, key=lambda result: result[1].cost)
    return _correct_against_spice(problem, candidate.tuned, candidate.performance.amplitude)


def _list_cell_choices(
    process: Process, has_bias_weights: bool
) -> Iterator[tuple[Process, tuple[str, str]]]:
    """Yield the amplifier and the weight cell, with the process at their reference voltage.

    The most efficient choice is first. The cascoded amplifier is faster and has more gain.
    """
    amplifier, multiplier = process.summing_cell_names
    if has_bias_weights and process.has_efficient_cells:
        for name in _EFFICIENT_AMPLIFIERS:
            yield replace(process, vref=balance_headroom(process, name)), (name, name)
    yield process, (amplifier, amplifier if has_bias_weights else multiplier)


def _plan_sizing(problem: SeparatorProblem, cell_names: tuple[str, str]) -> InitialSeparatorSizing:
    cells = SeparatorCellSelection(*(problem.library.models[name] for name in cell_names))
    sizing = plan_separator(
        problem.network,
        problem.ideal_ladders,
        cells,
        problem.band[1],
        problem.load,
        problem.time_scale,
    )
    # A buffer is of no use if its input is a heavier load than the one that it would isolate.
    is_load_light = problem.load <= min(cells.amplifier.table["c:p:p"])
    return replace(sizing, has_buffers=not (cells.has_bias_weights and is_load_light))


def _correct_against_spice(
    problem: SeparatorProblem, tuned: TunedSeparator, amplitude: float
) -> SeparatorDesign:
    """Tune the ladders of `tuned` further on ngspice's response, and measure the best circuit."""
    report_progress("Correcting against ngspice")
    network, sweep = problem.network, problem.sweep

    def measure_response(ladders: Sequence[Ladder]) -> Complexes:
        testbenches = problem.build_testbenches(problem.build_circuit(ladders, tuned.sizing))
        return testbenches.create_spice_testbench("transistor").compute_response(sweep)

    iterations = tune_ladders(
        network, tuned.iteration.ladders, sweep.frequencies, measure_response, _MAX_SPICE_ITERATIONS
    )
    best_iteration = select_best_iteration(iterations)
    circuit = problem.build_circuit(best_iteration.ladders, tuned.sizing)
    testbenches = problem.build_testbenches(circuit)
    testbench = testbenches.create_spice_testbench("transistor")
    operating_point = testbench.solve_operating_point()
    source_gains = best_iteration.response @ network.compute_mixing_matrix(sweep.frequencies)
    measured = SeparatorMeasurements(
        sir=compute_sir(source_gains).tolist(),
        offset=[operating_point[node] for node in circuit.outputs],
        power=testbench.measure_power(),
        rings=has_ringing(testbenches, amplitude),
        corrections=len(iterations) - 1,
    )
    return replace(problem.build_design(testbenches, amplitude), measured=measured)


def _build_sweep(network: Network, band: tuple[float, float]) -> LogSweep:
    """Return a sweep of `band` with several points on each resonance, and at least 30 in total."""
    low, high = band
    if not 1 < high / low <= 1e9:
        raise InputError(
            f"band=({low:g}, {high:g}) Hz is invalid: it must end above where it starts, and span "
            "at most nine decades"
        )
    points_per_decade = round(max(10, 8 * network.quality_factor, 30 / np.log10(high / low)))
    return LogSweep(low, high, points_per_decade=points_per_decade)
