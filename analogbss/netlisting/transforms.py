"""Structural edits of a `Netlist`. Each returns a new one, and keeps what it does not change."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from analogbss.errors import InputError
from analogbss.netlisting.elements import (
    Comment,
    Directive,
    Element,
    Mosfet,
    NetlistItem,
    Nodeset,
    PrimitiveElement,
    SubcircuitInstance,
)
from analogbss.netlisting.netlist import Netlist, Subcircuit, transform_items

_INITIAL_CONDITION_KEYWORDS = (".nodeset", ".ic")


def rename_subcircuits(netlist: Netlist, new_names: Mapping[str, str]) -> Netlist:
    """Rename subcircuits and their uses in instances. `new_names` has lower-case keys."""

    def rename_item(item: NetlistItem) -> NetlistItem:
        if isinstance(item, Subcircuit) and (name := new_names.get(item.name.lower())):
            return replace(item, name=name)
        if isinstance(item, SubcircuitInstance) and item.subcircuit.lower() in new_names:
            return replace(item, subcircuit=new_names[item.subcircuit.lower()])
        return item

    return netlist.transform_items(rename_item)


def rename_node(subcircuit: Subcircuit, old_name: str, new_name: str) -> Subcircuit:
    """Rename a port or an internal node of `subcircuit`. `old_name` is in lower case."""

    def get_name(node: str) -> str:
        return new_name if node.lower() == old_name else node

    items = (
        item.with_renamed_nodes(get_name) if isinstance(item, Element) else item
        for item in subcircuit.items
    )
    return replace(subcircuit, ports=tuple(map(get_name, subcircuit.ports)), items=tuple(items))


def rename_mosfet_models(netlist: Netlist, new_names: Mapping[str, str]) -> Netlist:
    """Change the model of each MOSFET. `new_names` has lower-case keys."""

    def rename_model(item: NetlistItem) -> NetlistItem:
        if isinstance(item, Mosfet) and (model := new_names.get(item.model.lower())):
            return replace(item, model=model)
        return item

    return netlist.transform_items(rename_model)


def set_element_values(netlist: Netlist, top: str, values: Mapping[str, float]) -> Netlist:
    """Give other `values` to capacitors, resistors or sources of the subcircuit `top`.

    `values` is keyed by lower-case element name. Raises InputError if an element is missing.
    """
    if not values:
        return netlist
    subcircuit = netlist.get_subcircuit(top)
    _require_elements(subcircuit, values)

    def set_value(item: NetlistItem) -> NetlistItem:
        if isinstance(item, PrimitiveElement) and item.name.lower() in values:
            return replace(item, value=f"{values[item.name.lower()]:.9g}")
        return item

    return netlist.with_subcircuit(subcircuit.with_items(map(set_value, subcircuit.items)))


def remove_elements(
    subcircuit: Subcircuit, element_names: Collection[str], nodes: Collection[str] = ()
) -> Subcircuit:
    """Remove the named elements and all elements on `nodes`, with their `.nodeset` entries.

    Names are in lower case. Raises InputError if one of `element_names` is missing.
    """
    _require_elements(subcircuit, element_names)
    removed_nodes = set(nodes)
    removed_scopes = {*element_names, *nodes}

    def filter_item(item: NetlistItem) -> NetlistItem | None:
        if isinstance(item, Element):
            is_connected = not removed_nodes.isdisjoint(map(str.lower, item.nodes))
            return None if is_connected or item.name.lower() in element_names else item
        if isinstance(item, Nodeset):
            # An instance's internal node is named `instance.node`.
            voltages = tuple(
                (node, value)
                for node, value in item.voltages
                if node.lower().partition(".")[0] not in removed_scopes
            )
            return Nodeset(voltages) if voltages else None
        return item

    return subcircuit.with_items(filter(None, map(filter_item, subcircuit.items)))


def _require_elements(subcircuit: Subcircuit, names: Collection[str]) -> None:
    if missing_names := set(names) - subcircuit.elements.keys():
        raise InputError(
            f"the netlist has no element {min(missing_names)}, which its design.json lists"
        )


def remove_initial_conditions(netlist: Netlist) -> Netlist:
    """Remove every `.nodeset` and `.ic` statement."""

    def filter_item(item: NetlistItem) -> NetlistItem | None:
        is_directive = isinstance(item, Directive) and item.keyword in _INITIAL_CONDITION_KEYWORDS
        return None if is_directive or isinstance(item, Nodeset) else item

    return netlist.transform_items(filter_item)


def remove_comments(subcircuit: Subcircuit) -> Subcircuit:
    """Remove the comments and blank lines of `subcircuit`, and put each statement on one line."""

    def filter_item(item: NetlistItem) -> NetlistItem | None:
        # A copy has no source text, which may hold comments.
        return None if isinstance(item, Comment) else replace(item)

    return subcircuit.with_items(transform_items(subcircuit.items, filter_item))
