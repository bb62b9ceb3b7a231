"""Targets and helpers that the filter tests share."""

import re

import numpy as np
from hypothesis import strategies as st
from scipy import signal

import analogbss
from analogbss.filters.loader import load_specification
from tests.reference import filter_targets, filter_testbench

LOWPASS = {"family": "butterworth", "type": "lowpass", "order": 4, "freq": [1000]}
ELLIPTIC = LOWPASS | {"family": "elliptic", "order": 3, "ripple": 0.5, "stop": 40}
ELLIPTIC_BANDPASS = ELLIPTIC | {"type": "bandpass", "order": 2, "freq": [300, 3400]}
FREQUENCIES = np.geomspace(1, 1e5, 300)


def load_target(source=None, **options):
    return load_specification(source, options).target


def compute_scipy_gains(zpk, frequencies=FREQUENCIES):
    return signal.freqs_zpk(*zpk, 2 * np.pi * frequencies)[1]


def format_target_id(options):
    return f"{options['family']} {options['type']}"


def size_and_check_filter(directory, target_options, **constraints):
    """Size a filter, confirm its response in the reference testbench, and return the design."""
    design = analogbss.size(output=directory, **target_options, **constraints)
    zpk = filter_targets.compute_zpk(target_options)
    assert filter_testbench.measure_response_error(directory, zpk, target_options["freq"]) <= 0.1
    assert design.measured.runs <= 3
    assert not design.misses
    return design


def read_netlist(directory):
    return (directory / "circuit.cir").read_text()


def read_capacitances(directory):
    return np.array(re.findall(r"(?m)^C\S+ \S+ \S+ (\S+)$", read_netlist(directory)), float)


@st.composite
def draw_stable_system(draw):
    """Draw up to six poles from 30 Hz to 3 kHz, with zeros in either half plane or on the axis."""
    angular_frequencies = st.floats(200, 20_000)
    poles, zeros = [], []
    # A Q of 0 stands for a first-order section.
    for q in draw(st.lists(st.sampled_from([0, 0.3, 0.5, 0.7, 2, 9]), min_size=1, max_size=3)):
        w = draw(angular_frequencies)
        poles += list(w * np.roots([1, 1 / q, 1])) if q else [-w]
        zero_patterns = [[], [0], [-1], [1]] + ([[0, 0], [1j, -1j], [1 + 2j, 1 - 2j]] if q else [])
        zeros += list(draw(angular_frequencies) * np.array(draw(st.sampled_from(zero_patterns))))
    peak_gain = np.abs(compute_scipy_gains((zeros, poles, 1.0))).max()
    return zeros, poles, draw(st.sampled_from([-1.0, 0.3, 2.0])) / peak_gain
