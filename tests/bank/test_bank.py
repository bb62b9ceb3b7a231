"""Small banks in every command, against the reference testbenches."""

import json
import re
import shutil

import numpy as np
import pytest
from scipy import signal

import analogbss
from analogbss import Signal, UnreachableError
from analogbss.bank.verification import BankVerificationPlan
from analogbss.simulation.ngspice.job_pool import open_simulation_pool
from analogbss.verification.evaluator import SampleEvaluator
from analogbss.verification.sample_batch import BehaviouralSampleBatch
from tests.helpers import invoke_cli
from tests.reference import testbench
from tests.reference.bank_testbench import ReferenceBankTestbench

pytestmark = pytest.mark.parametrize("pdk", ["gf180mcu"], indirect=True)
CENTRES, Q, DYNAMIC_RANGE = (400, 400 * 3**0.5, 1200), 2, 54
PAIR_OPTIONS = {"bands": 2, "freq": [500, 900], "q": 2, "process": "gf180mcu"}


@pytest.fixture(scope="module")
def bank(pdk, tmp_path_factory):
    """A bank of three bands on two bias lines, and its directory, which tests must not modify."""
    directory = tmp_path_factory.mktemp("bank")
    result = invoke_cli(
        *f"size --bands 3 --freq 400 --freq 1.2k --q {Q} --process {pdk} --power 2uW".split(),
        *("--limit", f"dynamic_range={DYNAMIC_RANGE}dB", "--limit", "thd=1%", "-o", directory),
    )
    assert "out3" in result.output
    return analogbss.load_design(directory), directory


def test_bank_meets_specification_in_reference_testbench(bank):
    design, directory = bank
    reference = ReferenceBankTestbench(directory, CENTRES, Q)
    assert reference.design["ports"] == ["in", "out1", "out2", "out3", "vdd", "vref"]
    assert not design.misses and len(design.circuit.bias_lines) == 2
    errors = reference.measure_response_errors()
    assert errors.max() < 0.1
    assert [band.measured.response_error for band in design.bands] == pytest.approx(
        errors, abs=0.01
    )
    assert design.measured.power == pytest.approx(reference.measure_power(), rel=1e-3)
    ranges = [reference.measure_dynamic_range(index) for index in range(3)]
    # The most demanding band gets no more power than the limit needs.
    assert DYNAMIC_RANGE <= min(ranges) < DYNAMIC_RANGE + 1
    assert design.nominal["dynamic_range"] == pytest.approx(min(ranges), abs=0.1)
    assert max(reference.measure_thd(2, detuning) for detuning in (-1, 0)) < 0.01
    assert design.serialize_files()["design.json"] == (directory / "design.json").read_text()


def test_simulation_matches_scipy_at_every_output(bank):
    design = bank[0]
    time = np.arange(1500) / 100e3
    inputs = 0.1 * design.amplitude * np.sin(2 * np.pi * 600 * time)
    outputs = analogbss.simulate(design, Signal.sampled(inputs[:, None], 100e3)).values
    for output, w in zip(outputs.T, 2 * np.pi * np.array(CENTRES), strict=True):
        expected = signal.lsim(([w / Q, 0], [1, w / Q, w**2]), inputs, time)[1]
        assert np.abs(output - output[0] - expected).max() < 0.02 * np.abs(expected).max()


def test_exported_deck_and_bundle_have_every_output(bank, tmp_path):
    vectors = testbench.run_ngspice(analogbss.netlist(bank[1]))
    peaks = [vectors["frequency"].real[np.abs(vectors[f"v(out{n})"]).argmax()] for n in (1, 2, 3)]
    assert peaks == pytest.approx(CENTRES, rel=0.05)
    analogbss.bundle([shutil.copytree(bank[1], tmp_path / "speech")], tmp_path / "all.cir")
    assert ".subckt speech in out1 out2 out3 vdd vref" in (tmp_path / "all.cir").read_text()
    assert len(analogbss.subcircuit(bank[0]).external_nodes) == 6


def test_verify_passes_sample_only_if_every_band_passes(bank, tmp_path):
    design, tolerance = bank[0], 0.015
    result = analogbss.verify(
        design,
        tmp_path,
        **{"samples": 30, "confirm": 1, "limits": {"centre_frequency": tolerance, "thd": 0.05}},
        **{"corners": "typical", "supplies": design.vdd, "temperatures": 27},
    )
    # The whole circuit, with the same mismatch, gives each band's centre: where its phase is 0.
    with open_simulation_pool() as pool:
        sensitivities = SampleEvaluator.from_design(design, design.requirements, pool).sensitivities
    batch = BehaviouralSampleBatch(
        sensitivities, result.sampler.draw_threshold_offsets(0, range(30))
    )
    grid = BankVerificationPlan(design).frequency_grid
    gains = np.abs(batch.measure_response(grid)[..., 0])
    weights = np.maximum(gains / gains.max(axis=1, keepdims=True) - 0.5, 0)
    log_frequencies = np.log(grid.frequencies)
    centres = np.exp(
        np.trapezoid(weights * log_frequencies[:, None], log_frequencies, axis=1)
        / np.trapezoid(weights, log_frequencies, axis=1)
    )
    deviations = np.abs(centres / CENTRES - 1)
    actual = np.abs(result.chips()["centre_frequency"] - 1)
    np.testing.assert_allclose(actual, deviations.max(axis=1), atol=2e-3)
    assert result.yields[0].share == pytest.approx((actual <= tolerance).mean())
    assert result.yields[0].share < (deviations <= tolerance).mean(axis=0).min()
    assert result.nominal["power"] == pytest.approx(design.measured.power, rel=1e-3)
    assert "b_line2" in (tmp_path / "report.html").read_text().partition("<h2>Bands")[2][:3000]


def test_trim_restores_centres_at_hot_corner(bank, tmp_path):
    analogbss.trim(bank[1], tmp_path, temperature=70, bits=10)
    summary = json.loads((tmp_path / "trim.json").read_text())
    assert set(summary["dacs"]) == {"master", "b_line1", "b_line2"}
    assert summary["untrimmed"]["response_error"] > 1
    reference = ReferenceBankTestbench(bank[1], CENTRES, Q)
    reference.files["circuit.cir"] = (tmp_path / "circuit.cir").read_text()
    assert reference.measure_response_errors().max() < 0.2


def test_power_budget_separates_bias_lines_or_is_rejected(pdk):
    options, limits = PAIR_OPTIONS | {"amplitude": 0.02}, {"dynamic_range": 50}
    with pytest.raises(UnreachableError, match="power=1 nW is infeasible for 2 band") as error:
        analogbss.size(power="1 nW", limits=limits, **options)
    suggestion = re.search(r"feasible with power=(.*)$", str(error.value))[1]
    design = analogbss.size(limits=limits | {"power": suggestion}, **options)
    assert not design.misses and len(design.circuit.bias_lines) == 2


def test_differential_bank_meets_target_in_reference_testbench(pdk, tmp_path):
    design = analogbss.size(output=tmp_path, differential=True, **PAIR_OPTIONS)
    reference = ReferenceBankTestbench(tmp_path, (500, 900), 2)
    assert reference.design["ports"][:4] == ["inp", "inm", "out1p", "out1m"]
    assert not design.misses and len(design.circuit.bias_lines) == 1
    assert reference.measure_response_errors().max() < 0.1


def test_mixed_bank_is_compared_band_by_band(pdk, tmp_path):
    bands = [{"f0": 5000}, {"f0": 300}]
    # On the default process, the first band is too fast for a resonator.
    design = analogbss.size(band=bands, type="bandpass", q=1, load="20 pF")
    assert [band.topology == "resonator" for band in design.bands] == [False, True]
    summary = analogbss.compare(design, tmp_path).summary()
    assert not summary["misses"] and summary["starts"] == [True, True]
    assert len(summary["model_error"]["behavioural"]) == 2
    assert max(summary["response_error"]["transistor"]) < 0.1
