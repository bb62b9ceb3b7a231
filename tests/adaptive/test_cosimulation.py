"""Co-simulation of ngspice with a learning rule in Python."""

import json
import os
import re
import signal
import subprocess

import numpy as np
import pytest
import soundfile

import analogbss
from analogbss import InputError, LawError, Signal, SimulatorError, learning
from analogbss.network.mixing import create_random_network, mix_sources
from analogbss.separator.weights import get_ladder_weights
from analogbss.signals.generators import generate_fm_tones
from tests.helpers import DATA_DIRECTORY, invoke_cli, substitute_netlist
from tests.reference.cosimulation_runs import compare_with_reference_deck

MIXING_SYSTEM, STATIC_MIXING_SYSTEM = create_random_network(21), create_random_network(22, order=0)
SOURCES = generate_fm_tones(2, (300, 3000), 0.08, 48e3).with_gain(0.012)
SHORT_INPUT = SOURCES.slice_samples(slice(0, 200))


@pytest.fixture(scope="module")
def zero_weight_directory(private_cache, tmp_path_factory):
    """The directory of a fixed design with the poles of `MIXING_SYSTEM` and zero weights."""
    directory = tmp_path_factory.mktemp("zero_weights")
    analogbss.map(MIXING_SYSTEM.with_zero_weights(), directory)
    return directory


@pytest.fixture(scope="module")
def static_design(private_cache):
    return analogbss.map(STATIC_MIXING_SYSTEM.with_zero_weights())


@pytest.fixture
def child_processes(monkeypatch):
    """A list of the processes that are started during the test."""
    processes, original_popen = [], subprocess.Popen

    def record_process(*arguments, **options):
        processes.append(original_popen(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", record_process)
    return processes


def hold_weights(sample):
    return np.zeros(6)


def test_python_rule_matches_same_rule_in_ngspice(zero_weight_directory):
    comparison = compare_with_reference_deck(zero_weight_directory, MIXING_SYSTEM, 0.02, [1e-5])
    assert comparison.max_weight > 0.03
    assert comparison.output_error < 0.01
    assert comparison.weight_error < 0.01


@pytest.mark.parametrize(
    ("method", "settings"),
    [("online", {"rate": 80, "halving": 0.006}), ("feedback", {"rate": 25, "f": "cubic"})],
)
def test_cosimulated_method_matches_standalone_estimator(
    zero_weight_directory, tmp_path, method, settings
):
    mixtures = mix_sources(MIXING_SYSTEM, SOURCES)
    soundfile.write(tmp_path / "in.wav", mixtures.values / 0.025, 48_000, "FLOAT")
    options = [
        "-i",
        tmp_path / "in.wav",
        "-o",
        tmp_path,
        "--method",
        method,
        "--level",
        "macromodel",
    ]
    for name, value in settings.items():
        options += ["--set", f"{name}={value}"]
    summary = json.loads(invoke_cli("cosimulate", zero_weight_directory, *options, "--json").stdout)
    estimator = learning.create_estimator(
        method, start=MIXING_SYSTEM.with_zero_weights(), **settings
    )
    expected = get_ladder_weights(estimator.partial_fit(mixtures).network_)
    assert np.abs(expected).max() > 0.1
    np.testing.assert_allclose(list(summary["weights"].values()), expected, atol=0.04)


@pytest.mark.parametrize("method", ["herault-jutten", "natural-gradient", "easi"])
def test_static_method_converges_to_mixing_weights(static_design, method):
    mixtures = mix_sources(STATIC_MIXING_SYSTEM, SOURCES)
    result = analogbss.cosimulate(static_design, mixtures, law=method, level="macromodel", rate=80)
    expected = [path.d for path in STATIC_MIXING_SYSTEM.paths]
    np.testing.assert_allclose(result.weights.values[-1], expected, atol=0.1)


def test_cosimulate_accepts_adaptive_design():
    design = analogbss.load_design(DATA_DIRECTORY / "format-1-adaptive")
    rates = np.linspace(-50, 50, 6)
    result = analogbss.cosimulate(design, SHORT_INPUT, law=lambda sample: rates)
    np.testing.assert_allclose(
        result.weights.values, np.outer(result.weights.time, rates), atol=1e-6
    )
    macromodel_result = analogbss.cosimulate(
        design, SHORT_INPUT, law=lambda sample: rates, level="macromodel"
    )
    assert np.abs(result.outputs.values - macromodel_result.outputs.values).max() < 2e-4
    assert np.abs(result.outputs.values - SHORT_INPUT.values).max() > 1e-3


def test_rule_is_not_called_for_rejected_steps(zero_weight_directory):
    times = []

    def record_time(sample):
        times.append(sample.time)
        return np.full(6, 20.0)

    # These edges overdrive the cells, so that Newton's method fails at the default time step.
    square_wave = Signal.sampled(np.sign(SHORT_INPUT.values[:100]), 48e3)
    result = analogbss.cosimulate(zero_weight_directory, square_wave, law=record_time)
    assert result.rejected > 5
    assert times[0] == 0
    assert (np.diff(times) > 0).all()
    weight_changes = np.ptp(result.weights.values, axis=0)
    np.testing.assert_allclose(weight_changes, 20 * square_wave.duration, rtol=1e-6)


def test_exception_in_rule_ends_run_and_child_process(zero_weight_directory, child_processes):
    def divide_by_zero(sample):
        return np.zeros(6) + 1 // (sample.time < 1e-3)

    with pytest.raises(LawError, match=r"at 1(\.\d+)? ms with ZeroDivisionError") as caught:
        analogbss.cosimulate(zero_weight_directory, SHORT_INPUT, law=divide_by_zero)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert all(process.poll() is not None for process in child_processes)


@pytest.mark.parametrize("rates", [None, [1, 2], np.full(6, np.nan)])
def test_rule_must_return_finite_rate_for_each_weight(zero_weight_directory, rates):
    with pytest.raises(LawError, match="6 finite rates"):
        analogbss.cosimulate(
            zero_weight_directory, SHORT_INPUT, law=lambda sample: rates, level="macromodel"
        )


def test_ngspice_crash_raises_simulator_error(zero_weight_directory, child_processes, tmp_path):
    def crash_ngspice(sample):
        if sample.time > 1e-3:
            os.kill(child_processes[-1].pid, signal.SIGSEGV)
        return np.zeros(6)

    with pytest.raises(SimulatorError, match=r"ngspice crashed at 1(\.\d+)? ms .* signal 11"):
        analogbss.cosimulate(
            zero_weight_directory, SHORT_INPUT, tmp_path / "out", law=crash_ngspice
        )
    assert not (tmp_path / "out").exists()
    result = analogbss.cosimulate(zero_weight_directory, SHORT_INPUT, law=hold_weights)
    assert len(result.outputs) == 200


def test_invalid_netlist_raises_simulator_error(design_directory):
    design = analogbss.load_design(design_directory)
    netlist = re.sub(r"\.subckt \S*nload\S*", ".subckt renamed", design.netlist)
    with pytest.raises(SimulatorError, match=r"ngspice (failed|crashed)"):
        analogbss.cosimulate(substitute_netlist(design, netlist), SHORT_INPUT, law=hold_weights)


def test_missing_shared_library_raises_simulator_error(design_directory, monkeypatch):
    monkeypatch.setenv("NGSPICE_LIBRARY_PATH", str(design_directory / "none.so"))
    with pytest.raises(SimulatorError, match=r"none\.so"):
        analogbss.cosimulate(design_directory, SHORT_INPUT, law=hold_weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"law": "batch"}, "whole recording"),
        ({"law": "feedforward"}, "feedback circuit cannot realize"),
        ({"law": "easi"}, "feedback circuit cannot realize"),
        ({"law": "herault-jutten"}, "static"),
        ({"law": abs, "rate": 3}, "rate is a setting"),
        ({"level": "behavioural"}, "no deck"),
    ],
)
def test_cosimulate_rejects_unsupported_options(zero_weight_directory, options, message):
    with pytest.raises(InputError, match=message):
        analogbss.cosimulate(zero_weight_directory, SHORT_INPUT, **options)
