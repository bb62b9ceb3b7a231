"""`VerificationPlan`: the interface through which a design kind defines its verification."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from analogbss.common.numerics import Complexes, Floats, to_decibels
from analogbss.common.violations import Suggestion
from analogbss.design.base import Design
from analogbss.signals import Signal
from analogbss.simulation.ngspice.noise_analysis import (
    NoiseSpectrum,
    measure_noise,
    measure_supply_gain,
)
from analogbss.simulation.testbench import LogSweep
from analogbss.verification.sample_batch import (
    BehaviouralSampleBatch,
    FrequencyGrid,
    SampleBatch,
    TransistorLevelSample,
)
from analogbss.verification.sensitivity import CellSensitivities
from analogbss.verification.thd import ThdTone
from analogbss.verification.trimming.least_squares import (
    LeastSquaresTrimmer,
    TrimObjective,
    TrimStrategy,
)

type MetricArrays = dict[str, Floats]

# The Monte Carlo samples, of the default seed, that give a differential circuit's supply gain.
_SUPPLY_GAIN_SEED, _SUPPLY_GAIN_SAMPLE_INDICES = 0, range(4)


@dataclass(frozen=True, eq=False)
class Measurements:
    """Results for a set of samples or corners. A failed simulation gives NaN.

    Attributes
    ----------
    values : dict
        For each metric name, an array with one value for each sample.
    curves : ndarray or None
        Curves (dB) for the datasheet, indexed [sample, frequency] on the plan's frequency grid.
    noise : NoiseSpectrum or None
        Spectrum at the noisiest output, if noise was measured.
    output_values : dict
        Intermediate results for `VerificationPlan.compute_noise_metrics`, each indexed
        [sample, output].
    """

    values: MetricArrays
    curves: Floats | None = None
    noise: NoiseSpectrum | None = None
    output_values: MetricArrays = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class EnvelopeRow:
    """One row of the datasheet's plot of `Measurements.curves` over corners and samples.

    Attributes
    ----------
    stage : int
        Trim stage to plot: 0 for untrimmed, 1 for trimmed.
    label : str
        Name of the plotted quantity.
    reference : ndarray or None
        Curve (dB) that is subtracted from each plotted one.
    is_gain : bool
        Whether to limit the vertical axis to a range around the peak of the nominal curve.
    """

    stage: int
    label: str
    reference: Floats | None = None
    is_gain: bool = False


@dataclass(frozen=True)
class VerificationPlan(ABC):
    """Metrics, stimuli and default limits for verifying one design kind.

    A `response` parameter holds small-signal gains indexed [sample, frequency, output, input], at
    `frequency_grid.frequencies`. All attributes but `design` are class attributes, which a
    subclass may override.

    Attributes
    ----------
    design : Design
        Design to verify.
    correlation_metric : str
        Metric used to compare behavioural and transistor-level results.
    batch_size : int
        Maximum number of Monte Carlo samples in one behavioural simulation.
    default_sample_count, default_spice_sample_count : int
        Default number of Monte Carlo samples, and of those that ngspice re-simulates.
    trims_corners : bool
        Whether a corner without mismatch is trimmed too.
    uses_behavioural_warmup : bool
        Whether `measure_batch` is given the behavioural model of a transistor-level sample.
    trim_description, mismatch_effect, corner_note : str
        Datasheet text: the name of the trimmed stage, what `measure_error_vector` measures, and
        how the corners were simulated.
    trimmed_yield_suggestion : Suggestion
        Suggestion for a yield that is too low after trimming.
    """

    design: Design

    correlation_metric = ""
    batch_size = 125
    default_sample_count = 2000
    default_spice_sample_count = 12
    trims_corners = True
    uses_behavioural_warmup = False
    trim_description = "trimmed"
    mismatch_effect = "the response"
    corner_note = "Corners are simulated at transistor level. The dotted line is the nominal one."
    trimmed_yield_suggestion = Suggestion("sizing it with {option}", "yield")

    @property
    @abstractmethod
    def default_limits(self) -> dict[str, float]:
        """The limits that the design was sized for, by metric name."""

    @property
    @abstractmethod
    def frequency_grid(self) -> FrequencyGrid:
        """The frequencies at which responses are measured."""

    @property
    @abstractmethod
    def thd_tone(self) -> ThdTone:
        """The stimulus with which THD is measured."""

    @property
    def elements_per_sample(self) -> int:
        """The number of values that one sample adds to the largest array of a behavioural batch."""
        circuit, frequency_count = self.design.circuit, len(self.frequency_grid.frequencies)
        return frequency_count * len(circuit.free_nodes) * len(circuit.instances)

    @abstractmethod
    def compute_response_errors(self, response: Complexes) -> Floats:
        """Return the residuals [sample, error] that trimming minimises by least squares.

        They are zero for an ideal sample, and approximately linear in its parameter errors.
        """

    @abstractmethod
    def compute_cost(self, response: Complexes) -> Floats:
        """Return one positive cost for each sample. Trimming keeps the codes with the lowest."""

    @abstractmethod
    def compute_cost_threshold(self, limits: Mapping[str, float]) -> float:
        """Return the cost at which a sample meets `limits` with some margin."""

    @abstractmethod
    def measure_batch(
        self, batch: SampleBatch, behavioural_sample: BehaviouralSampleBatch | None = None
    ) -> Measurements:
        """Measure the metrics that are available at both simulation levels.

        `behavioural_sample` is the model of a transistor-level `batch`. It may simulate the start
        of a long transient, and is given only if `uses_behavioural_warmup` is set.
        """

    @abstractmethod
    def compute_signal_gain(self, gains: Complexes) -> float:
        """Return the gain that refers noise to the input, from one channel's AC `gains`."""

    def measure_response(self, batch: SampleBatch) -> Complexes:
        """Return the `response` that `compute_response_errors` and `compute_cost` take."""
        return batch.measure_response(self.frequency_grid)

    def build_trim_strategy(
        self, sensitivities: CellSensitivities, bits: int, limits: Mapping[str, float]
    ) -> TrimStrategy:
        """Return the strategy that finds codes for DACs of `bits` bits to meet `limits`."""
        objective = TrimObjective(
            self.measure_response,
            self.compute_response_errors,
            self.compute_cost,
            self.compute_cost_threshold(limits),
        )
        return LeastSquaresTrimmer(sensitivities, bits, objective)

    def measure_response_metrics(self, batch: SampleBatch) -> MetricArrays:
        """Return the metrics of `measure_batch` that need only AC analyses; by default none."""
        return {}

    def build_envelope_rows(self, stage_count: int) -> list[EnvelopeRow]:
        """Return the rows of the datasheet's envelope plot, for `stage_count` trim stages."""
        return [EnvelopeRow(stage, "response") for stage in range(stage_count)]

    def simulate_weight_histories(self, samples: Iterable[BehaviouralSampleBatch]) -> list[Signal]:
        """Return the weights against time for each batch of one in `samples`; by default none."""
        return []

    def compute_noise_metrics(
        self, measurements: Measurements, noise_rms: Floats
    ) -> dict[str, float]:
        """Return extra metrics of one sample that depend on each output's `noise_rms` (V)."""
        return {}

    def measure_error_vector(self, batch: SampleBatch) -> Floats:
        """Return the errors [sample, error] whose variance ranks the transistors' mismatch."""
        return self.compute_response_errors(self.measure_response(batch))

    def measure_thd(self, batch: SampleBatch) -> Floats:
        """Return each sample's THD, as a ratio."""
        return self.thd_tone.compute_thd(batch.simulate_transient(self.thd_tone.signal))

    def measure_all_metrics(
        self,
        sample: TransistorLevelSample,
        itemise_noise: bool = False,
        batch_measurements: Measurements | None = None,
    ) -> Measurements:
        """Measure every metric of one transistor-level `sample`, each at its worst output.

        With `itemise_noise`, the noise spectrum includes each device's contribution.
        `batch_measurements`, if given, replaces the call to `measure_batch`.
        """
        measurements = batch_measurements or self.measure_batch(sample)
        sweep = self.frequency_grid.sweep
        signal_gains = np.array(
            [
                self.compute_signal_gain(result.gains[:, channel])
                for channel, result in enumerate(sample.run_ac_analyses(sweep))
            ]
        )
        spectra = measure_noise(
            sample.testbench, self.design.noise_band, sweep.points_per_decade, itemise_noise
        )
        noise_rms = np.array([spectrum.rms for spectrum in spectra])
        supply_gains = _measure_peak_supply_gains(sample, sweep)
        thd = measurements.values.get("thd")
        signal_to_noise = (self.design.amplitude * signal_gains / noise_rms) ** 2 / 2
        scalars = {
            "thd": (self.measure_thd(sample) if thd is None else thd)[0],
            "offset": select_largest_magnitude(sample.measure_offsets())[0],
            "noise_rms": noise_rms.max(),
            "input_noise_rms": (noise_rms / signal_gains).max(),
            "dynamic_range": to_decibels(signal_to_noise).min(),
            "supply_rejection": to_decibels((signal_gains / supply_gains) ** 2).min(),
            "power": sample.operating_point.power,
            **self.compute_noise_metrics(measurements, noise_rms),
        }
        values = measurements.values | {name: np.array([value]) for name, value in scalars.items()}
        return Measurements(values, measurements.curves, spectra[int(noise_rms.argmax())])


def _measure_peak_supply_gains(sample: TransistorLevelSample, sweep: LogSweep) -> Floats:
    """Return each output's largest gain from vdd.

    Identical halves of a differential circuit would cancel it exactly. For those, the result is
    the RMS value over a few mismatch samples at the same corner.
    """
    samples = [sample]
    if sample.threshold_offsets is None and sample.testbenches.circuit.is_differential:
        draws = sample.sampler.draw_threshold_offsets(
            _SUPPLY_GAIN_SEED, _SUPPLY_GAIN_SAMPLE_INDICES
        )
        samples = [replace(sample, threshold_offsets=offsets) for offsets in draws]
    gains = np.abs([measure_supply_gain(variant.testbench, sweep) for variant in samples])
    return np.asarray(np.sqrt(np.mean(gains.max(axis=1) ** 2, axis=0)))


def select_largest_magnitude(values: Floats) -> Floats:
    """Return the element of each row of `values` with the largest magnitude, keeping its sign."""
    return np.take_along_axis(values, np.abs(values).argmax(axis=1)[:, None], 1)[:, 0]
