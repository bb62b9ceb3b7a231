"""The compiled per-sample loop that all online estimators share.

The weights are one array: D in row-major order, then C with a weight for each state, then each
output's bias. A feedforward network is y = D e + C x + bias, and a feedback network is
y = e - D y - C x. `n` is the number of channels.

Numba's cache detects changes to this file only. It therefore holds the CRC-32 of the modules that
are compiled into it, `rule_parameters`, `kernel_math` and `rule_updates`: 6455116b.
"""

import numpy as np

from analogbss.common.numerics import Floats, create_compiler
from analogbss.learning import rule_parameters
from analogbss.learning.kernel_math import (
    FASTMATH_FLAGS,
    apply_nonlinearity,
    compile_inline,
    reduce_rows,
)
from analogbss.learning.rule_parameters import RateSchedule, RuleParameters, StateEquations
from analogbss.learning.rule_updates import (
    compute_c_update,
    compute_d_update,
    compute_gain_control_update,
    remove_input_means,
)


@create_compiler(fastmath=FASTMATH_FLAGS)
def adapt_weights(
    inputs: Floats,
    outputs: Floats,
    first_index: int,
    period: float,
    parameters: RuleParameters,
    schedule: RateSchedule,
    equations: StateEquations,
    weights: Floats,
    rate_multipliers: Floats,
    weight_sums: Floats,
    filter_state: Floats,
    averages: Floats,
    noise_covariance: Floats,
    output_limit: float,
) -> int:
    """Filter `inputs` into `outputs`, and update `weights` after each sample.

    Parameters
    ----------
    inputs : Floats
        [sample, channel]. A row may continue with a circuit's outputs and states, which then
        replace those of the model.
    outputs : Floats
        [sample, output], written in place.
    first_index : int
        The number of samples that the run has already processed.
    period : float
        The sample period in seconds.
    parameters, schedule, equations
        The update rule, the learning rate, and the state equations of the paths.
    weights : Floats
        Updated in place.
    rate_multipliers : Floats
        The factor on the learning rate of each weight.
    weight_sums : Floats
        Accumulates `weights` after each sample.
    filter_state : Floats
        The previous sample that drove the paths from each channel, followed by the states.
    averages : Floats
        The rule's running averages, [AVERAGE_ROW_COUNT, len(weights)].
    noise_covariance : Floats
        The sensor noise covariance for bias removal, or an empty matrix.
    output_limit : float
        The loop stops at the first output whose magnitude is not below this.

    Returns
    -------
    int
        The number of samples that were processed.
    """
    n, state_count = outputs.shape[1], len(equations.to)
    has_circuit_values = inputs.shape[1] > n
    c_start, bias_start = n * n, n * n + state_count
    d, c, bias = weights[:c_start].reshape(n, n), weights[c_start:bias_start], weights[bias_start:]
    update = np.zeros(len(weights))
    d_update, c_update = update[:c_start].reshape(n, n), update[c_start:bias_start]
    bias_update = update[bias_start:]
    path_inputs, x = filter_state[:n], filter_state[n:]
    correlation = averages[0, : n * n].reshape(n, n)
    e, y, f, g = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
    partial_states = np.zeros(state_count)
    augmented, scratch = np.zeros((n, 2 * n)), np.zeros((n, n))
    for t in range(len(inputs)):
        index = first_index + t
        time = index * period
        rate = schedule.rate / (1 + time / schedule.halving)
        if schedule.decay and time > schedule.hold:
            rate *= np.exp(-schedule.decay * (time - schedule.hold))
        step = max(rate, schedule.floor) * period
        for i in range(n):
            e[i] = inputs[t, i]
        if parameters.rule == rule_parameters.GAIN_CONTROL:
            remove_input_means(e, index, parameters, averages)
        if has_circuit_values:
            for i in range(n):
                y[i] = inputs[t, n + i]
            for k in range(state_count):
                x[k] = inputs[t, 2 * n + k]
        else:
            _advance_network(
                parameters, equations, d, c, bias, e, path_inputs, x, y, partial_states, augmented
            )
        for i in range(n):
            if not abs(y[i]) < output_limit:
                return t
            outputs[t, i] = y[i]

        if parameters.rule == rule_parameters.GAIN_CONTROL:
            compute_gain_control_update(
                parameters,
                equations,
                index,
                step,
                d,
                c,
                y,
                x,
                f,
                averages,
                scratch,
                d_update,
                c_update,
            )
        else:
            # D learns in phase 0 and C in phase 1. Both learn in phase -1.
            interval = parameters.alternation_time
            phase = int(time / interval) % 2 if interval else -1
            d_step, c_step = step * (phase != 1), step * (phase != 0)
            for i in range(n if d_step else 0):
                f[i] = apply_nonlinearity(parameters.f, y[i])
                g[i] = apply_nonlinearity(parameters.g, y[i])
                bias_update[i] = -d_step * f[i]
            compute_d_update(
                parameters,
                d_step,
                d,
                e,
                y,
                f,
                g,
                correlation,
                noise_covariance,
                augmented,
                scratch,
                d_update,
            )
            compute_c_update(parameters, equations, c_step, y, x, f, c_update)
        for k in range(len(weights)):
            weights[k] += rate_multipliers[k] * update[k]
            weight_sums[k] += weights[k]
    return len(inputs)


@compile_inline
def _advance_network(
    parameters: RuleParameters,
    equations: StateEquations,
    d: Floats,
    c: Floats,
    bias: Floats,
    e: Floats,
    path_inputs: Floats,
    x: Floats,
    y: Floats,
    partial_states: Floats,
    augmented: Floats,
) -> None:
    """Advance `x`, `y` and `path_inputs` by one sample of the inputs `e`.

    Each new state is its entry in `partial_states` plus a multiple of its current input, so a
    feedback network solves one n-by-n system in `augmented`.
    """
    n = len(e)
    for k in range(len(x)):
        partial_states[k] = equations.previous_input_gain[k] * path_inputs[equations.source[k]]
        for j in range(equations.order[k]):
            partial_states[k] += equations.transition[k, j] * x[equations.first_state[k] + j]
    for i in range(n):
        y[i] = bias[i]
        for j in range(n):
            augmented[i, j] = d[i, j]
    for k in range(len(x)):
        augmented[equations.to[k], equations.source[k]] += c[k] * equations.input_gain[k]
        y[equations.to[k]] += c[k] * partial_states[k]
    if parameters.is_feedback:
        for i in range(n):
            augmented[i, i] += 1
            augmented[i, n] = e[i] - y[i]
        if n == 2:
            # Each sample depends on the previous one, and Cramer's rule has the lowest latency.
            m = augmented
            inverse_det = 1 / (m[0, 0] * m[1, 1] - m[0, 1] * m[1, 0])
            path_inputs[0] = y[0] = inverse_det * (m[0, 2] * m[1, 1] - m[0, 1] * m[1, 2])
            path_inputs[1] = y[1] = inverse_det * (m[0, 0] * m[1, 2] - m[0, 2] * m[1, 0])
        else:
            reduce_rows(augmented, n + 1)
            for i in range(n):
                path_inputs[i] = y[i] = augmented[i, n]
    else:
        for i in range(n):
            path_inputs[i] = e[i]
            for j in range(n):
                y[i] += augmented[i, j] * e[j]
    for k in range(len(x)):
        x[k] = partial_states[k] + equations.input_gain[k] * path_inputs[equations.source[k]]
