"""Band-limited audio at every level, against theory and against a plain ngspice testbench."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import analogbss
from analogbss import InputError, Signal
from analogbss.signals import resampling
from tests.helpers import DATA_DIRECTORY, invoke_cli
from tests.reference import filter_targets, filter_testbench, speech_chain

HIGHPASS = {"family": "butterworth", "type": "highpass", "order": 2, "freq": [2000]}


def fit_phasors(values, cycles_per_sample):
    """Return the complex amplitude of a sine in each column, over the second half of `values`."""
    angles = 2 * np.pi * cycles_per_sample * np.arange(len(values))
    basis = np.column_stack([np.sin(angles), np.cos(angles), np.ones(len(angles))])
    rows = slice(len(values) // 2, None)
    sine, cosine, _ = np.linalg.lstsq(basis[rows], values[rows])[0]
    return sine + 1j * cosine


def write_tone(path, rate, sample_count, channel_count=1):
    """Write a tone at 0.4 of `rate` and a fifth of full scale, on the first channel."""
    values = np.zeros((sample_count, channel_count))
    values[:, 0] = 0.2 * np.sin(0.8 * np.pi * np.arange(sample_count))
    soundfile.write(path, values, rate, "FLOAT")
    return path


def measure_gain_db(path):
    return 20 * np.log10(abs(fit_phasors(soundfile.read(path, always_2d=True)[0], 0.4)[0]) / 0.2)


@pytest.mark.parametrize(("filter_type", "rate"), [("highpass", 8000), ("lowpass", 48_000)])
def test_tone_near_nyquist_has_testbench_gain_at_every_level(filter_type, rate, tmp_path):
    specification = HIGHPASS | {"type": filter_type, "freq": [0.3 * rate]}
    analogbss.size(None, tmp_path, **specification)
    gain, _ = filter_testbench.measure_tone(
        tmp_path, filter_targets.compute_zpk(specification), 0.4 * rate, 5e-3, 200
    )
    source, output = write_tone(tmp_path / "in.wav", rate, 200), tmp_path / "out.wav"
    for level in ("behavioural", "macromodel", "transistor"):
        invoke_cli("simulate", tmp_path, "-i", source, "-o", output, "--level", level)
        assert measure_gain_db(output) == pytest.approx(20 * np.log10(gain), abs=0.1), level


def test_adapt_and_cosimulate_reconstruct_audio(tmp_path):
    source = write_tone(tmp_path / "in.wav", 8000, 160, 2)
    design = analogbss.load_design(DATA_DIRECTORY / "format-1")
    run = analogbss.cosimulate(
        design, source, law=lambda state: 0 * state.weights, level="macromodel"
    )
    expected = design.network.compute_response(np.array([3200.0]))[0, :, 0]
    gains = fit_phasors(run.outputs.values, 0.4) / (0.2 * design.amplitude)
    assert np.abs(gains) == pytest.approx(np.abs(expected), rel=0.02)

    adaptive = analogbss.load_design(DATA_DIRECTORY / "format-1-adaptive")
    time = np.arange(159 * 64 + 1) / (8000 * 64)
    tones = 0.01 * np.sin(2 * np.pi * np.outer(time, [3200, 2100])) @ [[1, 0.4], [0.5, 1]]
    tones *= np.hanning(len(time))[:, None]
    reference = analogbss.adapt(adaptive, Signal(time, tones))
    soundfile.write(source, tones[::64] / adaptive.amplitude, 8000, "FLOAT")
    for switch_time in (0, 0.003):
        run = analogbss.adapt(adaptive, source, handover=switch_time)
        assert np.abs(run.outputs.values - reference.outputs.values[::64]).max() < 2e-4
        assert run.weights.values[-1] == pytest.approx(reference.weights.values[-1], abs=3e-3)


def test_harmonics_above_nyquist_are_not_aliased():
    design = analogbss.size(**HIGHPASS)
    tone = 0.08 * np.sin(2 * np.pi * 0.31 * np.arange(4000))
    with pytest.warns(analogbss.OverdriveWarning):
        audio_output = analogbss.simulate(design, Signal.sampled(tone, 8000, band_limited=True))
        oversampled_tone = 0.08 * np.sin(2 * np.pi * 0.31 * np.arange(32_000) / 32)
        oversampled_output = analogbss.simulate(design, Signal.sampled(oversampled_tone, 8000 * 32))
    harmonic = abs(fit_phasors(oversampled_output.values, 3 * 0.31 / 32)[0])
    alias = abs(fit_phasors(audio_output.values[:-400], 1 - 3 * 0.31)[0])
    assert harmonic > 3e-5 and alias < harmonic / 100


def test_table_is_piecewise_linear_by_default(tmp_path):
    analogbss.size(None, tmp_path, order=4, freq=3500)
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    time = np.arange(400) / 8000
    np.savetxt(source, np.c_[time, 0.005 * np.sin(2 * np.pi * 3200 * time)], delimiter=",")
    gains = []
    for options in ([], ["--interpolation", "Band limited"]):
        invoke_cli("simulate", tmp_path, "-i", source, "-o", output, *options)
        gains.append(abs(fit_phasors(np.loadtxt(output, delimiter=",", skiprows=1), 0.4)[1]))
    assert gains[1] / 0.005 == pytest.approx((1 + (3200 / 3500) ** 8) ** -0.5, rel=0.01)
    assert gains[0] < 0.7 * gains[1]
    with pytest.raises(InputError, match="evenly spaced"):
        analogbss.simulate(tmp_path, Signal([0, 0.1, 1], [0, 0, 0]), interpolation="band-limited")


def test_speech_at_8_khz_preserves_learned_sir(speech, tmp_path):
    mixed, learned, simulated = speech_chain.run_speech_chain(tmp_path, 31, duration=3)
    assert mixed.max() < 15 and learned.min() > 40
    assert (simulated >= np.minimum(learned - 3, 40)).all()


@given(st.integers(2, 700), st.integers(4, 16), st.lists(st.integers(1, 4000), max_size=4))
def test_resampling_is_independent_of_chunking_and_preserves_ramp(
    sample_count, factor, split_indices
):
    ramp = np.linspace([0.0, 2.0], [1.0, -1.0], sample_count)
    expected = np.linspace(ramp[0], ramp[-1], factor * (sample_count - 1) + 1)
    for design_filter, values, result in [
        (resampling.design_interpolator, ramp, expected),
        (resampling.design_decimator, expected, ramp),
    ]:
        chunks = np.split(values, sorted(split_indices))
        filtered = np.concatenate(list(design_filter(factor).filter_chunks(chunks)))
        np.testing.assert_allclose(filtered, result, atol=1e-3 / (sample_count - 1) + 5e-6)


@given(st.floats(0.01, resampling.PASSBAND_EDGE), st.integers(4, 16))
def test_linear_interpolation_of_upsampled_tone_preserves_amplitude(frequency, factor):
    tone = Signal.sampled(np.sin(2 * np.pi * frequency * np.arange(600)), 1.0)
    upsampled = resampling.upsample_signal(tone, factor).values[: -40 * factor]
    gain = fit_phasors(upsampled, frequency / factor)[0] * np.sinc(frequency / factor) ** 2
    assert gain == pytest.approx(1, abs=1e-3)
