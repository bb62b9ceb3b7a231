"""Finds the electrical edits that a user has made to a design's circuit.cir.

Comments, spacing, letter case, the spelling of numbers and `.nodeset` lines are not edits. Nor is
deleting the models, which a testbench may load from elsewhere.

design.json stores the checksums, so their keys and the normalised text are part of its format.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath

from analogbss.circuit import GROUND, SUPPLY, VREF, Circuit
from analogbss.errors import InputError
from analogbss.netlisting.elements import (
    Element,
    Guard,
    IndependentSource,
    NetlistItem,
    SubcircuitInstance,
)
from analogbss.netlisting.hierarchy import (
    count_transistors,
    find_definition,
    find_reachable_subcircuits,
)
from analogbss.netlisting.netlist import ModelSection, Netlist, Subcircuit
from analogbss.netlisting.parser import parse_fragment, parse_netlist
from analogbss.netlisting.rendering import format_number, render_schedule, render_sources
from analogbss.pdk.netlist_validation import FILE_DIRECTIVES
from analogbss.pdk.syntax import Statement, parse_number
from analogbss.pdk.transistor_group import TransistorGroup

# The key of the checksum over the whole design. If it matches, the netlist is not parsed.
_DESIGN_KEY = "design"
_TOKEN = re.compile(r"[^\s=(),]+")
# Each of these statements has its own checksum, keyed by its first two words.
_NAMED_KEYWORDS = (".model", ".func", ".global", ".ic")
_MAX_QUOTED_LENGTH = 60


def compute_checksums(netlist: Netlist | str, circuit: Circuit) -> dict[str, str]:
    """Compute a checksum of each subcircuit's elements, each model and each other definition.

    Parameters
    ----------
    netlist : Netlist or str
        The design's circuit.cir.
    circuit : Circuit
        The circuit that `netlist` implements.

    Returns
    -------
    dict
        Checksums by definition, and under the key "design" one of both arguments.
    """
    texts_by_key: dict[str, list[str]] = defaultdict(list)
    for scope, statement in _walk_statements(parse_netlist(netlist).items):
        keyword = statement.keyword
        if keyword in FILE_DIRECTIVES:
            # Model files may move to another directory. Their content has a checksum of its own.
            path, *section = statement.arguments or [""]
            key = " ".join([scope, keyword, PurePath(path).name, *section]).lower()
            texts_by_key[key].append(keyword)
        elif keyword in (".param", ".option"):
            for assignment in statement.assignments:
                key = f"{scope} {keyword} {assignment.name}"
                texts_by_key[key].append(_normalise_text(assignment.value))
        else:
            is_named = keyword in _NAMED_KEYWORDS
            key = " ".join([scope, *statement.line.lower().split()[:2]]) if is_named else scope
            texts_by_key[key or keyword].append(_normalise_text(statement.line))
    checksums = {
        key.strip(): _hash_text("\n".join(sorted(texts))) for key, texts in texts_by_key.items()
    }
    return {_DESIGN_KEY: _hash_design(netlist, circuit)} | checksums


def find_edits(
    netlist: Netlist | str,
    checksums: Mapping[str, str],
    circuit: Circuit,
    transistors: Sequence[TransistorGroup],
    vdd: float,
    scale: float | None,
) -> list[str]:
    """Describe how a netlist differs from the design that it was written for.

    Parameters
    ----------
    netlist : Netlist or str
        The present circuit.cir.
    checksums : mapping
        From `compute_checksums` at sizing. If it is empty, as in older designs, only the top
        subcircuit's elements and the transistors are compared.
    circuit : Circuit
        The stored circuit.
    transistors : sequence of TransistorGroup
        The stored transistor count.
    vdd : float
        The supply in volts, which sets the clock levels.
    scale : float or None
        The netlist's length unit in metres. If None, its `.option scale`, or else 1.

    Returns
    -------
    list of str
        One phrase for each difference.
    """
    if checksums.get(_DESIGN_KEY) == _hash_design(netlist, circuit):
        return []
    netlist = parse_netlist(netlist)
    edits = list(_find_element_edits(netlist, circuit, transistors, vdd))
    edits = edits or _find_transistor_edits(netlist, circuit.name, transistors, scale)
    if edits:
        return edits
    if not checksums:
        return list(_find_external_instances(netlist, circuit.name))
    return [
        f"{key} was {'changed' if key in checksums else 'added'}"
        for key, checksum in compute_checksums(netlist, circuit).items()
        if key != _DESIGN_KEY and checksum != checksums.get(key)
    ]


def _find_element_edits(
    netlist: Netlist, circuit: Circuit, transistors: Sequence[TransistorGroup], vdd: float
) -> Iterator[str]:
    """Compare the top subcircuit's elements, other than its transistors, with `circuit`."""
    expected = {element.name.lower(): element for element in _build_top_elements(circuit, vdd)}
    top_groups = (group for group in transistors if group.subcircuit == circuit.name)
    transistor_names = {name.lower() for group in top_groups for name in group.names}
    top = netlist.subcircuits.get(circuit.name)
    for element in top.items if top else ():
        if not isinstance(element, Element):
            continue
        if expected_element := expected.pop(element.name.lower(), None):
            actual_text, expected_text = map(_format_compared_text, (element, expected_element))
            if _normalise_text(actual_text) != _normalise_text(expected_text):
                yield (
                    f"{element.name} is '{actual_text[:_MAX_QUOTED_LENGTH]}', "
                    f"not '{expected_text[:_MAX_QUOTED_LENGTH]}'"
                )
        elif element.name.lower() not in transistor_names:
            yield f"{element.name} was added"
    yield from (f"{element.name} was removed" for element in expected.values())


def _format_compared_text(element: Element) -> str:
    """Return the text after the name. An instance's subcircuit is compared by its checksum."""
    if isinstance(element, SubcircuitInstance) and not element.parameters:
        return " ".join(element.nodes)
    return element.format_text().partition(" ")[2]


def _build_top_elements(circuit: Circuit, vdd: float) -> Iterator[Element]:
    """Yield the elements that transistor.cir.j2 puts in the top subcircuit, but its transistors."""
    text = render_sources(circuit)
    if circuit.storage_nodes:
        text += render_schedule(circuit, vdd)
    yield from (item for item in parse_fragment(text) if isinstance(item, Element))
    switched_lines = circuit.schedule.switched_bias_lines
    for line in circuit.bias_lines:
        if line not in switched_lines:
            yield IndependentSource(f"I{line}", (SUPPLY, line), format_number(circuit.biases[line]))
    for node, storage in circuit.storage_nodes.items():
        voltage = format_number(storage.initial_voltage)
        yield IndependentSource(f"V{node}__start", (f"{node}__start", VREF), voltage)
    for instance in circuit.instances:
        cell = circuit.get_cell(instance)
        nodes = [instance.pins[pin] for pin in cell.pins]
        if instance.output in circuit.storage_nodes:
            nodes[-1] += "__feed"
        if cell.has_tail:
            nodes.append(instance.bias)
        yield SubcircuitInstance(f"X{instance.name}", (*nodes, SUPPLY), cell.name)


def _find_transistor_edits(
    netlist: Netlist, top: str, transistors: Sequence[TransistorGroup], scale: float | None
) -> list[str]:
    try:
        actual = _index_transistors(count_transistors(netlist, top, scale or _find_scale(netlist)))
    except InputError as error:
        return [str(error)]
    expected = _index_transistors(transistors)
    return [
        f"the transistor {name} was "
        + ("added" if name not in expected else "changed" if name in actual else "removed")
        for name in expected | actual
        if actual.get(name) != expected.get(name)
    ]


def _index_transistors(groups: Iterable[TransistorGroup]) -> dict[str, tuple[str, float, float]]:
    return {
        f"{name.lower()} in {group.subcircuit}": (group.model.lower(), group.w, group.l)
        for group in groups
        for name in group.names
    }


def _find_scale(netlist: Netlist) -> float:
    options = (s for _, s in _walk_statements(netlist.items) if s.keyword == ".option")
    return next(filter(None, (option.get_number("scale") for option in options)), 1.0)


def _find_external_instances(netlist: Netlist, top: str) -> Iterator[str]:
    """A design without checksums was generated from its own cells and transistors alone."""
    for subcircuit in find_reachable_subcircuits(netlist, top):
        for item in subcircuit.items:
            if isinstance(item, SubcircuitInstance) and not find_definition(netlist, item):
                yield f"{item.name} of {item.subcircuit} in {subcircuit.name} was added"


def _walk_statements(
    items: Iterable[NetlistItem], scope: str = ""
) -> Iterator[tuple[str, Statement]]:
    """Yield each statement that defines the circuit, with its scope: `.subckt NAME` or empty."""
    for item in items:
        if isinstance(item, ModelSection):
            yield from _walk_statements(parse_netlist(item.block).items)
        elif isinstance(item, Subcircuit):
            inner_scope = f".subckt {item.name}".lower()
            yield inner_scope, item.statements[0]
            yield from _walk_statements(item.items, inner_scope)
        elif not isinstance(item, Guard):
            statements = (s for s in item.statements if s.keyword not in (".nodeset", ".ends"))
            yield from ((scope, statement) for statement in statements)


def _normalise_text(text: str) -> str:
    tokens = (GROUND if token == "gnd" else token for token in _TOKEN.findall(text.lower()))
    return " ".join(
        token if (number := parse_number(token)) is None else f"{number:.12g}"
        for token in tokens
        if token != "dc"
    )


def _hash_design(netlist: Netlist | str, circuit: Circuit) -> str:
    """The hash covers the values of `circuit` too, since design.json can also be edited."""
    capacitors = [(c.node, c.other_node, c.value) for c in circuit.capacitors]
    instances = [(instance.pins, instance.bias) for instance in circuit.instances]
    sources = circuit.biases, circuit.preset_voltages, circuit.currents
    return _hash_text(f"{netlist}{json.dumps([capacitors, instances, *sources])}")


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
