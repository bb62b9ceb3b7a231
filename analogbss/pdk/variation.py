"""A process's corners, its threshold mismatch, and the area of its devices."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import prod, sqrt

from analogbss.circuit import Circuit
from analogbss.errors import InputError
from analogbss.pdk.netlist_validation import validate_netlist
from analogbss.pdk.transistor_group import TransistorGroup

# The customary unit of a Pelgrom coefficient, 1 mV um, in V m.
MILLIVOLT_MICRON = 1e-9
UNIT_FACTOR = (1.0, 0.0)
_MICRON = 1e-6
_CORNER_NAME = re.compile(r"\w{1,40}", re.ASCII)


@dataclass(frozen=True)
class PelgromModel:
    """One device's threshold mismatch: sigma = `a_vt` / sqrt(effective area).

    Attributes
    ----------
    a_vt : float
        The coefficient for one transistor, in V m.
    delta_length, delta_width : float
        The drawn size minus the effective size, in metres.
    length_factor, width_factor, area_factor : tuple of float
        Each `(a, b)` multiplies sigma by `a + b / x`, where x is the drawn length or width in um,
        or the drawn area in um².
    """

    a_vt: float
    delta_length: float = 0.0
    delta_width: float = 0.0
    length_factor: tuple[float, float] = UNIT_FACTOR
    width_factor: tuple[float, float] = UNIT_FACTOR
    area_factor: tuple[float, float] = UNIT_FACTOR

    def compute_standard_deviation(self, width: float, length: float) -> float:
        """Return sigma of the threshold in volts, for a drawn `width` and `length` in metres."""
        if width <= self.delta_width or length <= self.delta_length:
            raise InputError(
                f"the process's mismatch figures (narrower={self.delta_width:g} m, shorter="
                f"{self.delta_length:g} m) leave no area in a transistor of W = {width:g} m and "
                f"L = {length:g} m"
            )
        factors = (self.length_factor, self.width_factor, self.area_factor)
        sizes = (length / _MICRON, width / _MICRON, width * length / _MICRON**2)
        scale = prod(a + b / size for (a, b), size in zip(factors, sizes, strict=True))
        effective_area = (width - self.delta_width) * (length - self.delta_length)
        return scale * self.a_vt / sqrt(effective_area)

    def __str__(self) -> str:
        return f"{self.a_vt / MILLIVOLT_MICRON:.3g} mV µm"


@dataclass(frozen=True)
class ProcessVariation:
    """What verification needs of a process. A design stores it.

    Attributes
    ----------
    nfet, pfet : PelgromModel
        The threshold mismatch of each device.
    is_mismatch_assumed : bool
        Whether the mismatch figures are estimates, and not the foundry's.
    typical_corner : str
        Name of the corner that designs are sized at.
    corner_models : dict
        The model block of every other corner, by name.
    capacitor_tolerance : float
        The fraction by which all capacitors may deviate together.
    capacitor_density : float
        In F/m².
    diffusion : float
        The length of a source or drain, in metres.
    scale : float
        The unit of a deck's lengths, in metres.
    """

    nfet: PelgromModel
    pfet: PelgromModel
    is_mismatch_assumed: bool
    typical_corner: str
    corner_models: dict[str, str]
    capacitor_tolerance: float
    capacitor_density: float
    diffusion: float
    scale: float

    def __post_init__(self) -> None:
        names = self.corner_names
        has_duplicates = len({name.lower() for name in names}) < len(names)
        if has_duplicates or not all(map(_CORNER_NAME.fullmatch, names)):
            raise InputError(
                f"corners need different names, of letters, digits and _, not {str(names)[:200]}"
            )
        if not 0 <= self.capacitor_tolerance <= 0.5:
            raise InputError(
                "capacitor_tolerance is a fraction up to 0.5, such as 0.1, not "
                f"{self.capacitor_tolerance:g}"
            )
        if not min(self.capacitor_density, self.diffusion, self.scale) > 0:
            raise InputError(
                f"capacitor_density={self.capacitor_density:g}, diffusion={self.diffusion:g} and "
                f"length_unit={self.scale:g} must be above zero"
            )
        for name, block in self.corner_models.items():
            validate_netlist(block, f"the corner {name}", is_model_block=True)

    @property
    def corner_names(self) -> list[str]:
        """The name of every corner, the typical one first."""
        return [self.typical_corner, *self.corner_models]

    def compute_transistor_area(self, width: float, length: float) -> float:
        """Return the area in m² of a transistor with its source and drain. Sizes are in metres."""
        return width * (length + 2 * self.diffusion)

    def compute_area(self, transistors: Iterable[TransistorGroup], circuit: Circuit) -> float:
        """Return the area (m²) of `transistors` and the capacitors of `circuit`, without wiring."""
        transistor_area = sum(
            group.count * len(group.names) * self.compute_transistor_area(group.w, group.l)
            for group in transistors
        )
        capacitance = sum(capacitor.value for capacitor in circuit.capacitors)
        return transistor_area + capacitance / self.capacitor_density
