"""The figures of a separator's report."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from analogbss.common.numerics import to_decibels
from analogbss.report.plots import select_plot_window
from analogbss.report.style import (
    LINE_STYLES,
    create_axes_grid,
    finalize_figure,
    sort_by_draw_order,
)
from analogbss.separator.comparison import SeparatorComparison
from analogbss.separator.design import NetworkDesign
from analogbss.signals.metrics import compute_sir
lazy from analogbss.report.learning_plots import plot_paths

_MIN_PLOTTED_GAIN_DB, _MAX_PLOTTED_SIR_DB = -60, 100


def plot_design_paths(design: NetworkDesign) -> Figure:
    """Plot the frequency response of each coupling path, up to the top of the design's band."""
    return plot_paths(design.network, design.band[1])


def plot_separation(comparison: SeparatorComparison) -> Figure:
    """Plot each channel's mixture beside its transistor-level output, over the true source."""
    assert comparison.sources is not None
    window, outputs = select_plot_window(comparison.inputs), comparison.outputs["transistor"]
    time = comparison.inputs.time[window]
    panels = [
        ("before", "Mixture e", comparison.inputs),
        ("transistor", "Transistor output y", outputs),
    ]
    figure, axes = create_axes_grid(outputs.channels, 2)
    for channel, row in enumerate(axes):
        source_mv = 1e3 * comparison.sources.values[window, channel]
        for axis, (name, title, signal) in zip(row, panels, strict=True):
            axis.plot(time, 1e3 * signal.values[window, channel], **LINE_STYLES["transistor"])
            axis.plot(time, source_mv, color="#111827", lw=0.7)
            sdr = comparison.sdr[name][channel]
            axis.set_title(f"{title}{channel + 1}: SDR {sdr:.1f} dB", fontsize=10)
            axis.xaxis.set_major_formatter(EngFormatter("s"))
        row[1].sharey(row[0])
        row[0].set_ylabel("mV")
    return figure


def plot_frequency_responses(comparison: SeparatorComparison) -> Figure:
    """Plot each output's gains at each level, and each model's difference from the transistors."""
    frequencies, levels = comparison.frequencies, sort_by_draw_order(comparison.responses)
    figure, axes = create_axes_grid(comparison.responses["transistor"].shape[1], 2)
    for channel, (gain_axis, error_axis) in enumerate(axes):
        reference = comparison.responses["transistor"][:, channel]
        for level in levels:
            gains, style = comparison.responses[level][:, channel], LINE_STYLES[level]
            gain_axis.semilogx(frequencies, to_decibels(np.abs(gains) ** 2), **style)
            if level != "transistor":
                error = np.linalg.norm(gains - reference, axis=1)
                error /= np.linalg.norm(reference, axis=1)
                error_axis.semilogx(frequencies, 100 * error, **style)
        for input_number, gain_db in enumerate(to_decibels(np.abs(reference[0]) ** 2), 1):
            gain_axis.annotate(
                f"e{input_number}",
                (frequencies[0], gain_db),
                (0, -11),
                textcoords="offset points",
                size=8,
            )
        gain_axis.set_ylim(bottom=max(gain_axis.get_ylim()[0] - 2, _MIN_PLOTTED_GAIN_DB))
        gain_axis.set_ylabel(f"gain to y{channel + 1}, dB")
        error_axis.set_ylabel("difference, %")
        error_axis.set_ylim(bottom=0)
    return finalize_figure(figure, axes, "Hz", levels)


def plot_sir(comparison: SeparatorComparison) -> Figure:
    """Plot each output's SIR against frequency."""
    gains, channel_count = comparison.source_gains, comparison.inputs.channels
    names = sort_by_draw_order(gains)
    sir = {name: compute_sir(gains[name][:, None]) for name in names}
    figure, axes = create_axes_grid((channel_count + 1) // 2, 2, 2.4)
    for channel, axis in enumerate(axes.flat[:channel_count]):
        for name in names:
            axis.semilogx(comparison.frequencies, sir[name][:, channel], **LINE_STYLES[name])
        axis.set_ylabel(f"SIR of output {channel + 1}, dB")
        axis.set_ylim(top=min(axis.get_ylim()[1], _MAX_PLOTTED_SIR_DB))
    axes.flat[-1].set_visible(channel_count % 2 == 0)
    return finalize_figure(figure, axes, "Hz", names)
