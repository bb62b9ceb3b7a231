"""The figures of a filter's distortion, group delay, noise and efficiency, from its model."""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullLocator, PercentFormatter

from analogbss.common.numerics import Complexes, Floats, create_log_grid
from analogbss.common.units import format_quantity
from analogbss.filters.design import FilterDesign
from analogbss.filters.published import PUBLISHED_FILTERS
from analogbss.filters.sizing.input_range import get_passband_frequencies
from analogbss.filters.specification.target import FilterTarget
from analogbss.report.style import LINE_STYLES, create_axes_grid
from analogbss.simulation.behavioural.noise import NoiseContribution

_MODEL_COLOUR = LINE_STYLES["behavioural"]["color"]
_SECOND_COLOUR, _GUIDE_COLOUR = "#1d4ed8", "#6b7280"
# THD is plotted from a fraction of the rated amplitude to a multiple of the largest one.
_MIN_AMPLITUDE_RATIO, _MAX_AMPLITUDE_RATIO, _AMPLITUDE_COUNT = 0.1, 1.6, 13
# The harmonic analysis is first-order in the distortion, which bounds the THD axis from above.
_MIN_THD, _MAX_THD = 1e-6, 0.1
_TONE_COUNT, _POINTS_PER_DECADE = 25, 30
_FINITE_DIFFERENCE_STEP = 1e-5
_MIN_BAR_COUNT, _MAX_BAR_COUNT = 4, 12
# J/K
_BOLTZMANN_CONSTANT = 1.380649e-23
_ZERO_CELSIUS = 273.15


def plot_distortion_and_delay(design: FilterDesign) -> Figure:
    """Plot THD against amplitude and against frequency, and the group delay."""
    figure, axes = create_axes_grid(1, 3, 2.7, fixed_margins=True, share_x=False)
    figure.subplots_adjust(left=0.07, top=0.9, wspace=0.33)
    amplitude_axis, frequency_axis, delay_axis = axes[0]
    _draw_distortion(amplitude_axis, frequency_axis, design)
    _draw_group_delay(delay_axis, design)
    for axis, unit in zip(axes[0], ("V", "Hz", "Hz"), strict=True):
        _format_log_axis(axis, unit)
        axis.legend(frameon=False, fontsize=8)
        axis.title.set_size(10)
    return figure


def _select_tones(target: FilterTarget) -> Floats:
    """Return the tones (Hz) at which THD is rated, and enough others for a smooth curve."""
    rated = get_passband_frequencies(target)
    grid = np.geomspace(rated[0], rated[-1], _TONE_COUNT)
    gains, rated_gains = (np.abs(target.compute_response(tones)) for tones in (grid, rated))
    return np.unique([*rated, *grid[gains >= rated_gains.min()]])


def _draw_distortion(amplitude_axis: Axes, frequency_axis: Axes, design: FilterDesign) -> None:
    target, testbench = design.target, design.testbenches.behavioural
    frequencies = _select_tones(target)
    harmonics = testbench.analyse_harmonics(frequencies)
    max_amplitude = _MAX_AMPLITUDE_RATIO * design.estimated.largest_amplitude
    headroom = max(testbench.compute_headroom(frequencies), design.amplitude)
    amplitudes = np.geomspace(
        _MIN_AMPLITUDE_RATIO * design.amplitude, min(max_amplitude, headroom), _AMPLITUDE_COUNT
    )
    analyses = {"worst pass-band tone": harmonics}
    if tone := design.constraints.thd_frequency:
        analyses[format_quantity(tone, "Hz")] = testbench.analyse_harmonics(np.array([tone]))
    for (label, analysis), colour in zip(
        analyses.items(), (_MODEL_COLOUR, _SECOND_COLOUR), strict=False
    ):
        thd = [analysis.compute_distortion(amplitude)[0].max() for amplitude in amplitudes]
        amplitude_axis.loglog(amplitudes, np.clip(thd, _MIN_THD, None), color=colour, label=label)
    amplitude_axis.axvline(design.amplitude, color=_GUIDE_COLOUR, lw=0.8, ls="--", label="rated")
    amplitude_axis.set_title("THD against peak input")

    # The curves are interrupted where a stop band lies between two tones.
    midpoint_gains = np.abs(target.compute_response(np.sqrt(frequencies[1:] * frequencies[:-1])))
    gaps = 1 + np.flatnonzero(
        midpoint_gains < np.abs(target.compute_response(frequencies)).max() / 3
    )
    for fraction, colour in ((1.0, _MODEL_COLOUR), (0.5, _SECOND_COLOUR)):
        amplitude = fraction * design.amplitude
        frequency_axis.loglog(
            np.insert(frequencies, gaps, np.nan),
            np.insert(harmonics.compute_distortion(amplitude)[0].clip(_MIN_THD), gaps, np.nan),
            color=colour,
            label=format_quantity(amplitude, "V"),
        )
    frequency_axis.set_title("THD against frequency")
    for axis in (amplitude_axis, frequency_axis):
        bottom, top = 10 ** (np.floor(np.log10(axis.get_ylim())) + np.array([0, 1]))
        axis.set_ylim(max(min(bottom, _MAX_THD / 10), _MIN_THD), min(top, _MAX_THD))
        axis.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
        axis.yaxis.set_minor_locator(NullLocator())


def _draw_group_delay(axis: Axes, design: FilterDesign) -> None:
    target = design.target
    grid = create_log_grid(*target.band, _POINTS_PER_DECADE)
    frequencies = np.unique([*grid, *target.fit_frequencies])
    is_in_band = target.compute_in_band_mask(frequencies)
    responses = {
        "behavioural": design.testbenches.behavioural.compute_gain,
        "target": target.compute_response,
    }
    for name, compute_gains in responses.items():
        delays = np.full(len(frequencies), np.nan)
        delays[is_in_band] = _compute_group_delay(compute_gains, frequencies[is_in_band])
        label = "target" if name == "target" else "circuit"
        axis.semilogx(frequencies, delays, **LINE_STYLES[name], label=label)
    axis.set_title("Group delay")
    axis.yaxis.set_major_formatter(EngFormatter("s"))


def _compute_group_delay(
    compute_gains: Callable[[Floats], Complexes], frequencies: Floats
) -> Floats:
    """Return the group delay (s) at `frequencies` (Hz), by a central difference of the phase."""
    steps = _FINITE_DIFFERENCE_STEP * frequencies
    below, above = np.split(compute_gains(np.r_[frequencies - steps, frequencies + steps]), 2)
    return np.asarray(np.angle(below / above) / (4 * np.pi * steps))


def _format_log_axis(axis: Axes, unit: str) -> None:
    """Label the logarithmic x axis in `unit`, with a few ticks whatever its span."""
    low, high = axis.get_xlim()
    if high < 4 * low:
        axis.set_xscale("linear")
        axis.locator_params(axis="x", nbins=4)
    else:
        multiples = (1,) if high > 150 * low else (1, 3) if high > 20 * low else (1, 2, 5)
        axis.xaxis.set_major_locator(LogLocator(subs=multiples, numticks=6))
    axis.xaxis.set_major_formatter(EngFormatter(unit))
    axis.xaxis.set_minor_locator(NullLocator())


def plot_noise_and_efficiency(
    design: FilterDesign, contributions: Mapping[str, NoiseContribution], figure_of_merit: float
) -> Figure:
    """Plot each instance's noise `contributions`, and the line of `figure_of_merit` (J)."""
    figure, axes = create_axes_grid(1, 2, 3.4, fixed_margins=True, share_x=False)
    figure.subplots_adjust(left=0.12, bottom=0.2, top=0.92, wspace=0.27)
    noise_axis, trade_off_axis = axes[0]
    _draw_noise_bars(noise_axis, contributions)
    _draw_trade_off(trade_off_axis, design, figure_of_merit)
    for axis in axes[0]:
        axis.title.set_size(10)
    return figure


def _draw_noise_bars(axis: Axes, contributions: Mapping[str, NoiseContribution]) -> None:
    names = sorted(contributions, key=lambda name: -contributions[name].total)
    powers = np.array(
        [(contributions[name].thermal, contributions[name].flicker) for name in names]
    )
    if len(names) > _MAX_BAR_COUNT:
        listed_count = _MAX_BAR_COUNT - 1
        powers = np.vstack([powers[:listed_count], powers[listed_count:].sum(axis=0)])
        names = [*names[:listed_count], f"{len(names) - listed_count} others"]
    thermal, flicker = (powers / powers.sum()).T
    axis.barh(names, thermal, color=_MODEL_COLOUR, label=f"thermal, {thermal.sum():.1%}")
    axis.barh(
        names, flicker, left=thermal, color=_SECOND_COLOUR, label=f"flicker, {flicker.sum():.1%}"
    )
    axis.set_ylim(max(len(names), _MIN_BAR_COUNT) - 0.3, -0.7)
    axis.set_xlim(0, 1.05 * (thermal + flicker).max())
    axis.set_title("Fraction of the output noise power")
    axis.xaxis.set_major_formatter(PercentFormatter(1))
    axis.grid(False, axis="y")
    axis.set_axisbelow(True)
    axis.legend(frameon=False, fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=2)


def _draw_trade_off(axis: Axes, design: FilterDesign, figure_of_merit: float) -> None:
    target = design.target
    normalized_power = design.measured.power / (len(target.poles) * target.centre_frequency)
    dynamic_range = 10 * np.log10(normalized_power / figure_of_merit)
    ranges = [dynamic_range, *(published.dynamic_range for published in PUBLISHED_FILTERS)]
    span = np.array([min(ranges) - 6, max(ranges) + 12])
    thermal_limit = 8 * _BOLTZMANN_CONSTANT * (design.library.temperature + _ZERO_CELSIUS)
    signal_to_noise = 10 ** (span / 10)
    label = f"this design, {format_quantity(figure_of_merit, 'J')}"
    axis.semilogy(span, figure_of_merit * signal_to_noise, color=_MODEL_COLOUR, lw=1, label=label)
    axis.plot(dynamic_range, normalized_power, "o", color=_MODEL_COLOUR, mfc="white")
    axis.plot(span, thermal_limit * signal_to_noise, **LINE_STYLES["target"], label="limit, 8kT")
    for published, marker in zip(PUBLISHED_FILTERS, "s^Dv", strict=True):
        axis.plot(
            published.dynamic_range,
            published.normalized_power,
            marker,
            color=_SECOND_COLOUR,
            mfc="white" if published.is_simulated else _SECOND_COLOUR,
            label=published.source + (" (simulated)" if published.is_simulated else ""),
        )
    axis.set(title="Power per pole and hertz against dynamic range", xlim=span)
    axis.xaxis.set_major_formatter(EngFormatter("dB"))
    axis.yaxis.set_major_formatter(EngFormatter("W/Hz"))
    axis.yaxis.set_minor_locator(NullLocator())
    axis.legend(
        frameon=False, fontsize=7, loc="upper center", bbox_to_anchor=(0.45, -0.08), ncols=2
    )
