"""The output of `trim`, against the reference testbench."""

import json

import numpy as np
import pytest
from scipy import signal

import analogbss
from tests.helpers import DATA_DIRECTORY, invoke_cli
from tests.reference import filter_testbench
from tests.reference.verification_testbench import ReferenceVerificationTestbench

LOWPASS_ZPK = signal.butter(2, 2e3 * np.pi, analog=True, output="zpk")


def decode_8_bit_dac(dac):
    return dac["middle"] + dac["reach"] * (dac["code"] / 128 - 1)


def test_trimmed_sample_meets_target_in_reference_testbench(lowpass_directory, tmp_path):
    options = ["--chip", 4, "--temperature", 70, "--supply", "4.5V", "--limit", "thd=10%"]
    result = invoke_cli("trim", lowpass_directory, "-o", tmp_path, *options, "--json")
    summary = json.loads(result.output)
    testbench, errors = ReferenceVerificationTestbench(lowpass_directory, tmp_path), {}
    for file_name in ("untrimmed.cir", "circuit.cir"):
        testbench.netlist = (tmp_path / file_name).read_text()
        frequencies, gains = testbench.measure_response([100, 3000])
        ratios = np.abs(gains[:, 0, 0]) / filter_testbench.compute_gains(LOWPASS_ZPK, frequencies)
        errors[file_name] = np.abs(20 * np.log10(ratios)).max()
    assert errors["untrimmed.cir"] > 1 and errors["circuit.cir"] < 0.1
    assert "reltol=1e-5" in testbench.netlist

    dacs = summary["dacs"]
    for line, current in summary["settings"].items():
        factor = decode_8_bit_dac(dacs["master"]) * decode_8_bit_dac(dacs[line])
        assert current == pytest.approx(factor * testbench.design["biases"][line]["current"])


def test_trim_measures_each_limit(tmp_path):
    directory = DATA_DIRECTORY / "format-1-filter"
    limits = {"noise_rms": "1uV", "power": "1nW", "area": "1 mm2", "thd": "50%"}
    result = analogbss.trim(directory, tmp_path, chip=1, limits=limits)
    assert [message.split(" is ")[0] for message in result.misses] == ["Output noise", "Power"]
    assert [violation.limit for violation in result.violations] == [1e-6, 1e-9]
    expected_power = ReferenceVerificationTestbench(directory, tmp_path).measure_power()
    assert result.summary()["trimmed"]["power"] == pytest.approx(expected_power, rel=0.002)


def test_trim_requires_sample_index_for_adaptive_design():
    with pytest.raises(analogbss.InputError, match="--chip"):
        analogbss.trim(DATA_DIRECTORY / "format-1-adaptive")
