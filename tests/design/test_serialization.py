"""Designs of format 1 load and still work, and damaged ones are rejected."""

import json
import shutil

import numpy as np
import pytest
from scipy import signal

import analogbss
from analogbss import InputError, Signal
from analogbss.network.mixing import create_random_network
from tests.helpers import DATA_DIRECTORY
from tests.reference import adaptive_runs, filter_testbench, testbench


def test_loaded_design_equals_saved_design(separator_design, design_directory):
    assert analogbss.load_design(design_directory) == separator_design[0]


def test_stored_separator_separates():
    directory = DATA_DIRECTORY / "format-1"
    design = analogbss.load_design(directory)
    assert design.network == analogbss.read_network(directory / "network.toml")
    sources = testbench.generate_sources("tones", 2, 0.02, 0)
    mixtures = 0.012 * testbench.mix_sources(design.network.paths, sources)
    outputs = analogbss.simulate(design, Signal.sampled(mixtures, testbench.SAMPLE_RATE))
    assert testbench.compute_sdr(outputs.values, sources).min() > 45


def test_stored_adaptive_separator_learns():
    design = analogbss.load_design(DATA_DIRECTORY / "format-1-adaptive")
    sources, mixtures = adaptive_runs.generate_tone_mixtures(create_random_network(7), design, 1, 7)
    result = analogbss.adapt(design, Signal.sampled(mixtures[:: adaptive_runs.DECIMATION], 48e3))
    assert adaptive_runs.measure_final_sdr(result, sources).min() > 35


def test_stored_filter_matches_target():
    design = analogbss.load_design(DATA_DIRECTORY / "format-1-filter")
    zpk = signal.ellip(3, 0.5, 40, 2e3 * np.pi, analog=True, output="zpk")
    frequencies = np.geomspace(100, 1500, 20)
    gains = np.abs(design.testbenches.behavioural.compute_gain(frequencies))
    assert gains == pytest.approx(filter_testbench.compute_gains(zpk, frequencies), rel=0.02)


def test_stored_yield_design_reaches_expected_yield():
    design = analogbss.load_design(DATA_DIRECTORY / "format-1-yield")
    result = analogbss.verify(design, samples=200, confirm=0, supplies=5, temperatures=27)
    assert result.requirements.trim_bits == 6 and result.limits["offset"] == 0.02
    assert result.yields[1].share == pytest.approx(design.expected_yield, abs=0.06)


def test_load_design_rejects_control_block_in_corner_models(tmp_path):
    directory = shutil.copytree(DATA_DIRECTORY / "format-1-yield", tmp_path / "design")
    document = json.loads((directory / "design.json").read_text())
    document["silicon"]["corners"] = {"ff": ".control\nshell touch here\n.endc"}
    (directory / "design.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"the corner ff, line 1: '\.control' is not run"):
        analogbss.verify(directory)


@pytest.mark.parametrize(
    ("edit_text", "expected_message"),
    [
        (lambda text: text[:500], "cannot be used"),
        (lambda text: "[]", "reads format 1"),
        (lambda text: text.replace('"format": 1', '"format": 9'), "reads format 1, not 9"),
        (
            lambda text: text.replace('"amplitude": 0.025', '"amplitude": -1'),
            "damaged at amplitude",
        ),
        (lambda text: text.replace('"gain"', '"gone"'), "cannot be used"),
        (
            lambda text: text.replace('"name": "separator"', '"name": "x\\n.control"'),
            "cannot be a name",
        ),
    ],
)
def test_load_design_rejects_damaged_file(design_directory, edit_text, expected_message):
    design_file = design_directory / "design.json"
    design_file.write_text(edit_text(design_file.read_text()))
    with pytest.raises(InputError, match=expected_message):
        analogbss.load_design(design_directory)
