"""The feedforward state-space network of the thesis's chapter 5."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.linalg import matrix_balance, schur, solve_continuous_lyapunov
lazy from scipy.optimize import linear_sum_assignment

from analogbss.common.numerics import Complexes, Floats
from analogbss.errors import InputError
from analogbss.network.ladder import compute_numerator
from analogbss.network.network import MAX_ORDER, Network, Path
from analogbss.network.stability import require_stability

# Balanced truncation drops a state that contributes less gain than this to a path.
MIN_HANKEL_SINGULAR_VALUE = 1e-7
MAX_CONDITION_NUMBER = 1e9
FREQUENCY_CHUNK_LENGTH = 4096


@dataclass(frozen=True, eq=False)
class StateSpaceModel:
    """The linear system x' = a x + b e, y = c x + d e, with time in seconds."""

    a: Floats
    b: Floats
    c: Floats
    d: Floats

    @classmethod
    def from_matrix(cls, matrix: Floats) -> StateSpaceModel:
        """Return the static system y = `matrix` e."""
        return cls(np.zeros((0, 0)), np.zeros((0, len(matrix))), np.zeros((len(matrix), 0)), matrix)

    @classmethod
    def from_paths(cls, channel_count: int, paths: Sequence[Path]) -> StateSpaceModel:
        """Return y_to = sum of H(s) e_source, with a controllable canonical block per path."""
        state_count = sum(path.order for path in paths)
        a, b = np.zeros((state_count, state_count)), np.zeros((state_count, channel_count))
        c, d = np.zeros((channel_count, state_count)), np.zeros((channel_count, channel_count))
        first_state = 0
        for path in paths:
            d[path.to - 1, path.source - 1] = path.d
            if path.order:
                states = slice(first_state, first_state + path.order)
                a[states, states] = np.eye(path.order, k=1)
                a[states.stop - 1, states] = np.negative(path.a)
                b[states.stop - 1, path.source - 1] = 1
                c[path.to - 1, states] = path.c
                first_state = states.stop
        return cls(a, b, c, d)

    @property
    def channels(self) -> int:
        """The number of inputs and of outputs."""
        return len(self.d)

    def scaled(self, factors: Floats) -> StateSpaceModel:
        """Scale the states without changing the response.

        Parameters
        ----------
        factors : ndarray
            The nonzero multiplier of each state.

        Returns
        -------
        StateSpaceModel
            The system in the scaled states.
        """
        a = self.a * np.outer(factors, 1 / factors)
        return StateSpaceModel(a, self.b * factors[:, None], self.c / factors, self.d)

    def inverse(self) -> StateSpaceModel:
        """Invert the system exactly.

        Returns
        -------
        StateSpaceModel
            The system from y to e. It is stable only if this system is minimum-phase.
        """
        d = np.asarray(np.linalg.inv(self.d), float)
        return StateSpaceModel(self.a - self.b @ d @ self.c, self.b @ d, -d @ self.c, d)

    def compute_response(self, frequencies: Floats) -> Complexes:
        """Return the gain [frequency, output, input] at `frequencies` (Hz)."""
        gains = np.tile(self.d.astype(complex), (len(frequencies), 1, 1))
        if not (state_count := len(self.a)):
            return gains
        # Back-substitution in Schur form is vectorized over frequency and allows repeated poles.
        s, balanced = 2j * np.pi * frequencies, self._balance_states()
        triangular, basis = schur(balanced.a, "complex")
        input_matrix = basis.conj().T @ balanced.b
        for indices in np.array_split(np.arange(len(s)), 1 + len(s) // FREQUENCY_CHUNK_LENGTH):
            states = np.zeros((state_count, len(indices), self.channels), complex)
            for k in reversed(range(state_count)):
                forcing = input_matrix[k] + np.tensordot(triangular[k, k + 1 :], states[k + 1 :], 1)
                states[k] = forcing / (s[indices, None] - triangular[k, k])
            gains[indices] += np.tensordot(balanced.c @ basis, states, 1).swapaxes(0, 1)
        return gains

    def to_network(self) -> Network:
        """Return the stable feedback network with the same outputs, each up to a filter or a gain.

        Each output is assigned to the channel in which its source is strongest. Raises
        `InputError` if there is no such network.
        """
        if not np.linalg.cond(self.d) < MAX_CONDITION_NUMBER:
            raise InputError("the learned matrix is singular")
        outputs = linear_sum_assignment(-np.log(np.abs(np.linalg.inv(self.d)) + 1e-300))[1]
        model, paths = self._balance_states(), []
        for source, output in enumerate(outputs):
            # With all other outputs held at zero, each other channel is H times this channel.
            other_outputs = np.delete(np.arange(self.channels), output)
            other_channels = np.delete(np.arange(self.channels), source)
            negated_inverse = -np.linalg.inv(model.d[np.ix_(other_outputs, other_channels)])
            c = negated_inverse @ model.c[other_outputs]
            d = negated_inverse @ model.d[other_outputs, source]
            a = model.a + model.b[:, other_channels] @ c
            b = model.b[:, source] + model.b[:, other_channels] @ d
            for row, to in enumerate(other_channels):
                coefficients = _compute_minimal_coefficients(a, b, c[row])
                paths.append(Path(int(to) + 1, source + 1, *coefficients, d[row]))
        paths.sort(key=lambda path: (path.to, path.source))
        network = Network(self.channels, tuple(paths))
        require_stability(network)
        return network

    def _balance_states(self) -> StateSpaceModel:
        """Return the system with its states scaled to equalize the row and column norms of `a`."""
        if not len(self.a):
            return self
        return self.scaled(1 / matrix_balance(self.a, permute=False, separate=True)[1][0])


def _compute_minimal_coefficients(
    a: Floats, b: Floats, c: Floats
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return `Path.a` and `Path.c` of a SISO system, reduced by balanced truncation."""
    if not len(a):
        return (), ()
    if np.linalg.eigvals(a).real.max() >= 0:
        raise InputError("in feedback form, a path of the learned model would be unstable")
    controllability, observability = _factor_gramian(a, b), _factor_gramian(a.T, c)
    left, hankel_values, right = np.linalg.svd(observability.T @ controllability)
    threshold = MIN_HANKEL_SINGULAR_VALUE * max(1.0, 10 * hankel_values[0])
    order = int((hankel_values > threshold).sum())
    if order > MAX_ORDER:
        raise InputError(f"in feedback form, a path needs order {order}; the limit is {MAX_ORDER}")
    if not order:
        return (), ()
    projection = (observability @ left[:, :order] / np.sqrt(hankel_values[:order])).T
    embedding = controllability @ right[:order].T / np.sqrt(hankel_values[:order])
    a, b, c = projection @ a @ embedding, projection @ b, c @ embedding
    return tuple(np.poly(a)[:0:-1]), compute_numerator(a, b, c)


def _factor_gramian(a: Floats, b: Floats) -> Floats:
    """Return L such that L L' is the controllability Gramian of (`a`, `b`)."""
    eigenvalues, eigenvectors = np.linalg.eigh(solve_continuous_lyapunov(a, -np.outer(b, b)))
    return np.asarray(eigenvectors * np.sqrt(eigenvalues.clip(0)))
