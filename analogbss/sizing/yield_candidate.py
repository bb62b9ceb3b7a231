"""Predicts a design's yield for larger transistors, and allocates area between device groups.

A group's mismatch variance is inversely proportional to its area. For a given total variance, the
total area is then smallest if each group's scale factor is proportional to the square root of its
variance divided by its area.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.common.progress import report_progress
from analogbss.design.base import Design
from analogbss.pdk.process import Process
from analogbss.sizing.request import SizedDesign
from analogbss.verification.evaluator import SampleEvaluator, concatenate_measurements
from analogbss.verification.plan import MetricArrays
from analogbss.verification.yield_estimate import (
    YieldEstimate,
    compute_exceedance_db,
    compute_worst_exceedance_db,
)

# The factor on the gate area of each transistor role, by the role's name.
type AreaScaleFactors = dict[str, float]

MAX_SCALE_FACTOR = 256.0
YIELD_SAMPLE_COUNT = 1000  # Monte Carlo samples for each yield estimate.
SCREENING_SAMPLE_COUNT = 125  # Samples for each device group's variance contribution.
# Above the maximum user seed (2**32 - 1), so verify() draws independent samples.
OPTIMIZATION_SEED = 2**40
# A cell can ring if some of the transistors in its signal path are much slower than the others.
_SIGNAL_PATH_ROLES = {
    "pair",
    "linear_pair",
    "bump",
    "nload",
    "pload",
    "compact_pair",
    "compact_bump",
    "compact_load",
    "efficient_pair",
    "efficient_load",
}
# These must keep their current ratio, although the threshold voltage depends on the length.
_RATIOED_ROLES = (
    {"linear_pair", "bump"},
    {"compact_pair", "compact_bump"},
    {"efficient_pair", "lower_bump", "upper_bump", "self_cascode"},
    {"efficient_tail", "tail_cascode"},
)
# Scale factors are quantised, so that cached cell models can be reused.
_STEPS_PER_OCTAVE = 4
_BISECTION_STEPS = 6


@dataclass(frozen=True, eq=False)
class YieldCandidate[DesignT: Design]:
    """A design sized on `process`, whose transistor areas already include `scale_factors`."""

    sized: SizedDesign[DesignT]
    evaluator: SampleEvaluator
    process: Process
    scale_factors: AreaScaleFactors

    @property
    def min_lower_bound(self) -> float:
        """What the yield's lower confidence bound must reach: at most 99.6% with 1000 samples."""
        all_passed = YieldEstimate(YIELD_SAMPLE_COUNT, YIELD_SAMPLE_COUNT)
        return min(self.evaluator.requirements.target_yield or 1.0, all_passed.interval[0])

    @cached_property
    def yield_estimate(self) -> YieldEstimate:
        return self._predict_yield(np.ones(len(self._role_groups)))

    @property
    def is_final(self) -> bool:
        """Whether the yield is reached, or a nominal violation makes enlarging pointless."""
        return self.meets_target(self.yield_estimate) or bool(self.sized.design.violations)

    def meets_target(self, estimate: YieldEstimate) -> bool:
        return estimate.interval[0] >= self.min_lower_bound

    def count_passes(self, values: MetricArrays) -> YieldEstimate:
        """Return the yield of the Monte Carlo samples whose metrics are `values`."""
        exceedances = compute_worst_exceedance_db(
            values, self.evaluator.limits, self.sized.design.metrics
        )
        return YieldEstimate.from_exceedances(exceedances)

    def measure_at_max_size(self) -> MetricArrays:
        """Return the samples' metrics if every group had its largest allowed area."""
        factors = self._allocate_area(np.log2(MAX_SCALE_FACTOR) + 30, tie_signal_path=False)
        return self._measure_samples(factors**-0.5, YIELD_SAMPLE_COUNT)

    def propose_scale_factors(self, tie_signal_path: bool) -> AreaScaleFactors:
        """Return the smallest factors predicted to reach the yield, or else the largest allowed.

        With `tie_signal_path`, all the roles in the signal path get the same factor.
        """
        low, high = 0.0, np.log2(MAX_SCALE_FACTOR) + 4
        for _ in range(_BISECTION_STEPS):
            midpoint = (low + high) / 2
            estimate = self._predict_yield(self._allocate_area(midpoint, tie_signal_path))
            low, high = (low, midpoint) if self.meets_target(estimate) else (midpoint, high)
        factors = self._allocate_area(high, tie_signal_path).tolist()
        return {
            role: self.scale_factors.get(role, 1.0) * factor
            for group, factor in zip(self._role_groups, factors, strict=True)
            for role in group
        }

    @cached_property
    def _device_roles(self) -> list[list[str]]:
        """For each transistor, the roles whose width and length it has."""
        return [
            [
                role
                for role, size in self.process.get_role_sizes(device.is_p_channel).items()
                if np.allclose(size, (device.width, device.length), rtol=1e-6, atol=0)
            ]
            for device in self.evaluator.sampler.devices
        ]

    @cached_property
    def _role_groups(self) -> list[list[str]]:
        """The roles that share a factor. Roles of equal size are indistinguishable in a netlist."""
        groups: list[set[str]] = []
        for roles in filter(None, map(set, self._device_roles)):
            roles = roles.union(*(pair for pair in _RATIOED_ROLES if pair & roles))
            overlapping = [group for group in groups if group & roles]
            groups = [group for group in groups if group not in overlapping]
            groups.append(roles.union(*overlapping))
        return sorted(map(sorted, groups))

    @cached_property
    def _membership(self) -> Floats:
        """Shape (group, device): 1 where the device belongs to the group, else 0."""
        return np.array(
            [[roles[0] in group for roles in self._device_roles] for group in self._role_groups],
            float,
        )

    def _measure_samples(self, mismatch_scales: Floats, sample_count: int) -> MetricArrays:
        """Return the samples' metrics, with each group's threshold offsets scaled."""
        evaluator, device_scales = self.evaluator, mismatch_scales @ self._membership
        results = evaluator.pool.map_jobs(
            "Estimating the yield",
            lambda indices: evaluator.evaluate_behavioural(
                device_scales * evaluator.sampler.draw_threshold_offsets(OPTIMIZATION_SEED, indices)
            ),
            evaluator.split_into_batches(sample_count),
        )
        return concatenate_measurements(results, 1, results[0].stages[0].values).values

    def _predict_yield(self, area_factors: Floats) -> YieldEstimate:
        """Return the yield if each group's area were scaled and nothing else changed."""
        return self.count_passes(self._measure_samples(area_factors**-0.5, YIELD_SAMPLE_COUNT))

    @cached_property
    def _variances_and_areas(self) -> tuple[Floats, Floats]:
        """Each group's contribution to the normalised variance, and its area in m²."""
        report_progress("Choosing which transistors to enlarge")
        variation = self.process.variation
        areas = self._membership @ [
            variation.compute_transistor_area(device.width, device.length)
            for device in self.evaluator.sampler.devices
        ]
        # One row with mismatch in each group alone, and a last row with no mismatch.
        *variances, baseline = (
            self._compute_normalized_variance(self._measure_samples(scales, SCREENING_SAMPLE_COUNT))
            for scales in np.eye(len(areas) + 1, len(areas))
        )
        return np.maximum(np.array(variances) - baseline, 1e-12), areas

    def _compute_normalized_variance(self, values: MetricArrays) -> float:
        """Return the mean square of the metrics relative to their limits, which is additive."""
        exceedances_db = (
            compute_exceedance_db(self.sized.design.metrics[name], values[name], limit)
            for name, limit in self.evaluator.limits.items()
            if name in values
        )
        return float(sum(np.mean(10 ** (np.minimum(db, 60) / 10)) for db in exceedances_db))

    def _allocate_area(self, log2_max_factor: float, tie_signal_path: bool) -> Floats:
        """Return each group's area factor, given the log2 factor of the most sensitive group."""
        max_factors = np.array(
            [min(map(self._get_max_factor, group)) for group in self._role_groups]
        )
        variances, areas = self._variances_and_areas
        sensitivities = variances / areas
        if tie_signal_path:
            tied = [not _SIGNAL_PATH_ROLES.isdisjoint(group) for group in self._role_groups]
            sensitivities[tied] = variances[tied].sum() / areas[tied].sum()
        log2_factors = log2_max_factor + np.log2(sensitivities / sensitivities.max()) / 2
        steps = np.rint(_STEPS_PER_OCTAVE * np.maximum(log2_factors, 0))
        max_steps = np.floor(_STEPS_PER_OCTAVE * np.log2(max_factors))
        return np.asarray(2 ** (np.minimum(steps, max_steps) / _STEPS_PER_OCTAVE))

    def _get_max_factor(self, role: str) -> float:
        """Return the largest further area factor that the process allows for `role`."""
        process = self.process
        width, length = process.sizes[role]
        geometric_limit = min(process.max_width / width, process.max_length / length) ** 2
        return max(1.0, min(geometric_limit, MAX_SCALE_FACTOR / self.scale_factors.get(role, 1.0)))
