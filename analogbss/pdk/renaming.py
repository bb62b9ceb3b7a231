"""Appends a suffix to the global names in model definitions, so that two sets cannot collide."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from analogbss.pdk.expressions import append_suffix_to_identifiers
from analogbss.pdk.model_extraction import get_defined_name, get_model_family, get_referenced_names
from analogbss.pdk.syntax import Statement


def find_global_names(statements: Sequence[Statement]) -> tuple[set[str], set[str]]:
    """Return the top-level names of models and subcircuits, and those of parameters."""
    devices, parameters = set[str](), set[str]()
    for statement, *_ in group_definitions(statements):
        if statement.keyword in (".model", ".subckt"):
            devices.add(get_model_family(get_defined_name(statement)))
        elif statement.keyword in (".param", ".func"):
            parameters.update(statement.values)
    return devices, parameters


def append_suffix(
    statements: Sequence[Statement],
    suffix: str,
    devices: Collection[str],
    parameters: Collection[str],
) -> list[Statement]:
    """Rename the models and subcircuits in `devices`, and the global `parameters`."""
    renamed = []
    for group in group_definitions(statements):
        names = set(parameters)
        if group[0].keyword == ".subckt":
            # A subcircuit's own parameters shadow the global ones.
            declarations = (s for s in group if s.keyword in (".subckt", ".param", ".func"))
            names -= {name for declaration in declarations for name in declaration.values}
        for statement in group:
            positional = _rename_positional(statement, suffix, devices, names)
            renamed.append(_rename_statement(statement, positional, suffix, names))
    return renamed


def group_definitions(statements: Sequence[Statement]) -> Iterator[list[Statement]]:
    """Yield each top-level statement alone, and each subcircuit whole."""
    group, depth = [], 0
    for statement in statements:
        group.append(statement)
        depth += (statement.keyword == ".subckt") - (statement.keyword == ".ends")
        if not depth:
            yield group
            group = []
    if group:
        yield group


def _rename_positional(
    statement: Statement, suffix: str, devices: Collection[str], parameters: Collection[str]
) -> list[str]:
    words = list(statement.positional)
    if statement.keyword in (".model", ".subckt", ".ends") and words[1:]:
        if (family := get_model_family(name := words[1].lower())) in devices:
            words[1] = family + suffix + name[len(family) :]
        return words
    first_device_index = len(words) - len(get_referenced_names(statement))
    is_in_expression = False
    for index, word in enumerate(words):
        is_in_expression = is_in_expression or "{" in word or "'" in word
        if index >= first_device_index and not is_in_expression and word.lower() in devices:
            words[index] = word.lower() + suffix
        elif is_in_expression or (index >= 3 and statement.keyword[0] in "rclvi"):
            words[index] = append_suffix_to_identifiers(word, suffix, parameters)
    return words


def _rename_statement(
    statement: Statement, positional: list[str], suffix: str, parameters: Collection[str]
) -> Statement:
    if statement.keyword in (".option", ".global"):
        return statement
    if statement.keyword in (".param", ".func", ".if", ".elseif"):
        keyword_length = len(statement.line.split()[0].partition("(")[0])
        body = append_suffix_to_identifiers(statement.line[keyword_length:], suffix, parameters)
        return replace(statement, lines=(statement.line[:keyword_length] + body,))
    # Words are replaced in order, so that unrecognised text between them is preserved.
    replacements = list(zip(statement.positional, positional, strict=True))
    expressions = {text for _, text in statement.expressions}
    for assignment in statement.assignments:
        value = assignment.value
        if value in expressions:
            value = append_suffix_to_identifiers(value, suffix, parameters)
        replacements.append(
            (assignment.text, assignment.text.removesuffix(assignment.value) + value)
        )
    # Both forms have the same length, so offsets in one apply to the other.
    line, multiline, chunks, start = statement.line, "\n".join(statement.lines), [], 0
    position = 0
    for old_text, new_text in replacements:
        position = line.index(old_text, position) + len(old_text)
        if old_text != new_text:
            chunks += [multiline[start : position - len(old_text)], new_text]
            start = position
    return replace(statement, lines=tuple("".join([*chunks, multiline[start:]]).split("\n")))
