"""Edits of a design's top subcircuit that keep its model block and a user's other changes."""

from collections.abc import Collection

from analogbss.circuit import CellModelLibrary, Circuit
from analogbss.errors import InputError
from analogbss.netlisting.elements import Comment
from analogbss.netlisting.macromodel import render_equations
from analogbss.netlisting.netlist import Netlist
from analogbss.netlisting.parser import parse_fragment, parse_netlist
from analogbss.netlisting.rendering import render_schedule, render_template
from analogbss.netlisting.transforms import remove_elements

# The comments of schedule.cir.j2. Stored netlists have them, so their text is fixed.
_SCHEDULE_START, _SCHEDULE_END = "* Timetable.", "* End of timetable"


def build_mixed_netlist(
    netlist: Netlist | str,
    circuit: Circuit,
    library: CellModelLibrary,
    transistor_instances: Collection[str],
) -> Netlist:
    """Replace all instances but `transistor_instances` with their fitted equations."""
    macromodel_instances = [
        instance.name for instance in circuit.instances if instance.name not in transistor_instances
    ]
    equations, internal_nodes = render_equations(circuit, library, macromodel_instances)
    nodesets = render_template("nodesets", nodesets=dict.fromkeys(internal_nodes, library.vref))
    removed_elements = {f"x{name}" for name in macromodel_instances}
    return edit_subcircuit(netlist, circuit, removed_elements, added_text=equations + nodesets)


def replace_schedule(
    netlist: Netlist | str, circuit: Circuit, library: CellModelLibrary
) -> Netlist:
    """Replace the clock and switched bias sources with those of `circuit.schedule`."""
    netlist = parse_netlist(netlist)
    top = netlist.get_subcircuit(circuit.name)
    starts, ends = (
        [
            index
            for index, item in enumerate(top.items)
            if isinstance(item, Comment) and item.line.startswith(marker)
        ]
        for marker in (_SCHEDULE_START, _SCHEDULE_END)
    )
    if not (len(starts) == len(ends) == 1 and starts[0] < ends[0]):
        raise InputError(
            f"the netlist lacks the comments {_SCHEDULE_START!r} and {_SCHEDULE_END!r} that "
            "delimit its clock schedule; map it again"
        )
    sources = parse_fragment(render_schedule(circuit, library.vdd))
    items = (*top.items[: starts[0]], *sources, *top.items[ends[0] + 1 :])
    return netlist.with_subcircuit(top.with_items(items))


def edit_subcircuit(
    netlist: Netlist | str,
    circuit: Circuit,
    removed_elements: Collection[str],
    removed_nodes: Collection[str] = (),
    added_text: str = "",
) -> Netlist:
    """Remove elements from the subcircuit of `circuit`, and append others.

    Parameters
    ----------
    netlist : Netlist or str
        Defines the subcircuit.
    circuit : Circuit
        Its name is the subcircuit's.
    removed_elements : collection of str
        Lower-case element names. Each must exist.
    removed_nodes : collection of str
        Every element on one of these nodes is removed too.
    added_text : str
        SPICE statements to append to the subcircuit.

    Returns
    -------
    Netlist
    """
    netlist = parse_netlist(netlist)
    top = remove_elements(netlist.get_subcircuit(circuit.name), removed_elements, removed_nodes)
    added_items = parse_fragment(added_text, netlist)
    return netlist.with_subcircuit(top.with_items((*top.items, *added_items)))
