"""Input that exceeds a documented limit, and exhaustion of memory or disk space."""

import os
import resource
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest

import analogbss
from analogbss import InputError, Signal
from tests.helpers import DATA_DIRECTORY, read_directory

DESIGN_DIRECTORY = DATA_DIRECTORY / "format-1"
# Runs each command in its arguments with limited memory and CPU time, and prints one line for it.
RESOURCE_LIMITED_SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
from typer.testing import CliRunner
from analogbss.cli.app import app
for command in sys.argv[2:]:
    arguments = [sys.argv[1] if word == "DESIGN" else word for word in command.split()]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    print(result.exit_code, " ".join(result.output.split()))
"""


def write_sparse_file(path, size, header=b""):
    with path.open("wb") as file:
        file.write(header)
        file.truncate(size)


def write_sparse_wav(path, channel_count, size):
    format_chunk = struct.pack(
        "<HHIIHH", 1, channel_count, 48000, 96000 * channel_count, 2 * channel_count, 16
    )
    chunks = b"WAVEfmt " + struct.pack("<I", 16) + format_chunk + b"data" + struct.pack("<I", size)
    write_sparse_file(path, size + 44, b"RIFF" + struct.pack("<I", size + 36) + chunks)


def test_oversized_input_is_rejected_within_memory_and_time_limits(tmp_path, request):
    # pytest keeps its directories, and not every file system supports sparse files.
    request.addfinalizer(lambda: shutil.rmtree(tmp_path))
    write_sparse_file(tmp_path / "huge.csv", 1_010_000_000)
    for name in ("huge.raw", "huge.toml"):
        (tmp_path / name).hardlink_to(tmp_path / "huge.csv")
    write_sparse_wav(tmp_path / "long.wav", 2, 810_000_000)
    write_sparse_wav(tmp_path / "hour.wav", 2, 12_000_000)
    write_sparse_wav(tmp_path / "wide.wav", 200, 4_000_000)
    for name, channel_count, order in [("wide", 10**9, 1), ("deep", 2, 5000)]:
        path = f"[[path]]\nto = 1\nfrom = 2\nd = 0\na = {[1] * order}\nc = {[1] * order}"
        (tmp_path / f"{name}.toml").write_text(f"format = 1\nchannels = {channel_count}\n{path}")
    (tmp_path / "gap.csv").write_text("time,e1,e2\n0,0,0\n1e-12,0,0.001\n2e-12,0,0\n1e6,0,0\n")
    expected_messages = {
        "simulate DESIGN -i huge.csv -o y.csv": "1000 MB",
        "simulate DESIGN -i huge.raw -o y.csv": "1000 MB",
        "simulate DESIGN -i long.wav -o y.wav": "400,000,000",
        "simulate DESIGN -i hour.wav -o y.wav --level transistor": "steps",
        "simulate DESIGN -i gap.csv -o y.csv": "uneven",
        "learn long.wav -o out": "400,000,000",
        "learn wide.wav -o out": "8 channels",
        "map huge.toml -o out": "1 MB",
        "map wide.toml -o out": "16",
        "map deep.toml -o out": "12",
        "size --order 1000000000 --freq 1k -o out": "24",
        "size --passband 1k --stopband 1.000001k --ripple 0.1 --stop 100 -o out": "24",
        "verify DESIGN --samples 1e12 -o out": "200",
    }
    argv = [sys.executable, "-c", RESOURCE_LIMITED_SCRIPT, DESIGN_DIRECTORY, *expected_messages]
    options = {"cwd": tmp_path, "env": os.environ | {"OPENBLAS_NUM_THREADS": "1"}}
    result = subprocess.run(argv, capture_output=True, text=True, **options)
    assert not result.returncode, result.stderr
    for output, expected in zip(
        result.stdout.splitlines(), expected_messages.values(), strict=True
    ):
        assert output.startswith("2 error:") and expected in output, output
    assert not (tmp_path / "out").exists() and not list(tmp_path.glob("y.*"))


def test_simulate_accepts_steep_edge_in_long_record():
    signal = Signal([0, 1, 1 + 1e-9, 5], [[0, 0], [0, 0], [0.01, 0], [0.01, 0]])
    expected = analogbss.simulate(DESIGN_DIRECTORY, Signal([0, 1], [[0.01, 0]] * 2)).values[-1]
    np.testing.assert_allclose(
        analogbss.simulate(DESIGN_DIRECTORY, signal).values[-1], expected, atol=1e-5
    )


@pytest.mark.parametrize("name", ["y.wav", "y.flac", "y.csv"])
def test_full_disk_preserves_existing_output(name, tmp_path):
    noise = np.random.default_rng(0).uniform(-2e-3, 2e-3, (400_000, 2))
    analogbss.simulate(DESIGN_DIRECTORY, Signal.sampled(noise[:100], 48e3), tmp_path / name)
    files_before = read_directory(tmp_path)
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, original_limits[1]))
    try:
        with pytest.raises(InputError, match="cannot write"):
            analogbss.simulate(DESIGN_DIRECTORY, Signal.sampled(noise, 48e3), tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
    assert read_directory(tmp_path) == files_before


def test_unwritable_directory_is_rejected_before_simulation(tmp_path, monkeypatch, fake_ngspice):
    fake_ngspice("exit 1")
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="file is not a directory"):
        analogbss.size(order=2, freq=1e3, output=tmp_path / "file" / "nested" / "output")
    # File permissions do not restrict root, so os.access is mocked.
    monkeypatch.setattr(os, "access", lambda path, _: path != tmp_path)
    with pytest.raises(InputError, match="read-only"):
        analogbss.size(order=2, freq=1e3, output=tmp_path / "new")
