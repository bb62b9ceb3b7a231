"""On a card whose `.ac` is inexact, results are those of a transient in a reference testbench."""

import json

import numpy as np
import pytest
from scipy import signal

import analogbss
from tests.reference import filter_testbench
from tests.reference.nominal_corner import get_nominal_corner_options


def build_biquad(numerator, frequency, quality):
    prototype = signal.tf2zpk(numerator, [1, 1 / quality, 1])
    return signal.lp2lp_zpk(*prototype, 2 * np.pi * frequency)


def test_sharp_bandpass_is_sized_reported_and_verified_by_transient(tmp_path):
    design = analogbss.size(None, tmp_path, type="bandpass", f0="1k", q=80)
    zpk = build_biquad([1 / 80, 0], 1000, 80)
    error = filter_testbench.measure_response_error(tmp_path, zpk, [1000])
    assert error < 0.1 and design.measured.response_error == pytest.approx(error, abs=0.03)
    result = analogbss.verify(design, samples=1, confirm=0, **get_nominal_corner_options(design))
    assert result.nominal["response_error"] == pytest.approx(error, abs=0.03)


def test_notch_is_deep_in_transient(tmp_path):
    design = analogbss.size(None, tmp_path, type="notch", f0=50, q=5)
    zpk = build_biquad([1, 0, 1], 50, 5)
    assert filter_testbench.measure_response_error(tmp_path, zpk, [50]) < 0.1 and not design.misses
    gain, _ = filter_testbench.measure_tone(tmp_path, zpk, 50, 2e-3, steps_per_cycle=400)
    assert 20 * np.log10(gain) < -55


def test_quality_at_the_limit_is_accepted(tmp_path):
    analogbss.size(None, tmp_path, type="bandpass", f0=300, q=200)
    assert json.loads((tmp_path / "design.json").read_text())["measured"]["response_error"] < 0.1
    with pytest.raises(analogbss.InputError, match=r"Q 200\.1, and the limit is 200"):
        analogbss.size(type="bandpass", f0=300, q=200.1)
