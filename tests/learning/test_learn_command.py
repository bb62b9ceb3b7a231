"""The `learn` command, from input files to an output directory."""

import base64
import io
import json
import re

import numpy as np
import pytest
import soundfile

import analogbss
from analogbss import Signal
from analogbss.common.ownership import MANIFEST_FILE
from analogbss.signals.decomposition import estimate_source_powers
from analogbss.signals.metrics import compute_matched_sir
from tests.helpers import invoke_cli, read_directory
from tests.reference import recordings
from tests.reference.learning_runs import fit_output_sir, write_mixture
from tests.reference.mixing import create_mixing_system
from tests.reference.recordings import SAMPLE_RATE

STATIC_MIXING = [[1, 0.3], [0.5, 1]]


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """The sources of mix.wav, which is written to a temporary working directory."""
    monkeypatch.chdir(tmp_path)
    return write_mixture("mix.wav", "mixed", 3, 12_000)


def learn_response(recording):
    """Return the response at two frequencies of the network that is learned from `recording`."""
    return analogbss.learn(recording).network.compute_response(np.array([100.0, 1000.0]))


def test_learn_writes_files_and_reports_metrics(sources, tmp_path):
    soundfile.write("sources.flac", 0.01 * sources[:, ::-1], SAMPLE_RATE, "PCM_24")
    result = invoke_cli("learn", "mix.wav", "-o", "out", "--reference", "sources.flac", "--json")
    summary = json.loads(result.stdout)
    expected_files = [MANIFEST_FILE, "network.toml", "report.html", "separated.wav"]
    assert sorted(read_directory(tmp_path / "out")) == expected_files
    for stage, file in (("before", "mix.wav"), ("after", "out/separated.wav")):
        expected = fit_output_sir(soundfile.read(file)[0], sources, 256)
        np.testing.assert_allclose(summary["sir"][stage], expected, atol=1.5)
    assert min(summary["sdr"]["after"]) > 30 > 15 > max(summary["sdr"]["before"])
    # The reference does not affect the network.
    assert analogbss.read_network("out/network.toml") == analogbss.learn("mix.wav").network

    page = (tmp_path / "out" / "report.html").read_text()
    assert all(title in page for title in ("Convergence", "Learned paths", "Spectrograms"))
    clips = re.findall(r'<audio controls src="data:audio/wav;base64,([^"]*)"', page)
    last_clip, sample_rate = soundfile.read(io.BytesIO(base64.b64decode(clips[3])))
    assert len(clips) == 4 and sample_rate == SAMPLE_RATE
    assert np.corrcoef(last_clip, sources[:, 1])[0, 1] > 0.999


def test_learn_is_invariant_to_file_format(sources):
    values, expected = soundfile.read("mix.wav")[0], learn_response("mix.wav")
    table = np.column_stack([np.arange(len(values)) / SAMPLE_RATE, values])
    soundfile.write("left.WAV", values[:, 0], SAMPLE_RATE, "PCM_16")
    soundfile.write("right.flac", values[:, 1], SAMPLE_RATE, "PCM_16")
    np.savetxt("mix.csv", table, delimiter=",", header="time,e1,e2", comments="")
    np.savetxt("right.csv", table[:, ::2], delimiter=";")
    np.savetxt("rounded.csv", table, ["%.5f", "%.8f", "%.8f"], ",")
    for files in (["left.WAV", "right.flac"], "mix.csv", ["left.WAV", "right.csv"], "rounded.csv"):
        np.testing.assert_allclose(learn_response(files), expected, atol=2e-3)
    invoke_cli("learn", "rounded.csv", "-o", "out")
    output = np.loadtxt("out/separated.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(output[:, 0], np.loadtxt("rounded.csv", delimiter=",")[:, 0])
    assert fit_output_sir(output[:, 1:], sources).min() > 30


def test_learn_preserves_nonuniform_times_and_input_values(sources):
    indices = np.delete(np.arange(12_000), [500, 501, 7000])
    recording = Signal(5 + indices / SAMPLE_RATE, soundfile.read("mix.wav")[0][indices])
    original_values = recording.values.copy()
    result = analogbss.learn(recording)
    assert sum(len(axis.images) for axis in result.plot().axes) == 4
    assert (result.separated.time == recording.time).all()
    assert (recording.values == original_values).all()
    assert np.corrcoef(result.separated.values[:, 0], sources[indices, 0])[0, 1] > 0.995


def test_set_option_configures_estimator(sources):
    soundfile.write("static.wav", 0.02 * sources @ STATIC_MIXING, SAMPLE_RATE)
    settings = ("rate=20", "halving = 100 ms", "passes=5", "F=tanh", "start=[[1, 0], [0, 1]]")
    arguments = [argument for setting in settings for argument in ("--set", setting)]
    invoke_cli("learn", "static.wav", "-o", "out", "--method", "Natural_Gradient", *arguments)
    options = {"rate": 20, "halving": 0.1, "passes": 5, "f": "tanh"}
    expected = analogbss.learn("static.wav", method="natural-gradient", **options).network
    assert analogbss.read_network("out/network.toml") == expected


def test_learn_removes_stale_network_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mixtures = 0.1 * recordings.generate_sources("uniform", 2, 3000, 0) @ STATIC_MIXING
    soundfile.write("static.wav", mixtures, SAMPLE_RATE)
    arguments = ("learn", "static.wav", "-o", "out")
    invoke_cli(*arguments, "--order", "0")
    invoke_cli(*arguments, "--method", "edgeworth-rbf", "--set", "rbf_steps=5")
    expected_files = [MANIFEST_FILE, "report.html", "separated.wav"]
    assert sorted(read_directory(tmp_path / "out")) == expected_files


def test_learn_exits_with_1_for_gaussian_sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).standard_normal((9000, 2))
    mixtures = 0.1 * recordings.apply_response(create_mixing_system(0)[1], noise)
    soundfile.write("noise.wav", mixtures, SAMPLE_RATE)
    assert "Gaussian" in invoke_cli("learn", "noise.wav", "-o", "out", status=1).stderr


def test_learn_reports_rule_unsuited_to_sources():
    mixtures = recordings.generate_sources("uniform", 2, 20_000, 0) @ STATIC_MIXING
    (warning,) = analogbss.learn(Signal.sampled(mixtures, SAMPLE_RATE), method="infomax").misses
    assert "still depend" in warning


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("out/separated.wav", "is the input"),
        ("mix.wav --reference out/separated.wav", "is the input"),
        ("mix.wav --method online --set start=out/network.toml", "is the input"),
        ("mix.wav slow.wav", "same sample times"),
        ("mix.wav --reference slow.wav", "sample rate of 8000 Hz"),
        ("mix.wav --reference mix.wav --reference mix.wav", "4 channel"),
        ("mix.wav mix.wav", "duplicates"),
        ("missing.wav", "no such file"),
        ("mix.wav --method fastica", "choose from batch"),
        ("mix.wav --set rate", "NAME=VALUE"),
        ("mix.wav --set output=x", "not a setting"),
        ("mix.wav --method easi --set start=[[1,", "not a list"),
        ("mix.wav --method easi --set rate=1Meg", "Lower the setting rate"),
    ],
)
def test_input_error_preserves_output_directory(sources, tmp_path, arguments, message):
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    for name in ("network.toml", "report.html", "separated.wav"):
        (output_directory / name).write_text("# Written by analogbss")
    original_files = read_directory(output_directory)
    soundfile.write("slow.wav", 0.01 * sources, SAMPLE_RATE // 2)
    assert message in invoke_cli("learn", *arguments.split(), "-o", "out", status=2).stderr
    assert read_directory(output_directory) == original_files


def test_learn_rejects_design_directory_as_output(sources, design_directory):
    result = invoke_cli("learn", "mix.wav", "-o", design_directory, status=2)
    assert "holds a design" in result.stderr


def test_estimated_sir_matches_true_gains():
    sources = recordings.generate_sources("bursty", 3, 60_000, 0)
    _, response = create_mixing_system(0, 3)
    outputs = recordings.apply_response(response, sources)[:, [2, 0, 1]]
    powers = estimate_source_powers(
        Signal.sampled(outputs, SAMPLE_RATE), Signal.sampled(sources + 4, SAMPLE_RATE)
    )
    sir, source_indices = compute_matched_sir(powers)
    assert source_indices.tolist() == [2, 0, 1]
    assert sir.mean() == pytest.approx(recordings.compute_mean_sir(response, sources), abs=0.3)


def test_learned_network_separates_speech_at_transistor_level(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = write_mixture("mix.wav", speech, 2)
    invoke_cli("learn", "mix.wav", "-o", "learned")
    invoke_cli("map", "learned/network.toml", "-o", "design")
    # Transistor-level simulation is slow, so it gets the 0.1 s in which the weaker talker peaks.
    start = 1600 * (sources.reshape(-1, 1600, 2) ** 2).sum(axis=1).min(axis=1).argmax()
    soundfile.write("segment.wav", soundfile.read("mix.wav", 1600, start)[0], SAMPLE_RATE, "FLOAT")
    invoke_cli("simulate", "design", "--level", "transistor", "-i", "segment.wav", "-o", "out.wav")
    input_sir, output_sir = (
        fit_output_sir(soundfile.read(file)[0][200:], sources[start + 200 : start + 1600], 16)
        for file in ("segment.wav", "out.wav")
    )
    assert input_sir.min() < 15 and output_sir.min() > 25
