"""A state-space realization of a path as a ladder whose states all have a peak gain of 1.

State k integrates state k+1 minus state k-1; the last state is damped and driven by the input.
Up to order 2 this is the thesis's canonical form. Above that these are the equations of an LC
ladder, so it is stable for any positive rates, its states are uncorrelated for white input, and
its output weights stay small.
"""

from dataclasses import dataclass, replace

import numpy as np

from analogbss.common.numerics import Complexes, Floats, create_log_grid
from analogbss.errors import InputError
from analogbss.network.network import Path


@dataclass(frozen=True, eq=False)
class Ladder:
    """The realization H(s) = weights[0] + weights[1:] @ states(s).

    Attributes
    ----------
    rates : Floats
        The coupling of each pair of adjacent states, and then the damping, in rad/s.
    scales : Floats
        The factor on each state of the unscaled ladder.
    weights : Floats
        The output weights of the taps: the input, and then the states.
    """

    rates: Floats
    scales: Floats
    weights: Floats

    @classmethod
    def from_path(cls, path: Path) -> Ladder:
        """Realize `path`. Raise `InputError` if its poles are unstable or out of range."""
        check_poles(path)
        unscaled = cls(_compute_routh_rates(path), np.ones(path.order), np.zeros(path.order + 1))
        if not path.order:
            return replace(unscaled, weights=np.array([path.d]))
        frequencies = _select_fit_frequencies(path.poles)
        peak_gains = np.abs(unscaled.compute_tap_responses(frequencies)[:, 1:]).max(axis=0)
        ladder = replace(unscaled, scales=1 / peak_gains)
        ladder.scales[-1] = 1.0  # The exact peak of the last state, which a grid only approaches.
        state_weights = solve_real_least_squares(
            ladder.compute_tap_responses(frequencies)[:, 1:],
            path.compute_response(frequencies) - path.d,
        )
        return replace(ladder, weights=np.array([path.d, *state_weights]))

    def build_state_matrices(self) -> tuple[Floats, Floats]:
        """Return A and b of x' = A x + b u."""
        if not len(self.rates):
            return np.zeros((0, 0)), np.zeros(0)
        a = np.diag(self.rates[:-1], 1) - np.diag(self.rates[:-1], -1)
        a[-1, -1] = -self.rates[-1]
        return a * np.outer(self.scales, 1 / self.scales), -a.diagonal() * self.scales

    def compute_tap_responses(self, frequencies: Floats) -> Complexes:
        """Return the gains [frequency, tap] from the input to the taps at `frequencies` (Hz)."""
        a, b = self.build_state_matrices()
        s = 2j * np.pi * frequencies[:, None, None]
        states = np.linalg.solve(s * np.eye(len(b)) - a, b[:, None])[..., 0]
        return np.column_stack([np.ones(len(frequencies)), states]).astype(complex)

    def compute_response(self, frequencies: Floats) -> Complexes:
        """Return H at `frequencies` (Hz)."""
        return np.asarray(self.compute_tap_responses(frequencies) @ self.weights)

    def to_path(self, template: Path) -> Path:
        """Return `template`, which must have this ladder's poles, with this ladder's weights."""
        if not template.order:
            return replace(template, c=(), d=self.weights[0])
        c = compute_numerator(*self.build_state_matrices(), self.weights[1:])
        return replace(template, c=c, d=self.weights[0])


def compute_numerator(a: Floats, b: Floats, weights: Floats) -> tuple[float, ...]:
    """Return the coefficients of weights' adj(sI - a) b in ascending powers of s.

    They follow from the matrix determinant lemma.
    """
    return tuple((np.poly(a - np.outer(b, weights)) - np.poly(a))[:0:-1])


def solve_real_least_squares(
    columns: Complexes, target: Complexes, ridge: Floats | float = 0.0
) -> Floats:
    """Return the real x that minimizes |columns @ x - target|² + |ridge * x|²."""
    column_count = columns.shape[1]
    matrix = np.vstack([columns.real, columns.imag, np.eye(column_count) * ridge])
    right_side = np.concatenate([target.real, target.imag, np.zeros(column_count)])
    return np.asarray(np.linalg.lstsq(matrix, right_side)[0], float)


def check_poles(path: Path) -> None:
    """Raise `InputError` if the poles of `path` are unstable or too ill-conditioned to realize."""
    if not path.order:
        return
    poles = path.poles
    rightmost_pole = max(poles, key=lambda pole: pole.real)
    max_magnitude = np.abs(poles).max()
    if min(path.a) <= 0 or rightmost_pole.real > 1e-7 * max_magnitude:
        raise InputError(
            f"{path} is unstable by itself: it has a pole at {rightmost_pole:.4g} rad/s"
        )
    if not (1e-9 < max_magnitude < 1e12 and -rightmost_pole.real > 1e-7 * max_magnitude):
        raise InputError(
            f"{path} has poles out of range: the largest magnitude is {max_magnitude:.3g} rad/s "
            f"and the smallest decay rate is {abs(rightmost_pole.real):.3g} /s. The magnitude must "
            "be from 1e-9 to 1e12, and less than 1e7 times the decay rate"
        )


def _select_fit_frequencies(poles: Complexes) -> Floats:
    """Return a logarithmic grid in Hz that spans `poles`, plus each resonant frequency."""
    magnitudes = np.abs(poles)
    grid = create_log_grid(magnitudes.min() / 30, magnitudes.max() * 30, 40)
    return np.concatenate([grid / (2 * np.pi), np.abs(poles.imag) / (2 * np.pi)])


def _compute_routh_rates(path: Path) -> Floats:
    """Return the rates from the continued fraction of the denominator's even and odd parts."""
    denominator = np.array([1.0, *path.a[::-1]])
    upper_row, lower_row = denominator[0::2], denominator[1::2]
    quotients = []
    for _ in range(path.order):
        quotients.append(upper_row[0] / lower_row[0])
        padded_row = np.pad(lower_row, (0, len(upper_row) - len(lower_row)))
        upper_row, lower_row = lower_row, (upper_row - quotients[-1] * padded_row)[1:]
    elements = np.array(quotients[::-1])
    return np.concatenate([(elements[:-1] * elements[1:]) ** -0.5, 1 / elements[-1:]])
