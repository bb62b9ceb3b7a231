"""Iterative correction of a separator's paths for the cells' lag and finite gain."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from analogbss.common.numerics import Complexes, Floats
from analogbss.network import Network
from analogbss.network.ladder import Ladder, solve_real_least_squares
from analogbss.signals.metrics import compute_sir

# Tuning stops after an iteration that improves the SIR by less than this.
_MIN_IMPROVEMENT_DB = 0.2
# A 1% change of a ladder's rate costs as much as this RMS path error. It holds insensitive poles.
_RATE_REGULARIZATION = 2e-4
# The same for a change of 1 in a weight.
_WEIGHT_REGULARIZATION = 1e-3
_FINITE_DIFFERENCE_STEP = 1e-6
# Maximum change in the logarithm of a rate, in one iteration.
_MAX_LOG_RATE_STEP = 0.2


@dataclass(frozen=True)
class TuningIteration:
    """`ladders`, their circuit's `response` [frequency, output, input], and worst `sir` (dB)."""

    ladders: Sequence[Ladder]
    response: Complexes
    sir: float


def tune_ladders(
    network: Network,
    ladders: Sequence[Ladder],
    frequencies: Floats,
    measure_response: Callable[[Sequence[Ladder]], Complexes],
    max_iterations: int,
) -> list[TuningIteration]:
    """Adjust `ladders` so that their circuit inverts the mixing of `network`.

    `measure_response` returns the circuit's gain at `frequencies` (Hz). The result has every
    iteration, of which the last need not be the best.

    Parasitic effects are small, so the ideal ladder's sensitivities approximate the circuit's. An
    iteration therefore needs one measurement, for any number of weights.
    """
    mixing = network.compute_mixing_matrix(frequencies)
    iterations: list[TuningIteration] = []
    for _ in range(max_iterations):
        response = measure_response(ladders)
        sir = float(compute_sir(response @ mixing).min())
        iterations.append(TuningIteration(ladders, response, sir))
        if len(iterations) > 1 and sir < iterations[-2].sir + _MIN_IMPROVEMENT_DB:
            break
        # An output may filter its source, so each column is normalised to its diagonal element.
        inverse = np.linalg.inv(response)
        errors = mixing - inverse / inverse.diagonal(axis1=1, axis2=2)[:, None, :]
        # Each error is weighted by its gain through the loop to the outputs.
        error_gains = np.linalg.norm(response, axis=1)
        ladders = [
            _correct_ladder(
                ladder,
                frequencies,
                errors[:, path.to - 1, path.source - 1],
                error_gains[:, path.to - 1],
            )
            for path, ladder in zip(network.paths, ladders, strict=True)
        ]
    return iterations


def select_best_iteration(iterations: Sequence[TuningIteration]) -> TuningIteration:
    """Return the iteration with the highest SIR."""
    return max(iterations, key=lambda iteration: iteration.sir)


def _correct_ladder(
    ladder: Ladder, frequencies: Floats, errors: Complexes, error_gains: Floats
) -> Ladder:
    """Take one regularised Gauss-Newton step that adds `errors` to the ladder's response."""
    order, response = len(ladder.rates), ladder.compute_response(frequencies)
    rate_derivatives = []
    for direction in np.eye(order):
        perturbed = replace(ladder, rates=ladder.rates * (1 + _FINITE_DIFFERENCE_STEP * direction))
        difference = perturbed.compute_response(frequencies) - response
        rate_derivatives.append(difference / _FINITE_DIFFERENCE_STEP)
    derivatives = np.column_stack([*rate_derivatives, ladder.compute_tap_responses(frequencies)])
    jacobian = np.asarray(derivatives * error_gains[:, None], complex)
    penalties = np.r_[[_RATE_REGULARIZATION / 0.01] * order, [_WEIGHT_REGULARIZATION] * (order + 1)]
    step = solve_real_least_squares(
        jacobian, errors * error_gains, np.sqrt(len(frequencies)) * penalties
    )
    rates = ladder.rates * np.exp(np.clip(step[:order], -_MAX_LOG_RATE_STEP, _MAX_LOG_RATE_STEP))
    return replace(ladder, rates=rates, weights=ladder.weights + step[order:])
