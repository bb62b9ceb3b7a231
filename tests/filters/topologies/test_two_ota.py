"""The two-OTA topology and its power optimiser, against SciPy and the reference testbenches."""

import re
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import analogbss
from analogbss import InputError, UnreachableError
from analogbss.circuit import VREF
from analogbss.filters.loader import load_specification
from analogbss.filters.topologies import INPUT_NODE, OUTPUT_NODE, get_topology
from analogbss.verification.headroom import find_failed_corners
from tests.reference.commands import read_examples
from tests.reference.efficiency import measure_efficiency

NOISE_BAND = (0.05, 150)
(ECG_EXAMPLE,) = (text for text in read_examples("filters", "toml") if "dynamic_range" in text)
ECG_OPTIONS = tomllib.loads(ECG_EXAMPLE)
ECG_LIMITS = ECG_OPTIONS.pop("limits")
ECG_ZPK = signal.butter(4, 2 * np.pi * 150, analog=True, output="zpk")


def solve_graph(graph, s):
    """Return the gain of `graph` at the complex frequency `s`, from its state equations."""
    names = [node.name for node in graph.nodes]
    matrix, drive = s * np.eye(len(names)), np.zeros(len(names), complex)
    for branch in graph.branches:
        row = names.index(branch.output)
        for node, gain in ((branch.plus, branch.gain), (branch.minus, -branch.gain)):
            if node == INPUT_NODE:
                drive[row] += gain
            elif node != VREF:
                matrix[row, names.index(node)] -= gain
    return np.linalg.solve(matrix, drive)[names.index(OUTPUT_NODE)]


@given(st.integers(1, 9), st.floats(1, 1e4), st.floats(0.1, 3))
def test_every_section_order_realises_target(order, cutoff, frequency_ratio):
    target = load_specification(None, {"order": order, "freq": cutoff}).target
    w = 2 * np.pi * cutoff * frequency_ratio
    zpk = signal.butter(order, 2 * np.pi * cutoff, analog=True, output="zpk")
    for graph in get_topology("two-ota").build_alternative_graphs(target):
        assert len(graph.branches) == order
        assert solve_graph(graph, 1j * w) == pytest.approx(signal.freqs_zpk(*zpk, [w])[1][0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 2, "freq": 100, "type": "highpass"}, "2 zero"),
        ({"order": 2, "freq": 100, "family": "chebyshev1", "ripple": 1}, "DC gain of 0.891"),
    ],
)
def test_unrealisable_request_suggests_cascade(options, message):
    with pytest.raises(UnreachableError, match=f"{message}.*--topology cascade"):
        analogbss.size(topology="two-ota", **options)


def test_supply_above_process_limit_is_rejected():
    with pytest.raises(InputError, match="supply=6 V must not exceed"):
        analogbss.size(order=1, freq=100, supply=6)


@pytest.fixture(scope="module")
def ecg_filter(pdk, tmp_path_factory):
    """The options, design and directory of an ECG filter. gf180mcu runs from a reduced supply."""
    options = ECG_OPTIONS | {
        "process": pdk,
        "topology": "two-ota",
        "supply": {"gf180mcu": 1.0}.get(pdk),
    }
    directory = tmp_path_factory.mktemp("ecg")
    return options, analogbss.size(output=directory, limits=ECG_LIMITS, **options), directory


def test_ecg_filter_meets_specification_in_reference_testbench(ecg_filter):
    options, design, directory = ecg_filter
    actual = measure_efficiency(directory, ECG_ZPK, 150, NOISE_BAND)
    assert design.violations == design.corner_violations
    assert design.measured.starts and design.measured.recovers
    assert actual["response_error"] < 0.1 and actual["thd"] < 0.01
    assert actual["power"] < 20e-9 and design.estimated.area < 0.1e-6
    # The optimiser spends no more power than the limit needs.
    assert 55 <= actual["dynamic_range"] < 56
    assert design.estimated.input_noise_rms == pytest.approx(actual["noise_rms"], rel=0.05)
    assert design.vdd == (options["supply"] or 1.8) and len(design.circuit.bias_lines) == 1
    assert analogbss.load_design(directory) == design


def test_model_waveform_matches_transistors(ecg_filter):
    comparison = analogbss.compare(ecg_filter[1])
    assert comparison.misses == ecg_filter[1].misses
    assert max(comparison.model_error["behavioural"]) < 0.01


def test_verify_agrees_with_corner_check_and_transistor_samples(ecg_filter):
    options, design, _ = ecg_filter
    result = analogbss.verify(
        design, samples=20, confirm=2, corners="fs", supplies=0.9 * design.vdd, temperatures=0
    ).summary()
    agreement = result["untrimmed"]["agreement"]
    assert agreement["cutoff"]["largest_difference"] < 0.01 * 150
    assert agreement["thd"]["largest_difference"] < 0.002
    (corner,) = (row for row in result["untrimmed"]["corners"] if row["process"] == "fs")
    assert not design.misses
    if options["supply"]:
        assert abs(corner["gain"]) < 1 and design.measured.failed_corners == []
    else:
        assert abs(corner["gain"]) < 0.2


@pytest.mark.parametrize("pdk", ["gf180mcu"], indirect=True)
def test_corner_check_detects_lack_of_headroom(ecg_filter):
    design = ecg_filter[1]
    library = replace(design.library, vdd=0.9, vref=0.9 * design.vref)
    failed_corners = [
        str(corner) for corner in find_failed_corners(replace(design, library=library))
    ]
    assert "fs, 810 mV, 0 °C" in failed_corners and "sf, 810 mV, 70 °C" not in failed_corners
    measured = replace(design.measured, failed_corners=failed_corners)
    assert "loses its operating point" in replace(design, measured=measured).misses[0]


def test_infeasible_power_suggests_feasible_value(ecg_filter):
    options, design, _ = ecg_filter
    with pytest.raises(UnreachableError, match="power=1 nW is infeasible") as error:
        analogbss.size(power="1 nW", limits=ECG_LIMITS, **options)
    suggested_power = 1e-9 * float(re.search(r"with --power ([\d.]+)nW$", str(error.value))[1])
    assert design.measured.power <= suggested_power < 1.05 * design.measured.power


def test_equal_capacitors_are_rejected(ecg_filter):
    with pytest.raises(UnreachableError, match=r"equal_capacitors is infeasible.*cascade"):
        analogbss.size(equal_capacitors=True, **ecg_filter[0])


def test_infeasible_dynamic_range_gives_nearest_value(ecg_filter):
    with pytest.raises(UnreachableError, match=r"dynamic_range=130.0 dB.*nearest feasible value"):
        analogbss.size(limits=ECG_LIMITS | {"dynamic_range": 130}, **ecg_filter[0])
