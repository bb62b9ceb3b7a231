"""No result comes from a circuit other than the one in circuit.cir."""

import json
import re
import shutil

import numpy as np
import pytest

import analogbss
from analogbss import InputError, Signal
from tests.helpers import DATA_DIRECTORY, invoke_cli, read_directory

TONE = Signal.sampled(0.005 * np.sin(2 * np.pi * np.arange(200) / 50), 50e3)


@pytest.fixture(scope="module")
def original_directory(private_cache, tmp_path_factory):
    analogbss.size(None, directory := tmp_path_factory.mktemp("original"), order=2, freq="1k")
    return directory


def copy_and_edit(source, tmp_path, pattern, replacement):
    path = shutil.copytree(source, tmp_path / "design") / "circuit.cir"
    text, count = re.subn(pattern, replacement, path.read_text(), count=1, flags=re.MULTILINE)
    assert count == 1
    path.write_text(text)
    return path.parent


def test_edited_capacitor_runs_at_transistor_level_only(original_directory, tmp_path):
    directory = copy_and_edit(original_directory, tmp_path, r"^(Cout \S+ \S+) \S+", r"\1 100p")
    original_files = read_directory(directory)
    for action in (
        lambda: analogbss.simulate(directory, TONE),
        lambda: analogbss.simulate(directory, TONE, level="macromodel"),
        lambda: analogbss.simulate(directory, TONE, transistors="s1_a0"),
        lambda: analogbss.simulate_batch(directory, [TONE]),
        lambda: analogbss.netlist(directory, level="macromodel"),
        lambda: analogbss.subcircuit(directory, level="macromodel"),
        lambda: analogbss.compare(directory),
        lambda: analogbss.trim(directory),
        lambda: analogbss.load_design(directory).plot(),
    ):
        with pytest.raises(InputError, match="Cout is 'out vref 100p', not 'out vref"):
            action()
    assert "Cout is" in invoke_cli("verify", directory, status=2).stderr
    assert read_directory(directory) == original_files and "100p" in analogbss.netlist(directory)
    edited_output = analogbss.simulate(directory, TONE, level="transistor")
    assert edited_output.peak < 0.5 * analogbss.simulate(original_directory, TONE).peak


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"^(Ib_s1_a0 \S+ \S+) \S+", r"\1 1n", "Ib_s1_a0 is"),
        (r"^(Xs1_a1) (\S+) (\S+)", r"\1 \3 \2", "Xs1_a1 is"),
        (r"^Cout", "Rleak out vref 1g\nCout", "Rleak was added"),
        (r"^Cout", "*Cout", "Cout was removed"),
        (r"^(Mtail .*) l=\S+", r"\1 l=1.5um", "transistor mtail in"),
        (r"^Mtail common bias", "Mtail common p", r"linear_amplifier\S* was changed"),
        (r"vto=0\.783736", "vto=0.7", r"\.model gharbi1996_n\S* was changed"),
        (r"^\.options gmin", ".options temp=85 gmin", "temp was added"),
    ],
)
def test_each_kind_of_edit_is_named(original_directory, tmp_path, pattern, replacement, message):
    directory = copy_and_edit(original_directory, tmp_path, pattern, replacement)
    with pytest.raises(InputError, match=message):
        analogbss.simulate(directory, TONE)


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"^Cout out vref (\S+)e-12", r"* A note\ncOUT  out VREF\n+ \1pF ; another"),
        (r"^\.nodeset.*", ""),
        (r"(?s)^\* Transistor models.*?\* End of models", ""),
    ],
)
def test_cosmetic_edit_is_accepted(original_directory, tmp_path, pattern, replacement):
    directory = copy_and_edit(original_directory, tmp_path, pattern, replacement)
    expected = analogbss.simulate(original_directory, TONE).values
    assert (analogbss.simulate(directory, TONE).values == expected).all()


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "message"),
    [
        ("format-1-filter", r"^(Cout \S+ \S+) \S+", r"\1 1p", "Cout is"),
        ("format-1", r"^(Mtail .*) w=\S+", r"\1 w=7u", "transistor mtail in"),
        ("format-1", r"^Mtail", "Xleak common 0 pdk_resistor\nMtail", "Xleak of pdk_resistor"),
        ("format-1-adaptive", r"^(Vreset reset 0 pwl\(0) 5", r"\1 0", "Vreset is"),
    ],
)
def test_edit_to_design_without_checksums_is_named(name, pattern, replacement, message, tmp_path):
    assert not analogbss.load_design(DATA_DIRECTORY / name).edits
    directory = copy_and_edit(DATA_DIRECTORY / name, tmp_path, pattern, replacement)
    assert message in invoke_cli("compare", directory, status=2).stderr
    assert (
        message in invoke_cli("size", "--order", 1, "--freq", 9, "-o", directory, status=2).stderr
    )


def test_edit_to_design_json_is_named(original_directory, tmp_path):
    path = shutil.copytree(original_directory, tmp_path / "design") / "design.json"
    stored = json.loads(path.read_text())
    stored["circuit"]["biases"]["b_s1_a0"] *= 2
    path.write_text(json.dumps(stored))
    with pytest.raises(InputError, match="Ib_s1_a0 is"):
        analogbss.simulate(path.parent, TONE)
