"""Splits SPICE text into statements, words and numbers, by ngspice's rules."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path

from analogbss.errors import InputError

NUMBER_PATTERN = r"(\d+\.?\d*|\.\d+)(?:[ed]([-+]?\d+)|e)?([a-zµ]*)"
_NUMBER = re.compile(rf"([-+]?){NUMBER_PATTERN}(?:(?<=[a-zµ])\w+)?", re.IGNORECASE | re.ASCII)
_EXPONENTS = {"t": 12, "g": 9, "k": 3, "m": -3, "u": -6, "µ": -6, "n": -9, "p": -12, "f": -15}
_METRES_PER_MIL = 25.4e-6

_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_TRAILING_COMMENT = re.compile(r";|//|[\s,]\$")
# A file name may hold `$VARIABLE`, `//` and runs of spaces.
_FILE_DIRECTIVE = re.compile(r"""\.(?:inc|lib)\w*\s+(?:'[^']*'|"[^"]*"|[^\s;]+)""", re.IGNORECASE)
_QUOTED_EXPRESSION = re.compile(r"'[^']*'|\{[^}]*\}")
_FUNCTION = re.compile(r"\S+\s+(\w+)\s*(\([^)]*\))\s*=?\s*(.*)")
_WORD = re.compile(r"[^\s(){}'=,*/+]+")
_ARGUMENT = re.compile(r"""'([^']*)'|"([^"]*)"|(\S+)""")
# Quoted and braced expressions match without a group, so that their contents are skipped.
_ASSIGNMENT = re.compile(
    r"""'[^']*'|"[^"]*"|\{[^}]*\}|(?<![\w.])([a-z_]\w*)\s*(\([\w\s,]*\))?\s*=(?!=)""", re.IGNORECASE
)
# ngspice recognises these directives by their first letters.
_KEYWORDS_BY_PREFIX = {
    ".inc": ".include",
    ".lib": ".lib",
    ".opt": ".option",
    ".param": ".param",
    ".macro": ".subckt",
    ".eom": ".ends",
}


def parse_number(text: str, *, in_expression: bool = False) -> float | None:
    """Return the value of a literal such as `1.5um` or `3meg`, or None if `text` is not one.

    Letters after the scale suffix are ignored. `mil` is 25.4e-6, but with `in_expression`
    (in braces, quotes or a `.param` statement) ngspice reads it as milli.
    """
    if not (match := _NUMBER.fullmatch(text.strip())):
        return None
    sign, mantissa, exponent, suffix = match[1], match[2], match[3] or "0", match[4].lower()
    if len(exponent) > 6:
        return None
    prefix_exponent, factor = _EXPONENTS.get(suffix[:1], 0), 1.0
    if suffix.startswith("meg"):
        prefix_exponent = 6
    elif suffix.startswith("mil") and not in_expression:
        prefix_exponent, factor = 0, _METRES_PER_MIL
    value = factor * float(f"{sign}{mantissa}e{int(exponent) + prefix_exponent}")
    return value if math.isfinite(value) else None


def parse_value(text: str, *, in_expression: bool = False) -> float | None:
    """Return the number in an assignment's value, or None if `text` is empty or an expression.

    The literal may be in quotes or braces, or be followed by flags such as `off`.
    """
    if not text:
        return None
    if text[0] + text[-1] in ("''", "{}"):
        return parse_number(text[1:-1], in_expression=True)
    literal, *flags = text.split()
    if not all(flag.isalpha() for flag in flags):
        return None
    return parse_number(literal, in_expression=in_expression)


def find_words(text: str) -> set[str]:
    """Return every lower-case word of `text` that may name a model, subcircuit or parameter."""
    return set(_WORD.findall(text.lower()))


def _is_literal(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def parse_keyword(line: str) -> str:
    """Return a line's first word in lower case, with a directive's standard spelling."""
    word = next(iter(line.lower().replace("(", " (").split(None, 1)), "*")
    if word[0] != ".":
        return word
    matches = (
        keyword for prefix, keyword in _KEYWORDS_BY_PREFIX.items() if word.startswith(prefix)
    )
    return next(matches, word)


def is_command(line: str) -> bool:
    """Whether ngspice would take a stripped line for a command, or the start of a script."""
    return line[:10].lower().startswith(("*#", "*ng_script", ".control"))


@dataclass(frozen=True)
class Assignment:
    """One `name=value` of a statement.

    `name` is in lower case, and `formals` is `(x, y)` in a function definition. `text` is the whole
    assignment, which starts at index `offset` of the statement's `line`.
    """

    name: str
    formals: str
    value: str
    text: str
    offset: int = 0


@dataclass(frozen=True)
class Statement:
    """One logical line: `lines` holds its physical lines, without comments or `+` signs.

    `line_number` and `last_line_number` locate it in `file`, and count from 1.
    """

    file: Path | str
    line_number: int
    last_line_number: int
    lines: tuple[str, ...]

    @cached_property
    def keyword(self) -> str:
        """The element's name or the directive, as `parse_keyword` returns it."""
        return parse_keyword(self.lines[0])

    @property
    def text(self) -> str:
        """The statement with its continuation lines."""
        return "\n+ ".join(self.lines)

    @cached_property
    def line(self) -> str:
        """The statement on one line."""
        return " ".join(self.lines)

    @property
    def arguments(self) -> list[str]:
        """The words after the first. A quoted string is one word, without its quotes."""
        return ["".join(groups) for groups in _ARGUMENT.findall(self.line)[1:]]

    def _iterate_assignments(self) -> Iterator[Assignment]:
        matches = (match for match in _ASSIGNMENT.finditer(self.line) if match[1])
        for match, next_match in pairwise(chain(matches, [None])):
            assert match
            text = self.line[match.start() : next_match and next_match.start()].rstrip(" ,")
            # The parenthesis that closes a model's parameter list is no part of the last value.
            if text.endswith(")") and text.count(")") > text.count("("):
                text = text[:-1].rstrip(" ,")
            value = text[len(match[0]) :].strip()
            yield Assignment(match[1].lower(), match[2] or "", value, text, match.start())

    @cached_property
    def positional(self) -> list[str]:
        """The words before the first assignment, from the element's name or the directive on."""
        starts = (match.start() for match in _ASSIGNMENT.finditer(self.line) if match[1])
        head = self.line[: next(starts, None)]
        if self.keyword == ".model":
            head = head.replace("(", " ").replace(")", " ")
        return [word for word in head.split() if word.lower() != "params:"]

    @property
    def model_type(self) -> str:
        """The lower-case type in a `.model` statement, such as `nmos`."""
        return "".join(self.positional[2:3]).lower()

    @cached_property
    def assignments(self) -> list[Assignment]:
        """Every `name=value`, in order. A value extends to the next assignment."""
        if self.keyword == ".func" and (function := _FUNCTION.match(self.line)):
            return [Assignment(function[1].lower(), function[2], function[3], self.line)]
        return list(self._iterate_assignments())

    @cached_property
    def values(self) -> dict[str, str]:
        """The text of each assigned value, by lower-case name. The last assignment applies."""
        return {assignment.name: assignment.value for assignment in self.assignments}

    @cached_property
    def expressions(self) -> list[tuple[str, str]]:
        """Each value that is not a literal, with the name that it is assigned to, if any."""
        if self.keyword in (".if", ".elseif"):
            return [("", self.line[len(self.keyword) :])]
        pairs = [("", text) for text in _QUOTED_EXPRESSION.findall(" ".join(self.positional))]
        if self.keyword[0] in "rclvi":
            pairs += [("", word) for word in self.positional[3:] if word.isidentifier()]
        return pairs + [(a.name, a.value) for a in self.assignments if not _is_literal(a.value)]

    def get_number(self, name: str) -> float | None:
        """Return the literal assigned to `name`, or None if it is absent or an expression."""
        return self._parse_value(self.values.get(name, ""))

    def _parse_value(self, text: str) -> float | None:
        return parse_value(text, in_expression=self.keyword == ".param")

    def find_number(self, name: str) -> float | None:
        """As `get_number` for the first assignment to `name`, without parsing those after it."""
        if name not in self._first_numbers:
            values = (a.value for a in self._iterate_assignments() if a.name == name)
            self._first_numbers[name] = self._parse_value(next(values, ""))
        return self._first_numbers[name]

    @cached_property
    def _first_numbers(self) -> dict[str, float | None]:
        return {}

    def with_value(self, name: str, value: str) -> Statement:
        """Return the statement on one line, with `value` in each assignment to `name`."""
        line = self.line
        for assignment in reversed(self.assignments):
            if assignment.name == name:
                end = assignment.offset + len(assignment.text)
                line = f"{line[: assignment.offset]}{name}={value}{line[end:]}"
        return replace(self, lines=(line,))

    def create_error(self, reason: str) -> InputError:
        """Return an error that gives `reason` with the statement's file and line number."""
        return InputError(f"{self.file}, line {self.line_number}: {reason}")


def split_lines(text: str) -> list[str]:
    """Split `text` into physical lines. Unlike `str.splitlines`, only CR and LF end one."""
    return _LINE_BREAK.split(text)


def split_statements(text: str, file: Path | str = "the netlist") -> list[Statement]:
    """Split the text of an included file into statements. `file` names it in error messages.

    Comments are dropped, and `+` and `\\\\` continuations are joined. A `*#` line, which ngspice
    executes, is a statement.
    """
    groups: list[tuple[list[int], list[str]]] = []
    ends_in_backslashes = False
    for number, raw_line in enumerate(split_lines(text), 1):
        line = raw_line.strip()
        if not line or (line[0] in "*$#" and not is_command(line)):
            ends_in_backslashes = False
            continue
        # A command is never hidden in a continuation, where a caller would not look for it.
        is_continuation = (
            groups and (ends_in_backslashes or line[0] == "+") and not is_command(line)
        )
        ends_in_backslashes = line.endswith("\\\\")
        directive = match[0] if (match := _FILE_DIRECTIVE.match(line)) else ""
        line = _TRAILING_COMMENT.split(line[len(directive) :].removesuffix("\\\\"), 1)[0]
        words = (line.removeprefix("+") if is_continuation else line).split()
        line = " ".join([directive, *words] if directive else words)
        if line and is_continuation:
            groups[-1][0].append(number)
            groups[-1][1].append(line)
        elif line:
            groups.append(([number], [line]))
    return [Statement(file, numbers[0], numbers[-1], tuple(lines)) for numbers, lines in groups]
