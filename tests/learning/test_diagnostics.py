"""Recordings that cannot be separated, digital silence, and the SIR against a reference."""

import json
import re

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import analogbss
from analogbss import InputError, Signal
from analogbss.learning import BatchFit
from tests.helpers import invoke_cli
from tests.reference import recordings
from tests.reference.mixing import create_mixing_system
from tests.reference.recordings import SAMPLE_RATE

STATIC_MIXING = np.array([[0.6, 0.4], [0.3, 0.7]])
# The feedback gains that invert STATIC_MIXING: each cross gain over its source's direct gain.
STATIC_GAINS = [0.3 / 0.7, 0.4 / 0.6]
UNDERDETERMINED_MIXING = np.array([[1, 0.5], [0.6, 1], [0.5, -0.5]])


def create_modulated_sources(sample_count, source_count, pole=0.8, sample_rate=SAMPLE_RATE, seed=1):
    time = np.arange(sample_count) / sample_rate
    envelopes = np.sin(np.outer(time, [9, 14, 5]) + np.arange(3))[:, :source_count] ** 2
    noise = np.random.default_rng(seed).laplace(size=(sample_count, source_count))
    return 0.01 * signal.lfilter([1], [1, -pole], noise, axis=0) * envelopes


def create_sources(kind, source_count, request, sample_count=40_000):
    if kind == "modulated":
        return create_modulated_sources(sample_count, source_count)
    kind = request.getfixturevalue(kind) if kind == "speech" else kind
    return recordings.generate_sources(kind, source_count, sample_count, 2)


def create_echoes(sources, delay, gain):
    """Return the delayed crosstalk from the other source into each channel."""
    return gain * np.pad(sources[:, ::-1], ((delay, 0), (0, 0)))[: len(sources)]


def create_rank_deficient_mixtures(channel_count, seed):
    """Return mixtures against their average reference, with a peak of 0.9."""
    rng = np.random.default_rng(seed)
    mixtures = rng.laplace(size=(5000, channel_count)) @ rng.normal(size=(channel_count,) * 2)
    mixtures -= mixtures.mean(axis=1, keepdims=True)
    return 0.9 * mixtures / np.abs(mixtures).max()


def test_learn_rejects_rounded_average_reference(tmp_path):
    table = np.c_[np.arange(5000) / 1000, create_rank_deficient_mixtures(4, 0)]
    np.savetxt(path := tmp_path / "eeg.csv", table, fmt="%.3f", delimiter=",")
    result = invoke_cli("learn", path, "--order", 0, "-o", tmp_path / "out", status=2)
    assert "rank-deficient, with rank 3" in result.stderr


@settings(max_examples=25)
@given(st.integers(3, 8), st.integers(0, 1000), st.integers(8, 16), st.booleans())
def test_fit_rejects_rank_deficiency_under_quantization(channel_count, seed, bit_count, dithered):
    codes = create_rank_deficient_mixtures(channel_count, seed) * 2 ** (bit_count - 1)
    codes += dithered * np.random.default_rng(seed).triangular(-1, 0, 1, codes.shape)
    with pytest.raises(InputError, match="rank-deficient"):
        BatchFit(order=0).fit(2.5 + 0.0049 * codes.round())


@pytest.mark.parametrize("subtype", ["PCM_U8", "ULAW"])
def test_learn_distinguishes_rank_in_coarse_audio(subtype, tmp_path):
    sources = 0.2 * recordings.generate_sources("uniform", 2, 8000, 0)
    soundfile.write(path := tmp_path / "in.wav", sources @ STATIC_MIXING, SAMPLE_RATE, subtype)
    assert not analogbss.learn(path, order=0).misses
    soundfile.write(path, sources[:, :1] * [1, 0.63], SAMPLE_RATE, subtype)
    with pytest.raises(InputError, match="rank-deficient"):
        analogbss.learn(path, order=0)


def test_fit_reports_output_without_source():
    sources = recordings.generate_sources("uniform", 2, 20_000, 0) * [1, 0]
    noise = 0.01 * np.random.default_rng(0).standard_normal(sources.shape)
    mixtures = recordings.apply_response(create_mixing_system(0)[1], sources) + noise
    (warning,) = BatchFit(sample_rate=SAMPLE_RATE).fit(mixtures).misses_
    assert "fewer sources than channels" in warning


@pytest.mark.parametrize(
    ("kind", "delay", "expected"),
    [("modulated", 2400, "150 ms"), ("uniform", 800, "50 ms"), ("speech", 12_000, "750 ms")],
)
def test_fit_reports_echo_delay(kind, delay, expected, request):
    sources = create_sources(kind, 2, request)
    (warning,) = (
        BatchFit(sample_rate=SAMPLE_RATE).fit(sources + create_echoes(sources, delay, 0.4)).misses_
    )
    assert f"echo with a delay of {expected}" in warning


def test_learn_reports_echo_and_true_sir(tmp_path):
    sources = create_modulated_sources(48_000, 2)
    echoes = 0.5 * np.c_[np.roll(sources[:, 1], 2400), np.roll(sources[:, 0], 1900)]
    soundfile.write(tmp_path / "sources.wav", sources, SAMPLE_RATE, "FLOAT")
    soundfile.write(tmp_path / "mix.wav", sources + echoes, SAMPLE_RATE)
    options = ("--reference", tmp_path / "sources.wav", "-o", tmp_path / "out", "--json")
    result = json.loads(invoke_cli("learn", tmp_path / "mix.wav", *options, status=1).stdout)
    expected = 10 * np.log10(sources.var(axis=0) / echoes.var(axis=0))
    np.testing.assert_allclose(result["sir"]["before"], expected, atol=0.1)
    np.testing.assert_allclose(result["sir"]["after"], expected, atol=0.3)
    assert "output 2 is not separated" in result["misses"][-1]


@pytest.mark.parametrize(
    ("sample_count", "delay", "gain", "tail_length"),
    [
        (20_000, 150, 0.5, 1),
        (20_000, 7000, 0.5, 1),
        (20_000, 3000, 1e-3, 1),
        (20_000, 0, 1e-3, 1),
        (30_000, 300, 0.5, 2000),
    ],
)
def test_reference_sir_matches_component_powers(sample_count, delay, gain, tail_length):
    sources = recordings.generate_sources("bursty", 2, sample_count, 0)
    tail = np.random.default_rng(0).normal(size=tail_length) * np.geomspace(1, 0.02, tail_length)
    echoes = create_echoes(sources, delay, gain) / np.linalg.norm(tail)
    echoes = signal.fftconvolve(echoes, tail[:, None], axes=0)[:sample_count]
    mixtures, reference = (
        Signal.sampled(sources + echoes, SAMPLE_RATE),
        Signal.sampled(sources, SAMPLE_RATE),
    )
    result = analogbss.learn(mixtures, order=0, reference=reference)
    expected = 10 * np.log10(sources.var(axis=0) / echoes.var(axis=0))
    np.testing.assert_allclose(result.sir["before"], expected, atol=0.3)


def test_reference_sir_of_long_record_is_fitted_in_a_window(monkeypatch):
    monkeypatch.setattr("analogbss.signals.decomposition.MAX_FIT_VALUES", 2**15)
    sources = (
        recordings.generate_sources("uniform", 2, 60_000, 0) * np.linspace(1, 1.1, 60_000)[:, None]
    )
    sources, echoes = sources[3000:], create_echoes(sources, 3000, 0.3)[3000:]
    mixtures, reference = (
        Signal.sampled(sources + echoes, SAMPLE_RATE),
        Signal.sampled(sources, SAMPLE_RATE),
    )
    expected = 10 * np.log10(sources.var(axis=0) / echoes.var(axis=0))
    result = analogbss.learn(mixtures, order=0, reference=reference)
    np.testing.assert_allclose(result.sir["before"], expected, atol=0.3)


def test_learn_reports_output_that_reference_does_not_explain():
    sources = recordings.generate_sources("uniform", 3, 20_000, 0)
    mixtures = Signal.sampled(sources[:, :2] + sources[:, 2:] * [2, 0], SAMPLE_RATE)
    result = analogbss.learn(
        mixtures, order=0, reference=Signal.sampled(sources[:, :2], SAMPLE_RATE)
    )
    percentage = re.search(r"output 1 .* accounts for only (\d+)%", result.misses[-1])[1]
    assert int(percentage) == pytest.approx(100 / (1 + 2**2), abs=1)


@pytest.mark.parametrize("order", [0, 2])
@pytest.mark.parametrize("kind", ["modulated", "uniform", "Laplace", "speech"])
def test_fit_reports_more_sources_than_channels(kind, order, request):
    mixtures = create_sources(kind, 3, request, 48_000) @ UNDERDETERMINED_MIXING
    (warning,) = BatchFit(sample_rate=SAMPLE_RATE, order=order).fit(mixtures).misses_
    assert "still depend" in warning


def test_learn_reports_more_sources_for_other_methods():
    mixtures = recordings.generate_sources("uniform", 3, 48_000, 0) @ UNDERDETERMINED_MIXING
    (warning,) = analogbss.learn(Signal.sampled(mixtures, SAMPLE_RATE), method="edgeworth").misses
    assert "more sources than channels" in warning


@pytest.mark.parametrize("seed", range(4))
def test_fit_accepts_noisy_telephone_speech(speech, seed):
    sources = signal.resample_poly(recordings.generate_sources(speech, 2, 48_000, seed), 1, 2)
    mixtures = recordings.apply_response(create_mixing_system(seed)[1], sources, 8000)
    mixtures += 0.03 * mixtures.std() * np.random.default_rng(seed).standard_normal(mixtures.shape)
    assert not BatchFit(sample_rate=8000).fit(mixtures).misses_


def test_fit_accepts_sources_with_common_envelope():
    envelope = 0.3 + np.sin(20 * np.arange(40_000) / SAMPLE_RATE)[:, None] ** 2
    sources = envelope * recordings.generate_sources("Laplace", 2, 40_000, 0)
    assert not BatchFit(sample_rate=SAMPLE_RATE, order=0).fit(sources @ STATIC_MIXING).misses_


def test_fit_accepts_periodic_sources_with_common_harmonics():
    phases = 2 * np.pi * np.outer(np.arange(40_000) / SAMPLE_RATE, [290, 160]) + np.array(
        [0.1, 1.1]
    )
    sources = np.c_[signal.sawtooth(phases[:, 0]), np.sin(phases[:, 1])]
    gains, warnings = learn_gains(sources @ [[1, 0.4], [0.5, 1]], "batch")
    np.testing.assert_allclose(gains, [0.5, 0.4], atol=0.02)
    assert not warnings


@pytest.fixture(scope="module")
def control_mixtures():
    """16-bit mixtures whose sources differ by 14 dB and have a large low-frequency content."""
    sources = create_modulated_sources(16_000, 2, pole=0.97, sample_rate=8000) * [0.4, 2]
    return (32768 * sources @ STATIC_MIXING).round() / 32768


def learn_gains(mixtures, method):
    result = analogbss.learn(Signal.sampled(mixtures, 8000), method=method, order=0)
    return [path.d for path in result.network.paths], result.misses


@pytest.mark.parametrize("variant", ["padded", "offset", "dithered", "gaps", "dropouts"])
def test_learn_ignores_digital_silence(control_mixtures, variant):
    padded = np.pad(control_mixtures, ((16_000, 16_000), (0, 0)))
    dither = np.random.default_rng(0).triangular(-1, 0, 1, padded.shape).round() / 32768
    mixtures = {
        "padded": padded,
        "offset": padded + 2.5,
        "dithered": padded + dither,
        "gaps": np.insert(control_mixtures, np.arange(0, 16_000, 400).repeat(200), 0, axis=0),
        "dropouts": control_mixtures * (np.arange(16_000) % 2000 < 1700)[:, None],
    }[variant]
    gains, warnings = learn_gains(mixtures, "batch")
    np.testing.assert_allclose(gains, STATIC_GAINS, atol=0.005)
    assert not warnings


def test_learn_tolerates_padding_with_faint_noise(control_mixtures):
    noise = 1e-5 * np.random.default_rng(0).standard_normal((48_000, 2))
    gains, _ = learn_gains(np.pad(control_mixtures, ((16_000, 16_000), (0, 0))) + noise, "batch")
    np.testing.assert_allclose(gains, STATIC_GAINS, atol=0.01)


@pytest.mark.parametrize("method", ["batch", "online", "easi", "edgeworth"])
@settings(max_examples=4)
@given(st.lists(st.tuples(st.sampled_from([0, 1000, 3500, 6000]), st.integers(300, 20_000))))
def test_learn_is_invariant_to_inserted_silence(method, gaps):
    mixtures = recordings.generate_sources("Laplace", 2, 6000, 0) @ STATIC_MIXING
    indices = np.array([index for index, length in [(0, 5000), *gaps] for _ in range(length)])
    expected = learn_gains(mixtures, method)
    assert learn_gains(np.insert(mixtures, indices, 0, axis=0), method) == expected


def test_fit_reports_extra_stationary_coloured_source():
    innovations = np.random.default_rng(2).laplace(size=(48_000, 3))
    sources = signal.lfilter([1], [1, -0.8], innovations, axis=0)
    mixing = np.array([[1, 0.5, 0.6], [0.4, 1, -0.6]])
    assert "more sources" in BatchFit(order=0).fit(sources @ mixing.T).misses_[0]
    assert not BatchFit(order=0).fit(sources[:, :2] @ mixing[:, :2].T).misses_
