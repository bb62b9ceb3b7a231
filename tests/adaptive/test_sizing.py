"""Sized adaptive separators: their files, and what they learn from known mixing systems."""

import json
from itertools import permutations

import numpy as np
import pytest

import analogbss
from analogbss import InputError, Network, Path, Signal
from analogbss.network.mixing import create_random_network, randomize_weights
from analogbss.separator.weights import get_ladder_weights
from tests.helpers import invoke_cli, read_directory
from tests.reference import adaptive_runs, testbench
from tests.reference.adaptive_runs import (
    SAMPLE_RATE,
    decimate_to_signal,
    generate_tone_mixtures,
    measure_final_sdr,
    repeat_samples,
    size_without_transient,
)


def test_design_has_only_transistors_capacitors_and_sources(adaptive_design, adaptive_directory):
    design = adaptive_design
    netlist = (adaptive_directory / "circuit.cir").read_text().partition("* End of models")[2]
    assert {line[0] for line in netlist.splitlines() if line[:1].isalpha()} == set("MXCVI")
    assert ".subckt separator e1 e2 y1 y2 vdd vref" in netlist
    assert not design.misses


def test_design_files_round_trip_with_zero_weights(adaptive_design, adaptive_directory):
    design, directory = adaptive_design, adaptive_directory
    stored = json.loads((directory / "design.json").read_text())
    assert {stored["weight_voltages"][name] for name in design.weights.names} == {design.vref}
    files = design.serialize_files()
    assert files == {name: (directory / name).read_text() for name in files}
    page = (directory / "report.html").read_text()
    assert "Separation against time" in page
    assert page.count("<img") == 3


@pytest.mark.parametrize("index", range(4))
def test_separator_learns_unseen_mixing_system(adaptive_design, mixing_system, index):
    seed = 50 + index
    unseen_system = randomize_weights(mixing_system, seed, (300, 3000))
    sources, inputs = generate_tone_mixtures(
        unseen_system, adaptive_design, 1, seed, scale_to_sources=index == 3
    )
    result = analogbss.adapt(adaptive_design, decimate_to_signal(inputs))
    assert testbench.compute_sdr(inputs, sources).min() < 15
    assert measure_final_sdr(result, sources).min() > 30
    frequencies = np.geomspace(900, 1500, 5)
    learned = result.network.compute_mixing_matrix(frequencies)
    assert np.abs(learned - unseen_system.compute_mixing_matrix(frequencies)).max() < 0.05


@pytest.mark.parametrize(
    ("impairment", "min_sdr"), [("leading silence", 30), ("offsets", 30), ("half amplitude", 20)]
)
def test_separator_learns_from_impaired_input(adaptive_design, tone_mixtures, impairment, min_sdr):
    sources, inputs = tone_mixtures
    inputs = {
        "leading silence": inputs * (np.arange(len(inputs)) > testbench.SAMPLE_RATE // 10)[:, None],
        "offsets": inputs + np.array([0.005, -0.003]),
        "half amplitude": inputs / 2,
    }[impairment]
    result = analogbss.adapt(adaptive_design, decimate_to_signal(inputs))
    assert measure_final_sdr(result, sources).min() > min_sdr


def test_saturating_rule_separates_speech(process, speech, mixing_system):
    design = size_without_transient(process, mixing_system.with_zero_weights(), sources="speech")
    sources, inputs = adaptive_runs.generate_speech_mixtures(mixing_system, design, 5, 0)
    result = analogbss.adapt(design, Signal.sampled(inputs, SAMPLE_RATE))
    assert adaptive_runs.compute_speech_sir(mixing_system, design.network, sources) < 12
    assert adaptive_runs.compute_speech_sir(mixing_system, result.network, sources) > 25
    rows = adaptive_runs.find_double_talk_rows(sources, SAMPLE_RATE // 100)
    outputs = analogbss.adapt(
        design, Signal.sampled(inputs[rows], SAMPLE_RATE), level="transistor", start=result.state
    ).outputs
    sdrs = testbench.compute_sdr(repeat_samples(outputs.values), repeat_samples(sources[rows]))
    assert sdrs.min() > 20


@pytest.mark.parametrize(
    "network",
    [
        create_random_network(2, order=0),
        create_random_network(3, channel_count=3, order=0),
        Network(2, create_random_network(4).paths[:1]),
    ],
    ids=["static", "three channels", "one path"],
)
def test_sizing_supports_other_network_shapes(process, network):
    design = size_without_transient(process, network.with_zero_weights())
    sources, inputs = generate_tone_mixtures(network, design, 1, 1)
    result = analogbss.adapt(design, decimate_to_signal(inputs))
    assert measure_final_sdr(result, sources).min() > 28


def test_weights_start_at_network_values(process, mixing_system, tone_mixtures):
    design = size_without_transient(process, mixing_system, schedule="constant")
    sources, inputs = (values[: testbench.SAMPLE_RATE // 20] for values in tone_mixtures)
    result = analogbss.adapt(design, decimate_to_signal(inputs))
    np.testing.assert_allclose(
        result.weights.values[0], get_ladder_weights(mixing_system), atol=1e-3
    )
    assert measure_final_sdr(result, sources).min() > 28


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--law sinh", "law is not an option of map without --adaptive"),
        ("--adaptive --law square", "choose from cubic, sinh, saturating"),
        ("--adaptive --law cubic --sources speech", "cannot separate speech"),
        ("--adaptive --settling 1ms", "settling must be from 0.1 to 100 s"),
        ("--adaptive --settling 1V", "is in s"),
        ("--adaptive --hold 1ms", "hold must be from"),
        ("--adaptive --band 20 20k", "1.2 to 100 times"),
        ("--adaptive --update often", "choose from simultaneous"),
    ],
)
def test_map_rejects_invalid_learning_options(adaptive_directory, tmp_path, options, message):
    network_file = adaptive_directory / "poles.toml"
    result = invoke_cli("map", network_file, "-o", tmp_path, *options.split(), status=2)
    assert message in result.output
    assert not read_directory(tmp_path)


def test_map_rejects_network_with_too_many_cells():
    paths = (Path(to, source, (1e7, 4e3), (0, 0)) for to, source in permutations(range(1, 9), 2))
    with pytest.raises(InputError, match="the limit is 1000"):
        analogbss.map(Network(8, tuple(paths)), adaptive=True)
