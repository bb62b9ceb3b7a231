"""The verification plan of a bank: that of each band, reduced to the worst band."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analogbss.bank.design import BankDesign
from analogbss.bank.samples import SampleSelection
from analogbss.common.numerics import Complexes, Floats, Integers
from analogbss.filters.verification import FilterVerificationPlan
from analogbss.verification.evaluator import get_process_variation
from analogbss.verification.mismatch import MismatchSampler
from analogbss.verification.plan import EnvelopeRow, Measurements, VerificationPlan
from analogbss.verification.sample_batch import (
    BehaviouralSampleBatch,
    FrequencyGrid,
    SampleBatch,
    TransistorLevelSample,
)
from analogbss.verification.thd import ThdTone


@dataclass(frozen=True)
class BankVerificationPlan(VerificationPlan):
    """Each metric of a sample is that of its worst band, so it passes only if every band does."""

    design: BankDesign

    correlation_metric = "response_error"
    default_sample_count = 500
    default_spice_sample_count = 4
    corner_note = (
        f"{VerificationPlan.corner_note} At each frequency, the curves are those of the band whose "
        "target has the highest gain."
    )

    @cached_property
    def band_plans(self) -> list[FilterVerificationPlan]:
        return [FilterVerificationPlan(design) for design in self.design.band_designs]

    @property
    def default_limits(self) -> dict[str, float]:
        max_power = self.design.constraints.power
        return self.band_plans[0].default_limits | ({"power": max_power} if max_power else {})

    @property
    def elements_per_sample(self) -> int:
        return max(plan.elements_per_sample for plan in self.band_plans)

    @cached_property
    def frequency_grid(self) -> FrequencyGrid:
        """The union of the bands' grids, for plots. Each band is measured on its own grid."""
        grids = [plan.frequency_grid.frequencies for plan in self.band_plans]
        return FrequencyGrid(np.unique(np.concatenate(grids)), self.design.ac_sweep)

    @property
    def thd_tone(self) -> ThdTone:
        """The tone of the band with the highest THD on the model. Each band has its own."""
        return max(self.band_plans, key=lambda plan: plan.design.estimated.thd).thd_tone

    def measure_batch(
        self, batch: SampleBatch, behavioural_sample: BehaviouralSampleBatch | None = None
    ) -> Measurements:
        return self._combine_bands(
            [plan.measure_batch(selection.select_batch(batch)) for plan, selection in self._bands]
        )

    def measure_all_metrics(
        self,
        sample: TransistorLevelSample,
        itemise_noise: bool = False,
        batch_measurements: Measurements | None = None,
    ) -> Measurements:
        results = [
            plan.measure_all_metrics(selection.select_sample(sample), itemise_noise)
            for plan, selection in self._bands
        ]
        combined = self._combine_bands(results)
        # Each band's power includes the reference current of a line that it shares.
        lines = [line for plan in self.band_plans for line in plan.design.circuit.biases]
        repeated_current = sum(
            (lines.count(line) - 1) * sample.settings.get(line, current)
            for line, current in self.design.circuit.biases.items()
        )
        power = np.sum([result.values["power"] for result in results], axis=0)
        values = combined.values | {"power": power - sample.corner.supply * repeated_current}
        noisiest = max(results, key=lambda result: float(result.values["noise_rms"][0]))
        return Measurements(values, combined.curves, noisiest.noise)

    def measure_response(self, batch: SampleBatch) -> Complexes:
        """Return the response of each band on its own grid, joined along the frequency axis."""
        return np.hstack(
            [
                plan.measure_response(selection.select_batch(batch))
                for plan, selection in self._bands
            ]
        )

    def compute_response_errors(self, response: Complexes) -> Floats:
        parts = self._split_response(response)
        return np.hstack([plan.compute_response_errors(part) for plan, part in parts])

    def compute_cost(self, response: Complexes) -> Floats:
        costs = [plan.compute_cost(part) for plan, part in self._split_response(response)]
        return np.asarray(np.max(costs, axis=0))

    def compute_cost_threshold(self, limits: Mapping[str, float]) -> float:
        return self.band_plans[0].compute_cost_threshold(limits)

    def compute_signal_gain(self, gains: Complexes) -> float:
        return self.band_plans[0].compute_signal_gain(gains)

    def build_envelope_rows(self, stage_count: int) -> list[EnvelopeRow]:
        """Return one row for the gain, and one for the in-band error at each trim stage."""
        references = []
        for plan in self.band_plans:
            reference = plan.build_envelope_rows(1)[-1].reference
            assert reference is not None
            references.append(reference[None])
        target_db = self._join_curves(references)[0]
        error_rows = [EnvelopeRow(stage, "error", target_db) for stage in range(stage_count)]
        return [EnvelopeRow(0, "gain", is_gain=True), *error_rows]

    @cached_property
    def _bands(self) -> list[tuple[FilterVerificationPlan, SampleSelection]]:
        sampler = MismatchSampler(self.design, get_process_variation(self.design))
        return [
            (plan, SampleSelection.from_design(plan.design, sampler)) for plan in self.band_plans
        ]

    def _split_response(
        self, response: Complexes
    ) -> list[tuple[FilterVerificationPlan, Complexes]]:
        """Return each band's plan, with its part of the result of `measure_response`."""
        counts = [len(plan.frequency_grid.frequencies) for plan in self.band_plans]
        parts = np.split(response, np.cumsum(counts)[:-1], axis=1)
        return list(zip(self.band_plans, parts, strict=True))

    def _combine_bands(self, results: Sequence[Measurements]) -> Measurements:
        """Return the worst value of each metric that every band has."""
        values = {
            name: self.design.select_worst(name, [result.values[name] for result in results])
            for name in results[0].values
            if all(name in result.values for result in results)
        }
        curves = [result.curves for result in results if result.curves is not None]
        return Measurements(values, self._join_curves(curves))

    @cached_property
    def _dominant_indices(self) -> Integers:
        """At each frequency of the grid, the index of the band with the highest target gain."""
        frequencies = self.frequency_grid.frequencies
        gains = [
            np.abs(band.target.compute_response(frequencies))
            * (frequencies.clip(*band.target.band) == frequencies)
            for band in self.design.bands
        ]
        return np.asarray(np.argmax(gains, axis=0))

    def _join_curves(self, band_curves: Sequence[Floats]) -> Floats:
        """Join curves [sample, frequency] on the bands' grids into one on the bank's grid."""
        log_frequencies = np.log(self.frequency_grid.frequencies)
        joined = np.empty((len(band_curves[0]), len(log_frequencies)))
        for index, (plan, curves) in enumerate(zip(self.band_plans, band_curves, strict=True)):
            columns = self._dominant_indices == index
            band_grid = np.log(plan.frequency_grid.frequencies)
            joined[:, columns] = [
                np.interp(log_frequencies[columns], band_grid, curve) for curve in curves
            ]
        return joined
