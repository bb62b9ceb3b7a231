"""Converts the arguments that several public functions share: designs, signals and keywords."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

from analogbss.common.atomic_io import PathLike
from analogbss.common.toml_reader import suggest_key
from analogbss.common.units import format_quantity
from analogbss.errors import InputError, OverdriveWarning
from analogbss.signals import Signal
lazy from analogbss.characterization.experiments import parse_cell_name
lazy from analogbss.design.base import DESIGN_FILE, Design
lazy from analogbss.design.serialization import read_design
lazy from analogbss.signals.files import read_chunks
lazy from analogbss.simulation.levels import Level, parse_level

# An SI number, or text with a prefix and a unit, such as "25 mV".
type Quantity = str | float
type Recording = Signal | PathLike | Sequence[PathLike]

# An input above this fraction of the distance from vref to a supply rail is rejected.
_MAX_RAIL_FRACTION = 0.95
# Allows for the rounding of a signal that was scaled to the rated amplitude.
_AMPLITUDE_TOLERANCE = 1.001
_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


def normalize_keywords[**P, Result](function: Callable[P, Result]) -> Callable[P, Result]:
    """Make `function` accept its keywords as a specification file spells them.

    Letter case is ignored, "-" equals "_", and "yield" is `wanted_yield`. An unknown keyword
    raises `InputError` with the nearest name.
    """

    @wraps(function)
    def call_function(*args: P.args, **kwargs: P.kwargs) -> Result:
        parameter_names = function.__code__.co_varnames[
            : function.__code__.co_argcount + function.__code__.co_kwonlyargcount
        ]
        keywords: dict[str, Any] = {}
        for key, value in kwargs.items():
            name = key.lower().replace("-", "_")
            name = "wanted_yield" if name == "yield" else name
            if name not in parameter_names:
                suggestion = suggest_key(name, parameter_names)
                raise InputError(f"{function.__name__} has the unknown key {name!r}; {suggestion}")
            if name in keywords:
                raise InputError(f"{function.__name__} has the key {name!r} twice")
            keywords[name] = value
        return function(*args, **keywords)

    return call_function


def open_design(design: Design | PathLike, allow_edits: bool = False) -> Design:
    """Return `design`, loading it if it is a directory.

    `allow_edits` is for results that come from circuit.cir alone.
    """
    design = design if isinstance(design, Design) else read_design(design)
    if not allow_edits:
        design.require_unedited()
    return design


def open_design_or_cell(design_or_cell: Design | PathLike) -> Design | str:
    """Return a design, which may be edited, or else the validated name of a cell."""
    if isinstance(design_or_cell, Design) or Path(design_or_cell, DESIGN_FILE).exists():
        return open_design(design_or_cell, allow_edits=True)
    return parse_cell_name(str(design_or_cell))


def list_input_files(source: Recording | None) -> list[Path]:
    """Return the files that `source` names: none for a `Signal`."""
    if source is None or isinstance(source, Signal):
        return []
    files: Any = source if isinstance(source, list | tuple) else [source]
    if not (files and all(isinstance(file, str | os.PathLike) for file in files)):
        raise InputError("give a Signal, a file or a list of files; Signal.sampled takes an array")
    return [Path(file) for file in files]


def open_signal(source: Signal | PathLike, design: Design, interpolation: str | None) -> Signal:
    """Return the whole of `source`, validated as an input of `design`."""
    return next(open_chunks(source, design, None, interpolation))


def open_chunks(
    source: Signal | PathLike,
    design: Design,
    max_chunk_values: int | None,
    interpolation: str | None,
) -> Iterator[Signal]:
    """Yield `source`, validated as an input of `design`.

    An audio file is split into chunks of `max_chunk_values` values, if that is not None. The first
    chunk that exceeds the rated amplitude gives an `OverdriveWarning`.
    """
    if len(files := list_input_files(source)) > 1:
        raise InputError("give one file with every channel in it")
    if isinstance(source, Signal):
        chunks, remedy = iter([source]), "Scale it down"
    else:
        chunks = iter(read_chunks(files[0], design.amplitude, max_chunk_values))
        remedy = "Its volts must count from vref, not ground"
    rating = f"the design is rated for {format_quantity(design.amplitude, 'V')}"
    has_warned = False
    for chunk in chunks:
        chunk.require_channels(len(design.circuit.input_channels))
        peak = chunk.peak
        port_peak = peak / 2 if design.circuit.is_differential else peak
        if port_peak >= _MAX_RAIL_FRACTION * min(design.vref, design.vdd - design.vref):
            raise InputError(
                f"the input reaches {format_quantity(port_peak, 'V')} from the reference, which "
                f"is at a supply rail, and {rating}. {remedy}"
            )
        if peak > _AMPLITUDE_TOLERANCE * design.amplitude and not has_warned:
            warnings.warn(
                f"the input reaches {format_quantity(peak, 'V')}, and {rating}: "
                "expect more distortion",
                OverdriveWarning,
                skip_file_prefixes=(_PACKAGE_DIRECTORY,),
            )
            has_warned = True
        yield chunk.with_interpolation(interpolation)


def parse_design_level(
    design: Design,
    level: str | None,
    transistors: Iterable[str] | str,
    default: Level = "behavioural",
) -> tuple[Level, list[str]]:
    """Return the simulation level, and the instances that stay at transistor level within it.

    Raises `InputError` if the level relies on models that no longer describe an edited netlist.
    """
    transistor_instances = design.select_instances(transistors)
    parsed_level = parse_level(level, bool(transistor_instances), default)
    if parsed_level != "transistor":
        design.require_unedited()
    return parsed_level, transistor_instances
