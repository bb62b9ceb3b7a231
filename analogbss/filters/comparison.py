"""Compares the simulation levels of a filter with each other and with its target."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from analogbss.common.numerics import Complexes
from analogbss.common.violations import Violation
from analogbss.design.comparison import (
    DesignComparison,
    compute_model_errors,
    find_model_violations,
    simulate_levels,
)
from analogbss.design.stimulus import generate_swept_sources
from analogbss.filters.design import (
    FilterDesign,
    find_response_violations,
    find_stability_violations,
)
from analogbss.filters.measurements import check_startup_and_overload, measure_filter_response
from analogbss.signals import Signal
from analogbss.simulation.levels import LEVELS, Level


@dataclass(frozen=True, eq=False)
class FilterComparison(DesignComparison[FilterDesign]):
    """The response of a filter at each level.

    Attributes
    ----------
    responses : dict of level to ndarray
        Complex gain at the target's `dense_frequencies`.
    startup_passed, overload_recovery_passed : bool or None
        Transistor-level results of power-up and overload. None if they were not simulated.
    inputs : Signal or None
        Input of the transient, if one was run.
    outputs : dict of level to Signal
        Output of that transient.
    """

    responses: dict[Level, Complexes]
    startup_passed: bool | None
    overload_recovery_passed: bool | None
    inputs: Signal | None = None
    outputs: dict[Level, Signal] = field(default_factory=dict)

    @classmethod
    def from_sizing(
        cls, design: FilterDesign, transistor_gains: Complexes | None = None
    ) -> FilterComparison:
        """Build the comparison from what sizing measured, with no ngspice run."""
        responses: dict[Level, Complexes] = {"behavioural": _compute_behavioural_gains(design)}
        if transistor_gains is not None:
            responses["transistor"] = transistor_gains
        measured = design.measured
        return cls(design, responses, measured.starts, measured.recovers)

    @cached_property
    def model_error(self) -> dict[str, list[float]]:
        return compute_model_errors(self.outputs)

    @cached_property
    def response_error(self) -> dict[str, float]:
        """Each level's largest pass-band error against the target, in dB."""
        target = self.design.target
        return {
            level: target.compute_response_error(target.dense_frequencies, gains)
            for level, gains in self.responses.items()
        }

    @property
    def violations(self) -> list[Violation]:
        """The response and stability are those of this comparison, not those stored by sizing."""
        design, target, constraints = self.design, self.design.target, self.design.constraints
        stop_band = target.compute_stopband_exceedance(
            target.dense_frequencies, self.responses["transistor"]
        )
        return [
            *find_response_violations(self.response_error["transistor"], stop_band, constraints),
            *design.power_violations,
            *design.limit_violations,
            *design.corner_violations,
            *find_stability_violations(
                self.startup_passed, self.overload_recovery_passed, constraints
            ),
            *find_model_violations(self.model_error),
        ]

    def summary(self) -> dict[str, Any]:
        return {
            "kind": self.design.kind,
            "process": self.design.process,
            "response_error": self.response_error,
            "model_error": self.model_error,
            "starts": self.startup_passed,
            "recovers": self.overload_recovery_passed,
            "misses": self.misses,
        }


def compare_filter(design: FilterDesign, inputs: Signal | None = None) -> FilterComparison:
    """Run every level on `inputs`, or else on a tone that sweeps the pass band."""
    inputs = inputs or generate_swept_sources(design).with_gain(design.amplitude)
    target, testbenches = design.target, design.testbenches

    def measure_responses_and_stability() -> tuple[dict[Level, Complexes], tuple[bool, bool]]:
        responses: dict[Level, Complexes] = {"behavioural": _compute_behavioural_gains(design)}
        for level in LEVELS[1:]:
            response = measure_filter_response(testbenches.create_spice_testbench(level), target)
            responses[level] = response.interpolate_gains(target.dense_frequencies)
        return responses, check_startup_and_overload(testbenches, target, design.amplitude)

    outputs, (responses, (startup_passed, recovery_passed)) = simulate_levels(
        design, inputs, LEVELS, measure_responses_and_stability
    )
    return FilterComparison(design, responses, startup_passed, recovery_passed, inputs, outputs)


def _compute_behavioural_gains(design: FilterDesign) -> Complexes:
    """Return the gain at the target's dense frequencies, interpolated as ngspice's is."""
    target, frequencies = design.target, design.ac_sweep.frequencies
    gains = design.testbenches.behavioural.compute_gain(frequencies)
    return target.interpolate_gains(frequencies, gains, target.dense_frequencies)
