"""The device-level netlist: parsing, classification of devices, and writing."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analogbss import InputError
from analogbss.characterization.process_loader import load_process
from analogbss.netlisting.elements import (
    Comment,
    Directive,
    Guard,
    IdealCapacitor,
    IdealResistor,
    IndependentSource,
    Mosfet,
    Nodeset,
    PrimitiveElement,
    SubcircuitInstance,
)
from analogbss.netlisting.hierarchy import count_transistors, flatten_mosfets
from analogbss.netlisting.netlist import Netlist, Subcircuit
from analogbss.netlisting.parser import parse_netlist
from analogbss.netlisting.rendering import build_transistor_netlist
from analogbss.netlisting.variants import with_gate_sources
from analogbss.pdk.conventions import find_model_block
from tests.helpers import DATA_DIRECTORY, ROOT
from tests.pdk.helpers import build_mirror, render_mirror

NETLIST_FILES = sorted([*DATA_DIRECTORY.glob("*/circuit.cir"), *ROOT.glob("netlists/*.cir")])
# Passive devices as both PDKs instantiate them. The last has a transistor's pins and parameters.
PASSIVE_INSTANCES = """\
XC1 a 0 sky130_fd_pr__cap_mim_m3_1 w=70 l=70
XC2 a 0 cap_mim_2f0_m4m5_noshield c_width=70u c_length=70u
XR1 a b 0 sky130_fd_pr__res_xhigh_po w=0.35 l=100
XC3 a b 0 vdd shielded_capacitor w=5 l=5
"""


def draw_element(draw, letter, element_type, *field_strategies, node_count=2):
    name = letter + draw(NAMES)
    nodes = tuple(draw(NAMES) for _ in range(node_count))
    return element_type(name, nodes, *map(draw, field_strategies))


NAMES = st.from_regex(r"[a-z][a-z0-9_]{0,5}", fullmatch=True)
VALUES = st.sampled_from(["1p", "2.5e-06", "{a + b}", "'2 * w'", "3meg"])
PARAMETERS = st.dictionaries(NAMES, VALUES, max_size=3).map(frozendict)


@st.composite
def draw_item(draw):
    kind = draw(st.sampled_from("CRVBMX*.n"))
    if element_type := {"C": IdealCapacitor, "R": IdealResistor, "V": IndependentSource}.get(kind):
        return draw_element(draw, kind, element_type, VALUES)
    if kind == "B":
        return draw_element(draw, kind, PrimitiveElement, st.just("v=2*v(a)"))
    if kind == "M":
        return draw_element(draw, kind, Mosfet, NAMES, st.none(), PARAMETERS, node_count=4)
    if kind == "X":
        node_count = draw(st.integers(0, 6))
        name = st.sampled_from(["cell", "cap_mim"])
        return draw_element(draw, "Xi", SubcircuitInstance, name, PARAMETERS, node_count=node_count)
    if kind == "n":
        entries = st.lists(st.tuples(NAMES, st.just("0.5")), min_size=1, max_size=3)
        return Nodeset(tuple(draw(entries)))
    return Comment(f"* {draw(NAMES)}") if kind == "*" else Directive(".option", ".options gmin=1f")


ITEMS = st.recursive(
    draw_item(),
    lambda items: st.builds(
        Subcircuit,
        NAMES,
        st.lists(NAMES, max_size=3).map(tuple),
        st.lists(items, max_size=5).map(tuple),
        PARAMETERS,
    ),
    max_leaves=10,
)
LINES = st.sampled_from(
    [
        *("", "  ", "* note", "; note", "*# echo", "+ w=1u", "+", "R1 a \\\\", "X", "X1", "M1 a b"),
        *(".subckt", ".SUBCKT a p q w=1", ".ends", ".model", ".model n nmos", ".nodeset v(a) = 1"),
        *("m1 d g s b n off W = 1u $ note", "Xfet_1 d g s b nch", "Xfet_2 nch", "E1 a 0 vol='1'"),
        *(".param abss_x=1", ".if (abss_x != 1)", "Iabss_x 0 0 0", ".endif", "* Devices: nch pch"),
        *('* Models, from here to "End of models".', "* End of models", "(", "=", "1 2 3"),
    ]
)


@given(st.lists(ITEMS, max_size=5))
def test_parse_inverts_write(items):
    netlist = Netlist(tuple(items))
    assert parse_netlist(str(netlist)) == netlist


@given(st.lists(LINES, max_size=25))
def test_write_inverts_parse_for_any_text(lines):
    text = "".join(f"{line}\n" for line in lines)
    assert str(parse_netlist(text)) == text


@pytest.mark.parametrize("file", NETLIST_FILES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_stored_netlist_round_trips(file):
    netlist = parse_netlist(text := file.read_text())
    assert str(netlist) == text
    # A copy of an item has no source text, and is formatted from its fields.
    assert parse_netlist(str(netlist.transform_items(replace))) == netlist


def test_parse_netlist_caches_its_result(process):
    netlist = parse_netlist(render_mirror(process))
    assert parse_netlist(render_mirror(process)) is netlist is parse_netlist(netlist)
    assert [item.name for item in netlist.items if isinstance(item, Guard)] == ["temperature"]


def test_mosfet_exposes_terminals_and_size():
    text = ".model PCH.1 PMOS level=49\nm1 D G S 0 pch off\n* note\n+ W = 4um l={2u} nf=2 m=3"
    _, mosfet = parse_netlist(text).items
    assert (mosfet.drain, mosfet.gate, mosfet.source, mosfet.bulk) == ("D", "G", "S", "0")
    assert (mosfet.width, mosfet.length, mosfet.finger_count, mosfet.multiplier) == (
        4e-6,
        2e-6,
        2,
        3,
    )
    assert replace(mosfet, name="m2").text == "m2 D G S 0 pch off w=4um l={2u} nf=2 m=3"


def test_polarity_comes_from_the_model_and_not_the_bulk():
    models = ".model n nmos\n.model p pmos\n"
    body = "M1 a a b b n w=1u l=1u\nM2 a a 0 0 p w=1u l=1u\nM3 a a 0 0 undefined w=1u l=1u"
    mosfets = flatten_mosfets(f"{models}.subckt top a\n{body}\n.ends\n", "top", 1.0)
    assert [mosfet.element.polarity for mosfet in mosfets] == ["n", "p", None]


def test_generated_mosfets_have_roles(process):
    netlist = build_transistor_netlist(build_mirror(), process)
    assert {m.element.role for m in flatten_mosfets(netlist, "mirror", 1.0)} == {"nfet"}
    assert "role" not in str(netlist)


@pytest.mark.parametrize("model_block", ["annotated", "release 0.5", "deleted"])
def test_pdk_passive_subcircuits_are_not_mosfets(pdk, model_block):
    process = load_process(pdk)
    pfet = f"Xfet_p a a 0 0 {process.devices['pfet']} w=1 l=1\n"
    text = render_mirror(process).replace("* Cells\n", pfet + PASSIVE_INSTANCES)
    if model_block == "release 0.5":
        text = text.replace("* Devices:", "*")
    elif model_block == "deleted":
        text = text.replace(text[find_model_block(text)], "")
    elements = parse_netlist(text).get_subcircuit("mirror").elements
    assert all(type(elements[name]) is SubcircuitInstance for name in ("xc1", "xc2", "xr1", "xc3"))
    polarities = [mosfet.element.polarity for mosfet in flatten_mosfets(text, "mirror", 1.0)]
    assert polarities == ([None] * 3 if model_block == "deleted" else ["p", "n", "n"])
    assert sum(len(group.names) for group in count_transistors(text, "mirror", 1.0)) == 3
    sample_text = str(with_gate_sources(text, "mirror", [1e-3] * 3))
    assert PASSIVE_INSTANCES in sample_text and sample_text.count(" 0.001\n") >= 3


def test_flatten_resolves_nodes_as_ngspice_does():
    cell = ".subckt cell in\nM1 in Inner gnd 0 n w=2 l=1\n.ends\n"
    (mosfet,) = flatten_mosfets(f"{cell}.subckt top a\nX1 a cell\n.ends\n", "top", 1e-6, ("xdut",))
    assert mosfet.nodes == ("xdut.a", "xdut.x1.inner", "0", "0")
    assert (mosfet.path, mosfet.width, mosfet.length) == (("xdut", "X1", "M1"), 2e-6, 1e-6)


@pytest.mark.parametrize(
    ("body", "message"),
    [("X1 a top", "top is recursive"), ("M1 a a 0 0 n w={x} l=1u", "M1 needs a numeric .* w=")],
)
def test_flatten_rejects_invalid_hierarchy(body, message):
    with pytest.raises(InputError, match=message):
        flatten_mosfets(f".subckt top a\n{body}\n.ends\n", "top", 1.0)
