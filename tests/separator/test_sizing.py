"""Sized separators, measured in the reference testbench."""

import numpy as np
import pytest

import analogbss
from analogbss import Network, Path
from analogbss.network.mixing import create_random_network
from analogbss.simulation.testbench import LogSweep
from tests.reference.separator_scores import score_separator


@pytest.mark.parametrize("source_kind", ["tones", "noise"])
def test_separator_separates_and_matches_model(separator_design, source_kind):
    design, directory = separator_design
    input_sdr, output_sdr, model_error = score_separator(
        design.network, directory, source_kind, 1, 0.02
    )
    assert design.amplitude >= 0.025
    assert not design.misses
    assert input_sdr < 12
    assert output_sdr >= 40
    assert model_error <= 0.01


@pytest.mark.parametrize(
    "network",
    [
        create_random_network(2, channel_count=3, order=1),
        create_random_network(3, order=0),
        Network(
            2,
            (
                create_random_network(4, order=1).paths[0],
                create_random_network(5, order=3).paths[1],
            ),
        ),
        Network(2, (Path(1, 2, d=1.3), Path(2, 1, d=-1.3))),
    ],
    ids=["3x3", "static", "orders 1 and 3", "needs damping"],
)
def test_map_supports_other_network_shapes(network, tmp_path):
    assert not analogbss.map(network, tmp_path).misses
    _, output_sdr, model_error = score_separator(network, tmp_path, "tones", 2, 0.015)
    assert output_sdr >= 35
    assert model_error <= 0.01


def test_circuit_response_matches_network(separator_design):
    design, sweep = separator_design[0], LogSweep(20, 3000)
    response = design.testbenches.create_spice_testbench("transistor").compute_response(sweep)
    assert np.abs(response - design.network.compute_response(sweep.frequencies)).max() < 0.05


def test_narrower_band_reduces_power(separator_design):
    design = separator_design[0]
    narrowband_design = analogbss.map(design.network, band=("100Hz", "3 kHz"))
    assert narrowband_design.measured.power < 0.7 * design.measured.power
    assert not narrowband_design.misses
