"""Input signals: exports from simulators and instruments, corrupt files, and streaming."""

import json
import subprocess

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import analogbss
from analogbss import InputError, OverdriveWarning, Signal
from analogbss.signals.files import read_signal
from analogbss.signals.generators import generate_fm_tones
from analogbss.signals.rawfile import read_raw
from analogbss.signals.text_table import format_table
from analogbss.simulation.ngspice.runner import find_ngspice
from tests.helpers import DATA_DIRECTORY, invoke_cli

FIXED_DESIGN = DATA_DIRECTORY / "format-1"
EXPORT_DECK = """exports
V1 e1 0 sin(0 0.01 1k)
V2 e2 0 dc 0 ac 1 sin(0 0.02 300)
R1 e1 e2 1k
.control
tran 20u 0.3m
print v(e1) v(e2) > one_page.txt
tran 20u 2m
print v(e1) v(e2) > pages.txt
wrdata bare.data v(e1) v(e2)
set wr_vecnames
wrdata named.txt v(e2) v(e1)
set wr_singlescale
wrdata single.dat v(e1) v(e2)
write binary.raw
set filetype=ascii
write ascii.raw
ac dec 3 1 100
wrdata ac.txt vm(e2)
write ac.raw
quit
.endc
.end
"""


@pytest.fixture(scope="module")
def export_directory(tmp_path_factory):
    """The directory with the files that ngspice writes for EXPORT_DECK."""
    directory = tmp_path_factory.mktemp("exports")
    (directory / "deck.cir").write_text(EXPORT_DECK)
    command = [find_ngspice(), "-b", "-n", "deck.cir"]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return directory


@pytest.mark.parametrize(
    "name",
    [
        "one_page.txt",
        "pages.txt",
        "bare.data",
        "named.txt",
        "single.dat",
        "binary.raw",
        "ascii.raw",
    ],
)
def test_read_signal_parses_ngspice_export(export_directory, name):
    signal = read_signal(export_directory / name, 1.0)
    assert signal.duration == pytest.approx(3e-4 if name == "one_page.txt" else 2e-3)
    expected = [0.01, 0.02] * np.sin(2 * np.pi * np.outer(signal.time, [1000, 300]))
    np.testing.assert_allclose(signal.values, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "message"), [("ac.txt", "must be the time"), ("ac.raw", "0 transient")]
)
def test_read_signal_rejects_frequency_sweep(export_directory, name, message):
    with pytest.raises(InputError, match=message):
        read_signal(export_directory / name, 1.0)


@pytest.mark.parametrize("name", ["binary.raw", "ascii.raw"])
@given(st.data())
def test_raw_parser_handles_truncation_and_corruption(export_directory, name, data):
    content = (export_directory / name).read_bytes()
    offset = data.draw(st.integers(1, len(content) - 3))
    with pytest.raises(InputError):
        read_raw(content[:offset])
    (file := export_directory / f"corrupt-{name}").write_bytes(
        content[: offset % 400] + data.draw(st.binary(max_size=4)) + content[offset % 400 + 2 :]
    )
    try:
        assert np.isfinite(read_signal(file, 1.0).values).all()
    except InputError as error:
        assert file.name in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "time\tV(n001)\tV(a,b)\r\n1.0e-003\t1.0e-002\t-2.0e-003\r\n2.0e-003\t2.0e-002\t4.0e-003\r\n",
        "time\tV(a)-V(vref)\tV(s)\nStep Information: R=1K  (Run: 1/1)\n"
        ".001\t.01\t-.002\n.002\t.02\t.004",
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,mV,-2.1e-2,1e-3,\n22,1e-2,-2,\n23,2e-2,4,\n",
        "X(CH1),CH1,X(CH2),CH2\nSecond,Volt,Second,Volt\n.001,.01,.001,-.002\n.002,.02,.002,.004\n",
        "Model,MSO54\nSample Interval,1e-3\nRecord Length,2\n\n"
        "TIME,CH1,CH2\n.001,.01,-.002\n.002,.02,.004",
        "Time (ms)  CH1 (mV)  CH2 (mV)\n1\t10\t-2\n2\t20\t4\n",
        "Time,CH2 (mV),CH1 (mV)\nms,-,\n1,-2,10\n2,4,20\n",
        "Rate,1000,Hz\nseconds,a,b\n.001,.01,-.002\n.002,.02,.004\n",
        "Time\uff08ms\uff09,a,b\n1,.01,-.002\n2,.02,.004\n",
    ],
    ids=[
        "LTspice",
        "LTspice, one step",
        "row numbers",
        "paired",
        "preamble",
        "spaces",
        "some units",
        "title",
        "full-width parentheses",
    ],
)
def test_read_signal_parses_instrument_table(text, tmp_path):
    (tmp_path / "in.txt").write_bytes(text.encode())
    signal = read_signal(tmp_path / "in.txt", 1.0)
    np.testing.assert_allclose(signal.time, [0.001, 0.002])
    np.testing.assert_allclose(signal.values, [[0.01, -0.002], [0.02, 0.004]])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.txt",
            b"time\tV(a)\nStep Information: 1\n0\t1\n1\t2\nStep Information: 2\n0\t1\n",
            "one step",
        ),
        ("a.txt", b"time\tV(a)\tI(R1)\n0\t1\t1\n1\t2\t3\n", "not in V"),
        ("a.txt", b"time v(a) time v(b)\n0 1 0 1\n1 2 1.5 3\n", "second time column"),
        ("a.raw", "Title: * a.asc\n".encode("utf-16-le"), "Export data as text"),
        ("a.csv", b"time,a (mV)\ns,V\n0,1\n1,2\n", "has the unit 'v' under it"),
        ("a.csv", b"time,a\ns,mA\n0,1\n1,2\n", "not in V"),
        ("a.raw", b"", "0 transient"),
        ("a.wav", b"", "cannot be read as audio"),
    ],
)
def test_read_signal_reports_ambiguous_input(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_signal(tmp_path / name, 1.0)


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_read_signal_rejects_truncated_audio(name, tmp_path):
    soundfile.write(file := tmp_path / name, np.random.default_rng(0).uniform(-1, 1, 20000), 8000)
    file.write_bytes(file.read_bytes()[:25000])
    with pytest.raises(InputError, match=r"truncated|cannot be read"):
        read_signal(file, 1.0)


def test_read_signal_decodes_wav_of_unknown_length(tmp_path):
    soundfile.write(file := tmp_path / "a.wav", np.full(1000, 0.5), 8000, "PCM_16")
    file.write_bytes(file.read_bytes().replace(b"data\xd0\x07\0\0", b"data\xff\xff\xff\xff"))
    assert read_signal(file, 1.0).values.ravel().tolist() == [0.5] * 1000


def test_simulate_reports_overdrive_and_ground_referenced_input(tmp_path):
    tones, file = generate_fm_tones(2, (300, 3000), 0.005, 48e3), tmp_path / "in.csv"
    arguments = ("simulate", FIXED_DESIGN, "-i", file, "-o", tmp_path / "y.csv")
    file.write_text(format_table(tones.with_gain(0.025), ["e1", "e2"]))
    assert "warning" not in invoke_cli(*arguments).stderr
    file.write_text(format_table(tones.with_gain(0.04), ["e1", "e2"]))
    assert (
        "warning: the input reaches 40 mV, and the design is rated for 25"
        in invoke_cli(*arguments).stderr
    )
    with pytest.warns(OverdriveWarning):
        analogbss.simulate(FIXED_DESIGN, file)
    file.write_text(format_table(tones.with_values(2.5 + 0.02 * tones.values), ["e1", "e2"]))
    assert "count from vref" in invoke_cli(*arguments, "--level", "transistor", status=2).stderr


@pytest.mark.parametrize(
    ("design_name", "suffix"), [("format-1", "csv"), ("format-1-adaptive", "wav")]
)
def test_streamed_output_matches_in_memory_output(design_name, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr("analogbss.api.simulate.CHUNK_VALUE_COUNT", 6000)
    sources = generate_fm_tones(2, (300, 3000), 12_001 / 48e3, 48e3).values
    soundfile.write(file := tmp_path / "in.wav", sources @ [[0.6, 0.2], [0.3, 0.6]], 48000, "FLOAT")
    expected, output = (
        analogbss.simulate(DATA_DIRECTORY / design_name, file),
        tmp_path / f"out.{suffix}",
    )
    summary = json.loads(
        invoke_cli(
            "simulate", DATA_DIRECTORY / design_name, "-i", file, "-o", output, "--json"
        ).stdout
    )
    assert summary.pop("output") and summary == pytest.approx(expected.summary(), rel=0.01)
    streamed = read_signal(output, 0.025)
    np.testing.assert_allclose(streamed.time, expected.time, atol=1e-12)
    assert np.abs(streamed.values - expected.values).max() < 0.02 * expected.values.std()


def test_failed_stream_preserves_previous_output(tmp_path, monkeypatch):
    monkeypatch.setattr("analogbss.api.simulate.CHUNK_VALUE_COUNT", 2000)
    values, arguments = np.zeros((5000, 2)), ("-i", tmp_path / "in.wav", "-o", tmp_path / "out.wav")
    soundfile.write(tmp_path / "in.wav", values, 48000, "FLOAT")
    invoke_cli("simulate", FIXED_DESIGN, *arguments)
    previous_output = (tmp_path / "out.wav").read_bytes()
    values[4321] = np.nan
    soundfile.write(tmp_path / "in.wav", values, 48000, "FLOAT")
    assert (
        "sample 4322 is not finite"
        in invoke_cli("simulate", FIXED_DESIGN, *arguments, status=2).stderr
    )
    assert (tmp_path / "out.wav").read_bytes() == previous_output and len(
        list(tmp_path.iterdir())
    ) == 3
    with pytest.raises(InputError, match="needs an output"):
        analogbss.simulate(FIXED_DESIGN, Signal.sampled(np.zeros((9, 2)), 1e3), keep=False)


def test_read_network_accepts_si_prefixes(tmp_path):
    text = (FIXED_DESIGN / "network.toml").read_text()
    (tmp_path / "n.toml").write_text(text.replace("42000000.0, 13000.0", '"42Meg", "13 k"'))
    assert analogbss.read_network(tmp_path / "n.toml").paths[0].a == (42e6, 13e3)
