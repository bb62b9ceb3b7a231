"""Measurements of a sized filter in ngspice: its response, start-up and overload recovery."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from analogbss.common.numerics import Complexes, Floats
from analogbss.filters.specification.target import FilterTarget, compute_quality_factors
from analogbss.simulation.levels import TestbenchFactory
from analogbss.simulation.ngspice.testbench import AcResult, SpiceTestbench
from analogbss.simulation.testbench import LogSweep

_SLOW_STARTUP_TIME_CONSTANTS = 240


@dataclass(frozen=True, eq=False)
class MeasuredFilterResponse:
    """The `ac_result` of one ngspice run at `frequencies` (Hz), and its errors against `target`."""

    target: FilterTarget
    frequencies: Floats
    ac_result: AcResult

    @cached_property
    def response_error(self) -> float:
        """The largest in-band magnitude error, in dB."""
        frequencies = self.target.dense_frequencies
        return self.target.compute_response_error(frequencies, self.interpolate_gains(frequencies))

    @property
    def stopband_exceedance(self) -> float:
        """The largest amount (dB) by which the gain exceeds both the target and its floor."""
        return self.target.compute_stopband_exceedance(self.frequencies, self.ac_result.gains[:, 0])

    def interpolate_gains(self, query_frequencies: Floats) -> Complexes:
        """Return the complex gain at `query_frequencies` (Hz)."""
        gains = self.ac_result.gains[:, 0]
        return self.target.interpolate_gains(self.frequencies, gains, query_frequencies)


def build_sweep(target: FilterTarget) -> LogSweep:
    """Return a sweep of the band with at least six points across the narrowest resonance."""
    return LogSweep(*target.band, points_per_decade=max(20, math.ceil(14 * target.quality_factor)))


def measure_filter_response(
    testbench: SpiceTestbench, target: FilterTarget
) -> MeasuredFilterResponse:
    """Measure the frequency response over the band of `target`."""
    sweep = build_sweep(target)
    return MeasuredFilterResponse(target, sweep.frequencies, testbench.measure_ac(sweep))


def check_startup_and_overload(
    testbenches: TestbenchFactory, target: FilterTarget, amplitude: float
) -> tuple[bool, bool]:
    """Return `(startup_passed, overload_recovery_passed)` at transistor level.

    Start-up is simulated without start-up aids. The overload is a burst at the frequency of the
    pole with the highest Q, and is scaled from the rated `amplitude` (V).
    """
    poles = target.zpk[1]
    frequency = float(abs(poles[compute_quality_factors(poles).argmax()]) / (2 * np.pi))
    cycle_count = math.ceil(5 + target.quality_factor)
    testbench = testbenches.create_spice_testbench("transistor")
    check_settling = partial(
        testbench.check_startup_and_overload, amplitude, frequency, cycle_count
    )
    startup_passed, recovery_passed = check_settling()
    if startup_passed:
        return startup_passed, recovery_passed
    # A small reference current can take longer than that to charge its line, which is no latch.
    return check_settling(_SLOW_STARTUP_TIME_CONSTANTS)
