"""Builds the block of a netlist that defines its transistors: a copy, or references to files.

Blocks of different content must not collide in one testbench. A copy gets a content suffix on its
global names, and plain cards are loaded inside a subcircuit. What remains global gets a guard.
"""

import json
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from analogbss.errors import InputError
from analogbss.netlisting.rendering import render_template
from analogbss.pdk import private_files
from analogbss.pdk.conventions import INSTANCE_PARAMETERS, compute_checksum, format_suffix
from analogbss.pdk.device_checks import check_device
from analogbss.pdk.model_extraction import MODEL_OPTIONS, ModelLibrary, Size, format_statements
from analogbss.pdk.model_parser import ModelFileReference, ModelReader, is_valid_reference
from analogbss.pdk.randomness import check_deterministic
from analogbss.pdk.references import compute_file_checksum, expand_block
from analogbss.pdk.renaming import append_suffix, find_global_names
from analogbss.pdk.syntax import Statement

type DeviceSizes = Mapping[str, Sequence[Size]]

_GLOBAL_GUARD = "global_models"
_MODEL_TYPES = {"nfet": "nmos", "pfet": "pmos"}
# ngspice copies a subcircuit's local definitions for each instance, and limits their number.
_MAX_SCOPED_DEFINITIONS = 500


@dataclass(frozen=True)
class ModelSource:
    """The model settings of a process description.

    `references` is by corner, the typical one first. `candidates` lists names for each device.
    """

    references: Mapping[str, Sequence[ModelFileReference]]
    overrides: Mapping[str, float]
    candidates: Mapping[str, Sequence[str]]
    is_redistributable: bool
    is_built_in: bool


@dataclass(frozen=True)
class ModelBlock:
    """One corner's model block as `text`. `Process` describes the other fields."""

    text: str
    devices: dict[str, str]
    subcircuit_devices: tuple[str, ...]
    scale: float
    global_names: frozenset[str]
    global_nodes: frozenset[str]


def build_model_blocks(
    source: ModelSource, sizes: DeviceSizes, default_sizes: DeviceSizes
) -> dict[str, ModelBlock]:
    """Return each corner's block for transistors of these `sizes`, by "nfet" and "pfet".

    `default_sizes` are those before any enlargement for yield.
    """
    reader, blocks = ModelReader(), dict[str, ModelBlock]()
    for corner, references in source.references.items():
        statements = [
            s
            for reference in references
            for s in reader.read_statements(reference.file, reference.section)
        ]
        models = _CornerModels(source, statements, sizes)
        if not (source.is_built_in and blocks):
            models.check_devices()
        if not source.is_redistributable:
            blocks[corner] = _build_referenced_block(models, references, reader, not blocks)
        elif source.is_built_in and not blocks:
            blocks[corner] = _build_standard_block(models, default_sizes)
        else:
            blocks[corner] = _build_renamed_block(models)
    return blocks


@dataclass(frozen=True)
class _CornerModels:
    source: ModelSource
    statements: list[Statement]
    sizes: DeviceSizes

    @cached_property
    def definitions(self) -> ModelLibrary:
        return ModelLibrary.from_statements(self.statements, self.source.overrides)

    @cached_property
    def devices(self) -> dict[str, str]:
        candidates = self.source.candidates
        return {
            device: self.definitions.find_device(candidates[device], model_type)
            for device, model_type in _MODEL_TYPES.items()
        }

    @cached_property
    def selected(self) -> list[Statement]:
        return self.select_bins(self.sizes)

    @cached_property
    def complete_text(self) -> str:
        """The devices' definitions with every size bin."""
        return format_statements(
            self.definitions.select_definitions(dict.fromkeys(self.devices.values()))
        )

    @property
    def nfet_guard_name(self) -> str:
        return _format_wrapper_name(self.devices["nfet"], "")

    def select_bins(self, sizes: DeviceSizes) -> list[Statement]:
        return self.definitions.select_definitions(
            {name: sizes[device] for device, name in self.devices.items()}
        )

    def check_devices(self) -> None:
        format_statements(self.selected)
        for device, name in self.devices.items():
            check_device(self.definitions.select_definitions({name: self.sizes[device]}))
        check_deterministic(self.selected, self.devices.values())

    def render_block(
        self, devices: dict[str, str], global_contents: Mapping[str, str], **values: Any
    ) -> ModelBlock:
        """`global_contents` identifies what the block leaves at the top level, by guard name."""
        options = self.definitions.options
        changed_options = sorted(
            f"{name}={value}" for name, value in options.items() if value != MODEL_OPTIONS[name]
        )
        contents = {"model_options": " ".join(changed_options), **global_contents}
        guards = {name: int(compute_checksum(text)[:7], 16) for name, text in contents.items()}
        defaults = {"copied": "", "suffix": "", "annotations": (), "wrappers": {}}
        text = render_template(
            "models", devices=devices, guards=guards, **defaults | values
        ).rstrip("\n")
        subcircuits = {*self.definitions.subcircuits, *values.get("wrappers", ())}
        subcircuit_devices = tuple(
            device for device in devices if {self.devices[device], devices[device]} & subcircuits
        )
        scale, nodes = options.get("scale") or 1.0, frozenset(self.definitions.global_nodes)
        return ModelBlock(text, devices, subcircuit_devices, scale, frozenset(), nodes)


def _build_standard_block(models: _CornerModels, default_sizes: DeviceSizes) -> ModelBlock:
    """A built-in process keeps its PDK's names at the typical corner, so the PDK can replace it."""
    statements, devices, suffix = models.selected, models.devices, ""
    default_statements = models.select_bins(default_sizes)
    default_subcircuits = ModelLibrary.from_statements(default_statements, {}).subcircuits
    # Top-level bins add up across designs. Those inside a subcircuit do not.
    if ModelLibrary.from_statements(statements, {}).subcircuits != default_subcircuits:
        suffix = format_suffix(format_statements(statements))
        statements = append_suffix(statements, suffix, default_subcircuits, ())
        devices = {
            device: name + suffix * (name in default_subcircuits)
            for device, name in devices.items()
        }
    device_names, parameters = find_global_names(statements)
    # Two bare cards can collide only with models of their own names.
    guard_name = _GLOBAL_GUARD if parameters or default_subcircuits else models.nfet_guard_name
    copied_text = format_statements(statements)
    block = models.render_block(
        devices, {guard_name: models.complete_text}, copied=copied_text, suffix=suffix
    )
    return replace(block, global_names=frozenset(device_names | parameters))


def _build_renamed_block(models: _CornerModels) -> ModelBlock:
    suffix = format_suffix(format_statements(models.selected))
    device_names, parameters = find_global_names(models.selected)
    if models.source.is_built_in:
        # Its switches have one value in every design, and a testbench may set them.
        parameters -= models.source.overrides.keys()
    copied_text = format_statements(
        append_suffix(models.selected, suffix, device_names, parameters)
    )
    devices = {device: name + suffix for device, name in models.devices.items()}
    return models.render_block(devices, {}, copied=copied_text, suffix=suffix)


def _build_referenced_block(
    models: _CornerModels,
    references: Sequence[ModelFileReference],
    reader: ModelReader,
    is_typical: bool,
) -> ModelBlock:
    definitions, overrides = models.definitions, models.source.overrides
    annotations = []
    if not (usable_references := _get_usable_references(references, reader)):
        copy = private_files.write_private_copy(models.complete_text + "\n")
        if not is_valid_reference(str(copy), is_library=False):
            raise InputError(f"ngspice cannot open {copy}; set XDG_DATA_HOME elsewhere")
        usable_references = [ModelFileReference(copy)]
        if is_typical:
            cause = next(iter(reader.incompatibilities), f"the path {references[0].file}")
            substitute = "an adapted copy that only you can read"
            _warn_about_private_file(cause, substitute, usable_references)
        annotations = [
            ("Original file", f"{compute_file_checksum(file)} {json.dumps(str(file))}")
            for file in reader.files
        ]
    elif usable_references != references and is_typical:
        cause = "a path with a space or a quote"
        _warn_about_private_file(cause, "a symbolic link", usable_references)
    content = "\n".join([*(statement.line for statement in models.statements), repr(overrides)])
    suffix = format_suffix(content)
    devices = {
        device: name if name in definitions.subcircuits else _format_wrapper_name(name, suffix)
        for device, name in models.devices.items()
    }
    wrappers = {
        devices[device]: name for device, name in models.devices.items() if devices[device] != name
    }
    is_scoped = _can_be_scoped(definitions)
    values = {"references": usable_references, "overrides": overrides, "wrappers": wrappers}
    contents = {} if is_scoped else dict.fromkeys((_GLOBAL_GUARD, models.nfet_guard_name), content)
    block_without_checksum = models.render_block(devices, contents, is_scoped=is_scoped, **values)
    annotations.append(
        ("Checksum", compute_checksum(expand_block(block_without_checksum.text, reader)))
    )
    block = models.render_block(
        devices, contents, is_scoped=is_scoped, annotations=annotations, **values
    )
    names = {*definitions.subcircuits, *definitions.models, *definitions.parameters}
    return block if is_scoped else replace(block, global_names=frozenset(names))


def _get_usable_references(
    references: Sequence[ModelFileReference], reader: ModelReader
) -> list[ModelFileReference] | None:
    """Return references that plain ngspice can follow, or None if it needs an adapted copy."""
    if reader.incompatibilities:
        return None
    usable_references = []
    for reference in references:
        file, is_library = reference.file, bool(reference.section)
        if is_library and not is_valid_reference(reference.section, is_library):
            return None
        if not is_valid_reference(str(file), is_library):
            linked_file = private_files.get_link_path(file.parent) / file.name
            if not is_valid_reference(str(linked_file), is_library):
                return None
            private_files.create_link(file.parent)
            file = linked_file
        usable_references.append(replace(reference, file=file))
    return usable_references


def _warn_about_private_file(
    cause: str, substitute: str, references: Sequence[ModelFileReference]
) -> None:
    directory = private_files.get_private_directory()
    path = next(entry.file for entry in references if entry.file.is_relative_to(directory))
    warnings.warn(
        f"ngspice cannot load the model files as they are, because of {cause}. Netlists refer to "
        f"{substitute} instead: {path}",
        stacklevel=1,
    )


def _can_be_scoped(definitions: ModelLibrary) -> bool:
    """Whether ngspice reads the files inside a subcircuit as it does at the top level."""
    count = len(definitions.parameters) + sum(map(len, definitions.models.values()))
    return not (
        definitions.subcircuits
        or definitions.global_nodes
        or definitions.has_conditionals
        or definitions.parameters.keys() & {*INSTANCE_PARAMETERS, "m"}
        or count > _MAX_SCOPED_DEFINITIONS
    )


def _format_wrapper_name(model: str, suffix: str) -> str:
    name = re.sub(r"\W", "_", model, flags=re.ASCII)
    return "m" * (not name[0].isalpha()) + name + suffix
