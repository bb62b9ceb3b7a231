"""The datasheet: report.html for a verified design."""

from analogbss.circuit import Circuit
from analogbss.common.units import format_quantity
from analogbss.design.kind import get_design_kind
from analogbss.report import block_diagram
from analogbss.report.html import ReportSection, render_block_diagram, render_page
from analogbss.report.kind import ReportableKind
from analogbss.report.sections import build_component_section
from analogbss.report.tables import format_span
from analogbss.report.verification_plots import (
    plot_envelopes,
    plot_histograms,
    plot_noise_spectrum,
    plot_weight_histories,
)
from analogbss.report.verification_tables import (
    build_agreement_table,
    build_contributor_table,
    build_corner_table,
    build_failure_table,
    build_limits_table,
    build_spread_table,
    build_yield_table,
    format_stage_names,
)
from analogbss.verification.result import VerificationResult


def render_datasheet(result: VerificationResult) -> str:
    """Return the datasheet of `result` as a self-contained HTML page."""
    design = result.design
    sections = [_build_limits_section(result)]
    if isinstance(kind := get_design_kind(design.kind), ReportableKind):
        sections += kind.build_datasheet_sections(design)
    sections.append(_build_mismatch_section(result))
    if result.weight_histories:
        sections.append(_build_learning_section(result))
    sections += [
        _build_corner_section(result),
        _build_noise_section(result),
        _build_contributor_section(result),
        _build_schematic_section(design.circuit),
        build_component_section(design),
    ]
    title = f"{design.title} on {design.process}: datasheet"
    verdict = f"Meets every limit, {format_stage_names(result)[-1]}."
    return render_page(title, verdict, result.misses, sections)


def _build_limits_section(result: VerificationResult) -> ReportSection:
    design = result.design
    amplitude = format_quantity(design.amplitude, "V")
    thd_frequency = format_quantity(result.plan.thd_tone.frequency, "Hz")
    text = (
        f"Typical values are those of the circuit without mismatch at {result.corners[0]}, at the "
        "trim stage that the table names. The minimum and maximum are over "
        f"{len(result.corners)} corners and {result.yields[0].sample_count} Monte Carlo samples. "
        f"A limit passes if every corner and {100 * result.target_yield:.4g}% of the samples meet "
        f"it. THD is measured at {amplitude} and {thd_frequency}. Noise is integrated over "
        f"{format_span(design.noise_band, 'Hz')}, and supply rejection is the minimum over "
        f"{format_span(design.band, 'Hz')}."
    )
    tables = [build_limits_table(result, stage) for stage in reversed(range(len(result.stages)))]
    return ReportSection("Limits", text, tables)


def _build_mismatch_section(result: VerificationResult) -> ReportSection:
    text = "Red lines are limits. Triangles are samples that were simulated in ngspice."
    if result.requirements.trim_bits:
        text += (
            " The error that remains after trimming is DAC rounding, which need not correlate "
            "between the levels."
        )
    tables = [build_yield_table(result)]
    tables += [build_spread_table(result, stage) for stage in range(len(result.stages))]
    if result.is_behavioural and result.spice_sample_indices:
        tables.append(build_agreement_table(result))
    tables.append(build_failure_table(result))
    tables = [table for table in tables if table.rows]
    return ReportSection("Mismatch", text, tables, plot_histograms(result))


def _build_learning_section(result: VerificationResult) -> ReportSection:
    text = (
        "Simulated on the behavioural model. A curve ends early if a node leaves the valid range "
        "of its cells' models."
    )
    return ReportSection("Learning", text, figure=plot_weight_histories(result))


def _build_corner_section(result: VerificationResult) -> ReportSection:
    text = result.plan.corner_note
    if result.requirements.trim_bits and result.plan.trims_corners:
        text += (
            " Each corner has its own trim codes, so a circuit must be trimmed again when its "
            "temperature changes."
        )
    if not result.sampler.variation.corner_models:
        text += " This process has no corner models."
    return ReportSection("Corners", text, [build_corner_table(result)], plot_envelopes(result))


def _build_noise_section(result: VerificationResult) -> ReportSection:
    text = "Noise density at the noisiest output of the nominal circuit."
    return ReportSection("Noise", text, figure=plot_noise_spectrum(result))


def _build_contributor_section(result: VerificationResult) -> ReportSection:
    mismatch_title = f"To mismatch of {result.plan.mismatch_effect}"
    tables = [
        build_contributor_table(result, mismatch_title, result.mismatch_contributions),
        build_contributor_table(result, "To output noise", result.noise_contributions),
    ]
    return ReportSection("Largest contributors", tables=tables)


def _build_schematic_section(circuit: Circuit) -> ReportSection:
    text = "Each cell drives a current into the thick line. Pins with the same name are connected."
    if (omitted_count := len(circuit.instances) - block_diagram.MAX_CELL_COUNT) > 0:
        text += f" The last {omitted_count} cells are not drawn."
    blocks, height = block_diagram.arrange_blocks(circuit)
    diagram = render_block_diagram(
        blocks=blocks,
        height=height,
        width=block_diagram.DIAGRAM_WIDTH,
        row=block_diagram.ROW_HEIGHT,
    )
    return ReportSection("Block schematic", text, diagram=diagram)
