"""The HTML report of a separator with fixed weights."""

from collections.abc import Sequence

from analogbss.common.units import format_quantity
from analogbss.report.html import ReportSection, render_page
from analogbss.report.sections import (
    build_component_section,
    build_rating_section,
    build_waveform_section,
)
from analogbss.separator.comparison import SeparatorComparison
from analogbss.separator.error_attribution import ErrorContribution
from analogbss.separator.plots import plot_frequency_responses, plot_separation, plot_sir
from analogbss.separator.tables import (
    build_attribution_tables,
    build_separation_table,
    build_separator_rating_table,
)
from analogbss.signals import Signal
lazy from analogbss.learning.result import LearningResult
lazy from analogbss.report.learning_page import build_learning_sections


def render_separator_page(
    comparison: SeparatorComparison, learning_result: LearningResult | None = None
) -> str:
    """Render the report. With `learning_result`, it also shows how the network was learned."""
    design, inputs = comparison.design, comparison.inputs
    has_sources = comparison.sources is not None
    description = describe_input(inputs, "mixed swept tones" if has_sources else "your signal")
    if learning_result:
        description += " It comes from the true mixing system, so learning errors are included."
    if has_sources:
        description += " The thin black line is the true source."
    sections = [
        build_rating_section(build_separator_rating_table(design)),
        ReportSection(
            "Separation",
            description,
            [build_separation_table(comparison)],
            plot_separation(comparison) if has_sources else None,
        ),
        *build_attribution_sections(comparison.error_contributions),
        ReportSection(
            "Separation against frequency",
            "At each output, the small-signal power from its source divided by the power from "
            "the other sources.",
            figure=plot_sir(comparison),
        ),
        build_waveform_section(design, inputs, comparison.outputs),
        ReportSection(
            "Frequency response",
            "The gain from each input. The difference is the magnitude of a model's complex "
            "error, relative to the transistor-level gains of that output.",
            figure=plot_frequency_responses(comparison),
        ),
        *(build_learning_sections(learning_result) if learning_result else ()),
        build_component_section(design),
    ]
    verdict = f"Meets its {design.target:g} dB target at transistor level."
    return render_page(f"{design.title} on {design.process}", verdict, comparison.misses, sections)


def describe_input(inputs: Signal, content: str) -> str:
    duration, peak = format_quantity(inputs.duration, "s"), format_quantity(inputs.peak, "V")
    return f"The input is {duration} of {content}, with a peak of {peak}."


def build_attribution_sections(contributions: Sequence[ErrorContribution]) -> list[ReportSection]:
    """Return the section of `--blame`, or no section if `contributions` is empty."""
    text = (
        "The macromodels already include each cell's fitted non-idealities. The table gives the "
        "further error that each group adds at transistor level."
    )
    tables = build_attribution_tables(contributions)
    return [ReportSection("Blame: error by group", text, tables)] if tables else []
