"""Chooses a separator's biases, capacitors and amplitude, on the behavioural model.

It is a trust-region method. Each iteration tunes and measures one circuit, extrapolates its metrics
with `SeparatorPerformance`, and minimises the cost of that extrapolation. So the number of
simulations does not grow with the number of variables.
"""

from dataclasses import dataclass, replace
from math import floor, log, log10

import numpy as np
lazy from scipy.optimize import minimize

from analogbss.common.blas import single_threaded_blas
from analogbss.common.numerics import Floats
from analogbss.errors import ConvergenceError, InputError
from analogbss.separator.checks import find_max_amplitude, require_headroom
from analogbss.separator.goals import EFFICIENCY_LIMITS, SizingGoals
from analogbss.separator.node_scaling import NodeScaling
from analogbss.separator.performance import SeparatorPerformance
from analogbss.separator.planner import InitialSeparatorSizing
from analogbss.separator.problem import SeparatorProblem, TunedSeparator
from analogbss.separator.verification import SeparatorVerificationPlan

_MAX_ITERATIONS = 16
# The largest change in the logarithm of a variable, in the first iteration and in the last.
_INITIAL_RADIUS, _MIN_RADIUS = log(3.0), log(1.01)
# The search ends when the extrapolated cost falls by less than this (dB).
_MIN_IMPROVEMENT = 0.05
_FINITE_DIFFERENCE_STEP = 1e-6
# Volts. Below this, the cells' offsets are no longer small compared with the signal.
_MIN_AMPLITUDE = 10e-3
# A chosen amplitude uses at most this fraction of the range in which the cell models are valid.
_MAX_HEADROOM_FRACTION = 0.95


@dataclass(frozen=True, eq=False)
class SeparatorCandidate:
    """A circuit and its metrics. `variables` has the nodes' values, and last the amplitude."""

    variables: Floats
    tuned: TunedSeparator
    performance: SeparatorPerformance
    cost: float


@single_threaded_blas
def optimize_separator(
    problem: SeparatorProblem,
    sizing: InitialSeparatorSizing,
    goals: SizingGoals,
    amplitude: float | None,
) -> SeparatorCandidate:
    """Return the candidate of the lowest cost, starting from `sizing`. It may not meet `goals`.

    `amplitude` is the rated peak input (V), or None to choose it too. Raises `UnreachableError` if
    the initial circuit would oscillate, or lacks the headroom for `amplitude`.
    """
    scaling = NodeScaling.from_sizing(problem, sizing)
    initial = problem.tune_on_model(scaling.build_sizing(scaling.initial_values))
    if amplitude is None:
        _, headroom = find_max_amplitude(initial.model, problem.network, problem.sweep)
        max_amplitude = _MAX_HEADROOM_FRACTION * headroom
        min_amplitude = min(_MIN_AMPLITUDE, max_amplitude)
    else:
        min_amplitude = max_amplitude = amplitude
    min_variables = np.append(scaling.min_values, min_amplitude)
    max_variables = np.append(scaling.max_values, max_amplitude)
    initial_amplitude = max(max_amplitude / 2, min_amplitude)
    testbenches = problem.build_testbenches(initial.model.circuit)
    plan = SeparatorVerificationPlan(problem.build_design(testbenches, initial_amplitude))

    def evaluate_candidate(variables: Floats, tuned: TunedSeparator) -> SeparatorCandidate:
        variables[-1] = amplitude or _round_down(variables[-1])
        rated_amplitude = float(variables[-1])
        require_headroom(tuned.model, problem.network, problem.sweep, rated_amplitude)
        performance = SeparatorPerformance.from_model(
            problem, plan, scaling, tuned, rated_amplitude, goals.metric_names
        )
        cost = float(goals.compute_cost(performance.levels))
        return SeparatorCandidate(variables, tuned, performance, cost)

    best = evaluate_candidate(np.append(scaling.initial_values, initial_amplitude), initial)
    has_efficiency_limit = bool(problem.requirements.limits.keys() & EFFICIENCY_LIMITS)
    if not (sizing.cells.has_bias_weights or has_efficiency_limit) and goals.objective == "power":
        # Multipliers are noisy, so the margins alone could cost several times the planner's power.
        goals = goals.with_power_budget(best.performance.levels["power"].item())
        best = replace(best, cost=float(goals.compute_cost(best.performance.levels)))
    latest, radius = best, _INITIAL_RADIUS
    for _ in range(_MAX_ITERATIONS):
        # The extrapolation from a rejected candidate is the more accurate one near that candidate.
        lower = np.maximum(min_variables, best.variables * np.exp(-radius))
        upper = np.minimum(max_variables, best.variables * np.exp(radius))
        variables, predicted_cost = _minimize_extrapolation(latest, goals, lower, upper)
        if predicted_cost > best.cost - _MIN_IMPROVEMENT:
            if latest is best or radius < _MIN_RADIUS:
                break
            latest, radius = best, radius / 2
            continue
        try:
            tuned = problem.tune_on_model(scaling.build_sizing(variables[:-1]))
            candidate = evaluate_candidate(variables, tuned)
        except InputError, ConvergenceError:
            latest, radius = best, radius / 2
            continue
        if candidate.cost < best.cost:
            best = candidate
        elif latest is not best:
            candidate, radius = best, radius / 2
        latest = candidate
    return best


def _minimize_extrapolation(
    candidate: SeparatorCandidate, goals: SizingGoals, lower: Floats, upper: Floats
) -> tuple[Floats, float]:
    """Return the variables from `lower` to `upper` of the lowest extrapolated cost, and that."""
    steps = _FINITE_DIFFERENCE_STEP * np.eye(len(lower) + 1, len(lower), -1)

    def compute_cost_and_gradient(log_factors: Floats) -> tuple[float, Floats]:
        levels = candidate.performance.predict_levels(np.exp(log_factors + steps))
        costs = goals.compute_cost(levels)
        return float(costs[0]), (costs[1:] - costs[0]) / _FINITE_DIFFERENCE_STEP

    bounds = np.log(
        np.column_stack([np.minimum(lower, upper), upper]) / candidate.variables[:, None]
    )
    start = np.zeros(len(lower)).clip(*bounds.T)
    result = minimize(compute_cost_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds)
    return candidate.variables * np.exp(result.x), float(result.fun)


def _round_down(value: float) -> float:
    """Round down to three significant digits."""
    exponent = floor(log10(value)) - 2
    return float(f"{floor(value / 10**exponent + 1e-6)}e{exponent}")
