"""The parameters of the compiled loop: the update rule, its nonlinearities and its schedule."""

from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from analogbss.common.numerics import Floats

# Unsigned indices spare the compiled loop a test for negative ones.
type Indices = NDArray[np.uint32]

# The update rules for D. They are plain integers, which Numba treats as compile-time constants.
(
    PRODUCT,
    LINEAR,
    GRADIENT,
    NATURAL,
    EASI,
    NORMALISED_EASI,
    MEMORY_GRADIENT,
    MEMORY_NATURAL,
    RLS,
    GAIN_CONTROL,
) = range(10)

AVERAGE_ROW_COUNT = 5  # The rows of running averages that a rule may keep between samples.

NONLINEARITIES = ("linear", "cubic", "sinh", "tanh", "sign", "logistic", "f_a", "f_b", "f_c", "f_d")
# f_a to f_d: the thesis's (4.43), (4.44), (4.48) and (4.47), in descending odd powers from y^15.
_POLYNOMIALS = np.array(
    [
        [71 / 12, -355 / 12, 190 / 3, -4033 / 24, 941 / 3, 47 / 8, 1, 1],
        [71 / 12, 497 / 12, -259 / 6, -4265 / 24, 1937 / 12, 1285 / 8, -325 / 2, 0],
        [0, 0, 3 / 4, -1 / 2, -29 / 12, -17 / 2, -1, 1],
        [0, 0, 3 / 4, 25 / 4, -14 / 3, -47 / 4, 29 / 4, 0],
    ]
)


def apply_nonlinearity(index: int, y: Any) -> Any:
    """Apply the function `NONLINEARITIES[index]` to a scalar or an array `y`."""
    if index == 0:
        return y
    if index == 1:
        return y * y * y
    # One exponential is several times as fast as the library's sinh or tanh.
    if index == 2:
        exponential = np.exp(y)
        return (exponential - 1 / exponential) / 2
    if index in (3, 5):
        return 1 - 2 / (np.exp(y * (2 if index == 3 else 1)) + 1)
    if index == 4:
        return np.sign(y)
    polynomial = 0.0
    for k in range(_POLYNOMIALS.shape[1]):
        polynomial = polynomial * y * y + _POLYNOMIALS[index - 6, k]
    return polynomial * y


class RateSchedule(NamedTuple):
    """The learning rate max(floor, rate exp(-decay (t - hold)) / (1 + t / halving)).

    Rates are in 1/s, and times in seconds. The exponential applies only after `hold`.
    """

    rate: float
    decay: float = 0.0
    hold: float = 0.0
    halving: float = inf
    floor: float = 0.0


class RuleParameters(NamedTuple):
    """The update equations of an online estimator.

    Attributes
    ----------
    rule : int
        The update rule for D, one of this module's constants.
    is_feedback : bool
        Whether the network is y = e - D y - C x, instead of y = D e + C x + bias.
    f, g : int
        The indices in NONLINEARITIES of the two functions in the rule for D.
    c_f, c_g : int
        The same for C, whose update is proportional to c_f(y) c_g(x).
    alternation_time : float
        The seconds for which D and C learn alternately, or 0 if they learn simultaneously.
    leak_fraction : float
        The fraction of the rule's running averages that is forgotten at each sample.
    """

    rule: int
    is_feedback: bool
    f: int = 0
    g: int = 0
    c_f: int = 0
    c_g: int = 0
    alternation_time: float = 0.0
    leak_fraction: float = 0.0


class StateEquations(NamedTuple):
    """The discretized state equations of all paths. Each array has an entry for each state.

    Attributes
    ----------
    to, source : Indices
        The output that the state contributes to, and the channel that drives it.
    first_state, order : Indices
        The first state of its path, and the number of states in that path.
    transition : Floats
        The coefficients [state, path state] on the previous values of its path's states.
    previous_input_gain, input_gain : Floats
        The coefficients on the previous and the current sample of its driving channel.
    """

    to: Indices
    source: Indices
    first_state: Indices
    order: Indices
    transition: Floats
    previous_input_gain: Floats
    input_gain: Floats
