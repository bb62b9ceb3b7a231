"""Compares the simulation levels of an adaptive separator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from analogbss.adaptive.design import AdaptiveDesign
from analogbss.adaptive.scenarios import (
    AdaptationScenario,
    compute_final_sdr,
    get_evaluation_window,
)
from analogbss.adaptive.simulation import AdaptationResult, run_adaptive, run_warmup
from analogbss.common.metric import Metric
from analogbss.common.numerics import Floats
from analogbss.common.progress import report_progress
from analogbss.common.violations import Violation
from analogbss.common.workers import map_parallel
from analogbss.design.comparison import DesignComparison, compute_model_errors
from analogbss.errors import InputError
from analogbss.network import Network
from analogbss.separator.comparison import find_sdr_violations, serialize_contributions
from analogbss.separator.error_attribution import ErrorContribution, attribute_errors
from analogbss.signals import Signal
from analogbss.signals.metrics import SDR_TAP_COUNT, compute_sdr
from analogbss.simulation.levels import LEVELS, Level

WEIGHT_ERROR = Metric("weight_error", "Weight error of a model", "")
SDR_ERROR = Metric("sdr_error", "SDR error of the behavioural model", "dB")
WEIGHT_ERROR_LIMIT, SDR_ERROR_LIMIT_DB = 0.02, 2.0
# Length of the ngspice run, in cycles of the band's top frequency: for `map`, and for `compare`.
CHECK_CYCLE_COUNT, COMPARISON_CYCLE_COUNT = 60, 3000
# The windows of the SDR against time.
_WINDOW_COUNT, _MIN_WINDOW_SAMPLES = 40, 400
_MIN_SDR_SAMPLES = 4 * SDR_TAP_COUNT


@dataclass(frozen=True, eq=False)
class AdaptiveComparison(DesignComparison[AdaptiveDesign]):
    """The adaptation of a separator at each level.

    Attributes
    ----------
    mixing_system, sources : Network, Signal or None
        The true coupling and sources. None if the user supplied `inputs`.
    inputs : Signal
        The mixtures, including the part that `warmup_run` covers.
    warmup_run : AdaptationResult or None
        Behavioural run from whose final state all of `runs` continue.
    runs : dict of level to AdaptationResult
        The remainder of the run at each level.
    error_contributions : sequence of ErrorContribution
        Error that each instance group adds at transistor level, if it was requested.
    """

    mixing_system: Network | None
    sources: Signal | None
    inputs: Signal
    warmup_run: AdaptationResult | None
    runs: dict[Level, AdaptationResult]
    error_contributions: Sequence[ErrorContribution] = ()

    @property
    def outputs(self) -> dict[Level, Signal]:
        return {level: run.outputs for level, run in self.runs.items()}

    @property
    def compared_inputs(self) -> Signal:
        """The part of `inputs` that follows the warm-up."""
        return self.inputs.slice_last_samples(len(self.outputs["transistor"]))

    @cached_property
    def complete_runs(self) -> dict[Level, AdaptationResult]:
        """`runs`, with the warm-up prepended to the behavioural run."""
        if not self.warmup_run:
            return self.runs
        return self.runs | {"behavioural": self.warmup_run.append_run(self.runs["behavioural"])}

    @cached_property
    def model_error(self) -> dict[str, list[float]]:
        return compute_model_errors(self.outputs)

    @cached_property
    def weight_error(self) -> dict[str, float]:
        """Each model's largest deviation from the transistors, over all weights and times."""
        reference = self.runs["transistor"].weights.values
        return {
            level: float(np.abs(run.weights.values - reference).max())
            for level, run in self.runs.items()
            if level != "transistor"
        }

    @cached_property
    def sdr(self) -> dict[str, list[float]]:
        """Final SDR in dB of the mixtures ("before") and of each level. Empty without `sources`."""
        if self.sources is None:
            return {}
        signals = [("before", self.inputs), *self.outputs.items()]
        return {name: compute_final_sdr(signal, self.sources).tolist() for name, signal in signals}

    def compute_sdr_over_time(self, level: Level) -> tuple[Floats, Floats]:
        """Return the centre time of each window, and the SDR with shape (window, output)."""
        assert self.sources is not None
        outputs = self.complete_runs[level].outputs
        length = min(len(outputs), max(len(self.sources) // _WINDOW_COUNT, _MIN_WINDOW_SAMPLES))
        window_ends = np.arange(len(outputs), length - 1, -length)
        offset = len(self.sources) - len(outputs)
        sdr = [
            compute_sdr(
                outputs.slice_samples(slice(end - length, end)),
                self.sources.slice_samples(slice(offset + end - length, offset + end)),
            )
            for end in window_ends
        ]
        return outputs.time[window_ends - length // 2], np.array(sdr)

    @property
    def violations(self) -> list[Violation]:
        violations = self.design.violations + [
            Violation(
                WEIGHT_ERROR,
                error,
                WEIGHT_ERROR_LIMIT,
                template="the {level} model's weights deviate by {value:.3f}, above {limit:g}",
                details={"level": level},
            )
            for level, error in self.weight_error.items()
            if error > WEIGHT_ERROR_LIMIT
        ]
        if self.sdr:
            sdr_error = np.abs(np.subtract(self.sdr["behavioural"], self.sdr["transistor"])).max()
            if sdr_error > SDR_ERROR_LIMIT_DB:
                template = "the behavioural model's SDR is {value:.1f} dB from the transistors'"
                violations.append(
                    Violation(SDR_ERROR, float(sdr_error), SDR_ERROR_LIMIT_DB, template=template)
                )
        return violations + find_sdr_violations(self.design, self.sdr)

    def with_error_contributions(self) -> AdaptiveComparison:
        inputs, testbenches = self.compared_inputs, self.design.testbenches
        if self.warmup_run and self.warmup_run.state:
            testbenches = testbenches.resume_from(self.warmup_run.state, inputs.duration)
        sources = self.sources and get_evaluation_window(self.sources, len(inputs))
        contributions = attribute_errors(self.design, testbenches, inputs, sources)
        return replace(self, error_contributions=contributions)

    def summary(self) -> dict[str, Any]:
        return {
            "kind": self.design.kind,
            "process": self.design.process,
            "samples": len(self.inputs),
            "duration": self.inputs.duration,
            "handover": self.warmup_run.outputs.duration if self.warmup_run else 0.0,
            "input_peak": self.inputs.peak,
            "model_error": self.model_error,
            "weight_error": self.weight_error,
            "sdr": self.sdr,
            "weights": {level: run.summary()["weights"] for level, run in self.runs.items()},
            "blame": serialize_contributions(self.error_contributions),
            "misses": self.misses,
        }


def build_first_scenario(design: AdaptiveDesign) -> AdaptationScenario:
    return AdaptationScenario.from_seed(
        design.network, design.config, design.band, design.amplitude, 0
    )


def compute_switch_time(design: AdaptiveDesign, inputs: Signal, cycle_count: int) -> float:
    """Return the time that leaves `cycle_count` cycles of the band's top frequency in `inputs`."""
    return max(0.0, inputs.duration - cycle_count / design.band[1])


def compare_adaptive(
    design: AdaptiveDesign,
    inputs: Signal | None = None,
    switch_time: float | None = None,
    cycle_count: int = COMPARISON_CYCLE_COUNT,
    levels: Sequence[Level] = LEVELS,
) -> AdaptiveComparison:
    """Run `levels` on `inputs`, or else on the design's first test scenario.

    The levels continue from the behavioural state at `switch_time` (s). By default that leaves
    `cycle_count` cycles of the band's top frequency.
    """
    mixing_system = sources = None
    if inputs is None:
        scenario = build_first_scenario(design)
        mixing_system, sources, inputs = scenario.mixing_system, scenario.sources, scenario.inputs
    inputs = inputs.to_resolving_grid()
    report_progress(f"Simulating at {', '.join(levels)} level")
    if switch_time is None:
        switch_time = compute_switch_time(design, inputs, cycle_count)
    warmup_run, remaining_inputs = run_warmup(design, inputs, switch_time)
    if sources and len(remaining_inputs) < _MIN_SDR_SAMPLES:
        latest_time = inputs.time[-_MIN_SDR_SAMPLES]
        raise InputError(f"SDR needs more of the run: give a handover before {latest_time:.5g} s")
    initial_state = warmup_run.state if warmup_run else None

    def run_level(level: Level) -> AdaptationResult:
        return run_adaptive(design, remaining_inputs, level, initial_state=initial_state)

    # The behavioural model runs first, so that an invalid input is rejected without delay.
    results = [run_level(levels[0]), *map_parallel(run_level, levels[1:])]
    runs = dict(zip(levels, results, strict=True))
    return AdaptiveComparison(design, mixing_system, sources, inputs, warmup_run, runs)
