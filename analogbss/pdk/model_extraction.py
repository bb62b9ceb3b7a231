"""Extracts from a process's model files the definitions that its two transistors need.

ngspice loads those in a tenth of the time that a whole PDK takes.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from analogbss.common.toml_reader import suggest_key
from analogbss.errors import InputError
from analogbss.pdk.expressions import Formula, ParameterScope, find_identifiers
from analogbss.pdk.netlist_validation import is_circuit_description
from analogbss.pdk.syntax import Statement

# A width and a length, in metres.
type Size = tuple[float, float]

_SIZE_BIN_NAME = re.compile(r"(.+)\.\d+")
# The options that change what a model means, and their defaults. Others are left to the testbench.
MODEL_OPTIONS = {"scale": 1.0, "scalm": 1.0, "tnom": 27.0, "wnflag": 0.0, "badmos3": 0.0}
MODEL_OPTIONS |= {"defl": 1e-4, "defw": 1e-4, "defad": 0.0, "defas": 0.0, "defm": 1.0}
_CONDITIONALS = (".if", ".elseif", ".else", ".endif")


@dataclass
class ModelLibrary:
    """The top-level definitions of a set of model files, by lower-case name.

    Each statement in `parameters` has one assignment. An option's value is None if it is a flag.
    """

    parameters: dict[str, Statement] = field(default_factory=dict)
    models: dict[str, dict[str, Statement]] = field(default_factory=dict)
    subcircuits: dict[str, list[Statement]] = field(default_factory=dict)
    options: dict[str, float | None] = field(default_factory=dict)
    global_nodes: set[str] = field(default_factory=set)
    has_conditionals: bool = False

    @classmethod
    def from_statements(
        cls, statements: Iterable[Statement], overrides: Mapping[str, float]
    ) -> ModelLibrary:
        """Collect the definitions in `statements`. `overrides` replaces parameters' values.

        As in ngspice, a parameter's last value applies, and a model's first definition. A
        top-level `.if` selects among models, and has no effect on other definitions.
        """
        library = cls()
        body: list[Statement] = []
        top_level, options, depth = [], [], 0
        for statement in statements:
            if statement.keyword == ".option":
                options.append(statement)
            elif statement.keyword == ".global":
                library.global_nodes.update(map(str.lower, statement.arguments))
            elif depth or statement.keyword == ".subckt":
                if not depth:
                    body = []
                    library.subcircuits.setdefault(get_defined_name(statement), body)
                # An element of any type may be in a subcircuit that is never selected.
                if not statement.keyword[0].isalpha():
                    check_statement(statement)
                depth += (statement.keyword == ".subckt") - (statement.keyword == ".ends")
                body.append(statement)
            elif statement.keyword in (".param", ".func"):
                library.parameters |= split_parameters(statement)
            else:
                top_level.append(statement)
        if depth:
            raise body[0].create_error("this subcircuit has no .ends")
        for name, value in overrides.items():
            line = f".param {name}={value!r}"
            library.parameters[name] = Statement("[parameters]", 1, 1, (line,))
        scope = ParameterScope(build_formulas(library.parameters.values()))
        library.has_conditionals = any(s.keyword == ".if" for s in top_level)
        for statement in select_branches(top_level, scope, strict=True):
            library._add_model(statement)
        for statement in options:
            library._add_options(statement, scope)
        return library

    def _add_model(self, statement: Statement) -> None:
        check_statement(statement)
        if statement.keyword != ".model":
            raise statement.create_error(
                f"{statement.keyword[:40]!r} is not valid outside a subcircuit in a model file; "
                "start a title or a comment with *"
            )
        name = get_defined_name(statement)
        self.models.setdefault(get_model_family(name), {}).setdefault(name, statement)

    def _add_options(self, statement: Statement, scope: ParameterScope) -> None:
        flags = [word.lower() for word in statement.positional]
        for name, text in statement.values.items():
            expression, *trailing_words = (
                [text] if text.endswith(("'", "}")) else text.split() or [""]
            )
            flags += map(str.lower, trailing_words)
            if name in MODEL_OPTIONS:
                if not isinstance(value := scope.evaluate_expression(expression), float):
                    raise statement.create_error(f"option {name}={text[:40]} is not a constant")
                self.options[name] = value
        self.options |= {name: None for name in flags if name in MODEL_OPTIONS}

    def find_device(self, names: Sequence[str], model_type: str) -> str:
        """Return the first of `names` that is defined. A model must be of `model_type`."""
        for name in map(str.lower, names):
            if name in self.subcircuits:
                return name
            for model in self.models.get(name, {}).values():
                if (actual_type := model.model_type) != model_type and not is_osdi_model(model):
                    raise model.create_error(
                        f"{name} is needed as {model_type}, but it is {actual_type}"
                    )
                return name
        defined_names = [*self.subcircuits, *self.models]
        suggestion = (
            suggest_key(names[0].lower(), defined_names[:400])
            if defined_names
            else "they define no model at all"
        )
        raise InputError(f"the model files define no {names[0]!r}; {suggestion[:300]}")

    def select_definitions(self, sizes: Mapping[str, Sequence[Size] | None]) -> list[Statement]:
        """Return the statements that define each named device.

        A device keeps the size bins for its widths and lengths (m), or all of them for None.
        """
        parameters = self.parameters.keys() & sizes.keys()
        selected: dict[int, list[Statement]] = {}
        for device, device_sizes in sizes.items():
            pending, visited = [device], {device}
            while pending:
                for key, statements in self._select_named(pending.pop(), device_sizes):
                    selected[key] = statements
                    names = {name for s in statements for name in get_referenced_names(s)} - visited
                    pending += sorted(names)
                    visited |= names
        statements = [statement for group in selected.values() for statement in group]
        unresolved = statements + [self.parameters[name] for name in parameters]
        while unresolved:
            for _, text in unresolved.pop().expressions:
                names = (self.parameters.keys() & find_identifiers(text)) - parameters
                parameters |= names
                unresolved += [self.parameters[name] for name in names]
        lines = [
            f".option {name}" + ("" if value is None else f"={value:.12g}")
            for name, value in self.options.items()
        ]
        nodes = {word.lower() for s in statements if s.keyword[0] != "." for word in s.positional}
        lines += [f".global {node}" for node in sorted(self.global_nodes & nodes)]
        header = [Statement("the model files", 1, 1, (line,)) for line in lines]
        declarations = [s for name, s in self.parameters.items() if name in parameters]
        return header + declarations + statements

    def _select_named(
        self, name: str, sizes: Sequence[Size] | None
    ) -> Iterator[tuple[int, list[Statement]]]:
        for model in _remove_unused_bins(list(self.models.get(name, {}).values()), sizes):
            yield id(model), [model]
        if body := self.subcircuits.get(name):
            yield id(body), _remove_unused_bins(body, sizes)


def format_statements(statements: Iterable[Statement]) -> str:
    """Return the statements as netlist text. Raises InputError if one is not safe to run."""
    return "\n".join(check_statement(statement).text for statement in statements)


def check_statement(statement: Statement) -> Statement:
    """Return `statement` if it only describes devices that ngspice has built in."""
    is_osdi_element = statement.keyword[0] == "n" and len(statement.positional) > 3
    if is_osdi_element or statement.keyword in (".osdi", ".pre_osdi", ".hdl"):
        raise create_osdi_error(statement)
    if not is_circuit_description(statement.keyword):
        raise statement.create_error(
            f"{statement.keyword[:40]!r} is not read. A model file may hold models, "
            "subcircuits, parameters, options and includes; start a comment with *"
        )
    return statement


def is_osdi_model(model: Statement) -> bool:
    """Whether a model's type is a Verilog-A module of one of the common compact models."""
    return model.model_type.startswith(
        ("psp", "bsim", "ekv", "hisim")
    ) or model.model_type.endswith("va")


def create_osdi_error(statement: Statement) -> InputError:
    """Return the error for a `statement` that needs a compiled Verilog-A model."""
    name = " ".join(statement.positional[: 1 + (statement.keyword == ".model")])
    return statement.create_error(
        f"{name[:60]} needs OSDI (a compiled Verilog-A model), which analogbss does not load. "
        "Use a card for a model that ngspice has built in, such as BSIM3 or BSIM4"
    )


def split_parameters(statement: Statement) -> dict[str, Statement]:
    """Return one statement for each assignment in a `.param` or `.func` statement."""
    if statement.keyword == ".func":
        return {assignment.name: statement for assignment in statement.assignments}
    return {a.name: replace(statement, lines=(f".param {a.text}",)) for a in statement.assignments}


def build_formulas(statements: Iterable[Statement]) -> dict[str, Formula]:
    """Return the formula of each assignment in `statements`, by lower-case name."""
    return {
        a.name: Formula(a.value, tuple(find_identifiers(a.formals)) if a.formals else None)
        for statement in statements
        for a in statement.assignments
    }


def select_branches(
    statements: Iterable[Statement], scope: ParameterScope, *, strict: bool = False
) -> Iterator[Statement]:
    """Yield the statements that are not in a false branch of an `.if`.

    A condition that is not constant is an error if `strict`. Otherwise it is yielded itself, and
    its branch is kept along with those that follow.
    """
    # For each open `.if`: whether the current branch applies, and whether one has been taken.
    stack: list[tuple[bool, bool]] = []
    for statement in statements:
        if statement.keyword not in _CONDITIONALS:
            if all(is_active for is_active, _ in stack):
                yield statement
            continue
        if statement.keyword != ".if" and not stack:
            raise statement.create_error(f"{statement.keyword} has no matching .if")
        is_taken = statement.keyword != ".if" and stack.pop()[1]
        if statement.keyword == ".endif":
            continue
        if is_taken or not all(is_active for is_active, _ in stack):
            stack.append((False, True))
            continue
        value = (
            scope.evaluate_expression(statement.expressions[0][1])
            if statement.keyword != ".else"
            else 1.0
        )
        if not isinstance(value, float):
            if strict:
                raise statement.create_error(
                    "the condition is not a constant of defined parameters"
                )
            yield statement
        stack.append((value != 0, isinstance(value, float) and value != 0))


def get_referenced_names(statement: Statement) -> list[str]:
    """Return the words of an element that may name a model or a subcircuit."""
    words = [word.lower() for word in statement.positional]
    first_index = {"x": max(1, len(words) - 1), "m": 5, "q": 4, ".": len(words)}
    return words[first_index.get(statement.keyword[0], 3) :]


def get_defined_name(statement: Statement) -> str:
    """Return the lower-case name that a `.model` or `.subckt` statement defines."""
    if not (names := statement.positional[1:]):
        raise statement.create_error(f"{statement.keyword} needs a name")
    return names[0].partition("(")[0].lower()


def get_model_family(model: str) -> str:
    """Return the name that all of a model's size bins share."""
    return match[1] if (match := _SIZE_BIN_NAME.fullmatch(model)) else model


def is_size_bin(statement: Statement) -> bool:
    """Whether `statement` defines one size bin of a model, as `nch.3` is of `nch`."""
    return statement.keyword == ".model" and bool(
        _SIZE_BIN_NAME.fullmatch(get_defined_name(statement))
    )


def covers_size(model: Statement, size: Size) -> bool:
    """Whether ngspice may select the size bin `model` for a transistor of `size`.

    The margins allow for a size on a bin's edge, and for a subcircuit that shrinks its device.
    """
    return all(
        (model.find_number(f"{axis}min") or 0.0) <= 1.01 * length
        and 0.89 * length <= (model.find_number(f"{axis}max") or length)
        for axis, length in zip("wl", size, strict=True)
    )


def _remove_unused_bins(
    statements: list[Statement], sizes: Sequence[Size] | None
) -> list[Statement]:
    """Remove the size bins that cover none of `sizes`, which ngspice copies for each instance."""
    if sizes is None:
        return statements
    bins = list(filter(is_size_bin, statements))
    for size in sizes if bins else ():
        if not any(covers_size(model, size) for model in bins):
            raise bins[0].create_error(
                f"no size bin of {get_model_family(get_defined_name(bins[0]))} covers "
                f"W = {size[0] * 1e6:g} um and L = {size[1] * 1e6:g} um; set other [sizes] in the "
                "process description"
            )
    unused = {id(model) for model in bins if not any(covers_size(model, size) for size in sizes)}
    return [statement for statement in statements if id(statement) not in unused]
