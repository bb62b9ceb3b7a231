"""Every audio container that libsndfile reads: complete, truncated, and written to a pipe."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from analogbss import InputError
from analogbss.signals.files import read_chunks, read_signal
from tests.helpers import DATA_DIRECTORY, invoke_cli

SAMPLE_RATE = 8000
TONE = 0.5 * np.sin(2 * np.pi * 440 / SAMPLE_RATE * np.arange(20_000))
# The suffix of each format whose header declares a length or whose stream marks its end.
SIZED_FORMATS = {
    **{name: name.lower() for name in ("WAV", "RF64", "W64", "AIFF", "AU", "CAF", "FLAC", "OGG")},
    **{name: name.lower() for name in ("MP3", "VOC", "SVX", "AVR", "WVE", "SDS", "HTK")},
    **{"WAVEX": "wav", "NIST": "sph", "MAT4": "mat", "MAT5": "mat", "MPC2K": "mpc"},
}
FORMATS = SIZED_FORMATS | {"IRCAM": "sf", "PAF": "paf", "PVF": "pvf"}


def write_tone(directory, format_name, **options):
    path = directory / f"tone.{FORMATS[format_name]}"
    soundfile.write(path, TONE, SAMPLE_RATE, format=format_name, **options)
    return path


def join_chunks(chunks):
    return np.concatenate([chunk.values[bool(index) :] for index, chunk in enumerate(chunks)])


@pytest.mark.parametrize("format_name", FORMATS)
def test_read_signal_decodes_format(format_name, tmp_path):
    signal = read_signal(path := write_tone(tmp_path, format_name), 2.0)
    tolerance = 0.05 if format_name in ("OGG", "MP3", "WVE") else 1e-4  # Those are lossy.
    assert signal.band_limited and signal.period == 1 / SAMPLE_RATE
    assert np.std(signal.values[:, 0] - 2 * TONE) < tolerance
    np.testing.assert_allclose(join_chunks(read_chunks(path, 2.0, 777)), signal.values, atol=1e-6)


@pytest.mark.parametrize("fraction", [0.6, 0.99])
@pytest.mark.parametrize("format_name", SIZED_FORMATS)
def test_read_signal_rejects_truncated_file(format_name, fraction, tmp_path):
    data = (path := write_tone(tmp_path, format_name)).read_bytes()
    path.write_bytes(data[: int(fraction * len(data))])
    # An HTK file has no signature, and is recognized by its length alone.
    with pytest.raises(InputError, match="cannot be read" if format_name == "HTK" else "truncated"):
        read_signal(path, 1.0)


@pytest.mark.parametrize(("format_name", "endian"), [("WAV", "BIG"), ("AU", "LITTLE")])
def test_read_signal_checks_length_in_either_byte_order(format_name, endian, tmp_path):
    path = write_tone(tmp_path, format_name, endian=endian)
    assert len(read_signal(path, 1.0)) == len(TONE)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        read_signal(path, 1.0)


@pytest.fixture(scope="module")
def piped_flac(tmp_path_factory):
    """A FLAC file whose STREAMINFO has no sample count or checksum, as when written to a pipe."""
    path = write_tone(tmp_path_factory.mktemp("piped"), "FLAC")
    data = bytearray(path.read_bytes())
    data[22:42] = bytes(20)
    path.write_bytes(data)
    return path


@given(st.integers(200, 30_000))
def test_read_chunks_streams_flac_of_unknown_length(piped_flac, chunk_size):
    chunks = list(read_chunks(piped_flac, 1.0, chunk_size))
    np.testing.assert_allclose(join_chunks(chunks)[:, 0], TONE, atol=1e-4)
    assert chunks[-1].time[-1] == pytest.approx((len(TONE) - 1) / SAMPLE_RATE)


def test_read_signal_limits_flac_of_unknown_length(piped_flac, tmp_path, monkeypatch):
    (truncated := tmp_path / "a.flac").write_bytes(piped_flac.read_bytes()[:-300])
    with pytest.raises(InputError, match="truncated"):
        read_signal(truncated, 1.0)
    monkeypatch.setattr("analogbss.signals.audio.MAX_VALUES", 10_000)
    with pytest.raises(InputError, match="limit of 10,000"):
        read_signal(piped_flac, 1.0)


def test_read_signal_decodes_all_of_mp3_without_length_header(tmp_path):
    # The noise makes the first frames the largest, so a length extrapolated from them is too short.
    values = np.r_[np.random.default_rng(0).uniform(-0.5, 0.5, 4000), 0.01 * TONE]
    soundfile.write(path := tmp_path / "a.mp3", values, SAMPLE_RATE, bitrate_mode="VARIABLE")
    data = path.read_bytes()
    path.write_bytes(data[data.index(data[:2], data.index(b"Xing") + 150) :])
    assert len(values) <= len(read_signal(path, 1.0)) <= len(values) + 4 * 576


def test_read_signal_rejects_headerless_file(tmp_path):
    (path := tmp_path / "a.au").write_text("This is not audio. " * 100)
    with pytest.raises(InputError, match="cannot be read as audio"):
        read_signal(path, 1.0)


def test_commands_read_aiff_and_write_only_wav_or_flac(tmp_path):
    sources = np.random.default_rng(0).uniform(-0.4, 0.4, (4000, 2))
    soundfile.write(path := tmp_path / "in.aiff", sources @ [[1, 0.4], [0.3, 1]], SAMPLE_RATE)
    invoke_cli("learn", path, "--order", 0, "-o", tmp_path)
    np.testing.assert_allclose(soundfile.read(tmp_path / "separated.wav")[0], sources, atol=0.01)
    design = DATA_DIRECTORY / "format-1"
    result = invoke_cli("simulate", design, "-i", path, "-o", tmp_path / "out.aiff", status=2)
    assert "must end in" in result.stderr
