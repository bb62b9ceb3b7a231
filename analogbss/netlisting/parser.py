"""Parses SPICE text into a `Netlist`. `analogbss.pdk.syntax` splits the text into statements.

The parser accepts any text and loses none of it. Rejecting invalid input is left to ngspice and
`validate_netlist`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from analogbss.netlisting.elements import (
    Comment,
    Directive,
    ElementParameters,
    Guard,
    IdealCapacitor,
    IdealResistor,
    IndependentSource,
    Mosfet,
    NetlistItem,
    Nodeset,
    PrimitiveElement,
    SubcircuitInstance,
)
from analogbss.netlisting.netlist import ModelSection, Netlist, Subcircuit
from analogbss.netlisting.transistor_models import TransistorModels, find_transistor_models
from analogbss.pdk.conventions import find_model_block, match_guard
from analogbss.pdk.syntax import Statement, split_lines, split_statements

_PRIMITIVE_TYPES: Mapping[str, type[PrimitiveElement]] = {
    "c": IdealCapacitor,
    "r": IdealResistor,
    "v": IndependentSource,
    "i": IndependentSource,
}
# The node count by element letter, where it is not 2.
_NODE_COUNTS = dict.fromkeys("egost", 4) | dict.fromkeys("jqz", 3) | dict.fromkeys("ak", 0)
_MOSFET_NODE_COUNT = 4
_NODESET_ENTRY = re.compile(r"v\(([^()\s]+)\)=([^\s{}']+)", re.IGNORECASE)
_NODE_NAME = re.compile(r"[^=(){}']+")
# The trailing comment in which the `fet` macro of devices.cir.j2 gives a MOSFET's role.
_ROLE_COMMENT = re.compile(r";\s*role=(\w+)\s*$")
_MAX_CACHED_NETLISTS = 16
# A deeper `.subckt` statement is kept as a directive, which bounds the recursion of tree walks.
_MAX_DEFINITION_DEPTH = 20


def parse_netlist(netlist: Netlist | str) -> Netlist:
    """Parse the text of a netlist, or return a `Netlist` as it is.

    Recent results are cached, so the Monte Carlo samples of a design share one parse.

    Parameters
    ----------
    netlist : Netlist or str
        Text in the form of an included file: the first line is not a title.

    Returns
    -------
    Netlist
        Its text equals the input, with LF line ends and a final line break.
    """
    return netlist if isinstance(netlist, Netlist) else _parse_cached_text(netlist)


def parse_uncached_netlist(text: str) -> Netlist:
    """Parse `text` as `parse_netlist` does, but bypass the cache: for text that is used once."""
    span = find_model_block(text)
    if span is None:
        block, parts = "", [text]
    else:
        block = text[span]
        parts = [text[: span.start], text[span.stop + bool(block) :]]
    part_statements = [split_statements(part) for part in parts]
    models = find_transistor_models(block, [s for group in part_statements for s in group])
    head, *tail = (
        _Parser(_split_physical_lines(part), statements, models).parse_items()
        for part, statements in zip(parts, part_statements, strict=True)
    )
    return Netlist((*head, ModelSection(block), *tail[0]) if tail else head)


_parse_cached_text = lru_cache(_MAX_CACHED_NETLISTS)(parse_uncached_netlist)


def parse_fragment(text: str, context: Netlist | None = None) -> tuple[NetlistItem, ...]:
    """Parse lines for insertion into a netlist. `context` defines their transistors' models."""
    section = context.model_section if context else None
    statements = split_statements(text)
    models = find_transistor_models(section.block if section else "", statements)
    return _Parser(_split_physical_lines(text), statements, models).parse_items()


def _split_physical_lines(text: str) -> list[str]:
    lines = split_lines(text)
    return lines if lines[-1] else lines[:-1]


@dataclass
class _Parser:
    """Recursive-descent parser. The indices point at the next unread line and statement."""

    lines: Sequence[str]
    statements: Sequence[Statement]
    models: TransistorModels
    line_index: int = field(default=0, init=False)
    statement_index: int = field(default=0, init=False)

    def parse_items(self, depth: int = 0) -> tuple[NetlistItem, ...]:
        """Parse to the end of the text, or at a `depth` above 0 through the next `.ends`."""
        items: list[NetlistItem] = []
        while self.statement_index < len(self.statements):
            statement = self.statements[self.statement_index]
            items += self._parse_comments(statement.line_number - 1)
            if statement.keyword == ".ends" and depth:
                self._consume_statements(1)
                return tuple(items)
            first_line_index = self.line_index
            item = self._parse_item(statement, depth)
            source_text = "\n".join(self.lines[first_line_index : self.line_index])
            object.__setattr__(item, "source_text", source_text)
            items.append(item)
        return (*items, *self._parse_comments(len(self.lines)))

    def _parse_comments(self, stop_index: int) -> Iterator[Comment]:
        lines, self.line_index = self.lines[self.line_index : stop_index], stop_index
        return map(Comment, lines)

    def _consume_statements(self, count: int) -> Sequence[Statement]:
        consumed = self.statements[self.statement_index : self.statement_index + count]
        self.statement_index += count
        self.line_index = consumed[-1].last_line_number
        return consumed

    def _parse_item(self, statement: Statement, depth: int) -> NetlistItem:
        if guard := match_guard(self.statements, self.statement_index):
            lines = tuple(s.line for s in self._consume_statements(guard.statement_count))
            return Guard(guard.name, guard.value, lines)
        self._consume_statements(1)
        keyword = statement.keyword
        if keyword == ".subckt" and statement.positional[1:] and depth < _MAX_DEFINITION_DEPTH:
            (_, name, *ports), parameters = _split_parameters(statement.line)
            body = self.parse_items(depth + 1)
            return Subcircuit(name, tuple(ports), body, parameters)
        if keyword == ".nodeset" and (nodeset := _parse_nodeset(statement)):
            return nodeset
        if not keyword[0].isalpha():
            return Directive(keyword, statement.line)
        return self._parse_device(statement) or _parse_primitive(statement)

    def _parse_device(self, statement: Statement) -> Mosfet | SubcircuitInstance | None:
        """Parse an `M` or an `X` element. Returns None for any other, or an incomplete one."""
        letter = statement.keyword[0]
        if letter not in "mx":
            return None
        positional, parameters = _split_parameters(statement.line)
        if len(positional) < 2:
            return None
        name, *words = positional
        if letter == "x" and words[-1].lower() not in self.models.subcircuits:
            return SubcircuitInstance(name, tuple(words[:-1]), words[-1], parameters)
        if len(words) <= _MOSFET_NODE_COUNT:
            return None
        model, *flags = words[_MOSFET_NODE_COUNT:]
        polarity = self.models.polarities.get(model.lower())
        role_match = _ROLE_COMMENT.search(self.lines[statement.last_line_number - 1])
        role = role_match[1] if role_match else None
        nodes = tuple(words[:_MOSFET_NODE_COUNT])
        return Mosfet(name, nodes, model, polarity, parameters, tuple(flags), role)


@lru_cache(4096)
def _split_parameters(line: str) -> tuple[tuple[str, ...], ElementParameters]:
    """Return a statement's leading words and its assignments.

    The cache serves a Monte Carlo sample, which repeats each cell's lines for every instance.
    """
    statement = Statement("the netlist", 1, 1, (line,))
    parameters = frozendict((a.name + a.formals, a.value) for a in statement.assignments)
    return tuple(statement.positional), parameters


def _parse_primitive(statement: Statement) -> PrimitiveElement:
    letter = statement.keyword[0]
    name, *words = statement.line.split()
    nodes = []
    # In forms such as `E1 a 0 vol='2*v(b)'`, an expression stands in for the controlling nodes.
    for word in words[: _NODE_COUNTS.get(letter, 2)]:
        if not _NODE_NAME.fullmatch(word):
            break
        nodes.append(word)
    element_type = _PRIMITIVE_TYPES.get(letter, PrimitiveElement)
    return element_type(name, tuple(nodes), " ".join(words[len(nodes) :]))


def _parse_nodeset(statement: Statement) -> Nodeset | None:
    """Return None unless every entry has the form `v(node)=value`."""
    matches = [_NODESET_ENTRY.fullmatch(word) for word in statement.line.split()[1:]]
    voltages = tuple((match[1], match[2]) for match in matches if match)
    return Nodeset(voltages) if len(voltages) == len(matches) else None
