"""The verification plan of a separator with fixed weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil, sqrt

import numpy as np

from analogbss.common.numerics import Complexes, Floats, add_noise_to_sdr, to_decibels
from analogbss.network.stability import compute_closed_loop_poles
from analogbss.separator.design import NetworkDesign
from analogbss.separator.stimulus import generate_swept_mixtures
from analogbss.signals import Signal
from analogbss.signals.metrics import compute_batch_sdr, compute_sir
from analogbss.simulation.testbench import LogSweep
from analogbss.verification.plan import (
    EnvelopeRow,
    Measurements,
    VerificationPlan,
    select_largest_magnitude,
)
from analogbss.verification.sample_batch import BehaviouralSampleBatch, FrequencyGrid, SampleBatch
from analogbss.verification.thd import ThdTone

# Trimming weight of the decade that the swept tones cover, relative to the remaining band.
_STIMULUS_BAND_WEIGHT = 2.0
# Trimming stops when the SIR exceeds the SIR and SDR limits by this much.
_TRIM_MARGIN_DB = 2


@dataclass(frozen=True)
class SeparatorVerificationPlan(VerificationPlan):
    """Measures SIR, SDR and offset, for the mixing system that the design inverts."""

    design: NetworkDesign
    correlation_metric = "sir"

    @property
    def default_limits(self) -> dict[str, float]:
        return dict.fromkeys(("sir", "sdr"), self.design.target)

    @cached_property
    def frequency_grid(self) -> FrequencyGrid:
        sweep = LogSweep(*self.design.band, ceil(max(20, 8 * self.design.network.quality_factor)))
        return FrequencyGrid(sweep.frequencies, sweep)

    @cached_property
    def thd_tone(self) -> ThdTone:
        """A tone at the centre of the stimulus band."""
        design, (low, high) = self.design, self.design.stimulus_band
        poles = compute_closed_loop_poles(design.network)
        return ThdTone.from_poles(
            sqrt(low * high), design.amplitude, design.network.channels, poles
        )

    @cached_property
    def stimulus(self) -> tuple[Signal, Signal]:
        """The swept-tone sources and their mixtures, which start at zero."""
        sources, mixtures = generate_swept_mixtures(self.design, self.design.network)
        return sources, mixtures.with_values(mixtures.values * (mixtures.time > 0)[:, None])

    def measure_batch(
        self, batch: SampleBatch, behavioural_sample: BehaviouralSampleBatch | None = None
    ) -> Measurements:
        response, (sources, mixtures) = batch.measure_response(self.frequency_grid), self.stimulus
        outputs = batch.simulate_transient(mixtures, high_accuracy=False)
        sdrs = compute_batch_sdr(outputs, sources.values)
        values = {
            "sir": -to_decibels(self.compute_cost(response) ** 2),
            "sdr": sdrs.min(axis=1),
            "offset": select_largest_magnitude(batch.measure_offsets()),
        }
        sir_curves = compute_sir((response @ self._mixing_matrix)[:, :, None]).min(axis=2)
        return Measurements(
            values, sir_curves, output_values={"sdr": sdrs, "variance": outputs.var(axis=1)}
        )

    def compute_noise_metrics(
        self, measurements: Measurements, noise_rms: Floats
    ) -> dict[str, float]:
        """Return the worst output's SDR including noise, if `measurements` has a transient."""
        if not (output_values := measurements.output_values):
            return {}
        sdrs = add_noise_to_sdr(output_values["sdr"], output_values["variance"], noise_rms)
        return {"sdr_with_noise": float(sdrs.min())}

    def compute_response_errors(self, response: Complexes) -> Floats:
        """Return the crosstalk relative to that of the nominal circuit.

        The nominal crosstalk is due to lag, and is not worth the power that would remove it.
        """
        return self._compute_crosstalk(response) - self._nominal_crosstalk

    def compute_cost(self, response: Complexes) -> Floats:
        """Return the interference-to-signal amplitude ratio of each sample's worst output."""
        return np.asarray(10 ** (-compute_sir(response @ self._mixing_matrix).min(axis=1) / 20))

    def compute_cost_threshold(self, limits: Mapping[str, float]) -> float:
        return float(10 ** (-(max(limits["sir"], limits["sdr"]) + _TRIM_MARGIN_DB) / 20))

    def compute_signal_gain(self, gains: Complexes) -> float:
        return float(np.sqrt(np.mean(np.abs(gains) ** 2)))

    def compute_channel_gains(self, response: Complexes) -> Floats:
        """Return each channel's signal gain, from a `response` [frequency, output, input]."""
        direct_gains = response.diagonal(axis1=1, axis2=2).T
        return np.array([self.compute_signal_gain(gains) for gains in direct_gains])

    def build_envelope_rows(self, stage_count: int) -> list[EnvelopeRow]:
        return [EnvelopeRow(stage, "SIR") for stage in range(stage_count)]

    @cached_property
    def _mixing_matrix(self) -> Complexes:
        return self.design.network.compute_mixing_matrix(self.frequency_grid.frequencies)

    @cached_property
    def _nominal_crosstalk(self) -> Floats:
        response = self.design.testbenches.behavioural.compute_response(self.frequency_grid.sweep)
        return self._compute_crosstalk(response[None])

    def _compute_crosstalk(self, response: Complexes) -> Floats:
        """Return, for each sample, the real and imaginary parts of the weighted crosstalk.

        Crosstalk is an output's gain from an interfering source over that from its desired source.
        """
        source_gains, frequencies = response @ self._mixing_matrix, self.frequency_grid.frequencies
        low, high = self.design.stimulus_band
        weights = np.where((low <= frequencies) & (frequencies <= high), _STIMULUS_BAND_WEIGHT, 1.0)
        with np.errstate(invalid="ignore"):
            ratios = source_gains / source_gains.diagonal(axis1=2, axis2=3)[..., None]
        is_off_diagonal = ~np.eye(source_gains.shape[-1], dtype=bool)
        crosstalk = ratios[..., is_off_diagonal] * weights[:, None]
        return np.hstack([crosstalk.real, crosstalk.imag]).reshape(len(crosstalk), -1)
