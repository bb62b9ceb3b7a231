"""Rejects models that ngspice would draw at random, which would differ on every run."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from analogbss.pdk.conventions import INSTANCE_PARAMETERS
from analogbss.pdk.expressions import RANDOM_FUNCTIONS, ParameterScope, UnknownValue, Value
from analogbss.pdk.model_extraction import (
    ModelLibrary,
    build_formulas,
    get_referenced_names,
    select_branches,
)
from analogbss.pdk.syntax import Statement

_RANDOM_CALL = re.compile(rf"\b(?:{'|'.join(RANDOM_FUNCTIONS)})\s*\(", re.IGNORECASE)
_DECLARATIONS = (".subckt", ".param", ".func")
_MAX_NESTING_DEPTH = 20


def check_deterministic(statements: Sequence[Statement], devices: Collection[str]) -> None:
    """Raise InputError if a random function affects one of `devices`, which `statements` define.

    The message names the random parameter, and the global parameters that disable it when zero.
    """
    calls = [statement for statement in statements if _RANDOM_CALL.search(statement.line)]
    if not calls:
        return
    analysis = _RandomnessAnalysis(ModelLibrary.from_statements(statements, {}), devices)
    if not (sources := analysis.find_sources([])):
        return
    parameter, function = min(sources)
    statement = next((s for s in calls if parameter in s.values), calls[0])
    if switches := analysis.find_switches():
        suggestion = "Add " + ", ".join(f"`{name} = 0`" for name in switches)
        suggestion += " under [parameters] in the process description"
    else:
        suggestion = (
            "No global parameter disables it, so [parameters] cannot: use a nominal section"
        )
    raise statement.create_error(
        f"parameter {parameter or statement.keyword} is random ({function}), so every ngspice run "
        f"would draw another transistor. {suggestion}"
    )


@dataclass(frozen=True)
class _RandomnessAnalysis:
    definitions: ModelLibrary
    devices: Collection[str]

    def find_sources(self, zeroed: Iterable[str]) -> set[tuple[str, str]]:
        """Return the random calls that affect the devices with the `zeroed` parameters at 0."""
        formulas = build_formulas(self.definitions.parameters.values())
        scope = ParameterScope(formulas, values=dict.fromkeys(zeroed, 0.0))
        arguments = dict.fromkeys(INSTANCE_PARAMETERS, UnknownValue())
        return {
            source
            for device in self.devices
            for value in chain(
                self._evaluate_model(device, scope),
                self._evaluate_subcircuit(device, scope, arguments),
            )
            if isinstance(value, UnknownValue)
            for source in value.random_sources
        }

    def find_switches(self) -> list[str]:
        """Return a minimal list of global parameters that remove every source when zero."""
        constants = {name: s.get_number(name) for name, s in self.definitions.parameters.items()}
        # A switch is usually 1. A standard deviation, or the random value itself, also works.
        for switches in (
            [name for name, value in constants.items() if value == 1],
            [name for name, value in constants.items() if value != 0],
        ):
            if self.find_sources(switches):
                continue
            for name in sorted(switches, key=_rank_switch):
                remaining = [switch for switch in switches if switch != name]
                if not self.find_sources(remaining):
                    switches = remaining
            return switches
        return []

    def _evaluate_model(self, name: str, scope: ParameterScope) -> Iterator[Value]:
        while scope.parent:
            scope = scope.parent
        for model in self.definitions.models.get(name, {}).values():
            yield from (scope.evaluate_expression(text, key) for key, text in model.expressions)

    def _evaluate_subcircuit(
        self, name: str, caller: ParameterScope, arguments: Mapping[str, Value], depth: int = 0
    ) -> Iterator[Value]:
        if not (body := self.definitions.subcircuits.get(name)) or depth > _MAX_NESTING_DEPTH:
            return
        formulas = build_formulas(s for s in body if s.keyword in _DECLARATIONS)
        scope = ParameterScope(formulas, caller, dict(arguments))
        for statement in select_branches(
            (s for s in body if s.keyword not in _DECLARATIONS), scope
        ):
            names = get_referenced_names(statement)
            if statement.keyword[0] == "x" and self.definitions.subcircuits.keys() & names:
                instance_arguments = {
                    key: scope.evaluate_expression(text, key)
                    for key, text in statement.values.items()
                }
                yield from self._evaluate_subcircuit(names[0], scope, instance_arguments, depth + 1)
                continue
            yield from (scope.evaluate_expression(text, key) for key, text in statement.expressions)
            for model in names:
                yield from self._evaluate_model(model, scope)


def _rank_switch(name: str) -> bool:
    """Sort key that tries to drop the parameters that are not named like a switch first."""
    return bool(re.search("switch|sw_stat|flag|enable|mode", name))
