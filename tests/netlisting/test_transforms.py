"""Each netlist transform changes what it is asked to, and keeps all other text."""

import pytest

from analogbss import InputError
from analogbss.netlisting.parser import parse_netlist
from analogbss.netlisting.transforms import (
    remove_elements,
    remove_initial_conditions,
    rename_subcircuits,
    set_element_values,
)
from analogbss.netlisting.variants import with_gate_sources

TEXT = """\
* cell is a comment here
.subckt cell in
Cload in 0 1p ; the cell's own
M1 in in 0 0 n w=1u l=1u
.ends cell
.subckt top cell b
Xa cell  CELL
Xb b cell
cLOAD b 0
+ 2p
.nodeset v(xa.inner)=1 v(b)=2
.ic v(b)=0
.ends
"""
NETLIST = parse_netlist(TEXT)


def test_set_element_values_changes_only_the_named_subcircuit():
    netlist = set_element_values(NETLIST, "top", {"cload": 3e-12})
    assert str(netlist) == TEXT.replace("cLOAD b 0\n+ 2p", "cLOAD b 0 3e-12")
    assert netlist.get_subcircuit("top").elements["cload"].numeric_value == 3e-12
    assert str(NETLIST) == TEXT


def test_set_element_values_rejects_missing_element():
    with pytest.raises(InputError, match="no element c9"):
        set_element_values(NETLIST, "top", {"c9": 1e-12})


def test_rename_subcircuits_preserves_nodes_and_comments_of_the_same_name():
    text = str(rename_subcircuits(NETLIST, {"cell": "new"}))
    assert text.startswith("* cell is a comment here\n.subckt new in\nCload in 0 1p ; the cell's")
    assert ".ends\n.subckt top cell b\nXa cell new\nXb b new\n" in text


def test_remove_elements_removes_their_nodesets():
    top = NETLIST.get_subcircuit("top")
    assert "\n.nodeset v(b)=2\n" in remove_elements(top, {"xa"}).text
    without_node = remove_elements(top, (), {"b"})
    assert list(without_node.elements) == ["xa"] and "v(xa.inner)=1\n" in without_node.text


def test_remove_initial_conditions_removes_nodeset_and_ic():
    expected = TEXT.replace(".nodeset v(xa.inner)=1 v(b)=2\n.ic v(b)=0\n", "")
    assert str(remove_initial_conditions(NETLIST)) == expected


def test_gate_sources_give_each_instance_its_own_subcircuit():
    subcircuits = with_gate_sources(NETLIST, "top", [1e-3, "v(x)"]).subcircuits
    assert list(subcircuits) == ["abss_1_cell", "abss_2_cell", "top"]
    assert "Vm1__gate m1__gate in 0.001\nM1 in m1__gate 0 0 n" in subcircuits["abss_1_cell"].text
    assert "Bm1__gate m1__gate in v=v(x)\n" in subcircuits["abss_2_cell"].text
    assert subcircuits["top"].elements["xb"].subcircuit == "abss_2_cell"
