"""The weight update of each online rule for one sample. `kernel` inlines these functions.

`e`, `y` and `x` are the inputs, outputs and states, and `n` is the number of channels. `f` and `g`
hold the two nonlinearities of `y`. `step` is the learning rate times the sample period. Results are
written to the last arguments, because nothing here may allocate.
"""

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.learning import rule_parameters
from analogbss.learning.kernel_math import (
    apply_nonlinearity,
    clip_magnitude,
    compile_inline,
    reduce_rows,
)
from analogbss.learning.rule_parameters import RuleParameters, StateEquations

# The rows of `averages` in the gain-control rule. Other rules keep an n-by-n matrix in row 0.
TAP_POWER, INPUT_MEAN, INPUT_POWER, OUTPUT_POWER, SUPER_GAUSSIANITY = range(5)
POWER_FLOOR = 1e-200
TANH_INDEX = rule_parameters.NONLINEARITIES.index("tanh")


@compile_inline
def compute_c_update(
    parameters: RuleParameters,
    equations: StateEquations,
    step: float,
    y: Floats,
    x: Floats,
    f: Floats,
    update: Floats,
) -> None:
    """Compute the update of C, which is proportional to c_f(y) c_g(x). It overwrites `f`."""
    for i in range(len(y) if len(x) else 0):
        signed_step = step if parameters.is_feedback else -step
        f[i] = apply_nonlinearity(parameters.c_f, y[i]) * signed_step
    for k in range(len(x)):
        update[k] = f[equations.to[k]] * apply_nonlinearity(parameters.c_g, x[k])


@compile_inline
def compute_d_update(
    parameters: RuleParameters,
    step: float,
    d: Floats,
    e: Floats,
    y: Floats,
    f: Floats,
    g: Floats,
    correlation: Floats,
    noise_covariance: Floats,
    augmented: Floats,
    factor: Floats,
    update: Floats,
) -> None:
    """Compute the update of D, which in a static feedforward network is the matrix W.

    `correlation` persists between samples. `augmented` [n, 2 n] and `factor` [n, n] are scratch.
    """
    n, rule = len(y), parameters.rule
    if rule == rule_parameters.RLS:
        _compute_rls_update(parameters, d, e, f, g, correlation, update)
        return
    if rule in (rule_parameters.LINEAR, rule_parameters.GRADIENT, rule_parameters.MEMORY_GRADIENT):
        # This leaves the inverse of W, or of I + D, in the right half of `augmented`.
        for i in range(n):
            for j in range(n):
                augmented[i, j] = d[i, j] + (parameters.is_feedback and i == j)
                augmented[i, n + j] = i == j
        reduce_rows(augmented, 2 * n)
    if rule in (rule_parameters.PRODUCT, rule_parameters.LINEAR, rule_parameters.GRADIENT):
        for i in range(n):
            for j in range(n):
                if rule == rule_parameters.PRODUCT:
                    update[i, j] = (step if parameters.is_feedback else -step) * f[i] * g[j]
                elif rule == rule_parameters.LINEAR:
                    update[i, j] = step * augmented[i, n + i] * y[i] * y[j]
                else:
                    update[i, j] = step * (augmented[j, n + i] - f[i] * e[j])
        return
    # The other rules multiply W, or the transpose of its inverse, by `factor` from the left.
    if rule == rule_parameters.NATURAL:
        _compute_natural_gradient_factor(parameters, d, y, f, noise_covariance, factor)
    elif rule in (rule_parameters.EASI, rule_parameters.NORMALISED_EASI):
        _compute_easi_factor(step * (rule == rule_parameters.NORMALISED_EASI), y, f, factor)
    else:
        _compute_memory_factor(parameters, f, g, correlation, factor)
    for i in range(n):
        for j in range(n):
            product = 0.0
            for k in range(n):
                product += factor[i, k] * (
                    augmented[j, n + k] if rule == rule_parameters.MEMORY_GRADIENT else d[k, j]
                )
            update[i, j] = step * product


@compile_inline
def _compute_natural_gradient_factor(
    parameters: RuleParameters,
    w: Floats,
    y: Floats,
    f: Floats,
    noise_covariance: Floats,
    factor: Floats,
) -> None:
    """Compute I - f(y) y', plus the part of f(y) y' that is due to sensor noise."""
    for i in range(len(y)):
        slope = 0.0
        if len(noise_covariance):
            upper = apply_nonlinearity(parameters.f, y[i] + 1e-3)
            slope = (upper - apply_nonlinearity(parameters.f, y[i] - 1e-3)) / 2e-3
        for j in range(len(y)):
            factor[i, j] = (i == j) - f[i] * y[j]
            for a in range(len(noise_covariance)):
                for b in range(len(noise_covariance)):
                    factor[i, j] += slope * w[i, a] * noise_covariance[a, b] * w[j, b]


@compile_inline
def _compute_easi_factor(step: float, y: Floats, f: Floats, factor: Floats) -> None:
    """Compute I - y y' + y f(y)' - f(y) y'. A positive `step` gives Cardoso's normalised form."""
    power = inner_product = 0.0
    for i in range(len(y)):
        power += y[i] * y[i]
        inner_product += y[i] * f[i]
    whitening_gain, rotation_gain = 1 / (1 + step * power), 1 / (1 + step * abs(inner_product))
    for i in range(len(y)):
        for j in range(len(y)):
            whitening_term = whitening_gain * ((i == j) - y[i] * y[j])
            factor[i, j] = whitening_term + rotation_gain * (y[i] * f[j] - f[i] * y[j])


@compile_inline
def _compute_memory_factor(
    parameters: RuleParameters, f: Floats, g: Floats, z: Floats, factor: Floats
) -> None:
    """Add f(y) g(y)' to the leaky sum `z`, and compute I - Z / diag Z."""
    for i in range(len(f)):
        for j in range(len(f)):
            z[i, j] += f[i] * g[j] - parameters.leak_fraction * z[i, j]
        for j in range(len(f)):
            factor[i, j] = (i == j) - z[i, j] / z[i, i] if z[i, i] else 0.0


@compile_inline
def _compute_rls_update(
    parameters: RuleParameters,
    w: Floats,
    e: Floats,
    f: Floats,
    h: Floats,
    p: Floats,
    update: Floats,
) -> None:
    """Compute a recursive least-squares step of nonlinear PCA.

    `p` holds the inverse correlation matrix minus I, and `h` is scratch.
    """
    n, forgetting_factor = len(e), 1 - parameters.leak_fraction
    denominator = forgetting_factor
    for i in range(n):
        h[i] = f[i]
        for j in range(n):
            h[i] += p[i, j] * f[j]
        denominator += f[i] * h[i]
    for j in range(n):
        error = e[j]
        for i in range(n):
            error -= w[i, j] * f[i]
        for i in range(n):
            update[i, j] = h[i] * error / denominator
            downdated = p[i, j] + (i == j) - h[i] * h[j] / denominator
            p[i, j] = downdated / forgetting_factor - (i == j)


@compile_inline
def remove_input_means(e: Floats, index: int, parameters: RuleParameters, averages: Floats) -> None:
    """Subtract each input's running mean at sample `index`, and update its mean power."""
    for i in range(len(e)):
        smoothing = max(1 / (index + 1), parameters.leak_fraction / 5)
        averages[INPUT_MEAN, i] += smoothing * (e[i] - averages[INPUT_MEAN, i])
        e[i] -= averages[INPUT_MEAN, i]
        averages[INPUT_POWER, i] += (e[i] * e[i] - averages[INPUT_POWER, i]) / (index + 1)


@compile_inline
def compute_gain_control_update(
    parameters: RuleParameters,
    equations: StateEquations,
    index: int,
    step: float,
    d: Floats,
    c: Floats,
    y: Floats,
    x: Floats,
    f: Floats,
    averages: Floats,
    highpass_taps: Floats,
    d_update: Floats,
    c_update: Floats,
) -> None:
    """Compute the updates of the `Online` estimator at sample `index`. It overwrites `f`.

    A path's taps are its states, and its input minus their sum, which is a high-pass tap. The gain
    on a state's tap is therefore c + d. Each tap's step is divided by the tap's recent power.
    """
    n = len(y)
    fast_smoothing = max(1 / (index + 1), parameters.leak_fraction)
    slow_smoothing = max(1 / (index + 1), parameters.leak_fraction / 5)
    # The weights are held until the averages span their full window.
    step *= fast_smoothing == parameters.leak_fraction
    for i in range(n):
        averages[OUTPUT_POWER, i] += fast_smoothing * (y[i] * y[i] - averages[OUTPUT_POWER, i])
        rms = np.sqrt(averages[OUTPUT_POWER, i] + POWER_FLOOR)
        v = y[i] / rms
        tanh_v = apply_nonlinearity(TANH_INDEX, v)
        averages[SUPER_GAUSSIANITY, i] += slow_smoothing * (
            1 - tanh_v * (tanh_v + v) - averages[SUPER_GAUSSIANITY, i]
        )
        if averages[SUPER_GAUSSIANITY, i] > 0:
            score = tanh_v * (3 + tanh_v**2) / (1 + 3 * tanh_v**2)  # This is tanh(3 v).
        else:
            score = clip_magnitude(v, 3) ** 3 / 3
        f[i] = step * rms * score
        for j in range(n):
            highpass_taps[i, j] = y[j]
    for k in range(len(x)):
        highpass_taps[equations.to[k], equations.source[k]] -= x[k]
    for i in range(n):
        for j in range(n):
            d_update[i, j] = _compute_tap_update(
                d[i, j], f[i], highpass_taps[i, j], i, j, i * n + j, fast_smoothing, averages
            )
    for k in range(len(x)):
        i, j = equations.to[k], equations.source[k]
        tap_update = _compute_tap_update(
            c[k] + d[i, j], f[i], x[k], i, j, n * n + k, fast_smoothing, averages
        )
        c_update[k] = tap_update - d_update[i, j]


@compile_inline
def _compute_tap_update(
    gain: float,
    score: float,
    tap: float,
    to: int,
    source: int,
    weight_index: int,
    smoothing: float,
    averages: Floats,
) -> float:
    """Update the power of `tap`, and return the change of its `gain`.

    The gain is limited to 1, or to the ratio of the RMS of channel `to` to that of `source`.
    """
    averages[TAP_POWER, weight_index] += smoothing * (tap * tap - averages[TAP_POWER, weight_index])
    new_gain = gain + score * tap / (averages[TAP_POWER, weight_index] + POWER_FLOOR)
    if abs(new_gain) > 1:
        power_ratio = averages[INPUT_POWER, to] / (averages[INPUT_POWER, source] + POWER_FLOOR)
        new_gain = clip_magnitude(new_gain, max(1.0, np.sqrt(power_ratio)))
    return float(new_gain - gain) if score else 0.0
