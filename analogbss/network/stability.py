"""The state equations of a feedback network, and the stability of its loop."""

from collections.abc import Sequence

import numpy as np

from analogbss.common.numerics import Complexes, Floats
from analogbss.errors import InputError
from analogbss.network.ladder import Ladder
from analogbss.network.network import Network

STABILITY_TOLERANCE = 1e-9


def build_loop_matrices(
    network: Network, ladders: Sequence[Ladder]
) -> tuple[Floats, Floats, Floats]:
    """Return A, B and C of x' = A x + B y, y = e - C x - D y, given a ladder for each path."""
    state_count = sum(path.order for path in network.paths)
    a, b = np.zeros((state_count, state_count)), np.zeros((state_count, network.channels))
    c = np.zeros((network.channels, state_count))
    first_state = 0
    for path, ladder in zip(network.paths, ladders, strict=True):
        states = slice(first_state, first_state + path.order)
        a[states, states], b[states, path.source - 1] = ladder.build_state_matrices()
        c[path.to - 1, states] = ladder.weights[1:]
        first_state = states.stop
    return a, b, c


def compute_closed_loop_poles(network: Network) -> Complexes:
    """Return the closed-loop poles of `network` in rad/s."""
    a, b, c = build_loop_matrices(network, [Ladder.from_path(path) for path in network.paths])
    return np.linalg.eigvals(a - b @ np.linalg.solve(network.direct_matrix, c)).astype(complex)


def require_stability(network: Network) -> None:
    """Raise `InputError` if a circuit that implements `network` would be unstable."""
    # An ideal network needs only an invertible I + D. Real summing nodes have a delay, so its
    # eigenvalues must also have positive real parts.
    eigenvalue = min(np.linalg.eigvals(network.direct_matrix), key=lambda value: value.real)
    if eigenvalue.real <= STABILITY_TOLERANCE:
        raise InputError(
            f"the network is unstable: I + D has the eigenvalue {eigenvalue:.4g}, so the direct "
            "weights alone would latch the outputs. Swapping channels may give weights below 1"
        )
    for pole in compute_closed_loop_poles(network):
        if pole.real >= -STABILITY_TOLERANCE * abs(pole):
            raise InputError(f"the network is unstable: its loop has a pole at {pole:.4g} rad/s")
