"""The keys that an adaptive separator adds to design.json. See `analogbss.design.schema`."""

from typing import Self

from analogbss.adaptive.config import AdaptationConfig
from analogbss.adaptive.design import AdaptiveDesign, AdaptiveMeasurements
from analogbss.design.schema import StoredDesign, StoredModel, store_shared_fields
from analogbss.separator.schema import StoredNetwork


class StoredAdaptationConfig(StoredModel):
    sources: str
    law: str
    settling: float
    schedule: str
    update: str
    hold: float | None

    @classmethod
    def from_domain(cls, config: AdaptationConfig) -> Self:
        return cls(
            sources=config.source_type,
            law=config.rule,
            settling=config.settling_time,
            schedule=config.schedule,
            update=config.update,
            hold=config.hold_time,
        )

    def to_domain(self) -> AdaptationConfig:
        return AdaptationConfig(
            source_type=self.sources,
            rule=self.law,
            settling_time=self.settling,
            schedule=self.schedule,
            update=self.update,
            hold_time=self.hold,
        )


class StoredAdaptiveMeasurements(StoredModel):
    trials: list[float]
    offset: list[float]
    power: float
    droop: list[float]
    sdr: list[float] | None = None
    model_error: list[float] | None = None
    noise_rms: list[float] | None = None
    sdr_with_noise: list[float] | None = None
    failed_corners: list[str] | None = None

    @classmethod
    def from_domain(cls, measurements: AdaptiveMeasurements) -> Self:
        return cls(
            trials=measurements.trials,
            offset=measurements.offset,
            power=measurements.power,
            droop=measurements.droop,
            sdr=measurements.sdr,
            model_error=measurements.model_error,
            noise_rms=measurements.noise_rms,
            sdr_with_noise=measurements.sdr_with_noise,
            failed_corners=measurements.failed_corners,
        )

    def to_domain(self) -> AdaptiveMeasurements:
        return AdaptiveMeasurements(
            trials=self.trials,
            offset=self.offset,
            power=self.power,
            droop=self.droop,
            sdr=self.sdr,
            model_error=self.model_error,
            noise_rms=self.noise_rms,
            sdr_with_noise=self.sdr_with_noise,
            failed_corners=self.failed_corners,
        )


class StoredAdaptiveDesign(StoredDesign[AdaptiveDesign]):
    target: float
    time_scale: float
    network: StoredNetwork
    recipe: StoredAdaptationConfig
    rates: list[float]
    measured: StoredAdaptiveMeasurements

    @classmethod
    def from_design(cls, design: AdaptiveDesign) -> Self:
        return cls(
            **store_shared_fields(design),
            target=design.target,
            time_scale=design.time_scale,
            network=StoredNetwork.from_domain(design.network),
            recipe=StoredAdaptationConfig.from_domain(design.config),
            rates=design.rates,
            measured=StoredAdaptiveMeasurements.from_domain(design.measured),
        )

    def to_design(self, netlist: str) -> AdaptiveDesign:
        return AdaptiveDesign(
            **self.load_shared_fields(netlist),
            target=self.target,
            time_scale=self.time_scale,
            network=self.network.to_domain(),
            config=self.recipe.to_domain(),
            rates=self.rates,
            measured=self.measured.to_domain(),
        )
