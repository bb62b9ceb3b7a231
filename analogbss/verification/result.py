"""The result of a verification: its measurements, yields and violations, and verify.json."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.common.plotting import Plottable
from analogbss.common.violations import Suggestion, Violation, format_violations
from analogbss.design.base import Design
from analogbss.design.requirements import DEFAULT_TARGET_YIELD, Requirements
from analogbss.design.schema import StoredPelgromModel
from analogbss.netlisting.hierarchy import FlatMosfet
from analogbss.signals import Signal
from analogbss.simulation.ngspice.noise_analysis import NoiseSpectrum
from analogbss.verification.corners import Corner
from analogbss.verification.json_values import replace_nonfinite
from analogbss.verification.mismatch import MismatchSampler
from analogbss.verification.plan import Measurements, MetricArrays, VerificationPlan
from analogbss.verification.statistics import LevelAgreement, MetricSummary
from analogbss.verification.violations import (
    MAX_FALSE_PASS_FRACTION,
    build_failed_corner_violation,
    build_false_pass_violation,
    build_limit_violation,
    build_yield_violation,
)
from analogbss.verification.yield_estimate import (
    CONFIDENCE,
    YieldEstimate,
    compute_worst_exceedance_db,
)

MAX_LISTED_DEVICES = 10
# The names of the trim stages in result files.
STAGE_KEYS = ("untrimmed", "trimmed")


@dataclass(frozen=True, eq=False)
class TrimStageResult:
    """Measurements at one trim stage: of all corners, all samples, and those run in ngspice."""

    corners: Measurements
    samples: Measurements
    spice_samples: Measurements


@dataclass(frozen=True)
class DeviceContribution:
    """A transistor, its threshold's standard deviation (V), and its fraction of a variance."""

    device: FlatMosfet
    standard_deviation: float
    fraction: float

    @property
    def name(self) -> str:
        return ".".join(self.device.names)

    def to_dict(self) -> dict[str, str | float]:
        """Return the contribution with the keys that verify.json uses."""
        return {
            "name": self.name,
            "w": self.device.width,
            "l": self.device.length,
            "deviation": self.standard_deviation,
            "share": self.fraction,
        }


@dataclass(frozen=True, eq=False)
class VerificationResult(Plottable):
    """The result of `verify`.

    Attributes
    ----------
    plan, sampler, requirements, seed
        Settings of the verification.
    corners : list of Corner
        Corners that were simulated. The first is nominal.
    stages : list of TrimStageResult
        Measurements before trimming and, if trimming was requested, after it. The limits apply to
        the last stage.
    spice_sample_indices : list of int
        Indices of the samples that ngspice simulated.
    is_behavioural : bool
        Whether all samples were simulated on the behavioural model.
    noise : NoiseSpectrum
        Noise at the nominal corner.
    mismatch_contributions, noise_contributions : ndarray
        Each transistor's fraction of the mismatch variance, and of the noise power.
    weight_histories : list of Signal
        For a circuit that learns, its weights against time: without mismatch, and then of sample 0
        at each stage.
    failures : dict
        Error message of each failed simulation, by the name of its corner or sample.
    """

    plan: VerificationPlan
    sampler: MismatchSampler
    requirements: Requirements
    seed: int
    corners: list[Corner]
    stages: list[TrimStageResult]
    spice_sample_indices: list[int]
    is_behavioural: bool
    noise: NoiseSpectrum
    mismatch_contributions: Floats
    noise_contributions: Floats
    weight_histories: list[Signal]
    failures: dict[str, str]

    @property
    def design(self) -> Design:
        return self.plan.design

    @property
    def limits(self) -> dict[str, float]:
        """The plan's default limits, overridden by those of `requirements`."""
        return self.plan.default_limits | self.requirements.limits

    @property
    def target_yield(self) -> float:
        return self.requirements.target_yield or DEFAULT_TARGET_YIELD

    @property
    def level(self) -> str:
        """The level at which all samples were simulated."""
        return "behavioural" if self.is_behavioural else "transistor"

    @cached_property
    def nominal(self) -> dict[str, float]:
        """Each metric of circuit.cir at the nominal corner, without mismatch or trimming."""
        corner_values = self.stages[0].corners.values
        area = self.sampler.variation.compute_area(self.design.transistors, self.design.circuit)
        return {name: float(values[0]) for name, values in corner_values.items()} | {"area": area}

    def chips(self, stage: int = -1) -> MetricArrays:
        """Return the metrics of the Monte Carlo samples.

        Parameters
        ----------
        stage : int, optional
            0 for untrimmed, 1 for trimmed. By default the last stage.

        Returns
        -------
        dict
            For each metric name, an array with one value for each sample. A sample that ngspice
            simulated has its transistor-level value, and a failed simulation has NaN.
        """
        measurements = self.stages[stage]
        metric_arrays = {
            name: values.copy() for name, values in measurements.samples.values.items()
        }
        for name, values in metric_arrays.items():
            values[self.spice_sample_indices] = measurements.spice_samples.values[name]
        return metric_arrays

    @cached_property
    def yields(self) -> list[YieldEstimate]:
        """The yield against all limits together, at each stage."""
        return [
            YieldEstimate.from_exceedances(self._compute_exceedances(self.chips(stage)))
            for stage in range(len(self.stages))
        ]

    @cached_property
    def false_passes(self) -> list[int]:
        """The indices of the samples that pass on the behavioural model and fail in ngspice."""
        final_stage, indices = self.stages[-1], self.spice_sample_indices
        passes_on_model = self._compute_exceedances(final_stage.samples.values)[indices] <= 0
        fails_in_spice = self._compute_exceedances(final_stage.spice_samples.values) > 0
        return [indices[row] for row in np.flatnonzero(passes_on_model & fails_in_spice)]

    @cached_property
    def violations(self) -> list[Violation]:
        """Violated limits, failed corners, a low yield and excess false passes, in that order."""
        violations = [
            build_limit_violation(summary, self.target_yield)
            for summary in self.summarize_metrics()
            if summary.passed is False
        ]
        # Power is measured at every corner, so NaN identifies a failed one.
        has_failed = np.isnan(self.stages[-1].corners.values["power"])
        if failed_corners := [self.corners[index] for index in np.flatnonzero(has_failed)]:
            first_error = self.failures[str(failed_corners[0])]
            violations.append(build_failed_corner_violation(failed_corners, first_error))
        if self.yields[-1].share < self.target_yield:
            suggestion = Suggestion(option="trim", value="8")
            if self.requirements.trim_bits:
                suggestion = self.plan.trimmed_yield_suggestion
            violations.append(build_yield_violation(self.yields[-1], self.target_yield, suggestion))
        spice_sample_count = len(self.spice_sample_indices)
        if len(self.false_passes) > MAX_FALSE_PASS_FRACTION * spice_sample_count:
            violations.append(
                build_false_pass_violation(len(self.false_passes), spice_sample_count)
            )
        return violations

    @property
    def misses(self) -> list[str]:
        """One sentence for each of `violations`."""
        return format_violations(self.violations)

    def summarize_metrics(self, stage: int = -1) -> list[MetricSummary]:
        """Return a summary of each metric that was measured at the trim `stage`."""
        corner_values = self.stages[stage].corners.values
        corner_values = corner_values | {"area": np.array([self.nominal["area"]])}
        sample_values, empty = self.chips(stage), np.zeros(0)
        return [
            MetricSummary.from_values(
                metric,
                self.corners,
                corner_values.get(name, empty),
                sample_values.get(name, empty),
                self.limits.get(name),
                self.target_yield,
            )
            for name, metric in self.design.metrics.items()
            if name in corner_values or name in sample_values
        ]

    def compute_agreement(self, stage: int) -> dict[str, LevelAgreement]:
        """Return the agreement between levels by metric name; empty if only ngspice was used."""
        if not self.is_behavioural:
            return {}
        model_values = self.stages[stage].samples.values
        return {
            name: LevelAgreement.from_values(model_values[name][self.spice_sample_indices], values)
            for name, values in self.stages[stage].spice_samples.values.items()
        }

    def rank_contributors(self, contributions: Floats) -> list[DeviceContribution]:
        """Return the transistors with the largest `contributions`, in descending order."""
        devices, deviations = self.sampler.devices, self.sampler.standard_deviations
        return [
            DeviceContribution(
                devices[index], float(deviations[index]), float(contributions[index])
            )
            for index in np.argsort(-contributions, kind="stable")[:MAX_LISTED_DEVICES]
        ]

    def summary(self) -> dict[str, Any]:
        """Return the content of verify.json, in which a failed simulation's value is None."""
        variation = self.sampler.variation
        contributions = {"mismatch": self.mismatch_contributions, "noise": self.noise_contributions}
        document = {
            "kind": self.design.kind,
            "process": self.design.process,
            "misses": self.misses,
            "nominal": {
                **self.nominal,
                "noise_band": self.design.noise_band,
                "thd_frequency": self.plan.thd_tone.frequency,
            },
            "limits": self.limits,
            "wanted_yield": self.target_yield,
            "confidence": CONFIDENCE,
            "trim": self.requirements.trim_bits,
            "seed": self.seed,
            "level": self.level,
            "mismatch": {
                "nfet": StoredPelgromModel.from_domain(variation.nfet).model_dump(),
                "pfet": StoredPelgromModel.from_domain(variation.pfet).model_dump(),
                "assumed": variation.is_mismatch_assumed,
            },
            "confirmed": self.spice_sample_indices,
            "overturned": self.false_passes,
            "failures": self.failures,
            **{
                STAGE_KEYS[stage]: self._summarize_stage(stage) for stage in range(len(self.stages))
            },
            "contributors": {
                key: [contributor.to_dict() for contributor in self.rank_contributors(fractions)]
                for key, fractions in contributions.items()
            },
            "noise_spectrum": {
                "frequency": self.noise.frequencies.tolist(),
                "density": self.noise.density.tolist(),
            },
        }
        return replace_nonfinite(document)

    def _summarize_stage(self, stage: int) -> dict[str, Any]:
        corner_values = self.stages[stage].corners.values
        return {
            "yield": self.yields[stage].to_dict(),
            "ratings": {
                summary.metric.name: summary.to_dict() for summary in self.summarize_metrics(stage)
            },
            "corners": [
                corner.to_dict()
                | {name: float(values[row]) for name, values in corner_values.items()}
                for row, corner in enumerate(self.corners)
            ],
            "agreement": {
                name: agreement.to_dict()
                for name, agreement in self.compute_agreement(stage).items()
            },
        }

    def _compute_exceedances(self, values: MetricArrays) -> Floats:
        return compute_worst_exceedance_db(values, self.limits, self.design.metrics)
