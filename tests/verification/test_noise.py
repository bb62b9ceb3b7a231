"""Noise metrics and the noise band, against the reference testbench."""

import numpy as np
import pytest

import analogbss
from analogbss import InputError
from analogbss.simulation.ngspice.noise_analysis import measure_noise
from analogbss.verification.kind import create_verification_plan
from tests.helpers import invoke_cli
from tests.reference.nominal_corner import get_nominal_corner_options
from tests.reference.verification_testbench import ReferenceVerificationTestbench


@pytest.mark.parametrize("pdk", ["gf180mcu"], indirect=True)
def test_noise_is_integrated_through_notch(pdk, tmp_path):
    target = {"family": "elliptic", "order": 4, "freq": 5000, "ripple": 1, "stop": 45}
    design = analogbss.size(None, tmp_path, process=pdk, **target)
    sweep = create_verification_plan(design).frequency_grid.sweep
    testbench = design.testbenches.create_spice_testbench("transistor")
    (spectrum,) = measure_noise(
        testbench, design.band, sweep.points_per_decade, with_contributions=True
    )
    expected = ReferenceVerificationTestbench(tmp_path).measure_noise(sweep.frequencies[[0, -1]])
    assert spectrum.rms == pytest.approx(expected, rel=0.01)


def test_separator_report_gives_sdr_with_noise(separator_design):
    design, directory = separator_design
    measured = design.measured
    expected_noise = ReferenceVerificationTestbench(directory).measure_noise(design.band)
    assert max(measured.noise_rms) == pytest.approx(expected_noise, rel=0.02)
    # An output is a tone of roughly half the rated amplitude.
    tone_power = (design.amplitude / 2) ** 2 / 2
    errors = 10 ** (-np.array(measured.sdr) / 10) + np.square(measured.noise_rms) / tone_power
    assert measured.sdr_with_noise == pytest.approx(-10 * np.log10(errors), abs=3)
    assert max(measured.sdr_with_noise) < min(measured.sdr) - 3
    assert "SDR with noise" in (directory / "report.html").read_text()


@pytest.mark.parametrize("pdk", ["sky130"], indirect=True)
def test_lowpass_noise_includes_ecg_band(pdk, tmp_path):
    limits = {"noise_rms": "100uV"}
    design = analogbss.size(
        None, tmp_path, order=2, freq=150, process=pdk, topology="cascade", limits=limits
    )
    testbench, noise_rms = ReferenceVerificationTestbench(tmp_path), design.nominal["noise_rms"]
    assert noise_rms == pytest.approx(testbench.measure_noise([0.05, 1500]), rel=0.01)
    assert noise_rms > 1.05 * testbench.measure_noise([15, 1500])


def test_noise_band_is_stored_and_overridden(tmp_path):
    command = ["size", "--order", 2, "--freq", "1k", "-o", tmp_path]
    invoke_cli(*command, "--noise-band", "10 Hz", 310, "--limit", "noise_rms=1mV")
    design, testbench = analogbss.load_design(tmp_path), ReferenceVerificationTestbench(tmp_path)
    expected_noise = testbench.measure_noise([10, 310])
    assert design.nominal["noise_rms"] == pytest.approx(expected_noise, rel=0.015)
    options = {"samples": 1, "confirm": 0, **get_nominal_corner_options(design)}
    for noise_band, expected in [(None, [10, 310]), (("100", "1k"), [100, 1000])]:
        nominal = analogbss.verify(design, noise_band=noise_band, **options).summary()["nominal"]
        assert nominal["noise_band"] == expected
        assert nominal["noise_rms"] == pytest.approx(testbench.measure_noise(expected), rel=0.015)


@pytest.mark.parametrize("noise_band", [[300, 10], [0, 10], [10], "10 300"])
def test_size_rejects_invalid_noise_band(noise_band):
    with pytest.raises(InputError, match="noise_band"):
        analogbss.size(order=2, freq=1000, noise_band=noise_band)
