"""The figures of a filter's report."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator

from analogbss.common.numerics import to_decibels
from analogbss.filters.comparison import FilterComparison
from analogbss.filters.design import FilterDesign
from analogbss.report.style import (
    LINE_STYLES,
    add_level_legend,
    create_axes_grid,
    finalize_figure,
    sort_by_draw_order,
)
from analogbss.simulation.levels import parse_level

_STEP_SAMPLE_COUNT = 1500
# The step response lasts this many time constants of the slowest pole.
_STEP_TIME_CONSTANTS = 6


def plot_filter_response(comparison: FilterComparison) -> Figure:
    """Plot each level's gain, and its error against the target with the tolerance band."""
    target = comparison.design.target
    figure, axes = create_axes_grid(1, 2, 3.2, fixed_margins=True)
    gain_axis, error_axis = axes[0]
    names = draw_response_curves(gain_axis, error_axis, [comparison])
    floor_db = 20 * np.log10(target.stopband_floor * target.peak_gain) - 30
    gain_axis.set_xlim(target.band)
    gain_axis.set_ylim(max(gain_axis.get_ylim()[0], floor_db), 20 * np.log10(target.peak_gain) + 4)
    # Minor ticks would double the drawing time.
    gain_axis.xaxis.set_minor_locator(NullLocator())
    return finalize_figure(figure, axes, "Hz", names)


def draw_response_curves(
    gain_axis: Axes, error_axis: Axes, comparisons: Sequence[FilterComparison]
) -> list[str]:
    """Draw the gains and errors of filters with one tolerance. Returns the styles that it used."""
    names = sort_by_draw_order(["target", *comparisons[0].responses])
    for name in names:
        for comparison in comparisons:
            target, style = comparison.design.target, LINE_STYLES[name]
            frequencies = target.dense_frequencies
            if name == "target":
                gains = target.compute_response(frequencies)
            else:
                gains = comparison.responses[parse_level(name)]
                errors_db = target.compute_errors_db(frequencies, gains)
                error_axis.semilogx(frequencies, errors_db, **style)
            gain_axis.semilogx(frequencies, to_decibels(np.abs(gains) ** 2), **style)
    tolerance = comparisons[0].design.constraints.tolerance
    error_axis.axhspan(-tolerance, tolerance, color="#f0fdf4", zorder=0)
    error_axis.set_ylabel("error, dB")
    gain_axis.set_ylabel("gain, dB")
    return names


def plot_poles_and_step(design: FilterDesign) -> Figure:
    """Plot the poles and the step response of the target and of the behavioural model."""
    target, testbench = design.target, design.testbenches.behavioural
    zeros, poles = (roots / (2 * np.pi) for roots in target.zpk[:2])
    figure, axes = create_axes_grid(1, 2, 3.4, fixed_margins=True, share_x=False)
    pole_axis, step_axis = axes[0]

    # Only the pole nearest to each target pole is drawn, which omits the parasitic poles.
    circuit_poles = testbench.compute_poles() / (2 * np.pi)
    circuit_poles = circuit_poles[np.abs(circuit_poles[:, None] - poles).argmin(axis=0)]
    target_style, model_style = LINE_STYLES["target"], LINE_STYLES["behavioural"]
    pole_axis.plot(poles.real, poles.imag, "x", color=target_style["color"], ms=9)
    pole_axis.plot(zeros.real, zeros.imag, "o", color=target_style["color"], ms=7, mfc="none")
    pole_axis.plot(circuit_poles.real, circuit_poles.imag, "+", color=model_style["color"], ms=7)
    pole_axis.axvline(0, color="#9ca3af", lw=0.8)
    pole_axis.set(xlabel="real part", title="Poles (crosses) and zeros (circles)")
    pole_axis.yaxis.set_major_formatter(EngFormatter("Hz"))

    time_step = _STEP_TIME_CONSTANTS / float(-target.zpk[1].real.max()) / _STEP_SAMPLE_COUNT
    time = time_step * np.arange(_STEP_SAMPLE_COUNT)
    target_step = target.compute_step_response(time_step, _STEP_SAMPLE_COUNT)
    model_step = testbench.compute_step_response(time_step, _STEP_SAMPLE_COUNT)
    step_axis.plot(time, target_step, **target_style)
    step_axis.plot(time[1:], model_step[1:], **model_style)
    step_axis.set(xlabel="time", title="Small-signal step response")
    for axis, unit in ((pole_axis, "Hz"), (step_axis, "s")):
        axis.title.set_size(10)
        axis.locator_params(nbins=6)
        axis.xaxis.set_major_formatter(EngFormatter(unit))
    return add_level_legend(figure, ["target", "behavioural"])
