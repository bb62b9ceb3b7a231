"""A bank specification as a request to the sizing flow."""

from dataclasses import dataclass, replace

from analogbss.bank.assembly import summarize_bands
from analogbss.bank.band_selection import BandSelection
from analogbss.bank.band_sizing import (
    BandSizer,
    add_distortion_limit,
)
from analogbss.bank.comparison import BankComparison
from analogbss.bank.design import (
    BankBand,
    BankDesign,
    check_band_limits,
    get_band_requirements,
    get_noise_band,
)
from analogbss.bank.sizer import BankSizer
from analogbss.bank.specification import BankTable, parse_band_targets
from analogbss.circuit.names import parse_name
from analogbss.common.progress import report_progress
from analogbss.common.workers import map_parallel
from analogbss.errors import InputError
from analogbss.filters.design import FilterDesign
from analogbss.filters.loader import build_specification
from analogbss.filters.measurements import check_startup_and_overload
from analogbss.filters.request import FilterRequest
from analogbss.filters.specification.constraints import FilterConstraints
from analogbss.filters.specification.target import FilterTarget
from analogbss.pdk.process import Process
from analogbss.sizing.request import SizedDesign, SizingRequest
lazy from analogbss.verification.nominal import measure_nominal_metrics


@dataclass(frozen=True, eq=False, kw_only=True)
class BankRequest(SizingRequest[BankDesign]):
    """`temperature` is in °C. None selects that of the process."""

    targets: list[FilterTarget]
    constraints: FilterConstraints
    temperature: float | None

    @classmethod
    def from_table(cls, table: BankTable) -> BankRequest:
        targets = parse_band_targets(table)
        if table.thd_frequency is not None:
            raise InputError(
                "thd_frequency does not apply to a bank: each band is rated at its own worst tone"
            )
        if table.optimize == "dynamic-range":
            raise InputError(
                "optimize=dynamic-range does not apply to a bank; give --limit dynamic_range="
            )
        # The options other than the targets have the same meaning as for one filter.
        request = FilterRequest.from_specification(build_specification(table, targets[0]))
        check_band_limits(targets, request.requirements)
        return cls(
            process=request.process,
            requirements=request.requirements,
            name=parse_name(table.name, BankDesign.kind),
            supply=request.supply,
            targets=targets,
            constraints=request.constraints,
            temperature=request.temperature,
        )

    def size_circuit(self, process: Process) -> SizedDesign[BankDesign]:
        if self.temperature is not None:
            process = replace(process, temperature=self.temperature)
        requirements = add_distortion_limit(
            self.targets[0], self.constraints, process, self.requirements
        )
        noise_band = get_noise_band(self.targets, requirements)
        band_sizer = BandSizer(
            self.constraints, get_band_requirements(requirements, noise_band), process
        ).select_cell(self.targets, is_supply_reduced=self.supply is not None)
        return BankSizer(self.targets, band_sizer, requirements, self.name).size_bank()

    def measure_design(self, sized: SizedDesign[BankDesign]) -> BankComparison:
        bank = sized.design
        selection = BandSelection.from_design(bank)

        def measure_band(band: BankBand, design: FilterDesign) -> BankBand:
            measured = band.measured
            if band.number in selection.corner_numbers:
                measured = replace(measured, failed_corners=self.check_corners(design))
            if band.number in selection.recovery_numbers:
                report_progress("Simulating power-up and overload")
                starts, recovers = check_startup_and_overload(
                    design.testbenches, band.target, bank.amplitude
                )
                measured = replace(measured, starts=starts, recovers=recovers)
            band, limits = replace(band, measured=measured), dict(design.requirements.limits)
            if band.number not in selection.distortion_numbers:
                limits.pop("thd", None)
            if not limits:
                return band
            design = replace(design, requirements=replace(design.requirements, limits=limits))
            return replace(band, nominal=measure_nominal_metrics(design))

        bands = map_parallel(measure_band, bank.bands, bank.band_designs)
        measured = summarize_bands(bands, bank.measured.power)
        bank = replace(bank, bands=tuple(bands), measured=measured)
        return BankComparison.from_sizing(bank, sized.transistor_gains)
