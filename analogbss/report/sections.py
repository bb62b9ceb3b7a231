"""Report sections that every design kind has."""

from collections.abc import Mapping

from analogbss.design.base import Design
from analogbss.report.html import ReportSection
from analogbss.report.plots import plot_waveforms
from analogbss.report.tables import Table, build_component_tables
from analogbss.signals import Signal
from analogbss.simulation.levels import Level


def build_rating_section(table: Table, note: str = "") -> ReportSection:
    conditions = (
        "Measured in ngspice on nominal devices, with no mismatch. Noise is included only in the "
        "rows that name it."
    )
    return ReportSection("Ratings", f"{conditions} {note}".rstrip(), [table])


def build_waveform_section(
    design: Design, inputs: Signal, outputs: Mapping[Level, Signal]
) -> ReportSection:
    return ReportSection(
        "Waveforms",
        "Each level's outputs around the input's peak, and each model's difference from the "
        "transistors.",
        figure=plot_waveforms(inputs, outputs, design.circuit.output_channels),
    )


def build_component_section(design: Design) -> ReportSection:
    return ReportSection("Components", tables=build_component_tables(design))
