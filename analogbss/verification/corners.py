"""Corners: combinations of process, supply voltage, temperature and capacitor variation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from analogbss.common.units import format_quantity
from analogbss.design.base import Design
from analogbss.errors import InputError
from analogbss.pdk.variation import ProcessVariation

MAX_CORNER_COUNT = 500
DEFAULT_TEMPERATURES = (0.0, 70.0)  # °C.
DEFAULT_SUPPLY_TOLERANCE = 0.1


@dataclass(frozen=True)
class Corner:
    """One set of operating conditions.

    Attributes
    ----------
    process : str
        Name of the process corner, such as "ff".
    supply : float
        Supply voltage, in V.
    temperature : float
        Temperature, in °C.
    capacitance_scale : float
        Factor on every capacitor.
    """

    process: str
    supply: float
    temperature: float
    capacitance_scale: float = 1.0

    @classmethod
    def create_nominal(cls, design: Design, variation: ProcessVariation) -> Corner:
        """Return the typical process corner at the supply and temperature of `design`."""
        return cls(variation.typical_corner, design.vdd, design.library.temperature)

    def to_dict(self) -> dict[str, str | float]:
        """Return the corner with the keys that verify.json and trim.json use."""
        return {
            "process": self.process,
            "supply": self.supply,
            "temperature": self.temperature,
            "capacitors": self.capacitance_scale,
        }

    def __str__(self) -> str:
        text = f"{self.process}, {format_quantity(self.supply, 'V')}, {self.temperature:g} °C"
        if self.capacitance_scale != 1:
            text += f", capacitors {self.capacitance_scale - 1:+.0%}"
        return text


def get_default_supplies(design: Design) -> list[float]:
    """Return the lower and the upper supply voltage of the default corners."""
    return [round(design.vdd * (1 + sign * DEFAULT_SUPPLY_TOLERANCE), 9) for sign in (-1, 1)]


def build_corners(
    design: Design,
    variation: ProcessVariation,
    process_corners: Sequence[str],
    supplies: Sequence[float],
    temperatures: Sequence[float],
) -> list[Corner]:
    """Return the corners to verify, without duplicates.

    The nominal corner is first. Every combination of `process_corners`, `supplies` (V) and
    `temperatures` (°C) follows, and then the nominal corner with low and with high capacitors.
    """
    combination_count = len(process_corners) * len(supplies) * len(temperatures)
    if combination_count > MAX_CORNER_COUNT:
        raise InputError(
            f"{len(process_corners)} process corners, {len(supplies)} supplies and "
            f"{len(temperatures)} temperatures make {combination_count} corners; "
            f"the limit is {MAX_CORNER_COUNT}"
        )
    nominal = Corner.create_nominal(design, variation)
    combinations = [
        Corner(*conditions) for conditions in product(process_corners, supplies, temperatures)
    ]
    capacitor_corners = [
        replace(nominal, capacitance_scale=1 + sign * variation.capacitor_tolerance)
        for sign in (-1, 1)
    ]
    return list(dict.fromkeys([nominal, *combinations, *capacitor_corners]))
