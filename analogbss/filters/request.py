"""A filter specification as a request to the sizing flow."""

from dataclasses import dataclass, replace
from math import inf

from analogbss.circuit.names import parse_name
from analogbss.design.requirements import Requirements
from analogbss.filters.comparison import FilterComparison
from analogbss.filters.design import FilterDesign
from analogbss.filters.loader import FilterSpecification
from analogbss.filters.response_metrics import ResponseMeter
from analogbss.filters.sizing.sizer import size_filter
from analogbss.filters.specification.constraints import FilterConstraints
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies import get_topology
from analogbss.pdk.process import Process
from analogbss.sizing.request import SizedDesign, SizingRequest


@dataclass(frozen=True, eq=False, kw_only=True)
class FilterRequest(SizingRequest[FilterDesign]):
    """`temperature` is in °C. None selects that of the process."""

    target: FilterTarget
    constraints: FilterConstraints
    temperature: float | None

    def __post_init__(self) -> None:
        # A limit that does not apply to the target is rejected before the cost of sizing.
        ResponseMeter(self.target).get_limited_targets(self.requirements.limits)

    @classmethod
    def from_specification(cls, specification: FilterSpecification) -> FilterRequest:
        requirements = Requirements().with_options(
            FilterDesign.metrics,
            limits=specification.limits,
            trim_bits=specification.trim,
            target_yield=specification.target_yield,
            noise_band=specification.noise_band,
        )
        return cls(
            process=specification.process,
            requirements=requirements,
            name=parse_name(specification.name, FilterDesign.kind),
            supply=specification.supply,
            target=specification.target,
            constraints=_apply_limits(specification, requirements),
            temperature=specification.temperature,
        )

    def size_circuit(self, process: Process) -> SizedDesign[FilterDesign]:
        if self.temperature is not None:
            process = replace(process, temperature=self.temperature)
        if self.supply is not None:
            topology = get_topology(self.constraints.topology)
            process = replace(process, vref=topology.select_reference_voltage(process))
        result = size_filter(
            self.target,
            self.constraints,
            process,
            self.name,
            requirements=self.requirements,
            measures_limits=not self.requirements.target_yield,
        )
        return SizedDesign(result.design, result.transistor_gains)

    def measure_design(self, sized: SizedDesign[FilterDesign]) -> FilterComparison:
        design = sized.design
        measured = replace(design.measured, failed_corners=self.check_corners(design))
        return FilterComparison.from_sizing(
            replace(design, measured=measured), sized.transistor_gains
        )


def _apply_limits(
    specification: FilterSpecification, requirements: Requirements
) -> FilterConstraints:
    """Return the constraints, adjusted to the limits on power and on the response error."""
    constraints = specification.constraints
    if max_power := requirements.limits.get("power"):
        constraints = replace(constraints, power=min(max_power, constraints.power or inf))
    if tolerance := requirements.limits.get("response_error"):
        # Mismatch needs most of the limit in a design that is to be trimmed or sized for yield.
        reserves_margin = requirements.trim_bits or requirements.target_yield
        if specification.has_explicit_tolerance or reserves_margin:
            tolerance = min(tolerance, constraints.tolerance)
        constraints = replace(constraints, tolerance=tolerance)
    return constraints
