"""The ideal flow graph of each topology, against SciPy. Nothing here runs ngspice."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analogbss import UnreachableError
from analogbss.circuit import VREF
from analogbss.filters.topologies import get_topology
from tests.filters.helpers import (
    FREQUENCIES,
    compute_scipy_gains,
    draw_stable_system,
    format_target_id,
    load_target,
)
from tests.reference import filter_targets


def solve_ideal_gains(graph, frequencies):
    """Return the gain of `graph` by nodal analysis of its ideal integrators and sums."""
    names = [node.name for node in graph.nodes] + ["in", VREF]
    gains = []
    for s in 2j * np.pi * frequencies:
        matrix = np.zeros((len(graph.nodes), len(names)), complex)
        np.fill_diagonal(matrix, [0 if node.is_sum else -s for node in graph.nodes])
        for branch in graph.branches:
            gain = branch.gain * (s if branch.role == "coupling" else 1)
            matrix[names.index(branch.output), names.index(branch.plus)] += gain
            matrix[names.index(branch.output), names.index(branch.minus)] -= gain
        gains.append(np.linalg.solve(matrix[:, :-2], -matrix[:, -2])[names.index("out")])
    return np.array(gains)


@pytest.mark.parametrize("options", filter_targets.draw_targets(1, 20), ids=format_target_id)
def test_cascade_realises_classical_targets(options):
    graph = get_topology("cascade").build_flow_graph(load_target(**options))
    expected = compute_scipy_gains(filter_targets.compute_zpk(options))
    assert np.allclose(solve_ideal_gains(graph, FREQUENCIES), expected, atol=1e-6)


@given(draw_stable_system(), st.sampled_from(["cascade", "canonical"]), st.booleans())
def test_topology_realises_any_stable_system(zpk, name, use_couplings):
    graph = get_topology(name).build_flow_graph(load_target(zpk), use_couplings=use_couplings)
    gains = solve_ideal_gains(graph, FREQUENCIES[::10])
    assert np.allclose(gains, compute_scipy_gains(zpk)[::10], atol=1e-4)


@pytest.mark.parametrize("options", [{"order": 5}, {"order": 2, "family": "cheby1", "ripple": 1}])
def test_mead_realises_all_pole_lowpass_targets(options):
    target = load_target(freq=1000, **options)
    gains = solve_ideal_gains(get_topology("mead").build_flow_graph(target), FREQUENCIES)
    assert np.allclose(gains, target.compute_response(FREQUENCIES), atol=1e-6)


def test_mead_rejects_high_q_target():
    with pytest.raises(UnreachableError, match=r"pole of Q 3, .* above 2\.6.*--topology cascade"):
        get_topology("mead").build_flow_graph(load_target(f0=1000, q=3))
