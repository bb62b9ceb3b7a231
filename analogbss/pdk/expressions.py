"""Evaluates SPICE parameter expressions, and tracks which values depend on a random function."""

import math
import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any

from analogbss.pdk.syntax import NUMBER_PATTERN, parse_number

RANDOM_FUNCTIONS = frozenset({"agauss", "gauss", "aunif", "unif", "limit", "rand", "random"})
# A number matches first, so that its suffix is not taken for an identifier.
_TOKEN = re.compile(
    rf"(?P<number>{NUMBER_PATTERN})|(?P<name>[a-z_]\w*)|\*\*|[=!<>]=|<>|&&|\|\||\S", re.IGNORECASE
)

_OPERATORS: dict[str, tuple[int, Callable[[float, float], float]]] = {
    "||": (1, lambda a, b: bool(a or b)),
    "&&": (2, lambda a, b: bool(a and b)),
    **dict.fromkeys(("==", "="), (3, operator.eq)),
    **dict.fromkeys(("!=", "<>"), (3, operator.ne)),
    "<": (3, operator.lt),
    ">": (3, operator.gt),
    "<=": (3, operator.le),
    ">=": (3, operator.ge),
    "+": (4, operator.add),
    "-": (4, operator.sub),
    "*": (5, operator.mul),
    "/": (5, operator.truediv),
    "%": (5, math.fmod),
    **dict.fromkeys(("**", "^"), (6, math.pow)),
}
_POWER_PRECEDENCE = 6
_FUNCTIONS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "log10", "pow", "floor")},
    **{name: getattr(math, name) for name in ("ceil", "sin", "cos", "tan", "atan", "tanh")},
    "ln": math.log,
    "abs": abs,
    "min": min,
    "max": max,
    "int": math.trunc,
    "nint": round,
    "sgn": lambda x: (x > 0) - (x < 0),
    "pwr": lambda x, y: math.pow(abs(x), y),
    "limit": lambda x, low, high: min(max(x, low), high),
}


@dataclass(frozen=True)
class UnknownValue:
    """A value that is not known before simulation.

    `random_sources` holds a `(parameter, function)` pair for each random call that affects it.
    """

    random_sources: frozenset[tuple[str, str]] = frozenset()


type Value = float | UnknownValue
# A literal, an identifier, or an operator or function followed by its operands.
type _Node = float | str | tuple[Any, ...]


@dataclass(frozen=True)
class Formula:
    """A parameter's expression, or the body of a function of `formals`."""

    text: str
    formals: tuple[str, ...] | None = None


@dataclass
class ParameterScope:
    """Parameters by lower-case name. Entries of `values` override `formulas`, and cache them."""

    formulas: Mapping[str, Formula]
    parent: ParameterScope | None = None
    values: dict[str, Value] = field(default_factory=dict)

    def evaluate_expression(self, text: str, parameter: str = "") -> Value:
        """Return the value of `text`. Its random calls are attributed to `parameter`."""
        try:
            return self._evaluate_node(_parse_expression(text), parameter)
        except SyntaxError, RecursionError:
            names = find_identifiers(text)
            calls = frozenset((parameter, name) for name in RANDOM_FUNCTIONS.intersection(names))
            return _merge_unknowns(UnknownValue(calls), *map(self.get_value, names))

    def get_value(self, name: str) -> Value:
        """Return the value of the parameter `name`, from this scope or an enclosing one."""
        if name not in self.values:
            if name not in self.formulas:
                return self.parent.get_value(name) if self.parent else UnknownValue()
            # A formula that refers to itself sees the enclosing scope's value.
            self.values[name] = self.parent.get_value(name) if self.parent else UnknownValue()
            self.values[name] = self.evaluate_expression(self.formulas[name].text, name)
        return self.values[name]

    def _find_function(self, name: str) -> Formula | None:
        if (formula := self.formulas.get(name)) and formula.formals is not None:
            return formula
        return self.parent._find_function(name) if self.parent else None

    def _evaluate_node(self, node: _Node, parameter: str) -> Value:
        if isinstance(node, float):
            return node
        if isinstance(node, str):
            return self.get_value(node)
        name, *operands = node
        values = [self._evaluate_node(operand, parameter) for operand in operands]
        if function := self._find_function(name):
            arguments = dict(zip(function.formals or (), values, strict=False))
            return ParameterScope({}, self, arguments).evaluate_expression(function.text, parameter)
        if name == "ternary_fcn" and len(values) == 3 and isinstance(values[0], float):
            return values[1] if values[0] else values[2]
        # With three arguments, `limit` is a clamp.
        if name in RANDOM_FUNCTIONS and (name, len(values)) != ("limit", 3):
            if values[1:2] == [0.0]:
                return values[0]
            return _merge_unknowns(UnknownValue(frozenset({(parameter, name)})), *values)
        if (name in ("*", "&&") and 0.0 in values) or (name == "/" and values[0] == 0.0):
            return 0.0
        implementation = _OPERATORS[name][1] if name in _OPERATORS else _FUNCTIONS.get(name)
        numbers = [value for value in values if isinstance(value, float)]
        if implementation is None or len(numbers) < len(values):
            return _merge_unknowns(*values)
        try:
            return float(implementation(*numbers))
        except ArithmeticError, ValueError, TypeError:
            return UnknownValue()


def find_identifiers(text: str) -> list[str]:
    """Return the lower-case names of the parameters and functions in an expression."""
    return [match["name"].lower() for match in _TOKEN.finditer(text) if match["name"]]


def append_suffix_to_identifiers(text: str, suffix: str, names: Collection[str]) -> str:
    """Return the expression `text` with `suffix` after each identifier in `names` (lower case)."""
    ends = [match.end() for match in _TOKEN.finditer(text) if match[0].lower() in names]
    return suffix.join(text[start:end] for start, end in pairwise([0, *ends, len(text)]))


def _merge_unknowns(*values: Value) -> UnknownValue:
    sources = (value.random_sources for value in values if isinstance(value, UnknownValue))
    return UnknownValue(frozenset().union(*sources))


@lru_cache(8192)
def _parse_expression(text: str) -> _Node:
    text = text.lower().replace("'", "").replace('"', "").replace("{", "(").replace("}", ")")
    parser = _ExpressionParser(["", *reversed([match[0] for match in _TOKEN.finditer(text)])])
    node = parser.parse_conditional()
    parser.expect_token("")
    return node


@dataclass
class _ExpressionParser:
    """`tokens` is a stack: the next token is last, and an empty string ends the input."""

    tokens: list[str]

    def accept_token(self, token: str) -> bool:
        if is_next := self.tokens[-1] == token:
            self.tokens.pop()
        return is_next

    def expect_token(self, token: str) -> None:
        if not self.accept_token(token):
            raise SyntaxError(f"expected {token!r}")

    def parse_conditional(self) -> _Node:
        condition = self.parse_binary(1)
        if not self.accept_token("?"):
            return condition
        if_true = self.parse_conditional()
        self.expect_token(":")
        return ("ternary_fcn", condition, if_true, self.parse_conditional())

    def parse_binary(self, min_precedence: int) -> _Node:
        node = self.parse_operand()
        while (entry := _OPERATORS.get(self.tokens[-1])) and entry[0] >= min_precedence:
            node = (self.tokens.pop(), node, self.parse_binary(entry[0] + 1))
        return node

    def parse_operand(self) -> _Node:
        token = self.tokens.pop()
        if token in ("-", "+", "!"):
            return ("==" if token == "!" else token, 0.0, self.parse_binary(_POWER_PRECEDENCE))
        if token == "(":
            node = self.parse_conditional()
            self.expect_token(")")
            return node
        if (literal := parse_number(token, in_expression=True)) is not None:
            return literal
        if not token.isidentifier():
            raise SyntaxError(f"unexpected {token!r}")
        if not self.accept_token("("):
            return token
        arguments = []
        while not self.accept_token(")"):
            arguments.append(self.parse_conditional())
            self.accept_token(",")
        return (token, *arguments)
