"""The tables of a separator, for the terminal and the report."""

from collections.abc import Sequence

from analogbss.common.units import format_quantity
from analogbss.report.tables import (
    Table,
    build_rating_table,
    format_quantities,
    format_span,
    format_values,
)
from analogbss.separator.comparison import SeparatorComparison
from analogbss.separator.design import SeparatorDesign
from analogbss.separator.error_attribution import ErrorContribution


def build_separator_rating_table(design: SeparatorDesign) -> Table:
    measured, ranges = design.measured, design.measured.dynamic_range
    rows = [
        ("SIR over the band", format_values(measured.sir, ".1f") + " dB"),
        ("SDR at the rated amplitude", format_values(measured.sdr or (), ".1f") + " dB"),
        *format_noise_rows(measured.noise_rms, measured.sdr_with_noise, design.noise_band),
        *([("Dynamic range", format_values(ranges, ".1f") + " dB")] if ranges else []),
        ("Behavioural model error", format_values(measured.model_error or (), ".2%")),
        ("Output offset", format_quantities(measured.offset, "V")),
        ("Power", format_quantity(measured.power, "W")),
    ]
    return build_rating_table("The transistor circuit against its network", design, rows)


def format_noise_rows(
    noise_rms: Sequence[float] | None,
    sdr_with_noise: Sequence[float] | None,
    noise_band: tuple[float, float],
) -> list[tuple[str, str]]:
    """Return no rows for a design that was stored without its noise."""
    if not (noise_rms and sdr_with_noise):
        return []
    return [
        ("SDR with noise", format_values(sdr_with_noise, ".1f") + " dB"),
        (f"Output noise, {format_span(noise_band, 'Hz')}", format_quantities(noise_rms, "V")),
    ]


def build_separation_table(comparison: SeparatorComparison) -> Table:
    columns = [(comparison.sdr, ".1f"), (comparison.sir, ".1f"), (comparison.model_error, ".2%")]
    rows = [
        ["mixtures" if name == "before" else name]
        + [format_values(values[name], spec) if name in values else "-" for values, spec in columns]
        for name in comparison.sir
    ]
    header = ("Level", "SDR, dB", "SIR, dB", "Model error")
    return Table("Separation before and after, for each output", header, rows)


def build_attribution_tables(contributions: Sequence[ErrorContribution]) -> list[Table]:
    """Return the table of `contributions`, or no table if they were not measured."""
    rows = [
        (
            contribution.group,
            "-" if contribution.cost is None else f"{contribution.cost:.2f}",
            f"{contribution.change:.2%}",
        )
        for contribution in contributions
    ]
    title = "One group at transistor level among macromodels, worst first"
    return [Table(title, ("Group", "SDR lost, dB", "Change of the outputs"), rows)] if rows else []
