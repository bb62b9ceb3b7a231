"""A sized filter bank, and the view of each band as a filter."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from analogbss.bank.circuits import extract_circuit, extract_netlist, get_band_name
from analogbss.common.metric import Metric, index_metrics
from analogbss.common.numerics import Floats
from analogbss.common.units import format_quantity
from analogbss.common.violations import Violation
from analogbss.design.base import Design
from analogbss.design.requirements import Requirements
from analogbss.errors import InputError
from analogbss.filters.design import (
    FilterDesign,
    FilterEstimates,
    FilterMeasurements,
    get_default_noise_band,
)
from analogbss.filters.response_metrics import ResponseMeter
from analogbss.filters.specification.constraints import FilterConstraints
from analogbss.filters.specification.target import FilterTarget
from analogbss.simulation.testbench import LogSweep

# The limits on the whole bank. Every other limit applies to each band.
TOTAL_METRIC_NAMES = ("power", "area")


def _make_relative(metric: Metric) -> Metric:
    """Return `metric`, or its ratio to the band's target if that differs between bands."""
    if metric.bound != "tolerance":
        return metric
    unit = "dB" if metric.unit == "dB" else ""
    return replace(metric, title=f"{metric.title} over its target", unit=unit)


@dataclass(frozen=True)
class BankBand:
    """One filter of a bank. The field names are public, and are the keys of a band in design.json.

    Attributes
    ----------
    number : int
        Counts from 1. The band's output is `out<number>`.
    target : FilterTarget
        The transfer function.
    topology : str
        Name of the topology that realises it.
    measured, estimated : FilterMeasurements, FilterEstimates
        As for a filter, at the bank's amplitude. The power, area and figure of merit include the
        whole reference of a shared bias line.
    nominal : dict of str to float
        Transistor-level value of each metric that has a limit for each band. Only the bands that
        distort most have `thd`.
    """

    number: int
    target: FilterTarget
    topology: str
    measured: FilterMeasurements
    estimated: FilterEstimates
    nominal: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class BankDesign(Design):
    """The filters `bands` on one input. `measured` has the total power, and else the worst band."""

    kind = "bank"
    metrics = index_metrics(*map(_make_relative, FilterDesign.metrics.values()))
    default_analysis = "ac"

    bands: tuple[BankBand, ...]
    constraints: FilterConstraints
    measured: FilterMeasurements

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(self.bands) == len(self.circuit.output_channels):
            raise InputError(
                f"the bank has {len(self.bands)} bands and "
                f"{len(self.circuit.output_channels)} outputs"
            )

    @property
    def title(self) -> str:
        frequencies = [band.target.centre_frequency for band in self.bands]
        low, high = (format_quantity(value, "Hz") for value in (min(frequencies), max(frequencies)))
        if len(self.bands) == 1:
            return f"Bank of one filter at {low}"
        return f"Bank of {len(self.bands)} filters from {low} to {high}"

    @property
    def pole_frequency_range(self) -> tuple[float, float]:
        return join_ranges(design.pole_frequency_range for design in self.band_designs)

    @property
    def noise_band(self) -> tuple[float, float]:
        return get_noise_band([band.target for band in self.bands], self.requirements)

    @property
    def ac_sweep(self) -> LogSweep:
        point_count = max(design.ac_sweep.points_per_decade for design in self.band_designs)
        return LogSweep(*self.band, point_count)

    @property
    def instance_groups(self) -> dict[str, list[str]]:
        return {
            get_band_name(band.number): [instance.name for instance in design.circuit.instances]
            for band, design in zip(self.bands, self.band_designs, strict=True)
        }

    @cached_property
    def band_designs(self) -> list[FilterDesign]:
        """Each band as a filter, with the part of the bank's netlist that it needs.

        Simulating the bands one at a time takes linear time, and the whole bank quadratic time.
        """
        requirements = get_band_requirements(self.requirements, self.noise_band)
        designs = []
        for band in self.bands:
            circuit = extract_circuit(self.circuit, band.number)
            designs.append(
                FilterDesign(
                    process=self.process,
                    amplitude=self.amplitude,
                    load=self.load,
                    band=band.target.band,
                    transistors=[],
                    circuit=circuit,
                    library=self.library,
                    netlist=extract_netlist(self.netlist, self.circuit, circuit),
                    target=band.target,
                    constraints=get_band_constraints(self.constraints, band.topology),
                    measured=band.measured,
                    estimated=band.estimated,
                    variation=self.variation,
                    requirements=requirements,
                    nominal=band.nominal,
                )
            )
        return designs

    def get_metric_targets(self) -> dict[str, float]:
        check_band_limits([band.target for band in self.bands], self.requirements)
        return {
            name: 0.0 if metric.unit == "dB" else 1.0
            for name, metric in self.metrics.items()
            if metric.bound == "tolerance"
        }

    def select_worst(self, name: str, band_values: Sequence[float] | Sequence[Floats]) -> Floats:
        """Return the worst of each band's values of the metric `name`. NaN, a failure, is worst.

        The value of a metric with a tolerance is made relative to the band's target.
        """
        metric, values = self.metrics[name], np.asarray(band_values)
        if metric.bound == "tolerance":
            targets = [meter.target_values[name] for meter in self._meters]
            values = (values.T - targets if metric.unit == "dB" else values.T / targets).T
        costs = -values if metric.bound == "minimum" else np.abs(metric.compute_deviation(values))
        return np.asarray(np.take_along_axis(values, costs.argmax(axis=0)[None], axis=0)[0])

    @cached_property
    def _meters(self) -> list[ResponseMeter]:
        return [ResponseMeter(band.target) for band in self.bands]

    def get_sizing_metrics(self) -> dict[str, float]:
        worst_values = {
            name: float(self.select_worst(name, values))
            for name in self.metrics
            if (values := [band.nominal[name] for band in self.bands if name in band.nominal])
        }
        measured = self.measured
        return worst_values | {
            "response_error": measured.response_error,
            "offset": measured.offset,
            "power": measured.power,
        }

    @property
    def total_violations(self) -> list[Violation]:
        """The violations of the limits on the whole bank."""
        return [item for item in self.limit_violations if item.metric.name in TOTAL_METRIC_NAMES]

    @property
    def violations(self) -> list[Violation]:
        band_violations = (design.violations for design in self.band_designs)
        return [
            *self.label_violations(band_violations),
            *self.total_violations,
            *self.yield_violations,
        ]

    def label_violations(self, band_violations: Iterable[list[Violation]]) -> list[Violation]:
        """Return the violations of all bands, each with its band's number in its sentence."""
        return [
            replace(violation, template=f"band {band.number}: {violation.template}")
            for band, violations in zip(self.bands, band_violations, strict=True)
            for violation in violations
        ]


def check_band_limits(targets: Sequence[FilterTarget], requirements: Requirements) -> None:
    """Raise `InputError` if a limit does not apply to one of `targets`."""
    for number, target in enumerate(targets, 1):
        try:
            ResponseMeter(target).get_limited_targets(requirements.limits)
        except InputError as error:
            raise InputError(f"band {number}: {error}") from None


def join_ranges(ranges: Iterable[tuple[float, float]]) -> tuple[float, float]:
    """Return the smallest range that contains all of `ranges`."""
    lows, highs = zip(*ranges, strict=True)
    return min(lows), max(highs)


def get_noise_band(
    targets: Sequence[FilterTarget], requirements: Requirements
) -> tuple[float, float]:
    """Return the range (Hz) over which the noise of every band is integrated."""
    return requirements.noise_band or join_ranges(map(get_default_noise_band, targets))


def get_band_requirements(bank: Requirements, noise_band: tuple[float, float]) -> Requirements:
    """Return the part of a bank's requirements that applies to each band."""
    limits = {name: limit for name, limit in bank.limits.items() if name not in TOTAL_METRIC_NAMES}
    return replace(bank, limits=limits, noise_band=noise_band)


def get_band_constraints(bank: FilterConstraints, topology: str) -> FilterConstraints:
    """Return the part of a bank's constraints that applies to a band of `topology`."""
    return replace(bank, topology=topology, power=None, total_capacitance=None)
