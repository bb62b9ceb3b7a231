"""The HTML report of a cell's experiments."""

import numpy as np
from matplotlib.figure import Figure

from analogbss.characterization.comparison import CellComparison, ExperimentResult
from analogbss.common.numerics import to_decibels
from analogbss.report.cell_tables import build_experiment_table
from analogbss.report.html import ReportSection, render_page
from analogbss.report.style import LINE_STYLES, create_axes_grid, finalize_figure


def render_cell_page(comparison: CellComparison) -> str:
    sections = [ReportSection("Errors", tables=[build_experiment_table(comparison)])]
    for result in comparison.results:
        title, figure_number = result.experiment.title, result.experiment.figure
        text = f"The experiment of figure {figure_number} in Gharbi's thesis."
        sections.append(
            ReportSection(title, text if figure_number else "", figure=plot_experiment(result))
        )
    return render_page(
        f"{comparison.title} on {comparison.process}",
        "Both models agree with the transistors.",
        comparison.misses,
        sections,
    )


def plot_experiment(result: ExperimentResult) -> Figure:
    """Plot each curve at every level, and each model's error relative to full scale."""
    figure, axes = create_axes_grid(1, 2, 3.2)
    output_axis, error_axis = axes[0]
    is_ac = result.experiment.sweep is not None
    for index, curve in enumerate(result.curves):
        for level in ("transistor", "behavioural", "macromodel"):
            y = to_decibels(np.abs(curve.y[level]) ** 2) if is_ac else 1e9 * curve.y[level]
            if level == "transistor":
                output_axis.plot(curve.x, y, f"C{index}", alpha=0.4, lw=3.6, label=curve.label)
            else:
                style = LINE_STYLES[level]
                output_axis.plot(curve.x, y, **style)
                error_axis.plot(curve.x, 100 * curve.compute_relative_error(level), **style)
    if is_ac:
        output_axis.set(xscale="log", ylabel="gain, dB")
    else:
        output_axis.set(ylabel="output, nA")
        output_axis.locator_params("x", nbins=6)
    output_axis.legend(fontsize=8, frameon=False, title="transistor", title_fontsize=8)
    error_axis.set(ylabel="difference, % of full scale", ylim=(0, None))
    return finalize_figure(figure, axes, "Hz" if is_ac else "V", ["behavioural", "macromodel"])
