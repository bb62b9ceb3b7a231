"""Removes the model size bins that no transistor of a netlist uses, for one ngspice run.

ngspice copies every bin of a subcircuit device for each transistor, which takes most of a short
run on sky130. circuit.cir keeps all its bins, so that a user can edit its sizes.
"""

from collections.abc import Iterable
from functools import lru_cache

from analogbss.errors import InputError
from analogbss.netlisting.elements import Mosfet
from analogbss.netlisting.hierarchy import find_reachable_subcircuits, get_mosfet_size
from analogbss.netlisting.netlist import Netlist, Subcircuit
from analogbss.netlisting.parser import parse_netlist, parse_uncached_netlist
from analogbss.pdk.conventions import (
    exclude_guards,
    find_model_block,
    remove_guards,
    remove_statements,
    strip_suffix,
)
from analogbss.pdk.model_extraction import ModelLibrary, Size, covers_size, is_size_bin
from analogbss.pdk.netlist_validation import FILE_DIRECTIVES
from analogbss.pdk.references import expand_devices, has_references
from analogbss.pdk.syntax import Statement, find_words, split_statements

# A lower-case model name, and a transistor's width and length in metres.
type _SizedModel = tuple[str, Size]

_MAX_CACHED_BLOCKS = 64


def expand_references(deck: str) -> str:
    """Replace a deck's references to model files with the definitions and size bins that it uses.

    The files pass through `ModelReader`, so ngspice never opens one in the package's own runs.
    """
    span = find_model_block(deck)
    if span is None or not has_references(deck[span]):
        return deck
    block = expand_devices(deck[span], find_words(deck[span.stop :]))
    if _parse_binned_block(block) is None:
        # With no bins to select, the statements around the block need not be parsed.
        return f"{deck[: span.start]}{block}{deck[span.stop :]}"
    return str(prune_model_bins(parse_uncached_netlist(deck).with_model_block(block)))


def prune_model_bins(netlist: Netlist | str, top: str | None = None) -> Netlist:
    """Keep only the size bins that the transistors use.

    Parameters
    ----------
    netlist : Netlist or str
        If a transistor's size is not a literal, it is returned unchanged for ngspice to evaluate.
    top : str, optional
        Consider only the transistors under this subcircuit. By default, those of all subcircuits.

    Returns
    -------
    Netlist

    Raises
    ------
    InputError
        If no size bin covers a transistor.
    """
    netlist = parse_netlist(netlist)
    section = netlist.model_section
    if section is None or (library := _parse_binned_block(section.block)) is None:
        return netlist
    try:
        subcircuits = (
            find_reachable_subcircuits(netlist, top) if top else netlist.subcircuits.values()
        )
        locations = _locate_sized_models(subcircuits, library.options.get("scale") or 1.0)
    except InputError:
        return netlist
    block, uncovered = _prune_block(section.block, frozenset(locations))
    if uncovered:
        _, (width, length) = sized_model = min(uncovered)
        subcircuit, mosfet = locations[sized_model]
        raise InputError(
            f"transistor {mosfet.name} in subcircuit {subcircuit.name} has "
            f"W = {width * 1e6:g} um and L = {length * 1e6:g} um, and no size bin of "
            f"{strip_suffix(mosfet.model)} in the netlist's models covers that. Use the size of "
            "another transistor, or add a role of this size to [sizes] and size the design again"
        )
    return netlist.with_model_block(block)


def _locate_sized_models(
    subcircuits: Iterable[Subcircuit], scale: float
) -> dict[_SizedModel, tuple[Subcircuit, Mosfet]]:
    """Return the first transistor of each distinct model and size, with its subcircuit."""
    locations: dict[_SizedModel, tuple[Subcircuit, Mosfet]] = {}
    for subcircuit in subcircuits:
        for item in subcircuit.items:
            if isinstance(item, Mosfet):
                sized_model = item.model.lower(), get_mosfet_size(item, scale)
                locations.setdefault(sized_model, (subcircuit, item))
    return locations


@lru_cache(_MAX_CACHED_BLOCKS)
def _parse_binned_block(block: str) -> ModelLibrary | None:
    """Return the definitions of a valid model block that holds size bins, or else None."""
    statements = exclude_guards(split_statements(block))
    if any(statement.keyword in FILE_DIRECTIVES for statement in statements):
        return None
    try:
        has_bins = any(map(is_size_bin, statements))
        return ModelLibrary.from_statements(statements, {}) if has_bins else None
    except InputError:
        return None


@lru_cache(_MAX_CACHED_BLOCKS)
def _prune_block(block: str, sized_models: frozenset[_SizedModel]) -> tuple[str, list[_SizedModel]]:
    """Return `block` without its guards and unused bins, and the `sized_models` in no bin."""
    library = _parse_binned_block(block)
    assert library
    all_bins: set[Statement] = set()
    required_bins: set[Statement] = set()
    uncovered = []
    for model in {model for model, _ in sized_models}:
        bins = list(filter(is_size_bin, library.select_definitions({model: None})))
        sizes = [size for name, size in sized_models if name == model]
        used_bins = {card for card in bins if any(covers_size(card, size) for size in sizes)}
        # If no size falls in any bin, the device's subcircuit rescales w and l.
        required_bins.update(used_bins or bins)
        all_bins.update(bins)
        if used_bins:
            uncovered += [
                (model, size)
                for size in sizes
                if not any(covers_size(card, size) for card in used_bins)
            ]
    return remove_guards(remove_statements(block, all_bins - required_bins)), uncovered
