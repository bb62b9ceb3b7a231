"""The HTML report of an adaptive separator."""

from analogbss.adaptive.comparison import AdaptiveComparison
from analogbss.adaptive.plots import plot_sdr_over_time, plot_weight_trajectories
from analogbss.adaptive.tables import (
    build_adaptive_agreement_table,
    build_adaptive_rating_table,
    build_schedule_table,
)
from analogbss.common.units import format_quantity
from analogbss.report.html import ReportSection, render_page
from analogbss.report.sections import (
    build_component_section,
    build_rating_section,
    build_waveform_section,
)
from analogbss.separator.report import build_attribution_sections, describe_input


def render_adaptive_page(comparison: AdaptiveComparison) -> str:
    design, has_sources = comparison.design, comparison.sources is not None
    input_description = describe_input(
        comparison.inputs, "the first scenario's mixtures" if has_sources else "your signal"
    )
    if comparison.warmup_run:
        switch_time = format_quantity(comparison.warmup_run.outputs.duration, "s")
        input_description += f" ngspice starts from the behavioural model's state at {switch_time}."
    weight_description = "Each weight multiplies a signal whose peak gain is 1."
    if has_sources:
        weight_description += " A weight that the sources barely excite need not reach its target."
    sections = [
        build_rating_section(
            build_adaptive_rating_table(design),
            "A test scenario has random weights on the design's poles, and synthetic sources of "
            "the design's source type.",
        ),
        ReportSection(
            "Separation against time" if has_sources else "Agreement",
            input_description,
            [build_adaptive_agreement_table(comparison)],
            plot_sdr_over_time(comparison) if has_sources else None,
        ),
        ReportSection("Weights", weight_description, figure=plot_weight_trajectories(comparison)),
        *build_attribution_sections(comparison.error_contributions),
        build_waveform_section(design, comparison.compared_inputs, comparison.outputs),
        ReportSection("Clock schedule", tables=[build_schedule_table(design)]),
        build_component_section(design),
    ]
    verdict = f"Settles above its {design.target:g} dB target."
    return render_page(f"{design.title} on {design.process}", verdict, comparison.misses, sections)
