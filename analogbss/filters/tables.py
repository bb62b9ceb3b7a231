"""The tables of a filter, for the terminal and the report."""

from math import tau

from analogbss.common.units import format_quantity
from analogbss.filters.comparison import FilterComparison
from analogbss.filters.design import OVERLOAD_RECOVERY, STARTUP, FilterDesign
from analogbss.filters.published import PUBLISHED_FILTERS
from analogbss.filters.topologies import find_topology
from analogbss.report.tables import Table, build_rating_table, format_span, format_values


def build_filter_rating_table(design: FilterDesign) -> Table:
    measured, estimated = design.measured, design.estimated
    runs = f"{measured.runs} ngspice run{'s' if measured.runs > 1 else ''}"
    rows = [
        ("Topology", design.constraints.topology),
        ("Response error", f"{measured.response_error:.3f} dB, after {runs}"),
        ("Stop-band gain above the target", f"{max(measured.stop_band, 0):.1f} dB"),
        *format_stability_rows(measured.starts, measured.recovers),
        ("Output offset", format_quantity(measured.offset, "V")),
        ("Power", format_quantity(measured.power, "W")),
        ("Worst THD in the pass band (model)", f"{estimated.thd:.2%}"),
        ("Largest amplitude (model)", format_quantity(estimated.largest_amplitude, "V")),
        *_format_noise_rows(design),
        ("Area without wiring (estimate)", design.metrics["area"].format_value(estimated.area)),
    ]
    return build_rating_table(design.title, design, rows)


def _format_noise_rows(design: FilterDesign) -> list[tuple[str, str]]:
    estimated = design.estimated
    if estimated.input_noise_rms is None or estimated.figure_of_merit is None:
        return []
    band = format_span(design.noise_band, "Hz")
    return [
        (f"Input-referred noise, {band} (model)", format_quantity(estimated.input_noise_rms, "V")),
        ("Dynamic range (model)", f"{estimated.dynamic_range:.1f} dB"),
        ("Figure of merit (model)", format_quantity(estimated.figure_of_merit, "J")),
    ]


def build_error_table(comparison: FilterComparison) -> Table:
    rows = [
        (f"Response error, {level}", f"{error:.3f} dB")
        for level, error in comparison.response_error.items()
    ]
    rows += [
        (f"Model error, {level}", format_values(errors, ".2%"))
        for level, errors in comparison.model_error.items()
    ]
    rows += format_stability_rows(comparison.startup_passed, comparison.overload_recovery_passed)
    return Table("Results by simulation level", ("Quantity", "Value"), rows)


def build_section_tables(design: FilterDesign) -> list[Table]:
    """Return the table of first- and second-order sections, if the topology has sections."""
    topology = find_topology(design.constraints.topology)
    if not (listing := topology and topology.get_sections(design.target)):
        return []
    title = "Sections, from input to output"
    if listing.resonator_frequency:
        centre = _format_angular_frequency(listing.resonator_frequency)
        title += f", with each integrator replaced by a resonator at {centre}"
    rows = [
        (
            f"s{number}",
            _format_angular_frequency(section.natural_frequency),
            f"{section.quality_factor:.3f}" if section.poles[0].imag else "real",
            ", ".join(_format_angular_frequency(abs(zero)) for zero in section.zeros) or "none",
        )
        for number, section in enumerate(listing.sections, 1)
    ]
    return [Table(title, ("Name", "Poles", "Q", "Zeros"), rows)]


def build_published_table() -> Table:
    rows = [
        (
            published.source,
            published.circuit,
            published.evidence,
            f"{published.pole_count}, {format_quantity(published.cutoff, 'Hz')}",
            format_quantity(published.power, "W"),
            f"{published.dynamic_range:.1f} dB",
            format_quantity(published.figure_of_merit, "J", 2),
        )
        for published in PUBLISHED_FILTERS
    ]
    header = ("Source", "Circuit", "Evidence", "Poles, cutoff", "Power", "Dynamic range")
    return Table("Published low-pass filters", (*header, "Figure of merit"), rows)


def _format_angular_frequency(angular_frequency: float) -> str:
    return format_quantity(angular_frequency / tau, "Hz", 4)


def format_stability_rows(
    startup_passed: bool | None, recovery_passed: bool | None
) -> list[tuple[str, str]]:
    return [
        (metric.title, "pass" if passed else "FAIL")
        for metric, passed in ((STARTUP, startup_passed), (OVERLOAD_RECOVERY, recovery_passed))
        if passed is not None
    ]
