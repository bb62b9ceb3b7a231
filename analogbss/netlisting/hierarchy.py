"""Flattens a netlist's subcircuit hierarchy, and counts its transistors."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from analogbss.errors import InputError
from analogbss.netlisting.elements import Mosfet, NetlistItem, SubcircuitInstance
from analogbss.netlisting.netlist import Netlist, Subcircuit
from analogbss.netlisting.parser import parse_netlist
from analogbss.pdk.conventions import TRANSISTOR_INSTANCE_PREFIX, strip_suffix
from analogbss.pdk.transistor_group import TransistorGroup

_MAX_INSTANCE_DEPTH = 20
_GROUND_NODES = {"0": "0", "gnd": "0"}


@dataclass(frozen=True)
class FlatMosfet:
    """One transistor of a flattened hierarchy.

    Attributes
    ----------
    element : Mosfet
        The element in its subcircuit's definition, which all instances share.
    path : tuple of str
        The names of the instances that enclose the transistor, and then its own.
    subcircuit : str
        The lower-case name of the subcircuit that defines it.
    width, length : float
        In metres.
    nodes : tuple of str
        Drain, gate, source and bulk, under the names that ngspice gives them on flattening.
    """

    element: Mosfet
    path: tuple[str, ...]
    subcircuit: str
    width: float
    length: float
    nodes: tuple[str, ...]

    @property
    def model(self) -> str:
        return self.element.model

    @property
    def is_p_channel(self) -> bool:
        return self.element.polarity == "p"

    @property
    def names(self) -> tuple[str, ...]:
        """`path` in lower case without element letters. The first is an instance or a bias line."""
        return tuple(map(_strip_element_prefix, self.path))


def _strip_element_prefix(element_name: str) -> str:
    name = element_name.lower()
    is_wrapped = name.startswith(TRANSISTOR_INSTANCE_PREFIX)
    return name.removeprefix(TRANSISTOR_INSTANCE_PREFIX) if is_wrapped else name[1:]


def find_definition(netlist: Netlist, item: NetlistItem) -> Subcircuit | None:
    """Return the subcircuit that `item` instantiates, unless it is external or a PDK device."""
    if not isinstance(item, SubcircuitInstance):
        return None
    return netlist.subcircuits.get(item.subcircuit.lower())


def get_mosfet_size(mosfet: Mosfet, scale: float) -> tuple[float, float]:
    """Return the width and length in metres, where `scale` (m) is the netlist's length unit."""
    width, length = mosfet.width, mosfet.length
    if not (width and length):
        raise InputError(
            f"the netlist's {mosfet.name[:40]} needs a numeric literal as its "
            f"{'l' if width else 'w'}="
        )
    return float(f"{width * scale:.9g}"), float(f"{length * scale:.9g}")


def flatten_mosfets(
    netlist: Netlist | str,
    top: str,
    scale: float,
    path: tuple[str, ...] = (),
    connections: Sequence[str] = (),
) -> list[FlatMosfet]:
    """List the transistors in one instance of a subcircuit, depth first.

    Parameters
    ----------
    netlist : Netlist or str
        Defines `top` and the subcircuits under it.
    top : str
        Name of the subcircuit.
    scale : float
        The netlist's length unit, in metres.
    path : tuple of str
        Hierarchical name of the instance.
    connections : sequence of str
        The nodes on the instance's ports.

    Returns
    -------
    list of FlatMosfet
        Mismatch vectors are indexed in this order.
    """
    netlist = parse_netlist(netlist)
    return list(_walk_mosfets(netlist, netlist.get_subcircuit(top), scale, path, connections))


def check_instance_depth(subcircuit: Subcircuit, depth: int) -> None:
    """Raise InputError if `subcircuit` is instantiated so deep that it must be recursive."""
    if depth > _MAX_INSTANCE_DEPTH:
        raise InputError(
            f"subcircuit {subcircuit.name} is recursive, or is instantiated more than "
            f"{_MAX_INSTANCE_DEPTH} levels deep"
        )


def _walk_mosfets(
    netlist: Netlist,
    subcircuit: Subcircuit,
    scale: float,
    path: tuple[str, ...],
    connections: Sequence[str],
) -> Iterator[FlatMosfet]:
    check_instance_depth(subcircuit, len(path))
    ports = dict(zip(map(str.lower, subcircuit.ports), connections, strict=False)) | _GROUND_NODES
    prefix = "".join(f"{name.lower()}." for name in path)

    def resolve_nodes(nodes: Sequence[str]) -> tuple[str, ...]:
        return tuple(ports.get(node, prefix + node) for node in map(str.lower, nodes))

    for item in subcircuit.items:
        if isinstance(item, Mosfet):
            width, length = get_mosfet_size(item, scale)
            name, nodes = subcircuit.name.lower(), resolve_nodes(item.nodes)
            yield FlatMosfet(item, (*path, item.name), name, width, length, nodes)
        elif isinstance(item, SubcircuitInstance) and (child := find_definition(netlist, item)):
            child_path = (*path, item.name)
            yield from _walk_mosfets(netlist, child, scale, child_path, resolve_nodes(item.nodes))


def find_reachable_subcircuits(netlist: Netlist, top: str) -> list[Subcircuit]:
    """Return `top` and each subcircuit that is instantiated under it, once each."""
    reachable = [netlist.get_subcircuit(top)]
    visited = {top.lower()}
    for subcircuit in reachable:
        for item in subcircuit.items:
            if (child := find_definition(netlist, item)) and child.name.lower() not in visited:
                visited.add(child.name.lower())
                reachable.append(child)
    return reachable


def count_transistors(netlist: Netlist | str, top: str, scale: float) -> list[TransistorGroup]:
    """Count the transistors under a subcircuit, in groups of the same model and size.

    Parameters
    ----------
    netlist : Netlist or str
        Defines `top` and the subcircuits under it.
    top : str
        Name of the subcircuit.
    scale : float
        The netlist's length unit, in metres.

    Returns
    -------
    list of TransistorGroup
        Cells and models are named without the suffixes that make their names unique.
    """
    counts = Counter(
        (strip_suffix(m.subcircuit), strip_suffix(m.model), m.width, m.length, m.path[-1])
        for m in flatten_mosfets(netlist, top, scale)
    )
    names_by_group = defaultdict(list)
    for (subcircuit, model, width, length, name), count in counts.items():
        names_by_group[subcircuit, model, width, length, count].append(name)
    return [
        TransistorGroup(subcircuit, tuple(names), model, width, length, count)
        for (subcircuit, model, width, length, count), names in sorted(names_by_group.items())
    ]
