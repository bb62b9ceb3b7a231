"""Feedforward state-space models, and their conversion to feedback networks."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from analogbss import Path
from analogbss.network.state_space import StateSpaceModel
from tests.reference.claims.dynamic import FEEDFORWARD_PATHS
from tests.reference.mixing import create_mixing_system

FREQUENCIES = np.geomspace(0.01, 10, 15)


def test_from_paths_builds_canonical_form():
    model = StateSpaceModel.from_paths(2, FEEDFORWARD_PATHS)
    np.testing.assert_allclose(model.c, [[13, 5, -1.2, 0, 0, 0, 0], [0, 0, 0, -3.6, -1.2, -34, -7]])
    s = 2j * np.pi * FREQUENCIES
    first_row = (s + 3) * (s + 5) / ((s + 1) * (s + 2)), 0.6 * (s + 1) / (s + 3)
    np.testing.assert_allclose(model.compute_response(FREQUENCIES)[:, 0], np.transpose(first_row))


def test_inverse_cancels_response():
    model = StateSpaceModel.from_paths(2, FEEDFORWARD_PATHS)
    product = model.compute_response(FREQUENCIES) @ model.inverse().compute_response(FREQUENCIES)
    np.testing.assert_allclose(product - np.eye(2), 0, atol=1e-12)


def test_state_scaling_matches_thesis():
    path = Path(1, 1, tuple(np.poly([-1e3, -2e3, -3e3])[:0:-1]), (2e4, 300, 1))
    model = StateSpaceModel.from_paths(1, [path]).scaled(1000.0 ** np.arange(2, -1, -1))
    np.testing.assert_allclose(model.a, [[0, 1000, 0], [0, 0, 1000], [-6000, -11_000, -6000]])
    np.testing.assert_allclose(model.c, [[0.02, 0.3, 1]])


@given(st.integers(0, 10_000), st.integers(2, 4), st.integers(0, 2))
def test_to_network_recovers_mixing_system_from_inverse(seed, channel_count, order):
    expected, _ = create_mixing_system(seed, channel_count, order)
    self_paths = [Path(channel, channel, d=1) for channel in range(1, channel_count + 1)]
    inverse = StateSpaceModel.from_paths(channel_count, [*expected.paths, *self_paths]).inverse()
    rng = np.random.default_rng(seed)
    output_gains = rng.uniform(0.1, 9, channel_count) * rng.choice([-1, 1], channel_count)
    permutation = rng.permutation(np.diag(output_gains))
    network = replace(inverse, c=permutation @ inverse.c, d=permutation @ inverse.d).to_network()
    assert {path.order for path in network.paths} == {order}
    np.testing.assert_allclose(
        network.compute_mixing_matrix(1e3 * FREQUENCIES),
        expected.compute_mixing_matrix(1e3 * FREQUENCIES),
        atol=1e-6,
    )
