"""Selects the bands on which `size` runs its slow checks. `compare` and `verify` run all bands."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from analogbss.bank.design import BankBand, BankDesign
from analogbss.filters.topologies.resonator import ResonatorTopology


@dataclass(frozen=True)
class BandSelection:
    """The numbers of the bands for each check at transistor level.

    The resonators of a bank are scaled copies of each other. On each bias line, the one with the
    highest THD on the model has the smallest capacitors, and represents the others. Headroom and
    the model's error in THD depend on the current, so the lowest and the highest line bound them.

    Attributes
    ----------
    recovery_numbers : set of int
        For power-up and overload. Bands of other topologies were checked when they were sized.
    corner_numbers, distortion_numbers : set of int
        For the operating point at each corner, and for THD. Both include all other topologies.
    """

    recovery_numbers: set[int]
    corner_numbers: set[int]
    distortion_numbers: set[int]

    @classmethod
    def from_design(cls, bank: BankDesign) -> Self:
        other_numbers, bands_by_bias = set[int](), dict[float, list[BankBand]]()
        for band, design in zip(bank.bands, bank.band_designs, strict=True):
            if band.topology == ResonatorTopology.name:
                bands_by_bias.setdefault(max(design.circuit.biases.values()), []).append(band)
            else:
                other_numbers.add(band.number)
        numbers = [_find_highest_thd(bands_by_bias[bias]) for bias in sorted(bands_by_bias)]
        corner_numbers = {*other_numbers, *numbers[:1], *numbers[-1:]}
        return cls({*numbers}, corner_numbers, {*corner_numbers, _find_highest_thd(bank.bands)})


def _find_highest_thd(bands: Iterable[BankBand]) -> int:
    return max(bands, key=lambda band: band.estimated.thd).number
