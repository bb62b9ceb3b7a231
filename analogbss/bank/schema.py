"""The keys that a filter bank adds to design.json. See `analogbss.design.schema`."""

from typing import Self

from pydantic import Field

from analogbss.bank.design import BankBand, BankDesign
from analogbss.design.schema import StoredDesign, StoredModel, store_shared_fields
from analogbss.filters.schema import (
    StoredConstraints,
    StoredFilterEstimates,
    StoredFilterMeasurements,
    StoredTarget,
)


class StoredBankBand(StoredModel):
    number: int
    target: StoredTarget
    topology: str
    measured: StoredFilterMeasurements
    estimated: StoredFilterEstimates
    nominal: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def from_domain(cls, band: BankBand) -> Self:
        return cls(
            number=band.number,
            target=StoredTarget.from_domain(band.target),
            topology=band.topology,
            measured=StoredFilterMeasurements.from_domain(band.measured),
            estimated=StoredFilterEstimates.from_domain(band.estimated),
            nominal=band.nominal,
        )

    def to_domain(self) -> BankBand:
        return BankBand(
            number=self.number,
            target=self.target.to_domain(),
            topology=self.topology,
            measured=self.measured.to_domain(),
            estimated=self.estimated.to_domain(),
            nominal=self.nominal,
        )


class StoredBankDesign(StoredDesign[BankDesign]):
    constraints: StoredConstraints
    measured: StoredFilterMeasurements
    bands: list[StoredBankBand]

    @classmethod
    def from_design(cls, design: BankDesign) -> Self:
        return cls(
            **store_shared_fields(design),
            constraints=StoredConstraints.from_domain(design.constraints),
            measured=StoredFilterMeasurements.from_domain(design.measured),
            bands=[StoredBankBand.from_domain(band) for band in design.bands],
        )

    def to_design(self, netlist: str) -> BankDesign:
        return BankDesign(
            **self.load_shared_fields(netlist),
            constraints=self.constraints.to_domain(),
            measured=self.measured.to_domain(),
            bands=tuple(band.to_domain() for band in self.bands),
        )
