"""Cutoff, centre frequency, bandwidth, Q and gain against theory, and tolerances as limits."""

from itertools import product

import numpy as np
import pytest
from scipy import signal

import analogbss
from analogbss import InputError
from analogbss.filters.response_metrics import RESPONSE_METRICS, ResponseMeter
from tests.filters.helpers import ELLIPTIC, compute_scipy_gains, load_target


def measure_systems(target, *zpks):
    """Return the metrics of SciPy systems that stand for samples of `target`."""
    meter = ResponseMeter(target)

    def compute_gains(frequencies):
        return np.array([compute_scipy_gains(zpk, frequencies) for zpk in zpks])

    return meter.measure_metrics(compute_gains(meter.frequencies), compute_gains)


def build_biquad(filter_type, f0, q, gain=1.0):
    w = 2 * np.pi * f0
    numerators = {
        "lowpass": [w**2],
        "highpass": [1, 0, 0],
        "bandpass": [w / q, 0],
        "notch": [1, 0, w**2],
    }
    return signal.tf2zpk(gain * np.array(numerators[filter_type]), [1, w / q, w**2])


@pytest.mark.parametrize(
    ("filter_type", "q"),
    [*product(["lowpass", "highpass", "bandpass"], [0.8, 4, 60]), ("notch", 4), ("notch", 60)],
)
def test_detuned_biquad_gives_its_parameters(filter_type, q):
    target = load_target(type=filter_type, f0=1000, q=q)
    f0s, qs = np.array([1000, 770, 1234]), q * np.array([1, 1.2, 0.85])
    zpks = [build_biquad(filter_type, *sample, gain=0.9) for sample in zip(f0s, qs, strict=True)]
    values = measure_systems(target, *zpks)
    assert values["centre_frequency"] == pytest.approx(f0s, rel=1e-3)
    assert values["q"] == pytest.approx(qs, rel=0.004)
    if filter_type in ("bandpass", "notch"):
        assert values["bandwidth"] == pytest.approx(f0s / qs, rel=0.004)
    flat_gains_db = values["gain" if filter_type == "notch" else "midband_gain"]
    assert flat_gains_db == pytest.approx(20 * np.log10(0.9), abs=0.16)


@pytest.mark.parametrize("filter_type", ["bandpass", "bandstop"])
def test_butterworth_band_gives_its_edges(filter_type):
    target = load_target(type=filter_type, order=3, freq=[300, 3400])
    zpk = signal.butter(3, 2 * np.pi * np.array([330, 3100]), filter_type, True, "zpk")
    values = measure_systems(target, zpk)
    assert values["bandwidth"] == pytest.approx(3100 - 330, rel=1e-3)
    assert values["centre_frequency"] == pytest.approx(np.sqrt(330 * 3100), rel=1e-3)
    assert values["cutoff"] == pytest.approx(3100, rel=3e-3)


@pytest.mark.parametrize("filter_type", ["lowpass", "bandpass"])
def test_failed_sample_gives_nan(filter_type):
    zpks = [build_biquad(filter_type, 1000, 4), ([], [-1.0], np.nan)]
    for column in measure_systems(load_target(type=filter_type, f0=1000, q=4), *zpks).values():
        assert np.isfinite(column[0]) and np.isnan(column[1])


def test_band_outside_window_gives_nan():
    target = load_target(type="bandpass", f0=1000, q=4)
    values = measure_systems(target, build_biquad("bandpass", 1900, 4))
    assert np.isnan([values["centre_frequency"], values["q"]]).all()


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"order": 2, "freq": 1000}, "q"),
        (ELLIPTIC, "centre_frequency"),
        ({"f0": 1000, "q": 5}, "bandwidth"),
        ({"f0": 1000, "q": 1, "type": "allpass"}, "cutoff"),
    ],
)
def test_size_rejects_inapplicable_limit(options, name):
    with pytest.raises(InputError, match=f"{name} does not apply.*Those that apply are gain"):
        analogbss.size(limits={name: "5%"}, **options)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [("q", "5%", 0.05), ("cutoff", "±2 %", 0.02), ("gain", "0.5dB", 0.5), ("gain", "10%", 0.828)],
)
def test_tolerance_is_parsed(name, text, expected):
    assert RESPONSE_METRICS[name].parse_limit(text) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("text", ["1kHz", "50", "0%", "-5%", "100%", "wide"])
def test_invalid_tolerance_is_rejected(text):
    with pytest.raises(InputError, match=r"tolerance about the target's value.*cutoff=5%"):
        RESPONSE_METRICS["cutoff"].parse_limit(text)
