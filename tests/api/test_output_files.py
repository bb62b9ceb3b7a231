"""Output files are written atomically, and never replace files that analogbss must not change."""

from pathlib import Path

import numpy as np
import pytest

import analogbss
from analogbss import InputError
from analogbss.common.atomic_io import write_files
from analogbss.common.ownership import SIGNATURE
from tests.helpers import DATA_DIRECTORY, read_directory


def test_write_files_preserves_old_files_on_write_error(tmp_path):
    write_files(tmp_path, {"a": SIGNATURE, "b": SIGNATURE})
    files_before = read_directory(tmp_path)

    def write_to_full_disk(path):
        path.write_text("partial")
        raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        write_files(tmp_path, {"a": SIGNATURE + " new", "b": write_to_full_disk})
    assert read_directory(tmp_path) == files_before


def test_write_files_rolls_back_interrupt_between_renames(tmp_path, monkeypatch):
    write_files(tmp_path, {"a": SIGNATURE, "c": SIGNATURE})
    files_before, original_replace = read_directory(tmp_path), Path.replace

    def replace_or_interrupt(path, target):
        if target.name == "c":
            raise KeyboardInterrupt
        return original_replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, dict.fromkeys("abc", SIGNATURE + " new"))
    assert read_directory(tmp_path) == files_before


def test_commands_preserve_foreign_files_inputs_and_designs(
    separator_design, design_directory, tmp_path
):
    (tmp_path / "circuit.cir").write_text("* user netlist")
    (user_table := tmp_path / "notes.csv").write_text("a,b")
    recording, circuit_file = tmp_path / "y.csv", design_directory / "circuit.cir"
    analogbss.simulate(design_directory, analogbss.Signal.sampled(np.zeros((5, 2)), 1e3), recording)
    contents_before = recording.read_bytes(), read_directory(design_directory)
    for function, arguments, expected_message in [
        (analogbss.map, (separator_design[0].network, tmp_path), "not written by analogbss"),
        (analogbss.simulate, (design_directory, recording, user_table), "not written by"),
        (analogbss.simulate, (design_directory, recording, recording), "is the input"),
        (analogbss.netlist, (design_directory, circuit_file), "part of a design"),
        (analogbss.compare, ("nmirror", design_directory), "holds a design"),
        (analogbss.compare, (DATA_DIRECTORY / "format-1", design_directory), "holds a design"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            function(*arguments)
    assert (recording.read_bytes(), read_directory(design_directory)) == contents_before
    assert (tmp_path / "circuit.cir").read_text() == "* user netlist"
