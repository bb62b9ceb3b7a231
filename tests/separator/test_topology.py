"""The netlist of a separator: its elements, its operating point and its power-up."""

import json
import re

import pytest

import analogbss
from analogbss.pdk.conventions import remove_guards
from tests.reference import testbench


def test_netlist_has_only_transistors_capacitors_and_sources(separator_design):
    netlist = remove_guards(separator_design[0].netlist)
    lines = [line for line in netlist.lower().splitlines() if line.strip()]
    assert {line[0] for line in lines} <= set("*.+mcxvi")
    directives = {line.split()[0] for line in lines if line[0] == "."}
    assert directives == {".options", ".model", ".subckt", ".ends", ".nodeset"}
    assert ".subckt separator e1 e2 y1 y2 vdd vref" in lines


def test_design_json_matches_ngspice_operating_point(separator_design):
    design, directory = separator_design
    stored = json.loads((directory / "design.json").read_text())
    expected = {"format": 1, "vdd": 5, "vref": 2.5, "amplitude": 0.025, "load": 1e-12}
    assert {key: stored[key] for key in expected} == expected
    operating_point = testbench.run_ngspice(analogbss.netlist(directory, analysis="op"))
    for bias_line, bias in stored["biases"].items():
        assert operating_point[f"v(xdut.{bias_line})"] == pytest.approx(bias["voltage"], abs=5e-4)
    for node, voltage in stored["weight_voltages"].items():
        assert operating_point[f"v(xdut.{node})"] == pytest.approx(voltage)
    assert -5 * operating_point["i(vdd)"] == pytest.approx(design.measured.power)
    capacitors = re.findall(r"^C(\S+) \S+ 0 (\S+)", design.netlist, re.MULTILINE)
    assert {name: float(value) for name, value in capacitors} == stored["capacitors"]
    # An amplifier has 15 transistors, a multiplier 35, and a bias line one.
    transistor_count = sum(group["count"] * len(group["names"]) for group in stored["transistors"])
    assert transistor_count == 150 + 210 + 12


def test_transistors_are_in_weak_inversion(separator_design):
    deck = analogbss.netlist(separator_design[0], analysis="op")
    devices = []
    for instance, device_names in [
        ("xconvert1", "mtail xplus.m1 xplus.m4 xfold.m1"),
        ("xweigh1_1", "mtail map xup_p.m1 xup_m.m1 xplus.m1"),
    ]:
        devices += [f"@m.xdut.{instance}.{name}" for name in device_names.split()]
    save_lines = "".join(f".save {device}[vgs] {device}[von]\n" for device in devices)
    vectors = testbench.run_ngspice(deck.replace(".op\n", save_lines + ".op\n"))
    for device in devices:
        assert abs(vectors[f"v({device}[vgs])"]) < abs(vectors[f"v({device}[von])"]), device


def test_separator_powers_up_without_nodesets(separator_design):
    lines = analogbss.netlist(separator_design[0], analysis="op").splitlines()
    deck = "\n".join(line for line in lines if not line.startswith(".nodeset"))
    deck = deck.replace("vdd 0 5", "vdd 0 pwl(0 0 1m 5)")
    deck = deck.replace("vref 0 2.5", "vref 0 pwl(0 0 1m 2.5)")
    deck = deck.replace("\n.op\n", "\n.save v(y1) v(y2)\n.tran 10u 20m uic\n")
    vectors = testbench.run_ngspice(deck)
    assert [vectors["v(y1)"][-1], vectors["v(y2)"][-1]] == pytest.approx([2.5, 2.5], abs=0.003)
