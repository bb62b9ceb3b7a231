"""The conventions of a generated netlist: its model block, its guards and its generated names.

Stored netlists rely on them, so they are part of the file format.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from analogbss.pdk.syntax import Statement, split_lines, split_statements

END_OF_MODELS = "* End of models"
# Every generated name at a netlist's top level has this prefix, or a `format_suffix` suffix.
RESERVED_PREFIX = "abss_"
# The lower-case prefix of a generated transistor that is an instance of a subcircuit.
TRANSISTOR_INSTANCE_PREFIX = "xfet_"
# The parameters that every generated transistor is given.
INSTANCE_PARAMETERS = ("w", "l", "ad", "as", "pd", "ps")

_BLOCK_START = '"End of models".\n'
# The first statement of the `require_equal` macro in guards.cir.j2.
_GUARD_PARAMETER = re.compile(r"\.param abss_(\w+)=(\d{1,30})")
_CONTENT_SUFFIX = re.compile(r"__abss[0-9a-f]{8}")


def find_model_block(netlist: str) -> slice | None:
    """Return the span of the text between the comments that delimit the models."""
    if (start := netlist.find(_BLOCK_START)) < 0:
        return None
    start += len(_BLOCK_START)
    end = netlist.find(f"\n{END_OF_MODELS}", start - 1)
    return slice(start, max(start, end)) if end >= 0 else None


def find_model_lines(netlist: str) -> range:
    """Return the line numbers of the model block, counted from 1."""
    if not (span := find_model_block(netlist)):
        return range(0)
    return range(
        len(split_lines(netlist[: span.start])), len(split_lines(netlist[: span.stop])) + 1
    )


def get_annotations(block: str, key: str) -> list[str]:
    """Return the value of each `* key: value` comment in a model block."""
    return re.findall(rf"(?m)^\* {key}: (.*)$", block)


def get_device_names(block: str) -> list[str]:
    """Return a model block's names for the nfet and the pfet. Release 0.5 wrote none."""
    return " ".join(get_annotations(block, "Devices")).split()


def compute_checksum(text: str) -> str:
    """Return 32 hexadecimal digits of the SHA-256 digest of `text`."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def format_suffix(content: str) -> str:
    """Return the suffix that makes a name unique to `content`."""
    return f"__abss{compute_checksum(content)[:8]}"


def strip_suffix(name: str) -> str:
    """Return a device's name without its content suffix, or a cell's without its design's name."""
    if name.lower().startswith(RESERVED_PREFIX):
        return name.partition("__")[0]
    return remove_content_suffixes(name)


def remove_content_suffixes(text: str) -> str:
    """Remove every `format_suffix` suffix from a name or a message."""
    return _CONTENT_SUFFIX.sub("", text)


@dataclass(frozen=True)
class GuardMatch:
    """A guard of `statement_count` statements. Included designs must agree on `name`'s `value`."""

    name: str
    value: int
    statement_count: int


def match_guard(statements: Sequence[Statement], start_index: int) -> GuardMatch | None:
    """Match `.param`, `.if`, `Iabss_` elements and `.endif`, from `start_index` on."""
    if not (parameter := _GUARD_PARAMETER.fullmatch(statements[start_index].line)):
        return None

    def get_keyword(offset: int) -> str:
        index = start_index + offset
        return statements[index].keyword if index < len(statements) else ""

    end_offset = 2
    while get_keyword(end_offset).startswith(f"i{RESERVED_PREFIX}"):
        end_offset += 1
    if get_keyword(1) != ".if" or end_offset == 2 or get_keyword(end_offset) != ".endif":
        return None
    return GuardMatch(parameter[1], int(parameter[2]), end_offset + 1)


def _find_guards(statements: Sequence[Statement]) -> Iterator[tuple[int, GuardMatch]]:
    for index in range(len(statements)):
        if guard := match_guard(statements, index):
            yield index, guard


def get_guard_values(text: str) -> dict[str, int]:
    """Return the value of each guard in `text`, by the name of the guarded quantity."""
    return {guard.name: guard.value for _, guard in _find_guards(split_statements(text))}


def exclude_guards(statements: Sequence[Statement]) -> list[Statement]:
    """Return the `statements` that are not part of a guard."""
    guard_indices = {
        start_index + offset
        for start_index, guard in _find_guards(statements)
        for offset in range(guard.statement_count)
    }
    return [statement for index, statement in enumerate(statements) if index not in guard_indices]


def remove_guards(text: str) -> str:
    """Return `text` without the lines of its guards."""
    statements = split_statements(text)
    return remove_statements(text, set(statements) - set(exclude_guards(statements)))


def remove_statements(text: str, statements: Iterable[Statement]) -> str:
    """Return `text` without the lines of `statements`, which were split from it."""
    removed_numbers = {
        number
        for statement in statements
        for number in range(statement.line_number, statement.last_line_number + 1)
    }
    lines = enumerate(split_lines(text), 1)
    return "\n".join(line for number, line in lines if number not in removed_numbers)
