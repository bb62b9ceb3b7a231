"""The keys that a separator adds to design.json. See `analogbss.design.schema`."""

from typing import Self

from analogbss.design.schema import StoredDesign, StoredModel, store_shared_fields
from analogbss.network import Network, Path
from analogbss.separator.design import SeparatorDesign, SeparatorMeasurements


class StoredCouplingPath(StoredModel):
    to: int
    source: int
    a: tuple[float, ...] = ()
    c: tuple[float, ...] = ()
    d: float = 0.0

    @classmethod
    def from_domain(cls, path: Path) -> Self:
        return cls(to=path.to, source=path.source, a=path.a, c=path.c, d=path.d)

    def to_domain(self) -> Path:
        return Path(to=self.to, source=self.source, a=self.a, c=self.c, d=self.d)


class StoredNetwork(StoredModel):
    channels: int
    paths: tuple[StoredCouplingPath, ...]

    @classmethod
    def from_domain(cls, network: Network) -> Self:
        return cls(
            channels=network.channels,
            paths=tuple(map(StoredCouplingPath.from_domain, network.paths)),
        )

    def to_domain(self) -> Network:
        return Network(channels=self.channels, paths=tuple(path.to_domain() for path in self.paths))


class StoredSeparatorMeasurements(StoredModel):
    sir: list[float]
    offset: list[float]
    power: float
    rings: bool
    corrections: int
    sdr: list[float] | None = None
    model_error: list[float] | None = None
    noise_rms: list[float] | None = None
    sdr_with_noise: list[float] | None = None
    failed_corners: list[str] | None = None
    dynamic_range: list[float] | None = None

    @classmethod
    def from_domain(cls, measurements: SeparatorMeasurements) -> Self:
        return cls(
            sir=measurements.sir,
            offset=measurements.offset,
            power=measurements.power,
            rings=measurements.rings,
            corrections=measurements.corrections,
            sdr=measurements.sdr,
            model_error=measurements.model_error,
            noise_rms=measurements.noise_rms,
            sdr_with_noise=measurements.sdr_with_noise,
            failed_corners=measurements.failed_corners,
            dynamic_range=measurements.dynamic_range,
        )

    def to_domain(self) -> SeparatorMeasurements:
        return SeparatorMeasurements(
            sir=self.sir,
            offset=self.offset,
            power=self.power,
            rings=self.rings,
            corrections=self.corrections,
            sdr=self.sdr,
            model_error=self.model_error,
            noise_rms=self.noise_rms,
            sdr_with_noise=self.sdr_with_noise,
            failed_corners=self.failed_corners,
            dynamic_range=self.dynamic_range,
        )


class StoredSeparatorDesign(StoredDesign[SeparatorDesign]):
    target: float
    time_scale: float
    network: StoredNetwork
    measured: StoredSeparatorMeasurements

    @classmethod
    def from_design(cls, design: SeparatorDesign) -> Self:
        return cls(
            **store_shared_fields(design),
            target=design.target,
            time_scale=design.time_scale,
            network=StoredNetwork.from_domain(design.network),
            measured=StoredSeparatorMeasurements.from_domain(design.measured),
        )

    def to_design(self, netlist: str) -> SeparatorDesign:
        return SeparatorDesign(
            **self.load_shared_fields(netlist),
            target=self.target,
            time_scale=self.time_scale,
            network=self.network.to_domain(),
            measured=self.measured.to_domain(),
        )
