"""Layout and line styles that all figures share. Nothing here uses pyplot's global state."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

# In drawing order. The transistor curve is wide, so that models that agree show on top of it.
LINE_STYLES: dict[str, dict[str, Any]] = {
    "before": {"color": "#8a8f98", "lw": 1.0},
    "transistor": {"color": "#9cc3e6", "lw": 3.2},
    "behavioural": {"color": "#c2410c", "lw": 1.0},
    "macromodel": {"color": "#15633a", "lw": 1.0, "ls": (0, (3, 3))},
    "target": {"color": "#111827", "lw": 1.0, "ls": (0, (1, 2))},
}

_MAX_LEGEND_ENTRIES = 12


def create_axes_grid(
    row_count: int,
    column_count: int,
    row_height: float = 1.9,
    fixed_margins: bool = False,
    share_x: bool = True,
) -> tuple[Figure, Any]:
    """Return a figure and its 2-D array of axes. `row_height` is in inches.

    `fixed_margins` suits a single row, and draws twice as fast as margins fitted to the labels.
    """
    size = (10, 0.7 + row_height * row_count)
    figure = Figure(size, layout=None if fixed_margins else "constrained")
    axes = figure.subplots(row_count, column_count, sharex=share_x, squeeze=False)
    if fixed_margins:
        figure.subplots_adjust(left=0.08, right=0.98, bottom=0.12, top=0.85, wspace=0.2)
    for axis in axes.flat:
        axis.grid(color="#e5e7eb", lw=0.6)
        axis.tick_params(labelsize=8)
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def add_level_legend(figure: Figure, names: Sequence[str]) -> Figure:
    """Add a legend for `names`, which are keys of `LINE_STYLES`."""
    labels = ["mixture" if name == "before" else name for name in names]
    handles = [Line2D([], [], **LINE_STYLES[name]) for name in names]
    figure.legend(handles, labels, loc="outside upper center", ncols=len(names), frameon=False)
    return figure


def add_line_legend(figure: Figure, line_count: int) -> None:
    """Add a legend for the labelled lines, unless there are too many to read."""
    if line_count <= _MAX_LEGEND_ENTRIES:
        figure.legend(loc="outside right center", frameon=False, fontsize=8)


def finalize_figure(figure: Figure, axes: Any, x_unit: str, names: Sequence[str]) -> Figure:
    """Format the bottom row's x axes in `x_unit`, and add a legend for the styles `names`."""
    for axis in axes[-1]:
        axis.xaxis.set_major_formatter(EngFormatter(x_unit))
    return add_level_legend(figure, names)


def sort_by_draw_order[Name: str](names: Iterable[Name]) -> list[Name]:
    return sorted(names, key=list(LINE_STYLES).index)
