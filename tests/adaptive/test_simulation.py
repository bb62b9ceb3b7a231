"""Simulation of an adaptive separator at each level, and continuation from a state."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import analogbss
from analogbss import InputError, Signal
from analogbss.circuit.schedule import CircuitState, StorageNode
from analogbss.separator.weights import get_ladder_weights
from tests.helpers import ROOT, invoke_cli
from tests.reference import testbench
from tests.reference.adaptive_runs import (
    DECIMATION,
    SAMPLE_RATE,
    decimate_to_signal,
    repeat_samples,
    run_reference_transient,
)

SILENCE = Signal.sampled(np.zeros((50, 2)), SAMPLE_RATE)


def test_initial_learning_matches_reference_testbench(
    adaptive_design, adaptive_directory, tone_mixtures
):
    inputs = tone_mixtures[1][: testbench.SAMPLE_RATE // 40]
    model_weights = analogbss.adapt(adaptive_design, decimate_to_signal(inputs)).weights
    _, weights = run_reference_transient(
        adaptive_directory, adaptive_design, inputs, model_weights.time
    )
    assert np.abs(weights[0]).max() < 1e-3
    assert np.abs(weights[-1]).max() > 0.15
    assert np.abs(weights - model_weights.values).max() < 0.02


def test_transistor_level_continues_behavioural_run(adaptive_directory, tone_mixtures, tmp_path):
    sources, inputs = tone_mixtures
    soundfile.write(tmp_path / "in.wav", inputs[::DECIMATION] / 0.025, SAMPLE_RATE, "FLOAT")

    def run_adapt(*options):
        """Return the final weights, and the last 20 ms of the outputs."""
        arguments = (adaptive_directory, "-i", tmp_path / "in.wav", "-o", tmp_path, "--json")
        summary = json.loads(invoke_cli("adapt", *arguments, *options).stdout)
        return summary["weights"], soundfile.read(tmp_path / "outputs.wav")[0][-SAMPLE_RATE // 50 :]

    model_weights, model_outputs = run_adapt()
    weights, outputs = run_adapt("--level", "transistor", "--handover", "980 ms")
    assert 1e-4 < testbench.compute_model_error(model_outputs, outputs).max() < 0.02
    final_sources = sources[-testbench.SAMPLE_RATE // 50 :]
    assert testbench.compute_sdr(repeat_samples(outputs), final_sources).min() > 30
    assert weights == pytest.approx(model_weights, abs=0.005)
    weight_table = np.loadtxt(tmp_path / "weights.csv", delimiter=",", skiprows=1)
    learned_weights = get_ladder_weights(analogbss.read_network(tmp_path / "learned.toml"))
    np.testing.assert_allclose(weight_table[-1, 1:], learned_weights, atol=1e-5)


def test_resumed_run_matches_single_run(adaptive_design, tone_mixtures):
    inputs = decimate_to_signal(tone_mixtures[1])
    first_run = analogbss.adapt(adaptive_design, inputs.slice_samples(slice(0, 15_001)))
    resumed_run = analogbss.adapt(
        adaptive_design, inputs.slice_samples(slice(15_000, SAMPLE_RATE)), start=first_run.state
    )
    expected = analogbss.adapt(adaptive_design, inputs)
    assert resumed_run.state.time == pytest.approx(expected.state.time)
    np.testing.assert_allclose(
        resumed_run.weights.values[-1], expected.weights.values[-1], atol=0.005
    )


def test_weights_are_independent_of_sample_rate(adaptive_design, tone_mixtures):
    values = tone_mixtures[1][: testbench.SAMPLE_RATE // 4 : 32]
    coarse = Signal.sampled(values, testbench.SAMPLE_RATE / 32)
    fine = coarse.resample_at(np.linspace(0, coarse.duration, 16 * len(coarse) - 15))
    final_weights = [
        analogbss.adapt(adaptive_design, inputs).weights.values[-1] for inputs in (coarse, fine)
    ]
    np.testing.assert_allclose(*final_weights, atol=0.015)


def test_out_of_range_error_names_weight_node(adaptive_design, tone_mixtures):
    circuit = adaptive_design.circuit
    leaky_node = StorageNode(0.0, "states", leakage_current=1e-8)
    circuit = replace(circuit, storage_nodes=circuit.storage_nodes | {"c1_2_1": leaky_node})
    with pytest.raises(InputError, match=r"node c1_2_1 reaches 2\d\d mV .* at \d"):
        analogbss.adapt(
            replace(adaptive_design, circuit=circuit), decimate_to_signal(tone_mixtures[1])
        )


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (SILENCE, {"handover": 1}, "before the input ends"),
        (SILENCE, {"start": CircuitState(0, {"x": 0})}, "another circuit"),
        (Signal.sampled(np.zeros(9), SAMPLE_RATE), {}, "2 are needed"),
    ],
)
def test_adapt_rejects_invalid_arguments(adaptive_design, inputs, options, message):
    with pytest.raises(InputError, match=message):
        analogbss.adapt(adaptive_design, inputs, **options)


def test_adapt_rejects_fixed_design(separator_design):
    with pytest.raises(InputError, match="does not learn"):
        analogbss.adapt(separator_design[0], SILENCE)


def test_documented_examples_run(adaptive_directory, tone_mixtures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(adaptive_directory, "chip")
    samples = tone_mixtures[1][::DECIMATION] / 0.025
    for name, sample_count in (("mixtures.wav", SAMPLE_RATE), ("short.wav", 200)):
        soundfile.write(name, samples[:sample_count], SAMPLE_RATE, "FLOAT")
    pages = "".join(
        (ROOT / "docs" / name).read_text() for name in ("adaptive.md", "cosimulation.md")
    )
    for command in re.findall(r"(?m)^analogbss ((?:adapt|cosimulate|simulate) .*)", pages):
        invoke_cli(*command.replace("mixtures.wav -o mixed", "short.wav -o mixed").split())
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", pages, re.DOTALL)[1], namespace)
    assert len(list(tmp_path.glob("*/learned.toml"))) == 3
    assert namespace["run"].weights.peak > 0.005
