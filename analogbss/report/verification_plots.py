"""The figures of a datasheet."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator, PercentFormatter

from analogbss.common.metric import Metric
from analogbss.common.numerics import Floats
from analogbss.report.style import LINE_STYLES, create_axes_grid
from analogbss.report.verification_tables import format_stage_names
from analogbss.verification.plan import Measurements
from analogbss.verification.result import TrimStageResult, VerificationResult

_SAMPLE_COLOUR = "#f0b9a0"
_SPICE_COLOUR = "#1d4ed8"
_LIMIT_COLOUR = "#b91c1c"
_HISTOGRAM_BIN_COUNT = 40
# Fraction of samples that an envelope omits on each side: beyond three standard deviations.
_ENVELOPE_TAIL = 0.00135
# Vertical range of a gain plot, in dB below and above the nominal peak.
_GAIN_RANGE_BELOW_PEAK = 45
_GAIN_RANGE_ABOVE_PEAK = 7
_HISTORY_POINT_COUNT = 500


def plot_histograms(result: VerificationResult) -> Figure:
    """Plot the samples' distribution, with a row for each trim stage.

    There is a column for each metric, but one with a tolerance needs a limit or must be the
    correlation metric.
    """
    metrics = [
        metric
        for name, metric in result.design.metrics.items()
        if name in result.stages[0].samples.values
        and (
            metric.bound != "tolerance" or name in (*result.limits, result.plan.correlation_metric)
        )
    ]
    figure, axes = _create_figure(len(result.stages), len(metrics), row_height=2.0, share_x=False)
    for row, stage, stage_name in zip(axes, result.stages, format_stage_names(result), strict=True):
        for axis, metric in zip(row, metrics, strict=True):
            _draw_histogram(axis, stage, metric, result.limits.get(metric.name))
        row[0].set_ylabel("samples", size=9)
        row[0].set_title(stage_name.capitalize(), size=10, loc="left")
    return figure


def plot_envelopes(result: VerificationResult) -> Figure | None:
    """Plot the curve at each corner, and beside it the band that contains nearly all samples.

    The verification plan defines the rows. Returns None if it measures no curves.
    """
    if (corner_curves := result.stages[0].corners.curves) is None:
        return None
    nominal_curve, frequencies = corner_curves[0], result.plan.frequency_grid.frequencies
    stage_names = format_stage_names(result)
    rows = result.plan.build_envelope_rows(len(result.stages))
    figure, axes = _create_figure(len(rows), 2, row_height=2.3, share_x=True)
    for (corner_axis, sample_axis), row in zip(axes, rows, strict=True):
        stage, reference = result.stages[row.stage], 0.0 if row.reference is None else row.reference
        for axis, title in ((corner_axis, "Corners"), (sample_axis, "Monte Carlo samples")):
            axis.set_title(f"{title}, {stage_names[row.stage]}", size=10, loc="left")
            axis.semilogx(frequencies, nominal_curve - reference, **LINE_STYLES["target"], zorder=3)
            _format_frequency_axis(axis)
        curves = _get_finite_curves(stage.corners, len(frequencies))
        corner_axis.plot(
            frequencies, (curves - reference).T, color=_SPICE_COLOUR, lw=0.6, alpha=0.5
        )
        if len(curves := _get_finite_curves(stage.samples, len(frequencies))):
            envelope = np.quantile(curves, [_ENVELOPE_TAIL, 1 - _ENVELOPE_TAIL], axis=0)
            sample_axis.fill_between(frequencies, *(envelope - reference), color=_SAMPLE_COLOUR)
        if row.is_gain:
            peak = nominal_curve.max()
            for axis in (corner_axis, sample_axis):
                bottom = max(axis.get_ylim()[0], peak - _GAIN_RANGE_BELOW_PEAK)
                axis.set_ylim(bottom, peak + _GAIN_RANGE_ABOVE_PEAK)
        corner_axis.set_ylabel(f"{row.label}, dB", size=9)
    return figure


def plot_weight_histories(result: VerificationResult) -> Figure:
    """Plot the weights against time: without mismatch, and of sample 0 at each trim stage."""
    titles = ["No mismatch", *(f"Sample 0, {name}" for name in format_stage_names(result))]
    figure, (axes,) = _create_figure(1, len(titles), row_height=2.6, share_x=False)
    for axis, weights, title in zip(axes, result.weight_histories, titles, strict=True):
        stride = 1 + len(weights) // _HISTORY_POINT_COUNT
        axis.plot(weights.time[::stride], weights.values[::stride], lw=1)
        axis.set_title(title, size=10, loc="left")
        axis.locator_params(nbins=4)
        axis.xaxis.set_major_formatter(EngFormatter("s"))
    axes[0].set_ylabel("weights", size=9)
    return figure


def plot_noise_spectrum(result: VerificationResult) -> Figure:
    """Plot the nominal output noise density, on a vertical axis of whole decades."""
    figure, ((axis,),) = _create_figure(1, 1, row_height=2.6, share_x=True)
    axis.loglog(result.noise.frequencies, result.noise.density, color=_SPICE_COLOUR)
    axis.set_ylabel("output noise, V/√Hz", size=9)
    axis.yaxis.set_major_formatter(EngFormatter())
    axis.yaxis.set_minor_locator(NullLocator())
    bottom, top = axis.get_ylim()
    axis.set_ylim(10 ** np.floor(np.log10(bottom)), 10 ** np.ceil(np.log10(top)))
    _format_frequency_axis(axis)
    return figure


def _create_figure(
    row_count: int, column_count: int, *, row_height: float, share_x: bool
) -> tuple[Figure, Any]:
    """Return a figure and its grid of axes, with margins that are fixed in inches."""
    figure, axes = create_axes_grid(
        row_count, column_count, row_height, fixed_margins=True, share_x=share_x
    )
    height = figure.get_figheight()
    figure.subplots_adjust(bottom=0.55 / height, top=1 - 0.35 / height, hspace=0.55, wspace=0.25)
    return figure, axes


def _draw_histogram(
    axis: Axes, stage: TrimStageResult, metric: Metric, limit: float | None
) -> None:
    """Draw one metric's histogram, a triangle for each ngspice result, and the `limit`."""
    values = stage.samples.values[metric.name]
    counts, edges = np.histogram(values[np.isfinite(values)], _HISTOGRAM_BIN_COUNT)
    axis.stairs(counts, edges, fill=True, color=_SAMPLE_COLOUR)
    if failure_count := np.isnan(values).sum():
        axis.set_title(f"{failure_count} failed", size=8, loc="right", color=_LIMIT_COLOUR)
    spice_values = stage.spice_samples.values[metric.name]
    axis.plot(spice_values, 0 * spice_values, "^", color=_SPICE_COLOUR, ms=5, clip_on=False)
    if limit is not None:
        # An offset has a sign, and its limit bounds its magnitude.
        for position in (
            (limit, -limit) if metric.name == "offset" else metric.get_boundaries(limit)
        ):
            axis.axvline(position, color=_LIMIT_COLOUR, lw=1)
    axis.set_xlabel(f"{metric.title}, dB" if metric.unit == "dB" else metric.title, size=9)
    axis.locator_params(nbins=3)
    if metric.unit != "dB":
        formatter = PercentFormatter(1) if metric.unit == "%" else EngFormatter(metric.unit)
        axis.xaxis.set_major_formatter(formatter)


def _get_finite_curves(measurements: Measurements, frequency_count: int) -> Floats:
    """Return the curves [sample, frequency] of the simulations that succeeded."""
    if (curves := measurements.curves) is None:
        return np.zeros((0, frequency_count))
    return np.asarray(curves[np.isfinite(curves).all(axis=1)])


def _format_frequency_axis(axis: Axes) -> None:
    axis.xaxis.set_major_formatter(EngFormatter("Hz"))
    axis.xaxis.set_minor_locator(NullLocator())
    axis.margins(x=0)
