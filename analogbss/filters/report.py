"""The HTML report of a filter."""

from math import log10

from analogbss.filters.comparison import FilterComparison
from analogbss.filters.design import FilterDesign
from analogbss.filters.performance_plots import plot_distortion_and_delay, plot_noise_and_efficiency
from analogbss.filters.plots import plot_filter_response, plot_poles_and_step
from analogbss.filters.tables import (
    build_error_table,
    build_filter_rating_table,
    build_published_table,
    build_section_tables,
)
from analogbss.report.html import ReportSection, render_page
from analogbss.report.sections import (
    build_component_section,
    build_rating_section,
    build_waveform_section,
)
from analogbss.report.tables import format_span


def render_filter_page(comparison: FilterComparison) -> str:
    design = comparison.design
    threshold_db = 20 * log10(design.target.gain_threshold)
    sections = [
        build_rating_section(build_filter_rating_table(design)),
        ReportSection(
            "Frequency response",
            f"The error is measured where the target's gain is above {threshold_db:.0f} dB. "
            "The green band is the tolerance.",
            [build_error_table(comparison)],
            plot_filter_response(comparison),
        ),
        ReportSection(
            "Poles, zeros and step response",
            "The circuit's poles are shifted slightly from the target's, to compensate for the "
            "amplifiers' delay.",
            build_section_tables(design),
            plot_poles_and_step(design),
        ),
    ]
    sections += build_performance_sections(design)
    if comparison.inputs:
        sections.append(build_waveform_section(design, comparison.inputs, comparison.outputs))
    sections.append(build_component_section(design))
    verdict = f"Within {design.constraints.tolerance:g} dB of its target at transistor level."
    return render_page(f"{design.title} on {design.process}", verdict, comparison.misses, sections)


def build_performance_sections(design: FilterDesign) -> list[ReportSection]:
    """Return the sections on distortion, group delay, noise and efficiency, from the model."""
    distortion = ReportSection(
        "Distortion and group delay",
        "From the behavioural model, without mismatch. THD is plotted where the gain is within "
        "6 dB of its peak, and the group delay where the response error is measured.",
        figure=plot_distortion_and_delay(design),
    )
    title, figure_of_merit = "Noise and efficiency", design.estimated.figure_of_merit
    if figure_of_merit is None:
        text = "The cell models of this design have no noise. verify measures it in ngspice."
        return [distortion, ReportSection(title, text)]
    (noise,) = design.testbenches.behavioural.compute_noise(design.noise_band)
    text = (
        "From the behavioural model, with noise integrated over "
        f"{format_span(design.noise_band, 'Hz')}. Scaling all currents and capacitors together "
        "moves the design along its line of constant figure of merit, on which it is marked at "
        "its largest amplitude for 1% THD. Hollow markers are simulations. Publications rate "
        "distortion at a tone well below the cutoff, and not always at 1%."
    )
    figure = plot_noise_and_efficiency(design, noise.contributions, figure_of_merit)
    return [distortion, ReportSection(title, text, [build_published_table()], figure)]
