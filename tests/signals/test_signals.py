"""Signal files, generators and metrics."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal as scipy_signal
from scipy.io import wavfile

from analogbss import InputError, Signal
from analogbss.common.atomic_io import write_files
from analogbss.signals.files import create_signal_writer, read_signal
from analogbss.signals.generators import generate_band_noise, generate_fm_tones
from analogbss.signals.metrics import compute_model_error, compute_sdr, compute_sir
from analogbss.signals.text_table import format_table, parse_table

TIME, VALUES = [0, 0.001, 0.002], [[0.0, 0.0015], [0.01, -0.002], [0.02, 0.004]]


@pytest.mark.parametrize(
    "text",
    [
        "time,e1,e2\n0,0,0.0015\n0.001,0.01,-0.002\n0.002,0.02,0.004\n",
        "0,0,0.0015\n0.001,0.01,-0.002\n0.002,0.02,0.004",
        "\ufeffTIME, E1, E2\r\n\r\n0, 0, 1.5E-3\r\n,,\r\n"
        "1e-3, .01, \u22120.002\r\n0.002, 0.02, 0.004,\r\n",
        "Run 4\nRate;1000\n\nZeit;a;b\n0;0;0,0015\n0,001;0,01;-0,002\n0,002;0,02;0,004\n",
        '"time","a","b"\n"0","0","0,0015"\n"0,001","0,01","-0,002"\n"0,002","0,02","0,004"\n',
        "Time (ms)\tCH1 (mV)\tCH2 [uV]\n0\t0\t1500\n1\t10\t-2000\n2\t20\t4000\n",
        "x-axis,1,2\nms,mV,Volt\n0,0,0.0015\n1,10,-0.002\n2,20,0.004\n",
        "time_us,a_mV,b_mV\n0,0,1.5\n1000,10,-2\n2000,20,4\n",
        " time   v(e1)  v(e2)\n 0  0  0.0015\n 0.001  0.01  -0.002\n 0.002  0.02  0.004\n",
        ",e2,time,e1\n0,0.0015,0,0\n1,-0.002,0.001,0.01\n2,0.004,0.002,0.02\n",
        "# time,e1,e2\n0,0,0.0015\n# a comment\n0.001,0.01,-0.002\n0.002,0.02,0.004\n",
    ],
)
def test_read_signal_parses_spreadsheet_variants(text, tmp_path):
    (tmp_path / "IN.CSV").write_bytes(text.encode())
    signal = read_signal(tmp_path / "IN.CSV", 1.0)
    np.testing.assert_allclose(signal.time, TIME)
    np.testing.assert_allclose(signal.values, VALUES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("time,a\n0,1\n", "two or more rows"),
        ("time,a\n0,1\n1,nan\n", "sample 2 is not finite"),
        ("time,a\n0,1\n1,oops\n", "line 3: 'oops'"),
        ("time,a,b\n0,1,2\n1,1\n", "line 3 has 2 columns"),
        ("time,a,b\nn/a,1,2\n1,1,2\n2,1,2\n", "line 2: 'n/a' is not a time"),
        ("time,a\n0,1\n\n#DIV/0!,2\n2,3\n", "line 4: '#DIV/0!'"),
        ("time,a\n1,1\n1,2\n", "time does not increase"),
        ("sample,a\n0,1\n1,2\n", "time in seconds"),
        ("time,a (mA)\n0,1\n1,2\n", "not in V"),
        ("time,a\n0,0,1,5\n0,1,2,5\n", "decimal commas"),
    ],
)
def test_parse_table_reports_malformed_table(text, message):
    with pytest.raises(InputError, match=message):
        parse_table(text)


@given(st.text('0123456789.,;\t \n"-e#()tm', max_size=60))
def test_parse_table_returns_valid_signal_or_raises_input_error(text):
    try:
        signal = parse_table(text)
    except InputError:
        return
    assert np.isfinite(signal.values).all() and (np.diff(signal.time) > 0).all()


@given(st.integers(0, 2**32), st.integers(2, 200), st.integers(1, 4))
def test_table_round_trip_preserves_exact_times(seed, row_count, channel_count):
    rng = np.random.default_rng(seed)
    signal = Signal(
        np.cumsum(rng.uniform(1e-6, 1, row_count)), rng.standard_normal((row_count, channel_count))
    )
    restored = parse_table(format_table(signal, [f"y{k + 1}" for k in range(channel_count)]))
    assert (restored.time == signal.time).all()
    np.testing.assert_allclose(restored.values, signal.values, rtol=1e-8)


@pytest.mark.parametrize(
    ("subtype", "quantization_step"),
    [
        *(("PCM_U8", 2**-7), ("PCM_16", 2**-15), ("PCM_24", 2**-23), ("PCM_32", 2**-31)),
        *(("FLOAT", 1e-7), ("DOUBLE", 1e-15)),
    ],
)
def test_read_signal_scales_audio_by_full_scale(subtype, quantization_step, tmp_path):
    values = np.random.default_rng(0).uniform(-0.9, 0.9, (50, 2))
    soundfile.write(tmp_path / "a.wav", values, 44100, subtype)
    signal = read_signal(tmp_path / "a.wav", 0.025)
    assert signal.period == 1 / 44100
    np.testing.assert_allclose(signal.values, values * 0.025, atol=quantization_step * 0.025)


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_signal_writer_never_clips(tmp_path):
    overrange_signal = Signal.sampled([[0.0], [0.05], [-0.1]], 8000)
    write_files(
        tmp_path,
        {"a.wav": create_signal_writer(tmp_path / "a.wav", overrange_signal, ["y1"], 0.025)},
    )
    sample_rate, values = wavfile.read(tmp_path / "a.wav")
    assert sample_rate == 8000 and values.tolist() == [0, 2, -4]
    with pytest.raises(InputError, match="clip"):
        write_files(
            tmp_path,
            {"a.flac": create_signal_writer(tmp_path / "a.flac", overrange_signal, ["y1"], 0.025)},
        )
    assert not (tmp_path / "a.flac").exists()


@pytest.mark.parametrize("name", ["y.csv", "y.wav", "y.flac"])
def test_signal_writer_overwrites_generated_file(name, tmp_path):
    for gain in (1, 0.5):
        signal = Signal.sampled(gain * np.array(VALUES), 1000)
        write_files(
            tmp_path, {name: create_signal_writer(tmp_path / name, signal, ["y1", "y2"], 0.025)}
        )
    np.testing.assert_allclose(read_signal(tmp_path / name, 0.025).values, signal.values, atol=1e-8)


def test_sdr_counts_leakage_but_not_filtering_or_offset():
    source, interferer = np.random.default_rng(1).standard_normal((2, 20_000))
    filtered = scipy_signal.lfilter([0, 0.6, 0.8], 1, source)
    output = Signal.sampled(filtered + 5 + 0.01 * interferer, 1)
    assert compute_sdr(output, Signal.sampled(source, 1)) == pytest.approx(40, abs=0.15)


def test_sir_is_source_power_over_interference():
    gains = np.array([[[1, 0.1j], [0.02, -2]]], complex)
    np.testing.assert_allclose(compute_sir(gains), [20, 40])


def test_model_error_includes_offset():
    reference = Signal.sampled([1.0, -1.0, 1.0, -1.0], 1)
    model = reference.with_values(reference.values + 0.01)
    assert compute_model_error(model, reference) == pytest.approx(0.01)


@pytest.mark.parametrize("generate_sources", [generate_fm_tones, generate_band_noise])
def test_generated_sources_are_in_band_and_uncorrelated(generate_sources):
    signal = generate_sources(2, (300, 3000), 2.0, 48_000, seed=3)
    frequencies, power = scipy_signal.welch(signal.values, 48_000, nperseg=2048, axis=0)
    assert (
        power[(frequencies > 150) & (frequencies < 3500)].sum(axis=0) > 0.99 * power.sum(axis=0)
    ).all()
    assert abs(np.corrcoef(signal.values.T)[0, 1]) < 0.06 and signal.peak == 1


def test_sampled_takes_band_limited_as_third_argument():
    assert Signal.sampled(np.zeros((4, 1)), 8000, True).band_limited
    assert not Signal.sampled(np.zeros((4, 1)), 8000).band_limited
