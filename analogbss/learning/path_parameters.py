"""The batch fit's parameterization of the paths: gains on filter taps, and logarithmic poles.

`omegas` are angular frequencies in radians per sample. `log_poles` [..., parameter] holds the
logarithms of each pole pair's frequency and damping ratio, and, for an odd order, of a real pole's
frequency. Each pair has a band-pass and a low-pass tap, which follow the all-pass sections of the
preceding pairs. The taps therefore stay linearly independent when poles coincide.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polymul, polyval
from numpy.typing import NDArray

from analogbss.common.numerics import Complexes, Floats, Integers
from analogbss.network import Network, Path

# The limits that sizing can realize: the damping ratio of a pair, and the ratio of a pole's
# frequency to the geometric mean of its path's.
DAMPING_RATIO_RANGE = (0.1, 4.0)
MAX_POLE_SPREAD = 10.0
INITIAL_DAMPING_RATIO = 0.7
FINITE_DIFFERENCE_STEP = 1e-5


@cache
def get_path_endpoints(channel_count: int) -> tuple[Integers, Integers]:
    """Return the zero-based destination channel and source channel of each path."""
    to, source = np.array(list(permutations(range(channel_count), 2))).T
    return to, source


def compute_tap_responses(log_poles: Floats, omegas: NDArray[Any]) -> NDArray[Any]:
    """Return the responses [..., tap, frequency], in the floating-point precision of `omegas`.

    Tap 0 is the input.
    """
    parameters, order = np.exp(log_poles)[..., None].astype(omegas.dtype), log_poles.shape[-1]
    s = 1j * omegas
    responses = np.ones((*log_poles.shape[:-1], order + 1, len(s)), s.dtype)
    allpass: Any = 1
    for k in range(0, order, 2):
        pole_omega = parameters[..., k, :]
        if k + 1 == order:
            responses[..., k + 1, :] = allpass * pole_omega / (s + pole_omega)
            break
        damping_term = 2 * parameters[..., k + 1, :] * pole_omega * s
        resonance = allpass / (damping_term + (pole_omega**2 - omegas**2))
        responses[..., k + 1, :] = damping_term * resonance
        responses[..., k + 2, :] = pole_omega**2 * resonance
        allpass = allpass - 2 * responses[..., k + 1, :] if k + 2 < order else 1
    return responses


@dataclass(frozen=True)
class PoleLimits:
    """Bounds on the poles, in radians per sample.

    Attributes
    ----------
    pole_range : tuple of float
        The bounds on each pole's frequency.
    realizable_range : tuple of float
        The bounds on each pair's frequency multiplied by its Q, and divided by its Q.
    """

    pole_range: tuple[float, float]
    realizable_range: tuple[float, float]

    def clip_log_poles(self, log_poles: Floats) -> Floats:
        """Return a copy of `log_poles` within these limits and those of a circuit."""
        clipped, (lower, upper) = log_poles.copy(), np.log(self.realizable_range)
        log_omegas = clipped[..., ::2].clip(*np.log(self.pole_range))
        centre, spread = log_omegas.mean(axis=-1, keepdims=True), np.log(MAX_POLE_SPREAD)
        log_omegas = log_omegas.clip(centre - spread, centre + spread).clip(lower, upper)
        clipped[..., ::2] = log_omegas
        margin = np.minimum(log_omegas - lower, upper - log_omegas)[..., : clipped.shape[-1] // 2]
        log_dampings = clipped[..., 1::2].clip(*np.log(DAMPING_RATIO_RANGE))
        clipped[..., 1::2] = log_dampings.clip(-margin - np.log(2), margin - np.log(2))
        return clipped


@dataclass(frozen=True, eq=False)
class PathParameters:
    """`gains` [path, tap] and `log_poles` [path, parameter], in `get_path_endpoints` order."""

    channel_count: int
    gains: Floats
    log_poles: Floats

    @classmethod
    def with_zero_gains(cls, channel_count: int, order: int, omega: float) -> PathParameters:
        """Return paths with zero gains, and with well-damped poles around `omega`."""
        pair_omegas = [omega] if order < 3 else [omega / 2, 2 * omega]
        log_poles = np.log([(value, INITIAL_DAMPING_RATIO) for value in pair_omegas]).ravel()
        path_count = channel_count * (channel_count - 1)
        gains = np.zeros((path_count, order + 1))
        return cls(channel_count, gains, np.tile(log_poles[:order], (path_count, 1)))

    def compute_response(self, omegas: NDArray[Any]) -> NDArray[Any]:
        """Return H [path, frequency]."""
        gains = self.gains.astype(omegas.dtype)[..., None]
        return np.asarray((gains * compute_tap_responses(self.log_poles, omegas)).sum(axis=1))

    def compute_jacobian(self, omegas: Floats) -> Complexes:
        """Return the derivatives of H [path, parameter, frequency]: gains first, then poles."""
        order = self.log_poles.shape[1]
        # Row 0 is unperturbed, and each further row perturbs one parameter.
        perturbations = FINITE_DIFFERENCE_STEP * np.eye(order + 1, order, -1)
        taps = compute_tap_responses(self.log_poles[:, None] + perturbations, omegas)
        responses = (self.gains[:, None, :, None] * taps).sum(axis=2)
        pole_derivatives = (responses[:, 1:] - responses[:, :1]) / FINITE_DIFFERENCE_STEP
        return np.hstack([taps[:, 0], pole_derivatives])

    def compute_mixing_matrix(self, omegas: NDArray[Any]) -> NDArray[Any]:
        """Return I + H [to, from, frequency]."""
        response = self.compute_response(omegas)
        matrix = np.ones((self.channel_count, self.channel_count, len(omegas)), response.dtype)
        matrix[get_path_endpoints(self.channel_count)] = response
        return matrix

    def scale_gains(self, factor: float) -> PathParameters:
        """Return the paths with every gain multiplied by `factor`."""
        return replace(self, gains=factor * self.gains)

    def to_network(self, period: float, scales: Floats) -> Network:
        """Return the network for a sample `period` (s), and channels divided by `scales`."""
        paths, endpoints = [], get_path_endpoints(self.channel_count)
        for to, source, gains, log_poles in zip(
            *endpoints, self.gains, self.log_poles, strict=True
        ):
            scaled_gains = gains * scales[to] / scales[source]
            a, c = _compute_coefficients(scaled_gains, log_poles)
            paths.append(Path(int(to) + 1, int(source) + 1, a, c, scaled_gains[0]))
        return Network(self.channel_count, tuple(paths)).with_time_scale(1 / period)


def _compute_coefficients(
    gains: Floats, log_poles: Floats
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return `Path.a` and `Path.c`. The numerator is interpolated from points of the response."""
    if not (order := len(log_poles)):
        return (), ()
    a = np.ones(1)
    for omega, *damping in (np.exp(log_poles[k : k + 2]) for k in range(0, order, 2)):
        factor = [omega**2, 2 * damping[0] * omega, 1] if damping else [omega, 1]
        a = polymul(a, factor).astype(float)
    mean_omega, points = a[0] ** (1 / order), np.linspace(-1.5, 1.5, order)
    taps = compute_tap_responses(log_poles, mean_omega * points)
    numerator_values = gains[1:] @ taps[1:] * polyval(1j * mean_omega * points, a)
    c = np.linalg.solve(np.vander(1j * points, increasing=True), numerator_values).real
    return tuple(a[:-1]), tuple(c / mean_omega ** np.arange(order))
