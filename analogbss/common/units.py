"""Parsing and formatting of quantities with SI prefixes and units.

In every parser, `name` is the parameter name that an error message gives.
"""

import math
import re
from collections.abc import Iterable, Sized
from numbers import Real
from typing import Any, cast

from quantiphy import QuantiPhyError, Quantity

from analogbss.errors import InputError


class _InputQuantity(Quantity):
    """A subclass, so that its preferences do not affect other users of quantiphy."""


_InputQuantity.set_prefs(input_sf="TGMKkmuµμnpf", comma="", assign_rec=r"\A(?P<val>.*)\Z")


def parse_signed(value: object, unit: str, name: str) -> float:
    """Return the SI value of a number, or of text such as `-1.5k`, `5 pF` or `2Meg`.

    A unit in the text must be `unit`.
    """
    if isinstance(value, str):
        examples = f"such as 1.5, 1.5e3 or 1.5k{unit}"
        if "," in value:
            raise InputError(f"{name}: {value!r} has a comma; write a number {examples}")
        try:
            quantity = _InputQuantity(re.sub(r"(?i)(?<=[\d. ])meg", "M", value.strip(), count=1))
        except QuantiPhyError:
            raise InputError(f"{name}: {value!r} is not a number {examples}") from None
        if quantity.units.lower() not in ("", unit.lower()):
            expected = f"is in {unit}" if unit else "has no unit"
            raise InputError(f"{name} {expected}, but {value!r} is in {quantity.units}")
        return float(quantity)
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{name} must be one number, not {value!r}")
    return float(value)


def parse_quantity(value: object, unit: str, name: str, allow_zero: bool = False) -> float:
    """Parse like `parse_signed`, and require a finite value that is positive or an allowed zero."""
    number = parse_signed(value, unit, name)
    if not (math.isfinite(number) and (number > 0 or (allow_zero and number == 0))):
        raise InputError(f"{name} must be above zero and finite, not {number:g}")
    return number


def parse_band(edges: Any, name: str) -> tuple[float, float] | None:
    """Return the lower and upper frequency (Hz) of a band, or None if `edges` is None."""
    if edges is None:
        return None
    if isinstance(edges, str) or not isinstance(edges, Sized) or len(edges) != 2:
        raise InputError(f"{name} takes two frequencies, the lower one first, not {edges!r}")
    low, high = (parse_quantity(edge, "Hz", name) for edge in cast("Iterable[Any]", edges))
    if not 1 < high / low <= 1e12:
        raise InputError(
            f"{name} must end above where it starts, and span at most 12 decades, "
            f"not {low:g} to {high:g} Hz"
        )
    return low, high


def parse_count(value: object, name: str, minimum: int, maximum: int) -> int:
    """Return an integer from `minimum` to `maximum`. It may be given as text such as `2k`."""
    number = parse_signed(value, "", name)
    if not (number.is_integer() and minimum <= number <= maximum):
        raise InputError(
            f"{name} must be a whole number from {minimum} to {maximum}, not {number:g}"
        )
    return int(number)


def parse_fraction(value: object, name: str) -> float:
    """Return a positive fraction, from a number up to 1 or from a percentage such as `95%`."""
    if isinstance(value, str) and value.strip().endswith("%"):
        return parse_quantity(value.strip()[:-1], "", name) / 100
    if (number := parse_quantity(value, "", name)) > 1:
        raise InputError(
            f"{name} is a fraction: write {number:g}% or {number / 100:g}, not {number:g}"
        )
    return number


def parse_temperature(value: object, name: str = "temperature") -> float:
    """Return degrees Celsius, from a number or from text such as `-40` or `85 °C`."""
    if isinstance(value, str):
        value = re.sub(r"(?i)\s*(°|deg)?\s*c\s*$", "", value)
        if value[-1:].isalpha():
            raise InputError(f"{name} is in degrees Celsius, not {value!r}")
    temperature = parse_signed(value, "", name)
    if not -100 <= temperature <= 200:
        raise InputError(f"{name} must be from -100 to 200 degrees Celsius, not {temperature:g}")
    return temperature


def parse_choice(value: object, choices: Iterable[str], name: str) -> str:
    """Return the element of `choices` that matches `value`, ignoring case, spaces, - and _."""
    choices_by_key = {re.sub(r"[\s_-]", "", choice): choice for choice in choices}
    if (key := re.sub(r"[\s_-]", "", str(value).lower())) not in choices_by_key:
        raise InputError(
            f"there is no {name} {value!r}; choose from {', '.join(choices_by_key.values())}"
        )
    return choices_by_key[key]


def format_quantity(value: float, unit: str, digits: int = 3) -> str:
    """Format `value` with an SI prefix and up to `digits` significant digits, such as `20 nA`."""
    return str(Quantity(value, unit).render(prec=digits - 1))
