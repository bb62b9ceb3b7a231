"""The device-level netlist as a tree of immutable objects, and its conversion to text."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from analogbss.errors import InputError
from analogbss.netlisting.elements import (
    Element,
    ElementParameters,
    NetlistItem,
    format_parameters,
)

# Maps an item to its replacement, to itself to keep it, or to None to remove it.
type ItemTransform = Callable[[NetlistItem], NetlistItem | None]


@dataclass(frozen=True)
class ModelSection(NetlistItem):
    """A netlist's model block: the process's own text, which `analogbss.pdk` interprets."""

    block: str

    def format_text(self) -> str:
        return self.block


@dataclass(frozen=True)
class Subcircuit(NetlistItem):
    """A `.subckt` definition. `items` lie between its `.subckt` and `.ends` statements."""

    name: str
    ports: tuple[str, ...]
    items: tuple[NetlistItem, ...] = ()
    parameters: ElementParameters = frozendict()

    @cached_property
    def elements(self) -> dict[str, Element]:
        """The elements in `items`, by lower-case name."""
        return {item.name.lower(): item for item in self.items if isinstance(item, Element)}

    def format_header(self) -> str:
        """Return the `.subckt` statement."""
        return " ".join([".subckt", self.name, *self.ports, *format_parameters(self.parameters)])

    def format_text(self) -> str:
        return "\n".join([self.format_header(), *(item.text for item in self.items), ".ends"])

    def with_items(self, items: Iterable[NetlistItem]) -> Self:
        """Return the subcircuit with `items` as its body."""
        return replace(self, items=tuple(items))


@dataclass(frozen=True, repr=False)
class Netlist:
    """A SPICE netlist. `parser.parse_netlist` creates one, and `str()` writes its text.

    Attributes
    ----------
    items : tuple of NetlistItem
        The top-level comments, directives, elements and subcircuits, and at most one
        `ModelSection`, in the order of the text.
    """

    items: tuple[NetlistItem, ...] = ()

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        return "".join(f"{item.text}\n" for item in self.items if item != _EMPTY_MODEL_SECTION)

    @cached_property
    def subcircuits(self) -> dict[str, Subcircuit]:
        """The subcircuits outside the model block, by lower-case name.

        As in ngspice, the first definition of a name applies.
        """
        subcircuits: dict[str, Subcircuit] = {}
        for item in walk_items(self.items):
            if isinstance(item, Subcircuit):
                subcircuits.setdefault(item.name.lower(), item)
        return subcircuits

    @property
    def model_section(self) -> ModelSection | None:
        """The model block, or None if the comments that delimit it are missing."""
        return next((item for item in self.items if isinstance(item, ModelSection)), None)

    def get_subcircuit(self, name: str) -> Subcircuit:
        """Return the subcircuit `name`. Raises InputError if the netlist does not define it."""
        if name.lower() not in self.subcircuits:
            raise InputError(f"the netlist has no subcircuit named {name}")
        return self.subcircuits[name.lower()]

    def get_model_block(self) -> str:
        """Return the model block's text. Raises InputError if the netlist has none."""
        if self.model_section is None:
            raise InputError(
                "the netlist lacks the comments that delimit its model block; size it again"
            )
        return self.model_section.block

    def with_model_block(self, block: str) -> Netlist:
        """Return the netlist with `block` as the text of its model block."""
        return Netlist(
            tuple(
                ModelSection(block) if isinstance(item, ModelSection) else item
                for item in self.items
            )
        )

    def with_appended_items(self, items: Iterable[NetlistItem]) -> Netlist:
        """Return the netlist with `items` added at the end of its top level."""
        return Netlist((*self.items, *items))

    def with_subcircuit(self, subcircuit: Subcircuit) -> Netlist:
        """Return the netlist with `subcircuit` in place of the definition of the same name."""
        original = self.get_subcircuit(subcircuit.name)
        if not any(item is original for item in self.items):
            return self.transform_items(lambda item: subcircuit if item is original else item)
        return Netlist(tuple(subcircuit if item is original else item for item in self.items))

    def transform_items(self, transform: ItemTransform) -> Netlist:
        """Return the netlist with `transform` applied to every item, innermost first."""
        return Netlist(transform_items(self.items, transform))


_EMPTY_MODEL_SECTION = ModelSection("")


def walk_items(items: Iterable[NetlistItem]) -> Iterator[NetlistItem]:
    """Yield each of `items`, and after a subcircuit the items in it."""
    for item in items:
        yield item
        if isinstance(item, Subcircuit):
            yield from walk_items(item.items)


def transform_items(
    items: Iterable[NetlistItem], transform: ItemTransform
) -> tuple[NetlistItem, ...]:
    """Apply `transform` to `items` and to the items in their subcircuits, innermost first.

    A subcircuit in which nothing changes is passed on as the same object, with its source text.
    """
    results = []
    for item in items:
        if isinstance(item, Subcircuit):
            body = transform_items(item.items, transform)
            if list(map(id, body)) != list(map(id, item.items)):
                item = item.with_items(body)
        if (result := transform(item)) is not None:
            results.append(result)
    return tuple(results)
