"""Runs a verification: corners in ngspice, Monte Carlo on the model, and a subset in ngspice."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from analogbss.common.blas import single_threaded_blas
from analogbss.common.numerics import Floats
from analogbss.design.base import Design
from analogbss.design.requirements import Requirements
from analogbss.errors import SimulatorError
from analogbss.netlisting.hierarchy import FlatMosfet
from analogbss.simulation.ngspice.job_pool import SimulationPool
from analogbss.simulation.ngspice.noise_analysis import NoiseSpectrum
from analogbss.verification.corners import Corner
from analogbss.verification.evaluator import (
    EvaluationResult,
    SampleEvaluator,
    concatenate_measurements,
)
from analogbss.verification.plan import VerificationPlan
from analogbss.verification.result import TrimStageResult, VerificationResult
from analogbss.verification.yield_estimate import rank_worst_samples

type _Job = Callable[[], EvaluationResult]


@dataclass(frozen=True)
class SamplingOptions:
    """Monte Carlo options. A count of None selects the verification plan's default.

    Attributes
    ----------
    sample_count : int or None
        Number of samples.
    spice_sample_count : int or None
        Number of samples to re-simulate at transistor level.
    seed : int
        Random seed.
    is_transistor_level : bool
        Whether every sample is simulated at transistor level, and none on the model.
    """

    sample_count: int | None
    spice_sample_count: int | None
    seed: int
    is_transistor_level: bool

    def resolve_counts(self, plan: VerificationPlan) -> tuple[int, int]:
        """Return the number of samples, and the number of them that ngspice simulates."""
        if self.is_transistor_level:
            sample_count = self.sample_count or plan.default_spice_sample_count
            return sample_count, sample_count
        sample_count = self.sample_count or plan.default_sample_count
        if self.spice_sample_count is None:
            return sample_count, min(plan.default_spice_sample_count, sample_count)
        return sample_count, min(self.spice_sample_count, sample_count)


@single_threaded_blas
def verify_design(
    design: Design,
    requirements: Requirements,
    corners: Sequence[Corner],
    sampling: SamplingOptions,
    pool: SimulationPool,
) -> VerificationResult:
    """Verify `design` at `corners`, of which the first is nominal, and under mismatch.

    Raises `SimulatorError` if the nominal corner or every sample fails to simulate. Any other
    failed simulation is recorded in the result.
    """
    evaluator = SampleEvaluator.from_design(design, requirements, pool)
    draw_offsets = partial(evaluator.sampler.draw_threshold_offsets, sampling.seed)
    nominal_corner, is_behavioural = corners[0], not sampling.is_transistor_level
    sample_count, spice_sample_count = sampling.resolve_counts(evaluator.plan)

    def evaluate_batch(sample_indices: range) -> EvaluationResult:
        return evaluator.evaluate_behavioural(draw_offsets(sample_indices))

    def evaluate_spice_sample(sample_index: int) -> EvaluationResult:
        offsets = draw_offsets([sample_index])[0]
        return evaluator.evaluate_spice_sample(nominal_corner, offsets, allow_warmup=is_behavioural)

    # The lowest indices are an unbiased subset, so they need not wait for the model's results.
    unbiased_count = spice_sample_count // 2 if is_behavioural else spice_sample_count
    spice_indices = list(range(unbiased_count))
    spice_jobs: list[_Job] = [
        partial(evaluator.evaluate_corner, corner, itemise_noise=corner == nominal_corner)
        for corner in corners
    ]
    spice_jobs += [partial(evaluate_spice_sample, index) for index in spice_indices]
    batches = evaluator.split_into_batches(sample_count) if is_behavioural else []
    # Behavioural jobs alone cannot keep two cores busy, so they are interleaved with ngspice's.
    spice_job_results, batch_results = _run_interleaved(
        pool, spice_jobs, [partial(evaluate_batch, batch) for batch in batches]
    )
    corner_results = spice_job_results[: len(corners)]
    spice_results = spice_job_results[len(corners) :]
    nominal = corner_results[0].stages[0]
    if not nominal.noise:
        raise SimulatorError(corner_results[0].failures[0])

    sample_results = batch_results if is_behavioural else spice_results
    metric_names = _get_metric_names(sample_results)
    if is_behavioural:
        final_values = concatenate_measurements(batch_results, 1, metric_names).values
        ranking = rank_worst_samples(final_values, evaluator.limits, design.metrics)
        worst_indices = [index for index in ranking if index >= unbiased_count]
        worst_indices = worst_indices[: spice_sample_count - unbiased_count]
        spice_results += pool.map_jobs(
            "Re-simulating the worst samples in ngspice", evaluate_spice_sample, worst_indices
        )
        spice_indices += worst_indices

    stages = [
        TrimStageResult(
            corners=concatenate_measurements(corner_results, stage, nominal.values),
            samples=concatenate_measurements(sample_results, stage, metric_names),
            spice_samples=concatenate_measurements(spice_results, stage, metric_names),
        )
        for stage in range(2 if requirements.trim_bits else 1)
    ]
    # These names are keys of verify.json.
    run_names = [*map(str, corners), *(f"chip {index}" for index in spice_indices)]
    named_results = zip(run_names, [*corner_results, *spice_results], strict=True)
    return VerificationResult(
        plan=evaluator.plan,
        sampler=evaluator.sampler,
        requirements=requirements,
        seed=sampling.seed,
        corners=list(corners),
        stages=stages,
        spice_sample_indices=spice_indices,
        is_behavioural=is_behavioural,
        noise=nominal.noise,
        mismatch_contributions=evaluator.compute_mismatch_contributions(),
        noise_contributions=_compute_noise_contributions(evaluator.sampler.devices, nominal.noise),
        weight_histories=evaluator.simulate_weight_histories(draw_offsets([0])[0]),
        failures={name: result.failures[-1] for name, result in named_results if result.failures},
    )


def _run_interleaved(
    pool: SimulationPool, *job_groups: Sequence[_Job]
) -> list[list[EvaluationResult]]:
    """Run all jobs with each group spread evenly through the queue. Return results by group."""
    queue = sorted(
        (job_index / len(jobs), group_index, job)
        for group_index, jobs in enumerate(job_groups)
        for job_index, job in enumerate(jobs)
    )
    results = pool.map_jobs(
        "Simulating corners and samples", lambda job: job(), [job for _, _, job in queue]
    )
    grouped_results: list[list[EvaluationResult]] = [[] for _ in job_groups]
    for (_, group_index, _), result in zip(queue, results, strict=True):
        grouped_results[group_index].append(result)
    return grouped_results


def _get_metric_names(sample_results: Sequence[EvaluationResult]) -> list[str]:
    """Return the metric names of the first successful measurement in `sample_results`."""
    for result in sample_results:
        for measurements in result.stages:
            if measurements.values:
                return list(measurements.values)
    raise SimulatorError(f"ngspice solved none of the samples: {sample_results[0].failures[0]}")


def _compute_noise_contributions(devices: Sequence[FlatMosfet], noise: NoiseSpectrum) -> Floats:
    """Return each device's fraction of the output noise power."""
    index_by_path = {".".join(device.path).lower(): index for index, device in enumerate(devices)}
    contributions = np.zeros(len(devices))
    for vector_name, power in noise.contributions.items():
        path = re.sub(r"^onoise[._]m\.xdut\.", "", vector_name)
        # A PDK's device is a subcircuit, with the MOSFET one level down.
        index = index_by_path.get(path, index_by_path.get(path.rpartition(".")[0]))
        if index is not None:
            # ngspice lists a MOSFET's total and also its components, so the largest is the total.
            contributions[index] = max(contributions[index], power / noise.rms**2)
    return contributions
