"""The HTML report of a bank."""

from analogbss.bank.comparison import BankComparison
from analogbss.bank.plots import plot_bank_response
from analogbss.bank.tables import build_band_table, build_bank_rating_table, build_level_table
from analogbss.report.html import ReportSection, render_page
from analogbss.report.sections import build_component_section, build_rating_section
from analogbss.report.tables import format_span


def build_band_section(comparison: BankComparison) -> ReportSection:
    """Return the table of the bands, with their overlaid responses."""
    design = comparison.design
    text = (
        "Nominal values at the rated amplitude. THD is that of the band's worst pass-band tone. "
        f"Noise is input-referred, and integrated over {format_span(design.noise_band, 'Hz')}. "
        "The green band is the tolerance."
    )
    table = build_band_table(design, with_targets=True)
    return ReportSection("Bands", text, [table], plot_bank_response(comparison))


def render_bank_page(comparison: BankComparison) -> str:
    design = comparison.design
    sections = [
        build_rating_section(build_bank_rating_table(design)),
        build_band_section(comparison),
        ReportSection("Simulation levels", tables=[build_level_table(comparison)]),
        build_component_section(design),
    ]
    tolerance = design.constraints.tolerance
    verdict = f"Every band is within {tolerance:g} dB of its target at transistor level."
    return render_page(f"{design.title} on {design.process}", verdict, comparison.misses, sections)
