"""The figures of an adaptive separator's report."""

from math import ceil

from matplotlib.figure import Figure

from analogbss.adaptive.comparison import AdaptiveComparison
from analogbss.report.style import (
    LINE_STYLES,
    create_axes_grid,
    finalize_figure,
    sort_by_draw_order,
)
from analogbss.separator.weights import get_ladder_weights, get_weight_names

_MAX_POINT_COUNT = 600


def plot_weight_trajectories(comparison: AdaptiveComparison) -> Figure:
    """Plot each path's weights against time at every level, with their true values if known."""
    paths, runs = comparison.design.network.paths, comparison.complete_runs
    names, mixing_system = comparison.design.weights.names, comparison.mixing_system
    true_weights = get_ladder_weights(mixing_system) if mixing_system else None
    reference = runs["transistor"].weights
    figure, axes = create_axes_grid(ceil(len(paths) / 2), 2, 3.0 if len(paths) < 3 else 2.0)
    for path, axis in zip(paths, axes.flat, strict=False):
        for name in get_weight_names(path):
            index = names.index(name)
            for level in sort_by_draw_order(runs):
                weights = runs[level].weights
                rows = slice(None, None, ceil(len(weights) / _MAX_POINT_COUNT))
                axis.plot(weights.time[rows], weights.values[rows, index], **LINE_STYLES[level])
            if true_weights is not None:
                axis.axhline(true_weights[index], **LINE_STYLES["target"])
            final_point = (reference.time[-1], reference.values[-1, index])
            axis.annotate(name, final_point, (3, 2), textcoords="offset points", size=8)
        axis.set_ylabel(f"weights to {path.to} from {path.source}")
    axes.flat[-1].set_visible(len(paths) % 2 == 0)
    legend_names = [*runs, "target"] if mixing_system else [*runs]
    return finalize_figure(figure, axes, "s", sort_by_draw_order(legend_names))


def plot_sdr_over_time(comparison: AdaptiveComparison) -> Figure:
    channel_count, levels = comparison.inputs.channels, sort_by_draw_order(comparison.runs)
    figure, axes = create_axes_grid(ceil(channel_count / 2), 2, 2.6)
    for level in levels:
        time, sdr = comparison.compute_sdr_over_time(level)
        for axis, output_sdr in zip(axes.flat, sdr.T, strict=False):
            axis.plot(
                time, output_sdr, marker="o" if len(time) == 1 else None, **LINE_STYLES[level]
            )
    for output_number, axis in enumerate(axes.flat[:channel_count], 1):
        axis.axhline(comparison.design.target, **LINE_STYLES["target"])
        axis.set_ylabel(f"SDR of output {output_number}, dB")
    axes.flat[-1].set_visible(channel_count % 2 == 0)
    return finalize_figure(figure, axes, "s", [*levels, "target"])
