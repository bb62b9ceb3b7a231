"""Validation of the specification keys that describe a target.

Each value is validated alone. `target_parser` checks that the keys form a complete target.
"""

import re
from typing import Annotated, Any

import numpy as np

from analogbss.common.toml_reader import (
    ONE_OR_MANY,
    TomlTable,
    as_list,
    parse_integer,
    parse_with,
)
from analogbss.common.units import parse_choice, parse_quantity
from analogbss.errors import InputError
from analogbss.filters.specification.families import FAMILIES
from analogbss.filters.specification.target import MAX_POLES

_MIN_RIPPLE_DB, _MAX_ATTENUATION_DB = 1e-6, 200


def _parse_family(value: Any, name: str) -> str:
    text = str(value).strip().lower()
    aliases = {family.scipy_name: family_name for family_name, family in FAMILIES.items()}
    return parse_choice(aliases.get(text, text), FAMILIES, name)


def _parse_order(value: Any, name: str) -> int:
    return parse_integer(parse_quantity(value, "", name, allow_zero=True), name)


def _parse_edges(value: Any, name: str) -> list[float]:
    return sorted(parse_quantity(edge, "Hz", name) for edge in as_list(value))


def _parse_attenuation(value: Any, name: str, minimum: float = 0.0) -> float:
    attenuation = parse_quantity(value, "dB", name)
    if not minimum <= attenuation <= _MAX_ATTENUATION_DB:
        raise InputError(
            f"{name} must be from {minimum:g} to {_MAX_ATTENUATION_DB} dB, not {attenuation:g} dB"
        )
    return attenuation


def _parse_complex(value: Any, name: str, allow_pair: bool) -> complex:
    """Parse a number, text such as "-1e3+2e3j" or, with `allow_pair`, `[real, imaginary]`."""
    try:
        if isinstance(value, str):
            return complex(re.sub(r"i$", "j", value.replace(" ", "").lower()))
        if allow_pair and isinstance(value, list | tuple):
            real, imaginary = value
            return complex(real, imaginary)
        return complex(value)
    except TypeError, ValueError:
        suggestion = "; put spaces between numbers" if "," in str(value) else ""
        raise InputError(
            f"{name}: {value!r} is not a number such as -1e3 or -1e3+2e3j{suggestion}"
        ) from None


def _parse_complex_list(value: Any, name: str, allow_pairs: bool = False) -> list[complex]:
    numbers = [_parse_complex(item, name, allow_pairs) for item in as_list(value)]
    if len(numbers) > 2 * MAX_POLES:
        raise InputError(
            f"{name} has {len(numbers)} values, but a filter may have at most {MAX_POLES} poles"
        )
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} must be finite, not {value!r}")
    return numbers


def _parse_real_list(value: Any, name: str) -> list[float]:
    numbers = _parse_complex_list(value, name)
    if not any(numbers) or any(abs(number.imag) > 1e-9 * abs(number) for number in numbers):
        raise InputError(f"{name} must be real and not zero, but it is {value!r}")
    return [number.real for number in numbers]


def _parse_gain(value: Any, name: str) -> float:
    if len(gains := _parse_real_list(value, name)) > 1:
        raise InputError(f"{name} must be one number, not {value!r}")
    return gains[0]


def _parse_coefficients(value: Any, name: str) -> list[float]:
    """Parse a list, or text such as "1 0 4e6", and remove leading zeros."""
    items = re.split(r",?\s+", value.strip("[] ")) if isinstance(value, str) else value
    return list(np.trim_zeros(_parse_real_list(items, name), "f"))


_Edges = Annotated[list[float], parse_with(_parse_edges)]
_ComplexRoots = Annotated[list[complex], parse_with(_parse_complex_list, allow_pairs=True)]
_Coefficients = Annotated[list[float], parse_with(_parse_coefficients)]


class StageTable(TomlTable):
    """The keys of one transfer function, which docs/filters.md defines. None means absent.

    Frequencies are in Hz and in ascending order, attenuations in dB, and roots in rad/s.
    """

    order: Annotated[int, parse_with(_parse_order)] | None = None
    freq: _Edges | None = None
    family: Annotated[str, parse_with(_parse_family)] | None = None
    # The valid types depend on the other keys.
    type: Any = None
    ripple: Annotated[float, parse_with(_parse_attenuation, minimum=_MIN_RIPPLE_DB)] | None = None
    stop: Annotated[float, parse_with(_parse_attenuation)] | None = None
    passband: _Edges | None = None
    stopband: _Edges | None = None
    f0: Annotated[float, parse_with(parse_quantity, "Hz")] | None = None
    q: Annotated[float, parse_with(parse_quantity, "")] | None = None
    poles: _ComplexRoots | None = None
    zeros: _ComplexRoots | None = None
    gain: Annotated[float, parse_with(_parse_gain)] | None = None
    numerator: _Coefficients | None = None
    denominator: _Coefficients | None = None


class TargetTable(StageTable):
    """The keys of a target: one transfer function, or `[[stage]]` tables to be multiplied."""

    stage: Annotated[list[StageTable], ONE_OR_MANY] | None = None
