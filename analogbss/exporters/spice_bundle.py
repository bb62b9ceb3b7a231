"""Joins the netlists of several designs under new names, for one testbench to include."""

from collections.abc import Mapping

from analogbss.errors import InputError
from analogbss.netlisting.netlist import Netlist, Subcircuit
from analogbss.netlisting.parser import parse_netlist
from analogbss.netlisting.rendering import check_design_name, render_template
from analogbss.netlisting.transforms import remove_comments, rename_subcircuits
from analogbss.pdk.conventions import exclude_guards, get_device_names, get_guard_values
from analogbss.pdk.syntax import split_statements


def bundle_netlists(netlists: Mapping[str, tuple[Netlist | str, str]], temperature: float) -> str:
    """Join several designs into one netlist, in which each distinct model block appears once.

    Parameters
    ----------
    netlists : mapping
        By its name in the bundle, each design's netlist and the name of its top subcircuit.
    temperature : float
        The temperature in °C that all the designs were sized for.

    Returns
    -------
    str
        The bundle's text.
    """
    designs = {name: (parse_netlist(netlist), top) for name, (netlist, top) in netlists.items()}
    blocks = _merge_model_blocks(
        {name: netlist.get_model_block() for name, (netlist, _) in designs.items()}
    )
    device_names = {name for block in blocks for name in get_device_names(block)}
    subcircuits = []
    for name, (netlist, top) in designs.items():
        check_design_name(name, device_names)
        subcircuits += _rename_design(netlist, top, name)
    return render_template(
        "bundle",
        names=list(designs),
        blocks=blocks,
        subcircuits=subcircuits,
        temperature=temperature,
    )


def _rename_design(netlist: Netlist, top: str, design_name: str) -> list[Subcircuit]:
    """Return the subcircuits of `netlist`, with `top` renamed to `design_name`.

    Each design keeps its own cells, since they may have been sized or edited separately.
    """
    if top not in netlist.subcircuits:
        raise InputError(f"the netlist of {design_name} has no subcircuit named {top}")
    new_names = {
        name: f"{name.removesuffix(f'__{top}')}__{design_name}" for name in netlist.subcircuits
    }
    items = rename_subcircuits(netlist, new_names | {top: design_name}).items
    return [remove_comments(item) for item in items if isinstance(item, Subcircuit)]


def _merge_model_blocks(blocks: Mapping[str, str]) -> list[str]:
    """Return the distinct blocks. Raises InputError if two of them cannot share a testbench."""
    distinct_blocks: dict[tuple[str, ...], tuple[str, str]] = {}
    for name, block in blocks.items():
        content = tuple(statement.line for statement in exclude_guards(split_statements(block)))
        if content in distinct_blocks:
            continue
        for other_name, other_block in distinct_blocks.values():
            if _has_conflict(block, other_block):
                raise InputError(
                    f"{name} and {other_name} have different transistor models or model options, "
                    "which one testbench cannot hold together"
                )
        distinct_blocks[content] = name, block
    return [block for _, block in distinct_blocks.values()]


def _has_conflict(first_block: str, second_block: str) -> bool:
    first_guards, second_guards = get_guard_values(first_block), get_guard_values(second_block)
    # A block from release 0.5 or earlier has neither guards nor unique names.
    if not (first_guards and second_guards) or _has_differing_value(first_guards, second_guards):
        return True
    # A copy of the models may have been edited since its unique names were generated.
    has_same_devices = get_device_names(first_block) == get_device_names(second_block)
    return has_same_devices and _has_differing_value(
        _get_model_cards(first_block), _get_model_cards(second_block)
    )


def _has_differing_value[Value](first: Mapping[str, Value], second: Mapping[str, Value]) -> bool:
    return any(first[key] != second[key] for key in first.keys() & second.keys())


def _get_model_cards(block: str) -> dict[str, str]:
    statements = split_statements(block)
    return {s.positional[1].lower(): s.line for s in statements if s.keyword == ".model"}
