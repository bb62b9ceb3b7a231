"""The schema of a process description's TOML file. docs/processes.md explains the keys."""

import os
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ValidationInfo, field_validator, model_validator

from analogbss.common.atomic_io import PathLike
from analogbss.common.toml_reader import (
    ONE_OR_MANY,
    Boolean,
    Number,
    Text,
    TomlTable,
    parse_number,
    parse_with,
    validate_keys,
    validate_table,
)
from analogbss.common.units import (
    parse_choice,
    parse_fraction,
    parse_quantity,
    parse_signed,
    parse_temperature,
)
from analogbss.errors import InputError
from analogbss.pdk.model_extraction import Size
from analogbss.pdk.model_parser import ModelFileReference, expand_path
from analogbss.pdk.variation import MILLIVOLT_MICRON, UNIT_FACTOR, PelgromModel

FORMAT_VERSION = 1
BUILT_IN_DIRECTORY = Path(str(resources.files("analogbss.models")))
_DEFAULTS_FILE = BUILT_IN_DIRECTORY / "defaults.toml"
# Where ciel and its predecessor, volare, install PDKs under the home directory.
_PDK_DIRECTORIES = (".ciel", ".volare")
_CORNER_PLACEHOLDER = "{corner}"
_MAX_CORNER_COUNT = 30
# Metres. A larger size was written without its unit.
_MAX_TRANSISTOR_SIZE = 0.01

_Length = Annotated[float, parse_with(parse_quantity, "m")]
_SignedLength = Annotated[float, parse_with(parse_signed, "m")]
_Voltage = Annotated[float, parse_with(parse_quantity, "V")]
_Unitless = Annotated[float, parse_with(parse_quantity, "")]
_Current = Annotated[float, parse_with(parse_quantity, "A")]
_Fraction = Annotated[float, parse_with(parse_fraction)]
_Factor = Annotated[tuple[Number, ...], ONE_OR_MANY]
_Names = Annotated[list[Text], ONE_OR_MANY]
_MirrorStyle = Annotated[str, parse_with(parse_choice, ("stacked", "low_voltage"))]


class SizeTable(TomlTable):
    """One role's entry in `[sizes]`, in metres."""

    w: _Length
    l: _Length  # noqa: E741


class ModelFileTable(TomlTable):
    """One entry of `models`."""

    file: Text
    section: Text = ""


class DeviceMismatchTable(TomlTable):
    """One device's entry in `[mismatch]`. `threshold` is in mV um."""

    threshold: _Unitless
    shorter: _SignedLength = 0.0
    narrower: _SignedLength = 0.0
    length_factor: _Factor = UNIT_FACTOR
    width_factor: _Factor = UNIT_FACTOR
    area_factor: _Factor = UNIT_FACTOR

    @field_validator("threshold")
    @classmethod
    def _check_threshold(cls, threshold: float) -> float:
        if not 0.01 <= threshold <= 1000:
            raise InputError(f"threshold is in mV um, such as 5.0, not {threshold:g}")
        return threshold

    @field_validator("length_factor", "width_factor", "area_factor")
    @classmethod
    def _check_factor(cls, terms: tuple[float, ...], info: ValidationInfo) -> tuple[float, ...]:
        if len(terms) != 2 or terms[0] <= 0 or terms[1] < 0:
            raise InputError(
                f"{info.field_name} must be [a, b] with a > 0 and b >= 0, for the factor "
                f"a + b / size, not {list(terms)}"
            )
        return terms

    def to_pelgrom_model(self) -> PelgromModel:
        factors = ((a, b) for a, b in (self.length_factor, self.width_factor, self.area_factor))
        a_vt = self.threshold * MILLIVOLT_MICRON
        return PelgromModel(a_vt, self.shorter, self.narrower, *factors)


class MismatchTable(TomlTable):
    """The `[mismatch]` table."""

    nfet: DeviceMismatchTable
    pfet: DeviceMismatchTable
    assumed: Boolean = False

    @field_validator("nfet", "pfet", mode="before")
    @classmethod
    def _expand_threshold(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"threshold": value}


def _expand_file_name(entry: Any) -> Any:
    return {"file": entry} if isinstance(entry, str) else entry


class ProcessDescription(TomlTable):
    """A description file. `from_document` fills in the keys that it omits from defaults.toml.

    `sizes` holds only the roles that the file gives.
    """

    models: Annotated[
        list[Annotated[ModelFileTable, BeforeValidator(_expand_file_name)]], ONE_OR_MANY
    ]
    nfet: _Names
    pfet: _Names
    vdd: _Voltage
    temperature: Annotated[float, BeforeValidator(parse_temperature)]
    min_length: Annotated[float, parse_with(parse_quantity, "m", allow_zero=True)]
    max_width: _Length
    max_length: _Length
    diffusion: _Length
    capacitor_density: _Unitless
    capacitor_tolerance: _Fraction | None
    corners: _Names
    mismatch: MismatchTable
    currents: Annotated[list[_Current], ONE_OR_MANY]
    summing_cells: Annotated[str, parse_with(parse_choice, ("linear", "plain"))]
    parameters: dict[str, float]
    redistributable: Boolean
    efficient_cells: Boolean
    thesis_voltages: Annotated[list[Number], ONE_OR_MANY]
    sizes: dict[str, SizeTable] = {}  # noqa: RUF012
    vref: _Voltage | None = None
    mirrors: _MirrorStyle | None = None
    pdk: Text | None = None
    length_unit: _Length | None = None

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Self:
        """Validate the top-level table of a description, whose keys are in lower case."""
        defaults = {key: value for key, value in _read_defaults().items() if key != "sizes"}
        del defaults["stacked_from"]
        return validate_table(cls, {**defaults, **document})

    @field_validator("capacitor_tolerance", "mirrors", "pdk", "length_unit", mode="before")
    @classmethod
    def _replace_empty_value(cls, value: Any) -> Any:
        return value or None

    @field_validator("sizes", mode="before")
    @classmethod
    def _check_roles(cls, table: Any) -> dict[str, Any]:
        sizes = validate_keys(table, (), dict.fromkeys(_read_defaults()["sizes"]), "[sizes]")
        return {role: size for role, size in sizes.items() if size is not None}

    @field_validator("parameters", mode="before")
    @classmethod
    def _parse_parameters(cls, table: Any) -> dict[str, float]:
        keys = map(str.lower, table) if isinstance(table, dict) else ()
        spice_names = dict.fromkeys(key for key in keys if key.isascii() and key.isidentifier())
        values = validate_keys(table, (), spice_names, "[parameters]")
        return {name: parse_number(value, name) for name, value in values.items()}

    @field_validator("currents")
    @classmethod
    def _check_currents(cls, currents: list[float]) -> list[float]:
        if len(currents) != 2 or not 10 <= max(currents) / min(currents) <= 1e7:
            raise InputError(
                "currents must be a minimum and a maximum, one to seven decades apart, not "
                f"{currents}"
            )
        return sorted(currents)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.reference_voltage >= self.vdd:
            raise InputError(f"vref={self.vref:g} V must be below vdd={self.vdd:g} V")
        if not 1 <= len(set(self.corners)) == len(self.corners) <= _MAX_CORNER_COUNT:
            raise InputError(
                f"corners must be 1 to {_MAX_CORNER_COUNT} different names, not "
                f"{str(self.corners)[:200]}"
            )
        names = (name for entry in self.models for name in (entry.file, entry.section))
        if len(self.corners) > 1 and not any(_CORNER_PLACEHOLDER in name for name in names):
            raise InputError(
                f"with several corners, a model file or section needs {_CORNER_PLACEHOLDER} in its "
                "name"
            )
        return self

    @property
    def reference_voltage(self) -> float:
        """`vref`, or by default half of `vdd`."""
        return self.vref or self.vdd / 2

    @property
    def mirror_style(self) -> str:
        """`mirrors`, or by default the style that `vdd` has the headroom for."""
        is_stacked = self.vdd >= _read_defaults()["stacked_from"]
        return self.mirrors or ("stacked" if is_stacked else "low_voltage")

    def with_supply(self, supply: float) -> Self:
        """Return the description at the lower `supply` (V), with `vref` scaled in proportion."""
        if supply > self.vdd:
            raise InputError(
                f"supply={supply:g} V must not exceed the process's vdd={self.vdd:g} V"
            )
        if supply == self.vdd:
            return self
        vref = round(self.reference_voltage * supply / self.vdd, 4)
        # An explicit mirror style was chosen for the full supply.
        mirrors = self.mirrors if supply >= _read_defaults()["stacked_from"] else "low_voltage"
        return self.model_copy(update={"vdd": supply, "vref": vref, "mirrors": mirrors})

    def compute_sizes(self, default_size_factor: float = 1.0) -> dict[str, Size]:
        """Return each role's width and length in metres.

        `default_size_factor` multiplies both for each role that the file omits. A transistor with
        a side under `min_length` is then enlarged at the same W/L.
        """
        sizes: dict[str, Size] = {}
        for role, default_table in _read_defaults()["sizes"].items():
            if isinstance(default_table, str) and role not in self.sizes:
                sizes[role] = sizes[default_table]
                continue
            table = self.sizes.get(role) or validate_table(SizeTable, default_table)
            if max(table.w, table.l, self.min_length) > _MAX_TRANSISTOR_SIZE:
                raise InputError(
                    f"min_length={self.min_length:g} and the size of {role} (w={table.w:g}, "
                    f'l={table.l:g}) are in metres: write 4e-6 or "4 um"'
                )
            factor = 1.0 if role in self.sizes else default_size_factor
            factor = max(factor, self.min_length / min(table.w, table.l))
            sizes[role] = table.w * factor, table.l * factor
        if self.mirror_style == "stacked":
            del sizes["cascode_bias"]
        return sizes

    def resolve_model_files(self, directory: Path, corner: str) -> list[ModelFileReference]:
        """Return the model files of `corner`. Without `pdk`, paths are relative to `directory`."""
        paths = [
            expand_path(entry.file.replace(_CORNER_PLACEHOLDER, corner)) for entry in self.models
        ]
        sections = (entry.section.replace(_CORNER_PLACEHOLDER, corner) for entry in self.models)
        root = directory if self.pdk is None else _find_pdk_root(self.pdk, paths)
        return [
            ModelFileReference((root / path).absolute(), section)
            for path, section in zip(paths, sections, strict=True)
        ]


def find_description_file(process: PathLike) -> Path:
    """Return the description of the built-in process of that name, or else the file `process`."""
    files = sorted(BUILT_IN_DIRECTORY.glob("*.toml"))
    built_in_files = {file.stem: file for file in files if file != _DEFAULTS_FILE}
    if isinstance(process, str) and (file := built_in_files.get(process.strip().lower())):
        return file
    if not Path(process).is_file():
        raise InputError(
            f"{os.fspath(process)!r} is neither a process description's file nor a built-in "
            f"process: {', '.join(built_in_files)}"
        )
    return Path(process)


@cache
def _read_defaults() -> Mapping[str, Any]:
    return tomllib.loads(_DEFAULTS_FILE.read_text(encoding="utf-8"))


def _find_pdk_root(family: str, relative_paths: list[Path]) -> Path:
    """Return the first installation directory that holds all of `relative_paths`."""
    roots = [Path.home() / directory for directory in _PDK_DIRECTORIES]
    if configured_root := os.environ.get("PDK_ROOT"):
        roots = [expand_path(configured_root)]
    reported_files = []
    for root in roots:
        missing_files = [root / path for path in relative_paths if not (root / path).is_file()]
        if not missing_files:
            return root
        reported_files.append(str(missing_files[0]))
    raise InputError(
        f"the {family} PDK is not installed: there is no {' or '.join(reported_files)}. Run `pip "
        f"install ciel`, pick a version from `ciel ls-remote --pdk-family {family}`, and run `ciel "
        f"enable --pdk-family {family} VERSION`. If it is elsewhere, set PDK_ROOT"
    )
