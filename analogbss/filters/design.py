"""A sized filter, and the checks of its measurements against its constraints."""

from dataclasses import dataclass

import numpy as np

from analogbss.common.metric import Metric, index_metrics
from analogbss.common.violations import Suggestion, Violation
from analogbss.design.base import Design
from analogbss.design.metrics import SHARED_METRICS
from analogbss.design.operating_point import find_corner_violations
from analogbss.filters.response_metrics import RESPONSE_METRICS, ResponseMeter
from analogbss.filters.specification.constraints import STOP_BAND_LIMIT_DB, FilterConstraints
from analogbss.filters.specification.target import FilterTarget
from analogbss.simulation.testbench import LogSweep
lazy from analogbss.filters.measurements import build_sweep
lazy from analogbss.filters.topologies import get_fallback_name

# Hz: the lower edge of the diagnostic ECG band.
MIN_SIGNAL_FREQUENCY = 0.05

RESPONSE_ERROR = Metric("response_error", "Response error", "dB")
STOP_BAND = Metric("stop_band", "Stop-band gain above the target", "dB")
STARTUP = Metric("starts", "Start-up from a ramped supply", "", None)
OVERLOAD_RECOVERY = Metric("recovers", "Recovery from tenfold overload", "", None)


@dataclass(frozen=True)
class FilterMeasurements:
    """Transistor-level results of sizing.

    The field names are public, and equal the keys of "measured" in design.json.

    Attributes
    ----------
    response_error : float
        Largest magnitude error in the pass band, in dB.
    stop_band : float
        Largest gain in dB above both the target and its stop-band floor, outside the pass band.
    offset, power : float
        Output offset in V and power in W, at the operating point.
    runs : int
        Number of ngspice runs that sizing needed.
    starts, recovers : bool or None
        Results of the power-up and overload transients. None if they were not simulated.
    failed_corners : list of str or None
        The corners at which the circuit loses its operating point. None if none was simulated.
    """

    response_error: float
    stop_band: float
    offset: float
    power: float
    runs: int
    starts: bool | None = None
    recovers: bool | None = None
    failed_corners: list[str] | None = None


@dataclass(frozen=True)
class FilterEstimates:
    """Results of the behavioural model.

    Attributes
    ----------
    response_error : float
        Largest magnitude error in the pass band, in dB.
    thd : float
        Worst THD in the pass band at the rated amplitude, as a fraction.
    largest_amplitude : float
        Largest peak input that the filter could be rated for, in V.
    area : float
        Area without wiring, in m².
    input_noise_rms, dynamic_range : float or None
        Input-referred noise in V over the design's noise band, and the dynamic range in dB at the
        rated amplitude. None if the cell models have no noise, as before version 0.7.
    figure_of_merit : float or None
        Power / (poles x cutoff x SNR) in J, with the SNR at the largest amplitude for 1% THD.
    """

    response_error: float
    thd: float
    largest_amplitude: float
    area: float
    input_noise_rms: float | None = None
    dynamic_range: float | None = None
    figure_of_merit: float | None = None


@dataclass(frozen=True)
class FilterDesign(Design):
    """A filter sized for `target` within `constraints`."""

    kind = "filter"
    metrics = index_metrics(RESPONSE_ERROR) | RESPONSE_METRICS | SHARED_METRICS
    default_analysis = "ac"

    target: FilterTarget
    constraints: FilterConstraints
    measured: FilterMeasurements
    estimated: FilterEstimates

    @property
    def title(self) -> str:
        return self.target.title

    @property
    def pole_frequency_range(self) -> tuple[float, float]:
        frequencies = np.abs(self.target.zpk[1]) / (2 * np.pi)
        return float(frequencies.min()), float(frequencies.max())

    @property
    def noise_band(self) -> tuple[float, float]:
        return self.requirements.noise_band or get_default_noise_band(self.target)

    @property
    def stimulus_band(self) -> tuple[float, float]:
        """The highest range in which the gain is above half of its peak; by default a decade.

        With a `thd_frequency`, the amplitude is rated for that tone only, so the band is near it.
        """
        if frequency := self.constraints.thd_frequency:
            return 0.95 * frequency, frequency
        target = self.target
        frequencies = target.fit_frequencies[target.fit_frequencies <= 4 * max(target.edges)]
        gains = np.abs(target.compute_response(frequencies))
        is_passed = gains >= gains.max() / 2
        upper_edge = frequencies[is_passed][-1]
        rejected_below = frequencies[(frequencies < upper_edge) & ~is_passed]
        return float(rejected_below.max(initial=upper_edge / 10)), upper_edge

    @property
    def ac_sweep(self) -> LogSweep:
        return build_sweep(self.target)

    def get_metric_targets(self) -> dict[str, float]:
        return ResponseMeter(self.target).get_limited_targets(self.requirements.limits)

    def get_sizing_metrics(self) -> dict[str, float]:
        measured = self.measured
        return {
            "response_error": measured.response_error,
            "offset": measured.offset,
            "power": measured.power,
        }

    @property
    def power_violations(self) -> list[Violation]:
        power, max_power = self.measured.power, self.constraints.power
        if not max_power or power <= max_power:
            return []
        template = "the power is {value}, {gap} above {limit}"
        return [Violation(self.metrics["power"], power, max_power, template=template)]

    @property
    def corner_violations(self) -> list[Violation]:
        return find_corner_violations("filter", self.measured.failed_corners)

    @property
    def violations(self) -> list[Violation]:
        measured, constraints = self.measured, self.constraints
        return [
            *find_response_violations(measured.response_error, measured.stop_band, constraints),
            *self.power_violations,
            *self.limit_violations,
            *self.yield_violations,
            *self.corner_violations,
            *find_stability_violations(measured.starts, measured.recovers, constraints),
        ]


def get_default_noise_band(target: FilterTarget) -> tuple[float, float]:
    """Return the target's band in Hz, extended downwards if the pass band reaches DC."""
    low, high = target.band
    if target.compute_in_band_mask(np.array([low / 1e4]))[0]:
        low = min(low / 100, MIN_SIGNAL_FREQUENCY)
    return low, high


def find_response_violations(
    response_error: float, stop_band: float, constraints: FilterConstraints
) -> list[Violation]:
    """Check the pass-band error and the stop-band exceedance, both in dB."""
    violations = []
    if response_error > constraints.tolerance:
        violations.append(
            Violation(
                RESPONSE_ERROR,
                response_error,
                constraints.tolerance,
                template="the response error is {value:.3g} dB, {gap:.3g} dB above {limit:g} dB",
                suggestions=_suggest_change(constraints, "lower frequencies or larger capacitors"),
            )
        )
    if stop_band > max(STOP_BAND_LIMIT_DB, response_error):
        violations.append(
            Violation(
                STOP_BAND,
                stop_band,
                STOP_BAND_LIMIT_DB,
                template=(
                    "the stop band is {value:.2g} dB above the target's, and the limit is "
                    "{limit:g} dB"
                ),
                suggestions=_suggest_change(constraints, "a shallower stop band"),
            )
        )
    return violations


def find_stability_violations(
    startup_passed: bool | None, recovery_passed: bool | None, constraints: FilterConstraints
) -> list[Violation]:
    """Check the power-up and overload results. None means that the check was not simulated."""
    checks = [
        (STARTUP, startup_passed, "its supplies ramp up"),
        (OVERLOAD_RECOVERY, recovery_passed, "an input of ten times its amplitude"),
    ]
    return [
        Violation(
            metric,
            template=f"the filter latches or oscillates after {event}",
            suggestions=_suggest_change(constraints, "a lower Q"),
        )
        for metric, passed, event in checks
        if passed is False
    ]


def _suggest_change(constraints: FilterConstraints, alternative: str) -> tuple[Suggestion]:
    """Suggest a more robust topology if there is one, or else `alternative`."""
    if fallback := get_fallback_name(constraints.topology):
        return (Suggestion(option="topology", value=fallback),)
    return (Suggestion(alternative),)
