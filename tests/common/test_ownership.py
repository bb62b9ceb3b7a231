"""No command destroys content that analogbss did not write, or that was changed since."""

import json
import shutil
import stat

import numpy as np
import pytest

import analogbss
from analogbss import InputError, Signal
from analogbss.common.ownership import MANIFEST_FILE
from tests.helpers import DATA_DIRECTORY, invoke_cli, read_directory

STORED_DESIGN = DATA_DIRECTORY / "format-1-filter"
SIZE_COMMAND = ("size", "--order", 1, "--freq", "1k", "-o")
VERIFY_OPTIONS = ("--samples", 5, "--confirm", 0, "--supply", 5, "--temperature", 27)
ZERO_SIGNAL = Signal.sampled(np.zeros(5), 1e3)


def test_user_csv_with_output_header_is_preserved(tmp_path):
    (path := tmp_path / "measured.csv").write_text("time,out\n0,1\n1,2\n")
    with pytest.raises(InputError, match="not written by analogbss"):
        analogbss.simulate(STORED_DESIGN, ZERO_SIGNAL, path)
    assert read_directory(tmp_path) == {"measured.csv": b"time,out\n0,1\n1,2\n"}


@pytest.mark.parametrize("name", ["out.csv", "out.wav", "out.flac"])
def test_output_is_replaced_until_it_is_edited(name, tmp_path):
    for sample_count in (5, 9):
        analogbss.simulate(
            STORED_DESIGN, Signal.sampled(np.zeros(sample_count), 1e3), tmp_path / name
        )
    assert set(read_directory(tmp_path)) == {name, MANIFEST_FILE}
    with (tmp_path / name).open("ab") as file:
        file.write(b"1,1\n")
    original_files = read_directory(tmp_path)
    with pytest.raises(InputError, match="has been changed since"):
        analogbss.simulate(STORED_DESIGN, ZERO_SIGNAL, tmp_path / name)
    assert read_directory(tmp_path) == original_files


def test_size_preserves_edits_and_file_modes(tmp_path):
    invoke_cli(*SIZE_COMMAND, tmp_path)
    (circuit := tmp_path / "circuit.cir").chmod(0o600)
    invoke_cli(*SIZE_COMMAND, tmp_path, "--load", "2pF")
    assert stat.S_IMODE(circuit.stat().st_mode) == 0o600
    circuit.write_text(circuit.read_text() + "* My note\n")
    original_files = read_directory(tmp_path)
    assert "circuit.cir has been changed" in invoke_cli(*SIZE_COMMAND, tmp_path, status=2).stderr
    assert read_directory(tmp_path) == original_files


def test_file_without_checksum_is_backed_up(tmp_path):
    directory = shutil.copytree(STORED_DESIGN, tmp_path / "design")
    assert "kept as" in invoke_cli(*SIZE_COMMAND, directory).stderr
    assert (directory / "circuit.cir.1.bak").read_bytes() == (
        STORED_DESIGN / "circuit.cir"
    ).read_bytes()
    assert not invoke_cli(*SIZE_COMMAND, directory).stderr


def test_compare_preserves_datasheet_and_demo_removes_stale_results(tmp_path):
    invoke_cli(*SIZE_COMMAND, tmp_path)
    invoke_cli("verify", tmp_path, *VERIFY_OPTIONS, status=1)
    datasheet = (tmp_path / "report.html").read_text()
    assert "compare.html" in invoke_cli("compare", tmp_path).stdout
    assert (tmp_path / "report.html").read_text() == datasheet
    assert "Waveforms" in (tmp_path / "compare.html").read_text()

    (tmp_path / "corners.csv").write_text("My own table\n")
    analogbss.demo(tmp_path)
    assert not {"verify.json", "chips.csv", "compare.html"} & set(read_directory(tmp_path))
    assert (tmp_path / "corners.csv").read_text() == "My own table\n"
    assert json.loads((tmp_path / "compare.json").read_text())["kind"] == "separator"
