"""The thesis's adjoint rules, which learn A, B, C and D of a feedforward network jointly."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from analogbss.common.numerics import Floats, create_compiler
from analogbss.errors import InputError
from analogbss.learning.base import Estimator, LearningHistory
from analogbss.learning.batch import MAX_ORDER
from analogbss.learning.docstrings import inherit_parameter_docs
from analogbss.learning.statistics import compute_moments, is_super_gaussian
from analogbss.network.state_space import StateSpaceModel
from analogbss.signals import Signal

# Maps outputs [sample, output] to their mean cost, and to its gradient with respect to them.
type CostFunction = Callable[[Floats], tuple[float, Floats]]

MAX_FIT_SAMPLES = 20_000


def compute_cost_gradient(
    model: StateSpaceModel,
    inputs: Floats,
    period: float,
    compute_cost: CostFunction,
    saturating: bool = False,
) -> tuple[float, StateSpaceModel]:
    """Return the cost of the outputs, and its gradient with respect to each matrix of `model`.

    With `saturating`, x' = tanh(A x + B e) and y = tanh(C x + D e). The states start at zero and
    are integrated by Heun's method with a step of `period`. The gradient comes from one backward
    pass of the exact discrete adjoint.
    """
    states, predictions, slopes = _integrate_states(model.a, inputs @ model.b.T, period, saturating)
    outputs = states @ model.c.T + inputs @ model.d.T
    if saturating:
        outputs = np.tanh(outputs)
    cost, output_gradient = compute_cost(outputs)
    if saturating:
        output_gradient = output_gradient * (1 - outputs**2)
    predictor, corrector = _integrate_adjoint(model.a, output_gradient @ model.c, slopes, period)
    return cost, StateSpaceModel(
        a=predictor.T @ states[:-1] + corrector.T @ predictions,
        b=predictor.T @ inputs[:-1] + corrector.T @ inputs[1:],
        c=output_gradient.T @ states,
        d=output_gradient.T @ inputs,
    )


@create_compiler()
def _integrate_states(
    a: Floats, forcing: Floats, time_step: float, saturating: bool
) -> tuple[Floats, Floats, Floats]:
    """Integrate by Heun's method, where `forcing` is B e, [sample, state].

    Returns the states, each step's Euler prediction, and the slopes of tanh [stage, step, state].
    Stage 0 is the predictor, and stage 1 the corrector.
    """
    sample_count, state_count = forcing.shape
    states = np.zeros((sample_count, state_count))
    predictions = np.zeros((sample_count - 1, state_count))
    slopes = np.ones((2, sample_count - 1, state_count))
    for t in range(sample_count - 1):
        for stage in range(2):
            for i in range(state_count):
                derivative = forcing[t + stage, i]
                for j in range(state_count):
                    derivative += a[i, j] * (predictions[t, j] if stage else states[t, j])
                if saturating:
                    derivative = np.tanh(derivative)
                    slopes[stage, t, i] -= derivative * derivative
                if stage:
                    states[t + 1, i] = (
                        states[t, i] + predictions[t, i] + time_step * derivative
                    ) / 2
                else:
                    predictions[t, i] = states[t, i] + time_step * derivative
    return states, predictions, slopes


@create_compiler()
def _integrate_adjoint(
    a: Floats, state_gradient: Floats, slopes: Floats, time_step: float
) -> Floats:
    """Return the cost's gradient with respect to A x + B e, [stage, step, state].

    `state_gradient` is the part of its gradient with respect to x that passes through the outputs.
    """
    state_count = len(a)
    gradient = np.zeros_like(slopes)
    adjoint, increment = state_gradient[-1].copy(), np.zeros(state_count)
    for t in range(len(state_gradient) - 2, -1, -1):
        for stage in range(1, -1, -1):
            for i in range(state_count):
                stage_adjoint = adjoint[i] / 2 if stage else (adjoint[i] + increment[i]) / 2
                gradient[stage, t, i] = time_step * slopes[stage, t, i] * stage_adjoint
            for j in range(state_count):
                increment[j] = 0.0 if stage else state_gradient[t, j]
                for i in range(state_count):
                    increment[j] += a[i, j] * gradient[stage, t, i]
                adjoint[j] += increment[j]
    return gradient


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class Adjoint(Estimator):
    """Fit the matrices of a feedforward state-space network by the adjoint method.

    The cost is the mean of y⁴/4, or of log cosh y for super-Gaussian mixtures, minus log |det D|.
    It assumes independent samples, so the network also whitens the sources.

    Parameters
    ----------
    order : int, default 2
        The number of states for each channel, from 1 to 4.
    learn : str, default "abcd"
        The letters of the matrices to optimize.
    steps : int, default 200
        The maximum number of L-BFGS iterations.
    """

    order: int = 2
    learn: str = "abcd"
    steps: int = 200

    def _fit(self, recording: Signal) -> None:
        assert recording.period
        names = str(self.learn).lower()
        if not names or not set(names) <= set("abcd") or len(set(names)) < len(names):
            raise InputError(f"learn must be distinct letters from abcd, not {self.learn!r}")
        mean, covariance = compute_moments(recording)
        scales = np.sqrt(covariance.diagonal())
        inputs = (recording.values[recording.find_peak_window(MAX_FIT_SAMPLES)] - mean) / scales
        # During the optimization, the unit of time is the sample period.
        order = self._parse_integer("order", 1, MAX_ORDER)
        initial = _create_initial_model(recording.channels, order)
        compute_cost = (
            _compute_log_cosh_cost if is_super_gaussian(inputs) else _compute_quartic_cost
        )
        best_costs: list[float] = []

        def unpack_model(parameters: Floats) -> StateSpaceModel:
            shapes = [getattr(initial, name).shape for name in names]
            blocks = np.split(parameters, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
            matrices = map(np.reshape, blocks, shapes, strict=True)
            return replace(initial, **dict(zip(names, matrices, strict=True)))

        def pack_model(model: StateSpaceModel) -> Floats:
            return np.concatenate([getattr(model, name).ravel() for name in names])

        def evaluate_objective(parameters: Floats) -> tuple[float, Floats]:
            model = unpack_model(parameters)
            # Both the system and its integration by Heun's method must be stable.
            poles = np.linalg.eigvals(model.a)
            if poles.real.max() > -1e-4 or np.abs(1 + poles + poles**2 / 2).max() >= 1:
                return best_costs[0] + 1, 0 * parameters
            cost, gradient = compute_cost_gradient(model, inputs, 1.0, compute_cost)
            # Half a step of the states reaches the output within the same sample.
            feedthrough = model.d + model.c @ model.b / 2
            log_det_gradient = np.linalg.inv(feedthrough).T
            cost -= np.linalg.slogdet(feedthrough)[1]
            gradient = replace(
                gradient,
                b=gradient.b - model.c.T @ log_det_gradient / 2,
                c=gradient.c - log_det_gradient @ model.b.T / 2,
                d=gradient.d - log_det_gradient,
            )
            best_costs.append(min([cost, *best_costs[-1:]]))
            return cost, pack_model(gradient)

        options: Any = {"maxiter": self._parse_integer("steps", 1, 10_000)}
        solution = minimize(
            evaluate_objective, pack_model(initial), jac=True, method="L-BFGS-B", options=options
        )
        fitted = unpack_model(solution.x)
        a, b = fitted.a / recording.period, fitted.b / recording.period / scales
        self.model_ = StateSpaceModel(a, b, fitted.c, fitted.d / scales)
        self.history_ = LearningHistory.from_iterations(best_costs, "cost")


def _create_initial_model(channel_count: int, order: int) -> StateSpaceModel:
    """Return the identity, with `order` low-pass states of zero weight for each channel."""
    decay_rates = np.tile(np.geomspace(0.05, 0.8, order + 2)[1:-1], channel_count)
    b = decay_rates[:, None] * np.eye(channel_count).repeat(order, axis=0)
    return StateSpaceModel(-np.diag(decay_rates), b, 0 * b.T, np.eye(channel_count))


def _compute_quartic_cost(y: Floats) -> tuple[float, Floats]:
    gradient = y * y * y / len(y)
    return float(np.vdot(gradient, y) / 4), gradient


def _compute_log_cosh_cost(y: Floats) -> tuple[float, Floats]:
    return float((np.logaddexp(y, -y) - np.log(2)).sum() / len(y)), np.tanh(y) / len(y)
