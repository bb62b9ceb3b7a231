"""A complete `verify` run and its output files, against the reference testbench and theory."""

import csv
import json
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import analogbss
from analogbss.common.ownership import MANIFEST_FILE
from tests.helpers import invoke_cli, read_directory
from tests.reference.nominal_corner import get_nominal_corner_options
from tests.reference.verification_testbench import ReferenceVerificationTestbench


class VerificationOutput(NamedTuple):
    directory: Path
    summary: dict
    terminal_text: str


@pytest.fixture(scope="module")
def verification_output(lowpass_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("verified") / "it's here"
    shutil.copytree(lowpass_directory, directory)
    options = ["--samples", 250, "--confirm", 6, "--trim", 8, "--limit", "thd=0.5%"]
    result = invoke_cli("verify", directory, *options, status=1)
    summary = json.loads((directory / "verify.json").read_text())
    return VerificationOutput(directory, summary, result.output)


def read_sample_rows(directory, stage):
    rows = csv.DictReader((directory / "chips.csv").read_text().splitlines())
    return [row for row in rows if row["stage"] == stage]


def test_nominal_metrics_match_reference_testbench(verification_output):
    testbench = ReferenceVerificationTestbench(verification_output.directory)
    nominal = verification_output.summary["nominal"]
    band, thd_frequency = nominal["noise_band"], nominal["thd_frequency"]
    assert nominal["power"] == pytest.approx(testbench.measure_power(), rel=0.002)
    assert nominal["noise_rms"] == pytest.approx(testbench.measure_noise(band), rel=0.01)
    assert nominal["thd"] == pytest.approx(testbench.measure_thd(thd_frequency), rel=0.05)
    assert nominal["cutoff"] == pytest.approx(testbench.measure_cutoff(), rel=0.003)
    supply_gain = np.abs(testbench.measure_response(band, from_supply=True)[1]).max()
    assert nominal["supply_rejection"] == pytest.approx(-20 * np.log10(supply_gain), abs=0.2)
    signal_rms = testbench.design["amplitude"] / np.sqrt(2)
    expected_range = 20 * np.log10(signal_rms / nominal["noise_rms"])
    assert nominal["dynamic_range"] == pytest.approx(expected_range, abs=0.1)


def test_corners_shift_cutoff_and_power_as_predicted(verification_output):
    nominal, *corners = verification_output.summary["untrimmed"]["corners"]
    assert len(corners) == 6
    for corner in corners:
        # The cutoff is gm / C, with gm inversely proportional to the absolute temperature. The
        # slope factor also changes slightly.
        expected = 300.15 / (273.15 + corner["temperature"]) / corner["capacitors"]
        assert corner["cutoff"] / nominal["cutoff"] == pytest.approx(expected, rel=0.05)
        assert corner["power"] / nominal["power"] == pytest.approx(corner["supply"] / 5, rel=0.04)


def test_trimming_restores_samples_and_corners(verification_output):
    untrimmed, trimmed = (
        verification_output.summary[stage]["ratings"]["response_error"]
        for stage in ("untrimmed", "trimmed")
    )
    assert untrimmed["yield"]["value"] < 0.05 and untrimmed["corners"][1] > 1
    assert not untrimmed["passed"]
    assert trimmed["yield"]["value"] > 0.95 and trimmed["corners"][1] < 0.1
    assert trimmed["passed"]


def test_csv_files_match_summary(verification_output):
    directory, summary, _ = verification_output
    # A sample's transistor-level row follows its behavioural one, and replaces it here.
    final_rows = {int(row["chip"]): row for row in read_sample_rows(directory, "trimmed")}
    pass_count = sum(
        bool(row["thd"]) and float(row["thd"]) <= 0.005 and float(row["response_error"]) <= 0.1
        for row in final_rows.values()
    )
    assert len(final_rows) == 250 and pass_count == summary["trimmed"]["yield"]["passed"]
    assert len((directory / "corners.csv").read_text().splitlines()) == 1 + 2 * 7


def test_result_files_have_documented_keys(verification_output):
    directory, summary, _ = verification_output
    assert " ".join(summary["mismatch"]) == "nfet pfet assumed"
    assert list(summary["mismatch"]["nfet"])[:3] == ["threshold", "shorter", "narrower"]
    assert " ".join(summary["contributors"]["noise"][0]) == "name w l deviation share"
    stage = summary["trimmed"]
    assert " ".join(stage["yield"]) == "value interval passed count"
    assert " ".join(stage["ratings"]["thd"]) == "corners chips deviation limit yield passed"
    assert " ".join(stage["agreement"]["thd"]) == "chips correlation largest_difference"
    assert list(stage["corners"][0])[:4] == ["process", "supply", "temperature", "capacitors"]
    assert (directory / "chips.csv").read_text().startswith("chip,stage,level,response_error,")
    header = "corner,supply,temperature,capacitors,stage,response_error,"
    assert (directory / "corners.csv").read_text().startswith(header)


def test_first_and_worst_samples_are_resimulated(verification_output):
    directory, summary, _ = verification_output
    rows = [row for row in read_sample_rows(directory, "trimmed") if row["level"] == "behavioural"]
    worst_row = max(rows, key=lambda row: float(row["thd"] or "inf"))
    assert summary["confirmed"][:3] == [0, 1, 2] and int(worst_row["chip"]) in summary["confirmed"]
    assert summary["untrimmed"]["agreement"]["cutoff"]["correlation"] > 0.99


def test_reports_show_violations_plots_and_contributors(verification_output):
    directory, summary, terminal_text = verification_output
    assert "THD misses its limit of 0.5%" in terminal_text and "ASSUMED" in terminal_text
    datasheet = (directory / "report.html").read_text()
    assert datasheet.count("<img") == 5 and "<svg" in datasheet and ">s1_a0<" in datasheet
    for contributors in summary["contributors"].values():
        assert 0.2 < sum(contributor["share"] for contributor in contributors) <= 1


def test_trim_rejects_design_directory_as_output(verification_output):
    directory = verification_output.directory
    assert "holds a design" in invoke_cli("trim", directory, "-o", directory, status=2).output


def test_verify_preserves_foreign_files(verification_output, tmp_path):
    (tmp_path / "chips.csv").write_text("user,data\n")
    result = invoke_cli("verify", verification_output.directory, "-o", tmp_path, status=2)
    assert "not written by" in result.output


def test_size_removes_stale_results(verification_output, tmp_path):
    directory = Path(shutil.copytree(verification_output.directory, tmp_path / "copy"))
    analogbss.size(None, directory, order=1, freq=500)
    expected = {MANIFEST_FILE, "circuit.cir", "design.json", "report.html"}
    assert set(read_directory(directory)) == expected


def test_samples_depend_only_on_seed_and_index(lowpass_directory):
    design = analogbss.load_design(lowpass_directory)
    options = {"confirm": 0, "seed": 5, **get_nominal_corner_options(design)}
    serial, parallel, short = (
        analogbss.verify(design, samples=sample_count, workers=worker_count, **options)
        for sample_count, worker_count in ((200, 1), (200, 3), (3, 2))
    )
    assert serial.summary() == parallel.summary()
    assert short.chips()["cutoff"] == pytest.approx(serial.chips()["cutoff"][:3], rel=1e-9)
    reseeded = analogbss.verify(design, samples=3, **options | {"seed": 6})
    assert np.abs(reseeded.chips()["cutoff"] / short.chips()["cutoff"] - 1).max() > 0.01
