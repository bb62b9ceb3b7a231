"""The keys that a filter adds to design.json. See `analogbss.design.schema`."""

from typing import Self

from analogbss.design.schema import StoredDesign, StoredModel, store_shared_fields
from analogbss.filters.design import FilterDesign, FilterEstimates, FilterMeasurements
from analogbss.filters.specification.constraints import FilterConstraints
from analogbss.filters.specification.target import FilterTarget


class StoredTarget(StoredModel):
    title: str
    zeros: tuple[tuple[float, float], ...]
    poles: tuple[tuple[float, float], ...]
    gain: float
    edges: tuple[float, ...]
    depth: float = 0.01

    @classmethod
    def from_domain(cls, target: FilterTarget) -> Self:
        return cls(
            title=target.title,
            zeros=target.zeros,
            poles=target.poles,
            gain=target.gain,
            edges=target.edges,
            depth=target.stopband_floor,
        )

    def to_domain(self) -> FilterTarget:
        return FilterTarget(
            title=self.title,
            zeros=self.zeros,
            poles=self.poles,
            gain=self.gain,
            edges=self.edges,
            stopband_floor=self.depth,
        )


class StoredConstraints(StoredModel):
    topology: str = "cascade"
    min_capacitor: float = 50e-15
    max_capacitor: float = 10e-9
    unit_capacitor: float | None = None
    equal_capacitors: bool = False
    total_capacitance: float | None = None
    power: float | None = None
    load: float = 1e-12
    amplitude: float | None = None
    tolerance: float = 0.1
    differential: bool = False
    thd_frequency: float | None = None
    optimize: str = "power"

    @classmethod
    def from_domain(cls, constraints: FilterConstraints) -> Self:
        return cls(
            topology=constraints.topology,
            min_capacitor=constraints.min_capacitor,
            max_capacitor=constraints.max_capacitor,
            unit_capacitor=constraints.unit_capacitor,
            equal_capacitors=constraints.equal_capacitors,
            total_capacitance=constraints.total_capacitance,
            power=constraints.power,
            load=constraints.load,
            amplitude=constraints.amplitude,
            tolerance=constraints.tolerance,
            differential=constraints.differential,
            thd_frequency=constraints.thd_frequency,
            optimize=constraints.optimize,
        )

    def to_domain(self) -> FilterConstraints:
        return FilterConstraints(
            topology=self.topology,
            min_capacitor=self.min_capacitor,
            max_capacitor=self.max_capacitor,
            unit_capacitor=self.unit_capacitor,
            equal_capacitors=self.equal_capacitors,
            total_capacitance=self.total_capacitance,
            power=self.power,
            load=self.load,
            amplitude=self.amplitude,
            tolerance=self.tolerance,
            differential=self.differential,
            thd_frequency=self.thd_frequency,
            optimize=self.optimize,
        )


class StoredFilterMeasurements(StoredModel):
    response_error: float
    stop_band: float
    offset: float
    power: float
    runs: int
    starts: bool | None = None
    recovers: bool | None = None
    failed_corners: list[str] | None = None

    @classmethod
    def from_domain(cls, measurements: FilterMeasurements) -> Self:
        return cls(
            response_error=measurements.response_error,
            stop_band=measurements.stop_band,
            offset=measurements.offset,
            power=measurements.power,
            runs=measurements.runs,
            starts=measurements.starts,
            recovers=measurements.recovers,
            failed_corners=measurements.failed_corners,
        )

    def to_domain(self) -> FilterMeasurements:
        return FilterMeasurements(
            response_error=self.response_error,
            stop_band=self.stop_band,
            offset=self.offset,
            power=self.power,
            runs=self.runs,
            starts=self.starts,
            recovers=self.recovers,
            failed_corners=self.failed_corners,
        )


class StoredFilterEstimates(StoredModel):
    response_error: float
    thd: float
    largest_amplitude: float
    area: float
    input_noise_rms: float | None = None
    dynamic_range: float | None = None
    figure_of_merit: float | None = None

    @classmethod
    def from_domain(cls, estimates: FilterEstimates) -> Self:
        return cls(
            response_error=estimates.response_error,
            thd=estimates.thd,
            largest_amplitude=estimates.largest_amplitude,
            area=estimates.area,
            input_noise_rms=estimates.input_noise_rms,
            dynamic_range=estimates.dynamic_range,
            figure_of_merit=estimates.figure_of_merit,
        )

    def to_domain(self) -> FilterEstimates:
        return FilterEstimates(
            response_error=self.response_error,
            thd=self.thd,
            largest_amplitude=self.largest_amplitude,
            area=self.area,
            input_noise_rms=self.input_noise_rms,
            dynamic_range=self.dynamic_range,
            figure_of_merit=self.figure_of_merit,
        )


class StoredFilterDesign(StoredDesign[FilterDesign]):
    target: StoredTarget
    constraints: StoredConstraints
    measured: StoredFilterMeasurements
    estimated: StoredFilterEstimates

    @classmethod
    def from_design(cls, design: FilterDesign) -> Self:
        return cls(
            **store_shared_fields(design),
            target=StoredTarget.from_domain(design.target),
            constraints=StoredConstraints.from_domain(design.constraints),
            measured=StoredFilterMeasurements.from_domain(design.measured),
            estimated=StoredFilterEstimates.from_domain(design.estimated),
        )

    def to_design(self, netlist: str) -> FilterDesign:
        return FilterDesign(
            **self.load_shared_fields(netlist),
            target=self.target.to_domain(),
            constraints=self.constraints.to_domain(),
            measured=self.measured.to_domain(),
            estimated=self.estimated.to_domain(),
        )
