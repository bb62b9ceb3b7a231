"""A design on a user's process refers to the model files, and holds nothing of them."""

import shutil
import stat
from pathlib import Path

import numpy as np
import pytest

import analogbss
from analogbss import InputError
from analogbss.characterization.process_loader import load_process
from analogbss.pdk.netlist_validation import validate_netlist
from analogbss.pdk.references import check_models_unchanged
from tests.helpers import invoke_cli
from tests.pdk.helpers import (
    PFET,
    format_nfet,
    render_mirror,
    simulate_mirror,
    solve_in_standalone_deck,
    write_process,
)
from tests.reference import filter_targets, filter_testbench

CONFIDENTIAL_TEXTS = ("0.551234", "0.612345", "vth0", "tox=")
SECTIONS = "".join(
    f".lib {corner}\n{format_nfet(threshold)}{PFET}.endl\n"
    for corner, threshold in (("tt", CONFIDENTIAL_TEXTS[0]), ("ss", CONFIDENTIAL_TEXTS[1]))
)
CORNER_KEYS = {
    "keys": 'corners = ["tt", "ss"]',
    "models": '{ file = "cards.lib", section = "{corner}" }',
}


@pytest.fixture(scope="module")
def sized_directory(private_cache, tmp_path_factory):
    root = tmp_path_factory.mktemp("referenced")
    description = write_process(root / "kit", SECTIONS, **CORNER_KEYS)
    analogbss.size(None, root / "design", order=1, freq="1k", process=description)
    return root


@pytest.fixture
def design_directory(sized_directory):
    """The design, whose model file a test may change or delete."""
    yield sized_directory / "design"
    (sized_directory / "kit" / "cards.lib").write_text(SECTIONS)


def test_outputs_hold_no_model_text(design_directory, tmp_path):
    directory = Path(shutil.copytree(design_directory, tmp_path / "design"))
    invoke_cli("netlist", directory, "-o", tmp_path / "deck.cir")
    invoke_cli("bundle", directory, "-o", tmp_path / "bundle.cir")
    invoke_cli("trim", directory, "--chip", 1, "--corner", "ss", "-o", tmp_path / "sample")
    options = {"samples": 4, "confirm": 1, "temperatures": 27, "supplies": 3.3}
    analogbss.verify(directory, directory, **options)
    (tmp_path / "pyspice.cir").write_text(str(analogbss.subcircuit(directory)))
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert len(files) >= 9
    for file in files:
        assert not [text for text in CONFIDENTIAL_TEXTS if text.encode() in file.read_bytes()], file
    zpk = filter_targets.compute_zpk(
        {"family": "butterworth", "type": "lowpass", "order": 1, "freq": 1000}
    )
    assert filter_testbench.measure_response_error(directory, zpk, [1000]) <= 0.1


def test_ngspice_never_opens_the_model_files(design_directory, fake_ngspice):
    fake_ngspice("grep -Eiq '^ *\\.(inc|lib)' deck.cir && exit 1\nexec $REAL \"$@\"")
    testbench = analogbss.load_design(design_directory).testbenches.create_spice_testbench(
        "transistor"
    )
    assert testbench.measure_power() > 0
    cards = design_directory.parent / "kit" / "cards.lib"
    cards.write_text(SECTIONS + ".control\necho\n.endc\n")
    with pytest.raises(InputError, match=r"cards\.lib, line 9.*would run commands"):
        analogbss.load_design(design_directory).testbenches.create_spice_testbench(
            "transistor"
        ).measure_power()


def test_only_transistor_level_needs_the_files(design_directory):
    (design_directory.parent / "kit" / "cards.lib").unlink()
    signal = analogbss.Signal(np.arange(50) / 1e5, np.zeros((50, 1)))
    assert len(analogbss.simulate(design_directory, signal)) == 50
    with pytest.raises(InputError, match=r"needs the model file .*cards\.lib"):
        analogbss.simulate(design_directory, signal, level="transistor")


def test_moved_model_files_can_be_referred_to(design_directory, tmp_path):
    directory = shutil.copytree(design_directory, tmp_path / "design")
    old_directory, file = design_directory.parent / "kit", directory / "circuit.cir"
    new_directory = shutil.copytree(old_directory, tmp_path / "moved")
    file.write_text(file.read_text().replace(str(old_directory), str(new_directory)))
    (old_directory / "cards.lib").unlink()
    assert not analogbss.compare(directory).misses
    file.write_text(file.read_text().replace("cards.lib tt", "cards.lib ss"))
    assert analogbss.load_design(directory).edits


def test_changed_models_are_detected(design_directory):
    design = analogbss.load_design(design_directory)
    cards, blocks = (
        design_directory.parent / "kit" / "cards.lib",
        design.variation.corner_models.values(),
    )
    cards.write_text("* A new comment\n" + SECTIONS.replace(".endl", ".model unused d\n.endl"))
    check_models_unchanged(design.netlist, blocks)
    for threshold in CONFIDENTIAL_TEXTS[:2]:
        cards.write_text(SECTIONS.replace(threshold, "0.581234"))
        with pytest.raises(InputError, match=r"cards\.lib have changed"):
            analogbss.verify(design)
    cards.write_text(SECTIONS.replace(CONFIDENTIAL_TEXTS[0], "0.581234"))
    with pytest.raises(InputError, match=r"cards\.lib have changed"):
        analogbss.simulate(design, analogbss.Signal.sampled([0, 0], 1e3))


def test_redistributable_models_are_copied(tmp_path):
    description = write_process(tmp_path / "kit", format_nfet() + PFET, "redistributable = true")
    process = load_process(description)
    shutil.rmtree(description.parent)
    expected = solve_in_standalone_deck({"mirror": render_mirror(process)})[0]
    assert simulate_mirror(process) == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("directory_name", ["plain", "My Foundry's kit", "a;b", "a $b", "модели"])
@pytest.mark.parametrize("has_sections", [False, True])
@pytest.mark.filterwarnings("ignore:ngspice cannot load")
def test_plain_ngspice_follows_any_path(directory_name, has_sections, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    cards, keys = (SECTIONS, CORNER_KEYS) if has_sections else (format_nfet() + PFET, {})
    process = load_process(write_process(tmp_path / directory_name, cards, **keys))
    expected = solve_in_standalone_deck({"mirror": render_mirror(process)})[0]
    assert simulate_mirror(process) == pytest.approx(expected, abs=2e-5)
    assert not list((tmp_path / "data").glob("analogbss/models/*.lib"))


def test_adapted_copy_is_private_and_tracks_its_original(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    cards = format_nfet(CONFIDENTIAL_TEXTS[0]).replace("level=49", "level=7") + PFET
    with pytest.warns(match="level=7.*adapted copy"):
        process = load_process(write_process(tmp_path / "kit", cards))
    (copy,) = (tmp_path / "data").rglob("*.lib")
    netlist = render_mirror(process)
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600 and CONFIDENTIAL_TEXTS[0] not in netlist
    check_models_unchanged(netlist)
    write_process(tmp_path / "kit", cards.replace(CONFIDENTIAL_TEXTS[0], "0.6"))
    with pytest.raises(InputError, match=r"cards\.lib have changed"):
        check_models_unchanged(netlist)


def test_reference_outside_the_model_block_is_rejected(design_directory):
    netlist = (design_directory / "circuit.cir").read_text()
    validate_netlist(netlist, "circuit.cir")
    for line in (".incl /x", "R1 a b \\\\\n.include /x", "R1 a b \\\\\n*# echo"):
        with pytest.raises(InputError, match="is not run"):
            validate_netlist(f"{netlist}{line}\n", "circuit.cir")
