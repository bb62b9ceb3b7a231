"""The test tone for total harmonic distortion (THD), and the THD of the response to it."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, tau

import numpy as np

from analogbss.common.numerics import Complexes, Floats
from analogbss.signals import Signal

HARMONIC_COUNT = 10  # The fundamental included.
_SAMPLES_PER_CYCLE = 48
_MEASURED_CYCLES = 2
_SETTLING_TIME_CONSTANTS = 10
_MAX_SETTLING_CYCLES = 300


@dataclass(frozen=True)
class ThdTone:
    """A sine on a circuit's first input, long enough for the circuit to settle.

    Attributes
    ----------
    frequency : float
        Frequency, in Hz.
    amplitude : float
        Peak amplitude, in V.
    channel_count : int
        Number of inputs of the circuit.
    poles : tuple of complex
        Poles of the circuit, in rad/s, which set the settling time.
    """

    frequency: float
    amplitude: float
    channel_count: int
    poles: tuple[complex, ...]

    @classmethod
    def from_poles(
        cls, frequency: float, amplitude: float, channel_count: int, poles: Complexes
    ) -> ThdTone:
        """Return a tone with `frequency` rounded to three significant digits."""
        return cls(float(f"{frequency:.3g}"), amplitude, channel_count, tuple(poles.tolist()))

    @cached_property
    def signal(self) -> Signal:
        """The input: the settling cycles, followed by the measured ones."""
        # The transient of a much slower pole is a drift, which the fit in `compute_thd` removes.
        decay_rates = [-pole.real for pole in self.poles if abs(pole) > self.frequency / 3]
        slowest_rate = min(decay_rates, default=np.inf)
        settling_cycles = ceil(_SETTLING_TIME_CONSTANTS * self.frequency / slowest_rate)
        settling_cycles = max(min(settling_cycles, _MAX_SETTLING_CYCLES), 1)
        sample_count = _SAMPLES_PER_CYCLE * (settling_cycles + _MEASURED_CYCLES) + 1
        values = np.zeros((sample_count, self.channel_count))
        values[:, 0] = self.amplitude * np.sin(tau * np.arange(sample_count) / _SAMPLES_PER_CYCLE)
        return Signal.sampled(values, _SAMPLES_PER_CYCLE * self.frequency)

    def compute_thd(self, outputs: Floats) -> Floats:
        """Return each sample's THD at the first output, from `outputs` [sample, time, output].

        The harmonics and a quadratic drift are fitted to the last cycles by least squares.
        """
        cycles = np.arange(_SAMPLES_PER_CYCLE * _MEASURED_CYCLES) / _SAMPLES_PER_CYCLE
        angles = tau * np.outer(cycles, np.arange(1, HARMONIC_COUNT + 1))
        basis = np.column_stack([np.cos(angles), np.sin(angles), np.vander(cycles - 1, 3)])
        coefficients = outputs[:, -len(cycles) :, 0] @ np.linalg.pinv(basis).T
        amplitudes = np.hypot(
            coefficients[:, :HARMONIC_COUNT], coefficients[:, HARMONIC_COUNT : 2 * HARMONIC_COUNT]
        )
        return np.asarray(np.linalg.norm(amplitudes[:, 1:], axis=1) / (amplitudes[:, 0] + 1e-30))
