"""The result of trimming one Monte Carlo sample or corner at transistor level, and trim.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from analogbss.common.metric import Metric
from analogbss.common.violations import Violation, format_violations
from analogbss.errors import InputError, SimulatorError
from analogbss.verification.corners import Corner
from analogbss.verification.evaluator import SampleEvaluator
from analogbss.verification.json_values import replace_nonfinite
from analogbss.verification.plan import Measurements
from analogbss.verification.sample_batch import TransistorLevelSample
from analogbss.verification.trimming.dacs import Dac
from analogbss.verification.trimming.least_squares import TrimSolution
from analogbss.verification.yield_estimate import compute_exceedance_db


@dataclass(frozen=True, eq=False)
class TrimResult:
    """The result of `trim`.

    Attributes
    ----------
    corner : Corner
        Operating conditions.
    sample_index : int or None
        Index of the Monte Carlo sample, or None for no mismatch.
    seed : int
        Seed of the mismatch.
    bits : int
        Resolution of each DAC.
    dacs : list of Dac
        DACs that were set.
    solution : TrimSolution
        Their codes and the resulting settings, each an array of length one.
    metrics : mapping
        The design's metrics, by name.
    limits : dict
        Limits, by metric name.
    stage_metrics : list of dict
        Metric values before and after trimming.
    netlists : tuple of str
        Netlist text before and after trimming.
    vref : float
        Reference voltage at `corner`, in V.
    """

    corner: Corner
    sample_index: int | None
    seed: int
    bits: int
    dacs: list[Dac]
    solution: TrimSolution
    metrics: Mapping[str, Metric]
    limits: dict[str, float]
    stage_metrics: list[dict[str, float]]
    netlists: tuple[str, str]
    vref: float

    @classmethod
    def from_simulation(
        cls, evaluator: SampleEvaluator, corner: Corner, sample_index: int | None, seed: int
    ) -> TrimResult:
        """Trim one sample at `corner` in ngspice. The evaluator must require trimming."""
        design, threshold_offsets = evaluator.plan.design, None
        if sample_index is not None:
            threshold_offsets = evaluator.sampler.draw_threshold_offsets(seed, [sample_index])[0]
        elif not evaluator.plan.trims_corners:
            raise InputError(
                f"a design of kind {design.kind!r} is trimmed only for mismatch: "
                "give a sample index with --chip"
            )
        result = evaluator.evaluate_spice_sample(corner, threshold_offsets)
        if not (result.trim_solution and result.stages[1].values):
            raise SimulatorError(result.failures[-1])
        assert evaluator.trim_strategy and evaluator.requirements.trim_bits
        untrimmed = TransistorLevelSample(
            evaluator.sampler, evaluator.pool, corner, threshold_offsets
        )
        trimmed = result.trim_solution.apply_settings(untrimmed)
        return cls(
            corner=corner,
            sample_index=sample_index,
            seed=seed,
            bits=evaluator.requirements.trim_bits,
            dacs=evaluator.trim_strategy.dacs,
            solution=result.trim_solution,
            metrics=design.metrics,
            limits=evaluator.limits,
            stage_metrics=_collect_stage_metrics(evaluator, (untrimmed, trimmed), result.stages),
            netlists=(str(untrimmed.testbenches.netlist), str(trimmed.testbenches.netlist)),
            vref=trimmed.testbenches.library.vref,
        )

    @property
    def violations(self) -> list[Violation]:
        """The limits that are violated after trimming."""
        template = "{title} is {value} after trimming, and its limit is {limit}"
        return [
            Violation(self.metrics[name], value, self.limits[name], str(self.corner), template)
            for name, value in self.stage_metrics[1].items()
            if name in self.limits
            and compute_exceedance_db(self.metrics[name], np.array(value), self.limits[name]) > 0
        ]

    @property
    def misses(self) -> list[str]:
        """One sentence for each of `violations`."""
        return format_violations(self.violations)

    def summary(self) -> dict[str, Any]:
        """Return the content of trim.json, in which a failed simulation's value is None."""
        solution = self.solution
        document = {
            "misses": self.misses,
            "corner": self.corner.to_dict(),
            "vdd": self.corner.supply,
            "vref": self.vref,
            "chip": self.sample_index,
            "seed": self.seed,
            "bits": self.bits,
            "measurements": int(solution.measurement_counts[0]),
            "dacs": {
                dac.name: {
                    "code": int(solution.codes[dac.name][0]),
                    "middle": dac.midscale,
                    "reach": dac.half_range,
                }
                for dac in self.dacs
            },
            "settings": {name: float(values[0]) for name, values in solution.settings.items()},
            "untrimmed": self.stage_metrics[0],
            "trimmed": self.stage_metrics[1],
        }
        return replace_nonfinite(document)


def _collect_stage_metrics(
    evaluator: SampleEvaluator,
    samples: Sequence[TransistorLevelSample],
    stages: Sequence[Measurements],
) -> list[dict[str, float]]:
    """Return, for each stage, the metrics in `stages` and every other metric that has a limit.

    `samples` has the sample at each stage. A stage whose simulation failed gives NaN.
    """
    plan, measured_names = evaluator.plan, stages[1].values.keys()
    metric_names = list(dict.fromkeys([*measured_names, *evaluator.requirements.limits]))
    needs_simulation = bool(set(metric_names) - {*measured_names, "area"})
    area = evaluator.sampler.variation.compute_area(plan.design.transistors, plan.design.circuit)
    stage_metrics = []
    for sample, measurements in zip(samples, stages, strict=True):
        if needs_simulation and measurements.values:
            measurements = plan.measure_all_metrics(sample, batch_measurements=measurements)
        values = measurements.values | {"area": np.array([area])}
        stage_metrics.append({name: float(values.get(name, [np.nan])[0]) for name in metric_names})
    return stage_metrics
