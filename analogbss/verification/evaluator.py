"""Evaluates a design's Monte Carlo samples and corners, before and after trimming."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import repeat

import numpy as np

from analogbss.characterization.process_loader import load_process
from analogbss.common.numerics import Floats
from analogbss.design.base import Design
from analogbss.design.requirements import Requirements
from analogbss.errors import InputError, SimulatorError, SimulatorUnavailableError
from analogbss.pdk.variation import ProcessVariation
from analogbss.signals import Signal
from analogbss.simulation.ngspice.job_pool import SimulationPool
from analogbss.verification.corners import Corner
from analogbss.verification.kind import create_verification_plan
from analogbss.verification.mismatch import MismatchSampler
from analogbss.verification.plan import Measurements, VerificationPlan
from analogbss.verification.sample_batch import (
    BehaviouralSampleBatch,
    SampleBatch,
    TransistorLevelSample,
)
from analogbss.verification.sensitivity import CellSensitivities
from analogbss.verification.trimming.least_squares import TrimSolution, TrimStrategy

# Maximum number of complex values in one array of a behavioural batch.
MAX_BATCH_ELEMENTS = 2_000_000
# Threshold offset that ranks a transistor, in standard deviations. It is small, so that only
# first-order effects count.
_RANKING_PERTURBATION = 0.1


def get_process_variation(design: Design) -> ProcessVariation:
    """Return the variation stored in `design`, or that of its built-in process.

    Designs written before release 0.4 store none.
    """
    try:
        return design.variation or load_process(design.process).variation
    except InputError as error:
        raise InputError(
            f"the design stores no corners or mismatch data; size or map it again ({error})"
        ) from None


@dataclass(frozen=True, eq=False)
class EvaluationResult:
    """The result of evaluating one batch.

    Attributes
    ----------
    stages : list of Measurements
        Measurements before trimming and, if the batch was trimmed, after it. A stage whose
        simulation failed has no values.
    trim_solution : TrimSolution or None
        Trim codes and settings, if trimming ran to completion.
    failures : list of str
        Error message of each failed stage.
    """

    stages: list[Measurements]
    trim_solution: TrimSolution | None = None
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class SampleEvaluator:
    """Applies a verification `plan` to samples and corners, and trims them if required."""

    plan: VerificationPlan
    sensitivities: CellSensitivities
    requirements: Requirements
    pool: SimulationPool

    @classmethod
    def from_design(
        cls, design: Design, requirements: Requirements, pool: SimulationPool
    ) -> SampleEvaluator:
        """Return an evaluator for `design`. This measures its cells' sensitivities in ngspice."""
        sampler = MismatchSampler(design, get_process_variation(design))
        sensitivities = CellSensitivities.from_simulation(sampler, pool)
        return cls(create_verification_plan(design), sensitivities, requirements, pool)

    @property
    def sampler(self) -> MismatchSampler:
        return self.sensitivities.sampler

    @property
    def limits(self) -> dict[str, float]:
        """The plan's default limits, overridden by those of `requirements`."""
        return self.plan.default_limits | self.requirements.limits

    @cached_property
    def trim_strategy(self) -> TrimStrategy | None:
        """The plan's trim strategy, or None if `requirements` do not ask for trimming."""
        if not (bits := self.requirements.trim_bits):
            return None
        return self.plan.build_trim_strategy(self.sensitivities, bits, self.limits)

    @property
    def _batch_size(self) -> int:
        sample_count = MAX_BATCH_ELEMENTS // self.plan.elements_per_sample
        return int(np.clip(sample_count, 1, self.plan.batch_size))

    def split_into_batches(self, sample_count: int) -> list[range]:
        """Return the sample indices of each behavioural batch.

        The split is independent of the worker count, so that the results are too.
        """
        return _split_range(sample_count, self._batch_size)

    def evaluate_behavioural(self, threshold_offsets: Floats) -> EvaluationResult:
        """Evaluate samples with `threshold_offsets` [sample, device] on the behavioural model."""
        batch = BehaviouralSampleBatch(self.sensitivities, threshold_offsets)
        return self._evaluate_stages(batch, [self.plan.measure_batch] * 2)

    def evaluate_spice_sample(
        self, corner: Corner, threshold_offsets: Floats | None, allow_warmup: bool = True
    ) -> EvaluationResult:
        """Evaluate one sample with `threshold_offsets` [device] at transistor level.

        With `allow_warmup`, the plan may simulate the start of a long transient on the model.
        """
        models: Iterable[BehaviouralSampleBatch | None] = repeat(None, 2)
        if allow_warmup and threshold_offsets is not None and self.plan.uses_behavioural_warmup:
            models = self._build_stage_models(threshold_offsets)
        sample = TransistorLevelSample(self.sampler, self.pool, corner, threshold_offsets)
        return self._evaluate_stages(
            sample, [partial(self.plan.measure_batch, behavioural_sample=model) for model in models]
        )

    def evaluate_corner(self, corner: Corner, itemise_noise: bool = False) -> EvaluationResult:
        """Evaluate every metric at `corner`, without mismatch, at transistor level.

        `itemise_noise` adds each device's contribution to the untrimmed noise spectrum.
        """
        measure_functions = [partial(self.plan.measure_all_metrics, itemise_noise=itemise_noise)]
        if self.plan.trims_corners:
            measure_functions.append(partial(self.plan.measure_all_metrics, itemise_noise=False))
        sample = TransistorLevelSample(self.sampler, self.pool, corner)
        return self._evaluate_stages(sample, measure_functions)

    def simulate_weight_histories(self, threshold_offsets: Floats) -> list[Signal]:
        """Return the weights against time: without mismatch, then of one sample at each stage."""

        # A generator, so that nothing is trimmed for a plan that has no weight histories.
        def generate_samples() -> Iterator[BehaviouralSampleBatch]:
            yield BehaviouralSampleBatch(self.sensitivities, 0 * threshold_offsets[None])
            yield from self._build_stage_models(threshold_offsets)

        return self.plan.simulate_weight_histories(generate_samples())

    def compute_mismatch_contributions(self) -> Floats:
        """Return each transistor's fraction of the variance of the plan's error vector."""
        deviations = self.sampler.standard_deviations
        device_count = len(deviations)

        def compute_variances(device_indices: range) -> Floats:
            # Each row perturbs one device. The last row is the reference, without mismatch.
            selection = np.eye(len(device_indices) + 1, device_count, device_indices[0])
            threshold_offsets = _RANKING_PERTURBATION * deviations * selection
            threshold_offsets[-1] = 0
            batch = BehaviouralSampleBatch(self.sensitivities, threshold_offsets)
            errors = self.plan.measure_error_vector(batch)
            return np.asarray(((errors[:-1] - errors[-1]) ** 2).sum(axis=1))

        # A plan that does not batch its samples still measures all error vectors at once.
        group_size = self._batch_size if self.plan.batch_size > 1 else device_count
        groups = _split_range(device_count, group_size)
        variances = np.concatenate(
            self.pool.map_jobs("Ranking the transistors", compute_variances, groups)
        )
        return np.asarray(variances / max(variances.sum(), 1e-300))

    def _build_stage_models(self, threshold_offsets: Floats) -> list[BehaviouralSampleBatch]:
        """Return the behavioural model of one sample at each trim stage."""
        untrimmed = BehaviouralSampleBatch(self.sensitivities, threshold_offsets[None])
        if not self.trim_strategy:
            return [untrimmed]
        return [untrimmed, self.trim_strategy.trim_batch(untrimmed).apply_settings(untrimmed)]

    def _evaluate_stages[BatchT: SampleBatch](
        self, batch: BatchT, measure_functions: Sequence[Callable[[BatchT], Measurements]]
    ) -> EvaluationResult:
        """Apply the first of `measure_functions` to `batch`, and any second after trimming.

        A failed simulation of a single sample is recorded instead of raised.
        """
        stages, solution, failures = [], None, []
        stage_count = 2 if self.trim_strategy else 1
        for stage, measure_stage in enumerate(measure_functions[:stage_count]):
            try:
                if stage > 0 and self.trim_strategy:
                    solution = self.trim_strategy.trim_batch(batch)
                    batch = solution.apply_settings(batch)
                stages.append(measure_stage(batch))
            except SimulatorUnavailableError:
                raise
            except SimulatorError as error:
                if len(batch) > 1:
                    raise
                stages.append(Measurements({}))
                failures.append(str(error))
        return EvaluationResult(stages, solution, failures)


def concatenate_measurements(
    results: Sequence[EvaluationResult], stage: int, metric_names: Iterable[str]
) -> Measurements:
    """Join the values of `metric_names` and the curves of `results` at one trim `stage`.

    A result without that stage contributes its last one. A failed result contributes a row of NaN.
    """
    parts = [result.stages[min(stage, len(result.stages) - 1)] for result in results]
    values = {
        name: np.concatenate([part.values.get(name, [np.nan]) for part in parts] or [[]])
        for name in metric_names
    }
    nan_curve = next((np.nan * part.curves[:1] for part in parts if part.curves is not None), None)
    if nan_curve is None:
        return Measurements(values)
    curves = [nan_curve if part.curves is None else part.curves for part in parts]
    return Measurements(values, np.vstack(curves))


def _split_range(count: int, chunk_size: int) -> list[range]:
    return [range(start, min(start + chunk_size, count)) for start in range(0, count, chunk_size)]
