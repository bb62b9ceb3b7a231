"""Shortened runs of the three tutorials. The `tutorials` benchmark runs them in full."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal

from tests.helpers import invoke_cli
from tests.reference import filter_testbench, testbench
from tests.reference.bank_testbench import ReferenceBankTestbench
from tests.reference.commands import read_examples
from tests.reference.tutorial_inputs import (
    generate_talkers,
    write_tutorial_inputs,
)


def run_shell_example(example):
    """Run each command. `verify` takes minutes, so it only runs until it rejects `--samples 0`."""
    for line in example.splitlines():
        arguments = line.split()[1:]
        if arguments[0] == "verify":
            assert "samples must be" in invoke_cli(*arguments, "--samples", 0, status=2).output
        else:
            invoke_cli(*arguments)


@pytest.fixture(autouse=True)
def tutorial_directory(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tutorial_inputs(tmp_path)


@pytest.mark.parametrize("pdk", ["sky130"], indirect=True)
def test_ecg_tutorial_meets_spec(pdk):
    run_shell_example(read_examples("tutorials", "sh")[0])
    notch_omega = 2 * np.pi * 50
    _, lowpass_poles, gain = signal.butter(4, 2 * np.pi * 150, analog=True, output="zpk")
    zeros = np.array([1j, -1j]) * notch_omega
    poles = np.r_[lowpass_poles, np.roots([1, notch_omega / 5, notch_omega**2])]
    zpk = zeros, poles, gain
    assert filter_testbench.measure_response_error(Path("ecg"), zpk, [50, 150]) <= 0.1


@pytest.mark.parametrize("pdk", ["gf180mcu"], indirect=True)
def test_filter_bank_tutorial_meets_spec(pdk):
    run_shell_example(read_examples("tutorials", "sh")[1].replace("--bands 16", "--bands 2"))
    assert ReferenceBankTestbench("bank", (100, 8000), 4).measure_response_errors().max() <= 0.1


@pytest.mark.parametrize("pdk", ["gf180mcu"], indirect=True)
def test_two_talker_tutorial_separates_speech(pdk):
    run_shell_example(read_examples("tutorials", "sh")[2])
    assert min(json.loads(Path("separator/design.json").read_text())["measured"]["sir"]) > 30
    talkers = generate_talkers().repeat(8, axis=0)
    mixture_sdrs, output_sdrs = (
        testbench.compute_sdr(soundfile.read(file_name)[0].repeat(8, axis=0), talkers)
        for file_name in ("talkers.wav", "separated.wav")
    )
    assert (output_sdrs > mixture_sdrs + 20).all()
