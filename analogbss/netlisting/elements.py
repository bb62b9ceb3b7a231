"""The statements of a device-level netlist as immutable objects.

An object that the parser created keeps its `source_text`, and is written back character for
character. `dataclasses.replace` does not copy that field, so a modified object is formatted from
its fields.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import starmap
from typing import Literal, Self

from analogbss.pdk.syntax import Statement, parse_number, parse_value, split_statements

type Polarity = Literal["n", "p"]
# The text of each `name=value` assignment, by lower-case name.
type ElementParameters = frozendict[str, str]

_parse_cached_value = lru_cache(1024)(parse_value)


@dataclass(frozen=True)
class NetlistItem(ABC):
    """One or more consecutive lines of a netlist."""

    source_text: str | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def text(self) -> str:
        """The item's lines, without a final line break."""
        return self.format_text() if self.source_text is None else self.source_text

    @abstractmethod
    def format_text(self) -> str:
        """Return the item's lines as formatted from its fields."""

    @cached_property
    def statements(self) -> list[Statement]:
        """The SPICE statements in `text`."""
        return split_statements(self.text)


@dataclass(frozen=True)
class Comment(NetlistItem):
    """A comment line with its comment character, or a blank line."""

    line: str = ""

    def format_text(self) -> str:
        return self.line


@dataclass(frozen=True)
class Directive(NetlistItem):
    """A dot statement that no transform looks into. `keyword` is as in `Statement.keyword`."""

    keyword: str
    line: str

    def format_text(self) -> str:
        return self.line


@dataclass(frozen=True)
class Guard(NetlistItem):
    """The statements that stop ngspice unless every included design has the same `value`.

    `name` is the guarded quantity, and `lines` are those of the `require_equal` macro in
    guards.cir.j2.
    """

    name: str
    value: int
    lines: tuple[str, ...]

    def format_text(self) -> str:
        return "\n".join(self.lines)


@dataclass(frozen=True)
class Nodeset(NetlistItem):
    """A `.nodeset` statement. `voltages` pairs each hierarchical node name with its value."""

    voltages: tuple[tuple[str, str], ...]

    def format_text(self) -> str:
        return " ".join([".nodeset", *(f"v({node})={value}" for node, value in self.voltages)])


@dataclass(frozen=True)
class Element(NetlistItem):
    """A circuit element. `name` starts with SPICE's element letter."""

    name: str
    nodes: tuple[str, ...]

    def with_renamed_nodes(self, rename_node: Callable[[str], str]) -> Self:
        """Return the element with `rename_node` applied to each node."""
        nodes = tuple(map(rename_node, self.nodes))
        return self if nodes == self.nodes else replace(self, nodes=nodes)


@dataclass(frozen=True)
class PrimitiveElement(Element):
    """An element that is neither a MOSFET nor a subcircuit instance.

    `value` is all the text that follows the nodes, such as `1p`, `pwl(0 0 1m 5)` or `v=2*v(a)`.
    """

    value: str

    @property
    def numeric_value(self) -> float | None:
        """`value` in SI units, or None if it is not a single literal."""
        return parse_number(self.value)

    def format_text(self) -> str:
        return _join_words([self.name, *self.nodes, self.value])


@dataclass(frozen=True)
class IdealCapacitor(PrimitiveElement):
    """A `C` element. A PDK's capacitor is a `SubcircuitInstance`."""


@dataclass(frozen=True)
class IdealResistor(PrimitiveElement):
    """An `R` element. A PDK's resistor is a `SubcircuitInstance`."""


@dataclass(frozen=True)
class IndependentSource(PrimitiveElement):
    """A `V` or an `I` element."""


@dataclass(frozen=True)
class SubcircuitInstance(Element):
    """An `X` element that instantiates `subcircuit`: a cell, or a PDK device but a transistor."""

    subcircuit: str
    parameters: ElementParameters = frozendict()

    def format_text(self) -> str:
        words = [self.name, *self.nodes, self.subcircuit, *format_parameters(self.parameters)]
        return " ".join(words)


@dataclass(frozen=True)
class Mosfet(Element):
    """An `M` element, or an `X` instance of one of the process's transistor subcircuits.

    Attributes
    ----------
    nodes : tuple of str
        Drain, gate, source and bulk.
    model : str
        Name of the model or the transistor subcircuit.
    polarity : {"n", "p"} or None
        Channel type of `model`. None if the netlist neither defines nor declares `model`.
    parameters : frozendict
        Instance parameters. Lengths are in the netlist's length unit.
    flags : tuple of str
        Words between `model` and `parameters`, such as `off`.
    role : str or None
        The role in the process description that sets the size, if a template gave one.
    """

    model: str
    polarity: Polarity | None
    parameters: ElementParameters = frozendict()
    flags: tuple[str, ...] = ()
    role: str | None = None

    @property
    def drain(self) -> str:
        return self.nodes[0]

    @property
    def gate(self) -> str:
        return self.nodes[1]

    @property
    def source(self) -> str:
        return self.nodes[2]

    @property
    def bulk(self) -> str:
        return self.nodes[3]

    @property
    def width(self) -> float | None:
        """`w` in the netlist's length unit, or None if it is absent or not a literal."""
        return self._get_number("w")

    @property
    def length(self) -> float | None:
        """`l` in the netlist's length unit, or None if it is absent or not a literal."""
        return self._get_number("l")

    @property
    def finger_count(self) -> float | None:
        """`nf`, which defaults to 1, or None if it is not a literal."""
        return self._get_number("nf", "1")

    @property
    def multiplier(self) -> float | None:
        """`m`, which defaults to 1, or None if it is not a literal."""
        return self._get_number("m", "1")

    def _get_number(self, name: str, default: str = "") -> float | None:
        return _parse_cached_value(self.parameters.get(name, default))

    def format_arguments(self) -> str:
        """Return the text that follows the nodes: the model, flags and parameters."""
        return " ".join([self.model, *self.flags, *format_parameters(self.parameters)])

    def format_text(self) -> str:
        return " ".join([self.name, *self.nodes, self.format_arguments()])


def format_parameters(parameters: Mapping[str, str]) -> Iterable[str]:
    """Return one `name=value` word for each of `parameters`."""
    return starmap("{}={}".format, parameters.items())


def _join_words(words: Iterable[str]) -> str:
    return " ".join(filter(None, words))
