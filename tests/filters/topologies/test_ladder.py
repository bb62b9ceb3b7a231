"""The ladder topology, against SciPy and the tabulated element values of LC ladders."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from analogbss import UnreachableError
from analogbss.filters.loader import load_specification
from analogbss.filters.topologies import get_topology
from tests.filters.topologies.test_two_ota import solve_graph
from tests.reference.filter_targets import compute_zpk


def build_graph(topology, **options):
    return get_topology(topology).build_flow_graph(load_specification(None, options).target)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"order": 4}, [0.7654, 1.8478, 1.8478, 0.7654]),
        ({"order": 3, "family": "chebyshev1", "ripple": 0.5}, [1.5963, 1.0967, 1.5963]),
    ],
)
def test_elements_match_published_tables(options, expected):
    graph = build_graph("ladder", freq=1 / (2 * np.pi), **options)
    rates = [graph.get_driving_branches(node.name)[0].gain for node in graph.nodes]
    assert 1 / np.array(rates) == pytest.approx(expected, abs=2e-4)


@given(
    st.sampled_from(["butterworth", "bessel", "chebyshev1"]),
    st.integers(1, 11),
    st.floats(0.05, 3),
    st.floats(0.1, 3),
)
def test_graph_realises_target(family, order, ripple, frequency_ratio):
    options = {"family": family, "type": "lowpass", "order": order, "freq": 250}
    if family == "chebyshev1":
        options |= {"order": order | 1, "ripple": ripple}
    w = 2 * np.pi * 250 * frequency_ratio
    expected = signal.freqs_zpk(*compute_zpk(options), [w])[1][0]
    assert solve_graph(build_graph("ladder", **options), 1j * w) == pytest.approx(
        expected, abs=2e-3
    )


def test_pass_band_is_less_sensitive_than_that_of_biquads():
    def compute_deviation(topology):
        graph = build_graph(topology, family="chebyshev1", order=7, ripple=0.1, freq=100)
        frequencies = np.linspace(1, 90, 90)
        nominal = np.abs(graph.compute_node_gains(frequencies)["out"])
        deviations = []
        for node in graph.nodes:
            branches = tuple(
                replace(branch, gain=1.02 * branch.gain) if branch.output == node.name else branch
                for branch in graph.branches
            )
            gains = replace(graph, branches=branches).compute_node_gains(frequencies)["out"]
            deviations.append(np.abs(np.abs(gains) / nominal - 1).max())
        return max(deviations)

    assert compute_deviation("ladder") < compute_deviation("two-ota") / 3


def test_peaking_target_is_rejected():
    with pytest.raises(UnreachableError, match=r"no passive ladder.*--topology cascade"):
        build_graph("ladder", f0=100, q=2)
