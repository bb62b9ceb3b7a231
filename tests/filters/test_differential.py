"""A differential band-pass filter with tolerances as limits, against the reference testbenches."""

import csv
import json
import re

import numpy as np
import pytest
from scipy import signal

import analogbss
from analogbss import InputError, Signal
from analogbss.circuit.differential import build_differential_circuit
from analogbss.simulation.levels import LEVELS
from analogbss.simulation.testbench import LogSweep
from tests.reference import filter_testbench
from tests.reference.nominal_corner import get_nominal_corner_options
from tests.reference.testbench import run_ngspice
from tests.reference.verification_testbench import ReferenceVerificationTestbench

F0, Q, AMPLITUDE, THD_FREQUENCY = 1000, 2, 0.1, 987.6
OPTIONS = {"type": "bandpass", "f0": F0, "q": Q, "topology": "cascade", "differential": True}
LIMITS = {"centre_frequency": "3%", "q": "10%", "gain": "1 dB"}
W0 = 2 * np.pi * F0
ZPK = signal.tf2zpk([W0 / Q, 0], [1, W0 / Q, W0**2])

pytestmark = pytest.mark.parametrize("pdk", ["gf180mcu"], indirect=True)


@pytest.fixture(scope="module")
def directory(pdk, private_cache, tmp_path_factory):
    path = tmp_path_factory.mktemp("differential")
    options = OPTIONS | {"amplitude": AMPLITUDE, "thd_frequency": THD_FREQUENCY}
    analogbss.size(output=path, process=pdk, limits=LIMITS, **options)
    return path


@pytest.fixture(scope="module")
def design(directory):
    return analogbss.load_design(directory)


@pytest.fixture(scope="module")
def verification(design, directory):
    options = get_nominal_corner_options(design)
    return analogbss.verify(directory, samples=60, confirm=2, **options)


def measure_band(testbench):
    """Return the centre frequency and the Q between the half-power points of a fine sweep."""
    frequencies, gains = testbench.measure_response((500, 2000), points_per_decade=5000)
    passed = frequencies[np.abs(gains[:, 0, 0]) > np.abs(gains).max() / np.sqrt(2)]
    centre = np.sqrt(passed[0] * passed[-1])
    return centre, centre / (passed[-1] - passed[0])


def test_halves_share_bias_lines(design, directory):
    netlist = (directory / "circuit.cir").read_text()
    assert ".subckt filter inp inm outp outm vdd vref\n" in netlist
    ports = json.loads((directory / "design.json").read_text())["ports"]
    assert ports == ["inp", "inm", "outp", "outm", "vdd", "vref"]
    top = netlist[netlist.index(".subckt filter") :]
    assert len(re.findall(r"(?m)^X(?!fet_)", top)) == 2 * len(re.findall(r"(?m)^I", top))
    assert design.constraints.differential and not design.misses and not design.edits


def test_design_matches_reference_testbench(design, directory):
    testbench = ReferenceVerificationTestbench(directory)
    assert filter_testbench.measure_response_error(directory, ZPK, [F0]) < 0.1
    assert design.measured.power == pytest.approx(testbench.measure_power(), rel=1e-3)
    centre, q = measure_band(testbench)
    assert design.nominal["centre_frequency"] == pytest.approx(centre, rel=1e-3)
    assert design.nominal["q"] == pytest.approx(q, rel=3e-3)
    noise_rms = testbench.measure_noise(design.noise_band)
    assert design.estimated.input_noise_rms == pytest.approx(noise_rms, rel=0.05)


def test_even_harmonics_cancel_in_deck_without_baluns(design, directory):
    frequency = F0 / 2  # The second harmonic is then at the resonance.
    deck = f"""testbench
.include circuit.cir
Vdd vdd 0 {design.vdd}
Vref vref 0 {design.vref}
Vp inp vref sin(0 {AMPLITUDE / 2} {frequency})
Vm inm vref sin(0 {-AMPLITUDE / 2} {frequency})
X1 inp inm outp outm vdd vref filter
Cp outp 0 {design.load}
Cm outm 0 {design.load}
.options reltol=1e-5
.save v(outp) v(outm)
.tran 1e-5 {6 / frequency} 0 1e-5
.end
"""
    vectors = run_ngspice(deck, {"circuit.cir": design.netlist})
    times = (5 + np.arange(200) / 200) / frequency
    plus, minus = (np.interp(times, vectors["time"], vectors[f"v(out{end})"]) for end in "pm")
    half, full = np.abs(np.fft.rfft([plus, plus - minus]))[:, 1:8] / 100
    expected = AMPLITUDE * filter_testbench.compute_gains(ZPK, [frequency])[0]
    assert full[0] == pytest.approx(expected, rel=0.02)
    assert full[1] < half[1] / 20
    harmonics = design.testbenches.behavioural.analyse_harmonics(np.array([frequency]))
    expected_thd = np.linalg.norm(full[1:]) / full[0]
    assert harmonics.compute_distortion(AMPLITUDE)[0] == pytest.approx(expected_thd, rel=0.3)


@pytest.mark.parametrize("level", LEVELS)
def test_simulate_has_one_channel(design, tmp_path, level):
    time = np.arange(400) / 50e3
    values = 0.02 * np.sin(2 * np.pi * 800 * time)
    analogbss.simulate(design, Signal.sampled(values, 50e3), tmp_path / "y.csv", level=level)
    assert (tmp_path / "y.csv").read_text().startswith("time,out\n")
    actual = np.loadtxt(tmp_path / "y.csv", delimiter=",", skiprows=1)[:, 1]
    # The last two cycles. The sign of the output is checked too, but not the amplifiers' lag.
    expected = signal.lsim(ZPK, values, time)[1][-125:]
    assert actual[-125:] @ expected == pytest.approx(expected @ expected, rel=0.01)


def test_streamed_audio_matches_batch(design, tmp_path):
    values = 0.02 * np.sin(2 * np.pi * 800 * np.arange(2000) / 48e3)
    audio = Signal.sampled(values, 48e3, band_limited=True)
    analogbss.simulate(design, audio, tmp_path / "y.csv", keep=False)
    streamed = np.loadtxt(tmp_path / "y.csv", delimiter=",", skiprows=1)[:, 1:]
    (batch,) = analogbss.simulate_batch(design, [audio])
    assert streamed == pytest.approx(batch.values, abs=1e-6)
    expected_peak = 0.02 * filter_testbench.compute_gains(ZPK, [800])[0]
    assert np.abs(streamed[1000:1500]).max() == pytest.approx(expected_peak, rel=0.02)


def test_input_admittance_agrees_between_levels(design):
    model, macromodel = (
        design.testbenches.get_testbench(level).run_ac(LogSweep(F0, F0), ["in"]).currents
        for level in LEVELS[:2]
    )
    assert abs(macromodel / model - 1) < 1e-3


def test_exported_deck_has_differential_gain(design):
    vectors = run_ngspice(analogbss.netlist(design, level="macromodel", analysis="ac"))
    expected = filter_testbench.compute_gains(ZPK, vectors["frequency"].real)
    assert np.abs(vectors["v(out)"])[expected > 0.1] == pytest.approx(
        expected[expected > 0.1], rel=0.012
    )


def test_verify_matches_reference_testbench(verification, directory):
    testbench = ReferenceVerificationTestbench(directory)
    nominal = verification.summary()["nominal"]
    assert nominal["thd_frequency"] == THD_FREQUENCY
    assert nominal["thd"] == pytest.approx(testbench.measure_thd(THD_FREQUENCY), rel=0.05)
    expected_noise = testbench.measure_noise(nominal["noise_band"])
    assert nominal["noise_rms"] == pytest.approx(expected_noise, rel=0.01)
    # Identical halves have no offset and no supply gain. Mismatch gives them both.
    assert abs(nominal["offset"]) < 1e-6 < 1e-3 < verification.chips(0)["offset"].std()
    assert 20 < nominal["supply_rejection"] < 140
    agreement = verification.compute_agreement(0)
    assert agreement["centre_frequency"].largest_difference < 0.005 * F0
    assert agreement["offset"].largest_difference < 1e-3


def test_tolerances_replace_default_limit_and_count_in_yield(verification, directory):
    assert verification.limits == {"thd": 0.01, "centre_frequency": 0.03, "q": 0.1, "gain": 1.0}
    rows = csv.DictReader((directory / "chips.csv").read_text().splitlines())
    # A sample's transistor-level row follows its behavioural one, and replaces it.
    samples = {row["chip"]: row for row in rows}
    pass_count = sum(
        abs(float(row["centre_frequency"]) / F0 - 1) <= 0.03
        and abs(float(row["q"]) / Q - 1) <= 0.1
        and abs(float(row["gain"])) <= 1
        and float(row["thd"]) <= 0.01
        for row in samples.values()
    )
    assert 0 < pass_count == verification.yields[0].pass_count < len(samples)
    centre = next(
        summary
        for summary in verification.summarize_metrics(0)
        if summary.metric.name == "centre_frequency"
    )
    # The capacitor corners move the centre by about 10%.
    assert [corner.capacitance_scale for corner in centre.failing_corners] == [0.9, 1.1]
    assert verification.misses[0].startswith("Centre frequency misses its limit of 1 kHz ± 3% at")
    assert "1 kHz ± 3%" in (directory / "report.html").read_text()


def test_trimmed_sample_meets_tolerance_in_reference_testbench(design, directory, tmp_path):
    result = analogbss.trim(design, tmp_path, chip=3, temperature=70, limits={"bandwidth": "10%"})
    centre, q = measure_band(ReferenceVerificationTestbench(directory, tmp_path))
    assert centre == pytest.approx(F0, rel=0.005) and q == pytest.approx(Q, rel=0.1)
    assert result.stage_metrics[1]["bandwidth"] == pytest.approx(centre / q, rel=0.003)
    assert result.limits["bandwidth"] == 0.1 and not result.misses
    assert abs(result.stage_metrics[0]["centre_frequency"] / F0 - 1) > 0.01


@pytest.mark.parametrize("name", ["power", "total_capacitance"])
def test_budget_counts_both_halves(design, name):
    def get_usage(sized):
        capacitance = sum(capacitor.value for capacitor in sized.circuit.capacitors)
        return sized.measured.power if name == "power" else capacitance

    budget = 0.85 * get_usage(design)
    sized = analogbss.size(process=design.process, **OPTIONS, **{name: budget})
    assert 0.8 * budget < get_usage(sized) <= budget


def test_transform_rejects_differential_circuit(design):
    with pytest.raises(InputError, match="must be single-ended"):
        build_differential_circuit(design.circuit)
