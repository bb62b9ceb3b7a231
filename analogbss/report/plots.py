"""Time-domain figures, for any design or signal."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from analogbss.report.style import (
    LINE_STYLES,
    add_line_legend,
    create_axes_grid,
    finalize_figure,
    sort_by_draw_order,
)
from analogbss.signals import Signal
lazy from analogbss.simulation.levels import Level

_WINDOW_SAMPLE_COUNT = 800
_ENVELOPE_BIN_COUNT = 1000


def select_plot_window(inputs: Signal) -> slice:
    """Return the range of samples to plot, centred on the peak of `inputs` where possible."""
    peak_index = int(np.abs(inputs.values).max(axis=1).argmax())
    max_start = max(0, len(inputs) - _WINDOW_SAMPLE_COUNT)
    start = min(max(0, peak_index - _WINDOW_SAMPLE_COUNT // 2), max_start)
    return slice(start, start + _WINDOW_SAMPLE_COUNT)


def plot_waveforms(
    inputs: Signal, outputs: Mapping[Level, Signal], output_names: Sequence[str]
) -> Figure:
    """Plot each output at every level, and each model's difference from the transistors."""
    window, reference = select_plot_window(inputs), outputs["transistor"]
    time, levels = reference.time[window], sort_by_draw_order(outputs)
    figure, axes = create_axes_grid(reference.channels, 2)
    for channel, (output_axis, error_axis) in enumerate(axes):
        for level in levels:
            voltages = outputs[level].values[window, channel]
            output_axis.plot(time, 1e3 * voltages, **LINE_STYLES[level])
            if level != "transistor":
                errors = voltages - reference.values[window, channel]
                error_axis.plot(time, 1e6 * errors, **LINE_STYLES[level])
        output_axis.set_ylabel(f"{output_names[channel]}, mV")
        error_axis.set_ylabel("model error, µV")
    return finalize_figure(figure, axes, "s", levels)


def plot_signal(signal: Signal, channel_names: Sequence[str], y_label: str) -> Figure:
    """Plot every channel. A long signal is reduced to its minima and maxima, to keep its peaks."""
    time, values = signal.time, signal.values
    if len(signal) > 2 * _ENVELOPE_BIN_COUNT:
        bin_starts = np.arange(0, len(signal), ceil(len(signal) / _ENVELOPE_BIN_COUNT))
        extremes = [ufunc.reduceat(values, bin_starts) for ufunc in (np.minimum, np.maximum)]
        time, values = time[bin_starts].repeat(2), np.hstack(extremes).reshape(-1, signal.channels)
    figure, axes = create_axes_grid(1, 1, 2.6)
    axis = axes[0, 0]
    for waveform, name in zip(values.T, channel_names, strict=True):
        axis.plot(time, waveform, lw=0.9, alpha=0.85, label=name)
    axis.set_ylabel(y_label)
    axis.xaxis.set_major_formatter(EngFormatter("s"))
    add_line_legend(figure, len(channel_names))
    return figure
