"""Cell declarations, cell libraries, and the registration of a cell from outside the package."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import analogbss
from analogbss import InputError
from analogbss.characterization import load_cell_models
from analogbss.circuit import Cell, Circuit, get_default_cells, register_cell, unregister_cell
from analogbss.circuit.cells import BUILT_IN_CELLS
from analogbss.circuit.composites import create_instance
from analogbss.simulation.behavioural import BehaviouralTestbench
from analogbss.simulation.testbench import LogSweep
from tests.helpers import ROOT
from tests.reference.commands import read_examples

# The built-in simple amplifier, with other names for itself and its pins.
TEMPLATE = """{% import "devices.cir.j2" as d with context %}
.subckt abss_my_amplifier inp inn iout bias vdd
Xcore inp inn iout bias vdd abss_simple_amplifier
.ends
"""
CELL = Cell(
    "my_amplifier",
    "My amplifier",
    "tanh",
    ("inp", "inn", "iout"),
    ("pmirror", "simple_amplifier"),
    template=TEMPLATE,
)


@pytest.fixture(autouse=True)
def restore_default_cells():
    yield
    for name in set(get_default_cells()) - set(BUILT_IN_CELLS):
        unregister_cell(name)


def test_registered_cell_works_in_characterize_compare_and_netlist(library):
    register_cell(CELL)
    model = analogbss.characterize("My-Amplifier").models["my_amplifier"]
    expected = library.models["simple_amplifier"].get_transconductance(1e-8)
    assert model.get_transconductance(1e-8) == pytest.approx(expected, rel=0.01)
    comparison = analogbss.compare("my_amplifier")
    assert comparison.title == "My amplifier" and not comparison.misses
    assert ".subckt abss_my_amplifier" in analogbss.netlist("my_amplifier", analysis="dc")


def test_circuit_simulates_unregistered_cell_from_its_own_library(process):
    cells = BUILT_IN_CELLS.with_cell(CELL)
    follower = create_instance("my_amplifier", "a", ("in", "out", "out"), 1e-8, cells=cells)
    circuit = Circuit(inputs=("in",), outputs=("out",)) + follower
    assert "my_amplifier" in circuit.cells and "my_amplifier" not in get_default_cells()
    models = load_cell_models(process, ["my_amplifier"], cells=circuit.cells)
    gain = BehaviouralTestbench(circuit, models).compute_response(LogSweep(1, 1))
    assert np.abs(gain).item() == pytest.approx(1, abs=0.05)


def test_cache_key_covers_registered_template(process, tmp_path, monkeypatch):
    monkeypatch.setenv("ANALOGBSS_CACHE", str(tmp_path))
    source = (ROOT / "templates/cells/nmirror.cir.j2").read_text().replace("_nmirror", "_copier")
    doubled = source.replace(".ends", '{{ d.nfet(3, "out", "in", 0, "nfet") }}\n.ends')
    ratios = []
    for template in (source, doubled):
        register_cell(Cell("copier", "Mirror", "nmirror", ("in", "out"), template=template))
        ratios.append(load_cell_models(process, ["copier"]).models["copier"].at(1e-8)["ratio"])
        unregister_cell("copier")
    assert ratios[1] == pytest.approx(2 * ratios[0], rel=0.01)


def test_documented_registration_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("large_amplifier.cir.j2").write_text(read_examples("cells", "jinja")[0])
    namespace = {}
    exec(read_examples("cells", "python")[0], namespace)
    assert namespace["library"].models["large_amplifier"].error <= 0.015


@pytest.mark.parametrize("convert_path", [Path, os.fspath])
def test_cell_reads_template_from_path(convert_path, tmp_path):
    (path := tmp_path / "cell.cir.j2").write_text(TEMPLATE)
    assert replace(CELL, template=convert_path(path)) == CELL


def test_unregister_cell_affects_only_new_circuits():
    register_cell(CELL)
    register_cell(CELL)
    circuit = create_instance("my_amplifier", "a", ("x", "y", "z"), 1e-8)
    unregister_cell("my_amplifier")
    assert circuit.with_load(1e-12).get_cell(circuit.instances[0]) == CELL
    with pytest.raises(InputError, match="no cell is named 'my_amplifier'"):
        create_instance("my_amplifier", "a", ("x", "y", "z"), 1e-8)
    with pytest.raises(InputError, match="nor a cell"):
        analogbss.characterize("my_amplifier")


@pytest.mark.parametrize(("name", "message"), [("sinh", "built-in"), ("absent", "no cell")])
def test_unregister_cell_rejects_other_names(name, message):
    with pytest.raises(InputError, match=message):
        unregister_cell(name)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "amplifier"}, "already named 'amplifier'"),
        ({"name": "pload"}, "already named 'pload'"),
        ({"name": "converter"}, "already named 'converter'"),
        ({"name": "My cell"}, "cannot be a name"),
        ({"model_type": "cosh"}, "model_type='cosh'"),
        ({"pins": ("in", "out")}, r"signal\+, signal-, output"),
        ({"pins": ("a", "a", "out")}, "distinct"),
        ({"bias_fractions": (0.5, 0.1)}, "bias_fractions"),
        ({"template": None}, "template must be given"),
        ({"template": "absent.cir.j2"}, "cannot read absent.cir.j2"),
    ],
)
def test_register_cell_rejects_invalid_declaration(changes, message):
    with pytest.raises(InputError, match=message):
        register_cell(replace(CELL, **changes))
    assert get_default_cells() == BUILT_IN_CELLS


def test_pin_roles_follow_from_position():
    cell = replace(CELL, pins=("wp", "wm", "p", "m", "y"))
    assert (cell.signal_pins, cell.weight_pins, cell.output_pin) == (("wp", "wm"), ("p", "m"), "y")
    assert not replace(CELL, pins=("wp", "wm", "y")).has_weight
