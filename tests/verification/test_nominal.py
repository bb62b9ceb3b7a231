"""The limits given to `size` and `map`, against the reference testbench."""

import json

import numpy as np
import pytest

import analogbss
from analogbss import UnreachableError
from analogbss.network.mixing import create_random_network
from tests.helpers import invoke_cli
from tests.reference.verification_testbench import ReferenceVerificationTestbench


def test_size_reports_each_violated_limit(tmp_path):
    limits = {
        "input_noise_rms": "100uV",
        "noise_rms": "100uV",
        "dynamic_range": "55dB",
        "supply_rejection": "150dB",
        "offset": "1uV",
    }
    command = ["size", "--order", 2, "--freq", "1k", "-o", tmp_path]
    options = [f"--limit={name}={limit}" for name, limit in limits.items()]
    message = invoke_cli(*command, *options, status=1).stderr
    # Sizing meets the noise limits, and cannot influence the others.
    violated_names = [name for name in limits if f"missed: {name} is" in message]
    assert violated_names == ["supply_rejection", "offset"]
    stored = json.loads((tmp_path / "design.json").read_text())
    noise_rms = ReferenceVerificationTestbench(tmp_path).measure_noise(stored["noise_band"])
    assert stored["nominal"]["noise_rms"] == pytest.approx(noise_rms, rel=0.01)
    expected_range = 20 * np.log10(stored["amplitude"] / np.sqrt(2) / noise_rms)
    assert stored["nominal"]["dynamic_range"] == pytest.approx(expected_range, abs=0.15)
    assert analogbss.load_design(tmp_path).misses == stored["misses"]
    assert noise_rms <= 100e-6 and expected_range >= 55
    assert "supply_rejection is" in (tmp_path / "report.html").read_text()
    assert "is infeasible" in invoke_cli(*command, "--limit", "area=0.001 mm2", status=2).stderr
    invoke_cli(*command, "--limit", "noise_rms=1mV", "--limit", "offset=5mV")


def test_size_meets_power_and_response_limits():
    default = analogbss.size(order=2, freq=1000)
    power = 0.6 * default.measured.power
    assert analogbss.size(order=2, freq=1000, limits={"power": power}).measured.power <= power
    design = analogbss.size(order=2, freq=1000, limits={"response_error": 0.02})
    assert design.measured.response_error <= 0.02 < default.measured.response_error
    assert not analogbss.size(order=2, freq="150k", limits={"response_error": 1}).misses


def test_user_thd_limit_replaces_builtin_limit(tmp_path):
    target = {"order": 4, "freq": 1000}
    amplitude = 1.25 * analogbss.size(**target).estimated.largest_amplitude
    with pytest.raises(UnreachableError, match=r"the limit is 0\.55%"):
        analogbss.size(**target, amplitude=amplitude)
    design = analogbss.size(None, tmp_path, **target, amplitude=amplitude, limits={"thd": "1%"})
    assert not design.misses and design.amplitude == amplitude and design.nominal["thd"] > 0.0055
    design = analogbss.size(None, tmp_path, **target, limits={"thd": "0.05%"})
    assert not design.misses and design.amplitude < 0.025
    testbench = ReferenceVerificationTestbench(tmp_path)
    assert max(testbench.measure_thd(frequency) for frequency in (330, 500, 1000)) < 5e-4


def test_map_reports_each_violated_limit(tmp_path):
    limits = {"power": "1uW", "sir": 90, "thd": "0.0001%", "noise_rms": "1uV", "offset": "1V"}
    design = analogbss.map(create_random_network(3, order=0), tmp_path, limits=limits)
    violated_names = sorted(message.split()[0] for message in design.misses)
    assert violated_names == ["noise_rms", "power", "sir", "thd"]
    expected_power = ReferenceVerificationTestbench(tmp_path).measure_power()
    assert design.nominal["power"] == pytest.approx(expected_power, rel=0.002)
