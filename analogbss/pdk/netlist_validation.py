"""Validates netlists from disk before they run, since a deck can execute shell commands."""

from analogbss.errors import InputError
from analogbss.pdk.conventions import find_model_lines
from analogbss.pdk.syntax import is_command, parse_keyword, split_lines, split_statements

# These describe a circuit. Any other directive could run a command or open another file.
_DIRECTIVES = {".subckt", ".ends", ".model", ".param", ".func", ".option", ".global"}
_DIRECTIVES |= {".if", ".elseif", ".else", ".endif"}
_INITIAL_CONDITIONS = {".nodeset", ".ic"}
# A (XSPICE) and N (OSDI) elements are absent: they load code or open files.
_ELEMENT_LETTERS = "bcdefghijklmopqrstuvwxyz"
FILE_DIRECTIVES = (".include", ".lib")


def is_circuit_description(keyword: str) -> bool:
    """Whether a statement with `keyword` only describes devices."""
    return keyword in _DIRECTIVES or keyword[0] in _ELEMENT_LETTERS


def validate_netlist(netlist: str, origin: str, *, is_model_block: bool = False) -> None:
    """Raise InputError if `netlist` holds more than elements, models, options and comments.

    `origin` names it in the message. Its model block, or all of it if `is_model_block`, may refer
    to files: those references are expanded before a run.
    """
    model_lines = find_model_lines(netlist)
    keywords = {statement.line_number: statement.keyword for statement in split_statements(netlist)}
    # ngspice acts on some directives before it joins continuation lines.
    for number, line in enumerate(split_lines(netlist), 1):
        if (stripped := line.strip()).startswith(".") or is_command(stripped):
            keywords[number] = parse_keyword(stripped)
    for number, keyword in sorted(keywords.items()):
        is_reference = keyword in FILE_DIRECTIVES and (is_model_block or number in model_lines)
        if not (keyword in _INITIAL_CONDITIONS or is_circuit_description(keyword) or is_reference):
            raise InputError(
                f"{origin}, line {number}: {keyword[:40]!r} is not run. A netlist may hold "
                "elements, subcircuits, models, parameters, options, .nodeset and .ic only"
            )
