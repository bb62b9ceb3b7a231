"""Loading of a filter specification from a TOML file, a SciPy system or keyword options."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from analogbss.common.atomic_io import PathLike
from analogbss.common.defaults import OBJECTIVES, PROCESS
from analogbss.common.toml_reader import (
    Boolean,
    parse_with,
    read_toml,
    validate_keys,
    validate_table,
)
from analogbss.common.units import format_quantity, parse_choice, parse_quantity, parse_temperature
from analogbss.errors import InputError
from analogbss.filters.specification.constraints import FilterConstraints
from analogbss.filters.specification.scipy_system import convert_system_to_options
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.specification.target_parser import parse_target
from analogbss.filters.specification.target_table import TargetTable
from analogbss.filters.topologies import get_topology

FORMAT_VERSION = 1


@dataclass(frozen=True)
class FilterSpecification:
    """A complete request for a filter.

    Attributes
    ----------
    target : FilterTarget
        The transfer function.
    constraints : FilterConstraints
        The constraints on the circuit.
    process : str or path
        The name or file of the process.
    temperature : float or None
        In °C. None selects the temperature of the process.
    supply : float or None
        In V. None selects the supply of the process.
    has_explicit_tolerance : bool
        Whether `constraints.tolerance` was given, as opposed to the default.
    name, limits, trim, target_yield, noise_band
        The options that all design kinds share, still unparsed. None means absent.
    """

    target: FilterTarget
    constraints: FilterConstraints
    process: PathLike
    temperature: float | None
    supply: float | None
    has_explicit_tolerance: bool
    name: Any
    limits: Any
    trim: Any
    target_yield: Any
    noise_band: Any


def _parse_topology_name(value: Any) -> str:
    return get_topology(value).name


def _parse_objective(value: Any) -> str:
    return parse_choice(value, OBJECTIVES, "optimize")


def _parse_process(value: Any) -> PathLike:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"process must be a name or a file, not {value!r}")
    return value


_Capacitance = Annotated[float, parse_with(parse_quantity, "F")]
_CapacitanceOrZero = Annotated[float, parse_with(parse_quantity, "F", allow_zero=True)]


class SpecificationTable(TargetTable):
    """All keys of a filter specification, which docs/filters.md defines. None means absent."""

    topology: Annotated[str, BeforeValidator(_parse_topology_name)] | None = None
    min_capacitor: _CapacitanceOrZero | None = None
    max_capacitor: _Capacitance | None = None
    unit_capacitor: _Capacitance | None = None
    equal_capacitors: Boolean | None = None
    total_capacitance: _Capacitance | None = None
    power: Annotated[float, parse_with(parse_quantity, "W")] | None = None
    load: _CapacitanceOrZero | None = None
    amplitude: Annotated[float, parse_with(parse_quantity, "V")] | None = None
    tolerance: Annotated[float, parse_with(parse_quantity, "dB")] | None = None
    differential: Boolean | None = None
    thd_frequency: Annotated[float, parse_with(parse_quantity, "Hz")] | None = None
    optimize: Annotated[str, BeforeValidator(_parse_objective)] | None = None
    process: Annotated[Any, BeforeValidator(_parse_process)] = PROCESS
    temperature: Annotated[float, BeforeValidator(parse_temperature)] | None = None
    supply: Annotated[float, parse_with(parse_quantity, "V")] | None = None
    name: Any = None
    limits: Any = None
    trim: Any = None
    yield_: Any = None
    noise_band: Any = None


def load_specification(source: Any, options: Mapping[str, Any]) -> FilterSpecification:
    """Load and validate a filter specification.

    Parameters
    ----------
    source : path, scipy.signal.lti, tuple or None
        A TOML specification, or a transfer function in a form that `scipy.signal.lti` accepts.
    options : mapping
        Specification keys that override `source`. The key `yield` may be spelt `wanted_yield`.
        None values are ignored, and `limits` is merged with that of `source`.

    Returns
    -------
    FilterSpecification
        The validated request.
    """
    table = load_table(SpecificationTable, source, options)
    return build_specification(table, parse_target(table))


def load_table[Table: SpecificationTable](
    model: type[Table], source: Any, options: Mapping[str, Any]
) -> Table:
    """Merge `source` and `options` as `load_specification` does, and validate each key alone."""
    values: dict[str, Any] = {}
    if isinstance(source, str | os.PathLike):
        values = _read_specification_file(model, source)
    elif source is not None:
        values = convert_system_to_options(source)
    overrides = _select_given_values(
        model,
        {"yield" if key == "wanted_yield" else key: value for key, value in options.items()},
        "size",
    )
    if isinstance(values.get("limits"), dict) and isinstance(overrides.get("limits"), dict):
        overrides["limits"] = values["limits"] | overrides["limits"]
    # Values are validated after the merge, so an option can override an invalid value in the file.
    return validate_table(model, values | overrides, "size")


def build_specification(table: SpecificationTable, target: FilterTarget) -> FilterSpecification:
    """Return the request for `target` with the other keys of `table`."""
    return FilterSpecification(
        target=target,
        constraints=_build_constraints(table),
        process=table.process,
        temperature=table.temperature,
        supply=table.supply,
        has_explicit_tolerance=table.tolerance is not None,
        name=table.name,
        limits=table.limits,
        trim=table.trim,
        target_yield=table.yield_,
        noise_band=table.noise_band,
    )


def _read_specification_file(model: type[SpecificationTable], path: PathLike) -> dict[str, Any]:
    """Return the keys in `path`. A `process` file in the same directory takes precedence."""
    values = read_toml(
        path,
        FORMAT_VERSION,
        lambda document: _select_given_values(model, document, "the file"),
        default_version=1,
    )
    if "process" in values:
        process_path = Path(path).parent / str(values["process"])
        if process_path.is_file():
            values["process"] = process_path
    return values


def _select_given_values(
    model: type[SpecificationTable], table: dict[str, Any], table_name: str
) -> dict[str, Any]:
    """Reject unknown keys, and return the values that are not None under normalised keys."""
    known_keys = (field.alias or name for name, field in model.model_fields.items())
    values = validate_keys(table, (), dict.fromkeys(known_keys), table_name)
    return {key: value for key, value in values.items() if value is not None}


def _build_constraints(table: SpecificationTable) -> FilterConstraints:
    """Return the constraints in `table`. A default capacitor limit adapts to an explicit one."""
    keys = {field.name for field in fields(FilterConstraints)}
    values = {key: value for key, value in table if key in keys and value is not None}
    defaults = FilterConstraints()
    lower_key = max(("min_capacitor", "unit_capacitor"), key=lambda key: values.get(key, 0))
    minimum = values.get(lower_key, 0)
    maximum = values.setdefault("max_capacitor", max(defaults.max_capacitor, minimum))
    values.setdefault("min_capacitor", min(defaults.min_capacitor, maximum))
    if minimum > maximum:
        raise InputError(
            f"max_capacitor={format_quantity(maximum, 'F')} is below "
            f"{lower_key}={format_quantity(minimum, 'F')}"
        )
    return FilterConstraints(**values)
