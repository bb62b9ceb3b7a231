"""Registration of topologies from outside the package."""

import pytest

import analogbss
from analogbss import InputError, UnreachableError
from analogbss.filters.topologies import (
    INPUT_NODE,
    OUTPUT_NODE,
    FlowBranch,
    FlowGraph,
    FlowNode,
    Topology,
    get_fallback_name,
    get_topology,
    get_topology_names,
    register_topology,
    unregister_topology,
)
from tests.filters.helpers import LOWPASS, size_and_check_filter
from tests.reference.commands import read_examples

BUILTIN_NAMES = [
    "auto",
    "cascade",
    "canonical",
    "mead",
    "two-ota",
    "resonator",
    "ladder",
    "efficient-cascade",
]


class ExternalBiquadTopology(Topology):
    """The two-OTA low-pass biquad: x' = w Q (in - out), and out' = (w / Q) (x - out)."""

    name = "external-biquad"

    def build_flow_graph(self, target, *, use_couplings=False):
        zeros, poles, _ = target.zpk
        if len(zeros) or len(poles) != 2:
            raise UnreachableError(f"topology={self.name} realises only a low-pass biquad")
        w, q = abs(poles[0]), target.quality_factor
        return FlowGraph.from_elements(
            [
                FlowNode("x", w, q),
                FlowNode(OUTPUT_NODE, w, q),
                FlowBranch("first", INPUT_NODE, "x", w * q, "pole", minus=OUTPUT_NODE),
                FlowBranch("second", "x", OUTPUT_NODE, w / q, "pole", minus=OUTPUT_NODE),
            ]
        )


@pytest.fixture(autouse=True)
def restore_registry():
    yield
    for name in set(get_topology_names()) - set(BUILTIN_NAMES):
        unregister_topology(name)


def test_registered_topology_is_sized_and_stored(tmp_path):
    register_topology(ExternalBiquadTopology())
    design = size_and_check_filter(tmp_path, LOWPASS | {"order": 2}, topology="External_Biquad")
    assert design.constraints.topology == "external-biquad"
    assert [instance.name for instance in design.circuit.instances] == ["first", "second"]
    assert design.measured.starts and design.measured.recovers
    with pytest.raises(UnreachableError, match="only a low-pass biquad"):
        analogbss.size(**LOWPASS, topology="external-biquad")

    unregister_topology("external-biquad")
    assert analogbss.load_design(tmp_path) == design
    assert not analogbss.compare(tmp_path).misses


def test_topology_attributes_select_cell_and_checks(tmp_path):
    topology = ExternalBiquadTopology()
    topology.state_cell, topology.needs_recovery_check = "amplifier", False
    register_topology(topology)
    design = size_and_check_filter(tmp_path, LOWPASS | {"order": 2}, topology="external-biquad")
    assert {instance.cell for instance in design.circuit.instances} == {"amplifier"}
    assert design.measured.starts is None


def test_documented_topology_example_runs():
    namespace = {}
    exec(read_examples("filters", "python")[0], namespace)
    assert len(namespace["design"].circuit.instances) == 1
    assert not namespace["design"].misses


def test_unknown_topology_error_lists_registered_names():
    register_topology(ExternalBiquadTopology())
    with pytest.raises(
        InputError,
        match=f"'lattice'; choose from {', '.join(BUILTIN_NAMES)}, external-biquad",
    ):
        analogbss.size(**LOWPASS, topology="lattice")
    unregister_topology("external-biquad")
    with pytest.raises(InputError, match=f"choose from {', '.join(BUILTIN_NAMES)}$"):
        get_topology("external-biquad")


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("name", "cas-cade", "already registered as 'cascade'"),
        ("name", "Two OTA", "topology.name='Two OTA' is invalid"),
        ("fallback", "lattice", "'lattice'; choose from"),
    ],
)
def test_register_topology_rejects_invalid_attribute(attribute, value, message):
    topology = ExternalBiquadTopology()
    setattr(topology, attribute, value)
    with pytest.raises(InputError, match=message):
        register_topology(topology)
    assert get_topology_names() == BUILTIN_NAMES


def test_register_topology_rejects_class():
    with pytest.raises(InputError, match="must be an instance"):
        register_topology(ExternalBiquadTopology)


@pytest.mark.parametrize(
    ("name", "expected"), [("cascade", None), ("mead", "cascade"), ("unregistered", "cascade")]
)
def test_fallback_is_cascade_except_for_cascade(name, expected):
    assert get_fallback_name(name) == expected
