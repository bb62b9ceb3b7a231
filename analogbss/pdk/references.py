"""Loads the model files that a netlist's model block refers to, and detects changes to them."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from analogbss.errors import InputError, MissingModelFileError
from analogbss.pdk.conventions import (
    compute_checksum,
    exclude_guards,
    find_model_block,
    format_suffix,
    get_annotations,
    get_device_names,
)
from analogbss.pdk.device_checks import get_mosfet_levels
from analogbss.pdk.model_extraction import ModelLibrary, format_statements, get_defined_name
from analogbss.pdk.model_parser import ModelReader, expand_path
from analogbss.pdk.netlist_validation import FILE_DIRECTIVES
from analogbss.pdk.private_files import get_private_directory
from analogbss.pdk.renaming import append_suffix, find_global_names, group_definitions
from analogbss.pdk.syntax import Statement, split_statements

_MAX_CACHED_BLOCKS = 64

type _FileState = tuple[int, int, int, int] | None


@dataclass(frozen=True)
class _LoadedBlock:
    """A model block with its files read. `file_states` tells whether they have changed since.

    `texts` caches the results of `format_definitions`.
    """

    definitions: ModelLibrary
    file_states: dict[Path, _FileState]
    texts: dict[frozenset[str], str]

    def format_definitions(self, names: Collection[str]) -> str:
        """Return the text that defines those of `names` that the block defines."""
        definitions = self.definitions
        tables = (definitions.subcircuits, definitions.models, definitions.parameters)
        roots = frozenset(name for name in names if any(name in table for table in tables))
        if roots not in self.texts:
            self.texts[roots] = format_statements(
                definitions.select_definitions(dict.fromkeys(sorted(roots)))
            )
        return self.texts[roots]


_loaded_blocks: dict[str, _LoadedBlock] = {}


def expand_devices(block: str, names: Collection[str]) -> str:
    """Return the definitions in a model block's files of those `names` that they define."""
    return _load_block(block).format_definitions(names)


def expand_block(block: str, reader: ModelReader | None = None) -> str:
    """Return the definitions of a model block's two devices, with every size bin."""
    if not has_references(block):
        return block
    return _load_block(block, reader).format_definitions(get_device_names(block))


def find_mosfet_levels(netlist: str) -> frozenset[object]:
    """Return the level of every MOSFET model that `netlist` holds or refers to."""
    span = find_model_block(netlist)
    return _find_text_levels(expand_block(netlist[span]) if span else netlist)


@lru_cache(_MAX_CACHED_BLOCKS)
def _find_text_levels(text: str) -> frozenset[object]:
    return frozenset(level for _, level in get_mosfet_levels(split_statements(text)))


def check_models_unchanged(netlist: str, corner_blocks: Iterable[str] = ()) -> None:
    """Raise InputError if the referenced models are missing, or differ from those at sizing.

    `corner_blocks` are the values of `ProcessVariation.corner_models`. Copied models always pass.
    """
    span = find_model_block(netlist)
    for block in [*([netlist[span]] if span else []), *corner_blocks]:
        changed_files = list(_find_changed_originals(block))
        stored_checksums = get_annotations(block, "Checksum")
        if stored_checksums and stored_checksums[0] != compute_checksum(expand_block(block)):
            references = (s for s in split_statements(block) if s.keyword in FILE_DIRECTIVES)
            changed_files += [s.arguments[0] for s in references] or ["circuit.cir"]
        if changed_files:
            raise InputError(
                f"the transistor models in {', '.join(dict.fromkeys(changed_files))} have changed "
                "since the design was sized, so its cell models no longer describe them. Restore "
                "the files, or size or map the design again"
            )


def compute_file_checksum(file: Path) -> str:
    """Return the checksum of a model file's statements, which ignores its comments."""
    statements = split_statements(file.read_text(encoding="utf-8-sig", errors="replace"))
    return compute_checksum("\n".join(statement.line for statement in statements))


def _find_changed_originals(block: str) -> Iterator[str]:
    """Yield the sources of a private copy that differ. A missing source is not a change."""
    for annotation in get_annotations(block, "Original file"):
        checksum, _, quoted_path = annotation.partition(" ")
        with suppress(OSError, ValueError):
            file = Path(str(json.loads(quoted_path)))
            if file.is_file() and compute_file_checksum(file) != checksum:
                yield str(file)


@lru_cache(_MAX_CACHED_BLOCKS)
def has_references(block: str) -> bool:
    """Whether a model block has an `.include` or a `.lib` statement."""
    return any(statement.keyword in FILE_DIRECTIVES for statement in split_statements(block))


def _load_block(block: str, reader: ModelReader | None = None) -> _LoadedBlock:
    loaded_block = _loaded_blocks.get(block)
    if loaded_block and all(
        _get_file_state(f) == state for f, state in loaded_block.file_states.items()
    ):
        return loaded_block
    reader = reader or ModelReader()
    statements = exclude_guards(split_statements(block, "the netlist's model block"))
    top_level: list[Statement] = []
    for group in group_definitions(statements):
        if group[0].keyword == ".subckt" and any(s.keyword in FILE_DIRECTIVES for s in group):
            top_level += _hoist_definitions(group, reader)
        else:
            top_level += _read_references(group, reader)
    files = [expand_path(s.arguments[0]) for s in statements if s.keyword in FILE_DIRECTIVES]
    states = {file: _get_file_state(file) for file in files + reader.files}
    if len(_loaded_blocks) >= _MAX_CACHED_BLOCKS:
        _loaded_blocks.clear()
    definitions = ModelLibrary.from_statements(top_level, {})
    loaded_block = _loaded_blocks[block] = _LoadedBlock(definitions, states, {})
    return loaded_block


def _hoist_definitions(subcircuit: list[Statement], reader: ModelReader) -> list[Statement]:
    """Move the models that are local to `subcircuit` out of it, under names unique to it.

    ngspice would copy local models for every instance.
    """
    local_statements = [s for s in subcircuit if s.keyword in (*FILE_DIRECTIVES, ".param")]
    remainder = [s for s in subcircuit if s not in local_statements]
    name = get_defined_name(subcircuit[0])
    definitions = ModelLibrary.from_statements(
        [*_read_references(local_statements, reader), *remainder], {}
    )
    selected = definitions.select_definitions({name: None})
    devices, parameters = find_global_names(selected)
    return append_suffix(selected, format_suffix(name), devices - {name}, parameters)


def _read_references(statements: Iterable[Statement], reader: ModelReader) -> Iterator[Statement]:
    for statement in statements:
        if statement.keyword not in FILE_DIRECTIVES:
            yield statement
            continue
        name, *sections = statement.arguments or [""]
        if not (file := expand_path(name)).is_absolute():
            raise statement.create_error(f"the path {name!r} must be absolute")
        if not file.is_file():
            suggestion = "Restore it, or correct its path in circuit.cir"
            if file.is_relative_to(get_private_directory()):
                suggestion = (
                    "`analogbss characterize --process FILE` recreates it from the originals"
                )
            raise MissingModelFileError(
                f"transistor level needs the model file {file}, which the design refers to and "
                f"which does not exist. {suggestion}. The behavioural level needs no model files"
            )
        section = sections[0] if sections and statement.keyword == ".lib" else ""
        yield from reader.read_statements(file, section)


def _get_file_state(file: Path) -> _FileState:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
