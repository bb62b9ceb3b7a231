"""Determines which of a netlist's models and subcircuits are transistors, and their polarity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle

from analogbss.netlisting.elements import Polarity
from analogbss.pdk.conventions import TRANSISTOR_INSTANCE_PREFIX, get_device_names
from analogbss.pdk.model_extraction import get_model_family
from analogbss.pdk.renaming import group_definitions
from analogbss.pdk.syntax import Statement, split_statements

_POLARITIES: Mapping[str, Polarity] = {"nmos": "n", "pmos": "p"}


@dataclass(frozen=True)
class TransistorModels:
    """The transistor definitions of one netlist, by lower-case name.

    Attributes
    ----------
    subcircuits : frozenset of str
        The names that make an `X` element a MOSFET.
    polarities : mapping
        The channel type of each model and transistor subcircuit for which it is known.
    """

    subcircuits: frozenset[str]
    polarities: Mapping[str, Polarity]


def find_transistor_models(block: str, statements: Sequence[Statement]) -> TransistorModels:
    """Find the transistors of a netlist with the model block `block` and other `statements`.

    The block's `Devices` annotation declares the process's nfet and pfet. A block from release 0.5
    or earlier has no annotation, and a user may delete the block. The transistor subcircuits are
    then those that the generated `Xfet_` elements instantiate.
    """
    names = [name.lower() for name in get_device_names(block)]
    declared_polarities = dict(zip(names, cycle(_POLARITIES.values())))
    if not names:
        instances = (s for s in statements if s.keyword.startswith(TRANSISTOR_INSTANCE_PREFIX))
        names = [word.lower() for instance in instances for word in instance.positional[-1:]]
    polarities = {**_find_block_polarities(block), **_find_polarities(statements)}
    return TransistorModels(frozenset(names), polarities | declared_polarities)


@lru_cache(64)
def _find_block_polarities(block: str) -> Mapping[str, Polarity]:
    return _find_polarities(split_statements(block))


def _find_polarities(statements: Sequence[Statement]) -> dict[str, Polarity]:
    """Return the polarity of each MOSFET model, and of each subcircuit's first `M` element."""
    polarities = _find_model_polarities(statements)
    for header, *body in group_definitions(statements) if polarities else ():
        # Two subcircuits may each have a local model of the same name.
        scope = polarities | _find_model_polarities(body)
        models = (w.lower() for s in body if s.keyword[0] == "m" for w in s.positional[5:6])
        if polarity := next(filter(None, map(scope.get, models)), None):
            polarities["".join(header.positional[1:2]).lower()] = polarity
    return polarities


def _find_model_polarities(statements: Sequence[Statement]) -> dict[str, Polarity]:
    return {
        get_model_family(statement.positional[1].lower()): _POLARITIES[statement.model_type]
        for statement in reversed(statements)
        if statement.keyword == ".model" and statement.model_type in _POLARITIES
    }
