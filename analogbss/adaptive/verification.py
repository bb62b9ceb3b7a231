"""The verification plan of an adaptive separator."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analogbss.adaptive.comparison import (
    CHECK_CYCLE_COUNT,
    build_first_scenario,
    compute_switch_time,
)
from analogbss.adaptive.design import AdaptiveDesign
from analogbss.adaptive.offset_trim import OffsetTrimmer
from analogbss.adaptive.scenarios import AdaptationScenario, compute_final_sdr
from analogbss.adaptive.simulation import run_adaptive, run_warmup
from analogbss.circuit.schedule import RESET, ClockPhase, ClockSchedule
from analogbss.common.numerics import Floats
from analogbss.common.violations import Suggestion
from analogbss.errors import InputError, SimulatorError
from analogbss.separator.verification import SeparatorVerificationPlan
from analogbss.separator.weights import get_ladder_weights
from analogbss.signals import Signal
from analogbss.verification.plan import Measurements
from analogbss.verification.sample_batch import (
    BehaviouralSampleBatch,
    SampleBatch,
    TransistorLevelSample,
)
from analogbss.verification.sensitivity import CellSensitivities


@dataclass(frozen=True)
class AdaptiveVerificationPlan(SeparatorVerificationPlan):
    """Measures the final SDR that each Monte Carlo sample learns in the first test scenario."""

    design: AdaptiveDesign
    correlation_metric = "sdr"
    batch_size = 1
    default_sample_count = 200
    default_spice_sample_count = 4
    uses_behavioural_warmup = True
    trims_corners = False
    trim_description = "offsets cancelled"
    mismatch_effect = "the learning cells' offsets"
    corner_note = (
        "At transistor level, with the weights held. Learning is not simulated at corners."
    )
    trimmed_yield_suggestion = Suggestion("more bits, or larger [sizes] in the process description")

    @property
    def default_limits(self) -> dict[str, float]:
        return {"sdr": self.design.target}

    def build_trim_strategy(
        self, sensitivities: CellSensitivities, bits: int, limits: Mapping[str, float]
    ) -> OffsetTrimmer:
        return OffsetTrimmer(sensitivities, bits)

    def measure_batch(
        self, batch: SampleBatch, behavioural_sample: BehaviouralSampleBatch | None = None
    ) -> Measurements:
        """Measure the final SDR of the one sample in `batch`.

        With `behavioural_sample`, ngspice simulates only the end of a run that the model starts.
        """
        inputs = self._scenario.inputs
        if isinstance(batch, BehaviouralSampleBatch):
            try:
                return self._evaluate_outputs(
                    batch.build_testbenches().behavioural.run_transient(inputs)
                )
            except InputError, SimulatorError:
                # A node left its valid range.
                return Measurements({"sdr": np.full(1, np.nan)})
        assert isinstance(batch, TransistorLevelSample)
        if batch.threshold_offsets is None:
            # This is a corner. A complete run at every corner would take hours.
            return Measurements({})
        if behavioural_sample:
            design = self._build_mismatched_design(behavioural_sample)
            try:
                switch_time = compute_switch_time(design, inputs, CHECK_CYCLE_COUNT)
                warmup_run, inputs = run_warmup(design, inputs, switch_time)
            except InputError as error:
                raise SimulatorError(f"the behavioural warm-up failed: {error}") from None
            if warmup_run and warmup_run.state:
                testbenches = self.design.testbenches.resume_from(warmup_run.state, inputs.duration)
                batch = replace(batch, base_testbenches=testbenches)
        return self._evaluate_outputs(batch.testbench.run_transient(inputs))

    def measure_error_vector(self, batch: SampleBatch) -> Floats:
        """Return the offset current of each learning cell, divided by its bias."""
        circuit, columns = self.design.circuit, []
        for instance in circuit.instances:
            if circuit.get_cell(instance).is_learning_cell:
                bias = circuit.biases[instance.bias]
                columns.append(batch.measure_idle_current(instance, bias) / bias)
        return np.column_stack(columns)

    def measure_thd(self, batch: SampleBatch) -> Floats:
        """Measure the THD at transistor level, with the weights held at their initial values."""
        assert isinstance(batch, TransistorLevelSample)
        circuit = self.design.circuit
        reset_phase = ClockPhase(1.0, (RESET,), circuit.schedule.phases[0].biases)
        held_circuit = replace(circuit, schedule=ClockSchedule((reset_phase,)))
        testbenches = self.design.testbenches.with_schedule(held_circuit, {})
        testbench = replace(batch, base_testbenches=testbenches).testbench
        # The simulator settings for learning are too coarse to resolve a small THD.
        testbench = replace(testbench, relative_tolerance=1e-5, has_sample_breakpoints=True)
        return self.thd_tone.compute_thd(testbench.run_transient(self.thd_tone.signal).values[None])

    def simulate_weight_histories(self, samples: Iterable[BehaviouralSampleBatch]) -> list[Signal]:
        return [self._simulate_weight_history(sample) for sample in samples]

    @cached_property
    def _scenario(self) -> AdaptationScenario:
        return build_first_scenario(self.design)

    def _build_mismatched_design(self, sample: BehaviouralSampleBatch) -> AdaptiveDesign:
        return replace(self.design, library=sample.build_testbenches().library)

    def _evaluate_outputs(self, outputs: Signal) -> Measurements:
        sdrs = compute_final_sdr(outputs, self._scenario.sources)
        return Measurements({"sdr": sdrs.min(keepdims=True)})

    def _simulate_weight_history(self, sample: BehaviouralSampleBatch) -> Signal:
        """Return the weights against time. A run that leaves the valid range is shortened."""
        design, inputs = self._build_mismatched_design(sample), self._scenario.inputs
        while len(inputs) > 8:
            with suppress(InputError, SimulatorError):
                return run_adaptive(design, inputs).weights
            inputs = inputs.slice_samples(slice(0, int(0.7 * len(inputs))))
        return Signal(inputs.time[:2], [get_ladder_weights(design.network)] * 2)
