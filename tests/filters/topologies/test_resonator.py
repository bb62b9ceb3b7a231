"""The resonator topology, against theory and the reference testbenches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import analogbss
from analogbss import UnreachableError
from analogbss.filters.loader import load_specification
from analogbss.filters.sizing.shared_bias import get_node_rates
from analogbss.filters.topologies import get_topology
from tests.filters.topologies.test_two_ota import solve_graph
from tests.reference import filter_testbench


@given(st.floats(1, 1e4), st.floats(0.3, 100), st.floats(0.1, 3))
def test_graph_realises_target_with_equal_amplifiers(f0, q, frequency_ratio):
    target = load_specification(None, {"type": "bandpass", "f0": f0, "q": q}).target
    graph = get_topology("resonator").build_flow_graph(target)
    expected = 1 / (1 + 1j * q * (frequency_ratio - 1 / frequency_ratio))
    assert solve_graph(graph, 2j * np.pi * f0 * frequency_ratio) == pytest.approx(expected)
    rates = dict(zip(("x", "out"), get_node_rates(graph), strict=True))
    for branch in graph.branches:
        assert branch.gain == pytest.approx(branch.copy_count * rates[branch.output])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 2, "freq": 100}, r"2 pole\(s\) and 0 zero"),
        ({"order": 2, "freq": [100, 200], "type": "bandpass"}, "4 pole"),
        ({"numerator": "200 0", "denominator": "1 100 1e6"}, "peak gain of 2"),
    ],
)
def test_unrealisable_request_suggests_cascade(options, message):
    with pytest.raises(UnreachableError, match=f"{message}.*--topology cascade"):
        analogbss.size(topology="resonator", **options)


@pytest.mark.parametrize("pdk", ["gf180mcu"], indirect=True)
def test_resonator_meets_target_in_reference_testbench(pdk, tmp_path):
    q = 6
    options = {"type": "bandpass", "f0": 1000, "q": q, "topology": "resonator", "process": pdk}
    design = analogbss.size(output=tmp_path, **options)
    w = 2 * np.pi * 1000
    zpk = signal.tf2zpk([w / q, 0], [1, w / q, w**2])
    assert not design.misses and design.measured.starts and design.measured.recovers
    assert filter_testbench.measure_response_error(tmp_path, zpk, [1000]) < 0.1
    assert len(design.circuit.bias_lines) == 1
