"""Reads model files as data. ngspice receives only the statements that are copied from them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from analogbss.errors import InputError
from analogbss.pdk.netlist_validation import FILE_DIRECTIVES
from analogbss.pdk.syntax import Statement, is_command, split_statements

_MAX_TOTAL_BYTES, _MAX_READ_COUNT = 200_000_000, 20_000
_IGNORED_DIRECTIVES = {".end", ".title"}
_DROPPED_DIRECTIVES = {".temp", ".protect", ".unprotect", ".prot", ".unprot"}
# These options would change the testbench that includes the file.
_TESTBENCH_OPTIONS = ("temp", "rshunt", "cshunt", "gshunt")
# The levels that other simulators give BSIM3 (PSpice and HSPICE), and ngspice's own.
_BSIM3_ALIASES, _BSIM3_LEVEL = (7, 53), 8
_UNREADABLE_TEXT = {
    "a byte-order mark": re.compile(r"\A\ufeff"),
    "a byte that is not UTF-8": re.compile(r"(?m)^[ \t]*[^*\s].*\ufffd"),
    "a `;` comment line inside a statement": re.compile(r"(?m)^[ \t]*;.*\n\s*\+"),
}


@dataclass(frozen=True)
class ModelFileReference:
    """A model file, and its `.lib` section if it has any."""

    file: Path
    section: str = ""


def is_valid_reference(name: str, is_library: bool) -> bool:
    """Whether ngspice can open the file `name` from a `.lib` or an `.include` line."""
    forbidden = r"""[\s'";$]|//""" if is_library else r"""[";$]|//"""
    return name.isprintable() and not re.search(forbidden, name)


@dataclass
class ModelReader:
    """Follows `.include` and `.lib` lines, and reads each file once.

    `incompatibilities` describes each construct read so far that plain ngspice would misread.
    """

    incompatibilities: list[str] = field(default_factory=list)
    _files: dict[Path, dict[str, list[Statement]]] = field(default_factory=dict)
    _byte_count: int = 0
    _read_count: int = 0

    @property
    def files(self) -> list[Path]:
        """The files read so far."""
        return list(self._files)

    def read_statements(
        self, file: Path, section: str = "", parents: tuple[tuple[Path, str], ...] = ()
    ) -> Iterator[Statement]:
        """Yield the statements of the `.lib` `section` of `file`, or those outside any section.

        `parents` holds the files and sections that are including this one.
        """
        file, section = file.resolve(), section.lower()
        self._read_count += 1
        if (file, section) in parents or self._read_count > _MAX_READ_COUNT:
            raise InputError(
                f"{file} includes itself, or the files are included over {_MAX_READ_COUNT} times"
            )
        if file not in self._files:
            self._files[file] = _split_sections(self._parse_file(file))
        sections = self._files[file]
        if section not in sections or (len(sections) > 1 and not sections[section]):
            section_names = ", ".join([name for name in sections if name][:12])
            suggestion = (
                f"choose a section from {section_names}"
                if section_names
                else "it has none, so give none"
            )
            raise InputError(f"{file} has no models in section {section!r}; {suggestion}")
        if len(sections) > 1 and not section:
            self.incompatibilities.append(f"{file} has .lib sections but is included whole")
        # ngspice resolves a `.lib` path from the enclosing library, or else from the testbench.
        lib_directory = [path.parent for path, name in (*parents, (file, section)) if name][-1:]
        for statement in sections[section]:
            if statement.keyword in FILE_DIRECTIVES:
                name, *arguments = statement.arguments or [""]
                included_section = arguments[0] if arguments and statement.keyword == ".lib" else ""
                if not is_valid_reference(name, bool(included_section)):
                    self._record_incompatibility(statement, "this file name")
                elif (
                    included_section
                    and lib_directory != [file.parent]
                    and not expand_path(name).is_absolute()
                ):
                    self._record_incompatibility(statement, "a relative .lib in an included file")
                if not (included_file := file.parent / expand_path(name)).is_file():
                    raise statement.create_error(f"there is no file {name!r}")
                yield from self.read_statements(
                    included_file, included_section, (*parents, (file, section))
                )
            elif statement.keyword in _DROPPED_DIRECTIVES:
                self._record_incompatibility(statement, statement.keyword)
            elif statement.keyword not in _IGNORED_DIRECTIVES:
                yield self._adapt_statement(statement)

    def _record_incompatibility(self, statement: Statement, construct: str) -> None:
        self.incompatibilities.append(
            f"{construct} ({statement.file}, line {statement.line_number})"
        )

    def _adapt_statement(self, statement: Statement) -> Statement:
        """Return `statement` in a form that ngspice reads correctly."""
        if statement.keyword == ".option":
            for name in statement.values.keys() & _TESTBENCH_OPTIONS:
                self._record_incompatibility(statement, f".option {name}")
        elif statement.keyword == ".param" and "," in statement.line:
            # ngspice 39 hangs on a comma between assignments.
            texts = [assignment.text for assignment in statement.assignments]
            if sum(text.count(",") for text in texts) < statement.line.count(","):
                self._record_incompatibility(statement, "a comma between parameters")
                return replace(statement, lines=(".param", *texts))
        elif (level := get_mosfet_level(statement)) in _BSIM3_ALIASES:
            self._record_incompatibility(statement, f"level={level:g} for BSIM3")
            return statement.with_value("level", str(_BSIM3_LEVEL))
        return statement

    def _parse_file(self, file: Path) -> list[Statement]:
        if not file.is_file():
            raise InputError(f"there is no model file {file}")
        self._byte_count += file.stat().st_size
        if self._byte_count > _MAX_TOTAL_BYTES:
            raise InputError(f"{file}: model files may total {_MAX_TOTAL_BYTES / 1e6:g} MB")
        try:
            # Only comments hold anything but ASCII, and those are dropped.
            text = file.read_text(encoding="utf-8", errors="replace")
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from None
        for construct, pattern in _UNREADABLE_TEXT.items():
            if pattern.search(text):
                self.incompatibilities.append(f"{construct} ({file})")
        statements = split_statements(text.removeprefix("\ufeff"), file)
        for statement in statements:
            if is_command(statement.lines[0]):
                keyword = statement.keyword[:40]
                raise statement.create_error(f"{keyword!r} would run commands, so it is rejected")
        return statements


def expand_path(name: str) -> Path:
    """Expand `~` and environment variables in a file name."""
    path = Path(os.path.expandvars(name))
    try:
        return path.expanduser()
    except RuntimeError:
        return path


def is_mosfet_model(statement: Statement) -> bool:
    """Whether `statement` is a `.model` of type `nmos` or `pmos`."""
    return statement.keyword == ".model" and statement.model_type in ("nmos", "pmos")


def get_mosfet_level(statement: Statement) -> float | None:
    """Return the literal `level` of a MOSFET's `.model` statement, or None."""
    return statement.find_number("level") if is_mosfet_model(statement) else None


def _split_sections(statements: list[Statement]) -> dict[str, list[Statement]]:
    sections: dict[str, list[Statement]] = {"": []}
    section = sections[""]
    for statement in statements:
        if statement.keyword == ".lib" and len(arguments := statement.arguments) == 1:
            section = sections.setdefault(arguments[0].lower(), [])
        elif statement.keyword == ".endl":
            section = sections[""]
        else:
            section.append(statement)
    return sections
