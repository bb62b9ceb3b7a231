"""Variants of a design's netlist: at another corner or temperature, and with mismatch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from analogbss.netlisting.elements import (
    Comment,
    Guard,
    IndependentSource,
    Mosfet,
    NetlistItem,
    PrimitiveElement,
    SubcircuitInstance,
)
from analogbss.netlisting.hierarchy import check_instance_depth, find_definition
from analogbss.netlisting.netlist import Netlist, Subcircuit
from analogbss.netlisting.parser import parse_fragment, parse_netlist
from analogbss.netlisting.rendering import format_number, render_macro
from analogbss.netlisting.transforms import rename_mosfet_models
from analogbss.pdk.conventions import (
    END_OF_MODELS,
    RESERVED_PREFIX,
    get_device_names,
    remove_content_suffixes,
)

_TEMPERATURE_GUARD = "temperature"


def with_models(netlist: Netlist | str, block: str) -> Netlist:
    """Return `netlist` with another model `block`, and its transistors on that block's devices."""
    netlist = parse_netlist(netlist)
    new_names = get_device_names(block)
    # A netlist from release 0.5 or earlier has no annotation, and uses the process's own names.
    old_names = get_device_names(netlist.get_model_block()) or map(
        remove_content_suffixes, new_names
    )
    names = dict(zip(map(str.lower, old_names), new_names, strict=False))
    return rename_mosfet_models(netlist, names).with_model_block(block)


def with_temperature(netlist: Netlist | str, temperature: float) -> Netlist:
    """Return `netlist` for simulation at `temperature` (°C), with a tighter `reltol`."""
    (guard,) = parse_fragment(render_macro("guards", "require_temperature", temperature))
    items = (
        guard if isinstance(item, Guard) and item.name == _TEMPERATURE_GUARD else item
        for item in parse_netlist(netlist).items
    )
    options = parse_fragment(render_macro("sample", "set_conditions", temperature))
    return Netlist((*items, *options))


def with_gate_sources(netlist: Netlist | str, top: str, voltages: Iterable[float | str]) -> Netlist:
    """Put a voltage source in series with each gate, which models a threshold offset.

    Every instance gets its own copy of its subcircuit, and every node keeps its name.

    Parameters
    ----------
    netlist : Netlist or str
        Defines `top` and the subcircuits under it.
    top : str
        Name of the subcircuit whose transistors get the sources.
    voltages : iterable of float or str
        A value in volts or a SPICE expression for each transistor, in the order of
        `hierarchy.flatten_mosfets`.

    Returns
    -------
    Netlist
        Of the subcircuits after the model block, it defines only `top` and the copies.
    """
    netlist = parse_netlist(netlist)
    expander = _HierarchyExpander(netlist, iter(voltages))
    expander.copy_subcircuit(netlist.get_subcircuit(top), top)
    header_length = _count_header_items(netlist)
    statements = (
        item for item in netlist.items[header_length:] if not isinstance(item, Comment | Subcircuit)
    )
    return Netlist((*netlist.items[:header_length], *statements, *expander.definitions))


def _count_header_items(netlist: Netlist) -> int:
    """Count the top-level items up to and including the comment that ends the models."""
    return max(
        (
            count
            for count, item in enumerate(netlist.items, 1)
            if isinstance(item, Comment) and item.line.startswith(END_OF_MODELS)
        ),
        default=0,
    )


@dataclass
class _HierarchyExpander:
    """Collects in `definitions` one copy of a subcircuit for each instance, innermost first."""

    netlist: Netlist
    voltages: Iterator[float | str]
    definitions: list[NetlistItem] = field(default_factory=list)
    copy_count: int = 0

    def copy_subcircuit(self, subcircuit: Subcircuit, copy_name: str, depth: int = 0) -> None:
        check_instance_depth(subcircuit, depth)
        items: list[NetlistItem] = []
        for item in subcircuit.items:
            if isinstance(item, Mosfet):
                items += _insert_gate_source(item, next(self.voltages))
            elif isinstance(item, SubcircuitInstance):
                items.append(self._copy_instance(item, depth))
            elif not isinstance(item, Comment):
                items.append(item)
        self.definitions += [replace(subcircuit, name=copy_name, items=tuple(items)), Comment()]

    def _copy_instance(self, instance: SubcircuitInstance, depth: int) -> SubcircuitInstance:
        if (definition := find_definition(self.netlist, instance)) is None:
            return instance
        self.copy_count += 1
        base_name = definition.name.lower().removeprefix(RESERVED_PREFIX)
        copy_name = f"{RESERVED_PREFIX}{self.copy_count}_{base_name}"
        self.copy_subcircuit(definition, copy_name, depth + 1)
        return replace(instance, subcircuit=copy_name)


def _insert_gate_source(mosfet: Mosfet, voltage: float | str) -> tuple[PrimitiveElement, Mosfet]:
    gate = f"{mosfet.name.lower()}__gate"
    if isinstance(voltage, str):
        source = PrimitiveElement(f"B{gate}", (gate, mosfet.gate), f"v={voltage}")
    else:
        source = IndependentSource(f"V{gate}", (gate, mosfet.gate), format_number(voltage))
    return source, replace(mosfet, nodes=(mosfet.drain, gate, mosfet.source, mosfet.bulk))
