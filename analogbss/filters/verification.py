"""The verification plan of a filter."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil

import numpy as np

from analogbss.common.numerics import Complexes, Floats, to_decibels
from analogbss.filters.design import FilterDesign
from analogbss.filters.response_metrics import RESPONSE_METRICS, ResponseMeter
from analogbss.filters.sizing.input_range import get_passband_frequencies
from analogbss.verification.plan import EnvelopeRow, Measurements, MetricArrays, VerificationPlan
from analogbss.verification.sample_batch import BehaviouralSampleBatch, FrequencyGrid, SampleBatch
from analogbss.verification.thd import ThdTone

DEFAULT_THD_LIMIT = 0.01
# Trimming weights of a phase error and of a stop-band error, relative to a magnitude error.
_PHASE_WEIGHT, _STOPBAND_WEIGHT = 0.5, 0.2
# An error of gain can hide half of the response error that a metric at its tolerance causes.
_SAFE_TOLERANCE_FRACTION = 0.4


@dataclass(frozen=True)
class FilterVerificationPlan(VerificationPlan):
    """Measures a filter's response error, its `RESPONSE_METRICS`, THD and offset."""

    design: FilterDesign

    @property
    def correlation_metric(self) -> str:  # type: ignore[override]
        return "cutoff" if self._meter.has_cutoff else "gain"

    @property
    def default_limits(self) -> dict[str, float]:
        constraints = self.design.constraints
        limits = {"response_error": constraints.tolerance, "thd": DEFAULT_THD_LIMIT}
        # A cutoff that is within 1% already errs by more than the nominal tolerance in dB.
        if not RESPONSE_METRICS.keys().isdisjoint(self.design.requirements.limits):
            del limits["response_error"]
        if constraints.power:
            limits["power"] = constraints.power
        return limits

    @cached_property
    def frequency_grid(self) -> FrequencyGrid:
        return self._build_grid(self._meter.frequencies)

    @cached_property
    def thd_tone(self) -> ThdTone:
        """A tone at `thd_frequency`, or else where the model's pass-band THD is highest."""
        design, poles = self.design, self.design.target.zpk[1]
        if frequency := design.constraints.thd_frequency:
            return ThdTone(frequency, design.amplitude, 1, tuple(poles.tolist()))
        frequencies = get_passband_frequencies(design.target)
        harmonics = design.testbenches.behavioural.analyse_harmonics(frequencies)
        worst_frequency = frequencies[harmonics.compute_distortion(design.amplitude)[0].argmax()]
        return ThdTone.from_poles(worst_frequency, design.amplitude, 1, poles)

    def measure_batch(
        self, batch: SampleBatch, behavioural_sample: BehaviouralSampleBatch | None = None
    ) -> Measurements:
        response = batch.measure_response(self.frequency_grid)
        values = {
            "response_error": self.compute_cost(response),
            **self._measure_metrics(batch, response),
            "thd": self.measure_thd(batch),
            "offset": batch.measure_offsets()[:, 0],
        }
        return Measurements(values, to_decibels(np.abs(response[:, :, 0, 0]) ** 2))

    def measure_response_metrics(self, batch: SampleBatch) -> MetricArrays:
        return self._measure_metrics(batch, batch.measure_response(self.frequency_grid))

    def measure_thd(self, batch: SampleBatch) -> Floats:
        tone = self.thd_tone
        signal = tone.signal
        outputs = batch.simulate_transient(signal)
        if isinstance(batch, BehaviouralSampleBatch):
            # The transient engine omits the cells' nominal second harmonic, which adds to that
            # from mismatch.
            phasor = self._second_harmonic * np.exp(4j * np.pi * tone.frequency * signal.time)
            outputs[:, :, 0] -= self.design.amplitude**2 * phasor.real
        return tone.compute_thd(outputs)

    def compute_response_errors(self, response: Complexes) -> Floats:
        """Return the weighted relative errors of magnitude, followed by those of phase."""
        target, expected = self.design.target, self._expected_gains
        reference_magnitudes = np.maximum(np.abs(expected), target.gain_threshold)
        reference_gains = reference_magnitudes * np.exp(1j * np.angle(expected))
        errors = (response[:, :, 0, 0] - expected) * (1 / reference_gains)
        is_in_band = target.compute_in_band_mask(self.frequency_grid.frequencies)
        magnitude_weights = np.where(is_in_band, 1, _STOPBAND_WEIGHT)
        phase_weights = np.where(is_in_band, _PHASE_WEIGHT, _STOPBAND_WEIGHT)
        return np.hstack([errors.real * magnitude_weights, errors.imag * phase_weights])

    def compute_cost(self, response: Complexes) -> Floats:
        """Return the response error of each sample, in dB."""
        target, frequencies = self.design.target, self.frequency_grid.frequencies
        errors_db = target.compute_errors_db(frequencies, response[:, :, 0, 0])
        return np.asarray(
            np.abs(errors_db[:, target.compute_in_band_mask(frequencies)]).max(axis=1)
        )

    def compute_cost_threshold(self, limits: Mapping[str, float]) -> float:
        thresholds = [
            _SAFE_TOLERANCE_FRACTION * self._meter.compute_equivalent_error(name, limit)
            for name, limit in limits.items()
            if name in RESPONSE_METRICS
        ]
        return min([*thresholds, 0.9 * limits.get("response_error", np.inf)])

    def compute_signal_gain(self, gains: Complexes) -> float:
        return float(np.abs(gains).max())

    def build_envelope_rows(self, stage_count: int) -> list[EnvelopeRow]:
        """Return one row for the gain, and one for the in-band error at each trim stage."""
        target, frequencies = self.design.target, self.frequency_grid.frequencies
        target_db = to_decibels(np.abs(target.compute_response(frequencies)) ** 2)
        target_db[~target.compute_in_band_mask(frequencies)] = np.nan
        error_rows = [EnvelopeRow(stage, "error", target_db) for stage in range(stage_count)]
        return [EnvelopeRow(0, "gain", is_gain=True), *error_rows]

    @cached_property
    def _second_harmonic(self) -> complex:
        """The nominal second harmonic of `thd_tone` at the output, per square volt of input."""
        testbench = self.design.testbenches.behavioural
        harmonics = testbench.analyse_harmonics(np.array([self.thd_tone.frequency]))
        return complex(np.sum(harmonics.second_harmonic))

    @cached_property
    def _expected_gains(self) -> Complexes:
        """The target's magnitude with the nominal circuit's phase, on `frequency_grid`."""
        frequencies = self.frequency_grid.frequencies
        magnitudes = np.abs(self.design.target.compute_response(frequencies))
        phases = np.angle(self.design.testbenches.behavioural.compute_gain(frequencies))
        return np.asarray(magnitudes * np.exp(1j * phases))

    @cached_property
    def _meter(self) -> ResponseMeter:
        return ResponseMeter(self.design.target)

    def _build_grid(self, frequencies: Floats) -> FrequencyGrid:
        target, sweep = self.design.target, self._meter.sweep
        interpolate_gains = partial(
            target.interpolate_gains, sweep.frequencies, query_frequencies=frequencies
        )
        return FrequencyGrid(frequencies, sweep, interpolate_gains)

    def _measure_metrics(self, batch: SampleBatch, response: Complexes) -> MetricArrays:
        """Return the response metrics of `batch`, whose `response` is on `frequency_grid`."""

        def measure_gains(frequencies: Floats) -> Complexes:
            # A batch's size suits the memory that `frequency_grid` needs, so no chunk is longer.
            chunks = np.array_split(frequencies, ceil(len(frequencies) / response.shape[1]))
            responses = [batch.measure_response(self._build_grid(chunk)) for chunk in chunks]
            return np.concatenate(responses, axis=1)[:, :, 0, 0]

        return self._meter.measure_metrics(response[:, :, 0, 0], measure_gains)
