"""A filter design's violations and files, and its use by the other commands."""

import json
import re

import numpy as np
import pytest
from scipy import signal

import analogbss
from analogbss.common.violations import format_violations
from analogbss.filters.design import find_response_violations
from analogbss.filters.specification.constraints import FilterConstraints
from tests.filters.helpers import ELLIPTIC, LOWPASS, read_capacitances, read_netlist
from tests.helpers import invoke_cli, substitute_netlist
from tests.reference import filter_targets, filter_testbench, testbench

ELLIPTIC_ZPK = filter_targets.compute_zpk(ELLIPTIC)


def test_size_writes_design_with_violation_and_exits_1(tmp_path):
    message = invoke_cli("size", "--order", 2, "--freq", "150k", "-o", tmp_path, status=1).stderr
    error = filter_testbench.read_design_json(tmp_path)["measured"]["response_error"]
    assert f"{error - 0.1:.3g} dB above 0.1 dB" in message
    zpk = filter_targets.compute_zpk(LOWPASS | {"order": 2, "freq": 150e3})
    reference_error = filter_testbench.measure_response_error(tmp_path, zpk, [150e3])
    assert reference_error == pytest.approx(error, abs=0.01)
    assert "response error is" in (tmp_path / "report.html").read_text()


def test_stop_band_above_limit_is_violation():
    assert not find_response_violations(0.05, 2.0, FilterConstraints())
    violations = find_response_violations(0.05, 6.0, FilterConstraints())
    assert "stop band is 6 dB above" in format_violations(violations)[0]


def test_design_directory_has_standard_spice_and_round_trips(elliptic_filter):
    design, directory = elliptic_filter
    assert analogbss.load_design(directory) == design
    netlist = read_netlist(directory)
    assert ".subckt filter in out vdd vref\n" in netlist
    assert {line[0] for line in netlist.lower().splitlines() if line} <= set("*.+mcxi")
    stored_capacitances = filter_testbench.read_design_json(directory)["capacitors"].values()
    assert sorted(stored_capacitances) == sorted(read_capacitances(directory))
    page = (directory / "report.html").read_text()
    for text in ("Response error, transistor", "step response", "Power", "Area"):
        assert text in page


def test_simulate_accepts_filter(elliptic_filter):
    times = np.arange(960) / 96_000
    tone = 0.01 * np.sin(2 * np.pi * 700 * times)
    outputs = analogbss.simulate(elliptic_filter[0], analogbss.Signal(times, tone[:, None]))
    expected = signal.lsim(ELLIPTIC_ZPK, tone, times)[1]
    assert (outputs.values[:, 0] - expected).std() < 0.02 * tone.std()


def test_netlist_accepts_filter(elliptic_filter):
    vectors = testbench.run_ngspice(analogbss.netlist(elliptic_filter[0]))
    expected = filter_testbench.compute_gains(ELLIPTIC_ZPK, vectors["frequency"].real)
    assert np.allclose(abs(vectors["v(out)"]), expected, atol=0.01)


def test_compare_accepts_filter(elliptic_filter, tmp_path):
    summary = json.loads(invoke_cli("compare", elliptic_filter[1], "-o", tmp_path, "--json").stdout)
    assert summary["starts"] and summary["recovers"]
    assert summary["model_error"]["behavioural"][0] < 0.01


def test_compare_detects_oscillation():
    design = analogbss.size(f0=1000, q=3)
    # Swapping the inputs of the damping amplifier makes the filter unstable.
    netlist, match_count = re.subn(r"(Xs1_a1) (\S+) (\S+)", r"\1 \3 \2", design.netlist)
    assert match_count == 1
    comparison = analogbss.compare(substitute_netlist(design, netlist))
    assert any("oscillates" in message for message in comparison.misses)
